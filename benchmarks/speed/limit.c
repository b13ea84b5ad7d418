/* Prints the multiply-adds per second that one x86 core can do in registers: float32, then 8-bit
 * with the best instruction that cannot saturate. Build it with -march=native. */
#include <stdio.h>
#include <time.h>

enum { SUMS = 12, LOOPS = 100000, TRIES = 300 };

#ifdef __AVX512BW__
#define BYTES 64
#define V "%%zmm"
#else
#define BYTES 32
#define V "%%ymm"
#endif
#define OPERANDS " " V "14, " V "15, " V

#if defined(__AVX512VNNI__)
#define BYTE_STEP "vpdpbusd" OPERANDS "\\n"
#define BYTE_PRODUCTS BYTES
#elif defined(__AVXVNNI__)
#define BYTE_STEP "%{vex%} vpdpbusd" OPERANDS "\\n"
#define BYTE_PRODUCTS BYTES
#else
#define BYTE_STEP "vpmaddwd" OPERANDS "13\n vpaddd " V "13, " V "\\n, " V "\\n"
#define BYTE_PRODUCTS (BYTES / 2)
#endif

#define FOR_EACH_SUM(step) __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" step "\n.endr" :)

static void floats(void) {
  for (int i = 0; i < LOOPS; i++) FOR_EACH_SUM("vfmadd231ps" OPERANDS "\\n");
}

static void bytes(void) {
  for (int i = 0; i < LOOPS; i++) FOR_EACH_SUM(BYTE_STEP);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double best_rate(void loop(void), int products) {
  volatile double best = 0; /* in memory, since the loops overwrite the vector registers */
  for (int i = 0; i < TRIES; i++) {
    volatile double start = now();
    __asm__ volatile("vzeroall" ::: "memory"); /* no denormals to slow the floats */
    loop();
    double rate = (double)products * SUMS * LOOPS / (now() - start);
    best = rate > best ? rate : best;
  }
  return best;
}

int main(void) {
  printf("%g\n", best_rate(floats, BYTES / 4));
  printf("%g\n", best_rate(bytes, BYTE_PRODUCTS));
}
