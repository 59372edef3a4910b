// How the threads and blocks of a reduction find their work and merge it.
#include "runtime/ops/reduce/engine.h"

#include <stdio.h>

// Members swap states with ever closer lanes of their warp, from `lanes` apart.
static wf_value merge_in_warp(const engine *e, wf_value own, wf_value lanes) {
    wf_var states = wf_var_of(own), distance = wf_var_of(wf_shr(lanes, 1));
    WF_WHILE(e->k, wf_gt(wf_get(distance), 0)) {
        wf_set(states,
               merge_states(e, wf_get(states), wf_shuffle_xor(wf_get(states), wf_get(distance))));
        wf_set(distance, wf_shr(wf_get(distance), 1));
    }
    return wf_get(states);
}

// For a team of a power of two of neighbouring threads.
static wf_value merge_neighbours(const engine *e, wf_value own) {
    wf_kernel *k = e->k;
    wf_value warp = wf_warp_size(k), totals = wf_shared_like(own, "totals", e->key->threads / 32);
    wf_var states = wf_var_of(merge_in_warp(e, own, wf_min(e->team, warp)));
    if (e->key->strategy == STAGED) // whose teams are never larger
        return wf_get(states);
    WF_IF(k, wf_gt(e->team, warp)) {
        wf_value warps = wf_div(e->team, warp), mask = wf_sub(warps, 1);
        WF_IF(k, wf_eq(wf_lane_id(k), 0))
            wf_store(totals, wf_warp_id(k), wf_get(states));
        wf_barrier(k);
        wf_value other = wf_xor(wf_warp_id(k), wf_and(wf_lane_id(k), mask));
        wf_set(states, merge_in_warp(e, wf_load(totals, other), warps));
    }
    return wf_get(states);
}

// For any team: its upper half hands its states to the lower, until one member is left.
static wf_value merge_by_halves(const engine *e, wf_value own) {
    wf_kernel *k = e->k;
    wf_value thread = wf_thread_id(k),
             mailboxes = wf_shared_like(own, "mailboxes", e->key->threads);
    wf_var states = wf_var_of(own), members = wf_var_of(e->team);
    WF_WHILE(k, wf_gt(wf_get(members), 1)) {
        wf_value count = wf_get(members), kept = wf_shr(wf_add(count, 1), 1);
        WF_IF(k, wf_and(wf_ge(e->member, kept), wf_lt(e->member, count)))
            wf_store(mailboxes, thread, wf_get(states));
        wf_barrier(k);
        WF_IF(k, wf_and(e->live, wf_lt(e->member, wf_sub(count, kept))))
            wf_set(states, merge_states(e, wf_get(states),
                                        wf_load(mailboxes, ops_flatten(kept, e->side, thread))));
        wf_set(members, kept);
    }
    return wf_get(states);
}

// Leaves the team's states with its first member.
static wf_value merge_team(const engine *e, wf_value own) {
    if (!e->key->is_gpu)
        return own;
    return reduce_has_sides(e->key) ? merge_by_halves(e, own) : merge_neighbours(e, own);
}

static wf_value leads_team(const engine *e) {
    return wf_and(e->live, wf_eq(e->member, 0));
}

static wf_value result_of(const engine *e, wf_value state, int which) {
    wf_value result = e->reducer->finish ? e->reducer->finish(state, e->count) : state;
    int given = (int)ops_max(wf_field_count(result), 1), wanted = e->key->outputs[1] ? 2 : 1;
    if (given != wanted)
        wf_kernel_reject(e->k, "reducer '%s' gives %d result%s, but there %s", e->reducer->name,
                         given, given > 1 ? "s" : "",
                         wanted > 1 ? "is a second output" : "is only one output");
    result = wf_field_count(result) ? wf_extract(result, which) : result;
    return wf_cast(e->key->after && !which ? e->key->after(&result, e->after) : result,
                   e->key->outputs[which]);
}

static void store_results(const engine *e, wf_value states) {
    int lanes = states_of(e->key);
    WF_IF(e->k, leads_team(e)) {
        for (int which = 0; which < 2 && e->key->outputs[which]; which++) {
            wf_value results[WF_MAX_LANES];
            for (int lane = 0; lane < lanes; lane++)
                results[lane] = result_of(e, wf_extract(states, lane), which);
            if (e->key->aligned)
                wf_store(ops_vectors(e->outs[which], lanes), ops_vector_index(e->place.to, lanes),
                         ops_join(results, lanes));
            for (int lane = 0; lane < lanes && !e->key->aligned; lane++)
                wf_store(e->outs[which], wf_add(e->place.to, lane), results[lane]);
        }
    }
}

// Where a row's width is no multiple of the lanes, its last step moves back to end with it.
static void find_output(engine *e, wf_value within_tile) {
    e->output = ops_flatten(wf_block_id(e->k), e->tile, within_tile);
    e->live = wf_and(wf_lt(within_tile, e->tile), wf_lt(e->output, e->outputs));
    wf_value output = wf_select(e->live, e->output, 0);
    e->place = ops_locate(&e->kept, e->origin, output);
    if (e->key->aligned || states_of(e->key) == 1)
        return;
    wf_value column =
        wf_mul(e->kept.rank > 1 ? wf_rem(output, e->kept.extent[0]) : output, e->key->lanes);
    wf_value excess = wf_max(wf_sub(column, e->last_column), 0);
    e->place = (ops_place){wf_sub(e->place.from, excess), wf_sub(e->place.to, excess)};
}

// Sets the thread's member, and returns its team. A power of two needs no divisor from the launch.
static wf_value find_team(engine *e, wf_value thread) {
    if (reduce_has_sides(e->key))
        return wf_divmod(thread, e->team, &e->member);
    e->member = wf_and(thread, wf_sub(e->team, 1));
    return wf_shr(thread, wf_trailing_zeros(e->team));
}

// A tile of strips ends with its row.
static wf_value take_strips(engine *e, wf_value side) {
    wf_value width = e->kept.extent[0], tile,
             row = wf_divmod(wf_block_id(e->k), e->strips.tiles, &tile);
    wf_value column = wf_mul(tile, e->side), first = ops_flatten(row, width, column);
    wf_value outputs = wf_min(e->side, wf_sub(width, column));
    e->output = wf_add(first, side);
    e->live = wf_and(wf_lt(wf_thread_id(e->k), wf_mul(e->side, e->team)), wf_lt(side, outputs));
    e->place = ops_locate(&e->kept, e->origin, first);
    e->place.to = ops_flatten(wf_min(side, wf_sub(outputs, 1)), e->kept.stride[0].to, e->place.to);
    return fold_strips(e, e->place.from, side, outputs);
}

static wf_value take_part(engine *e) {
    wf_value side, outer = find_team(e, wf_divmod(wf_thread_id(e->k), e->side, &side));
    if (e->key->strategy == STRIPS)
        return take_strips(e, side);
    find_output(e, ops_flatten(outer, e->side, side));
    return fold_part(e);
}

static void reduce_in_parts(engine *e) {
    wf_kernel *k = e->k;
    wf_var states = wf_var_of(merge_team(e, take_part(e))), done = wf_var_new(k, WF_BOOL, true);
    bool may_be_cut = e->key->is_gpu || e->key->threads == 1; // barriers slow a CPU's loops
    WF_IF(k, wf_and(wf_gt(wf_block_count_on(k, 1), 1), may_be_cut)) {
        wf_value first =
            wf_mul(ops_flatten(wf_block_id_on(k, 1), e->outputs, e->output), states_of(e->key));
        WF_IF(k, leads_team(e))
            for (int i = 0; i < states_of(e->key); i++)
                wf_store(e->partials, wf_add(first, i),
                         cast_like(wf_extract(wf_get(states), i), e->partials));
        wf_set(done, ops_arrives_last(e->tickets, wf_block_id(e->k), wf_block_count_on(e->k, 1)));
        WF_IF(k, wf_get(done))
            wf_set(states, merge_team(e, fold_partials(e)));
    }
    WF_IF(k, wf_get(done))
        store_results(e, wf_get(states));
}

static void reduce_slabs(engine *e) {
    wf_kernel *k = e->k;
    wf_value tile, skipped = stage_slabs(e, &tile);
    wf_value team = find_team(e, wf_thread_id(k));
    wf_unroll(k, 1);
    WF_FOR(k, first, 0, e->tile, wf_div(e->key->threads, e->team)) {
        find_output(e, wf_add(first, team));
        store_results(e, merge_team(e, fold_slab(e, tile, wf_sub(e->place.from, skipped))));
    }
}

// A buffer for a plain state, or a struct of them for a struct.
static wf_value declare_partials(wf_kernel *k, wf_value state) {
    wf_value buffers[MOST_FIELDS];
    for (int i = 0; i < wf_field_count(state); i++)
        buffers[i] = declare_partials(k, wf_extract(state, i));
    if (wf_field_count(state))
        return wf_struct(buffers, wf_field_count(state));
    char name[32];
    snprintf(name, sizeof name, "partials%d", wf_parameter_count(k));
    return wf_buffer(k, name, wf_type_of(state) == WF_INDEX ? WF_I64 : wf_type_of(state),
                     WF_READ_WRITE);
}

static void declare_parameters(engine *e) {
    wf_kernel *k = e->k;
    const reduce_key *key = e->key;
    e->x = wf_buffer(k, "x", key->input, WF_READ);
    e->origin.from = wf_scalar(k, "x_origin", WF_INDEX);
    for (int which = 0; which < 2 && key->outputs[which]; which++) {
        e->outs[which] = wf_buffer(k, which ? "second" : "out", key->outputs[which], WF_WRITE);
        e->origin.to = wf_scalar(k, which ? "second_origin" : "out_origin", WF_INDEX);
    }
    e->kept = ops_declare_walk(k, "kept", key->kept_rank);
    e->reduced = ops_declare_walk(k, "reduced", key->reduced_rank);
#define DECLARE(owner, name) owner name = wf_scalar(k, #name, WF_INDEX)
    DECLARE(e->, outputs), DECLARE(e->, steps), DECLARE(e->, count), DECLARE(e->, team);
    DECLARE(e->, tile), DECLARE(e->, part_steps);
    if (key->strategy == ACROSS || key->strategy == STRIPS)
        DECLARE(e->, side), DECLARE(e->, last_column);
    if (key->strategy == STAGED)
        DECLARE(e->, slab), DECLARE(e->, slab_outputs);
    if (key->strategy == STRIPS) {
        e->strips.piece = ops_declare_divisor(k, "piece");
        e->strips.pitch = ops_declare_divisor(k, "pitch");
        DECLARE(e->strips., height), DECLARE(e->strips., rows), DECLARE(e->strips., skip);
        DECLARE(e->strips., tiles);
    }
    if (key->before)
        ops_declare_numbers(k, key->outputs[0], e->before);
    if (key->after)
        ops_declare_numbers(k, key->outputs[0], e->after);
    e->empty = e->reducer->start(k, wf_type_of(prepare_element(e, wf_zero(k, key->input))));
    e->tickets = wf_buffer(k, "tickets", WF_U32, WF_READ_WRITE);
    e->partials = declare_partials(k, e->empty);
}

static wf_kernel *build_reduction(const void *bytes) {
    const reduce_key *key = bytes;
    wf_kernel *k = ops_kernel(key->reducer->name, key->threads);
    wf_kernel_set_blocks_per_core(k, key->blocks_per_core);
    engine e = {.key = key, .reducer = key->reducer, .k = k};
    declare_parameters(&e);
    if (!reduce_has_sides(key))
        e.side = wf_constant(k, WF_INDEX, 1);
    if (!key->is_gpu)
        e.team = e.side;
    if (key->strategy == RAGGED)
        e.reduced.stride[0].from = wf_int(key->lanes);
    (key->strategy == STAGED ? reduce_slabs : reduce_in_parts)(&e);
    return k;
}

// Passes the parameters that are left: the tickets, and an array for each field of the states.
static wf_status launch_with_states(wf_stream *stream, wf_kernel *kernel, wf_size size,
                                    ops_arguments *arguments, int64_t states) {
    int first = arguments->count + 1, count = wf_parameter_count(kernel);
    size_t bytes = 0;
    for (int i = first; i < count; i++)
        bytes += ops_room(wf_parameter_at(kernel, i).type, states);
    wf_scratch scratch = {0};
    if (states)
        OPS_TRY(wf_scratch_begin(stream, bytes, &scratch));
    char *memory = scratch.memory;
    arguments->at[first - 1] =
        wf_memory(scratch.counters, ops_bytes(WF_U32, states ? WF_SCRATCH_COUNTERS : 0));
    for (int i = first; i < count; i++)
        arguments->at[i] = states ? ops_take(&memory, wf_parameter_at(kernel, i).type, states)
                                  : wf_memory(NULL, 0);
    wf_status status = wf_launch_with(stream, kernel, size, arguments->at, count);
    if (states)
        wf_scratch_end(stream, &scratch);
    return status;
}

wf_status ops_launch_reduction(wf_stream *stream, const reduce_plan *plan, const wf_reduction *how,
                               const wf_tensor *const *tensors) {
    const reduce_key *key = &plan->key;
    int64_t outputs = ops_axes_count(&plan->kept);
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass_span(&arguments, tensors[1]);
    ops_pass_span(&arguments, tensors[0]);
    if (how->second)
        ops_pass_span(&arguments, tensors[2]);
    ops_pass_axes(&arguments, &plan->kept);
    ops_pass_axes(&arguments, &plan->reduced);
    ops_pass(&arguments, WF_ARGUMENTS(outputs, ops_axes_count(&plan->reduced), plan->count,
                                      plan->team, plan->tile, plan->part_steps));
    if (key->strategy == ACROSS || key->strategy == STRIPS)
        ops_pass(&arguments, WF_ARGUMENTS(plan->side, plan->last_column));
    if (key->strategy == STAGED)
        ops_pass(&arguments, WF_ARGUMENTS(plan->slab, plan->slab_outputs));
    const strips_plan *s = &plan->strips;
    if (key->strategy == STRIPS)
        ops_pass(&arguments, WF_ARGUMENTS(OPS_DIVISOR(s->piece), OPS_DIVISOR(s->pitch), s->height,
                                          s->rows, s->skip, s->tiles));
    if (key->before)
        ops_pass_numbers(&arguments, &how->before);
    if (key->after)
        ops_pass_numbers(&arguments, &how->after);
    wf_size size = {reduce_tiles(plan) * key->threads, plan->parts, 1};
    return launch_with_states(stream, wf_kernel_cached(build_reduction, key, sizeof *key), size,
                              &arguments,
                              plan->parts > 1 ? plan->parts * outputs * states_of(key) : 0);
}
