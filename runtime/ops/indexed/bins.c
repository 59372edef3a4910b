// Updates along a short axis, such as histograms. A warp keeps one line of x, its `extent` elements
// at one outer and inner coordinate, in shared memory, and goes through the updates in order. Where
// lines are few, the updates are cut into parts with a warp for each, and a reduction merges the
// parts' bins. The indices are one vector for all lines, or have the shape of the values.
#include "runtime/ops/indexed/indexed.h"

enum {
    SHORT_BATCH = 4, // updates that a thread has in flight
    LONG_BATCH = 8,  // the same, where the bins leave room for fewer warps
    FILL_BATCH = 8,
    FEW_WARPS_BYTES = 6144, // of bins
    MAX_BIN_BYTES = 32768,  // more leave a core few warps
    MAX_ROW = 4,            // elements; neighbouring lines each fetch the same memory
    MAX_BINS_PER_INDEX = 8, // or loading the bins would be most of the work
    WARPS_PER_CORE = 32,
    FEWEST_WARPS_PER_CORE = 2,
    SHORTEST_PART = 512,
    LONGEST_PART = 65536, // rounding errors grow with the updates of one bin
    FEW_UPDATES = 4096,   // that one warp takes sooner than a sort could
};

typedef struct bins_key {
    index_key index;
    update_key update;
    int batch;
    uint16_t split;       // there is more than one part
    uint16_t own_indices; // each line has them
} bins_key;

typedef struct line {
    wf_kernel *k;
    const bins_key *key;
    index_reader reader;
    wf_value x, values, bins, inner;
    wf_value in_x, in_values; // the line's first element
    wf_value last;            // update of this part
} line;

static wf_value along(const line *l, wf_value origin, wf_value steps) {
    return ops_flatten(steps, l->inner, origin);
}

// Gives each lane the merge of its own value and those of its peers above. Each round doubles the
// length of the chain that a lane has covered, and most warps need one round.
static wf_value merge_peers(const bins_key *key, wf_value own, wf_value above) {
    wf_kernel *k = wf_kernel_of(own);
    wf_var value = wf_var_of(own);
    wf_var next = wf_var_of(wf_cast(wf_trailing_zeros(above), WF_INDEX));
    WF_WHILE(k, wf_warp_any(wf_lt(wf_get(next), key->index.warp))) {
        wf_value more = wf_lt(wf_get(next), key->index.warp);
        wf_value merged =
            indexed_combine(&key->update, wf_get(value), wf_shuffle(wf_get(value), wf_get(next)));
        wf_set(value, wf_select(more, merged, wf_get(value)));
        wf_set(next, wf_select(more, wf_shuffle(wf_get(next), wf_get(next)), wf_get(next)));
    }
    return wf_get(value);
}

// Each lane writes its number over its bin and reads back the one that stayed, so lanes get the
// same number if they share a bin. That is much cheaper than comparing their rows. A store
// would do, but compute-sanitizer takes it for a race.
static wf_value claim_bin(const line *l, wf_value row) {
    wf_type bits = ops_bits_type(wf_type_size(wf_type_of(l->bins)));
    wf_value marks = wf_reinterpret(l->bins, bits);
    wf_warp_barrier(l->k);
    wf_atomic_exchange(wf_with(marks, WF_BLOCK_SCOPE), row, wf_cast(wf_lane_id(l->k), bits));
    wf_warp_barrier(l->k);
    wf_value owner = wf_cast(wf_load(marks, row), WF_INDEX);
    wf_warp_barrier(l->k);
    return owner;
}

static void update_bin(const line *l, wf_value row, wf_value value) {
    wf_kernel *k = l->k;
    int warp = l->key->index.warp;
    wf_value old = wf_load(l->bins, row);
    wf_var total = wf_var_of(value), leads = wf_var_new(k, WF_BOOL, 1);
    if (warp > 1) {
        wf_value owner = claim_bin(l, row);
        WF_IF(k, wf_warp_any(wf_ne(owner, wf_lane_id(k)))) {
            indexed_peers peers = indexed_find_peers(owner, ops_bit_width(warp - 1), warp);
            wf_set(total, merge_peers(l->key, value, peers.above));
            wf_set(leads, wf_eq(peers.below, 0));
        }
    }
    WF_IF(k, wf_get(leads))
        wf_store(l->bins, row, indexed_combine(&l->key->update, old, wf_get(total)));
    if (warp > 1)
        wf_warp_barrier(k);
}

// The batch moves up a queue, so that it stays in registers even if the loop is not unrolled.
// Unrolling is slow to compile, and only pays where warps are few.
static void update_bins(const line *l, const wf_value *rows, const wf_value *values) {
    int batch = l->key->batch;
    wf_var queue[LONG_BATCH] = {0};
    for (int i = 0; i < batch; i++)
        queue[i] = wf_var_of(wf_struct(WF_VALUES(rows[i], values[i])));
    wf_unroll(l->k, batch == LONG_BATCH ? 0 : 1);
    WF_FOR(l->k, turn, 0, batch, 1) {
        update_bin(l, wf_extract(wf_get(queue[0]), 0), wf_extract(wf_get(queue[0]), 1));
        for (int i = 1; i < batch; i++)
            wf_set(queue[i - 1], wf_get(queue[i]));
    }
}

// Fills the bins from x, or else empties them. The one past the last takes bad indices.
static void fill_bins(const line *l, wf_value from_x) {
    wf_kernel *k = l->k;
    wf_type accumulator = wf_type_of(l->bins);
    int warp = l->key->index.warp;
    wf_value empty =
        l->key->split ? l->key->update.reducer->start(k, accumulator) : wf_zero(k, accumulator);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_thread_id(k), wf_len(l->bins), warp * FILL_BATCH) {
        wf_value row[FILL_BATCH], wanted[FILL_BATCH], old[FILL_BATCH];
        for (int i = 0; i < FILL_BATCH; i++) {
            row[i] = wf_add(first, i * warp);
            wanted[i] = wf_and(from_x, wf_lt(row[i], l->reader.extent));
            old[i] = ops_load_if(wanted[i], l->x, along(l, l->in_x, row[i]));
        }
        for (int i = 0; i < FILL_BATCH; i++)
            WF_IF(k, wf_lt(row[i], wf_len(l->bins)))
                wf_store(l->bins, row[i],
                         wf_select(wanted[i], wf_cast(old[i], accumulator), empty));
    }
}

// An index and its value, as they are in memory. Past the end of the part, they are its last.
static wf_value load_update(const line *l, wf_value position) {
    position = wf_min(position, l->last);
    wf_value element = along(l, l->in_values, position);
    wf_value index = wf_load(l->reader.indices, l->key->own_indices ? element : position);
    return wf_struct(WF_VALUES(index, wf_load(l->values, element)));
}

// A CPU looks ahead by itself.
static void take_singly(const line *l, wf_value start) {
    WF_FOR(l->k, position, start, wf_add(l->last, 1), 1) {
        wf_value update = load_update(l, position), row = wf_extract(update, 0);
        indexed_resolve(&l->reader, &row, 1);
        update_bin(l, row, indexed_widen(&l->key->update, wf_extract(update, 1)));
    }
}

// Each batch is loaded while the one before it is applied.
static void take_batches(const line *l, wf_value start) {
    wf_kernel *k = l->k;
    int warp = l->key->index.warp, batch = l->key->batch;
    wf_var coming[LONG_BATCH];
    for (int i = 0; i < batch; i++)
        coming[i] = wf_var_of(load_update(l, wf_add(wf_add(start, wf_thread_id(k)), i * warp)));
    wf_unroll(k, 1);
    WF_FOR(k, base, start, wf_add(l->last, 1), warp * batch) {
        wf_value first = wf_add(base, wf_thread_id(k));
        wf_value row[LONG_BATCH] = {0}, value[LONG_BATCH] = {0};
        for (int i = 0; i < batch; i++) {
            row[i] = wf_extract(wf_get(coming[i]), 0);
            value[i] = indexed_widen(&l->key->update, wf_extract(wf_get(coming[i]), 1));
        }
        indexed_resolve(&l->reader, row, batch);
        for (int i = 0; i < batch; i++)
            wf_set(coming[i], load_update(l, wf_add(first, (batch + i) * warp)));
        for (int i = 0; i < batch; i++)
            row[i] = wf_select(wf_le(wf_add(first, i * warp), l->last), row[i], l->reader.extent);
        update_bins(l, row, value);
    }
}

static wf_kernel *build_bins(const void *bytes) {
    const bins_key *key = bytes;
    wf_type accumulator = indexed_accumulator(&key->update);
    wf_kernel *k = ops_kernel("update_by_bins", key->index.warp);
    line l = {.k = k, .key = key, .reader = indexed_declare(k, &key->index)};
    l.x = wf_buffer(k, "x", key->update.type, key->split ? WF_READ : WF_READ_WRITE);
    l.values = wf_buffer(k, "values", key->update.values_type, WF_READ);
    wf_value partials = wf_buffer(k, "partials", accumulator, WF_WRITE);
    l.inner = wf_scalar(k, "inner", WF_INDEX);
    wf_value part_size = wf_scalar(k, "part_size", WF_INDEX);
    l.bins = wf_dynamic_shared(k, "bins", accumulator);

    wf_value part = wf_block_id_on(k, 1), start = wf_mul(part, part_size), column;
    wf_value outer = wf_divmod(wf_block_id(k), l.inner, &column);
    l.in_x = along(&l, column, wf_mul(outer, l.reader.extent));
    l.in_values = along(&l, column, wf_mul(outer, l.reader.count));
    l.last = wf_sub(wf_min(wf_add(start, part_size), l.reader.count), 1);
    fill_bins(&l, wf_eq(part, 0));
    wf_barrier(k);
    (key->index.warp > 1 ? take_batches : take_singly)(&l, start);
    wf_barrier(k);

    wf_value target = key->split ? partials : l.x, origin = ops_flatten(part, wf_len(l.x), l.in_x);
    WF_FOR(k, row, wf_thread_id(k), l.reader.extent, key->index.warp)
        wf_store(target, along(&l, origin, row), wf_cast(wf_load(l.bins, row), wf_type_of(target)));
    return k;
}

// Parts start from the combine's identity, and are merged in any order.
static bool may_split(const indexed_problem *p) {
    return p->update.reducer != NULL;
}

static bool bins_fit(const indexed_problem *p, int64_t bytes) {
    int64_t room = ops_min(bytes, (int64_t)p->device->shared_bytes / FEWEST_WARPS_PER_CORE);
    return p->extent <= room / (int64_t)wf_type_size(indexed_accumulator(&p->update));
}

// A sort costs most where it takes every element singly. Then even wide rows are better off here,
// and so are bins that leave a core two warps, if there is work for all of those.
bool indexed_suits_bins(const indexed_problem *p) {
    int64_t lines = p->outer * p->inner, warps = (int64_t)p->device->cores * FEWEST_WARPS_PER_CORE;
    bool sorts_singly = indexed_has_own_indices(p) || lines == 1;
    if ((!sorts_singly && p->inner > MAX_ROW) ||
        (!may_split(p) && p->count > FEW_UPDATES && lines < warps))
        return false;
    if (bins_fit(p, MAX_BIN_BYTES))
        return p->extent / MAX_BINS_PER_INDEX <= p->count;
    return sorts_singly && bins_fit(p, INT64_MAX) && p->extent <= p->count &&
           lines * p->count >= warps * p->extent;
}

static int64_t choose_part_size(const indexed_problem *p) {
    if (!may_split(p))
        return p->count;
    int64_t warps = (int64_t)p->device->cores * (p->device->is_gpu ? WARPS_PER_CORE : 1);
    int64_t size = ops_divide_up(p->count, ops_max(warps / (p->outer * p->inner), 1));
    size = ops_min(ops_max(size, ops_max(SHORTEST_PART, 2 * p->extent)), LONGEST_PART);
    size = ops_max(size, ops_divide_up(p->count, OPS_MAX_BLOCKS_Y));
    return ops_round_up(size, (int64_t)p->index.warp * LONG_BATCH);
}

static wf_status launch_bins(const indexed_problem *p, int64_t part_size, wf_argument partials) {
    int64_t parts = ops_divide_up(p->count, part_size);
    bool few_warps = ops_bytes(indexed_accumulator(&p->update), p->extent) > FEW_WARPS_BYTES;
    bins_key key = {p->index, p->update, few_warps ? LONG_BATCH : SHORT_BATCH, parts > 1,
                    indexed_has_own_indices(p)};
    return wf_launch_3d(p->stream, wf_kernel_cached(build_bins, &key, sizeof key),
                        p->outer * p->inner * p->index.warp, parts, 1, INDEX_ARGUMENTS(p),
                        ops_memory(p->x), ops_memory(p->rows), partials, p->inner, part_size,
                        p->extent + 1);
}

wf_status indexed_update_by_bins(const indexed_problem *p) {
    int64_t part_size = choose_part_size(p), parts = ops_divide_up(p->count, part_size);
    if (parts == 1)
        return launch_bins(p, part_size, wf_memory(NULL, 0));

    wf_tensor x = {.data = p->x->data, .type = p->x->type, .rank = 1};
    x.shape[0] = wf_tensor_count(p->x);
    wf_tensor partials = {
        .type = indexed_accumulator(&p->update), .rank = 2, .shape = {parts, x.shape[0]}};
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, ops_bytes(partials.type, parts * x.shape[0]), &scratch));
    partials.data = scratch.memory;
    wf_status status = launch_bins(p, part_size, ops_memory(&partials));
    if (status == WF_OK)
        status = wf_op_reduce(p->stream, &x, &partials, WF_AXES(0),
                              &(wf_reduction){.reducer = p->update.reducer});
    wf_scratch_end(p->stream, &scratch);
    return status;
}
