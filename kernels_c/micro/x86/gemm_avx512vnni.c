#define EC_BITS 512
#define EC_VNNI 1
#include "micro/x86/gemm.h"
#include "micro/x86/layers.h"

DEFINE_GEMM(gemm_u8_6x64_avx512vnni, BYTES, 4, );
