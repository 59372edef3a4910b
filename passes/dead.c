// Removes what cannot reach an effect, down to single carried values and results.
#include "passes/pass.h"

typedef struct liveness {
    const ir_kernel *k;
    bool *live;
    ir_value *pending;
    uint32_t pending_count;
} liveness;

static void mark(liveness *l, ir_value v) {
    if (!v || l->live[v])
        return;
    l->live[v] = true;
    l->pending[l->pending_count++] = v;
}

// A checked load matters even unused, because it reports a bad index. An atomic one may be a wait.
static bool has_effect(const ir_kernel *k, ir_value v) {
    return ir_has(k, v, IR_EFFECT | IR_WRITES | IR_ATOMIC) || ir_is_checked(k, v);
}

static void mark_carried(liveness *l, ir_value parameter) {
    const ir_kernel *k = l->k;
    ir_value loop = ir_owner(k, parameter);
    int position = (int)parameter - (int)ir_carried(k, loop, 0);
    if (position < 0)
        return;
    mark(l, ir_firsts(k, loop)[position]);
    mark(l, ir_operand(k, ir_last_yield(k, loop), position));
    if (ir_is(k, loop, IR_FOR))
        mark(l, ir_result(k, loop, position));
}

static void mark_result(liveness *l, ir_value result) {
    const ir_kernel *k = l->k;
    ir_value control = ir_owner(k, result);
    int position = (int)(result - ir_result(k, control, 0));
    mark(l, control);
    mark(l, ir_result_sources(k, control)[position]);
    if (ir_is(k, control, IR_IF))
        mark(l, ir_operand(k, ir_second(k, control), position));
    if (ir_is(k, control, IR_FOR))
        mark(l, ir_carried(k, control, position));
}

static void mark_needs(liveness *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    mark(l, ir_control_of(l->k, in->region));
    for (int i = 0; i < in->count - ir_carried_count(l->k, v); i++)
        mark(l, in->operands[i]);
    if (in->op == IR_WHILE)
        mark(l, ir_operand(l->k, ir_second(l->k, v), 0));
    if (in->op == IR_PARAMETER)
        mark_carried(l, v);
    if (in->op == IR_RESULT)
        mark_result(l, v);
}

// Copies an instruction whose operands after the first `fixed` feed the values from `fed` on,
// without those that feed dead ones.
static ir_value emit_pruned(pass *p, ir_value v, int fixed, ir_value fed) {
    const bool *live = p->state;
    ir_instruction in = *ir_at(p->from, v);
    ir_value kept[IR_MAX_OPERANDS];
    int count = 0;
    for (int i = 0; i < in.count; i++)
        if (i < fixed || live[fed + (ir_value)(i - fixed)])
            kept[count++] = in.operands[i];
    in.operands = kept;
    in.count = count;
    return pass_emit(p, in, NULL, 0);
}

static void map_live(pass *p, ir_value first, int count, ir_value copy) {
    const bool *live = p->state;
    for (ir_value v = first; v < first + (ir_value)count; v++)
        if (live[v])
            pass_map_named(p, v, copy++);
}

static void prune_control(pass *p, ir_value v) {
    const ir_kernel *k = p->from;
    int carried = ir_carried_count(k, v);
    ir_value parameters = ir_carried(k, v, 0), results = ir_result(k, v, 0);
    ir_value copy = emit_pruned(p, v, ir_at(k, v)->count - carried, parameters);
    if (ir_is(k, v, IR_FOR))
        pass_map_named(p, ir_loop_index(v), ir_loop_index(copy));
    map_live(p, parameters, carried, ir_carried(p->to, copy, 0));
    pass_region(p, v);
    emit_pruned(p, ir_region_end(k, v), ir_is(k, v, IR_WHILE), results);
    if (!ir_is(k, v, IR_FOR)) {
        pass_region(p, ir_second(k, v));
        emit_pruned(p, ir_last_yield(k, v), 0, ir_is(k, v, IR_IF) ? results : parameters);
    }
    map_live(p, results, ir_result_count(k, v), ir_result(p->to, copy, 0));
}

static void prune(pass *p, ir_value v) {
    const bool *live = p->state;
    if (live[v] && ir_has(p->from, v, IR_CONTROL))
        prune_control(p, v);
    else if (live[v] || ir_has(p->from, v, IR_IS_PARAMETER))
        pass_copy(p, v);
}

void pass_dead(pass *p) {
    liveness l = {p->from, PASS_TABLE(p, bool), PASS_TABLE(p, ir_value), 0};
    if (p->to->error)
        return;
    for (ir_value v = 1; v < p->from->count; v++) {
        if (has_effect(p->from, v))
            mark(&l, v);
        // At once, while what it needs is still in the cache.
        while (l.pending_count)
            mark_needs(&l, l.pending[--l.pending_count]);
    }
    pass_kernel(p, prune, l.live);
    pass_remark(p, 0, "instructions kept: %u of %u", p->to->count - 1, p->from->count - 1);
}
