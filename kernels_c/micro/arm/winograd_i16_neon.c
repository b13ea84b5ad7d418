/* Winograd's method for 8-bit layers, where there are no dot products. It multiplies int16, which
 * costs up to twice as much as bytes, so only tiles of 4x4 pay. */
#include "micro/arm/gemm.h"

typedef ints lanes;

typedef struct {
  size_t channel;
  ints bias;
  scaling scaling;
  byte_range range;
} channel_vector;

EC_INLINE void store_four(int mode, const channel_vector *c, const ints sums[4],
                          uint8_t *const to[4]) {
  ints v[4];
  UNROLL for (int i = 0; i < 4; i++) v[i] = scale(mode, sums[i] + c->bias, c->scaling);
  ints bytes = (ints)pack_bytes(mode, v, &c->range);
  UNROLL for (int i = 0; i < 4; i++) memcpy(to[i], &(int32_t){bytes[i]}, LANES);
}

#include "micro/vector/winograd_integers.h"

static void gather_4(const ec_tiles *t, uint8_t *const *outs, const ec_epilogue *e) {
  channel_vector c = {.range = load_range(e)};
  for (size_t next = 0; next < t->channels; next += LANES) {
    c.channel = EC_MIN(next, t->channels - LANES); /* the last vector overlaps */
    c.bias = load((const int32_t *)e->bias + c.channel), c.scaling = load_scaling(e, c.channel);
    if (e->mode == EC_REQUANT_ANY) {
      gather_tiles(4, EC_REQUANT_ANY, *t, &c, outs);
    } else {
      gather_tiles(4, EC_REQUANT_SIGNED, *t, &c, outs);
    }
  }
}

/* Only the lower registers can give a lane of 16 bits. */
#ifdef __aarch64__
typedef int16x8_t pixel_words;
#define LOW_WORDS(lane) "smlal %0.4s, %1.4h, %2.h[" #lane "]"
#define HIGH_WORDS(lane) "smlal2 %0.4s, %1.8h, %2.h[" #lane "]"
#else
typedef int16x4_t pixel_words;
#define LOW_WORDS(lane) "vmlal.s16 %q0, %e1, %P2[" #lane "]"
#define HIGH_WORDS(lane) "vmlal.s16 %q0, %f1, %P2[" #lane "]"
#endif

enum { MOST_STEPS = sizeof(pixel_words) / sizeof(int16_t), STEPS_AHEAD = 3 };

#define IN_LANE(n)                                                                               \
  if (lane == n && !half) __asm__ volatile(LOW_WORDS(n) : "+w"(sum) : "w"(weights), "x"(pixel)); \
  if (lane == n && half) __asm__ volatile(HIGH_WORDS(n) : "+w"(sum) : "w"(weights), "x"(pixel))

EC_INLINE ints word_lane(ints sum, ints weights, int half, pixel_words pixel, int lane) {
  IN_LANE(0);
  IN_LANE(1);
  IN_LANE(2);
  IN_LANE(3);
#ifdef __aarch64__
  IN_LANE(4);
  IN_LANE(5);
  IN_LANE(6);
  IN_LANE(7);
#endif
  return sum;
}

EC_INLINE const uint8_t *multiply_steps(int steps, tile_shape t, const uint8_t *const *pixels,
                                        size_t offset, const uint8_t *weights, tile sums) {
  pixel_words a[ROWS];
  ints w[MOST_STEPS][VECTORS / 2];
  EACH_ROW {
    const int16_t *in = (const int16_t *)(pixels[r] + offset);
    a[r] = (pixel_words){0} + *in;
    if (steps > 1) memcpy(&a[r], in, sizeof *a);
  }
  /* Weights are loaded some steps ahead, so that an in-order core does not wait for them. */
  UNROLL for (int step = -STEPS_AHEAD; step < steps; step++) {
    int next = step + STEPS_AHEAD;
    if (next < steps) {
      EACH_VECTOR if (v % 2 == 0) w[next][v / 2] = load(weights + v * VECTOR_BYTES / 2);
      weights += t.width * VECTOR_BYTES / 2;
    }
    if (step < 0) continue;
    EACH_VECTOR EACH_ROW sums[r][v] = word_lane(sums[r][v], w[step][v / 2], v % 2, a[r], step);
  }
  return weights;
}

EC_INLINE const uint8_t *multiply_words(tile_shape t, const uint8_t *const *pixels, size_t at,
                                        size_t bytes, const uint8_t *weights, tile sums) {
  size_t end = at + bytes, stride = sizeof(pixel_words);
  for (size_t whole = at + (bytes & -stride); at != whole; at += stride) {
    weights = multiply_steps(MOST_STEPS, t, pixels, at, weights, sums);
  }
  for (; at != end; at += 2) weights = multiply_steps(1, t, pixels, at, weights, sums);
  return weights;
}

DEFINE_RUN(run_words, EC_OPERAND_I16, .multiply = multiply_words)

static void stage_words(const uint8_t *in, void *out, size_t count, uint8_t flip) {
  int16_t *words = out;
  for (; count >= VECTOR_BYTES; count -= VECTOR_BYTES, in += VECTOR_BYTES, words += VECTOR_BYTES) {
    int8x16_t x = S8(vld1q_u8(in) ^ flip);
    vst1q_s16(words, vmovl_s8(vget_low_s8(x)));
    vst1q_s16(words + VECTOR_BYTES / 2, vmovl_s8(vget_high_s8(x)));
  }
  for (size_t i = 0; i < count; i++) words[i] = (int8_t)(in[i] ^ flip);
}

static const ec_winograd_kernel transforms = {
    "winograd_i16_4x4_neon", 4, 2 * LANES, spread_4, gather_4, NULL};

const ec_gemm_kernel ec_gemm_i16_neon = {.name = "gemm_i16_neon",
                                         GEMM_LAYOUT(EC_OPERAND_I16, 1),
                                         .run = run_words,
                                         .stage = stage_words,
                                         .winograd = &transforms};
