/* Convolution as a matrix product. Bands of input rows are staged with their padding, and the
 * kernel finds each window there through tables of offsets. */
#include "ops/common/convolve.h"
#include "runtime/step.h"

/* A band gives about this many pixels; and more rows, until few are staged for two bands. */
enum { BAND_PIXELS = 192, BAND_OVERLAPS = 3 };

typedef struct {
  ec_layer layer;
  ec_product product;
  size_t channel_stride, depth_stride;
  size_t in_channels, staged_width, staged_row_bytes;
  int32_t band_rows;
  int32_t *pixels, *taps;
} convolution;

static void pack(ec_node *node) {
  convolution *c = node->state;
  ec_product_pack(&c->product, node->inputs[1]->data, c->channel_stride, c->depth_stride,
                  ec_layer_bias(node));
}

static void run_pointwise(const ec_node *node, const ec_slice *s) {
  const convolution *c = node->state;
  const ec_rows *r = &node->rows;
  size_t size = c->product.type == EC_FLOAT32 ? 4 : 1;
  ec_flat_args args = {.in = (const uint8_t *)s->in + (s->row - s->in_row) * r->in_row_bytes,
                       .out = s->out,
                       .in_stride = c->in_channels * size,
                       .out_stride = r->channels * size,
                       .rows = (size_t)(s->row_end - s->row) * r->x.out,
                       .channel = s->channel,
                       .channel_end = s->channel_end,
                       .scratch = s->scratch};
  ec_product_run_flat(&c->product, &args);
}

/* Geometry is read here and not kept from prepare, since a PAD may have been absorbed since. */
static void stage_band(const ec_node *node, const ec_slice *s, int32_t row, int32_t rows) {
  const convolution *c = node->state;
  const ec_product *p = &c->product;
  const ec_rows *r = &node->rows;
  size_t total = c->staged_width * c->in_channels;
  size_t left = EC_MIN((size_t)r->x.pad, c->staged_width) * c->in_channels;
  size_t inside = EC_MIN(r->x.in * c->in_channels, total - left);
  int64_t reach = ec_window_reach(&r->y), top = (int64_t)row * r->y.stride - r->y.pad;
  uint8_t *out = s->scratch;
  for (int64_t i = 0; i < (int64_t)(rows - 1) * r->y.stride + reach;
       i++, out += c->staged_row_bytes) {
    if (r->y.stride > reach && i % r->y.stride >= reach) continue;
    if (top + i < 0 || top + i >= r->y.in) {
      ec_product_fill(p, out, total);
      continue;
    }
    const uint8_t *in = (const uint8_t *)s->in + (top + i - s->in_row) * r->in_row_bytes;
    if (left) ec_product_fill(p, out, left);
    ec_product_stage(p, in, out + left * p->operand_size, inside);
    ec_product_fill(p, out + (left + inside) * p->operand_size, total - left - inside);
  }
}

static void run_windows(const ec_node *node, const ec_slice *s) {
  const convolution *c = node->state;
  const ec_rows *r = &node->rows;
  ec_gemm_args args = {.in = s->scratch,
                       .taps = c->taps,
                       .channel = s->channel,
                       .channel_end = s->channel_end,
                       .out = s->out,
                       .out_stride = r->out_row_bytes / r->x.out};
  for (int32_t row = s->row, rows; row < s->row_end; row += rows) {
    rows = EC_MIN(c->band_rows, s->row_end - row);
    stage_band(node, s, row, rows);
    for (size_t done = 0, count = (size_t)rows * r->x.out; done < count; done += args.pixel_count) {
      args.pixels = c->pixels + done;
      args.pixel_count = ec_product_batch(count - done);
      ec_product_run(&c->product, args);
      args.out = (uint8_t *)args.out + args.pixel_count * args.out_stride;
    }
  }
}

static void list_offsets(const ec_rows *r, convolution *c) {
  size_t pixel_bytes = c->in_channels * c->product.operand_size;
  size_t columns = c->product.taps / r->y.size;
  for (size_t t = 0; t < c->product.taps; t++) {
    c->taps[t] = (int32_t)(t / columns * r->y.dilation * c->staged_row_bytes +
                           t % columns * r->x.dilation * pixel_bytes);
  }
  int32_t *pixel = c->pixels;
  for (size_t y = 0; y < (size_t)c->band_rows; y++) {
    for (size_t x = 0; x < (size_t)r->x.out; x++) {
      *pixel++ = (int32_t)(y * r->y.stride * c->staged_row_bytes + x * r->x.stride * pixel_bytes);
    }
  }
}

static ec_status plan_bands(ec_node *node, convolution *c) {
  ec_rows *r = &node->rows;
  int64_t reach = ec_window_reach(&r->y);
  int64_t rows = EC_MAX(EC_DIV_UP(BAND_PIXELS, (int64_t)r->x.out),
                        BAND_OVERLAPS * (reach - r->y.stride) / r->y.stride);
  c->band_rows = (int32_t)EC_MIN(rows, r->y.out);
  c->staged_width = (size_t)((int64_t)(r->x.out - 1) * r->x.stride + ec_window_reach(&r->x));
  c->staged_row_bytes =
      ec_size_mul(c->staged_width, ec_size_mul(c->in_channels, c->product.operand_size));
  size_t bytes =
      ec_size_mul((size_t)((int64_t)(c->band_rows - 1) * r->y.stride + reach), c->staged_row_bytes);
  EC_SUPPORT(bytes <= EC_MAX_TENSOR_BYTES, "the padded input is too large");
  node->scratch_bytes = bytes + EC_STAGE_SLACK;
  EC_ALLOCATED(c->pixels = ec_node_alloc(node, (size_t)c->band_rows * r->x.out, sizeof(int32_t)));
  EC_ALLOCATED(c->taps = ec_node_alloc(node, c->product.taps, sizeof(int32_t)));
  list_offsets(r, c);
  r->pads_with_zero = true;
  c->layer.run = run_windows;
  return EDGECONV_OK;
}

static bool is_pointwise(const ec_window *w) { return w->size == 1 && w->stride == 1; }

ec_status ec_plan_gemm_convolution(ec_node *node, const ec_epilogue *epilogue, int32_t groups,
                                   size_t channel_stride, size_t depth_stride) {
  ec_rows *r = &node->rows;
  convolution *c = node->state = ec_node_alloc(node, 1, sizeof *c);
  EC_ALLOCATED(c);
  *c = (convolution){.layer = {pack, run_pointwise},
                     .channel_stride = channel_stride,
                     .depth_stride = depth_stride,
                     .in_channels = ec_in_channels(node)};
  /* Where a row of the window is one run of memory, it is one tap. */
  size_t joined = groups == 1 && r->x.dilation == 1 ? r->x.size : 1;
  ec_product *p = &c->product;
  *p = (ec_product){.type = node->inputs[0]->type,
                    .groups = groups,
                    .channels = r->channels / groups,
                    .taps = (size_t)r->y.size * r->x.size / joined,
                    .depth = c->in_channels / groups * joined,
                    .in_zero = node->inputs[0]->quant.zero_point,
                    .weight_zero = node->inputs[1]->quant.zero_point,
                    .pixels = (size_t)r->y.out * r->x.out,
                    .epilogue = *epilogue};
  EC_TRY(ec_product_create(node, p));
  r->weight_bytes = groups * p->group_bytes;
  r->channel_step = groups == 1 ? (int32_t)p->kernel->channels : 0;
  if (groups == 1 && is_pointwise(&r->y) && is_pointwise(&r->x)) {
    node->scratch_bytes = ec_product_flat_scratch(p);
  } else {
    EC_TRY(plan_bands(node, c));
  }
  return ec_layer_finish(node);
}
