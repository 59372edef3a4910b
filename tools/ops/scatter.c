// Ops that update elements, or slices named by tuples of indices.
#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <stdlib.h>

enum { X, INDICES, VALUES };

static wf_update_kind kind_key(const call *c) {
    static const char *const names[] = {
        [WF_UPDATE_REPLACE] = "replace", [WF_UPDATE_ADD] = "add",     [WF_UPDATE_MULTIPLY] = "mul",
        [WF_UPDATE_MINIMUM] = "min",     [WF_UPDATE_MAXIMUM] = "max", [WF_UPDATE_OR] = "or"};
    const char *name = text_key(c, "kind", is_listed("kind", c->op->keys) ? "replace" : "add");
    for (int kind = 0; kind < COUNT_OF(names); kind++)
        if (strcmp(name, names[kind]) == 0)
            return (wf_update_kind)kind;
    refuse("kind=%s: expected replace, add, mul, min, max or or", name);
}

static wf_status run_scatter(wf_stream *stream, const call *c) {
    return wf_op_scatter(stream, &c->inputs[X], axis_key(c, 0), &c->inputs[INDICES],
                         &c->inputs[VALUES], &(wf_update){.kind = kind_key(c)});
}

static wf_status run_scatter_nd(wf_stream *stream, const call *c) {
    return wf_op_scatter_nd(stream, &c->inputs[X], &c->inputs[INDICES], &c->inputs[VALUES],
                            &(wf_update){.kind = kind_key(c)});
}

// The benchmark

static void describe_elements(call *c) {
    int axis = axis_key(c, 0);
    c->index_limits[INDICES] = c->inputs[X].shape[axis];
    c->inputs[VALUES].shape[axis] = count_key(c);
    c->inputs[INDICES] = c->inputs[VALUES];
    c->inputs[INDICES].type = WF_I64;
}

// Each tuple names one line along the last axis, and stays below the shortest of the others.
static void describe_tuples(call *c) {
    const wf_tensor *x = &c->inputs[X];
    if (x->rank < 2)
        refuse("a benchmark of %s needs a shape of two axes or more", c->op->name);
    int depth = x->rank - 1;
    c->inputs[INDICES] = (wf_tensor){.type = WF_I64, .rank = 2, .shape = {count_key(c), depth}};
    c->inputs[VALUES] =
        (wf_tensor){.type = x->type, .rank = 2, .shape = {count_key(c), x->shape[depth]}};
    c->index_limits[INDICES] = INT64_MAX;
    for (int axis = 0; axis < depth; axis++)
        if (x->shape[axis] < c->index_limits[INDICES])
            c->index_limits[INDICES] = x->shape[axis];
}

static expectation *unchanged(const wf_tensor *x) {
    int64_t count = wf_tensor_count(x);
    expectation *slots = allocate((size_t)count, sizeof *slots);
#pragma omp parallel for
    for (int64_t at = 0; at < count; at++)
        slots[at] = (expectation){.value = element(x, at)};
    return slots;
}

static expectation slot_at(const void *slots, int64_t position) {
    return ((const expectation *)slots)[position];
}

static bool agrees_then_free(const call *host, expectation *slots) {
    bool right = agrees(&host->output, slot_at, slots);
    free(slots);
    return right;
}

static bool scatter_is_right(const call *host) {
    const wf_tensor *x = &host->inputs[X], *values = &host->inputs[VALUES];
    const int64_t *indices = host->inputs[INDICES].data;
    int axis = axis_key(host, 0);
    int64_t extent = x->shape[axis], count = values->shape[axis], inner = wf_tensor_stride(x, axis);
    int64_t outers = wf_tensor_count(x) / extent / inner;
    wf_update_kind kind = kind_key(host);
    expectation *slots = unchanged(x);
#pragma omp parallel for
    for (int64_t outer = 0; outer < outers; outer++)
        for (int64_t at = outer * count * inner; at < (outer + 1) * count * inner; at++)
            apply_update(kind, &slots[(outer * extent + indices[at]) * inner + at % inner],
                         element(values, at));
    return agrees_then_free(host, slots);
}

static bool scatter_nd_is_right(const call *host) {
    const wf_tensor *x = &host->inputs[X], *values = &host->inputs[VALUES];
    const int64_t *index = host->inputs[INDICES].data;
    int64_t width = values->shape[1];
    wf_update_kind kind = kind_key(host);
    expectation *slots = unchanged(x);
    for (int64_t tuple = 0; tuple < values->shape[0]; tuple++) {
        expectation *line = slots;
        for (int axis = 0; axis < x->rank - 1; axis++)
            line += *index++ * wf_tensor_stride(x, axis);
        for (int64_t column = 0; column < width; column++)
            apply_update(kind, &line[column], element(values, tuple * width + column));
    }
    return agrees_then_free(host, slots);
}

// clang-format off
const op scatter_ops[] = {
    {"scatter", {"x", "indices", "values"}, "axis kind", NULL, run_scatter,
     describe_elements, .is_right = scatter_is_right},
    {"scatter_add", {"x", "indices", "values"}, "axis", NULL, run_scatter,
     describe_elements, .is_right = scatter_is_right},
    {"scatter_nd", {"x", "indices", "values"}, "kind", NULL, run_scatter_nd,
     describe_tuples, .is_right = scatter_nd_is_right},
    {0},
};
// clang-format on
