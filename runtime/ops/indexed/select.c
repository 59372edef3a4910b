// wf_op_select. It moves bits, in the widest units that the rows and the addresses allow.
#include "runtime/ops/indexed/indexed.h"
#include "runtime/ops/staging.h"

enum {
    BATCH = 4,            // units that a GPU thread has in flight
    BLOCKS_PER_CORE = 6,  // some move rows while others wait for their indices
    NARROWEST_SLAB = 256, // bytes; memory is slow to deliver shorter pieces
    CACHE_SHARE = 3,      // a slab may fill one part in so many of the cache
};

typedef struct select_key {
    index_key index;
    wf_type unit;
    int batched; // there is an outer axis
} select_key;

typedef struct selection {
    wf_kernel *k;
    const select_key *key;
    index_reader reader;
    wf_value x, out;
    wf_value width; // units in a row
} selection;

static selection declare_selection(const select_key *key, int threads) {
    selection s = {.k = ops_kernel("select", threads), .key = key};
    s.reader = indexed_declare(s.k, &key->index);
    s.x = wf_buffer(s.k, "x", key->unit, WF_READ);
    s.out = wf_buffer(s.k, "out", key->unit, WF_WRITE);
    s.width = wf_scalar(s.k, "width", WF_INDEX);
    return s;
}

// Splits the number of a row of the output into its outer coordinate and its index's position.
static wf_value split_row(const selection *s, wf_value out_row, wf_value *position) {
    *position = out_row;
    return s->key->batched ? wf_divmod(out_row, s->reader.count, position)
                           : wf_zero(s->k, WF_INDEX);
}

static wf_value load_unit(const selection *s, wf_value outer, wf_value row, wf_value column) {
    wf_value x_row = ops_flatten(outer, s->reader.extent, row);
    return ops_load_if(wf_lt(row, s->reader.extent), s->x, ops_flatten(x_row, s->width, column));
}

// For a CPU: a thread copies a row.
static wf_kernel *build_by_rows(const void *key) {
    selection s = declare_selection(key, 64);
    wf_value out_row = wf_global_id(s.k), position;
    wf_value outer = split_row(&s, out_row, &position);
    wf_value row = indexed_read_one(&s.reader, position);
    WF_FOR(s.k, column, 0, s.width, 1)
        wf_store(s.out, ops_flatten(out_row, s.width, column), load_unit(&s, outer, row, column));
    return s.k;
}

// For a GPU: neighbouring threads copy neighbouring units of one slab of columns. A thread past the
// end loads the last unit again, so that only its store needs a test.
static wf_kernel *build_by_units(const void *key) {
    selection s = declare_selection(key, OPS_THREADS);
    wf_kernel *k = s.k;
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    wf_value slab = wf_scalar(k, "slab_width", WF_INDEX);
    wf_value last = wf_sub(wf_scalar(k, "slab_units", WF_INDEX), 1);
    wf_value first = wf_add(wf_mul(wf_block_id(k), OPS_THREADS * BATCH), wf_thread_id(k));

    wf_value live[BATCH], target[BATCH], outer[BATCH], position[BATCH], column[BATCH];
    for (int i = 0; i < BATCH; i++) {
        wf_value unit = wf_add(first, i * OPS_THREADS);
        wf_value out_row = wf_divmod(wf_min(unit, last), slab, &column[i]);
        column[i] = ops_flatten(wf_block_id_on(k, 1), slab, column[i]);
        live[i] = wf_and(wf_le(unit, last), wf_lt(column[i], s.width));
        column[i] = wf_min(column[i], wf_sub(s.width, 1));
        outer[i] = split_row(&s, out_row, &position[i]);
        target[i] = ops_flatten(out_row, s.width, column[i]);
    }
    wf_value row[BATCH], bits[BATCH];
    indexed_read(&s.reader, position, row, BATCH);
    for (int i = 0; i < BATCH; i++)
        bits[i] = load_unit(&s, outer[i], row[i], column[i]);
    for (int i = 0; i < BATCH; i++)
        WF_IF(k, live[i])
            wf_store(wf_with(s.out, WF_STREAMING), target[i], bits[i]);
    return k;
}

// Where rows are read many times from a table too big for the cache, it pays to go through the
// table in slabs of columns that do fit.
static int64_t slab_bytes(const indexed_problem *p, int64_t row_bytes) {
    int64_t room = (int64_t)p->device->cache_bytes / CACHE_SHARE / ops_max(p->extent, 1);
    bool pays = p->count >= p->extent / 2 && room >= NARROWEST_SLAB && room < row_bytes;
    int64_t slab = ops_power_below(room);
    return pays && row_bytes / slab < OPS_MAX_BLOCKS_Y ? slab : row_bytes;
}

static wf_status select_contiguous(wf_stream *stream, const wf_tensor *const *operands,
                                   const void *axis) {
    const wf_tensor *out = operands[0], *x = operands[1];
    indexed_problem p = indexed_describe(stream, "select", x, *(const int *)axis, operands[2], out);
    int64_t row_bytes = (int64_t)ops_bytes(x->type, p.inner), rows = p.outer * p.count;
    int unit =
        ops_power_dividing(row_bytes | (intptr_t)x->data | (intptr_t)out->data, OPS_WIDE_BYTES);
    select_key key = {p.index, ops_bits_type((size_t)unit), p.outer > 1};
    int64_t width = row_bytes / unit;
    if (!p.device->is_gpu)
        return wf_launch(stream, wf_kernel_cached(build_by_rows, &key, sizeof key), rows,
                         INDEX_ARGUMENTS(&p), ops_memory(x), ops_memory(out), width);

    int64_t slab = slab_bytes(&p, row_bytes) / unit;
    return wf_launch_3d(stream, wf_kernel_cached(build_by_units, &key, sizeof key),
                        ops_divide_up(rows * slab, BATCH), ops_divide_up(width, slab), 1,
                        INDEX_ARGUMENTS(&p), ops_memory(x), ops_memory(out), width, slab,
                        rows * slab);
}

wf_status wf_op_select(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                       const wf_tensor *indices) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(wf_tensor_check(stream, indices, "indices"));
    OPS_TRY(ops_check_output(stream, out, "out"));
    OPS_TRY(indexed_check(x, &axis, indices, out, "out"));
    if (wf_tensor_count(out) == 0)
        return WF_OK;
    ops_operands operands = {.at = {out, x, indices}};
    return ops_run_staged(stream, operands, select_contiguous, &axis);
}
