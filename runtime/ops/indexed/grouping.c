// Groups of indices that outlast an op.
#include "runtime/ops/indexed/indexed.h"
#include "runtime/ops/staging.h"

#include <inttypes.h>
#include <stdlib.h>

struct wf_grouping {
    wf_device *device;
    int64_t count, extent;
    char *memory; // on the device: the rows, and then the sources
    size_t half;  // the bytes of each
};

wf_status indexed_check_grouping(const indexed_problem *p) {
    const wf_grouping *grouping = p->grouping;
    if (!grouping)
        return WF_OK;
    if (grouping->device != wf_stream_device(p->stream))
        return wf_error(WF_INVALID, "grouping is on %s, but the stream is on %s",
                        wf_device_describe(grouping->device)->name, p->device->name);
    if (grouping->count != p->count || grouping->extent != p->extent)
        return wf_error(WF_INVALID,
                        "grouping has %" PRId64 " indices for extent %" PRId64
                        ", but needs %" PRId64 " for extent %" PRId64,
                        grouping->count, grouping->extent, p->count, p->extent);
    return WF_OK;
}

indexed_groups indexed_groups_of(const wf_grouping *grouping) {
    return (indexed_groups){wf_memory(grouping->memory, grouping->half),
                            wf_memory(grouping->memory + grouping->half, grouping->half)};
}

// The result is at the front of the sort's memory, and only that is kept.
static wf_status group_contiguous(wf_stream *stream, const wf_tensor *const *operands,
                                  const void *context) {
    wf_tensor x = {.rank = 1, .shape = {*(const int64_t *)context}};
    wf_tensor indices = indexed_as_vector(operands[1]);
    indexed_problem p = indexed_describe(stream, "grouping_new", &x, 0, &indices, NULL);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, indexed_grouping_bytes(&p), &scratch));
    indexed_groups groups;
    wf_status status = indexed_group(&p, scratch.memory, &groups);
    if (status == WF_OK)
        status = wf_copy(stream, operands[0]->data, scratch.memory, (size_t)operands[0]->shape[0]);
    wf_scratch_end(stream, &scratch);
    return status;
}

static wf_status fill_grouping(wf_stream *stream, wf_grouping *grouping, const wf_tensor *indices) {
    wf_type word =
        indexed_word(&(indexed_problem){.count = grouping->count, .extent = grouping->extent});
    grouping->half = ops_room(word, grouping->count);
    wf_tensor bytes;
    OPS_TRY(wf_tensor_new(stream, WF_U8, WF_SHAPE(2 * (int64_t)grouping->half), &bytes));
    grouping->memory = bytes.data;
    ops_operands operands = {.at = {&bytes, indices}};
    return ops_run_staged(stream, operands, group_contiguous, &grouping->extent);
}

wf_status wf_grouping_new(wf_stream *stream, const wf_tensor *indices, int64_t extent,
                          wf_grouping **made) {
    if (!made)
        return wf_error(WF_INVALID, "made is NULL");
    *made = NULL;
    OPS_TRY(wf_tensor_check(stream, indices, "indices"));
    if (extent < 0)
        return wf_error(WF_INVALID, "extent is %" PRId64 ", but cannot be negative", extent);
    OPS_TRY(indexed_check_indices(indices));
    wf_grouping *grouping = malloc(sizeof *grouping);
    if (!grouping)
        return wf_error(WF_OUT_OF_MEMORY, "out of memory for a grouping");
    *grouping = (wf_grouping){wf_stream_device(stream), wf_tensor_count(indices), extent, NULL, 0};
    wf_status status = grouping->count ? fill_grouping(stream, grouping, indices) : WF_OK;
    if (status == WF_OK)
        *made = grouping;
    else
        wf_grouping_free(stream, grouping);
    return status;
}

void wf_grouping_free(wf_stream *stream, wf_grouping *grouping) {
    if (grouping)
        wf_free(stream, grouping->memory);
    free(grouping);
}
