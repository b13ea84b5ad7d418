/* A program that knows only TensorFlow Lite. Usage: MODEL INPUT OUTPUT SIGNATURES_MODEL */
#include <stdio.h>
#include <string.h>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/common.h"

#define EXPECT(condition) \
  if (!(condition)) exit((fprintf(stderr, "line %d: %s\n", __LINE__, #condition), 1))

static char message[256];

static void remember(void *user, const char *format, va_list arguments) {
  vsnprintf(user, sizeof message, format, arguments);
}

static TfLiteInterpreter *load(const char *path) {
  TfLiteModel *model = TfLiteModelCreateFromFile(path);
  TfLiteInterpreterOptions *first = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetNumThreads(first, 2);
  TfLiteInterpreterOptionsSetErrorReporter(first, remember, message);
  TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCopy(first);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteInterpreterOptionsDelete(first);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);
  EXPECT(interpreter);
  return interpreter;
}

static void classify(const char *model, const char *input_path, const char *output_path) {
  TfLiteInterpreter *it = load(model);
  TfLiteTensor *input = TfLiteInterpreterGetInputTensor(it, 0);
  EXPECT(TfLiteInterpreterInvoke(it) == kTfLiteError && strstr(message, "allocated"));
  EXPECT(TfLiteInterpreterAllocateTensors(it) == kTfLiteOk);
  EXPECT(TfLiteInterpreterGetInputTensorCount(it) == 1 && !TfLiteInterpreterGetInputTensor(it, 1));
  EXPECT(TfLiteInterpreterGetTensor(it, TfLiteInterpreterInputTensorIndices(it)[0]) == input);
  EXPECT(TfLiteTensorType(input) == kTfLiteInt8 && TfLiteTensorDim(input, 3) == 3);

  FILE *file = fopen(input_path, "rb");
  EXPECT(fread(input->data.int8, 1, input->bytes, file) == TfLiteTensorByteSize(input));
  fclose(file);
  EXPECT(TfLiteInterpreterCancel(it) == kTfLiteError); /* it was not enabled */
  EXPECT(TfLiteInterpreterInvoke(it) == kTfLiteOk);

  const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(it, 0);
  TfLiteQuantizationParams params = TfLiteTensorQuantizationParams(output);
  const TfLiteAffineQuantization *affine = output->quantization.params;
  EXPECT(params.scale == 1.0f / 256 && params.zero_point == -128);
  EXPECT(affine->scale->size == 1 && affine->scale->data[0] == params.scale);
  int8_t scores[10];
  EXPECT(TfLiteTensorCopyToBuffer(output, scores, 9) == kTfLiteError);
  EXPECT(TfLiteTensorCopyToBuffer(output, scores, 10) == kTfLiteOk);
  file = fopen(output_path, "wb");
  fwrite(scores, 1, sizeof scores, file);
  fclose(file);
  TfLiteInterpreterDelete(it);
}

/* The model's signatures are join (two float inputs of [1, 4], stacked) and flip. */
static void use_signatures(const char *model) {
  TfLiteInterpreter *it = load(model);
  EXPECT(TfLiteInterpreterGetSignatureCount(it) == 2);
  EXPECT(!TfLiteInterpreterGetSignatureRunner(it, "missing") && strstr(message, "missing"));
  TfLiteSignatureRunner *flip =
      TfLiteInterpreterGetSignatureRunner(it, TfLiteInterpreterGetSignatureKey(it, 1));
  EXPECT(TfLiteSignatureRunnerGetInputCount(flip) == 1);
  const char *name = TfLiteSignatureRunnerGetInputName(flip, 0);
  const TfLiteTensor *output = TfLiteSignatureRunnerGetOutputTensor(flip, "y0");
  EXPECT(TfLiteSignatureRunnerResizeInputTensor(flip, name, (int[]){2, 3}, 2) == kTfLiteOk);
  EXPECT(TfLiteSignatureRunnerAllocateTensors(flip) == kTfLiteOk);
  TfLiteTensor *input = TfLiteSignatureRunnerGetInputTensor(flip, name);
  EXPECT(TfLiteTensorCopyFromBuffer(input, (float[]){1, 2, 3, 4, 5, 6}, 24) == kTfLiteOk);
  EXPECT(TfLiteSignatureRunnerInvoke(flip) == kTfLiteOk);
  EXPECT(!strcmp(TfLiteTypeGetName(output->type), "FLOAT32") && output->dims->data[0] == 2);
  EXPECT(!memcmp(TfLiteTensorData(output), (float[]){3, 2, 1, 6, 5, 4}, 24));
  TfLiteSignatureRunnerDelete(flip);

  EXPECT(TfLiteInterpreterResizeInputTensor(it, 1, (int[]){2, 5}, 2) == kTfLiteOk);
  EXPECT(TfLiteInterpreterAllocateTensors(it) == kTfLiteError && strstr(message, "CONCATENATION"));
  EXPECT(TfLiteInterpreterResizeInputTensor(it, 1, (int[]){2, 4}, 2) == kTfLiteOk);
  EXPECT(TfLiteInterpreterAllocateTensors(it) == kTfLiteOk);
  EXPECT(TfLiteTensorDim(TfLiteInterpreterGetOutputTensor(it, 0), 0) == 3);
  TfLiteInterpreterDelete(it);
}

int main(int argc, char **argv) {
  EXPECT(argc == 5 && TfLiteSchemaVersion() == 3);
  EXPECT(!TfLiteModelCreateWithErrorReporter("%s%n junk", 9, remember, message));
  EXPECT(strstr(message, "not a .tflite model") && !TfLiteInterpreterCreate(NULL, NULL));
  classify(argv[1], argv[2], argv[3]);
  use_signatures(argv[4]);
  return 0;
}
