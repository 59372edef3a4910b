// Reductions over any axes.
#include "ops/reference.h"
#include "ops/table.h"

// All of them, unless the key names some.
static int reduced_axes(const call *c, int axes[WF_MAX_RANK]) {
    int count = axes_key(c, "axes", axes);
    if (count < 0)
        for (count = 0; count < c->inputs[0].rank; count++)
            axes[count] = count;
    return count;
}

static bool is_reduced(const call *c, int axis) {
    int axes[WF_MAX_RANK];
    for (int count = reduced_axes(c, axes); count > 0; count--)
        if (axes[count - 1] == axis)
            return true;
    return false;
}

static void describe_reduced(call *c, wf_type type) {
    const wf_tensor *x = &c->inputs[0];
    bool keep = integer_key(c, "keepdims", 0, 0, 1);
    c->output = (wf_tensor){.type = type};
    for (int axis = 0; axis < x->rank; axis++) {
        bool reduced = is_reduced(c, axis);
        if (keep || !reduced)
            c->output.shape[c->output.rank++] = reduced ? 1 : x->shape[axis];
    }
}

// As in NumPy, integers and bools widen to 64 bits.
static void describe_sum(call *c) {
    wf_type type = c->inputs[0].type;
    if (!wf_type_is_float(type))
        type = type == WF_BOOL || wf_type_is_signed(type) ? WF_I64 : WF_U64;
    describe_reduced(c, type);
}

static wf_status run_sum(wf_stream *stream, const call *c) {
    int axes[WF_MAX_RANK];
    int count = reduced_axes(c, axes);
    return wf_op_sum(stream, &c->output, &c->inputs[0], axes, count);
}

// References

// Some of the input's axes, fastest first.
typedef struct walk {
    int rank;
    int64_t count, extents[WF_MAX_RANK], strides[WF_MAX_RANK];
} walk;

// The terms of one result are `runs` of elements, each `length` long and `step` apart.
typedef struct reduction {
    const wf_tensor *x;
    walk results, runs;
    int64_t length, step;
} reduction;

static int64_t offset_of(const walk *w, int64_t position) {
    int64_t offset = 0;
    for (int axis = 0; axis < w->rank; position /= w->extents[axis++])
        offset += position % w->extents[axis] * w->strides[axis];
    return offset;
}

static reduction plan_reduction(const call *host) {
    const wf_tensor *x = &host->inputs[0];
    reduction r = {.x = x, .results.count = 1, .runs.count = 1, .length = 1};
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        bool reduced = is_reduced(host, axis);
        if (reduced && r.length == 1) {
            r.length = x->shape[axis];
            r.step = wf_tensor_stride(x, axis);
            continue;
        }
        walk *w = reduced ? &r.runs : &r.results;
        w->count *= x->shape[axis];
        w->extents[w->rank] = x->shape[axis];
        w->strides[w->rank++] = wf_tensor_stride(x, axis);
    }
    return r;
}

static expectation sum_at(const void *context, int64_t position) {
    const reduction *r = context;
    int64_t base = offset_of(&r->results, position);
    expectation sum = {0};
    for (int64_t run = 0; run < r->runs.count; run++) {
        int64_t start = base + offset_of(&r->runs, run);
        for (int64_t term = 0; term < r->length; term++)
            add_term(&sum, element(r->x, start + term * r->step));
    }
    return sum;
}

static bool sum_is_right(const call *host) {
    reduction r = plan_reduction(host);
    return agrees(&host->output, sum_at, &r);
}

const op reduce_ops[] = {
    {"sum", {"x"}, "axes keepdims", describe_sum, run_sum, .is_right = sum_is_right},
    {0},
};
