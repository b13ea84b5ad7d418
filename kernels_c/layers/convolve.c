/* Convolution as a matrix product. Bands of input rows are staged with their padding, and the
 * kernel finds each window there through tables of offsets. */
#include "layers/convolve.h"

/* A band gives about this many pixels, or more of so few channels that they fit in
 * SMALL_BAND_BYTES; and more rows, until few are staged for two bands. */
enum { BAND_PIXELS = 192, MOST_BAND_PIXELS = 576, SMALL_BAND_BYTES = 10 << 10, BAND_OVERLAPS = 3 };
/* A depthwise kernel cannot be cancelled, so larger windows go to the GEMM kernel, which can. */
enum { MOST_DEPTHWISE_TAPS = 1024 };

typedef struct {
  ec_product product;
  ec_window z; /* the images of a rows node are the planes of a 3-D output */
  ec_band band;
  int32_t band_rows;
  int32_t *pixels, *taps;
  ec_dynamic_range *ranges; /* NULL, or one for each image */
} convolution;

static void begin(const ec_node *node) {
  const convolution *c = node->state;
  ec_product_refresh(&c->product, 0);
  if (c->ranges)
    ec_measure_images(node, node->inputs[0], c->product.layer.is_asymmetric, c->ranges);
}

static void run_pointwise(const ec_node *node, const ec_slice *s) {
  const convolution *c = node->state;
  const ec_rows *r = &node->rows;
  ec_row_args args = {.in = (const uint8_t *)s->in + (s->row - s->in_row) * r->in_row_bytes,
                      .out = (uint8_t *)s->out + s->channel * c->product.out_size,
                      .in_stride = c->product.depth,
                      .out_stride = r->channels,
                      .rows = (size_t)(s->row_end - s->row) * r->x.out,
                      .channel = s->channel,
                      .channel_end = s->channel_end,
                      .range = c->ranges ? &c->ranges[s->image] : NULL,
                      .scratch = s->scratch};
  ec_multiply_rows(&c->product, &args);
}

static void stage_planes(const ec_node *node, ec_staged to, ec_slice s, int32_t row, int32_t rows) {
  const convolution *c = node->state;
  const ec_window *z = &c->z;
  size_t plane_bytes = node->rows.y.in * node->rows.in_row_bytes;
  const uint8_t *volume = (uint8_t *)node->inputs[0]->data + s.image / z->out * z->in * plane_bytes;
  for (int32_t i = 0; i < z->size; i++, to.operands += c->band.plane_bytes) {
    int32_t plane = s.image % z->out * z->stride - z->pad + i * z->dilation;
    s.in = plane >= 0 && plane < z->in ? volume + plane * plane_bytes : NULL;
    ec_stage_band(&c->product, &c->band, &to, &s, row, rows);
  }
}

static void run_windows(const ec_node *node, const ec_slice *s) {
  const convolution *c = node->state;
  const ec_rows *r = &node->rows;
  ec_staged staged = {s->scratch, c->band.part_bytes, c->ranges ? &c->ranges[s->image] : NULL, 0};
  ec_gemm_args args = {.taps = c->taps,
                       .channel = s->channel,
                       .channel_end = s->channel_end,
                       .out = (uint8_t *)s->out + s->channel * c->product.out_size,
                       .out_stride = r->channels * c->product.out_size};
  for (int32_t row = s->row, rows; row < s->row_end && !ec_is_cancelled(node); row += rows) {
    rows = EC_MIN(c->band_rows, s->row_end - row);
    if (c->z.size) {
      stage_planes(node, staged, *s, row, rows);
    } else {
      ec_stage_band(&c->product, &c->band, &staged, s, row, rows);
    }
    for (size_t done = 0, count = (size_t)rows * r->x.out; done < count; done += args.pixel_count) {
      args.pixels = c->pixels + done;
      args.pixel_count = ec_product_batch(&c->product, count - done);
      ec_product_run(&c->product, &staged, &args);
      args.out = (uint8_t *)args.out + args.pixel_count * args.out_stride;
    }
  }
}

static void list_offsets(const ec_rows *r, convolution *c) {
  size_t pixel_bytes = c->band.channels * c->product.packed->operand_size;
  size_t columns = EC_MAX(c->product.taps / EC_MAX(c->z.size, 1) / r->y.size, 1);
  for (size_t t = 0; t < c->product.taps; t++) {
    size_t line = t / columns;
    c->taps[t] = (int32_t)(line / r->y.size * c->band.plane_bytes +
                           line % r->y.size * r->y.dilation * c->band.row_bytes +
                           t % columns * r->x.dilation * pixel_bytes);
  }
  int32_t *pixel = c->pixels;
  for (size_t y = 0; y < (size_t)c->band_rows; y++) {
    for (size_t x = 0; x < (size_t)r->x.out; x++) {
      *pixel++ = (int32_t)(y * r->y.stride * c->band.row_bytes + x * r->x.stride * pixel_bytes);
    }
  }
}

static ec_status plan_bands(ec_node *node, convolution *c) {
  ec_rows *r = &node->rows;
  int64_t reach = ec_window_reach(&r->y);
  size_t pixel_bytes = ec_size_mul(r->in_row_bytes, r->y.stride) / r->x.out + 1;
  int64_t pixels = EC_CLAMP(SMALL_BAND_BYTES / pixel_bytes, BAND_PIXELS, MOST_BAND_PIXELS);
  int64_t rows =
      EC_MAX(EC_DIV_UP(pixels, r->x.out), BAND_OVERLAPS * (reach - r->y.stride) / r->y.stride);
  c->band_rows = (int32_t)EC_MIN(rows, r->y.out);
  EC_TRY(ec_plan_band(node, &c->product, EC_MAX(c->z.size, 1), c->band_rows, r->x.out, &c->band));
  EC_ALLOCATED(c->pixels = ec_node_alloc(node, (size_t)c->band_rows * r->x.out, sizeof(int32_t)));
  EC_ALLOCATED(c->taps = ec_node_alloc(node, c->product.taps, sizeof(int32_t)));
  list_offsets(r, c);
  r->pads_with_zero = true;
  r->run = run_windows;
  return EDGECONV_OK;
}

static ec_product describe_product(const ec_rows *r, const ec_convolution *given, ec_form form) {
  size_t groups = form == EC_FORM_DEPTHWISE ? 1 : given->groups;
  size_t taps = (size_t)EC_MAX(given->z.size, 1) * r->y.size * r->x.size;
  size_t depth = given->in_channels / given->groups, channels = r->channels;
  /* Where a row of the window is one run of memory, it is one tap. */
  size_t joined = given->groups == 1 && r->x.dilation == 1 ? r->x.size : 1;
  bool is_last = given->layer.channel_axis != 0;
  return (ec_product){.layer = given->layer,
                      .form = form,
                      .groups = groups,
                      .channels = channels / groups,
                      .taps = taps / joined,
                      .depth = depth * joined,
                      .order = {.channel_stride = is_last ? 1 : taps * depth,
                                .depth_stride = is_last ? channels : 1},
                      .pixels = (size_t)r->y.out * r->x.out};
}

static bool is_pointwise(const ec_window *w) { return w->size <= 1 && w->stride <= 1; }

/* Sound and text come as images of one row. As one column they get threads and strips. */
static void turn(ec_rows *r) {
  ec_window along = r->x;
  r->x = r->y, r->y = along;
  r->in_row_bytes /= along.in, r->out_row_bytes /= along.out;
  r->is_turned = true;
}

static ec_status plan_product(ec_node *node, const ec_convolution *given, ec_form form) {
  ec_rows *r = &node->rows;
  convolution *c = node->state = ec_node_alloc(node, 1, sizeof *c);
  EC_ALLOCATED(c);
  ec_product *p = &c->product;
  *p = describe_product(r, given, form);
  c->z = given->z;
  if (r->y.in == 1 && r->y.size == 1 && r->x.out > 1 && !c->z.size) turn(r);
  EC_TRY(ec_product_create(node, p));
  if (p->format == EC_FORMAT_DYNAMIC && !given->has_row_ranges) {
    EC_ALLOCATED(c->ranges = ec_node_alloc(node, r->images, sizeof *c->ranges));
  }
  if (c->ranges || c->z.size || !ec_layer_is_constant(&p->layer)) r->begin = begin;
  ec_describe_weights(p, r);
  if (given->groups > 1) return plan_bands(node, c);
  r->channel_step = (int32_t)p->packed->kernel->channels;
  if (!is_pointwise(&c->z) || !is_pointwise(&r->y) || !is_pointwise(&r->x)) {
    return plan_bands(node, c);
  }
  ec_reserve_rows(node, p, p->pixels);
  r->wants_flip = ec_only_flips(p);
  r->run = run_pointwise;
  return EDGECONV_OK;
}

ec_status ec_plan_convolution(ec_node *node, const ec_convolution *c) {
  const ec_layer *l = &c->layer;
  EC_TRY(ec_check_layer(l));
  if (!l->output->count) return EDGECONV_OK;
  int32_t channels = ec_dim(l->weights, l->channel_axis);
  size_t size = ec_type_size(l->input->type), per_output = l->weights->count / channels;
  node->rows = (ec_rows){.images = c->images * EC_MAX(c->z.out, 1),
                         .channels = channels,
                         .y = c->y,
                         .x = c->x,
                         .in_row_bytes = size * c->x.in * c->in_channels,
                         .out_row_bytes = size * c->x.out * channels};
  node->macs = (uint64_t)l->output->count * per_output;
  if (size == 1) ec_offer_flip(node, &node->rows.out_flip, 1);
  if (ec_suits_blocks(c)) return ec_plan_blocks(node, c);
  const ec_winograd_kernel *winograd = ec_choose_winograd(node, c);
  if (winograd) return ec_plan_winograd(node, c, winograd);
  bool is_depthwise = l->channel_axis == 3 && channels == c->groups &&
                      per_output <= MOST_DEPTHWISE_TAPS && l->weights->type != EC_INT16;
  ec_format format = ec_layer_format(l);
  if (is_depthwise && (format == EC_FORMAT_FLOAT || format == EC_FORMAT_BYTES)) {
    return ec_plan_depthwise(node, l);
  }
  return plan_product(node, c, is_depthwise && channels > 1 ? EC_FORM_DEPTHWISE : EC_FORM_MATRIX);
}
