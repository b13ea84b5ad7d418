/* Scalar code gathers each sample's four neighbours as words. Vector code then converts them to
 * RGB, blends and normalizes. The vectors are the compiler's own, which become SSE2 or NEON. */
#include "camera/resample.h"

#include <string.h>

#include "runtime/tflite_generated.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Output columns are done in strips, so that all working memory fits on the stack. */
enum { LANES = 4, STRIP = 256, GROUPS = STRIP / LANES };

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));

typedef union {
  floats f[GROUPS];
  ints i[GROUPS];
  float number[STRIP];
  int32_t integer[STRIP];
} row;

typedef struct {
  int32_t count, left[STRIP], reach; /* the right neighbour is at left + reach */
  row weight;                        /* of the right neighbour */
} strip;

typedef struct {
  floats r, g, b;
} colour;

static floats splat(float x) { return (floats){x, x, x, x}; }

EC_INLINE floats clamp(floats x, float low, float high) {
#if defined(__SSE2__)
  return _mm_min_ps(_mm_max_ps(x, splat(low)), splat(high));
#elif defined(__aarch64__)
  return vminq_f32(vmaxq_f32(x, splat(low)), splat(high));
#else
  for (int i = 0; i < LANES; i++) x[i] = EC_CLAMP(x[i], low, high);
  return x;
#endif
}

/* The first of the two pixels that sample i blends; both are within the axis. */
static int32_t locate(const ec_sample_axis *axis, int32_t i, float *weight) {
  double position = EC_CLAMP(axis->start + i * axis->scale, axis->first, axis->last);
  int32_t before = EC_MAX(EC_MIN((int32_t)position, axis->last - 1), axis->first);
  *weight = (float)(position - before);
  return before;
}

/* Gathering. A word holds a pixel's three components, in its low bytes. */

EC_INLINE int32_t load_word(const uint8_t *bytes) {
  int32_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

/* The right pixel is loaded with the byte before it, since the byte after it may not exist. */
static void gather_packed(const uint8_t *line, size_t step, const strip *s, row pair[2]) {
  for (int32_t i = 0, count = s->count; i < count; i++) {
    const uint8_t *pixel = line + s->left[i] * step;
    pair[0].integer[i] = load_word(pixel);
    pair[1].integer[i] = load_word(pixel + step - 1) >> 8;
  }
}

EC_INLINE void gather_bytes(const ec_component c[3], int32_t y, int halved, const strip *s,
                            row pair[2]) {
  const uint8_t *first = c[0].data + y * c[0].stride;
  const uint8_t *second = c[1].data + (y >> halved) * c[1].stride;
  const uint8_t *third = c[2].data + (y >> halved) * c[2].stride;
  size_t step = c[0].step, other_step = c[1].step;
  for (int32_t i = 0, count = s->count, reach = s->reach; i < count; i++) {
    size_t x = s->left[i], at = (x >> halved) * other_step;
    pair[0].integer[i] = first[x * step] | second[at] << 8 | third[at] << 16;
    x += reach, at = (x >> halved) * other_step;
    pair[1].integer[i] = first[x * step] | second[at] << 8 | third[at] << 16;
  }
}

static bool is_bgr(const ec_resample_plan *p) {
  return !p->is_yuv && p->components[2].data < p->components[0].data;
}

/* BGR pixels stay in that order. */
static void gather(const ec_resample_plan *p, int32_t y, const strip *s, row pair[2]) {
  const ec_component *c = p->components, *lowest = &c[is_bgr(p) ? 2 : 0];
  if (p->is_yuv) {
    gather_bytes(c, y, 1, s, pair);
  } else if (s->reach) {
    gather_packed(lowest->data + y * c->stride, c->step, s, pair);
  } else {
    gather_bytes((ec_component[]){*lowest, c[1], c[is_bgr(p) ? 0 : 2]}, y, 0, s, pair);
  }
}

/* Blending */

typedef struct {
  float black, luma, red_v, green_u, green_v, blue_u;
} yuv_matrix;

/* BT.601, for video range and for full range. */
static const yuv_matrix matrices[2] = {
    {16, 1.1643836f, 1.5960268f, -0.3917623f, -0.8129676f, 2.0172321f},
    {0, 1, 1.402f, -0.3441363f, -0.7141363f, 1.772f},
};

EC_INLINE floats byte_of(ints words, int which) {
  return __builtin_convertvector(words >> 8 * which & 255, floats);
}

EC_INLINE colour decode(ints words, const yuv_matrix *m) {
  colour c = {byte_of(words, 0), byte_of(words, 1), byte_of(words, 2)};
  if (!m) return c;
  floats y = (c.r - m->black) * m->luma, u = c.g - 128, v = c.b - 128;
  return (colour){clamp(y + v * m->red_v, 0, 255),
                  clamp(y + u * m->green_u + v * m->green_v, 0, 255),
                  clamp(y + u * m->blue_u, 0, 255)};
}

EC_INLINE colour mix(colour a, colour b, floats w) {
  return (colour){a.r + (b.r - a.r) * w, a.g + (b.g - a.g) * w, a.b + (b.b - a.b) * w};
}

EC_INLINE void blend(const row taps[4], const strip *s, float down, const yuv_matrix *m, row *red,
                     row *green, row *blue) {
  for (int g = 0, groups = EC_DIV_UP(s->count, LANES); g < groups; g++) {
    colour top = mix(decode(taps[0].i[g], m), decode(taps[1].i[g], m), s->weight.f[g]);
    colour bottom = mix(decode(taps[2].i[g], m), decode(taps[3].i[g], m), s->weight.f[g]);
    colour c = mix(top, bottom, splat(down));
    red->f[g] = c.r, green->f[g] = c.g, blue->f[g] = c.b;
  }
}

static void make_grey(row rgb[3], int count) {
  for (int g = 0; g * LANES < count; g++) {
    rgb[0].f[g] = rgb[0].f[g] * 0.299f + rgb[1].f[g] * 0.587f + rgb[2].f[g] * 0.114f;
  }
}

/* Storing */

static void normalize(const ec_resample_plan *p, int channel, row *values, int count) {
  float gain = p->gain[channel], offset = p->offset[channel];
  if (p->type == EC_FLOAT32) {
    for (int g = 0; g * LANES < count; g++) values->f[g] = values->f[g] * gain + offset;
    return;
  }
  int32_t least = p->type == EC_UINT8 ? 0 : (p->type == EC_INT8 ? INT8_MIN : INT16_MIN);
  float span = p->type == EC_INT16 ? UINT16_MAX : UINT8_MAX;
  offset += 0.5f - least; /* above zero, truncation rounds down */
  for (int g = 0; g * LANES < count; g++) {
    floats raised = clamp(values->f[g] * gain + offset, 0, span);
    values->i[g] = __builtin_convertvector(raised, ints) + least;
  }
}

/* Channel c of pixel i goes to element at + i * step + c * channel_step. */
EC_INLINE void scatter(const ec_resample_plan *p, const row *values, int count, ptrdiff_t at,
                       ptrdiff_t step, size_t size) {
  uint8_t *out = p->out;
  ptrdiff_t next = p->channel_step;
  bool is_rgb = p->channels == 3;
  for (int i = 0; i < count; i++, at += step) {
    memcpy(out + at * size, &values[0].integer[i], size); /* little-endian, as the format is */
    if (!is_rgb) continue;
    memcpy(out + (at + next) * size, &values[1].integer[i], size);
    memcpy(out + (at + 2 * next) * size, &values[2].integer[i], size);
  }
}

static void store(const ec_resample_plan *p, row *values, int count, ptrdiff_t at, ptrdiff_t step) {
  for (int c = 0; c < p->channels; c++) normalize(p, c, &values[c], count);
  if (p->type == EC_FLOAT32) {
    scatter(p, values, count, at, step, 4);
  } else if (p->type == EC_INT16) {
    scatter(p, values, count, at, step, 2);
  } else {
    scatter(p, values, count, at, step, 1);
  }
}

static void resample_strip(const ec_resample_plan *p, const strip *s, ptrdiff_t origin) {
  row taps[4] = {0}, rgb[3];
  yuv_matrix matrix = matrices[p->full_range];
  for (int32_t i = 0; i < p->y.count; i++) {
    float down;
    int32_t top = locate(&p->y, i, &down);
    gather(p, top, s, &taps[0]);
    gather(p, EC_MIN(top + 1, p->y.last), s, &taps[2]);
    if (p->is_yuv) {
      blend(taps, s, down, &matrix, &rgb[0], &rgb[1], &rgb[2]);
    } else {
      blend(taps, s, down, NULL, &rgb[is_bgr(p) ? 2 : 0], &rgb[1], &rgb[is_bgr(p) ? 0 : 2]);
    }
    if (p->channels == 1) make_grey(rgb, s->count);
    store(p, rgb, s->count, origin + i * p->y.out_step, p->x.out_step);
  }
}

void ec_resample(const ec_resample_plan *p) {
  for (int32_t done = 0; done < p->x.count; done += STRIP) {
    strip s = {.count = EC_MIN(p->x.count - done, STRIP), .reach = p->x.last > p->x.first};
    for (int32_t i = 0; i < s.count; i++) s.left[i] = locate(&p->x, done + i, &s.weight.number[i]);
    resample_strip(p, &s, p->origin + done * p->x.out_step);
  }
}

void ec_fill_black(const ec_resample_plan *p, size_t pixels, ptrdiff_t step) {
  for (size_t done = 0; done < pixels; done += STRIP) {
    row black[3] = {0};
    store(p, black, EC_MIN(pixels - done, STRIP), done * step, step);
  }
}
