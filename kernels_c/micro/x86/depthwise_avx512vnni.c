#define EC_BITS 512
#define EC_VNNI 1
#include "micro/x86/depthwise_i8.h"
#include "micro/x86/layers.h"

DEFINE_DEPTHWISE_I8(depthwise_i16_avx512vnni, 2, &ec_depthwise_i16_avx2);
DEFINE_DEPTHWISE_I8(depthwise_u8_avx512vnni, 4, &ec_depthwise_i16_avx512vnni);
