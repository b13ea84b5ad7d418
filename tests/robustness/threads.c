/* test-threads share MODEL...: interpreters of one model run at once, each with its own workers.
 * test-threads cancel MODEL: another thread ends an endless loop, again and again. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "exercise.h"

enum { CALLERS = 3, RUNS = 3 };

typedef struct {
  edgeconv_model *model;
  int threads;
  uint64_t hash;
} caller;

static void *call(void *argument) {
  caller *c = argument;
  edgeconv_interpreter *interpreter;
  EXPECT(create_interpreter(c->model, c->threads, &interpreter) == EDGECONV_OK);
  edgeconv_graph *graph = edgeconv_interpreter_graph(interpreter, 0);
  for (int i = 0; i < RUNS; i++) {
    EXPECT(run_graph(graph, 1 + i) == EDGECONV_OK);
    c->hash = c->hash * 31 + hash_outputs(graph);
  }
  edgeconv_interpreter_free(interpreter);
  return NULL;
}

static void share(edgeconv_model *model) {
  caller callers[CALLERS];
  pthread_t handles[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    callers[i] = (caller){model, 1 + i, 0};
    EXPECT(pthread_create(&handles[i], NULL, call, &callers[i]) == 0);
  }
  for (int i = 0; i < CALLERS; i++) {
    pthread_join(handles[i], NULL);
    EXPECT(callers[i].hash == callers[0].hash);
  }
}

static atomic_bool finished;

static void *keep_cancelling(void *interpreter) {
  for (; !atomic_load(&finished); sched_yield()) edgeconv_interpreter_cancel(interpreter);
  return NULL;
}

static void cancel(edgeconv_model *model) {
  edgeconv_interpreter *interpreter;
  pthread_t handle;
  EXPECT(create_interpreter(model, 2, &interpreter) == EDGECONV_OK);
  EXPECT(pthread_create(&handle, NULL, keep_cancelling, interpreter) == 0);
  edgeconv_graph *graph = edgeconv_interpreter_graph(interpreter, 0);
  for (int i = 0; i < RUNS; i++) EXPECT(run_graph(graph, 0) == EDGECONV_CANCELLED);
  atomic_store(&finished, true);
  pthread_join(handle, NULL);
  edgeconv_interpreter_free(interpreter);
}

int main(int argc, char **argv) {
  for (int i = 2; i < argc; i++) {
    edgeconv_model *model;
    fprintf(stderr, "%s\n", argv[i]);
    EXPECT(edgeconv_model_from_file(argv[i], &model) == EDGECONV_OK);
    (strcmp(argv[1], "share") == 0 ? share : cancel)(model);
    edgeconv_model_free(model);
  }
}
