/* Whether a convolution gains by Winograd's method, and on which tiles. The choice goes by the size
 * in the file, so that a resize never needs the weights in another form. */
#include <stdlib.h>

#include "layers/convolve.h"

enum {
  /* Four times an 8-bit sum must fit an int32. */
  MOST_CHANNELS = 1024,
  /* Where the size is free, an image's side times its channels is taken to be a ResNet's. */
  USUAL_SIDE_BY_CHANNELS = 56 * 64,
};

/* What a layer's work costs, each in the time of one multiply-add at a point. */
typedef struct {
  double transform;                     /* of one channel at one point, on the way in or out */
  double cached_weight, distant_weight; /* reading one, once in an invoke */
  double cached_weights;                /* a layer with more has distant ones */
  double plain, plain_weight; /* without the method: a multiply-add, and a weight's size */
} prices;

/* By the width of vectors. The wider they are, the further memory lags behind arithmetic. */
static prices prices_of(const ec_node *node, const ec_layer *l) {
  static const prices halves = {12, 2, 4, 128 << 10, 1, 1};
  static const prices neon = {6, 2, 4, 64 << 10, 1, 1};
  static const prices avx2 = {8, 4, 27, 128 << 10, 1, 1};
  static const prices avx512 = {10, 6, 27, 128 << 10, 1, 1};
  static const prices words = {12, 4, 18, 640 << 10, 0.9, 0.5};
  static const prices beside_vnni = {19, 7, 15, 640 << 10, 0.55, 0.5};
  static const prices neon_words = {6, 4, 10, 640 << 10, 0.5, 0.5};
  size_t bytes = node->kernels->vector->block;
  if (ec_layer_format(l) == EC_FORMAT_BYTES) {
    if (bytes == 16) return neon_words;
    return ec_layer_gemm(node, l)->for_winograd ? beside_vnni : words;
  }
  if (ec_layer_halves(node, l)) return halves;
  return bytes == 64 ? avx512 : bytes == 32 ? avx2 : neon;
}

typedef struct {
  int64_t height, width, in, out;
} layer_size;

static layer_size declared_size(const ec_node *node, const ec_convolution *c) {
  const ec_shape *declared = &c->layer.output->signature;
  layer_size s = {declared->dims[1], declared->dims[2], c->in_channels, node->rows.channels};
  if (declared->rank != 4 || s.height < 0 || s.width < 0) {
    s.height = s.width = USUAL_SIDE_BY_CHANNELS / EC_MAX(s.in, s.out);
  }
  return s;
}

static int64_t tile_count(layer_size s, int side) {
  return EC_DIV_UP(s.height, side) * EC_DIV_UP(s.width, side);
}

/* A side of 1 is the plain product. Tiles that overhang the image cost as much as the others. */
static double cost(prices p, layer_size s, int side) {
  double points = (side + 2) * (side + 2), weights = points * (double)(s.in * s.out);
  double reading = weights * (weights <= p.cached_weights ? p.cached_weight : p.distant_weight);
  double tiles = (double)tile_count(s, side);
  if (side == 1) return tiles * weights * p.plain + reading * p.plain_weight;
  return tiles * (weights + p.transform * points * (double)(s.in + s.out)) + reading;
}

/* Whether tiles of 4x4 are exact on integers, whatever the input. Types settle that for up to 227
 * channels, and real weights are small enough for four times as many. */
static bool fits_large_tiles(const ec_layer *l) {
  const ec_tensor *w = l->weights;
  size_t count = w->count / ec_dim(w, 0);
  int flip = w->type == EC_INT8 ? 0x80 : 0, zero = w->quant.zero_point + flip;
  int64_t largest = EC_MAX(zero, UINT8_MAX - zero), limit = EC_WINOGRAD_SUM_LIMIT / 128;
  if (largest * EC_WINOGRAD_WEIGHT_GROWTH > INT16_MAX) return false;
  if (largest * (int64_t)count < limit) return true;
  if (w->storage != EC_CONSTANT || w->narrow) return false; /* it has no data yet */
  for (const uint8_t *in = w->data, *end = in + w->count; in < end; in += count) {
    int32_t total = 0;
    for (size_t i = 0; i < count; i++) total += abs((in[i] ^ flip) - zero);
    if (total >= limit) return false;
  }
  return true;
}

/* A clamp to -1..1 hides how large the sums are, but not the rounding error that grows with them.
 */
static bool allows_large_tiles(const ec_layer *l) {
  return ec_layer_format(l) == EC_FORMAT_FLOAT ? l->activation != EC_ACTIVATION_RELU_N1_TO_1
                                               : fits_large_tiles(l);
}

static const ec_winograd_kernel *cheapest(prices p, const ec_layer *l, layer_size s,
                                          const ec_winograd_kernel *k) {
  const ec_winograd_kernel *best = NULL;
  for (; k; k = k->larger) {
    if (cost(p, s, k->side) >= cost(p, s, best ? best->side : 1)) continue;
    if (k->side == 2 || allows_large_tiles(l)) best = k;
  }
  return best;
}

static bool is_3x3(const ec_window *w) {
  return w->size == 3 && w->stride == 1 && w->dilation == 1;
}

const ec_winograd_kernel *ec_choose_winograd(const ec_node *node, const ec_convolution *c) {
  const ec_layer *l = &c->layer;
  ec_format format = ec_layer_format(l);
  if (format != EC_FORMAT_FLOAT && format != EC_FORMAT_BYTES) return NULL;
  const ec_gemm_kernel *gemm = ec_layer_gemm(node, l);
  const ec_winograd_kernel *k = (gemm->for_winograd ? gemm->for_winograd : gemm)->winograd;
  if (!k || !ec_layer_is_constant(l) || c->groups != 1 || l->channel_axis != 0 || !is_3x3(&c->y) ||
      !is_3x3(&c->x) || c->z.size) {
    return NULL;
  }
  layer_size s = declared_size(node, c);
  if (EC_MIN(s.in, s.out) < (int64_t)k->fewest_channels || s.in > MOST_CHANNELS ||
      EC_MIN(s.height, s.width) < 4) {
    return NULL;
  }
  return cheapest(prices_of(node, l), l, s, k);
}
