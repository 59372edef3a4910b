// The kernel of every reduction; plan.h says how it shares out the work.
#include "runtime/ops/reduce/plan.h"

#include <stdio.h>

typedef struct engine {
    const reduce_key *key;
    const ops_reducer *reducer;
    wf_kernel *k;
    // The parameters.
    wf_value x, out;
    ops_place origin;
    ops_walk kept, reduced;
    wf_value outputs, steps, count, team, teams, part_steps;
    wf_value tickets;  // for each tile, the number of its parts that are done
    wf_value partials; // [part, output] states
    // This thread's work.
    wf_value member, output;
    wf_value live;   // false for the teams past the last output
    ops_place place; // of the first step and of the result, in elements
    wf_value head;   // elements of a ragged row before its first step
} engine;

// States

enum { MAX_FIELDS = 16 };

typedef wf_value (*field_function)(wf_value field, int number);

// Applies a function to a plain state, or to each field of a struct.
static wf_value map_fields(field_function apply, wf_value state, int number) {
    int count = wf_field_count(state);
    wf_value fields[MAX_FIELDS];
    for (int i = 0; i < count; i++)
        fields[i] = map_fields(apply, wf_extract(state, i), number);
    return count ? wf_struct(fields, count) : apply(state, number);
}

static wf_value empty_state(const engine *e, int lanes) {
    return map_fields(ops_spread, e->reducer->start(e->k, e->key->accumulator), lanes);
}

static wf_value take_lane(wf_value vector, int lane) {
    return wf_extract(vector, lane);
}

// The scalar state of some neighbouring lanes, merged as a tree.
static wf_value merge_lanes(const engine *e, wf_value state, int first, int lanes) {
    if (lanes == 1)
        return map_fields(take_lane, state, first);
    wf_value low = merge_lanes(e, state, first, lanes / 2);
    return e->reducer->merge(low, merge_lanes(e, state, first + lanes / 2, lanes / 2));
}

static int result_lanes(const reduce_key *key) {
    return key->across ? key->lanes : 1;
}

// One thread's share

// A row of things to fold into a state: the input, or the states of the parts.
typedef struct sequence {
    wf_value (*read)(const engine *e, wf_value step);
    wf_value (*absorb)(const engine *e, wf_value state, wf_value item, wf_value step);
} sequence;

static wf_value read_input(const engine *e, wf_value step) {
    wf_value element = wf_add(ops_locate(&e->reduced, e->place, step).from, e->head);
    return wf_load(ops_vectors(e->x, e->key->lanes), ops_vector_index(element, e->key->lanes));
}

static wf_value absorb_input(const engine *e, wf_value state, wf_value item, wf_value step) {
    int lanes = e->key->lanes;
    wf_value positions[WF_MAX_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++)
        positions[lane] =
            e->key->across ? step : wf_add(wf_mul(step, lanes), wf_add(e->head, lane));
    return e->reducer->step(state, wf_cast(item, e->key->accumulator),
                            lanes > 1 ? wf_construct(positions, lanes) : positions[0]);
}

static wf_value read_part(const engine *e, wf_value part) {
    return wf_load(e->partials, ops_flatten(part, e->outputs, e->output));
}

static wf_value absorb_part(const engine *e, wf_value state, wf_value item, wf_value part) {
    (void)part;
    return e->reducer->merge(state, item);
}

static const sequence input = {read_input, absorb_input}, parts = {read_part, absorb_part};

// Reads all before it uses any, so that the loads overlap. Given an `end`, steps from there on read
// the first again and change nothing.
static void fold_batch(const engine *e, sequence row, wf_var state, wf_value first, int size,
                       const wf_value *end) {
    wf_value steps[REDUCE_BATCH], items[REDUCE_BATCH];
    for (int i = 0; i < size; i++) {
        steps[i] = wf_add(first, wf_mul(e->team, i));
        items[i] = row.read(e, end ? wf_select(wf_lt(steps[i], *end), steps[i], first) : steps[i]);
    }
    for (int i = 0; i < size; i++) {
        wf_value next = row.absorb(e, wf_get(state), items[i], steps[i]);
        wf_set(state, end ? wf_select(wf_lt(steps[i], *end), next, wf_get(state)) : next);
    }
}

// The state of this member's turns among the steps from `start` to `end`.
static wf_value fold(const engine *e, sequence row, int lanes, wf_value start, wf_value end) {
    wf_var state = wf_var_of(empty_state(e, lanes));
    wf_var step = wf_var_of(wf_select(e->live, wf_add(start, e->member), end));
    wf_value whole_batches_end = wf_sub(end, wf_mul(e->team, REDUCE_BATCH - 1));
    WF_WHILE(e->k, wf_lt(wf_get(step), whole_batches_end)) {
        fold_batch(e, row, state, wf_get(step), REDUCE_BATCH, NULL);
        wf_set(step, wf_add(wf_get(step), wf_mul(e->team, REDUCE_BATCH)));
    }
    WF_IF(e->k, wf_lt(wf_get(step), end))
        fold_batch(e, row, state, wf_get(step), REDUCE_BATCH - 1, &end);
    return wf_get(state);
}

// Adds the elements of a ragged row that lie before and after its whole vectors.
static wf_value fold_edges(const engine *e, wf_value middle) {
    wf_var state = wf_var_of(middle);
    wf_value covered = wf_mul(e->steps, e->key->lanes);
    wf_value mine = wf_and(e->live, wf_eq(wf_block_id_on(e->k, 1), 0));
    WF_FOR(e->k, edge, e->member, wf_select(mine, wf_sub(e->count, covered), 0), e->team) {
        wf_value position = wf_select(wf_lt(edge, e->head), edge, wf_add(edge, covered));
        wf_value element = wf_load(e->x, wf_add(e->place.from, position));
        wf_set(state,
               e->reducer->step(wf_get(state), wf_cast(element, e->key->accumulator), position));
    }
    return wf_get(state);
}

static wf_value fold_part(const engine *e) {
    const reduce_key *key = e->key;
    wf_value start = wf_mul(wf_block_id_on(e->k, 1), e->part_steps);
    wf_value end = wf_add(start, wf_min(e->part_steps, wf_sub(e->steps, start)));
    wf_value state = fold(e, input, key->lanes, start, end);
    if (key->lanes > result_lanes(key))
        state = merge_lanes(e, state, 0, key->lanes);
    return key->ragged ? fold_edges(e, state) : state;
}

// Between threads

// Members swap states with partners ever closer: through shared memory, then within their warp.
static wf_value merge_team(const engine *e, wf_value own) {
    if (!e->key->teams)
        return own;
    wf_kernel *k = e->k;
    wf_value thread = wf_thread_id(k);
    wf_value mailboxes = wf_shared_like(own, "mailboxes", e->key->threads);
    wf_value pitch = e->key->across ? e->teams : wf_constant(k, WF_INDEX, 1);
    wf_var state = wf_var_of(own);
    wf_var distance = wf_var_of(wf_shr(wf_mul(e->team, pitch), 1));
    WF_WHILE(k, wf_ge(wf_get(distance), wf_max(pitch, wf_warp_size(k)))) {
        wf_store(mailboxes, thread, wf_get(state));
        wf_barrier(k);
        wf_value other = wf_load(mailboxes, wf_xor(thread, wf_get(distance)));
        wf_barrier(k);
        wf_set(state, e->reducer->merge(wf_get(state), other));
        wf_set(distance, wf_shr(wf_get(distance), 1));
    }
    WF_WHILE(k, wf_ge(wf_get(distance), pitch)) {
        wf_value other = wf_shuffle_xor(wf_get(state), wf_get(distance));
        wf_set(state, e->reducer->merge(wf_get(state), other));
        wf_set(distance, wf_shr(wf_get(distance), 1));
    }
    return wf_get(state);
}

// Whether every other part of this block's outputs is already stored. No block ever waits.
static wf_value arrives_last(const engine *e) {
    wf_kernel *k = e->k;
    wf_value last = wf_shared(k, "last", WF_BOOL, 1), tile = wf_block_id(k);
    wf_barrier(k);
    WF_IF(k, wf_eq(wf_thread_id(k), 0)) {
        wf_fence(k, WF_RELEASE);
        wf_value ticket = wf_atomic_add(e->tickets, tile, 1);
        wf_value is_last = wf_eq(wf_cast(ticket, WF_INDEX), wf_sub(wf_block_count_on(k, 1), 1));
        wf_store(last, 0, is_last);
        WF_IF(k, is_last) {
            wf_fence(k, WF_ACQUIRE);
            wf_atomic_store(e->tickets, tile, 0);
        }
    }
    wf_barrier(k);
    return wf_load(last, 0);
}

static wf_value leads_team(const engine *e) {
    return wf_and(e->live, wf_eq(e->member, 0));
}

static void store_result(const engine *e, wf_value state) {
    int lanes = result_lanes(e->key);
    WF_IF(e->k, leads_team(e))
        wf_store(ops_vectors(e->out, lanes), ops_vector_index(e->place.to, lanes),
                 wf_cast(e->reducer->finish(state, e->count), e->key->output));
}

// The whole

static wf_value declare_partials(wf_value field, int lanes) {
    wf_kernel *k = wf_kernel_of(field);
    char name[32];
    snprintf(name, sizeof name, "partials%d", wf_parameter_count(k));
    return wf_buffer(k, name, wf_vector(wf_type_of(field), lanes), WF_READ_WRITE);
}

static void declare_parameters(engine *e) {
    wf_kernel *k = e->k;
    e->x = wf_buffer(k, "x", e->key->input, WF_READ);
    e->origin.from = wf_scalar(k, "x_origin", WF_INDEX);
    e->out = wf_buffer(k, "out", e->key->output, WF_WRITE);
    e->origin.to = wf_scalar(k, "out_origin", WF_INDEX);
    e->kept = ops_declare_walk(k, "kept", e->key->kept_rank);
    e->reduced = ops_declare_walk(k, "reduced", e->key->reduced_rank);
    e->outputs = wf_scalar(k, "outputs", WF_INDEX);
    e->steps = wf_scalar(k, "steps", WF_INDEX);
    e->count = wf_scalar(k, "count", WF_INDEX);
    e->team = wf_scalar(k, "team", WF_INDEX);
    e->teams = wf_scalar(k, "teams", WF_INDEX);
    e->part_steps = wf_scalar(k, "part_steps", WF_INDEX);
    if (e->key->split) {
        e->tickets = wf_buffer(k, "tickets", WF_U32, WF_READ_WRITE);
        e->partials = map_fields(declare_partials, empty_state(e, 1), result_lanes(e->key));
    }
    if (!e->key->teams) {
        e->team = wf_constant(k, WF_INDEX, 1);
        e->teams = wf_constant(k, WF_INDEX, e->key->threads);
    }
}

static void find_work(engine *e) {
    wf_value thread = wf_thread_id(e->k), team_id;
    if (e->key->across)
        e->member = wf_divmod(thread, e->teams, &team_id);
    else
        team_id = wf_divmod(thread, e->team, &e->member);
    e->output = ops_flatten(wf_block_id(e->k), e->teams, team_id);
    e->live = wf_lt(e->output, e->outputs);
    e->place = ops_locate(&e->kept, e->origin, wf_select(e->live, e->output, 0));
    e->head = wf_zero(e->k, WF_INDEX);
    if (e->key->ragged) {
        e->head = wf_and(wf_neg(e->place.from), e->key->lanes - 1);
        e->steps = ops_vector_index(wf_sub(e->count, e->head), e->key->lanes);
    }
}

static wf_kernel *build_reduction(const void *bytes) {
    const reduce_key *key = bytes;
    wf_kernel *k = ops_kernel(key->reducer->name, key->threads);
    engine e = {.key = key, .reducer = key->reducer, .k = k};
    declare_parameters(&e);
    find_work(&e);

    wf_value state = merge_team(&e, fold_part(&e));
    if (!key->split) {
        store_result(&e, state);
        return k;
    }
    WF_IF(k, leads_team(&e))
        wf_store(e.partials, ops_flatten(wf_block_id_on(k, 1), e.outputs, e.output), state);
    WF_IF(k, arrives_last(&e)) {
        state = fold(&e, parts, result_lanes(key), wf_zero(k, WF_INDEX), wf_block_count_on(k, 1));
        store_result(&e, merge_team(&e, state));
    }
    return k;
}

// Passes the parameters that are left: the tickets, and an array for each field of the states.
static wf_status launch_split(wf_stream *stream, wf_kernel *kernel, wf_size size,
                              ops_arguments *arguments, int64_t states) {
    int first = arguments->count + 1, count = wf_parameter_count(kernel);
    size_t bytes = 0;
    for (int i = first; i < count; i++)
        bytes += ops_room(wf_parameter_at(kernel, i).type, states);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, bytes, &scratch));
    char *memory = scratch.memory;
    arguments->at[first - 1] = wf_memory(scratch.counters, ops_bytes(WF_U32, WF_SCRATCH_COUNTERS));
    for (int i = first; i < count; i++)
        arguments->at[i] = ops_take(&memory, wf_parameter_at(kernel, i).type, states);
    wf_status status = wf_launch_with(stream, kernel, size, arguments->at, count);
    wf_scratch_end(stream, &scratch);
    return status;
}

wf_status ops_launch_reduction(wf_stream *stream, const reduce_plan *plan, const wf_tensor *out,
                               const wf_tensor *x) {
    const reduce_key *key = &plan->key;
    wf_kernel *kernel = wf_kernel_cached(build_reduction, key, sizeof *key);
    wf_size size = {reduce_tiles(plan) * key->threads, plan->parts, 1};
    int64_t outputs = ops_axes_count(&plan->kept);
    ops_arguments arguments = {0};
    ops_pass_span(&arguments, x);
    ops_pass_span(&arguments, out);
    ops_pass_axes(&arguments, &plan->kept);
    ops_pass_axes(&arguments, &plan->reduced);
    ops_pass(&arguments, WF_ARGUMENTS(outputs, ops_axes_count(&plan->reduced), plan->count,
                                      plan->team, key->threads / plan->team, plan->part_steps));
    if (!key->split || !kernel)
        return wf_launch_with(stream, kernel, size, arguments.at, arguments.count);
    return launch_split(stream, kernel, size, &arguments, plan->parts * outputs);
}
