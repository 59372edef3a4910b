// Copying a kernel unchanged, in the pieces that passes put together their own way.
#include "passes/pass.h"

#include <stdarg.h>
#include <string.h>

ir_value pass_value(pass *p, ir_value v) {
    if (!p->map[v] && ir_has(p->from, v, IR_GLOBAL))
        p->map[v] = pass_emit(p, *ir_at(p->from, v), NULL, 0);
    return p->map[v];
}

ir_value pass_operand(pass *p, ir_value v, int position) {
    return pass_value(p, ir_operand(p->from, v, position));
}

static bool is_no_step(const ir_instruction *step) {
    return step->op == IR_CONSTANT && !ir_trip_count(step->type, 0, 1, step->number);
}

ir_value pass_emit(pass *p, ir_instruction in, const ir_value *extra, int extra_count) {
    ir_value operands[IR_MAX_OPERANDS];
    if (in.count + extra_count > IR_MAX_OPERANDS)
        return ir_fail(p->to, "a block changes more than %d variables", IR_MAX_OPERANDS - 3);
    for (int i = 0; i < in.count; i++)
        operands[i] = pass_value(p, in.operands[i]);
    for (int i = 0; i < extra_count; i++)
        operands[in.count++] = extra[i];
    in.operands = operands;
    // A step that has folded to 0 or less means no turns, which text says in another way.
    if (in.op == IR_FOR && in.count > 2 && is_no_step(ir_at(p->to, operands[2]))) {
        operands[1] = operands[0];
        operands[2] = ir_int(p->to, ir_type(p->to, operands[0]), 1);
    }
    if (wf_type_scalar(in.type) == WF_INDEX)
        in.type = ir_with_scalar(in.type, p->to->settings.index);
    if (in.op == IR_CONSTANT)
        in.number = ir_truncate(in.type, in.number);
    return ir_emit(p->to, in);
}

void pass_yield(pass *p, ir_value region) {
    pass_emit(p, *ir_at(p->from, ir_region_end(p->from, region)), NULL, 0);
}

void pass_map_named(pass *p, ir_value v, ir_value copy) {
    const char *name = ir_at(p->from, v)->text;
    bool is_new = ir_is(p->to, copy, ir_at(p->from, v)->op) && !ir_at(p->to, copy)->text;
    if (name && is_new && !p->to->error)
        p->to->instructions[copy].text = ir_keep_text(p->to, name, strlen(name));
    p->map[v] = copy;
}

void pass_map_parameters(pass *p, ir_value control, ir_value copy) {
    for (ir_value i = 1; ir_is(p->from, control + i, IR_PARAMETER); i++)
        pass_map_named(p, control + i, copy + i);
}

ir_value pass_if_result(ir_kernel *k, ir_value control, int position) {
    ir_value result = ir_result(k, control, position);
    if (!ir_is(k, control, IR_IF) || k->error)
        return result;
    ir_value a = ir_operand(k, ir_second(k, control), position);
    ir_value b = ir_operand(k, ir_last_yield(k, control), position);
    return ir_in_scope(k, a) && ir_in_scope(k, b)
               ? IR_OP(k, IR_SELECT, ir_operand(k, control, 0), a, b)
               : result;
}

void pass_map_results(pass *p, ir_value control, ir_value copy) {
    for (int i = 0; i < ir_result_count(p->from, control); i++)
        pass_map_named(p, ir_result(p->from, control, i), pass_if_result(p->to, copy, i));
}

void pass_map_row(pass *p, ir_value first, const ir_value *sources, int count) {
    ir_value values[IR_MAX_OPERANDS];
    for (int i = 0; i < count; i++)
        values[i] = pass_value(p, sources[i]);
    memcpy(&p->map[first], values, (size_t)count * sizeof *values);
}

static void inline_arm(pass *p, ir_value control, bool first) {
    ir_value region = first ? control : ir_second(p->from, control);
    const ir_instruction *yield = ir_at(p->from, ir_region_end(p->from, region));
    pass_region(p, region);
    pass_map_row(p, ir_result(p->from, control, 0), yield->operands, yield->count);
}

void pass_copy(pass *p, ir_value v) {
    const ir_kernel *from = p->from;
    if (ir_is(from, v, IR_IF) && ir_is(p->to, pass_operand(p, v, 0), IR_CONSTANT)) {
        inline_arm(p, v, ir_is_constant(p->to, pass_operand(p, v, 0), 1));
        return;
    }
    ir_value copy = p->map[v] = pass_emit(p, *ir_at(from, v), NULL, 0);
    if (!ir_has(from, v, IR_CONTROL))
        return;
    pass_map_parameters(p, v, copy);
    pass_region(p, v);
    pass_yield(p, v);
    if (!ir_is(from, v, IR_FOR)) {
        pass_region(p, ir_second(from, v));
        pass_yield(p, ir_second(from, v));
    }
    pass_map_results(p, v, copy);
}

// A long kernel outgrows the cache, and the processor cannot foresee a constant's slot in the hash
// set, nor an operand from far back.
static void prefetch_for(const pass *p, const ir_instruction *in) {
    if (in->op == IR_CONSTANT)
        ir_expect_constant(p->to, in);
    for (int i = 0; i < in->count; i++) {
        const ir_instruction *operand = ir_at(p->to, p->map[in->operands[i]]);
        __builtin_prefetch(&operand->op);
        __builtin_prefetch(&operand->region);
    }
}

void pass_arrive(pass *p, ir_value v) {
    enum { LOOK_AHEAD = 16 };
    p->to->place = ir_at(p->from, v)->place;
    while (p->ahead < v + LOOK_AHEAD)
        prefetch_for(p, ir_at(p->from, p->ahead++));
}

static void visit(pass *p, ir_value v) {
    pass_arrive(p, v);
    if (!p->to->error)
        p->visit(p, v);
}

void pass_region(pass *p, ir_value region) {
    IR_EACH(v, p->from, region)
        visit(p, v);
}

void pass_parameters(pass *p) {
    for (int i = 0; i < p->from->parameter_count; i++)
        visit(p, p->from->parameters[i]);
}

void pass_kernel(pass *p, pass_visitor *visitor, void *state) {
    p->visit = visitor;
    p->state = state;
    pass_parameters(p);
    pass_region(p, 0);
}

void pass_remark(pass *p, ir_value v, const char *format, ...) {
    FILE *out = p->options->remarks;
    if (!out)
        return;
    // Only the line is given: a file's name could end the comment.
    fputs("// ", out);
    if (ir_at(p->from, v)->place.line)
        fprintf(out, "line %d: ", ir_at(p->from, v)->place.line);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    fputc('\n', out);
}
