#include "micro/vector/neon.h"

#define VECTOR_KERNELS ec_vector_neon
#include "micro/vector/kernels.h"
