// Questions about a kernel's values and its structure.
#include "ir/ir.h"

bool ir_is_constant(const ir_kernel *k, ir_value v, int64_t number) {
    const ir_instruction *in = ir_at(k, v);
    return in->op == IR_CONSTANT && !wf_type_is_float(in->type) &&
           in->number == ir_truncate(in->type, (uint64_t)number);
}

bool ir_in_scope(const ir_kernel *k, ir_value v) {
    ir_value region = ir_at(k, v)->region;
    // A while's body sees the values of its condition.
    if (ir_is(k, region, IR_WHILE) && ir_second(k, region))
        region = ir_second(k, region);
    return !ir_at(k, region)->close;
}

bool ir_is_known_at_launch(const ir_kernel *k, ir_value v) {
    if (ir_is(k, v, IR_CAST))
        v = ir_operand(k, v, 0);
    if (ir_is(k, v, IR_LEN))
        return ir_has(k, ir_operand(k, v, 0), IR_IS_PARAMETER);
    return ir_has(k, v, IR_AT_LAUNCH) && ir_operand_letter(ir_at(k, v)->op, 0) != 'i';
}

ir_value ir_root(const ir_kernel *k, ir_value memory) {
    return ir_is(k, memory, IR_REINTERPRET) ? ir_operand(k, memory, 0) : memory;
}

bool ir_is_shared(const ir_kernel *k, ir_value memory) {
    ir_value root = ir_root(k, memory);
    return ir_is(k, root, IR_SHARED) || ir_is(k, root, IR_DYNAMIC_SHARED);
}

uint64_t ir_fixed_length(const ir_kernel *k, ir_value memory) {
    const ir_instruction *root = ir_at(k, ir_root(k, memory));
    return root->number * wf_type_size(root->type) / wf_type_size(ir_type(k, memory));
}

bool ir_is_checked(const ir_kernel *k, ir_value access) {
    return ir_has(k, access, IR_READS | IR_WRITES) && !k->settings.unchecked &&
           !(ir_at(k, access)->flags & IR_UNCHECKED);
}

ir_value ir_owner(const ir_kernel *k, ir_value v) {
    return (ir_value)ir_at(k, v)->number;
}

ir_value ir_find(const ir_kernel *k, ir_value from, ir_value to, unsigned traits) {
    for (ir_value v = from; v < to; v++)
        if (ir_has(k, v, traits))
            return v;
    return 0;
}

int ir_block_threads(const ir_kernel *k) {
    return k->settings.block[0] * k->settings.block[1] * k->settings.block[2];
}

ir_value ir_control_of(const ir_kernel *k, ir_value region) {
    return ir_is(k, region, IR_YIELD) ? ir_at(k, region)->region : region;
}

ir_value ir_region_end(const ir_kernel *k, ir_value region) {
    return region ? ir_at(k, region)->close : k->count;
}

ir_value ir_last_yield(const ir_kernel *k, ir_value control) {
    ir_value first = ir_at(k, control)->close;
    return ir_is(k, control, IR_FOR) ? first : ir_at(k, first)->close;
}

int ir_carried_count(const ir_kernel *k, ir_value loop) {
    const ir_instruction *in = ir_at(k, loop);
    return in->op == IR_FOR ? in->count - 3 : in->op == IR_WHILE ? in->count : 0;
}

const ir_value *ir_firsts(const ir_kernel *k, ir_value loop) {
    const ir_instruction *in = ir_at(k, loop);
    return in->op == IR_FOR ? in->operands + 3 : in->operands;
}

ir_value ir_carried(const ir_kernel *k, ir_value loop, int position) {
    return loop + 1 + ir_is(k, loop, IR_FOR) + (ir_value)position;
}

const ir_value *ir_result_sources(const ir_kernel *k, ir_value control) {
    return ir_is(k, control, IR_WHILE) ? ir_at(k, ir_second(k, control))->operands + 1
                                       : ir_at(k, ir_last_yield(k, control))->operands;
}

int ir_result_count(const ir_kernel *k, ir_value control) {
    return ir_at(k, ir_at(k, control)->close)->count - ir_is(k, control, IR_WHILE);
}

ir_value ir_result(const ir_kernel *k, ir_value control, int position) {
    return ir_last_yield(k, control) + 1 + (ir_value)position;
}

ir_value ir_after(const ir_kernel *k, ir_value statement) {
    if (!ir_has(k, statement, IR_CONTROL))
        return statement + 1;
    return ir_result(k, statement, ir_result_count(k, statement));
}

ir_value ir_statement_from(const ir_kernel *k, ir_value v) {
    while (ir_has(k, v, IR_GLOBAL) || ir_is(k, v, IR_PARAMETER))
        v++;
    return v;
}
