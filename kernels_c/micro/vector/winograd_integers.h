/* The integer transforms of micro/winograd.h. They need vectors `lanes` of int32, and a
 * channel_vector, whose store_four() finishes and stores four pixels in the way that `by` names. */
#pragma once

/* Its product with 9 is 1, in 32 bits. */
enum { NINTH = 0x38e38e39 };

typedef int16_t element;
typedef element elements __attribute__((vector_size(VECTOR_BYTES)));

EC_INLINE void spread_line(int side, const elements *d, elements *v) {
  if (side == 2) {
    v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[1] - d[3];
    return;
  }
  elements even_1 = d[4] - 4 * d[2], odd_1 = d[3] - 4 * d[1];
  elements even_2 = d[4] - d[2], odd_2 = d[3] - d[1];
  v[0] = 4 * (d[0] - d[2]) + even_2;
  v[1] = even_1 + odd_1, v[2] = even_1 - odd_1;
  v[3] = even_2 + 2 * odd_2, v[4] = even_2 - 2 * odd_2;
  v[5] = d[5] - d[3] - 4 * odd_2;
}

#include "micro/vector/winograd_tiles.h"

EC_INLINE void gather_line(int side, const lanes *m, lanes *y) {
  lanes even_1 = m[1] + m[2], odd_1 = m[1] - m[2];
  if (side == 2) {
    y[0] = m[0] + even_1, y[1] = odd_1 - m[3];
    return;
  }
  lanes even_2 = m[3] + m[4], odd_2 = 2 * (m[3] - m[4]);
  y[0] = m[0] + even_1 + even_2, y[1] = odd_1 + odd_2;
  y[2] = even_1 + 4 * even_2, y[3] = odd_1 + 4 * (odd_2 + m[5]);
}

/* Divides by 4, or by 576. */
EC_INLINE lanes to_sum(int side, lanes total) {
  return side == 2 ? total >> 2 : total * NINTH >> 6;
}

/* Four outputs at a time, down the tile's columns. */
EC_INLINE void gather_vector(int side, int by, const uint8_t *in, offsets points,
                             const channel_vector *c, uint8_t *const *outs) {
  int span = side + 2;
  lanes rows[MOST_SPAN][MOST_SIDE], m[MOST_SPAN], sums[4];
  UNROLL for (int y = 0; y < span; y++, in = advance(in, points.of[span])) {
    UNROLL for (int x = 0; x < span; x++) m[x] = (lanes)load(in + points.of[x]);
    gather_line(side, m, rows[y]);
  }
  UNROLL for (int left = 0; left < side; left += 4 / side) {
    UNROLL for (int x = 0; x < 4 / side; x++) {
      UNROLL for (int y = 0; y < span; y++) m[y] = rows[y][left + x];
      gather_line(side, m, sums + x * side);
    }
    uint8_t *to[4];
    UNROLL for (int i = 0; i < 4; i++) {
      sums[i] = to_sum(side, sums[i]);
      to[i] = outs[i % side * side + left + i / side] + c->channel;
    }
    store_four(by, c, sums, to);
  }
}

EC_INLINE void gather_tiles(int side, int by, ec_tiles t, const channel_vector *c,
                            uint8_t *const *outs) {
  offsets points = multiples(t.point_bytes);
  for (size_t tile = 0; tile < t.count; tile++, t.values += t.tile_bytes, outs += side * side) {
    gather_vector(side, by, t.values + c->channel * sizeof(int32_t), points, c, outs);
  }
}
