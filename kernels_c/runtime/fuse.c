/* Turns prepared nodes into steps. Fusion moves no rounding, so it leaves every bit as it was. */
#include "runtime/patterns.h"

enum {
  /* A tensor smaller than this stays in the L2 cache whole, and strips would only add calls. */
  MIN_STRIPPED_BYTES = EC_TUNED(128 << 10, 64),
  /* What the rows in flight between a step's stages should add up to. */
  STRIP_BYTES = EC_TUNED(192 << 10, 4096),
  /* A strip reads all weights again, so it is at least this many pixels for each kernel call. */
  MIN_STRIP_PIXELS = EC_TUNED(192, 2),
  MAX_STRIPPED_WEIGHT_BYTES = 256 << 10,
};

static const ec_node *last_rows_node(const ec_step *step) {
  for (int i = step->node_count; i-- > 0;) {
    if (!step->nodes[i]->map) return step->nodes[i];
  }
  return NULL;
}

static bool map_can_follow(const ec_step *step, const ec_tensor *link, const ec_node *map) {
  const ec_tensor *out = map->outputs[0];
  if (map->inputs[0] != link && ec_optional_input(map, 1) != link) return false;
  if (out->count != link->count || out->bytes != link->bytes) return false;
  if (map->map_period <= 1) return true;
  for (int i = 0; i < step->node_count; i++) {
    size_t period = step->nodes[i]->map_period;
    if (period > 1 && period != map->map_period) return false;
  }
  const ec_node *head = last_rows_node(step);
  return !head || head->rows.out_row_bytes / ec_type_size(out->type) % map->map_period == 0;
}

/* Threads compute the rows at the edge of their bands twice; an eighth more is too much. */
static bool overlap_is_small(const ec_step *step, const ec_node *next) {
  int threads = next->context->threads;
  int64_t overlap = EC_MAX(ec_window_reach(&next->rows.y) - next->rows.y.stride, 0);
  for (int i = step->node_count; threads > 1 && i-- > 0;) {
    const ec_window *y = &step->nodes[i]->rows.y;
    if (step->nodes[i]->map) continue;
    if (overlap * threads * 8 > y->out) return false;
    overlap = overlap * y->stride + EC_MAX(ec_window_reach(y) - y->stride, 0);
  }
  return true;
}

static bool rows_can_follow(const ec_step *step, const ec_tensor *link, const ec_node *next) {
  const ec_node *before = last_rows_node(step);
  const ec_rows *r = &next->rows;
  if (!before || r->begin || next->inputs[0] != link || link->bytes < MIN_STRIPPED_BYTES)
    return false;
  if (before->rows.row_step) return false; /* a reader asks for any rows */
  if (before->rows.images != r->images || before->rows.y.out != r->y.in) return false;
  if (before->rows.out_row_bytes != r->in_row_bytes || !next->outputs[0]->count) return false;
  /* The rows that one strip shares with the next are moved every time. */
  if ((ec_window_reach(&r->y) - r->y.stride) * (int64_t)r->in_row_bytes > STRIP_BYTES / 2)
    return false;
  uint64_t weights = r->weight_bytes;
  int stages = 1;
  for (int i = 0; i < step->node_count; i++) {
    weights += step->nodes[i]->rows.weight_bytes;
    stages += !step->nodes[i]->map;
  }
  return stages <= EC_MAX_STAGES && weights <= MAX_STRIPPED_WEIGHT_BYTES &&
         ec_window_reach(&r->y) * 2 <= r->y.in && overlap_is_small(step, next);
}

/* State may be written by a node that comes in between. */
static bool inputs_are_ready(const ec_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    const ec_tensor *t = node->inputs[i];
    if (!t || ec_is_constant(t)) continue;
    if (t->storage == EC_VARIABLE) return false;
    if (t->producer && t->producer->plan == node->plan && !t->producer->is_scheduled) return false;
  }
  return true;
}

/* The node that extends the step, wherever the file has it, or NULL. */
static ec_node *follower(const ec_step *step) {
  const ec_node *last = step->nodes[step->node_count - 1];
  if (step->node_count == EC_MAX_STEP_NODES || !ec_is_chainable(last)) return NULL;
  const ec_tensor *link = last->outputs[0];
  ec_node *next = link->last_reader;
  if (!ec_is_planned(link, last->plan) || link->readers != 1 || link->count == 0 || !next)
    return NULL;
  if (!ec_is_chainable(next) || !inputs_are_ready(next)) return NULL;
  bool fits = next->map ? map_can_follow(step, link, next) : rows_can_follow(step, link, next);
  return fits ? next : NULL;
}

static void run_map_as_rows(const ec_node *node, const ec_slice *s) {
  const ec_rows *r = &node->rows;
  size_t row = r->out_row_bytes / ec_type_size(node->outputs[0]->type);
  ec_run_map(node->state, NULL, s->out, ((size_t)s->image * r->y.out + s->row) * row,
             (s->row_end - s->row) * row);
}

/* A map that starts a step becomes a stage of its own if a layer reads it, as one does the gated
 * image of squeeze-and-excite. That image then exists only as strips. */
static ec_status lead_with_map(ec_node *node) {
  if (!ec_is_chainable(node) || !node->map) return EDGECONV_OK;
  const ec_tensor *link = node->outputs[0];
  const ec_node *next = link->last_reader;
  if (link->readers != 1 || !ec_is_planned(link, node->plan) || link->bytes < MIN_STRIPPED_BYTES)
    return EDGECONV_OK;
  if (!next || !ec_is_chainable(next) || next->map || next->rows.begin || next->inputs[0] != link)
    return EDGECONV_OK;
  const ec_rows *r = &next->rows;
  if (node->map_period && r->in_row_bytes / ec_type_size(link->type) % node->map_period)
    return EDGECONV_OK;
  ec_node *copy = ec_node_alloc(node, 1, sizeof *copy);
  EC_ALLOCATED(copy);
  *copy = *node;
  node->state = copy;
  node->map = NULL, node->map_period = 0;
  node->rows = (ec_rows){.run = run_map_as_rows,
                         .images = r->images,
                         .y = {1, 1, 1, 0, r->y.in, r->y.in},
                         .x = {1, 1, 1, 0, r->x.in, r->x.in},
                         .out_row_bytes = r->in_row_bytes};
  return EDGECONV_OK;
}

static void choose_strip_rows(ec_step *step) {
  const ec_node *last = last_rows_node(step);
  if (step->node_count == 1 || !last) return;
  /* A dense layer reads its weights again for every hundred rows anyway. */
  if (last->rows.weight_bytes > MAX_STRIPPED_WEIGHT_BYTES && last->rows.x.out > 1) return;
  uint64_t bytes_per_row = 0;
  for (int i = 0; i < step->node_count; i++) {
    if (!step->nodes[i]->map) bytes_per_row += step->nodes[i]->outputs[0]->bytes;
  }
  bytes_per_row = EC_DIV_UP(bytes_per_row, (size_t)last->rows.images * last->rows.y.out);
  size_t rows = EC_MAX(STRIP_BYTES / bytes_per_row,
                       EC_DIV_UP(MIN_STRIP_PIXELS, (size_t)EC_MAX(last->rows.x.out, 1)));
  /* Depthwise kernels work on pairs of rows. */
  size_t unit = EC_MAX(last->rows.row_step, 2);
  step->strip_rows = (int32_t)EC_MIN(EC_ROUND_UP(rows, unit), (size_t)last->rows.y.out);
}

/* A matrix kernel takes either int8 or uint8, and the other must be staged. So a tensor that only
 * one layer sees is written in that layer's type. */
static void flip_input(ec_node *node) {
  if (!ec_is_chainable(node) || !node->rows.wants_flip) return;
  const ec_tensor *in = node->inputs[0];
  const ec_node *maker = in->producer;
  if (!ec_is_planned(in, node->plan) || in->readers != 1 || !maker || maker->plan != node->plan ||
      !ec_is_chainable(maker) || !maker->flippable)
    return;
  for (size_t i = 0; i < maker->flippable_count; i++) maker->flippable[i] ^= 0x80;
  node->rows.in_flip = 0x80;
}

/* Memory idles while a layer multiplies, so each may fetch what the next one needs first. */
static void link_weights(ec_node **first, ec_node **end) {
  ec_span next = {0};
  while (end != first) {
    ec_rows *r = &(*--end)->rows;
    r->next_weights = next;
    if (r->first_weights.data) next = r->first_weights;
  }
}

ec_status ec_plan_steps(ec_plan *plan) {
  bool fuses = !ec_shows_inner_tensors(plan->graph);
  ec_node **order = ec_plan_alloc(plan, plan->node_count, sizeof *order);
  EC_ALLOCATED(order);
  EC_ALLOCATED(plan->steps = ec_plan_alloc(plan, plan->node_count, sizeof(ec_step)));
  ec_count_readers(plan);
  if (fuses) EC_TRY(ec_match_patterns(plan));
  for (int n = 0; n < plan->node_count; n++) {
    ec_node *node = plan->nodes[n];
    if (node->is_scheduled || node->mode == EC_NODE_FOLDED || node->mode == EC_NODE_ABSORBED)
      continue;
    ec_step *step = &plan->steps[plan->step_count++];
    step->nodes = order;
    if (fuses) EC_TRY(lead_with_map(node));
    for (ec_node *next = node; next; next = fuses ? follower(step) : NULL) {
      EC_TRY(ec_blame(next, ec_equip(next)));
      if (fuses) flip_input(next);
      next->is_scheduled = true;
      step->nodes[step->node_count++] = next;
    }
    order += step->node_count;
  }
  if (plan->step_count) link_weights(plan->steps->nodes, order);
  for (ec_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    const ec_node *first = step->nodes[0];
    if (!ec_is_chainable(first) || first->map || !first->outputs[0]->count) continue;
    choose_strip_rows(step);
    ec_plan_strips(step);
  }
  return EDGECONV_OK;
}
