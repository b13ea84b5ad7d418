/* The x86 layer kernels. A name gives the operands, the tallest tile and the instruction set. */
#pragma once

#include "micro/blocks.h"
#include "micro/depthwise.h"
#include "micro/gemm.h"

extern const ec_gemm_kernel ec_gemm_f32_6x16_avx2, ec_gemm_i16_6x16_avx2, ec_gemm_u8_6x16_avxvnni,
    ec_gemm_f32_6x64_avx512, ec_gemm_i16_6x64_avx512, ec_gemm_u8_6x64_avx512vnni;
extern const ec_winograd_kernel ec_winograd_f32_avx2, ec_winograd_f32_avx512,
    ec_winograd_i16_2x2_avx2, ec_winograd_i16_4x4_avx2, ec_winograd_i16_2x2_avx512,
    ec_winograd_i16_4x4_avx512;
extern const ec_depthwise_kernel ec_depthwise_f32_scalar, ec_depthwise_i8_scalar,
    ec_depthwise_f32_avx2, ec_depthwise_i16_avx2, ec_depthwise_u8_avxvnni, ec_depthwise_f32_avx512,
    ec_depthwise_i16_avx512, ec_depthwise_u8_avx512vnni, ec_depthwise_columns_avx512vnni;
extern const ec_block_kernel ec_blocks_4x16_avx2, ec_blocks_4x16_avxvnni, ec_blocks_6x32_avx512,
    ec_blocks_6x32_avx512vnni;
