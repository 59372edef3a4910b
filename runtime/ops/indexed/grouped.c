// Updates of any size. Grouping makes the updates of each row a run, and each block applies a
// stretch of that order. Of a run that crosses an end of its stretch it leaves the total as a
// carry. The carries are again runs of updates, two for each stretch, so the same kernel takes them
// next, until one stretch is left.
#include "runtime/ops/indexed/runs.h"

enum {
    MOST_COLUMNS = 32,
    SHORTEST_CHUNK = 4,
    LONGEST_CHUNK = 64,
    LONGEST_CARRY_CHUNK = 32,
};

typedef struct grouped_key {
    update_key update;
    wf_type word;
    uint16_t lanes;
    uint8_t of_carries, inlined;
} grouped_key;

// The updates that a thread has in flight, each with the row of x that it may need, and the most
// blocks that a core holds with no spills. Carries are too few to fill the device, so only latency
// and the time to compile count.
typedef struct pace {
    int batch, blocks_per_core;
} pace;

static pace pace_of(const grouped_key *key) {
    size_t total = ops_bytes(indexed_accumulator(&key->update), key->lanes);
    if (key->of_carries)
        return (pace){total >= OPS_WIDE_BYTES ? RUNS_MOST_BATCH / 2 : RUNS_MOST_BATCH, 1};
    if (total <= 4)
        return (pace){4, 6};
    bool widens = total > ops_bytes(key->update.type, key->lanes);
    return (pace){widens ? 2 : 4, total <= 32 ? 4 : 2};
}

typedef struct grouped {
    runs r;
    wf_value rows, sources, carries, carry_rows, stretches, stretch;
} grouped;

// The arrays have room for whole vectors.
static wf_value words_at(wf_value array, wf_value first, int lanes) {
    return wf_load(ops_vectors(array, lanes), ops_vector_index(first, lanes));
}

static wf_value rows_of(const runs *r, wf_value first, int lanes) {
    return words_at(((const grouped *)r)->rows, first, lanes);
}

static wf_value sources_of(const runs *r, wf_value first, int lanes) {
    wf_value own[RUNS_MOST_BATCH];
    for (int i = 0; i < lanes; i++)
        own[i] = wf_add(first, i);
    return r->of_carries ? wf_construct(own, lanes)
                         : words_at(((const grouped *)r)->sources, first, lanes);
}

static wf_value carry_slot(const grouped *g, run_end end) {
    return wf_add(wf_mul(g->stretch, 2), end);
}

static void store_carry(const runs *r, run_end end, wf_value total) {
    const grouped *g = (const grouped *)r;
    wf_store(g->carries, runs_element(r, wf_mul(g->stretches, 2), carry_slot(g, end)), total);
}

// `edge` is the first update after that end of the stretch.
static void store_carry_row(const grouped *g, run_end end, wf_value edge) {
    wf_value row = runs_row_at(&g->r, edge),
             crosses = wf_eq(runs_row_at(&g->r, wf_sub(edge, 1)), row);
    wf_store(g->carry_rows, carry_slot(g, end),
             wf_cast(wf_select(crosses, row, g->r.extent), wf_type_of(g->carry_rows)));
}

static wf_kernel *build_grouped(const void *bytes) {
    const grouped_key *key = bytes;
    wf_kernel *k =
        ops_kernel(key->of_carries ? "update_by_carries" : "update_by_runs", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, pace_of(key).blocks_per_core);
    grouped g = {.r = {k, &key->update, OPS_THREADS, pace_of(key).batch, key->of_carries,
                       key->inlined, rows_of, sources_of, .carry = store_carry}};
    runs *r = &g.r;
    runs_declare(r, key->lanes);
    r->x = wf_with(r->x, WF_BYPASS_L1); // which is better spent on the rows and sources
    if (!key->of_carries)
        r->values = wf_with(r->values, WF_BYPASS_L1);
    g.rows = wf_buffer(k, "rows", key->word, WF_READ);
    g.sources = wf_buffer(k, "sources", key->word, WF_READ);
    g.carries =
        wf_buffer(k, "carries", wf_vector(indexed_accumulator(r->update), key->lanes), WF_WRITE);
    g.carry_rows = wf_buffer(k, "carry_rows", key->word, WF_WRITE);
    r->extent = wf_scalar(k, "extent", WF_INDEX);
    r->height = r->count = wf_scalar(k, "count", WF_INDEX);
    r->chunk_size = wf_scalar(k, "chunk_size", WF_INDEX);
    g.stretches = wf_scalar(k, "stretches", WF_INDEX);
    wf_value row_slabs = wf_scalar(k, "row_slabs", WF_INDEX), slab;

    // Neighbouring blocks take the slabs of the same rows, and then further rows of the same lines.
    wf_value line = wf_divmod(wf_divmod(wf_block_id(k), row_slabs, &slab), g.stretches, &g.stretch);
    slab = ops_flatten(line, row_slabs, slab);
    wf_value length = wf_mul(r->chunks, r->chunk_size);
    r->start = wf_mul(g.stretch, length);
    WF_IF(k, wf_eq(wf_or(slab, wf_thread_id(k)), 0)) {
        store_carry_row(&g, RUN_HEAD, r->start);
        store_carry_row(&g, RUN_TAIL, wf_add(r->start, length));
    }
    runs_apply(r, slab);
    return k;
}

// How the blocks share the updates, or one level of their carries.
typedef struct level {
    int64_t count, columns, chunk_size;
} level;

static int64_t width_of(const indexed_problem *p) {
    return p->inner / indexed_lanes(p);
}

static int64_t stretches_of(level l) {
    return ops_divide_up(l.count, OPS_THREADS / l.columns * l.chunk_size);
}

// Longer chunks leave fewer carries, shorter ones more threads. Where rows are narrow, short chunks
// also keep the accesses of neighbouring threads together.
static level first_level(const indexed_problem *p) {
    int64_t width = width_of(p), vectors = p->outer * p->count * width;
    int64_t size = ops_min(vectors / ops_resident_threads(p->device), LONGEST_CHUNK);
    if (p->device->is_gpu)
        size = ops_min(size, (int64_t)ops_bytes(p->rows->type, p->inner) / 4);
    return (level){p->count, ops_min(width, MOST_COLUMNS),
                   ops_power_below(ops_max(size, SHORTEST_CHUNK))};
}

// It is the last, if chunks of modest length allow that.
static level next_level(const indexed_problem *p, level before) {
    int64_t count = 2 * stretches_of(before),
            columns = OPS_THREADS / ops_divide_up(count, RUNS_MOST_BATCH);
    columns = ops_min(ops_max(columns, 2), p->outer * width_of(p));
    int64_t size = ops_round_up(ops_divide_up(count, OPS_THREADS / columns), RUNS_MOST_BATCH);
    return (level){count, columns, size <= LONGEST_CARRY_CHUNK ? size : RUNS_MOST_BATCH};
}

// Of this level and all that follow it.
static size_t carry_bytes(const indexed_problem *p, level l) {
    int64_t carries = 2 * stretches_of(l);
    return ops_room(indexed_accumulator(&p->update), p->outer * carries * p->inner) +
           ops_room(indexed_word(p), indexed_padded(carries)) +
           (carries > 2 ? carry_bytes(p, next_level(p, l)) : 0);
}

static wf_status apply_groups(const indexed_problem *p, indexed_groups groups, char *memory) {
    grouped_key key = {p->update, indexed_word(p), (uint16_t)indexed_lanes(p), false,
                       indexed_inlines_values(p)};
    wf_argument values = ops_memory(p->rows), rows = groups.rows;
    for (level l = first_level(p);; l = next_level(p, l)) {
        int64_t stretches = stretches_of(l), row_slabs = ops_divide_up(width_of(p), l.columns);
        int64_t slabs = ops_round_up(ops_divide_up(p->outer * width_of(p), l.columns), row_slabs);
        wf_argument carries =
            ops_take(&memory, indexed_accumulator(&p->update), p->outer * 2 * stretches * p->inner);
        wf_argument carry_rows = ops_take(&memory, key.word, indexed_padded(2 * stretches));
        OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_grouped, &key, sizeof key),
                          slabs * stretches * OPS_THREADS,
                          RUNS_ARGUMENTS(p, values, key.lanes, l.columns, OPS_THREADS / l.columns),
                          rows, groups.sources, carries, carry_rows, p->extent, l.count,
                          l.chunk_size, stretches, row_slabs));
        if (stretches == 1)
            return WF_OK;
        values = carries;
        rows = carry_rows;
        key.of_carries = true;
        key.inlined = false;
    }
}

wf_status indexed_update_by_runs(const indexed_problem *p) {
    size_t grouping_bytes = p->grouping ? 0 : indexed_grouping_bytes(p);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, grouping_bytes + carry_bytes(p, first_level(p)), &scratch));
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
