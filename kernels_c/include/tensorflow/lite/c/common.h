/* TfLiteTensor's fields, for programs that read them in place of calling its getters. */
#ifndef EDGECONV_TFLITE_COMMON_H
#define EDGECONV_TFLITE_COMMON_H

#include "c_api_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteIntArray {
  int size;
  int data[];
} TfLiteIntArray;

typedef struct TfLiteFloatArray {
  int size;
  float data[];
} TfLiteFloatArray;

typedef union TfLitePtrUnion {
  void *data;
  char *raw;
  const char *raw_const;
  bool *b;
  int8_t *int8;
  uint8_t *uint8;
  int16_t *i16;
  uint16_t *ui16;
  int32_t *i32;
  uint32_t *u32;
  int64_t *i64;
  uint64_t *u64;
  float *f;
  double *f64;
} TfLitePtrUnion;

typedef enum {
  kTfLiteMemNone = 0,
  kTfLiteMmapRo = 1,
  kTfLiteArenaRw = 2,
  kTfLiteDynamic = 4
} TfLiteAllocationType;
typedef enum { kTfLiteNoQuantization = 0, kTfLiteAffineQuantization = 1 } TfLiteQuantizationType;

typedef struct TfLiteAffineQuantization {
  TfLiteFloatArray *scale;
  TfLiteIntArray *zero_point;
  int32_t quantized_dimension;
} TfLiteAffineQuantization;

typedef struct TfLiteQuantization {
  TfLiteQuantizationType type;
  void *params; /* a TfLiteAffineQuantization, or NULL */
} TfLiteQuantization;

struct TfLiteTensor {
  TfLiteType type;
  TfLitePtrUnion data;
  TfLiteIntArray *dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void *allocation; /* always NULL, like delegate and sparsity */
  const char *name;
  void *delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  TfLiteQuantization quantization;
  void *sparsity;
  const TfLiteIntArray *dims_signature;
};

__attribute__((visibility("default"))) const char *TfLiteTypeGetName(TfLiteType type);

#ifdef __cplusplus
}
#endif
#endif
