/* The contract of matrix kernels, which serve every convolution and dense layer.
 *
 * There is no im2col. The caller stages input rows, padded and in the kernel's operand type, and
 * describes the product by offsets: output pixel m is the sum over taps t and k < depth of
 *
 *   operand(in + pixels[m] + taps[t])[k] * weight[t][k][channel].
 *
 * Weights are packed as [block of `channels`][tap][depth / depth_step][channel][depth_step]. Depth
 * is padded with zeros to depth_step. The last block is only as wide as it needs to be, in
 * multiples of channel_step.
 */
#pragma once

#include "micro/winograd.h"

typedef enum {
  EC_OPERAND_F32, /* float by float */
  EC_OPERAND_U8,  /* uint8 by int8 weights */
  EC_OPERAND_I8,  /* int8 by int8 weights */
  EC_OPERAND_I16, /* int16 by int16 weights; the weights are within -255..255 */
  EC_OPERAND_F16, /* half by half, to floats */
} ec_operand;

static inline size_t ec_operand_size(ec_operand type) {
  return type == EC_OPERAND_F32 ? 4 : type == EC_OPERAND_I16 || type == EC_OPERAND_F16 ? 2 : 1;
}

/* A kernel of halves adds up at most this many consecutive products in fp16. It multiplies each
 * such sum by the epilogue's scale for the channel, and goes on in float. */
enum { EC_HALF_RUN = 128 };
#define EC_LARGEST_HALF 65504.0f

typedef struct {
  int32_t tap, offset;
} ec_extra_place;

/* More steps for one block, each with depth_step weights per channel, for operands at any place. */
typedef struct {
  size_t count;
  const ec_extra_place *places;
  const void *weights;
} ec_extra_steps;

typedef struct ec_dynamic_sums ec_dynamic_sums; /* micro/sums.h */

typedef struct {
  const void *data;
  size_t bytes;
} ec_span;

typedef struct {
  const void *in;
  const int32_t *pixels, *taps; /* in bytes */
  size_t pixel_count, tap_count, depth;
  const void *weights;         /* the block that starts at `channel` */
  size_t channel, channel_end; /* index the epilogue's arrays */
  void *out;                   /* pixel 0 at `channel` */
  size_t out_stride;           /* bytes from pixel to pixel */
  const ec_epilogue *epilogue;
  const int32_t *pixel_bias;    /* NULL, or added to each of a pixel's integer sums */
  const ec_extra_steps *extras; /* NULL, or by channel / channels; only for small weights */
  /* NULL, or what turns the sums into floats. Only if the kernel finishes_dynamic, and never
   * with scales_last or a pixel_bias. */
  const ec_dynamic_sums *dynamic;
  /* NULL, or the weights that are read next, if they do not follow these. A kernel may fetch them
   * into the cache while it multiplies. */
  const ec_span *next_weights;
} ec_gemm_args;

typedef struct ec_gemm_kernel ec_gemm_kernel;
struct ec_gemm_kernel {
  const char *name;
  ec_operand operand;
  size_t channels, channel_step, depth_step;
  void (*run)(const ec_gemm_args *args);
  /* For 8-bit kernels: stores each byte ^ flip as an operand, extending the sign to int16. */
  void (*stage)(const uint8_t *in, void *out, size_t count, uint8_t flip);
  /* For kernels of halves: stores each float * scale as one. */
  void (*narrow)(const float *in, void *out, size_t count, float scale);
  bool finishes_dynamic;
  /* If set, one with smaller weights, for so few pixels that reading them is the cost. */
  const ec_gemm_kernel *for_few_pixels;
  /* If set, a faster kernel for uint8 by int8 in steps of 4, on one condition: weights 2k and 2k +
   * 1 of a channel, if they have the same sign, add up to 128 at most. */
  const ec_gemm_kernel *for_small_weights;
  /* If set, 3x3 layers may use it. Operands and weights of int16 then have their whole range. */
  const ec_winograd_kernel *winograd;
  /* If set, they use this kernel and its `winograd` instead. It only stores sums. */
  const ec_gemm_kernel *for_winograd;
  /* If set, no weight may be -128. This kernel has the same layout, and takes any. */
  const ec_gemm_kernel *for_full_range;
};
