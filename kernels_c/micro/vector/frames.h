/* Camera samples. No product is fused with a sum, so that every CPU gives the same bits. */
#pragma once

typedef struct {
  f32v of[3];
} colour;

#define EACH_COMPONENT UNROLL for (int c = 0; c < 3; c++)

EC_INLINE f32v add_scaled(f32v sum, f32v x, float factor) {
  return add(sum, multiply(x, splat(factor)));
}

EC_INLINE colour load_colour(const int32_t *words, int first_byte, const ec_yuv_matrix *m) {
  colour x;
  EACH_COMPONENT x.of[c] = to_floats((i32v)((u32v)load(words) >> 8 * (first_byte + c) & 255));
  if (!m) return x;
  f32v y = multiply(subtract(x.of[0], splat(m->black)), splat(m->luma));
  f32v u = subtract(x.of[1], splat(128)), v = subtract(x.of[2], splat(128));
  return (colour){{clamp(add_scaled(y, v, m->red_v), 0, 255),
                   clamp(add_scaled(add_scaled(y, u, m->green_u), v, m->green_v), 0, 255),
                   clamp(add_scaled(y, u, m->blue_u), 0, 255)}};
}

EC_INLINE colour mix_colours(colour a, colour b, f32v fraction) {
  EACH_COMPONENT a.of[c] = add(a.of[c], multiply(subtract(b.of[c], a.of[c]), fraction));
  return a;
}

EC_INLINE void sample_colours(ec_frame_row *r, const ec_yuv_matrix *m) {
  int32_t *out[] = {r->out[r->is_bgr ? 2 : 0], r->out[1], r->out[r->is_bgr ? 0 : 2]};
  f32v down = splat(r->down);
  for (size_t i = 0, count = r->count; i < count; i += LANES) {
    f32v across = load_floats(r->across + i);
    colour top =
        mix_colours(load_colour(r->taps[0] + i, 0, m), load_colour(r->taps[1] + i, 1, m), across);
    colour bottom =
        mix_colours(load_colour(r->taps[2] + i, 0, m), load_colour(r->taps[3] + i, 1, m), across);
    colour x = mix_colours(top, bottom, down);
    EACH_COMPONENT store_floats(out[c] + i, x.of[c]);
  }
}

static void make_grey(ec_frame_row *r) {
  for (size_t i = 0; i < r->count; i += LANES) {
    f32v grey = multiply(load_floats(r->out[0] + i), splat(0.299f));
    grey = add_scaled(grey, load_floats(r->out[1] + i), 0.587f);
    store_floats(r->out[0] + i, add_scaled(grey, load_floats(r->out[2] + i), 0.114f));
  }
}

EC_INLINE void normalize_colours(ec_frame_row *r, ec_frame_result result) {
  /* A sum with this has no fraction, and its low 16 bits are the rounded number's. */
  const f32v rounder = splat(0x1.8p23f);
  float min = (float)r->min, max = (float)r->max, gain[3], offset[3];
  EACH_COMPONENT gain[c] = r->gain[c], offset[c] = r->offset[c];
  for (size_t i = 0, count = r->count; i < count; i += LANES) {
    u32v bytes = {0};
    EACH_COMPONENT {
      f32v x = add_scaled(splat(offset[c]), load_floats(r->out[c] + i), gain[c]);
      if (result != EC_FRAME_FLOATS) x = add(clamp(x, min, max), rounder);
      if (result != EC_FRAME_BYTES) store_floats(r->out[c] + i, x);
      bytes |= ((u32v)x & 255) << 8 * c;
    }
    if (result == EC_FRAME_BYTES) store(r->out[0] + i, (u8v)bytes);
  }
}

static void frame_row(ec_frame_row *r) {
  if (r->yuv) {
    const ec_yuv_matrix matrix = *r->yuv;
    sample_colours(r, &matrix);
  } else {
    sample_colours(r, NULL);
  }
  if (r->makes_grey) make_grey(r);
  if (r->result == EC_FRAME_FLOATS) normalize_colours(r, EC_FRAME_FLOATS);
  if (r->result == EC_FRAME_SHORTS) normalize_colours(r, EC_FRAME_SHORTS);
  if (r->result == EC_FRAME_BYTES) normalize_colours(r, EC_FRAME_BYTES);
}
