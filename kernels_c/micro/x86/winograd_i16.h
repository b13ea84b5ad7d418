/* Winograd's transforms for 8-bit layers. The last vector of channels overlaps the one before it.
 */
#pragma once

#include "micro/x86/layers.h"
#include "micro/x86/requantize.h"

typedef struct {
  size_t channel;
  lanes bias;
  any_scaling scaling;
  byte_range range;
} channel_vector;

EC_INLINE void store_four(int by, const channel_vector *c, const lanes sums[4],
                          uint8_t *const to[4]) {
  ints v[4];
  UNROLL for (int i = 0; i < 4; i++) v[i] = scale(by, (ints)(sums[i] + c->bias), &c->scaling);
  ints bytes = pack_bytes(by, v[0], v[1], v[2], v[3], &c->range);
  UNROLL for (int i = 0; i < 4; i++) memcpy(to[i], (const uint8_t *)&bytes + i * LANES, LANES);
}

#include "micro/vector/winograd_integers.h"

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
