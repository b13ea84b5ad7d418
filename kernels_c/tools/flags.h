/* The command line of edgeconv-run, which is that of TensorFlow Lite's benchmark_model. */
#pragma once

#include <stdbool.h>

typedef struct {
  char *graph, *input_layer, *input_layer_shape, *input_layer_value_files, *output_filepath;
  int num_threads, warmup_runs, num_runs;
  bool enable_op_profiling, self_test;
} run_flags;

/* Exits after --help or a mistake. The strings point into argv. */
run_flags parse_flags(int argc, char **argv);
/* Exits unless text is a whole number of at least `least`. */
int parse_int(const char *flag, const char *text, int least);
