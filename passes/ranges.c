#include "passes/ranges.h"

#include "passes/intervals.h"

// A proof looks this far, so that the work stays in proportion to the kernel.
enum { MOST_STEPS = 4, MOST_FACTS = 8 };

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

static range range_of(const analysis *an, ir_value v) {
    const ir_instruction *in = ir_at(an->k, v);
    if (in->op == IR_CONSTANT)
        return exactly(in->type, in->number);
    return ir_has(an->k, v, IR_GLOBAL) && !an->facts[v] ? whole_type(in->type) : an->ranges[v];
}

// The exact range of an op's result, as if nothing wrapped, or `unknown`.
static range derive(const analysis *an, ir_value v, range unknown) {
    const ir_kernel *k = an->k;
    const ir_instruction *in = ir_at(k, v);
    int first = first_ranged_operand(k, v);
    if (first >= 0)
        return range_of_op(in->op, range_of(an, ir_operand(k, v, first)),
                           range_of(an, ir_operand(k, v, first + 1)), unknown);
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

static void learn_order(void *context, ir_value a, ir_value b, bool strict) {
    analysis *an = context;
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
    list_orders(an->k, condition, holds, learn_order, an);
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
