#define EC_BITS 512
#define EC_VNNI 0
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_f32_6x64_avx512, FLOATS, 4, .winograd = &ec_winograd_f32_avx512);
DEFINE_GEMM(gemm_pairs_6x64_avx512, PAIRS, 4, );
DEFINE_GEMM(gemm_u8_1x64_avx512, NIBBLES, 4, .for_small_weights = &ec_gemm_pairs_6x64_avx512);
DEFINE_GEMM(gemm_i16_6x64_avx512, WORDS, 4, .for_few_pixels = &ec_gemm_u8_1x64_avx512,
            .for_small_weights = &ec_gemm_pairs_6x64_avx512,
            .winograd = &ec_winograd_i16_2x2_avx512);
