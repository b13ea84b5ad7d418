/* Depthwise convolution, on the first of this CPU's kernels that takes the layer. */
#include "layers/convolve.h"

typedef struct {
  ec_finish finish;
  void *weights;
} packed_layer;

typedef struct {
  ec_layer layer;
  ec_depthwise_shape shape;
  const ec_depthwise_kernel *kernel;
  packed_layer *packed;
} depthwise;

/* `centred` has room for 8-bit weights less their zero point. */
static void pack(const depthwise *d, int16_t *restrict centred) {
  const ec_tensor *w = d->layer.weights;
  const uint8_t *stored = w->data;
  int flip = w->type == EC_INT8 ? 0x80 : 0, zero = w->quant.zero_point + flip;
  size_t count = w->type == EC_FLOAT32 ? 0 : w->count;
  for (size_t i = 0; i < count; i++) centred[i] = (int16_t)((stored[i] ^ flip) - zero);
  ec_load_bias(&d->packed->finish, &d->layer);
  ec_settle_dead_channels(&d->packed->finish, &d->layer);
  d->kernel->pack(&d->shape, count ? centred : w->data, &d->packed->finish.epilogue,
                  d->packed->weights);
}

static ec_status make_packed(void *state, ec_owner owner, void **result) {
  depthwise *d = state;
  EC_ALLOCATED(d->packed = *result = ec_own(owner, 1, sizeof *d->packed));
  EC_TRY(ec_plan_finish(&d->layer, d->shape.channels, owner, &d->packed->finish));
  EC_ALLOCATED(d->packed->weights = ec_own(owner, d->kernel->packed_bytes(&d->shape), 1));
  if (!ec_layer_is_constant(&d->layer)) return EDGECONV_OK;
  void *temporary = NULL;
  int16_t *centred = ec_alloc(owner.memory, &temporary, d->layer.weights->count, sizeof *centred);
  EC_ALLOCATED(centred);
  pack(d, centred);
  ec_free_list(owner.memory, &temporary);
  return EDGECONV_OK;
}

static void pack_again(const ec_node *node) {
  const depthwise *d = node->state;
  memset(d->packed->weights, 0, node->rows.weight_bytes);
  pack(d, ec_scratch(node, 0));
}

static void run(const ec_node *node, const ec_slice *s) {
  const depthwise *d = node->state;
  const ec_rows *r = &node->rows;
  ec_depthwise_shape shape = d->shape;
  shape.in_width = r->x.in; /* a PAD may have been absorbed since prepare */
  ec_epilogue epilogue = d->packed->finish.epilogue;
  epilogue.flip ^= r->out_flip;
  d->kernel->run(&(ec_depthwise_args){.shape = &shape,
                                      .in = s->in,
                                      .in_rows = r->y.in - s->in_row,
                                      .top = s->row * r->y.stride - r->y.pad - s->in_row,
                                      .pad_left = r->x.pad,
                                      .out = s->out,
                                      .out_rows = s->row_end - s->row,
                                      .weights = d->packed->weights,
                                      .scratch = s->scratch,
                                      .epilogue = &epilogue});
}

static ec_depthwise_shape shape_of(const ec_rows *r, const ec_layer *l) {
  uint8_t flip = l->input->type == EC_UINT8 ? 0x80 : 0;
  int32_t middle = flip - l->weights->quant.zero_point;
  return (ec_depthwise_shape){.channels = r->channels,
                              .in_width = r->x.in,
                              .out_width = r->x.out,
                              .height = r->y.size,
                              .width = r->x.size,
                              .stride_y = r->y.stride,
                              .stride_x = r->x.stride,
                              .dilation_y = r->y.dilation,
                              .dilation_x = r->x.dilation,
                              .in_flip = flip,
                              .in_zero = l->input->quant.zero_point - flip,
                              .weight_min = middle + INT8_MIN,
                              .weight_max = middle + INT8_MAX};
}

ec_status ec_plan_depthwise(ec_node *node, const ec_layer *layer) {
  const ec_kernels *kernels = node->kernels;
  ec_rows *r = &node->rows;
  depthwise *d = node->state = ec_node_alloc(node, 1, sizeof *d);
  EC_ALLOCATED(d);
  d->layer = *layer;
  d->shape = shape_of(r, layer);
  d->kernel = layer->input->type == EC_FLOAT32 ? kernels->depthwise_f32 : kernels->depthwise_i8;
  uint64_t layout = 0; /* a product's is never this small */
  const ec_half_kernels *halves = ec_layer_halves(node, layer);
  if (halves && halves->depthwise->fits(&d->shape)) d->kernel = halves->depthwise, layout = 0x80;
  for (; !d->kernel->fits(&d->shape); layout++) d->kernel = d->kernel->fallback;
  void *packed;
  EC_TRY(ec_pack_once(node, layer, layout, make_packed, d, &packed));
  d->packed = packed;
  node->kernel_name = d->kernel->name;
  node->scratch_bytes = d->kernel->scratch_bytes(&d->shape);
  r->weight_bytes = d->kernel->packed_bytes(&d->shape);
  r->pads_with_zero = true;
  r->run = run;
  if (!ec_layer_is_constant(layer)) {
    r->begin = pack_again;
    node->scratch_bytes = EC_MAX(node->scratch_bytes, layer->weights->count * sizeof(int16_t));
  }
  return EDGECONV_OK;
}
