/* The 8-bit matrix kernel on sdot, which adds four products to each lane. */
#include "micro/arm/gemm.h"

EC_INLINE ints dot_lane(ints sum, ints weights, ints pixel, int lane) {
  BY_LANE("sdot %0.4s, %1.16b, %2.4b", sum, weights, pixel, lane);
  return sum;
}

EC_INLINE const uint8_t *multiply(tile_shape t, const uint8_t *const *pixels, size_t offset,
                                  size_t bytes, const uint8_t *weights, tile sums) {
  return multiply_by_lane(dot_lane, t, pixels, offset, bytes, weights, sums);
}

DEFINE_RUN(run_dots, EC_OPERAND_I8, .multiply = multiply)

const ec_gemm_kernel ec_gemm_i8_dotprod = {.name = "gemm_i8_dotprod",
                                           GEMM_LAYOUT(EC_OPERAND_I8, 4),
                                           .run = run_dots,
                                           .stage = ec_stage_bytes_neon};
