/* Runs the stages of a step strip by strip. Each thread takes a band of the last stage's rows, and
 * pulls the rows that it needs through the earlier stages. */
#include "runtime/interpreter.h"

typedef struct {
  ec_node **nodes; /* the rows node, then its maps */
  int node_count;
  size_t buffer_offset;
  int32_t first_row, end_row; /* what its buffer holds */
} stage;

typedef struct {
  stage stages[EC_MAX_STAGES];
  int stage_count;
  size_t buffer_bytes;
  const ec_step *step;
  int thread;
  size_t image;
} chain;

static chain split_stages(const ec_step *step) {
  chain c = {.step = step};
  for (int i = 0; i < step->node_count; i++) {
    if (!step->nodes[i]->map) c.stages[c.stage_count++].nodes = &step->nodes[i];
    c.stages[c.stage_count - 1].node_count++;
  }
  int64_t rows = step->strip_rows;
  for (int i = c.stage_count - 1; i > 0; i--) {
    const ec_rows *reader = &c.stages[i].nodes[0]->rows;
    rows = EC_MIN((rows - 1) * reader->y.stride + ec_window_reach(&reader->y), reader->y.in);
    c.stages[i - 1].buffer_offset = c.buffer_bytes;
    c.buffer_bytes += EC_ROUND_UP((size_t)rows * reader->in_row_bytes, EC_ALIGNMENT);
  }
  return c;
}

size_t ec_strip_bytes(const ec_step *step) {
  return step->strip_rows ? split_stages(step).buffer_bytes : 0;
}

static void produce(chain *c, int index, int32_t row, int32_t row_end, uint8_t *out);

/* Slides a stage's buffer down to hold rows [row, row_end), and returns it. */
static const uint8_t *pull(chain *c, int index, int32_t row, int32_t row_end) {
  stage *s = &c->stages[index];
  size_t row_bytes = s->nodes[0]->rows.out_row_bytes;
  uint8_t *buffer = c->step->strips + c->thread * c->buffer_bytes + s->buffer_offset;
  int32_t kept = EC_MAX(s->end_row - row, 0);
  if (kept) memmove(buffer, buffer + (row - s->first_row) * row_bytes, kept * row_bytes);
  if (row + kept < row_end) produce(c, index, row + kept, row_end, buffer + kept * row_bytes);
  s->first_row = row;
  s->end_row = row_end;
  return buffer;
}

static void produce(chain *c, int index, int32_t row, int32_t row_end, uint8_t *out) {
  const stage *s = &c->stages[index];
  const ec_node *node = s->nodes[0];
  const ec_rows *r = &node->rows;
  ec_slice slice = {.out = out, .row = row, .row_end = row_end, .channel_end = r->channels};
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
  size_t row_elements = r->out_row_bytes / ec_type_size(node->outputs[0]->type);
  for (int i = 1; i < s->node_count; i++) {
    ec_run_map(s->nodes[i], s->nodes[i - 1]->outputs[0], out,
               (c->image * r->y.out + row) * row_elements, (row_end - row) * row_elements);
  }
}

static uint8_t *step_output(const ec_step *step) {
  return step->nodes[step->node_count - 1]->outputs[0]->data;
}

/* [begin, end) counts the rows of all images. */
static void rows_task(void *context, size_t begin, size_t end, int thread) {
  const ec_step *step = context;
  chain c = split_stages(step);
  const ec_rows *last = &c.stages[c.stage_count - 1].nodes[0]->rows;
  size_t height = last->y.out, strip = step->strip_rows ? (size_t)step->strip_rows : height;
  c.thread = thread;
  for (size_t at = begin, rows; at < end; at += rows) {
    size_t row = at % height;
    rows = EC_MIN(EC_MIN(strip, height - row), end - at);
    c.image = at / height;
    for (int i = 0; row == 0 && i < c.stage_count; i++) c.stages[i].end_row = 0;
    produce(&c, c.stage_count - 1, (int32_t)row, (int32_t)(row + rows),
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
    slice.in = (uint8_t *)node->inputs[0]->data + image * r->y.in * r->in_row_bytes;
    slice.out = step_output(step) + image * r->y.out * r->out_row_bytes;
    r->run(node, &slice);
  }
}

/* In elements, as ec_parallel() counts them: a vector unit does several MACs in that time. */
static size_t step_cost(const ec_step *step) {
  uint64_t cost = 0;
  for (int i = 0; i < step->node_count; i++) {
    const ec_node *node = step->nodes[i];
    cost += node->macs / 16 + node->outputs[0]->count + node->rows.weight_bytes / 4;
  }
  return (size_t)EC_MIN(cost, SIZE_MAX);
}

/* Threads that split channels read the same input, and threads that split rows the same weights. */
static bool splits_channels(const ec_step *step, const chain *c) {
  const ec_rows *r = &step->nodes[0]->rows;
  return step->nodes[0]->graph->interpreter->pool && c->stage_count == 1 && r->channel_step &&
         r->channels >= 2 * r->channel_step &&
         r->weight_bytes > 4 * step->nodes[0]->inputs[0]->bytes;
}

int ec_run_strips(const ec_step *step) {
  chain c = split_stages(step);
  const ec_node *last = c.stages[c.stage_count - 1].nodes[0];
  bool by_channels = splits_channels(step, &c);
  size_t count = by_channels ? (size_t)EC_DIV_UP(last->rows.channels, last->rows.channel_step)
                             : (size_t)last->rows.images * last->rows.y.out;
  ec_parallel(last, count, step_cost(step) / count + 1, by_channels ? channels_task : rows_task,
              (void *)step);
  return by_channels ? 1 : step->node_count;
}
