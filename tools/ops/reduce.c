// Reductions over any axes.
#include "../../examples/peak_to_peak.h"
#include "ops/table.h"
#include "ops/tally.h"

// Output types, as in NumPy

static wf_type same_type(wf_type type) {
    return type;
}

wf_type wide_type(wf_type type) {
    return wf_type_is_float(type)                       ? type
           : type == WF_BOOL || wf_type_is_signed(type) ? WF_I64
                                                        : WF_U64;
}

static wf_type float_type(wf_type type) {
    return wf_type_is_float(type) ? type : WF_F64;
}

static wf_type truth_type(wf_type type) {
    (void)type;
    return WF_BOOL;
}

static wf_type position_type(wf_type type) {
    (void)type;
    return WF_I64;
}

// References

static double negated(double element) {
    return -element;
}

static double is_nonzero(double element) {
    return element != 0;
}

// For a result whose error follows its own size.
static expectation about(double value) {
    return (expectation){value, value * value, 0};
}

// A long product of floats underflows, at a point that depends on the order.
static expectation product_of(tally all, wf_type type) {
    uint64_t wrapped = all.product.wrapped;
    if (wf_type_is_float(type))
        return (expectation){all.product.real, about(all.product.real).squares + 0x1p-160, 0};
    return (expectation){.value = wide_type(type) == WF_I64 ? (double)(int64_t)wrapped
                                                            : (double)wrapped};
}

static expectation variance_of(expectation sum, double count, double correction) {
    return (expectation){(sum.squares - sum.value * sum.value / count) / (count - correction),
                         about(sum.squares / (count - correction)).squares, 0};
}

// clang-format off
#define RESULTS(X) \
    X(total,          all.sum) \
    X(product,        product_of(all, how->x->type)) \
    X(mean,           (expectation){all.sum.value / how->count, all.sum.squares / how->count / how->count, 0}) \
    X(some,           (expectation){.value = all.sum.value > 0}) \
    X(every,          (expectation){.value = all.sum.value == how->count}) \
    X(norm,           about(sqrt(all.sum.squares))) \
    X(logarithm,      (expectation){log(all.sum.value), 1, 0}) \
    X(variance,       variance_of(all.sum, how->count, how->correction)) \
    X(highest,        (expectation){.value = all.extremes.highest}) \
    X(lowest,         (expectation){.value = all.extremes.lowest}) \
    X(position,       (expectation){.value = (double)all.extremes.position}) \
    X(swing,          about(all.extremes.highest - all.extremes.lowest))
#define RESULT_FUNCTION(name, ...) \
    static expectation name(tally all, const tallying *how) { (void)how; return __VA_ARGS__; }
RESULTS(RESULT_FUNCTION)
// clang-format on

// The ops

static wf_status run_peak_to_peak(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                  const int *axes, int axis_count) {
    return wf_op_reduce(stream, out, x, axes, axis_count,
                        &(wf_reduction){.reducer = &peak_to_peak});
}

// clang-format off
static const struct reduction {
    const char *name;
    wf_status (*run)(wf_stream *, const wf_tensor *, const wf_tensor *, const int *, int);
    wf_type (*output_type)(wf_type);
    tallying reference;
} reductions[] = {
    {"sum",            wf_op_sum,        wide_type,     {TALLY_SUM, .result = total}},
    {"prod",           wf_op_prod,       wide_type,     {TALLY_PRODUCT, .result = product}},
    {"mean",           wf_op_mean,       float_type,    {TALLY_SUM, .result = mean}},
    {"any",            wf_op_any,        truth_type,    {TALLY_SUM, is_nonzero, .result = some}},
    {"all",            wf_op_all,        truth_type,    {TALLY_SUM, is_nonzero, .result = every}},
    {"l2_norm",        wf_op_l2_norm,    float_type,    {TALLY_SUM, .result = norm}},
    {"logsumexp",      wf_op_logsumexp,  float_type,    {TALLY_SUM, exp, .result = logarithm}},
    {"variance",       NULL,             float_type,    {TALLY_SUM, .result = variance}},
    {"min",            wf_op_min,        same_type,     {TALLY_EXTREMES, .result = lowest}},
    {"max",            wf_op_max,        same_type,     {TALLY_EXTREMES, .result = highest}},
    {"max_abs",        wf_op_max_abs,    same_type,     {TALLY_EXTREMES, fabs, .result = highest}},
    {"argmin",         wf_op_argmin,     position_type, {TALLY_EXTREMES, negated, .result = position}},
    {"argmax",         wf_op_argmax,     position_type, {TALLY_EXTREMES, .result = position}},
    {"min_with_index", NULL,             same_type,     {TALLY_EXTREMES, .result = lowest}},
    {"max_with_index", NULL,             same_type,     {TALLY_EXTREMES, .result = highest}},
    {"peak_to_peak",   run_peak_to_peak, float_type,    {TALLY_EXTREMES, .result = swing}},
};
// clang-format on

static const struct reduction *reduction_of(const call *c) {
    const struct reduction *r = reductions;
    while (strcmp(r->name, c->op->name) != 0)
        r++;
    return r;
}

// All of them, unless the key names some.
static int reduced_axes(const call *c, int axes[WF_MAX_RANK]) {
    int count = axes_key(c, "axes", axes);
    if (count < 0)
        for (count = 0; count < c->inputs[0].rank; count++)
            axes[count] = count;
    return count;
}

static unsigned reduced_bits(const call *c) {
    int axes[WF_MAX_RANK];
    unsigned bits = 0;
    for (int count = reduced_axes(c, axes); count > 0; count--)
        bits |= 1U << axes[count - 1];
    return bits;
}

static double correction_key(const call *c) {
    return (double)integer_key(c, "correction", 0, 0, INT32_MAX);
}

static void describe(call *c) {
    const wf_tensor *x = &c->inputs[0];
    bool keep = integer_key(c, "keepdims", 0, 0, 1);
    c->output = (wf_tensor){.type = reduction_of(c)->output_type(x->type)};
    for (int axis = 0; axis < x->rank; axis++) {
        bool reduced = reduced_bits(c) >> axis & 1;
        if (keep || !reduced)
            c->output.shape[c->output.rank++] = reduced ? 1 : x->shape[axis];
    }
}

static wf_status run(wf_stream *stream, const call *c) {
    int axes[WF_MAX_RANK], count = reduced_axes(c, axes);
    return reduction_of(c)->run(stream, &c->output, &c->inputs[0], axes, count);
}

static wf_status run_variance(wf_stream *stream, const call *c) {
    int axes[WF_MAX_RANK], count = reduced_axes(c, axes);
    return wf_op_variance(stream, &c->output, &c->inputs[0], axes, count, correction_key(c));
}

// A call has one output, so the indices are found and dropped.
static wf_status run_with_index(wf_stream *stream, const call *c) {
    int axes[WF_MAX_RANK], count = reduced_axes(c, axes);
    bool is_max = reduction_of(c)->reference.result == highest;
    wf_tensor indices;
    wf_status status = wf_tensor_new(stream, WF_I64, c->output.rank, c->output.shape, &indices);
    if (status != WF_OK)
        return status;
    status = (is_max ? wf_op_max_with_index : wf_op_min_with_index)(stream, &c->output, &indices,
                                                                    &c->inputs[0], axes, count);
    wf_tensor_free(stream, &indices);
    return status;
}

static bool is_right(const call *host) {
    tallying how = reduction_of(host)->reference;
    how.x = &host->inputs[0];
    how.reduced = reduced_bits(host);
    how.count = (double)wf_tensor_count(how.x) / (double)wf_tensor_count(&host->output);
    how.correction = correction_key(host);
    return agrees_with_tallies(&host->output, &how);
}

#define ROW(name, keys, run) \
    {name, {"x"}, "axes keepdims" keys, describe, run, .is_right = is_right}

const op reduce_ops[] = {
    ROW("sum", "", run),
    ROW("prod", "", run),
    ROW("mean", "", run),
    ROW("any", "", run),
    ROW("all", "", run),
    ROW("l2_norm", "", run),
    ROW("logsumexp", "", run),
    ROW("variance", " correction", run_variance),
    ROW("min", "", run),
    ROW("max", "", run),
    ROW("max_abs", "", run),
    ROW("argmin", "", run),
    ROW("argmax", "", run),
    ROW("min_with_index", "", run_with_index),
    ROW("max_with_index", "", run_with_index),
    ROW("peak_to_peak", "", run),
    {0},
};
