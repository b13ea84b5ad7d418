#define EC_BITS 256
#define EC_VNNI 1
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_u8_2x32_avxvnni, EC_OPERAND_U8, 4, .depth_step = 4, .stage = stage_bytes);
DEFINE_GEMM(gemm_u8_6x16_avxvnni, EC_OPERAND_U8, 2, .depth_step = 4, .stage = stage_bytes,
            .for_few_pixels = &ec_gemm_u8_2x32_avxvnni);
