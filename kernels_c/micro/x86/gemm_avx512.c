#define EC_BITS 512
#define EC_VNNI 0
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_f32_6x64_avx512, EC_OPERAND_F32, 4, 1, NULL, NULL);
DEFINE_GEMM(gemm_u8_1x64_avx512, EC_OPERAND_U8, 4, 4, stage_bytes, NULL);
DEFINE_GEMM(gemm_i16_6x64_avx512, EC_OPERAND_I16, 4, 2, stage_words, &ec_gemm_u8_1x64_avx512);
