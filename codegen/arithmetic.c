// Lane-wise ops and vectors. Where LLVM leaves a result undefined, this gives the one in kernel.h.
#include "codegen/lower.h"

#include <math.h>
#include <string.h>

enum { SIGNED, UNSIGNED, FLOAT, CLASSES };

// clang-format off
static const LLVMOpcode opcodes[IR_OP_COUNT][CLASSES] = {
    [IR_ADD] = {LLVMAdd,  LLVMAdd,  LLVMFAdd},
    [IR_SUB] = {LLVMSub,  LLVMSub,  LLVMFSub},
    [IR_MUL] = {LLVMMul,  LLVMMul,  LLVMFMul},
    [IR_DIV] = {LLVMSDiv, LLVMUDiv, LLVMFDiv},
    [IR_REM] = {LLVMSRem, LLVMURem},
    [IR_SHL] = {LLVMShl,  LLVMShl},
    [IR_SHR] = {LLVMAShr, LLVMLShr},
    [IR_AND] = {LLVMAnd,  LLVMAnd},
    [IR_OR]  = {LLVMOr,   LLVMOr},
    [IR_XOR] = {LLVMXor,  LLVMXor},
};

static const int predicates[IR_OP_COUNT][CLASSES] = {
    [IR_EQ] = {LLVMIntEQ,  LLVMIntEQ,  LLVMRealOEQ},
    [IR_NE] = {LLVMIntNE,  LLVMIntNE,  LLVMRealUNE},
    [IR_LT] = {LLVMIntSLT, LLVMIntULT, LLVMRealOLT},
    [IR_LE] = {LLVMIntSLE, LLVMIntULE, LLVMRealOLE},
};

static const char *const intrinsics[IR_OP_COUNT][CLASSES] = {
    [IR_MIN]            = {"llvm.smin",       "llvm.umin",       "llvm.minimum"},
    [IR_MAX]            = {"llvm.smax",       "llvm.umax",       "llvm.maximum"},
    [IR_ABS]            = {"llvm.abs",        NULL,              "llvm.fabs"},
    [IR_ADD_SATURATING] = {"llvm.sadd.sat",   "llvm.uadd.sat"},
    [IR_SUB_SATURATING] = {"llvm.ssub.sat",   "llvm.usub.sat"},
    [IR_POPCOUNT]       = {"llvm.ctpop",      "llvm.ctpop"},
    [IR_LEADING_ZEROS]  = {"llvm.ctlz",       "llvm.ctlz"},
    [IR_TRAILING_ZEROS] = {"llvm.cttz",       "llvm.cttz"},
    [IR_REVERSE_BITS]   = {"llvm.bitreverse", "llvm.bitreverse"},
    [IR_FMA]            = {[FLOAT] = "llvm.fma"},
    [IR_SQRT]           = {[FLOAT] = "llvm.sqrt"},
    [IR_FLOOR]          = {[FLOAT] = "llvm.floor"},
    [IR_CEIL]           = {[FLOAT] = "llvm.ceil"},
    [IR_TRUNC]          = {[FLOAT] = "llvm.trunc"},
    [IR_ROUND]          = {[FLOAT] = "llvm.round"},
    [IR_RINT]           = {[FLOAT] = "llvm.roundeven"},
    [IR_COPYSIGN]       = {[FLOAT] = "llvm.copysign"},
};
// clang-format on

typedef struct operation {
    const ir_instruction *in;
    wf_type from; // of the last operand
    int class;
    value operands[3];
} operation;

static int class_of(wf_type type) {
    return wf_type_is_float(type) ? FLOAT : wf_type_is_signed(type) ? SIGNED : UNSIGNED;
}

static value int_like(const lowering *l, value like, int64_t number) {
    return constant_bits(l, LLVMTypeOf(like), (uint64_t)number);
}

static value equals(const lowering *l, value a, int64_t number) {
    return LLVMBuildICmp(l->builder, LLVMIntEQ, a, int_like(l, a, number), "");
}

// Divides by 1 in place of 0 and -1, which could trap, and then mends the result.
static value lower_division(const lowering *l, const operation *o) {
    value a = o->operands[0], b = o->operands[1], by_zero = equals(l, b, 0);
    value odd_one =
        o->class == SIGNED ? LLVMBuildOr(l->builder, by_zero, equals(l, b, -1), "") : by_zero;
    value result = LLVMBuildBinOp(l->builder, opcodes[o->in->op][o->class], a,
                                  choose(l, odd_one, int_like(l, b, 1), b), "");
    if (o->in->op == IR_REM)
        return choose(l, by_zero, a, result);
    return choose(l, odd_one, LLVMBuildMul(l->builder, a, b, ""), result);
}

static value lower_shift(lowering *l, const operation *o) {
    LLVMOpcode opcode = opcodes[o->in->op][o->class];
    value a = o->operands[0], count = o->operands[1],
          most = int_like(l, a, ir_scalar(o->from)->bits - 1);
    value fits = LLVMBuildICmp(l->builder, LLVMIntULE, count, most, "");
    // Shifting by the count itself would let NVPTX drop the test, and with it a 64-bit count's top.
    value shifted =
        LLVMBuildBinOp(l->builder, opcode, a,
                       call_intrinsic(l, "llvm.umin", LLVMTypeOf(a), ARGUMENTS(count, most)), "");
    return opcode == LLVMAShr ? shifted : choose(l, fits, shifted, int_like(l, a, 0));
}

static value lower_mul_high(lowering *l, operation *o) {
    int bits = ir_scalar(o->from)->bits;
    // LLVM would hoist a factor's extension out of a loop, and then multiply in 64 bits.
    if (l->target->family == NVPTX_FAMILY && bits == 32 && o->from == wf_type_scalar(o->from))
        return call_assembly(
            l, o->class == SIGNED ? "mul.hi.s32 $0, $1, $2;" : "mul.hi.u32 $0, $1, $2;", "=r,r,r",
            false, int_type(l, 32), o->operands, 2);
    LLVMTypeRef type = LLVMTypeOf(o->operands[0]),
                twice = type_like(int_type(l, 2 * (size_t)bits), type);
    value a = LLVMBuildIntCast2(l->builder, o->operands[0], twice, o->class == SIGNED, "");
    value b = LLVMBuildIntCast2(l->builder, o->operands[1], twice, o->class == SIGNED, "");
    value product = LLVMBuildMul(l->builder, a, b, "");
    return LLVMBuildTrunc(l->builder, LLVMBuildLShr(l->builder, product, int_like(l, a, bits), ""),
                          type, "");
}

static value float_to_integer(const lowering *l, value a, LLVMTypeRef to, bool is_signed) {
    const char *name = is_signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    LLVMTypeRef types[] = {to, LLVMTypeOf(a)};
    value function =
        LLVMGetIntrinsicDeclaration(l->module, LLVMLookupIntrinsicID(name, strlen(name)), types, 2);
    return LLVMBuildCall2(l->builder, LLVMGlobalGetValueType(function), function, &a, 1, "");
}

void saturate_conversions(const lowering *l, value function) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (value v = LLVMGetFirstInstruction(block); v; v = LLVMGetNextInstruction(v)) {
            if (!LLVMIsAFPToSIInst(v))
                continue;
            LLVMPositionBuilderBefore(l->builder, v);
            LLVMSetCurrentDebugLocation2(l->builder, NULL);
            LLVMReplaceAllUsesWith(v,
                                   float_to_integer(l, LLVMGetOperand(v, 0), LLVMTypeOf(v), true));
        }
    }
}

static value lower_cast(lowering *l, const operation *o) {
    LLVMBuilderRef b = l->builder;
    wf_type to = o->in->type;
    LLVMTypeRef type = type_for(l, to);
    value a = o->operands[0], zero = LLVMConstNull(LLVMTypeOf(a));
    if (l->backend->f32_to_integer && o->from == WF_F32 && wf_type_is_integer(to) &&
        wf_type_size(to) >= 4) {
        bool rounds = ir_is(l->k, o->in->operands[0], IR_RINT);
        return l->backend->f32_to_integer(l, rounds ? operand_of(l, o->in->operands[0], 0) : a, to,
                                          rounds);
    }
    if (wf_type_scalar(to) == WF_BOOL)
        return o->class == FLOAT ? LLVMBuildFCmp(b, LLVMRealUNE, a, zero, "")
                                 : LLVMBuildICmp(b, LLVMIntNE, a, zero, "");
    if (!wf_type_is_float(to))
        return o->class == FLOAT ? float_to_integer(l, a, type, wf_type_is_signed(to))
                                 : LLVMBuildIntCast2(b, a, type, o->class == SIGNED, "");
    if (wf_type_scalar(o->from) == WF_BOOL)
        return choose(l, a, float_of(l, to, 1), float_of(l, to, 0));
    if (o->class != FLOAT)
        return (o->class == SIGNED ? LLVMBuildSIToFP : LLVMBuildUIToFP)(b, a, type, "");
    if (wf_type_scalar(to) == WF_BF16)
        return bit_cast(
            l, LLVMBuildFPTrunc(b, a, type_like(LLVMBFloatTypeInContext(l->context), type), ""),
            type);
    return LLVMBuildFPCast(b, a, type, "");
}

// Only such floats have instructions for exponentials, and for a minimum that keeps a NaN.
static bool is_gpu_single(const lowering *l, wf_type type) {
    return l->target->family != HOST_FAMILY && wf_type_scalar(type) != WF_F64;
}

static value lower_math(lowering *l, const operation *o) {
    value result = o->operands[0];
    if ((o->in->op == IR_EXP || o->in->op == IR_EXP2) && !is_gpu_single(l, o->from))
        return series_exponential(l, o->in, result);
    for (int lane = 0; lane < wf_type_lanes(o->in->type); lane++) {
        value x[] = {lane_at(l, o->operands[0], lane),
                     lane_at(l, o->operands[o->in->count - 1], lane)};
        result = with_lane(l, result, lane, call_math(l, o->in, x));
    }
    return result;
}

static value lower_from_tables(lowering *l, operation *o) {
    ir_op op = o->in->op;
    value a = o->operands[0], b = o->operands[1];
    int predicate = predicates[op][o->class];
    if (may_approximate(l, o->in))
        return lower_math(l, o);
    if (predicate)
        return o->class == FLOAT ? LLVMBuildFCmp(l->builder, (LLVMRealPredicate)predicate, a, b, "")
                                 : LLVMBuildICmp(l->builder, (LLVMIntPredicate)predicate, a, b, "");
    if (opcodes[op][o->class]) {
        value result = LLVMBuildBinOp(l->builder, opcodes[op][o->class], a, b, "");
        if (o->in->flags & IR_NO_WRAP && o->class == SIGNED && LLVMIsAInstruction(result))
            LLVMSetNSW(result, true);
        return result;
    }
    if (!intrinsics[op][o->class])
        return o->class == FLOAT ? lower_math(l, o) : a; // which leaves the abs of an unsigned
    // These three ask whether their edge case may be undefined.
    bool asks =
        o->class != FLOAT && (op == IR_ABS || op == IR_LEADING_ZEROS || op == IR_TRAILING_ZEROS);
    if (asks)
        o->operands[1] = constant_bits(l, int_type(l, 1), 0);
    return call_intrinsic(l, intrinsics[op][o->class], LLVMTypeOf(a), o->operands,
                          o->in->count + asks);
}

// LLVM's own minimum is slow where no instruction has its rules, and with AVX-512 can lose a
// signalling NaN. Equal operands can differ only as zeros of unlike signs, and then their bits give
// the right one.
static value lower_extreme(lowering *l, operation *o) {
    if (o->class != FLOAT || is_gpu_single(l, o->from))
        return lower_from_tables(l, o);
    value a = o->operands[0], b = o->operands[1];
    bool least = o->in->op == IR_MIN;
    LLVMTypeRef bits = type_like(int_type(l, (size_t)ir_scalar(o->from)->bits), LLVMTypeOf(a));
    value both = LLVMBuildBinOp(l->builder, least ? LLVMOr : LLVMAnd, bit_cast(l, a, bits),
                                bit_cast(l, b, bits), "");
    value wins = LLVMBuildFCmp(l->builder, least ? LLVMRealOLT : LLVMRealOGT, a, b, "");
    value extreme = choose(l, LLVMBuildFCmp(l->builder, LLVMRealOEQ, a, b, ""),
                           bit_cast(l, both, LLVMTypeOf(a)), choose(l, wins, a, b));
    return choose(l, LLVMBuildFCmp(l->builder, LLVMRealUNO, a, b, ""), float_of(l, o->from, NAN),
                  extreme);
}

static value lower_lanewise(lowering *l, operation *o) {
    LLVMBuilderRef b = l->builder;
    value a = o->operands[0];
    switch (o->in->op) {
    case IR_CAST: return lower_cast(l, o);
    case IR_SELECT: return choose(l, a, o->operands[1], o->operands[2]);
    case IR_NOT: return LLVMBuildNot(b, a, "");
    case IR_NEG: return (o->class == FLOAT ? LLVMBuildFNeg : LLVMBuildNeg)(b, a, "");
    case IR_MUL_HIGH: return lower_mul_high(l, o);
    case IR_MIN:
    case IR_MAX: return lower_extreme(l, o);
    case IR_SHL:
    case IR_SHR: return lower_shift(l, o);
    case IR_DIV:
    case IR_REM: return o->class == FLOAT ? lower_from_tables(l, o) : lower_division(l, o);
    case IR_IS_NAN: return LLVMBuildFCmp(b, LLVMRealUNO, a, a, "");
    case IR_IS_INF:
        return LLVMBuildFCmp(b, LLVMRealOEQ, call_intrinsic(l, "llvm.fabs", LLVMTypeOf(a), &a, 1),
                             float_of(l, o->from, INFINITY), "");
    default: return lower_from_tables(l, o);
    }
}

// A lane chosen at run time is a select for each, which keeps the vector in registers.
static value lower_lane_access(lowering *l, const operation *o) {
    const ir_instruction *in = o->in, *position = ir_at(l->k, in->operands[1]);
    value vector = o->operands[0];
    if (position->op == IR_CONSTANT)
        return in->op == IR_EXTRACT ? lane_at(l, vector, (int)position->number)
                                    : with_lane(l, vector, (int)position->number, o->operands[2]);
    value result = LLVMConstNull(type_for(l, in->type));
    for (int lane = 0; lane < wf_type_lanes(ir_type(l->k, in->operands[0])); lane++) {
        value chosen = equals(l, o->operands[1], lane), own = lane_at(l, vector, lane);
        result = in->op == IR_EXTRACT
                     ? choose(l, chosen, own, result)
                     : with_lane(l, result, lane, choose(l, chosen, o->operands[2], own));
    }
    return result;
}

value lower_arithmetic(lowering *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    LLVMTypeRef type = type_for(l, in->type);
    if (in->op == IR_BROADCAST || in->op == IR_CONSTRUCT) {
        value vector = LLVMGetPoison(type);
        for (int lane = 0; lane < wf_type_lanes(in->type); lane++)
            vector = with_lane(l, vector, lane, operand_of(l, v, lane % in->count));
        return vector;
    }
    operation o = {.in = in, .from = ir_type(l->k, in->operands[in->count - 1])};
    o.class = class_of(o.from);
    for (int i = 0; i < in->count; i++)
        o.operands[i] = operand_of(l, v, i);
    if (in->op == IR_BITCAST)
        return bit_cast(l, o.operands[0], type);
    if (in->op == IR_EXTRACT || in->op == IR_INSERT)
        return lower_lane_access(l, &o);
    return lower_lanewise(l, &o);
}
