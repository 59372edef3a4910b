// Turns variables into SSA. A variable maps to its current value; one that a region sets becomes a
// result of the if around it, or a value carried by the loop.
#include "passes/pass.h"

// The variables from outside a control op that it sets, with room for a value of each.
typedef struct changed {
    int count;
    ir_value *variables, *values;
} changed;

typedef struct notes {
    ir_value next_set;      // after this instruction, or the kernel's end
    ir_value last_found_in; // of a variable: the control op that it was last listed for
} notes;

static changed find_changed(pass *p, ir_value control) {
    notes *noted = p->state;
    ir_value end = ir_last_yield(p->from, control);
    size_t sets = 0;
    for (ir_value v = noted[control].next_set; v < end; v = noted[v].next_set)
        sets++;
    ir_value *room = ir_allocate(p->to, 2 * sets * sizeof *room);
    changed found = {.variables = room};
    for (ir_value v = noted[control].next_set; room && v < end; v = noted[v].next_set) {
        ir_value variable = ir_operand(p->from, v, 0);
        if (variable < control && noted[variable].last_found_in != control) {
            noted[variable].last_found_in = control;
            room[found.count++] = variable;
        }
    }
    found.values = room ? room + found.count : NULL;
    return found;
}

// Copies an instruction with the variables' current values as further operands.
static ir_value emit_with_values(pass *p, ir_value v, changed c) {
    for (int i = 0; i < c.count; i++)
        c.values[i] = p->map[c.variables[i]];
    return pass_emit(p, *ir_at(p->from, v), c.values, c.count);
}

static void convert_region(pass *p, ir_value region, changed c) {
    pass_region(p, region);
    emit_with_values(p, ir_region_end(p->from, region), c);
}

static ir_value convert_if(pass *p, ir_value v, changed c) {
    ir_value *before = ir_allocate(p->to, (size_t)c.count * sizeof *before);
    ir_value copy = pass_emit(p, *ir_at(p->from, v), NULL, 0);
    for (int i = 0; before && i < c.count; i++)
        before[i] = p->map[c.variables[i]];
    convert_region(p, v, c);
    for (int i = 0; before && i < c.count; i++)
        p->map[c.variables[i]] = before[i];
    convert_region(p, ir_second(p->from, v), c);
    return copy;
}

static ir_value convert_loop(pass *p, ir_value v, changed c) {
    ir_value copy = emit_with_values(p, v, c);
    pass_map_parameters(p, v, copy);
    for (int i = 0; i < c.count; i++)
        p->map[c.variables[i]] = ir_carried(p->to, copy, ir_carried_count(p->from, v) + i);
    convert_region(p, v, c);
    if (ir_is(p->from, v, IR_WHILE))
        convert_region(p, ir_second(p->from, v), c);
    return copy;
}

static void convert_control(pass *p, ir_value v) {
    bool is_if = ir_is(p->from, v, IR_IF);
    if (is_if && ir_is(p->to, pass_operand(p, v, 0), IR_CONSTANT)) {
        pass_copy(p, v);
        return;
    }
    changed c = find_changed(p, v);
    ir_value copy = is_if ? convert_if(p, v, c) : convert_loop(p, v, c);
    pass_map_results(p, v, copy);
    for (int i = 0; i < c.count; i++)
        p->map[c.variables[i]] = pass_if_result(p->to, copy, ir_result_count(p->from, v) + i);
}

static void convert(pass *p, ir_value v) {
    if (ir_is(p->from, v, IR_VAR) || ir_is(p->from, v, IR_GET))
        p->map[v] = pass_operand(p, v, 0);
    else if (ir_is(p->from, v, IR_SET))
        p->map[ir_operand(p->from, v, 0)] = pass_operand(p, v, 1);
    else if (ir_has(p->from, v, IR_CONTROL))
        convert_control(p, v);
    else
        pass_copy(p, v);
}

void pass_variables(pass *p) {
    notes *noted = PASS_TABLE(p, notes);
    int count = 0;
    for (ir_value v = p->from->count - 1, next_set = v + 1; noted && v > 0; v--) {
        noted[v].next_set = next_set;
        next_set = ir_is(p->from, v, IR_SET) ? v : next_set;
        count += ir_is(p->from, v, IR_VAR);
    }
    pass_remark(p, 0, "variables turned into values: %d", count);
    pass_kernel(p, convert, noted);
}
