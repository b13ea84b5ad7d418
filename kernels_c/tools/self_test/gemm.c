/* The tester of matrix kernels. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "platform/core_kind.h"
#include "tools/self_test/self_test.h"
#include "tools/self_test/support.h"

/* A product in no kernel's layout. Floats hold every operand type exactly. */
typedef struct {
  size_t pixel_count, tap_count, depth, channel, channel_end, in_count, out_stride;
  int32_t *pixels, *taps, *pixel_bias; /* offsets count elements */
  float *in, *weights;                 /* weights are [channel][tap][depth] */
  ec_epilogue epilogue;
  bool is_halved; /* for a kernel that needs small weights; extra steps hold the other halves */
} product;

static bool is_real(ec_operand type) { return type == EC_OPERAND_F32 || type == EC_OPERAND_F16; }

static ec_operand weight_type(const ec_gemm_kernel *k) {
  return k->operand == EC_OPERAND_U8 ? EC_OPERAND_I8 : k->operand;
}

static float *random_operands(ec_operand type, size_t count, bool extreme) {
  float *values = guarded(count * sizeof *values);
  int32_t low = type == EC_OPERAND_I16 ? -255 : (type == EC_OPERAND_U8 ? 0 : -128);
  int32_t high = low == -128 ? 127 : 255;
  for (size_t i = 0; i < count; i++) {
    values[i] = type == EC_OPERAND_F32 ? random_float() : random_value(low, high, extreme);
    if (type == EC_OPERAND_F16) values[i] = random_int(-4, 4) / 4.0f; /* a run's sum is exact */
  }
  return values;
}

static int32_t *random_offsets(size_t count, int32_t stride) {
  int32_t *offsets = guarded(count * sizeof *offsets);
  int32_t even = random_int(0, 1) ? 4 : 40; /* kernels look for evenly spaced runs */
  for (size_t i = 1; i < count; i++) offsets[i] = offsets[i - 1] + stride + !random_int(0, even);
  return offsets;
}

static float *random_scales(size_t channels) {
  float *scales = guarded((channels + EC_CHANNEL_PAD) * sizeof *scales);
  for (size_t c = 0; c < channels; c++) scales[c] = ldexpf(1, random_int(-2, 2));
  return scales;
}

static product random_product(const ec_gemm_kernel *k) {
  bool is_float = is_real(k->operand), extreme = !random_int(0, 4);
  product p = {.pixel_count = random_size(35), .tap_count = random_int(0, 1) ? 1 : random_size(9)};
  size_t depth = random_size(p.tap_count == 1 ? 130 : 24);
  if (k->operand == EC_OPERAND_F16 && !random_int(0, 3)) depth *= 3; /* several runs */
  bool is_3_wide = !random_int(0, 3);
  p.depth = EC_ROUND_UP(depth, k->depth_step * (is_3_wide ? 3 : 1));
  p.channel = random_int(0, 3) ? 0 : k->channels;
  p.channel_end = p.channel + (random_int(0, 7) ? random_size(2 * k->channels + 17) : 1);
  p.pixels =
      random_offsets(p.pixel_count, is_3_wide ? (int32_t)p.depth / 3 : random_int(1, p.depth));
  p.taps = random_offsets(p.tap_count, random_int(1, 2 * p.depth));
  p.in_count = p.pixels[p.pixel_count - 1] + p.taps[p.tap_count - 1] + p.depth;
  p.in = random_operands(k->operand, p.in_count, extreme);
  p.weights = random_operands(weight_type(k), p.channel_end * p.tap_count * p.depth, extreme);
  for (size_t i = 0; k->for_full_range && i < p.channel_end * p.tap_count * p.depth; i++) {
    p.weights[i] = fmaxf(p.weights[i], -127);
  }
  bool is_lone = p.channel_end - p.channel == 1; /* as is the column of ones, which gives sums */
  ec_requant_mode mode = is_lone && random_int(0, 2) ? EC_STORE_SUMS : random_int(0, EC_STORE_SUMS);
  int32_t typical_sum = 8000 * sqrtf(p.tap_count * p.depth);
  p.epilogue = random_epilogue(p.channel_end, is_float, mode, typical_sum);
  if (k->operand == EC_OPERAND_F16) p.epilogue.scales = random_scales(p.channel_end);
  if (!is_float && !random_int(0, 2)) {
    p.pixel_bias = guarded(p.pixel_count * sizeof(int32_t));
    for (size_t m = 0; m < p.pixel_count; m++) p.pixel_bias[m] = random_int(-9999, 9999);
  }
  p.out_stride = p.channel_end - p.channel + (random_int(0, 1) ? 0 : random_int(1, 9));
  return p;
}

/* For zero, or a value that is a normal half. */
static uint16_t exact_half(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return value ? (uint16_t)((bits >> 16 & 0x8000) | (((bits & INT32_MAX) - (112 << 23)) >> 13)) : 0;
}

static void store(ec_operand type, void *array, size_t index, float value) {
  if (type == EC_OPERAND_F32) {
    ((float *)array)[index] = value;
  } else if (type == EC_OPERAND_F16) {
    ((uint16_t *)array)[index] = exact_half(value);
  } else if (ec_operand_size(type) == 2) {
    ((int16_t *)array)[index] = (int16_t)value;
  } else {
    ((uint8_t *)array)[index] = (uint8_t)(int)value;
  }
}

static void *pack_weights(const ec_gemm_kernel *k, const product *p, bool other_halves) {
  size_t length = p->tap_count * p->depth, step = k->depth_step;
  size_t channels = EC_ROUND_UP(p->channel_end - p->channel, k->channel_step);
  void *packed = guarded_aligned(channels * length * ec_operand_size(weight_type(k)));
  for (size_t c = 0; c < p->channel_end - p->channel; c++) {
    size_t block = c - c % k->channels, width = EC_MIN(k->channels, channels - block);
    for (size_t i = 0; i < length; i++) {
      size_t place = block * length + (i / step * width + c - block) * step + i % step;
      float weight = p->weights[(p->channel + c) * length + i];
      if (p->is_halved) weight = other_halves ? ceilf(weight / 2) : floorf(weight / 2);
      if (k->operand == EC_OPERAND_F16) weight /= p->epilogue.scales[p->channel + c];
      store(weight_type(k), packed, place, weight);
    }
  }
  return packed;
}

static ec_extra_steps *pack_extras(const ec_gemm_kernel *k, const product *p) {
  size_t per_tap = p->depth / k->depth_step, count = p->tap_count * per_tap;
  size_t blocks = EC_DIV_UP(p->channel_end, k->channels), first = p->channel / k->channels;
  ec_extra_place *places = guarded(count * sizeof *places);
  for (size_t i = 0; i < count; i++)
    places[i] = (ec_extra_place){i / per_tap, i % per_tap * k->depth_step};
  const int8_t *weights = pack_weights(k, p, true);
  ec_extra_steps *extras = guarded(blocks * sizeof *extras);
  for (size_t i = first; i < blocks; i++, weights += k->channels * p->tap_count * p->depth) {
    extras[i] = (ec_extra_steps){count, places, weights};
  }
  return extras;
}

static int32_t *in_bytes(const int32_t *offsets, size_t count, size_t size) {
  int32_t *scaled = guarded(count * sizeof *scaled);
  for (size_t i = 0; i < count; i++) scaled[i] = offsets[i] * size;
  return scaled;
}

static void *multiply(const ec_gemm_kernel *k, const product *p, size_t out_size, size_t count) {
  size_t size = ec_operand_size(k->operand);
  void *in = guarded(p->in_count * size), *out = guarded(count * out_size);
  for (size_t i = 0; i < p->in_count; i++) store(k->operand, in, i, p->in[i]);
  memset(out, 0x5a, count * out_size); /* the gaps between pixels must keep this */
  k->run(&(ec_gemm_args){.in = in,
                         .pixels = in_bytes(p->pixels, p->pixel_count, size),
                         .taps = in_bytes(p->taps, p->tap_count, size),
                         .pixel_count = p->pixel_count,
                         .tap_count = p->tap_count,
                         .depth = p->depth,
                         .weights = pack_weights(k, p, false),
                         .extras = p->is_halved ? pack_extras(k, p) : NULL,
                         .channel = p->channel,
                         .channel_end = p->channel_end,
                         .out = out,
                         .out_stride = p->out_stride * out_size,
                         .epilogue = &p->epilogue,
                         .pixel_bias = p->pixel_bias});
  return out;
}

static trial_result try_stage(const ec_gemm_kernel *kernel) {
  size_t count = random_size(200), size = ec_operand_size(kernel->operand);
  uint8_t flip = random_int(0, 1) ? 0x80 : 0, *in = guarded_noise(count);
  void *actual = guarded(count * size), *expected = guarded(count * size);
  kernel->stage(in, actual, count, flip);
  for (size_t i = 0; i < count; i++) store(kernel->operand, expected, i, (int8_t)(in[i] ^ flip));
  return same_bytes(actual, expected, count * size) ? TRIAL_PASSED : TRIAL_FAILED;
}

static trial_result try_narrow(const ec_gemm_kernel *kernel) {
  size_t count = random_size(200);
  float scale = random_int(0, 1) ? 1 : 0.125f, *in = random_operands(EC_OPERAND_F16, count, false);
  uint16_t *actual = guarded(2 * count), *expected = guarded(2 * count);
  kernel->narrow(in, actual, count, scale);
  for (size_t i = 0; i < count; i++) expected[i] = exact_half(in[i] * scale);
  return same_bytes(actual, expected, 2 * count) ? TRIAL_PASSED : TRIAL_FAILED;
}

trial_result try_gemm(const ec_gemm_kernel *kernel, const ec_gemm_kernel *portable,
                      gemm_role role) {
  if (kernel->stage && try_stage(kernel) == TRIAL_FAILED) return TRIAL_FAILED;
  if (kernel->narrow && try_narrow(kernel) == TRIAL_FAILED) return TRIAL_FAILED;
  product p = random_product(kernel);
  if (role == FOR_WINOGRAD) p.epilogue.mode = EC_STORE_SUMS, p.pixel_bias = NULL;
  bool is_float = is_real(kernel->operand);
  size_t size = is_float || p.epilogue.mode == EC_STORE_SUMS ? 4 : 1;
  size_t count = (p.pixel_count - 1) * p.out_stride + p.channel_end - p.channel;
  void *expected = multiply(portable, &p, size, count);
  p.is_halved = role == FOR_SMALL_WEIGHTS;
  void *actual = multiply(kernel, &p, size, count);
  ec_pretend_core_kind(EC_CORE_OUT_OF_ORDER); /* not even a float may depend on the core */
  if (is_float ? close_floats(actual, expected, count, 1e-6f * p.tap_count * p.depth) &&
                     same_bytes(actual, multiply(kernel, &p, size, count), count * size)
               : same_bytes(actual, expected, count * size)) {
    return TRIAL_PASSED;
  }
  printf("  %zu pixels, %zu taps, depth %zu, channels %zu to %zu, stride %zu, mode %d%s\n",
         p.pixel_count, p.tap_count, p.depth, p.channel, p.channel_end, p.out_stride,
         p.epilogue.mode, p.pixel_bias ? ", pixel bias" : "");
  return TRIAL_FAILED;
}
