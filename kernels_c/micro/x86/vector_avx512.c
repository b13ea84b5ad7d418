#define VECTOR_BYTES 64
#include "micro/vector/x86.h"

#define VECTOR_KERNELS ec_vector_avx512
#include "micro/vector/kernels.h"
