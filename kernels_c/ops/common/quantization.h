/* From scales to the integers that quantized kernels work with. */
#pragma once

#include "ops/common/checks.h"

typedef struct {
  int32_t multiplier, shift; /* for ec_requantize() */
} ec_multiplier;

typedef struct {
  int32_t min, max;
} ec_range;

typedef struct {
  float min, max;
} ec_float_range;

/* Refuses a negative or non-finite ratio, and one of 2^31 or more. */
ec_status ec_quantize_multiplier(double real, ec_multiplier *result);
/* Of int8, uint8, int16, or else int32. */
ec_range ec_type_range(int type);
/* The clamp that a fused activation stands for. */
ec_status ec_float_activation(int activation, ec_float_range *range);
/* The same in the output's stored values. Checks that the output is quantized. */
ec_status ec_quantized_activation(int activation, const ec_tensor *output, ec_range *range);
