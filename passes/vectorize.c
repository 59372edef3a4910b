// Decides what to widen, and by how much: a kernel's work items, or else its marked loops.
#include "passes/widen.h"

enum { WIDEST_ACCESS = 16 };

typedef struct vectorizer {
    lane_facts *facts;
    ir_value *writer; // for each buffer, an access in the loop at hand that writes it
} vectorizer;

static ir_value root_of_access(const ir_kernel *k, ir_value v) {
    return ir_has(k, v, IR_READS | IR_WRITES) ? ir_root(k, ir_operand(k, v, 0)) : 0;
}

// The lanes that make the widest element's access 16 bytes; 0 if no access can be wide.
static int natural_lanes(const widening *w) {
    const ir_kernel *k = w->p->from;
    size_t widest = 0;
    for (ir_value v = w->region; v < ir_region_end(k, w->region); v++) {
        size_t size = can_be_wide(w, v) ? wf_type_size(ir_type(k, ir_operand(k, v, 0))) : 0;
        widest = size > widest ? size : widest;
    }
    return widest ? WIDEST_ACCESS / (int)widest : 0;
}

// The functions that give an obstacle return why not, or NULL.

static const char *obstacle_at(const widening *w, ir_value v) {
    const ir_instruction *in = ir_at(w->p->from, v);
    shape own = w->facts[v].shape;
    if (in->op == IR_PRIVATE)
        return "each lane would need its own private array";
    if (ir_has(w->p->from, v, IR_CONVERGENT | IR_MATRIX) || in->op == IR_FENCE ||
        in->flags & IR_ORDERS)
        return "it synchronizes with other threads";
    return own == VARYING && wf_type_lanes(in->type) > 1 ? "it already computes in vectors" : NULL;
}

// What is legal but would be slower than leaving each work item to a thread of its own.
static const char *drawback_at(const widening *w, ir_value v) {
    const ir_kernel *k = w->p->from;
    if (ir_is(k, v, IR_FOR) || ir_is(k, v, IR_WHILE))
        return "a kernel with loops is better served by more threads";
    if (ir_is(k, v, IR_IF) && w->facts[v].shape != UNIFORM && !is_pure_choice(k, v))
        return "lanes would take different branches";
    return ir_is(k, v, IR_STORE) && !is_contiguous(w, v) ? "a store is not contiguous" : NULL;
}

// Lanes run statement by statement, so one turn must not touch what another writes.
static const char *dependence_at(const widening *w, ir_value v) {
    const ir_kernel *k = w->p->from;
    ir_value root = root_of_access(k, v), writer = ((vectorizer *)w->p->state)->writer[root];
    if (ir_has(k, v, IR_MESSAGE))
        return "its messages would come out of order";
    if (!root || writer < w->region)
        return NULL;
    if (ir_is(k, root, IR_BUFFER) && !(ir_at(k, root)->flags & IR_DISJOINT))
        return "a buffer that it writes may overlap another";
    ir_value index = ir_operand(k, v, 1), statement = v;
    while (ir_at(k, statement)->region != w->region)
        statement = ir_control_of(k, ir_at(k, statement)->region);
    if (w->facts[statement].shape == SERIAL)
        return "memory that it writes depends on a carried value";
    bool own_element = w->facts[index].shape == RAMP && !w->facts[index].late &&
                       index == ir_operand(k, writer, 1) &&
                       ir_operand(k, v, 0) == ir_operand(k, writer, 0);
    return own_element || (v == writer && v == statement)
               ? NULL
               : "one turn may touch what another writes";
}

// Finds the shapes and the lanes, or says why the region stays as it is.
static bool plan(widening *w, int asked) {
    const ir_kernel *k = w->p->from;
    ir_value end = ir_region_end(k, w->region), at = w->region;
    find_shapes(w);
    w->lanes = asked ? asked : natural_lanes(w);
    for (ir_value v = w->region; v < end && w->region; v++)
        if (ir_has(k, v, IR_WRITES))
            ((vectorizer *)w->p->state)->writer[root_of_access(k, v)] = v;
    const char *why = asked == 1 ? "it asks for one lane" : NULL;
    while (!why && ++at < end) {
        why = obstacle_at(w, at);
        if (!why && (w->region || !asked))
            why = w->region ? dependence_at(w, at) : drawback_at(w, at);
    }
    if (!why && !w->lanes)
        why = "no access is both contiguous and aligned";
    const char *subject = w->region ? "the loop is" : "work items are";
    if (why)
        pass_remark(w->p, at < end ? at : w->region, "%s not vectorized: %s", subject, why);
    else
        pass_remark(w->p, w->region, "%s vectorized by %d", subject, w->lanes);
    return !why;
}

static void forget_shapes(const widening *w) {
    for (ir_value v = w->region; v < ir_region_end(w->p->from, w->region); v++) {
        w->facts[v] = (lane_facts){0};
        ((vectorizer *)w->p->state)->writer[root_of_access(w->p->from, v)] = 0;
    }
}

// The groups start at multiples of the lanes, wherever the loop does, so that they stay aligned.
static void widen_loop(widening *w) {
    pass *p = w->p;
    ir_kernel *k = p->to;
    ir_value loop = w->region, start = pass_operand(p, loop, 0), end = pass_operand(p, loop, 1);
    ir_instruction groups = *ir_at(p->from, loop);
    int carried = ir_carried_count(p->from, loop);
    ir_value *values = ir_allocate(k, (size_t)(3 + carried) * sizeof *values);
    if (!values)
        return;
    values[0] = ir_op_int(k, IR_AND, start, -w->lanes);
    values[1] = end;
    values[2] = ir_int(k, ir_type(k, end), w->lanes);
    for (int i = 0; i < carried; i++)
        values[3 + i] = pass_value(p, ir_firsts(p->from, loop)[i]);
    groups.operands = values;
    groups.flags &= ~(unsigned)IR_VECTORIZE;
    groups.lanes = 0;
    ir_value copy = ir_emit(k, groups);
    pass_map_parameters(p, loop, copy);
    w->base = ir_loop_index(copy);
    ir_value first = values[0] == start ? w->base : IR_OP(k, IR_MAX, w->base, start);
    ir_value choice = widen(w, first, ir_unsigned(k, IR_OP(k, IR_SUB, end, w->base)));
    for (int i = 0; i < carried; i++)
        values[i] = ir_result(k, choice, i);
    ir_yield(k, values, carried);
    pass_map_results(p, loop, copy);
}

static bool can_count_in_lanes(pass *p, ir_value loop) {
    const ir_kernel *k = p->from;
    bool wide_enough =
        wf_type_size(ir_type(k, ir_loop_index(loop))) >= wf_type_size(k->settings.index);
    if (ir_is_constant(k, ir_operand(k, loop, 2), 1) && wide_enough)
        return true;
    pass_remark(p, loop, "the loop is not vectorized: %s",
                wide_enough ? "its step is not 1" : "it counts in a type narrower than an index");
    return false;
}

static void vectorize_marked(pass *p, ir_value v) {
    const ir_instruction *in = ir_at(p->from, v);
    widening w = {.p = p, .region = v, .facts = ((vectorizer *)p->state)->facts};
    bool marked = in->flags & IR_VECTORIZE && can_count_in_lanes(p, v);
    bool widens = marked && plan(&w, (int)in->lanes);
    if (widens)
        widen_loop(&w);
    if (marked)
        forget_shapes(&w);
    if (!widens)
        pass_copy(p, v);
}

static bool widen_work_items(pass *p) {
    const ir_kernel *from = p->from;
    ir_kernel *k = p->to;
    widening w = {.p = p, .facts = ((vectorizer *)p->state)->facts};
    if (from->settings.items > 1 || from->settings.serial ||
        ir_find(from, 1, from->count, IR_KNOWS_BLOCKS)) {
        pass_remark(p, 0, "work items are not vectorized: %s",
                    from->settings.items > 1 ? "they already are" : "the kernel works in blocks");
        return false;
    }
    if (!plan(&w, from->settings.vector_width)) {
        forget_shapes(&w);
        return false;
    }
    k->settings.items = w.lanes;
    w.base = ir_op_int(k, IR_MUL, ir_nullary(k, IR_GLOBAL_ID, 0), w.lanes);
    widen(&w, w.base, IR_OP(k, IR_SUB, ir_nullary(k, IR_GLOBAL_SIZE, 0), w.base));
    return true;
}

void pass_vectorize(pass *p) {
    vectorizer state = {PASS_TABLE(p, lane_facts), PASS_TABLE(p, ir_value)};
    p->state = &state;
    pass_parameters(p);
    p->visit = vectorize_marked;
    if (!p->to->error && !widen_work_items(p))
        pass_region(p, 0);
}
