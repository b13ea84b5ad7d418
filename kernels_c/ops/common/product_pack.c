/* Picks a product's kernel, and lays its weights out as micro/gemm.h describes. */
#include "ops/common/product.h"

/* Up to here a layer waits for its weights, not for arithmetic. */
enum { FEW_PIXELS = 2 };
/* Weights are converted this many at a time, a multiple of every depth_step. */
enum { RUN = 256 };

static void choose_kernel(const ec_node *node, ec_product *p) {
  const ec_gemm_kernel *k =
      p->type == EC_FLOAT32 ? node->kernels->gemm_f32 : node->kernels->gemm_i8;
  if (k->for_few_pixels && p->pixels <= FEW_PIXELS) k = k->for_few_pixels;
  p->kernel = k;
  p->operand_size = k->operand == EC_OPERAND_F32 ? 4 : k->operand == EC_OPERAND_I16 ? 2 : 1;
  if (p->type == EC_FLOAT32) return;
  int shift = (k->operand == EC_OPERAND_U8) - (p->type == EC_UINT8);
  p->flip = shift ? 0x80 : 0;
  p->operand_zero = p->in_zero + shift * 128;
}

/* What is subtracted from stored weights that span their whole type. */
static int32_t middle(const ec_product *p) { return p->type == EC_UINT8 ? 128 : 0; }

static size_t channel_bytes(const ec_product *p) {
  return ec_size_mul(ec_size_mul(p->taps, p->padded_depth), p->operand_size);
}

static ec_status create_ones(ec_node *node, ec_product *p) {
  size_t step = p->kernel->depth_step, width = p->kernel->channel_step;
  EC_ALLOCATED(p->ones = ec_node_alloc(node, width, channel_bytes(p)));
  for (size_t t = 0; t < p->taps; t++) {
    for (size_t k = 0; k < p->depth; k++) {
      p->ones[(t * p->padded_depth + k / step * step) * width + k % step] = 1;
    }
  }
  return EDGECONV_OK;
}

ec_status ec_product_create(ec_node *node, ec_product *p) {
  choose_kernel(node, p);
  node->kernel_name = p->kernel->name;
  p->padded_depth = EC_ROUND_UP(p->depth, p->kernel->depth_step);
  p->group_bytes = ec_size_mul(EC_ROUND_UP(p->channels, p->kernel->channel_step), channel_bytes(p));
  EC_ALLOCATED(p->packed = ec_node_alloc(node, p->groups, p->group_bytes));
  EC_ALLOCATED(p->bias = ec_node_alloc(node, p->groups * p->channels + EC_CHANNEL_PAD, 4));
  p->epilogue.bias = p->bias;
  bool may_exceed = p->operand_size == 1 && p->weight_zero != middle(p);
  return may_exceed ? create_ones(node, p) : EDGECONV_OK;
}

typedef struct {
  const uint8_t *data;
  size_t channel_stride, depth_stride;
} source;

/* Reads weights as int16, less the value that packs as zero, and returns their sum. */
EC_INLINE int32_t read_strided(const ec_product *p, const uint8_t *restrict in, size_t stride,
                               size_t count, int16_t *restrict out) {
  uint8_t flip = p->type == EC_INT8 ? 0x80 : 0;
  int16_t zero = (int16_t)(p->weight_zero + p->excess + flip);
  int32_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += out[i] = (int16_t)((in[i * stride] ^ flip) - zero);
  return sum;
}

static int32_t read_run(const ec_product *p, const uint8_t *in, size_t stride, size_t count,
                        int16_t *out) {
  return stride == 1 ? read_strided(p, in, 1, count, out) : read_strided(p, in, stride, count, out);
}

static bool fits_bytes(const ec_product *p, const source *s) {
  size_t count = p->taps * p->depth;
  for (size_t n = 0; n < p->groups * p->channels; n++) {
    for (size_t k = 0; k < count; k += RUN) {
      int16_t run[RUN], outside = 0;
      size_t length = EC_MIN(RUN, count - k);
      read_run(p, s->data + n * s->channel_stride + k * s->depth_stride, s->depth_stride, length,
               run);
      for (size_t i = 0; i < length; i++) outside |= (run[i] + 128) & ~255;
      if (outside) return false;
    }
  }
  return true;
}

EC_INLINE void scatter_units(const uint8_t *in, size_t bytes, size_t unit, uint8_t *out,
                             size_t width) {
  for (size_t i = 0; i < bytes; i += unit) memcpy(out + i * width, in + i, unit);
}

/* Spreads one channel's weights, `unit` bytes at a time, through a block of `width` channels. */
static void scatter(const void *in, size_t bytes, size_t unit, uint8_t *out, size_t width) {
  if (unit == 2)
    scatter_units(in, bytes, 2, out, width);
  else if (unit == 4)
    scatter_units(in, bytes, 4, out, width);
  else if (unit == 8)
    scatter_units(in, bytes, 8, out, width);
  else
    scatter_units(in, bytes, unit, out, width);
}

/* Returns the sum of the packed weights. */
static int32_t pack_tap(const ec_product *p, const uint8_t *in, size_t stride, uint8_t *out,
                        size_t width) {
  int32_t sum = 0;
  for (size_t k = 0; k < p->depth; k += RUN) {
    int16_t wide[RUN];
    int8_t narrow[RUN];
    size_t length = EC_MIN(RUN, p->depth - k), padded = EC_MIN(RUN, p->padded_depth - k);
    sum += read_run(p, in + k * stride, stride, length, wide);
    for (size_t i = length; i < padded; i++) wide[i] = 0;
    if (p->operand_size == 1) {
      for (size_t i = 0; i < padded; i++) narrow[i] = (int8_t)wide[i];
    }
    scatter(p->operand_size == 1 ? (void *)narrow : wide, padded * p->operand_size,
            p->kernel->depth_step * p->operand_size, out + k * p->operand_size * width, width);
  }
  return sum;
}

static void pack_block_i8(ec_product *p, const source *s, size_t first, size_t count, size_t width,
                          uint8_t *out) {
  for (size_t n = first; n < first + count; n++, out += p->kernel->depth_step * p->operand_size) {
    int32_t sum = (int32_t)(p->taps * p->depth) * p->excess;
    for (size_t t = 0; t < p->taps; t++) {
      sum += pack_tap(p, s->data + n * s->channel_stride + t * p->depth * s->depth_stride,
                      s->depth_stride, out + t * p->padded_depth * p->operand_size * width, width);
    }
    ((int32_t *)p->bias)[n] -= p->operand_zero * sum;
  }
}

static void pack_block_f32(const ec_product *p, const source *s, size_t first, size_t count,
                           size_t width, float *restrict out) {
  const float *in = (const float *)s->data + first * s->channel_stride;
  for (size_t k = 0; k < p->taps * p->depth; k++, in += s->depth_stride, out += width) {
    if (s->channel_stride == 1) {
      memcpy(out, in, count * sizeof *in);
    } else {
      for (size_t n = 0; n < count; n++) out[n] = in[n * s->channel_stride];
    }
  }
}

void ec_product_pack(ec_product *p, const void *weights, size_t channel_stride, size_t depth_stride,
                     const void *bias) {
  source s = {weights, channel_stride, depth_stride};
  size_t bias_bytes = p->groups * p->channels * 4;
  bias ? memcpy(p->bias, bias, bias_bytes) : memset(p->bias, 0, bias_bytes);
  p->excess = 0;
  if (p->ones && !fits_bytes(p, &s)) p->excess = middle(p) - p->weight_zero;
  for (size_t g = 0; g < p->groups; g++) {
    for (size_t n = 0; n < p->channels; n += p->kernel->channels) {
      size_t count = EC_MIN(p->kernel->channels, p->channels - n);
      size_t width = EC_ROUND_UP(count, p->kernel->channel_step);
      uint8_t *out = p->packed + g * p->group_bytes + n * channel_bytes(p);
      if (p->type == EC_FLOAT32) {
        pack_block_f32(p, &s, g * p->channels + n, count, width, (float *)out);
      } else {
        pack_block_i8(p, &s, g * p->channels + n, count, width, out);
      }
    }
  }
}
