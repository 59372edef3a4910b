// Routes the small floats through f32. What remains of them is moves, f16's add, sub and mul, and
// the casts to and from f32 that the target has.
#include "passes/pass.h"

#include <math.h>

static bool is_small(wf_type type) {
    return wf_type_is_float(type) && ir_scalar(type)->bits < 32;
}

static ir_value op_float(ir_kernel *k, ir_op op, ir_value a, double number) {
    return IR_OP(k, op, a, ir_float(k, ir_type(k, a), number));
}

static ir_value shifted_up(ir_kernel *k, ir_value bits, wf_type wider, int count) {
    return ir_op_int(k, IR_SHL, ir_cast(k, bits, wider), count);
}

// Exact. bf16 is the top of an f32, and e5m2 the top of an f16.
static ir_value to_f32(ir_kernel *k, ir_value v) {
    wf_type scalar = wf_type_scalar(ir_type(k, v));
    if (scalar == WF_F16)
        return ir_cast(k, v, WF_F32);
    ir_value bits = ir_unsigned(k, v);
    if (scalar == WF_BF16)
        return ir_bitcast(k, shifted_up(k, bits, WF_U32, 16), WF_F32);
    if (scalar == WF_F8E5M2)
        return to_f32(k, ir_bitcast(k, shifted_up(k, bits, WF_U16, 8), WF_F16));
    // e4m3's fields fit one place lower in an f16, whose bias is 8 more.
    ir_value fields = ir_op_int(k, IR_AND, bits, 0x7F);
    ir_value scaled = to_f32(k, ir_bitcast(k, shifted_up(k, fields, WF_U16, 7), WF_F16));
    ir_value sign = ir_bitcast(k, shifted_up(k, bits, WF_U32, 24), WF_F32);
    ir_value number = IR_OP(k, IR_COPYSIGN, op_float(k, IR_MUL, scaled, 256), sign);
    return IR_OP(k, IR_SELECT, ir_op_int(k, IR_EQ, fields, 0x7F),
                 ir_float(k, ir_type(k, number), NAN), number);
}

// Drops the low bits of an f32, rounding to nearest even.
static ir_value round_off(ir_kernel *k, ir_value number, int dropped) {
    ir_value bits = ir_unsigned(k, number);
    ir_value odd = ir_op_int(k, IR_AND, ir_op_int(k, IR_SHR, bits, dropped), 1);
    ir_value bias = ir_op_int(k, IR_ADD, odd, (INT64_C(1) << (dropped - 1)) - 1);
    return ir_op_int(k, IR_SHR, IR_OP(k, IR_ADD, bits, bias), dropped);
}

static ir_value encode_8_bits(ir_kernel *k, ir_value v, wf_type scalar) {
    int fraction = ir_scalar(scalar)->fraction_bits, bias = (1 << (6 - fraction)) - 1;
    double largest = ir_to_double(scalar, ir_from_double(scalar, INFINITY));
    ir_value magnitude = op_float(k, IR_MIN, IR_OP(k, IR_ABS, v), largest);
    ir_value normal =
        ir_op_int(k, IR_SUB, round_off(k, magnitude, 23 - fraction), (127 - bias) << fraction);
    ir_value steps =
        IR_OP(k, IR_RINT, op_float(k, IR_MUL, magnitude, ldexp(1, bias - 1 + fraction)));
    ir_value is_subnormal = op_float(k, IR_LT, magnitude, ldexp(1, 1 - bias));
    ir_value fields = IR_OP(k, IR_SELECT, is_subnormal, ir_cast(k, steps, WF_U32), normal);
    return IR_OP(k, IR_OR, fields,
                 ir_op_int(k, IR_AND, ir_op_int(k, IR_SHR, ir_unsigned(k, v), 24), 0x80));
}

static ir_value from_f32(pass *p, ir_value v, wf_type scalar) {
    ir_kernel *k = p->to;
    if (scalar == WF_F16 || (scalar == WF_BF16 && p->options->features & HAS_BF16_CAST))
        return ir_cast(k, v, scalar);
    ir_value bits = scalar == WF_BF16 ? round_off(k, v, 16) : encode_8_bits(k, v, scalar);
    ir_value nan = ir_constant(k, ir_type(k, bits), ir_from_double(scalar, NAN));
    bits = IR_OP(k, IR_SELECT, IR_OP(k, IR_IS_NAN, v), nan, bits);
    return ir_bitcast(k, ir_cast(k, bits, ir_unsigned_of(scalar)), scalar);
}

// The next two round to odd: a lost remainder sets the last bit. Rounding such a number again gives
// what rounding once would.

static ir_value long_to_odd_f64(ir_kernel *k, ir_value v) {
    ir_value remainder = ir_op_int(k, IR_AND, v, 0x7FF);
    ir_value sticky = ir_op_int(k, IR_AND, ir_op_int(k, IR_ADD, remainder, 0x7FF), 0x800);
    ir_value odd = ir_cast(k, IR_OP(k, IR_OR, IR_OP(k, IR_SUB, v, remainder), sticky), WF_F64);
    ir_value plain = ir_cast(k, v, WF_F64);
    return IR_OP(k, IR_SELECT, op_float(k, IR_LT, IR_OP(k, IR_ABS, plain), 0x1p53), plain, odd);
}

static ir_value f64_to_odd_f32(ir_kernel *k, ir_value v) {
    ir_value nearest = ir_cast(k, v, WF_F32), back = ir_cast(k, nearest, WF_F64);
    ir_value too_far = IR_OP(k, IR_LT, IR_OP(k, IR_ABS, v), IR_OP(k, IR_ABS, back));
    ir_value truncated = IR_OP(k, IR_SUB, ir_unsigned(k, nearest), ir_cast(k, too_far, WF_U32));
    return ir_bitcast(k, IR_OP(k, IR_OR, truncated, ir_cast(k, IR_OP(k, IR_NE, v, back), WF_U32)),
                      WF_F32);
}

static ir_value cast(pass *p, ir_value v, wf_type scalar) {
    ir_kernel *k = p->to;
    v = is_small(ir_type(k, v)) ? to_f32(k, v) : v;
    if (!is_small(scalar))
        return ir_cast(k, v, scalar);
    wf_type from = wf_type_scalar(ir_type(k, v));
    int bits = ir_scalar(from)->bits;
    // Only bf16 reaches the integers that f32 cannot hold.
    if (wf_type_is_integer(from) && bits >= 32 && scalar == WF_BF16)
        v = f64_to_odd_f32(k, bits == 64 ? long_to_odd_f64(k, v) : ir_cast(k, v, WF_F64));
    else
        v = from == WF_F64 ? f64_to_odd_f32(k, v) : ir_cast(k, v, WF_F32);
    return from_f32(p, v, scalar);
}

static ir_value compute_in_f32(pass *p, ir_instruction in) {
    ir_value operands[3];
    for (int i = 0; i < in.count; i++)
        operands[i] = to_f32(p->to, pass_value(p, in.operands[i]));
    wf_type scalar = wf_type_scalar(in.type);
    in.operands = operands;
    in.type = WF_VOID;
    return cast(p, ir_emit(p->to, in), scalar);
}

// On the bits, because a GPU's casts drop the sign of a NaN.
static ir_value change_sign(pass *p, ir_value v) {
    ir_kernel *k = p->to;
    ir_op op = ir_at(p->from, v)->op;
    ir_value bits = ir_unsigned(k, pass_operand(p, v, 0));
    bits = op == IR_NEG ? ir_op_int(k, IR_XOR, bits, 0x8000) : ir_op_int(k, IR_AND, bits, 0x7FFF);
    if (op == IR_COPYSIGN)
        bits = IR_OP(k, IR_OR, bits,
                     ir_op_int(k, IR_AND, ir_unsigned(k, pass_operand(p, v, 1)), 0x8000));
    return ir_bitcast(k, bits, ir_type(p->from, v));
}

static void route(pass *p, ir_value v) {
    const ir_instruction *in = ir_at(p->from, v);
    wf_type operand = wf_type_scalar(ir_type(p->from, ir_operand(p->from, v, 0)));
    bool is_native =
        operand == WF_F16 && (in->op == IR_ADD || in->op == IR_SUB || in->op == IR_MUL);
    if (in->op == IR_CAST && (is_small(operand) || is_small(in->type)))
        p->map[v] = cast(p, pass_operand(p, v, 0), wf_type_scalar(in->type));
    else if (is_small(operand) && (in->op == IR_NEG || in->op == IR_ABS || in->op == IR_COPYSIGN))
        p->map[v] = change_sign(p, v);
    else if (ir_has(p->from, v, IR_LANEWISE) && is_small(operand) && !is_native)
        p->map[v] = compute_in_f32(p, *in);
    else
        pass_copy(p, v);
}

void pass_floats(pass *p) {
    pass_kernel(p, route, NULL);
}
