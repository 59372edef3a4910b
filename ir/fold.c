// Simplifications that hold on every target, bit for bit. Kernel folders are named by the folded
// IR, so a new rule here would strand their entries; put it in a pass.
#include "ir/ir.h"

#include <math.h>

// Text has one NaN, so the others stay as the instructions that make them.
static bool has_text(wf_type type, uint64_t bits) {
    return !wf_type_is_float(type) || !isnan(ir_to_double(type, bits)) ||
           bits == ir_from_double(type, NAN);
}

// Whether 32- and 64-bit indices agree on the value.
static bool is_settled(wf_type type, uint64_t bits) {
    return wf_type_scalar(type) != WF_INDEX || (int64_t)bits == (int32_t)bits;
}

static ir_value fold_constants(ir_kernel *k, const ir_instruction *in) {
    unsigned traits = ir_ops[in->op].traits;
    wf_type from = wf_type_scalar(ir_type(k, in->operands[in->count - 1]));
    if (traits & IR_APPROXIMATE || (from == WF_INDEX && traits & IR_BY_WIDTH))
        return 0;
    uint64_t operands[3] = {0};
    for (int i = 0; i < in->count; i++) {
        if (!ir_is(k, in->operands[i], IR_CONSTANT))
            return 0;
        operands[i] = ir_at(k, in->operands[i])->number;
    }
    uint64_t bits = ir_evaluate(in->op, wf_type_scalar(in->type), from, operands);
    return has_text(in->type, bits) && is_settled(in->type, bits) ? ir_constant(k, in->type, bits)
                                                                  : 0;
}

// Integers and bools only, with any constant on the right.
static ir_value fold_identity(ir_kernel *k, const ir_instruction *in) {
    ir_value a = in->operands[0], b = in->operands[1];
    bool zero = ir_is_constant(k, b, 0), one = ir_is_constant(k, b, 1);
    bool all_ones = ir_is_constant(k, b, -1);
    switch (in->op) {
    case IR_ADD:
    case IR_SHL:
    case IR_SHR: return zero ? a : 0;
    case IR_SUB:
    case IR_XOR: return zero ? a : a == b ? ir_constant(k, in->type, 0) : 0;
    case IR_MUL: return one ? a : zero ? b : 0;
    case IR_DIV: return one ? a : 0;
    case IR_REM: return one ? ir_constant(k, in->type, 0) : 0;
    case IR_AND: return all_ones || a == b ? a : zero ? b : 0;
    case IR_OR: return zero || a == b ? a : all_ones ? b : 0;
    case IR_MIN:
    case IR_MAX: return a == b ? a : 0;
    case IR_EQ:
    case IR_LE: return a == b ? ir_constant(k, in->type, 1) : 0;
    case IR_NE:
    case IR_LT: return a == b ? ir_constant(k, in->type, 0) : 0;
    default: return 0;
    }
}

static ir_value fold_select(ir_kernel *k, const ir_instruction *in) {
    ir_value condition = in->operands[0], a = in->operands[1], b = in->operands[2];
    if (a == b || ir_is(k, condition, IR_CONSTANT))
        return ir_is_constant(k, condition, 1) ? a : b;
    if (in->type != ir_type(k, condition))
        return 0;
    // Plain logic lets the bounds pass see through the flags that exits leave behind.
    if (ir_is(k, a, IR_CONSTANT))
        return ir_is_constant(k, a, 1) ? IR_OP(k, IR_OR, condition, b)
                                       : IR_OP(k, IR_AND, IR_OP(k, IR_NOT, condition), b);
    if (ir_is(k, b, IR_CONSTANT))
        return ir_is_constant(k, b, 1) ? IR_OP(k, IR_OR, IR_OP(k, IR_NOT, condition), a)
                                       : IR_OP(k, IR_AND, condition, a);
    return 0;
}

static ir_value fold_extract(ir_kernel *k, const ir_instruction *in) {
    ir_value vector = in->operands[0];
    const ir_instruction *source = ir_at(k, vector), *lane = ir_at(k, in->operands[1]);
    if (lane->op != IR_CONSTANT)
        return 0;
    if (lane->number >= (uint64_t)wf_type_lanes(source->type))
        return ir_constant(k, in->type, 0);
    switch (source->op) {
    case IR_CONSTANT: return ir_constant(k, in->type, source->number);
    case IR_BROADCAST: return source->operands[0];
    case IR_CONSTRUCT: return source->operands[lane->number];
    case IR_INSERT:
        return ir_is_constant(k, source->operands[1], (int64_t)lane->number) ? source->operands[2]
                                                                             : 0;
    default: return source->type == in->type ? vector : 0;
    }
}

static ir_value fold_insert(ir_kernel *k, const ir_instruction *in) {
    const ir_instruction *lane = ir_at(k, in->operands[1]);
    if (lane->op != IR_CONSTANT)
        return 0;
    int lanes = wf_type_lanes(in->type);
    return lane->number >= (uint64_t)lanes ? in->operands[0] : lanes == 1 ? in->operands[2] : 0;
}

static ir_value fold_construct(ir_kernel *k, const ir_instruction *in) {
    ir_value first = in->operands[0], whole = ir_operand(k, first, 0);
    bool alike = true, reassembled = ir_type(k, whole) == in->type;
    for (int i = 0; i < in->count; i++) {
        ir_value lane = in->operands[i];
        alike &= lane == first;
        reassembled &= ir_is(k, lane, IR_EXTRACT) && ir_operand(k, lane, 0) == whole &&
                       ir_is_constant(k, ir_operand(k, lane, 1), i);
    }
    return alike ? IR_AS(k, IR_BROADCAST, in->type, first) : reassembled ? whole : 0;
}

static ir_value fold_conversion(ir_kernel *k, const ir_instruction *in) {
    ir_value v = in->operands[0];
    const ir_instruction *source = ir_at(k, v);
    if (source->type == in->type)
        return v;
    bool same_lanes = wf_type_lanes(source->type) == wf_type_lanes(in->type);
    bool keeps_bits = in->op == IR_BROADCAST || (in->op == IR_BITCAST && same_lanes);
    if (keeps_bits && source->op == IR_CONSTANT && has_text(in->type, source->number))
        return ir_constant(k, in->type, source->number);
    if (in->op == IR_BITCAST && source->op == IR_BITCAST)
        return IR_AS(k, IR_BITCAST, in->type, source->operands[0]);
    return 0;
}

// A reinterpreted buffer's length follows from its root's, so no later stage has to work it out.
static ir_value fold_len(ir_kernel *k, const ir_instruction *in) {
    ir_value memory = in->operands[0], root = ir_root(k, memory);
    uint64_t root_size = wf_type_size(ir_type(k, root)), size = wf_type_size(ir_type(k, memory));
    if (!ir_has(k, root, IR_IS_PARAMETER))
        return ir_constant(k, in->type, ir_fixed_length(k, memory));
    if (root == memory)
        return 0;
    uint64_t common = root_size;
    while (root_size % common || size % common)
        common--;
    ir_value len = ir_op_int(k, IR_MUL, IR_OP(k, IR_LEN, root), (int64_t)(root_size / common));
    return ir_op_int(k, IR_DIV, len, (int64_t)(size / common));
}

// Greater becomes less, and constants go right, so that equal things look equal.
static void put_in_order(const ir_kernel *k, ir_instruction *in, ir_value room[2]) {
    bool greater = in->op == IR_GT || in->op == IR_GE;
    if (greater)
        in->op = in->op == IR_GT ? IR_LT : IR_LE;
    if (greater ||
        (ir_ops[in->op].traits & IR_COMMUTES && ir_is(k, in->operands[0], IR_CONSTANT))) {
        room[0] = in->operands[1];
        room[1] = in->operands[0];
        in->operands = room;
    }
}

ir_value ir_fold(ir_kernel *k, ir_instruction *in, ir_value room[2]) {
    put_in_order(k, in, room);
    ir_value constant = ir_ops[in->op].traits & IR_LANEWISE ? fold_constants(k, in) : 0;
    if (constant)
        return constant;
    ir_value first = in->count ? in->operands[0] : 0;
    switch (in->op) {
    case IR_SELECT: return fold_select(k, in);
    case IR_EXTRACT: return fold_extract(k, in);
    case IR_INSERT: return fold_insert(k, in);
    case IR_CONSTRUCT: return fold_construct(k, in);
    case IR_LEN: return fold_len(k, in);
    case IR_CAST:
    case IR_BITCAST:
    case IR_BROADCAST: return fold_conversion(k, in);
    case IR_REINTERPRET: return ir_type(k, first) == in->type ? first : 0;
    case IR_NOT: return ir_is(k, first, IR_NOT) ? ir_operand(k, first, 0) : 0;
    default:
        return in->count == 2 && !wf_type_is_float(ir_type(k, first)) ? fold_identity(k, in) : 0;
    }
}
