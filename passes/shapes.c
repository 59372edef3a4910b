// Works out how each value of a region to be widened differs between lanes.
#include "passes/widen.h"

bool is_turn(const widening *w, ir_value v) {
    const ir_instruction *in = ir_at(w->p->from, v);
    return w->region ? v == ir_loop_index(w->region) : in->op == IR_GLOBAL_ID && in->number == 0;
}

static shape operand_shape(const widening *w, ir_value v, int position) {
    return w->facts[ir_operand(w->p->from, v, position)].shape;
}

bool is_contiguous(const widening *w, ir_value access) {
    const ir_kernel *k = w->p->from;
    return (ir_is(k, access, IR_LOAD) || ir_is(k, access, IR_STORE)) &&
           operand_shape(w, access, 1) == RAMP &&
           wf_type_lanes(ir_type(k, ir_operand(k, access, 0))) == 1;
}

bool can_be_wide(const widening *w, ir_value access) {
    const ir_kernel *k = w->p->from;
    ir_value root = ir_root(k, ir_operand(k, access, 0));
    return is_contiguous(w, access) &&
           (ir_is_shared(k, root) || ir_at(k, root)->flags & IR_ALIGNED);
}

bool is_pure_choice(const ir_kernel *k, ir_value control) {
    for (ir_value v = control; v < ir_after(k, control); v++)
        if (!ir_has(k, v, IR_PURE | IR_GLOBAL) && !ir_is(k, v, IR_IF) && !ir_is(k, v, IR_YIELD) &&
            !ir_is(k, v, IR_RESULT))
            return false;
    return true;
}

static bool keeps_ramp(const widening *w, ir_value v) {
    const ir_kernel *k = w->p->from;
    shape a = operand_shape(w, v, 0), b = operand_shape(w, v, 1);
    if (ir_is(k, v, IR_CAST))
        return wf_type_is_integer(ir_type(k, v)) &&
               wf_type_size(ir_type(k, v)) == wf_type_size(ir_type(k, ir_operand(k, v, 0)));
    return (ir_is(k, v, IR_ADD) && a != b) || (ir_is(k, v, IR_SUB) && b == UNIFORM);
}

// The most varied of an instruction's operands, and whether any is late.
static lane_facts join_operands(const widening *w, ir_value v, int count) {
    lane_facts joined = {0};
    for (int i = 0; i < count; i++) {
        const lane_facts *operand = &w->facts[ir_operand(w->p->from, v, i)];
        joined.shape = operand->shape > joined.shape ? operand->shape : joined.shape;
        joined.late |= operand->late;
    }
    return joined;
}

static lane_facts classify_pure(const widening *w, ir_value v, lane_facts joined) {
    const ir_kernel *k = w->p->from;
    if (joined.shape != RAMP || keeps_ramp(w, v))
        return (lane_facts){joined.shape, joined.late || joined.shape > RAMP, false, 0, 0};
    // A ramp crosses a limit once, so nearly all groups of lanes lie on one side of it.
    bool orders = ir_is(k, v, IR_LT) || ir_is(k, v, IR_LE);
    if (orders && !joined.late && operand_shape(w, v, 0) != operand_shape(w, v, 1))
        return (lane_facts){.assumed = true};
    return (lane_facts){.shape = VARYING, .late = true};
}

static shape shape_of_effect(const widening *w, ir_value v, shape joined) {
    const ir_kernel *k = w->p->from;
    if (joined == SERIAL)
        return SERIAL;
    switch (ir_at(k, v)->op) {
    case IR_LOAD:
    case IR_IF: return joined == UNIFORM ? UNIFORM : VARYING;
    case IR_FOR: return join_operands(w, v, 3).shape == UNIFORM ? UNIFORM : VARYING;
    case IR_RESULT: return w->facts[ir_owner(k, v)].shape == SERIAL ? SERIAL : VARYING;
    case IR_PARAMETER: {
        ir_value loop = ir_owner(k, v);
        if (loop == w->region)
            return SERIAL;
        return ir_is(k, loop, IR_FOR) && v == ir_loop_index(loop) ? w->facts[loop].shape : VARYING;
    }
    default: return VARYING;
    }
}

void find_shapes(widening *w) {
    const ir_kernel *k = w->p->from;
    for (ir_value v = w->region + 1; v < ir_region_end(k, w->region); v++) {
        lane_facts joined = join_operands(w, v, ir_at(k, v)->count);
        if (is_turn(w, v))
            w->facts[v] = (lane_facts){.shape = RAMP};
        else if (ir_has(k, v, IR_PURE | IR_GLOBAL))
            w->facts[v] = classify_pure(w, v, joined);
        else
            w->facts[v] = (lane_facts){.shape = shape_of_effect(w, v, joined.shape), .late = true};
        for (ir_value inner = v;
             w->facts[inner].shape == SERIAL && ir_at(k, inner)->region != w->region;) {
            inner = ir_control_of(k, ir_at(k, inner)->region);
            w->facts[inner].shape = SERIAL;
        }
    }
}
