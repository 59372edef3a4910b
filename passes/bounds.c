// Guards each access that ranges.c cannot prove safe, and marks them all as unchecked.
//
// A guard that fails only notes the index in a variable, and the thread reports it when it ends.
// That keeps guards so short that they become predicated instructions, and loads still overlap.
#include "passes/ranges.h"

// Stands for the accesses to one array with one type of element and one type of index.
typedef struct watch {
    ir_value access; // the first of them
    ir_value missed, index;
    struct watch *same_root;
} watch;

typedef struct bounds {
    const bool *proved;
    watch **of_root, **of_access;
} bounds;

static wf_type operand_type(const ir_kernel *k, ir_value access, int position) {
    return ir_type(k, ir_operand(k, access, position));
}

static watch *find_watch(pass *p, const bounds *b, ir_value access) {
    const ir_kernel *k = p->from;
    watch **list = &b->of_root[ir_root(k, ir_operand(k, access, 0))];
    for (watch *w = *list; w; w = w->same_root)
        if (operand_type(k, w->access, 0) == operand_type(k, access, 0) &&
            operand_type(k, w->access, 1) == operand_type(k, access, 1))
            return w;
    watch *w = ir_allocate(p->to, sizeof *w);
    if (!w)
        return NULL;
    *w = (watch){.access = access, .same_root = *list};
    w->missed = IR_OP(p->to, IR_VAR, ir_int(p->to, WF_BOOL, 0));
    w->index = IR_OP(p->to, IR_VAR, ir_int(p->to, operand_type(k, access, 1), 0));
    return *list = w;
}

static ir_value emit_unchecked(pass *p, ir_value access) {
    ir_instruction in = *ir_at(p->from, access);
    in.flags |= IR_UNCHECKED;
    return pass_emit(p, in, NULL, 0);
}

static ir_value emit_guarded(pass *p, ir_value access, const watch *w) {
    ir_kernel *k = p->to;
    wf_type type = ir_type(p->from, access);
    ir_value index = pass_operand(p, access, 1);
    ir_value guard = IR_OP(k, IR_IF, ir_in_range(k, pass_operand(p, access, 0), index, 1));
    ir_value result = emit_unchecked(p, access);
    ir_yield(k, &result, type != WF_VOID);
    IR_OP(k, IR_SET, w->missed, ir_int(k, WF_BOOL, 1));
    IR_OP(k, IR_SET, w->index, index);
    result = type ? ir_constant(k, type, 0) : 0;
    ir_yield(k, &result, type != WF_VOID);
    return ir_result(k, guard, 0);
}

static void guard(pass *p, ir_value v) {
    const watch *w = ((const bounds *)p->state)->of_access[v];
    if (ir_is_checked(p->from, v))
        p->map[v] = w ? emit_guarded(p, v, w) : emit_unchecked(p, v);
    else
        pass_copy(p, v);
}

// The array itself may be out of scope by now.
static ir_value length_of(pass *p, ir_value memory) {
    ir_value root = ir_root(p->from, memory);
    if (!ir_has(p->from, root, IR_IS_PARAMETER))
        return ir_constant(p->to, p->to->settings.index, ir_fixed_length(p->from, memory));
    return IR_OP(p->to, IR_LEN,
                 IR_AS(p->to, IR_REINTERPRET, ir_type(p->from, memory), p->map[root]));
}

static void report(pass *p, const watch *w) {
    ir_kernel *k = p->to;
    ir_value memory = ir_operand(p->from, w->access, 0);
    char format[IR_MAX_TEXT];
    snprintf(format, sizeof format, IR_BAD_INDEX, ir_at(p->from, ir_root(p->from, memory))->text);
    k->place = ir_at(p->from, w->access)->place;
    IR_OP(k, IR_IF, IR_OP(k, IR_GET, w->missed));
    ir_value index = IR_OP(k, IR_GET, w->index);
    ir_emit(k, (ir_instruction){
                   .op = IR_FAIL, .text = format, IR_OPERANDS(index, length_of(p, memory))});
    ir_end_if(k);
}

void pass_bounds(pass *p) {
    const ir_kernel *k = p->from;
    bounds b = {prove_accesses(p), PASS_TABLE(p, watch *), PASS_TABLE(p, watch *)};
    pass_parameters(p);
    if (k->settings.unchecked)
        pass_remark(p, 0, "the kernel is unchecked");
    for (ir_value v = 1; v < k->count && !p->to->error; v++) {
        if (!ir_is_checked(k, v))
            continue;
        b.of_access[v] = b.proved[v] ? NULL : find_watch(p, &b, v);
        pass_remark(p, v, "%s on '%s' is %s", ir_ops[ir_at(k, v)->op].name,
                    ir_at(k, ir_root(k, ir_operand(k, v, 0)))->text,
                    b.proved[v] ? "proved to be in range" : "guarded");
    }
    p->visit = guard;
    p->state = &b;
    pass_region(p, 0);
    for (ir_value v = 1; v < k->count && !p->to->error; v++)
        if (b.of_access[v] && b.of_access[v]->access == v)
            report(p, b.of_access[v]);
}
