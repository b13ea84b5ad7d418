#include "micro/vector/portable.h"

#define VECTOR_KERNELS ec_vector_scalar
#include "micro/vector/kernels.h"
