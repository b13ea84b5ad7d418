/* Operators that join tensors along an axis, or cut one apart.
 *
 * Seen as matrices with one row for each position before the axis, the parts are columns of the
 * whole, side by side.
 */
#include <math.h>

#include "core/copy.h"
#include "core/values.h"
#include "micro/transpose.h"

enum { BLOCK_BYTES = 1 << 14 };

typedef struct {
  const ec_node *node;
  const ec_tensor *whole;
  ec_tensor *const *parts;
  int part_count;
  bool joins;
  bool interleaves; /* the parts are a few planes of single elements */
  size_t rows, row_bytes;
  size_t *widths;         /* bytes in a row of each part */
  uint8_t (*tables)[256]; /* if set, what each part's bytes become in the whole's scale */
} columns;

static void move_planes(const columns *c, size_t begin, size_t end) {
  size_t size = c->widths[0];
  uint8_t *planes[EC_MAX_PLANES], *pixels = (uint8_t *)c->whole->data + begin * c->row_bytes;
  for (int i = 0; i < c->part_count; i++) planes[i] = (uint8_t *)c->parts[i]->data + begin * size;
  if (c->joins) {
    ec_interleave(size, (const uint8_t *const *)planes, c->part_count, pixels, end - begin);
  } else {
    ec_deinterleave(size, pixels, planes, c->part_count, end - begin);
  }
}

EC_INLINE void move_rows(size_t width, size_t rows, const uint8_t *from, size_t from_stride,
                         uint8_t *to, size_t to_stride) {
  for (; rows; rows--, to += to_stride, from += from_stride) ec_move(to, from, width);
}

/* Single elements, and the usual numbers of channels, get loops that need not test the width. */
static void move_column(size_t width, size_t rows, const uint8_t *from, size_t from_stride,
                        uint8_t *to, size_t to_stride) {
#define MOVE(n) move_rows(n, rows, from, from_stride, to, to_stride)
  switch (width) {
    case 1:
      MOVE(1);
      break;
    case 4:
      MOVE(4);
      break;
    case 16:
      MOVE(16);
      break;
    case 32:
      MOVE(32);
      break;
    case 64:
      MOVE(64);
      break;
    case 128:
      MOVE(128);
      break;
    default:
      MOVE(width);
  }
#undef MOVE
}

static void rescale_column(const columns *c, int part, size_t rows, const uint8_t *from,
                           uint8_t *to) {
  const ec_vector_kernels *vector = c->node->kernels->vector;
  const uint8_t *table = c->tables[part];
  for (size_t width = c->widths[part]; rows; rows--, from += width, to += c->row_bytes) {
    if (width >= vector->block) {
      ec_run_kernel(vector, vector->lookup8, table, &(ec_strided){from, 1}, 1, to, 1, width);
    } else {
      for (size_t x = 0; x < width; x++) to[x] = table[from[x]];
    }
  }
}

static void move_block(const columns *c, size_t first, size_t rows) {
  uint8_t *whole = (uint8_t *)c->whole->data + first * c->row_bytes;
  for (int i = 0; i < c->part_count; whole += c->widths[i++]) {
    size_t width = c->widths[i];
    if (!width) continue;
    uint8_t *part = (uint8_t *)c->parts[i]->data + first * width;
    if (c->tables) {
      rescale_column(c, i, rows, part, whole);
    } else if (c->joins) {
      move_column(width, rows, part, width, whole, c->row_bytes);
    } else {
      move_column(width, rows, whole, c->row_bytes, part, width);
    }
  }
}

static void columns_task(void *context, size_t begin, size_t end, int thread) {
  (void)thread;
  const columns *c = context;
  if (c->interleaves) {
    move_planes(c, begin, end);
    return;
  }
  /* A block of the whole stays in L1 while each part visits it. */
  size_t block = EC_DIV_UP(BLOCK_BYTES, c->row_bytes);
  for (size_t row = begin; row < end && !ec_is_cancelled(c->node); row += block) {
    move_block(c, row, EC_MIN(block, end - row));
  }
}

static ec_status eval_columns(ec_node *node) {
  columns *c = node->state;
  ec_parallel(node, c->rows, EC_DIV_UP(c->row_bytes, 4), columns_task, c);
  return EDGECONV_OK;
}

/* Call once every tensor has its shape. */
static ec_status plan_columns(ec_node *node, const ec_tensor *whole, int axis) {
  columns *c = node->state;
  c->node = node;
  c->whole = whole;
  c->joins = whole == node->outputs[0];
  c->parts = c->joins ? node->inputs : node->outputs;
  c->part_count = c->joins ? node->input_count : node->output_count;
  for (int i = 0; i < c->part_count; i++) EC_TRY(ec_check_same_type(whole, c->parts[i]));
  if (!whole->count) return EDGECONV_OK;

  c->rows = ec_shape_span(&whole->shape, 0, axis);
  c->row_bytes = whole->bytes / c->rows;
  EC_ALLOCATED(c->widths = ec_node_alloc(node, c->part_count, sizeof *c->widths));
  c->interleaves = !c->tables && c->part_count >= 2 && c->part_count <= EC_MAX_PLANES;
  for (int i = 0; i < c->part_count; i++) {
    c->widths[i] = c->parts[i]->bytes / c->rows;
    c->interleaves &= c->widths[i] == c->widths[0] && ec_can_transpose(c->widths[i]);
  }
  node->joins_inputs = c->joins && c->rows == 1 && !c->tables;
  return EDGECONV_OK;
}

static bool same_scale(const ec_tensor *a, const ec_tensor *b) {
  return a->quant.scale == b->quant.scale && a->quant.zero_point == b->quant.zero_point;
}

/* Checks that the inputs are present and that their stored values mean the same in the output.
 * Only a uint8 CONCATENATION may rescale. */
static ec_status check_parts(const ec_node *node, bool *rescales) {
  const ec_tensor *out = node->outputs[0];
  for (int i = 0; i < node->input_count; i++) {
    const ec_tensor *in = node->inputs[i];
    EC_CHECK(in, "input %d is missing", i);
    EC_TRY(ec_check_rank(in, node->inputs[0]->shape.rank, node->inputs[0]->shape.rank));
    if (!ec_has_type(out, EC_QUANTIZED_TYPES) || same_scale(in, out)) continue;
    EC_SUPPORT(rescales && out->type == EC_UINT8, "'%s' and '%s' differ in scale or zero point",
               in->name, out->name);
    *rescales = true;
  }
  return EDGECONV_OK;
}

static ec_status build_tables(ec_node *node) {
  columns *c = node->state;
  const ec_tensor *out = node->outputs[0];
  EC_TRY(ec_check_quantized(out));
  EC_ALLOCATED(c->tables = ec_node_alloc(node, node->input_count, sizeof *c->tables));
  for (int i = 0; i < node->input_count; i++) {
    const ec_tensor *in = node->inputs[i];
    float scale = in->quant.scale * (1.f / out->quant.scale);
    float bias = (float)-(int64_t)in->quant.zero_point * scale;
    for (int q = 0; q < 256; q++) {
      float value = roundf((float)q * scale + bias) + (float)out->quant.zero_point;
      c->tables[i][q] = same_scale(in, out) ? (uint8_t)q : (uint8_t)fminf(fmaxf(value, 0), 255);
    }
  }
  return EDGECONV_OK;
}

static ec_status prepare_concatenation(ec_node *node) {
  EC_SUPPORT(!ec_ConcatenationOptions_fused_activation_function(node->options),
             "a fused activation is not supported here");
  bool rescales = false;
  EC_TRY(check_parts(node, &rescales));
  ec_shape shape = node->inputs[0]->shape;
  int axis = ec_ConcatenationOptions_axis(node->options);
  if (!shape.rank && !axis) {
    shape = (ec_shape){1, {node->input_count}}; /* scalars join into a vector */
  } else {
    EC_TRY(ec_resolve_axis(axis, shape.rank, &axis));
    for (int i = 1; i < node->input_count; i++) {
      ec_shape other = node->inputs[i]->shape;
      EC_CHECK(other.dims[axis] <= INT32_MAX - shape.dims[axis], "the result is too large");
      other.dims[axis] = shape.dims[axis] += other.dims[axis];
      EC_CHECK(ec_same_shape(&shape, &other), "shapes %s and %s do not join on axis %d",
               ec_format_shape(&node->inputs[0]->shape).text,
               ec_format_shape(&node->inputs[i]->shape).text, axis);
    }
  }
  EC_TRY(ec_resize(node->outputs[0], &shape));
  if (rescales) EC_TRY(build_tables(node));
  return plan_columns(node, node->outputs[0], axis);
}

static ec_status prepare_pack(ec_node *node) {
  EC_TRY(check_parts(node, NULL));
  const ec_shape *part = &node->inputs[0]->shape;
  int axis, count = ec_PackOptions_values_count(node->options);
  EC_CHECK(count == node->input_count, "values_count is %d for %d inputs", count,
           node->input_count);
  EC_TRY(ec_resolve_axis(ec_PackOptions_axis(node->options), part->rank + 1, &axis));
  for (int i = 1; i < count; i++) {
    EC_CHECK(ec_same_shape(part, &node->inputs[i]->shape), "shapes %s and %s differ",
             ec_format_shape(part).text, ec_format_shape(&node->inputs[i]->shape).text);
  }
  ec_shape shape = {0};
  for (int i = 0; i <= part->rank; i++) {
    EC_TRY(ec_append_dim(&shape, i == axis ? count : part->dims[i - (i > axis)]));
  }
  EC_TRY(ec_resize(node->outputs[0], &shape));
  return plan_columns(node, node->outputs[0], axis);
}

static ec_status check_output_count(const ec_node *node, int64_t count) {
  EC_CHECK(count > 0 && count == node->output_count, "there are %d outputs for %lld parts",
           node->output_count, (long long)count);
  return EDGECONV_OK;
}

static ec_status prepare_unpack(ec_node *node) {
  const ec_tensor *in = node->inputs[0];
  int axis;
  EC_TRY(ec_resolve_axis(ec_UnpackOptions_axis(node->options), in->shape.rank, &axis));
  EC_TRY(check_output_count(node, ec_dim(in, axis)));
  ec_shape shape = {.rank = in->shape.rank - 1};
  for (int i = 0; i < shape.rank; i++) shape.dims[i] = ec_dim(in, i + (i >= axis));
  for (int i = 0; i < node->output_count; i++) EC_TRY(ec_resize(node->outputs[i], &shape));
  return plan_columns(node, in, axis);
}

static ec_status read_axis(const ec_tensor *given, const ec_tensor *in, int *axis) {
  int64_t value;
  EC_TRY(ec_read_index(given, &value));
  return ec_resolve_axis(value, in->shape.rank, axis);
}

static ec_status prepare_split(ec_node *node) {
  const ec_tensor *in = node->inputs[1];
  int axis, count = ec_SplitOptions_num_splits(node->options);
  EC_TRY(read_axis(node->inputs[0], in, &axis));
  EC_TRY(check_output_count(node, count));
  ec_shape shape = in->shape;
  EC_CHECK(shape.dims[axis] % count == 0, "an axis of %d does not split into %d equal parts",
           shape.dims[axis], count);
  shape.dims[axis] /= count;
  for (int i = 0; i < count; i++) EC_TRY(ec_resize(node->outputs[i], &shape));
  return plan_columns(node, in, axis);
}

static ec_status prepare_split_v(ec_node *node) {
  const ec_tensor *in = node->inputs[0], *sizes = node->inputs[1];
  int axis, unknown = 0;
  EC_TRY(read_axis(node->inputs[2], in, &axis));
  EC_TRY(ec_check_type(sizes, EC_INDEX_TYPES));
  EC_TRY(check_output_count(node, (int64_t)sizes->count));
  int64_t left = ec_dim(in, axis);
  for (size_t i = 0; i < sizes->count; i++) {
    int64_t size = ec_index_at(sizes, i);
    EC_CHECK(size >= -1 && size <= left, "size %lld does not fit an axis of %d", (long long)size,
             ec_dim(in, axis));
    unknown += size == -1;
    left -= EC_MAX(size, 0);
  }
  EC_CHECK(unknown == 1 || (!unknown && !left), "the sizes do not add up to %d", ec_dim(in, axis));
  ec_shape shape = in->shape;
  for (int i = 0; i < node->output_count; i++) {
    shape.dims[axis] = (int32_t)(ec_index_at(sizes, i) == -1 ? left : ec_index_at(sizes, i));
    EC_TRY(ec_resize(node->outputs[i], &shape));
  }
  return plan_columns(node, in, axis);
}

const ec_op ec_join_ops[] = {
    {.code = EC_OP_CONCATENATION,
     .max_version = 7,
     .options = EC_BuiltinOptions_ConcatenationOptions,
     .min_inputs = 1,
     .max_inputs = EC_MANY,
     .state_size = sizeof(columns),
     .prepare = prepare_concatenation,
     .eval = eval_columns},
    {.code = EC_OP_PACK,
     .max_version = 5,
     .options = EC_BuiltinOptions_PackOptions,
     .min_inputs = 1,
     .max_inputs = EC_MANY,
     .state_size = sizeof(columns),
     .prepare = prepare_pack,
     .eval = eval_columns},
    {.code = EC_OP_UNPACK,
     .max_version = 6,
     .options = EC_BuiltinOptions_UnpackOptions,
     .min_inputs = 1,
     .max_inputs = 1,
     .outputs = EC_MANY,
     .state_size = sizeof(columns),
     .prepare = prepare_unpack,
     .eval = eval_columns},
    {.code = EC_OP_SPLIT,
     .max_version = 5,
     .options = EC_BuiltinOptions_SplitOptions,
     .min_inputs = 2,
     .max_inputs = 2,
     .outputs = EC_MANY,
     .value_inputs = EC_INPUT(0),
     .state_size = sizeof(columns),
     .prepare = prepare_split,
     .eval = eval_columns},
    {.code = EC_OP_SPLIT_V,
     .max_version = 3,
     .min_inputs = 3,
     .max_inputs = 3,
     .outputs = EC_MANY,
     .value_inputs = EC_INPUT(1) | EC_INPUT(2),
     .state_size = sizeof(columns),
     .prepare = prepare_split_v,
     .eval = eval_columns},
    {0},
};
