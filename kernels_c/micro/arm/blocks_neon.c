/* The parts of the matrix kernels that do not depend on how they multiply. */
#include "micro/arm/gemm.h"

void ec_run_blocks_neon(const ec_gemm_args *g, ec_operand operand, tiles_table tiles) {
  const ec_epilogue *e = g->epilogue;
  bool is_float = operand == EC_OPERAND_F32;
  block b;
  b.args = g;
  b.weights = g->weights;
  b.out = g->out;
  b.mode = is_float ? EC_STORE_SUMS : choose_mode(e);
  b.range = load_range(e);
  size_t block_bytes = g->tap_count * g->depth * VECTORS * LANES * (is_float ? sizeof(float) : 1);
  size_t tall = g->pixel_count - g->pixel_count % ROWS;
  for (b.channel = g->channel; b.channel < g->channel_end; b.channel += b.count) {
    b.count = EC_MIN(VECTORS * LANES, g->channel_end - b.channel);
    if (b.mode <= EC_REQUANT_ANY) {
      UNROLL for (int v = 0; v < VECTORS; v++) b.scalings[v] =
          load_scaling(e, b.channel + v * LANES);
    }
    tiles_fn *const *run = tiles[(b.count > LANES) + (b.count > 2 * LANES)];
    if (tall) run[0](&b, 0, tall);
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

void ec_finish_rows_neon(const block *b, uint8_t *out, size_t rows, tile sums) {
  for (size_t r = 0; r < rows; r++, out += b->args->out_stride) {
    if (b->mode == EC_STORE_SUMS) {
      memcpy(out, sums[r], b->count * sizeof(int32_t));
      continue;
    }
    ints scaled[4] = {0};
    UNROLL for (size_t v = 0; v < VECTORS; v++) {
      if (v * LANES >= b->count) break;
      scaled[v] = b->mode == EC_REQUANT_REAL
                      ? scale_real(sums[r][v], b->args->epilogue->ratio + b->channel + v * LANES)
                      : scale(EC_REQUANT_ANY, sums[r][v], b->scalings[v]);
    }
    uint8x16_t bytes = pack_bytes(EC_REQUANT_ANY, scaled, &b->range);
    if (b->count == VECTOR_BYTES) {
      vst1q_u8(out, bytes);
    } else {
      uint8_t row[VECTOR_BYTES];
      vst1q_u8(row, bytes);
      memcpy(out, row, b->count);
    }
  }
}

void ec_stage_bytes_neon(const uint8_t *in, void *out, size_t count, uint8_t flip) {
  uint8_t *to = out;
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
