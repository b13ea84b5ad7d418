#define EC_BITS 256
#define EC_VNNI 1
#include "micro/x86/depthwise_i8.h"
#include "micro/x86/layers.h"

DEFINE_DEPTHWISE_I8(depthwise_i16_avxvnni, 2, &ec_depthwise_i8_scalar);
DEFINE_DEPTHWISE_I8(depthwise_u8_avxvnni, 4, &ec_depthwise_i16_avxvnni);
