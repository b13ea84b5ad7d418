/* The tester of Winograd's float transforms. With each channel on its own, they must give what the
 * definition of a convolution gives. */
#include <stdio.h>

#include "micro/vector.h"
#include "tools/self_test/self_test.h"
#include "tools/self_test/support.h"

enum { MOST_TILES = 3 };

static void weigh_points(int side, const float filter[9], const ec_tiles *t) {
  for (int i = 0, span = side + 2; i < span * span; i++) {
    const float *y = ec_winograd_row(side, false, i / span),
                *x = ec_winograd_row(side, false, i % span);
    float weight = 0;
    for (int tap = 0; tap < 9; tap++) weight += y[tap / 3] * x[tap % 3] * filter[tap];
    for (size_t tile = 0; tile < t->count; tile++) {
      float *values = (float *)(t->values + tile * t->tile_bytes + i * t->point_bytes);
      for (size_t c = 0; c < t->channels; c++) values[c] *= weight;
    }
  }
}

static float window_sum(const float *in, size_t row, size_t pixel, const float filter[9]) {
  float sum = 0;
  for (int tap = 0; tap < 9; tap++) sum += in[tap / 3 * row + tap % 3 * pixel] * filter[tap];
  return sum;
}

/* Gives floats, whatever the operands of the matrix kernel. */
static void spread(const ec_winograd_kernel *k, const ec_gemm_kernel *gemm, const float *in,
                   size_t row, const ec_tiles *t) {
  size_t size = ec_operand_size(gemm->operand), count = (k->side + 2) * row;
  const uint8_t *corners[MOST_TILES], *staged = (const uint8_t *)in;
  ec_tiles out = {t->count, t->channels, t->values, t->tile_bytes / 4 * size,
                  t->point_bytes / 4 * size};
  if (gemm->narrow) {
    gemm->narrow(in, (void *)(staged = guarded(count * size)), count, 1);
    out.values = guarded(out.count * out.tile_bytes);
  }
  for (size_t i = 0; i < t->count; i++) corners[i] = staged + i * k->side * t->channels * size;
  k->spread(corners, row * size, &out);
  for (size_t i = 0; gemm->narrow && i < t->count * t->tile_bytes / 4; i++) {
    ((float *)t->values)[i] = ec_half_to_float(((const uint16_t *)out.values)[i]);
  }
}

trial_result try_winograd(const ec_winograd_kernel *k, const ec_gemm_kernel *gemm) {
  size_t side = k->side, span = side + 2, channels = k->fewest_channels + random_int(0, 20);
  ec_tiles t = {random_int(1, MOST_TILES), channels,
                .point_bytes = 4 * (channels + random_int(0, 1))};
  t.tile_bytes = span * span * t.point_bytes;
  t.values = guarded(t.count * t.tile_bytes);
  size_t row = (t.count * side + 2) * channels, count = t.count * side * side * channels;
  float filter[9], *in = guarded(4 * span * row);
  float *actual = guarded(4 * count), *expected = guarded(4 * count);
  for (size_t i = 0; i < 9; i++) filter[i] = random_float();
  for (size_t i = 0; i < span * row; i++) in[i] = random_float();
  ec_epilogue e = random_epilogue(channels, true, EC_STORE_SUMS, 1);
  uint8_t *outs[MOST_TILES * EC_WINOGRAD_MOST_SIDE * EC_WINOGRAD_MOST_SIDE];
  for (size_t i = 0; i < t.count * side * side; i++) {
    const float *corner = in + i / (side * side) * side * channels;
    const float *window = corner + i / side % side * row + i % side * channels;
    outs[i] = (uint8_t *)(actual + i * channels);
    for (size_t c = 0; c < channels; c++) {
      expected[i * channels + c] =
          ec_finish_f32(&e, c, window_sum(window + c, row, channels, filter));
    }
  }
  spread(k, gemm, in, row, &t);
  weigh_points(k->side, filter, &t);
  k->gather(&t, outs, &e);
  if (close_floats(actual, expected, count, gemm->narrow ? 0.1f : 2e-5f)) return TRIAL_PASSED;
  printf("  %zu tiles, %zu channels\n", t.count, channels);
  return TRIAL_FAILED;
}
