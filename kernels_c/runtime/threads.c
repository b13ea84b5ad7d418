#define _GNU_SOURCE /* for the CPU that a thread is on */
#include "runtime/threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Waking a sleeper takes as long as a small layer, so workers spin through the gaps of an invoke.
 */
enum { SPIN_NANOSECONDS = 300000, SPINS_PER_CHECK = 256 };

typedef struct {
  ec_pool *pool;
  pthread_t handle;
  int index;
} worker;

struct ec_pool {
  /* The job. A thread reads it only while it holds a part, so the caller cannot have moved on. */
  _Atomic uint64_t unclaimed; /* a bit per part */
  ec_task_fn *task;
  void *context;
  size_t count;
  int parts;
  atomic_int unfinished, sleepers, caller_cpu;
  atomic_bool stop;

  pthread_mutex_t lock;
  pthread_cond_t wake;
  pid_t owner;
  int threads, started;
  worker workers[];
};

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void run_part(ec_pool *pool, int part, int thread) {
  uint64_t count = pool->count;
  size_t begin = count * part / pool->parts, end = count * (part + 1) / pool->parts;
  pool->task(pool->context, begin, end, thread);
  atomic_fetch_sub_explicit(&pool->unfinished, 1, memory_order_release);
}

/* A thread takes its own part first, so that from layer to layer it finds its rows in its cache. */
static void take_parts(ec_pool *pool, int thread) {
  for (uint64_t left; (left = atomic_load_explicit(&pool->unclaimed, memory_order_relaxed));) {
    int part = left >> thread & 1 ? thread : __builtin_ctzll(left);
    uint64_t bit = (uint64_t)1 << part;
    if (atomic_fetch_and(&pool->unclaimed, ~bit) & bit) run_part(pool, part, thread);
  }
}

static bool has_news(ec_pool *pool) {
  return atomic_load(&pool->unclaimed) || atomic_load(&pool->stop);
}

static int64_t nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Linux may wake a worker on its waker's CPU, and leave the two to take turns there for a second.
 */
static void leave_cpu(int cpu) {
  cpu_set_t allowed, others;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  others = allowed;
  CPU_CLR((size_t)cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void await_news(ec_pool *pool) {
  for (int64_t start = nanoseconds(); nanoseconds() - start < SPIN_NANOSECONDS;) {
    for (int i = 0; i < SPINS_PER_CHECK; i++, relax()) {
      if (has_news(pool)) return;
    }
  }
  pthread_mutex_lock(&pool->lock);
  atomic_fetch_add(&pool->sleepers, 1);
  if (!has_news(pool)) pthread_cond_wait(&pool->wake, &pool->lock);
  atomic_fetch_sub(&pool->sleepers, 1);
  pthread_mutex_unlock(&pool->lock);
  leave_cpu(atomic_load(&pool->caller_cpu));
}

static void *work(void *argument) {
  worker *self = argument;
  while (!atomic_load(&self->pool->stop)) {
    take_parts(self->pool, self->index);
    await_news(self->pool);
  }
  return NULL;
}

/* The caller takes every part that no worker claims, so a thread that fails to start costs speed
 * only. */
static void start_workers(ec_pool *pool) {
  pool->owner = getpid();
  pool->started = 0;
  atomic_store(&pool->sleepers, 0);
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->wake, NULL);
  sigset_t all, before; /* Signals belong to the program's own threads. */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (int i = 1; i < pool->threads; i++, pool->started++) {
    worker *w = &pool->workers[i - 1];
    *w = (worker){.pool = pool, .index = i};
    if (pthread_create(&w->handle, NULL, work, w) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void wake_workers(ec_pool *pool) {
  atomic_store(&pool->caller_cpu, sched_getcpu());
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
}

ec_status ec_pool_create(int threads, ec_pool **pool) {
  *pool = NULL;
  if (threads == 1) return EDGECONV_OK;
  *pool = calloc(1, sizeof(ec_pool) + (threads - 1) * sizeof(worker));
  EC_REQUIRE(*pool, EDGECONV_NO_MEMORY, "out of memory");
  (*pool)->threads = threads;
  start_workers(*pool);
  return EDGECONV_OK;
}

void ec_pool_free(ec_pool *pool) {
  if (pool && pool->owner == getpid()) {
    atomic_store(&pool->stop, true);
    wake_workers(pool);
    for (int i = 0; i < pool->started; i++) pthread_join(pool->workers[i].handle, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
  }
  free(pool);
}

void ec_pool_check_fork(ec_pool *pool) {
  if (pool && pool->owner != getpid()) start_workers(pool);
}

void ec_pool_run(ec_pool *pool, size_t count, int parts, ec_task_fn *task, void *context) {
  if (parts <= 1) {
    task(context, 0, count, 0);
    return;
  }
  pool->task = task;
  pool->context = context;
  pool->count = count;
  pool->parts = parts;
  atomic_store_explicit(&pool->unfinished, parts, memory_order_relaxed);
  atomic_store(&pool->unclaimed, UINT64_MAX >> (64 - parts) & ~(uint64_t)1);
  if (atomic_load(&pool->sleepers)) wake_workers(pool);
  run_part(pool, 0, 0);
  take_parts(pool, 0);
  for (unsigned spins = 1; atomic_load_explicit(&pool->unfinished, memory_order_acquire); spins++) {
    relax();
    if (spins % SPINS_PER_CHECK == 0) sched_yield(); /* in case the worker waits for this core */
  }
}
