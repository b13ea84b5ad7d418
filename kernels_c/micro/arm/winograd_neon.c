/* Winograd's transforms, for floats. Integers would need 16-bit multiplies, which cost twice as
 * much as 8-bit ones and so cancel the saving. */
#include "micro/arm/lanes.h"
#include "micro/arm/layers.h"

EC_INLINE ints add(ints a, ints b) { return (ints)vaddq_f32(F32(a), F32(b)); }
EC_INLINE ints sub(ints a, ints b) { return (ints)vsubq_f32(F32(a), F32(b)); }

EC_INLINE ints spread_one(int i, const ints d[4]) {
  return i == 0   ? sub(d[0], d[2])
         : i == 1 ? add(d[1], d[2])
         : i == 2 ? sub(d[2], d[1])
                  : sub(d[1], d[3]);
}

EC_INLINE ints gather_one(int i, const ints m[4]) {
  return i == 0 ? add(add(m[0], m[1]), m[2]) : sub(sub(m[1], m[2]), m[3]);
}

EC_INLINE void spread_vector(const uint8_t *in, size_t row_bytes, size_t stride, uint8_t *out) {
  ints columns[4][4];
  UNROLL for (int y = 0; y < 4; y++, in += row_bytes) {
    ints d[4];
    UNROLL for (int x = 0; x < 4; x++) d[x] = load(in + x * stride);
    UNROLL for (int x = 0; x < 4; x++) columns[x][y] = spread_one(x, d);
  }
  UNROLL for (int y = 0; y < 4; y++, out += 4 * stride) {
    UNROLL for (int x = 0; x < 4; x++) store(out + x * stride, spread_one(y, columns[x]));
  }
}

EC_INLINE void gather_vector(const uint8_t *in, size_t stride, ints sums[4]) {
  ints columns[2][4];
  UNROLL for (int y = 0; y < 4; y++, in += 4 * stride) {
    ints m[4];
    UNROLL for (int x = 0; x < 4; x++) m[x] = load(in + x * stride);
    UNROLL for (int x = 0; x < 2; x++) columns[x][y] = gather_one(x, m);
  }
  UNROLL for (int i = 0; i < 4; i++) sums[i] = gather_one(i / 2, columns[i % 2]);
}

/* The last vector of channels overlaps the one before it, in both of these. */
static void spread(const uint8_t *const *corners, size_t row_bytes, const ec_tiles *tiles) {
  ec_tiles t = *tiles;
  size_t stride = t.channels * sizeof(float);
  for (size_t tile = 0; tile < t.count; tile++, t.values += t.tile_bytes) {
    for (size_t next = 0; next < stride; next += VECTOR_BYTES) {
      size_t at = EC_MIN(next, stride - VECTOR_BYTES);
      spread_vector(corners[tile] + at, row_bytes, stride, t.values + at);
    }
  }
}

static void gather(const ec_tiles *tiles, uint8_t *const *outs, const ec_epilogue *e) {
  ec_tiles t = *tiles;
  size_t stride = t.channels * sizeof(float);
  const uint8_t *biases = e->bias;
  float32x4_t min = vdupq_n_f32(e->min_f32), max = vdupq_n_f32(e->max_f32);
  for (size_t tile = 0; tile < t.count; tile++, t.values += t.tile_bytes, outs += 4) {
    uint8_t *out[] = {outs[0], outs[1], outs[2], outs[3]};
    for (size_t next = 0; next < stride; next += VECTOR_BYTES) {
      size_t at = EC_MIN(next, stride - VECTOR_BYTES);
      ints sums[4], bias = load(biases + at);
      gather_vector(t.values + at, stride, sums);
      UNROLL for (int i = 0; i < 4; i++)
          store(out[i] + at, clamp_floats(add(sums[i], bias), min, max));
    }
  }
}

const ec_winograd_kernel ec_winograd_f32_neon = {"winograd_f32_neon", spread, gather};
