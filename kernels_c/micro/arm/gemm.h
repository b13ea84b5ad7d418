/* The matrix kernels of every ARM instruction set. Each brings its own way to multiply a tile;
 * the loops over tiles and the epilogues are here.
 *
 * A tile is four pixels by sixteen channels (eight on 32-bit ARM). Its sums take half of the
 * registers, which leaves room to load operands well ahead of their use, and its outputs are whole
 * vectors. Each lane is one channel's sum, so a depth of 16 runs as well as one of 1,000. The
 * smaller tiles at the edges are C, and on AArch64 the largest is assembly: see gemm_assembly.h.
 */
#pragma once

#include "micro/arm/lanes.h"
#include "micro/arm/layers.h"
#include "platform/core_kind.h"

enum { ROWS = 4, VECTORS = REGISTERS / 2 / ROWS, CHANNEL_STEP = 2 * LANES };

/* Known when compiling. Weights are packed `width` vectors wide, and the first `vectors` count. */
typedef struct {
  int rows, vectors, width;
} tile_shape;

typedef ints tile[ROWS][4];

/* gcc unrolls these before it knows the shape, and warns unless it sees their limits. */
#define EACH_ROW UNROLL for (int r = 0, r_end = EC_MIN(t.rows, ROWS); r < r_end; r++)
#define EACH_VECTOR UNROLL for (int v = 0, v_end = EC_MIN(t.vectors, VECTORS); v < v_end; v++)

/* Adds the products of one tap, which has `bytes` of each pixel. Returns the next weights. */
typedef const uint8_t *multiply_fn(tile_shape t, const uint8_t *const *pixels, size_t offset,
                                   size_t bytes, const uint8_t *weights, tile sums);
typedef void arrange_fn(tile_shape t, tile sums);

/* What the sums of a tile come from. */
typedef struct {
  const uint8_t *in, *weights;
  const int32_t *pixels, *taps, *taps_end;
  size_t bytes;           /* of each pixel, in each tap */
  const void *even, *odd; /* the sums that rows start from */
} operands;

typedef void sum_fn(operands o, tile sums);

typedef struct {
  ec_operand operand;
  multiply_fn *multiply;
  sum_fn *sum_largest; /* if set, does all of that for the tile of four rows by four vectors */
  /* If set, these turn sums into the order in which `multiply` keeps them, and back. */
  arrange_fn *before, *after;
} method;

typedef struct {
  const ec_gemm_args *args;
  const uint8_t *weights;
  size_t channel, count; /* the block's first channel, and how many it has */
  uint8_t *out;          /* pixel 0 at that channel */
  ec_requant_mode mode;
  bool takes_all_of_int8;
  scaling scalings[VECTORS];
  byte_range range;
  int16x8_t doubled_zero; /* as in `range`, but not counted from the minimum */
} block;

/* For the less common modes, and for the channels that do not fill a block. */
void ec_finish_rows_neon(const block *b, uint8_t *out, size_t rows, tile sums);
void ec_stage_bytes_neon(const uint8_t *in, void *out, size_t count, uint8_t flip);

EC_INLINE void store_words(tile_shape t, uint8_t *out, size_t stride, tile values) {
  EACH_ROW EACH_VECTOR store(out + r * stride + v * VECTOR_BYTES, values[r][v]);
}

/* Four vectors pack into one, so rows of two share a pack. */
EC_INLINE void store_bytes(ec_requant_mode mode, tile_shape t, const block *b, uint8_t *out,
                           size_t stride, tile sums) {
  EACH_VECTOR EACH_ROW sums[r][v] = scale(mode, sums[r][v], b->scalings[v]);
  byte_range range = b->range;
  if (t.vectors == 4) {
    EACH_ROW vst1q_u8(out + r * stride, pack_bytes(mode, sums[r], &range));
    return;
  }
  UNROLL for (int r = 0; r < t.rows; r += 2) {
    int next = EC_MIN(r + 1, t.rows - 1);
    ints pair[] = {sums[r][0], sums[r][1], sums[next][0], sums[next][1]};
    uint8x16_t bytes = pack_bytes(mode, pair, &range);
    vst1_u8(out + r * stride, vget_low_u8(bytes));
    if (next > r) store_high_half(out + next * stride, bytes);
  }
}

/* A path beside the modes: EC_REQUANT_SIGNED to the whole of int8, which is how most layers without
 * a ReLU end. Saturation is its only clamp. */
#define TO_ALL_OF_INT8 ((ec_requant_mode)(EC_STORE_SUMS + 1))

EC_INLINE bool is_largest(tile_shape t) { return t.rows == ROWS && t.vectors == 4; }

EC_INLINE void store_int8(tile_shape t, const block *b, uint8_t *out, size_t stride, tile sums) {
  EACH_VECTOR EACH_ROW sums[r][v] = scale(EC_REQUANT_SIGNED, sums[r][v], b->scalings[v]);
  int16x8_t doubled_zero = b->doubled_zero;
  EACH_ROW {
    int16x8_t low = vqaddq_s16(high_halves(sums[r][0], sums[r][1]), doubled_zero);
    int16x8_t high = vqaddq_s16(high_halves(sums[r][2], sums[r][3]), doubled_zero);
    store(out + r * stride, (ints)vcombine_s8(vqrshrn_n_s16(low, 1), vqrshrn_n_s16(high, 1)));
  }
}

/* The block's mode if its rows are whole, and otherwise one that has no code in finish_tile(). */
EC_INLINE ec_requant_mode choose_path(tile_shape t, const block *b) {
  if (b->count != (size_t)t.vectors * LANES) return EC_REQUANT_ANY;
  return is_largest(t) && b->takes_all_of_int8 ? TO_ALL_OF_INT8 : b->mode;
}

EC_INLINE void finish_tile(method m, tile_shape t, const block *b, ec_requant_mode path,
                           uint8_t *out, size_t stride, tile sums) {
  bool has_byte_paths = m.operand == EC_OPERAND_I8 && t.vectors > 1;
  if (m.operand == EC_OPERAND_F32) {
    const ec_epilogue *e = b->args->epilogue;
    float32x4_t min = vld1q_dup_f32(&e->min_f32), max = vld1q_dup_f32(&e->max_f32);
    EACH_ROW EACH_VECTOR sums[r][v] = clamp_floats(sums[r][v], min, max);
  }
  if (has_byte_paths && path == EC_REQUANT_RELU) {
    store_bytes(EC_REQUANT_RELU, t, b, out, stride, sums);
  } else if (has_byte_paths && is_largest(t) && path == TO_ALL_OF_INT8) {
    store_int8(t, b, out, stride, sums);
  } else if (has_byte_paths && path == EC_REQUANT_SIGNED) {
    store_bytes(EC_REQUANT_SIGNED, t, b, out, stride, sums);
  } else if (path == EC_STORE_SUMS) {
    store_words(t, out, stride, sums);
  } else if (t.vectors == 1 && b->mode == EC_STORE_SUMS && b->count == 1) {
    EACH_ROW vst1q_lane_s32((int32_t *)(out + r * stride), sums[r][0], 0); /* a pixel_bias */
  } else {
    tile spilled;
    EACH_ROW EACH_VECTOR spilled[r][v] = sums[r][v];
    ec_finish_rows_neon(b, out, t.rows, spilled);
  }
}

EC_INLINE operands find_operands(method m, const block *b, size_t first) {
  const ec_gemm_args *g = b->args;
  const int32_t *bias = (const int32_t *)g->epilogue->bias + b->channel;
  size_t bytes = g->depth * ec_operand_size(m.operand);
  return (operands){g->in, b->weights, g->pixels + first, g->taps, g->taps + g->tap_count, bytes,
                    bias,  bias};
}

EC_INLINE void sum_tile(method m, tile_shape t, operands o, tile sums) {
  const uint8_t *pixels[ROWS];
  EACH_ROW pixels[r] = o.in + o.pixels[r];
  EACH_ROW {
    if (!m.before) OPAQUE(o.even); /* loading it again spares the vector units a copy */
    EACH_VECTOR sums[r][v] = load((const ints *)o.even + v);
  }
  if (m.before) m.before(t, sums);
  do o.weights = m.multiply(t, pixels, (size_t)*o.taps, o.bytes, o.weights, sums);
  while (++o.taps != o.taps_end);
}

/* Pixels [first, end), which make up whole tiles. */
EC_INLINE void run_tiles(method m, tile_shape t, const block *b, size_t first, size_t end) {
  const ec_gemm_args g = *b->args;
  operands o = find_operands(m, b, first);
  bool in_assembly = m.sum_largest && is_largest(t);
  tile arranged;
  if (in_assembly && m.before) {
    EACH_VECTOR arranged[0][v] = load((const ints *)o.even + v);
    m.before((tile_shape){1, t.vectors, t.width}, arranged);
    o.even = arranged[0], o.odd = arranged[1];
  }
  ec_requant_mode path = choose_path(t, b);
  uint8_t *out = b->out + first * g.out_stride;
  do {
    tile sums;
    in_assembly ? m.sum_largest(o, sums) : sum_tile(m, t, o, sums);
    if (m.after) m.after(t, sums);
    if (m.operand == EC_OPERAND_I8 && g.pixel_bias) {
      EACH_ROW EACH_VECTOR sums[r][v] += g.pixel_bias[o.pixels - g.pixels + r];
    }
    if (in_assembly && m.operand != EC_OPERAND_F32) OPAQUE(out);
    finish_tile(m, t, b, path, out, g.out_stride, sums);
    out += t.rows * g.out_stride;
  } while ((o.pixels += t.rows) != g.pixels + end);
}

typedef void tiles_fn(const block *b, size_t first, size_t end);

/* The tallest tile and the single row, for blocks of up to 4, 8 and 16 channels. */
typedef tiles_fn *const tiles_table[3][2];

/* Tiles that are ordered for one kind of core. They read the same weights and give the same bits.
 */
typedef struct {
  tiles_fn *run;
  size_t rows, least_channels;
} schedule;

/* `schedules` is NULL, or has an entry for each kind of core. */
void ec_run_blocks_neon(const ec_gemm_args *g, ec_operand operand, tiles_table tiles,
                        const schedule *schedules);

/* A function for each shape keeps the register allocator's problems small. */
#define DEFINE_TILES(id, rows, vectors, width, ...)                                      \
  static void id(const block *b, size_t first, size_t end) {                             \
    run_tiles((method){__VA_ARGS__}, (tile_shape){rows, vectors, width}, b, first, end); \
  }

#define DEFINE_TILE_PAIR(id, vectors, width, ...)            \
  DEFINE_TILES(id##_tall, ROWS, vectors, width, __VA_ARGS__) \
  DEFINE_TILES(id##_row, 1, vectors, width, __VA_ARGS__)

#ifdef __aarch64__
#define DEFINE_WIDEST(id, ...) DEFINE_TILE_PAIR(id##_16, 4, 4, __VA_ARGS__)
#define WIDEST(id) {id##_16_tall, id##_16_row}
#else
#define DEFINE_WIDEST(id, ...)
#define WIDEST(id) {NULL, NULL}
#endif

/* Defines the function `id`, from the fields of a method. */
#define DEFINE_SCHEDULED_RUN(id, schedules, type, ...)                                             \
  DEFINE_TILE_PAIR(id##_4, 1, 2, .operand = type, __VA_ARGS__)                                     \
  DEFINE_TILE_PAIR(id##_8, 2, 2, .operand = type, __VA_ARGS__)                                     \
  DEFINE_WIDEST(id, .operand = type, __VA_ARGS__)                                                  \
  static void id(const ec_gemm_args *g) {                                                          \
    static tiles_table tiles = {{id##_4_tall, id##_4_row}, {id##_8_tall, id##_8_row}, WIDEST(id)}; \
    ec_run_blocks_neon(g, type, tiles, schedules);                                                 \
  }

#define DEFINE_RUN(id, type, ...) DEFINE_SCHEDULED_RUN(id, NULL, type, __VA_ARGS__)

#define GEMM_LAYOUT(type, step) \
  .operand = type, .channels = VECTORS * LANES, .channel_step = CHANNEL_STEP, .depth_step = step

#ifdef __aarch64__
/* smmla keeps rows in pairs: sums[r][v] and sums[r + 1][v] each hold two channels of both. */
#define EACH_PAIR EACH_ROW if (r % 2 == 0)

EC_INLINE ints low_halves(ints a, ints b) { return (ints)vzip1q_s64((int64x2_t)a, (int64x2_t)b); }
EC_INLINE ints top_halves(ints a, ints b) { return (ints)vzip2q_s64((int64x2_t)a, (int64x2_t)b); }

EC_INLINE void transpose_pairs(tile_shape t, tile sums) {
  EACH_PAIR EACH_VECTOR {
    ints first = sums[r][v]; /* in one piece, or gcc copies both before it starts */
    __asm__("zip1 %0.2d, %2.2d, %1.2d\n zip2 %1.2d, %2.2d, %1.2d"
            : "=&w"(sums[r][v]), "+w"(sums[r + 1][v])
            : "w"(first));
  }
}

/* Floats and dot products work alike: four bytes of a pixel meet a vector of weights. */
typedef ints lane_fn(ints sum, ints weights, ints pixel, int lane);

#define BY_LANE(instruction, sum, a, b, lane)              \
  if (lane == 0) ACCUMULATE(instruction "[0]", sum, a, b); \
  if (lane == 1) ACCUMULATE(instruction "[1]", sum, a, b); \
  if (lane == 2) ACCUMULATE(instruction "[2]", sum, a, b); \
  if (lane == 3) ACCUMULATE(instruction "[3]", sum, a, b)

EC_INLINE ints dot_lane(ints sum, ints weights, ints pixel, int lane) {
  BY_LANE("sdot %0.4s, %1.16b, %2.4b", sum, weights, pixel, lane);
  return sum;
}

/* No intrinsic leaves the other lanes to the hardware, which clears them for free. */
EC_INLINE ints load_first_lane(const uint8_t *from) {
  ints x;
  __asm__("ldr %s0, %1" : "=w"(x) : "m"(*(const uint8_t (*)[4])from));
  return x;
}

EC_INLINE const uint8_t *multiply_lanes(lane_fn *fn, int lanes, tile_shape t,
                                        const uint8_t *const *pixels, size_t offset,
                                        const uint8_t *weights, tile sums) {
  ints a[ROWS], w[LANES][VECTORS];
  EACH_ROW a[r] = lanes == LANES ? load(pixels[r] + offset) : load_first_lane(pixels[r] + offset);
  /* Weights are loaded a step ahead, so that an in-order core does not wait for them. */
  EACH_VECTOR w[0][v] = load(weights + v * VECTOR_BYTES);
  UNROLL for (int lane = 0; lane < lanes; lane++) {
    weights += t.width * VECTOR_BYTES;
    EACH_VECTOR if (lane + 1 < lanes) w[lane + 1][v] = load(weights + v * VECTOR_BYTES);
    EACH_VECTOR EACH_ROW sums[r][v] = fn(sums[r][v], w[lane][v], a[r], lane);
  }
  return weights;
}

EC_INLINE const uint8_t *multiply_by_lane(lane_fn *fn, tile_shape t, const uint8_t *const *pixels,
                                          size_t at, size_t bytes, const uint8_t *weights,
                                          tile sums) {
  size_t end = at + bytes;
  for (size_t whole = at + (bytes & -VECTOR_BYTES); at != whole; at += VECTOR_BYTES) {
    weights = multiply_lanes(fn, LANES, t, pixels, at, weights, sums);
  }
  for (; at != end; at += 4) weights = multiply_lanes(fn, 1, t, pixels, at, weights, sums);
  return weights;
}
#endif
