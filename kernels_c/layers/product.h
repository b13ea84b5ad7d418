/* A layer's weights, packed for one of this CPU's GEMM kernels, and their product with pixels in
 * any format. Convolutions, dense layers and matmuls differ only in how they find the pixels. */
#pragma once

#include "layers/dynamic_range.h"
#include "layers/finish.h"

/* The most pixels in one call of ec_product_run(): enough to pay for reading the weights, and few
 * enough to stay in cache. Deeper ones go half as many at a time. Two thirds of either number make
 * whole tiles for every kernel. */
enum { EC_MAX_PIXELS = 288, EC_SHALLOW_BYTES = 1024 };
/* Kernels read up to this many bytes past the last staged operand, and multiply them by zero. */
enum { EC_STAGE_SLACK = 64 };

typedef enum {
  EC_FORM_MATRIX,
  EC_FORM_WINOGRAD,  /* 3x3 filters, as a group for each point; it gives plain sums */
  EC_FORM_DEPTHWISE, /* each channel reads its own operand; for what depthwise kernels lack */
} ec_form;

/* Weight k of channel n, counted through all groups, is element
 * n / run * run_stride + n % run * channel_stride + k * depth_stride. A run of 0 never ends. */
typedef struct {
  size_t channel_stride, depth_stride, run, run_stride;
} ec_weight_order;

/* It depends on no input shape, and does not change unless the weights do. */
typedef struct {
  const ec_gemm_kernel *kernel;
  void (*run)(const ec_gemm_args *args); /* the kernel's, or its for_full_range's */
  size_t operand_size, padded_depth, channel_bytes, group_bytes;
  uint8_t flip;         /* for the kernel's stage() */
  int32_t operand_zero; /* the input's zero point as an operand */
  float operand_scale;  /* for the kernel's narrow(): it leaves room for Winograd's transform */
  bool is_verbatim;     /* stored inputs are operands as they are */
  /* An int16 that a kernel cannot take is 256 * high + low + 128, with both parts in int8. The low
   * parts of weights are groups that follow those of the high parts. */
  int input_parts, weight_parts;

  uint8_t *weights;
  int32_t *weight_sums;
  double *channel_terms; /* see ec_word_sums */
  /* Weights less their zero point may not fit a byte. Then all are packed `excess` too low, and a
   * product with a column of ones makes up for it. */
  int32_t excess;
  uint8_t *ones;
  ec_extra_steps *extras; /* only for a kernel of small weights */

  ec_epilogue epilogue; /* the kernel's: that of `finish`, or one that stores sums */
  ec_epilogue flipped;  /* the same, for ec_rows.out_flip */
  ec_finish finish;
} ec_packed;

typedef struct {
  /* The caller sets these, having checked the layer. */
  ec_layer layer;
  ec_form form;
  size_t groups, channels; /* output channels in each group */
  size_t taps, depth;      /* each channel has taps * depth weights; depth may be 0 */
  ec_weight_order order;
  size_t pixels; /* how many it mostly multiplies at a time */

  const ec_node *node;
  ec_format format;
  size_t in_size, out_size; /* of an element */
  ec_packed *packed;
} ec_product;

/* Gets the packed weights, which hold nothing yet if the layer is not constant. Sets
 * node->kernel_name. */
ec_status ec_product_create(ec_node *node, ec_product *p);
/* Tells the runtime about the packed weights of a rows node. */
void ec_describe_weights(const ec_product *p, ec_rows *r);
/* Packs a layer that is not constant, from this element of its weights on. Allocates nothing. */
void ec_product_refresh(const ec_product *p, size_t first);

/* Inputs that have been made ready for the kernel. */
typedef struct {
  uint8_t *operands;
  size_t part_bytes; /* from the high parts to the low ones */
  /* For EC_FORMAT_DYNAMIC. Staging uses the first. */
  const ec_dynamic_range *ranges;
  size_t range_step;
} ec_staged;

/* The room for so many bytes of operands in each part; and how far apart the parts then lie. */
size_t ec_staged_bytes(const ec_product *p, size_t bytes, size_t *part_bytes);
/* Turns stored elements into operands from index `at` on; and writes some that stand for zero. */
void ec_stage(const ec_product *p, const ec_staged *to, size_t at, const void *in, size_t count);
void ec_stage_zeros(const ec_product *p, const ec_staged *to, size_t at, size_t count);

/* The most pixels that a call should take, and how many of `left` the next one should. */
static inline size_t ec_largest_batch(const ec_product *p) {
  return p->packed->channel_bytes <= EC_SHALLOW_BYTES ? EC_MAX_PIXELS : EC_MAX_PIXELS / 2;
}

static inline size_t ec_product_batch(const ec_product *p, size_t left) {
  return left <= ec_largest_batch(p) ? left : ec_largest_batch(p) / 3 * 2;
}

/* The caller has set pixels, taps, pixel_count, channel, channel_end, out and out_stride, which
 * stay. The first group in that range reads the operands at their start, and each other one `depth`
 * further on. */
void ec_product_run(const ec_product *p, const ec_staged *staged, ec_gemm_args *args);

/* For a product of one tap, whose pixels are plain rows of a matrix. */
typedef struct {
  const void *in;
  void *out;                    /* at `channel` */
  size_t in_stride, out_stride; /* in elements */
  size_t rows, channel, channel_end;
  const ec_dynamic_range *range; /* or NULL, for one of each row's own */
  void *scratch;
} ec_row_args;

/* Whether staging does no more to its rows than flip the top bit of each byte. */
bool ec_only_flips(const ec_product *p);
/* Makes room for up to so many rows at the start of scratch, which all of a node's products share.
 * It comes before any ec_add_scratch(). */
void ec_reserve_rows(ec_node *node, const ec_product *p, size_t rows);
/* Runs on the calling thread, and several may run one product. The channels lie in one group. */
void ec_multiply_rows(const ec_product *p, const ec_row_args *args);

/* Checks, creates and reserves a product with weights of shape [channels, depth]. */
ec_status ec_plan_matrix(ec_node *node, ec_product *p, ec_layer layer, size_t rows);
/* All of its channels, to dense rows. */
static inline void ec_multiply_matrix(const ec_product *p, const void *in, size_t in_stride,
                                      size_t rows, void *out, void *scratch) {
  ec_multiply_rows(
      p, &(ec_row_args){in, out, in_stride, p->channels, rows, 0, p->channels, NULL, scratch});
}
