#include "runtime/ops/indexed/reads.h"

wf_status read_check(const wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                     const wf_tensor *indices) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(wf_tensor_check(stream, indices, "indices"));
    OPS_TRY(ops_check_output(stream, out, "out"));
    if (out->type != x->type)
        return wf_error(WF_INVALID, "out has type %s, but x has %s", wf_type_name(out->type),
                        wf_type_name(x->type));
    return WF_OK;
}

read_problem read_describe_select(indexed_problem p) {
    int64_t row_bytes = (int64_t)ops_bytes(p.x->type, p.inner);
    int unit = ops_power_dividing(row_bytes | (intptr_t)p.x->data | (intptr_t)p.rows->data,
                                  OPS_WIDE_BYTES);
    return (read_problem){.p = p, .unit = ops_bits_type((size_t)unit), .width = row_bytes / unit};
}

read_kernel read_declare(const char *name, int threads, const index_key *index, wf_type unit) {
    read_kernel r = {.k = ops_kernel(name, threads)};
    r.reader = indexed_declare(r.k, index);
    r.x = wf_buffer(r.k, "x", unit, WF_READ);
    r.out = wf_buffer(r.k, "out", unit, WF_WRITE);
    r.width = wf_scalar(r.k, "width", WF_INDEX);
    return r;
}

wf_value read_unit(const read_kernel *r, wf_value outer, wf_value row, wf_value column) {
    wf_value x_row = ops_flatten(outer, r->reader.extent, row);
    return ops_load_if(wf_lt(row, r->reader.extent), r->x, ops_flatten(x_row, r->width, column));
}

read_batch read_take(wf_value first, int stride, int size, wf_value start, wf_value end) {
    read_batch batch = {.size = size};
    for (int i = 0; i < size; i++) {
        wf_value unit = wf_add(first, i * stride);
        batch.unit[i] = wf_min(i == 0 ? wf_max(unit, start) : unit, wf_sub(end, 1));
        batch.live[i] = wf_eq(unit, batch.unit[i]);
    }
    return batch;
}

void read_store(const read_batch *batch, wf_value out, wf_value origin) {
    for (int i = 0; i < batch->size; i++)
        WF_IF(wf_kernel_of(out), batch->live[i])
            wf_store(wf_with(out, WF_STREAMING), wf_add(origin, batch->unit[i]), batch->bits[i]);
}

void read_copy_rows(const read_kernel *r, read_group group, read_list list, wf_value start,
                    wf_value end, wf_value out_row) {
    enum { ALIGNMENT = 32 }; // units, so that a warp's stores start on a sector
    wf_kernel *k = r->k;
    wf_value first_unit = wf_mul(start, r->width), end_unit = wf_mul(end, r->width);
    wf_value own =
        wf_add(wf_and(first_unit, -ALIGNMENT), wf_and(wf_thread_id(k), group.threads - 1));
    wf_unroll(k, 1);
    WF_FOR(k, first, own, end_unit, group.threads * group.batch) {
        read_batch batch = read_take(first, group.threads, group.batch, first_unit, end_unit);
        wf_value entry[INDEXED_MAX_BATCH], column[INDEXED_MAX_BATCH];
        for (int i = 0; i < group.batch; i++) {
            wf_value place = wf_divmod(batch.unit[i], r->width, &column[i]);
            entry[i] = wf_load(list.entries, wf_add(list.first_entry, place));
        }
        for (int i = 0; i < group.batch; i++) {
            wf_value row = wf_add(list.first_row, wf_cast(wf_shr(entry[i], list.shift), WF_INDEX));
            batch.bits[i] =
                ops_load_if(wf_lt(row, list.limit), r->x, ops_flatten(row, r->width, column[i]));
        }
        read_store(&batch, r->out, wf_mul(out_row, r->width));
    }
}
