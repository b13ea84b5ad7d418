/* Winograd's transforms for integers. They wait for memory, so AVX-512 uses these too. */
#define EC_BITS 256
#define EC_VNNI 0
#include "micro/x86/layers.h"
#include "micro/x86/requantize.h"

typedef enum { WORDS, SUMS } element;

EC_INLINE ints add(element type, ints a, ints b) {
  return type == WORDS ? MM(add_epi16)(a, b) : MM(add_epi32)(a, b);
}

EC_INLINE ints sub(element type, ints a, ints b) {
  return type == WORDS ? MM(sub_epi16)(a, b) : MM(sub_epi32)(a, b);
}

EC_INLINE ints spread_one(element type, int i, ints d0, ints d1, ints d2, ints d3) {
  if (i == 1) return add(type, d1, d2);
  return i == 0 ? sub(type, d0, d2) : i == 2 ? sub(type, d2, d1) : sub(type, d1, d3);
}

EC_INLINE void spread_vector(element type, const uint8_t *in, size_t row_bytes, size_t pixel_bytes,
                             uint8_t *out, size_t point_bytes) {
  ints rows[4][4];
  UNROLL for (int y = 0; y < 4; y++, in += row_bytes) {
    ints d[4];
    UNROLL for (int x = 0; x < 4; x++) d[x] = load(in + x * pixel_bytes);
    UNROLL for (int x = 0; x < 4; x++) rows[y][x] = spread_one(type, x, d[0], d[1], d[2], d[3]);
    /* Each result is stored as soon as its rows are there, which keeps them in registers. */
    UNROLL for (int i = 0; i < 4; i++) {
      UNROLL for (int x = 0; x < 4; x++) {
        if (y != (i == 3 ? 3 : 2)) continue;
        store(out + (4 * i + x) * point_bytes,
              spread_one(type, i, rows[0][x], rows[1][x], rows[2][x], rows[y][x]));
      }
    }
  }
}

static void spread_words(const uint8_t *const *corners, size_t row_bytes, const ec_tiles *tiles) {
  ec_tiles t = *tiles;
  size_t pixel_bytes = t.channels * sizeof(int16_t);
  for (size_t tile = 0; tile < t.count; tile++) {
    for (size_t next = 0; next < pixel_bytes; next += VECTOR_BYTES) {
      size_t at = EC_MIN(next, pixel_bytes - VECTOR_BYTES); /* the last vector overlaps */
      spread_vector(WORDS, corners[tile] + at, row_bytes, pixel_bytes,
                    t.values + tile * t.tile_bytes + at, t.point_bytes);
    }
  }
}

EC_INLINE ints gather_one(element type, int i, const ints m[4]) {
  return i == 0 ? add(type, add(type, m[0], m[1]), m[2]) : sub(type, sub(type, m[1], m[2]), m[3]);
}

EC_INLINE void gather_vector(element type, const uint8_t *in, size_t stride, ints sums[4]) {
  ints columns[2][4];
  UNROLL for (int y = 0; y < 4; y++) {
    ints m[4];
    UNROLL for (int x = 0; x < 4; x++, in += stride) m[x] = load(in);
    UNROLL for (int x = 0; x < 2; x++) columns[x][y] = gather_one(type, x, m);
  }
  UNROLL for (int i = 0; i < 4; i++) sums[i] = gather_one(type, i / 2, columns[i % 2]);
}

EC_INLINE void gather_bytes_as(ec_requant_mode mode, ec_tiles t, uint8_t *const *outs,
                               const ec_epilogue *e) {
  byte_range range = load_range(e);
  for (size_t c = 0; c < t.channels; c += LANES) {
    size_t channel = EC_MIN(c, t.channels - LANES);
    scaling s = load_scaling(e, channel);
    ints bias = load((const int32_t *)e->bias + channel);
    for (size_t tile = 0; tile < t.count; tile++) {
      ints sums[4];
      gather_vector(SUMS, t.values + tile * t.tile_bytes + channel * 4, t.point_bytes, sums);
      UNROLL for (int i = 0; i < 4; i++) {
        sums[i] = requantize(mode, add(SUMS, MM(srai_epi32)(sums[i], 2), bias), &s);
      }
      ints bytes = pack_bytes(BY_INTEGERS, sums[0], sums[1], sums[2], sums[3], &range);
      UNROLL for (int i = 0; i < 4; i++) {
        memcpy(outs[4 * tile + i] + channel, (const uint8_t *)&bytes + i * LANES, LANES);
      }
    }
  }
}

static void gather_bytes(const ec_tiles *tiles, uint8_t *const *outs, const ec_epilogue *e) {
  if (e->mode == EC_REQUANT_RELU)
    gather_bytes_as(EC_REQUANT_RELU, *tiles, outs, e);
  else if (e->mode == EC_REQUANT_SIGNED)
    gather_bytes_as(EC_REQUANT_SIGNED, *tiles, outs, e);
  else
    gather_bytes_as(EC_REQUANT_ANY, *tiles, outs, e);
}

const ec_winograd_kernel ec_winograd_i16_avx2 = {"winograd_i16_avx2", 2,   2 * LANES, spread_words,
                                                 gather_bytes,        NULL};
