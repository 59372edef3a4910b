#include "op_reference.h"

#include "harness.h"
#include "ir/ir.h"

#include <math.h>
#include <string.h>

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

typedef struct float_format {
    int fraction, bias;
    uint64_t largest; // the bits of the highest finite number
} float_format;

static const float_format formats[] = {
    [WF_F8E4M3] = {3, 7, 0x7E},       [WF_F8E5M2] = {2, 15, 0x7B},
    [WF_F16] = {10, 15, 0x7BFF},      [WF_BF16] = {7, 127, 0x7F7F},
    [WF_F32] = {23, 127, 0x7F7FFFFF}, [WF_F64] = {52, 1023, 0x7FEFFFFFFFFFFFFF}};

int lane_bits(wf_type type) {
    return wf_type_scalar(type) == WF_BOOL ? 1 : 8 * (int)wf_type_size(wf_type_scalar(type));
}

static uint64_t top_bit(wf_type type) {
    return UINT64_C(1) << ((lane_bits(type) - 1) & 63);
}

static uint64_t wrapped(wf_type type, uint64_t bits) {
    return bits & (2 * top_bit(type) - 1);
}

static wide integer_value(wf_type type, uint64_t bits) {
    return wf_type_is_signed(type) ? (wide)(bits ^ top_bit(type)) - top_bit(type) : bits;
}

static wide lowest_integer(wf_type type) {
    return wf_type_is_signed(type) ? -(wide)top_bit(type) : 0;
}

static wide highest_integer(wf_type type) {
    return lowest_integer(type) + 2 * (wide)top_bit(type) - 1;
}

// As if the format had no infinity or NaN.
static long double magnitude_of(const float_format *format, uint64_t bits) {
    uint64_t exponent = bits >> format->fraction, one = UINT64_C(1) << format->fraction;
    return ldexpl((long double)(exponent ? one + bits % one : bits),
                  (exponent ? (int)exponent : 1) - format->bias - format->fraction);
}

long double exact_value(wf_type type, uint64_t bits) {
    if (!wf_type_is_float(type))
        return (long double)integer_value(type, bits);
    const float_format *format = &formats[wf_type_scalar(type)];
    uint64_t fields = bits & ~top_bit(type);
    bool infinite = fields == format->largest + 1 && wf_type_scalar(type) != WF_F8E4M3;
    long double size = fields <= format->largest ? magnitude_of(format, fields)
                       : infinite                ? INFINITY
                                                 : NAN;
    return bits & top_bit(type) ? -size : size;
}

// Of the float's last place.
static int last_exponent(const float_format *format, long double number) {
    int exponent = number != 0 ? ilogbl(number) : 1 - format->bias;
    return (exponent < 1 - format->bias ? 1 - format->bias : exponent) - format->fraction;
}

static uint64_t nearest_float(wf_type type, long double size) {
    const float_format *format = &formats[wf_type_scalar(type)];
    uint64_t beyond = format->largest + (lane_bits(type) > 8); // the 8-bit floats saturate
    if (size >= magnitude_of(format, beyond))
        return beyond;
    int last = last_exponent(format, size);
    uint64_t below = ((uint64_t)(last - last_exponent(format, 0)) << format->fraction) +
                     (uint64_t)ldexpl(size, -last);
    long double middle = (magnitude_of(format, below) + magnitude_of(format, below + 1)) / 2;
    return below + (size == middle ? below % 2 : size > middle);
}

uint64_t nearest_bits(wf_type type, long double number) {
    if (wf_type_is_float(type))
        return isnan(number)
                   ? top_bit(type) - 1
                   : (signbit(number) ? top_bit(type) : 0) | nearest_float(type, fabsl(number));
    if (wf_type_scalar(type) == WF_BOOL)
        return number != 0;
    long double low = (long double)lowest_integer(type), high = (long double)highest_integer(type);
    return isnan(number) ? 0 : wrapped(type, (uint64_t)(wide)fminl(fmaxl(number, low), high));
}

uint64_t cast_bits(wf_type to, wf_type from, uint64_t bits) {
    if (wf_type_scalar(to) == wf_type_scalar(from))
        return bits;
    if (wf_type_is_integer(to) && wf_type_is_integer(from))
        return wrapped(to, (uint64_t)integer_value(from, bits));
    return nearest_bits(to, exact_value(from, bits));
}

bool alike_bits(wf_type type, uint64_t a, uint64_t b) {
    return a == b || (isnan(exact_value(type, a)) && isnan(exact_value(type, b)));
}

double ulps_from(wf_type type, uint64_t bits, long double exact) {
    const float_format *format = &formats[wf_type_scalar(type)];
    bool is_nearest = alike_bits(type, bits, nearest_bits(type, exact));
    long double got = exact_value(type, bits);
    if (!isfinite(exact) || exact == 0 || isnan(got) || (isinf(got) && is_nearest))
        return is_nearest ? 0 : INFINITY;
    got = copysignl(magnitude_of(format, bits & ~top_bit(type)), got);
    return (double)ldexpl(fabsl(got - exact), -last_exponent(format, exact));
}

static int float_edges(wf_type type, uint64_t edges[MOST_EDGES]) {
    const float_format *format = &formats[wf_type_scalar(type)];
    uint64_t normal = UINT64_C(1) << format->fraction, half = nearest_bits(type, 0.5);
    uint64_t one = nearest_bits(type, 1), whole = nearest_bits(type, (long double)normal);
    // clang-format off
    const uint64_t sizes[] = {
        0, 1, normal - 1, normal, half - 1, half, one - 1, one, one + 1, whole - 1, whole + 1,
        nearest_bits(type, 1.5), nearest_bits(type, 2), nearest_bits(type, 2.5),
        nearest_bits(type, 3), nearest_bits(type, 1e10), format->largest, format->largest + 1,
        nearest_bits(type, NAN)};
    // clang-format on
    int count = 2 * sizeof sizes / sizeof *sizes;
    for (int i = 0; i < count; i++)
        edges[i] = sizes[i / 2] | (i % 2 ? top_bit(type) : 0);
    return count;
}

int edge_values(wf_type type, uint64_t edges[MOST_EDGES]) {
    if (wf_type_is_float(type))
        return float_edges(type, edges);
    uint64_t width = (uint64_t)lane_bits(type), top = top_bit(type),
             root = UINT64_C(1) << width / 2;
    const uint64_t sizes[] = {0,     1,         2,    3,       7,       width - 1,
                              width, width + 1, root, top / 3, top - 1, top};
    int count = width == 1 ? 4 : 2 * sizeof sizes / sizeof *sizes;
    for (int i = 0; i < count; i++)
        edges[i] = wrapped(type, i % 2 ? -sizes[i / 2] : sizes[i / 2]);
    return count;
}

uint64_t random_operand(wf_type type) {
    uint64_t bits = wrapped(type, random_bits());
    if (wf_type_is_float(type))
        return random_below(3) ? nearest_bits(type, ldexp(random_real(), (int)random_below(14) - 3))
                               : bits;
    bits >>= random_below(2) ? random_below(lane_bits(type)) : 0;
    return wrapped(type, random_below(4) ? bits : -bits);
}

typedef struct integer_operands {
    wide a, b, c, low, high;
    int width;
} integer_operands;

// Arithmetic in double is right for the narrower floats too: rounding twice changes nothing where
// the first format has more than twice the digits.
typedef struct float_operands {
    double a, b, c;
    bool is_double;
} float_operands;

static wide clamp_integer(wide number, wide low, wide high) {
    number = number < low ? low : number;
    return number > high ? high : number;
}

static wide remainder_of(const integer_operands *x) {
    return x->b ? x->a % x->b : x->a;
}

static bool shifts_out(const integer_operands *x) {
    return x->b < 0 || x->b >= x->width;
}

// The zeros that a walk over the bits meets before a one.
static int zeros_from(const integer_operands *x, int first, int step) {
    int zeros = 0;
    while (zeros < x->width && !(x->a >> (first + zeros * step) & 1))
        zeros++;
    return zeros;
}

static uint64_t mirrored(const integer_operands *x) {
    uint64_t bits = 0;
    for (int bit = 0; bit < x->width; bit++)
        bits |= (uint64_t)(x->a >> bit & 1) << (x->width - 1 - bit);
    return bits;
}

static double minimum(double a, double b) {
    return isnan(a) || isnan(b) ? NAN : a == b && signbit(a) ? a : a < b ? a : b;
}

static double maximum(double a, double b) {
    return -minimum(-a, -b);
}

static double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// clang-format off
#define COMPARISONS(X) \
    X(eq, 2, 0, x->a == x->b) X(lt, 2, 0, x->a < x->b)  X(gt, 2, 0, x->a > x->b) \
    X(ne, 2, 0, x->a != x->b) X(le, 2, 0, x->a <= x->b) X(ge, 2, 0, x->a >= x->b)

// X(name, operands, ULPs, result)
#define INTEGER_OPS(X) COMPARISONS(X) \
    X(add,            2, 0, x->a + x->b) \
    X(sub,            2, 0, x->a - x->b) \
    X(mul,            2, 0, (unsigned_wide)x->a * (unsigned_wide)x->b) \
    X(mul_high,       2, 0, (unsigned_wide)x->a * (unsigned_wide)x->b >> x->width) \
    X(div,            2, 0, x->b ? x->a / x->b : 0) \
    X(rem,            2, 0, remainder_of(x)) \
    X(mod,            2, 0, x->b ? (x->a % x->b + x->b) % x->b : x->a) \
    X(is_multiple_of, 2, 0, remainder_of(x) == 0) \
    X(neg,            1, 0, -x->a) \
    X(abs,            1, 0, x->a < 0 ? -x->a : x->a) \
    X(min,            2, 0, clamp_integer(x->a, x->low, x->b)) \
    X(max,            2, 0, clamp_integer(x->a, x->b, x->high)) \
    X(clamp,          3, 0, clamp_integer(x->a, x->b, x->c)) \
    X(add_saturating, 2, 0, clamp_integer(x->a + x->b, x->low, x->high)) \
    X(sub_saturating, 2, 0, clamp_integer(x->a - x->b, x->low, x->high)) \
    X(shl,            2, 0, shifts_out(x) ? 0 : (uint64_t)x->a << x->b) \
    X(shr,            2, 0, shifts_out(x) ? -(x->a < 0) : x->a >> x->b) \
    X(popcount,       1, 0, __builtin_popcountll(mirrored(x))) \
    X(leading_zeros,  1, 0, zeros_from(x, x->width - 1, -1)) \
    X(trailing_zeros, 1, 0, zeros_from(x, 0, 1)) \
    X(reverse_bits,   1, 0, mirrored(x)) \
    X(and,            2, 0, x->a & x->b) \
    X(or,             2, 0, x->a | x->b) \
    X(xor,            2, 0, x->a ^ x->b) \
    X(not,            1, 0, ~x->a)

#define FLOAT_OPS(X) COMPARISONS(X) \
    X(add,            2, 0, x->a + x->b) \
    X(sub,            2, 0, x->a - x->b) \
    X(mul,            2, 0, x->a * x->b) \
    X(div,            2, 0, x->a / x->b) \
    X(rem,            2, 0, fmod(x->a, x->b)) \
    X(mod,            2, 0, floored_remainder(x->a, x->b)) \
    X(is_multiple_of, 2, 0, fmod(x->a, x->b) == 0) \
    X(neg,            1, 0, -x->a) \
    X(abs,            1, 0, fabs(x->a)) \
    X(min,            2, 0, minimum(x->a, x->b)) \
    X(max,            2, 0, maximum(x->a, x->b)) \
    X(clamp,          3, 0, minimum(maximum(x->a, x->b), x->c)) \
    X(fma,            3, 0, x->is_double ? fma(x->a, x->b, x->c) \
                                         : fmaf((float)x->a, (float)x->b, (float)x->c)) \
    X(sqrt,           1, 0, sqrt(x->a)) \
    X(floor,          1, 0, floor(x->a)) \
    X(ceil,           1, 0, ceil(x->a)) \
    X(trunc,          1, 0, trunc(x->a)) \
    X(round,          1, 0, round(x->a)) \
    X(rint,           1, 0, rint(x->a)) \
    X(copysign,       2, 0, copysign(x->a, x->b)) \
    X(is_nan,         1, 0, isnan(x->a)) \
    X(is_inf,         1, 0, isinf(x->a)) \
    X(rsqrt,          1, 2, 1 / sqrtl(x->a)) \
    X(exp,            1, 3, expl(x->a)) \
    X(exp2,           1, 3, exp2l(x->a)) \
    X(expm1,          1, 3, expm1l(x->a)) \
    X(log,            1, 3, logl(x->a)) \
    X(log2,           1, 3, log2l(x->a)) \
    X(log1p,          1, 2, log1pl(x->a)) \
    X(pow,            2, 16, powl(x->a, x->b)) \
    X(hypot,          2, 4, hypotl(x->a, x->b)) \
    X(rhypot,         2, 4, 1 / hypotl(x->a, x->b)) \
    X(erf,            1, 16, erfl(x->a)) \
    X(sin,            1, 4, sinl(x->a)) \
    X(cos,            1, 4, cosl(x->a)) \
    X(tan,            1, 5, tanl(x->a)) \
    X(asin,           1, 4, asinl(x->a)) \
    X(acos,           1, 4, acosl(x->a)) \
    X(atan,           1, 5, atanl(x->a)) \
    X(atan2,          2, 6, atan2l(x->a, x->b)) \
    X(sinh,           1, 4, sinhl(x->a)) \
    X(cosh,           1, 4, coshl(x->a)) \
    X(tanh,           1, 5, tanhl(x->a)) \
    X(asinh,          1, 4, asinhl(x->a)) \
    X(acosh,          1, 4, acoshl(x->a)) \
    X(atanh,          1, 5, atanhl(x->a))

#define INTEGER_FUNCTION(name, count, bound, result) \
    static uint64_t integer_##name(const integer_operands *x) { return (uint64_t)(result); }
#define FLOAT_FUNCTION(name, count, bound, result) \
    static long double float_##name(const float_operands *x) { return result; }
#define INTEGER_ROW(name, count, bound, result) \
    {#name, .build##count = wf_##name, .on_integers = integer_##name},
#define FLOAT_ROW(name, count, bound, result) \
    {#name, .build##count = wf_##name, .on_floats = float_##name, .ulps = (bound)},

INTEGER_OPS(INTEGER_FUNCTION)
FLOAT_OPS(FLOAT_FUNCTION)
static const op_reference references[] = {INTEGER_OPS(INTEGER_ROW) FLOAT_OPS(FLOAT_ROW) {0}};
// clang-format on

// The op table says which types its own ops take, and the builder's other ops take any number.
static bool takes(const op_reference *op, wf_type type) {
    unsigned accepts = ir_ops[IR_ADD].accepts;
    for (int code = 0; code < IR_OP_COUNT; code++)
        if (strcmp(ir_ops[code].name, op->name) == 0)
            accepts = ir_ops[code].accepts;
    return accepts & ir_scalar(type)->kind && wf_type_is_float(type) == (op->on_floats != NULL);
}

const op_reference *op_for(wf_type type, const op_reference *op) {
    for (op = op ? op : references; op->name; op++)
        if (takes(op, type))
            return op;
    return NULL;
}

const op_reference *op_named(const char *name, wf_type type) {
    for (const op_reference *op = references; op->name; op++)
        if (strcmp(op->name, name) == 0 && takes(op, type))
            return op;
    return NULL;
}

wf_value build_reference_op(const op_reference *op, const wf_value x[3]) {
    return op->build1   ? op->build1(x[0])
           : op->build2 ? op->build2(x[0], x[1])
                        : op->build3(x[0], x[1], x[2]);
}

long double exact_result(const op_reference *op, wf_type type, const uint64_t x[3]) {
    return op->on_floats(&(float_operands){(double)exact_value(type, x[0]),
                                           (double)exact_value(type, x[1]),
                                           (double)exact_value(type, x[2]), lane_bits(type) == 64});
}

uint64_t expected_bits(const op_reference *op, wf_type to, wf_type type, const uint64_t x[3]) {
    if (op->on_floats)
        return nearest_bits(to, exact_result(op, type, x));
    integer_operands operands = {integer_value(type, x[0]), integer_value(type, x[1]),
                                 integer_value(type, x[2]), lowest_integer(type),
                                 highest_integer(type),     lane_bits(type)};
    return wrapped(to, op->on_integers(&operands));
}
