// Turns integer division by a value given at launch into a multiply and shifts. The host works out
// the multiplier (ir/evaluate.c), and passes it as a hidden argument.
#include "passes/pass.h"

typedef struct divisor {
    ir_value value, magic, shift;
} divisor;

static ir_value divide_unsigned(ir_kernel *k, ir_value n, divisor d) {
    wf_type type = ir_type(k, n);
    ir_value high = IR_OP(k, IR_MUL_HIGH, n, d.magic), rest = IR_OP(k, IR_SUB, n, high);
    ir_value half = IR_OP(k, IR_SHR, rest, ir_cast(k, ir_op_int(k, IR_GT, d.value, 1), type));
    ir_value quotient = IR_OP(k, IR_SHR, IR_OP(k, IR_ADD, high, half), d.shift);
    return IR_OP(k, IR_SELECT, ir_op_int(k, IR_EQ, d.value, 0), ir_int(k, type, 0), quotient);
}

static ir_value divide_signed(ir_kernel *k, ir_value n, divisor d) {
    ir_value sum = IR_OP(k, IR_ADD, IR_OP(k, IR_MUL_HIGH, n, d.magic), n);
    ir_value floor = IR_OP(k, IR_SHR, sum, d.shift);
    ir_value quotient =
        IR_OP(k, IR_SUB, floor, ir_op_int(k, IR_SHR, n, ir_scalar(ir_type(k, n))->bits - 1));
    return IR_OP(k, IR_MUL, quotient, ir_op_int(k, IR_MIN, ir_op_int(k, IR_MAX, d.value, -1), 1));
}

static void divide(pass *p, ir_value v) {
    ir_kernel *k = p->to;
    const ir_instruction *in = ir_at(p->from, v);
    bool divides = (in->op == IR_DIV || in->op == IR_REM) && wf_type_is_integer(in->type);
    divisor d = {.value = divides ? pass_operand(p, v, 1) : 0};
    ir_value scalar = ir_is(k, d.value, IR_BROADCAST) ? ir_operand(k, d.value, 0) : d.value;
    if (!ir_is_known_at_launch(k, scalar)) {
        pass_copy(p, v);
        return;
    }
    pass_remark(p, v, "%s by a value given at launch became a multiply", ir_ops[in->op].name);
    // The mask tells LLVM that the shift is never over-wide.
    ir_value shift =
        ir_op_int(k, IR_AND, IR_OP(k, IR_DIVISOR_SHIFT, scalar), ir_scalar(in->type)->bits - 1);
    d.shift = IR_AS(k, IR_BROADCAST, in->type, shift);
    d.magic = IR_AS(k, IR_BROADCAST, in->type, IR_OP(k, IR_DIVISOR_MAGIC, scalar));
    ir_value n = pass_operand(p, v, 0);
    ir_value quotient = (wf_type_is_signed(in->type) ? divide_signed : divide_unsigned)(k, n, d);
    p->map[v] =
        in->op == IR_DIV ? quotient : IR_OP(k, IR_SUB, n, IR_OP(k, IR_MUL, quotient, d.value));
}

void pass_division(pass *p) {
    pass_kernel(p, divide, NULL);
}
