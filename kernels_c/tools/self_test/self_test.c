#include "tools/self_test/self_test.h"

#include <stdio.h>

#include "platform/core_kind.h"
#include "tools/self_test/support.h"

enum { TRIALS = 300 };

typedef struct {
  const char *name;
  trial_result (*try_one)(const void *kernel, const void *portable);
  const void *kernel, *portable;
} subject;

static trial_result gemm(const void *k, const void *portable) {
  return try_gemm(k, portable, FOR_ANY_LAYER);
}

static trial_result small_gemm(const void *k, const void *portable) {
  return try_gemm(k, portable, FOR_SMALL_WEIGHTS);
}

static trial_result points_gemm(const void *k, const void *portable) {
  return try_gemm(k, portable, FOR_WINOGRAD);
}

static trial_result blocks(const void *k, const void *portable) {
  (void)portable;
  return try_blocks(k);
}

static trial_result winograd(const void *k, const void *gemm) { return try_winograd(k, gemm); }

static trial_result vector(const void *k, const void *portable) { return try_vector(k, portable); }

static trial_result depthwise_f32(const void *k, const void *portable) {
  return try_depthwise(k, portable, 1e-6f);
}

static trial_result depthwise_f16(const void *k, const void *portable) {
  return try_depthwise(k, portable, 2e-3f);
}

static trial_result silu_f16(const void *halves, const void *portable) {
  (void)portable;
  return try_half_silu(halves);
}

static trial_result depthwise_i8(const void *k, const void *portable) {
  return try_depthwise(k, portable, 0);
}

/* Sets share kernels, and each is tested once. */
static bool is_new(const void *kernel) {
  static const void *seen[256];
  static size_t count;
  for (size_t i = 0; i < count; i++) {
    if (seen[i] == kernel) return false;
  }
  if (count < EC_LENGTH(seen)) seen[count++] = kernel;
  return true;
}

/* Returns the number of failures, 0 or 1. */
static int test(subject s) {
  if (!is_new(s.kernel)) return 0;
  printf("%-40s", s.name);
  fflush(stdout); /* so that a crash follows its kernel's name */
  int passed = 0;
  trial_result result = TRIAL_PASSED;
  for (int trial = 0; trial < TRIALS && result != TRIAL_FAILED; trial++) {
    seed_random(trial);
    ec_pretend_core_kind((ec_core_kind)(trial % EC_CORE_KINDS)); /* any core can run any schedule */
    result = s.try_one(s.kernel, s.portable);
    passed += result == TRIAL_PASSED;
    free_guarded();
  }
  bool failed = result == TRIAL_FAILED || passed == 0;
  printf("  %s %d cases\n", failed ? "FAILED after" : "passed", passed);
  return failed;
}

static int test_set(const ec_kernels *set, const ec_kernels *portable) {
  int failures = test((subject){set->gemm_f32->name, gemm, set->gemm_f32, portable->gemm_f32});
  for (const ec_winograd_kernel *k = set->gemm_f32->winograd; k; k = k->larger) {
    failures += test((subject){k->name, winograd, k, set->gemm_f32});
  }
  for (const ec_gemm_kernel *k = set->gemm_i8; k; k = k->for_few_pixels) {
    failures += test((subject){k->name, gemm, k, portable->gemm_i8});
    const ec_gemm_kernel *small = k->for_small_weights;
    if (small) failures += test((subject){small->name, small_gemm, small, portable->gemm_i8});
    const ec_gemm_kernel *points = k->for_winograd;
    if (points) failures += test((subject){points->name, points_gemm, points, portable->gemm_i8});
    const ec_gemm_kernel *full = k->for_full_range;
    if (full) failures += test((subject){full->name, gemm, full, portable->gemm_i8});
  }
  for (const ec_depthwise_kernel *k = set->depthwise_f32; k; k = k->fallback) {
    failures += test((subject){k->name, depthwise_f32, k, portable->depthwise_f32});
  }
  for (const ec_depthwise_kernel *k = set->depthwise_i8; k; k = k->fallback) {
    failures += test((subject){k->name, depthwise_i8, k, portable->depthwise_i8});
  }
  failures += test((subject){set->blocks->name, blocks, set->blocks, NULL});
  char name[64];
  snprintf(name, sizeof name, "vector_%s", set->name);
  return failures + test((subject){name, vector, set->vector, portable->vector});
}

static int test_halves(const ec_half_kernels *h, const ec_kernels *portable) {
  int failures = test((subject){h->gemm->name, gemm, h->gemm, portable->gemm_f32});
  failures += test((subject){"silu_f16", silu_f16, h, NULL});
  for (const ec_winograd_kernel *k = h->gemm->winograd; k; k = k->larger) {
    failures += test((subject){k->name, winograd, k, h->gemm});
  }
  return failures +
         test((subject){h->depthwise->name, depthwise_f16, h->depthwise, portable->depthwise_f32});
}

bool run_self_test(void) {
  int failures = 0;
  const ec_kernels *set;
  printf("core: %s\n", ec_core_kind_name(ec_current_core_kind()));
  /* The portable set meets itself, which checks that it stays within its buffers. */
  for (int i = 0; (set = ec_kernels_at(i)); i++) {
    printf("isa: %s\n", set->name);
    failures += test_set(set, ec_kernels_at(0));
    if (ec_half_kernels_of(set)) failures += test_halves(ec_half_kernels_of(set), ec_kernels_at(0));
  }
  return failures == 0;
}
