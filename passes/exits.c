// Turns break, continue and return into flags, so that every region again runs to its end. What
// follows an exit is wrapped in an if, and a loop that can be left early becomes a while.
#include "passes/pass.h"

enum { MAY_EXIT = 1, MAY_SKIP = 2, MAY_STOP = 4 };
// Nested guards are the quickest to run and tell the bounds pass most, but nesting has a limit.
// Past this depth each statement gets a guard of its own.
enum { DEEPEST_GUARD = 32 };

// A loop, or the kernel's body.
typedef struct scope {
    struct scope *outer;
    ir_value running; // variable: this turn has met no exit
    ir_value looping; // variable: the loop may take another turn
} scope;

typedef struct exits {
    unsigned char *marks;
    scope *innermost;
} exits;

static void mark_around(const ir_kernel *k, unsigned char *marks, ir_value exit) {
    for (ir_value v = exit; v; v = ir_control_of(k, ir_at(k, v)->region)) {
        if (v != exit && !ir_is(k, v, IR_IF)) {
            marks[v] |= ir_is(k, exit, IR_CONTINUE) ? MAY_SKIP : MAY_SKIP | MAY_STOP;
            if (!ir_is(k, exit, IR_RETURN))
                return;
        }
        marks[v] |= MAY_EXIT;
    }
    marks[0] |= MAY_SKIP;
}

static ir_value new_flag(pass *p, bool needed) {
    return needed ? IR_OP(p->to, IR_VAR, ir_int(p->to, WF_BOOL, 1)) : 0;
}

static void take_exit(pass *p, ir_op op) {
    ir_value no = ir_int(p->to, WF_BOOL, 0);
    for (scope *s = ((exits *)p->state)->innermost; s; s = op == IR_RETURN ? s->outer : NULL) {
        IR_OP(p->to, IR_SET, s->running, no);
        if (s->looping && op != IR_CONTINUE)
            IR_OP(p->to, IR_SET, s->looping, no);
    }
}

static void rewrite(pass *p, ir_value v);

// Closes the ifs that guard the rest of a region. Once an exit is taken nothing reads what the
// region yields, so their other arms yield zeros.
static void close_guards(pass *p, int guards, ir_value *values, int count) {
    for (; guards > 0; guards--) {
        ir_value guard = p->to->region;
        ir_yield(p->to, values, count);
        for (int i = 0; i < count; i++)
            values[i] = ir_constant(p->to, ir_type(p->to, values[i]), 0);
        ir_yield(p->to, values, count);
        for (int i = 0; i < count; i++)
            values[i] = ir_result(p->to, guard, i);
    }
}

static void open_guard(pass *p) {
    IR_OP(p->to, IR_IF, IR_OP(p->to, IR_GET, ((exits *)p->state)->innermost->running));
}

static void rewrite_under_own_guard(pass *p, ir_value v) {
    const ir_kernel *k = p->from;
    ir_value first = ir_has(k, v, IR_CONTROL) ? ir_result(k, v, 0) : v;
    int count = ir_has(k, v, IR_CONTROL) ? ir_result_count(k, v) : ir_type(k, v) != WF_VOID;
    bool matters = ir_has(k, v, IR_CONTROL | IR_EFFECT | IR_READS | IR_WRITES | IR_CONVERGENT);
    if (matters)
        open_guard(p);
    rewrite(p, v);
    close_guards(p, matters, &p->map[first], count);
}

// Rewrites a region's statements, and returns what it yields.
static ir_value *rewrite_region(pass *p, ir_value region) {
    const exits *e = p->state;
    int guards = 0;
    bool may_have_left = false;
    IR_EACH(v, p->from, region) {
        if (may_have_left && p->to->depth < DEEPEST_GUARD) {
            open_guard(p);
            guards++;
            may_have_left = false;
        }
        pass_arrive(p, v);
        (may_have_left ? rewrite_under_own_guard : rewrite)(p, v);
        may_have_left |= e->marks[v] & MAY_EXIT;
    }
    ir_value yield = ir_region_end(p->from, region);
    int count = ir_at(p->from, yield)->count;
    ir_value *values = ir_allocate(p->to, (size_t)count * sizeof *values);
    for (int i = 0; values && i < count; i++)
        values[i] = pass_operand(p, yield, i);
    close_guards(p, values ? guards : 0, values, count);
    return values;
}

static void rewrite_if(pass *p, ir_value v) {
    ir_value copy = pass_emit(p, *ir_at(p->from, v), NULL, 0);
    int count = ir_result_count(p->from, v);
    ir_yield(p->to, rewrite_region(p, v), count);
    ir_yield(p->to, rewrite_region(p, ir_second(p->from, v)), count);
    pass_map_results(p, v, copy);
}

static void rewrite_body(pass *p, ir_value region, ir_value looping) {
    exits *e = p->state;
    scope own = {e->innermost, new_flag(p, e->marks[ir_control_of(p->from, region)]), looping};
    e->innermost = &own;
    rewrite_region(p, region);
    e->innermost = own.outer;
}

// The condition must not run again after a break, so it moves into the body.
static void rewrite_while(pass *p, ir_value v, ir_value looping) {
    ir_kernel *k = p->to;
    ir_value condition_end = ir_second(p->from, v);
    if (ir_result_count(p->from, v))
        ir_fail(k, "an exit leaves a while that gives values; use variables there");
    ir_nullary(k, IR_WHILE, 0);
    IR_OP(k, IR_YIELD, IR_OP(k, IR_GET, looping));
    pass_region(p, v);
    IR_OP(k, IR_SET, looping, pass_operand(p, condition_end, 0));
    IR_OP(k, IR_IF, pass_operand(p, condition_end, 0));
    rewrite_body(p, condition_end, looping);
    ir_end_if(k);
    ir_yield(k, NULL, 0);
}

static void rewrite_for_as_while(pass *p, ir_value v, ir_value looping) {
    ir_kernel *k = p->to;
    ir_value end = pass_operand(p, v, 1), step = pass_operand(p, v, 2);
    ir_value index = ir_carried(k, IR_OP(k, IR_WHILE, pass_operand(p, v, 0)), 0);
    ir_value in_range = IR_OP(k, IR_AND, IR_OP(k, IR_LT, index, end), ir_op_int(k, IR_GT, step, 0));
    IR_OP(k, IR_YIELD, IR_OP(k, IR_AND, in_range, IR_OP(k, IR_GET, looping)));
    p->map[ir_loop_index(v)] = index;
    rewrite_body(p, v, looping);
    bool may_wrap = !(ir_at(p->from, v)->flags & IR_NO_WRAP) && !ir_is_constant(k, step, 1);
    IR_OP(k, IR_YIELD, IR_OP(k, may_wrap ? IR_ADD_SATURATING : IR_ADD, index, step));
}

static void rewrite_for(pass *p, ir_value v, ir_value looping) {
    const ir_instruction *in = ir_at(p->from, v);
    bool unrolls_fully = in->flags & IR_UNROLL && !in->number;
    if (looping && !unrolls_fully) {
        if (in->flags & (IR_UNROLL | IR_VECTORIZE))
            pass_remark(p, v, "this loop can be left early, so it loses its marks");
        rewrite_for_as_while(p, v, looping);
        return;
    }
    pass_map_parameters(p, v, pass_emit(p, *in, NULL, 0));
    IR_OP(p->to, IR_IF, looping ? IR_OP(p->to, IR_GET, looping) : ir_int(p->to, WF_BOOL, 1));
    rewrite_body(p, v, looping);
    ir_end_if(p->to);
    ir_yield(p->to, NULL, 0);
}

static void rewrite(pass *p, ir_value v) {
    unsigned marks = ((exits *)p->state)->marks[v];
    ir_op op = ir_at(p->from, v)->op;
    if (p->to->error)
        return;
    if (!marks)
        pass_copy(p, v);
    else if (op == IR_IF)
        rewrite_if(p, v);
    else if (op == IR_FOR)
        rewrite_for(p, v, new_flag(p, marks & MAY_STOP));
    else if (op == IR_WHILE)
        rewrite_while(p, v, new_flag(p, true));
    else
        take_exit(p, op);
}

void pass_exits(pass *p) {
    exits e = {.marks = PASS_TABLE(p, unsigned char)};
    if (!e.marks)
        return;
    int count = 0;
    for (ir_value v = 0; (v = ir_find(p->from, v + 1, p->from->count, IR_EXITS)); count++)
        mark_around(p->from, e.marks, v);
    pass_remark(p, 0, "exits turned into flags: %d", count);
    p->state = &e;
    p->visit = rewrite;
    pass_parameters(p);
    rewrite_body(p, 0, 0);
}
