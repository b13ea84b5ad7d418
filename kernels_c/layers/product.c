/* Runs a product. Floats and bytes are finished by the GEMM kernel itself. In the other formats it
 * mostly leaves blocks of sums on the stack, which a vector kernel finishes while they are in
 * cache. */
#include "layers/product.h"

enum {
  /* A block's channels are a multiple of every kernel's, and more where there are few pixels. */
  BLOCK_CHANNELS = 64,
  MOST_BLOCK_CHANNELS = 512,
  BLOCK_PIXELS = 120, /* at most, in all planes together */
  USUAL_BLOCK_PIXELS = 96,
};

void ec_describe_weights(const ec_product *p, ec_rows *r) {
  const ec_packed *k = p->packed;
  size_t block_bytes = k->kernel->channels * k->channel_bytes;
  r->weight_bytes = p->groups * k->group_bytes;
  r->first_weights = (ec_span){k->weights, EC_MIN(r->weight_bytes, block_bytes)};
}

/* The sum of each pixel's operands. */
static void sum_pixels(const ec_packed *k, ec_gemm_args args, int32_t *sums) {
  static const int32_t zeros[EC_CHANNEL_PAD];
  static const ec_epilogue plain = {.bias = zeros, .mode = EC_STORE_SUMS};
  args.weights = k->ones;
  args.channel = 0;
  args.channel_end = 1;
  args.out = sums;
  args.out_stride = sizeof *sums;
  args.epilogue = &plain;
  k->run(&args);
}

static inline const uint8_t *weights_of(const ec_product *p, size_t group, size_t channel) {
  const ec_packed *k = p->packed;
  return k->weights + group * k->group_bytes + (channel - group * p->channels) * k->channel_bytes;
}

/* For channels within one group. */
static inline void multiply(const ec_product *p, size_t group, ec_gemm_args *args) {
  const ec_packed *k = p->packed;
  int32_t sums[EC_MAX_PIXELS];
  args->weights = weights_of(p, group, args->channel);
  if (k->excess) {
    sum_pixels(k, *args, sums);
    for (size_t i = 0; i < args->pixel_count; i++) sums[i] *= k->excess;
    args->pixel_bias = sums;
  }
  k->run(args);
  args->pixel_bias = NULL;
}

/* For all of a thread's channels within one group. It then takes the same ones of the next group,
 * or goes on to the next layer. */
static inline void multiply_all(const ec_product *p, size_t group, ec_gemm_args *args) {
  ec_span next = p->node->rows.next_weights;
  if (group + 1 < p->groups) {
    size_t channels = EC_MIN(p->packed->kernel->channels, args->channel_end - args->channel);
    next = (ec_span){weights_of(p, group, args->channel) + p->packed->group_bytes,
                     channels * p->packed->channel_bytes};
  }
  args->next_weights = next.data ? &next : NULL;
  multiply(p, group, args);
  args->next_weights = NULL;
}

/* The 128 in the parts of int16 weights meets every input. */
static void find_row_terms(const ec_product *p, const ec_staged *staged, ec_gemm_args args,
                           double *terms) {
  int32_t high[BLOCK_PIXELS], low[BLOCK_PIXELS];
  sum_pixels(p->packed, args, high);
  args.in = (const uint8_t *)args.in + staged->part_bytes;
  sum_pixels(p->packed, args, low);
  double offset = (128.0 - 257 * p->packed->operand_zero) * (double)(p->taps * p->depth);
  for (size_t i = 0; i < args.pixel_count; i++)
    terms[i] = 128 * (256.0 * high[i] + low[i] + offset);
}

static void finish_words(const ec_product *p, const ec_staged *staged, const ec_gemm_args *args,
                         const ec_sums *sums) {
  const ec_packed *k = p->packed;
  double row_terms[BLOCK_PIXELS], totals[MOST_BLOCK_CHANNELS];
  ec_word_sums w = {.planes = k->input_parts * k->weight_parts,
                    .plane_stride = sums->rows * sums->stride,
                    .factors = {k->input_parts == 2 ? 256 : 1, 1},
                    .channel_terms = k->channel_terms,
                    .rounding = &k->finish.words};
  if (k->weight_parts == 2) {
    memcpy(w.factors, (double[]){65536, 256, 256, 1}, sizeof w.factors);
    find_row_terms(p, staged, *args, row_terms);
    w.row_terms = row_terms;
  }
  if (!p->layer.output || w.rounding->mode != EC_KEEP_TOTALS) {
    p->node->kernels->vector->finish_words(&w, sums);
    return;
  }
  for (size_t m = 0; m < sums->rows; m++) {
    ec_sums row = {(const int32_t *)sums->sums + m * sums->stride,
                   1,
                   0,
                   sums->channel,
                   sums->count,
                   totals,
                   0};
    if (w.row_terms) w.row_terms = row_terms + m;
    p->node->kernels->vector->finish_words(&w, &row);
    ec_finish_sums(&k->finish, totals, row.channel, row.count,
                   (uint8_t *)sums->out + m * sums->out_stride);
  }
}

static ec_dynamic_sums dynamic_terms(const ec_product *p, const ec_staged *staged, size_t first) {
  const ec_packed *k = p->packed;
  return (ec_dynamic_sums){staged->ranges + first * staged->range_step,
                           staged->range_step,
                           k->weight_sums,
                           k->finish.scales,
                           p->layer.scales_last,
                           &k->finish.epilogue,
                           false};
}

/* `first` is the index of the block's first pixel among those that were staged. */
static void run_block(const ec_product *p, const ec_staged *staged, size_t group, size_t first,
                      const ec_gemm_args *args) {
  const ec_packed *k = p->packed;
  _Alignas(EC_ALIGNMENT) int32_t planes[BLOCK_PIXELS * BLOCK_CHANNELS];
  size_t count = args->channel_end - args->channel, stride = EC_ROUND_UP(count, EC_SUM_STEP);
  ec_gemm_args plane = *args;
  plane.out = planes;
  plane.out_stride = stride * sizeof *planes;
  for (int w = 0; w < k->weight_parts; w++) {
    plane.channel = args->channel + w * p->groups * p->channels;
    plane.channel_end = plane.channel + count;
    for (int i = 0; i < k->input_parts; i++) {
      plane.in = (const uint8_t *)args->in + i * staged->part_bytes;
      multiply(p, group + w * p->groups, &plane);
      plane.out = (int32_t *)plane.out + args->pixel_count * stride;
    }
  }
  ec_sums sums = {planes, args->pixel_count, stride,          args->channel,
                  count,  args->out,         args->out_stride};
  if (p->format == EC_FORMAT_WORDS) {
    finish_words(p, staged, args, &sums);
    return;
  }
  ec_dynamic_sums d = dynamic_terms(p, staged, first);
  p->node->kernels->vector->finish_dynamic(&d, &sums);
}

static __attribute__((noinline)) void run_blocks(const ec_product *p, const ec_staged *staged,
                                                 size_t group, const ec_gemm_args *args) {
  size_t most = BLOCK_PIXELS / (p->packed->input_parts * p->packed->weight_parts);
  size_t width =
      EC_CLAMP(most / args->pixel_count * BLOCK_CHANNELS, BLOCK_CHANNELS, MOST_BLOCK_CHANNELS);
  ec_gemm_args block = *args;
  for (size_t n = 0; n < args->channel_end - args->channel; n += width) {
    block.channel = args->channel + n;
    block.channel_end = EC_MIN(block.channel + width, args->channel_end);
    if (p->form == EC_FORM_DEPTHWISE) block.in = (const int16_t *)args->in + block.channel;
    for (size_t m = 0; m < args->pixel_count; m += block.pixel_count) {
      size_t left = args->pixel_count - m;
      block.pixel_count = left <= most ? left : most * USUAL_BLOCK_PIXELS / BLOCK_PIXELS;
      block.pixels = args->pixels + m;
      block.out = (uint8_t *)args->out + m * args->out_stride + n * p->out_size;
      run_block(p, staged, group, m, &block);
    }
  }
}

static inline void run_group(const ec_product *p, const ec_staged *staged, size_t group,
                             ec_gemm_args *args) {
  if (ec_is_cancelled(p->node)) return;
  if (p->format == EC_FORMAT_FLOAT || p->format == EC_FORMAT_BYTES) {
    multiply_all(p, group, args);
  } else if (p->format == EC_FORMAT_DYNAMIC && p->packed->kernel->finishes_dynamic &&
             !p->layer.scales_last) {
    ec_dynamic_sums d = dynamic_terms(p, staged, 0);
    args->dynamic = &d;
    multiply_all(p, group, args);
    args->dynamic = NULL;
  } else {
    run_blocks(p, staged, group, args);
  }
}

static void run_groups(const ec_product *p, const ec_staged *staged, ec_gemm_args args) {
  for (size_t end = args.channel_end, group = args.channel / p->channels; args.channel < end;
       group++) {
    args.channel_end = EC_MIN(end, (group + 1) * p->channels);
    run_group(p, staged, group, &args);
    args.in = (const uint8_t *)args.in + p->depth * p->packed->operand_size;
    args.out = (uint8_t *)args.out + (args.channel_end - args.channel) * p->out_size;
    args.channel = args.channel_end;
  }
}

void ec_product_run(const ec_product *p, const ec_staged *staged, ec_gemm_args *args) {
  const ec_packed *k = p->packed;
  args->in = staged->operands;
  args->tap_count = p->taps;
  args->depth = k->padded_depth;
  args->epilogue = p->node->rows.out_flip ? &k->flipped : &k->epilogue;
  args->extras = k->extras;
  args->pixel_bias = NULL;
  args->dynamic = NULL;
  args->next_weights = NULL;
  if (args->channel >= args->channel_end) return;
  p->groups == 1 ? run_group(p, staged, 0, args) : run_groups(p, staged, *args);
}
