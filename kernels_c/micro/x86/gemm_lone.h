/* Products with one channel, or one pixel, for which the tiles of gemm.h are a poor fit. */
#pragma once

#include "micro/x86/gemm_finish.h"
#include "micro/x86/gemm_multiply.h"

#if EC_BITS == 512
/* One channel of words would use one lane, so here the lanes go along the depth. That is a mask or
 * a score, and the column of ones that uint8 weights need. */
enum { MOST_LONE_VECTORS = 96, LONE_ROWS = 8 };

/* Lane i of the result is the total of vectors[i]. */
EC_INLINE ints add_across(method how, ints vectors[LANES]) {
  static const int32_t evens[] = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  UNROLL for (int count = LANES / 2; count; count /= 2) {
    UNROLL for (int i = 0; i < count; i++) {
      ints a = MM(permutex2var_epi32)(vectors[2 * i], load(evens), vectors[2 * i + 1]);
      ints b = MM(permutex2var_epi32)(vectors[2 * i], load(evens) | splat(1), vectors[2 * i + 1]);
      if (how == FLOATS) { /* GCC 12 miscompiles this as a conditional expression */
        vectors[i] = (ints)MM(add_ps)((floats)a, (floats)b);
      } else {
        vectors[i] = MM(add_epi32)(a, b);
      }
    }
  }
  return vectors[0];
}

/* Each tap has so many whole vectors of weights, and then one with `last` bytes. */
EC_INLINE void add_lone_rows(method how, const ec_gemm_args *g, const int32_t *pixels,
                             const ints *weights, size_t whole, uint64_t last, ints *sums) {
#define EACH_ROW UNROLL for (int r = 0; r < LONE_ROWS; r++)
  EACH_ROW sums[r] = splat(0);
  for (size_t t = 0; t < g->tap_count; t++, weights++) {
    const uint8_t *in = (const uint8_t *)g->in + g->taps[t];
    for (size_t i = 0; i < whole; i++, in += VECTOR_BYTES, weights++) {
      EACH_ROW sums[r] = multiply_add(how, sums[r], load(in + pixels[r]), *weights);
    }
    EACH_ROW sums[r] =
        multiply_add(how, sums[r], load_where(splat(0), last, in + pixels[r], splat(0)), *weights);
  }
#undef EACH_ROW
}

EC_INLINE void multiply_lone(method how, const ec_gemm_args *g, size_t steps, size_t whole) {
  ints weights[MOST_LONE_VECTORS];
  for (size_t t = 0; t < g->tap_count; t++) {
    int32_t *tap = (int32_t *)&weights[t * (whole + 1)];
    store(tap + whole * LANES, splat(0));
    for (size_t i = 0; i < steps; i++)
      tap[i] = ((const int32_t *)g->weights)[(t * steps + i) * LANES];
  }
  uint64_t last = UINT64_MAX >> 4 * ((whole + 1) * LANES - steps);
  const ec_epilogue *e = g->epilogue;
  ints bias = load_splat((const int32_t *)e->bias + g->channel);
  for (size_t pixel = 0, count; pixel < g->pixel_count; pixel += count) {
    count = EC_MIN(g->pixel_count - pixel, LANES);
    const int32_t *pixels = g->pixels + pixel;
    int32_t repeated[LANES];
    if (count < LANES) {
      for (size_t i = 0; i < LANES; i++) repeated[i] = pixels[EC_MIN(i, count - 1)];
      pixels = repeated;
    }
    ints sums[LANES];
    UNROLL for (int i = 0; i < LANES; i += LONE_ROWS)
        add_lone_rows(how, g, pixels + i, weights, whole, last, sums + i);
    ints totals = add_across(how, sums);
    if (how == FLOATS) {
      floats raised = MM(max_ps)(MM(set1_ps)(e->min_f32), (floats)totals + (floats)bias);
      totals = (ints)MM(min_ps)(MM(set1_ps)(e->max_f32), raised);
    } else {
      totals = MM(add_epi32)(totals, bias);
    }
    store_where((uint8_t *)g->out + 4 * pixel, UINT64_MAX >> 4 * (LANES - count), totals);
  }
}

static __attribute__((noinline, unused)) void multiply_lone_floats(const ec_gemm_args *g,
                                                                   size_t steps, size_t whole) {
  multiply_lone(FLOATS, g, steps, whole);
}
static __attribute__((noinline, unused)) void multiply_lone_bytes(const ec_gemm_args *g,
                                                                  size_t steps, size_t whole) {
  multiply_lone(BYTES, g, steps, whole);
}

/* Returns whether the product is one for it. For floats, that does not depend on the pixels. */
EC_INLINE bool run_lone_channel(method how, const ec_gemm_args *g) {
  if ((how != FLOATS && how != BYTES) || g->out_stride != 4 || g->channel + 1 != g->channel_end)
    return false;
  if (how == BYTES && (g->epilogue->mode != EC_STORE_SUMS || g->pixel_bias || g->dynamic))
    return false;
  size_t steps = step_count(how, g->depth), whole = (steps - 1) / LANES;
  if (how == BYTES && g->pixel_count < LONE_ROWS) return false;
  if (steps < LANES / 4 || g->tap_count * (whole + 1) > MOST_LONE_VECTORS) return false;
  how == FLOATS ? multiply_lone_floats(g, steps, whole) : multiply_lone_bytes(g, steps, whole);
  return true;
}

/* A small dense layer waits for the latency of its few sums, so it has two for each channel. */
EC_INLINE void run_lone_block(int vectors, block *b) {
  start_block(BYTES, vectors, b);
  const ec_gemm_args *g = b->args;
  const uint8_t *in = (const uint8_t *)g->in + g->pixels[0] + g->taps[0];
  const ints *weights = (const ints *)b->weights;
  tile sums;
  UNROLL for (int v = 0; v < vectors; v++) sums[0][v] = b->bias[v], sums[1][v] = splat(0);
  for (const uint8_t *end = in + g->depth; in != end; in += 8) {
    UNROLL for (int half = 0; half < 2; half++) {
      ints a = load_splat(in + 4 * half);
      UNROLL for (int v = 0; v < vectors; v++) sums[half][v] =
          dot_stored_bytes(sums[half][v], a, weights++);
    }
  }
  UNROLL for (int v = 0; v < vectors; v++) sums[0][v] = MM(add_epi32)(sums[0][v], sums[1][v]);
  b->weights = (const uint8_t *)weights;
  finish_tile(BYTES, 1, vectors, b, 0, sums);
}

static __attribute__((noinline, unused)) void multiply_lone_pixel(const ec_gemm_args *g) {
  block b;
  start_product(BYTES, g, &b);
  size_t out_size = g->epilogue->mode == EC_STORE_SUMS ? 4 : 1;
  b.out = g->out;
  for (b.channel = g->channel; b.channel < g->channel_end; b.channel += b.count) {
    b.count = EC_MIN(MAX_VECTORS * LANES, g->channel_end - b.channel);
    if (b.count > 3 * LANES) {
      run_lone_block(4, &b);
    } else if (b.count > 2 * LANES) {
      run_lone_block(3, &b);
    } else if (b.count > LANES) {
      run_lone_block(2, &b);
    } else {
      run_lone_block(1, &b);
    }
    b.out += b.count * out_size;
  }
}

/* Returns whether the product is one for it. */
EC_INLINE bool run_lone_pixel(method how, const ec_gemm_args *g) {
  if (how != BYTES || g->pixel_count > 1 || g->tap_count > 1 || g->depth % 8 || streams(g))
    return false;
  if (g->epilogue->mode <= EC_REQUANT_ANY) {
    WHILE_ROUNDING_DOWN(multiply_lone_pixel(g));
  } else {
    multiply_lone_pixel(g);
  }
  return true;
}
#else
#define run_lone_channel(how, g) false
#define run_lone_pixel(how, g) false
#endif
