// Unrolls marked loops: fully, or by a factor with a second loop for the turns left over.
#include "passes/pass.h"

#include <inttypes.h>

enum { MOST_PRIVATE_BYTES = 4 * IR_MAX_PRIVATE_BYTES };

typedef struct budget {
    uint64_t instructions;
    int64_t private_bytes;
} budget;

// The turns that a loop is sure to be copied for.
static uint64_t sure_copies(const ir_kernel *k, ir_value loop) {
    const ir_instruction *in = ir_at(k, loop);
    uint64_t bounds[3];
    for (int i = 0; i < 3; i++) {
        if (!(in->flags & IR_UNROLL) || !ir_is(k, in->operands[i], IR_CONSTANT))
            return 1;
        bounds[i] = ir_at(k, in->operands[i])->number;
    }
    uint64_t turns = ir_trip_count(ir_type(k, in->operands[0]), bounds[0], bounds[1], bounds[2]);
    return in->number && in->number < turns ? in->number : turns;
}

// The least that a copy of a loop's body will cost, so that a nest is refused before it is begun.
static double least_size(const ir_kernel *k, ir_value loop) {
    double size = ir_after(k, loop) - loop;
    IR_EACH(v, k, loop)
        if (ir_is(k, v, IR_FOR) && sure_copies(k, v) > 1)
            size += (double)sure_copies(k, v) * least_size(k, v);
    return size;
}

// Counts copied instructions whether or not they fold away, so that nested loops cannot hang.
static bool can_afford(pass *p, ir_value loop, uint64_t copies) {
    budget *left = p->state;
    if (copies && (double)copies * least_size(p->from, loop) > (double)left->instructions)
        return ir_fail(p->to, "unrolling would add more than %d instructions", IR_MAX_INSTRUCTIONS);
    left->instructions -= copies * (ir_after(p->from, loop) - loop);
    return true;
}

// Copies one turn. The loop's parameters are mapped to the carried values before and after.
static void take_turn(pass *p, ir_value loop, ir_value index) {
    p->map[ir_loop_index(loop)] = index;
    pass_region(p, loop);
    pass_map_row(p, ir_carried(p->from, loop, 0), ir_result_sources(p->from, loop),
                 ir_carried_count(p->from, loop));
}

static ir_value take_turns(pass *p, ir_value loop, ir_value index, uint64_t turns) {
    unsigned flags = ir_at(p->from, loop)->flags & IR_NO_WRAP;
    for (uint64_t turn = 0; turn < turns && !p->to->error; turn++) {
        take_turn(p, loop, index);
        index = IR_FLAGGED(p->to, IR_ADD, flags, index, pass_operand(p, loop, 2));
    }
    return index;
}

// Emits a loop of `count` groups of turns, carrying the index too, and marked so that no later
// compiler unrolls it again. Returns the index after it.
static ir_value take_groups(pass *p, ir_value loop, ir_value index, ir_value count,
                            uint64_t turns) {
    ir_kernel *k = p->to;
    int carried = ir_carried_count(p->from, loop);
    ir_value *values = &p->map[ir_loop_index(loop)]; // the index, then the carried values
    ir_value *operands = ir_allocate(k, (size_t)(carried + 4) * sizeof *operands);
    if (!operands || ir_is_constant(k, count, 0))
        return index;
    values[0] = index;
    operands[0] = ir_int(k, ir_type(k, count), 0);
    operands[1] = count;
    operands[2] = ir_int(k, ir_type(k, count), 1);
    for (int i = 0; i <= carried; i++)
        operands[3 + i] = values[i];
    ir_value copy = ir_emit(k, (ir_instruction){.op = IR_FOR,
                                                .flags = IR_UNROLL,
                                                .number = 1,
                                                .operands = operands,
                                                .count = carried + 4});
    for (int i = 0; i <= carried; i++)
        values[i] = ir_carried(k, copy, i);
    values[0] = take_turns(p, loop, values[0], turns);
    ir_yield(k, values, carried + 1);
    for (int i = 0; i <= carried; i++)
        values[i] = ir_result(k, copy, i);
    return values[0];
}

// Unsigned, so that it holds even the turns from a type's lowest value to its highest.
static ir_value trip_count(pass *p, ir_value loop) {
    ir_kernel *k = p->to;
    ir_value start = pass_operand(p, loop, 0), end = pass_operand(p, loop, 1);
    ir_value step = pass_operand(p, loop, 2);
    ir_value runs = IR_OP(k, IR_AND, IR_OP(k, IR_LT, start, end), ir_op_int(k, IR_GT, step, 0));
    ir_value last = ir_op_int(k, IR_SUB, ir_unsigned(k, IR_OP(k, IR_SUB, end, start)), 1);
    ir_value count = ir_op_int(k, IR_ADD, IR_OP(k, IR_DIV, last, ir_unsigned(k, step)), 1);
    return IR_OP(k, IR_SELECT, runs, count, ir_int(k, ir_type(k, count), 0));
}

static void unroll_loop(pass *p, ir_value loop, ir_value count, uint64_t factor) {
    ir_kernel *k = p->to;
    int carried = ir_carried_count(p->from, loop);
    ir_value index = pass_operand(p, loop, 0);
    pass_map_row(p, ir_carried(p->from, loop, 0), ir_firsts(p->from, loop), carried);
    if (factor) {
        pass_remark(p, loop, "unrolled by %" PRIu64, factor);
        count = wf_type_size(ir_type(k, count)) < 4 ? ir_cast(k, count, WF_U32) : count;
        index = take_groups(p, loop, index, ir_op_int(k, IR_DIV, count, (int64_t)factor), factor);
        take_groups(p, loop, index, ir_op_int(k, IR_REM, count, (int64_t)factor), 1);
    } else {
        pass_remark(p, loop, "unrolled all %" PRIu64 " turns", ir_at(k, count)->number);
        take_turns(p, loop, index, ir_at(k, count)->number);
    }
    for (int i = 0; i < carried; i++)
        p->map[ir_result(p->from, loop, i)] = p->map[ir_carried(p->from, loop, i)];
}

static void unroll(pass *p, ir_value v) {
    const ir_instruction *in = ir_at(p->from, v);
    // Each copy of a private array takes its own room on the stack.
    if (in->op == IR_PRIVATE)
        ((budget *)p->state)->private_bytes -= (int64_t)(in->number * wf_type_size(in->type));
    if (((budget *)p->state)->private_bytes < 0)
        ir_fail(p->to, "once unrolled, private arrays take more than %d bytes", MOST_PRIVATE_BYTES);
    if (!(in->flags & IR_UNROLL) || in->number == 1) {
        pass_copy(p, v);
        return;
    }
    ir_value count = trip_count(p, v);
    bool known = ir_is(p->to, count, IR_CONSTANT);
    uint64_t turns = ir_at(p->to, count)->number;
    uint64_t factor = known && turns <= in->number ? 0 : in->number;
    if (!factor && !known) {
        pass_remark(p, v, "not unrolled: its bounds are not constants, and it names no factor");
        pass_copy(p, v);
    } else if (can_afford(p, v, factor ? factor + 1 : turns)) {
        unroll_loop(p, v, count, factor);
    }
}

void pass_unroll(pass *p) {
    budget left = {IR_MAX_INSTRUCTIONS, MOST_PRIVATE_BYTES};
    pass_kernel(p, unroll, &left);
    if (left.instructions == IR_MAX_INSTRUCTIONS && !p->to->error)
        pass_remark(p, 0, "nothing was unrolled");
}
