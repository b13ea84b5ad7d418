/* Prepares a graph: each node is planned, folded into constants, or deferred to invoke. */
#include "runtime/interpreter.h"

enum { MIN_DROPPED_BYTES = EC_TUNED(1 << 20, 64) };

ec_status ec_blame(const ec_node *node, ec_status status) {
  if (status == EDGECONV_OK || status == EDGECONV_CANCELLED) return status;
  const ec_tensor *output = node->output_count ? node->outputs[0] : NULL;
  ec_locate_error("%s (operator %d, '%.160s')", ec_op_name(node->op), node->index,
                  output ? output->name : "");
  return status;
}

void ec_release_node(ec_node *node) {
  ec_free_list(&node->context->memory, &node->allocations);
  node->inputs = node->loaded_inputs;
  node->input_count = node->loaded_input_count;
  node->state = node->scratch = NULL;
  node->equip = NULL;
  node->map = NULL;
  node->rows = (ec_rows){0};
  node->is_view = node->joins_inputs = node->updates_input = node->takes_block = false;
  node->sized_by_eval = false;
  node->packed_count = 0;
  node->stamp = node->map_period = node->scratch_bytes = node->macs = 0;
  node->kernel_name = NULL;
  ec_offer_flip(node, NULL, 0);
}

/* Whether it was folded from the file alone, which no resize undoes. */
static bool is_settled(const ec_node *node) {
  return node->mode == EC_NODE_FOLDED && node->output_count && node->outputs[0]->is_from_file;
}

void ec_release_graph(ec_graph *g) {
  for (ec_node *node = g->nodes; node && node < g->nodes + g->node_count && node->graph; node++) {
    if (node->plan && ec_is_segment(node->plan)) ec_release_segment(node->plan);
    if (!is_settled(node)) node->mode = EC_NODE_PLANNED;
    node->plan = NULL;
    node->is_scheduled = false;
    ec_release_node(node);
  }
  for (ec_tensor *t = g->tensors; t && t < g->tensors + g->tensor_count; t++) {
    if (t->is_from_file || t->storage == EC_VARIABLE) continue;
    ec_release_tensor(t);
    t->home = NULL;
    if (t->is_input && t->is_carried) continue;
    t->storage = EC_PLANNED;
    t->is_carried = t->follows_shapes = false;
  }
  ec_free_list(&g->interpreter->context.memory, &g->plan.allocations);
  g->plan = (ec_plan){.graph = g};
  g->is_ready = false;
}

ec_status ec_call_prepare(ec_node *node) {
  node->eval = node->op->eval;
  node->sized_by_eval = node->op->sizes_by_eval;
  if (node->op->state_size)
    EC_ALLOCATED(node->state = ec_node_alloc(node, 1, node->op->state_size));
  ec_status status = node->op->prepare(node);
  ec_end_loans(node);
  return status;
}

ec_status ec_equip(ec_node *node) {
  ec_status (*equip)(ec_node *) = node->equip;
  node->equip = NULL;
  return equip ? equip(node) : EDGECONV_OK;
}

ec_status ec_allocate_alone(ec_node *node) {
  EC_TRY(ec_equip(node));
  for (int i = 0; i < node->output_count; i++) {
    if (!node->outputs[i]->data) EC_TRY(ec_reserve(node->outputs[i]));
  }
  if (node->scratch_bytes) {
    EC_ALLOCATED(node->scratch = ec_node_alloc(node, ec_node_scratch_bytes(node), 1));
  }
  return EDGECONV_OK;
}

static ec_status fetch_inputs(const ec_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    ec_tensor *t = node->inputs[i];
    if (t && !ec_has_input(node->op->lazy_inputs, i)) EC_TRY(ec_fetch(t, true));
  }
  return EDGECONV_OK;
}

static ec_status prepare_node(ec_node *node) {
  EC_TRY(ec_check_cancel(node));
  if (is_settled(node)) return EDGECONV_OK;
  EC_TRY(fetch_inputs(node));
  if (!ec_is_segment(node->plan) && ec_defer(node)) return EDGECONV_OK;
  node->mode = EC_NODE_PLANNED;
  EC_TRY(ec_call_prepare(node));
  if (!node->sized_by_eval) return ec_can_fold(node) ? ec_fold(node) : EDGECONV_OK;
  for (int i = 0; i < node->output_count; i++) node->outputs[i]->storage = EC_DYNAMIC;
  return EDGECONV_OK;
}

/* Large tensors that no arena holds would add up. */
void ec_drop_if_large(ec_tensor *t) {
  bool is_wanted = t->is_output || t->is_carried || t->graph->interpreter->options.keep_tensors;
  if (t->storage == EC_DYNAMIC && t->bytes >= MIN_DROPPED_BYTES && !is_wanted) ec_release_tensor(t);
}

ec_status ec_prepare_plan(ec_plan *plan) {
  /* Such a segment's tensors have blocks of their own, which can wait until their nodes run. */
  bool is_watched = ec_is_segment(plan) && plan->graph->interpreter->options.observer;
  for (int i = 0; i < plan->node_count; i++) {
    ec_node *node = plan->nodes[i];
    EC_TRY(ec_blame(node, prepare_node(node)));
    for (int k = 0; is_watched && k < node->output_count; k++) ec_drop_if_large(node->outputs[k]);
  }
  EC_TRY(ec_plan_steps(plan));
  return ec_plan_arena(plan);
}

static ec_status plan_graph(ec_graph *g) {
  ec_plan *plan = &g->plan;
  EC_ALLOCATED(plan->nodes = ec_plan_alloc(plan, g->node_count, sizeof *plan->nodes));
  EC_ALLOCATED(plan->tensors = ec_plan_alloc(plan, g->tensor_count, sizeof *plan->tensors));
  for (ec_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
    node->plan = plan;
    plan->nodes[plan->node_count++] = node;
  }
  for (ec_tensor *t = g->tensors; t < g->tensors + g->tensor_count; t++) {
    t->plan = plan;
    plan->tensors[plan->tensor_count++] = t;
    if (t->is_carried) EC_TRY(ec_reserve(t));
  }
  EC_TRY(ec_prepare_plan(plan));
  return ec_cut_segments(g);
}

/* A loop's variable is left without a block if memory ran out as it grew. */
static ec_status restore_variables(ec_graph *g) {
  for (int i = 0; i < g->input_count; i++) {
    if (g->inputs[i]->is_carried && !g->inputs[i]->data) EC_TRY(ec_reserve(g->inputs[i]));
  }
  return EDGECONV_OK;
}

ec_status ec_prepare_graph(ec_graph *g) {
  ec_status status = g->is_ready ? restore_variables(g) : plan_graph(g);
  if (status != EDGECONV_OK) ec_release_graph(g);
  g->is_ready = status == EDGECONV_OK;
  return status;
}
