/* What an operator is, and what the runtime offers it.
 *
 * A file of operators defines `const ec_op ec_NAME_ops[]`, ending in {0}; the build finds it.
 * Prepare checks everything, sizes the outputs and says how the node runs. Eval checks only what
 * depends on data. The runtime adds the operator's name and place to every error message.
 */
#pragma once

#include "core/tensor.h"
#include "micro/kernels.h"

#define EC_MANY INT32_MAX
#define EC_OPTIONS2(type) (256 + EC_BuiltinOptions2_##type) /* from the format's second union */
#define EC_INPUT(i) (1u << (i))

static inline bool ec_has_input(uint32_t inputs, int index) {
  return index < 32 && inputs & EC_INPUT(index);
}

typedef struct {
  int code;                /* EC_OP_... */
  const char *custom_name; /* with EC_OP_CUSTOM */
  int max_version;
  int options; /* EC_BuiltinOptions_...; options of any other type read as defaults */
  /* The loader checks arity, and that the first min_inputs are present unless optional. */
  int min_inputs, max_inputs;
  uint32_t optional_inputs;
  int outputs; /* 0 means one; or a count, EC_MANY or EC_NO_OUTPUTS */
  /* Inputs whose values prepare reads. When one depends on data, the node is prepared in every
   * invoke, just before it runs, and its outputs are dynamic. */
  uint32_t value_inputs;
  /* Inputs of which only the shape is read. A node is run once, at prepare time, if all its other
   * inputs are constant and it has no side effects. */
  uint32_t shape_inputs;
  /* Inputs that may have no data until ec_pack_once() needs it, so that weights which the file
   * has in a shorter form are not kept expanded beside their packed copy. An operator that expands
   * constants has input 0 here, which puts off its folding until its output is fetched. */
  uint32_t lazy_inputs;
  uint32_t blockwise_inputs; /* those that may have a scale for each block */
  bool side_effects;
  bool sizes_by_eval; /* always; an operator with side effects may say so in prepare instead */
  size_t state_size;  /* node->state is that many zero bytes when prepare starts */
  ec_status (*prepare)(ec_node *node);
  ec_status (*eval)(ec_node *node); /* unless prepare sets map, rows or is_view */
} ec_op;

enum { EC_NO_OUTPUTS = -1 };

/* Computes count elements. a and b point into inputs 0 and 1 at the same position as out, except
 * that an input whose count differs from the output's is passed whole, and an absent one is NULL.
 * out may equal a or b. Runs on any thread. */
typedef void ec_map_fn(const ec_node *node, const void *a, const void *b, void *out, size_t count);

/* One axis of a sliding window: output i reads `size` inputs, `dilation` apart, from
 * i * stride - pad on. */
typedef struct {
  int32_t size, stride, dilation, pad;
  int32_t in, out; /* lengths */
} ec_window;

/* How many inputs lie between the ends of one window, these included. */
static inline int64_t ec_window_reach(const ec_window *w) {
  return (int64_t)(w->size - 1) * w->dilation + 1;
}

/* A part of one image's output, in NHWC. */
typedef struct {
  const void *in; /* input row in_row; only the rows that the window needs are there */
  void *out;      /* output row `row`, at channel 0 */
  int32_t image, in_row, row, row_end, channel, channel_end;
  void *scratch;
} ec_slice;

/* A node that computes any rows of its output from rows of input 0. The runtime spreads it over
 * threads and runs it strip by strip with its neighbours. */
typedef struct {
  /* If set, it is called once before an invoke's slices, and all inputs are whole from then on.
   * Otherwise the node reads only its slices and constants. */
  void (*begin)(const ec_node *node);
  void (*run)(const ec_node *node, const ec_slice *slice);
  int32_t images, channels;
  ec_window y, x;
  size_t in_row_bytes, out_row_bytes;
  int32_t channel_step; /* slices may start at multiples of this; 0 for whole pixels only */
  int32_t row_step;     /* if set, slices start at multiples of it, and end there or at y.out */
  bool pads_with_zero;  /* so a PAD before it can become part of y.pad and x.pad */
  bool is_turned;       /* an image one pixel high counts as one pixel wide, so y is its width */
  bool wants_flip;      /* it would read its bytes in place if their top bits were flipped */
  uint8_t in_flip, out_flip; /* 0x80 where the runtime has had that done; see ec_node.flippable */
  size_t weight_bytes;       /* read again for every slice, which counts against small strips */
  /* The weights that it waits for as it starts, if any; and the runtime gives it the next node's.
   */
  ec_span first_weights, next_weights;
} ec_rows;

struct ec_node {
  const ec_op *op;
  int version;
  int input_count, output_count, intermediate_count;
  ec_tensor **inputs; /* NULL where an optional one is left out */
  ec_tensor **outputs, **intermediates;
  ec_fb_table options;
  ec_fb_vector custom_options;
  const ec_kernels *kernels;
  void *state;

  /* Prepare may set these. A node whose outputs are all empty is not run. */
  ec_status (*eval)(ec_node *node); /* the operator's, at first */
  /* The costly rest of prepare, which is spared if a pattern absorbs the node. */
  ec_status (*equip)(ec_node *node);
  ec_map_fn *map;
  size_t map_period; /* if set, calls to map start and end at multiples of it, as in a bias add */
  ec_rows rows;
  bool is_view;         /* the output is input 0's bytes; no copy is made where possible */
  bool joins_inputs;    /* the output is the inputs' bytes end to end; likewise */
  bool updates_input;   /* the output is a changed copy of input 0, whose data may be the same */
  bool sized_by_eval;   /* eval, not prepare, calls ec_resize() on the outputs */
  size_t scratch_bytes; /* per thread, 64-byte aligned; see ec_scratch() */
  /* Bytes of its state, if any, in which flipping the top bits does the same to its 8-bit output.
   */
  uint8_t *flippable;
  size_t flippable_count;
  const char *kernel_name;
  uint64_t macs;

  /* The rest belongs to the runtime. */
  ec_context *context;
  ec_graph *graph;
  int index;
  ec_fb_table source;
  void *allocations;
  int packed_count;
  uint8_t *scratch;
  enum { EC_NODE_PLANNED, EC_NODE_FOLDED, EC_NODE_DEFERRED, EC_NODE_ABSORBED } mode;
  bool is_scheduled;
  ec_plan *plan;             /* the graph's own, or a segment */
  int step;                  /* of a deferred node, in the graph's own plan */
  bool takes_block;          /* input 0's becomes the output's */
  uint64_t stamp;            /* of a deferred node's inputs when it was last prepared, or 0 */
  ec_tensor **loaded_inputs; /* as the file has them; a pattern may give the node others */
  int loaded_input_count;
};

static inline ec_tensor *ec_optional_input(const ec_node *node, int index) {
  return index < node->input_count ? node->inputs[index] : NULL;
}

static inline void ec_offer_flip(ec_node *node, uint8_t *bytes, size_t count) {
  node->flippable = bytes, node->flippable_count = count;
}

/* Zeroed, 64-byte aligned, and freed when the node is next prepared. NULL sets the error. */
void *ec_node_alloc(ec_node *node, size_t count, size_t size);

static inline ec_owner ec_node_owner(ec_node *node) {
  return (ec_owner){&node->context->memory, &node->allocations, NULL};
}

/* Appends an aligned array to each thread's scratch, and returns its offset. */
size_t ec_add_scratch(ec_node *node, size_t count, size_t size);

/* For all threads together. */
size_t ec_node_scratch_bytes(const ec_node *node);

static inline void *ec_scratch(const ec_node *node, int thread) {
  return node->scratch + thread * EC_ROUND_UP(node->scratch_bytes, 64);
}

/* Calls task on ranges that cover [0, count). `cost` is a rough count of the elements that one
 * index touches; cheap jobs stay on the calling thread, which is thread 0. */
void ec_parallel(const ec_node *node, size_t count, size_t cost, ec_task_fn *task, void *context);
/* Into how many parts ec_parallel() would split that job. */
int ec_part_count(const ec_node *node, size_t count, size_t cost);

/* Whether the caller has asked to stop. A loop that may outgrow the sizes of its tensors asks, on
 * any thread, and simply ends: the runtime then fails the step. */
static inline bool ec_is_cancelled(const ec_node *node) {
  return atomic_load_explicit(&node->context->cancelled, memory_order_relaxed);
}

/* The same as a status. */
ec_status ec_check_cancel(const ec_node *node);
