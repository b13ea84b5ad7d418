/* Holds every kernel of this CPU against the portable one. One tester serves every variant. */
#pragma once

#include "micro/kernels.h"

/* Prints a line for each kernel. Returns whether all passed. */
bool run_self_test(void);

/* Each tester draws one case, runs both kernels on it, and says how they differ. */
typedef enum { TRIAL_PASSED, TRIAL_REFUSED, TRIAL_FAILED } trial_result;
typedef enum { FOR_ANY_LAYER, FOR_SMALL_WEIGHTS, FOR_WINOGRAD } gemm_role;
trial_result try_gemm(const ec_gemm_kernel *kernel, const ec_gemm_kernel *portable, gemm_role role);
/* The tolerance is for each tap of a float kernel, and 0 for an integer one. */
trial_result try_depthwise(const ec_depthwise_kernel *kernel, const ec_depthwise_kernel *portable,
                           float tolerance);
trial_result try_blocks(const ec_block_kernel *kernel);
trial_result try_depthwise_words(const ec_gemm_kernel *kernel);
/* The transforms serve that matrix kernel. */
trial_result try_winograd(const ec_winograd_kernel *kernel, const ec_gemm_kernel *gemm);
trial_result try_half_silu(const ec_half_kernels *halves);
/* Tries one kernel of each family in the table. */
trial_result try_vector(const ec_vector_kernels *kernel, const ec_vector_kernels *portable);
