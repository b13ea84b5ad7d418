/* What the parts of gemm.h share: a block of channels, and a tile of its pixels. */
#pragma once

#include "micro/sums.h"
#include "micro/x86/requantize.h"

enum {
  MAX_ROWS = EC_BITS == 512 ? 16 : 8,
  MAX_VECTORS = 4,
  PREFETCH_BYTES = 1024,
  STREAM_BYTES = 4096,
  /* Every tile reads all of a block's weights, so they and the next ones must fit the L2 cache. */
  SLAB_BYTES = EC_TUNED(192 << 10, 2048),
};

typedef struct {
  const ec_gemm_args *args;
  const uint8_t *weights;
  size_t channel, count; /* the block's first channel, and how many it has */
  uint8_t *out;          /* pixel 0 at that channel */
  ints bias[MAX_VECTORS];
  finishing finishing;
  any_scaling scalings[MAX_VECTORS];
  byte_range range;
  ec_extra_steps extras;
  /* The tiles share out the fetching of the next block's weights, so that memory works while they
   * do. Without that, the first tile of each block would wait for all of it. */
  const uint8_t *ahead;
  size_t ahead_step;
  bool is_last; /* the last slab of the last block */
  bool resumes; /* the sums start from the output */
  float min, max;
  bool has_min, has_max;
} block;

typedef ints tile[MAX_ROWS][MAX_VECTORS];

#define EACH_SUM UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)

/* How a step multiplies. */
typedef enum {
  FLOATS,
  WORDS,
  POINTS,  /* words with VNNI, which pay only for Winograd's method, and so give plain sums */
  BYTES,   /* with VNNI */
  PAIRS,   /* bytes by small weights, with vpmaddubsw: three instructions where WORDS takes four */
  NIBBLES, /* bytes by any weights, for a single pixel */
} method;

#define DEPTH_STEP(how) (how == FLOATS ? 1 : how <= POINTS ? 2 : 4)

EC_INLINE size_t step_count(method how, size_t depth) { return depth / DEPTH_STEP(how); }

/* One or two pixels would wait on the latency of their few sums, so where blocks are two vectors
 * wide, they take two blocks at once. A layer then has one layout for any number of pixels. */
EC_INLINE bool can_span(method how) { return EC_BITS == 256 && (how == FLOATS || how == BYTES); }

/* The vectors in a step of one block. */
EC_INLINE int block_width(method how, int vectors) {
  return can_span(how) ? EC_MIN(vectors, 2) : vectors;
}
