#include "ops/elementwise/quantized_binary.h"

#include <math.h>

#include "micro/fixed_math.h"

/* Below this many elements, fit_linear() takes longer than it saves in many invokes. */
enum { MIN_FITTED_ELEMENTS = EC_TUNED(2048, 512) };

static int64_t add(const ec_arithmetic *q, int64_t a, int64_t b) {
  int64_t unit = 1 << q->left_shift;
  return ec_apply_rescale(a * unit, q->a) + q->b_sign * ec_apply_rescale(b * unit, q->b);
}

static int64_t square(int64_t x) { return x * x; }

/* A zero divisor is refused before this runs, but a table has an entry for it. */
static int64_t divide(const ec_arithmetic *q, int32_t a, int32_t b) {
  if (b == 0) return 0;
  if (b < 0) a = -a, b = -b;
  int bits, headroom = __builtin_clrsb(a);
  int32_t reciprocal = ec_fixed_reciprocal((uint32_t)b, &bits);
  int32_t quotient = ec_requantize(a, reciprocal, headroom);
  int shift = q->out.shift - bits - headroom;
  int32_t scaled = ec_doubling_high_mul(quotient, q->out.multiplier);
  /* For a quotient near 0, or beyond 2^30, LiteRT shifts right by less than 0 or more than 31. Its
   * CPUs take that modulo 32, and modulo 64 for the rounding. The result is wrong, but a model must
   * behave here as it does there. */
  int right = -shift & 63;
  return right < 32 ? ec_rounding_shift(scaled, right)
                    : (int64_t)(scaled >> right % 32) + (scaled >= 0);
}

static void compute(const ec_node *node, int64_t *x, const int64_t *stored, size_t count) {
  const ec_binary *s = node->state;
  const ec_arithmetic *q = &s->arithmetic;
  int64_t y[EC_VALUE_BLOCK];
  for (size_t i = 0; i < count; i++) {
    x[i] -= node->inputs[0]->quant.zero_point;
    y[i] = stored[i] - node->inputs[1]->quant.zero_point;
  }
  switch (node->op->code) {
    case EC_OP_MUL:
      EC_EACH(ec_apply_rescale(x[i] * y[i], q->out));
    case EC_OP_DIV:
      EC_EACH(divide(q, (int32_t)x[i], (int32_t)y[i]));
    case EC_OP_SQUARED_DIFFERENCE:
      EC_EACH(ec_apply_rescale(square(add(q, x[i], y[i])), q->out));
    case EC_OP_PRELU:
      EC_EACH(x[i] >= 0 ? ec_apply_rescale(x[i], q->a) : ec_apply_rescale(x[i] * y[i], q->out));
    default:
      EC_EACH(ec_apply_rescale(add(q, x[i], y[i]), q->out));
  }
  int64_t zero_point = node->outputs[0]->quant.zero_point;
  for (size_t i = 0; i < count; i++) x[i] = EC_CLAMP(x[i] + zero_point, s->range.min, s->range.max);
}

EC_INTEGER_LOOP(loop, compute)

/* An 8-bit ADD rounds five times, yet is nearly linear in its inputs: it can differ from one
 * rounding of a linear form only at the few pairs of inputs that land close to a tie. So list those
 * pairs, and look among the nearest integer forms for one that rounds each of them the right way.
 * Most scales have one. */

enum {
  FACTOR_CHOICES = 9, /* each of two factors moves by -1, 0 or 1 */
  MAX_BIAS_CHANGE = 128,
  /* How far those changes, and the rounding of the first form, move a value. */
  MAX_FORM_ERROR = 2 * 128 + MAX_BIAS_CHANGE + 129,
};

typedef struct {
  int32_t min[FACTOR_CHOICES], max[FACTOR_CHOICES]; /* the changes of bias that still work */
} choices;

static int a_change(int choice) { return choice / 3 - 1; }
static int b_change(int choice) { return choice % 3 - 1; }

/* Drops the choices that round this pair of bytes wrongly. Returns whether any is left. */
static bool constrain(const ec_binary *s, int32_t a, int32_t b, choices *c) {
  const ec_arithmetic *q = &s->arithmetic;
  const ec_linear *form = &s->linear;
  int64_t value = (int64_t)a * form->a_factor + (int64_t)b * form->b_factor + form->bias;
  int64_t above = (value + (1 << (form->shift - 1))) >> form->shift;
  if (above <= q->store.min || above > q->store.max) return true;
  int64_t wanted = ec_apply_rescale(add(q, a - q->a_zero, b - q->b_zero), q->out);
  bool any = false;
  for (int i = 0; i < FACTOR_CHOICES; i++) {
    int32_t gap = (int32_t)(above * (1 << form->shift) - value) - a_change(i) * (a - 128) -
                  b_change(i) * (b - 128);
    if (wanted + q->store.zero_point >= above) {
      c->min[i] = EC_MAX(c->min[i], gap);
    } else {
      c->max[i] = EC_MIN(c->max[i], gap - 1);
    }
    any |= c->min[i] <= c->max[i];
  }
  return any;
}

static bool constrain_near_ties(const ec_binary *s, int32_t margin, choices *c) {
  const ec_linear *form = &s->linear;
  int32_t mask = (1 << form->shift) - 1, b_terms[256];
  for (int b = 0; b < 256; b++) b_terms[b] = b * form->b_factor + form->bias + margin;
  for (int a = 0; a < 256; a++) {
    int32_t a_term = a * form->a_factor, signs = 0;
    for (int b = 0; b < 256; b++) signs |= ((a_term + b_terms[b]) & mask) - 2 * margin;
    for (int b = 0; signs < 0 && b < 256; b++) {
      if (((a_term + b_terms[b]) & mask) < 2 * margin && !constrain(s, a, b, c)) return false;
    }
  }
  return true;
}

/* The ratios are each input's scale over the output's. */
static bool fit_linear(ec_binary *s, double a_ratio, double b_ratio) {
  const ec_arithmetic *q = &s->arithmetic;
  double centre =
      a_ratio * (128 - q->a_zero) + b_ratio * (128 - q->b_zero) + q->store.zero_point + 0.5;
  double reach = fabs(centre) + 128 * (a_ratio + fabs(b_ratio)) + 1;
  int shift = EC_MIN(30 - ilogb(reach), 24);
  if (shift < 16) return false;
  ec_linear *form = &s->linear;
  *form = (ec_linear){.a_factor = (int32_t)llround(ldexp(a_ratio, shift)),
                      .b_factor = (int32_t)llround(ldexp(b_ratio, shift)),
                      .shift = shift,
                      .flip = q->flip,
                      .store = q->store};
  form->bias =
      (int32_t)(llround(ldexp(centre, shift)) - 128 * ((int64_t)form->a_factor + form->b_factor));
  /* The reference's first four roundings move its sum by under three of that sum's units. */
  double unit = ldexp(2 * fmax(a_ratio, fabs(b_ratio)), shift - q->left_shift);
  choices c;
  for (int i = 0; i < FACTOR_CHOICES; i++) c.min[i] = -MAX_BIAS_CHANGE, c.max[i] = MAX_BIAS_CHANGE;
  if (!constrain_near_ties(s, MAX_FORM_ERROR + (int32_t)(3 * unit) + 8, &c)) return false;
  int i = 0;
  while (c.min[i] > c.max[i]) i++;
  form->a_factor += a_change(i);
  form->b_factor += b_change(i);
  form->bias += c.min[i] - 128 * (a_change(i) + b_change(i));
  return true;
}

/* Brings both inputs to twice the larger of their scales, and returns that. */
static ec_status plan_common_scale(const ec_node *node, ec_arithmetic *q, double *common) {
  float a = node->inputs[0]->quant.scale, b = node->inputs[1]->quant.scale;
  *common = 2 * (double)EC_MAX(a, b);
  EC_TRY(ec_plan_rescale(a / *common, &q->a));
  return ec_plan_rescale(b / *common, &q->b);
}

static bool is_near_power_of_two(const ec_tensor *t, int *exponent) {
  float log = log2f(t->quant.scale);
  *exponent = (int)roundf(log);
  return fabsf(log - roundf(log)) < 1e-3f;
}

/* With int16 scales that are powers of two, one input is shifted to match the other. */
static bool plan_shifted_add(const ec_node *node, ec_arithmetic *q) {
  bool allowed = node->op->code == EC_OP_ADD ? ec_AddOptions_pot_scale_int16(node->options)
                                             : ec_SubOptions_pot_scale_int16(node->options);
  int a, b, out;
  if (!allowed || !node->options || !is_near_power_of_two(node->inputs[0], &a) ||
      !is_near_power_of_two(node->inputs[1], &b) || !is_near_power_of_two(node->outputs[0], &out) ||
      EC_MAX(a, b) != out || EC_MIN(a, b) < out - 31) {
    return false;
  }
  q->a = (ec_rescale){INT32_MAX, a - out};
  q->b = (ec_rescale){INT32_MAX, b - out};
  q->out = (ec_rescale){INT32_MAX, 0};
  return true;
}

static ec_status prepare_add(ec_node *node, ec_binary *s) {
  const ec_vector_kernels *vector = node->kernels->vector;
  const ec_tensor *out = node->outputs[0];
  ec_arithmetic *q = &s->arithmetic;
  bool is_wide = out->type == EC_INT16;
  q->b_sign = node->op->code == EC_OP_ADD ? 1 : -1;
  if (is_wide && plan_shifted_add(node, q)) return ec_use_kernel(node, vector->add16, q);
  double common, scale = out->quant.scale;
  q->left_shift = is_wide ? 15 : 20;
  EC_TRY(plan_common_scale(node, q, &common));
  EC_TRY(ec_plan_rescale(common / ldexp(scale, q->left_shift), &q->out));
  if (is_wide) return ec_use_kernel(node, vector->add16, q);
  if (ec_can_tabulate(node)) return ec_use_table(node, loop);
  if (out->count < MIN_FITTED_ELEMENTS ||
      !fit_linear(s, node->inputs[0]->quant.scale / scale,
                  q->b_sign * (node->inputs[1]->quant.scale / scale))) {
    ec_offer_flip(node, &q->store.flip, 1);
    return ec_use_kernel(node, vector->add8, q);
  }
  ec_offer_flip(node, &s->linear.store.flip, 1);
  ec_use_kernel(node, vector->linear8, &s->linear);
  node->kernel_name = "linear";
  return EDGECONV_OK;
}

static ec_status prepare_squared_difference(ec_node *node, ec_arithmetic *q) {
  const ec_tensor *out = node->outputs[0];
  double common;
  q->b_sign = -1;
  q->left_shift = out->type == EC_INT16 ? 0 : 7;
  EC_TRY(plan_common_scale(node, q, &common));
  EC_TRY(ec_plan_rescale(common * common / ldexp(out->quant.scale, 2 * q->left_shift), &q->out));
  if (out->type == EC_INT16 || ec_can_tabulate(node)) return ec_use_table(node, loop);
  return ec_use_kernel(node, node->kernels->vector->squared_difference8, q);
}

ec_status ec_prepare_quantized_binary(ec_node *node, int activation) {
  const ec_tensor *a = node->inputs[0], *b = node->inputs[1], *out = node->outputs[0];
  const ec_vector_kernels *vector = node->kernels->vector;
  ec_binary *s = node->state;
  ec_arithmetic *q = &s->arithmetic;
  EC_TRY(ec_check_quantized(a));
  EC_TRY(ec_check_quantized(b));
  EC_TRY(ec_quantized_activation(activation, out, &s->range));
  q->flip = ec_unsigned_flip(a);
  q->a_zero = a->quant.zero_point + q->flip;
  q->b_zero = b->quant.zero_point + q->flip;
  q->store = ec_store_for(out, s->range.min, s->range.max);
  bool is_wide = out->type == EC_INT16;
  double product = (double)a->quant.scale * b->quant.scale / out->quant.scale;
  switch (node->op->code) {
    case EC_OP_MUL:
      EC_TRY(ec_plan_rescale(product, &q->out));
      if ((is_wide && q->out.shift >= 0) || ec_can_tabulate(node)) return ec_use_table(node, loop);
      if (!is_wide) ec_offer_flip(node, &q->store.flip, 1);
      return ec_use_kernel(node, is_wide ? vector->mul16 : vector->mul8, q);
    case EC_OP_PRELU:
      EC_TRY(ec_plan_rescale((double)a->quant.scale / out->quant.scale, &q->a));
      EC_TRY(ec_plan_rescale(product, &q->out));
      if (is_wide || ec_can_tabulate(node)) return ec_use_table(node, loop);
      return ec_use_kernel(node, vector->prelu8, q);
    case EC_OP_DIV:
      EC_TRY(
          ec_plan_rescale(a->quant.scale / ((double)b->quant.scale * out->quant.scale), &q->out));
      return ec_use_table(node, loop);
    case EC_OP_SQUARED_DIFFERENCE:
      return prepare_squared_difference(node, q);
    default:
      return prepare_add(node, s);
  }
}
