// One thread's share of a reduction.
#include "runtime/ops/reduce/engine.h"

wf_value empty_states(const engine *e, int count) {
    wf_value states[WF_MAX_LANES];
    for (int i = 0; i < count; i++)
        states[i] = e->empty;
    return wf_struct(states, count);
}

wf_value merge_states(const engine *e, wf_value a, wf_value b) {
    for (int i = 0; i < wf_field_count(a); i++)
        a = wf_insert(a, i, e->reducer->merge(wf_extract(a, i), wf_extract(b, i)));
    return a;
}

wf_value cast_like(wf_value state, wf_value model) {
    wf_value fields[MOST_FIELDS];
    int count = wf_field_count(state);
    for (int i = 0; i < count; i++)
        fields[i] = cast_like(wf_extract(state, i), wf_extract(model, i));
    return count ? wf_struct(fields, count) : wf_cast(state, wf_type_of(model));
}

wf_value prepare_element(const engine *e, wf_value element) {
    element = wf_cast(element, e->key->element);
    return e->key->before ? e->key->before(&element, e->before) : element;
}

wf_value take_element(const engine *e, wf_value state, wf_value element, wf_value position) {
    return e->reducer->step(state, prepare_element(e, element), position);
}

// Things to fold into states: the input, or the states of the parts.
typedef struct sequence {
    wf_value (*read)(const engine *e, const struct sequence *row, wf_value step);
    wf_value (*absorb)(const engine *e, const struct sequence *row, wf_value states, wf_value item,
                       wf_value step);
    int states;
    int batch, small_batch; // the first may be 0
    bool in_batches;        // each batch is folded by itself first, which rounds less
    wf_value head;          // elements before the first step
} sequence;

static wf_value read_input(const engine *e, const sequence *row, wf_value step) {
    int lanes = e->key->lanes;
    wf_value first = wf_add(ops_locate(&e->reduced, e->place, step).from, row->head),
             elements[WF_MAX_LANES];
    if (e->key->aligned)
        return wf_load(ops_vectors(e->x, lanes), ops_vector_index(first, lanes));
    for (int lane = 0; lane < lanes; lane++)
        elements[lane] = wf_load(e->x, wf_add(first, lane));
    return wf_struct(elements, lanes);
}

static wf_value absorb_input(const engine *e, const sequence *row, wf_value states, wf_value item,
                             wf_value step) {
    for (int lane = 0, lanes = e->key->lanes; lane < lanes; lane++) {
        wf_value position = e->key->strategy == ACROSS
                                ? step
                                : wf_add(ops_flatten(step, wf_int(lanes), row->head), lane);
        int own = lane % row->states;
        states =
            wf_insert(states, own,
                      take_element(e, wf_extract(states, own), wf_extract(item, lane), position));
    }
    return states;
}

static wf_value read_part(const engine *e, const sequence *row, wf_value part) {
    wf_value states[WF_MAX_LANES],
        first = wf_mul(ops_flatten(part, e->outputs, e->output), row->states);
    for (int i = 0; i < row->states; i++)
        states[i] = cast_like(wf_load(e->partials, wf_add(first, i)), e->empty);
    return wf_struct(states, row->states);
}

static wf_value absorb_part(const engine *e, const sequence *row, wf_value states, wf_value item,
                            wf_value part) {
    (void)row, (void)part;
    return merge_states(e, states, item);
}

// Reads all before it uses any, so that the loads overlap. Given an `end`, steps from there on read
// the first again and change nothing.
static wf_value fold_batch(const engine *e, const sequence *row, wf_value before, wf_value first,
                           int size, const wf_value *end) {
    wf_value steps[REDUCE_MOST_BATCH], items[REDUCE_MOST_BATCH];
    for (int i = 0; i < size; i++) {
        steps[i] = wf_add(first, wf_mul(e->team, i));
        items[i] = row->read(
            e, row, end && i ? wf_select(wf_lt(steps[i], *end), steps[i], first) : steps[i]);
    }
    wf_value states = row->in_batches ? empty_states(e, row->states) : before;
    for (int i = 0; i < size; i++) {
        wf_value next = row->absorb(e, row, states, items[i], steps[i]);
        states = end && i ? wf_select(wf_lt(steps[i], *end), next, states) : next;
    }
    return row->in_batches ? merge_states(e, before, states) : states;
}

// The states of this member's turns among the steps from `start` to `end`.
static wf_value fold(const engine *e, const sequence *row, wf_value start, wf_value end) {
    wf_kernel *k = e->k;
    wf_var states = wf_var_of(empty_states(e, row->states));
    wf_var step = wf_var_of(wf_select(e->live, wf_add(start, e->member), end));
    // Whole batches, then smaller ones, so that a short reduction wastes little.
    int sizes[] = {row->batch, row->small_batch};
    for (int turn = !row->batch; turn < 2; turn++) {
        wf_value limit = wf_sub(end, wf_mul(e->team, turn ? 0 : row->batch - 1));
        wf_unroll(k, 1);
        WF_FOR(k, first, wf_get(step), limit, wf_mul(e->team, sizes[turn])) {
            wf_set(states,
                   fold_batch(e, row, wf_get(states), first, sizes[turn], turn ? &end : NULL));
            wf_set(step, wf_add(first, wf_mul(e->team, sizes[turn])));
        }
    }
    return wf_get(states);
}

static wf_value takes_edges(const engine *e) {
    return wf_and(e->live, wf_eq(wf_block_id_on(e->k, 1), 0));
}

// The elements of a ragged row that lie before and after its whole vectors.
static wf_value fold_edges(const engine *e, wf_value head, wf_value covered) {
    wf_var state = wf_var_of(e->empty);
    wf_value mine = takes_edges(e);
    wf_unroll(e->k, 1);
    WF_FOR(e->k, edge, e->member, wf_select(mine, wf_sub(e->count, covered), 0), e->team) {
        wf_value position = wf_select(wf_lt(edge, head), edge, wf_add(edge, covered));
        wf_set(state, take_element(e, wf_get(state), wf_load(e->x, wf_add(e->place.from, position)),
                                   position));
    }
    return wf_get(state);
}

// The states from `first` on take an element each: those of a step, up to any count that is given.
static void step_lanes(const engine *e, wf_value states, wf_value first, wf_value step,
                       const wf_value *count) {
    wf_value place = ops_locate(&e->reduced, e->place, step).from;
    wf_value position = wf_mul(step, e->key->lanes);
    wf_unroll(e->k, 1);
    WF_FOR(e->k, lane, 0, e->key->lanes, 1) {
        wf_value own = wf_add(first, lane), state = wf_load(states, own);
        wf_value wanted = count ? wf_lt(lane, *count) : wf_constant(e->k, WF_BOOL, true);
        wf_value element = ops_load_if(wanted, e->x, wf_add(place, lane));
        wf_store(states, own,
                 wf_select(wanted, take_element(e, state, element, wf_add(position, lane)), state));
    }
}

// Along a row, a CPU keeps a state for each lane of each step in a batch. They are in an array,
// because LLVM makes whole vectors of a loop over lanes, but only scraps of the same written out.
static wf_value fold_in_lanes(const engine *e, wf_value start, wf_value end) {
    wf_kernel *k = e->k;
    int lanes = e->key->lanes, batch = e->key->batch, count = lanes * batch;
    wf_value states = wf_shared_like(e->empty, "lanes", (int64_t)e->key->threads * count);
    wf_value first = wf_mul(wf_thread_id(k), count);
    WF_FOR(k, lane, 0, count, 1)
        wf_store(states, wf_add(first, lane), e->empty);
    end = wf_select(e->live, wf_max(end, start), start);
    wf_value rest = wf_sub(end, wf_and(wf_sub(end, start), batch - 1));
    wf_unroll(k, 1);
    WF_FOR(k, step, start, rest, batch)
        for (int i = 0; i < batch; i++)
            step_lanes(e, states, wf_add(first, i * lanes), wf_add(step, i), NULL);
    wf_unroll(k, 1);
    WF_FOR(k, step, rest, end, 1)
        step_lanes(e, states, first, step, NULL);
    wf_value edges = wf_select(takes_edges(e), wf_and(e->count, lanes - 1), 0);
    if (e->key->strategy == RAGGED) // its vectors start with the row, so only the end is ragged
        step_lanes(e, states, first, ops_vector_index(e->count, lanes), &edges);
    for (int half = count / 2; half > 0; half /= 2) {
        wf_unroll(k, half >= 4);
        WF_FOR(k, lane, 0, half, 1) {
            wf_value low = wf_add(first, lane);
            wf_store(states, low,
                     e->reducer->merge(wf_load(states, low), wf_load(states, wf_add(low, half))));
        }
    }
    return wf_load(states, first);
}

// The steps of reducers such as variance are long, and each one written out delays the first call.
static int shortened(const engine *e, int batch) {
    bool is_long = e->key->is_gpu && e->reducer->flags & WF_IN_FLOATS && wf_field_count(e->empty);
    return is_long ? batch / 2 : batch;
}

wf_value fold_part(const engine *e) {
    const reduce_key *key = e->key;
    bool across = key->strategy == ACROSS;
    sequence row = {.read = read_input,
                    .absorb = absorb_input,
                    .states = states_of(key),
                    .batch = key->element == WF_F64 ? shortened(e, key->batch) : key->batch,
                    .small_batch = shortened(e, key->batch > 4 ? 4 : 2),
                    .in_batches = !across,
                    .head = wf_int(0)};
    wf_value steps = e->steps;
    if (key->strategy == RAGGED) {
        if (key->is_gpu)
            row.head = wf_and(wf_neg(e->place.from), key->lanes - 1);
        steps = ops_vector_index(wf_sub(e->count, row.head), key->lanes);
    }
    wf_value start = wf_mul(wf_block_id_on(e->k, 1), e->part_steps);
    wf_value end = wf_add(start, wf_min(e->part_steps, wf_sub(steps, start)));
    if (across)
        return fold(e, &row, start, end);
    if (!key->is_gpu)
        return wf_struct(WF_VALUES(fold_in_lanes(e, start, end)));
    wf_value state = wf_extract(fold(e, &row, start, end), 0);
    if (key->strategy == RAGGED)
        state = e->reducer->merge(state, fold_edges(e, row.head, wf_mul(steps, key->lanes)));
    return wf_struct(&state, 1);
}

wf_value fold_partials(const engine *e) {
    int states = states_of(e->key);
    sequence row = {.read = read_part,
                    .absorb = absorb_part,
                    .states = states,
                    .small_batch = shortened(e, states > 4 ? 2 : 4)};
    return fold(e, &row, wf_zero(e->k, WF_INDEX), wf_block_count_on(e->k, 1));
}
