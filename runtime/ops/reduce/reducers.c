// The built-in reducers, and the ops that they make.
#include "runtime/ops/reduce/reduce.h"

// Adding -0.0 changes no float, while adding 0.0 turns -0.0 into 0.0.
static wf_value sum_start(wf_kernel *k, wf_type type) {
    return wf_type_is_float(type) ? wf_constant(k, type, -0.0) : wf_zero(k, type);
}

static wf_value sum_step(wf_value total, wf_value element, wf_value position) {
    (void)position;
    return wf_add(total, element);
}

static wf_value sum_finish(wf_value total, wf_value count) {
    return wf_select(wf_eq(count, 0), 0, total);
}

const ops_reducer ops_sum = {
    .name = "sum", .start = sum_start, .step = sum_step, .merge = WF_SUM, .finish = sum_finish};

wf_status wf_op_sum(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, const int *axes,
                    int axis_count) {
    return ops_reduce(stream, &ops_sum, out, x, axes, axis_count);
}
