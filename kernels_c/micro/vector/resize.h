/* Bilinear interpolation. Spare lanes spill into the next pixel, as in reductions.h. */
#pragma once

EC_INLINE f32v mix_floats(f32v low, f32v high, f32v fraction) {
  return multiply_add(subtract(high, low), fraction, low);
}

EC_INLINE i32v mix_lanes(i32v low, i32v high, int32_t weight) {
  return low * (1 << EC_TAP_BITS) + (high - low) * weight;
}

static void stretch_f32(const ec_stretch *s, const void *in, void *out) {
  size_t channels = s->channels, padded = EC_ROUND_UP(channels, LANES);
  const float *row = in, *end = row + s->in_width * channels;
  float *to = out;
  for (const ec_tap *t = s->taps, *last = t + s->out_width; t < last; t++, to += channels) {
    const float *low = row + t->low * channels, *high = row + t->high * channels;
    f32v fraction = splat(t->fraction);
    size_t c = 0, readable = (size_t)(end - high) >= padded ? padded : padded - LANES;
    for (; c < readable; c += LANES) {
      store_floats(to + c, mix_floats(load_floats(low + c), load_floats(high + c), fraction));
    }
    if (c < padded) {
      store_floats(to + c, mix_floats(load_lanes(low + c, channels - c),
                                      load_lanes(high + c, channels - c), fraction));
    }
  }
}

static void stretch_i8(const ec_stretch *s, const void *in, void *out) {
  size_t channels = s->channels, padded = EC_ROUND_UP(channels, LANES);
  const uint8_t *row = in, *end = row + s->in_width * channels;
  int32_t *to = out;
  for (const ec_tap *t = s->taps, *last = t + s->out_width; t < last; t++, to += channels) {
    const uint8_t *low = row + t->low * channels, *high = row + t->high * channels;
    int32_t weight = t->weight;
    size_t c = 0, readable = (size_t)(end - high) >= padded ? padded : padded - LANES;
    for (; c < readable; c += LANES) {
      store(to + c,
            (u8v)mix_lanes(load_signed_bytes(low + c), load_signed_bytes(high + c), weight));
    }
    for (; c < channels; c++) {
      to[c] = mix_lanes(splat_lanes((int8_t)low[c]), splat_lanes((int8_t)high[c]), weight)[0];
    }
  }
}

static void blend_f32(const ec_tap *tap, const void *low, const void *high, void *out,
                      size_t count) {
  const float *a = low, *b = high;
  float *to = out;
  f32v fraction = splat(tap->fraction);
  size_t i = 0;
  for (; i + 4 * LANES <= count; i += 4 * LANES) {
    f32v mixed[4];
    EACH_QUARTER mixed[k] =
        mix_floats(load_floats(a + i + k * LANES), load_floats(b + i + k * LANES), fraction);
    EACH_QUARTER store_floats(to + i + k * LANES, mixed[k]);
  }
  for (; i < count; i += LANES) {
    store_lanes(to + i, mix_floats(load_floats(a + i), load_floats(b + i), fraction),
                EC_MIN(count - i, LANES));
  }
}

static void blend_i8(const ec_tap *tap, const void *low, const void *high, void *out,
                     size_t count) {
  enum { BITS = 2 * EC_TAP_BITS };
  const int32_t *a = low, *b = high, weight = tap->weight;
  for (uint8_t *to = out, *end = to + count; to < end; to += VECTOR_BYTES) {
    quarters q;
    EACH_QUARTER {
      i32v sum = mix_lanes((i32v)load(a + k * LANES), (i32v)load(b + k * LANES), weight);
      q.of[k] = sum + (sum >> 31) + (1 << (BITS - 1));
    }
    store_before(to, end,
                 in_order(narrow_words(narrow_shifted(q.of[0], q.of[1], BITS),
                                       narrow_shifted(q.of[2], q.of[3], BITS))));
    a += VECTOR_BYTES, b += VECTOR_BYTES;
  }
}

static void weigh_row(const uint8_t *restrict in, float weight, float *restrict out, size_t count) {
  for (size_t i = 0; i < count; i++) out[i] = (float)in[i] * weight;
  store_floats(out + count, splat(0));
}

static void bilinear_u8(const ec_stretch *s, float fraction, const uint8_t *low,
                        const uint8_t *high, uint8_t *out, float *scratch) {
  size_t channels = s->channels, in_count = s->in_width * channels, count = s->out_width * channels;
  float *top = scratch, *bottom = top + in_count + EC_MAX_VECTOR_BYTES;
  float *sums = bottom + in_count + EC_MAX_VECTOR_BYTES, *to = sums;
  weigh_row(low, 1 - fraction, top, in_count);
  weigh_row(high, fraction, bottom, in_count);
  for (const ec_tap *t = s->taps, *last = t + s->out_width; t < last; t++, to += channels) {
    size_t left = t->low * channels, right = t->high * channels;
    f32v rest = splat(1 - t->fraction), part = splat(t->fraction);
    for (size_t c = 0; c < channels; c += LANES) {
      f32v sum = add(multiply(load_floats(top + left + c), rest),
                     multiply(load_floats(bottom + left + c), rest));
      sum = add(sum, multiply(load_floats(top + right + c), part));
      store_floats(to + c, add(sum, multiply(load_floats(bottom + right + c), part)));
    }
  }
  memset(to, 0, VECTOR_BYTES * sizeof *to);
  for (size_t i = 0; i < count; i += VECTOR_BYTES) {
    quarters q;
    EACH_QUARTER q.of[k] =
        __builtin_convertvector(add(load_floats(sums + i + k * LANES), splat(0.5f)), i32v);
    store_before(out + i, out + count,
                 in_order(to_bytes(q, (ec_store){-128, INT8_MIN, INT8_MAX, 0x80})));
  }
}
