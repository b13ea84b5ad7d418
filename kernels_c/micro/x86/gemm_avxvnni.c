#define EC_BITS 256
#define EC_VNNI 1
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_i16_6x16_avxvnni, POINTS, 2, .winograd = &ec_winograd_i16_4x4_avx2);
DEFINE_GEMM(gemm_u8_6x16_avxvnni, BYTES, 2, .for_winograd = &ec_gemm_i16_6x16_avxvnni);
