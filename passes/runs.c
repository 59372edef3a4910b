#include "passes/runs.h"

enum { MOST_RECOMPUTED = 48 };

static bool is_uniform(const threads *t, ir_value v) {
    return t->facts[v].cost && !t->facts[v].per_thread;
}

bool is_uniform_control(const threads *t, ir_value v) {
    const ir_kernel *k = t->p->from;
    bool uniform = !ir_is(k, v, IR_WHILE);
    for (int i = 0; i < ir_at(k, v)->count - ir_carried_count(k, v); i++)
        uniform &= is_uniform(t, ir_operand(k, v, i));
    return uniform;
}

static int cost_of(const threads *t, ir_value v) {
    const ir_kernel *k = t->p->from;
    if (ir_is(k, v, IR_PARAMETER)) {
        ir_value loop = ir_owner(k, v);
        return v == ir_loop_index(loop) && t->facts[loop].holds_cut && is_uniform_control(t, loop);
    }
    int cost = ir_has(k, v, IR_APPROXIMATE) ? MOST_RECOMPUTED / 2 : 1;
    for (int i = 0; i < ir_at(k, v)->count; i++) {
        const value_facts *operand = &t->facts[ir_operand(k, v, i)];
        cost += operand->cost ? operand->cost : MOST_RECOMPUTED;
        t->facts[v].per_thread |= operand->per_thread;
    }
    t->facts[v].per_thread |= ir_has(k, v, IR_PER_THREAD);
    return ir_has(k, v, IR_PURE | IR_GLOBAL) && cost <= MOST_RECOMPUTED ? cost : 0;
}

uint32_t find_cuts(const threads *t) {
    const ir_kernel *k = t->p->from;
    for (ir_value cut = 0; (cut = ir_find(k, cut + 1, k->count, IR_CONVERGENT));)
        for (ir_value v = cut; v && !t->facts[v].holds_cut;
             v = ir_control_of(k, ir_at(k, v)->region))
            t->facts[v].holds_cut = true;
    for (ir_value v = 1; v < k->count; v++) {
        const ir_instruction *in = ir_at(k, v);
        bool cuts = t->facts[in->op == IR_YIELD ? ir_control_of(k, in->region) : v].holds_cut;
        t->facts[v + 1].cuts_before = t->facts[v].cuts_before + cuts;
        t->facts[v].cost = cost_of(t, v);
        // Control reads its operands after the cut, as a shuffle does its lane.
        for (int i = 0; i < in->count; i++)
            t->facts[in->operands[i]].last_use =
                v + (cuts && (ir_has(k, v, IR_CONTROL) || (in->op == IR_SHUFFLE && i == 1)));
    }
    return t->facts[k->count].cuts_before;
}

static bool outlives_run(const threads *t, ir_value v) {
    return t->facts[t->facts[v].last_use].cuts_before > t->facts[v + 1].cuts_before;
}

ir_value index_of(const threads *t, int64_t number) {
    return ir_int(t->p->to, t->p->to->settings.index, number);
}

ir_value new_slots(const threads *t, const char *name, wf_type type, uint64_t each) {
    uint64_t length = each * (uint64_t)ir_block_threads(t->p->to);
    return ir_emit(t->p->to,
                   (ir_instruction){.op = IR_SHARED, .type = type, .text = name, .number = length});
}

ir_value slots_of(const threads *t, ir_value v) {
    const ir_instruction *in = ir_at(t->p->from, v);
    if (!t->facts[v].slots)
        t->facts[v].slots = new_slots(t, "kept", in->type, in->op == IR_PRIVATE ? in->number : 1);
    return t->facts[v].slots;
}

ir_value load_slot(const threads *t, ir_value slots, ir_value index) {
    return IR_FLAGGED(t->p->to, IR_LOAD, IR_UNCHECKED, slots, index);
}

void store_slot(const threads *t, ir_value slots, ir_value index, ir_value value) {
    IR_FLAGGED(t->p->to, IR_STORE, IR_UNCHECKED, slots, index, value);
}

ir_value loop_over_threads(const threads *t) {
    return ir_count_up(t->p->to, index_of(t, 0), index_of(t, ir_block_threads(t->p->to)));
}

void begin_run(threads *t) {
    if (t->thread)
        return;
    t->run++;
    t->thread = loop_over_threads(t);
    if (t->mask)
        IR_OP(t->p->to, IR_IF, load_slot(t, t->mask, t->thread));
}

void end_run(threads *t) {
    t->run++;
    if (t->thread && t->mask)
        ir_end_if(t->p->to);
    if (t->thread)
        ir_yield(t->p->to, NULL, 0);
    t->thread = 0;
}

static ir_value thread_id(const threads *t, uint64_t axis) {
    ir_kernel *k = t->p->to;
    const int *block = k->settings.block;
    int inner = (axis > 0 ? block[0] : 1) * (axis > 1 ? block[1] : 1);
    ir_value id = ir_op_int(k, IR_DIV, t->thread, inner);
    return inner * block[axis] == ir_block_threads(k) ? id : ir_op_int(k, IR_REM, id, block[axis]);
}

static ir_value private_index(const threads *t, ir_value array, ir_value index) {
    ir_kernel *k = t->p->to;
    ir_value first = ir_op_int(k, IR_MUL, t->thread, (int64_t)ir_at(t->p->from, array)->number);
    return IR_OP(k, IR_ADD, first, ir_cast(k, index, k->settings.index));
}

static void copy_private(threads *t, ir_value v) {
    pass *p = t->p;
    ir_instruction in = *ir_at(p->from, v);
    if (in.op == IR_PRIVATE) {
        ir_value index = ir_count_up(p->to, index_of(t, 0), index_of(t, (int64_t)in.number));
        store_slot(t, slots_of(t, v), private_index(t, v, index), ir_constant(p->to, in.type, 0));
        ir_yield(p->to, NULL, 0);
        return;
    }
    ir_value array = in.operands[0], index = private_index(t, array, pass_operand(p, v, 1));
    if (in.op == IR_LOAD)
        p->map[v] = load_slot(t, slots_of(t, array), index);
    else
        store_slot(t, slots_of(t, array), index, pass_operand(p, v, 2));
}

void copy_for_thread(pass *p, ir_value v) {
    threads *t = p->state;
    const ir_instruction *in = ir_at(p->from, v);
    ir_value cell = in->op == IR_VAR || in->op == IR_PRIVATE ? v : ir_operand(p->from, v, 0);
    bool in_slots = outlives_run(t, cell);
    if (in_slots && ir_is(p->from, cell, IR_PRIVATE)) {
        copy_private(t, v);
    } else if (in_slots && in->op == IR_GET) {
        p->map[v] = load_slot(t, slots_of(t, cell), t->thread);
    } else if (in_slots && ir_is(p->from, cell, IR_VAR)) {
        store_slot(t, slots_of(t, cell), t->thread, pass_operand(p, v, in->count - 1));
    } else if (in->op == IR_THREAD_RANK || in->op == IR_THREAD_ID) {
        p->map[v] = in->op == IR_THREAD_RANK ? t->thread : thread_id(t, in->number);
    } else if (in->op == IR_GLOBAL_ID) {
        ir_value block = ir_nullary(p->to, IR_BLOCK_ID, (int)in->number);
        ir_value first = ir_op_int(p->to, IR_MUL, block, p->to->settings.block[in->number]);
        p->map[v] = IR_FLAGGED(p->to, IR_ADD, IR_NO_WRAP, first, thread_id(t, in->number));
    } else {
        pass_copy(p, v);
    }
}

ir_value fetch_value(threads *t, ir_value v) {
    const ir_instruction *in = ir_at(t->p->from, v);
    value_facts *own = &t->facts[v];
    bool stays = ir_has(t->p->from, v, IR_GLOBAL) || in->op == IR_VAR || in->op == IR_PRIVATE ||
                 (in->op == IR_PARAMETER && own->cost);
    if (stays || own->mapped_in == t->run)
        return pass_value(t->p, v);
    own->mapped_in = t->run;
    if (!own->cost)
        return t->p->map[v] = load_slot(t, slots_of(t, v), t->thread);
    for (int i = 0; i < in->count; i++)
        fetch_value(t, in->operands[i]);
    copy_for_thread(t->p, v);
    return t->p->map[v];
}

void keep_value(threads *t, ir_value v) {
    t->facts[v].mapped_in = t->run;
    if (outlives_run(t, v) && !ir_is(t->p->from, v, IR_VAR) && !ir_is(t->p->from, v, IR_PRIVATE))
        store_slot(t, slots_of(t, v), t->thread, t->p->map[v]);
}

void add_to_run(threads *t, ir_value statement) {
    const ir_kernel *k = t->p->from;
    begin_run(t);
    for (ir_value v = statement; v < ir_after(k, statement); v++)
        for (int i = 0; i < ir_at(k, v)->count; i++)
            if (ir_operand(k, v, i) < statement)
                fetch_value(t, ir_operand(k, v, i));
    copy_for_thread(t->p, statement);
    bool is_control = ir_has(k, statement, IR_CONTROL);
    for (ir_value v = is_control ? ir_result(k, statement, 0) : statement;
         v < ir_after(k, statement); v++)
        keep_value(t, v);
}
