/* 3x3 filters as the points of micro/winograd.h. */
#include "layers/pack.h"

/* Filters are transformed for this many output channels at once, so that the loops vectorize. It
 * divides every kernel's channel_step. */
enum { WIDTH = 8 };

typedef float lanes[WIDTH];

EC_INLINE void spread_line(int side, bool is_integer, lanes *restrict g, size_t in_step,
                           lanes *restrict u, size_t out_step) {
  _Pragma("GCC unroll 6") for (int i = 0; i < side + 2; i++) {
    const float *row = ec_winograd_row(side, is_integer, i);
    for (size_t n = 0; n < WIDTH; n++) {
      float first = g[0][n] * row[0], last = g[2 * in_step][n] * row[2];
      u[i * out_step][n] = i == 0          ? first
                           : i == side + 1 ? last
                                           : first + last + g[in_step][n] * row[1];
    }
  }
}

EC_INLINE void spread(int side, bool is_integer, lanes g[9], lanes *u) {
  size_t span = side + 2;
  lanes rows[3 * (EC_WINOGRAD_MOST_SIDE + 2)];
  for (size_t y = 0; y < 3; y++) spread_line(side, is_integer, g + 3 * y, 1, rows + span * y, 1);
  for (size_t x = 0; x < span; x++) spread_line(side, is_integer, rows + x, span, u + x, span);
}

/* The filters from input channel k, at every point. Floats hold all of the integers exactly. */
EC_INLINE void transform(bool is_integer, const ec_product *p, const ec_weight_source *s,
                         size_t first, size_t k, lanes *u) {
  size_t tap_bytes = p->depth * s->order.depth_stride;
  lanes g[9] = {0};
  for (size_t n = 0; k < p->depth && n < EC_MIN(WIDTH, p->channels - first); n++) {
    const uint8_t *in = ec_channel_weights(s, first + n) + k * s->order.depth_stride;
    int32_t sum = 0;
    _Pragma("GCC unroll 9") for (size_t i = 0; i < 9; i++, in += tap_bytes) {
      int32_t whole = (*in ^ s->flip) - s->zero;
      g[i][n] = is_integer ? (float)whole : *(const float *)in;
      sum += whole;
    }
    if (is_integer) p->packed->weight_sums[first + n] += sum;
  }
  p->groups == 16 ? spread(2, is_integer, g, u) : spread(4, is_integer, g, u);
}

/* `out` is where the first point of the first filter goes. */
static void pack_floats(const ec_product *p, const ec_weight_source *s, size_t first, size_t k,
                        uint8_t *out, size_t point_bytes) {
  lanes u[EC_WINOGRAD_MOST_POINTS];
  transform(false, p, s, first, k, u);
  for (size_t i = 0; i < p->groups; i++, out += point_bytes) memcpy(out, u[i], sizeof u[i]);
}

static void pack_words(const ec_product *p, const ec_weight_source *s, size_t first, size_t k,
                       uint8_t *out, size_t point_bytes) {
  lanes u[EC_WINOGRAD_MOST_POINTS];
  transform(true, p, s, first, k, u);
  for (size_t i = 0; i < p->groups; i++, out += point_bytes) {
    for (size_t n = 0; n < WIDTH; n++) ((int16_t *)out)[n] = (int16_t)u[i][n];
  }
}

/* For a kernel that takes two input channels in a step. */
static void pack_pairs(const ec_product *p, const ec_weight_source *s, size_t first, size_t k,
                       uint8_t *out, size_t point_bytes) {
  lanes u[2][EC_WINOGRAD_MOST_POINTS];
  for (size_t i = 0; i < 2; i++) transform(true, p, s, first, k + i, u[i]);
  for (size_t i = 0; i < p->groups; i++, out += point_bytes) {
    int32_t pairs[WIDTH];
    for (size_t n = 0; n < WIDTH; n++)
      pairs[n] = ((int32_t)u[0][i][n] & 0xffff) + (int32_t)u[1][i][n] * 0x10000;
    memcpy(out, pairs, sizeof pairs);
  }
}

void ec_pack_winograd_block(const ec_product *p, const ec_weight_source *s, size_t first,
                            uint8_t *out, size_t point_bytes) {
  const ec_gemm_kernel *kernel = p->packed->kernel;
  size_t count = EC_MIN(kernel->channels, p->channels - first);
  bool is_float = p->format == EC_FORMAT_FLOAT;
  size_t step = kernel->depth_step, unit = step * (is_float ? sizeof(float) : sizeof(int16_t));
  __auto_type pack = is_float ? pack_floats : step == 2 ? pack_pairs : pack_words;
  for (size_t k = 0; k < p->depth; k += step) { /* in the order of the packed weights */
    for (size_t n = 0; n < count; n += WIDTH) pack(p, s, first + n, k, out + n * unit, point_bytes);
    out += EC_ROUND_UP(count, kernel->channel_step) * unit;
  }
}

void ec_pack_winograd(const ec_product *p, const ec_weight_source *s) {
  const ec_packed *k = p->packed;
  for (size_t n = 0; n < p->channels; n += k->kernel->channels) {
    ec_pack_winograd_block(p, s, n, k->weights + n * k->channel_bytes, k->group_bytes);
  }
}
