// The kernel of softmax and the norms; plan.h says how it shares out the work.
#include "runtime/ops/normalize/access.h"
#include "runtime/ops/normalize/summary.h"

typedef struct engine {
    const norm_key *key;
    wf_kernel *k;
    // The parameters.
    wf_value x, out, weight, bias, epsilon;
    ops_place origin, stride;
    ops_walk kept;
    wf_value rows, length, part_steps, stashed;
    wf_value stash;    // [turn, thread] steps
    wf_value partials; // [row, part] summaries
    // This thread's work.
    wf_value member, row;
    wf_value live;       // false for the teams past the last row, which read that row again
    ops_place place;     // of the row's first element
    wf_value head;       // elements of a ragged row before its first step
    wf_value start, end; // steps
    // What is known of the row once it is read.
    wf_value center;
    norm_factors factors;
} engine;

// Where a thread gets some steps from.
typedef enum source {
    READ_LAST,  // memory, for the last time
    READ_TWICE, // memory, which will be read again
    READ_STASHING,
    READ_STASH,
} source;

static bool is_split(const norm_key *key) {
    return key->strategy >= NORM_SUMMARIZE_PARTS;
}

// Such rows need the cache for what they read twice, so all their other accesses stream.
static bool is_long(const norm_key *key) {
    return key->strategy >= NORM_LOOPED;
}

// Reading and writing

static wf_value load_input(const engine *e, wf_value position, int lanes, source from) {
    bool in_memory = e->key->strategy != NORM_TILED;
    wf_value x = is_long(e->key) && from != READ_TWICE ? wf_with(e->x, WF_STREAMING) : e->x;
    return norm_load(x, ops_flatten(position, e->stride.from, e->place.from), lanes, in_memory);
}

// This member's turns from the team's step `first` on. Those past the end read a step that exists.
static void place_steps(const engine *e, norm_items *items, wf_value first, int count) {
    items->count = count;
    for (int turn = 0; turn < count; turn++) {
        norm_item *item = &items->at[turn];
        wf_value step = wf_add(wf_add(first, e->member), turn * e->key->team);
        item->valid = wf_lt(step, e->end);
        item->position =
            wf_add(wf_mul(wf_select(item->valid, step, 0), norm_step_length(e->key)), e->head);
    }
}

static void read_steps(const engine *e, norm_items *items, wf_value first, int count, source from) {
    const norm_key *key = e->key;
    place_steps(e, items, first, count);
    wf_value slot = wf_add(wf_mul(wf_sub(first, key->team * key->held), key->threads / key->team),
                           wf_thread_id(e->k));
    for (int turn = 0; turn < count; turn++)
        items->at[turn].value = from == READ_STASH
                                    ? wf_load(e->stash, wf_add(slot, turn * key->threads))
                                    : load_input(e, items->at[turn].position, key->lanes, from);
    for (int turn = 0; from == READ_STASHING && turn < count; turn++)
        wf_store(e->stash, wf_add(slot, turn * key->threads), items->at[turn].value);
}

// The steps that stay in registers, and in a row's first part its edges.
static void read_held(const engine *e, norm_items *items, source from) {
    const norm_key *key = e->key;
    read_steps(e, items, e->start, key->held, from);
    wf_value covered = wf_and(wf_sub(e->length, e->head), -key->lanes);
    for (int first = 0; key->ragged && first < 3 * key->lanes - 2; first += key->team) {
        wf_value edge = wf_add(e->member, first);
        wf_value position = wf_select(wf_lt(edge, e->head), edge, wf_add(edge, covered));
        wf_value valid = wf_and(wf_lt(position, e->length), wf_eq(e->start, 0));
        position = wf_select(valid, position, 0);
        items->at[items->count++] = (norm_item){valid, position, load_input(e, position, 1, from)};
    }
}

static wf_value load_parameter(const engine *e, wf_value buffer, const norm_item *item) {
    const norm_key *key = e->key;
    int lanes = wf_type_lanes(wf_type_of(item->value)) / norm_state_lanes(key);
    return wf_cast(norm_load(buffer, item->position, lanes, !key->ragged), key->accumulator);
}

static wf_value result_of(const engine *e, const norm_item *item) {
    const norm_key *key = e->key;
    wf_value result = key->formula->result(norm_deviation(key, item, e->center), e->factors);
    if (key->weight && key->bias) {
        wf_value weight = load_parameter(e, e->weight, item);
        return wf_fma(result, weight, load_parameter(e, e->bias, item));
    }
    if (key->weight)
        return wf_mul(result, load_parameter(e, e->weight, item));
    return key->bias ? wf_add(result, load_parameter(e, e->bias, item)) : result;
}

static void write_items(const engine *e, const norm_items *items) {
    bool in_memory = e->key->strategy != NORM_TILED;
    wf_value out = is_long(e->key) ? wf_with(e->out, WF_STREAMING) : e->out;
    for (const norm_item *item = items->at; item < items->at + items->count; item++) {
        wf_value result = wf_cast(result_of(e, item), e->key->output);
        WF_IF(e->k, wf_and(e->live, item->valid))
            norm_store(out, ops_flatten(item->position, e->stride.to, e->place.to), result,
                       in_memory);
    }
}

static void settle(engine *e, norm_summary row) {
    e->center = row.center;
    e->factors = e->key->formula->factors(&row, e->epsilon);
}

// Rows in registers

static void run_held(engine *e) {
    norm_items items;
    read_held(e, &items, READ_LAST);
    settle(e, norm_summarize_row(e->key, &items, e->length, NULL));
    write_items(e, &items);
}

static void run_tiled(engine *e) {
    const norm_key *key = e->key;
    int teams = key->threads / key->team;
    wf_value first_row = wf_mul(wf_block_id(e->k), teams), first = wf_mul(first_row, e->length);
    wf_value count = wf_mul(wf_min(wf_sub(e->rows, first_row), teams), e->length);
    wf_value room = norm_tile_room(e->k, key);
    norm_tile in = norm_place_tile(room, e->x, wf_add(e->origin.from, first), count);
    norm_tile out = norm_place_tile(room, e->out, wf_add(e->origin.to, first), count);
    wf_value offset = wf_mul(wf_rem(e->row, teams), e->length);
    e->x = in.copy;
    e->out = out.copy;
    e->place = (ops_place){wf_add(in.start, offset), wf_add(out.start, offset)};

    norm_items items;
    norm_move_tile(key, &in, true);
    wf_barrier(e->k);
    read_held(e, &items, READ_LAST);
    wf_barrier(e->k);
    settle(e, norm_summarize_row(key, &items, e->length, NULL));
    write_items(e, &items);
    wf_barrier(e->k);
    norm_move_tile(key, &out, false);
}

// Longer rows

static wf_value after_held(const engine *e) {
    return wf_add(e->start, e->key->team * e->key->held);
}

static void absorb(const engine *e, wf_var state, norm_summary more) {
    wf_set(state, norm_pack(norm_merge(e->key, norm_unpack(wf_get(state)), more)));
}

static void read_into(const engine *e, const wf_var *values, wf_value first, source from) {
    norm_items items;
    read_steps(e, &items, first, norm_batch(e->key), from);
    for (int turn = 0; turn < items.count; turn++)
        wf_set(values[turn], items.at[turn].value);
}

// A batch of the steps after those that are held. The first batches wait in the stash, if there is
// one; one loop serves them and the rest, since its arithmetic is most of the kernel's length.
static void read_batch(const engine *e, norm_items *items, wf_value first, bool again) {
    int count = norm_batch(e->key);
    source from = again ? READ_LAST : READ_TWICE;
    if (e->key->strategy != NORM_LOOPED || norm_works_alone(e->key)) {
        read_steps(e, items, first, count, from);
        return;
    }
    wf_var values[NORM_BATCH];
    for (int turn = 0; turn < count; turn++)
        values[turn] = wf_var_of(wf_zero(e->k, wf_type_of(e->stash)));
    wf_value stashes = wf_lt(first, wf_add(after_held(e), e->stashed));
    WF_IF(e->k, stashes)
        read_into(e, values, first, again ? READ_STASH : READ_STASHING);
    else
        read_into(e, values, first, from);
    place_steps(e, items, first, count);
    for (int turn = 0; turn < count; turn++)
        items->at[turn].value = wf_get(values[turn]);
}

static void absorb_steps(const engine *e, wf_var state) {
    wf_unroll(e->k, 1);
    WF_FOR(e->k, first, after_held(e), e->end, e->key->team * norm_batch(e->key)) {
        norm_items items;
        read_batch(e, &items, first, false);
        absorb(e, state, norm_summarize(e->key, &items));
    }
}

// Backwards, because what was read last is the likeliest to be still in the cache.
static void write_steps(const engine *e) {
    int batch = e->key->team * norm_batch(e->key);
    wf_value steps = wf_sub(e->end, after_held(e));
    wf_value last = wf_add(after_held(e), wf_and(wf_sub(steps, 1), -batch));
    wf_unroll(e->k, 1);
    WF_FOR(e->k, done, 0, steps, batch) {
        norm_items items;
        read_batch(e, &items, wf_sub(last, done), true);
        write_items(e, &items);
    }
}

static void run_looped(engine *e) {
    wf_var state = wf_var_of(norm_pack(norm_empty(e->k, e->key)));
    absorb_steps(e, state);
    norm_summary others = norm_unpack(wf_get(state));
    norm_items held;
    read_held(e, &held, READ_LAST);
    settle(e, norm_summarize_row(e->key, &held, e->length, &others));
    write_items(e, &held);
    write_steps(e);
}

static wf_value partial_index(const engine *e, wf_value part) {
    return ops_flatten(e->row, wf_block_count_on(e->k, 1), part);
}

static void summarize_part(engine *e) {
    norm_items held;
    read_held(e, &held, READ_TWICE);
    wf_var state = wf_var_of(norm_pack(norm_summarize(e->key, &held)));
    absorb_steps(e, state);

    wf_value steps = wf_max(wf_sub(e->end, e->start), 0);
    wf_value edges =
        wf_sub(e->length, wf_and(wf_sub(e->length, e->head), -norm_step_length(e->key)));
    wf_value length =
        wf_add(wf_mul(steps, norm_step_length(e->key)), wf_select(wf_eq(e->start, 0), edges, 0));
    norm_summary part = norm_merge_team(e->key, norm_unpack(wf_get(state)), length);
    WF_IF(e->k, wf_and(e->live, wf_eq(e->member, 0)))
        wf_store(e->partials, partial_index(e, wf_block_id_on(e->k, 1)), norm_pack(part));
}

static void write_part(engine *e) {
    wf_var state = wf_var_of(norm_pack(norm_empty(e->k, e->key)));
    wf_unroll(e->k, 1);
    WF_FOR(e->k, part, e->member, wf_block_count_on(e->k, 1), e->key->team)
        absorb(e, state, norm_unpack(wf_load(e->partials, partial_index(e, part))));
    settle(e, norm_merge_team(e->key, norm_unpack(wf_get(state)), e->length));
    write_steps(e);
    norm_items held;
    read_held(e, &held, READ_LAST);
    write_items(e, &held);
}

// The whole

static wf_type partial_type(const norm_key *key) {
    return wf_vector(key->accumulator, norm_state_lanes(key));
}

static void declare_partials(engine *e) {
    static const char *const names[NORM_FIELDS] = {"centers", "counts", "sums0", "sums1"};
    wf_value fields[NORM_FIELDS];
    for (int i = 0; i < NORM_FIELDS; i++)
        fields[i] = wf_buffer(e->k, names[i], partial_type(e->key), WF_READ_WRITE);
    e->partials = wf_struct(fields, NORM_FIELDS);
}

static void declare_parameters(engine *e) {
    const norm_key *key = e->key;
    wf_kernel *k = e->k;
    e->x = wf_buffer(k, "x", key->input, WF_READ);
    e->origin.from = wf_scalar(k, "x_origin", WF_INDEX);
    e->out = wf_buffer(k, "out", key->output, WF_WRITE);
    e->origin.to = wf_scalar(k, "out_origin", WF_INDEX);
    e->kept = ops_declare_walk(k, "kept", key->kept_rank);
    e->rows = wf_scalar(k, "rows", WF_INDEX);
    e->length = wf_scalar(k, "length", WF_INDEX);
    e->stride.from = wf_scalar(k, "x_stride", WF_INDEX);
    e->stride.to = wf_scalar(k, "out_stride", WF_INDEX);
    e->part_steps = wf_scalar(k, "part_steps", WF_INDEX);
    e->epsilon = wf_scalar(k, "epsilon", key->accumulator);
    if (key->weight)
        e->weight = wf_buffer(k, "weight", key->weight, WF_READ);
    if (key->bias)
        e->bias = wf_buffer(k, "bias", key->bias, WF_READ);
    if (key->strategy == NORM_LOOPED) {
        e->stashed = wf_scalar(k, "stashed", WF_INDEX);
        e->stash = wf_dynamic_shared(k, "stash", wf_vector(key->input, key->lanes));
    }
    if (is_split(key))
        declare_partials(e);
    if (key->consecutive)
        e->stride.from = e->stride.to = wf_constant(k, WF_INDEX, 1);
}

static void find_work(engine *e) {
    const norm_key *key = e->key;
    wf_kernel *k = e->k;
    wf_value thread = wf_thread_id(k);
    e->member = wf_rem(wf_div(thread, key->pitch), key->team);
    wf_value team = wf_add(wf_mul(wf_div(thread, key->pitch * key->team), key->pitch),
                           wf_rem(thread, key->pitch));
    wf_value row = wf_add(wf_mul(wf_block_id(k), key->threads / key->team), team);
    e->live = wf_lt(row, e->rows);
    e->row = wf_min(row, wf_sub(e->rows, 1));
    e->place = ops_locate(&e->kept, e->origin, e->row);
    e->head = e->start = wf_zero(k, WF_INDEX);
    if (key->ragged) // two vectors make a sector of memory, which is slow to write in pieces
        e->head = wf_and(wf_neg(e->place.to), 2 * key->lanes - 1);
    e->end = ops_vector_index(wf_sub(e->length, e->head), norm_step_length(key));
    if (is_split(key)) {
        e->start = wf_mul(wf_block_id_on(k, 1), e->part_steps);
        e->end = wf_min(e->end, wf_add(e->start, e->part_steps));
    }
}

static wf_kernel *build(const void *bytes) {
    static void (*const strategies[])(engine *) = {
        [NORM_HELD] = run_held,          [NORM_TILED] = run_tiled,
        [NORM_LOOPED] = run_looped,      [NORM_SUMMARIZE_PARTS] = summarize_part,
        [NORM_WRITE_PARTS] = write_part,
    };
    const norm_key *key = bytes;
    engine e = {.key = key, .k = ops_kernel(key->formula->name, key->threads)};
    wf_kernel_set_blocks_per_core(e.k, norm_blocks_per_core(key));
    declare_parameters(&e);
    find_work(&e);
    strategies[key->strategy](&e);
    return e.k;
}

static wf_status launch(wf_stream *stream, const norm_plan *plan, norm_strategy strategy,
                        const ops_arguments *arguments) {
    norm_key key = plan->key;
    key.strategy = strategy;
    int64_t blocks = ops_divide_up(ops_axes_count(&plan->kept), key.threads / key.team);
    wf_size size = {blocks * key.threads, plan->parts, 1};
    return wf_launch_with(stream, wf_kernel_cached(build, &key, sizeof key), size, arguments->at,
                          arguments->count);
}

static wf_status launch_parts(wf_stream *stream, const norm_plan *plan, ops_arguments *arguments) {
    wf_type type = partial_type(&plan->key);
    int64_t count = ops_axes_count(&plan->kept) * plan->parts;
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, NORM_FIELDS * ops_room(type, count), &scratch));
    char *memory = scratch.memory;
    for (int i = 0; i < NORM_FIELDS; i++)
        ops_pass(arguments, WF_ARGUMENTS(ops_take(&memory, type, count)));
    wf_status status = launch(stream, plan, NORM_SUMMARIZE_PARTS, arguments);
    if (status == WF_OK)
        status = launch(stream, plan, NORM_WRITE_PARTS, arguments);
    wf_scratch_end(stream, &scratch);
    return status;
}

// A tiled tensor's buffer starts at the vector boundary below it. What lies between is not touched.
static void pass_tensor(ops_arguments *arguments, const norm_key *key, const wf_tensor *tensor) {
    if (key->strategy != NORM_TILED) {
        ops_pass_span(arguments, tensor);
        return;
    }
    size_t skipped = (uintptr_t)tensor->data % OPS_WIDE_BYTES;
    size_t bytes = skipped + ops_bytes(tensor->type, wf_tensor_count(tensor));
    ops_pass(arguments, WF_ARGUMENTS(wf_memory((const char *)tensor->data - skipped, bytes),
                                     skipped / wf_type_size(tensor->type)));
}

wf_status norm_launch(wf_stream *stream, const norm_plan *plan, const wf_tensor *out,
                      const wf_tensor *x, const norm_request *request) {
    const norm_key *key = &plan->key;
    ops_arguments arguments = {0};
    pass_tensor(&arguments, key, x);
    pass_tensor(&arguments, key, out);
    ops_pass_axes(&arguments, &plan->kept);
    ops_pass(&arguments, WF_ARGUMENTS(ops_axes_count(&plan->kept), plan->row.extent, plan->row.from,
                                      plan->row.to, plan->part_steps, request->epsilon));
    if (key->weight)
        ops_pass(&arguments, WF_ARGUMENTS(ops_memory(request->weight)));
    if (key->bias)
        ops_pass(&arguments, WF_ARGUMENTS(ops_memory(request->bias)));
    if (key->strategy == NORM_LOOPED)
        ops_pass(&arguments,
                 WF_ARGUMENTS(plan->stashed, plan->stashed * (key->threads / key->team)));
    return is_split(key) ? launch_parts(stream, plan, &arguments)
                         : launch(stream, plan, key->strategy, &arguments);
}
