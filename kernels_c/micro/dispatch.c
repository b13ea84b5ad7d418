/* One table per CPU family picks the kernels. */
#include <string.h>

#include "micro/kernels.h"

extern const ec_gemm_kernel ec_gemm_f32_scalar, ec_gemm_i8_scalar;
extern const ec_depthwise_kernel ec_depthwise_f32_scalar, ec_depthwise_i8_scalar;
extern const ec_vector_kernels ec_vector_scalar, ec_vector_avx2, ec_vector_avx512, ec_vector_neon;

typedef struct {
  bool (*is_available)(void);
  ec_kernels kernels;
} kernel_set;

static bool always(void) { return true; }

#if defined(__x86_64__)
#include <cpuid.h>

#include "micro/x86/layers.h"

/* These also check that the operating system saves the wider registers. */
#define HAS(feature) __builtin_cpu_supports(feature)
static bool has_avx2(void) { return HAS("avx2") && HAS("fma"); }
#ifdef EC_EMULATED
#define has_avxvnni has_avx2
#define has_avx512 has_avx2
#define has_avx512vnni has_avx2
#else
static bool has_avxvnni(void) {
  unsigned a, b, c, d;
  return has_avx2() && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
}
static bool has_avx512(void) {
  return has_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
}
static bool has_avx512vnni(void) { return has_avx512() && HAS("avx512vnni"); }
#endif
#elif defined(__aarch64__) || defined(__arm__)
#include "micro/arm/cpu.h"
#include "micro/arm/layers.h"
#endif

/* From the slowest to the fastest. */
static const kernel_set sets[] = {
    {always,
     {"scalar", &ec_gemm_f32_scalar, &ec_gemm_i8_scalar, &ec_depthwise_f32_scalar,
      &ec_depthwise_i8_scalar, &ec_vector_scalar}},
#if defined(__x86_64__)
    {has_avx2,
     {"avx2", &ec_gemm_f32_6x16_avx2, &ec_gemm_i16_6x16_avx2, &ec_depthwise_f32_avx2,
      &ec_depthwise_i16_avx2, &ec_vector_avx2}},
    {has_avxvnni,
     {"avxvnni", &ec_gemm_f32_6x16_avx2, &ec_gemm_u8_6x16_avxvnni, &ec_depthwise_f32_avx2,
      &ec_depthwise_u8_avxvnni, &ec_vector_avx2}},
    {has_avx512,
     {"avx512", &ec_gemm_f32_6x64_avx512, &ec_gemm_i16_6x64_avx512, &ec_depthwise_f32_avx512,
      &ec_depthwise_i16_avx512, &ec_vector_avx512}},
    {has_avx512vnni,
     {"avx512vnni", &ec_gemm_f32_6x64_avx512, &ec_gemm_u8_6x64_avx512vnni, &ec_depthwise_f32_avx512,
      &ec_depthwise_u8_avx512vnni, &ec_vector_avx512}},
#elif defined(__aarch64__) || defined(__arm__)
    {has_neon,
     {"neon", &ec_gemm_f32_neon, &ec_gemm_i8_neon, &ec_depthwise_f32_neon, &ec_depthwise_i16_neon,
      &ec_vector_neon}},
#endif
#if defined(__aarch64__)
    {has_dotprod,
     {"dotprod", &ec_gemm_f32_neon, &ec_gemm_i8_dotprod, &ec_depthwise_f32_neon,
      &ec_depthwise_i8_dotprod, &ec_vector_neon}},
    {has_i8mm,
     {"i8mm", &ec_gemm_f32_neon, &ec_gemm_i8_i8mm, &ec_depthwise_f32_neon, &ec_depthwise_i8_dotprod,
      &ec_vector_neon}},
#endif
};

const ec_kernels *ec_kernels_at(int index) {
  for (size_t i = 0; i < EC_LENGTH(sets); i++) {
    if (sets[i].is_available() && index-- == 0) return &sets[i].kernels;
  }
  return NULL;
}

const ec_kernels *ec_best_kernels(const char *cap) {
  const ec_kernels *best = NULL;
  for (size_t i = 0; i < EC_LENGTH(sets); i++) {
    if (sets[i].is_available()) best = &sets[i].kernels;
    if (cap && strcmp(cap, sets[i].kernels.name) == 0) return best;
  }
  return cap && *cap ? NULL : best;
}
