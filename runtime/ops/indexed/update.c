// The ops that update rows in place, and their choice of a strategy.
#include "runtime/ops/indexed/tallies/tallies.h"
#include "runtime/ops/staging.h"

typedef struct request {
    const char *op;
    const wf_update *how;
    int axis;
} request;

// Atomics in shared memory are faster than those on x, if they are enough to pay for a deal.
static bool tallies_come_first(const indexed_problem *p) {
    return p->inner <= TALLY_MOST_LANES && !indexed_has_few_values(p);
}

// Some leave to a later one what that does faster.
wf_status indexed_update(const indexed_problem *p) {
    OPS_TRY(indexed_check_grouping(p));
    if (indexed_suits_search(p))
        return indexed_update_by_search(p);
    tally_plan tallies;
    bool sorts = !p->grouping; // which atomics and tallies would save
    bool atomic =
        sorts && (indexed_suits_extremes(p) || indexed_suits_sums(p)) && !indexed_suits_bins(p);
    if (sorts && (!atomic || tallies_come_first(p)) && tally_plan_if_best(p, &tallies))
        return tally_run(&tallies);
    if (atomic)
        return p->update.kind == WF_UPDATE_ADD ? indexed_update_sums(p)
                                               : indexed_update_extremes(p);
    if (indexed_suits_owners(p))
        return indexed_update_by_owners(p);
    if (indexed_suits_election(p))
        return indexed_update_by_election(p);
    if (indexed_suits_bins(p))
        return indexed_update_by_bins(p);
    return indexed_update_by_runs(p);
}

indexed_problem indexed_describe_update(wf_stream *stream, const char *op, const wf_update *how,
                                        int axis, const wf_tensor *const *operands) {
    indexed_problem problem =
        indexed_describe(stream, op, operands[0], axis, operands[1], operands[2]);
    problem.update = indexed_update_key(how, operands[0]->type, operands[2]->type);
    problem.any_order = how->any_order;
    problem.grouping = how->grouping;
    return problem;
}

static wf_status update_contiguous(wf_stream *stream, const wf_tensor *const *operands,
                                   const void *context) {
    const request *wanted = context;
    indexed_flat flat = indexed_flatten(operands[0], wanted->axis, operands[1], operands[2]);
    indexed_problem problem =
        indexed_describe_update(stream, wanted->op, wanted->how, wanted->axis,
                                (const wf_tensor *[]){operands[0], &flat.indices, &flat.rows});
    return indexed_update(&problem);
}

static wf_status update(wf_stream *stream, request wanted, const wf_tensor *x,
                        const wf_tensor *indices, const wf_tensor *values) {
    OPS_TRY(indexed_check_update(stream, x, indices, values, wanted.how));
    wf_tensor retyped = *values; // they may have any type
    retyped.type = x->type;
    OPS_TRY(indexed_check(x, &wanted.axis, indices, &retyped, "values"));
    if (wf_tensor_count(values) == 0)
        return WF_OK;
    ops_operands operands = {{x, indices, values}, .updates = true};
    return ops_run_staged(stream, operands, update_contiguous, &wanted);
}

wf_status wf_op_select_assign(wf_stream *stream, const wf_tensor *x, int axis,
                              const wf_tensor *indices, const wf_tensor *values,
                              const wf_update *how) {
    return update(stream, (request){"select_assign", how, axis}, x, indices, values);
}

wf_status wf_op_select_add(wf_stream *stream, const wf_tensor *x, int axis,
                           const wf_tensor *indices, const wf_tensor *values) {
    wf_update how = {.kind = WF_UPDATE_ADD};
    return update(stream, (request){"select_add", &how, axis}, x, indices, values);
}
