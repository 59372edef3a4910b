// The math functions. All but the series exponential take a lane at a time.
#include "codegen/lower.h"

#include <math.h>

static value approximate(lowering *l, ir_op op, const value *x) {
    value (*hardware)(lowering *, ir_op, value) = l->backend->approximate;
    switch (op) {
    case IR_DIV: return LLVMBuildFMul(l->builder, x[0], hardware(l, op, x[1]), "");
    case IR_EXP:
        return hardware(l, IR_EXP2,
                        LLVMBuildFMul(l->builder, x[0], float_of(l, WF_F32, M_LOG2E), ""));
    case IR_LOG:
        return LLVMBuildFMul(l->builder, hardware(l, IR_LOG2, x[0]), float_of(l, WF_F32, M_LN2),
                             "");
    default: return hardware(l, op, x[0]);
    }
}

bool may_approximate(const lowering *l, const ir_instruction *in) {
    return in->flags & IR_FAST && wf_type_scalar(in->type) == WF_F32 && l->backend->approximate;
}

// libclc's f32 exp flushes subnormal results, and divides. This gives the hardware what is left of
// the power of two once a whole part, which makes the exponent, is taken off.
static value exponential(lowering *l, value x) {
    LLVMBuilderRef b = l->builder;
    LLVMTypeRef type = LLVMTypeOf(x);
    value log2e = float_of(l, WF_F32, M_LOG2E);
    value power = LLVMBuildFMul(b, x, log2e, "");
    power = call_intrinsic(l, "llvm.maxnum", type, ARGUMENTS(power, float_of(l, WF_F32, -126)));
    power = call_intrinsic(l, "llvm.minnum", type, ARGUMENTS(power, float_of(l, WF_F32, 127)));
    // Adding this rounds to a whole number, and leaves it in the low bits with an exponent's bias.
    value rounder = float_of(l, WF_F32, 0x1.8p23 + 127), sum = LLVMBuildFAdd(b, power, rounder, "");
    value scale = LLVMBuildShl(b, bit_cast(l, sum, int_type(l, 32)), constant_i32(l, 23), "");
    value rest = call_intrinsic(l, "llvm.fma", type,
                                ARGUMENTS(x, log2e, LLVMBuildFSub(b, rounder, sum, "")));
    rest = call_intrinsic(l, "llvm.fma", type,
                          ARGUMENTS(x, float_of(l, WF_F32, M_LOG2E - (float)M_LOG2E), rest));
    return LLVMBuildFMul(b, l->backend->approximate(l, IR_EXP2, rest), bit_cast(l, scale, type),
                         "");
}

static value multiply_add(lowering *l, value a, value b, value c) {
    return call_intrinsic(l, "llvm.fmuladd", LLVMTypeOf(a), ARGUMENTS(a, b, c));
}

typedef struct float_format {
    int bias, fraction_bits;
    int top_bits;  // of ln 2, whose product with any exponent is exact
    int last_term; // of the series
} float_format;

static value power_of_two(const lowering *l, value exponent, LLVMTypeRef type, float_format f) {
    LLVMTypeRef word = LLVMTypeOf(exponent);
    value biased = LLVMBuildAdd(l->builder, exponent, constant_bits(l, word, (uint64_t)f.bias), "");
    return bit_cast(
        l, LLVMBuildShl(l->builder, biased, constant_bits(l, word, (uint64_t)f.fraction_bits), ""),
        type);
}

// A call of libm would keep a loop from the vector unit, and libclc's f64 form divides. This takes
// a whole power of two off, and sums Taylor's series for the rest. The power comes back as two
// factors, so that a subnormal result is rounded once; at the limits they are 0 and the greatest.
value series_exponential(lowering *l, const ir_instruction *in, value x) {
    LLVMBuilderRef b = l->builder;
    int bits = ir_scalar(in->type)->bits;
    float_format f = bits == 32 ? (float_format){127, 23, 9, 7} : (float_format){1023, 52, 32, 13};
    LLVMTypeRef type = LLVMTypeOf(x), word = type_like(int_type(l, (size_t)bits), type);
    double unit = in->op == IR_EXP ? M_LN2 : 1,
           unit_top = ldexp(round(ldexp(unit, f.top_bits)), -f.top_bits);
    value low = float_of(l, in->type, -2 * f.bias * unit),
          high = float_of(l, in->type, 2 * f.bias * unit);
    x = choose(l, LLVMBuildFCmp(b, LLVMRealOLT, x, low, ""), low, x);
    x = choose(l, LLVMBuildFCmp(b, LLVMRealOGT, x, high, ""), high, x);

    value rounder = float_of(l, in->type, ldexp(1.5, f.fraction_bits));
    value rounded = multiply_add(l, x, float_of(l, in->type, 1 / unit), rounder);
    value whole = LLVMBuildFSub(b, rounded, rounder, "");
    value rest = multiply_add(l, whole, float_of(l, in->type, -unit_top), x); // exact
    rest = in->op == IR_EXP
               ? multiply_add(l, whole, float_of(l, in->type, (double)(unit_top - M_LN2l)), rest)
               : LLVMBuildFMul(b, rest, float_of(l, in->type, M_LN2), "");
    value sum = float_of(l, in->type, 1 / tgamma(f.last_term + 1));
    for (int term = f.last_term - 1; term >= 0; term--)
        sum = multiply_add(l, sum, rest, float_of(l, in->type, 1 / tgamma(term + 1)));

    value power = LLVMBuildSub(b, bit_cast(l, rounded, word), bit_cast(l, rounder, word), "");
    value half = LLVMBuildAShr(b, power, constant_bits(l, word, 1), "");
    sum = LLVMBuildFMul(b, sum, power_of_two(l, half, type, f), "");
    return LLVMBuildFMul(b, sum, power_of_two(l, LLVMBuildSub(b, power, half, ""), type, f), "");
}

static value polynomial(lowering *l, const float coefficients[7], value x) {
    value sum = float_of(l, WF_F32, coefficients[0]);
    for (int i = 1; i < 7; i++)
        sum = call_intrinsic(l, "llvm.fma", LLVMTypeOf(x),
                             ARGUMENTS(sum, x, float_of(l, WF_F32, coefficients[i])));
    return sum;
}

// libclc's f32 erf branches and divides, which makes a GELU four times as slow as its memory. These
// are minimax fits of erf(x) / x - 1 in x^2 up to 1, and of log2(1 - erf(x)) / x from there to 4.
static value error_function(lowering *l, value x) {
    static const float near[] = {7.8538105e-05F, -0.000801018F, 0.0051883264F, -0.026853811F,
                                 0.112835854F,   -0.37612626F,  0.12837917F};
    static const float far[] = {-2.0389978e-05F, 0.0005082992F, -0.0054312204F, 0.034661405F,
                                -0.15371777F,    -0.91605127F,  -1.6283658F};
    LLVMBuilderRef b = l->builder;
    LLVMTypeRef type = LLVMTypeOf(x);
    value one = float_of(l, WF_F32, 1), size = call_intrinsic(l, "llvm.fabs", type, &x, 1);
    value small = call_intrinsic(l, "llvm.fma", type,
                                 ARGUMENTS(polynomial(l, near, LLVMBuildFMul(b, x, x, "")), x, x));
    value capped = call_intrinsic(l, "llvm.minnum", type, ARGUMENTS(size, float_of(l, WF_F32, 4)));
    value rest = l->backend->approximate(l, IR_EXP2,
                                         LLVMBuildFMul(b, polynomial(l, far, capped), capped, ""));
    value large =
        call_intrinsic(l, "llvm.copysign", type, ARGUMENTS(LLVMBuildFSub(b, one, rest, ""), x));
    return choose(l, LLVMBuildFCmp(b, LLVMRealULT, size, one, ""), small, large);
}

// Mends two faults of libclc's f64 functions: those below lose the sign of a zero, and pow
// overflows inside on exponents far past 2^64, where every result is already 0, 1 or infinite.
static value call_libclc(lowering *l, const ir_instruction *in, const char *name, value *x) {
    static const bool keeps_zero[IR_OP_COUNT] = {[IR_EXPM1] = true, [IR_ERF] = true,
                                                 [IR_SIN] = true,   [IR_TAN] = true,
                                                 [IR_ASIN] = true,  [IR_ATAN] = true};
    LLVMTypeRef type = LLVMTypeOf(*x);
    bool is_double = wf_type_scalar(in->type) == WF_F64;
    if (is_double && in->op == IR_POW) {
        x[1] =
            call_intrinsic(l, "llvm.minimum", type, ARGUMENTS(x[1], float_of(l, WF_F64, 0x1p64)));
        x[1] =
            call_intrinsic(l, "llvm.maximum", type, ARGUMENTS(x[1], float_of(l, WF_F64, -0x1p64)));
    }
    char symbol[32]; // OpenCL's overloads are mangled as C++'s are
    snprintf(symbol, sizeof symbol, "_Z%zu%s%.*s", strlen(name), name, in->count,
             is_double ? "dd" : "ff");
    l->needs_math = true;
    value result = call_pure(l, symbol, type, x, in->count);
    if (!is_double || !keeps_zero[in->op])
        return result;
    return choose(l, LLVMBuildFCmp(l->builder, LLVMRealOEQ, *x, LLVMConstNull(type), ""), *x,
                  result);
}

// LLVM's own math intrinsics are missing or inexact on GPUs, so the functions come from a library.
// libclc's f32 fmod flushes subnormals. A remainder is exact, so the wider one serves.
static value remainder_in_f64(lowering *l, ir_instruction in, const value *x) {
    in.type = WF_F64;
    value wide[] = {LLVMBuildFPExt(l->builder, x[0], type_for(l, WF_F64), ""),
                    LLVMBuildFPExt(l->builder, x[1], type_for(l, WF_F64), "")};
    return LLVMBuildFPTrunc(l->builder, call_libclc(l, &in, "fmod", wide), LLVMTypeOf(*x), "");
}

value call_math(lowering *l, const ir_instruction *in, value *x) {
    wf_type type = wf_type_scalar(in->type);
    value fast = may_approximate(l, in) ? approximate(l, in->op, x) : NULL;
    if (fast)
        return fast;
    if (in->op == IR_EXP && type == WF_F32 && l->backend->approximate)
        return exponential(l, *x);
    if (in->op == IR_EXP2 && type == WF_F32 && l->backend->approximate) // which keeps subnormals
        return call_intrinsic(l, "llvm.exp2", LLVMTypeOf(*x), x, 1);
    if (in->op == IR_ERF && type == WF_F32 && l->backend->approximate)
        return error_function(l, *x);
    if (in->op == IR_RSQRT)
        return LLVMBuildFDiv(l->builder, float_of(l, type, 1),
                             call_intrinsic(l, "llvm.sqrt", LLVMTypeOf(*x), x, 1), "");
    if (in->op == IR_REM && type == WF_F32 && l->backend->math)
        return remainder_in_f64(l, *in, x);
    const char *name = in->op == IR_REM ? "fmod" : ir_ops[in->op].name;
    if (l->backend->math)
        return call_libclc(l, in, name, x);
    char symbol[32];
    snprintf(symbol, sizeof symbol, "%s%s", name, type == WF_F32 ? "f" : "");
    return call_pure(l, symbol, LLVMTypeOf(*x), x, in->count);
}
