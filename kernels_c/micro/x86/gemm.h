/* The matrix kernels of every x86 instruction set and operand type.
 *
 * Each step broadcasts four bytes of a pixel (one float, two int16 or four uint8) and multiplies
 * them by one vector of weights for every LANES channels. Each lane is one channel's sum, so
 * nothing is added across lanes, and a depth of 16 runs as well as one of 1,000.
 */
#pragma once

#include "micro/sums.h"
#include "micro/x86/requantize.h"

enum {
  MAX_ROWS = EC_BITS == 512 ? 16 : 8,
  MAX_VECTORS = 4,
  PREFETCH_BYTES = 1024,
  STREAM_BYTES = 4096,
  /* Every tile reads all of a block's weights, so they and the next ones must fit the L2 cache. */
  SLAB_BYTES = EC_TUNED(192 << 10, 2048),
};

typedef struct {
  const ec_gemm_args *args;
  const uint8_t *weights;
  size_t channel, count; /* the block's first channel, and how many it has */
  uint8_t *out;          /* pixel 0 at that channel */
  ints bias[MAX_VECTORS];
  finishing finishing;
  any_scaling scalings[MAX_VECTORS];
  byte_range range;
  ec_extra_steps extras;
  /* The tiles share out the fetching of the next block's weights, so that memory works while they
   * do. Without that, the first tile of each block would wait for all of it. */
  const uint8_t *ahead;
  size_t ahead_step;
  bool is_last; /* the last slab of the last block */
  bool resumes; /* the sums start from the output */
  float min, max;
  bool has_min, has_max;
} block;

typedef ints tile[MAX_ROWS][MAX_VECTORS];

/* How a step multiplies. */
typedef enum {
  FLOATS,
  WORDS,
  POINTS,  /* words with VNNI, which pay only for Winograd's method, and so give plain sums */
  BYTES,   /* with VNNI */
  PAIRS,   /* bytes by small weights, with vpmaddubsw: three instructions where WORDS takes four */
  NIBBLES, /* bytes by any weights, for a single pixel */
} method;

#define DEPTH_STEP(how) (how == FLOATS ? 1 : how <= POINTS ? 2 : 4)

EC_INLINE size_t step_count(method how, size_t depth) { return depth / DEPTH_STEP(how); }

EC_INLINE ints multiply_add(method how, ints sum, ints a, ints w) {
  if (how == FLOATS) return dot_floats(sum, a, w);
  if (how == PAIRS) return dot_words(sum, MM(maddubs_epi16)(a, w), splat(0x00010001));
  return how == BYTES ? dot_bytes(sum, a, w) : dot_words(sum, a, w);
}

/* One or two pixels would wait on the latency of their few sums, so where blocks are two vectors
 * wide, they take two blocks at once. A layer then has one layout for any number of pixels. */
EC_INLINE bool can_span(method how) { return EC_BITS == 256 && (how == FLOATS || how == BYTES); }

/* The vectors in a step of one block. */
EC_INLINE int block_width(method how, int vectors) {
  return can_span(how) ? EC_MIN(vectors, 2) : vectors;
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
  bool streams = g->pixel_count <= 2 && g->depth * (g->channel_end - g->channel) > (96 << 10);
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
      if (rows <= 2 && streams) fetch_stream(weights, block_width(how, vectors) * VECTOR_BYTES);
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

/* If a tap is `width` pixels long, each operand is loaded once for all the windows that cover it.
 */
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

/* Stores floats or int32. Only the last vector of a row can be partial. */
EC_INLINE void store_words(int rows, int vectors, const block *b, size_t pixel, tile values) {
  size_t stride = b->args->out_stride, last_bytes = (b->count - (vectors - 1) * LANES) * 4;
  uint8_t *out = b->out + pixel * stride;
  UNROLL for (int r = 0; r < rows; r++, out += stride) {
    UNROLL for (int v = 0; v < vectors; v++) {
      ints value = values[r][v];
      if (v < vectors - 1 || __builtin_expect(last_bytes == VECTOR_BYTES, 1)) {
        store(out + v * VECTOR_BYTES, value);
      } else {
        store_part(out + v * VECTOR_BYTES, value, 0, last_bytes);
      }
    }
  }
}

/* ec_vector_kernels.finish_dynamic(), while the sums are in registers. */
EC_INLINE void apply_ranges(int rows, int vectors, const block *b, size_t pixel, tile sums) {
  const ec_dynamic_sums *d = b->args->dynamic;
  const ec_dynamic_range *ranges = d->ranges + pixel * d->range_step;
  const float *scales = d->scales + b->channel,
              *bias = (const float *)d->epilogue->bias + b->channel;
  const int32_t *weight_sums = (const int32_t *)d->weight_sums + b->channel;
  size_t range_step = d->range_step;
  UNROLL for (int v = 0; v < vectors; v++) {
    UNROLL for (int r = 0; r < rows; r++) {
      const ec_dynamic_range *range = ranges + r * range_step;
      lanes sum = (lanes)sums[r][v] - (lanes)load(weight_sums + v * LANES) * range->zero_point;
      floats gain = (floats)load(scales + v * LANES) * range->scale;
      sums[r][v] = settled((ints)(as_floats(sum) * gain + (floats)load(bias + v * LANES)));
    }
  }
}

EC_INLINE ints finish(finishing by, const block *b, int v, ints sum) {
  if (by != BY_DOUBLES) return scale(by, sum, &b->scalings[v]);
  return requantize_real(sum, b->args->epilogue->ratio + b->channel + v * LANES);
}

/* Four vectors pack into one, so narrow rows share a pack. Unless is_whole, rows end within their
 * last vector. */
EC_INLINE void store_rows(finishing by, bool is_whole, int rows, int vectors, const block *b,
                          size_t pixel, tile values) {
  int sharing = 4 / vectors;
  size_t stride = b->args->out_stride, count = b->count;
  uint8_t *out = b->out + pixel * stride;
  byte_range range = b->range;
  UNROLL for (int first = 0; first < rows; first += sharing) {
    int here = EC_MIN(sharing, rows - first);
#define VALUE(i) (i < here * vectors ? values[first + i / vectors][i % vectors] : values[first][0])
    ints packed = pack_bytes(by, VALUE(0), VALUE(1), VALUE(2), VALUE(3), &range);
#undef VALUE
    if (is_whole && vectors < 3 && here == sharing && stride == (size_t)vectors * LANES) {
      store(out, packed);
      out += VECTOR_BYTES;
      continue;
    }
    UNROLL for (int r = 0; r < here; r++, out += stride) {
      if (is_whole) {
        memcpy(out, (const uint8_t *)&packed + r * vectors * LANES, vectors * LANES);
      } else {
        store_part(out, packed, r * vectors * LANES, count);
      }
    }
  }
}

/* A column at a time, since only one's scaling fits the registers beside the sums. */
EC_INLINE void store_bytes(finishing by, int rows, int vectors, const block *b, size_t pixel,
                           tile sums) {
  UNROLL for (int v = 0; v < vectors; v++) {
    UNROLL for (int r = 0; r < rows; r++) sums[r][v] = settled(finish(by, b, v, sums[r][v]));
  }
  if ((vectors != 3 || EC_BITS == 256) && b->count == (size_t)vectors * LANES) {
    store_rows(by, true, rows, vectors, b, pixel, sums);
  } else {
    store_rows(by, false, rows, vectors, b, pixel, sums);
  }
}

/* BY_ANY_SHIFT is rare, so all tiles share one copy of its code, a row at a time. */
static __attribute__((noinline, unused)) void store_row(const block *b, size_t pixel,
                                                        const ints *sums) {
  ints values[4] = {0};
  for (size_t v = 0; v * LANES < b->count; v++)
    values[v] = finish(BY_ANY_SHIFT, b, (int)v, sums[v]);
  store_part(b->out + pixel * b->args->out_stride,
             pack_bytes(BY_ANY_SHIFT, values[0], values[1], values[2], values[3], &b->range), 0,
             b->count);
}

EC_INLINE void run_tile(method how, int rows, int vectors, block *b, size_t pixel) {
  const int32_t *pixel_bias = b->args->pixel_bias;
  tile sums;
#define EACH_SUM UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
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
  if (how == POINTS) {
    store_words(rows, vectors, b, pixel, sums);
    return;
  }
  if (how == FLOATS || b->finishing == BY_RANGES) {
    if (how != FLOATS) apply_ranges(rows, vectors, b, pixel, sums);
    /* On AMD, min and max take the multipliers' turns. */
    floats min = MM(set1_ps)(b->min), max = MM(set1_ps)(b->max);
    if (b->has_min) EACH_SUM sums[r][v] = (ints)MM(max_ps)(min, (floats)sums[r][v]);
    if (b->has_max) EACH_SUM sums[r][v] = (ints)MM(min_ps)(max, (floats)sums[r][v]);
    store_words(rows, vectors, b, pixel, sums);
    return;
  }
  if (pixel_bias) {
    EACH_SUM sums[r][v] = MM(add_epi32)(sums[r][v], splat(pixel_bias[pixel + r]));
  }
  if (b->finishing == BY_FLOATS_RELU) {
    store_bytes(BY_FLOATS_RELU, rows, vectors, b, pixel, sums);
  } else if (b->finishing == BY_FLOATS) {
    store_bytes(BY_FLOATS, rows, vectors, b, pixel, sums);
  } else if (b->finishing == AS_SUMS) {
    store_words(rows, vectors, b, pixel, sums);
  } else if (b->finishing == BY_DOUBLES) {
    store_bytes(BY_DOUBLES, rows, vectors, b, pixel, sums);
  } else if (b->finishing == BY_INTEGERS) {
    store_bytes(BY_INTEGERS, rows, vectors, b, pixel, sums);
  } else {
    tile spilled;
    EACH_SUM spilled[r][v] = sums[r][v];
    for (int r = 0; r < rows; r++) store_row(b, pixel + r, spilled[r]);
  }
#undef EACH_SUM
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
  const ec_epilogue *e = b->args->epilogue;
  UNROLL for (int v = 0; v < vectors; v++) {
    b->bias[v] = load((const int32_t *)e->bias + b->channel + v * LANES);
  }
  if (how != FLOATS && how != POINTS) {
    b->finishing = b->args->dynamic           ? BY_RANGES
                   : e->mode == EC_STORE_SUMS ? AS_SUMS
                   : e->mode == EC_REQUANT_REAL
                       ? BY_DOUBLES
                       : load_scalings(e, b->channel, vectors, b->scalings);
  }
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
  b.args = g;
  b.weights = g->weights;
  b.range = load_range(g->epilogue);
  const ec_epilogue *last = how != FLOATS && g->dynamic ? g->dynamic->epilogue : g->epilogue;
  b.min = last->min_f32, b.max = last->max_f32;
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
