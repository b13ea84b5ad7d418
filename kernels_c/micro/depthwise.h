/* The contract of depthwise convolution kernels, with one output per input channel. Each kernel
 * chooses its own weight layout, and how it stages rows in scratch. */
#pragma once

#include "micro/epilogue.h"

typedef struct {
  int32_t channels, in_width, out_width;
  int32_t height, width, stride_y, stride_x, dilation_y, dilation_x; /* of the filter */
  /* For 8-bit kernels. The caller XORs nothing: input bytes ^ in_flip are int8 values, and
   * in_zero, as int8, is what padding holds. */
  uint8_t in_flip;
  int32_t in_zero;
  int32_t weight_min, weight_max; /* within -255..255 */
} ec_depthwise_shape;

typedef struct {
  const ec_depthwise_shape *shape;
  const void *in;  /* input row 0; only rows in [0, in_rows) exist, and the others are padding */
  int32_t in_rows; /* may be 0 */
  int32_t top;     /* the first input row of the first output row; negative in padding */
  int32_t pad_left;
  void *out;
  int32_t out_rows;
  const void *weights;
  void *scratch;
  const ec_epilogue *epilogue;
} ec_depthwise_args;

typedef struct ec_depthwise_kernel ec_depthwise_kernel;
struct ec_depthwise_kernel {
  const char *name;
  /* Whether the kernel takes the layer. The others below are called only if it does. */
  bool (*fits)(const ec_depthwise_shape *shape);
  size_t (*packed_bytes)(const ec_depthwise_shape *shape);
  /* Enough for any pad_left and in_width, given out_width. */
  size_t (*scratch_bytes)(const ec_depthwise_shape *shape);
  /* weights is [height][width][channels], float or int16, and integer sums are those of
   * (input - in_zero) * weight. packed is zeroed, and what it gets serves any width that fits,
   * and either flip of the epilogue. */
  void (*pack)(const ec_depthwise_shape *shape, const void *weights, const ec_epilogue *epilogue,
               void *packed);
  void (*run)(const ec_depthwise_args *args);
  const ec_depthwise_kernel *fallback; /* for what does not fit */
};
