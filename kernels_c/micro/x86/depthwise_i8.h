/* 8-bit depthwise convolution by dot products.
 *
 * A dot product needs several taps of one channel in each lane. So `depth` input rows at a time (2
 * as int16, or 4 as bytes with VNNI) are first interleaved into a plane, which is one padded row of
 * 32-bit lanes. A 3x3 window is then 6 or 3 dot products. At stride 1, two output rows read the
 * same planes with different weights, and planes that the next row needs are kept.
 */
#pragma once

#include "micro/depthwise.h"
#include "micro/x86/requantize.h"

enum { MAX_PLANES = 8, MAX_TAPS = 128, TILE_PIXELS = 4, WIDEST_WINDOW = 5 };

/* What is packed for each vector of channels. The last vector overlaps the one before it. */
typedef struct {
  ints bias;
  float_scaling scaling; /* zeros if floats cannot scale these channels */
  ints weights[];        /* [phase][plane][column] */
} channel_vector;

typedef struct {
  int phases, planes, taps;
  size_t padded_width, plane_bytes, vector_bytes;
} layout;

/* All zero for a shape that these kernels leave to the next. */
static layout plan_layout(int depth, const ec_depthwise_shape *s) {
  layout l = {.phases = s->stride_y == 1 && s->dilation_y == 1 && s->height % depth ? 2 : 1};
  l.planes = EC_DIV_UP(s->height, depth);
  if (s->channels < LANES || l.planes > MAX_PLANES || s->width > MAX_TAPS / l.planes) {
    return (layout){0};
  }
  l.taps = l.planes * s->width;
  l.padded_width =
      (size_t)(s->out_width - 1) * s->stride_x + (size_t)(s->width - 1) * s->dilation_x + 1;
  if (ec_size_mul(l.padded_width, s->channels) > INT32_MAX / 64) return (layout){0};
  /* Interleaving writes whole vectors. */
  l.plane_bytes = EC_ROUND_UP(l.padded_width * s->channels * 4, 64) + 4 * VECTOR_BYTES;
  l.vector_bytes = sizeof(channel_vector) + (size_t)l.phases * l.taps * VECTOR_BYTES;
  return l;
}

static bool dots_fit(int depth, const ec_depthwise_shape *s) {
  bool has_bytes = s->weight_min >= INT8_MIN && s->weight_max <= INT8_MAX;
  return plan_layout(depth, s).taps && (depth == 2 || has_bytes);
}

static void pack_vector(int depth, const ec_depthwise_shape *s, const layout *l,
                        const int16_t *weights, channel_vector *v) {
  ints total = splat(0), mask = splat(depth == 4 ? 0xff : 0xffff);
  for (int y = 0; y < s->height; y++) {
    for (int x = 0; x < s->width; x++, weights += s->channels) {
      ints w = MM(cvtepi16_epi32)(load_half(weights));
      total = MM(add_epi32)(total, w);
      for (int phase = 0, row = y; phase < l->phases; phase++, row++) {
        v->weights[phase * l->taps + row / depth * s->width + x] |=
            MM(sllv_epi32)(w & mask, splat(row % depth * 32 / depth));
      }
    }
  }
  /* Planes hold inputs as unsigned. */
  v->bias = MM(sub_epi32)(v->bias, MM(mullo_epi32)(total, splat(s->in_zero + 128)));
}

static void pack_dots(int depth, const ec_depthwise_shape *s, const int16_t *weights,
                      const ec_epilogue *e, uint8_t *packed) {
  layout l = plan_layout(depth, s);
  for (int32_t c = 0; c < s->channels; c += LANES, packed += l.vector_bytes) {
    size_t channel = EC_MIN(c, s->channels - LANES);
    channel_vector *v = (channel_vector *)packed;
    v->bias = load((const int32_t *)e->bias + channel);
    load_float_scaling(e, channel, &v->scaling);
    pack_vector(depth, s, &l, weights + channel, v);
  }
}

/* Interleaves VECTOR_BYTES elements of each row into four vectors. */
EC_INLINE void interleave(int depth, const ints *rows, ints flip, uint8_t *out) {
  ints r[4];
  UNROLL for (int i = 0; i < depth; i++) r[i] = spread_quarters(rows[i]) ^ flip;
  ints low = MM(unpacklo_epi8)(r[0], r[1]), high = MM(unpackhi_epi8)(r[0], r[1]);
  UNROLL for (int i = 0; i < 2; i++, out += 2 * VECTOR_BYTES) {
    ints pairs = i ? high : low;
    if (depth == 2) {
      store(out, MM(unpacklo_epi8)(pairs, splat(0)));
      store(out + VECTOR_BYTES, MM(unpackhi_epi8)(pairs, splat(0)));
    } else {
      ints more = i ? MM(unpackhi_epi8)(r[2], r[3]) : MM(unpacklo_epi8)(r[2], r[3]);
      store(out, MM(unpacklo_epi16)(pairs, more));
      store(out + VECTOR_BYTES, MM(unpackhi_epi16)(pairs, more));
    }
  }
}

/* Writes up to a vector too much. */
EC_INLINE void fill_lanes(uint8_t *out, size_t count, ints value) {
  for (size_t i = 0; i < count; i += LANES) store(out + i * 4, value);
}

/* Rows from `end` on count as padding: they do not exist, or their weights are zero. */
EC_INLINE void stage_plane(int depth, const ec_depthwise_args *d, const layout *l, int64_t first,
                           int64_t end, uint8_t *plane) {
  const ec_depthwise_shape *s = d->shape;
  size_t total = l->padded_width * s->channels, row_bytes = (size_t)s->in_width * s->channels;
  size_t left = EC_MIN((size_t)d->pad_left, l->padded_width) * s->channels;
  size_t count = EC_MIN(row_bytes, total - left);
  ints flip = MM(set1_epi8)((char)(s->in_flip ^ 0x80)), values[4];
  ints stored_zero = MM(set1_epi8)((char)(s->in_zero ^ s->in_flip));
  ints zero = splat((s->in_zero + 128) * (depth == 4 ? 0x01010101 : 0x00010001));
  const uint8_t *rows[4];
  size_t masks[4]; /* so that a row of padding stays on its one vector */
  UNROLL for (int i = 0; i < depth; i++) {
    int64_t row = first + (int64_t)i * s->dilation_y;
    masks[i] = row >= 0 && row < end ? SIZE_MAX : 0;
    rows[i] = masks[i] ? (const uint8_t *)d->in + row * row_bytes : (const uint8_t *)&stored_zero;
  }
  fill_lanes(plane, left, zero);
  if (count < VECTOR_BYTES) {
    memset(values, 0, sizeof values);
    UNROLL for (int i = 0; i < depth; i++) memcpy(&values[i], rows[i], count);
    interleave(depth, values, flip, plane + left * 4);
  }
  for (size_t next = 0; count >= VECTOR_BYTES && next < count; next += VECTOR_BYTES) {
    size_t at = EC_MIN(next, count - VECTOR_BYTES);
    ints loaded[4];
    UNROLL for (int i = 0; i < depth; i++) loaded[i] = load(rows[i] + (at & masks[i]));
    interleave(depth, loaded, flip, plane + (left + at) * 4);
  }
  fill_lanes(plane + (left + count) * 4, total - left - count, zero);
}

/* The one or two rows of output that read the same planes. */
typedef struct {
  const uint8_t *planes[MAX_PLANES], *packed;
  uint8_t *outs[2]; /* the same, if the second row is not wanted */
  size_t channels, width, vector_bytes;
  size_t step, column_step; /* in bytes: to the next output's window, and within a window */
  int plane_count, columns, phase;
  const ec_epilogue *epilogue;
  byte_range range;
} dot_rows;

/* All are constants. With a width of 0, the window is any, and there is one row. */
typedef struct {
  int depth, width, stride, rows;
} tiling;

typedef ints dot_tile[2][TILE_PIXELS];

/* The first row comes last, so that it overwrites a second that is not wanted. */
#define EACH_ROW UNROLL for (int row = t.rows - 1; row >= 0; row--)
#define EACH_PIXEL UNROLL for (int p = 0; p < pixels; p++)

EC_INLINE ints add_tap(int depth, ints sum, ints a, ints w) {
  return depth == 4 ? dot_bytes(sum, a, w) : dot_words(sum, a, w);
}

/* Each column is loaded once, for all the windows that cover it. */
EC_INLINE void add_plane(tiling t, int pixels, const dot_rows *r, const uint8_t *in,
                         const ints *weights, dot_tile sums) {
  size_t column_step = r->column_step, taps = (size_t)r->plane_count * t.width;
  for (int j = 0; !t.width && j < r->columns; j++, in += column_step) {
    EACH_PIXEL sums[0][p] = add_tap(t.depth, sums[0][p], load(in + p * r->step), weights[j]);
  }
  if (!t.width) return;
  ints w[2][WIDEST_WINDOW];
  EACH_ROW UNROLL for (int j = 0; j < t.width; j++) w[row][j] = weights[row * taps + j];
  UNROLL for (int column = 0; column < (pixels - 1) * t.stride + t.width; column++) {
    ints a = load(in + column * column_step);
    EACH_PIXEL {
      int j = column - p * t.stride;
      if (j >= 0 && j < t.width)
        EACH_ROW sums[row][p] = add_tap(t.depth, sums[row][p], a, w[row][j]);
    }
  }
}

EC_INLINE void store_pixels(int pixels, ints bytes, size_t channels, uint8_t *out) {
  EACH_PIXEL memcpy(out + p * channels, (const uint8_t *)&bytes + p * LANES, LANES);
}

static __attribute__((noinline)) ints finish_as_integers(const dot_rows *r, size_t channel, ints a,
                                                         ints b, ints c, ints d) {
  scaling s = load_scaling(r->epilogue, channel);
  ints sums[] = {a, b, c, d};
  UNROLL for (int p = 0; p < TILE_PIXELS; p++) sums[p] = requantize(EC_REQUANT_ANY, sums[p], &s);
  return pack_bytes(BY_ANY_SHIFT, sums[0], sums[1], sums[2], sums[3], &r->range);
}

EC_INLINE ints finish_as_floats(finishing by, int pixels, const ints *sums, const float_scaling *s,
                                const byte_range *range) {
#define SCALED(p) (ints) scale_as_floats(by == BY_FLOATS, (lanes)sums[p < pixels ? p : 0], s)
  return pack_bytes(by, SCALED(0), SCALED(1), SCALED(2), SCALED(3), range);
#undef SCALED
}

EC_INLINE void run_tile(tiling t, int pixels, const dot_rows *restrict r, size_t x) {
  const uint8_t *packed = r->packed;
  size_t channels = r->channels, columns = t.width ? t.width : r->columns;
  bool is_signed = finishing_by_floats(r->epilogue) == BY_FLOATS;
  for (size_t c = 0; c < channels; c += LANES, packed += r->vector_bytes) {
    size_t channel = EC_MIN(c, channels - LANES), at = x * channels + channel;
    const channel_vector *v = (const channel_vector *)packed;
    const ints *weights = v->weights + (t.width ? 0 : r->phase * r->plane_count * columns);
    dot_tile sums;
    EACH_ROW UNROLL for (int p = 0; p < TILE_PIXELS; p++) sums[row][p] = v->bias;
    int plane = 0;
    do {
      add_plane(t, pixels, r, r->planes[plane] + x * r->step + channel * 4,
                weights + plane * columns, sums);
    } while (++plane < r->plane_count);
    ints bytes[2];
    if (__builtin_expect(v->scaling.half[0] == 0, 0)) {
      EACH_ROW bytes[row] =
          finish_as_integers(r, channel, sums[row][0], sums[row][1], sums[row][2], sums[row][3]);
    } else if (is_signed) {
      EACH_ROW bytes[row] = finish_as_floats(BY_FLOATS, pixels, sums[row], &v->scaling, &r->range);
    } else {
      EACH_ROW bytes[row] =
          finish_as_floats(BY_FLOATS_RELU, pixels, sums[row], &v->scaling, &r->range);
    }
    EACH_ROW store_pixels(pixels, bytes[row], channels, r->outs[row] + at);
  }
}

EC_INLINE void run_tiles(tiling t, const dot_rows *r) {
  size_t x = 0;
  for (; x + TILE_PIXELS <= r->width; x += TILE_PIXELS) run_tile(t, TILE_PIXELS, r, x);
  if (r->width - x == 3) run_tile(t, 3, r, x);
  if (r->width - x == 2) run_tile(t, 2, r, x);
  if (r->width - x == 1) run_tile(t, 1, r, x);
}

/* Returns how many rows it has computed, of which the second may not be wanted. */
EC_INLINE int run_rows(int depth, const ec_depthwise_shape *s, int phases, const dot_rows *r) {
  /* At stride 1 two rows share planes, and at stride 2 none do. */
  int width = s->dilation_x == 1 && s->stride_x + phases == 3 ? s->width : 0;
  if (width == 3 && phases == 2) return run_tiles((tiling){depth, 3, 1, 2}, r), 2;
  if (width == 5 && phases == 2) return run_tiles((tiling){depth, 5, 1, 2}, r), 2;
  if (width == 3) return run_tiles((tiling){depth, 3, 2, 1}, r), 1;
  if (width == 5) return run_tiles((tiling){depth, 5, 2, 1}, r), 1;
  return run_tiles((tiling){depth, 0, 0, 1}, r), 1;
}

EC_INLINE void run_dots(int depth, const ec_depthwise_args *d) {
  const ec_depthwise_shape *s = d->shape;
  layout l = plan_layout(depth, s);
  dot_rows r;
  r.packed = d->weights, r.vector_bytes = l.vector_bytes;
  r.channels = s->channels, r.width = s->out_width;
  r.step = (size_t)s->stride_x * s->channels * 4,
  r.column_step = (size_t)s->dilation_x * s->channels * 4;
  r.plane_count = l.planes, r.columns = s->width;
  r.epilogue = d->epilogue, r.range = load_range(d->epilogue);
  int64_t span = (int64_t)depth * s->dilation_y, held[MAX_PLANES];
  int64_t end = d->top + (int64_t)(d->out_rows - 1) * s->stride_y +
                (int64_t)(s->height - 1) * s->dilation_y + 1;
  for (int p = 0; p < l.planes; p++) held[p] = INT64_MIN;
  for (int32_t y = 0, slot = 0; y < d->out_rows;) {
    r.phase = y & (l.phases - 1);
    int64_t first = d->top + (int64_t)y * s->stride_y - r.phase;
    int next = slot + 1 == l.planes ? 0 : slot + 1;
    if (held[next] == first) slot = next; /* the planes form a ring */
    for (int p = 0, at = slot; r.phase == 0 && p < l.planes;
         p++, at = at + 1 == l.planes ? 0 : at + 1) {
      uint8_t *plane = (uint8_t *)d->scratch + at * l.plane_bytes;
      r.planes[p] = plane;
      if (held[at] == first + p * span) continue;
      held[at] = first + p * span;
      stage_plane(depth, d, &l, held[at], EC_MIN(end, d->in_rows), plane);
    }
    r.outs[0] = (uint8_t *)d->out + y * r.width * r.channels;
    r.outs[1] = r.outs[0] + (y + 1 < d->out_rows ? r.width * r.channels : 0);
    y += run_rows(depth, s, l.phases, &r);
  }
}

#define DEFINE_DEPTHWISE_I8(name, depth, fallback)                                                 \
  static size_t packed_bytes_##name(const ec_depthwise_shape *s) {                                 \
    return ec_size_mul(EC_DIV_UP((size_t)s->channels, LANES), plan_layout(depth, s).vector_bytes); \
  }                                                                                                \
  static size_t scratch_bytes_##name(const ec_depthwise_shape *s) {                                \
    layout l = plan_layout(depth, s);                                                              \
    return l.planes * l.plane_bytes;                                                               \
  }                                                                                                \
  static bool fits_##name(const ec_depthwise_shape *s) { return dots_fit(depth, s); }              \
  static void pack_##name(const ec_depthwise_shape *s, const void *weights, const ec_epilogue *e,  \
                          void *packed) {                                                          \
    pack_dots(depth, s, weights, e, packed);                                                       \
  }                                                                                                \
  static __attribute__((noinline)) void dots_##name(const ec_depthwise_args *d) {                  \
    run_dots(depth, d);                                                                            \
  }                                                                                                \
  static void run_##name(const ec_depthwise_args *d) { WHILE_ROUNDING_DOWN(dots_##name(d)); }      \
  const ec_depthwise_kernel ec_##name = {                                                          \
      #name,      fits_##name, packed_bytes_##name, scratch_bytes_##name, pack_##name,             \
      run_##name, fallback}
