/* The tester of depthwise kernels. */
#include <stdio.h>
#include <string.h>

#include "platform/core_kind.h"
#include "tools/self_test/self_test.h"
#include "tools/self_test/support.h"

static ec_depthwise_shape random_shape(void) {
  int32_t size = random_int(0, 2) ? 3 : 5, stride = random_int(1, 2);
  ec_depthwise_shape s = {.channels = random_size(random_int(0, 3) ? 40 : 140),
                          .out_width = random_size(random_int(0, 3) ? 12 : 35),
                          .height = size,
                          .width = size,
                          .stride_y = stride,
                          .stride_x = stride,
                          .dilation_y = 1,
                          .dilation_x = 1,
                          .in_flip = random_int(0, 1) ? 0x80 : 0,
                          .in_zero = random_int(0, 2) ? random_int(-128, 127) : -128};
  if (random_int(0, 2)) return s; /* the shapes that have kernels of their own */
  s.height = random_int(1, 5), s.width = random_int(1, 7);
  s.stride_y = random_int(1, 3), s.stride_x = random_int(1, 3);
  if (random_int(0, 1)) s.dilation_y = random_int(1, 3), s.dilation_x = random_int(1, 3);
  return s;
}

/* Chooses the padding on all four sides, and with it the input's size. */
static ec_depthwise_args random_window(ec_depthwise_shape *s) {
  int32_t reach_y = (s->height - 1) * s->dilation_y, reach_x = (s->width - 1) * s->dilation_x;
  ec_depthwise_args d = {.shape = s, .out_rows = random_int(1, 5)};
  d.top = random_int(-reach_y - 1, 2);
  d.pad_left = random_int(0, reach_x + 1);
  int32_t rows = d.top + (d.out_rows - 1) * s->stride_y + 1 + random_int(-1, reach_y + 1);
  int32_t width = (s->out_width - 1) * s->stride_x - d.pad_left + 1 + random_int(-1, reach_x + 2);
  d.in_rows = EC_MAX(rows, 0);
  s->in_width = EC_MAX(width, 1);
  return d;
}

static float *random_floats(size_t count) {
  float *values = guarded(count * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = random_float();
  return values;
}

static int16_t *random_weights(ec_depthwise_shape *s, size_t count, bool extreme) {
  static const int16_t ranges[][2] = {{-127, 127}, {-128, 127}, {-255, 255}, {-60, 60}};
  const int16_t *range = ranges[random_int(0, EC_LENGTH(ranges) - 1)];
  s->weight_min = range[0], s->weight_max = range[1];
  int16_t *weights = guarded(count * sizeof *weights);
  for (size_t i = 0; i < count; i++) weights[i] = random_value(range[0], range[1], extreme);
  return weights;
}

static uint8_t *random_input(size_t count, uint8_t flip, bool extreme) {
  uint8_t *in = guarded(count);
  for (size_t i = 0; i < count; i++) in[i] = (uint8_t)random_value(-128, 127, extreme) ^ flip;
  return in;
}

static void *convolve(const ec_depthwise_kernel *k, ec_depthwise_args d, const void *weights,
                      size_t out_bytes) {
  void *packed = guarded_aligned(k->packed_bytes(d.shape));
  ec_depthwise_shape other = *d.shape; /* the weights must serve any width */
  other.in_width = other.out_width = 1;
  ec_epilogue flipped = *d.epilogue;
  flipped.flip ^= 0x80;
  k->pack(&other, weights, &flipped, packed);
  size_t scratch_bytes = k->scratch_bytes(d.shape);
  d.weights = packed;
  d.scratch = memset(guarded_aligned(scratch_bytes), 0xff, scratch_bytes); /* NaNs, as floats */
  d.out = guarded_noise(out_bytes);
  k->run(&d);
  return d.out;
}

trial_result try_depthwise(const ec_depthwise_kernel *kernel, const ec_depthwise_kernel *portable,
                           float tolerance) {
  bool is_float = tolerance > 0;
  ec_depthwise_shape s = random_shape();
  ec_depthwise_args d = random_window(&s);
  size_t taps = s.height * s.width, in_count = d.in_rows * s.in_width * s.channels;
  size_t count = d.out_rows * s.out_width * s.channels, bytes = count * (is_float ? 4 : 1);
  bool extreme = !random_int(0, 4);
  ec_epilogue e = random_epilogue(s.channels, is_float, random_int(0, EC_REQUANT_ANY), 20000);
  d.epilogue = &e;
  d.in = is_float ? (void *)random_floats(in_count) : random_input(in_count, s.in_flip, extreme);
  void *weights = is_float ? (void *)random_floats(taps * s.channels)
                           : random_weights(&s, taps * s.channels, extreme);
  if (!kernel->fits(&s)) return TRIAL_REFUSED;
  void *actual = convolve(kernel, d, weights, bytes);
  void *expected = convolve(portable, d, weights, bytes);
  ec_pretend_core_kind(EC_CORE_OUT_OF_ORDER); /* not even a float may depend on the core */
  if (is_float ? close_floats(actual, expected, count, tolerance * taps) &&
                     same_bytes(actual, convolve(kernel, d, weights, bytes), bytes)
               : same_bytes(actual, expected, bytes)) {
    return TRIAL_PASSED;
  }
  printf("  %d channels, %dx%d to %dx%d, filter %dx%d, strides %d,%d, dilations %d,%d\n",
         s.channels, d.in_rows, s.in_width, d.out_rows, s.out_width, s.height, s.width, s.stride_y,
         s.stride_x, s.dilation_y, s.dilation_x);
  printf("  top %d, left padding %d, zero %d, flip %d, mode %d\n", d.top, d.pad_left, s.in_zero,
         s.in_flip, e.mode);
  return TRIAL_FAILED;
}

/* Its layout depends on the vector's width, so it meets the definition, not the portable kernel. */
trial_result try_depthwise_words(const ec_gemm_kernel *kernel) {
  ec_gemm_args g = {.pixel_count = random_size(11), .tap_count = random_size(9), .depth = 1};
  g.channel_end = random_size(70);
  size_t width = kernel->channels, padded = EC_ROUND_UP(g.channel_end, width);
  int32_t pixels[11], taps[9], *sums = g.out = guarded(g.pixel_count * padded * sizeof *sums);
  for (size_t i = 0; i < g.pixel_count; i++) pixels[i] = 2 * random_int(0, 99);
  for (size_t i = 0; i < g.tap_count; i++) taps[i] = 2 * random_int(0, 99);
  const int16_t *in = g.in = guarded_noise((198 + padded) * sizeof *in);
  const int16_t *weights = g.weights =
      random_weights(&(ec_depthwise_shape){0}, g.tap_count * padded, false);
  g.pixels = pixels, g.taps = taps, g.out_stride = padded * sizeof *sums;
  kernel->run(&g);
  for (size_t i = 0; i < g.pixel_count * padded; i++) {
    size_t n = i % padded;
    int32_t sum = 0;
    for (size_t t = 0; t < g.tap_count; t++) {
      sum += in[(pixels[i / padded] + taps[t]) / 2 + n] *
             weights[(n - n % width) * g.tap_count + t * width + n % width];
    }
    if (!same_bytes(&sums[i], &sum, sizeof sum)) return TRIAL_FAILED;
  }
  return TRIAL_PASSED;
}
