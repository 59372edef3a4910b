// Ops that read with an index for each element, or with a tuple of them for each slice.
#include "io/fail.h"
#include "io/tensors.h"
#include "ops/reference.h"
#include "ops/table.h"

enum { X, INDICES };

static void describe_gather(call *c) {
    c->output = c->inputs[INDICES];
    c->output.type = c->inputs[X].type;
}

static wf_status run_gather(wf_stream *stream, const call *c) {
    return wf_op_gather(stream, &c->output, &c->inputs[X], axis_key(c, 0), &c->inputs[INDICES]);
}

static int batch_axes(const call *c) {
    return (int)integer_key(c, "batch_axes", 0, 0, WF_MAX_RANK - 1);
}

// Where the inputs do not fit together, the op itself says why.
static void describe_gather_nd(call *c) {
    const wf_tensor *x = &c->inputs[X];
    describe_gather(c);
    wf_tensor *out = &c->output;
    if (out->rank == 0)
        return;
    int64_t depth = out->shape[--out->rank];
    for (int axis = batch_axes(c); axis < x->rank && out->rank < WF_MAX_RANK; axis++)
        if (axis - batch_axes(c) >= depth)
            out->shape[out->rank++] = x->shape[axis];
}

static wf_status run_gather_nd(wf_stream *stream, const call *c) {
    return wf_op_gather_nd(stream, &c->output, &c->inputs[X], &c->inputs[INDICES], batch_axes(c));
}

// The benchmark

static void describe_indices(call *c) {
    int axis = axis_key(c, 0);
    c->inputs[INDICES].type = WF_I64;
    c->inputs[INDICES].shape[axis] = count_key(c);
    c->index_limits[INDICES] = c->inputs[X].shape[axis];
}

// For each batch, n pairs of coordinates below the lesser of the next two extents.
static void describe_pairs(call *c) {
    const wf_tensor *x = &c->inputs[X];
    int axis = batch_axes(c);
    if (axis + 2 > x->rank)
        refuse("a case of gather_nd needs two axes after its batch axes");
    wf_tensor *indices = &c->inputs[INDICES];
    indices->type = WF_I64;
    indices->rank = axis + 2;
    indices->shape[axis] = count_key(c);
    indices->shape[axis + 1] = 2;
    c->index_limits[INDICES] = x->shape[axis + (x->shape[axis + 1] < x->shape[axis])];
}

typedef struct gathering {
    const wf_tensor *x;
    const int64_t *indices;
    int64_t count, extent, stride; // along the first indexed axis
    int64_t slice;                 // elements that a pair names
} gathering;

static gathering plan_gathering(const call *host, int axis) {
    const wf_tensor *x = &host->inputs[X], *indices = &host->inputs[INDICES];
    return (gathering){.x = x,
                       .indices = indices->data,
                       .count = indices->shape[axis],
                       .extent = x->shape[axis],
                       .stride = wf_tensor_stride(x, axis)};
}

static expectation gather_at(const void *context, int64_t position) {
    const gathering *g = context;
    int64_t row = position / g->stride / g->count * g->extent + g->indices[position];
    return (expectation){.value = element(g->x, row * g->stride + position % g->stride)};
}

static bool gather_is_right(const call *host) {
    gathering plan = plan_gathering(host, axis_key(host, 0));
    return agrees(&host->output, gather_at, &plan);
}

static expectation gather_nd_at(const void *context, int64_t position) {
    const gathering *g = context;
    int64_t tuple = position / g->slice;
    const int64_t *pair = g->indices + 2 * tuple;
    int64_t start = (tuple / g->count * g->extent + pair[0]) * g->stride + pair[1] * g->slice;
    return (expectation){.value = element(g->x, start + position % g->slice)};
}

static bool gather_nd_is_right(const call *host) {
    gathering plan = plan_gathering(host, batch_axes(host));
    plan.slice = wf_tensor_stride(plan.x, batch_axes(host) + 1);
    return agrees(&host->output, gather_nd_at, &plan);
}

// clang-format off
const op gather_ops[] = {
    {"gather", {"x", "indices"}, "axis", describe_gather, run_gather,
     describe_indices, .is_right = gather_is_right},
    {"gather_nd", {"x", "indices"}, "batch_axes", describe_gather_nd, run_gather_nd,
     describe_pairs, .is_right = gather_nd_is_right},
    {0},
};
// clang-format on
