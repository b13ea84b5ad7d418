/* The matrix kernel on ARMv8.2's fp16 arithmetic. After each run of products, a tile's fp16 sums
 * are widened, scaled and added to float totals.
 *
 * A tile is in assembly, since it needs all 32 registers and gcc then copies and spills:
 *   v0-v7    the weights of two steps; they are loaded a step ahead, for in-order cores
 *   v8-v15   sixteen operands of each row; only the lower registers can give a lane
 *   v16-v31  four sums for each row
 *   x9-x12   where each row's operands are
 */
#include "micro/arm/halves.h"

enum { ROWS = 4, VECTORS = 4, CHANNELS = VECTORS * HALF_LANES };

typedef enum { NO_CLAMP, CLAMP_BELOW, CLAMP_BOTH } clamping;

typedef struct {
  const ec_gemm_args *args;
  const uint8_t *weights;
  const float *bias, *scales;
  size_t count; /* of channels */
  uint8_t *out; /* pixel 0 at the first of them */
  size_t clamp; /* a clamping */
  float limits[2];
} block;

/* clang-format off */
#define IF(condition, text) ".if " condition "\n" text ".endif\n"
#define WIDTH "%c[vectors]"

/* M(pointer, operands, more operands, four sums, ...) */
#define EACH_ROW(M, ...)                                         \
  M("x9", "8", "9", "16", "17", "18", "19", __VA_ARGS__)         \
  IF("%c[rows] > 1",                                             \
     M("x10", "10", "11", "20", "21", "22", "23", __VA_ARGS__)   \
     M("x11", "12", "13", "24", "25", "26", "27", __VA_ARGS__)   \
     M("x12", "14", "15", "28", "29", "30", "31", __VA_ARGS__))

#define CLEAR_ROW(x, a, b, s0, s1, s2, s3, zeros) "ld1 {v" s0 ".8h-v" s3 ".8h}, [" zeros "]\n"
#define CLEAR EACH_ROW(CLEAR_ROW, "%[zeros]") "mov x14, #%c[run]\n"

#define POINT_ROW(x, a, b, s0, s1, s2, s3, start) "add " x ", " x ", " start "\n"
#define START_TAP                                                                         \
  "ldrsw x15, [%[tap]], #4\n" "add x15, x15, %[in]\n" "mov x13, %[depth]\n"               \
  IF("%c[rows] == 1", "ldrsw x9, [%[pixels]]\n")                                          \
  IF("%c[rows] > 1", "ldpsw x9, x10, [%[pixels]]\n" "ldpsw x11, x12, [%[pixels], #8]\n")  \
  EACH_ROW(POINT_ROW, "x15")

#define EVEN "0", "1", "2", "3"
#define ODD "4", "5", "6", "7"
#define LOAD_WEIGHTS(...) LOAD_INTO(__VA_ARGS__)
#define LOAD_INTO(w0, w1, w2, w3)                                          \
  IF(WIDTH " == 1", "ld1 {v" w0 ".8h}, [%[weights]], #16\n")               \
  IF(WIDTH " == 2", "ld1 {v" w0 ".8h-v" w1 ".8h}, [%[weights]], #32\n")    \
  IF(WIDTH " == 3", "ld1 {v" w0 ".8h-v" w2 ".8h}, [%[weights]], #48\n")    \
  IF(WIDTH " == 4", "ld1 {v" w0 ".8h-v" w3 ".8h}, [%[weights]], #64\n")

#define FIRST(a, b) a
#define SECOND(a, b) b
#define PRODUCT(sum, w, a, lane) "fmla v" sum ".8h, v" w ".8h, v" a ".h[" #lane "]\n"
#define ROW_PRODUCTS(x, a, b, s0, s1, s2, s3, WHICH, lane, w0, w1, w2, w3) \
  PRODUCT(s0, w0, WHICH(a, b), lane)                                       \
  IF(WIDTH " > 1", PRODUCT(s1, w1, WHICH(a, b), lane))                     \
  IF(WIDTH " > 2", PRODUCT(s2, w2, WHICH(a, b), lane))                     \
  IF(WIDTH " > 3", PRODUCT(s3, w3, WHICH(a, b), lane))
#define STEP(...) EACH_ROW(ROW_PRODUCTS, __VA_ARGS__)

/* The even weights are there already, and `then` may load the next. */
#define FOUR_STEPS(WHICH, l0, l1, l2, l3, then)                                       \
  LOAD_WEIGHTS(ODD) STEP(WHICH, l0, EVEN) LOAD_WEIGHTS(EVEN) STEP(WHICH, l1, ODD)     \
  LOAD_WEIGHTS(ODD) STEP(WHICH, l2, EVEN) then STEP(WHICH, l3, ODD)

#define TAKE(x, a, b, s0, s1, s2, s3, kind, bytes) "ldr " kind a ", [" x "], #" bytes "\n"
#define TAKE_TWO(x, a, b, s0, s1, s2, s3, bytes) "ldp q" a ", q" b ", [" x "], #" bytes "\n"

#define STEPS_1 LOAD_WEIGHTS(EVEN) EACH_ROW(TAKE, "h", "2") STEP(FIRST, 0, EVEN)
#define STEPS_4 LOAD_WEIGHTS(EVEN) EACH_ROW(TAKE, "d", "8") FOUR_STEPS(FIRST, 0, 1, 2, 3, "")
#define STEPS_16                                        \
  LOAD_WEIGHTS(EVEN) EACH_ROW(TAKE_TWO, "32")           \
  FOUR_STEPS(FIRST, 0, 1, 2, 3, LOAD_WEIGHTS(EVEN))     \
  FOUR_STEPS(FIRST, 4, 5, 6, 7, LOAD_WEIGHTS(EVEN))     \
  FOUR_STEPS(SECOND, 0, 1, 2, 3, LOAD_WEIGHTS(EVEN))    \
  FOUR_STEPS(SECOND, 4, 5, 6, 7, "")

/* Takes n steps at a time while x15 has as many, and leaves it n too low. */
#define LOOP(n)                                        \
  "subs x15, x15, #" #n "\n" "b.lo 11f\n"              \
  "10:\n" STEPS_##n "subs x15, x15, #" #n "\n" "b.hs 10b\n" "11:\n"
#define MULTIPLY                                       \
  LOOP(16) "ands x15, x15, #15\n" "b.eq 12f\n" LOOP(4) "and x15, x15, #3\n" LOOP(1) "12:\n"

/* Adds a sum's floats, times their scales, to two totals. The limits are in v2 and v3. */
#define ADD_SUM(sum, t0, t1, k0, k1, clamp)                                                       \
  "fcvtl v0.4s, v" sum ".4h\n" "fcvtl2 v1.4s, v" sum ".8h\n"                                      \
  "fmla v" t0 ".4s, v0.4s, v" k0 ".4s\n" "fmla v" t1 ".4s, v1.4s, v" k1 ".4s\n"                   \
  IF(clamp " > 0", "fmax v" t0 ".4s, v" t0 ".4s, v2.4s\n" "fmax v" t1 ".4s, v" t1 ".4s, v2.4s\n") \
  IF(clamp " > 1", "fmin v" t0 ".4s, v" t0 ".4s, v3.4s\n" "fmin v" t1 ".4s, v" t1 ".4s, v3.4s\n")
#define THROUGH(last, from_step, to_step, text)                    \
  "ld1 {v4.4s-v" last ".4s}, [%[from]], " from_step "\n" text      \
  "st1 {v4.4s-v" last ".4s}, [x15], " to_step "\n"
#define ADD_LAST(width, s0, s1, k0, k1, k2, k3, clamp)                                           \
  IF(WIDTH " == " width " - 1",                                                                  \
     THROUGH("5", "%[from_step]", "x16", ADD_SUM(s0, "4", "5", k0, k1, clamp)))                  \
  IF(WIDTH " == " width,                                                                         \
     THROUGH("7", "%[from_step]", "x16",                                                         \
             ADD_SUM(s0, "4", "5", k0, k1, clamp) ADD_SUM(s1, "6", "7", k2, k3, clamp)))
#define ADD_ROW(x, a, b, s0, s1, s2, s3, clamp)                                                  \
  ADD_LAST("2", s0, s1, "8", "9", "10", "11", clamp)                                             \
  IF(WIDTH " > 2",                                                                               \
     THROUGH("7", "#64", "#64",                                                                  \
             ADD_SUM(s0, "4", "5", "8", "9", clamp) ADD_SUM(s1, "6", "7", "10", "11", clamp)))   \
  ADD_LAST("4", s2, s3, "12", "13", "14", "15", clamp)
/* Reads rows at `from` and writes them at x15, whose step is x16. */
#define ADD_ROWS(clamp)                                                                          \
  "ld1 {v8.4s-v11.4s}, [%[scales]]\n"                                                            \
  IF(WIDTH " > 2", "ldp q12, q13, [%[scales], #64]\n" "ldp q14, q15, [%[scales], #96]\n")        \
  IF(clamp " > 0", "ld2r {v2.4s, v3.4s}, [%[limits]]\n")                                         \
  EACH_ROW(ADD_ROW, clamp)

/* x13 has the operands that are left of this tap, and x14 the products that are left of this run. */
#define TILE                                                                           \
  CLEAR                                                                                \
  "1:\n" START_TAP                                                                     \
  "2:\n" "cmp x13, x14\n" "csel x15, x13, x14, ls\n"                                   \
  "sub x13, x13, x15\n" "sub x14, x14, x15\n" MULTIPLY                                 \
  "cbnz x13, 3f\n" "cmp %[tap], %[taps_end]\n" "b.eq 4f\n" "cbnz x14, 1b\n"            \
  "3:\n" "mov x15, %[totals]\n" "mov x16, #%c[totals_step]\n" ADD_ROWS("0")            \
  "mov %[from], %[totals]\n" "mov %[from_step], x16\n" CLEAR "cbnz x13, 2b\n" "b 1b\n" \
  "4:\n" "mov x15, %[to]\n" "mov x16, %[to_step]\n"                                    \
  "tbnz %[clamp], #0, 5f\n" "tbnz %[clamp], #1, 6f\n" ADD_ROWS("0") "b 7f\n"           \
  "5:\n" ADD_ROWS("1") "b 7f\n"                                                        \
  "6:\n" ADD_ROWS("2")                                                                 \
  "7:\n"

#define CHANGED                                                                                  \
  "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "v0", "v1", "v2", "v3", "v4", "v5",     \
  "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19",  \
  "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc", "memory"
/* clang-format on */

/* From a row's last four vectors of floats to the next row. */
#define ROW_STEP(stride, vectors) ((stride) - ((vectors) > 2 ? 4 * VECTOR_BYTES : 0))

/* For channels that do not fill their last vector. */
static void copy_rows(float from[][CHANNELS], size_t rows, size_t count, uint8_t *to,
                      size_t stride) {
  for (size_t r = 0; r < rows; r++, to += stride) {
    size_t at = 0;
    UNROLL for (size_t part = CHANNELS / 2; part; part /= 2) {
      if (!(count & part)) continue;
      memcpy(to + at * sizeof(float), from[r] + at, part * sizeof(float));
      at += part;
    }
  }
}

/* For pixels [first, end), which make up whole tiles. */
typedef void tiles_fn(const block *b, size_t first, size_t end);

static const uint8_t zeros[VECTORS * VECTOR_BYTES];

#define DEFINE_TILES(height, width)                                                              \
  static void halves_##height##x##width(const block *b, size_t first, size_t end) {              \
    const ec_gemm_args *g = b->args;                                                             \
    float totals[ROWS][CHANNELS];                                                                \
    bool is_whole = b->count == width * HALF_LANES;                                              \
    size_t to_step = ROW_STEP(is_whole ? g->out_stride : sizeof *totals, width);                 \
    for (size_t pixel = first; pixel < end; pixel += height) {                                   \
      const void *weights = b->weights, *tap = g->taps, *from = b->bias;                         \
      size_t from_step = ROW_STEP((size_t)0, width);                                             \
      uint8_t *out = b->out + pixel * g->out_stride;                                             \
      __asm__ volatile(                                                                          \
          TILE                                                                                   \
          : [weights] "+&r"(weights), [tap] "+&r"(tap), [from] "+&r"(from),                      \
            [from_step] "+&r"(from_step)                                                         \
          : [in] "r"(g->in), [pixels] "r"(g->pixels + pixel), [depth] "r"(g->depth),             \
            [taps_end] "r"(g->taps + g->tap_count), [zeros] "r"(zeros), [scales] "r"(b->scales), \
            [limits] "r"(b->limits), [clamp] "r"(b->clamp), [totals] "r"(totals),                \
            [to] "r"(is_whole ? out : (uint8_t *)totals), [to_step] "r"(to_step),                \
            [rows] "i"(height), [vectors] "i"(width), [run] "i"(EC_HALF_RUN),                    \
            [totals_step] "i"(ROW_STEP(sizeof *totals, width))                                   \
          : CHANGED);                                                                            \
      if (!is_whole) copy_rows(totals, height, b->count, out, g->out_stride);                    \
    }                                                                                            \
  }

DEFINE_TILES(4, 1)
DEFINE_TILES(4, 2)
DEFINE_TILES(4, 3)
DEFINE_TILES(4, 4)
DEFINE_TILES(1, 1)
DEFINE_TILES(1, 2)
DEFINE_TILES(1, 3)
DEFINE_TILES(1, 4)

static void run(const ec_gemm_args *g) {
  static tiles_fn *const tall[] = {halves_4x1, halves_4x2, halves_4x3, halves_4x4};
  static tiles_fn *const single[] = {halves_1x1, halves_1x2, halves_1x3, halves_1x4};
  const ec_epilogue *e = g->epilogue;
  block b = {.args = g, .weights = g->weights, .out = g->out, .limits = {e->min_f32, e->max_f32}};
  b.clamp = e->max_f32 < INFINITY ? CLAMP_BOTH : e->min_f32 > -INFINITY ? CLAMP_BELOW : NO_CLAMP;
  size_t whole = g->pixel_count - g->pixel_count % ROWS;
  for (size_t channel = g->channel; channel < g->channel_end; channel += CHANNELS) {
    b.count = EC_MIN(CHANNELS, g->channel_end - channel);
    b.bias = (const float *)e->bias + channel, b.scales = e->scales + channel;
    size_t width = (b.count - 1) / HALF_LANES;
    if (whole) tall[width](&b, 0, whole);
    if (whole < g->pixel_count) single[width](&b, whole, g->pixel_count);
    b.weights += g->tap_count * g->depth * CHANNELS * HALF_BYTES;
    b.out += b.count * sizeof(float);
  }
}

EC_INLINE float16x8_t narrow_pair(bool is_scaled, float32x4_t low, float32x4_t high, float scale) {
  if (is_scaled) low *= scale, high *= scale;
  return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}

/* clang-format off */
#define NARROW_PAIR(to, low, high) "fcvtn v" #to ".4h, v" #low ".4s\n" "fcvtn2 v" #to ".8h, v" #high ".4s\n"
/* In assembly, since gcc copies registers to bring four of them into a row. */
#define NARROW_32                                                                               \
  "ld1 {v16.4s-v19.4s}, [%0], #64\n" "ld1 {v20.4s-v23.4s}, [%0], #64\n"                         \
  NARROW_PAIR(24, 16, 17) NARROW_PAIR(25, 18, 19) NARROW_PAIR(26, 20, 21) NARROW_PAIR(27, 22, 23) \
  "st1 {v24.8h-v27.8h}, [%1], #64\n"
/* clang-format on */

EC_INLINE void narrow_all(bool is_scaled, const float *in, float16_t *out, size_t count,
                          float scale) {
  TIMES(count / (8 * HALF_LANES)) {
    if (!is_scaled) {
      __asm__ volatile(NARROW_32 NARROW_32
                       : "+r"(in), "+r"(out)
                       :
                       : "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25",
                         "v26", "v27", "memory");
      continue;
    }
    UNROLL for (int i = 0; i < 8; i++, in += HALF_LANES, out += HALF_LANES) {
      vst1q_f16(out, narrow_pair(true, vld1q_f32(in), vld1q_f32(in + LANES), scale));
    }
  }
  TIMES(count / HALF_LANES % 8) {
    vst1q_f16(out, narrow_pair(is_scaled, vld1q_f32(in), vld1q_f32(in + LANES), scale));
    in += HALF_LANES, out += HALF_LANES;
  }
  TIMES(count % HALF_LANES) *out++ = (float16_t)(*in++ * scale);
}

void ec_narrow_fp16(const float *in, void *out, size_t count, float scale) {
  scale == 1 ? narrow_all(false, in, out, count, 1) : narrow_all(true, in, out, count, scale);
}

const ec_gemm_kernel ec_gemm_f16 = {.name = "gemm_f16",
                                    .operand = EC_OPERAND_F16,
                                    .channels = CHANNELS,
                                    .channel_step = HALF_LANES,
                                    .depth_step = 1,
                                    .run = run,
                                    .narrow = ec_narrow_fp16,
                                    .winograd = &ec_winograd_f16};
