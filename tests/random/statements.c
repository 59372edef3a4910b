// Random statements. Each leaves shared memory as it found it: with every thread free to use its
// own element of the tile, and no other.
#include "generator.h"

enum { DEEPEST = 3, MOST_LOOPS = 2 };

static level level_now(const generator *g) {
    return g->scope.control > g->survivors ? g->scope.control : g->survivors;
}

// Only a kernel that works in blocks has a use for threads that stay together.
static level inner_level(const generator *g) {
    level wanted = (level)below(3);
    return wanted > level_now(g) || !g->in_blocks ? wanted : level_now(g);
}

static wf_value value_for(generator *g, wf_value memory) {
    return without_nans(expression(g, wf_type_of(memory), 1 + below(2)));
}

static wf_value short_expression(generator *g) {
    int depth = below(2);
    return expression(g, random_kernel_type(g), depth);
}

static void compute(generator *g) {
    remember(g, expression(g, random_kernel_type(g), 2));
}

static void store(generator *g) {
    share cell = PICK(g->cells), row = PICK(g->rows);
    bool in_row = g->scope.loops ? !one_in(8) : one_in(8);
    wf_value memory = in_row ? row.memory : cell.memory;
    wf_value index = in_row ? row_index(g, row) : cell.first;
    wf_store(memory, index, value_for(g, memory));
}

static void declare(generator *g) {
    wf_var made = wf_var_of(short_expression(g));
    if (g->scope.variables < MOST_IN_SCOPE)
        g->variables[g->scope.variables++] = made;
}

static void assign(generator *g) {
    wf_var variable = g->variables[below(g->scope.variables)];
    wf_value old = wf_get(variable), value = expression(g, wf_type_of(old), 1);
    bool sums = wf_type_scalar(wf_type_of(old)) != WF_BOOL && one_in(2);
    wf_set(variable, sums ? wf_add(old, value) : value);
}

// An if that touches no memory.
static void choose(generator *g) {
    wf_value value = expression(g, random_kernel_type(g), 1);
    wf_var chosen = wf_var_of(value);
    WF_IF(g->k, random_condition(g, THREAD_LEVEL))
        wf_set(chosen, wf_cast(wf_cast(value, WF_I8), wf_type_of(value)));
    else if (one_in(2))
        wf_set(chosen, wf_max(value, 1));
    remember(g, wf_get(chosen));
}

// Two variables of a loop that feed each other must change at once.
static void swap(generator *g) {
    wf_value first = expression(g, random_kernel_type(g), 0);
    wf_var pair = wf_var_of(wf_struct(WF_VALUES(first, expression(g, wf_type_of(first), 0))));
    WF_FOR(g->k, turn, 0, small_number(g, level_now(g), 4), 1) {
        wf_value old = wf_get(pair);
        if (g->in_blocks && level_now(g) == BLOCK_LEVEL)
            wf_barrier(g->k);
        wf_set(pair, wf_struct(WF_VALUES(wf_extract(old, 1), wf_extract(old, 0))));
    }
    remember(g, wf_extract(wf_get(pair), 0));
}

static void update(wf_value memory, wf_value index, wf_value value, int kind) {
    static wf_value (*const atomics[])(wf_value, wf_value, wf_value) = {
        wf_atomic_add, wf_atomic_min, wf_atomic_max, wf_atomic_and, wf_atomic_or, wf_atomic_xor};
    atomics[kind % COUNT_OF(atomics)](memory, index, value);
}

static void tally(generator *g) {
    wf_value index = g->reckless ? risky_index(g, g->tally, 1) : small_number(g, THREAD_LEVEL, 4);
    update(g->tally, index, value_for(g, g->tally), g->tally_kind);
}

static void use_private_array(generator *g) {
    int length = 1 + below(ROW_LENGTH);
    wf_value array = wf_private(g->k, "scratch", random_kernel_type(g), length), indices[2];
    for (int i = 0; i < 2; i++)
        indices[i] = g->reckless ? risky_index(g, array, 1 + below(2))
                                 : small_number(g, THREAD_LEVEL, length);
    wf_store(array, indices[0], value_for(g, array));
    remember(g, wf_load(array, indices[1]));
}

// Tests that are nearly right show whether the bounds pass believes too much.
static void load_if_in_range(generator *g) {
    wf_value input = PICK(g->inputs);
    if (g->has_vectors && one_in(3))
        input = wf_reinterpret(input, wf_vector(wf_type_of(input), 4));
    wf_value index = g->unchecked ? wf_sub(g->own, 2) : risky_index(g, input, 1 + below(2));
    wf_value end = wf_len(input), loaded = index;
    if (g->reckless && one_in(2))
        end = risky_index(g, input, 1);
    else if (g->reckless && one_in(2))
        loaded = wf_sub(index, below(3) - 1);
    wf_value natural = wf_ge(index, 0), inside = wf_lt(index, end), beyond = wf_gt(index, end);
    wf_value tests[4] = {wf_and(natural, inside)};
    tests[1] = wf_cast(index, WF_U64);
    tests[1] = wf_lt(tests[1], wf_cast(end, WF_U64));
    tests[2] = inside;
    tests[3] = wf_not(wf_or(wf_not(natural), beyond));
    WF_IF(g->k, tests[below(g->reckless ? 4 : 2)])
        digest(g, wf_load(input, loaded));
}

static void give_up(generator *g) {
    if (g->reckless) {
        WF_IF(g->k, random_condition(g, THREAD_LEVEL))
            wf_fail(g->k, "gave up at %d", g->own);
    }
}

// Control flow

// Fills a block that the caller has opened, and forgets what it defined.
static void fill(generator *g, scope inner) {
    scope outer = g->scope;
    inner.depth++;
    g->scope = inner;
    random_statements(g, 1 + below(3));
    g->scope = outer;
}

static void branch(generator *g) {
    scope inner = g->scope;
    level agreed = inner_level(g);
    inner.control = agreed > inner.control ? agreed : inner.control;
    wf_value block = wf_if(g->k, random_condition(g, agreed));
    fill(g, inner);
    wf_else(block);
    if (one_in(2))
        fill(g, inner);
    wf_end(block);
}

static scope loop_scope(const generator *g) {
    scope inner = g->scope;
    inner.innermost_loop = inner.control = g->in_blocks ? inner_level(g) : THREAD_LEVEL;
    if (inner.loops++ == 0)
        inner.outermost_loop = inner.control;
    return inner;
}

// Where a loop's range starts: at 0, below it, or so high that a step could wrap the index.
static wf_value random_origin(const generator *g, int span) {
    static const wf_type types[] = {WF_I32, WF_U32, WF_I64, WF_U64, WF_I8, WF_U16};
    wf_type type = one_in(3) ? PICK(types) : WF_INDEX;
    if (type != WF_INDEX && one_in(2))
        return wf_sub(wf_highest(g->k, type), span);
    return wf_constant(g->k, type, wf_type_is_signed(type) && one_in(5) ? -6 : 0);
}

static void count(generator *g) {
    scope inner = loop_scope(g);
    int span = inner.loops > 1 ? 5 : one_in(4) ? MOST_TURNS : 10;
    wf_value origin = random_origin(g, span);
    wf_value bounds[] = {wf_int(0), wf_int(1 + below(span)), wf_int(1)};
    if (one_in(2))
        bounds[0] = small_number(g, inner.control, 4);
    if (one_in(2))
        bounds[1] = wf_sub(span, small_number(g, inner.control, span));
    if (one_in(5))
        bounds[2] = one_in(2) ? wf_int(2 + below(3)) : wf_rem(PICK(g->numbers), 4);
    for (int i = 0; i < 3; i++) {
        bounds[i] = wf_kernel_of(bounds[i]) ? wf_cast(bounds[i], wf_type_of(origin)) : bounds[i];
        bounds[i] = i < 2 ? wf_add(origin, bounds[i]) : bounds[i];
    }
    if (one_in(2))
        wf_vectorize(g->k, one_in(2) ? 0 : 1 << below(4));
    if (one_in(4))
        wf_unroll(g->k, below(4));
    WF_FOR(g->k, i, bounds[0], bounds[1], bounds[2]) {
        inner.turn = wf_cast(wf_sub(i, origin), WF_INDEX);
        fill(g, inner);
    }
}

// A loop plain enough to be vectorized, unless its rows are one or overlap.
static void sweep(generator *g) {
    share from = PICK(g->rows), to = PICK(g->rows);
    wf_value start = small_number(g, THREAD_LEVEL, 3);
    wf_value limit = small_number(g, THREAD_LEVEL, MOST_TURNS);
    wf_vectorize(g->k, 2 * below(3));
    WF_FOR(g->k, i, start, MOST_TURNS, 1) {
        wf_value at = wf_add(from.first, i), value = wf_load(from.memory, wf_add(at, one_in(4)));
        WF_IF(g->k, wf_or(wf_lt(i, limit), one_in(2)))
            wf_store(to.memory, wf_add(to.first, i),
                     without_nans(wf_cast(value, wf_type_of(to.memory))));
    }
}

// A loop that can be left early, and whose last step may pass the end of its type.
static void search(generator *g) {
    wf_value origin = random_origin(g, 10);
    wf_value wanted = wf_cast(small_number(g, THREAD_LEVEL, 12), wf_type_of(origin));
    WF_FOR(g->k, i, origin, wf_add(origin, 10), 1 + below(4)) {
        digest(g, i);
        WF_IF(g->k, wf_eq(wf_sub(i, origin), wanted))
            wf_break(g->k);
    }
}

static void repeat(generator *g) {
    scope inner = loop_scope(g);
    wf_var turns = wf_var_new(g->k, WF_INDEX, 0);
    wf_value loop = wf_while(g->k);
    inner.turn = wf_get(turns);
    wf_set(turns, wf_add(inner.turn, 1));
    wf_value goes_on = wf_lt(inner.turn, small_number(g, inner.control, 6));
    wf_do(loop, wf_or(goes_on, wf_eq(inner.turn, 0)));
    fill(g, inner);
    wf_end(loop);
}

// An exit may part threads only as far as the loops that it leaves have allowed for.
static void leave(generator *g) {
    bool returns = !g->scope.loops || one_in(4);
    level allowed = !g->scope.loops ? THREAD_LEVEL
                    : returns       ? g->scope.outermost_loop
                                    : g->scope.innermost_loop;
    level agreed = inner_level(g);
    if (agreed > allowed || level_now(g) > allowed)
        return;
    if (returns && agreed > g->survivors)
        g->survivors = agreed;
    // So many exits in a row that the pass stops nesting what follows them.
    for (int row = one_in(25) ? 33 : 0; row > 0; row--) {
        WF_IF(g->k, wf_eq(g->numbers[0], 1000 + row))
            wf_return(g->k);
    }
    wf_value condition = random_condition(g, agreed);
    // Most threads should live to show their results.
    WF_IF(g->k, returns ? wf_and(condition, random_condition(g, agreed)) : condition) {
        if (returns)
            wf_store(g->cells[0].memory, g->cells[0].first,
                     wf_cast(wf_get(g->digest), wf_type_of(g->cells[0].memory)));
        (returns ? wf_return : one_in(2) ? wf_break : wf_continue)(g->k);
    }
}

// Threads together

static wf_value lane_that_exists(generator *g) {
    wf_value first = wf_sub(wf_thread_rank(g->k), wf_lane_id(g->k));
    return wf_min(small_number(g, THREAD_LEVEL, 32), wf_sub(g->threads - 1, first));
}

static void use_warp(generator *g) {
    wf_value value = without_nans(short_expression(g));
    wf_value scalar = wf_extract(value, 0);
    switch (below(8)) {
    case 0: value = wf_shuffle_up(value, below(5)); break;
    case 1: value = wf_shuffle_down(value, small_number(g, THREAD_LEVEL, 5)); break;
    case 2:
    case 3: value = wf_ballot(wf_cast(scalar, WF_BOOL)); break;
    case 4: value = wf_match(wf_cast(scalar, WF_U8)); break;
    case 5: value = (one_in(2) ? wf_warp_scan : wf_warp_reduce)(WF_MAX, scalar); break;
    default: value = wf_shuffle(value, lane_that_exists(g));
    }
    remember(g, value);
}

static void trade_in_warp(generator *g) {
    wf_value rank = wf_thread_rank(g->k), first = wf_sub(rank, wf_lane_id(g->k));
    wf_store(g->tile, rank, value_for(g, g->tile));
    wf_value other = wf_add(first, lane_that_exists(g));
    wf_warp_barrier(g->k);
    remember(g, wf_load(g->tile, other));
    wf_warp_barrier(g->k);
}

static void trade_in_block(generator *g) {
    wf_value value = value_for(g, g->tile);
    wf_value other =
        g->reckless ? risky_index(g, g->tile, 1) : small_number(g, THREAD_LEVEL, g->threads);
    if (wf_type_is_integer(wf_type_of(value)) && one_in(2)) {
        wf_barrier(g->k);
        update(g->tile, other, value, below(6));
    } else {
        wf_store(g->tile, wf_thread_rank(g->k), value);
    }
    wf_barrier(g->k);
    remember(g, wf_load(g->tile, other));
    wf_barrier(g->k);
}

static void reduce_block(generator *g) {
    remember(g, wf_block_reduce(WF_SUM, expression(g, WF_U32, 0)));
}

static const struct kind {
    void (*emit)(generator *g);
    int weight;
    level needs;
    int blocks, loops; // that it opens
} kinds[] = {
    {store, 12, THREAD_LEVEL, 0, 0},
    {compute, 4, THREAD_LEVEL, 0, 0},
    {declare, 3, THREAD_LEVEL, 0, 0},
    {assign, 8, THREAD_LEVEL, 0, 0},
    {choose, 3, THREAD_LEVEL, 0, 0},
    {swap, 1, THREAD_LEVEL, 0, 0},
    {tally, 3, THREAD_LEVEL, 0, 0},
    {use_private_array, 2, THREAD_LEVEL, 0, 0},
    {load_if_in_range, 4, THREAD_LEVEL, 0, 0},
    {give_up, 1, THREAD_LEVEL, 0, 0},
    {branch, 12, THREAD_LEVEL, 1, 0},
    {count, 20, THREAD_LEVEL, 1, 1},
    {sweep, 5, THREAD_LEVEL, 1, 2},
    {search, 2, THREAD_LEVEL, 1, 1},
    {repeat, 6, THREAD_LEVEL, 1, 1},
    {leave, 6, THREAD_LEVEL, 0, 0},
    {use_warp, 12, WARP_LEVEL, 0, 0},
    {trade_in_warp, 5, WARP_LEVEL, 0, 0},
    {trade_in_block, 8, BLOCK_LEVEL, 0, 0},
    {reduce_block, 1, BLOCK_LEVEL, 0, 0},
};

static bool is_allowed(const generator *g, int position) {
    const struct kind *kind = &kinds[position];
    return (position == 0 || g->kinds >> position & 1) &&
           (g->in_blocks ? level_now(g) : THREAD_LEVEL) <= kind->needs &&
           g->scope.depth + kind->blocks <= DEEPEST && g->scope.loops + kind->loops <= MOST_LOOPS &&
           g->statements_left >= kind->blocks;
}

void random_statements(generator *g, int count) {
    while (count-- > 0 && g->statements_left-- > 0) {
        int position;
        do
            position = below(COUNT_OF(kinds));
        while (!is_allowed(g, position) || below(20) >= kinds[position].weight);
        kinds[position].emit(g);
    }
}
