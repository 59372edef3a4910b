// Whatever has no vector form runs lane by lane, so any region can be widened.
#include "passes/widen.h"

enum { MOST_TERMS = 6 };

static ir_value scalar_of(const widening *w, ir_value v) {
    return w->facts[v].scalar ? w->facts[v].scalar : pass_value(w->p, v);
}

static ir_value vector_of(const widening *w, ir_value v) {
    ir_kernel *k = w->p->to;
    if (w->facts[v].shape == VARYING)
        return w->facts[v].vector;
    wf_type type = ir_type(w->p->from, v);
    ir_value spread = IR_AS(k, IR_BROADCAST, wf_vector(type, w->lanes), scalar_of(w, v));
    ir_value steps[WF_MAX_LANES];
    for (int lane = 0; lane < w->lanes && w->facts[v].shape == RAMP; lane++)
        steps[lane] = ir_int(k, type, lane);
    return w->facts[v].shape == RAMP ? IR_OP(k, IR_ADD, spread, ir_construct(k, steps, w->lanes))
                                     : spread;
}

static ir_value lane_of(const widening *w, ir_value v, ir_value lane) {
    ir_kernel *k = w->p->to;
    switch (w->facts[v].shape) {
    case UNIFORM: return scalar_of(w, v);
    case RAMP: return IR_OP(k, IR_ADD, scalar_of(w, v), ir_cast(k, lane, ir_type(w->p->from, v)));
    case VARYING: return IR_OP(k, IR_EXTRACT, w->facts[v].vector, lane);
    default: return w->p->map[v];
    }
}

static ir_value lane_number(const widening *w, int lane) {
    return ir_int(w->p->to, w->p->to->settings.index, lane);
}

// Maps what a statement uses from outside itself to one lane's values, for pass_copy to find.
static void pick_lane(const widening *w, ir_value statement, ir_value lane) {
    const ir_kernel *from = w->p->from;
    for (ir_value v = statement; v < ir_after(from, statement); v++)
        for (int i = 0; i < ir_at(from, v)->count; i++)
            if (ir_operand(from, v, i) < statement)
                w->p->map[ir_operand(from, v, i)] = lane_of(w, ir_operand(from, v, i), lane);
}

static ir_value emit_each_lane(const widening *w, ir_value v, unsigned flags) {
    ir_instruction in = *ir_at(w->p->from, v);
    ir_value results[WF_MAX_LANES];
    in.flags |= flags;
    for (int lane = 0; lane < w->lanes; lane++) {
        pick_lane(w, v, lane_number(w, lane));
        results[lane] = pass_emit(w->p, in, NULL, 0);
    }
    return in.type ? ir_construct(w->p->to, results, w->lanes) : 0;
}

// Copies an instruction with its operands from `first_wide` on as vectors.
static ir_value emit_wide(const widening *w, ir_value v, int first_wide) {
    ir_instruction in = *ir_at(w->p->from, v);
    ir_value operands[IR_MAX_OPERANDS];
    for (int i = 0; i < in.count; i++)
        operands[i] = (i < first_wide ? scalar_of : vector_of)(w, in.operands[i]);
    in.operands = operands;
    in.type = wf_vector(in.type, w->lanes);
    return ir_emit(w->p->to, in);
}

static void take_results(const widening *w, ir_value control, ir_value copy) {
    for (int i = 0; i < ir_result_count(w->p->from, control); i++)
        w->facts[ir_result(w->p->from, control, i)].vector = ir_result(w->p->to, copy, i);
}

// A loop over the lanes, so that the statement is copied only once.
static void loop_over_lanes(const widening *w, ir_value control) {
    const ir_kernel *from = w->p->from;
    ir_kernel *k = w->p->to;
    int count = ir_result_count(from, control);
    ir_value *operands = ir_allocate(k, (size_t)(3 + count) * sizeof *operands);
    if (!operands)
        return;
    ir_value *results = operands + 3;
    operands[0] = lane_number(w, 0);
    operands[1] = lane_number(w, w->lanes);
    operands[2] = lane_number(w, 1);
    for (int i = 0; i < count; i++)
        results[i] =
            ir_constant(k, wf_vector(ir_type(from, ir_result(from, control, i)), w->lanes), 0);
    ir_value loop =
        ir_emit(k, (ir_instruction){.op = IR_FOR, .operands = operands, .count = 3 + count});
    pick_lane(w, control, ir_loop_index(loop));
    pass_copy(w->p, control);
    for (int i = 0; i < count; i++)
        results[i] = IR_OP(k, IR_INSERT, ir_carried(k, loop, i), ir_loop_index(loop),
                           w->p->map[ir_result(from, control, i)]);
    ir_yield(k, results, count);
    take_results(w, control, loop);
}

// An index modulo the lanes, with every term that is a multiple of them left out. That is often a
// constant, and then no test of alignment is left for run time.
static ir_value residue(const widening *w, ir_value v, int terms) {
    ir_kernel *k = w->p->to;
    ir_op op = ir_at(k, v)->op;
    ir_value a = ir_operand(k, v, 0), b = ir_operand(k, v, 1);
    if (v == w->base)
        return ir_int(k, ir_type(k, v), 0);
    if (terms && op == IR_CAST && wf_type_is_integer(ir_type(k, a)))
        v = ir_cast(k, residue(w, a, terms - 1), ir_type(k, v));
    if (terms && (op == IR_ADD || op == IR_SUB || op == IR_MUL)) {
        a = residue(w, a, terms - 1);
        v = IR_OP(k, op, a, residue(w, b, terms - 1));
    }
    return ir_op_int(k, IR_AND, v, w->lanes - 1);
}

static ir_value emit_wide_access(const widening *w, ir_value v) {
    const ir_kernel *from = w->p->from;
    ir_kernel *k = w->p->to;
    ir_instruction in = *ir_at(from, v);
    wf_type vector = wf_vector(ir_type(from, in.operands[0]), w->lanes);
    ir_value operands[3] = {
        IR_AS(k, IR_REINTERPRET, vector, pass_value(w->p, ir_root(from, in.operands[0])))};
    operands[1] =
        ir_op_int(k, IR_SHR, scalar_of(w, in.operands[1]), __builtin_ctz((unsigned)w->lanes));
    operands[2] = in.op == IR_STORE ? vector_of(w, in.operands[2]) : 0;
    in.operands = operands;
    in.type = WF_VOID;
    in.flags |= IR_UNCHECKED;
    return ir_emit(k, in);
}

static ir_value lanes_in_range(const widening *w, ir_value access) {
    const ir_kernel *from = w->p->from;
    return ir_in_range(w->p->to, scalar_of(w, ir_operand(from, access, 0)),
                       scalar_of(w, ir_operand(from, access, 1)), w->lanes);
}

static bool is_tested_ahead(const widening *w, ir_value access) {
    return ir_is_checked(w->p->from, access) && is_contiguous(w, access) &&
           !w->facts[ir_operand(w->p->from, access, 1)].late;
}

static ir_value widen_access(const widening *w, ir_value v) {
    ir_kernel *k = w->p->to;
    unsigned flags = is_tested_ahead(w, v) ? IR_UNCHECKED : 0;
    if (!can_be_wide(w, v))
        return emit_each_lane(w, v, flags);
    ir_value index = scalar_of(w, ir_operand(w->p->from, v, 1));
    ir_value test = ir_op_int(k, IR_EQ, residue(w, index, MOST_TERMS), 0);
    if (!flags && ir_is_checked(w->p->from, v))
        test = IR_OP(k, IR_AND, test, lanes_in_range(w, v));
    if (ir_is(k, test, IR_CONSTANT))
        return ir_is_constant(k, test, 1) ? emit_wide_access(w, v) : emit_each_lane(w, v, flags);
    ir_value choice = IR_OP(k, IR_IF, test), result = emit_wide_access(w, v);
    ir_yield(k, &result, ir_is(w->p->from, v, IR_LOAD));
    result = emit_each_lane(w, v, flags);
    ir_yield(k, &result, ir_is(w->p->from, v, IR_LOAD));
    return ir_result(k, choice, 0);
}

static void widen_region(const widening *w, ir_value region);

static void widen_uniform_control(const widening *w, ir_value v) {
    const ir_kernel *from = w->p->from;
    int carried = ir_carried_count(from, v);
    ir_value copy = emit_wide(w, v, ir_at(from, v)->count - carried);
    if (ir_is(from, v, IR_FOR))
        w->facts[ir_loop_index(v)].scalar = ir_loop_index(copy);
    for (int i = 0; i < carried; i++)
        w->facts[ir_carried(from, v, i)].vector = ir_carried(w->p->to, copy, i);
    widen_region(w, v);
    emit_wide(w, ir_region_end(from, v), 0);
    if (ir_is(from, v, IR_IF)) {
        widen_region(w, ir_second(from, v));
        emit_wide(w, ir_last_yield(from, v), 0);
    }
    take_results(w, v, copy);
}

static void widen_as_select(const widening *w, ir_value v) {
    const ir_kernel *from = w->p->from;
    widen_region(w, v);
    widen_region(w, ir_second(from, v));
    for (int i = 0; i < ir_result_count(from, v); i++) {
        ir_value condition = vector_of(w, ir_operand(from, v, 0));
        ir_value chosen = vector_of(w, ir_operand(from, ir_second(from, v), i));
        w->facts[ir_result(from, v, i)].vector = IR_OP(w->p->to, IR_SELECT, condition, chosen,
                                                       vector_of(w, ir_result_sources(from, v)[i]));
    }
}

static ir_value emit_scalar(const widening *w, ir_value v) {
    pick_lane(w, v, lane_number(w, 0));
    return pass_emit(w->p, *ir_at(w->p->from, v), NULL, 0);
}

static void widen_statement(const widening *w, ir_value v) {
    const ir_kernel *from = w->p->from;
    lane_facts *own = &w->facts[v];
    if (!ir_has(from, v, IR_CONTROL)) {
        if (own->shape != VARYING)
            own->scalar = emit_scalar(w, v);
        else if (ir_has(from, v, IR_LANEWISE))
            own->vector = emit_wide(w, v, 0);
        else
            own->vector = widen_access(w, v);
    } else if (own->shape == UNIFORM) {
        widen_uniform_control(w, v);
    } else if (is_pure_choice(from, v)) {
        widen_as_select(w, v);
    } else {
        loop_over_lanes(w, v);
    }
}

static void widen_region(const widening *w, ir_value region) {
    IR_EACH(v, w->p->from, region) {
        pass_arrive(w->p, v);
        if (w->facts[v].late && w->facts[v].shape != SERIAL && !w->p->to->error)
            widen_statement(w, v);
    }
}

// Whether a comparison of a ramp gives the same in the first lane and the last, with no wrap
// between.
static ir_value lanes_agree(const widening *w, ir_value v) {
    const ir_kernel *from = w->p->from;
    ir_kernel *k = w->p->to;
    ir_value ramp = ir_operand(from, v, w->facts[ir_operand(from, v, 1)].shape == RAMP);
    pick_lane(w, v, lane_number(w, w->lanes - 1));
    ir_value last = pass_emit(w->p, *ir_at(from, v), NULL, 0);
    ir_value rises = IR_OP(k, IR_LT, w->facts[ramp].scalar, w->p->map[ramp]);
    return IR_OP(k, IR_AND, rises, IR_OP(k, IR_EQ, w->facts[v].scalar, last));
}

// Computes all that is not late, and returns the tests of a region that is reached if `reached`.
static ir_value test_ahead(const widening *w, ir_value region, ir_value reached) {
    const ir_kernel *from = w->p->from;
    ir_kernel *k = w->p->to;
    ir_value passes = ir_int(k, WF_BOOL, 1);
    IR_EACH(v, from, region) {
        if (!w->facts[v].late)
            w->facts[v].scalar = is_turn(w, v) ? w->base : emit_scalar(w, v);
        ir_value test = ir_int(k, WF_BOOL, 1);
        if (w->facts[v].assumed)
            test = lanes_agree(w, v);
        else if (is_tested_ahead(w, v))
            test = IR_OP(k, IR_OR, lanes_in_range(w, v), IR_OP(k, IR_NOT, reached));
        for (ir_value arm = v; ir_has(from, v, IR_CONTROL) && ir_at(from, arm)->close;
             arm = ir_at(from, arm)->close) {
            ir_value taken = reached, condition = ir_operand(from, v, 0);
            if (ir_is(from, v, IR_IF) && !w->facts[condition].late) {
                condition = scalar_of(w, condition);
                taken =
                    IR_OP(k, IR_AND, reached, arm == v ? condition : IR_OP(k, IR_NOT, condition));
            }
            test = IR_OP(k, IR_AND, test, test_ahead(w, arm, taken));
        }
        passes = IR_OP(k, IR_AND, passes, test);
    }
    return passes;
}

static void finish_serially(const widening *w) {
    const ir_kernel *from = w->p->from;
    ir_value yield = ir_region_end(from, w->region), carried = ir_carried(from, w->region, 0);
    int count = ir_carried_count(from, w->region);
    for (int lane = 0; lane < w->lanes && count; lane++) {
        IR_EACH(v, from, w->region) {
            if (w->facts[v].shape != SERIAL)
                continue;
            pick_lane(w, v, lane_number(w, lane));
            pass_copy(w->p, v);
        }
        pick_lane(w, yield, lane_number(w, lane));
        pass_map_row(w->p, carried, ir_at(from, yield)->operands, count);
    }
    ir_yield(w->p->to, &w->p->map[carried], count);
}

static void copy_one_turn(pass *p, ir_value v) {
    const widening *w = p->state;
    if (is_turn(w, v))
        p->map[v] = w->base;
    else
        pass_copy(p, v);
}

// `operands` has room for the bounds, and then holds the carried values.
static void run_one_by_one(widening *w, ir_value *operands, ir_value first, ir_value count) {
    pass *p = w->p;
    int carried = ir_carried_count(p->from, w->region);
    wf_type type = ir_type(p->to, first);
    operands[0] = first;
    operands[1] = IR_OP(p->to, IR_ADD, w->base,
                        ir_cast(p->to, ir_op_int(p->to, IR_MIN, count, w->lanes), type));
    operands[2] = ir_int(p->to, type, 1);
    // Unrolling by 1 keeps LLVM from growing a loop that seldom runs.
    ir_value loop = ir_emit(p->to, (ir_instruction){.op = IR_FOR,
                                                    .flags = IR_UNROLL,
                                                    .number = 1,
                                                    .operands = operands,
                                                    .count = 3 + carried});
    w->base = ir_loop_index(loop);
    if (w->region)
        pass_map_parameters(p, w->region, loop);
    p->visit = copy_one_turn;
    pass_region(p, w->region);
    if (w->region)
        pass_yield(p, w->region);
    else
        ir_yield(p->to, NULL, 0);
    for (int i = 0; i < carried; i++)
        operands[i] = ir_result(p->to, loop, i);
    ir_yield(p->to, operands, carried);
}

ir_value widen(widening *w, ir_value first, ir_value count) {
    pass *p = w->p;
    ir_kernel *k = p->to;
    int carried = ir_carried_count(p->from, w->region);
    ir_value *operands = ir_allocate(k, (size_t)(3 + carried) * sizeof *operands);
    if (!operands)
        return 0;
    for (int i = 0; i < carried; i++)
        operands[3 + i] = p->map[ir_carried(p->from, w->region, i)];
    if (w->region)
        w->facts[ir_loop_index(w->region)].scalar = w->base;
    pass outer = *p;
    p->visit = pass_copy;
    p->state = w;

    ir_value full =
        IR_OP(k, IR_AND, ir_op_int(k, IR_GE, count, w->lanes), IR_OP(k, IR_EQ, first, w->base));
    ir_value choice =
        IR_OP(k, IR_IF, IR_OP(k, IR_AND, full, test_ahead(w, w->region, ir_int(k, WF_BOOL, 1))));
    widen_region(w, w->region);
    finish_serially(w);
    run_one_by_one(w, operands, first, count);
    *p = outer;
    return choice;
}
