// Softmax and the norms.
#include "io/fail.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <math.h>
#include <stdlib.h>

static int row_axis(const call *c) {
    return axis_key(c, -1);
}

static double epsilon_key(const call *c) {
    return real_key(c, "epsilon", 1e-5);
}

static void describe_like_x(call *c) {
    const wf_tensor *x = &c->inputs[0];
    c->output = (wf_tensor){.type = x->type, .rank = x->rank};
    memcpy(c->output.shape, x->shape, sizeof x->shape);
}

static void describe_weights(call *c) {
    const wf_tensor *x = &c->inputs[0];
    int first = row_axis(c);
    for (int input = 1; input < input_count(c->op); input++) {
        c->inputs[input] = (wf_tensor){.type = x->type, .rank = x->rank - first};
        for (int axis = first; axis < x->rank; axis++)
            c->inputs[input].shape[axis - first] = x->shape[axis];
    }
}

static wf_status run_softmax(wf_stream *stream, const call *c) {
    return wf_op_softmax(stream, &c->output, &c->inputs[0], row_axis(c));
}

static wf_status run_log_softmax(wf_stream *stream, const call *c) {
    return wf_op_log_softmax(stream, &c->output, &c->inputs[0], row_axis(c));
}

static wf_status run_layer_norm(wf_stream *stream, const call *c) {
    return wf_op_layer_norm(stream, &c->output, &c->inputs[0], row_axis(c), &c->inputs[1],
                            &c->inputs[2], epsilon_key(c));
}

static wf_status run_rms_norm(wf_stream *stream, const call *c) {
    return wf_op_rms_norm(stream, &c->output, &c->inputs[0], row_axis(c), &c->inputs[1], NULL,
                          epsilon_key(c));
}

// References

typedef struct statistics {
    double center, sum;
} statistics;

// The input as [outer, length, inner], and the statistics of each row along the middle.
typedef struct rows {
    const call *host;
    int64_t length, inner;
    double epsilon;
    statistics *of;
} rows;

static statistics measure_row(const rows *r, int64_t row) {
    const wf_tensor *x = &r->host->inputs[0];
    int64_t first = row / r->inner * r->inner * r->length + row % r->inner;
    int inputs = input_count(r->host->op); // 1 for the softmaxes, and 3 for layer_norm
    statistics s = {inputs == 1 ? -(double)INFINITY : 0, 0};
    for (int64_t i = 0; inputs != 2 && i < r->length; i++) {
        double number = element(x, first + i * r->inner);
        if (inputs == 3)
            s.center += number / (double)r->length;
        else if (number > s.center)
            s.center = number;
    }
    expectation sum = {0};
    for (int64_t i = 0; i < r->length; i++) {
        double deviation = element(x, first + i * r->inner) - s.center;
        add_term(&sum, inputs == 1 ? exp(deviation) : deviation * deviation);
    }
    return (statistics){s.center, sum.value};
}

// Of one element: its deviation from its row's center, and that row's sum.
static statistics seen_from(const rows *r, int64_t position) {
    statistics s = r->of[position / (r->length * r->inner) * r->inner + position % r->inner];
    return (statistics){element(&r->host->inputs[0], position) - s.center, s.sum};
}

static expectation softmax_at(const void *context, int64_t position) {
    statistics s = seen_from(context, position);
    double value = exp(s.center) / s.sum;
    return (expectation){value, value * value, 0};
}

static expectation log_softmax_at(const void *context, int64_t position) {
    statistics s = seen_from(context, position);
    return (expectation){s.center - log(s.sum), 1, 0};
}

static expectation norm_at(const void *context, int64_t position) {
    const rows *r = context;
    statistics s = seen_from(r, position);
    double weight = element(&r->host->inputs[1], position % r->length);
    expectation result = {0, weight * weight, 0};
    add_term(&result, s.center / sqrt(s.sum / (double)r->length + r->epsilon) * weight);
    if (input_count(r->host->op) == 3)
        add_term(&result, element(&r->host->inputs[2], position % r->length));
    return result;
}

static bool rows_agree(const call *host, reference expect) {
    const wf_tensor *x = &host->inputs[0];
    if (wf_tensor_count(x) == 0)
        return true;
    int first = row_axis(host);
    rows r = {host, x->shape[first], 1, epsilon_key(host), NULL};
    for (int axis = first + 1; axis < x->rank; axis++)
        *(expect == norm_at ? &r.length : &r.inner) *= x->shape[axis];
    int64_t count = wf_tensor_count(x) / r.length;
    r.of = allocate((size_t)count, sizeof *r.of);
#pragma omp parallel for
    for (int64_t row = 0; row < count; row++)
        r.of[row] = measure_row(&r, row);
    bool right = agrees(&host->output, expect, &r);
    free(r.of);
    return right;
}

static bool softmax_is_right(const call *host) {
    return rows_agree(host, softmax_at);
}

static bool log_softmax_is_right(const call *host) {
    return rows_agree(host, log_softmax_at);
}

static bool norm_is_right(const call *host) {
    return rows_agree(host, norm_at);
}

const op normalize_ops[] = {
    {"softmax", {"x"}, "axis misalign", describe_like_x, run_softmax, .is_right = softmax_is_right},
    {"log_softmax",
     {"x"},
     "axis misalign",
     describe_like_x,
     run_log_softmax,
     .is_right = log_softmax_is_right},
    {"layer_norm",
     {"x", "weight", "bias"},
     "axis epsilon misalign",
     describe_like_x,
     run_layer_norm,
     describe_weights,
     .is_right = norm_is_right},
    {"rms_norm",
     {"x", "weight"},
     "axis epsilon misalign",
     describe_like_x,
     run_rms_norm,
     describe_weights,
     .is_right = norm_is_right},
    {0},
};
