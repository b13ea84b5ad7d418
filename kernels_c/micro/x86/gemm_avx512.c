#define EC_BITS 512
#define EC_VNNI 0
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_f32_6x64_avx512, EC_OPERAND_F32, 4, .depth_step = 1,
            .winograd = &ec_winograd_f32_avx2);
DEFINE_GEMM(gemm_u8_1x64_avx512, EC_OPERAND_U8, 4, .depth_step = 4, .stage = stage_bytes);
DEFINE_GEMM(gemm_i16_6x64_avx512, EC_OPERAND_I16, 4, .depth_step = 2, .stage = stage_words,
            .for_few_pixels = &ec_gemm_u8_1x64_avx512, .winograd = &ec_winograd_i16_avx2);
