#define EC_BITS 256
#define EC_VNNI 0
#include "micro/x86/winograd_i16.h"

DEFINE_WINOGRAD_I16(avx2);
