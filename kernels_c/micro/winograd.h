/* The contract of Winograd's method for 3x3 filters. A tile of `side` x `side` outputs takes one
 * product at each of (side + 2)^2 points: 16 in place of 36, or 36 in place of 144.
 *
 * Along one axis, with a side of 2, inputs d0..d3 become (d0 - d2, d1 + d2, d2 - d1, d1 - d3), and
 * their products m0..m3 with the transformed weights give the outputs (m0 + m1 + m2, m1 - m2 - m3).
 * Integer weights are doubled along both axes, so the outputs are exactly four times the
 * convolution's sums. The GEMM kernel does the products.
 *
 * A side of 4 evaluates polynomials at 0, +-P, +-Q and infinity. For floats, these P and Q have
 * exact powers, and half the rounding error of the usual 1 and 2. Integers take 1 and 2, and
 * weights that are 24 times too large along each axis, but 6 times at infinity. The outputs are
 * then 576 = 9 * 64 times the sums. They may wrap: 9 has an inverse in 32 bits, which leaves sums
 * of 26 bits exact.
 */
#pragma once

#include "micro/epilogue.h"

#define EC_WINOGRAD_P 1.5f
#define EC_WINOGRAD_Q 0.625f

enum { EC_WINOGRAD_MOST_SIDE = 4, EC_WINOGRAD_MOST_POINTS = 36 };
/* No transformed input is more than this many times the largest input. */
enum { EC_WINOGRAD_GROWTH = 32 };
/* With a side of 4, integer weights grow by up to this factor, and sums must stay below this. */
enum { EC_WINOGRAD_WEIGHT_GROWTH = 144, EC_WINOGRAD_SUM_LIMIT = 1 << 25 };

/* Along one axis, point i has the weight g0 * row[0] + g1 * row[1] + g2 * row[2]. */
static inline const float *ec_winograd_row(int side, bool is_integer, int i) {
#define P EC_WINOGRAD_P
#define Q EC_WINOGRAD_Q
#define AT(x, other)                                                              \
  {                                                                               \
    0.5f / (x * x) / (x * x - other * other), 0.5f / x / (x * x - other * other), \
        0.5f / (x * x - other * other)                                            \
  }
  static const float two[][3] = {{1, 0, 0}, {0.5f, 0.5f, 0.5f}, {0.5f, -0.5f, 0.5f}, {0, 0, 1}};
  static const float four[][3] = {
      {1 / (P * P * Q * Q), 0, 0}, AT(P, Q), AT(-P, Q), AT(Q, P), AT(-Q, P), {0, 0, 1}};
#undef AT
#undef Q
#undef P
  static const float whole_two[][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  static const float whole_four[][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                        {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  if (is_integer) return side == 2 ? whole_two[i] : whole_four[i];
  return side == 2 ? two[i] : four[i];
}

typedef struct {
  size_t count, channels;
  uint8_t *values; /* [tile][point][channel] */
  size_t tile_bytes, point_bytes;
} ec_tiles;

typedef struct ec_winograd_kernel ec_winograd_kernel;
struct ec_winograd_kernel {
  const char *name;
  int side;
  size_t fewest_channels;
  /* A tile's staged input pixels start at its corner, and their rows are row_bytes apart. */
  void (*spread)(const uint8_t *const *corners, size_t row_bytes, const ec_tiles *tiles);
  /* Finishes each tile's pixels, and stores them at outs[(tile * side + y) * side + x]. */
  void (*gather)(const ec_tiles *tiles, uint8_t *const *outs, const ec_epilogue *epilogue);
  const ec_winograd_kernel *larger; /* or NULL */
};
