/* Picks a product's kernel and packs its weights. */
#include "layers/pack.h"

/* Up to here a layer waits for its weights, not for arithmetic. */
enum { FEW_PIXELS = 2 };
/* Up to this many, products of bytes cannot overflow an int32. */
enum { MOST_WORD_PRODUCTS = (1 << 17) - 1 };

static const ec_gemm_kernel *usual_kernel(const ec_product *p) {
  if (p->form == EC_FORM_DEPTHWISE) return &p->node->kernels->vector->depthwise_words;
  const ec_gemm_kernel *k = ec_layer_gemm(p->node, &p->layer);
  return p->form == EC_FORM_WINOGRAD && k->for_winograd ? k->for_winograd : k;
}

static bool has_few_pixels(const ec_product *p) {
  return p->form == EC_FORM_MATRIX && p->pixels <= FEW_PIXELS && usual_kernel(p)->for_few_pixels;
}

static int32_t zero_of(const ec_product *p, const ec_tensor *t) {
  return p->format == EC_FORMAT_BYTES && !p->layer.ignores_zeros ? t->quant.zero_point : 0;
}

/* From element `first` on. Of int16 weights, part 0 is the high bytes and part 1 the low ones. */
static ec_weight_source source_of(const ec_product *p, size_t first, int part) {
  const ec_tensor *t = p->layer.weights;
  size_t size = ec_type_size(t->type);
  bool is_unsigned = p->format == EC_FORMAT_BYTES && t->type == EC_UINT8;
  ec_weight_order o = p->order;
  return (ec_weight_source){
      .data = (const uint8_t *)t->data + first * size + (size == 2 && !part),
      .order = {o.channel_stride * size, o.depth_stride * size, o.run, o.run_stride * size},
      .flip = is_unsigned || part ? 0 : 0x80,
      .zero = (int16_t)(zero_of(p, t) + p->packed->excess + (is_unsigned ? 0 : 128))};
}

/* Returns whether it is one for small weights. */
static bool choose_kernel(const ec_product *p, ec_packed *k) {
  k->kernel = has_few_pixels(p) ? usual_kernel(p)->for_few_pixels : usual_kernel(p);
  if (!k->kernel->for_small_weights || p->format == EC_FORMAT_WORDS || p->groups != 1 ||
      !p->channels || p->order.depth_stride != 1 || !ec_layer_is_constant(&p->layer)) {
    return false;
  }
  ec_weight_source source = source_of(p, 0, 0);
  if (!ec_has_small_weights(p, k->kernel, &source)) return false;
  k->kernel = k->kernel->for_small_weights;
  return true;
}

static void plan_operands(const ec_product *p, ec_packed *k) {
  ec_operand operand = k->kernel->operand;
  k->run = k->kernel->run;
  k->operand_size = ec_operand_size(operand);
  k->operand_scale = p->form == EC_FORM_WINOGRAD ? 1.0f / EC_WINOGRAD_GROWTH : 1;
  k->padded_depth = EC_ROUND_UP(EC_MAX(p->depth, 1), k->kernel->depth_step);
  k->channel_bytes = ec_size_mul(ec_size_mul(p->taps, k->padded_depth), k->operand_size);
  k->group_bytes = ec_size_mul(EC_ROUND_UP(p->channels, k->kernel->channel_step), k->channel_bytes);
  int shift = (operand == EC_OPERAND_U8) - (p->layer.input->type == EC_UINT8);
  k->flip = shift ? 0x80 : 0;
  k->operand_zero = zero_of(p, p->layer.input) + shift * 128;
  k->is_verbatim = p->format != EC_FORMAT_WORDS && k->operand_size == p->in_size && !shift;
  k->input_parts = 1;
  k->weight_parts = p->layer.weights->type == EC_INT16 ? 2 : 1;
}

static ec_status create_ones(const ec_product *p, ec_packed *k, ec_owner owner) {
  size_t step = k->kernel->depth_step, width = k->kernel->channel_step;
  EC_ALLOCATED(k->ones = ec_own(owner, width, k->channel_bytes));
  for (size_t t = 0; t < p->taps; t++) {
    for (size_t i = 0; i < p->depth; i++) {
      size_t place = (t * k->padded_depth + i - i % step) * width + i % step;
      k->ones[place * k->operand_size] = 1;
    }
  }
  return EDGECONV_OK;
}

static bool is_direct(const ec_product *p) {
  return p->form == EC_FORM_MATRIX &&
         (p->format == EC_FORMAT_FLOAT || p->format == EC_FORMAT_BYTES);
}

static ec_status allocate(const ec_product *p, ec_packed *k, ec_owner owner) {
  size_t groups = k->weight_parts * p->groups, channels = ec_size_mul(p->groups, p->channels);
  size_t padded = ec_size_add(ec_size_mul(groups, p->channels), EC_CHANNEL_PAD);
  EC_TRY(ec_plan_finish(&p->layer, p->form == EC_FORM_WINOGRAD ? p->channels : channels, owner,
                        &k->finish));
  bool are_streamed = p->format == EC_FORMAT_DYNAMIC && p->layer.input->shape.rank < 4;
  EC_ALLOCATED(k->weights = ec_own_weights(owner, groups, k->group_bytes, are_streamed));
  if (p->format != EC_FORMAT_FLOAT) EC_ALLOCATED(k->weight_sums = ec_own(owner, padded, 4));
  if (p->format == EC_FORMAT_WORDS) EC_ALLOCATED(k->channel_terms = ec_own(owner, padded, 8));
  if (k->excess || k->weight_parts == 2) EC_TRY(create_ones(p, k, owner));
  k->epilogue = k->finish.epilogue;
  if (!is_direct(p)) {
    k->epilogue = (ec_epilogue){.min_f32 = -INFINITY, .max_f32 = INFINITY, .mode = EC_STORE_SUMS};
    EC_ALLOCATED(k->epilogue.bias = ec_own(owner, padded, 4));
  }
  k->flipped = k->epilogue;
  k->flipped.flip ^= 0x80;
  return EDGECONV_OK;
}

/* Whether no channel's sum can overflow an int32, whatever its int16 inputs. */
static bool takes_whole_words(const ec_product *p, const ec_weight_source *s) {
  if (p->packed->operand_size != 2 || p->packed->weight_parts != 1) return false;
  size_t count = p->taps * p->depth;
  for (size_t n = 0; count * 128 > UINT16_MAX && n < p->groups * p->channels; n++) {
    int32_t size = 0;
    for (size_t at = 0; at < count; at += EC_WEIGHT_RUN) {
      int16_t run[EC_WEIGHT_RUN] = {0};
      ec_read_weights(s, n, at, EC_MIN(EC_WEIGHT_RUN, count - at), run);
      for (size_t i = 0; i < EC_WEIGHT_RUN; i++) size += EC_MAX(run[i], -run[i]);
    }
    if (size > UINT16_MAX) return false;
  }
  return true;
}

static void plan_words(const ec_product *p, ec_packed *k, const ec_weight_source *s) {
  size_t channels = k->finish.channels;
  k->is_verbatim = takes_whole_words(p, s);
  k->input_parts = k->is_verbatim ? 1 : 2;
  for (size_t c = 0; c < channels; c++) {
    double sum = k->weight_sums[c];
    if (k->weight_parts == 2) sum = 256 * sum + k->weight_sums[channels + c];
    k->channel_terms[c] = k->is_verbatim ? 0 : 128 * sum;
  }
  double largest_product = k->weight_parts == 2 ? 0x1p30 : 0x1p22;
  ec_choose_word_rounding(&k->finish, largest_product * (double)(p->taps * p->depth));
}

/* What comes after the weights are laid out. The kernel's bias takes up the operands' zero. */
static void complete(const ec_product *p, ec_packed *k, const ec_weight_source *s) {
  ec_load_bias(&k->finish, &p->layer);
  if (p->format == EC_FORMAT_FLOAT) return;
  ec_settle_dead_channels(&k->finish, &p->layer);
  bool has_bias = p->format == EC_FORMAT_BYTES;
  int32_t *bias = (int32_t *)(has_bias ? k->finish.epilogue.bias : k->epilogue.bias);
  int32_t left_out = (int32_t)(p->taps * p->depth) * k->excess;
  for (size_t c = 0; c < k->weight_parts * k->finish.channels; c++) {
    bias[c] = (has_bias ? bias[c] : 0) - k->operand_zero * (k->weight_sums[c] + left_out);
  }
  if (p->format == EC_FORMAT_WORDS) plan_words(p, k, s);
  const ec_gemm_kernel *full = k->kernel->for_full_range;
  size_t bytes = k->weight_parts * p->groups * k->group_bytes;
  k->run = full && memchr(k->weights, 0x80, bytes) ? full->run : k->kernel->run;
}

static void pack(const ec_product *p, size_t first) {
  ec_packed *k = p->packed;
  ec_weight_source source;
  if (k->weight_sums) memset(k->weight_sums, 0, k->weight_parts * k->finish.channels * 4);
  for (int part = k->weight_parts; part-- > 0;) {
    source = source_of(p, first, part);
    p->form == EC_FORM_WINOGRAD ? ec_pack_winograd(p, &source) : ec_pack_plain(p, &source, part);
  }
  complete(p, k, &source);
}

static ec_status make_packed(void *product, ec_owner owner, void **result) {
  ec_product *p = product;
  ec_packed *k = p->packed = *result = ec_own(owner, 1, sizeof *k);
  EC_ALLOCATED(k);
  bool has_small_weights = choose_kernel(p, k);
  plan_operands(p, k);
  if (p->format == EC_FORMAT_BYTES && k->operand_size == 1 && !has_small_weights) {
    k->excess = (p->layer.weights->type == EC_UINT8 ? 128 : 0) - zero_of(p, p->layer.weights);
  }
  EC_TRY(allocate(p, k, owner));
  if (has_small_weights || k->kernel->operand == EC_OPERAND_F16) {
    ec_weight_source source = source_of(p, 0, 0);
    EC_TRY(has_small_weights ? ec_pack_small_weights(p, &source, owner)
                             : ec_pack_halves(p, &source, owner));
    complete(p, k, &source);
  } else if (ec_layer_is_constant(&p->layer)) {
    pack(p, 0);
  }
  return EDGECONV_OK;
}

ec_status ec_product_create(ec_node *node, ec_product *p) {
  p->node = node;
  p->format = ec_layer_format(&p->layer);
  p->in_size = ec_type_size(p->layer.input->type);
  bool gives_sums = !p->layer.output || p->form == EC_FORM_WINOGRAD;
  p->out_size = gives_sums ? ec_sum_size(p->format) : p->in_size;
  EC_SUPPORT(p->format != EC_FORMAT_WORDS || p->taps * p->depth <= MOST_WORD_PRODUCTS,
             "int16 sums of %zu products exceed the limit of %d", p->taps * p->depth,
             MOST_WORD_PRODUCTS);
  uint64_t layout =
      (uint64_t)p->groups << 8 | usual_kernel(p)->operand << 4 | p->form << 1 | has_few_pixels(p);
  void *packed;
  EC_TRY(ec_pack_once(node, &p->layer, layout, make_packed, p, &packed));
  p->packed = packed;
  node->kernel_name = p->packed->kernel->name;
  return EDGECONV_OK;
}

void ec_product_refresh(const ec_product *p, size_t first) {
  if (!ec_layer_is_constant(&p->layer)) pack(p, first);
}
