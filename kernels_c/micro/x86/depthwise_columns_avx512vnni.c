/* 8-bit depthwise convolution with windows of 3x3 and 5x5, straight from the input.
 *
 * A row of the output is taken as plain bytes and cut into columns of 64, whatever the number of
 * channels. The kernel walks down a column. It loads a vector for each tap of an input row, and
 * interleaves four of them into a plane, whose lanes hold four taps of one channel. Planes stay in
 * registers for all the windows that cover their row. The fifth taps of five rows make two more.
 * Packing undoes the order of the unpacking, so no byte leaves its 16. Masked loads do the padding.
 */
#define EC_BITS 512
#define EC_VNNI 1
#include "micro/x86/layers.h"
#include "micro/x86/requantize.h"

enum {
  QUARTERS = 4,
  MOST_SIDE = 5,
  MOST_PLANES = 7,
  /* Neighbouring columns share cache lines, which are still in L1 after this many rows. */
  BAND_ROWS = 16,
};

#define EACH_QUARTER UNROLL for (int q = 0; q < QUARTERS; q++)

typedef ints plane[QUARTERS];

typedef union {
  float_scaling floats; /* its `half` is 0 if floats cannot scale these channels */
  struct {
    ints multipliers, shifts;
  };
} quarter_scaling;

typedef struct {
  plane bias;
  quarter_scaling scalings[QUARTERS];
  finishing finishing;
  bool has_second_part; /* most channels stay well within a shared range */
  plane weights[];      /* for each part */
} packed_column;

/* Columns repeat after a group of pixels, whose last column may be narrower. */
typedef struct {
  int parts; /* a weight that exceeds a byte is the sum of two */
  size_t group_bytes, packed_bytes;
} layout;

EC_INLINE int plane_count(int side) { return side == 3 ? 3 : MOST_PLANES; }

static layout plan_layout(const ec_depthwise_shape *s) {
  layout l = {s->weight_min >= INT8_MIN && s->weight_max <= INT8_MAX ? 1 : 2, s->channels, 0};
  /* With a stride, a column takes a load for each of two pixels at most. */
  size_t most = s->stride_x > 1 && s->channels < VECTOR_BYTES ? 2 * l.group_bytes : SIZE_MAX;
  while (l.group_bytes < most && -l.group_bytes % VECTOR_BYTES > l.group_bytes / 8) {
    l.group_bytes += s->channels;
  }
  l.packed_bytes = sizeof(packed_column) + l.parts * plane_count(s->width) * sizeof(plane);
  return l;
}

static bool fits(const ec_depthwise_shape *s) {
  bool is_square = s->height == s->width && s->stride_y == s->stride_x;
  bool fills_columns = s->stride_x == 1 || (s->stride_x == 2 && s->channels > LANES);
  return is_square && (s->width == 3 || s->width == 5) && fills_columns && s->dilation_y == 1 &&
         s->weight_max <= 2 * INT8_MAX;
}

static size_t packed_bytes(const ec_depthwise_shape *s) {
  layout l = plan_layout(s);
  return ec_size_mul(EC_DIV_UP(l.group_bytes, VECTOR_BYTES), l.packed_bytes);
}

static size_t scratch_bytes(const ec_depthwise_shape *s) {
  (void)s;
  return 0;
}

/* Makes one byte of a column stand for a channel. */
static void pack_channel(const ec_depthwise_shape *s, int parts, const int16_t *weights,
                         const ec_epilogue *e, size_t channel, int byte, packed_column *c) {
  int q = byte / 4 % QUARTERS, lane = byte / 16 * 4 + byte % 4;
  int32_t total = 0;
  for (int y = 0; y < s->height; y++) {
    for (int x = 0; x < s->width; x++, weights += s->channels) {
      int left = weights[channel], first = x < 4 ? y : MOST_SIDE + y / 4, tap = x < 4 ? x : y % 4;
      total += left;
      for (int part = 0; part < parts; part++) {
        int8_t *taps = (int8_t *)&c->weights[part * plane_count(s->width) + first][q];
        c->has_second_part |= part && left;
        left -= taps[4 * lane + tap] = (int8_t)EC_CLAMP(left, INT8_MIN, INT8_MAX);
      }
    }
  }
  /* Inputs are loaded as unsigned. */
  ((int32_t *)&c->bias[q])[lane] = ((const int32_t *)e->bias)[channel] - total * (s->in_zero + 128);
  ((int32_t *)&c->scalings[q].multipliers)[lane] = e->multiplier[channel];
  ((int32_t *)&c->scalings[q].shifts)[lane] = e->shift[channel];
}

static finishing plan_finishing(const ec_epilogue *e, packed_column *c) {
  finishing by = finishing_by_floats(e);
  for (quarter_scaling *s = c->scalings; s < c->scalings + QUARTERS; s++) {
    if (is_any_set((ints)defeats_floats((lanes)s->shifts))) {
      by = BY_ANY_SHIFT;
    } else {
      s->floats = plan_float_scaling((lanes)s->multipliers, (lanes)s->shifts);
    }
  }
  return by;
}

static void pack(const ec_depthwise_shape *s, const void *weights, const ec_epilogue *e,
                 void *packed) {
  layout l = plan_layout(s);
  for (size_t at = 0, channel = 0; at < l.group_bytes; at += VECTOR_BYTES) {
    packed_column *c = (void *)((uint8_t *)packed + at / VECTOR_BYTES * l.packed_bytes);
    for (int byte = 0; byte < VECTOR_BYTES; byte++) {
      pack_channel(s, l.parts, weights, e, channel, byte, c);
      if (++channel == (size_t)s->channels) channel = 0;
    }
    c->finishing = plan_finishing(e, c);
  }
}

/* Both are constants. */
typedef struct {
  int side, stride;
} window;

typedef struct {
  uintptr_t in; /* row 0 at the first tap, which may lie in the padding */
  uint8_t *out;
  int64_t in_row_bytes, out_row_bytes;
  int64_t tap_step, pixel_gap; /* in the input, where a stride leaves a gap between two pixels */
  int64_t top, rows, in_rows;
  uint64_t taken[2][MOST_SIDE], stored; /* a bit for each byte; those taken by pixel and tap */
  const packed_column *packed;
  ints flip, zero;
  byte_range range;
} column;

/* The input rows of one output row. */
typedef struct {
  plane planes[MOST_SIDE];
  ints fifth_taps[MOST_SIDE];
} held_rows;

EC_INLINE void interleave(ints a, ints b, ints c, ints d, plane out) {
  ints low[] = {MM(unpacklo_epi8)(a, b), MM(unpacklo_epi8)(c, d)};
  out[0] = MM(unpacklo_epi16)(low[0], low[1]), out[1] = MM(unpackhi_epi16)(low[0], low[1]);
  ints high[] = {MM(unpackhi_epi8)(a, b), MM(unpackhi_epi8)(c, d)};
  out[2] = MM(unpacklo_epi16)(high[0], high[1]), out[3] = MM(unpackhi_epi16)(high[0], high[1]);
}

/* Drops the oldest row, and takes in another. */
EC_INLINE void push_row(window w, const column *c, int64_t row, held_rows *held) {
  ints taps[MOST_SIDE] = {c->zero, c->zero, c->zero, c->zero, c->zero};
  if (__builtin_expect((uint64_t)row < (uint64_t)c->in_rows, 1)) {
    uintptr_t in = c->in + row * c->in_row_bytes;
    __builtin_prefetch(
        (void *)(in + (w.side - 1) * c->tap_step + c->pixel_gap + 2 * VECTOR_BYTES - 1));
    UNROLL for (int t = 0; t < w.side; t++) {
      UNROLL for (int p = 0; p < w.stride; p++) {
        const void *from = (const void *)(in + t * c->tap_step + p * c->pixel_gap);
        taps[t] = load_where(taps[t], c->taken[p][t], from, c->flip);
      }
    }
  }
  UNROLL for (int y = 1; y < w.side; y++) {
    EACH_QUARTER held->planes[y - 1][q] = held->planes[y][q];
    held->fifth_taps[y - 1] = held->fifth_taps[y];
  }
  interleave(taps[0], taps[1], taps[2], taps[w.side == 3 ? 2 : 3], held->planes[w.side - 1]);
  held->fifth_taps[w.side - 1] = taps[4];
}

EC_INLINE void add_plane(const plane taps, const plane weights, plane sums) {
  EACH_QUARTER sums[q] = dot_stored_bytes(sums[q], taps[q], &weights[q]);
}

EC_INLINE void add_window(window w, const held_rows *held, const plane *weights, plane sums) {
  UNROLL for (int y = 0; y < w.side; y++) add_plane(held->planes[y], weights[y], sums);
  if (w.side == 3) return;
  const ints *last = held->fifth_taps;
  plane taps;
  interleave(last[0], last[1], last[2], last[3], taps);
  add_plane(taps, weights[MOST_SIDE], sums);
  interleave(last[4], last[4], last[4], last[4], taps);
  add_plane(taps, weights[MOST_SIDE + 1], sums);
}

EC_INLINE ints finish(finishing by, const packed_column *p, const byte_range *range, plane sums) {
  EACH_QUARTER {
    const quarter_scaling *s = &p->scalings[q];
    if (by == BY_ANY_SHIFT && s->floats.half[0] == 0) {
      scaling exact = plan_scaling(s->multipliers, s->shifts);
      sums[q] = MM(shuffle_epi32)(requantize(EC_REQUANT_ANY, sums[q], &exact), SWAP_MIDDLE_LANES);
    } else {
      sums[q] = settled((ints)scale_as_floats(by != BY_FLOATS_RELU, (lanes)sums[q], &s->floats));
    }
  }
  return narrow_bytes(EC_MIN(by, BY_FLOATS), sums[0], sums[1], sums[2], sums[3], range);
}

EC_INLINE void walk_down(window w, finishing by, const column *c) {
  held_rows held = {0};
  int64_t row = c->top;
  UNROLL for (int y = w.stride; y < w.side; y++) push_row(w, c, row++, &held);
  uint8_t *out = c->out;
  for (int64_t left = c->rows; left; left--, out += c->out_row_bytes) {
    UNROLL for (int y = 0; y < w.stride; y++) push_row(w, c, row++, &held);
    const packed_column *p = c->packed;
    __asm__ volatile("" : "+r"(p)); /* or GCC loads it all before the loop, and spills it */
    plane sums;
    EACH_QUARTER sums[q] = p->bias[q];
    add_window(w, &held, p->weights, sums);
    if (p->has_second_part) add_window(w, &held, p->weights + plane_count(w.side), sums);
    store_where(out, c->stored, finish(by, p, &c->range, sums));
  }
}

/* The bits from `begin` up to `end`, which may lie outside 0..64. */
EC_INLINE uint64_t bits(int64_t begin, int64_t end) {
  begin = EC_MAX(begin, 0), end = EC_MIN(end, VECTOR_BYTES);
  return begin < end ? UINT64_MAX >> (VECTOR_BYTES - (end - begin)) << begin : 0;
}

/* `first` is where the first tap starts in its row, and the second pixel starts at byte `split`. */
EC_INLINE void choose_bytes(window w, column *c, int64_t first, int64_t split, int64_t count) {
  c->stored = bits(0, count);
  uint64_t own = w.stride > 1 ? bits(0, split) : UINT64_MAX;
#define EACH_LOAD UNROLL for (int p = 0; p < w.stride; p++) UNROLL for (int t = 0; t < w.side; t++)
  EACH_LOAD c->taken[p][t] = (p ? ~own : own) & c->stored;
  int64_t last = first + (w.side - 1) * c->tap_step + c->pixel_gap;
  if (first >= 0 && last + VECTOR_BYTES <= c->in_row_bytes) return;
  EACH_LOAD {
    int64_t from = first + t * c->tap_step + p * c->pixel_gap;
    c->taken[p][t] &= bits(-from, c->in_row_bytes - from);
  }
#undef EACH_LOAD
}

EC_INLINE void run_band(window w, const ec_depthwise_args *d, layout l, column *c, uint8_t *out) {
  int64_t channels = d->shape->channels, padding = d->pad_left * channels;
  for (int64_t group = 0, end; group < c->out_row_bytes; group = end) {
    end = EC_MIN(group + (int64_t)l.group_bytes, c->out_row_bytes);
    c->packed = d->weights;
    for (int64_t at = group, pixel = group; at < end; at += VECTOR_BYTES) {
      if (at >= pixel + channels) pixel += channels;
      int64_t first = at + (w.stride - 1) * pixel - padding;
      choose_bytes(w, c, first, pixel + channels - at, end - at);
      c->in = (uintptr_t)d->in + first, c->out = out + at;
      if (c->packed->finishing == BY_FLOATS_RELU) {
        walk_down(w, BY_FLOATS_RELU, c);
      } else if (c->packed->finishing == BY_FLOATS) {
        walk_down(w, BY_FLOATS, c);
      } else {
        walk_down(w, BY_ANY_SHIFT, c);
      }
      c->packed = (const void *)((const uint8_t *)c->packed + l.packed_bytes);
    }
  }
}

EC_INLINE void run_window(window w, const ec_depthwise_args *d) {
  const ec_depthwise_shape *s = d->shape;
  layout l = plan_layout(s);
  int64_t channels = s->channels;
  column c;
  c.in_row_bytes = s->in_width * channels, c.out_row_bytes = s->out_width * channels;
  c.tap_step = s->dilation_x * channels, c.pixel_gap = (w.stride - 1) * channels;
  c.in_rows = d->in_rows;
  c.flip = splat_byte(s->in_flip ^ 0x80), c.zero = splat_byte(s->in_zero + 128);
  c.range = load_range(d->epilogue);
  for (int64_t y = 0; y < d->out_rows; y += c.rows) {
    c.rows = d->out_rows - y <= 2 * BAND_ROWS ? d->out_rows - y : BAND_ROWS;
    c.top = d->top + y * w.stride;
    run_band(w, d, l, &c, (uint8_t *)d->out + y * c.out_row_bytes);
  }
}

#define DEFINE_WINDOW(name, side, stride)                                  \
  static __attribute__((noinline)) void name(const ec_depthwise_args *d) { \
    run_window((window){side, stride}, d);                                 \
  }

DEFINE_WINDOW(run_3, 3, 1)
DEFINE_WINDOW(run_5, 5, 1)
DEFINE_WINDOW(run_3_halving, 3, 2)
DEFINE_WINDOW(run_5_halving, 5, 2)

static void run(const ec_depthwise_args *d) {
  static void (*const runs[][2])(const ec_depthwise_args *) = {{run_3, run_3_halving},
                                                               {run_5, run_5_halving}};
  WHILE_ROUNDING_DOWN(runs[d->shape->width == 5][d->shape->stride_x == 2](d));
}

const ec_depthwise_kernel ec_depthwise_columns_avx512vnni = {
    "depthwise_columns_avx512vnni", fits, packed_bytes, scratch_bytes, pack, run,
    &ec_depthwise_u8_avx512vnni};
