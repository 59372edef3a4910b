// Interval arithmetic on integers of any type, and the orders that a condition implies.
#ifndef PASSES_INTERVALS_H
#define PASSES_INTERVALS_H

#include "ir/ir.h"

__extension__ typedef __int128 wide;

typedef struct range {
    wide low, high;
} range;

static inline wide lesser(wide a, wide b) {
    return a < b ? a : b;
}

static inline wide greater(wide a, wide b) {
    return a < b ? b : a;
}

static inline bool within(range inner, range outer) {
    return inner.low >= outer.low && inner.high <= outer.high;
}

range whole_type(wf_type type);
range exactly(wf_type type, uint64_t bits);
// The range of an op on integers as if nothing wrapped, or `unknown`. A select's operands are the
// two that it chooses from.
range range_of_op(ir_op op, range a, range b, range unknown);
// The position of the first of those operands, or -1 if the instruction is no such op.
int first_ranged_operand(const ir_kernel *k, ir_value v);

// Hears that a < b, or that a <= b.
typedef void order_listener(void *context, ir_value a, ir_value b, bool strict);
void list_orders(const ir_kernel *k, ir_value condition, bool holds, order_listener *listen,
                 void *context);

#endif
