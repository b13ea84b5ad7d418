/* Signature runners of the TensorFlow Lite C API. */
#include "bindings/tflite/wrappers.h"

typedef struct {
  const char *name;
  ec_tensor *tensor;
} port;

enum { INPUTS, OUTPUTS };

struct TfLiteSignatureRunner {
  const TfLiteInterpreter *interpreter;
  ec_graph *graph;
  int counts[2];
  port ports[]; /* inputs, then outputs */
};

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *it) {
  return edgeconv_signature_count(it ? it->core : NULL);
}

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *it, int32_t index) {
  return edgeconv_signature_key(it ? it->core : NULL, index);
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const port *)a)->name, ((const port *)b)->name);
}

/* With a signature of -1, the ports are the main graph's own. */
static void list_ports(TfLiteSignatureRunner *runner, int signature, int side, port *ports) {
  ec_graph *g = runner->graph;
  for (int i = 0, tensor; i < runner->counts[side]; i++) {
    if (signature < 0) {
      ports[i].tensor = side == INPUTS ? g->inputs[i] : g->outputs[i];
      ports[i].name = ports[i].tensor->name;
    } else {
      ports[i].name = (side == INPUTS ? edgeconv_signature_input : edgeconv_signature_output)(
          g->interpreter, signature, i, &tensor);
      ports[i].tensor = edgeconv_graph_tensor(g, tensor);
    }
  }
  qsort(ports, runner->counts[side], sizeof *ports, by_name);
}

static TfLiteSignatureRunner *new_runner(const TfLiteInterpreter *it, int signature) {
  ec_interpreter *core = it->core;
  ec_graph *g = &core->graphs[EC_MAX(edgeconv_signature_graph_index(core, signature), 0)];
  int inputs = signature < 0 ? g->input_count : edgeconv_signature_input_count(core, signature);
  int outputs = signature < 0 ? g->output_count : edgeconv_signature_output_count(core, signature);
  /* Not the interpreter's memory: a program may make and delete a runner for every run. */
  TfLiteSignatureRunner *runner = calloc(1 + (size_t)inputs + outputs, sizeof *runner);
  if (!runner) return NULL;
  *runner = (TfLiteSignatureRunner){it, g, {inputs, outputs}};
  list_ports(runner, signature, INPUTS, runner->ports);
  list_ports(runner, signature, OUTPUTS, runner->ports + inputs);
  return runner;
}

TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *it,
                                                           const char *key) {
  if (!it) return NULL;
  int count = edgeconv_signature_count(it->core);
  if (!key) return new_runner(it, count ? 0 : -1);
  for (int i = 0; i < count; i++) {
    if (!strcmp(key, edgeconv_signature_key(it->core, i))) return new_runner(it, i);
  }
  ec_finish_call(it, EC_FAIL(EDGECONV_BAD_ARGUMENT, "the model has no signature '%s'", key));
  return NULL;
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner) { free(runner); }

static const port *port_at(const TfLiteSignatureRunner *r, int side, int index) {
  if (!r || index < 0 || index >= r->counts[side]) return NULL;
  return &r->ports[side == INPUTS ? index : r->counts[INPUTS] + index];
}

static ec_tensor *tensor_named(const TfLiteSignatureRunner *r, int side, const char *name) {
  const port *p;
  for (int i = 0; name && (p = port_at(r, side, i)); i++) {
    if (!strcmp(p->name, name)) return p->tensor;
  }
  return NULL;
}

static const TfLiteInterpreter *owner(const TfLiteSignatureRunner *r) {
  return r ? r->interpreter : NULL;
}
static ec_graph *graph_of(const TfLiteSignatureRunner *r) { return r ? r->graph : NULL; }

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *r) {
  return r ? r->counts[INPUTS] : 0;
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *r) {
  return r ? r->counts[OUTPUTS] : 0;
}

const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *r, int32_t index) {
  const port *p = port_at(r, INPUTS, index);
  return p ? p->name : NULL;
}

const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *r, int32_t index) {
  const port *p = port_at(r, OUTPUTS, index);
  return p ? p->name : NULL;
}

TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *r, const char *name) {
  return ec_mirror_of(owner(r), tensor_named(r, INPUTS, name));
}

const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *r,
                                                         const char *name) {
  return ec_mirror_of(owner(r), tensor_named(r, OUTPUTS, name));
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *r, const char *name,
                                                    const int *dims, int32_t rank) {
  ec_tensor *input = tensor_named(r, INPUTS, name);
  return ec_finish_call(owner(r), edgeconv_graph_resize_input(graph_of(r), input, dims, rank));
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *r) {
  return ec_finish_call(owner(r), edgeconv_graph_allocate(graph_of(r)));
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *r) {
  return ec_finish_call(owner(r), edgeconv_graph_invoke(graph_of(r)));
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *r) {
  return TfLiteInterpreterCancel(owner(r));
}
