#define EC_BITS 256
#define EC_VNNI 0
#include "micro/x86/depthwise_f32.h"
#include "micro/x86/depthwise_i8.h"
#include "micro/x86/layers.h"

DEFINE_DEPTHWISE_F32(depthwise_f32_avx2, &ec_depthwise_f32_scalar);
DEFINE_DEPTHWISE_I8(depthwise_i16_avx2, 2, &ec_depthwise_i8_scalar);
