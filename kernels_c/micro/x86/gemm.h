/* The matrix kernels of every x86 instruction set and operand type.
 *
 * Each step broadcasts four bytes of a pixel (one float, two int16 or four uint8) and multiplies
 * them by one vector of weights for every LANES channels. Each lane is one channel's sum, so
 * nothing is added across lanes, and a depth of 16 runs as well as one of 1,000.
 */
#pragma once

#include "micro/x86/gemm_finish.h"
#include "micro/x86/gemm_lone.h"
#include "micro/x86/gemm_multiply.h"

EC_INLINE void run_tile(method how, int rows, int vectors, block *b, size_t pixel) {
  tile sums;
  if (how == FLOATS && b->resumes) {
    EACH_SUM sums[r][v] = load(b->out + (pixel + r) * b->args->out_stride + v * VECTOR_BYTES);
  } else {
    EACH_SUM sums[r][v] = b->bias[v];
  }
  if (rows < RUN_PIXELS) {
    multiply(how, rows, vectors, b, pixel, sums);
  } else if (windows_overlap(how, b->args, pixel)) {
    multiply_run(how, 3, b, pixel, sums);
  } else {
    multiply_run(how, 1, b, pixel, sums);
  }
  finish_tile(how, rows, vectors, b, pixel, sums);
}

/* As many rows as leave registers for the weights, a pixel and a product. */
EC_INLINE int tallest_tile(method how, int vectors) {
  if (how == NIBBLES) return 1;
  if (EC_BITS == 512) return vectors == 4 ? 6 : 8;
  return vectors == 1 ? 8 : vectors > 2 ? 2 : how == PAIRS ? 5 : 6;
}

EC_INLINE void plan_fetches(method how, int vectors, size_t tiles, block *b) {
  size_t steps = b->args->tap_count * step_count(how, b->args->depth);
  size_t bytes = steps * block_width(how, vectors) * VECTOR_BYTES;
  const ec_span *next = b->is_last ? b->args->next_weights : NULL;
  b->ahead = next ? next->data : b->weights + bytes;
  if (!fetches_ahead(tallest_tile(how, vectors), vectors)) return;
  uint32_t wanted = EC_MIN(next ? next->bytes : bytes, 2 * SLAB_BYTES);
  b->ahead_step = EC_MIN(wanted / ((uint32_t)(steps * tiles) * fetches(vectors) | 1) + 1, 64);
}

EC_INLINE void run_block(method how, int vectors, block *b) {
  start_block(how, vectors, b);
  size_t pixel = 0, count = b->args->pixel_count;
  int tall = tallest_tile(how, vectors), half = tall / 2;
  plan_fetches(how, vectors, EC_DIV_UP(count, tall), b);
  /* A lone row would wait on the latency of its few sums, so some tiles give up a row instead. */
  if ((how == FLOATS || how == POINTS || how == BYTES) && tall == 6) {
    for (; (count - pixel) % 3 && pixel + 5 <= count; pixel += 5)
      run_tile(how, 5, vectors, b, pixel);
  }
  bool has_runs = EC_BITS == 512 && vectors == 1 && (how == WORDS || how == BYTES);
  while (tall > 1 && pixel + tall <= count) {
    if (has_runs && pixel + RUN_PIXELS <= count && is_run(b->args->pixels + pixel)) {
      run_tile(how, RUN_PIXELS, 1, b, pixel), pixel += RUN_PIXELS;
    } else {
      run_tile(how, tall, vectors, b, pixel), pixel += tall;
    }
  }
  if (half > 1 && pixel + half <= count) {
    run_tile(how, half, vectors, b, pixel);
    pixel += half;
  }
  for (; pixel < count; pixel++) run_tile(how, 1, vectors, b, pixel);
}

EC_INLINE void run_any_block(method how, size_t most_vectors, block *b) {
  size_t vectors = EC_DIV_UP(b->count, LANES);
  if (vectors == 1) {
    run_block(how, 1, b);
  } else if (vectors == 2) {
    run_block(how, 2, b);
  } else if (vectors == 3 && most_vectors == 4) {
    run_block(how, 3, b);
  } else if (most_vectors == 4 || can_span(how)) {
    run_block(how, 4, b);
  }
  b->weights += b->args->tap_count * step_count(how, b->args->depth) * vectors * VECTOR_BYTES;
}

/* Moves on to the next part of a block's steps that has at most so many: some whole taps, or a part
 * of one. Returns whether it is the last. */
static inline bool next_slab(const ec_gemm_args *whole, size_t most, ec_gemm_args *slab) {
  size_t done = ((const float *)slab->in - (const float *)whole->in) + slab->depth;
  if (done == whole->depth) done = 0, slab->taps += slab->tap_count;
  size_t taps_left = whole->taps + whole->tap_count - slab->taps, left = whole->depth - done;
  slab->in = (const float *)whole->in + done;
  slab->depth = left / EC_DIV_UP(left, most);
  slab->tap_count = EC_CLAMP(most / whole->depth, 1, taps_left);
  return slab->tap_count == taps_left && slab->depth == left;
}

/* Very deep blocks of floats go in slabs, whose sums wait in the output. No bit changes by that. */
EC_INLINE void run_slabs(method how, size_t most_vectors, const ec_epilogue *last, block *b) {
  const ec_gemm_args *g = b->args;
  size_t most = SLAB_BYTES / (most_vectors * VECTOR_BYTES);
  bool is_cut = how == FLOATS && g->tap_count * g->depth > most + most / 2 &&
                g->pixel_count > MAX_ROWS && b->count % LANES == 0;
  ec_gemm_args slab;
  if (is_cut) slab = *g, slab.depth = 0, b->args = &slab;
  b->resumes = false;
  for (bool ends = false; !ends; b->resumes = true) {
    ends = !is_cut || next_slab(g, most, &slab);
    b->is_last = ends && b->channel + b->count == g->channel_end;
    b->has_min = ends && last->min_f32 > -INFINITY, b->has_max = ends && last->max_f32 < INFINITY;
    run_any_block(how, most_vectors, b);
  }
  b->args = g;
}

EC_INLINE void run_gemm(method how, size_t most_vectors, const ec_gemm_args *g) {
  block b;
  const ec_epilogue *last = start_product(how, g, &b);
  size_t out_size = how == FLOATS || g->epilogue->mode == EC_STORE_SUMS ? 4 : 1;
  for (b.channel = g->channel; b.channel < g->channel_end; b.channel += b.count) {
    bool spans = can_span(how) && g->pixel_count <= 2 && g->channel_end - b.channel > 3 * LANES;
    b.count = EC_MIN((spans ? 4 : most_vectors) * LANES, g->channel_end - b.channel);
    b.out = (uint8_t *)g->out + (b.channel - g->channel) * out_size;
    if (how == PAIRS) b.extras = g->extras[b.channel / (most_vectors * LANES)];
    run_slabs(how, most_vectors, last, &b);
  }
}

/* The last vector overlaps the one before it, in both of these. */
static inline void stage_words(const uint8_t *in, void *out, size_t count, uint8_t flip) {
  int16_t *words = out;
  half_ints flips;
  memset(&flips, flip, sizeof flips);
  size_t step = sizeof flips;
  for (size_t i = 0; count < step && i < count; i++) words[i] = (int8_t)(in[i] ^ flip);
  for (size_t i = 0; count >= step && i < count; i += step) {
    size_t at = EC_MIN(i, count - step);
    store(words + at, MM(cvtepi8_epi16)(load_half(in + at) ^ flips));
  }
}

static inline void stage_bytes(const uint8_t *in, void *out, size_t count, uint8_t flip) {
  uint8_t *bytes = out;
  for (size_t i = 0; count < VECTOR_BYTES && i < count; i++) bytes[i] = in[i] ^ flip;
  for (size_t i = 0; count >= VECTOR_BYTES && i < count; i += VECTOR_BYTES) {
    size_t at = EC_MIN(i, count - VECTOR_BYTES);
    store(bytes + at, load(in + at) ^ MM(set1_epi8)((char)flip));
  }
}

#define DEFINE_GEMM(id, how, vectors, ...)                                     \
  static __attribute__((noinline)) void multiply_##id(const ec_gemm_args *g) { \
    run_gemm(how, vectors, g);                                                 \
  }                                                                            \
  static void run_##id(const ec_gemm_args *g) {                                \
    if (run_lone_channel(how, g) || run_lone_pixel(how, g)) return;            \
    if (how != FLOATS && g->epilogue->mode <= EC_REQUANT_ANY) {                \
      WHILE_ROUNDING_DOWN(multiply_##id(g));                                   \
    } else {                                                                   \
      multiply_##id(g);                                                        \
    }                                                                          \
  }                                                                            \
  const ec_gemm_kernel ec_##id = {.name = #id,                                 \
                                  .operand = how == FLOATS   ? EC_OPERAND_F32  \
                                             : how <= POINTS ? EC_OPERAND_I16  \
                                                             : EC_OPERAND_U8,  \
                                  .channels = vectors * LANES,                 \
                                  .channel_step = LANES,                       \
                                  .depth_step = DEPTH_STEP(how),               \
                                  .run = run_##id,                             \
                                  .finishes_dynamic = true,                    \
                                  .stage = how == FLOATS   ? NULL              \
                                           : how <= POINTS ? stage_words       \
                                                           : stage_bytes,      \
                                  __VA_ARGS__}
