/* The vocabulary of portable.h for NEON. Floats need intrinsics even for a sum: 32-bit NEON flushes
 * subnormals, so a compiler will not use it for C's operators. */
#pragma once

#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "micro/vector/types.h"

#define F32(x) ((float32x4_t)(x))
#define S32(x) ((int32x4_t)(x))
#define S16(x) ((int16x8_t)(x))
#define S8(x) ((int8x16_t)(x))
#define U8(x) ((uint8x16_t)(x))

EC_INLINE f32v add(f32v a, f32v b) { return (f32v)vaddq_f32(F32(a), F32(b)); }
EC_INLINE f32v subtract(f32v a, f32v b) { return (f32v)vsubq_f32(F32(a), F32(b)); }
EC_INLINE f32v multiply(f32v a, f32v b) { return (f32v)vmulq_f32(F32(a), F32(b)); }
EC_INLINE f32v multiply_add(f32v a, f32v b, f32v c) {
  return (f32v)vfmaq_f32(F32(c), F32(a), F32(b));
}
EC_INLINE i32v less(f32v a, f32v b) { return (i32v)vcltq_f32(F32(a), F32(b)); }
EC_INLINE f32v choose(i32v mask, f32v a, f32v b) {
  return (f32v)vbslq_f32((uint32x4_t)mask, F32(a), F32(b));
}
EC_INLINE f32v minimum(f32v a, f32v b) { return (f32v)vminq_f32(F32(a), F32(b)); }
EC_INLINE f32v maximum(f32v a, f32v b) { return (f32v)vmaxq_f32(F32(a), F32(b)); }
EC_INLINE f32v to_floats(i32v x) { return (f32v)vcvtq_f32_s32(S32(x)); }

EC_INLINE f32v swap_lanes(f32v x, int distance) {
  return (f32v)(distance == 1 ? vrev64q_f32(F32(x)) : vextq_f32(F32(x), F32(x), 2));
}

EC_INLINE f32v load_lanes(const float *from, size_t count) {
  float32x4_t x = vdupq_n_f32(0);
  if (count > 3) return (f32v)vld1q_f32(from);
  if (count > 0) x = vld1q_lane_f32(from, x, 0);
  if (count > 1) x = vld1q_lane_f32(from + 1, x, 1);
  if (count > 2) x = vld1q_lane_f32(from + 2, x, 2);
  return (f32v)x;
}

EC_INLINE void store_lanes(float *to, f32v x, size_t count) {
  if (count > 3) {
    vst1q_f32(to, F32(x));
    return;
  }
  if (count > 0) vst1q_lane_f32(to, F32(x), 0);
  if (count > 1) vst1q_lane_f32(to + 1, F32(x), 1);
  if (count > 2) vst1q_lane_f32(to + 2, F32(x), 2);
}

#if defined(__aarch64__) && !defined(EC_SANITIZED)
/* One instruction moves four vectors and steps its pointer. */
#define HAS_MOVES_OF_FOUR

EC_INLINE const uint8_t *load_four(const uint8_t *from, size_t step, f32v x[4]) {
  float32x4x4_t four = vld1q_f32_x4((const float *)from);
  UNROLL for (int i = 0; i < 4; i++) x[i] = (f32v)four.val[i];
  return from + step;
}

EC_INLINE float *store_four(float *to, const f32v x[4]) {
  float32x4x4_t four = {{F32(x[0]), F32(x[1]), F32(x[2]), F32(x[3])}};
  vst1q_f32_x4(to, four);
  return to + 4 * LANES;
}
#endif

#define HALF(type, x, half) (half ? vget_high_##type(x) : vget_low_##type(x))

EC_INLINE i16v widen_bytes(u8v x, int half) { return (i16v)vmovl_u8(HALF(u8, U8(x), half)); }
EC_INLINE i32v widen_words(i16v x, int half) { return (i32v)vmovl_s16(HALF(s16, S16(x), half)); }

EC_INLINE i32v load_signed_bytes(const uint8_t *from) {
  uint32_t four;
  memcpy(&four, from, sizeof four);
  return widen_words((i16v)vmovl_s8(vreinterpret_s8_u32(vdup_n_u32(four))), 0);
}

EC_INLINE i16v subtract_bytes(u8v a, u8v b, int half) {
#ifdef __aarch64__
  if (half) return (i16v)vsubl_high_u8(U8(a), U8(b)); /* gcc would move the halves down first */
#endif
  return (i16v)vsubl_u8(HALF(u8, U8(a), half), HALF(u8, U8(b), half));
}

EC_INLINE i32v multiply_words(i16v a, i16v b, int half) {
  return (i32v)vmull_s16(HALF(s16, S16(a), half), HALF(s16, S16(b), half));
}

EC_INLINE i32v add_products(i32v sum, i16v a, i16v b, int half) {
  return (i32v)vmlal_s16(S32(sum), HALF(s16, S16(a), half), HALF(s16, S16(b), half));
}
EC_INLINE i32v lanes_in_order(const i32v halves[2], int half) { return halves[half]; }
EC_INLINE i32v look_up_lanes(const int32_t table[256], i32v index) {
  return look_up_by_lane(table, index);
}
EC_INLINE i32v max_lanes(i32v a, i32v b) { return (i32v)vmaxq_s32(S32(a), S32(b)); }
EC_INLINE i32v min_lanes(i32v a, i32v b) { return (i32v)vminq_s32(S32(a), S32(b)); }

EC_INLINE i16v narrow_lanes(i32v a, i32v b) {
  return (i16v)vcombine_s16(vqmovn_s32(S32(a)), vqmovn_s32(S32(b)));
}
EC_INLINE u8v narrow_words(i16v a, i16v b) {
  return (u8v)vcombine_s8(vqmovn_s16(S16(a)), vqmovn_s16(S16(b)));
}

EC_INLINE i16v narrow_shifted(i32v a, i32v b, int shift) {
  return (i16v)vshlq_s16(vuzpq_s16(S16(a), S16(b)).val[1], S16(splat_words(16 - shift)));
}

EC_INLINE u8v in_order(u8v x) { return x; }
EC_INLINE u8v out_of_order(u8v x) { return x; }
EC_INLINE i16v add_words_saturating(i16v a, i16v b) { return (i16v)vqaddq_s16(S16(a), S16(b)); }
EC_INLINE u8v max_bytes(u8v a, u8v b) { return (u8v)vmaxq_s8(S8(a), S8(b)); }
EC_INLINE u8v min_bytes(u8v a, u8v b) { return (u8v)vminq_s8(S8(a), S8(b)); }
EC_INLINE i32v high_multiply(i32v x, i32v multiplier) {
  return (i32v)vqrdmulhq_s32(S32(x), S32(multiplier));
}

/* NEON rounds ties up, so a negative value first loses one. */
EC_INLINE i32v rounding_shift(i32v x, int shift) {
  return (i32v)vrshlq_s32(vsraq_n_s32(S32(x), S32(x & -(shift > 0)), 31), vdupq_n_s32(-shift));
}

#ifdef __aarch64__
EC_INLINE f32v ratio(f32v a, f32v b) { return a / b; }
EC_INLINE f32v square_root(f32v x) { return (f32v)vsqrtq_f32(F32(x)); }
EC_INLINE i32v round_to_lanes(f32v x) { return (i32v)vcvtaq_s32_f32(F32(x)); }

EC_INLINE f64v to_doubles(i32v x, int half) {
  return (f64v)vcvtq_f64_s64(vmovl_s32(HALF(s32, S32(x), half)));
}
EC_INLINE i32v from_doubles(f64v a, f64v b) {
  return (i32v)vuzp1q_s32(S32(vcvtq_s64_f64((float64x2_t)a)), S32(vcvtq_s64_f64((float64x2_t)b)));
}

EC_INLINE i32v widen_twice(u8v x, int quarter) {
  return (i32v)vqtbl1q_u8(U8(x), U8(lane_numbers() + 4 * quarter + ~0xff));
}

/* The usual MUL, of int8 to the whole of int8, by a ratio below a half. A saturating shift leaves
 * each result in the high half of its lane with one more bit, which the narrowing rounds away. */
#define HAS_INT8_PRODUCT

EC_INLINE u8v multiply_int8(const ec_arithmetic *p, u8v a, u8v b) {
  int8x16_t a_zero = vdupq_n_s8((int8_t)(p->a_zero ^ 0x80)),
            b_zero = vdupq_n_s8((int8_t)(p->b_zero ^ 0x80));
  int16x8_t x[] = {vsubl_s8(vget_low_s8(S8(a)), vget_low_s8(a_zero)), vsubl_high_s8(S8(a), a_zero)};
  int16x8_t y[] = {vsubl_s8(vget_low_s8(S8(b)), vget_low_s8(b_zero)), vsubl_high_s8(S8(b), b_zero)};
  int32x4_t q[4];
  UNROLL for (int k = 0; k < 4; k++) {
    q[k] = vqrdmulhq_s32(S32(multiply_words((i16v)x[k / 2], (i16v)y[k / 2], k % 2)),
                         vdupq_n_s32(p->out.multiplier));
    q[k] = vqshlq_s32(vsraq_n_s32(q[k], q[k], 31), vdupq_n_s32(p->out.shift + 17));
  }
  int16x8_t zero = vdupq_n_s16((int16_t)(2 * p->store.zero_point));
  return (u8v)vcombine_s8(vqrshrn_n_s16(vqaddq_s16(vuzp2q_s16(S16(q[0]), S16(q[1])), zero), 1),
                          vqrshrn_n_s16(vqaddq_s16(vuzp2q_s16(S16(q[2]), S16(q[3])), zero), 1));
}

EC_INLINE u8v take_vector(const void **from, size_t step) {
  u8v x;
  __asm__ volatile("ld1 {%0.16b}, [%1], %2" : "=w"(x), "+r"(*from) : "r"(step) : "memory");
  return x;
}

EC_INLINE void mul_int8(const ec_arithmetic *given, const ec_strided *in, uint8_t *out,
                        size_t count) {
  const ec_arithmetic p = *given;
  const void *a = in[0].data, *b = in[1].data;
  size_t a_step = in[0].step * VECTOR_BYTES, b_step = in[1].step * VECTOR_BYTES;
  for (uint8_t *end = out + count; out < end; out += VECTOR_BYTES) {
    store(out, multiply_int8(&p, take_vector(&a, a_step), take_vector(&b, b_step)));
  }
}

/* A table of 256 bytes fills half of the registers, in groups of four. gcc would keep it in memory
 * and load it for every vector, so the whole loop is assembly. */
#define HAS_BYTE_PERMUTES true

/* clang-format off */
#define EACH_OF_FOUR(F, ...) F(0, 4, __VA_ARGS__) F(1, 5, __VA_ARGS__) F(2, 6, __VA_ARGS__) F(3, 7, __VA_ARGS__)
#define ONLY_FIRST(F, ...) F(0, 4, __VA_ARGS__)
#define FIND(x, y, op, first, last) #op " v" #y ".16b, {v" #first ".16b-v" #last ".16b}, v" #x ".16b\n"
#define NEXT_QUARTER(x, y, by) "sub v" #x ".16b, v" #x ".16b, v" #by ".16b\n"
#define FIND_ALL(EACH)                                      \
  EACH(FIND, tbl, 16, 19) EACH(NEXT_QUARTER, 8)             \
  EACH(FIND, tbx, 20, 23) EACH(NEXT_QUARTER, 8)             \
  EACH(FIND, tbx, 24, 27) EACH(NEXT_QUARTER, 8) EACH(FIND, tbx, 28, 31)

EC_INLINE void permute_bytes(const uint8_t *entries, const uint8_t *from, uint8_t *to, size_t count) {
  size_t vectors = EC_DIV_UP(count, VECTOR_BYTES);
  __asm__ volatile(
      "ld1 {v16.16b-v19.16b}, [%0], #64\n ld1 {v20.16b-v23.16b}, [%0], #64\n"
      "ld1 {v24.16b-v27.16b}, [%0], #64\n ld1 {v28.16b-v31.16b}, [%0]\n movi v8.16b, #64\n"
      "subs %3, %3, #4\n b.lo 2f\n"
      "1:\n ld1 {v0.16b-v3.16b}, [%1], #64\n subs %3, %3, #4\n" FIND_ALL(EACH_OF_FOUR)
      "st1 {v4.16b-v7.16b}, [%2], #64\n b.hs 1b\n"
      "2:\n adds %3, %3, #4\n b.eq 4f\n"
      "3:\n ldr q0, [%1], #16\n subs %3, %3, #1\n" FIND_ALL(ONLY_FIRST) "str q4, [%2], #16\n b.ne 3b\n"
      "4:\n"
      : "+r"(entries), "+r"(from), "+r"(to), "+r"(vectors)
      :
      : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v16", "v17", "v18", "v19", "v20",
        "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc", "memory");
}
/* clang-format on */
#else
EC_INLINE f32v ratio(f32v a, f32v b) {
  float32x4_t inverse = vrecpeq_f32(F32(b));
  UNROLL for (int i = 0; i < 2; i++) inverse = vmulq_f32(inverse, vrecpsq_f32(inverse, F32(b)));
  return multiply(a, (f32v)inverse);
}

EC_INLINE f32v square_root(f32v x) {
  return (f32v){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

EC_INLINE i32v round_to_lanes(f32v x) {
  return (i32v)vcvtq_s32_f32(F32(add(x, with_sign(splat(0x1.fffffep-2f), x))));
}

EC_INLINE i32v widen_twice(u8v x, int quarter) {
  return widen_words(widen_bytes(x, quarter / 2), quarter % 2);
}

EC_INLINE f64v to_doubles(i32v x, int half) { return (f64v){x[2 * half], x[2 * half + 1]}; }
EC_INLINE i32v from_doubles(f64v a, f64v b) { return from_doubles_by_lane(a, b); }
#endif

/* For 32-bit ARM, where the table would not fit the registers. */
typedef struct {
  const uint8_t *entries;
} byte_table;

EC_INLINE void load_table(byte_table *table, const uint8_t entries[256]) {
  table->entries = entries;
}

EC_INLINE u8v look_up(const byte_table *table, u8v x) {
  uint8_t bytes[VECTOR_BYTES];
  store(bytes, x);
  UNROLL for (int i = 0; i < VECTOR_BYTES; i++) bytes[i] = table->entries[bytes[i]];
  return load(bytes);
}
