// wf_op_select and wf_op_gather_nd: the choice of a strategy, and those that suit any rows.
#include "runtime/ops/indexed/reads.h"
#include "runtime/ops/indexed/tuples.h"
#include "runtime/ops/staging.h"

enum {
    BATCH = 3,            // units that a GPU thread has in flight
    BLOCKS_PER_CORE = 8,  // some move rows while others wait for their indices
    NARROWEST_SLAB = 256, // bytes; memory is slow to deliver shorter pieces
    CACHE_SHARE = 3,      // a slab may fill one part in so many of the cache
};

typedef struct select_key {
    index_key index;
    wf_type unit;
    int batched; // there is an outer axis
} select_key;

// Splits the number of a row of the output into its outer coordinate and its index's position.
static wf_value split_row(const read_kernel *s, const select_key *key, wf_value out_row,
                          wf_value *position) {
    *position = out_row;
    return key->batched ? wf_divmod(out_row, s->reader.count, position) : wf_zero(s->k, WF_INDEX);
}

static wf_value load_unit(const read_kernel *s, wf_value outer, wf_value row, wf_value column) {
    wf_value x_row = ops_flatten(outer, s->reader.extent, row);
    return ops_load_if(wf_lt(row, s->reader.extent), s->x, ops_flatten(x_row, s->width, column));
}

// For a CPU: a thread copies a row.
static wf_kernel *build_by_rows(const void *bytes) {
    const select_key *key = bytes;
    read_kernel s = read_declare("select", 64, &key->index, key->unit);
    wf_value out_row = wf_global_id(s.k), position;
    wf_value outer = split_row(&s, key, out_row, &position);
    wf_value row = indexed_read_one(&s.reader, position);
    WF_FOR(s.k, column, 0, s.width, 1)
        wf_store(s.out, ops_flatten(out_row, s.width, column), load_unit(&s, outer, row, column));
    return s.k;
}

// For a GPU: neighbouring threads copy neighbouring units of one slab of columns. A thread past the
// end loads the last unit again, so that only its store needs a test.
static wf_kernel *build_by_units(const void *bytes) {
    const select_key *key = bytes;
    read_kernel s = read_declare("select", OPS_THREADS, &key->index, key->unit);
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
        outer[i] = split_row(&s, key, out_row, &position[i]);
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

static wf_status select_rows(indexed_problem p) {
    read_problem r = read_describe_select(p);
    select_key key = {p.index, r.unit, p.outer > 1};
    int64_t rows = p.outer * p.count, unit = (int64_t)wf_type_size(r.unit);
    if (!p.device->is_gpu)
        return wf_launch(p.stream, wf_kernel_cached(build_by_rows, &key, sizeof key), rows,
                         READ_ARGUMENTS(&r));
    if (read_suits_lines(&r))
        return read_by_lines(&r);
    int bucket_bits = read_bucket_bits(&r);
    if (bucket_bits > 0)
        return read_by_buckets(&r, bucket_bits);
    int64_t slab = slab_bytes(&p, r.width * unit) / unit;
    if (slab == r.width && read_suits_tiles(&r))
        return read_by_tiles(&r);
    return wf_launch_3d(p.stream, wf_kernel_cached(build_by_units, &key, sizeof key),
                        ops_divide_up(rows * slab, BATCH), ops_divide_up(r.width, slab), 1,
                        READ_ARGUMENTS(&r), slab, rows * slab);
}

static wf_status select_staged(wf_stream *stream, const wf_tensor *const *operands,
                               const void *context) {
    const wf_tensor *out = operands[0], *x = operands[1], *indices = operands[2];
    int axis = *(const int *)context;
    if (wf_tensor_is_contiguous(x))
        return select_rows(indexed_describe(stream, "select", x, axis, indices, out));
    wf_tensor repeated = *out;
    repeated.data = indices->data;
    repeated.type = indices->type;
    repeated.strided = true;
    for (int each = 0; each < out->rank; each++)
        repeated.strides[each] = each == axis;
    return read_by_elements(stream, "select", out, x, axis, &repeated);
}

wf_status wf_op_select(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                       const wf_tensor *indices) {
    OPS_TRY(read_check(stream, out, x, indices));
    OPS_TRY(indexed_check(x, &axis, indices, out, "out"));
    if (wf_tensor_count(out) == 0)
        return WF_OK;
    // A strided table is worth copying only if the output is as big.
    ops_operands operands = {.at = {out, x, indices},
                             .any_strides = wf_tensor_count(out) < wf_tensor_count(x),
                             .contiguous = 1 << 0 | 1 << 2};
    return ops_run_staged(stream, operands, select_staged, &axis);
}

static wf_status gather_tuples(wf_stream *stream, const wf_tensor *const *operands,
                               const void *batch_axes) {
    indexed_tuples flat;
    OPS_TRY(indexed_flatten_tuples(stream, "gather_nd", operands[1], operands[2],
                                   *(const int *)batch_axes, operands[0], &flat));
    wf_status status =
        select_rows(indexed_describe(stream, NULL, &flat.x, 0, &flat.rows, &flat.slices));
    wf_scratch_end(stream, &flat.scratch);
    return status;
}

wf_status wf_op_gather_nd(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                          const wf_tensor *indices, int batch_axes) {
    OPS_TRY(read_check(stream, out, x, indices));
    OPS_TRY(indexed_check_tuples(x, indices, batch_axes, out, "out"));
    if (wf_tensor_count(out) == 0)
        return WF_OK;
    ops_operands operands = {.at = {out, x, indices}};
    return ops_run_staged(stream, operands, gather_tuples, &batch_axes);
}
