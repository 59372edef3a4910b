// Bare numbers and constants, and the step from a builder call to an instruction.
#include "frontend/builder.h"

enum { MOST_OPERANDS = 16 };

static wf_value number_of(ir_literal_kind kind, uint64_t bits) {
    return (wf_value){.id = (uint32_t)kind + 1, .bits = bits};
}

static ir_literal literal_of(wf_value number) {
    return (ir_literal){(ir_literal_kind)(number.id - 1), number.bits};
}

wf_value wf_int(int64_t number) {
    return number_of(IR_INT_LITERAL, (uint64_t)number);
}

wf_value wf_uint(uint64_t number) {
    return number_of(number <= INT64_MAX ? IR_INT_LITERAL : IR_UINT_LITERAL, number);
}

wf_value wf_float(double number) {
    return number_of(IR_FLOAT_LITERAL, ir_from_double(WF_F64, number));
}

wf_kernel *wf_kernel_of(wf_value value) {
    return value.kernel;
}

wf_value wf_value_at(wf_value value, const char *file, int line) {
    wf_kernel_at(value.kernel, file, line);
    return value;
}

wf_type wf_type_of(wf_value value) {
    if (is_struct(value))
        return WF_STRUCT;
    return value.kernel ? ir_type(value.kernel->ir, value.id) : WF_VOID;
}

wf_kernel *kernel_among(const wf_value *values, int count) {
    wf_kernel *found = NULL;
    for (int i = 0; values && i < count; i++)
        if (values[i].kernel && (!found || found->finished))
            found = values[i].kernel;
    return found;
}

bool is_given(wf_kernel *k, bool given, const char *name) {
    if (!given)
        wf_kernel_reject(k, "%s is NULL", name);
    return given;
}

// Why `v` cannot be used in `k`, or NULL.
static const char *unusable(const wf_kernel *k, wf_value v) {
    if (is_number(v))
        return NULL;
    if (!v.kernel)
        return "is unset, or was made from bare numbers without a type";
    if (v.kernel == k)
        return NULL;
    // The call may have been meant for either kernel, and neither must go on without it.
    if (!v.kernel->finished)
        wf_kernel_reject(v.kernel, "a value of this kernel meets one of another kernel");
    return "belongs to another kernel";
}

wf_value(wf_constant)(wf_kernel *k, wf_type type, wf_value number) {
    if (!can_build(k))
        return value_in(k, 0);
    if (is_number(number))
        return value_in(k, ir_typed_literal(k->ir, type, literal_of(number)));
    const char *problem = unusable(k, number);
    if (problem)
        return value_in(k, ir_fail(k->ir, "the value %s", problem));
    // A value of the right type passes, so that helpers can take either.
    if (wf_type_of(number) == wf_type_scalar(type) && !is_struct(number))
        return wf_broadcast(number, wf_type_lanes(type));
    if (wf_type_of(number) != type)
        wf_kernel_reject(k, "a number or a value of type %s was expected, not %s",
                         wf_type_name(type), wf_type_name(wf_type_of(number)));
    return number;
}

wf_value(wf_zero)(wf_kernel *k, wf_type type) {
    return wf_constant(k, type, 0);
}

wf_value(wf_lowest)(wf_kernel *k, wf_type type) {
    if (wf_type_scalar(type) == WF_INDEX)
        return wf_not(wf_highest(k, type));
    return build(k, (ir_instruction){.op = IR_CONSTANT, .type = type, .number = ir_lowest(type)},
                 NULL, 0);
}

wf_value(wf_highest)(wf_kernel *k, wf_type type) {
    // An index's width is not known yet, but a cast saturates to it.
    if (wf_type_scalar(type) == WF_INDEX)
        return wf_cast(wf_highest(k, ir_with_scalar(type, WF_F32)), type);
    return build(k, (ir_instruction){.op = IR_CONSTANT, .type = type, .number = ir_highest(type)},
                 NULL, 0);
}

static ir_value resolve(wf_kernel *k, ir_op op, int position, wf_value v) {
    const char *problem = is_struct(v) ? "is a struct" : unusable(k, v);
    if (problem)
        return ir_fail(k->ir, "%s: operand %d %s", ir_ops[op].name, position + 1, problem);
    return is_number(v) ? 0 : v.id;
}

// Floats go first, so that 1 and 2.5 are both f32.
static void type_numbers(ir_kernel *ir, const ir_instruction *in, const wf_value *operands,
                         ir_value *resolved) {
    for (int floats = 1; floats >= 0; floats--)
        for (int i = 0; i < in->count; i++) {
            ir_literal literal = literal_of(operands[i]);
            if (is_number(operands[i]) && (literal.kind == IR_FLOAT_LITERAL) == floats)
                resolved[i] =
                    ir_typed_literal(ir, ir_literal_type(ir, in, i, literal.kind), literal);
        }
}

static void spread_scalars(ir_kernel *ir, const ir_instruction *in, ir_value *operands) {
    int lanes = 1;
    for (int i = 0; i < in->count; i++)
        if (wf_type_lanes(ir_type(ir, operands[i])) > lanes)
            lanes = wf_type_lanes(ir_type(ir, operands[i]));
    for (int i = 0; i < in->count && lanes > 1; i++) {
        char letter = ir_operand_letter(in->op, i);
        bool spreads = letter == 't' ? ir_ops[in->op].traits & IR_LANEWISE
                                     : letter == 'e' && in->op != IR_INSERT;
        wf_type vector = wf_vector(ir_type(ir, operands[i]), lanes);
        if (spreads && vector && ir_in_scope(ir, operands[i]))
            operands[i] = IR_AS(ir, IR_BROADCAST, vector, operands[i]);
    }
}

wf_value build(wf_kernel *k, ir_instruction in, const wf_value *operands, int count) {
    // A lost result is an unset value, which shows where it is used. A lost effect would not.
    if (!k && ir_ops[in.op].traits & (IR_WRITES | IR_EFFECT | IR_CONTROL))
        wf_kernel_reject(NULL, "%s: its kernel is NULL, or its operands are unset or bare numbers",
                         ir_ops[in.op].name);
    if (!k || !can_build(k) || !is_given(k, operands || !count, "the array of values"))
        return value_in(k, 0);
    if (count < 0 || count > MOST_OPERANDS)
        return value_in(k, ir_fail(k->ir, "%s takes up to %d values, not %d", ir_ops[in.op].name,
                                   MOST_OPERANDS, count));
    ir_value resolved[MOST_OPERANDS] = {0};
    in.operands = resolved;
    in.count = count;
    for (int i = 0; i < count; i++)
        resolved[i] = resolve(k, in.op, i, operands[i]);
    type_numbers(k->ir, &in, operands, resolved);
    spread_scalars(k->ir, &in, resolved);
    if (count && ir_operand_letter(in.op, 0) == 'm')
        in.flags |= (unsigned)operands[0].bits & ir_ops[in.op].attributes;
    return value_in(k, ir_emit(k->ir, in));
}

// Bare numbers compute as i64, or as f64 if any is a float, or as bool if all are.
static wf_value compute_on_numbers(ir_op op, const wf_value *operands, int count) {
    const ir_op_info *info = &ir_ops[op];
    wf_type type = WF_BOOL;
    for (int i = 0; i < count; i++) {
        if (!is_number(operands[i]))
            return (wf_value){0};
        ir_literal_kind kind = literal_of(operands[i]).kind;
        if (kind == IR_FLOAT_LITERAL || info->accepts == IR_FLOAT)
            type = WF_F64;
        else if (kind != IR_BOOL_LITERAL && type == WF_BOOL)
            type = WF_I64;
    }
    if (op == IR_SELECT)
        return operands[operands[0].bits ? 1 : 2];
    uint64_t bits[3] = {0};
    bool sound = !(info->traits & IR_BY_WIDTH) && info->accepts & ir_scalar(type)->kind;
    for (int i = 0; i < count && sound; i++)
        sound = ir_fit_literal(type, literal_of(operands[i]), &bits[i]);
    if (!sound)
        return (wf_value){0};
    wf_type result = info->result == IR_GIVES_BOOLS ? WF_BOOL : type;
    return number_of(result == WF_BOOL  ? IR_BOOL_LITERAL
                     : result == WF_F64 ? IR_FLOAT_LITERAL
                                        : IR_INT_LITERAL,
                     ir_evaluate(op, result, type, bits));
}

wf_value build_op(ir_op op, const wf_value *operands, int count) {
    wf_kernel *k = kernel_among(operands, count);
    return k || !(ir_ops[op].traits & IR_LANEWISE)
               ? build(k, (ir_instruction){.op = op}, operands, count)
               : compute_on_numbers(op, operands, count);
}
