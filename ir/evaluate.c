// What each lane-wise op means. Folding and the interpreter both come here.
#include "ir/ir.h"

#include <math.h>

__extension__ typedef __int128 wide_int;
__extension__ typedef unsigned __int128 wide_uint;

static double rsqrt_of(double x) {
    return 1 / sqrt(x);
}

static double (*const unary_math[IR_OP_COUNT])(double) = {
    [IR_SQRT] = sqrt,   [IR_RSQRT] = rsqrt_of, [IR_FLOOR] = floor, [IR_CEIL] = ceil,
    [IR_TRUNC] = trunc, [IR_ROUND] = round,    [IR_RINT] = rint,   [IR_EXP] = exp,
    [IR_EXP2] = exp2,   [IR_EXPM1] = expm1,    [IR_LOG] = log,     [IR_LOG2] = log2,
    [IR_LOG1P] = log1p, [IR_ERF] = erf,        [IR_SIN] = sin,     [IR_COS] = cos,
    [IR_TAN] = tan,     [IR_ASIN] = asin,      [IR_ACOS] = acos,   [IR_ATAN] = atan,
    [IR_SINH] = sinh,   [IR_COSH] = cosh,      [IR_TANH] = tanh,   [IR_ASINH] = asinh,
    [IR_ACOSH] = acosh, [IR_ATANH] = atanh,
};

static double (*const binary_math[IR_OP_COUNT])(double, double) = {
    [IR_REM] = fmod, [IR_POW] = pow, [IR_HYPOT] = hypot, [IR_ATAN2] = atan2};

static bool is_comparison(ir_op op) {
    return op >= IR_EQ && op <= IR_GE;
}

static bool compare(ir_op op, bool less, bool equal, bool greater) {
    switch (op) {
    case IR_EQ: return equal;
    case IR_NE: return !equal;
    case IR_LT: return less;
    case IR_LE: return less || equal;
    case IR_GT: return greater;
    default: return greater || equal;
    }
}

static double compute_float(ir_op op, wf_type type, double a, double b, double c) {
    bool a_is_lower = a < b || (a == b && signbit(a));
    switch (op) {
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return a / b;
    case IR_MIN: return isunordered(a, b) ? NAN : a_is_lower ? a : b;
    case IR_MAX: return isunordered(a, b) ? NAN : a_is_lower ? b : a;
    case IR_FMA: return type == WF_F64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
    default: return unary_math[op] ? unary_math[op](a) : binary_math[op](a, b);
    }
}

static uint64_t evaluate_float(ir_op op, wf_type type, const uint64_t operands[3]) {
    uint64_t sign = ir_lowest(type) ^ ir_highest(type);
    double a = ir_to_double(type, operands[0]), b = ir_to_double(type, operands[1]);
    if (is_comparison(op))
        return compare(op, a < b, a == b, b < a);
    switch (op) {
    case IR_NEG: return operands[0] ^ sign;
    case IR_ABS: return operands[0] & ~sign;
    case IR_COPYSIGN: return (operands[0] & ~sign) | (operands[1] & sign);
    case IR_IS_NAN: return (bool)isnan(a);
    case IR_IS_INF: return (bool)isinf(a);
    default: break;
    }
    double result = compute_float(op, type, a, b, ir_to_double(type, operands[2]));
    return ir_from_double(type, type == WF_F64 ? result : (float)result);
}

static wide_int widen(wf_type type, uint64_t bits) {
    return wf_type_is_signed(type) ? (wide_int)ir_to_int(type, bits) : (wide_int)bits;
}

static wide_int saturate(wf_type type, wide_int number) {
    wide_int low = widen(type, ir_lowest(type)), high = widen(type, ir_highest(type));
    return number < low ? low : number > high ? high : number;
}

static uint64_t reverse_bits(uint64_t bits, int width) {
    uint64_t reversed = 0;
    for (int i = 0; i < width; i++)
        reversed = reversed << 1 | (bits >> i & 1);
    return reversed;
}

static int bit_length(uint64_t bits) {
    return bits ? 64 - __builtin_clzll(bits) : 0;
}

// Granlund and Montgomery, "Division by Invariant Integers using Multiplication", figures 4.1 and
// 5.2. passes/division.c has the other half.
static uint64_t evaluate_divisor(ir_op op, wf_type type, wide_int divisor) {
    int width = ir_scalar(type)->bits;
    uint64_t magnitude = (uint64_t)(divisor < 0 ? -divisor : divisor) + (divisor == 0);
    int log = bit_length(magnitude - 1);
    log += wf_type_is_signed(type) && log == 0;
    if (op == IR_DIVISOR_SHIFT)
        return log ? (uint64_t)log - 1 : 0;
    if (wf_type_is_signed(type))
        return (uint64_t)(((wide_uint)1 << (width + log - 1)) / magnitude) + 1;
    return (uint64_t)(((((wide_uint)1 << log) - magnitude) << width) / magnitude) + 1;
}

static uint64_t evaluate_integer(ir_op op, wf_type type, uint64_t x, uint64_t y) {
    int width = ir_scalar(type)->bits;
    wide_int a = widen(type, x), b = widen(type, y);
    if (is_comparison(op))
        return compare(op, a < b, a == b, b < a);
    switch (op) {
    case IR_ADD: return x + y;
    case IR_SUB: return x - y;
    case IR_MUL: return x * y;
    case IR_DIV: return b ? (uint64_t)(a / b) : 0;
    case IR_REM: return b ? (uint64_t)(a % b) : x;
    case IR_NEG: return -x;
    case IR_ABS: return a < 0 ? -x : x;
    case IR_MIN: return a < b ? x : y;
    case IR_MAX: return a < b ? y : x;
    case IR_MUL_HIGH: return (uint64_t)((wide_uint)a * (wide_uint)b >> width);
    case IR_ADD_SATURATING: return (uint64_t)saturate(type, a + b);
    case IR_SUB_SATURATING: return (uint64_t)saturate(type, a - b);
    case IR_SHL: return y < (uint64_t)width ? x << y : 0;
    case IR_SHR: return (uint64_t)(a >> (y < 64 ? y : 64));
    case IR_POPCOUNT: return (uint64_t)__builtin_popcountll(x);
    case IR_LEADING_ZEROS: return (uint64_t)(width - bit_length(x));
    case IR_TRAILING_ZEROS: return (uint64_t)(x ? __builtin_ctzll(x) : width);
    case IR_REVERSE_BITS: return reverse_bits(x, width);
    case IR_AND: return x & y;
    case IR_OR: return x | y;
    case IR_XOR: return x ^ y;
    case IR_NOT: return ~x;
    default: return evaluate_divisor(op, type, a);
    }
}

uint64_t ir_evaluate(ir_op op, wf_type to, wf_type from, const uint64_t operands[3]) {
    if (op == IR_SELECT)
        return operands[0] ? operands[1] : operands[2];
    if (op == IR_CAST)
        return ir_convert(to, from, operands[0]);
    if (wf_type_is_float(from))
        return evaluate_float(op, from, operands);
    return ir_truncate(to, evaluate_integer(op, from, operands[0], operands[1]));
}

uint64_t ir_trip_count(wf_type type, uint64_t start, uint64_t end, uint64_t step) {
    wide_int span = widen(type, end) - widen(type, start), stride = widen(type, step);
    return span > 0 && stride > 0 ? (uint64_t)((span - 1) / stride) + 1 : 0;
}
