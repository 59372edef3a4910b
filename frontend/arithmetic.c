// Lane-wise arithmetic: the IR's own ops, then those that are made of them.
#include "frontend/builder.h"

// clang-format off
#define UNARY(name, op)  wf_value(name)(wf_value a) { return BUILD(op, a); }
#define BINARY(name, op) wf_value(name)(wf_value a, wf_value b) { return BUILD(op, a, b); }

BINARY(wf_add, IR_ADD)
BINARY(wf_sub, IR_SUB)
BINARY(wf_mul, IR_MUL)
BINARY(wf_div, IR_DIV)
BINARY(wf_rem, IR_REM)
BINARY(wf_min, IR_MIN)
BINARY(wf_max, IR_MAX)
BINARY(wf_mul_high, IR_MUL_HIGH)
BINARY(wf_add_saturating, IR_ADD_SATURATING)
BINARY(wf_sub_saturating, IR_SUB_SATURATING)
BINARY(wf_shl, IR_SHL)
BINARY(wf_shr, IR_SHR)
BINARY(wf_and, IR_AND)
BINARY(wf_or, IR_OR)
BINARY(wf_xor, IR_XOR)
BINARY(wf_eq, IR_EQ)
BINARY(wf_ne, IR_NE)
BINARY(wf_lt, IR_LT)
BINARY(wf_le, IR_LE)
BINARY(wf_gt, IR_GT)
BINARY(wf_ge, IR_GE)
BINARY(wf_pow, IR_POW)
BINARY(wf_hypot, IR_HYPOT)
BINARY(wf_copysign, IR_COPYSIGN)

UNARY(wf_neg, IR_NEG)
UNARY(wf_abs, IR_ABS)
UNARY(wf_popcount, IR_POPCOUNT)
UNARY(wf_leading_zeros, IR_LEADING_ZEROS)
UNARY(wf_trailing_zeros, IR_TRAILING_ZEROS)
UNARY(wf_reverse_bits, IR_REVERSE_BITS)
UNARY(wf_not, IR_NOT)
UNARY(wf_sqrt, IR_SQRT)
UNARY(wf_rsqrt, IR_RSQRT)
UNARY(wf_exp, IR_EXP)
UNARY(wf_exp2, IR_EXP2)
UNARY(wf_expm1, IR_EXPM1)
UNARY(wf_log, IR_LOG)
UNARY(wf_log2, IR_LOG2)
UNARY(wf_log1p, IR_LOG1P)
UNARY(wf_erf, IR_ERF)
UNARY(wf_sin, IR_SIN)
UNARY(wf_cos, IR_COS)
UNARY(wf_tan, IR_TAN)
UNARY(wf_asin, IR_ASIN)
UNARY(wf_acos, IR_ACOS)
UNARY(wf_atan, IR_ATAN)
UNARY(wf_sinh, IR_SINH)
UNARY(wf_cosh, IR_COSH)
UNARY(wf_tanh, IR_TANH)
UNARY(wf_asinh, IR_ASINH)
UNARY(wf_acosh, IR_ACOSH)
UNARY(wf_atanh, IR_ATANH)
UNARY(wf_floor, IR_FLOOR)
UNARY(wf_ceil, IR_CEIL)
UNARY(wf_trunc, IR_TRUNC)
UNARY(wf_round, IR_ROUND)
UNARY(wf_rint, IR_RINT)
UNARY(wf_is_nan, IR_IS_NAN)
UNARY(wf_is_inf, IR_IS_INF)
// clang-format on

wf_value(wf_atan2)(wf_value y, wf_value x) {
    return BUILD(IR_ATAN2, y, x);
}

wf_value(wf_fma)(wf_value a, wf_value b, wf_value c) {
    return BUILD(IR_FMA, a, b, c);
}

wf_value(wf_select)(wf_value condition, wf_value a, wf_value b) {
    if (is_struct(a) || is_struct(b))
        return build_on_fields((ir_instruction){.op = IR_SELECT}, WF_VALUES(condition, a, b),
                               is_struct(a) ? 1 : 2);
    return BUILD(IR_SELECT, condition, a, b);
}

wf_value(wf_cast)(wf_value a, wf_type type) {
    ir_instruction cast = {.op = IR_CAST, .type = ir_with_scalar(wf_type_of(a), type)};
    return build(a.kernel, cast, &a, 1);
}

wf_value(wf_bitcast)(wf_value a, wf_type type) {
    return build(a.kernel, (ir_instruction){.op = IR_BITCAST, .type = type}, &a, 1);
}

wf_value(wf_fast)(wf_value result) {
    wf_kernel *k = result.kernel;
    if (!can_build(k))
        return result;
    ir_instruction in = *ir_at(k->ir, result.id);
    in.flags |= IR_FAST;
    return ir_ops[in.op].attributes & IR_FAST ? value_in(k, ir_emit(k->ir, in)) : result;
}

wf_value(wf_mod)(wf_value a, wf_value b) {
    wf_value remainder = wf_rem(a, b);
    wf_value opposed = wf_and(wf_ne(remainder, 0), wf_ne(wf_lt(remainder, 0), wf_lt(b, 0)));
    wf_value result = wf_select(opposed, wf_add(remainder, b), remainder);
    return wf_type_is_float(wf_type_of(result)) ? wf_copysign(result, b) : result;
}

wf_value(wf_divmod)(wf_value a, wf_value b, wf_value *remainder) {
    if (is_given(kernel_among(WF_VALUES(a, b)), remainder, "the place for the remainder"))
        *remainder = wf_rem(a, b);
    return wf_div(a, b);
}

wf_value(wf_is_multiple_of)(wf_value a, wf_value b) {
    return wf_eq(wf_rem(a, b), 0);
}

wf_value(wf_clamp)(wf_value a, wf_value low, wf_value high) {
    return wf_min(wf_max(a, low), high);
}

wf_value widened(wf_value a) {
    wf_type scalar = wf_type_scalar(wf_type_of(a));
    return scalar == WF_F16 || scalar == WF_BF16 ? wf_cast(a, WF_F32) : a;
}

static wf_value like(wf_value example, double number) {
    return example.kernel ? wf_constant(example.kernel, wf_type_of(example), number)
                          : wf_float(number);
}

wf_value(wf_rhypot)(wf_value a, wf_value b) {
    wf_type type = wf_type_of(wf_hypot(a, b)); // which also checks the operands
    a = widened(a);
    b = widened(b);
    // Scaling keeps the hypotenuse finite, and out of the subnormals, which have fewer digits.
    wf_value larger = wf_max(wf_abs(a), wf_abs(b));
    wf_value scale = wf_select(wf_lt(larger, 1), like(larger, 16), like(larger, 0.5));
    wf_value result = wf_div(scale, wf_hypot(wf_mul(a, scale), wf_mul(b, scale)));
    return type ? wf_cast(result, type) : result;
}
