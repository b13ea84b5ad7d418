/* The main loops of gemm.h, which add up a tile. */
#pragma once

#include "micro/x86/gemm_block.h"

EC_INLINE ints multiply_add(method how, ints sum, ints a, ints w) {
  if (how == FLOATS) return dot_floats(sum, a, w);
  if (how == PAIRS) return dot_words(sum, MM(maddubs_epi16)(a, w), splat(0x00010001));
  return how == BYTES ? dot_bytes(sum, a, w) : dot_words(sum, a, w);
}

EC_INLINE void multiply_step(method how, int rows, int vectors, const uint8_t *in,
                             const ptrdiff_t *pixels, const uint8_t *weights, size_t block_bytes,
                             tile sums) {
  /* AMD's schedulers spread a row's products over their pipes better if the sums come after. */
  bool adds_late = how == WORDS && vectors == 2;
  ints w[MAX_VECTORS];
  int width = block_width(how, vectors);
  UNROLL for (int v = 0; v < vectors; v++) {
    w[v] = load(weights + v / width * block_bytes + v % width * VECTOR_BYTES);
  }
  UNROLL for (int r = 0; r < rows; r++) {
    ints a = load_splat(in + pixels[r]);
    ints products[MAX_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) products[v] = adds_late ? multiply_words(a, w[v]) : a;
    UNROLL for (int v = 0; v < vectors; v++) {
      sums[r][v] =
          adds_late ? accumulate(sums[r][v], products[v]) : multiply_add(how, sums[r][v], a, w[v]);
    }
  }
}

/* Bytes by bytes without VNNI, for one pixel, where it halves the weights to be read. vpmaddubsw
 * saturates on whole bytes, but on four bits at a time eight steps add up within an int16. */
EC_INLINE void multiply_nibbles(int vectors, const uint8_t *in, const uint8_t *end,
                                const uint8_t *weights, ints *sums) {
  while (in != end) {
    ints low[MAX_VECTORS] = {0}, high[MAX_VECTORS] = {0}, mask = splat(0x0f0f0f0f);
    for (const uint8_t *stop = in + EC_MIN(end - in, 32); in != stop; in += 4) {
      ints a = load_splat(in), a_low = a & mask, a_high = MM(srli_epi32)(a, 4) & mask;
      UNROLL for (int v = 0; v < vectors; v++, weights += VECTOR_BYTES) {
        low[v] = dot_byte_pairs(low[v], a_low, load(weights));
        high[v] = dot_byte_pairs(high[v], a_high, load(weights));
      }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
      sums[v] =
          dot_words(dot_words(sums[v], low[v], splat(0x00010001)), high[v], splat(0x00100010));
    }
  }
}

/* Prefetches in a step. */
EC_INLINE int fetches(int vectors) { return vectors * VECTOR_BYTES > 128 ? 2 : 1; }

EC_INLINE bool fetches_ahead(int rows, int vectors) { return rows > 2 && vectors >= 2; }

EC_INLINE bool streams(const ec_gemm_args *g) {
  return g->pixel_count <= 2 && g->depth * (g->channel_end - g->channel) > (96 << 10);
}

/* One or two rows read each weight once, and the hardware stops fetching at every page. */
EC_INLINE void fetch_stream(const uint8_t *weights, int bytes) {
  UNROLL for (int at = 0; at < bytes; at += 64) __builtin_prefetch(weights + STREAM_BYTES + at);
}

EC_INLINE void multiply(method how, int rows, int vectors, block *b, size_t pixel, tile sums) {
  const ec_gemm_args *g = b->args;
  ptrdiff_t pixels[MAX_ROWS];
  UNROLL for (int r = 0; r < rows; r++) pixels[r] = g->pixels[pixel + r];
  const uint8_t *weights = b->weights, *ahead = b->ahead;
  size_t ahead_step = b->ahead_step;
  bool is_stream = streams(g);
  const int32_t *tap = g->taps, *taps_end = tap + g->tap_count;
  size_t tap_bytes = 4 * step_count(how, g->depth);
  size_t block_bytes = g->tap_count * tap_bytes / 4 * block_width(how, vectors) * VECTOR_BYTES;
  do {
    const uint8_t *in = (const uint8_t *)g->in + *tap, *end = in + tap_bytes;
    if (how == NIBBLES) {
      multiply_nibbles(vectors, in + pixels[0], end + pixels[0], weights, sums[0]);
      weights += tap_bytes / 4 * vectors * VECTOR_BYTES;
      continue;
    }
    do {
      if (how == FLOATS && vectors == 2) __builtin_prefetch(weights + PREFETCH_BYTES);
      if (rows <= 2 && is_stream) fetch_stream(weights, block_width(how, vectors) * VECTOR_BYTES);
      if (fetches_ahead(rows, vectors)) __builtin_prefetch(ahead, 0, 2), ahead += ahead_step;
      if (fetches_ahead(rows, vectors) && fetches(vectors) == 2)
        __builtin_prefetch(ahead, 0, 2), ahead += ahead_step;
      multiply_step(how, rows, vectors, in, pixels, weights, block_bytes, sums);
      weights += block_width(how, vectors) * VECTOR_BYTES;
    } while ((in += 4) != end);
  } while (++tap != taps_end);
  b->ahead = ahead;
  if (how != PAIRS) return;
  weights = b->extras.weights;
  for (const ec_extra_place *at = b->extras.places; at != b->extras.places + b->extras.count;
       at++) {
    const uint8_t *in = (const uint8_t *)g->in + g->taps[at->tap] + at->offset;
    multiply_step(how, rows, vectors, in, pixels, weights, 0, sums);
    weights += vectors * VECTOR_BYTES;
  }
}

/* A block of one vector takes a load for every product, and has few sums to hide their latency.
 * Where pixels are evenly spaced, it takes twice as many as there are registers to point at. The
 * order of the sums changes, so this is not for floats. */
enum { RUN_PIXELS = 16, HALF_RUN = RUN_PIXELS / 2 };

EC_INLINE bool is_run(const int32_t *pixels) {
  static const int32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return !is_any_set(load(pixels) ^
                     (ints)(pixels[0] + (lanes)load(steps) * (pixels[1] - pixels[0])));
}

/* Whether a tap is three pixels of the run, as a row of a 3x3 window is at stride 1. */
EC_INLINE bool windows_overlap(method how, const ec_gemm_args *g, size_t pixel) {
  ptrdiff_t stride = g->pixels[pixel + 1] - g->pixels[pixel];
  return stride % 4 == 0 && stride / 4 * 3 == (ptrdiff_t)step_count(how, g->depth);
}

/* If a tap is `width` pixels long, an operand is loaded once for all windows that cover it. */
EC_INLINE void multiply_run(method how, int width, const block *b, size_t pixel, tile sums) {
  const ec_gemm_args *g = b->args;
  ptrdiff_t stride = g->pixels[pixel + 1] - g->pixels[pixel], offsets[HALF_RUN + 1];
  UNROLL for (int i = 0; i <= HALF_RUN; i++) offsets[i] = opaque(i * stride);
  size_t steps = step_count(how, g->depth) / width;
  const uint8_t *weights = b->weights, *first = (const uint8_t *)g->in + g->pixels[pixel];
  for (const int32_t *tap = g->taps; tap != g->taps + g->tap_count; tap++) {
    const uint8_t *in = first + *tap, *end = in + 4 * steps;
    do {
      const uint8_t *halves[3] = {in};
      UNROLL for (int i = 1; i < 3; i++) halves[i] =
          (const uint8_t *)opaque((ptrdiff_t)halves[i - 1] + offsets[HALF_RUN]);
      ints w[3];
      UNROLL for (int j = 0; j < width; j++) w[j] = load(weights + j * steps * VECTOR_BYTES);
      UNROLL for (int i = 0; i < RUN_PIXELS + width - 1; i++) {
        ints a = load_splat(halves[i / HALF_RUN] + (i % HALF_RUN ? offsets[i % HALF_RUN] : 0));
        UNROLL for (int j = 0; j < width; j++) {
          if (i >= j && i - j < RUN_PIXELS)
            sums[i - j][0] = multiply_add(how, sums[i - j][0], a, w[j]);
        }
      }
      weights += VECTOR_BYTES;
    } while ((in += 4) != end);
    weights += (width - 1) * steps * VECTOR_BYTES;
  }
}
