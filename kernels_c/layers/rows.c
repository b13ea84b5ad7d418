/* Products whose pixels are the rows of a matrix. */
#include "layers/product.h"

bool ec_only_flips(const ec_product *p) {
  const ec_packed *k = p->packed;
  return p->format == EC_FORMAT_BYTES && k->operand_size == 1 && k->flip &&
         p->depth == k->padded_depth;
}

static bool reads_in_place(const ec_product *p) {
  return p->node->rows.in_flip || (p->packed->is_verbatim && p->depth == p->packed->padded_depth);
}

static size_t staged_bytes(const ec_product *p, size_t rows, size_t *part_bytes) {
  size_t row_bytes = p->depth * p->packed->operand_size;
  return ec_staged_bytes(p, ec_size_mul(EC_MIN(rows, ec_largest_batch(p)), row_bytes), part_bytes);
}

void ec_reserve_rows(ec_node *node, const ec_product *p, size_t rows) {
  /* Whether int16 is read in place depends on the weights, which may change. */
  if (reads_in_place(p) && p->format != EC_FORMAT_WORDS) return;
  size_t part_bytes, bytes = staged_bytes(p, rows, &part_bytes);
  node->scratch_bytes = EC_MAX(node->scratch_bytes, bytes);
}

/* `ranges` has room for one for each row, if they need their own. */
static void stage_rows(const ec_product *p, ec_staged to, const uint8_t *in, size_t stride,
                       size_t rows, ec_dynamic_range *ranges) {
  if (!p->depth) memset(to.operands, 0, EC_STAGE_SLACK); /* a NaN times zero is not zero */
  if (stride == p->depth && !to.range_step) {
    ec_stage(p, &to, 0, in, rows * p->depth);
    return;
  }
  for (size_t i = 0; i < rows; i++, in += stride * p->in_size) {
    if (to.range_step) {
      ranges[i] = ec_measure_range(p->node, (const float *)in, p->depth, p->layer.is_asymmetric);
      to.ranges = &ranges[i];
    }
    ec_stage(p, &to, i * p->depth, in, p->depth);
  }
}

void ec_multiply_rows(const ec_product *p, const ec_row_args *r) {
  bool in_place = reads_in_place(p), measures = p->format == EC_FORMAT_DYNAMIC && !r->range;
  size_t stride = (in_place ? r->in_stride : p->depth) * p->packed->operand_size;
  int32_t pixels[EC_MAX_PIXELS], tap = 0, most = (int32_t)EC_MIN(r->rows, ec_largest_batch(p));
  for (int32_t i = 0; i < most; i++) pixels[i] = i * (int32_t)stride;
  ec_dynamic_range ranges[EC_MAX_PIXELS];
  ec_staged staged = {r->scratch, 0, measures ? ranges : r->range, measures};
  if (p->format == EC_FORMAT_WORDS) staged_bytes(p, r->rows, &staged.part_bytes);
  ec_gemm_args args; /* clearing it would take as long as a small layer's other overhead */
  args.pixels = pixels, args.taps = &tap;
  args.channel = r->channel, args.channel_end = r->channel_end;
  args.out_stride = r->out_stride * p->out_size;
  for (size_t row = 0; row < r->rows; row += args.pixel_count) {
    const uint8_t *in = (const uint8_t *)r->in + row * r->in_stride * p->in_size;
    args.pixel_count = ec_product_batch(p, r->rows - row);
    if (in_place) {
      staged.operands = (uint8_t *)in;
    } else {
      stage_rows(p, staged, in, r->in_stride, args.pixel_count, ranges);
    }
    args.out = (uint8_t *)r->out + row * args.out_stride;
    ec_product_run(p, &staged, &args);
  }
}

ec_status ec_plan_matrix(ec_node *node, ec_product *p, ec_layer layer, size_t rows) {
  size_t depth = ec_dim(layer.weights, 1);
  *p = (ec_product){.layer = layer,
                    .groups = 1,
                    .channels = ec_dim(layer.weights, 0),
                    .taps = 1,
                    .depth = depth,
                    .order = {.channel_stride = depth, .depth_stride = 1},
                    .pixels = rows};
  EC_TRY(ec_check_layer(&layer));
  EC_TRY(ec_product_create(node, p));
  ec_reserve_rows(node, p, rows);
  return EDGECONV_OK;
}
