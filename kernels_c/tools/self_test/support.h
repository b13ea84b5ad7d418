/* Random cases and guarded buffers for the kernel testers. */
#pragma once

#include "micro/epilogue.h"

void seed_random(uint32_t seed);
/* From low to high, both included. */
int32_t random_int(int32_t low, int32_t high);
/* From -1 to 1. */
float random_float(void);
/* 1 to most; often small, and often beside a multiple of 8. */
int32_t random_size(int32_t most);
/* Like random_int(), but gives only the two ends when `extreme`, to provoke overflows. */
int32_t random_value(int32_t low, int32_t high, bool extreme);

/* Zeroed memory that begins or ends at an unmapped page, so that a stray access crashes. */
void *guarded(size_t bytes);
/* The same, rounded up to the alignment that the runtime gives weights and scratch. */
void *guarded_aligned(size_t bytes);
/* Guarded memory full of random bytes. */
void *guarded_noise(size_t bytes);
void free_guarded(void);

/* Scales that keep sums of about `typical_sum` within the output's range. */
ec_epilogue random_epilogue(size_t channels, bool is_float, ec_requant_mode mode,
                            int32_t typical_sum);

/* These print the first difference. */
bool same_bytes(const void *actual, const void *expected, size_t bytes);
bool close_floats(const float *actual, const float *expected, size_t count, float tolerance);
