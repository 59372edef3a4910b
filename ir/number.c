// Converting scalar values between types, and to text.
#include "ir/number.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef union {
    double real;
    uint64_t bits;
} double_bits;

typedef union {
    float real;
    uint32_t bits;
} float_bits;

int64_t ir_to_int(wf_type type, uint64_t bits) {
    const ir_scalar_info *scalar = ir_scalar(type);
    int unused = scalar->kind == IR_SIGNED ? 64 - scalar->bits : 0;
    return (int64_t)(bits << unused) >> unused;
}

static uint64_t sign_bit(wf_type type) {
    return ir_truncate(type, ~UINT64_C(0)) / 2 + 1;
}

static int exponent_bias(const ir_scalar_info *format) {
    return (1 << (format->bits - format->fraction_bits - 2)) - 1;
}

static double power_of_two(int exponent) {
    return (double_bits){.bits = (uint64_t)(1023 + exponent) << 52}.real;
}

// Infinity, except that e4m3 has none and spends those bits on numbers.
static uint64_t highest_float(wf_type type) {
    int fraction_bits = ir_scalar(type)->fraction_bits;
    return wf_type_scalar(type) == WF_F8E4M3
               ? 0x7E
               : (sign_bit(type) - 1) >> fraction_bits << fraction_bits;
}

uint64_t ir_highest(wf_type type) {
    if (wf_type_is_float(type))
        return highest_float(type);
    return wf_type_is_signed(type) ? sign_bit(type) - 1 : ir_truncate(type, ~UINT64_C(0));
}

uint64_t ir_lowest(wf_type type) {
    if (wf_type_is_float(type))
        return sign_bit(type) | highest_float(type);
    return wf_type_is_signed(type) ? sign_bit(type) : 0;
}

static double decode_small_float(wf_type type, uint64_t magnitude) {
    const ir_scalar_info *format = ir_scalar(type);
    if (magnitude > highest_float(type))
        return NAN;
    if (magnitude == highest_float(type) && type != WF_F8E4M3)
        return INFINITY;
    // Subnormals share the scale of the lowest exponent, and lack its leading 1.
    int exponent = (int)(magnitude >> format->fraction_bits);
    exponent += exponent == 0;
    uint64_t significand = magnitude - ((uint64_t)(exponent - 1) << format->fraction_bits);
    return (double)significand *
           power_of_two(exponent - exponent_bias(format) - format->fraction_bits);
}

static uint64_t encode_small_float(wf_type type, double magnitude) {
    const ir_scalar_info *format = ir_scalar(type);
    int bias = exponent_bias(format);
    uint64_t limit = highest_float(type) - (type == WF_F8E5M2); // the 8-bit floats saturate
    int exponent = (int)((double_bits){magnitude}.bits >> 52) - 1023;
    if (exponent > bias + 1)
        return limit;
    exponent = exponent < 1 - bias ? 1 - bias : exponent;
    // A significand that rounds up to the next power of two carries into the exponent.
    double significand = rint(magnitude * power_of_two(format->fraction_bits - exponent));
    uint64_t bits =
        ((uint64_t)(exponent + bias - 1) << format->fraction_bits) + (uint64_t)significand;
    return bits < limit ? bits : limit;
}

// Rounds to odd, so that rounding again to a narrower float gives what one rounding would.
static double integer_to_odd(wf_type type, uint64_t bits) {
    bool negative = wf_type_is_signed(type) && ir_to_int(type, bits) < 0;
    uint64_t magnitude = negative ? -(uint64_t)ir_to_int(type, bits) : bits;
    if (magnitude >> 53 && magnitude & 0x7FF)
        magnitude = (magnitude & ~UINT64_C(0x7FF)) | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

double ir_to_double(wf_type type, uint64_t bits) {
    type = wf_type_scalar(type);
    if (type == WF_F64)
        return (double_bits){.bits = bits}.real;
    if (type == WF_F32 || type == WF_BF16)
        return (float_bits){.bits = (uint32_t)bits << (type == WF_BF16 ? 16 : 0)}.real;
    if (!wf_type_is_float(type))
        return wf_type_is_signed(type) ? (double)ir_to_int(type, bits) : (double)bits;
    double magnitude = decode_small_float(type, bits & ~sign_bit(type));
    return bits & sign_bit(type) ? -magnitude : magnitude;
}

uint64_t ir_from_double(wf_type type, double number) {
    type = wf_type_scalar(type);
    if (isnan(number))
        return ir_scalar(type)->bits == 8
                   ? 0x7F
                   : highest_float(type) | UINT64_C(1) << (ir_scalar(type)->fraction_bits - 1);
    if (type == WF_F64)
        return (double_bits){number}.bits;
    if (type == WF_F32)
        return (float_bits){(float)number}.bits;
    return (signbit(number) ? sign_bit(type) : 0) | encode_small_float(type, fabs(number));
}

static uint64_t saturate(wf_type type, double number) {
    if (isnan(number))
        return 0;
    if (number <= ir_to_double(type, ir_lowest(type)))
        return ir_lowest(type);
    if (number >= ir_to_double(type, ir_highest(type)))
        return ir_highest(type);
    return number < 0 ? ir_truncate(type, (uint64_t)(int64_t)number) : (uint64_t)number;
}

uint64_t ir_convert(wf_type to, wf_type from, uint64_t bits) {
    to = wf_type_scalar(to);
    from = wf_type_scalar(from);
    if (to == WF_BOOL)
        return ir_to_double(from, bits) != 0;
    if (to == from)
        return bits;
    if (!wf_type_is_float(to))
        return wf_type_is_float(from) ? saturate(to, ir_to_double(from, bits))
                                      : ir_truncate(to, (uint64_t)ir_to_int(from, bits));
    bool rounds_once = wf_type_is_float(from) || to == WF_F64;
    return ir_from_double(to, rounds_once ? ir_to_double(from, bits) : integer_to_odd(from, bits));
}

void wf_convert(void *to, wf_type to_type, const void *from, wf_type from_type, size_t count) {
    size_t to_size = wf_type_size(wf_type_scalar(to_type));
    size_t from_size = wf_type_size(wf_type_scalar(from_type));
    for (size_t i = 0; i < count && to_size && from_size; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)from + i * from_size, from_size);
        bits = ir_convert(to_type, from_type, from_type == WF_BOOL ? bits != 0 : bits);
        memcpy((char *)to + i * to_size, &bits, to_size);
    }
}

static wf_type type_of_literal(ir_literal literal) {
    static const wf_type types[] = {WF_I64, WF_U64, WF_F64, WF_BOOL};
    return types[literal.kind];
}

bool ir_fit_literal(wf_type type, ir_literal literal, uint64_t *bits) {
    wf_type own = type_of_literal(literal);
    *bits = ir_convert(type, own, literal.bits);
    double number = ir_to_double(own, literal.bits), fitted = ir_to_double(type, *bits);
    if (wf_type_is_float(type) && isinf(number)) // which a cast to e5m2 would saturate
        *bits = number < 0 ? ir_lowest(type) : ir_highest(type);
    if (wf_type_is_float(type))
        return !isinf(fitted) || isinf(number);
    // A double cannot tell 2^63 from the highest i64, nor large integers from their neighbours.
    if (own == WF_F64)
        return number == fitted && number < (wf_type_is_signed(type) ? 0x1p63 : 0x1p64);
    return number == fitted && ir_convert(own, type, *bits) == literal.bits;
}

const char *ir_literal_text(ir_literal literal, char text[IR_NUMBER_TEXT]) {
    return ir_number_text(type_of_literal(literal), literal.bits, text);
}

static void write_float(wf_type type, uint64_t bits, char text[IR_NUMBER_TEXT]) {
    double number = ir_to_double(type, bits);
    // Enough digits to reach the point keep small whole numbers out of exponent form.
    int digits = fabs(number) >= 10 && fabs(number) < 1e9 ? (int)log10(fabs(number)) + 1 : 1;
    locale_t before = uselocale(ir_c_locale());
    do
        snprintf(text, IR_NUMBER_TEXT, "%.*g", digits & 31, isnan(number) ? NAN : number);
    while (isfinite(number) && ir_from_double(type, strtod(text, NULL)) != bits && ++digits <= 17);
    uselocale(before);
    if (!strpbrk(text, ".en"))
        memcpy(text + strlen(text), ".0", sizeof ".0");
}

const char *ir_number_text(wf_type type, uint64_t bits, char text[IR_NUMBER_TEXT]) {
    if (wf_type_scalar(type) == WF_BOOL)
        return bits ? "true" : "false";
    if (wf_type_is_float(type))
        write_float(type, bits, text);
    else if (wf_type_is_signed(type))
        snprintf(text, IR_NUMBER_TEXT, "%" PRId64, ir_to_int(type, bits));
    else
        snprintf(text, IR_NUMBER_TEXT, "%" PRIu64, bits);
    return text;
}

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t ir_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return c_locale;
}
