// Updates of narrow rows along a short axis, such as histograms. A warp keeps one line of x, its
// `extent` elements at one outer and inner coordinate, in shared memory, and goes through the
// updates in order. Where lines are few, the updates are cut into parts with a warp for each, and
// a reduction merges the parts' bins.
#include "runtime/ops/indexed/indexed.h"

enum {
    BATCH = 8,              // updates that a thread has in flight
    MAX_BIN_BYTES = 32768,  // more would leave a core too few warps
    MAX_ROW_BYTES = 8,      // neighbouring lines each fetch the same memory
    MAX_BINS_PER_INDEX = 8, // or loading the bins would be most of the work
    WARPS_PER_CORE = 32,
    SHORTEST_PART = 2048,
    LONGEST_PART = 65536, // rounding errors grow with the updates of one bin
};

typedef struct bins_key {
    index_key index;
    const wf_reducer *reducer;
    wf_type type;
    uint16_t row_bits;
    uint16_t split; // there is more than one part
} bins_key;

// Gives each lane the merge of its own value and those of its peers above. Each round doubles the
// length of the chain that a lane has covered, and most warps need one round or none.
static wf_value merge_peers(const bins_key *key, wf_value own, wf_value above) {
    wf_kernel *k = wf_kernel_of(own);
    wf_var value = wf_var_of(own);
    wf_var next = wf_var_of(wf_cast(wf_trailing_zeros(above), WF_INDEX));
    WF_WHILE(k, wf_warp_any(wf_lt(wf_get(next), key->index.warp))) {
        wf_value more = wf_lt(wf_get(next), key->index.warp);
        wf_value merged =
            key->reducer->merge(wf_get(value), wf_shuffle(wf_get(value), wf_get(next)));
        wf_set(value, wf_select(more, merged, wf_get(value)));
        wf_set(next, wf_select(more, wf_shuffle(wf_get(next), wf_get(next)), wf_get(next)));
    }
    return wf_get(value);
}

static void update_bins(const bins_key *key, wf_value bins, wf_value row, wf_value value) {
    wf_kernel *k = wf_kernel_of(bins);
    wf_value leads = wf_constant(k, WF_BOOL, 1);
    if (key->index.warp > 1) {
        indexed_peers peers = indexed_find_peers(row, key->row_bits, key->index.warp);
        value = merge_peers(key, value, peers.above);
        leads = wf_eq(peers.below, 0);
        wf_warp_barrier(k);
    }
    WF_IF(k, leads)
        wf_store(bins, row, key->reducer->merge(wf_load(bins, row), value));
}

// Fills the bins from a line of x, or else empties them. The one past the last takes bad indices.
static void fill_bins(const bins_key *key, wf_value bins, wf_value x, wf_value line, wf_value inner,
                      wf_value from_x) {
    wf_kernel *k = wf_kernel_of(bins);
    int warp = key->index.warp;
    wf_value empty = key->reducer->start(k, wf_type_of(bins));
    WF_FOR(k, first, wf_thread_id(k), wf_len(bins), warp * BATCH) {
        wf_value row[BATCH], wanted[BATCH], old[BATCH];
        for (int i = 0; i < BATCH; i++) {
            row[i] = wf_add(first, i * warp);
            wanted[i] = wf_and(from_x, wf_lt(row[i], wf_sub(wf_len(bins), 1)));
            old[i] = ops_load_if(wanted[i], x, ops_flatten(row[i], inner, line));
        }
        for (int i = 0; i < BATCH; i++)
            WF_IF(k, wf_lt(row[i], wf_len(bins)))
                wf_store(bins, row[i],
                         wf_select(wanted[i], wf_cast(old[i], wf_type_of(bins)), empty));
    }
}

static wf_kernel *build_bins(const void *bytes) {
    const bins_key *key = bytes;
    int warp = key->index.warp;
    wf_type accumulator = ops_accumulator(key->type);
    wf_kernel *k = ops_kernel("update_by_bins", warp);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value x = wf_buffer(k, "x", key->type, key->split ? WF_READ : WF_READ_WRITE);
    wf_value values = wf_buffer(k, "values", key->type, WF_READ);
    wf_value partials = wf_buffer(k, "partials", accumulator, WF_WRITE);
    wf_value inner = wf_scalar(k, "inner", WF_INDEX);
    wf_value part_size = wf_scalar(k, "part_size", WF_INDEX);
    wf_value bins = wf_dynamic_shared(k, "bins", accumulator);

    wf_value lane = wf_thread_id(k), part = wf_block_id_on(k, 1), column;
    wf_value outer = wf_divmod(wf_block_id(k), inner, &column);
    wf_value x_line = ops_flatten(wf_mul(outer, reader.extent), inner, column);
    wf_value values_line = ops_flatten(wf_mul(outer, reader.count), inner, column);
    fill_bins(key, bins, x, x_line, inner, wf_eq(part, 0));
    wf_barrier(k);

    wf_value start = wf_mul(part, part_size), last = wf_sub(reader.count, 1);
    WF_FOR(k, batch, start, wf_min(wf_add(start, part_size), reader.count), warp * BATCH) {
        wf_value first = wf_add(batch, lane), row[BATCH], value[BATCH];
        for (int i = 0; i < BATCH; i++) {
            wf_value position = wf_min(wf_add(first, i * warp), last);
            value[i] = wf_load(values, ops_flatten(position, inner, values_line));
        }
        indexed_read_strided(&reader, first, warp, row, BATCH);
        for (int i = 0; i < BATCH; i++)
            update_bins(key, bins, row[i], wf_cast(value[i], accumulator));
    }
    wf_barrier(k);

    wf_value target = key->split ? partials : x, line = ops_flatten(part, wf_len(x), x_line);
    WF_FOR(k, row, lane, reader.extent, warp)
        wf_store(target, ops_flatten(row, inner, line),
                 wf_cast(wf_load(bins, row), wf_type_of(target)));
    return k;
}

bool indexed_suits_bins(const indexed_problem *p) {
    int64_t room = ops_min(MAX_BIN_BYTES, (int64_t)p->device->shared_bytes);
    return p->extent < room / (int64_t)wf_type_size(ops_accumulator(p->x->type)) &&
           ops_bytes(p->x->type, p->inner) <= MAX_ROW_BYTES &&
           p->extent / MAX_BINS_PER_INDEX <= p->count;
}

static int64_t choose_part_size(const indexed_problem *p) {
    int64_t warps = (int64_t)p->device->cores * (p->device->is_gpu ? WARPS_PER_CORE : 1);
    int64_t size = ops_divide_up(p->count, ops_max(warps / (p->outer * p->inner), 1));
    size = ops_min(ops_max(size, ops_max(SHORTEST_PART, 2 * p->extent)), LONGEST_PART);
    size = ops_max(size, ops_divide_up(p->count, OPS_MAX_BLOCKS_Y));
    return ops_round_up(size, (int64_t)p->index.warp * BATCH);
}

static wf_status launch_bins(const indexed_problem *p, int64_t part_size, wf_argument partials) {
    int64_t parts = ops_divide_up(p->count, part_size);
    // Rounding up to an odd number halves the number of kernels, for one more ballot at most.
    int64_t row_bits = p->device->is_gpu ? ops_bit_width(p->extent | 1) | 1 : 0;
    bins_key key = {p->index, p->update.reducer, p->x->type, (uint16_t)row_bits, parts > 1};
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
    wf_tensor partials = {.type = ops_accumulator(x.type), .rank = 2, .shape = {parts, x.shape[0]}};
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
