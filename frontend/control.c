// Blocks, exits and messages.
#include "frontend/builder.h"

static wf_value build_bare(wf_kernel *k, ir_op op) {
    return build(k, (ir_instruction){.op = op}, NULL, 0);
}

wf_value(wf_if)(wf_kernel *k, wf_value condition) {
    return build(k, (ir_instruction){.op = IR_IF}, &condition, 1);
}

wf_value(wf_for)(wf_kernel *k, wf_value start, wf_value end, wf_value step) {
    if (!can_build(k))
        return value_in(k, 0);
    ir_instruction loop = k->marks;
    loop.op = IR_FOR;
    k->marks = (ir_instruction){0};
    return value_in(k, ir_loop_index(build(k, loop, WF_VALUES(start, end, step)).id));
}

wf_value(wf_while)(wf_kernel *k) {
    return build_bare(k, IR_WHILE);
}

// The op of the block that a handle stands for, if it is the innermost open one; else 0.
static ir_value innermost(wf_value block) {
    ir_kernel *ir = can_build(block.kernel) ? block.kernel->ir : NULL;
    ir_value control = ir ? block.id - ir_is(ir, block.id, IR_PARAMETER) : 0;
    if (!ir || !ir_has(ir, control, IR_CONTROL) || ir_last_yield(ir, control)) {
        wf_kernel_reject(block.kernel, "this is not the handle of an open block");
        return 0;
    }
    if (control != ir_control_of(ir, ir->region))
        ir_finish(ir); // names the block that was left open
    return ir->error ? 0 : control;
}

static void begin_second_region(wf_value block, ir_op op, const wf_value *values, int count) {
    ir_value control = innermost(block);
    if (control && (!ir_is(block.kernel->ir, control, op) || ir_second(block.kernel->ir, control)))
        wf_kernel_reject(block.kernel, "%s comes once, in the block of a wf_%s",
                         op == IR_IF ? "wf_else" : "wf_do", ir_ops[op].name);
    build(block.kernel, (ir_instruction){.op = IR_YIELD}, values, count);
}

void(wf_else)(wf_value block) {
    begin_second_region(block, IR_IF, NULL, 0);
}

void(wf_do)(wf_value block, wf_value condition) {
    if (is_number(condition))
        condition = wf_constant(block.kernel, WF_BOOL, condition);
    begin_second_region(block, IR_WHILE, &condition, 1);
}

void(wf_end)(wf_value block) {
    ir_value control = innermost(block);
    if (control && ir_is(block.kernel->ir, control, IR_WHILE) &&
        !ir_second(block.kernel->ir, control))
        wf_kernel_reject(block.kernel, "a wf_while needs a wf_do before its wf_end");
    while (control && can_build(block.kernel) && !ir_last_yield(block.kernel->ir, control))
        build_bare(block.kernel, IR_YIELD);
}

void(wf_break)(wf_kernel *k) {
    build_bare(k, IR_BREAK);
}

void(wf_continue)(wf_kernel *k) {
    build_bare(k, IR_CONTINUE);
}

void(wf_return)(wf_kernel *k) {
    build_bare(k, IR_RETURN);
}

static bool mark_next_loop(wf_kernel *k, unsigned flag) {
    if (!can_build(k))
        return false;
    k->marks.flags |= flag;
    k->marks.place = k->ir->place;
    return true;
}

void(wf_unroll)(wf_kernel *k, int factor) {
    if (factor < 0)
        wf_kernel_reject(k, "a loop cannot be unrolled by %d", factor);
    if (mark_next_loop(k, IR_UNROLL))
        k->marks.number = (uint64_t)factor;
}

void(wf_vectorize)(wf_kernel *k, int lanes) {
    if (mark_next_loop(k, IR_VECTORIZE))
        k->marks.lanes = (uint32_t)lanes;
}

void wf_print_values(wf_kernel *k, const char *format, const wf_value *values, int count) {
    build(k, (ir_instruction){.op = IR_PRINT, .text = format}, values, count);
}

void wf_fail_values(wf_kernel *k, const char *format, const wf_value *values, int count) {
    build(k, (ir_instruction){.op = IR_FAIL, .text = format}, values, count);
}
