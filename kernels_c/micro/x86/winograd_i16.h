/* The integer transforms of micro/winograd.h. The last vector of channels overlaps the one before
 * it. */
#pragma once

#include "micro/x86/layers.h"
#include "micro/x86/requantize.h"

/* Its product with 9 is 1, in 32 bits. */
enum { NINTH = 0x38e38e39 };

typedef int16_t operand;
typedef operand operands __attribute__((vector_size(VECTOR_BYTES)));

EC_INLINE void spread_line(int side, const operands *d, operands *v) {
  if (side == 2) {
    v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[1] - d[3];
    return;
  }
  operands even_1 = d[4] - 4 * d[2], odd_1 = d[3] - 4 * d[1];
  operands even_2 = d[4] - d[2], odd_2 = d[3] - d[1];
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

typedef struct {
  size_t channel;
  lanes bias;
  any_scaling scaling;
  byte_range range;
} channel_vector;

/* Four outputs at a time, down the tile's columns. */
EC_INLINE void gather_vector(int side, finishing by, const uint8_t *in, offsets points,
                             const channel_vector *c, uint8_t *const *outs) {
  int span = side + 2;
  lanes rows[MOST_SPAN][MOST_SIDE], m[MOST_SPAN], totals[4];
  UNROLL for (int y = 0; y < span; y++, in = advance(in, points.of[span])) {
    UNROLL for (int x = 0; x < span; x++) m[x] = (lanes)load(in + points.of[x]);
    gather_line(side, m, rows[y]);
  }
  UNROLL for (int left = 0; left < side; left += 4 / side) {
    UNROLL for (int x = 0; x < 4 / side; x++) {
      UNROLL for (int y = 0; y < span; y++) m[y] = rows[y][left + x];
      gather_line(side, m, totals + x * side);
    }
    ints v[4];
    UNROLL for (int i = 0; i < 4; i++) v[i] =
        scale(by, (ints)(to_sum(side, totals[i]) + c->bias), &c->scaling);
    ints bytes = pack_bytes(by, v[0], v[1], v[2], v[3], &c->range);
    UNROLL for (int i = 0; i < 4; i++) {
      memcpy(outs[i % side * side + left + i / side] + c->channel,
             (const uint8_t *)&bytes + i * LANES, LANES);
    }
  }
}

EC_INLINE void gather_tiles(int side, finishing by, ec_tiles t, const channel_vector *c,
                            uint8_t *const *outs) {
  offsets points = multiples(t.point_bytes);
  for (size_t tile = 0; tile < t.count; tile++, t.values += t.tile_bytes, outs += side * side) {
    gather_vector(side, by, t.values + c->channel * sizeof(int32_t), points, c, outs);
  }
}

EC_INLINE void gather(int side, ec_tiles t, uint8_t *const *outs, const ec_epilogue *e) {
  channel_vector c;
  c.range = load_range(e);
  for (size_t next = 0; next < t.channels; next += LANES) {
    c.channel = EC_MIN(next, t.channels - LANES);
    c.bias = (lanes)load((const int32_t *)e->bias + c.channel);
    finishing by = load_scalings(e, c.channel, 1, &c.scaling);
    if (by == BY_FLOATS_RELU) {
      gather_tiles(side, BY_FLOATS_RELU, t, &c, outs);
    } else if (by == BY_FLOATS) {
      gather_tiles(side, BY_FLOATS, t, &c, outs);
    } else {
      gather_tiles(side, BY_ANY_SHIFT, t, &c, outs);
    }
  }
}

#define DEFINE_SIDE(name, side, larger)                                                        \
  static __attribute__((noinline)) void finish_##side(const ec_tiles *t, uint8_t *const *outs, \
                                                      const ec_epilogue *e) {                  \
    gather(side, *t, outs, e);                                                                 \
  }                                                                                            \
  static void gather_##side(const ec_tiles *t, uint8_t *const *outs, const ec_epilogue *e) {   \
    WHILE_ROUNDING_DOWN(finish_##side(t, outs, e));                                            \
  }                                                                                            \
  const ec_winograd_kernel ec_##name = {#name,         side,          2 * LANES,               \
                                        spread_##side, gather_##side, larger}

#define DEFINE_WINOGRAD_I16(isa)                \
  DEFINE_SIDE(winograd_i16_4x4_##isa, 4, NULL); \
  DEFINE_SIDE(winograd_i16_2x2_##isa, 2, &ec_winograd_i16_4x4_##isa)
