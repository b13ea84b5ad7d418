/* Elementwise kernels that know no scales: int32 arithmetic, casts, comparisons and choices. */
#pragma once

/* NaN gives INT32_MAX. */
EC_INLINE i32v saturate_to_int32(f32v x) {
  i32v fits = less(x, splat(0x1p31f));
  f32v inside = choose(fits, maximum(splat(-0x1p31f), x), splat(0));
  return __builtin_convertvector(inside, i32v) | (~fits & INT32_MAX);
}

KERNEL32(add32, 2, 2, {0}, (i32v)x + (i32v)y)
KERNEL32(sub32, 2, 2, {0}, (i32v)x - (i32v)y)
KERNEL32(mul32, 2, 2, {0}, (i32v)x *(i32v)y)
KERNEL32(int32_to_f32, 1, 2, {0}, to_floats((i32v)x))
KERNEL32(f32_to_int32, 1, 2, {0}, saturate_to_int32(x))

EC_INLINE const uint8_t *element(ec_strided x, size_t i) {
  return (const uint8_t *)x.data + i * x.step;
}

static void compare_f32(const void *params, const ec_strided *in, void *out, size_t count) {
  const ec_outcomes p = *(const ec_outcomes *)params;
  const ec_strided a = in[0], b = in[1];
  for (size_t i = 0; i < count; i += VECTOR_BYTES) {
    quarters q;
    EACH_QUARTER {
      f32v x = load_floats(element(a, i + k * LANES)), y = load_floats(element(b, i + k * LANES));
      q.of[k] = ((x < y) & (p.less ^ p.unordered)) | ((x == y) & (p.equal ^ p.unordered)) |
                ((x > y) & (p.greater ^ p.unordered));
    }
    u8v differs = narrow_words(narrow_lanes(q.of[0], q.of[1]), narrow_lanes(q.of[2], q.of[3]));
    store((uint8_t *)out + i, in_order(differs) ^ (uint8_t)p.unordered);
  }
}

static void select32(const void *params, const ec_strided *in, void *out, size_t count) {
  (void)params;
  const ec_strided test = in[0], a = in[1], b = in[2];
  for (size_t i = 0; i < count; i += LANES) {
    i32v fails = load_signed_bytes(element(test, i)) == 0;
    store_floats((float *)out + i,
                 choose(fails, load_floats(element(b, i)), load_floats(element(a, i))));
  }
}

EC_INLINE u8v larger_bytes(const uint8_t *flip, u8v a, u8v b) {
  uint8_t to_signed = *flip ^ 0x80;
  return max_bytes(a ^ to_signed, b ^ to_signed) ^ to_signed;
}

BINARY_KERNEL(maximum8, uint8_t, 1, larger_bytes)
