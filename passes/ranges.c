#include "passes/ranges.h"

// A proof looks this far, so that the work stays in proportion to the kernel.
enum { MOST_STEPS = 4, MOST_FACTS = 8, MOST_CONDITIONS = 6 };

__extension__ typedef __int128 wide;

typedef struct range {
    wide low, high;
} range;

// Holds within a region, and remembers what to restore after it.
typedef struct fact {
    ir_value value, above; // value < above, unless that is 0
    range before;
    const struct fact *same_value, *older;
} fact;

typedef struct analysis {
    const ir_kernel *k;
    ir_kernel *arena;
    range *ranges;
    const fact **facts; // the newest about each value
    const fact *newest;
    bool *proved;
} analysis;

static wide lesser(wide a, wide b) {
    return a < b ? a : b;
}

static wide greater(wide a, wide b) {
    return a < b ? b : a;
}

static range either(range a, range b) {
    return (range){lesser(a.low, b.low), greater(a.high, b.high)};
}

static bool within(range inner, range outer) {
    return inner.low >= outer.low && inner.high <= outer.high;
}

static range whole_type(wf_type type) {
    return (range){ir_to_int(type, ir_lowest(type)), ir_highest(type)};
}

static range product(range a, range b) {
    return either(
        either((range){a.low * b.low, a.low * b.low}, (range){a.low * b.high, a.low * b.high}),
        either((range){a.high * b.low, a.high * b.low}, (range){a.high * b.high, a.high * b.high}));
}

static range range_of(const analysis *an, ir_value v) {
    const ir_instruction *in = ir_at(an->k, v);
    if (in->op == IR_CONSTANT) {
        wide number =
            wf_type_is_signed(in->type) ? (wide)ir_to_int(in->type, in->number) : in->number;
        return (range){number, number};
    }
    return ir_has(an->k, v, IR_GLOBAL) && !an->facts[v] ? whole_type(in->type) : an->ranges[v];
}

// The exact range of an op's result, as if nothing wrapped, or `unknown`.
static range derive(const analysis *an, ir_value v, range unknown) {
    const ir_kernel *k = an->k;
    const ir_instruction *in = ir_at(k, v);
    range a = range_of(an, ir_operand(k, v, 0)), b = range_of(an, ir_operand(k, v, 1));
    range small = whole_type(WF_I64);
    bool natural = a.low >= 0 && b.low >= 0, shifts = natural && b.high < 32;
    wide longest = k->settings.index == WF_I32 ? IR_MAX_NARROW : INT64_MAX / 2;
    switch (in->op) {
    case IR_LEN:
    case IR_EXTENT:
    case IR_BLOCK_ID: return (range){0, longest};
    case IR_GLOBAL_ID:
    case IR_GLOBAL_SIZE:
    case IR_BLOCK_COUNT: return (range){0, longest + WF_MAX_THREADS};
    case IR_THREAD_ID: return (range){0, k->settings.block[in->number] - 1};
    case IR_THREAD_RANK: return (range){0, ir_block_threads(k) - 1};
    case IR_ADD: return (range){a.low + b.low, a.high + b.high};
    case IR_SUB: return (range){a.low - b.high, a.high - b.low};
    case IR_MUL: return within(a, small) && within(b, small) ? product(a, b) : unknown;
    case IR_DIV:
        return natural ? (range){b.low ? a.low / b.high : 0, a.high / greater(b.low, 1)} : unknown;
    case IR_REM: return natural ? (range){0, b.low ? lesser(a.high, b.high - 1) : a.high} : unknown;
    case IR_MIN: return (range){lesser(a.low, b.low), lesser(a.high, b.high)};
    case IR_MAX: return (range){greater(a.low, b.low), greater(a.high, b.high)};
    case IR_SHL: return shifts ? (range){a.low << b.low, a.high << b.high} : unknown;
    case IR_SHR: return shifts ? (range){a.low >> b.high, a.high >> b.low} : unknown;
    case IR_AND:
        return natural      ? (range){0, lesser(a.high, b.high)}
               : b.low >= 0 ? (range){0, b.high}
                            : unknown;
    case IR_OR:
    case IR_XOR: {
        wide ones = 0;
        while (ones < greater(a.high, b.high))
            ones = 2 * ones + 1;
        return natural ? (range){0, ones} : unknown;
    }
    case IR_SELECT: return either(b, range_of(an, in->operands[2]));
    case IR_CAST: return wf_type_is_float(ir_type(k, in->operands[0])) ? unknown : a;
    case IR_BROADCAST: return a;
    case IR_EXTRACT: return either(a, (range){0, 0});
    default: return unknown;
    }
}

static void define(analysis *an, ir_value v) {
    range whole = whole_type(ir_type(an->k, v));
    range derived = wf_type_is_integer(ir_type(an->k, v)) ? derive(an, v, whole) : whole;
    an->ranges[v] = within(derived, whole) ? derived : whole;
}

static bool is_exact_cast(const analysis *an, ir_value v) {
    ir_value source = ir_operand(an->k, v, 0);
    return ir_is(an->k, v, IR_CAST) && wf_type_is_integer(ir_type(an->k, source)) &&
           within(range_of(an, source), whole_type(ir_type(an->k, v)));
}

static void add_fact(analysis *an, ir_value v, range limits, ir_value above) {
    fact *made = ir_allocate(an->arena, sizeof *made);
    range before = range_of(an, v);
    range after = {greater(before.low, limits.low), lesser(before.high, limits.high)};
    // An empty range means that the region never runs, which is not worth reasoning from.
    if (!made || after.low > after.high)
        return;
    *made = (fact){v, above, before, an->facts[v], an->newest};
    an->facts[v] = an->newest = made;
    an->ranges[v] = after;
}

static void forget_since(analysis *an, const fact *mark) {
    for (; an->newest != mark; an->newest = an->newest->older) {
        an->ranges[an->newest->value] = an->newest->before;
        an->facts[an->newest->value] = an->newest->same_value;
    }
}

static void learn_order(analysis *an, ir_value a, ir_value b, bool strict) {
    const ir_kernel *k = an->k;
    range low = range_of(an, a), high = range_of(an, b);
    range for_a = {low.low, high.high - strict};
    add_fact(an, a, for_a, strict ? b : 0);
    add_fact(an, b, (range){low.low + strict, high.high}, 0);
    // One unsigned comparison tests both ends of a signed number.
    ir_value source = ir_operand(k, a, 0);
    wf_type type = ir_type(k, source);
    if (ir_is(k, a, IR_CAST) && wf_type_is_integer(type) &&
        wf_type_size(type) <= wf_type_size(ir_type(k, a)) && for_a.low >= 0 &&
        within(for_a, whole_type(type)))
        add_fact(an, source, for_a, strict ? b : 0);
}

static void learn(analysis *an, ir_value condition, bool holds, int depth) {
    ir_op op = ir_at(an->k, condition)->op;
    ir_value a = ir_operand(an->k, condition, 0), b = ir_operand(an->k, condition, 1);
    if (depth == 0)
        return;
    if (op == IR_NOT) {
        learn(an, a, !holds, depth - 1);
    } else if (op == (holds ? IR_AND : IR_OR)) {
        learn(an, a, holds, depth - 1);
        learn(an, b, holds, depth - 1);
    } else if (!wf_type_is_integer(ir_type(an->k, a))) {
        return;
    } else if (op == IR_LT || op == IR_LE) {
        learn_order(an, holds ? a : b, holds ? b : a, holds == (op == IR_LT));
    } else if (op == (holds ? IR_EQ : IR_NE)) {
        add_fact(an, a, range_of(an, b), 0);
    }
}

// A view's length has been folded into arithmetic on its root's. The usual views have wider
// elements, so that is a division.
static bool is_len(const ir_kernel *k, ir_value v, ir_value memory) {
    ir_value root = ir_root(k, memory);
    size_t size = wf_type_size(ir_type(k, memory)), root_size = wf_type_size(ir_type(k, root));
    if (size % root_size == 0 && ir_is(k, v, IR_DIV) &&
        ir_is_constant(k, ir_operand(k, v, 1), (int64_t)(size / root_size)))
        v = ir_operand(k, v, 0);
    else if (size > root_size)
        return false;
    return ir_is(k, v, IR_LEN) && ir_operand(k, v, 0) == root;
}

// Whether v is below the length of a parameter, or with `or_equal` at most that.
static bool is_below_len(const analysis *an, ir_value v, ir_value memory, bool or_equal,
                         int steps) {
    const ir_kernel *k = an->k;
    const fact *known = an->facts[v];
    for (int i = 0; known && steps && i < MOST_FACTS; i++, known = known->same_value)
        if (known->above && is_below_len(an, known->above, memory, true, steps - 1))
            return true;
    ir_value a = ir_operand(k, v, 0), b = ir_operand(k, v, 1);
    if (is_len(k, v, memory))
        return or_equal;
    if (!steps)
        return false;
    if (is_exact_cast(an, v))
        return is_below_len(an, a, memory, or_equal, steps - 1);
    if (ir_is(k, v, IR_MIN))
        return is_below_len(an, a, memory, or_equal, steps - 1) ||
               is_below_len(an, b, memory, or_equal, steps - 1);
    return ir_is(k, v, IR_SUB) && range_of(an, a).low >= 0 && range_of(an, b).low >= 0 &&
           within(derive(an, v, range_of(an, v)), whole_type(ir_type(k, v))) &&
           is_below_len(an, a, memory, or_equal || range_of(an, b).low > 0, steps - 1);
}

static bool is_in_range(const analysis *an, ir_value memory, ir_value index) {
    const ir_kernel *k = an->k;
    range known = range_of(an, index);
    ir_value root = ir_root(k, memory);
    if (known.low < 0)
        return false;
    if (ir_has(k, root, IR_IS_PARAMETER))
        return is_below_len(an, index, memory, false, MOST_STEPS);
    return known.high < ir_fixed_length(k, memory);
}

static void analyze_region(analysis *an, ir_value region);

static void analyze_under(analysis *an, ir_value region, ir_value condition, bool holds) {
    const fact *mark = an->newest;
    learn(an, condition, holds, MOST_CONDITIONS);
    analyze_region(an, region);
    forget_since(an, mark);
}

static void analyze_control(analysis *an, ir_value v) {
    const ir_kernel *k = an->k;
    const fact *mark = an->newest;
    for (ir_value parameter = v + 1; ir_is(k, parameter, IR_PARAMETER); parameter++)
        define(an, parameter);
    if (ir_is(k, v, IR_IF)) {
        analyze_under(an, v, ir_operand(k, v, 0), true);
        analyze_under(an, ir_second(k, v), ir_operand(k, v, 0), false);
    } else if (ir_is(k, v, IR_FOR)) {
        learn_order(an, ir_operand(k, v, 0), ir_loop_index(v), false);
        learn_order(an, ir_loop_index(v), ir_operand(k, v, 1), true);
        analyze_region(an, v);
    } else {
        analyze_region(an, v);
        analyze_under(an, ir_second(k, v), ir_operand(k, ir_second(k, v), 0), true);
    }
    forget_since(an, mark);
    for (int i = 0; i < ir_result_count(k, v); i++)
        define(an, ir_result(k, v, i));
}

static void analyze_region(analysis *an, ir_value region) {
    const ir_kernel *k = an->k;
    IR_EACH(v, k, region) {
        if (ir_has(k, v, IR_CONTROL))
            analyze_control(an, v);
        else
            define(an, v);
        if (ir_has(k, v, IR_READS | IR_WRITES))
            an->proved[v] = is_in_range(an, ir_operand(k, v, 0), ir_operand(k, v, 1));
    }
}

bool *prove_accesses(pass *p) {
    analysis an = {.k = p->from,
                   .arena = p->to,
                   .ranges = PASS_TABLE(p, range),
                   .facts = PASS_TABLE(p, const fact *),
                   .proved = PASS_TABLE(p, bool)};
    if (p->to->error)
        return NULL;
    analyze_region(&an, 0);
    return an.proved;
}
