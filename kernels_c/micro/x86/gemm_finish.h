/* From the sums of a tile of gemm.h to its outputs. */
#pragma once

#include "micro/x86/gemm_block.h"

/* Returns the epilogue whose clamp floats get. */
EC_INLINE const ec_epilogue *start_product(method how, const ec_gemm_args *g, block *b) {
  b->args = g;
  b->weights = g->weights;
  b->range = load_range(g->epilogue);
  const ec_epilogue *last = how != FLOATS && g->dynamic ? g->dynamic->epilogue : g->epilogue;
  b->min = last->min_f32, b->max = last->max_f32;
  b->has_min = b->min > -INFINITY, b->has_max = b->max < INFINITY;
  return last;
}

EC_INLINE void start_block(method how, int vectors, block *b) {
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

EC_INLINE void finish_tile(method how, int rows, int vectors, const block *b, size_t pixel,
                           tile sums) {
  const int32_t *pixel_bias = b->args->pixel_bias;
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
}
