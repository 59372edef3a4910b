// Random expressions, of exact ops only.
#include "generator.h"

typedef wf_value (*unary)(wf_value a);

static const wf_combine comparisons[] = {wf_lt, wf_le, wf_gt, wf_ge, wf_eq, wf_ne};

wf_type random_kernel_type(const generator *g) {
    static const int widths[] = {2, 3, 4, 8};
    wf_type scalar = PICK(g->types);
    return g->has_vectors && one_in(3) ? wf_vector(scalar, PICK(widths)) : scalar;
}

wf_value without_nans(wf_value value) {
    return wf_type_is_float(wf_type_of(value)) ? wf_select(wf_is_nan(value), 0, value) : value;
}

static wf_value convert(wf_value value, wf_type type) {
    int from = wf_type_lanes(wf_type_of(value)), to = wf_type_lanes(type), lanes[WF_MAX_LANES];
    for (int lane = 0; lane < to; lane++)
        lanes[lane] = below(from);
    return wf_cast(from == to ? value : wf_swizzle(value, lanes, to), type);
}

static wf_value random_constant(const generator *g, wf_type type) {
    static const int integers[] = {0, 1, 1, 2, 3, 5, 7, 8, 31, 100, -1, -4};
    static const double floats[] = {0, -0.0, 1, -1, 0.5, 3, -2.75, 0.1, 1000, 1e-5};
    if (one_in(12))
        return (one_in(2) ? wf_lowest : wf_highest)(g->k, type);
    if (wf_type_is_float(type))
        return wf_constant(g->k, type, PICK(floats));
    return convert(wf_constant(g->k, WF_I32, PICK(integers)), type);
}

static wf_value position(const generator *g) {
    return g->scope.loops && !one_in(4) ? g->scope.turn : g->own;
}

wf_value row_index(generator *g, share row) {
    if (!g->scope.loops || one_in(6))
        return wf_add(row.first, small_number(g, THREAD_LEVEL, ROW_LENGTH));
    return wf_add(wf_add(row.first, g->scope.turn), one_in(5) ? below(3) : 0);
}

// Made of the ops that the bounds pass has intervals for.
wf_value risky_index(generator *g, wf_value memory, int depth) {
    static const wf_combine ops[] = {wf_add, wf_sub, wf_mul, wf_div, wf_rem, wf_min,
                                     wf_max, wf_and, wf_or,  wf_xor, wf_shl, wf_shr};
    static const wf_type narrow[] = {WF_I8, WF_U8, WF_U32, WF_I64};
    if (depth == 0) {
        switch (below(5)) {
        case 0: return wf_len(memory);
        case 1: return position(g);
        case 2: return small_number(g, THREAD_LEVEL, 1 + below(ROW_LENGTH));
        default: return wf_constant(g->k, WF_INDEX, below(8) - 1);
        }
    }
    wf_value a = risky_index(g, memory, depth - 1), b = risky_index(g, memory, below(depth));
    if (one_in(8))
        return wf_cast(wf_cast(a, PICK(narrow)), WF_INDEX);
    return one_in(8) ? wf_select(random_condition(g, THREAD_LEVEL), a, b) : PICK(ops)(a, b);
}

// The inputs are longer than the work items and the turns by at least 3.
static wf_value load_input(generator *g) {
    wf_value input = PICK(g->inputs);
    wf_type vector = wf_vector(wf_type_of(input), 2 + below(3));
    if (g->has_vectors && one_in(3))
        return wf_load(wf_reinterpret(input, vector), small_number(g, THREAD_LEVEL, 4));
    if (g->reckless && one_in(4))
        return wf_load(input, risky_index(g, input, below(3)));
    if (one_in(6))
        return wf_load(input, small_number(g, (level)below(3), MOST_TURNS));
    wf_value index = position(g);
    return wf_load(input, one_in(3) ? wf_add(index, small_number(g, BLOCK_LEVEL, 3)) : index);
}

static wf_value load_share(generator *g) {
    share cell = PICK(g->cells), row = PICK(g->rows);
    return g->scope.loops || one_in(4) ? wf_load(row.memory, row_index(g, row))
                                       : wf_load(cell.memory, cell.first);
}

static wf_value random_leaf(generator *g) {
    switch (below(10)) {
    case 0: return PICK(g->numbers);
    case 1: return position(g);
    case 2:
    case 3: return load_input(g);
    case 4: return load_share(g);
    case 5:
    case 6: return wf_get(g->variables[below(g->scope.variables)]);
    default: return g->values[g->scope.values - 1 - below(1 + below(g->scope.values))];
    }
}

static wf_value operand(generator *g, wf_type type, int depth) {
    return one_in(3) ? random_constant(g, type) : expression(g, type, below(depth));
}

static wf_value random_integer(generator *g, wf_value a, int depth) {
    static const unary unaries[] = {wf_neg, wf_abs, wf_not, wf_popcount, wf_leading_zeros};
    static const wf_combine binaries[] = {
        wf_add, wf_add, wf_sub, wf_mul, wf_div, wf_rem, wf_mod,      wf_min,           wf_max,
        wf_and, wf_or,  wf_xor, wf_xor, wf_shl, wf_shr, wf_mul_high, wf_add_saturating};
    if (one_in(6))
        return PICK(unaries)(a);
    if (one_in(8)) {
        wf_value divisor = wf_cast(PICK(g->numbers), wf_type_of(a));
        return one_in(2) ? wf_div(a, divisor) : wf_rem(a, divisor);
    }
    wf_value b = operand(g, wf_type_of(a), depth);
    return PICK(binaries)(a, b);
}

static wf_value random_float(generator *g, wf_value a, int depth) {
    static const unary unaries[] = {wf_neg, wf_abs, wf_sqrt, wf_floor, wf_rint};
    static const wf_combine binaries[] = {wf_add, wf_sub, wf_mul, wf_div, wf_min, wf_max};
    wf_type type = wf_type_of(a);
    if (one_in(5))
        return PICK(unaries)(a);
    if (one_in(20))
        return wf_cast(wf_cast(a, one_in(2) ? WF_F8E4M3 : WF_F8E5M2), type);
    wf_value b = operand(g, type, depth);
    return one_in(6) ? wf_fma(a, b, operand(g, type, 1)) : PICK(binaries)(a, b);
}

static wf_value random_bool(generator *g, wf_type type, int depth) {
    static const wf_combine logic[] = {wf_and, wf_or, wf_xor};
    bool compares = !one_in(4);
    wf_type compared = compares ? wf_vector(PICK(g->types), wf_type_lanes(type)) : type;
    wf_value a = expression(g, compared, depth - 1), b = operand(g, compared, depth);
    return compares ? PICK(comparisons)(a, b) : PICK(logic)(wf_not(a), b);
}

// A lane chosen at run time may not be there.
static wf_value move_lane(generator *g, wf_type type, int depth) {
    int lanes = wf_type_lanes(type) > 1 ? wf_type_lanes(type) : 4;
    wf_value vector = expression(g, wf_vector(wf_type_scalar(type), lanes), depth - 1);
    wf_value lane = one_in(2) ? wf_int(below(lanes)) : wf_rem(wf_add(position(g), 1), lanes + 1);
    if (wf_type_lanes(type) == 1)
        return one_in(3) ? wf_reduce_lanes(WF_MAX, vector) : wf_extract(vector, lane);
    return wf_insert(vector, lane, operand(g, wf_type_scalar(type), depth));
}

wf_value expression(generator *g, wf_type type, int depth) {
    if (depth == 0)
        return convert(random_leaf(g), type);
    if (one_in(8))
        return convert(expression(g, random_kernel_type(g), depth - 1), type);
    if (g->has_vectors && one_in(6))
        return move_lane(g, type, depth);
    if (wf_type_scalar(type) == WF_BOOL)
        return random_bool(g, type, depth);
    wf_value a = expression(g, type, depth - 1);
    if (!one_in(8))
        return (wf_type_is_float(type) ? random_float : random_integer)(g, a, depth);
    wf_value condition = expression(g, wf_vector(WF_BOOL, wf_type_lanes(type)), 1);
    return wf_select(condition, a, operand(g, type, depth));
}

// Threads agree on a loaded value too, though no pass can tell.
static wf_value agreed_value(generator *g, level agreed) {
    if (agreed == THREAD_LEVEL && !one_in(4))
        return one_in(2) ? position(g) : expression(g, PICK(g->types), 0);
    if (g->in_blocks && agreed == WARP_LEVEL && !one_in(4))
        return wf_add(wf_warp_id(g->k), below(4));
    if (g->scope.loops && g->scope.innermost_loop <= agreed && one_in(2))
        return g->scope.turn;
    if (g->in_blocks && one_in(3))
        return wf_add(wf_block_id(g->k), below(4));
    return one_in(3) ? wf_load(g->inputs[0], below(MOST_TURNS)) : PICK(g->numbers);
}

wf_value small_number(generator *g, level agreed, int limit) {
    if (one_in(4))
        return wf_constant(g->k, WF_INDEX, below(limit));
    return wf_cast(wf_rem(wf_cast(agreed_value(g, agreed), WF_U32), limit), WF_INDEX);
}

wf_value random_condition(generator *g, level agreed) {
    if (agreed == THREAD_LEVEL && one_in(2))
        return expression(g, WF_BOOL, 1);
    bool splits = agreed == THREAD_LEVEL && one_in(2);
    wf_value a = splits ? position(g) : small_number(g, agreed, 4);
    wf_value b = splits ? small_number(g, BLOCK_LEVEL, MOST_TURNS) : wf_int(1 + below(2));
    return PICK(comparisons)(a, b);
}

void digest(generator *g, wf_value value) {
    static const wf_type bits[] = {[2] = WF_U16, [4] = WF_U32, [8] = WF_U64};
    wf_type type = wf_type_of(value);
    if (wf_type_is_float(type))
        value = wf_bitcast(without_nans(value), wf_vector(bits[wf_type_size(wf_type_scalar(type))],
                                                          wf_type_lanes(type)));
    value = wf_reduce_lanes(WF_SUM, wf_cast(value, WF_U64));
    wf_set(g->digest, wf_add(wf_mul(wf_get(g->digest), 31), value));
}

void remember(generator *g, wf_value value) {
    if (g->scope.values < MOST_IN_SCOPE)
        g->values[g->scope.values++] = value;
    if (!one_in(3))
        digest(g, value);
}
