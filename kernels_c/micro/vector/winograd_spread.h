/* The input transforms of micro/winograd.h, for floats and halves. They need vectors `elements` of
 * `element`, with add(), subtract(), times() and plus(). */
#pragma once

#include "micro/winograd.h"

#define P EC_WINOGRAD_P
#define Q EC_WINOGRAD_Q

/* The points x and -x, where the other pair is at +-other. */
EC_INLINE void spread_pair(float x, float other, const elements *d, elements *v) {
  elements even = plus(d[4], -other * other, d[2]),
           odd = times(x, plus(d[3], -other * other, d[1]));
  v[0] = add(even, odd);
  v[1] = subtract(even, odd);
}

EC_INLINE void spread_line(int side, const elements *d, elements *v) {
  if (side == 2) {
    v[0] = subtract(d[0], d[2]), v[1] = add(d[1], d[2]);
    v[2] = subtract(d[2], d[1]), v[3] = subtract(d[1], d[3]);
    return;
  }
  v[5] = plus(plus(d[5], -(P * P + Q * Q), d[3]), P * P * Q * Q, d[1]);
  spread_pair(P, Q, d, v + 1);
  spread_pair(Q, P, d, v + 3);
  v[0] = plus(plus(d[4], -(P * P + Q * Q), d[2]), P * P * Q * Q, d[0]);
}

#include "micro/vector/winograd_tiles.h"

/* For a file that also has gather_2() and gather_4(). */
#define DEFINE_WINOGRAD(id)                                                                       \
  static const ec_winograd_kernel larger = {#id "_4x4", 4,        VECTOR_BYTES / sizeof(element), \
                                            spread_4,   gather_4, NULL};                          \
  const ec_winograd_kernel ec_##id = {#id "_2x2", 2,        VECTOR_BYTES / sizeof(element),       \
                                      spread_2,   gather_2, &larger}
