#include "tools/flags.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tools/console.h"

static const char usage[] =
    "Usage: edgeconv-run --graph=MODEL.tflite [flags]\n"
    "       edgeconv-run --self-test\n"
    "\n"
    "  --graph=FILE                  the model\n"
    "  --num_threads=N               default 1\n"
    "  --warmup_runs=N               runs before the timed ones; default 1\n"
    "  --num_runs=N                  timed runs; default 50\n"
    "  --input_layer=A,B             the inputs that the next flag refers to\n"
    "  --input_layer_shape=1,8:1,4   their shapes\n"
    "  --input_layer_value_files=A:FILE,B:FILE\n"
    "                                raw values; write a colon in a name as ::\n"
    "                                other inputs get fixed pseudo-random values\n"
    "  --output_filepath=FILE        gets all outputs' raw bytes, in order\n"
    "  --enable_op_profiling=true    prints the time and kernel of each step\n"
    "  --self-test                   checks this CPU's kernels against the portable ones\n"
    "\n"
    "EDGECONV_ISA=NAME caps the instruction set.\n"
    "Exit status: 0 success, 1 the self-test found a mismatch, 2 bad input or usage.\n";

/* These choose delegates or stretch run counts in benchmark_model, and mean nothing here. */
static const char *const ignored[] = {"min_secs", "max_secs", "warmup_min_secs", "use_xnnpack"};

int parse_int(const char *flag, const char *text, int least) {
  char *end;
  long long value = strtoll(text, &end, 10);
  if (end == text || *end || value < least || value > INT_MAX) {
    fail("--%s needs a whole number of at least %d, not '%s'", flag, least, text);
  }
  return (int)value;
}

static bool parse_bool(const char *flag, const char *text) {
  if (!text || !strcmp(text, "true") || !strcmp(text, "1")) return true;
  if (!strcmp(text, "false") || !strcmp(text, "0")) return false;
  fail("--%s is true or false, not '%s'", flag, text);
}

static char **text_flag(run_flags *f, const char *name) {
  if (!strcmp(name, "graph")) return &f->graph;
  if (!strcmp(name, "input_layer")) return &f->input_layer;
  if (!strcmp(name, "input_layer_shape")) return &f->input_layer_shape;
  if (!strcmp(name, "input_layer_value_files")) return &f->input_layer_value_files;
  return !strcmp(name, "output_filepath") ? &f->output_filepath : NULL;
}

static int *number_flag(run_flags *f, const char *name) {
  if (!strcmp(name, "num_threads")) return &f->num_threads;
  if (!strcmp(name, "warmup_runs")) return &f->warmup_runs;
  return !strcmp(name, "num_runs") ? &f->num_runs : NULL;
}

static bool *bool_flag(run_flags *f, const char *name) {
  if (!strcmp(name, "enable_op_profiling")) return &f->enable_op_profiling;
  return !strcmp(name, "self-test") || !strcmp(name, "self_test") ? &f->self_test : NULL;
}

static void skip_flag(const char *name) {
  for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++) {
    if (strcmp(name, ignored[i])) continue;
    print_line(stderr, "note: --%s has no effect here", name);
    return;
  }
  fail("unknown flag --%s; see --help", name);
}

run_flags parse_flags(int argc, char **argv) {
  run_flags f = {.num_threads = 1, .warmup_runs = 1, .num_runs = 50};
  for (int i = 1; i < argc; i++) {
    if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) exit(fputs(usage, stdout) < 0);
    if (strncmp(argv[i], "--", 2)) fail("'%s' is not a flag; see --help", argv[i]);
    char *value = argv[i] + 2, *name = strsep(&value, "=");
    char **text = text_flag(&f, name);
    int *number = number_flag(&f, name);
    bool *on = bool_flag(&f, name);
    if ((text || number) && !value && !(value = argv[++i])) fail("--%s needs a value", name);
    if (text) {
      *text = *value ? value : NULL;
    } else if (number) {
      *number = parse_int(name, value, number == &f.num_threads ? -1 : 0);
    } else if (on) {
      *on = parse_bool(name, value);
    } else {
      skip_flag(name);
    }
  }
  if (f.num_threads < 1) f.num_threads = 1; /* benchmark_model's "let the runtime choose" */
  if (!f.graph && !f.self_test) fail("name a model with --graph=FILE; see --help");
  return f;
}
