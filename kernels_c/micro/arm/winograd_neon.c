/* Winograd's transforms, for floats. */
#include "micro/vector/neon.h"
#include "micro/vector/winograd.h"

DEFINE_WINOGRAD(winograd_f32_neon);
