// Softmax and the norms: their formulas, and the checks of their arguments.
#include "runtime/ops/normalize/formula.h"

#include <math.h>

static wf_value exponential(wf_value deviation, int sum) {
    (void)sum;
    return wf_exp(deviation);
}

static void shift_exponentials(norm_summary *summary, wf_value shift) {
    summary->sums[0] = wf_mul(summary->sums[0], wf_exp(shift));
}

// Rounding the product costs a few bits of f32, which no narrower output can show.
static wf_value short_exponential(wf_value deviation, int sum) {
    (void)sum;
    return wf_exp2(wf_mul(deviation, M_LOG2E));
}

// A kernel keeps only the factor that its result uses.
static norm_factors softmax_factors(const norm_summary *row, wf_value epsilon) {
    (void)epsilon;
    return (norm_factors){wf_div(1, row->sums[0]), wf_neg(wf_log(row->sums[0]))};
}

static wf_value probability(wf_value deviation, norm_factors factors) {
    return wf_mul(wf_exp(deviation), factors.scale);
}

static wf_value short_probability(wf_value deviation, norm_factors factors) {
    return wf_mul(short_exponential(deviation, 0), factors.scale);
}

static wf_value log_probability(wf_value deviation, norm_factors factors) {
    return wf_add(deviation, factors.offset);
}

// The plain sum of the deviations measures how far rounding left the center from the mean.
enum { SQUARES, DEVIATIONS };

static wf_value moment(wf_value deviation, int sum) {
    return sum == SQUARES ? wf_mul(deviation, deviation) : deviation;
}

static void shift_moments(norm_summary *summary, wf_value shift) {
    wf_value *sums = summary->sums, before = sums[DEVIATIONS];
    sums[DEVIATIONS] = wf_fma(summary->count, shift, before);
    sums[SQUARES] = wf_fma(wf_add(before, sums[DEVIATIONS]), shift, sums[SQUARES]);
}

static norm_factors layer_factors(const norm_summary *row, wf_value epsilon) {
    wf_value share = wf_div(1, row->count);
    wf_value excess = wf_neg(wf_mul(row->sums[DEVIATIONS], share));
    wf_value variance = wf_sub(wf_mul(row->sums[SQUARES], share), wf_mul(excess, excess));
    wf_value scale = wf_rsqrt(wf_add(wf_max(variance, 0), epsilon));
    return (norm_factors){scale, wf_mul(excess, scale)};
}

static wf_value standardized(wf_value deviation, norm_factors factors) {
    return wf_fma(deviation, factors.scale, factors.offset);
}

static norm_factors rms_factors(const norm_summary *row, wf_value epsilon) {
    wf_value mean_square = wf_div(row->sums[SQUARES], row->count);
    return (norm_factors){.scale = wf_rsqrt(wf_add(mean_square, epsilon))};
}

static wf_value scaled(wf_value deviation, norm_factors factors) {
    return wf_mul(deviation, factors.scale);
}

static const norm_formula short_softmax = {"softmax",
                                           NORM_MAX,
                                           1,
                                           short_exponential,
                                           shift_exponentials,
                                           softmax_factors,
                                           .result = short_probability};
static const norm_formula softmax = {"softmax",   NORM_MAX,           1,
                                     exponential, shift_exponentials, softmax_factors,
                                     probability, &short_softmax};
static const norm_formula short_log_softmax = {"log_softmax",
                                               NORM_MAX,
                                               1,
                                               short_exponential,
                                               shift_exponentials,
                                               softmax_factors,
                                               .result = log_probability};
static const norm_formula log_softmax = {"log_softmax",   NORM_MAX,           1,
                                         exponential,     shift_exponentials, softmax_factors,
                                         log_probability, &short_log_softmax};
static const norm_formula layer_norm = {
    "layer_norm", NORM_MEAN, 2, moment, shift_moments, layer_factors, .result = standardized};
static const norm_formula rms_norm = {"rms_norm",  NORM_ZERO,       1, moment, NULL,
                                      rms_factors, .result = scaled};

static wf_status check_floats(const wf_stream *stream, const wf_tensor *tensor,
                              const wf_tensor *shape, const char *argument) {
    OPS_TRY(wf_tensor_check(stream, tensor, argument));
    if (!wf_type_is_float(tensor->type))
        return wf_error(WF_INVALID, "%s has type %s, but needs a float type", argument,
                        wf_type_name(tensor->type));
    return ops_check_shape(tensor, shape, argument);
}

// A row is the request's first axis alone, or with all that follow it.
static wf_status normalize(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           norm_request request, bool trailing) {
    OPS_TRY(check_floats(stream, x, x, "x"));
    OPS_TRY(check_floats(stream, out, x, "out"));
    OPS_TRY(ops_check_output(stream, out, "out"));
    OPS_TRY(ops_check_axis(x, &request.first_axis, "axis"));
    request.axis_count = trailing ? x->rank - request.first_axis : 1;
    wf_tensor row = {.rank = request.axis_count};
    for (int axis = 0; axis < row.rank; axis++)
        row.shape[axis] = x->shape[request.first_axis + axis];
    if (request.weight)
        OPS_TRY(check_floats(stream, request.weight, &row, "weight"));
    if (request.bias)
        OPS_TRY(check_floats(stream, request.bias, &row, "bias"));
    if (!(request.epsilon >= 0))
        return wf_error(WF_INVALID, "epsilon is %g, but must be 0 or more", request.epsilon);
    if (request.formula->when_narrow && wf_type_size(out->type) < sizeof(float))
        request.formula = request.formula->when_narrow;
    return wf_tensor_count(x) == 0 ? WF_OK : norm_run(stream, out, x, &request);
}

wf_status wf_op_softmax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis) {
    return normalize(stream, out, x, (norm_request){&softmax, .first_axis = axis}, false);
}

wf_status wf_op_log_softmax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis) {
    return normalize(stream, out, x, (norm_request){&log_softmax, .first_axis = axis}, false);
}

wf_status wf_op_layer_norm(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                           const wf_tensor *weight, const wf_tensor *bias, double epsilon) {
    norm_request request = {&layer_norm, axis, .weight = weight, .bias = bias, .epsilon = epsilon};
    return normalize(stream, out, x, request, true);
}

wf_status wf_op_rms_norm(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                         const wf_tensor *weight, const wf_tensor *bias, double epsilon) {
    norm_request request = {&rms_norm, axis, .weight = weight, .bias = bias, .epsilon = epsilon};
    return normalize(stream, out, x, request, true);
}
