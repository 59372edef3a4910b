// The rules for indices, on the host and in kernels.
#include "runtime/ops/indexed/indexed.h"

#include <inttypes.h>
#include <stdio.h>

wf_status indexed_check_indices(const wf_tensor *indices) {
    if (!wf_type_is_integer(indices->type))
        return wf_error(WF_INVALID, "indices has type %s, but needs an integer type",
                        wf_type_name(indices->type));
    return WF_OK;
}

wf_status indexed_check(const wf_tensor *x, int *axis, const wf_tensor *indices,
                        const wf_tensor *rows, const char *rows_argument) {
    OPS_TRY(ops_check_axis(x, axis, "axis"));
    OPS_TRY(indexed_check_indices(indices));
    if (rows->type != x->type)
        return wf_error(WF_INVALID, "%s has type %s, but x has %s", rows_argument,
                        wf_type_name(rows->type), wf_type_name(x->type));
    wf_tensor wanted = {.rank = x->rank - 1 + indices->rank};
    if (wanted.rank > WF_MAX_RANK)
        return wf_error(WF_INVALID, "%s would have rank %d, and the limit is %d", rows_argument,
                        wanted.rank, WF_MAX_RANK);
    for (int at = 0; at < wanted.rank; at++)
        wanted.shape[at] = at < *axis                   ? x->shape[at]
                           : at < *axis + indices->rank ? indices->shape[at - *axis]
                                                        : x->shape[at + 1 - indices->rank];
    return ops_check_shape(rows, &wanted, rows_argument);
}

indexed_flat indexed_flatten(const wf_tensor *x, int axis, const wf_tensor *indices,
                             const wf_tensor *rows) {
    indexed_flat flat = {indexed_as_vector(indices), {rows->data, rows->type, .rank = x->rank}};
    for (int at = 0; at < x->rank; at++)
        flat.rows.shape[at] = at == axis ? flat.indices.shape[0] : x->shape[at];
    return flat;
}

wf_status indexed_check_elements(const wf_tensor *x, int *axis, const wf_tensor *indices,
                                 wf_tensor *reached) {
    OPS_TRY(ops_check_axis(x, axis, "axis"));
    OPS_TRY(indexed_check_indices(indices));
    if (indices->rank != x->rank)
        return wf_error(WF_INVALID, "indices has rank %d, but needs %d", indices->rank, x->rank);
    *reached = *x;
    reached->strided = true;
    for (int other = 0; other < x->rank; other++) {
        reached->strides[other] = wf_tensor_stride(x, other);
        if (other == *axis)
            continue;
        if (indices->shape[other] > x->shape[other])
            return wf_error(WF_INVALID,
                            "indices has extent %" PRId64 " on axis %d, but x has only %" PRId64,
                            indices->shape[other], other, x->shape[other]);
        reached->shape[other] = indices->shape[other];
    }
    return WF_OK;
}

indexed_problem indexed_describe(wf_stream *stream, const char *op, const wf_tensor *x, int axis,
                                 const wf_tensor *indices, const wf_tensor *rows) {
    const wf_device_info *device = ops_device(stream);
    indexed_problem problem = {
        .stream = stream,
        .device = device,
        .x = x,
        .indices = indices,
        .rows = rows,
        .outer = 1,
        .extent = x->shape[axis],
        .count = indices->shape[indices->rank > 1 ? axis : 0],
        .inner = 1,
        .index = {op, indices->type, device->is_gpu ? device->warp_size : 1},
    };
    for (int other = 0; other < x->rank; other++)
        if (other != axis)
            *(other < axis ? &problem.outer : &problem.inner) *= x->shape[other];
    return problem;
}

index_reader indexed_declare(wf_kernel *k, const index_key *key) {
    index_reader reader = {.k = k, .key = key};
    reader.indices = wf_buffer(k, "indices", key->type, WF_READ);
    reader.count = wf_scalar(k, "count", WF_INDEX);
    reader.extent = wf_scalar(k, "extent", WF_INDEX);
    return reader;
}

// The comparison has 64 bits, so that no wide index passes for a small one.
static wf_value row_of(const index_reader *reader, wf_value index) {
    wf_value extent = wf_cast(reader->extent, WF_U64), row = wf_cast(index, WF_U64);
    if (wf_type_is_signed(reader->key->type))
        row = wf_select(wf_lt(index, 0), wf_add(row, extent), row);
    return wf_select(wf_lt(row, extent), wf_cast(row, WF_INDEX), reader->extent);
}

// One report for all, to keep the rare path out of the way of the rest.
static void wrap_and_check(const index_reader *reader, const wf_value *indices, wf_var *rows,
                           int count) {
    wf_kernel *k = reader->k;
    wf_value culprit = indices[0], failed = wf_zero(k, WF_BOOL);
    for (int i = 0; i < count; i++) {
        wf_set(rows[i], row_of(reader, indices[i]));
        wf_value bad = wf_eq(wf_get(rows[i]), reader->extent);
        culprit = wf_select(bad, indices[i], culprit);
        failed = wf_or(failed, bad);
    }
    char format[96];
    snprintf(format, sizeof format, "%s: index %%d is out of range for extent %%d",
             reader->key->op);
    WF_IF(k, failed)
        wf_fail(k, format, culprit, reader->extent);
}

// Most indices are rows as they stand, and one comparison shows it.
void indexed_resolve(const index_reader *reader, wf_value *rows, int count) {
    wf_kernel *k = reader->k;
    if (reader->quiet) {
        for (int i = 0; i < count; i++)
            rows[i] = row_of(reader, rows[i]);
        return;
    }
    wf_value plain = wf_constant(k, WF_BOOL, 1);
    wf_var row[INDEXED_MAX_BATCH];
    for (int i = 0; i < count; i++) {
        plain = wf_and(plain, wf_lt(wf_cast(rows[i], WF_U64), wf_cast(reader->extent, WF_U64)));
        row[i] = wf_var_of(wf_cast(rows[i], WF_INDEX));
    }
    if (reader->key->op)
        WF_IF(k, wf_not(plain))
            wrap_and_check(reader, rows, row, count);
    for (int i = 0; i < count; i++)
        rows[i] = wf_get(row[i]);
}

void indexed_read(const index_reader *reader, const wf_value *positions, wf_value *rows,
                  int count) {
    wf_value last = wf_sub(reader->count, 1);
    for (int i = 0; i < count; i++)
        rows[i] = wf_load(reader->indices, wf_min(positions[i], last));
    indexed_resolve(reader, rows, count);
    for (int i = 0; i < count; i++)
        rows[i] = wf_select(wf_le(positions[i], last), rows[i], reader->extent);
}

void indexed_read_strided(const index_reader *reader, wf_value first, int stride, wf_value *rows,
                          int count) {
    wf_value positions[INDEXED_MAX_BATCH];
    for (int i = 0; i < count; i++)
        positions[i] = wf_add(first, i * stride);
    indexed_read(reader, positions, rows, count);
}

wf_value indexed_read_one(const index_reader *reader, wf_value position) {
    wf_value row;
    indexed_read(reader, &position, &row, 1);
    return row;
}

// A ballot for each bit takes the same time whatever the values, while the time of wf_match grows
// with the number of different ones.
indexed_peers indexed_find_peers(wf_value value, int bits, int warp) {
    wf_kernel *k = wf_kernel_of(value);
    wf_type mask = indexed_mask_type(warp);
    wf_value all = wf_not(wf_zero(k, mask)), differ = wf_zero(k, mask);
    for (int bit = 0; bit < bits; bit++) {
        wf_value clear = wf_eq(wf_and(value, 1 << bit), 0);
        differ = wf_or(differ, wf_xor(wf_cast(wf_ballot(clear), mask), wf_select(clear, all, 0)));
    }
    wf_value peers = wf_not(differ);
    wf_value from_here = wf_shl(all, wf_cast(wf_lane_id(k), mask));
    return (indexed_peers){wf_and(peers, wf_not(from_here)), wf_and(peers, wf_shl(from_here, 1))};
}

wf_value indexed_take_places(wf_value tallies, wf_value slot, int bits, int warp) {
    wf_kernel *k = wf_kernel_of(slot);
    indexed_peers peers = indexed_find_peers(slot, bits, warp);
    wf_value place = wf_add(wf_load(tallies, slot), wf_cast(wf_popcount(peers.below), WF_U32));
    wf_warp_barrier(k);
    WF_IF(k, wf_eq(peers.above, 0))
        wf_store(tallies, slot, wf_add(place, 1));
    wf_warp_barrier(k);
    return place;
}
