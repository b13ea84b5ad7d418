/* What the ARM depthwise kernels share.
 *
 * They work on eight channels at a time. The input of those is staged as rows of cells, one cell
 * for each column, with the padding filled in. A row of outputs then has no edges and reads memory
 * in order, while the weights of a 3x3 filter stay in registers. Weights are cells too, so a kernel
 * only has to say how one cell multiplies another.
 */
#pragma once

#include "micro/arm/lanes.h"
#include "micro/arm/layers.h"

enum {
  BLOCK = 8,
  /* A block touches one cache line of each pixel. With about this many pixels in a band of rows,
   * the next block finds them in the first-level cache. */
  BAND_PIXELS = 400,
  /* Beyond this, strides or dilations are so large that most of what is staged would be unused. */
  MOST_SCRATCH = 1 << 24,
};

typedef struct {
  ints half[2]; /* a cell of words has only the first */
} cell;

/* Known when compiling. */
typedef struct {
  int cell_bytes;
  bool is_float;
  void (*multiply)(cell in, cell weights, ints sums[2]);
} cell_type;

/* Rows and columns of cells, and the stride along x; 0 where they are not known when compiling. */
typedef struct {
  int rows, width, stride;
} filter;

/* A block's packed weights start with this. */
typedef struct {
  ints bias[2];
  scaling scalings[2];
} block_header;

/* The outputs that come from one staging. */
typedef struct {
  const ec_depthwise_shape *shape;
  const block_header *header;
  const uint8_t *cells, *weights;
  uint8_t *out;
  int32_t out_rows;
  size_t filter_rows, filter_row_step; /* the step is in the staged cells */
  size_t cells_step, out_step;         /* from one output row to the next */
  ec_requant_mode mode;
  byte_range range;
  float32x4_t min, max;
} pass;

typedef void pass_fn(const pass *p);

/* Staged rows are this wide. Outputs come in pairs, of which the last may be half unwanted. */
static inline size_t staged_width(const ec_depthwise_shape *s) {
  uint64_t width =
      (uint64_t)(s->out_width | 1) * s->stride_x + (uint64_t)(s->width - 1) * s->dilation_x + 1;
  return (size_t)EC_MIN(width, MOST_SCRATCH);
}

/* The input columns of a staged row. */
typedef struct {
  size_t left, inside, width;
} columns;

static inline columns find_columns(const ec_depthwise_args *d) {
  size_t width = staged_width(d->shape), left = EC_MIN((size_t)d->pad_left, width);
  return (columns){left, EC_MIN((size_t)d->shape->in_width, width - left), width};
}

/* In output rows. It has at least four, or staging the overlap would cost too much. */
static inline int32_t band_rows(const ec_depthwise_shape *s) {
  int32_t rows = BAND_PIXELS / (int32_t)staged_width(s) / s->stride_y;
  return EC_MAX(rows & -4, 4);
}

static inline int64_t rows_read(const ec_depthwise_shape *s, int32_t out_rows) {
  return (int64_t)(out_rows - 1) * s->stride_y + (int64_t)(s->height - 1) * s->dilation_y + 1;
}

/* Of all_rows staged rows, `rows` have inside_bytes of input, the first at `offset`. */
typedef struct {
  size_t offset, inside_bytes, row_bytes, rows, all_rows;
} padded_rows;

/* Fills in the rest. It is the same for every block, so it is written once for a band. */
static inline void pad_rows(uint8_t *cells, int value, padded_rows r) {
  size_t from = 0;
  for (size_t y = 0; y < r.rows; y++, r.offset += r.row_bytes) {
    memset(cells + from, value, r.offset - from);
    from = r.offset + r.inside_bytes;
  }
  memset(cells + from, value, r.all_rows * r.row_bytes - from);
}

static inline size_t block_count(const ec_depthwise_shape *s) {
  return EC_DIV_UP((size_t)s->channels, BLOCK);
}

/* The last block overlaps the one before it. */
static inline size_t block_start(const ec_depthwise_shape *s, size_t block) {
  return EC_MIN(block * BLOCK, (size_t)s->channels - BLOCK);
}

static inline void pack_header(const ec_epilogue *e, bool is_float, size_t channel,
                               block_header *h) {
  for (int i = 0; i < 2; i++) {
    h->bias[i] = load((const int32_t *)e->bias + channel + i * LANES);
    if (!is_float) h->scalings[i] = load_scaling(e, channel + i * LANES);
  }
}

EC_INLINE void start_pass(const ec_depthwise_args *d, pass *p) {
  p->shape = d->shape;
  p->cells = d->scratch;
  p->mode = choose_mode(d->epilogue);
  p->range = load_range(d->epilogue);
  p->min = vdupq_n_f32(d->epilogue->min_f32);
  p->max = vdupq_n_f32(d->epilogue->max_f32);
}

EC_INLINE cell load_cell(cell_type type, const uint8_t *from) {
  return (cell){{load(from), load(from + type.cell_bytes - VECTOR_BYTES)}};
}

/* `rows` filter rows for two outputs. Each cell is loaded once, two registers at a time, and some
 * way ahead of its use, which an in-order core cannot arrange for itself. */
EC_INLINE void add_rows(cell_type type, filter f, int rows, const uint8_t *in, size_t row_step,
                        const cell *w, ints sums[4]) {
  int columns = f.width + f.stride, count = rows * columns;
  int group = 2 * VECTOR_BYTES / type.cell_bytes;
  int ahead = REGISTERS == 16 ? 0 : type.is_float || group == 2 ? 2 * group : 3;
  cell cells[3 * 5];
  UNROLL for (int i = -ahead; i < count; i++) {
    UNROLL for (int j = 0; j < group; j++) {
      int next = i + ahead + j, x = next % columns;
      if ((i + ahead) % group || next >= count) continue;
      if (x == 0 && next > 0) in += row_step;
      if (x == 0) OPAQUE(in);
      cells[next] = load_cell(type, in + x * type.cell_bytes);
    }
    if (i < 0) continue;
    int x = i % columns, tap = i / columns * f.width + x;
    if (x < f.width) type.multiply(cells[i], w[tap], sums);
    if (x >= f.stride) type.multiply(cells[i], w[tap - f.stride], sums + 2);
  }
}

EC_INLINE void add_any_filter(cell_type type, filter f, const pass *p, const uint8_t *in,
                              const uint8_t *weights, ints sums[4]) {
  const ec_depthwise_shape *s = p->shape;
  size_t second = (size_t)s->stride_x * type.cell_bytes,
         step = (size_t)s->dilation_x * type.cell_bytes;
  size_t rows = p->filter_rows;
  do {
    if (f.width) {
      cell w[5];
      UNROLL for (int x = 0; x < f.width; x++, weights += type.cell_bytes) w[x] =
          load_cell(type, weights);
      add_rows(type, f, 1, in, 0, w, sums);
    }
    for (int32_t x = 0; !f.width && x < s->width; x++, weights += type.cell_bytes) {
      cell w = load_cell(type, weights);
      type.multiply(load_cell(type, in + x * step), w, sums);
      type.multiply(load_cell(type, in + x * step + second), w, sums + 2);
    }
    in += p->filter_row_step;
  } while (--rows);
}

EC_INLINE uint8x16_t finish_pair(ec_requant_mode mode, const block_header *h,
                                 const byte_range *range, ints sums[4]) {
  UNROLL for (int i = 0; i < 4; i++) sums[i] = scale(mode, sums[i], h->scalings[i % 2]);
  return pack_bytes(mode, sums, range);
}

EC_INLINE void run_row(cell_type type, filter f, ec_requant_mode mode, const pass *p,
                       const block_header *h, const cell *w) {
  const uint8_t *in = p->cells;
  uint8_t *out = p->out;
  size_t pixel_bytes = (size_t)p->shape->channels * (type.is_float ? sizeof(float) : 1);
  size_t step = 2 * (size_t)(f.stride ? f.stride : p->shape->stride_x) * type.cell_bytes;
  int32_t left = p->shape->out_width;
  do {
    ints sums[] = {h->bias[0], h->bias[1], h->bias[0], h->bias[1]};
    if (f.rows) add_rows(type, f, f.rows, in, p->filter_row_step, w, sums);
    if (!f.rows) add_any_filter(type, f, p, in, p->weights, sums);
    in += step;
    uint8x16_t bytes = vdupq_n_u8(0);
    if (type.is_float) {
      UNROLL for (int i = 0; i < 4; i++) sums[i] = clamp_floats(sums[i], p->min, p->max);
      store(out, sums[0]), store(out + VECTOR_BYTES, sums[1]);
    } else {
      bytes = finish_pair(mode, h, &p->range, sums);
      vst1_u8(out, vget_low_u8(bytes));
    }
    if ((left -= 2) < 0) break;
    out += pixel_bytes;
    OPAQUE(out);
    if (type.is_float) {
      store(out, sums[2]), store(out + VECTOR_BYTES, sums[3]);
    } else {
      store_high_half(out, bytes);
    }
    out += pixel_bytes;
  } while (left);
}

EC_INLINE void run_rows(cell_type type, filter f, ec_requant_mode mode, const pass *given) {
  /* Copies, which stores to the output cannot change, may stay in registers. */
  ec_depthwise_shape shape = *given->shape;
  block_header header = *given->header;
  pass p = *given;
  p.shape = &shape;
  cell w[9];
  UNROLL for (int i = 0; i < 3 * f.rows; i++) w[i] =
      load_cell(type, p.weights + i * type.cell_bytes);
  do {
    run_row(type, f, mode, &p, &header, w);
    p.cells += p.cells_step, p.out += p.out_step;
  } while (--p.out_rows);
}

/* Only filters that stay in registers are worth a copy for EC_REQUANT_RELU. */
EC_INLINE void run_pass(cell_type type, filter f, const pass *p) {
  if (type.is_float || (f.rows && p->mode == EC_REQUANT_RELU)) {
    run_rows(type, f, EC_REQUANT_RELU, p);
  } else if (p->mode <= EC_REQUANT_SIGNED) {
    run_rows(type, f, EC_REQUANT_SIGNED, p);
  } else {
    run_rows(type, f, EC_REQUANT_ANY, p);
  }
}

#define DEFINE_PASS(id, type, rows, width, stride) \
  static void id(const pass *p) { run_pass(type, (filter){rows, width, stride}, p); }

/* For filters that stay in registers, with `rows` rows of cells. It has an entry for each stride.
 */
#define DEFINE_3X3_PASSES(id, type, rows) \
  DEFINE_PASS(id##_1, type, rows, 3, 1)   \
  DEFINE_PASS(id##_2, type, rows, 3, 2)   \
  static pass_fn *const id[] = {id##_1, id##_2};

static inline bool is_common(const ec_depthwise_shape *s, int32_t width) {
  return s->width == width && s->stride_x <= 2 && s->dilation_x == 1;
}

/* Defines `id`, which picks the code for any filter. */
#define DEFINE_OTHER_PASSES(id, type)                                            \
  DEFINE_PASS(id##_5_1, type, 0, 5, 1)                                           \
  DEFINE_PASS(id##_5_2, type, 0, 5, 2)                                           \
  DEFINE_PASS(id##_any, type, 0, 0, 0)                                           \
  static pass_fn *id(const ec_depthwise_shape *s) {                              \
    return !is_common(s, 5) ? id##_any : s->stride_x == 1 ? id##_5_1 : id##_5_2; \
  }
