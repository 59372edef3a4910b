#include "passes/intervals.h"

enum { DEEPEST_CONDITION = 6 };

range whole_type(wf_type type) {
    return (range){ir_to_int(type, ir_lowest(type)), ir_highest(type)};
}

range exactly(wf_type type, uint64_t bits) {
    wide number = ir_scalar(type)->kind == IR_SIGNED ? (wide)ir_to_int(type, bits) : bits;
    return (range){number, number};
}

static range either(range a, range b) {
    return (range){lesser(a.low, b.low), greater(a.high, b.high)};
}

static range scaled(range a, wide factor) {
    return factor < 0 ? (range){a.high * factor, a.low * factor}
                      : (range){a.low * factor, a.high * factor};
}

static range up_to_all_ones(wide highest) {
    wide ones = 0;
    while (ones < highest)
        ones = 2 * ones + 1;
    return (range){0, ones};
}

range range_of_op(ir_op op, range a, range b, range unknown) {
    const range small = {INT64_MIN, INT64_MAX};
    bool natural = a.low >= 0 && b.low >= 0, shifts = natural && b.high < 32;
    switch (op) {
    case IR_ADD: return (range){a.low + b.low, a.high + b.high};
    case IR_SUB: return (range){a.low - b.high, a.high - b.low};
    case IR_MUL:
        return within(a, small) && within(b, small) ? either(scaled(a, b.low), scaled(a, b.high))
                                                    : unknown;
    case IR_DIV:
        return natural ? (range){b.low ? a.low / b.high : 0, a.high / greater(b.low, 1)} : unknown;
    case IR_REM: return natural ? (range){0, b.low ? lesser(a.high, b.high - 1) : a.high} : unknown;
    case IR_MIN: return (range){lesser(a.low, b.low), lesser(a.high, b.high)};
    case IR_MAX: return (range){greater(a.low, b.low), greater(a.high, b.high)};
    case IR_SHL: return shifts ? (range){a.low << b.low, a.high << b.high} : unknown;
    case IR_SHR: return shifts ? (range){a.low >> b.high, a.high >> b.low} : unknown;
    case IR_AND: return b.low < 0 ? unknown : (range){0, natural ? lesser(a.high, b.high) : b.high};
    case IR_OR:
    case IR_XOR: return natural ? up_to_all_ones(greater(a.high, b.high)) : unknown;
    case IR_SELECT: return either(a, b);
    case IR_CAST:
    case IR_BROADCAST: return a;
    case IR_EXTRACT: return either(a, (range){0, 0});
    default: return unknown;
    }
}

int first_ranged_operand(const ir_kernel *k, ir_value v) {
    int first = ir_is(k, v, IR_SELECT);
    wf_type from = ir_type(k, ir_operand(k, v, first));
    bool computes =
        ir_has(k, v, IR_LANEWISE) || ir_is(k, v, IR_BROADCAST) || ir_is(k, v, IR_EXTRACT);
    return computes && wf_type_is_integer(ir_type(k, v)) && !wf_type_is_float(from) ? first : -1;
}

static void list(const ir_kernel *k, ir_value condition, bool holds, order_listener *listen,
                 void *context, int depth) {
    ir_op op = ir_at(k, condition)->op;
    ir_value a = ir_operand(k, condition, 0), b = ir_operand(k, condition, 1);
    if (depth == DEEPEST_CONDITION)
        return;
    if (op == IR_NOT) {
        list(k, a, !holds, listen, context, depth + 1);
    } else if (op == (holds ? IR_AND : IR_OR)) {
        list(k, a, holds, listen, context, depth + 1);
        list(k, b, holds, listen, context, depth + 1);
    } else if (!wf_type_is_integer(ir_type(k, a))) {
        return;
    } else if (op >= IR_LT && op <= IR_GE) {
        bool rising = holds == (op == IR_LT || op == IR_LE);
        listen(context, rising ? a : b, rising ? b : a, holds == (op == IR_LT || op == IR_GT));
    } else if (op == (holds ? IR_EQ : IR_NE)) {
        listen(context, a, b, false);
        listen(context, b, a, false);
    }
}

void list_orders(const ir_kernel *k, ir_value condition, bool holds, order_listener *listen,
                 void *context) {
    list(k, condition, holds, listen, context, 0);
}
