/* Matrix kernels for any CPU with NEON. */
#include "micro/arm/byte_pairs.h"
#include "micro/arm/gemm.h"

#ifdef __aarch64__
EC_INLINE ints float_lane(ints sum, ints weights, ints pixel, int lane) {
  BY_LANE("fmla %0.4s, %1.4s, %2.s", sum, weights, pixel, lane);
  return sum;
}

EC_INLINE const uint8_t *multiply_floats(tile_shape t, const uint8_t *const *pixels, size_t offset,
                                         size_t bytes, const uint8_t *weights, tile sums) {
  return multiply_by_lane(float_lane, t, pixels, offset, bytes, weights, sums);
}

#else
/* Only the multiply-add that rounds twice can take a lane, and only from the low registers. */
#define FLOAT_LANE(lane, sum, weights, pixel) \
  __asm__ volatile("vmla.f32 %q0, %q1, %P2[" #lane "]" : "+w"(sum) : "w"(weights), "t"(pixel))

EC_INLINE const uint8_t *multiply_lanes(int lanes, tile_shape t, const uint8_t **in,
                                        const uint8_t *weights, tile sums) {
  float32x2_t a[ROWS];
  ints w[2][VECTORS];
  EACH_ROW {
    a[r] = lanes == 2 ? vld1_f32((const float *)in[r]) : vld1_dup_f32((const float *)in[r]);
    in[r] += lanes * sizeof(float);
    OPAQUE(in[r]);
  }
  UNROLL for (int lane = 0; lane < lanes; lane++, weights += t.width * VECTOR_BYTES) {
    EACH_VECTOR w[lane][v] = load(weights + v * VECTOR_BYTES);
  }
  EACH_VECTOR EACH_ROW FLOAT_LANE(0, sums[r][v], w[0][v], a[r]);
  EACH_VECTOR EACH_ROW if (lanes == 2) FLOAT_LANE(1, sums[r][v], w[1][v], a[r]);
  return weights;
}

EC_INLINE const uint8_t *multiply_floats(tile_shape t, const uint8_t *const *pixels, size_t offset,
                                         size_t bytes, const uint8_t *weights, tile sums) {
  const uint8_t *in[ROWS], *end = weights + (bytes & -8) * t.width * LANES;
  EACH_ROW in[r] = pixels[r] + offset;
  while (weights != end) weights = multiply_lanes(2, t, in, weights, sums);
  return bytes & 4 ? multiply_lanes(1, t, in, weights, sums) : weights;
}

#endif

/* A pair of a pixel's bytes meets pairs of weights in eight 16-bit products, and a pairwise add
 * widens those to four channels' sums. Two pairs can share that add unless a weight is -128, which
 * makes sixteen products in three instructions. Cortex-A72 runs the add beside the multiplies. */
EC_INLINE const uint8_t *multiply_pairs(int pairs, tile_shape t, const uint8_t **in,
                                        const uint8_t *weights, tile sums) {
  ints w[2][VECTORS / 2];
  UNROLL for (int p = 0; p < pairs; p++, weights += t.width * 2 * LANES) {
    EACH_VECTOR if (v % 2 == 0) w[p][v / 2] = load(weights + v * 2 * LANES);
  }
  byte_pair a[ROWS][2];
  in[0] = load_pairs(pairs, 0, in[0], a[0]);
  EACH_ROW {
    ints products[VECTORS];
    EACH_VECTOR {
      if (v % 2 == 0) PRODUCT(LOW("mull"), products[v], w[0][v / 2], a[r][0]);
      if (v % 2 == 1) PRODUCT(HIGH("mull"), products[v], w[0][v / 2], a[r][0]);
    }
    if (r + 1 < r_end) in[r + 1] = load_pairs(pairs, r + 1, in[r + 1], a[r + 1]);
    EACH_VECTOR if (pairs == 2) {
      if (v % 2 == 0) ACCUMULATE(LOW("mlal"), products[v], w[1][v / 2], a[r][1]);
      if (v % 2 == 1) ACCUMULATE(HIGH("mlal"), products[v], w[1][v / 2], a[r][1]);
    }
    EACH_VECTOR __asm__ volatile(ADD_PAIRWISE : "+w"(sums[r][v]) : "w"(products[v]));
  }
  return weights;
}

EC_INLINE const uint8_t *multiply_bytes(tile_shape t, const uint8_t *const *pixels, size_t offset,
                                        size_t bytes, const uint8_t *weights, tile sums) {
  const uint8_t *in[ROWS], *end = weights + (bytes & -4) * t.width * LANES;
  EACH_ROW in[r] = pixels[r] + offset;
  while (weights != end) weights = multiply_pairs(2, t, in, weights, sums);
  return bytes & 2 ? multiply_pairs(1, t, in, weights, sums) : weights;
}

EC_INLINE const uint8_t *multiply_any_bytes(tile_shape t, const uint8_t *const *pixels,
                                            size_t offset, size_t bytes, const uint8_t *weights,
                                            tile sums) {
  const uint8_t *in[ROWS], *end = weights + bytes * t.width * LANES;
  EACH_ROW in[r] = pixels[r] + offset;
  while (weights != end) weights = multiply_pairs(1, t, in, weights, sums);
  return weights;
}

#ifdef __aarch64__
#include "micro/arm/gemm_neon_assembly.h"

DEFINE_SCHEDULED_RUN(run_floats, float_schedules, EC_OPERAND_F32, .multiply = multiply_floats,
                     .sum_largest = sum_floats)
DEFINE_SCHEDULED_RUN(run_bytes, byte_schedules, EC_OPERAND_I8, .multiply = multiply_bytes,
                     .sum_largest = sum_bytes)
#else
DEFINE_RUN(run_floats, EC_OPERAND_F32, .multiply = multiply_floats)
DEFINE_RUN(run_bytes, EC_OPERAND_I8, .multiply = multiply_bytes)
#endif
DEFINE_RUN(run_any_bytes, EC_OPERAND_I8, .multiply = multiply_any_bytes)

const ec_gemm_kernel ec_gemm_f32_neon = {.name = "gemm_f32_neon",
                                         GEMM_LAYOUT(EC_OPERAND_F32, 1),
                                         .run = run_floats,
                                         .winograd = &ec_winograd_f32_neon};

static const ec_gemm_kernel full_range = {.name = "gemm_i8_full_range_neon",
                                          GEMM_LAYOUT(EC_OPERAND_I8, 2),
                                          .run = run_any_bytes,
                                          .stage = ec_stage_bytes_neon};

const ec_gemm_kernel ec_gemm_i8_neon = {.name = "gemm_i8_neon",
                                        GEMM_LAYOUT(EC_OPERAND_I8, 2),
                                        .run = run_bytes,
                                        .stage = ec_stage_bytes_neon,
                                        .for_winograd = &ec_gemm_i16_neon,
                                        .for_full_range = &full_range};
