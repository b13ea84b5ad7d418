/* Defines the ec_vector_kernels named VECTOR_KERNELS from the vocabulary included before it. */
#pragma once

/* Each part builds on those above it. */
#include "micro/vector/floats.h"
#include "micro/vector/frames.h"
#include "micro/vector/integers.h"
#include "micro/vector/plain.h"
#include "micro/vector/reductions.h"
#include "micro/vector/resize.h"
#include "micro/vector/search.h"

const ec_vector_kernels VECTOR_KERNELS = {
    .block = VECTOR_BYTES,
    .f32 =
        {
            [EC_F32_ADD] = add_f32,
            [EC_F32_SUB] = sub_f32,
            [EC_F32_MUL] = mul_f32,
            [EC_F32_DIV] = div_f32,
            [EC_F32_CLAMP] = clamp_f32,
            [EC_F32_MAXIMUM] = maximum_f32,
            [EC_F32_MINIMUM] = minimum_f32,
            [EC_F32_SQUARED_DIFFERENCE] = squared_difference_f32,
            [EC_F32_PRELU] = prelu_f32,
            [EC_F32_LEAKY_RELU] = leaky_relu_f32,
            [EC_F32_ABS] = abs_f32,
            [EC_F32_NEG] = neg_f32,
            [EC_F32_SQUARE] = square_f32,
            [EC_F32_CUBE] = cube_f32,
            [EC_F32_SQRT] = sqrt_f32,
            [EC_F32_RSQRT] = rsqrt_f32,
            [EC_F32_EXP] = exp_f32,
            [EC_F32_LOG] = log_f32,
            [EC_F32_LOGISTIC] = logistic_f32,
            [EC_F32_TANH] = tanh_f32,
            [EC_F32_ELU] = elu_f32,
            [EC_F32_GELU] = gelu_f32,
            [EC_F32_GELU_TANH] = gelu_tanh_f32,
            [EC_F32_HARD_SWISH] = hard_swish_f32,
            [EC_F32_FLOOR] = floor_f32,
            [EC_F32_CEIL] = ceil_f32,
            [EC_F32_ROUND] = round_f32,
            [EC_F32_SIN] = sin_f32,
            [EC_F32_COS] = cos_f32,
        },
    .add8 = add8,
    .mul8 = mul8,
    .prelu8 = prelu8,
    .add16 = add16,
    .mul16 = mul16,
    .linear8 = linear8,
    .quantize8 = quantize8,
    .dequantize8 = dequantize8,
    .requantize32 = requantize32,
    .lookup8 = lookup8,
    .offset8 = offset8,
    .compare_f32 = compare_f32,
    .squared_difference8 = squared_difference8,
    .slopes16 = slopes16,
    .quantize16 = quantize16,
    .dequantize16 = dequantize16,
    .maximum8 = maximum8,
    .add32 = add32,
    .sub32 = sub32,
    .mul32 = mul32,
    .select32 = select32,
    .int32_to_f32 = int32_to_f32,
    .f32_to_int32 = f32_to_int32,
    .widen_halves = widen_halves,
    .softmax = softmax,
    .reduce_rows_f32 = reduce_rows_f32,
    .reduce_row8 = reduce_row8,
    .pool_f32 = pool_f32,
    .pool8 = pool8,
    .arg_max_f32 = arg_max_f32,
    .arg_max8 = arg_max8,
    .stretch_f32 = stretch_f32,
    .stretch_i8 = stretch_i8,
    .blend_f32 = blend_f32,
    .blend_i8 = blend_i8,
    .bilinear_u8 = bilinear_u8,
    .frame_row = frame_row,
};
