/* A pool of workers that spin briefly between jobs, then sleep. It restarts in a forked child. */
#pragma once

#include "runtime/op.h"

enum { EC_MAX_THREADS = 64 };

typedef struct ec_pool ec_pool;

/* threads counts the caller. For one thread the pool is NULL. */
ec_status ec_pool_create(int threads, ec_pool **pool);
void ec_pool_free(ec_pool *pool);
/* Comes before a series of runs: a forked child has lost the workers. */
void ec_pool_check_fork(ec_pool *pool);
/* Splits [0, count) evenly into parts, at most one per thread, and returns when all are done. */
void ec_pool_run(ec_pool *pool, size_t count, int parts, ec_task_fn *task, void *context);
