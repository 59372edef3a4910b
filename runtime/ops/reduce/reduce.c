// From the arguments of a reduction to its axes.
#include "runtime/ops/reduce/plan.h"
#include "runtime/ops/staging.h"

typedef struct request {
    const wf_reduction *how;
    bool reduces[WF_MAX_RANK];
} request;

wf_type ops_element_type(const wf_reducer *reducer, wf_type x, wf_type out) {
    if (wf_type_is_float(x) || reducer->flags & WF_IN_FLOATS)
        return x == WF_F64 || out == WF_F64 ? WF_F64 : WF_F32;
    if (reducer->flags & WF_NEVER_ROUNDS && wf_type_size(x) <= 4)
        return wf_type_is_signed(x) ? WF_I32 : WF_U32;
    return ops_accumulator(x);
}

static void sort_axes(reduce_plan *plan, const bool *reduces, const wf_tensor *out,
                      const wf_tensor *x) {
    bool empty = wf_tensor_count(x) == 0, keeps_order = plan->key.reducer->flags & WF_POSITIONAL;
    for (int axis = x->rank - 1, out_axis = out->rank - 1; axis >= 0; axis--) {
        ops_axis both = {x->shape[axis], empty ? 0 : wf_tensor_stride(x, axis), 0};
        if (!reduces[axis])
            both.to = wf_tensor_stride(out, out_axis);
        out_axis -= !reduces[axis] || out->rank == x->rank;
        if (reduces[axis] && keeps_order && both.extent > 1)
            plan->reduced.at[plan->reduced.rank++] = both;
        else
            ops_axes_insert(reduces[axis] ? &plan->reduced : &plan->kept, both);
    }
    ops_axes_merge(&plan->kept);
    ops_axes_merge(&plan->reduced);
}

static wf_status plan_and_launch(wf_stream *stream, const wf_tensor *const *operands,
                                 const void *context) {
    const request *wanted = context;
    const wf_reduction *how = wanted->how;
    const wf_tensor *out = operands[0], *x = operands[1];
    // A function may take integers anywhere, so it gets them wide.
    wf_type widened =
        how->before.build && !wf_type_is_float(x->type) ? ops_accumulator(x->type) : x->type;
    reduce_plan plan = {.key = {.reducer = how->reducer,
                                .before = how->before.build,
                                .after = how->after.build,
                                .input = x->type,
                                .element = ops_element_type(how->reducer, widened, out->type),
                                .outputs = {out->type, how->second ? how->second->type : WF_VOID}}};
    sort_axes(&plan, wanted->reduces, out, x);
    ops_plan_reduction(&plan, ops_device(stream));
    return ops_launch_reduction(stream, &plan, how, operands);
}

static wf_status mark_axes(request *wanted, const wf_tensor *x, const int *axes, int axis_count) {
    const wf_reducer *reducer = wanted->how->reducer;
    if (axis_count < 0 || (axis_count > 0 && !axes))
        return wf_error(WF_INVALID, "axes is not a list of %d axes", axis_count);
    for (int i = 0; i < axis_count; i++) {
        int axis = axes[i];
        OPS_TRY(ops_check_axis(x, &axis, "axes"));
        if (wanted->reduces[axis])
            return wf_error(WF_INVALID, "axes names axis %d twice", axis);
        if (reducer->flags & WF_NEEDS_ELEMENTS && !x->shape[axis])
            return wf_error(WF_INVALID, "x is empty on axis %d, so it has no %s", axis,
                            reducer->name);
        wanted->reduces[axis] = true;
    }
    return WF_OK;
}

static wf_status check_results(wf_stream *stream, const request *wanted, const wf_tensor *out,
                               const wf_tensor *x) {
    const wf_tensor *second = wanted->how->second;
    OPS_TRY(ops_check_output(stream, out, "out"));
    wf_tensor result = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (!wanted->reduces[axis] || out->rank == x->rank)
            result.shape[result.rank++] = wanted->reduces[axis] ? 1 : x->shape[axis];
    OPS_TRY(ops_check_shape(out, &result, "out"));
    if (!second)
        return WF_OK;
    OPS_TRY(ops_check_output(stream, second, "the second output"));
    if (second->data == out->data && wf_tensor_count(out))
        return wf_error(WF_INVALID, "the second output is in the same place as out");
    return ops_check_shape(second, &result, "the second output");
}

wf_status wf_op_reduce(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, const int *axes,
                       int axis_count, const wf_reduction *how) {
    const wf_reducer *reducer = how ? how->reducer : NULL;
    if (!reducer || !reducer->name || !reducer->start || !reducer->step || !reducer->merge)
        return wf_error(WF_INVALID, "a reducer needs a name, a start, a step and a merge");
    request wanted = {.how = how};
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(mark_axes(&wanted, x, axes, axis_count));
    OPS_TRY(check_results(stream, &wanted, out, x));
    if (wf_tensor_count(out) == 0)
        return WF_OK;
    // Two outputs are walked as one, so both must be contiguous.
    ops_operands operands = {{out, x, how->second},
                             .any_strides = true,
                             .contiguous = how->second ? 1 << 0 | 1 << 2 : 0,
                             .more_outputs = 1 << 2};
    return ops_run_staged(stream, operands, plan_and_launch, &wanted);
}
