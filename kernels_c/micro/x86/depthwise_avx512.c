#define EC_BITS 512
#define EC_VNNI 0
#include "micro/x86/depthwise_f32.h"
#include "micro/x86/depthwise_i8.h"
#include "micro/x86/layers.h"

DEFINE_DEPTHWISE_F32(depthwise_f32_avx512, &ec_depthwise_f32_avx2);
DEFINE_DEPTHWISE_I8(depthwise_i16_avx512, 2, &ec_depthwise_i16_avx2);
