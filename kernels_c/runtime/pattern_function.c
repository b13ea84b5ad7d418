/* Several maps that together are a function of one tensor, such as SiLU's x * logistic(x). They
 * read it more than once, which would end a chain; as one map they run on the strip. From bytes to
 * bytes, any such function is a table, unless it has a constant for each channel. */
#include "core/values.h"
#include "runtime/patterns.h"

enum {
  MOST_NODES = 13,
  /* The values between the nodes, for one block of elements. They should stay in L1. */
  VALUE_BYTES = 12 << 10,
  LARGEST_ELEMENT = 4,
  /* A table for fewer would take longer to fill than it saves. */
  FEWEST_ELEMENTS = EC_TUNED(128, 2),
};

typedef struct {
  const ec_tensor *argument;
  size_t block, stride; /* elements at a time, and bytes between the nodes' values */
  int count;
  ec_node nodes[]; /* copies, in the order in which they run */
} function;

/* Nodes that have been gathered backwards, and the tensors that they still need. */
typedef struct {
  int count, need_count;
  size_t period, widest; /* of constants, or 0; and of elements */
  ec_node *nodes[MOST_NODES];
  struct need {
    ec_tensor *tensor;
    int reads;
  } needs[MOST_NODES + 1];
} group;

/* One that a map is given whole. */
static bool is_parameter(const ec_node *node, const ec_tensor *t) {
  return ec_is_constant(t) && t->count < node->outputs[0]->count;
}

/* How many elements the values of so many nodes have room for. */
static size_t room_for(int count, size_t size) {
  return VALUE_BYTES / size / EC_MAX(count - 1, 2) & -EC_MAX_VECTOR_BYTES;
}

static bool can_join(const group *g, const ec_node *node) {
  if (!node || !ec_is_chainable(node) || !node->map || node->input_count > 2) return false;
  const ec_tensor *out = node->outputs[0];
  for (int i = 0; i < node->input_count; i++) {
    const ec_tensor *t = node->inputs[i];
    if (!t || is_parameter(node, t)) continue;
    if (!ec_is_planned(t, node->plan) || t->count != out->count) return false;
  }
  size_t size = ec_type_size(out->type), period = EC_MAX(g->period, node->map_period);
  if (g->period && node->map_period && g->period != node->map_period) return false;
  return out->count >= FEWEST_ELEMENTS && size <= LARGEST_ELEMENT &&
         period <= room_for(g->count + 1, EC_MAX(g->widest, size));
}

static void join(group *g, ec_node *node) {
  g->nodes[g->count++] = node;
  g->period = EC_MAX(g->period, node->map_period);
  g->widest = EC_MAX(g->widest, ec_type_size(node->outputs[0]->type));
  for (int i = 0; i < node->input_count; i++) {
    ec_tensor *t = node->inputs[i];
    if (!t || is_parameter(node, t)) continue;
    int at = 0;
    while (at < g->need_count && g->needs[at].tensor != t) at++;
    if (at == g->need_count) g->needs[g->need_count++] = (struct need){t, 0};
    g->needs[at].reads++;
  }
}

/* Takes in the latest producer of what is needed, if the group is all that reads its output. */
static bool grow(group *g) {
  struct need *latest = NULL;
  for (struct need *n = g->needs; n < g->needs + g->need_count; n++) {
    if (n->tensor->producer && (!latest || n->tensor->producer > latest->tensor->producer))
      latest = n;
  }
  if (!latest || g->count == MOST_NODES || latest->reads != latest->tensor->readers) return false;
  ec_node *producer = latest->tensor->producer;
  if (!can_join(g, producer)) return false;
  *latest = g->needs[--g->need_count];
  join(g, producer);
  return true;
}

static bool is_table(const group *g) {
  return !g->period && ec_type_size(g->needs->tensor->type) == 1 &&
         ec_type_size(g->nodes[0]->outputs[0]->type) == 1;
}

/* `values` has those of the earlier nodes, `stride` bytes apart. */
static const void *operand(const function *f, const ec_tensor *t, const void *x,
                           const uint8_t *values, size_t stride) {
  if (!t || ec_is_constant(t)) return t ? t->data : NULL;
  if (t == f->argument) return x;
  for (const ec_node *node = f->nodes; node->outputs[0] != t; node++) values += stride;
  return values;
}

static void evaluate(const function *f, const uint8_t *in, uint8_t *out, size_t count) {
  _Alignas(EC_ALIGNMENT) uint8_t values[VALUE_BYTES];
  size_t block = f->block, stride = f->stride, in_size = ec_type_size(f->argument->type);
  size_t out_size = ec_type_size(f->nodes[f->count - 1].outputs[0]->type);
  for (size_t done = 0; done < count; done += block) {
    for (int i = 0; i < f->count; i++) {
      const ec_node *node = &f->nodes[i];
      const uint8_t *x = in + done * in_size;
      node->map(node, operand(f, node->inputs[0], x, values, stride),
                operand(f, ec_optional_input(node, 1), x, values, stride),
                i == f->count - 1 ? out + done * out_size : values + i * stride,
                EC_MIN(block, count - done));
    }
  }
}

static void map_function(const ec_node *node, const void *a, const void *b, void *out,
                         size_t count) {
  (void)b;
  evaluate(node->state, a, out, count);
}

static void map_table(const ec_node *node, const void *a, const void *b, void *out, size_t count) {
  (void)b;
  const ec_vector_kernels *vector = node->kernels->vector;
  ec_run_kernel(vector, vector->lookup8, node->state, &(ec_strided){a, 1}, 1, out, 1, count);
}

static bool is_silu(const group *g) {
  const ec_node *last = g->nodes[0];
  return g->count == 2 && g->needs->reads == 2 && last->outputs[0]->type == EC_FLOAT32 &&
         last->op->code == EC_OP_MUL && ec_binary_activation(last) == EC_ACTIVATION_NONE &&
         g->nodes[1]->op->code == EC_OP_LOGISTIC;
}

static void map_silu(const ec_node *node, const void *a, const void *b, void *out, size_t count) {
  (void)b;
  const ec_vector_kernels *vector = node->kernels->vector;
  const ec_half_kernels *halves = node->context->halves;
  ec_run_kernel(vector, halves ? halves->silu : vector->f32[EC_F32_SILU], &(ec_float_params){0},
                &(ec_strided){a, sizeof(float)}, 1, out, sizeof(float), count);
}

static ec_status tabulate(ec_node *node) {
  uint8_t *table = ec_node_alloc(node, 256, 1), bytes[256];
  EC_ALLOCATED(table);
  for (int i = 0; i < 256; i++) bytes[i] = (uint8_t)i;
  evaluate(node->state, bytes, table, 256);
  node->state = table;
  node->map = map_table;
  ec_offer_flip(node, table, 256);
  node->kernel_name = "table";
  return EDGECONV_OK;
}

static ec_status replace(const group *g) {
  ec_node *node = g->nodes[0];
  function *f = ec_node_alloc(node, 1, sizeof *f + g->count * sizeof *f->nodes);
  EC_ALLOCATED(f);
  size_t room = room_for(g->count, g->widest), unit = EC_MAX(g->period, 1);
  while (unit % EC_MAX_VECTOR_BYTES && 2 * unit <= room) unit *= 2;
  *f = (function){g->needs->tensor, room - room % unit, room * g->widest, g->count};
  for (int i = 0; i < g->count; i++) f->nodes[i] = *g->nodes[g->count - 1 - i];
  for (int i = 1; i < g->count; i++) ec_absorb(g->nodes[i]);
  EC_TRY(ec_replace_input(node, 0, g->needs->tensor));
  if (node->input_count == 2) EC_TRY(ec_replace_input(node, 1, NULL));
  node->state = f;
  node->map = is_silu(g) ? map_silu : map_function;
  node->map_period = g->period;
  node->kernel_name = is_silu(g) ? "silu" : "function";
  return is_table(g) ? tabulate(node) : EDGECONV_OK;
}

ec_status ec_match_function(ec_node *node) {
  if (!node->map) return EDGECONV_OK;
  group g = {0}, best = {0};
  if (!can_join(&g, node)) return EDGECONV_OK;
  for (join(&g, node); grow(&g);) {
    if (g.need_count != 1) continue;
    /* A plain chain of maps runs on the strip as it is. */
    if (is_table(&g) || (g.needs->reads > 1 && !(best.count && is_table(&best)))) best = g;
  }
  return best.count ? replace(&best) : EDGECONV_OK;
}
