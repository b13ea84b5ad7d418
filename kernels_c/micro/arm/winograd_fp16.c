/* Winograd's transforms for the fp16 matrix kernel, whose elements are halves and whose sums are
 * floats. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "micro/arm/layers.h"
#include "micro/vector/types.h"

typedef float16x8_t elements;
typedef float16_t element;

EC_INLINE elements add(elements a, elements b) { return vaddq_f16(a, b); }
EC_INLINE elements subtract(elements a, elements b) { return vsubq_f16(a, b); }
EC_INLINE elements times(float factor, elements x) {
  return vmulq_f16(x, vdupq_n_f16((element)factor));
}
EC_INLINE elements plus(elements sum, float factor, elements x) {
  return vfmaq_f16(sum, x, vdupq_n_f16((element)factor));
}

#include "micro/vector/winograd_spread.h"

static void gather_2(const ec_tiles *t, uint8_t *const *outs, const ec_epilogue *e) {
  ec_winograd_f32_neon.gather(t, outs, e);
}

static void gather_4(const ec_tiles *t, uint8_t *const *outs, const ec_epilogue *e) {
  ec_winograd_f32_neon.larger->gather(t, outs, e);
}

DEFINE_WINOGRAD(winograd_f16);
