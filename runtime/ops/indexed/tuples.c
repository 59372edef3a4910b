#include "runtime/ops/indexed/tuples.h"

#include "runtime/ops/axes.h"

#include <inttypes.h>

static wf_status check_coordinates(const wf_tensor *x, const wf_tensor *indices, int batch_axes) {
    OPS_TRY(indexed_check_indices(indices));
    if (batch_axes < 0 || batch_axes >= x->rank || batch_axes >= indices->rank)
        return wf_error(WF_INVALID,
                        "x has rank %d and indices has rank %d, so they cannot have %d batch axes "
                        "and one more",
                        x->rank, indices->rank, batch_axes);
    int64_t depth = indices->shape[indices->rank - 1];
    if (depth < 1 || depth > x->rank - batch_axes)
        return wf_error(WF_INVALID, "indices has tuples of %" PRId64 ", but needs 1 to %d", depth,
                        x->rank - batch_axes);
    wf_tensor wanted = *indices;
    for (int axis = 0; axis < batch_axes; axis++)
        wanted.shape[axis] = x->shape[axis];
    return ops_check_shape(indices, &wanted, "indices");
}

wf_status indexed_check_tuples(const wf_tensor *x, const wf_tensor *indices, int batch_axes,
                               const wf_tensor *slices, const char *slices_argument) {
    OPS_TRY(check_coordinates(x, indices, batch_axes));
    wf_tensor wanted = *indices;
    int first_kept = batch_axes + (int)indices->shape[--wanted.rank];
    if (wanted.rank + x->rank - first_kept > WF_MAX_RANK)
        return wf_error(WF_INVALID, "%s would need rank %d, but the limit is %d", slices_argument,
                        wanted.rank + x->rank - first_kept, WF_MAX_RANK);
    for (int axis = first_kept; axis < x->rank; axis++)
        wanted.shape[wanted.rank++] = x->shape[axis];
    return ops_check_shape(slices, &wanted, slices_argument);
}

typedef struct tuples_key {
    index_key index;
    wf_type row_type;
    int depth;
} tuples_key;

// Each coordinate is checked against its own axis, so a bad column never lands in the next row.
static wf_kernel *build_flatten(const void *bytes) {
    const tuples_key *key = bytes;
    wf_kernel *k = ops_kernel("flatten_tuples", OPS_THREADS);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value rows = wf_buffer(k, "rows", key->row_type, WF_WRITE), no_row = reader.extent;
    wf_value tuple = wf_global_id(k), good = wf_constant(k, WF_BOOL, 1);
    wf_value row = wf_div(tuple, wf_scalar(k, "tuples_per_batch", WF_INDEX));
    for (int axis = 0; axis < key->depth; axis++) {
        reader.extent = ops_declare_number(k, "axis", axis, "extent");
        wf_value coordinate = indexed_read_one(&reader, wf_add(wf_mul(tuple, key->depth), axis));
        good = wf_and(good, wf_lt(coordinate, reader.extent));
        row = ops_flatten(wf_select(good, row, 0), reader.extent, coordinate);
    }
    wf_store(rows, tuple, wf_cast(wf_select(good, row, no_row), key->row_type));
    return k;
}

static int64_t leading_count(const wf_tensor *tensor, int axes) {
    int64_t count = 1;
    for (int axis = 0; axis < axes; axis++)
        count *= tensor->shape[axis];
    return count;
}

wf_status indexed_flatten_tuples(wf_stream *stream, const char *op, const wf_tensor *x,
                                 const wf_tensor *indices, int batch_axes, const wf_tensor *slices,
                                 indexed_tuples *flat) {
    int depth = (int)indices->shape[indices->rank - 1];
    int64_t count = leading_count(indices, indices->rank - 1);
    int64_t extent = leading_count(x, batch_axes + depth), width = wf_tensor_count(slices) / count;
    *flat = (indexed_tuples){
        .x = {.data = x->data, .type = x->type, .rank = 2, .shape = {extent, width}},
        .slices = {.data = slices->data, .type = slices->type, .rank = 2, .shape = {count, width}},
        .rows = {.type = extent < INT32_MAX ? WF_U32 : WF_U64, .rank = 1, .shape = {count}},
    };
    OPS_TRY(wf_scratch_begin(stream, ops_bytes(flat->rows.type, count), &flat->scratch));
    flat->rows.data = flat->scratch.memory;

    ops_arguments arguments = {0};
    ops_pass(&arguments,
             WF_ARGUMENTS(ops_memory(indices), count * depth, extent, ops_memory(&flat->rows),
                          count / leading_count(x, batch_axes)));
    for (int axis = batch_axes; axis < batch_axes + depth; axis++)
        ops_pass(&arguments, WF_ARGUMENTS(x->shape[axis]));
    tuples_key key = {{.op = op, .type = indices->type}, flat->rows.type, depth};
    wf_status status = wf_launch_with(stream, wf_kernel_cached(build_flatten, &key, sizeof key),
                                      (wf_size){count, 1, 1}, arguments.at, arguments.count);
    if (status != WF_OK)
        wf_scratch_end(stream, &flat->scratch);
    return status;
}
