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

static void bilinear_u8(const ec_stretch *s, float fraction, const uint8_t *low,
                        const uint8_t *high, uint8_t *out) {
  size_t channels = s->channels, row_bytes = s->in_width * channels;
  const uint8_t *rows[] = {low, high}, *out_end = out + s->out_width * channels;
  const f32v down[] = {splat(1 - fraction), splat(fraction)};
  for (const ec_tap *t = s->taps; out < out_end; t++, out += channels) {
    const size_t columns[] = {t->low * channels, t->high * channels};
    const f32v across[] = {splat(1 - t->fraction), splat(t->fraction)};
    for (size_t c = 0; c < channels; c += LANES) {
      f32v sum = splat(0);
      EACH_QUARTER {
        const uint8_t *row = rows[k % 2];
        f32v x = add(load_keys_before(1, row + columns[k / 2] + c, row + row_bytes, 0), splat(128));
        sum = add(sum, multiply(multiply(x, down[k % 2]), across[k / 2]));
      }
      i32v whole = __builtin_convertvector(add(sum, splat(0.5f)), i32v) - 128;
      i16v words = narrow_lanes(whole, whole);
      store_before(out + c, out_end, in_order(narrow_words(words, words)) ^ 0x80);
    }
  }
}
