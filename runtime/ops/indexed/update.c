// The ops that update rows in place, and their choice of a strategy.
#include "runtime/ops/indexed/indexed.h"
#include "runtime/ops/staging.h"

typedef struct request {
    const char *op;
    const wf_reducer *reducer;
    int axis;
} request;

static wf_status update_contiguous(wf_stream *stream, const wf_tensor *const *operands,
                                   const void *context) {
    const request *wanted = context;
    indexed_problem problem =
        indexed_describe(stream, wanted->op, operands[0], wanted->axis, operands[1], operands[2]);
    problem.reducer = wanted->reducer;
    if (indexed_suits_search(&problem))
        return indexed_update_by_search(&problem);
    if (indexed_suits_bins(&problem))
        return indexed_update_by_bins(&problem);
    return indexed_update_by_runs(&problem);
}

static wf_status update(wf_stream *stream, request wanted, const wf_tensor *x,
                        const wf_tensor *indices, const wf_tensor *values) {
    OPS_TRY(ops_check_output(stream, x, "x"));
    OPS_TRY(wf_tensor_check(stream, indices, "indices"));
    OPS_TRY(wf_tensor_check(stream, values, "values"));
    OPS_TRY(indexed_check(x, &wanted.axis, indices, values, "values"));
    if (wf_tensor_count(values) == 0)
        return WF_OK;
    ops_operands operands = {{x, indices, values}, .updates = true};
    return ops_run_staged(stream, operands, update_contiguous, &wanted);
}

wf_status wf_op_select_add(wf_stream *stream, const wf_tensor *x, int axis,
                           const wf_tensor *indices, const wf_tensor *values) {
    return update(stream, (request){"select_add", wf_reducer_named("sum"), axis}, x, indices,
                  values);
}
