/* Float depthwise convolution, straight from the input. A tile is a run of outputs along one row,
 * or two where there are registers for it, so each input that it loads serves every window that
 * covers it. With dilation d at stride 1, every dth column makes up a row of its own with
 * dilation 1. */
#pragma once

#include "micro/depthwise.h"
#include "micro/x86/lanes.h"

enum { WIDEST_TILE = 8, TALLEST_TILE = EC_BITS == 512 ? 2 : 1, WIDEST_FILTER = 7 };

typedef struct {
  const float *in; /* input row `begin` of the window, at the run's first column */
  const float *weights;
  const ec_epilogue *epilogue;
  float *out;
  size_t channels, pixel_step, row_step, out_row_step; /* in floats */
  int32_t rows, filter_rows;
  int32_t begin, end; /* the rows that are not padding, counted from the top of the first window */
  int32_t first_column, columns, outputs; /* of the run; first_column is negative in padding */
} float_run;

/* All are constants. */
typedef struct {
  int width, stride, pixels, rows;
} float_tiling;

typedef floats float_tile[2][WIDEST_TILE];

EC_INLINE int span_of(float_tiling t) { return (t.pixels - 1) * t.stride + t.width; }

/* How many columns at each end of a tile may be padding. */
EC_INLINE int margin_of(float_tiling t) { return t.pixels == 1 ? t.width : t.width / 2; }

#define EACH_TILE_ROW(first, last) UNROLL for (int row = first; row <= last; row++)

/* Adds an input row to some rows of the tile. `weights` are those with which it meets row 0, and
 * `inside` has a bit for each of its columns that is not padding. */
EC_INLINE void add_input_row(float_tiling t, int first, int last, const float_run *r, uintptr_t in,
                             const float *weights, ptrdiff_t at, uint32_t inside, float_tile sums) {
  floats w[2][WIDEST_FILTER];
  EACH_TILE_ROW(first, last) UNROLL for (int j = 0; j < t.width; j++) {
    w[row][j] = MM(loadu_ps)(weights + at + (j - row * t.width) * (ptrdiff_t)r->channels);
  }
  UNROLL for (int column = 0; column < span_of(t);
              column++, in = opaque(in + r->pixel_step * sizeof(float))) {
    bool is_margin = column < margin_of(t) || column >= span_of(t) - margin_of(t);
    if (is_margin && __builtin_expect(!(inside >> column & 1), 0)) continue;
    floats value = (floats)settled(load((const void *)in));
    UNROLL for (int j = 0; j < t.width; j++) {
      int p = (column - j) / t.stride;
      if (column < j || (column - j) % t.stride || p >= t.pixels) continue;
      EACH_TILE_ROW(first, last)
      sums[row][p] = (floats)dot_floats((ints)sums[row][p], (ints)value, (ints)w[row][j]);
    }
  }
}

EC_INLINE void add_windows(float_tiling t, const float_run *r, uintptr_t in, size_t channel,
                           uint32_t inside, float_tile sums) {
  int32_t i = r->begin, shared_end = EC_MIN(r->end, r->filter_rows);
  ptrdiff_t step = t.width * r->channels, at = i * step + channel;
#define NEXT_ROW i++, in += r->row_step * sizeof(float), at += step
  if (t.rows == 2 && i == 0 && i < r->end)
    add_input_row(t, 0, 0, r, in, r->weights, at, inside, sums), NEXT_ROW;
  for (; i < shared_end; NEXT_ROW)
    add_input_row(t, 0, t.rows - 1, r, in, r->weights, at, inside, sums);
  if (t.rows == 2 && i < r->end) add_input_row(t, 1, 1, r, in, r->weights, at, inside, sums);
#undef NEXT_ROW
}

EC_INLINE void float_channels(float_tiling t, const float_run *restrict r, int32_t x,
                              uint32_t inside) {
  ptrdiff_t first = (ptrdiff_t)(r->first_column + x * t.stride) * (ptrdiff_t)r->pixel_step;
  float min = r->epilogue->min_f32, max = r->epilogue->max_f32;
  bool has_min = min > -INFINITY, has_max = max < INFINITY;
#define EACH_OUTPUT EACH_TILE_ROW(0, t.rows - 1) UNROLL for (int p = 0; p < t.pixels; p++)
  for (size_t c = 0; c < r->channels; c += LANES) {
    size_t channel = EC_MIN(c, r->channels - LANES); /* the last vector overlaps */
    float_tile sums;
    EACH_OUTPUT sums[row][p] = MM(loadu_ps)((const float *)r->epilogue->bias + channel);
    add_windows(t, r, (uintptr_t)r->in + (first + channel) * sizeof(float), channel, inside, sums);
    /* A NaN stays one, since min and max then return their second operand. */
    if (has_min) EACH_OUTPUT sums[row][p] = MM(max_ps)(MM(set1_ps)(min), sums[row][p]);
    if (has_max) EACH_OUTPUT sums[row][p] = MM(min_ps)(MM(set1_ps)(max), sums[row][p]);
    EACH_TILE_ROW(0, t.rows - 1) {
      float *out = r->out + row * r->out_row_step + x * r->pixel_step + channel;
      UNROLL for (int p = 0; p < t.pixels;
                  p++, out = (float *)opaque((ptrdiff_t)(out + r->pixel_step)))
          MM(storeu_ps)(out, sums[row][p]);
    }
  }
#undef EACH_OUTPUT
}

/* Runs a tile from x on, or one that ends with the row. Returns where it ends, or x if it has too
 * much padding. */
EC_INLINE int32_t try_tile(float_tiling t, const float_run *r, int32_t x) {
  int32_t start = EC_MIN(x, r->outputs - t.pixels), span = span_of(t);
  int32_t first = r->first_column + start * t.stride;
  int32_t begin = EC_CLAMP(-first, 0, span), end = EC_CLAMP(r->columns - first, begin, span);
  if (start < 0 || begin > margin_of(t) || end < span - margin_of(t)) return x;
  uint32_t inside = (1u << end) - (1u << begin);
  if (TALLEST_TILE == 2 && t.stride == 1 && r->rows == 2) {
    float_channels((float_tiling){t.width, t.stride, t.pixels, 2}, r, start, inside);
  } else {
    float_channels(t, r, start, inside);
  }
  return start + t.pixels;
}

/* Rows of 7, 14 and 28 are common, and tiles of 7 fit them. */
EC_INLINE void float_tiles(int width, int stride, const float_run *r) {
  for (int32_t x = 0, left, end; (left = r->outputs - x) > 0; x = end) {
    end = x;
    if (left > 7 * EC_DIV_UP(left, WIDEST_TILE))
      end = try_tile((float_tiling){width, stride, WIDEST_TILE, 1}, r, x);
    if (end == x && left > 4) end = try_tile((float_tiling){width, stride, 7, 1}, r, x);
    if (end == x && left > 1) end = try_tile((float_tiling){width, stride, 4, 1}, r, x);
    if (end == x) end = try_tile((float_tiling){width, stride, 1, 1}, r, x);
  }
}

static void run_3(const float_run *r) { float_tiles(3, 1, r); }
static void run_5(const float_run *r) { float_tiles(5, 1, r); }
static void run_7(const float_run *r) { float_tiles(7, 1, r); }
static void run_3_halving(const float_run *r) { float_tiles(3, 2, r); }
static void run_5_halving(const float_run *r) { float_tiles(5, 2, r); }

typedef void float_run_fn(const float_run *r);

static float_run_fn *choose_run(const ec_depthwise_shape *s) {
  if (s->stride_x == 1)
    return s->width == 3 ? run_3 : s->width == 5 ? run_5 : s->width == 7 ? run_7 : NULL;
  if (s->stride_x != 2 || s->dilation_x != 1) return NULL;
  return s->width == 3 ? run_3_halving : s->width == 5 ? run_5_halving : NULL;
}

static void run_float_row(const ec_depthwise_args *d, float_run_fn *run, float_run r) {
  const ec_depthwise_shape *s = d->shape;
  const float *in = r.in;
  int32_t dilation = s->dilation_x;
  for (int32_t x = 0; x < EC_MIN(dilation, s->out_width); x++, r.out += s->channels) {
    int32_t residue = ((x - d->pad_left) % dilation + dilation) % dilation;
    r.in = in + (size_t)EC_MIN(residue, s->in_width) * s->channels;
    r.first_column = (x - d->pad_left - residue) / dilation;
    r.columns = EC_DIV_UP(s->in_width - residue, dilation);
    r.outputs = EC_DIV_UP(s->out_width - x, dilation);
    run(&r);
  }
}

static void run_floats(const ec_depthwise_args *d) {
  const ec_depthwise_shape *s = d->shape;
  size_t channels = s->channels, row_floats = s->in_width * channels;
  float_run r = {.weights = d->weights,
                 .epilogue = d->epilogue,
                 .channels = channels,
                 .pixel_step = s->dilation_x * channels,
                 .row_step = s->dilation_y * row_floats,
                 .out_row_step = s->out_width * channels,
                 .filter_rows = s->height};
  bool shares_rows = s->stride_x == 1 && s->stride_y == s->dilation_y;
  for (int32_t y = 0; y < d->out_rows; y += r.rows) {
    int32_t top = d->top + y * s->stride_y;
    r.rows = shares_rows ? EC_MIN(TALLEST_TILE, d->out_rows - y) : 1;
    r.begin = 0, r.end = s->height + r.rows - 1;
    while (r.begin < r.end && top + r.begin * s->dilation_y < 0) r.begin++;
    while (r.end > r.begin && top + (r.end - 1) * s->dilation_y >= d->in_rows) r.end--;
    r.in =
        (const float *)d->in + (r.end > r.begin ? (top + r.begin * s->dilation_y) * row_floats : 0);
    r.out = (float *)d->out + y * r.out_row_step;
    run_float_row(d, choose_run(s), r);
  }
}

static size_t float_packed_bytes(const ec_depthwise_shape *s) {
  return (size_t)s->height * s->width * s->channels * sizeof(float);
}

static size_t float_scratch_bytes(const ec_depthwise_shape *s) {
  (void)s;
  return 0;
}

static bool floats_fit(const ec_depthwise_shape *s) {
  return s->channels >= LANES && choose_run(s);
}

static void pack_floats(const ec_depthwise_shape *s, const void *weights, const ec_epilogue *e,
                        void *packed) {
  (void)e;
  memcpy(packed, weights, float_packed_bytes(s));
}

#define DEFINE_DEPTHWISE_F32(name, fallback)                                         \
  const ec_depthwise_kernel ec_##name =                                              \
      {#name,      floats_fit, float_packed_bytes, float_scratch_bytes, pack_floats, \
       run_floats, fallback}
