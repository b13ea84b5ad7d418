/* The few operations that the layer kernels are written in, for 256-bit and 512-bit registers.
 * The including file defines EC_BITS, and EC_VNNI as 0 or 1. */
#pragma once

#include <string.h>

#include "base/status.h"
#include "micro/x86/intrinsics.h"

enum { LANES = EC_BITS / 32, VECTOR_BYTES = EC_BITS / 8 };
typedef long long ints __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t lanes __attribute__((vector_size(VECTOR_BYTES)));
#if defined(EC_EMULATED) || defined(EC_SANITIZED)
#define UNROLL /* would take minutes to compile */
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#if EC_BITS == 256
#define MM(name) _mm256_##name
typedef __m256 floats;
typedef __m256d doubles;
typedef __m128i half_ints;

EC_INLINE ints permute(ints v, ints from) { return _mm256_permutevar8x32_epi32(v, from); }
EC_INLINE bool is_any_set(ints v) { return !_mm256_testz_si256(v, v); }
EC_INLINE ints splat64(int64_t value) { return _mm256_set1_epi64x(value); }
EC_INLINE ints repeat128(__m128i v) { return _mm256_broadcastsi128_si256(v); }
EC_INLINE half_ints half_of(ints v, int i) {
  return i ? _mm256_extracti128_si256(v, 1) : _mm256_castsi256_si128(v);
}
EC_INLINE ints join(half_ints low, half_ints high) { return _mm256_set_m128i(high, low); }
#else
#define MM(name) _mm512_##name
typedef __m512 floats;
typedef __m512d doubles;
typedef __m256i half_ints;

EC_INLINE ints permute(ints v, ints from) { return _mm512_permutexvar_epi32(from, v); }
EC_INLINE bool is_any_set(ints v) { return _mm512_test_epi32_mask(v, v); }
EC_INLINE ints splat64(int64_t value) { return _mm512_set1_epi64(value); }
EC_INLINE ints repeat128(__m128i v) { return _mm512_broadcast_i32x4(v); }
EC_INLINE half_ints half_of(ints v, int i) {
  return i ? _mm512_extracti64x4_epi64(v, 1) : _mm512_castsi512_si256(v);
}
EC_INLINE ints join(half_ints low, half_ints high) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}
#endif

EC_INLINE ints load(const void *from) {
  ints v;
  memcpy(&v, from, sizeof v);
  return v;
}

EC_INLINE void store(void *to, ints v) { memcpy(to, &v, sizeof v); }
EC_INLINE ints splat(int32_t value) { return MM(set1_epi32)(value); }

/* Has the value computed here. GCC would start a whole tile's at once, and spill them. */
EC_INLINE ints settled(ints v) {
#ifndef EC_EMULATED
  __asm__ volatile("" : "+v"(v));
#endif
  return v;
}

/* Hides where a value came from, so that the compiler keeps it and adds it as it loads. */
EC_INLINE ptrdiff_t opaque(ptrdiff_t value) {
  __asm__("" : "+r"(value));
  return value;
}

EC_INLINE ints load_splat(const void *from) {
  int32_t value;
  memcpy(&value, from, sizeof value);
  return splat(value);
}

EC_INLINE half_ints load_half(const void *from) {
  half_ints v;
  memcpy(&v, from, sizeof v);
  return v;
}

/* Each of these adds to every lane of sum: the product of a and b as floats, the products of their
 * two int16, or those of a's four uint8 by b's int8. They are assembly because GCC otherwise starts
 * all of a tile's products first, and then spills and copies the sums. */
#ifdef EC_EMULATED
EC_INLINE ints multiply_words(ints a, ints b) { return MM(madd_epi16)(a, b); }
EC_INLINE ints accumulate(ints sum, ints products) { return MM(add_epi32)(sum, products); }
EC_INLINE ints dot_floats(ints sum, ints a, ints b) {
  return (ints)MM(fmadd_ps)((floats)a, (floats)b, (floats)sum);
}
EC_INLINE ints dot_words(ints sum, ints a, ints b) {
  return MM(add_epi32)(sum, MM(madd_epi16)(a, b));
}
EC_INLINE ints dot_bytes(ints sum, ints a, ints b) { return MM(dpbusd_epi32)(sum, a, b); }
EC_INLINE ints dot_stored_bytes(ints sum, ints a, const ints *b) { return dot_bytes(sum, a, *b); }
EC_INLINE ints dot_byte_pairs(ints sum, ints a, ints b) {
  return MM(add_epi16)(sum, MM(maddubs_epi16)(a, b));
}
#else
#if EC_BITS == 256
#define VNNI(name) "%{vex%} " name
#else
#define VNNI(name) name
#endif

/* The two halves of dot_words(). */
EC_INLINE ints multiply_words(ints a, ints b) { return settled(MM(madd_epi16)(a, b)); }

EC_INLINE ints accumulate(ints sum, ints products) {
  __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(products));
  return sum;
}

EC_INLINE ints dot_floats(ints sum, ints a, ints b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

EC_INLINE ints dot_words(ints sum, ints a, ints b) {
#if EC_VNNI
  __asm__ volatile(VNNI("vpdpwssd") " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum = accumulate(sum, MM(madd_epi16)(a, b));
#endif
  return sum;
}

EC_INLINE ints dot_bytes(ints sum, ints a, ints b) {
  __asm__ volatile(VNNI("vpdpbusd") " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

EC_INLINE ints dot_stored_bytes(ints sum, ints a, const ints *b) {
  __asm__ volatile(VNNI("vpdpbusd") " %2, %1, %0" : "+v"(sum) : "v"(a), "m"(*b));
  return sum;
}

/* As dot_bytes(), but into int16 lanes, two products each. */
EC_INLINE ints dot_byte_pairs(ints sum, ints a, ints b) {
  ints products = MM(maddubs_epi16)(a, b);
  __asm__ volatile("vpaddw %1, %0, %0" : "+v"(sum) : "v"(products));
  return sum;
}
#endif

/* Packs and unpacks work within 128 bits. After packing four vectors into one, gather_quarters()
 * brings each one's bytes together; spread_quarters() is its inverse, for before unpacking. */
EC_INLINE ints gather_quarters(ints v) {
  static const int32_t from[][16] = {{0, 4, 1, 5, 2, 6, 3, 7},
                                     {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
  return permute(v, load(from[LANES == 16]));
}

EC_INLINE ints spread_quarters(ints v) {
  static const int32_t from[][16] = {{0, 2, 4, 6, 1, 3, 5, 7},
                                     {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
  return permute(v, load(from[LANES == 16]));
}

/* These touch only the bytes whose bit is set. The first replaces those of v by what it loads, plus
 * `added`. It is assembly because a compiler would be free to load them all. */
#if EC_BITS == 512 && !defined(EC_EMULATED) && !defined(EC_SANITIZED)
#define HAS_BYTE_MASKS
EC_INLINE ints load_where(ints v, uint64_t bits, const void *from, ints added) {
  __asm__("vpaddb %1, %2, %0%{%3%}" : "+v"(v) : "m"(*(const ints *)from), "v"(added), "Yk"(bits));
  return v;
}

EC_INLINE void store_where(uint8_t *to, uint64_t bits, ints v) {
  _mm512_mask_storeu_epi8(to, bits, v);
}
#else
static __attribute__((noinline, unused)) ints load_where(ints v, uint64_t bits, const void *from,
                                                         ints added) {
  for (int i = 0; i < VECTOR_BYTES; i++) {
    if (bits >> i & 1)
      ((uint8_t *)&v)[i] = *(const uint8_t *)((uintptr_t)from + i) + ((uint8_t *)&added)[i];
  }
  return v;
}

static __attribute__((noinline, unused)) void store_where(uint8_t *to, uint64_t bits, ints v) {
  for (int i = 0; i < VECTOR_BYTES; i++) {
    if (bits >> i & 1) to[i] = ((uint8_t *)&v)[i];
  }
}
#endif

/* Stores v's bytes from `first` on. */
#ifdef HAS_BYTE_MASKS
EC_INLINE void store_part(uint8_t *to, ints v, size_t first, size_t bytes) {
  store_where((void *)((uintptr_t)to - first), UINT64_MAX >> (64 - bytes) << first, v);
}
#else
/* In two moves that overlap, since AVX2's masked stores are slow on AMD. */
static __attribute__((noinline, unused)) void store_part(uint8_t *to, ints v, size_t first,
                                                         size_t bytes) {
  const uint8_t *from = (const uint8_t *)&v + first;
  UNROLL for (size_t size = VECTOR_BYTES / 2; size > 0; size /= 2) {
    if (bytes < size) continue;
    memcpy(to, from, size);
    memcpy(to + bytes - size, from + bytes - size, size);
    return;
  }
}
#endif
