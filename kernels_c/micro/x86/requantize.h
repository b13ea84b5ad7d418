/* ec_finish_i8() on vectors. Most channels can go by float_scaling.h, and all by integers.
 *
 * For a right shift s >= 1, the reference's two roundings are one 64-bit step:
 *
 *   (sum * multiplier + 2^30 + 2^(30 + s) - (sum < 0 ? 2^31 : 0)) >> (31 + s)
 *
 * Even and odd lanes are multiplied apart. One shuffle joins the high halves of their products, in
 * the lane order 0, 2, 1, 3, which narrow_bytes() can undo for four vectors at once.
 */
#pragma once

#include "micro/epilogue.h"
#include "micro/x86/float_scaling.h"
#include "micro/x86/lanes.h"

#define SWAP_MIDDLE_LANES 0xD8
#define ODD_LANES 0xF5
#define HIGH_HALVES 0xDD

typedef struct {
  ints even_multiplier, odd_multiplier, even_rounding, odd_rounding;
  ints down; /* s - 1, in the order of the results */
  ints shift;
} scaling;

EC_INLINE ints odd_lanes(ints v) { return MM(shuffle_epi32)(v, ODD_LANES); }
EC_INLINE ints even_as_64(ints v) { return v & splat64(UINT32_MAX); }
EC_INLINE ints odd_as_64(ints v) { return MM(srli_epi64)(v, 32); }

EC_INLINE ints rounding_term(ints right) {
  ints half = splat64(1 << 30);
  return half | MM(sllv_epi64)(half, right);
}

EC_INLINE scaling plan_scaling(ints multiplier, ints shift) {
  ints right = MM(max_epi32)(MM(sub_epi32)(splat(0), shift), splat(0));
  ints down = MM(max_epi32)(MM(sub_epi32)(right, splat(1)), splat(0));
  return (scaling){multiplier,
                   odd_lanes(multiplier),
                   rounding_term(even_as_64(right)),
                   rounding_term(odd_as_64(right)),
                   MM(shuffle_epi32)(down, SWAP_MIDDLE_LANES),
                   shift};
}

EC_INLINE scaling load_scaling(const ec_epilogue *e, size_t channel) {
  return plan_scaling(load(e->multiplier + channel), load(e->shift + channel));
}

/* Returns whether floats can scale these channels. */
EC_INLINE bool load_float_scaling(const ec_epilogue *e, size_t channel, float_scaling *s) {
  lanes shift = (lanes)load(e->shift + channel);
  if (is_any_set((ints)defeats_floats(shift))) return false;
  *s = plan_float_scaling((lanes)load(e->multiplier + channel), shift);
  return true;
}

/* mode is a constant: EC_REQUANT_RELU, EC_REQUANT_SIGNED or EC_REQUANT_ANY. */
EC_INLINE ints requantize(ec_requant_mode mode, ints sum, const scaling *s) {
  if (mode == EC_REQUANT_ANY) sum = MM(sllv_epi32)(sum, MM(max_epi32)(s->shift, splat(0)));
  ints even = MM(add_epi64)(MM(mul_epi32)(sum, s->even_multiplier), s->even_rounding);
  ints odd = MM(add_epi64)(MM(mul_epi32)(odd_lanes(sum), s->odd_multiplier), s->odd_rounding);
  if (mode != EC_REQUANT_RELU) {
    ints sign = mode == EC_REQUANT_ANY ? sum & s->shift : sum;
    even = MM(sub_epi64)(even, sign & splat64(1u << 31));
    odd = MM(sub_epi64)(odd, odd_lanes(sign) & splat64(1u << 31));
  }
  if (mode == EC_REQUANT_ANY) { /* Without a right shift the result starts at bit 31, not 32. */
    ints up = MM(srli_epi32)(~s->shift, 31);
    even = MM(sllv_epi64)(even, even_as_64(up));
    odd = MM(sllv_epi64)(odd, odd_as_64(up));
  }
  return MM(srav_epi32)((ints)MM(shuffle_ps)((floats)even, (floats)odd, HIGH_HALVES), s->down);
}

/* EC_REQUANT_REAL, with results in order. */
EC_INLINE ints requantize_real(ints sum, const double *ratio) {
  half_ints halves[2];
  UNROLL for (int i = 0; i < 2; i++) {
    doubles v = MM(mul_pd)(MM(cvtepi32_pd)(half_of(sum, i)), (doubles)load(ratio + i * LANES / 2));
    /* The largest double below a half, since 0.5 would round that value itself up. */
    ints nudge = (ints)MM(set1_pd)(0x1.fffffffffffffp-2) | ((ints)v & splat64(INT64_MIN));
    /* Too low a value converts to INT32_MIN, which is as good. */
    halves[i] = MM(cvttpd_epi32)(MM(min_pd)(MM(add_pd)(v, (doubles)nudge), MM(set1_pd)(INT16_MAX)));
  }
  return join(halves[0], halves[1]);
}

/* How a vector of channels' sums become bytes. */
typedef enum {
  BY_FLOATS_RELU, /* the range starts at the zero point */
  BY_FLOATS,
  BY_INTEGERS,
  BY_ANY_SHIFT,
  BY_DOUBLES,
  /* These two leave words. */
  BY_RANGES,
  AS_SUMS
} finishing;

EC_INLINE finishing finishing_by_floats(const ec_epilogue *e) {
  return e->min == e->zero_point ? BY_FLOATS_RELU : BY_FLOATS;
}

typedef union {
  float_scaling floats;
  scaling integers;
} any_scaling;

/* For some vectors of channels, which then all go the same way. */
static __attribute__((noinline, unused)) finishing load_scalings(const ec_epilogue *e,
                                                                 size_t channel, int vectors,
                                                                 any_scaling *s) {
  int v = 0;
  while (v < vectors && load_float_scaling(e, channel + v * LANES, &s[v].floats)) v++;
  if (v == vectors) return finishing_by_floats(e);
  for (v = 0; v < vectors; v++) s[v].integers = load_scaling(e, channel + v * LANES);
  return e->mode == EC_REQUANT_ANY ? BY_ANY_SHIFT : BY_INTEGERS;
}

EC_INLINE ints scale(finishing by, ints sum, const any_scaling *s) {
  if (by <= BY_FLOATS) return (ints)scale_as_floats(by == BY_FLOATS, (lanes)sum, &s->floats);
  return requantize(by == BY_INTEGERS ? EC_REQUANT_SIGNED : EC_REQUANT_ANY, sum, &s->integers);
}

typedef struct {
  ints zero_point, min, max, flip;
  ints steps, lowest; /* for BY_FLOATS_RELU: the range's length, and its start as it is stored */
  ints raised_zero;
  enum { PART_OF_BYTE, WHOLE_INT8, WHOLE_UINT8 } kind; /* packing clamps to the whole ones */
} byte_range;

EC_INLINE ints splat_byte(int32_t value) { return MM(set1_epi8)((char)value); }

EC_INLINE byte_range load_range(const ec_epilogue *e) {
  return (byte_range){MM(set1_epi16)((int16_t)e->zero_point),
                      splat_byte(e->min),
                      splat_byte(e->max),
                      splat_byte(e->flip),
                      splat_byte(e->max - e->min),
                      splat_byte(e->min ^ e->flip),
                      MM(set1_epi16)((int16_t)(e->zero_point + 128)),
                      e->max - e->min < UINT8_MAX ? PART_OF_BYTE
                      : e->flip                   ? WHOLE_UINT8
                                                  : WHOLE_INT8};
}

/* The stored bytes of four scaled vectors. Each 16 have four from a, then from b, c and d. */
EC_INLINE ints narrow_bytes(finishing by, ints a, ints b, ints c, ints d, const byte_range *r) {
  ints low = MM(packs_epi32)(a, b), high = MM(packs_epi32)(c, d);
  if (by == BY_FLOATS_RELU) {
    return MM(add_epi8)(MM(min_epu8)(MM(packus_epi16)(low, high), r->steps), r->lowest);
  }
  if (by == BY_FLOATS && r->kind == WHOLE_UINT8) {
    return MM(packus_epi16)(MM(adds_epi16)(low, r->raised_zero),
                            MM(adds_epi16)(high, r->raised_zero));
  }
  ints bytes =
      MM(packs_epi16)(MM(adds_epi16)(low, r->zero_point), MM(adds_epi16)(high, r->zero_point));
  if (by != BY_FLOATS || __builtin_expect(r->kind == PART_OF_BYTE, 0)) {
    bytes = MM(min_epi8)(MM(max_epi8)(bytes, r->min), r->max) ^ r->flip;
  }
  if (by != BY_INTEGERS && by != BY_ANY_SHIFT) return bytes;
  ints order = repeat128(_mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15));
  return MM(shuffle_epi8)(bytes, order);
}

/* The same, one vector after another. */
EC_INLINE ints pack_bytes(finishing by, ints a, ints b, ints c, ints d, const byte_range *r) {
  return gather_quarters(narrow_bytes(by, a, b, c, d, r));
}
