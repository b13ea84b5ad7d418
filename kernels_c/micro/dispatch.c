/* One table per CPU family picks the kernels. */
#include <string.h>

#include "micro/kernels.h"
#include "platform/cpu.h"

extern const ec_gemm_kernel ec_gemm_f32_scalar, ec_gemm_i8_scalar;
extern const ec_depthwise_kernel ec_depthwise_f32_scalar, ec_depthwise_i8_scalar;
extern const ec_block_kernel ec_blocks_scalar;
extern const ec_vector_kernels ec_vector_scalar, ec_vector_avx2, ec_vector_avx512, ec_vector_neon;

typedef struct {
  ec_cpu_feature needs;
  ec_kernels kernels;
} kernel_set;

#if defined(__x86_64__)
#include "micro/x86/layers.h"
#elif defined(__aarch64__) || defined(__arm__)
#include "micro/arm/layers.h"
#endif

/* From the slowest to the fastest. */
static const kernel_set sets[] = {
    {EC_CPU_ANY,
     {"scalar", &ec_gemm_f32_scalar, &ec_gemm_i8_scalar, &ec_depthwise_f32_scalar,
      &ec_depthwise_i8_scalar, &ec_vector_scalar, &ec_blocks_scalar}},
#if defined(__x86_64__)
    {EC_CPU_AVX2,
     {"avx2", &ec_gemm_f32_6x16_avx2, &ec_gemm_i16_6x16_avx2, &ec_depthwise_f32_avx2,
      &ec_depthwise_i16_avx2, &ec_vector_avx2, &ec_blocks_4x16_avx2}},
    {EC_CPU_AVXVNNI,
     {"avxvnni", &ec_gemm_f32_6x16_avx2, &ec_gemm_u8_6x16_avxvnni, &ec_depthwise_f32_avx2,
      &ec_depthwise_u8_avxvnni, &ec_vector_avx2, &ec_blocks_4x16_avxvnni}},
    {EC_CPU_AVX512,
     {"avx512", &ec_gemm_f32_6x64_avx512, &ec_gemm_i16_6x64_avx512, &ec_depthwise_f32_avx512,
      &ec_depthwise_i16_avx512, &ec_vector_avx512, &ec_blocks_6x32_avx512}},
    {EC_CPU_AVX512VNNI,
     {"avx512vnni", &ec_gemm_f32_6x64_avx512, &ec_gemm_u8_6x64_avx512vnni, &ec_depthwise_f32_avx512,
      &ec_depthwise_columns_avx512vnni, &ec_vector_avx512, &ec_blocks_6x32_avx512vnni}},
#elif defined(__aarch64__) || defined(__arm__)
    {EC_CPU_NEON,
     {"neon", &ec_gemm_f32_neon, &ec_gemm_i8_neon, &ec_depthwise_f32_neon, &ec_depthwise_i16_neon,
      &ec_vector_neon, &ec_blocks_neon}},
#endif
#if defined(__aarch64__)
    {EC_CPU_DOTPROD,
     {"dotprod", &ec_gemm_f32_neon, &ec_gemm_i8_dotprod, &ec_depthwise_f32_neon,
      &ec_depthwise_i8_dotprod, &ec_vector_neon, &ec_blocks_dotprod}},
    {EC_CPU_I8MM,
     {"i8mm", &ec_gemm_f32_neon, &ec_gemm_i8_i8mm, &ec_depthwise_f32_neon, &ec_depthwise_i8_dotprod,
      &ec_vector_neon, &ec_blocks_i8mm}},
#endif
};

const ec_kernels *ec_kernels_at(int index) {
  for (size_t i = 0; i < EC_LENGTH(sets); i++) {
    if (ec_cpu_has(sets[i].needs) && index-- == 0) return &sets[i].kernels;
  }
  return NULL;
}

const ec_kernels *ec_best_kernels(const char *cap) {
  const ec_kernels *best = NULL;
  for (size_t i = 0; i < EC_LENGTH(sets); i++) {
    if (ec_cpu_has(sets[i].needs)) best = &sets[i].kernels;
    if (cap && strcmp(cap, sets[i].kernels.name) == 0) return best;
  }
  return cap && *cap ? NULL : best;
}

const ec_half_kernels *ec_half_kernels_of(const ec_kernels *set) {
#if defined(__aarch64__)
  static const ec_half_kernels halves = {&ec_gemm_f16, &ec_depthwise_f16, ec_silu_fp16};
  bool is_armv8_2 = strcmp(set->name, "scalar") && strcmp(set->name, "neon");
  if (is_armv8_2 && ec_cpu_has(EC_CPU_FP16)) return &halves;
#endif
  (void)set;
  return NULL;
}
