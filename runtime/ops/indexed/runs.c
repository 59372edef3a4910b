// Updates of any size. Grouping makes the updates of each row a run. The grouped order is cut into
// equal chunks, so a hot row is no slower than the rest, and a thread takes one vector's column of
// one chunk. It applies the runs that lie within its chunk. Of a run that crosses an end of the
// chunk it leaves the total as a carry. The carries are again runs of updates, two for each chunk,
// so the same kernel takes them next, until one chunk is left. Every row is written once.
#include "runtime/ops/indexed/indexed.h"

enum {
    BATCH = 4,       // updates in flight, each with the row of x that it may need
    CARRY_BATCH = 8, // carries are too few to fill the device, so latency is all that counts
    BLOCKS_PER_CORE = 3,
    SHORTEST_CHUNK = 32,
    LONGEST_CHUNK = 256,
    WAVES = 2, // of threads that longer chunks must leave
};

typedef struct runs_key {
    update_key update;
    wf_type word;
    uint16_t lanes;
    uint16_t carried; // the updates are carries: in grouped order, and of the accumulator's type
} runs_key;

typedef struct runs {
    wf_kernel *k;
    const runs_key *key;
    // The parameters.
    wf_value x, values, rows, positions, carries, carry_rows;
    wf_value extent, count, width, chunk_size, chunks;
    // This thread's work.
    wf_value outer, chunk, column;
    wf_value none;      // the row of a bad index, of a missing carry, and past the end
    wf_value continued; // the row of the last update before the chunk
    wf_value cut;       // the chunk's start if one run crosses both its ends, else -1
    wf_var total;       // of the run so far
    wf_var fresh;       // there is none: the next update starts a run
} runs;

// The element of this thread's column in a row of an array that has `height` of them.
static wf_value element(const runs *r, wf_value height, wf_value row) {
    return ops_flatten(ops_flatten(r->outer, height, wf_cast(row, WF_INDEX)), r->width, r->column);
}

static wf_value row_at(const runs *r, wf_value update) {
    wf_value inside = wf_clamp(update, 0, wf_sub(r->count, 1));
    return wf_select(wf_eq(inside, update), wf_load(r->rows, inside), r->none);
}

enum { HEAD, TAIL };

static wf_value carry_slot(const runs *r, int end) {
    return wf_add(wf_mul(r->chunk, 2), end);
}

static void store_carry(const runs *r, int end, wf_value total) {
    wf_store(r->carries, element(r, wf_mul(r->chunks, 2), carry_slot(r, end)), total);
}

static void take_batch(const runs *r, wf_value first, int size) {
    wf_kernel *k = r->k;
    const update_key *update = &r->key->update;
    wf_value row[CARRY_BATCH + 1], source[CARRY_BATCH];
    for (int i = 0; i <= size; i++)
        row[i] = row_at(r, wf_add(first, i));
    for (int i = 0; i < size; i++) {
        source[i] = wf_min(wf_add(first, i), wf_sub(r->count, 1));
        if (!r->key->carried)
            source[i] = wf_load(r->positions, source[i]);
    }

    wf_value ends[CARRY_BATCH], applies[CARRY_BATCH], value[CARRY_BATCH], old[CARRY_BATCH];
    for (int i = 0; i < size; i++) {
        wf_value real = wf_ne(row[i], r->none);
        ends[i] = wf_ne(row[i], row[i + 1]);
        if (i == 0)
            ends[i] = wf_or(ends[i], wf_eq(first, r->cut));
        applies[i] = wf_and(wf_and(real, ends[i]), wf_ne(row[i], r->continued));
        wf_value exists = wf_or(real, !r->key->carried); // a missing carry was never written
        value[i] = ops_load_if(exists, r->values, element(r, r->count, source[i]));
        old[i] = ops_load_if(applies[i], r->x, element(r, r->extent, row[i]));
    }

    for (int i = 0; i < size; i++) {
        wf_value own = r->key->carried ? value[i] : indexed_widen(update, value[i]);
        wf_value total =
            wf_select(wf_get(r->fresh), own, indexed_combine(update, wf_get(r->total), own));
        WF_IF(k, applies[i])
            wf_store(r->x, element(r, r->extent, row[i]), indexed_updated(update, old[i], total));
        WF_IF(k, wf_and(ends[i], wf_and(wf_eq(row[i], r->continued), wf_ne(row[i], r->none))))
            store_carry(r, HEAD, total);
        wf_set(r->total, total);
        wf_set(r->fresh, ends[i]);
    }
}

static void finish_chunk(const runs *r, wf_value start, wf_value end) {
    wf_value last = row_at(r, wf_sub(end, 1));
    wf_value head = wf_select(wf_eq(row_at(r, start), r->continued), r->continued, r->none);
    wf_value tail = wf_select(wf_eq(row_at(r, end), last), last, r->none);
    WF_IF(r->k, wf_ne(tail, r->none))
        store_carry(r, TAIL, wf_get(r->total));
    WF_IF(r->k, wf_eq(wf_or(r->outer, r->column), 0)) {
        wf_store(r->carry_rows, carry_slot(r, HEAD), head);
        wf_store(r->carry_rows, carry_slot(r, TAIL), tail);
    }
}

static runs declare_runs(const runs_key *key) {
    wf_kernel *k = ops_kernel(key->carried ? "update_by_carries" : "update_by_runs", OPS_THREADS);
    wf_type vector = wf_vector(key->update.values_type, key->lanes);
    wf_type totals = wf_vector(indexed_accumulator(&key->update), key->lanes);
    if (!key->carried)
        wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    runs r = {.k = k, .key = key};
    r.x = wf_buffer(k, "x", wf_vector(key->update.type, key->lanes), WF_READ_WRITE);
    // Loads of read-only carries would be put off until after the stores, one wait each.
    r.values = key->carried ? wf_buffer(k, "values", totals, WF_READ_WRITE)
                            : wf_buffer(k, "values", vector, WF_READ);
    r.rows = wf_buffer(k, "rows", key->word, WF_READ);
    r.positions = wf_buffer(k, "positions", key->word, WF_READ);
    r.carries = wf_buffer(k, "carries", totals, WF_WRITE);
    r.carry_rows = wf_buffer(k, "carry_rows", key->word, WF_WRITE);
    r.extent = wf_scalar(k, "extent", WF_INDEX);
    r.count = wf_scalar(k, "count", WF_INDEX);
    r.width = wf_scalar(k, "width", WF_INDEX);
    r.chunk_size = wf_scalar(k, "chunk_size", WF_INDEX);
    r.chunks = wf_scalar(k, "chunks", WF_INDEX);
    r.none = wf_cast(r.extent, key->word);
    r.total = wf_var_of(wf_zero(k, totals));
    r.fresh = wf_var_new(k, WF_BOOL, 1);
    return r;
}

static wf_kernel *build_runs(const void *key) {
    runs r = declare_runs(key);
    r.outer = wf_divmod(wf_divmod(wf_global_id(r.k), r.width, &r.column), r.chunks, &r.chunk);
    wf_value start = wf_mul(r.chunk, r.chunk_size);
    wf_value end = wf_min(wf_add(start, r.chunk_size), r.count);
    r.continued = row_at(&r, wf_sub(start, 1));
    // A run that covers the chunk is cut to fill both carries, or a gap would break it next time.
    wf_value covered = wf_and(wf_eq(row_at(&r, end), r.continued), wf_ne(r.continued, r.none));
    r.cut = wf_select(covered, start, -1);
    int batch = r.key->carried ? CARRY_BATCH : BATCH;
    WF_FOR(r.k, first, start, end, batch)
        take_batch(&r, first, batch);
    finish_chunk(&r, start, end);
    return r.k;
}

// Longer chunks leave fewer carries, shorter ones more threads.
static int64_t chunk_size(const indexed_problem *p, int64_t count) {
    int64_t vectors = p->outer * count * (p->inner / indexed_lanes(p));
    int64_t size = ops_power_below(vectors / (WAVES * ops_resident_threads(p->device)));
    return ops_min(ops_max(size, SHORTEST_CHUNK), LONGEST_CHUNK);
}

// Of this level and all that follow it.
static size_t carry_bytes(const indexed_problem *p, int64_t count) {
    int64_t carries = 2 * ops_divide_up(count, chunk_size(p, count));
    return ops_room(indexed_accumulator(&p->update), p->outer * carries * p->inner) +
           ops_room(indexed_word(p), carries) + (carries > 2 ? carry_bytes(p, carries) : 0);
}

static wf_status apply_groups(const indexed_problem *p, indexed_groups groups, char *memory) {
    runs_key key = {p->update, indexed_word(p), (uint16_t)indexed_lanes(p), false};
    wf_argument values = ops_memory(p->rows), rows = groups.rows;
    int64_t width = p->inner / key.lanes;
    for (int64_t count = p->count;; key.carried = true) {
        int64_t size = chunk_size(p, count), chunks = ops_divide_up(count, size);
        wf_argument carries =
            ops_take(&memory, indexed_accumulator(&p->update), p->outer * 2 * chunks * p->inner);
        wf_argument carry_rows = ops_take(&memory, key.word, 2 * chunks);
        OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_runs, &key, sizeof key),
                          p->outer * chunks * width, ops_memory(p->x), values, rows,
                          groups.positions, carries, carry_rows, p->extent, count, width, size,
                          chunks));
        if (chunks == 1)
            return WF_OK;
        values = carries;
        rows = carry_rows;
        count = 2 * chunks;
    }
}

wf_status indexed_update_by_runs(const indexed_problem *p) {
    size_t grouping_bytes = p->grouping ? 0 : indexed_grouping_bytes(p);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, grouping_bytes + carry_bytes(p, p->count), &scratch));
    indexed_groups groups;
    wf_status status = WF_OK;
    if (p->grouping)
        groups = indexed_groups_of(p->grouping);
    else
        status = indexed_group(p, scratch.memory, &groups);
    if (status == WF_OK)
        status = apply_groups(p, groups, (char *)scratch.memory + grouping_bytes);
    wf_scratch_end(p->stream, &scratch);
    return status;
}
