#define EC_BITS 256
#define EC_VNNI 0
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_f32_6x16_avx2, FLOATS, 2, .winograd = &ec_winograd_f32_avx2);
DEFINE_GEMM(gemm_pairs_2x32_avx2, PAIRS, 4, );
DEFINE_GEMM(gemm_pairs_5x16_avx2, PAIRS, 2, );
DEFINE_GEMM(gemm_u8_1x32_avx2, NIBBLES, 4, .for_small_weights = &ec_gemm_pairs_2x32_avx2);
DEFINE_GEMM(gemm_i16_6x16_avx2, WORDS, 2, .for_few_pixels = &ec_gemm_u8_1x32_avx2,
            .for_small_weights = &ec_gemm_pairs_5x16_avx2, .winograd = &ec_winograd_i16_2x2_avx2);
