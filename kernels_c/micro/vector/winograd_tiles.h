/* The way of an input transform through tiles, for any type. It needs vectors `elements` of
 * `element`, and spread_line(). The last vector of channels overlaps the one before it. */
#pragma once

#include "micro/winograd.h"

enum { MOST_SIDE = EC_WINOGRAD_MOST_SIDE, MOST_SPAN = MOST_SIDE + 2 };

/* These two hide where a value came from, so that a compiler adds offsets to a pointer as it loads.
 * It would otherwise work out every address on its own. */
typedef struct {
  size_t of[MOST_SPAN + 1];
} offsets;

EC_INLINE offsets multiples(size_t bytes) {
  offsets o = {{0}};
  UNROLL for (int i = 1; i <= MOST_SPAN; i++) {
    o.of[i] = i * bytes;
    __asm__("" : "+r"(o.of[i]));
  }
  return o;
}

EC_INLINE uint8_t *advance(const uint8_t *pointer, size_t bytes) {
  pointer += bytes;
  __asm__("" : "+r"(pointer));
  return (uint8_t *)pointer;
}

EC_INLINE void spread_vector(int side, const uint8_t *in, size_t pixel_bytes, offsets rows,
                             uint8_t *out, offsets points) {
  int span = side + 2;
  elements columns[MOST_SPAN][MOST_SPAN], d[MOST_SPAN], v[MOST_SPAN];
  UNROLL for (int x = 0; x < span; x++, in = advance(in, pixel_bytes)) {
    UNROLL for (int y = 0; y < span; y++) d[y] = (elements)load(in + rows.of[y]);
    spread_line(side, d, columns[x]);
  }
  UNROLL for (int y = 0; y < span; y++, out = advance(out, points.of[span])) {
    UNROLL for (int x = 0; x < span; x++) d[x] = columns[x][y];
    spread_line(side, d, v);
    UNROLL for (int x = 0; x < span; x++) store(out + points.of[x], (__typeof__(load(in)))v[x]);
  }
}

EC_INLINE void spread(int side, const uint8_t *const *corners, size_t row_bytes, ec_tiles t) {
  size_t bytes = t.channels * sizeof(element);
  offsets rows = multiples(row_bytes), points = multiples(t.point_bytes);
  for (size_t tile = 0; tile < t.count; tile++, t.values += t.tile_bytes) {
    for (size_t next = 0; next < bytes; next += VECTOR_BYTES) {
      size_t at = EC_MIN(next, bytes - VECTOR_BYTES);
      spread_vector(side, corners[tile] + at, bytes, rows, t.values + at, points);
    }
  }
}

static inline void spread_2(const uint8_t *const *corners, size_t row_bytes, const ec_tiles *t) {
  spread(2, corners, row_bytes, *t);
}

static void spread_4(const uint8_t *const *corners, size_t row_bytes, const ec_tiles *t) {
  spread(4, corners, row_bytes, *t);
}
