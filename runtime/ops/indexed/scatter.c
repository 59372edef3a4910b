// Updates with an index for each element, or a tuple of them for each slice. Unless a strategy
// takes them as they are, both become updates of rows, named by offsets that are already
// checked.
#include "runtime/ops/indexed/tallies/tallies.h"
#include "runtime/ops/indexed/tuples.h"
#include "runtime/ops/staging.h"

typedef struct request {
    const wf_update *how;
    int axis;
} request;

static wf_status update_rows(wf_stream *stream, const wf_update *how, const wf_tensor *x,
                             const wf_tensor *rows, const wf_tensor *values) {
    indexed_problem problem =
        indexed_describe_update(stream, NULL, how, 0, (const wf_tensor *[]){x, rows, values});
    return indexed_update(&problem);
}

static wf_status check_operands(wf_stream *stream, const wf_tensor *x, const wf_tensor *indices,
                                const wf_tensor *values, const wf_update *how) {
    OPS_TRY(indexed_check_update(stream, x, indices, values, how));
    if (how->grouping)
        return wf_error(WF_INVALID, "how has a grouping, which only wf_op_select_assign takes");
    return WF_OK;
}

// An index for each element

typedef struct offsets_key {
    index_key index;
    wf_type offset_type;
    int unused; // a key may have no padding
} offsets_key;

// A bad index gives the size of x, so that it never lands in the next line.
static wf_kernel *build_offsets(const void *bytes) {
    const offsets_key *key = bytes;
    wf_kernel *k = ops_kernel("scatter_offsets", OPS_THREADS);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value offsets = wf_buffer(k, "offsets", key->offset_type, WF_WRITE);
    wf_value inner = wf_scalar(k, "inner", WF_INDEX);
    wf_value per_outer = wf_scalar(k, "per_outer", WF_INDEX);
    wf_value size = wf_scalar(k, "size", WF_INDEX);

    wf_value element = wf_global_id(k), row = indexed_read_one(&reader, element);
    wf_value outer_row = ops_flatten(wf_div(element, per_outer), reader.extent, row);
    wf_value offset = ops_flatten(outer_row, inner, wf_rem(element, inner));
    wf_store(offsets, element,
             wf_cast(wf_select(wf_lt(row, reader.extent), offset, size), key->offset_type));
    return k;
}

static wf_status scatter_by_offsets(const indexed_problem *p, const wf_update *how) {
    wf_tensor x = indexed_as_vector(p->x), values = indexed_as_vector(p->rows), offsets = values;
    int64_t count = values.shape[0];
    offsets.type = x.shape[0] < INT32_MAX ? WF_U32 : WF_U64;
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, ops_bytes(offsets.type, count), &scratch));
    offsets.data = scratch.memory;
    offsets_key key = {.index = p->index, .offset_type = offsets.type};
    wf_status status = wf_launch(p->stream, wf_kernel_cached(build_offsets, &key, sizeof key),
                                 count, ops_memory(p->indices), count, p->extent,
                                 ops_memory(&offsets), p->inner, p->count * p->inner, x.shape[0]);
    if (status == WF_OK)
        status = update_rows(p->stream, how, &x, &offsets, &values);
    wf_scratch_end(p->stream, &scratch);
    return status;
}

static wf_status scatter_contiguous(wf_stream *stream, const wf_tensor *const *operands,
                                    const void *context) {
    const request *wanted = context;
    indexed_problem problem =
        indexed_describe_update(stream, "scatter", wanted->how, wanted->axis, operands);
    if (!indexed_has_own_indices(&problem))
        return indexed_update(&problem);
    if (indexed_suits_search(&problem))
        return indexed_update_by_search(&problem);
    tally_plan tallies;
    if (tally_plan_if_best(&problem, &tallies))
        return tally_run(&tallies);
    if (indexed_suits_bins(&problem))
        return indexed_update_by_bins(&problem);
    return scatter_by_offsets(&problem, wanted->how);
}

// Indices that are one vector, repeated over the other axes, become that vector: they name rows.
static wf_tensor without_repeats(const wf_tensor *indices, int axis) {
    for (int other = 0; other < indices->rank; other++)
        if (other != axis && indices->shape[other] > 1 && wf_tensor_stride(indices, other) != 0)
            return *indices;
    wf_tensor vector = {.data = indices->data, .type = indices->type, .rank = 1, .strided = true};
    vector.shape[0] = indices->shape[axis];
    vector.strides[0] = wf_tensor_stride(indices, axis);
    return vector;
}

wf_status wf_op_scatter(wf_stream *stream, const wf_tensor *x, int axis, const wf_tensor *indices,
                        const wf_tensor *values, const wf_update *how) {
    OPS_TRY(check_operands(stream, x, indices, values, how));
    wf_tensor reached;
    OPS_TRY(indexed_check_elements(x, &axis, indices, &reached));
    OPS_TRY(ops_check_shape(values, indices, "values"));
    if (wf_tensor_count(values) == 0)
        return WF_OK;
    wf_tensor distinct = without_repeats(indices, axis);
    ops_operands operands = {{&reached, &distinct, values}, .updates = true};
    return ops_run_staged(stream, operands, scatter_contiguous, &(request){how, axis});
}

// A tuple for each slice

static wf_status scatter_tuples(wf_stream *stream, const wf_tensor *const *operands,
                                const void *how) {
    indexed_tuples flat;
    OPS_TRY(indexed_flatten_tuples(stream, "scatter_nd", operands[0], operands[1], 0, operands[2],
                                   &flat));
    wf_status status = update_rows(stream, how, &flat.x, &flat.rows, &flat.slices);
    wf_scratch_end(stream, &flat.scratch);
    return status;
}

wf_status wf_op_scatter_nd(wf_stream *stream, const wf_tensor *x, const wf_tensor *indices,
                           const wf_tensor *values, const wf_update *how) {
    OPS_TRY(check_operands(stream, x, indices, values, how));
    OPS_TRY(indexed_check_tuples(x, indices, 0, values, "values"));
    if (wf_tensor_count(values) == 0)
        return WF_OK;
    ops_operands operands = {{x, indices, values}, .updates = true};
    return ops_run_staged(stream, operands, scatter_tuples, how);
}
