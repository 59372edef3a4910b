// Ops that are copies between views.
#include "runtime/ops/staging.h"

#include <inttypes.h>
#include <stdio.h>

wf_status wf_op_contiguous(wf_stream *stream, wf_tensor *made, const wf_tensor *x) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    if (!made)
        return wf_error(WF_INVALID, "made is NULL");
    wf_tensor copy;
    OPS_TRY(wf_tensor_new(stream, x->type, x->rank, x->shape, &copy));
    wf_status status = wf_op_copy(stream, &copy, x);
    if (status)
        wf_tensor_free(stream, &copy);
    else
        *made = copy;
    return status;
}

wf_status wf_op_assign(wf_stream *stream, const wf_tensor *x, const wf_range *ranges, int count,
                       const wf_tensor *values) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(wf_tensor_check(stream, values, "values"));
    if (count < 0 || count > x->rank || (count && !ranges))
        return wf_error(WF_INVALID, "ranges must be a list of at most %d, the rank of x", x->rank);
    wf_tensor part = *x;
    for (int axis = 0; axis < count; axis++)
        OPS_TRY(wf_tensor_slice(&part, &part, axis, ranges[axis]));
    OPS_TRY(ops_check_output(stream, &part, "x"));
    OPS_TRY(ops_check_broadcast(&part, values, "values"));
    return wf_op_copy(stream, &part, values);
}

typedef struct joining {
    const wf_tensor *inputs;
    int count, axis;
} joining;

static wf_status check_joining(wf_stream *stream, const wf_tensor *out, const joining *j) {
    int64_t left = out->shape[j->axis];
    for (int i = 0; i < j->count; i++) {
        char name[32];
        snprintf(name, sizeof name, "inputs[%d]", i);
        OPS_TRY(wf_tensor_check(stream, &j->inputs[i], name));
        wf_tensor wanted = *out;
        wanted.shape[j->axis] = j->inputs[i].shape[j->axis];
        OPS_TRY(ops_check_shape(&j->inputs[i], &wanted, name));
        if ((left -= wanted.shape[j->axis]) < 0)
            return wf_error(WF_INVALID, "%s passes the end of out on axis %d", name, j->axis);
    }
    if (left)
        return wf_error(WF_INVALID, "out has extent %" PRId64 " on axis %d, but needs %" PRId64,
                        out->shape[j->axis], j->axis, out->shape[j->axis] - left);
    return WF_OK;
}

static wf_status join(wf_stream *stream, const wf_tensor *const *operands, const void *context) {
    const joining *j = context;
    wf_range range = {.step = 1};
    for (const wf_tensor *x = j->inputs; x < j->inputs + j->count; x++, range.start = range.stop) {
        range.stop += x->shape[j->axis];
        wf_tensor part;
        OPS_TRY(wf_tensor_slice(&part, operands[0], j->axis, range));
        OPS_TRY(wf_op_copy(stream, &part, x));
    }
    return WF_OK;
}

wf_status wf_op_concatenate(wf_stream *stream, const wf_tensor *out, const wf_tensor *inputs,
                            int count, int axis) {
    OPS_TRY(ops_check_output(stream, out, "out"));
    if (count < 1 || !inputs)
        return wf_error(WF_INVALID, "inputs must be a list of at least one tensor");
    if (axis < -out->rank || axis >= out->rank)
        return wf_error(WF_INVALID, "axis: out has rank %d, so it has no axis %d", out->rank, axis);
    joining j = {inputs, count, axis < 0 ? axis + out->rank : axis};
    OPS_TRY(check_joining(stream, out, &j));
    // Staging copies the output, so it needs to see only one input that overlaps it.
    const wf_tensor *overlapping = inputs;
    while (overlapping < inputs + count - 1 && !wf_tensors_overlap(out, overlapping))
        overlapping++;
    return ops_run_staged(stream, (ops_operands){{out, overlapping}, .any_strides = true}, join,
                          &j);
}
