/* The float transforms of micro/winograd.h, from the vocabulary included before this. */
#pragma once

typedef f32v elements;
typedef float element;

EC_INLINE f32v plus(f32v sum, float factor, f32v x) { return multiply_add(x, splat(factor), sum); }
EC_INLINE f32v times(float factor, f32v x) { return multiply(x, splat(factor)); }

#include "micro/vector/winograd_spread.h"

EC_INLINE void gather_line(int side, const f32v *m, f32v *y) {
  if (side == 2) {
    y[0] = add(add(m[0], m[1]), m[2]), y[1] = subtract(subtract(m[1], m[2]), m[3]);
    return;
  }
  f32v even_p = add(m[1], m[2]), odd_p = subtract(m[1], m[2]);
  f32v even_q = add(m[3], m[4]), odd_q = subtract(m[3], m[4]);
  y[0] = add(add(m[0], even_p), even_q);
  y[1] = plus(times(P, odd_p), Q, odd_q);
  y[2] = plus(times(P * P, even_p), Q * Q, even_q);
  y[3] = plus(plus(m[5], P * P * P, odd_p), Q * Q * Q, odd_q);
}

EC_INLINE void gather_vector(int side, const uint8_t *in, offsets points, const ec_epilogue *e,
                             uint8_t *const *outs, size_t at) {
  int span = side + 2;
  f32v rows[MOST_SPAN][MOST_SIDE], m[MOST_SPAN], sums[MOST_SIDE];
  UNROLL for (int y = 0; y < span; y++, in = advance(in, points.of[span])) {
    UNROLL for (int x = 0; x < span; x++) m[x] = (f32v)load(in + points.of[x]);
    gather_line(side, m, rows[y]);
  }
  f32v bias = (f32v)load((const uint8_t *)e->bias + at);
  f32v min = splat(e->min_f32), max = splat(e->max_f32);
  UNROLL for (int x = 0; x < side; x++) {
    UNROLL for (int y = 0; y < span; y++) m[y] = rows[y][x];
    gather_line(side, m, sums);
    UNROLL for (int y = 0; y < side; y++) {
      store(outs[y * side + x] + at, (u8v)minimum(max, maximum(min, add(sums[y], bias))));
    }
  }
}

EC_INLINE void gather(int side, ec_tiles t, uint8_t *const *outs, const ec_epilogue *e) {
  size_t bytes = t.channels * sizeof(float);
  offsets points = multiples(t.point_bytes);
  for (size_t tile = 0; tile < t.count; tile++, t.values += t.tile_bytes, outs += side * side) {
    for (size_t next = 0; next < bytes; next += VECTOR_BYTES) {
      size_t at = EC_MIN(next, bytes - VECTOR_BYTES);
      gather_vector(side, t.values + at, points, e, outs, at);
    }
  }
}

static void gather_2(const ec_tiles *t, uint8_t *const *outs, const ec_epilogue *e) {
  gather(2, *t, outs, e);
}

static void gather_4(const ec_tiles *t, uint8_t *const *outs, const ec_epilogue *e) {
  gather(4, *t, outs, e);
}
