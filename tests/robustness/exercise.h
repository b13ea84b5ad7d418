/* What the C tests and fuzzers do with a model, all through the public API. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "edgeconv.h"

#define EXPECT(condition)                                                        \
  do {                                                                           \
    if (condition) break;                                                        \
    fprintf(stderr, "%s:%d: %s is false (%s)\n", __FILE__, __LINE__, #condition, \
            edgeconv_last_error());                                              \
    abort();                                                                     \
  } while (0)

static inline uint32_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(*state >> 33);
}

/* One of an array's elements. */
#define ANY_OF(state, values) (values)[next_random(state) % (sizeof(values) / sizeof *(values))]

/* Seed 0 gives zeros, which are valid almost anywhere. Other seeds give small, random or extreme
 * values. */
void fill_inputs(edgeconv_graph *graph, uint64_t seed);
/* Reads every byte of every output. */
uint64_t hash_outputs(edgeconv_graph *graph);
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);

/* Allocates, fills and invokes. */
edgeconv_status run_graph(edgeconv_graph *graph, uint64_t seed);
edgeconv_status create_interpreter(edgeconv_model *model, int threads,
                                   edgeconv_interpreter **result);
