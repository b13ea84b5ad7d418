#define EC_BITS 512
#define EC_VNNI 1
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_i16_6x64_avx512vnni, POINTS, 4, .winograd = &ec_winograd_i16_4x4_avx512);
DEFINE_GEMM(gemm_u8_6x64_avx512vnni, BYTES, 4, .for_winograd = &ec_gemm_i16_6x64_avx512vnni);
