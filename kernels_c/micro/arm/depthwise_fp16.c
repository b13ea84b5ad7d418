/* The depthwise kernel on ARMv8.2's fp16 arithmetic. A band of input rows is narrowed with its
 * padding, and then read by one vector of channels after another. */
#include "micro/arm/halves.h"

enum {
  /* Outputs at a time, which share the loads of their inputs. Most rows are a multiple of this. */
  PIXELS = 7,
  MOST_COLUMNS = 2 * (PIXELS - 1) + 5,
  /* A band stays in the first-level cache, unless its overlap would then cost too much. */
  BAND_BYTES = 48 << 10,
  FEWEST_BAND_ROWS = 4,
  MOST_SCRATCH = 1 << 24,
  /* Longer sums lose too many bits. */
  MOST_TAPS = EC_HALF_RUN,
};

/* Known when compiling, or else 0. With a height, the weights stay in registers. */
typedef struct {
  int height, width, stride;
} filter;

/* One vector of channels in one band. Steps are in bytes. */
typedef struct {
  const uint8_t *in, *weights; /* those start with the bias */
  uint8_t *out;
  size_t rows, columns, height, width;
  size_t pixel_step, row_step; /* of the input, from one output to the next */
  size_t tap_step, tap_row_step, out_step;
  size_t columns_at[MOST_COLUMNS]; /* multiples of tap_step */
  float16x8_t min, max;
  bool clamps;
} pass;

#define ADD_PRODUCT(sum, a, b) ACCUMULATE("fmla %0.8h, %1.8h, %2.8h", sum, a, b)

/* One row of a filter that is not dilated along it. */
EC_INLINE void add_row(filter f, int pixels, const pass *p, const uint8_t *in, const ints *w,
                       ints *sums) {
  ints cells[MOST_COLUMNS];
  int count = (pixels - 1) * f.stride + f.width;
  OPAQUE(in);
  UNROLL for (int x = 0; x < count; x++) cells[x] = load(x ? in + p->columns_at[x] : in);
  UNROLL for (int x = 0; x < f.width; x++) {
    UNROLL for (int i = 0; i < pixels; i++) ADD_PRODUCT(sums[i], cells[i * f.stride + x], w[x]);
  }
}

EC_INLINE void add_any_rows(filter f, int pixels, const pass *p, const uint8_t *in, ints *sums) {
  const uint8_t *weights = p->weights + VECTOR_BYTES;
  size_t rows = p->height;
  do {
    ints w[5];
    UNROLL for (int x = 0; x < f.width; x++, weights += VECTOR_BYTES) w[x] = load(weights);
    if (f.width) add_row(f, pixels, p, in, w, sums);
    for (size_t x = 0; !f.width && x < p->width; x++, weights += VECTOR_BYTES) {
      const uint8_t *tap = in + x * p->tap_step;
      OPAQUE(tap);
      w[0] = load(weights);
      UNROLL for (int i = 0; i < pixels; i++)
          ADD_PRODUCT(sums[i], load(tap + i * p->pixel_step), w[0]);
    }
    in += p->tap_row_step;
  } while (--rows);
}

/* Returns where the next output goes. */
EC_INLINE uint8_t *run_pixels(filter f, int pixels, const pass *p, const ints *w, const uint8_t *in,
                              uint8_t *out) {
  ints sums[PIXELS];
  UNROLL for (int i = 0; i < pixels; i++) sums[i] = w[0];
  UNROLL for (int y = 0; y < f.height; y++) {
    add_row(f, pixels, p, in + y * p->tap_row_step, w + 1 + y * f.width, sums);
  }
  if (!f.height) add_any_rows(f, pixels, p, in, sums);
  if (p->clamps) {
    UNROLL for (int i = 0; i < pixels; i++) sums[i] =
        (ints)vminq_f16(vmaxq_f16(F16(sums[i]), p->min), p->max);
  }
  UNROLL for (int i = 0; i < pixels; i++) {
    ints x = sums[i];
    register float32x4_t low __asm__("v0") = widen(x, 0), high __asm__("v1") = widen(x, 1);
    __asm__ volatile("st1 {%1.4s, %2.4s}, [%0], %3"
                     : "+r"(out)
                     : "w"(low), "w"(high), "r"(p->out_step)
                     : "memory");
  }
  return out;
}

EC_INLINE void run_pass(filter f, pass p) {
  ints w[1 + 3 * 3];
  UNROLL for (int i = 0; i <= f.height * f.width; i++) w[i] = load(p.weights + i * VECTOR_BYTES);
  UNROLL for (int x = 1; x < (PIXELS - 1) * f.stride + f.width; x++) {
    p.columns_at[x] = x * p.tap_step;
    OPAQUE(p.columns_at[x]); /* or gcc adds up each address anew */
  }
  for (; p.rows; p.rows--, p.in += p.row_step) {
    const uint8_t *in = p.in;
    TIMES(p.columns / PIXELS) {
      p.out = run_pixels(f, PIXELS, &p, w, in, p.out);
      in += PIXELS * p.pixel_step;
    }
    if (p.columns % PIXELS >= 3) {
      p.out = run_pixels(f, 3, &p, w, in, p.out);
      in += 3 * p.pixel_step;
    }
    TIMES(p.columns % PIXELS - 3 * (p.columns % PIXELS >= 3)) {
      p.out = run_pixels(f, 1, &p, w, in, p.out);
      in += p.pixel_step;
    }
  }
}

typedef void pass_fn(const pass *p);

static void halves_3x3_1(const pass *p) { run_pass((filter){3, 3, 1}, *p); }
static void halves_3x3_2(const pass *p) { run_pass((filter){3, 3, 2}, *p); }
static void halves_5_1(const pass *p) { run_pass((filter){0, 5, 1}, *p); }
static void halves_5_2(const pass *p) { run_pass((filter){0, 5, 2}, *p); }
static void halves_any(const pass *p) { run_pass((filter){0, 0, 0}, *p); }

static pass_fn *choose_pass(const ec_depthwise_shape *s) {
  if (s->stride_x > 2 || s->dilation_x > 1) return halves_any;
  if (s->width == 3 && s->height == 3) return s->stride_x == 1 ? halves_3x3_1 : halves_3x3_2;
  return s->width != 5 ? halves_any : s->stride_x == 1 ? halves_5_1 : halves_5_2;
}

/* The inputs that so many outputs read along an axis. */
static size_t span(size_t outputs, size_t stride, size_t size, size_t dilation) {
  return (outputs - 1) * stride + (size - 1) * dilation + 1;
}

static size_t row_bytes(const ec_depthwise_shape *s) {
  size_t width = span(s->out_width, s->stride_x, s->width, s->dilation_x);
  return ec_size_mul(width, (size_t)s->channels * HALF_BYTES);
}

/* In output rows. */
static size_t band_rows(const ec_depthwise_shape *s) {
  size_t overlap = (size_t)(s->height - 1) * s->dilation_y;
  return EC_MAX(BAND_BYTES / row_bytes(s), EC_MAX(FEWEST_BAND_ROWS, overlap) * s->stride_y) /
         s->stride_y;
}

static size_t scratch_bytes(const ec_depthwise_shape *s) {
  return ec_size_mul(span(band_rows(s), s->stride_y, s->height, s->dilation_y), row_bytes(s));
}

static bool fits(const ec_depthwise_shape *s) {
  return s->channels >= HALF_LANES && (size_t)s->height * s->width <= MOST_TAPS &&
         (size_t)s->dilation_y * s->stride_y <= MOST_SCRATCH && scratch_bytes(s) <= MOST_SCRATCH;
}

static size_t block_bytes(const ec_depthwise_shape *s) {
  return (1 + (size_t)s->height * s->width) * VECTOR_BYTES;
}

static size_t packed_bytes(const ec_depthwise_shape *s) {
  return EC_DIV_UP((size_t)s->channels, HALF_LANES) * block_bytes(s);
}

/* The last vector of channels overlaps the one before it. */
static size_t block_start(const ec_depthwise_shape *s, size_t channel) {
  return EC_MIN(channel, (size_t)s->channels - HALF_LANES);
}

/* Folding a batch norm can give a dead channel huge weights, and infinity times zero is NaN. */
static void pack(const ec_depthwise_shape *s, const void *weights, const ec_epilogue *e,
                 void *packed) {
  float16_t *out = packed;
  for (size_t c = 0; c < (size_t)s->channels; c += HALF_LANES) {
    for (ptrdiff_t tap = -1; tap < s->height * s->width; tap++) {
      const float *in = tap < 0 ? e->bias : (const float *)weights + tap * s->channels;
      in += block_start(s, c);
      for (size_t i = 0; i < HALF_LANES; i++) {
        *out++ =
            (float16_t)(fabsf(in[i]) > EC_LARGEST_HALF ? copysignf(EC_LARGEST_HALF, in[i]) : in[i]);
      }
    }
  }
}

static void stage_band(const ec_depthwise_args *d, int64_t top, int64_t rows) {
  const ec_depthwise_shape *s = d->shape;
  size_t total = row_bytes(s), length = (size_t)s->in_width * s->channels;
  size_t left = EC_MIN((size_t)d->pad_left * s->channels * HALF_BYTES, total);
  size_t inside = EC_MIN(length * HALF_BYTES, total - left);
  uint8_t *done = d->scratch, *cells = d->scratch;
  for (int64_t y = EC_MAX(top, 0); y < EC_MIN(top + rows, d->in_rows); y++) {
    uint8_t *out = cells + (y - top) * total + left;
    memset(done, 0, out - done);
    ec_narrow_fp16((const float *)d->in + y * length, out, inside / HALF_BYTES, 1);
    done = out + inside;
  }
  memset(done, 0, cells + rows * total - done);
}

static void run(const ec_depthwise_args *d) {
  const ec_depthwise_shape *s = d->shape;
  size_t pixel_bytes = (size_t)s->channels * HALF_BYTES;
  pass p = {.columns = s->out_width,
            .height = s->height,
            .width = s->width,
            .pixel_step = s->stride_x * pixel_bytes,
            .row_step = s->stride_y * row_bytes(s),
            .tap_step = s->dilation_x * pixel_bytes,
            .tap_row_step = s->dilation_y * row_bytes(s),
            .out_step = s->channels * sizeof(float),
            .min = vdupq_n_f16((float16_t)d->epilogue->min_f32),
            .max = vdupq_n_f16((float16_t)d->epilogue->max_f32),
            .clamps = d->epilogue->min_f32 > -INFINITY || d->epilogue->max_f32 < INFINITY};
  pass_fn *run_block = choose_pass(s);
  for (size_t row = 0, most = band_rows(s); row < (size_t)d->out_rows; row += p.rows) {
    p.rows = EC_MIN(most, d->out_rows - row);
    stage_band(d, d->top + (int64_t)row * s->stride_y,
               span(p.rows, s->stride_y, s->height, s->dilation_y));
    p.weights = d->weights;
    for (size_t c = 0; c < (size_t)s->channels; c += HALF_LANES, p.weights += block_bytes(s)) {
      p.in = (const uint8_t *)d->scratch + block_start(s, c) * HALF_BYTES;
      p.out = (uint8_t *)d->out + row * p.columns * p.out_step + block_start(s, c) * sizeof(float);
      run_block(&p);
    }
  }
}

const ec_depthwise_kernel ec_depthwise_f16 = {
    "depthwise_f16", fits, packed_bytes, scratch_bytes, pack, run, NULL};
