// Ops that read or update slices along one axis, chosen by indices.
#include "io/fail.h"
#include "io/tensors.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <stdlib.h>

enum { X, INDICES, VALUES };

// The type and shape of x, with one slice for each index.
static wf_tensor chosen_slices(const call *c) {
    const wf_tensor *x = &c->inputs[X], *indices = &c->inputs[INDICES];
    wf_tensor slices = {.type = x->type};
    for (int axis = 0, chosen = axis_key(c, 0); axis < x->rank; axis++)
        for (int i = 0; i < (axis == chosen ? indices->rank : 1) && slices.rank < WF_MAX_RANK; i++)
            slices.shape[slices.rank++] = axis == chosen ? indices->shape[i] : x->shape[axis];
    return slices;
}

static void describe_select(call *c) {
    c->output = chosen_slices(c);
}

static wf_status run_select(wf_stream *stream, const call *c) {
    return wf_op_select(stream, &c->output, &c->inputs[X], axis_key(c, 0), &c->inputs[INDICES]);
}

static wf_update_kind kind_of(const call *c) {
    static const char *const names[] = {
        [WF_UPDATE_REPLACE] = "select_replace", [WF_UPDATE_ADD] = "select_add",
        [WF_UPDATE_MULTIPLY] = "select_mul",    [WF_UPDATE_MINIMUM] = "select_min",
        [WF_UPDATE_MAXIMUM] = "select_max",     [WF_UPDATE_OR] = "select_or"};
    wf_update_kind kind = WF_UPDATE_REPLACE;
    while (kind < WF_UPDATE_OR && strcmp(names[kind], c->op->name) != 0)
        kind++;
    return kind;
}

static wf_status run_update(wf_stream *stream, const call *c) {
    wf_update how = {.kind = kind_of(c), .any_order = integer_key(c, "any_order", 0, 0, 1)};
    return wf_op_select_assign(stream, &c->inputs[X], axis_key(c, 0), &c->inputs[INDICES],
                               &c->inputs[VALUES], &how);
}

// The benchmark

static void describe_indexed(call *c) {
    c->inputs[INDICES] = (wf_tensor){.type = WF_I64, .rank = 1, .shape = {count_key(c)}};
    c->index_limits[INDICES] = c->inputs[X].shape[axis_key(c, 0)];
    c->inputs[VALUES] = chosen_slices(c);
}

// x seen as [outer, extent, inner], and the chosen slices as [outer, count, inner].
typedef struct indexing {
    const wf_tensor *inputs;
    const int64_t *indices;
    int64_t extent, count, inner;
    // Slice s is named at positions[starts[s]] up to positions[starts[s + 1]], in their order.
    int64_t *starts, *positions;
    wf_update_kind kind;
} indexing;

static indexing plan_indexing(const call *host) {
    int axis = axis_key(host, 0);
    return (indexing){.inputs = host->inputs,
                      .indices = host->inputs[INDICES].data,
                      .extent = host->inputs[X].shape[axis],
                      .count = host->inputs[INDICES].shape[0],
                      .inner = wf_tensor_stride(&host->inputs[X], axis)};
}

// How often each slice is named, and a 0 after the last.
static int64_t *count_uses(const indexing *plan) {
    int64_t *uses = allocate((size_t)plan->extent + 1, sizeof *uses);
    memset(uses, 0, ((size_t)plan->extent + 1) * sizeof *uses);
    for (int64_t at = 0; at < plan->count; at++)
        uses[plan->indices[at]]++;
    return uses;
}

static void group_positions(indexing *plan) {
    plan->starts = count_uses(plan);
    for (int64_t slice = 0; slice < plan->extent; slice++)
        plan->starts[slice + 1] += plan->starts[slice];
    plan->positions = allocate((size_t)plan->count, sizeof *plan->positions);
    for (int64_t at = plan->count - 1; at >= 0; at--)
        plan->positions[--plan->starts[plan->indices[at]]] = at;
}

// The indices and their slices once, and each slice of x that they name `passes` times.
static double bytes_moved(const call *host, int passes) {
    indexing plan = plan_indexing(host);
    int64_t *uses = count_uses(&plan), touched = 0;
    for (int64_t slice = 0; slice < plan.extent; slice++)
        touched += uses[slice] > 0;
    free(uses);
    double slice_bytes = (double)tensor_bytes(&host->inputs[X]) / (double)plan.extent;
    return (double)tensor_bytes(&host->inputs[INDICES]) +
           slice_bytes * (double)(plan.count + passes * touched);
}

static double read_bytes(const call *host) {
    return bytes_moved(host, 1);
}

static double update_bytes(const call *host) {
    return bytes_moved(host, 2);
}

static expectation select_at(const void *context, int64_t position) {
    const indexing *plan = context;
    int64_t row = position / plan->inner, column = position % plan->inner;
    int64_t source = row / plan->count * plan->extent + plan->indices[row % plan->count];
    return (expectation){.value = element(&plan->inputs[X], source * plan->inner + column)};
}

static bool select_is_right(const call *host) {
    indexing plan = plan_indexing(host);
    return agrees(&host->output, select_at, &plan);
}

static expectation update_at(const void *context, int64_t position) {
    const indexing *plan = context;
    int64_t row = position / plan->inner, column = position % plan->inner;
    int64_t outer = row / plan->extent, slice = row % plan->extent;
    expectation result = {0};
    add_term(&result, element(&plan->inputs[X], position));
    for (int64_t use = plan->starts[slice]; use < plan->starts[slice + 1]; use++) {
        int64_t source = outer * plan->count + plan->positions[use];
        apply_update(plan->kind, &result,
                     element(&plan->inputs[VALUES], source * plan->inner + column));
    }
    return result;
}

static bool update_is_right(const call *host) {
    indexing plan = plan_indexing(host);
    plan.kind = kind_of(host);
    group_positions(&plan);
    bool right = agrees(&host->output, update_at, &plan);
    free(plan.starts);
    free(plan.positions);
    return right;
}

// clang-format off
#define UPDATE(name, bytes) \
    {name, {"x", "indices", "values"}, "axis any_order", NULL, run_update, \
     describe_indexed, bytes, .is_right = update_is_right}

const op indexed_ops[] = {
    {"select", {"x", "indices"}, "axis", describe_select, run_select,
     describe_indexed, read_bytes, .is_right = select_is_right},
    UPDATE("select_replace", read_bytes),
    UPDATE("select_add", update_bytes),
    UPDATE("select_mul", update_bytes),
    UPDATE("select_min", update_bytes),
    UPDATE("select_max", update_bytes),
    UPDATE("select_or", update_bytes),
    {0},
};
// clang-format on
