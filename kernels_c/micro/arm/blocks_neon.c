/* The parts of the matrix kernels that do not depend on how they multiply. */
#include "micro/arm/gemm.h"

void ec_run_blocks_neon(const ec_gemm_args *g, ec_operand operand, tiles_table tiles,
                        const schedule *schedules) {
  const ec_epilogue *e = g->epilogue;
  bool is_float = operand == EC_OPERAND_F32;
  block b;
  b.args = g;
  b.weights = g->weights;
  b.out = g->out;
  b.mode = is_float ? EC_STORE_SUMS : choose_mode(e);
  b.takes_all_of_int8 = b.mode == EC_REQUANT_SIGNED && e->max - e->min == UINT8_MAX && !e->flip;
  b.range = load_range(e);
  b.doubled_zero = vdupq_n_s16((int16_t)(2 * e->zero_point));
  size_t block_bytes = g->tap_count * g->depth * VECTORS * LANES * ec_operand_size(operand);
  size_t tall = g->pixel_count - g->pixel_count % ROWS;
  schedule own = schedules && tall ? schedules[ec_current_core_kind()] : (schedule){0};
  size_t scheduled = own.run ? g->pixel_count & -own.rows : 0;
  for (b.channel = g->channel; b.channel < g->channel_end; b.channel += b.count) {
    b.count = EC_MIN(VECTORS * LANES, g->channel_end - b.channel);
    if (b.mode <= EC_REQUANT_ANY) {
      UNROLL for (int v = 0; v < VECTORS; v++) b.scalings[v] =
          load_scaling(e, b.channel + v * LANES);
    }
    tiles_fn *const *run = tiles[(b.count > LANES) + (b.count > 2 * LANES)];
    size_t done = b.count < own.least_channels ? 0 : scheduled;
    if (done) own.run(&b, 0, done);
    if (done < tall) run[0](&b, done, tall);
    if (tall < g->pixel_count) run[1](&b, tall, g->pixel_count);
    b.weights += block_bytes;
    b.out += b.count * (b.mode == EC_STORE_SUMS ? 4 : 1);
  }
}

/* The counterpart of scale() for EC_REQUANT_REAL. */
static inline ints scale_real(ints sum, const double *ratios) {
#ifdef __aarch64__
  float64x2_t low = vcvtq_f64_s64(vmovl_s32(vget_low_s32(sum))) * vld1q_f64(ratios);
  float64x2_t high = vcvtq_f64_s64(vmovl_high_s32(sum)) * vld1q_f64(ratios + 2);
  ints rounded = vqmovn_high_s64(vqmovn_s64(vcvtaq_s64_f64(low)), vcvtaq_s64_f64(high));
#else
  ints rounded = sum;
  UNROLL for (int i = 0; i < LANES; i++) {
    double value = sum[i] * ratios[i];
    rounded[i] = (int32_t)lround(EC_CLAMP(value, INT16_MIN, INT16_MAX));
  }
#endif
  return vqshlq_n_s32(rounded, HIGH_HALF_SHIFT);
}

/* Sums past `vectors` hold anything, so they are left out. */
EC_INLINE uint8x16_t finish_row(bool is_real, int vectors, const block *b, const ints *sums) {
  const double *ratios = is_real ? b->args->epilogue->ratio + b->channel : NULL;
  ints scaled[4] = {0};
  UNROLL for (int v = 0; v < vectors; v++) {
    scaled[v] = is_real ? scale_real(sums[v], ratios + v * LANES)
                        : scale(EC_REQUANT_ANY, sums[v], b->scalings[v]);
  }
  return pack_bytes(EC_REQUANT_ANY, scaled, &b->range);
}

/* Fewer than a vector's bytes, without a call of memcpy. */
static inline void store_part(uint8_t *out, uint8x16_t bytes, size_t count) {
  uint8x8_t rest = vget_low_u8(bytes);
  if (count >= 8) {
    vst1_u8(out, rest);
    rest = vget_high_u8(bytes), out += 8, count -= 8;
  }
  uint64_t bits = vget_lane_u64((uint64x1_t)rest, 0);
  UNROLL for (size_t part = 4; part; part /= 2) {
    if (!(count & part)) continue;
    memcpy(out, &bits, part);
    out += part, bits >>= 8 * part;
  }
}

EC_INLINE void finish_bytes(bool is_real, const block *b, uint8_t *out, size_t rows, tile sums) {
  size_t stride = b->args->out_stride, count = b->count;
  for (size_t r = 0; r < rows; r++, out += stride) {
    if (VECTORS == 4 && count > 2 * LANES) {
      uint8x16_t bytes = finish_row(is_real, VECTORS, b, sums[r]);
      count == VECTOR_BYTES ? vst1q_u8(out, bytes) : store_part(out, bytes, count);
    } else {
      store_part(
          out,
          count > LANES ? finish_row(is_real, 2, b, sums[r]) : finish_row(is_real, 1, b, sums[r]),
          count);
    }
  }
}

static inline void finish_words(const block *b, uint8_t *out, size_t rows, tile sums) {
  size_t stride = b->args->out_stride, count = b->count;
  for (size_t r = 0; r < rows; r++, out += stride) {
    const uint8_t *from = (const uint8_t *)sums[r];
    uint8_t *to = out;
    UNROLL for (size_t part = 2 * LANES; part; part /= 2) {
      if (!(count & part)) continue;
      memcpy(to, from, 4 * part);
      to += 4 * part, from += 4 * part;
    }
  }
}

void ec_finish_rows_neon(const block *b, uint8_t *out, size_t rows, tile sums) {
  if (b->mode == EC_STORE_SUMS) {
    finish_words(b, out, rows, sums); /* never a whole block */
  } else if (b->mode == EC_REQUANT_REAL) {
    finish_bytes(true, b, out, rows, sums);
  } else {
    finish_bytes(false, b, out, rows, sums);
  }
}

void ec_stage_bytes_neon(const uint8_t *in, void *out, size_t count, uint8_t flip) {
  uint8_t *to = out;
  if (!flip) {
    memcpy(out, in, count);
    return;
  }
  uint8x16_t flips = vdupq_n_u8(flip);
  if (count < VECTOR_BYTES) {
    for (; count; count--) *to++ = *in++ ^ flip;
    return;
  }
  for (; count >= 5 * VECTOR_BYTES; count -= 4 * VECTOR_BYTES) {
    uint8x16_t x[4];
    UNROLL for (int i = 0; i < 4; i++, in += VECTOR_BYTES) x[i] = vld1q_u8(in);
    UNROLL for (int i = 0; i < 4; i++, to += VECTOR_BYTES) vst1q_u8(to, x[i] ^ flips);
  }
  size_t last = count - VECTOR_BYTES; /* it overlaps the vector before it */
  for (size_t i = 0; i < last; i += VECTOR_BYTES) vst1q_u8(to + i, vld1q_u8(in + i) ^ flips);
  vst1q_u8(to + last, vld1q_u8(in + last) ^ flips);
}
