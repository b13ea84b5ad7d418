/* The portable matrix kernels, which the SIMD ones are tested against. */
#include "micro/gemm.h"

#include <string.h>

enum { CHANNELS = 8 };

static void multiply_f32(const ec_gemm_args *g, const uint8_t *pixel, const float *w,
                         float *restrict sums) {
  for (size_t t = 0; t < g->tap_count; t++) {
    const float *in = (const float *)(pixel + g->taps[t]);
    for (size_t k = 0; k < g->depth; k++, w += CHANNELS) {
      for (int c = 0; c < CHANNELS; c++) sums[c] += in[k] * w[c];
    }
  }
}

static void multiply_i16(const ec_gemm_args *g, const uint8_t *pixel, const int16_t *w,
                         int32_t *restrict sums) {
  for (size_t t = 0; t < g->tap_count; t++) {
    const int16_t *in = (const int16_t *)(pixel + g->taps[t]);
    for (size_t k = 0; k < g->depth; k++, w += CHANNELS) {
      for (int c = 0; c < CHANNELS; c++) sums[c] += in[k] * w[c];
    }
  }
}

static void run_f32(const ec_gemm_args *g) {
  const ec_epilogue *e = g->epilogue;
  const float *w = g->weights;
  for (size_t n = g->channel; n < g->channel_end; n += CHANNELS) {
    for (size_t m = 0; m < g->pixel_count; m++) {
      float sums[CHANNELS] = {0};
      float *out = (float *)((uint8_t *)g->out + m * g->out_stride) + (n - g->channel);
      multiply_f32(g, (const uint8_t *)g->in + g->pixels[m], w, sums);
      for (size_t c = 0; c < EC_MIN(CHANNELS, g->channel_end - n); c++) {
        out[c] = ec_finish_f32(e, n + c, sums[c]);
      }
    }
    w += g->tap_count * g->depth * CHANNELS;
  }
}

static void run_i8(const ec_gemm_args *g) {
  const int16_t *w = g->weights;
  for (size_t n = g->channel; n < g->channel_end; n += CHANNELS) {
    for (size_t m = 0; m < g->pixel_count; m++) {
      int32_t sums[CHANNELS];
      uint8_t *out = (uint8_t *)g->out + m * g->out_stride;
      memcpy(sums, (const int32_t *)g->epilogue->bias + n, sizeof sums);
      multiply_i16(g, (const uint8_t *)g->in + g->pixels[m], w, sums);
      for (size_t c = 0; c < EC_MIN(CHANNELS, g->channel_end - n); c++) {
        int32_t sum = sums[c] + (g->pixel_bias ? g->pixel_bias[m] : 0);
        if (g->epilogue->mode == EC_STORE_SUMS) {
          ((int32_t *)out)[n - g->channel + c] = sum;
        } else {
          out[n - g->channel + c] = ec_finish_i8(g->epilogue, n + c, sum);
        }
      }
    }
    w += g->tap_count * g->depth * CHANNELS;
  }
}

static void stage(const uint8_t *restrict in, void *restrict out, size_t count, uint8_t flip) {
  for (size_t i = 0; i < count; i++) ((int16_t *)out)[i] = (int8_t)(in[i] ^ flip);
}

const ec_gemm_kernel ec_gemm_f32_scalar = {.name = "gemm_f32_1x8_scalar",
                                           .operand = EC_OPERAND_F32,
                                           .channels = CHANNELS,
                                           .channel_step = CHANNELS,
                                           .depth_step = 1,
                                           .run = run_f32};
const ec_gemm_kernel ec_gemm_i8_scalar = {.name = "gemm_i8_1x8_scalar",
                                          .operand = EC_OPERAND_I16,
                                          .channels = CHANNELS,
                                          .channel_step = CHANNELS,
                                          .depth_step = 1,
                                          .run = run_i8,
                                          .stage = stage};
