/* Kernels that find where a maximum is. */
#pragma once

/* LANES elements, as floats that order as the flipped elements do. */
EC_INLINE f32v load_keys(size_t size, const uint8_t *from, uint32_t flip) {
  if (size == sizeof(float)) return (f32v)((u32v)load(from) ^ flip);
  return to_floats(load_signed_bytes(from) ^ (int8_t)(flip ^ 0x80));
}

EC_INLINE f32v load_keys_before(size_t size, const uint8_t *from, const uint8_t *end,
                                uint32_t flip) {
  if ((size_t)(end - from) >= LANES * size) return load_keys(size, from, flip);
  u8v last = size == 1 ? load_last_bytes(from, (size_t)(end - from))
                       : (u8v)load_lanes((const float *)from, (size_t)(end - from) / size);
  return load_keys(size, (const uint8_t *)&last, flip);
}

typedef struct {
  f32v key;
  i32v position;
} best;

EC_INLINE best better(best old, f32v key, i32v position) {
  i32v wins = less(old.key, key);
  return (best){choose(wins, key, old.key), (i32v)choose(wins, (f32v)position, (f32v)old.position)};
}

/* `end` is that of all the rows, so that a short one can be loaded whole. */
EC_INLINE int32_t arg_max_of_row(size_t size, const uint8_t *in, const uint8_t *end, size_t length,
                                 uint32_t flip) {
  f32v first = load_keys_before(size, in, end, flip);
  if (isnan(first[0])) return 0;
  best b = {splat(-INFINITY), splat_lanes(0)};
  b = better(b, choose(first_lanes(EC_MIN(length, LANES)), first, b.key), lane_numbers());
  for (size_t i = LANES; i < length; i += LANES) {
    size_t at = EC_MIN(i, length - LANES);
    b = better(b, load_keys(size, in + at * size, flip), lane_numbers() + (int32_t)at);
  }
  /* Positions that are offset to be normal floats order as floats, where a minimum is one step. */
  const int32_t offset = 1 << 23;
  i32v loses = less(b.key, combine_lanes(EC_REDUCE_MAX, b.key));
  f32v positions = choose(loses, splat(INFINITY), (f32v)(b.position + offset));
  return ((i32v)combine_lanes(EC_REDUCE_MIN, positions))[0] - offset;
}

EC_INLINE void arg_max_of_columns(size_t size, const uint8_t *in, const uint8_t *end,
                                  ec_columns shape, uint32_t flip, int32_t *out) {
  for (size_t c = 0; c < shape.inner; c += LANES) {
    const uint8_t *from = in + c * size;
    best b = {load_keys_before(size, from, end, flip), splat_lanes(0)};
    i32v position = b.position;
    for (size_t i = 1; i < shape.length; i++) {
      b = better(b, load_keys_before(size, from += shape.inner * size, end, flip), position += 1);
    }
    store_lanes((float *)out + c, (f32v)b.position, EC_MIN(shape.inner - c, LANES));
  }
}

EC_INLINE void arg_max(size_t size, const uint8_t *in, ec_columns shape, uint32_t flip,
                       int32_t *out) {
  size_t stride = shape.length * shape.inner * size;
  const uint8_t *end = in + shape.outer * stride;
  if (shape.inner == 1 && shape.length < 1 << 30) {
    for (; in < end; in += stride) *out++ = arg_max_of_row(size, in, end, shape.length, flip);
  } else {
    for (; in < end; in += stride, out += shape.inner)
      arg_max_of_columns(size, in, end, shape, flip, out);
  }
}

static void arg_max_f32(const float *in, const ec_columns *shape, uint32_t flip, int32_t *out) {
  arg_max(sizeof(float), (const uint8_t *)in, *shape, flip, out);
}

static void arg_max8(const uint8_t *in, const ec_columns *shape, uint8_t flip, int32_t *out) {
  arg_max(1, in, *shape, flip, out);
}
