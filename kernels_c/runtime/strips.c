/* Runs the stages of a step strip by strip. Each thread takes a band of the last stage's rows, and
 * pulls the rows that it needs through the earlier stages. */
#include "runtime/interpreter.h"

/* One thread's way through a step. */
typedef struct {
  const ec_step *step;
  int thread;
  size_t image;
  int32_t first_row[EC_MAX_STAGES], end_row[EC_MAX_STAGES]; /* what each stage's buffer holds */
} chain;

/* In elements, as ec_parallel() counts them: a vector unit does several MACs in that time. */
static size_t step_cost(const ec_step *step) {
  uint64_t cost = 0;
  for (int i = 0; i < step->node_count; i++) {
    const ec_node *node = step->nodes[i];
    cost += node->macs / 16 + node->outputs[0]->count + node->rows.weight_bytes / 4;
  }
  return (size_t)EC_MIN(cost, SIZE_MAX);
}

static const ec_rows *stage_rows(const ec_step *step, int stage) {
  return &step->nodes[step->stage_starts[stage]]->rows;
}

/* Threads that split channels read the same input, and threads that split rows the same weights. */
static bool splits_channels(const ec_step *step) {
  const ec_rows *r = stage_rows(step, 0);
  return step->stage_count == 1 && r->channel_step && r->channels >= 2 * r->channel_step &&
         r->weight_bytes > 4 * step->nodes[0]->inputs[0]->bytes;
}

/* Threads share out an image's rows in groups of row_step. */
static size_t row_groups(const ec_rows *r) {
  return r->row_step ? EC_DIV_UP(r->y.out, r->row_step) : r->y.out;
}

/* Counted through all images, as the groups are. */
static size_t first_row(const ec_rows *r, size_t group) {
  if (!r->row_step) return group;
  return group / row_groups(r) * r->y.out + group % row_groups(r) * r->row_step;
}

static size_t task_count(const ec_step *step) {
  const ec_rows *last = stage_rows(step, step->stage_count - 1);
  return step->by_channels ? (size_t)EC_DIV_UP(last->channels, last->channel_step)
                           : (size_t)last->images * row_groups(last);
}

void ec_plan_strips(ec_step *step) {
  step->stage_count = 0;
  step->strip_bytes = 0;
  for (int i = 0; i < step->node_count; i++) {
    if (!step->nodes[i]->map) step->stage_starts[step->stage_count++] = (uint8_t)i;
  }
  step->stage_starts[step->stage_count] = (uint8_t)step->node_count;
  int64_t rows = step->strip_rows;
  for (int i = step->stage_count - 1; i > 0; i--) {
    const ec_rows *reader = stage_rows(step, i);
    rows = EC_MIN((rows - 1) * reader->y.stride + ec_window_reach(&reader->y), reader->y.in);
    step->buffer_offsets[i - 1] = step->strip_bytes;
    size_t bytes = EC_ROUND_UP((size_t)rows * reader->in_row_bytes, EC_ALIGNMENT);
    step->strip_bytes = ec_size_add(step->strip_bytes, bytes);
  }
  step->by_channels = splits_channels(step);
  size_t count = task_count(step);
  step->parts = ec_part_count(step->nodes[0], count, step_cost(step) / count + 1);
  step->by_channels &= step->parts > 1;
}

static void produce(chain *c, int index, int32_t row, int32_t row_end, uint8_t *out);

/* Slides a stage's buffer down to hold rows [row, row_end), and returns it. */
static const uint8_t *pull(chain *c, int index, int32_t row, int32_t row_end) {
  size_t row_bytes = stage_rows(c->step, index)->out_row_bytes;
  uint8_t *buffer =
      c->step->strips + c->thread * c->step->strip_bytes + c->step->buffer_offsets[index];
  int32_t kept = EC_MAX(c->end_row[index] - row, 0);
  if (kept) memmove(buffer, buffer + (row - c->first_row[index]) * row_bytes, kept * row_bytes);
  if (row + kept < row_end) produce(c, index, row + kept, row_end, buffer + kept * row_bytes);
  c->first_row[index] = row;
  c->end_row[index] = row_end;
  return buffer;
}

static void produce(chain *c, int index, int32_t row, int32_t row_end, uint8_t *out) {
  ec_node *const *nodes = c->step->nodes;
  int start = c->step->stage_starts[index];
  const ec_node *node = nodes[start];
  const ec_rows *r = &node->rows;
  ec_slice slice = {.out = out, .row = row, .row_end = row_end, .channel_end = r->channels};
  slice.image = (int32_t)c->image;
  slice.scratch = node->scratch ? ec_scratch(node, c->thread) : NULL;
  if (index == 0) {
    slice.in = (uint8_t *)node->inputs[0]->data + c->image * r->y.in * r->in_row_bytes;
  } else {
    int64_t top = (int64_t)row * r->y.stride - r->y.pad;
    int64_t bottom = (int64_t)(row_end - 1) * r->y.stride - r->y.pad + ec_window_reach(&r->y);
    slice.in_row = (int32_t)EC_CLAMP(top, 0, r->y.in);
    slice.in = pull(c, index - 1, slice.in_row, (int32_t)EC_CLAMP(bottom, 0, r->y.in));
  }
  r->run(node, &slice);
  for (int i = start + 1; i < c->step->stage_starts[index + 1]; i++) {
    size_t row_elements = r->out_row_bytes / ec_type_size(node->outputs[0]->type);
    ec_run_map(nodes[i], nodes[i - 1]->outputs[0], out, (c->image * r->y.out + row) * row_elements,
               (row_end - row) * row_elements);
  }
}

static uint8_t *step_output(const ec_step *step) {
  return step->nodes[step->node_count - 1]->outputs[0]->data;
}

/* [begin, end) counts the groups of rows of all images. */
static void rows_task(void *context, size_t begin, size_t end, int thread) {
  const ec_step *step = context;
  chain c; /* clearing all of it would show in a tiny model */
  c.step = step, c.thread = thread;
  memset(c.end_row, 0, sizeof c.end_row);
  const ec_rows *last = stage_rows(step, step->stage_count - 1);
  size_t height = last->y.out, strip = step->strip_rows ? (size_t)step->strip_rows : height;
  end = first_row(last, end);
  for (size_t at = first_row(last, begin), rows; at < end; at += rows) {
    c.image = at < height ? 0 : at / height;
    size_t row = at - c.image * height;
    rows = EC_MIN(EC_MIN(strip, height - row), end - at);
    if (row == 0) memset(c.end_row, 0, sizeof c.end_row);
    produce(&c, step->stage_count - 1, (int32_t)row, (int32_t)(row + rows),
            step_output(step) + at * last->out_row_bytes);
  }
}

/* [begin, end) counts groups of channel_step channels. */
static void channels_task(void *context, size_t begin, size_t end, int thread) {
  const ec_step *step = context;
  const ec_node *node = step->nodes[0];
  const ec_rows *r = &node->rows;
  ec_slice slice = {.row_end = r->y.out,
                    .channel = (int32_t)begin * r->channel_step,
                    .channel_end = (int32_t)EC_MIN(end * r->channel_step, (size_t)r->channels),
                    .scratch = node->scratch ? ec_scratch(node, thread) : NULL};
  for (size_t image = 0; image < (size_t)r->images; image++) {
    slice.image = (int32_t)image;
    slice.in = (uint8_t *)node->inputs[0]->data + image * r->y.in * r->in_row_bytes;
    slice.out = step_output(step) + image * r->y.out * r->out_row_bytes;
    r->run(node, &slice);
  }
}

static void run_whole(const ec_node *node) {
  const ec_rows *r = &node->rows;
  r->run(node, &(ec_slice){node->inputs[0]->data, node->outputs[0]->data, .row_end = r->y.out,
                           .channel_end = r->channels, .scratch = node->scratch});
}

int ec_run_strips(const ec_step *step) {
  const ec_rows *r = stage_rows(step, 0);
  if (r->begin) r->begin(step->nodes[0]);
  if (step->node_count == 1 && step->parts == 1 && r->images == 1) { /* as in the tiniest models */
    run_whole(step->nodes[0]);
    return 1;
  }
  ec_workers_run(step->nodes[0]->context->workers, task_count(step), step->parts,
                 step->by_channels ? channels_task : rows_task, (void *)step);
  return step->by_channels ? 1 : step->node_count;
}
