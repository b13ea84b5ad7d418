#include "ops/elementwise/elementwise.h"

#include <math.h>

#include "core/copy.h"

enum {
  /* Short rows of a repeated operand are laid end to end in this many bytes, so that one call to a
   * kernel covers many of them. */
  TILE_BYTES = 4096,
  /* A row this long is worth a call of its own, even if it ends in part of a block. */
  LONG_ROW = 256,
  SHORTEST_WHOLE_ROW = 128,
};

typedef struct {
  _Alignas(EC_MAX_VECTOR_BYTES) uint8_t bytes[TILE_BYTES + EC_MAX_VECTOR_BYTES];
} tile;

static size_t element_size(const ec_tensor *t) { return ec_type_size(t->type); }

static void apply(const ec_node *node, const ec_strided *in, void *out, size_t count) {
  const ec_elementwise *e = node->state;
  if (count & (e->block - 1)) {
    ec_run_kernel(node->kernels->vector, e->run, e->params, in, e->operand_count, out,
                  element_size(node->outputs[0]), count);
  } else {
    e->run(e->params ? e->params : node, in, out, count);
  }
}

/* Repeats a value of up to eight bytes, and may write 15 bytes more. Rows are often so short that a
 * call to ec_fill() would cost more than the arithmetic. */
EC_INLINE void fill(uint8_t *to, const void *value, size_t size, size_t bytes) {
  uint64_t pattern = *(const uint8_t *)value * 0x0101010101010101u;
  if (size == 2) pattern = *(const uint16_t *)value * 0x0001000100010001u;
  if (size == 4) pattern = *(const uint32_t *)value * 0x0000000100000001u;
  if (size == 8) memcpy(&pattern, value, 8);
  uint64_t __attribute__((vector_size(16))) twice = {pattern, pattern};
  for (size_t i = 0; i < bytes; i += sizeof twice) memcpy(to + i, &twice, sizeof twice);
}

EC_INLINE ec_strided splat(const void *value, size_t size, tile *to) {
  fill(to->bytes, value, size, EC_MAX_VECTOR_BYTES);
  return (ec_strided){to->bytes, 0};
}

static bool is_long_row(const ec_elementwise *e, size_t length) {
  return length >= LONG_ROW || (length >= SHORTEST_WHOLE_ROW && !(length & (e->block - 1)));
}

/* Repeats a short row for up to `count` elements, if it can in whole blocks. Returns how many. */
static size_t repeat_row(const ec_elementwise *e, ec_strided *row, size_t period, size_t count,
                         tile *to) {
  size_t unit = period;
  while (unit & (e->block - 1) && unit * 2 * row->step <= TILE_BYTES) unit *= 2;
  while (unit < 2 * LONG_ROW && unit * 2 * row->step <= TILE_BYTES) unit *= 2;
  unit = EC_MIN(unit, count);
  size_t bytes = unit * row->step, filled = period * row->step;
  memcpy(to->bytes, row->data, filled);
  for (; filled < bytes; filled *= 2) {
    memcpy(to->bytes + filled, to->bytes, EC_MIN(filled, bytes - filled));
  }
  row->data = to->bytes;
  return unit;
}

/* At most one operand is smaller than the output. */
static void map(const ec_node *node, const void *a, const void *b, void *out, size_t count) {
  const ec_elementwise *e = node->state;
  ec_strided in[2] = {{a, 0}, {b, 0}};
  tile copy;
  size_t run = count;
  int repeated = -1;
  for (int i = 0; i < e->operand_count; i++) {
    const ec_tensor *t = node->inputs[i];
    in[i].step = element_size(t);
    if (t->count == node->outputs[0]->count) continue;
    repeated = i;
    if (t->count == 1) {
      in[i] = splat(in[i].data, in[i].step, &copy);
    } else {
      bool is_whole = t->count >= LONG_ROW && !(t->count & (e->block - 1));
      run = is_whole || 2 * t->bytes > TILE_BYTES ? t->count
                                                  : repeat_row(e, &in[i], t->count, count, &copy);
    }
  }
  size_t out_size = element_size(node->outputs[0]);
  for (size_t done = 0; done < count; done += run) {
    if (done) in[1 - repeated] = ec_skip(in[1 - repeated], run);
    apply(node, in, (uint8_t *)out + done * out_size, EC_MIN(run, count - done));
  }
}

/* Where a row of the output starts in an operand. */
static size_t row_offset(const ec_elementwise *e, int operand, size_t row) {
  size_t offset = 0;
  for (int axis = e->rank - 2; axis >= 0; row /= e->dims[axis--]) {
    offset += row % e->dims[axis] * e->strides[operand][axis];
  }
  return offset;
}

/* Writes an operand's first `bytes` for each of some rows of the output. */
static void expand_rows(const ec_node *node, int operand, size_t first, size_t rows, size_t bytes,
                        uint8_t *to) {
  const ec_elementwise *e = node->state;
  const ec_tensor *t = node->inputs[operand];
  const size_t *strides = e->strides[operand];
  size_t size = element_size(t), last = e->rank - 1, above = last ? last - 1 : 0;
  size_t step = strides[above], run = last ? e->dims[above] : 1;
  bool moves = strides[last];
  for (size_t row = first, end = first + rows; row < end;) {
    const uint8_t *from = (uint8_t *)t->data + row_offset(e, operand, row);
    for (size_t stop = EC_MIN(end, row - row % run + run); row < stop;
         row++, from += step, to += bytes) {
      moves ? ec_move(to, from, bytes) : fill(to, from, size, bytes);
    }
  }
}

/* Rows go in groups, within which each operand advances evenly. */
static void long_rows_task(void *context, size_t begin, size_t end, int thread) {
  (void)thread;
  const ec_node *node = context;
  const ec_elementwise *e = node->state;
  size_t last = e->rank - 1, length = e->dims[last], run = last ? e->dims[last - 1] : 1;
  size_t out_bytes = length * element_size(node->outputs[0]);
  tile copies[EC_MAX_OPERANDS];
  for (size_t row = begin, rows; row < end; row += rows) {
    rows = EC_MIN(EC_MIN(end - row, run - row % run), TILE_BYTES / EC_MAX_VECTOR_BYTES);
    ec_strided in[EC_MAX_OPERANDS] = {0};
    size_t steps[EC_MAX_OPERANDS];
    for (int i = 0; i < e->operand_count; i++) {
      in[i] = (ec_strided){(uint8_t *)node->inputs[i]->data + row_offset(e, i, row),
                           e->strides[i][last]};
      steps[i] = last ? e->strides[i][last - 1] : 0;
      if (in[i].step) continue;
      expand_rows(node, i, row, rows, steps[i] = EC_MAX_VECTOR_BYTES, copies[i].bytes);
      in[i].data = copies[i].bytes;
    }
    for (size_t r = row; r < row + rows; r++) {
      apply(node, in, (uint8_t *)node->outputs[0]->data + r * out_bytes, length);
      for (int i = 0; i < e->operand_count; i++)
        in[i].data = (const uint8_t *)in[i].data + steps[i];
    }
  }
}

static void short_rows_task(void *context, size_t begin, size_t end, int thread) {
  (void)thread;
  const ec_node *node = context;
  const ec_elementwise *e = node->state;
  size_t length = e->dims[e->rank - 1];
  size_t widest = EC_MAX(element_size(node->inputs[0]), element_size(node->outputs[0]));
  size_t group = TILE_BYTES / (length * widest);
  if (group > e->block) group -= group % e->block;
  tile copies[EC_MAX_OPERANDS];
  for (size_t row = begin; row < end; row += group) {
    size_t rows = EC_MIN(group, end - row);
    ec_strided in[EC_MAX_OPERANDS];
    for (int i = 0; i < e->operand_count; i++) {
      const ec_tensor *t = node->inputs[i];
      bool is_whole = t->count == node->outputs[0]->count;
      if (!is_whole) expand_rows(node, i, row, rows, length * element_size(t), copies[i].bytes);
      in[i] = is_whole ? ec_elements(t, row * length) : (ec_strided){&copies[i], element_size(t)};
    }
    apply(node, in, (void *)ec_elements(node->outputs[0], row * length).data, rows * length);
  }
}

ec_status ec_eval_elementwise(ec_node *node) {
  const ec_elementwise *e = node->state;
  size_t length = e->dims[e->rank - 1];
  ec_parallel(node, node->outputs[0]->count / length, length,
              is_long_row(e, length) ? long_rows_task : short_rows_task, node);
  return EDGECONV_OK;
}

/* The set of operands that do not repeat along an axis of the output. */
static unsigned moving_operands(const ec_shape *const *shapes, int count, int axis_from_end) {
  unsigned moving = 0;
  for (int i = 0; i < count; i++) {
    int axis = shapes[i]->rank - axis_from_end;
    if (axis >= 0 && shapes[i]->dims[axis] != 1) moving |= 1u << i;
  }
  return moving;
}

static void merge_axes(ec_node *node, const ec_shape *const *shapes) {
  ec_elementwise *e = node->state;
  const ec_shape *out = &node->outputs[0]->shape;
  unsigned moving[EC_MAX_RANK] = {0};
  for (int axis = 0; axis < out->rank; axis++) {
    unsigned set = moving_operands(shapes, e->operand_count, out->rank - axis);
    if (!set) continue;
    if (!e->rank || set != moving[e->rank - 1]) e->dims[e->rank++] = 1;
    moving[e->rank - 1] = set;
    e->dims[e->rank - 1] *= out->dims[axis];
  }
  if (!e->rank) e->dims[e->rank++] = 1;
  for (int i = 0; i < e->operand_count; i++) {
    size_t stride = element_size(node->inputs[i]);
    for (int axis = e->rank - 1; axis >= 0; axis--) {
      if (!(moving[axis] >> i & 1)) continue;
      e->strides[i][axis] = stride;
      stride *= e->dims[axis];
    }
  }
}

ec_status ec_plan_elementwise(ec_node *node, int count, const ec_shape *first_shape) {
  ec_elementwise *e = node->state;
  const ec_shape *shapes[EC_MAX_OPERANDS];
  ec_shape shape = {0};
  for (int i = 0; i < count; i++) {
    shapes[i] = i == 0 && first_shape ? first_shape : &node->inputs[i]->shape;
    EC_TRY(ec_broadcast_shapes(&shape, shapes[i], &shape));
  }
  EC_TRY(ec_resize(node->outputs[0], &shape));
  e->operand_count = count;
  merge_axes(node, shapes);
  if (count > 2 || e->rank > 2) return EDGECONV_OK;
  if (e->rank == 2) {
    if (!e->strides[0][1] || !e->strides[1][1]) return EDGECONV_OK;
    node->map_period = e->dims[1];
  }
  node->map = map;
  return EDGECONV_OK;
}

ec_status ec_plan_unary(ec_node *node, uint32_t types) {
  EC_TRY(ec_check_type(node->inputs[0], types));
  EC_TRY(ec_check_same_type(node->inputs[0], node->outputs[0]));
  return ec_plan_elementwise(node, 1, NULL);
}

static ec_status use(ec_node *node, ec_elementwise_fn *run, const void *params, size_t block) {
  ec_elementwise *e = node->state;
  e->run = run;
  e->params = params;
  e->block = block;
  return EDGECONV_OK;
}

ec_status ec_use_kernel(ec_node *node, ec_elementwise_fn *kernel, const void *params) {
  node->kernel_name = "vector";
  return use(node, kernel, params, node->kernels->vector->block);
}

ec_status ec_use_loop(ec_node *node, ec_elementwise_fn *loop) { return use(node, loop, NULL, 1); }

static bool is_one_constant(const ec_tensor *t) { return t->count == 1 && ec_is_constant(t); }

bool ec_can_tabulate(const ec_node *node) {
  const ec_elementwise *e = node->state;
  if (element_size(node->inputs[0]) != 1 || element_size(node->outputs[0]) != 1) return false;
  if (!node->map || node->outputs[0]->count < 64) return false;
  return e->operand_count == 1 || is_one_constant(node->inputs[0]) ||
         is_one_constant(node->inputs[1]);
}

static void map_table(const ec_node *node, const void *a, const void *b, void *out, size_t count) {
  const ec_elementwise *e = node->state;
  apply(node, &(ec_strided){e->tabulated ? b : a, 1}, out, count);
}

ec_status ec_use_table(ec_node *node, ec_elementwise_fn *loop) {
  if (!ec_can_tabulate(node)) return ec_use_loop(node, loop);
  ec_elementwise *e = node->state;
  uint8_t *table = ec_node_alloc(node, 256, 1);
  EC_ALLOCATED(table);
  for (int i = 0; i < 256; i++) table[i] = (uint8_t)i;
  e->tabulated = node->inputs[0]->count == 1;
  ec_strided in[2] = {{table, 1}, {table, 1}};
  tile copy;
  if (e->operand_count == 2) in[!e->tabulated] = splat(node->inputs[!e->tabulated]->data, 1, &copy);
  loop(node, in, table, 256);

  /* Going between int8 and uint8 at one scale only adds 128. */
  bool is_offset = true;
  for (int i = 0; i < 256; i++) is_offset &= table[i] == (uint8_t)(table[0] + i);
  const ec_vector_kernels *vector = node->kernels->vector;
  e->operand_count = 1;
  node->map = map_table;
  ec_offer_flip(node, table, 256);
  ec_use_kernel(node, is_offset ? vector->offset8 : vector->lookup8, table);
  node->kernel_name = is_offset ? "offset" : "table";
  return EDGECONV_OK;
}

void ec_map_integers(const ec_node *node, ec_integer_block_fn *fn, const ec_strided *in, void *out,
                     size_t count) {
  const ec_elementwise *e = node->state;
  for (size_t done = 0, n; done < count; done += n) {
    int64_t values[2][EC_VALUE_BLOCK];
    n = EC_MIN(count - done, EC_VALUE_BLOCK);
    for (int i = 0; i < e->operand_count; i++) {
      ec_load_integers(node->inputs[i]->type, ec_skip(in[i], done), values[i], n);
    }
    if (fn) fn(node, values[0], values[1], n);
    ec_store_integers(node->outputs[0]->type, values[0], out, done, n);
  }
}

void ec_map_reals(const ec_node *node, ec_real_block_fn *fn, const ec_strided *in, void *out,
                  size_t count) {
  const ec_elementwise *e = node->state;
  for (size_t done = 0, n; done < count; done += n) {
    double values[2][EC_VALUE_BLOCK];
    n = EC_MIN(count - done, EC_VALUE_BLOCK);
    for (int i = 0; i < e->operand_count; i++) {
      ec_load_reals(node->inputs[i]->type, ec_skip(in[i], done), values[i], n);
    }
    if (fn) fn(node, values[0], values[1], n);
    ec_store_reals(node->outputs[0]->type, values[0], out, done, n);
  }
}
