/* Float kernels. Polynomials are minimax fits; results are within a few units in the last place,
 * except that GELU's error is at most 3e-7 of its input, and that of sine and cosine 3e-7. */
#pragma once

EC_INLINE f32v load_floats(const void *from) { return (f32v)load(from); }
EC_INLINE void store_floats(void *to, f32v x) { store(to, (u8v)x); }

EC_INLINE f32v clamp(f32v x, float min, float max) {
  return minimum(splat(max), maximum(splat(min), x));
}

/* Coefficients run from the highest power down. */
#define POLYNOMIAL(x, ...) \
  polynomial(x, (const float[]){__VA_ARGS__}, EC_LENGTH(((const float[]){__VA_ARGS__})))

EC_INLINE f32v polynomial(f32v x, const float *coefficients, size_t count) {
  f32v y = splat(coefficients[0]);
  UNROLL for (size_t i = 1; i < count; i++) y = multiply_add(y, x, splat(coefficients[i]));
  return y;
}

/* log(2) in two parts, of which the first has exact products with small integers. */
#define LOG_2_HIGH 0.693145752f
#define LOG_2_LOW 1.42860677e-6f

/* exp(x) = 2^(exponent - 127) * (1 + rest) */
typedef struct {
  i32v exponent; /* in its low bits */
  f32v rest;
} exp_parts;

/* With needs_rest, the rest is accurate in itself and not only beside the 1. */
EC_INLINE exp_parts split_exp(f32v x, bool needs_rest) {
  const f32v rounder = splat(0x1.8p23f + 127); /* a sum with this has no fraction */
  f32v shifted = multiply_add(x, splat((float)M_LOG2E), rounder), n = subtract(shifted, rounder);
  f32v r = multiply_add(n, splat(-LOG_2_LOW), multiply_add(n, splat(-LOG_2_HIGH), x));
  f32v tail =
      needs_rest
          ? POLYNOMIAL(r, 0.00139464834f, 0.00836660527f, 0.0416662805f, 0.166665435f, 0.5f, 1)
          : POLYNOMIAL(r, 0.0083125215f, 0.0418902971f, 0.166671157f, 0.499992311f, 1);
  return (exp_parts){(i32v)shifted, multiply(tail, r)};
}

EC_INLINE f32v power_of_two(i32v exponent) { return (f32v)((u32v)exponent << 23); }

EC_INLINE f32v expm1_of_negative(f32v x) {
  exp_parts e = split_exp(maximum(splat(-88), x), true);
  f32v power = power_of_two(e.exponent);
  return multiply_add(e.rest, power, subtract(power, splat(1)));
}

/* Scaling in two steps reaches both subnormals and infinity. */
EC_INLINE f32v exponential(f32v x) {
  exp_parts e = split_exp(clamp(x, -105, 89), false);
  i32v sum = (e.exponent + 127) & 0x3ff, half = sum >> 1;
  f32v first = power_of_two(half);
  return multiply(multiply_add(e.rest, first, first), power_of_two(sum - half));
}

EC_INLINE f32v logarithm(f32v x) {
  i32v is_tiny = less(x, splat(0x1p-126f));
  i32v bits = (i32v)choose(is_tiny, multiply(x, splat(0x1p24f)), x);
  i32v exponent = (bits - (i32v)splat((float)M_SQRT1_2)) >> 23;
  f32v m = subtract((f32v)(bits - (i32v)power_of_two(exponent)), splat(1));
  f32v n = to_floats(exponent - (is_tiny & 24));
  f32v tail = POLYNOMIAL(m, 0.0897958949f, -0.144269973f, 0.148837104f, -0.165517733f, 0.199634731f,
                         -0.250025839f, 0.333339334f, -0.499999821f, 1);
  f32v y = multiply_add(n, splat((float)M_LN2), multiply(tail, m));
  y = choose(less(splat(0), x), y, choose(less(x, splat(0)), splat(NAN), splat(-INFINITY)));
  return choose(less(x, splat(INFINITY)), y, x);
}

/* 2^x, for x from -1/2 to 1/2. */
EC_INLINE f32v small_power(f32v x) {
  return POLYNOMIAL(x, 0.00132647424f, 0.00967151765f, 0.0555073358f, 0.240222424f, 0.693147004f,
                    1);
}

/* 2^x, or 0 from about -126 down. As exp(y) it is less exact than exponential(), since y * log2(e)
 * has been rounded: by |y| units in the last place, which is little of a softmax or a SiLU. */
EC_INLINE f32v two_to_the(f32v x) {
#ifdef HAS_POWER_SCALING
  return scale_by_power(small_power(fraction(x)), subtract(x, fraction(x)));
#else
  const f32v rounder = splat(0x1.8p23f + 127);
  x = clamp(x, -127, 128);
  f32v shifted = add(x, rounder);
  return multiply(small_power(subtract(x, subtract(shifted, rounder))),
                  power_of_two((i32v)shifted));
#endif
}

/* At the ends of the clamp the power is 0 and infinity. */
EC_INLINE f32v logistic(f32v x) {
  exp_parts e = split_exp(clamp(negate(x), -88, 89), false);
  return ratio(splat(1), multiply_add(add(e.rest, splat(1)), power_of_two(e.exponent), splat(1)));
}

EC_INLINE f32v silu(f32v x) {
  return ratio(x, add(two_to_the(multiply(x, splat((float)-M_LOG2E))), splat(1)));
}

EC_INLINE f32v hyperbolic_tangent(f32v x) {
  f32v e = expm1_of_negative(multiply(magnitude(x), splat(-2)));
  return with_sign(ratio(magnitude(e), add(e, splat(2))), x);
}

/* max(x, 0) - |x| * P(-|x|), where a polynomial gives log2 of the normal distribution's P. */
EC_INLINE f32v gelu(f32v x) {
  const f32v rounder = splat(0x1.8p23f);
  f32v t = minimum(splat(6), magnitude(x));
  f32v z = POLYNOMIAL(t, 2.50940575e-05f, -0.000699654163f, 0.00785528589f, -0.053072378f,
                      -0.459012747f, -1.15112925f, -0.999999523f);
  f32v shifted = add(z, rounder), r = subtract(z, subtract(shifted, rounder));
  f32v tail = (f32v)((i32v)small_power(r) + (i32v)power_of_two((i32v)shifted));
  return multiply_add(negate(t), tail, maximum(splat(0), x));
}

/* Ties go to even. C's operators keep subnormals on every CPU, which floor and ceil need. */
EC_INLINE f32v nearest(f32v x) {
  f32v size = magnitude(x);
  return choose(size < 0x1p23f, with_sign((size + 0x1p23f) - 0x1p23f, x), x);
}

EC_INLINE f32v round_down(f32v x) { return nearest(x) - (f32v)((nearest(x) > x) & (i32v)splat(1)); }

EC_INLINE f32v gelu_by_tanh(f32v x) {
  const float gain = (float)(2 * M_2_SQRTPI * M_SQRT1_2);
  return multiply(x, logistic(multiply(x, POLYNOMIAL(multiply(x, x), gain * 0.044715f, gain))));
}

EC_INLINE f32v square(f32v x) { return multiply(x, x); }
EC_INLINE f32v leak(f32v x, f32v slope) { return choose(less(x, splat(0)), multiply(x, slope), x); }

EC_INLINE f32v hard_swish(f32v x) {
  return multiply(x, clamp(multiply_add(x, splat(1.0f / 6), splat(0.5f)), 0, 1));
}

/* Moves some vectors that are `step` apart, which may be 0 for an operand. Returns the next place.
 */
EC_INLINE const uint8_t *load_several(int count, const uint8_t *from, size_t step, f32v *x) {
#ifdef HAS_MOVES_OF_FOUR
  if (count == 4) return load_four(from, 4 * step, x);
#endif
  UNROLL for (int i = 0; i < count; i++, from += step) x[i] = load_floats(from);
  return from;
}

EC_INLINE float *store_several(int count, float *to, const f32v *x) {
#ifdef HAS_MOVES_OF_FOUR
  if (count == 4) return store_four(to, x);
#endif
  UNROLL for (int i = 0; i < count; i++, to += LANES) store_floats(to, x[i]);
  return to;
}

/* Defines a kernel from an expression of x, y and p, on `unroll` vectors at a time. */
#define KERNEL32(name, operands, unroll, parameters, expression)                        \
  static void name(const void *params, const ec_strided *in, void *out, size_t count) { \
    const ec_float_params p = parameters;                                               \
    const uint8_t *a = in[0].data, *b = in[operands - 1].data;                          \
    size_t a_step = operands == 1 ? VECTOR_BYTES : in[0].step * LANES;                  \
    size_t b_step = in[operands - 1].step * LANES;                                      \
    for (float *to = out, *end = to + count; to < end;) {                               \
      f32v xs[unroll], ys[unroll];                                                      \
      a = load_several(unroll, a, a_step, xs);                                          \
      if (operands == 2) b = load_several(unroll, b, b_step, ys);                       \
      UNROLL for (int i = 0; i < unroll; i++) {                                         \
        f32v x = xs[i], y = (operands == 2 ? ys : xs)[i];                               \
        (void)params, (void)p, (void)y;                                                 \
        xs[i] = (f32v)(expression);                                                     \
      }                                                                                 \
      to = store_several(unroll, to, xs);                                               \
    }                                                                                   \
  }

#define FLOAT_KERNEL(name, operands, unroll, expression) \
  KERNEL32(name, operands, unroll, *(const ec_float_params *)params, expression)

/* Vectors of a long formula that the registers hold side by side. */
enum { AT_ONCE = VECTOR_BYTES == 64 ? 4 : 2 };

/* Most have no activation, and its clamp would be half of their work. */
#define CLAMPED_KERNEL(name, expression)                                                          \
  FLOAT_KERNEL(name##_whole, 2, 4, expression)                                                    \
  FLOAT_KERNEL(name##_clamped, 2, 4, clamp(expression, p.min, p.max))                             \
  static void name(const void *params, const ec_strided *in, void *out, size_t count) {           \
    const ec_float_params *p = params;                                                            \
    (p->min > -INFINITY || p->max < INFINITY ? name##_clamped : name##_whole)(p, in, out, count); \
  }

CLAMPED_KERNEL(add_f32, add(x, y))
CLAMPED_KERNEL(sub_f32, subtract(x, y))
CLAMPED_KERNEL(mul_f32, multiply(x, y))
FLOAT_KERNEL(div_f32, 2, 2, clamp(x / y, p.min, p.max))
FLOAT_KERNEL(clamp_f32, 1, 4, clamp(x, p.min, p.max))
FLOAT_KERNEL(maximum_f32, 2, 4, maximum(x, y))
FLOAT_KERNEL(minimum_f32, 2, 4, minimum(x, y))
FLOAT_KERNEL(squared_difference_f32, 2, 4, square(subtract(x, y)))
FLOAT_KERNEL(prelu_f32, 2, 4, leak(x, y))
FLOAT_KERNEL(leaky_relu_f32, 1, 4, leak(x, splat(p.slope)))
FLOAT_KERNEL(abs_f32, 1, 4, magnitude(x))
FLOAT_KERNEL(neg_f32, 1, 4, negate(x))
FLOAT_KERNEL(square_f32, 1, 4, square(x))
FLOAT_KERNEL(cube_f32, 1, 4, multiply(square(x), x))
FLOAT_KERNEL(sqrt_f32, 1, 2, square_root(x))
FLOAT_KERNEL(rsqrt_f32, 1, 2, splat(1) / square_root(x))
FLOAT_KERNEL(exp_f32, 1, 2, exponential(x))
FLOAT_KERNEL(log_f32, 1, 1, logarithm(x))
FLOAT_KERNEL(logistic_f32, 1, 2, logistic(x))
FLOAT_KERNEL(silu_f32, 1, AT_ONCE, silu(x))
FLOAT_KERNEL(tanh_f32, 1, 2, hyperbolic_tangent(x))
FLOAT_KERNEL(elu_f32, 1, 1, choose(less(x, splat(0)), expm1_of_negative(x), x))
FLOAT_KERNEL(gelu_f32, 1, AT_ONCE, gelu(x))
FLOAT_KERNEL(gelu_tanh_f32, 1, 2, gelu_by_tanh(x))
FLOAT_KERNEL(hard_swish_f32, 1, 4, hard_swish(x))

FLOAT_KERNEL(floor_f32, 1, 2, round_down(x))
FLOAT_KERNEL(ceil_f32, 1, 2, negate(round_down(negate(x))))
FLOAT_KERNEL(round_f32, 1, 2, nearest(x))

/* The sine of x plus `turn` times pi. The three parts of pi have exact products with the first
 * 2^13 half-integers; libm takes larger angles. */
EC_INLINE void waves(const float *in, float *out, size_t count, float turn, float (*exact)(float)) {
  const f32v rounder = splat(0x1.8p23f);
  for (size_t at = 0; at < count; at += LANES) {
    f32v x = load_floats(in + at);
    f32v shifted = add(multiply_add(x, splat((float)M_1_PI), splat(turn)), rounder);
    f32v n = subtract(subtract(shifted, rounder), splat(turn)),
         r = multiply_add(n, splat(-3.140625f), x);
    r = multiply_add(n, splat(-1.50995799e-7f), multiply_add(n, splat(-0x1.fb4p-11f), r));
    r = (f32v)((u32v)r ^ (u32v)shifted << 31);
    f32v tail =
        POLYNOMIAL(square(r), -1.0f / 39916800, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6);
    store_floats(out + at, multiply_add(multiply(tail, square(r)), r, r));
    i32v is_large = less(splat(8192), magnitude(x));
    UNROLL for (int distance = LANES / 2; distance; distance /= 2) {
      is_large |= (i32v)swap_lanes((f32v)is_large, distance);
    }
    for (int i = 0; is_large[0] && i < LANES; i++) {
      if (fabsf(x[i]) > 8192) out[at + i] = exact(x[i]);
    }
  }
}

static void sin_f32(const void *params, const ec_strided *in, void *out, size_t count) {
  (void)params;
  waves(in->data, out, count, 0, sinf);
}

static void cos_f32(const void *params, const ec_strided *in, void *out, size_t count) {
  (void)params;
  waves(in->data, out, count, 0.5f, cosf);
}

static void widen_halves(const void *params, const ec_strided *in, void *out, size_t count) {
  (void)params;
  const uint16_t *restrict from = in->data;
  float *restrict to = out;
  for (size_t i = 0; i < (count & -(size_t)VECTOR_BYTES); i++) to[i] = ec_half_to_float(from[i]);
}
