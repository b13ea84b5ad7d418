/* 3x3 convolution at stride 1 by Winograd's method; see micro/winograd.h. */
#include "layers/convolve.h"

enum {
  /* Tiles go through the GEMM kernel this many at a time, or the rest of a band if it is little
     more. */
  USUAL_TILES = 24,
  MOST_TILES = 36,
  BAND_PIXELS = 384,
  CACHE_LINE = 64,
};

typedef struct {
  ec_product product; /* a group for each point */
  const ec_winograd_kernel *kernel;
  ec_band band;
  int32_t columns, band_rows; /* in tiles */
  ec_tiles spread, sums;
  size_t spread_offset, sums_offset, spare_offset; /* in scratch, after the band */
  int32_t pixels[MOST_TILES];
} winograd;

/* Where the pixels go of the tile that starts at output (top, left). */
static void list_outputs(const ec_node *node, const ec_slice *s, int32_t top, int32_t left,
                         uint8_t **outs) {
  const winograd *w = node->state;
  const ec_rows *r = &node->rows;
  size_t size = w->product.in_size, pixel_bytes = r->channels * size;
  int32_t side = w->kernel->side, width = EC_MIN(side, r->x.out - left);
  uint8_t *spare = (uint8_t *)s->scratch + w->spare_offset;
  uint8_t *first = (uint8_t *)s->out + left * pixel_bytes + s->channel * size;
  for (int32_t y = top; y < top + side; y++) {
    int32_t x = 0;
    if (y >= s->row && y < s->row_end) {
      for (; x < width; x++) *outs++ = first + (y - s->row) * r->out_row_bytes + x * pixel_bytes;
    }
    for (; x < side; x++) *outs++ = spare;
  }
}

static void multiply_points(const winograd *w, const ec_slice *s, const ec_tiles *in,
                            const ec_tiles *sums) {
  const ec_product *p = &w->product;
  ec_gemm_args args = {.pixels = w->pixels,
                       .taps = w->pixels,
                       .pixel_count = in->count,
                       .out_stride = sums->tile_bytes};
  for (size_t i = 0; i < p->groups; i++) {
    args.channel = i * p->channels + s->channel;
    args.channel_end = args.channel + sums->channels;
    args.out = sums->values + i * sums->point_bytes;
    ec_product_run(p, &(ec_staged){.operands = in->values + i * in->point_bytes}, &args);
  }
}

/* Tiles [first, first + count) of the band whose first output row is `row`. */
static void run_tiles(const ec_node *node, const ec_slice *s, int32_t row, size_t first,
                      size_t count) {
  const winograd *w = node->state;
  const ec_product *p = &w->product;
  const uint8_t *corners[MOST_TILES];
  uint8_t *outs[EC_WINOGRAD_MOST_SIDE * EC_WINOGRAD_MOST_SIDE * MOST_TILES], *scratch = s->scratch;
  int32_t side = w->kernel->side;
  int32_t y = (int32_t)(first / w->columns * side), x = (int32_t)(first % w->columns * side);
  for (size_t t = 0; t < count; t++) {
    corners[t] = scratch + y * w->band.row_bytes + x * p->depth * p->packed->operand_size;
    list_outputs(node, s, row + y, x, outs + t * side * side);
    if ((x += side) >= node->rows.x.out) x = 0, y += side;
  }
  ec_tiles in = w->spread, sums = w->sums;
  in.count = sums.count = count;
  in.values = scratch + w->spread_offset, sums.values = scratch + w->sums_offset;
  sums.channels = s->channel_end - s->channel;
  w->kernel->spread(corners, w->band.row_bytes, &in);
  multiply_points(w, s, &in, &sums);
  ec_epilogue epilogue = p->packed->finish.epilogue;
  epilogue.bias = (const float *)epilogue.bias + s->channel; /* only floats split channels */
  epilogue.flip ^= node->rows.out_flip;
  w->kernel->gather(&sums, outs, &epilogue);
}

/* Tiles lie on one grid whatever the slice, so that threads and strips leave float results alone.
 */
static void run(const ec_node *node, const ec_slice *s) {
  const winograd *w = node->state;
  int32_t side = w->kernel->side;
  for (int32_t row = s->row - s->row % side, rows; row < s->row_end; row += side * rows) {
    rows = EC_MIN(w->band_rows, EC_DIV_UP(s->row_end - row, side));
    ec_stage_band(&w->product, &w->band, &(ec_staged){.operands = s->scratch}, s, row, side * rows);
    for (size_t done = 0, total = (size_t)rows * w->columns, count; done < total; done += count) {
      count = total - done <= MOST_TILES ? total - done : USUAL_TILES;
      run_tiles(node, s, row, done, count);
    }
  }
}

/* The extra cache lines keep a power of two from putting all points, or tiles, in a few sets. */
static ec_tiles lay_out_tiles(size_t points, size_t channels, size_t size) {
  size_t point_bytes = channels * size + (channels * size % (8 * CACHE_LINE) ? 0 : CACHE_LINE);
  return (ec_tiles){.channels = channels,
                    .tile_bytes = points * point_bytes + CACHE_LINE,
                    .point_bytes = point_bytes};
}

static ec_status plan_scratch(ec_node *node, winograd *w) {
  const ec_product *p = &w->product;
  int32_t side = w->kernel->side;
  w->columns = EC_DIV_UP(node->rows.x.out, side);
  w->band_rows =
      EC_MIN(EC_DIV_UP(BAND_PIXELS / (side * side), w->columns), EC_DIV_UP(node->rows.y.out, side));
  EC_TRY(ec_plan_band(node, p, 1, side * w->band_rows, side * w->columns, &w->band));
  w->spread = lay_out_tiles(p->groups, p->depth, p->packed->operand_size);
  w->sums = lay_out_tiles(p->groups, p->channels, 4);
  size_t tiles = EC_MIN(MOST_TILES, (size_t)w->band_rows * w->columns);
  w->spread_offset = ec_add_scratch(node, tiles, w->spread.tile_bytes);
  w->sums_offset = ec_add_scratch(node, tiles, w->sums.tile_bytes);
  w->spare_offset = ec_add_scratch(node, p->channels, 4);
  for (size_t t = 0; t < MOST_TILES; t++) w->pixels[t] = (int32_t)(t * w->spread.tile_bytes);
  return EDGECONV_OK;
}

ec_status ec_plan_winograd(ec_node *node, const ec_convolution *c,
                           const ec_winograd_kernel *kernel) {
  winograd *w = node->state = ec_node_alloc(node, 1, sizeof *w);
  EC_ALLOCATED(w);
  ec_rows *r = &node->rows;
  ec_product *p = &w->product;
  w->kernel = kernel;
  *p = (ec_product){.layer = c->layer,
                    .form = EC_FORM_WINOGRAD,
                    .groups = (kernel->side + 2) * (kernel->side + 2),
                    .channels = r->channels,
                    .taps = 1,
                    .depth = c->in_channels,
                    .order = {.channel_stride = 9 * c->in_channels, .depth_stride = 1}};
  EC_TRY(ec_product_create(node, p));
  EC_TRY(plan_scratch(node, w));
  node->kernel_name = kernel->name;
  ec_describe_weights(p, r);
  r->pads_with_zero = true;
  r->run = run;
  /* A part of a larger tile wastes much, and floats outside an output's window take part in its
   * rounding. */
  if (kernel->side > 2) r->row_step = kernel->side;
  if (p->format == EC_FORMAT_FLOAT && p->channels % p->packed->kernel->channels == 0) {
    r->channel_step = (int32_t)p->packed->kernel->channels;
  }
  return EDGECONV_OK;
}
