// wf_op_select and wf_op_gather_nd: the choice of a strategy, and a GPU's for any rows.
#include "runtime/ops/indexed/reads.h"
#include "runtime/ops/indexed/tuples.h"
#include "runtime/ops/staging.h"

enum {
    BATCH = 2,           // units that a GPU thread has in flight
    BLOCKS_PER_CORE = 8, // some move rows while others wait for their indices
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

// For a GPU: neighbouring threads copy neighbouring units.
static wf_kernel *build_by_units(const void *bytes) {
    const select_key *key = bytes;
    read_kernel s = read_declare("select", OPS_THREADS, &key->index, key->unit);
    wf_kernel *k = s.k;
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    wf_value first = wf_add(wf_mul(wf_block_id(k), OPS_THREADS * BATCH), wf_thread_id(k));
    wf_value zero = wf_zero(k, WF_INDEX), outer[BATCH], position[BATCH], column[BATCH], row[BATCH];
    read_batch batch = read_take(first, OPS_THREADS, BATCH, zero, wf_len(s.out));
    for (int i = 0; i < BATCH; i++)
        outer[i] = split_row(&s, key, wf_divmod(batch.unit[i], s.width, &column[i]), &position[i]);
    indexed_read(&s.reader, position, row, BATCH);
    for (int i = 0; i < BATCH; i++)
        batch.bits[i] = read_unit(&s, outer[i], row[i], column[i]);
    read_store(&batch, s.out, zero);
    return k;
}

static wf_status select_rows(indexed_problem p) {
    read_problem r = read_describe_select(p);
    select_key key = {p.index, r.unit, p.outer > 1};
    int64_t rows = p.outer * p.count;
    if (!p.device->is_gpu)
        return read_by_rows(&r);
    if (read_suits_bundles(&r))
        return read_by_bundles(&r);
    if (read_suits_lines(&r))
        return read_by_lines(&r);
    int bucket_bits = read_bucket_bits(&r);
    if (bucket_bits > 0)
        return read_by_buckets(&r, bucket_bits);
    int64_t bands = read_band_count(&r);
    if (bands > 0)
        return read_by_bands(&r, bands);
    if (read_suits_tiles(&r))
        return read_by_tiles(&r);
    int64_t blocks = ops_divide_up(rows * r.width, (int64_t)OPS_THREADS * BATCH);
    return wf_launch(p.stream, wf_kernel_cached(build_by_units, &key, sizeof key),
                     blocks * OPS_THREADS, READ_ARGUMENTS(&r));
}

static wf_status select_staged(wf_stream *stream, const wf_tensor *const *operands,
                               const void *context) {
    int axis = *(const int *)context;
    indexed_flat flat = indexed_flatten(operands[1], axis, operands[2], operands[0]);
    const wf_tensor *out = &flat.rows, *x = operands[1], *indices = &flat.indices;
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
