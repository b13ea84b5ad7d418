#define VECTOR_BYTES 32
#include "micro/vector/x86.h"

#define VECTOR_KERNELS ec_vector_avx2
#include "micro/vector/kernels.h"
