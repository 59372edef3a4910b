// Kernels as a user would write them: scalar and checked, so their speed is the passes' work.
#include "io/fail.h"
#include "ops/reference.h"
#include "ops/table.h"

static void describe_like_inputs(call *c) {
    const wf_tensor *x = &c->inputs[0], *y = &c->inputs[1];
    if (x->type != y->type || x->rank != y->rank ||
        memcmp(x->shape, y->shape, (size_t)x->rank * sizeof *x->shape) != 0)
        fail("%s: x and y differ in type or shape", c->op->name);
    c->output = *x;
}

static wf_kernel *build_add(const void *key) {
    wf_type type = *(const wf_type *)key;
    wf_kernel *k = wf_kernel_new("add");
    wf_value x = wf_buffer(k, "x", type, WF_READ);
    wf_value y = wf_buffer(k, "y", type, WF_READ);
    wf_value o = wf_buffer(k, "o", type, WF_WRITE);
    wf_value i = wf_global_id(k);
    wf_store(o, i, wf_add(wf_load(x, i), wf_load(y, i)));
    return k;
}

static wf_status run_add(wf_stream *stream, const call *c) {
    wf_kernel *add = wf_kernel_cached(build_add, &c->output.type, sizeof c->output.type);
    return wf_launch(stream, add, wf_tensor_count(&c->output), &c->inputs[0], &c->inputs[1],
                     &c->output);
}

static expectation add_at(const void *context, int64_t position) {
    const wf_tensor *inputs = context;
    return (expectation){.value = element(&inputs[0], position) + element(&inputs[1], position)};
}

static bool add_is_right(const call *host) {
    return agrees(&host->output, add_at, host->inputs);
}

const op kernel_ops[] = {
    {"add", {"x", "y"}, "", describe_like_inputs, run_add, .is_right = add_is_right},
    {0},
};
