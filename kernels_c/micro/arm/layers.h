/* The ARM layer kernels. A name gives the operands and the instruction set. */
#pragma once

#include "micro/blocks.h"
#include "micro/depthwise.h"
#include "micro/gemm.h"
#include "micro/vector.h"

extern const ec_gemm_kernel ec_gemm_f32_neon, ec_gemm_i8_neon, ec_gemm_i16_neon, ec_gemm_i8_dotprod,
    ec_gemm_i8_i8mm;
extern const ec_winograd_kernel ec_winograd_f32_neon;
extern const ec_depthwise_kernel ec_depthwise_f32_scalar, ec_depthwise_i8_scalar,
    ec_depthwise_f32_neon, ec_depthwise_i16_neon, ec_depthwise_i8_dotprod;
extern const ec_block_kernel ec_blocks_neon, ec_blocks_dotprod, ec_blocks_i8mm;

extern const ec_gemm_kernel ec_gemm_f16;
extern const ec_winograd_kernel ec_winograd_f16;
extern const ec_depthwise_kernel ec_depthwise_f16;
ec_elementwise_fn ec_silu_fp16;
