/* test-allocations fail MODEL...: fails each allocation in turn.
 * test-allocations flat MODEL...: checks that memory stays flat over many invokes and loads. */
#include <malloc.h>
#include <string.h>

#include "exercise.h"

enum { INVOKES = 100000, LOADS = 1000 };

void *__real_calloc(size_t count, size_t size);
void __real_free(void *block);

static long calls, failing_call = -1;
static size_t live_bytes;

void *__wrap_calloc(size_t count, size_t size) {
  void *block = calls++ == failing_call ? NULL : __real_calloc(count, size);
  live_bytes += malloc_usable_size(block);
  return block;
}

void *__wrap_malloc(size_t size) { return __wrap_calloc(1, size); }

void __wrap_free(void *block) {
  live_bytes -= malloc_usable_size(block);
  __real_free(block);
}

/* A call that meets the failure must say so, and must work when it is tried again. */
#define TWICE_IF_NEED_BE(status, call)                                                      \
  do {                                                                                      \
    long before = calls;                                                                    \
    status = (call);                                                                        \
    if (before > failing_call || calls <= failing_call) break;                              \
    EXPECT(status == EDGECONV_NO_MEMORY && strstr(edgeconv_last_error(), "out of memory")); \
    status = (call);                                                                        \
  } while (0)

/* Returns how the run ended, since some models refuse these inputs. */
static edgeconv_status live_once(const char *path, int threads) {
  edgeconv_model *model;
  edgeconv_interpreter *interpreter;
  edgeconv_status status;
  TWICE_IF_NEED_BE(status, edgeconv_model_from_file(path, &model));
  if (status != EDGECONV_OK) return status;
  TWICE_IF_NEED_BE(status, create_interpreter(model, threads, &interpreter));
  edgeconv_model_free(model);
  if (status != EDGECONV_OK) return status;
  edgeconv_graph *graph = edgeconv_interpreter_graph(interpreter, 0);
  TWICE_IF_NEED_BE(status, run_graph(graph, 0));
  if (status == EDGECONV_OK) hash_outputs(graph);
  edgeconv_interpreter_free(interpreter);
  return status;
}

static long fail_each(const char *path) {
  calls = 0, failing_call = -1;
  edgeconv_status expected = live_once(path, 2);
  long count = calls;
  for (failing_call = 0; failing_call < count; failing_call++) {
    calls = 0;
    EXPECT(live_once(path, 2) == expected);
    EXPECT(live_bytes == 0);
  }
  return count;
}

static long stay_flat(const char *path) {
  edgeconv_model *model;
  edgeconv_interpreter *interpreter;
  EXPECT(edgeconv_model_from_file(path, &model) == EDGECONV_OK);
  EXPECT(create_interpreter(model, 1, &interpreter) == EDGECONV_OK);
  edgeconv_graph *graph = edgeconv_interpreter_graph(interpreter, 0);
  EXPECT(run_graph(graph, 0) == EDGECONV_OK);
  size_t settled = live_bytes;
  calls = 0;
  for (int i = 0; i < INVOKES; i++)
    EXPECT(edgeconv_graph_invoke(graph) == EDGECONV_OK && live_bytes == settled);
  long during_invokes = calls;
  edgeconv_interpreter_free(interpreter);
  edgeconv_model_free(model);
  for (int i = 0; i < LOADS; i++) EXPECT(live_once(path, 2) == EDGECONV_OK && live_bytes == 0);
  return during_invokes;
}

int main(int argc, char **argv) {
  for (int i = 2; i < argc; i++) {
    fprintf(stderr, "%s\n", argv[i]);
    printf("%ld\n", strcmp(argv[1], "fail") == 0 ? fail_each(argv[i]) : stay_flat(argv[i]));
  }
}
