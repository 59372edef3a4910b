#include "reductions.h"

#include "op_trial.h"

#include <math.h>
#include <string.h>

// clang-format off
// X(name, the result of no terms, the result once the term x joins the result r)
#define FOLDS(X) \
    X(sum,     t.count ? -0.0 : 0, r + x) \
    X(prod,    1,                  r * x) \
    X(any,     false,              r != 0 || x != 0) \
    X(all,     true,               r != 0 && x != 0) \
    X(min,     INFINITY,           isnan(x) || x < r ? x : r) \
    X(max,     -INFINITY,          isnan(x) || x > r ? x : r) \
    X(max_abs, 0,                  isnan(x) || fabsl(x) > r ? fabsl(x) : r)
// clang-format on

#define FOLD_FUNCTION(name, start, step)        \
    static long double name##_of(terms t) {     \
        long double r = start;                  \
        for (int64_t i = 0; i < t.count; i++) { \
            long double x = t.at[i];            \
            r = step;                           \
        }                                       \
        return r;                               \
    }
FOLDS(FOLD_FUNCTION)

static long double squares_about(terms t, long double centre) {
    long double sum = 0;
    for (int64_t i = 0; i < t.count; i++)
        sum += (t.at[i] - centre) * (t.at[i] - centre);
    return sum;
}

static long double position_of(terms t, long double best) {
    int64_t i = 0;
    while (t.at[i] != best && !isnan(t.at[i]))
        i++;
    return (long double)i;
}

static long double mean_of(terms t) {
    return sum_of(t) / (long double)t.count;
}

static long double variance_of(terms t) {
    return squares_about(t, mean_of(t)) / (long double)t.count;
}

static long double l2_norm_of(terms t) {
    return sqrtl(squares_about(t, 0));
}

static long double logsumexp_of(terms t) {
    long double sum = 0, highest = max_of(t);
    for (int64_t i = 0; i < t.count; i++)
        sum += exp(t.at[i] - (double)highest);
    return isinf(highest) ? highest : highest + logl(sum);
}

static long double argmin_of(terms t) {
    return position_of(t, min_of(t));
}

static long double argmax_of(terms t) {
    return position_of(t, max_of(t));
}

static wf_status plain_variance(wf_stream *on, const wf_tensor *out, const wf_tensor *x,
                                const int *axes, int axis_count) {
    return wf_op_variance(on, out, x, axes, axis_count, 0);
}

// clang-format off
const reduction reductions[] = {
    {"sum",       wf_op_sum,       sum_of,       GIVES_TOTAL,    {-3, 5}, {-3, 5}},
    {"prod",      wf_op_prod,      prod_of,      GIVES_TOTAL,    {1, 1},  {-3, -2}},
    {"mean",      wf_op_mean,      mean_of,      GIVES_FLOAT,    {-3, 5}, {90, 100}},
    {"variance",  plain_variance,  variance_of,  GIVES_FLOAT,    {-3, 5}, {90, 100}},
    {"l2_norm",   wf_op_l2_norm,   l2_norm_of,   GIVES_FLOAT,    {-3, 5}, {90, 100}},
    {"logsumexp", wf_op_logsumexp, logsumexp_of, GIVES_FLOAT,    {-3, 5}, {9, 14}},
    {"any",       wf_op_any,       any_of,       GIVES_TRUTH,    {0, 0},  {-1, 0}},
    {"all",       wf_op_all,       all_of,       GIVES_TRUTH,    {1, 2},  {-1, 0}},
    {"min",       wf_op_min,       min_of,       GIVES_ELEMENT,  {5, 9},  {-4, 4}},
    {"max",       wf_op_max,       max_of,       GIVES_ELEMENT,  {-5, -1}, {6, 14}},
    {"max_abs",   wf_op_max_abs,   max_abs_of,   GIVES_ELEMENT,  {-3, 3}, {-14, 9}},
    {"argmin",    wf_op_argmin,    argmin_of,    GIVES_POSITION, {5, 9},  {-2, -1}},
    {"argmax",    wf_op_argmax,    argmax_of,    GIVES_POSITION, {-5, -1}, {6, 7}},
};
// clang-format on

const reduction *reduction_named(const char *name) {
    const reduction *r = reductions;
    while (strcmp(r->name, name) != 0)
        ck_assert(++r < reductions + REDUCTION_COUNT);
    return r;
}

void add_some_cases(TCase *tests, const TTest *test, int count, int spacing) {
    static int turn;
    if (whole_matrix() || on_interpreter())
        spacing = 1;
    else if (device->is_gpu && strncmp(device->name, "cpu", 3) == 0)
        spacing *= 5;
    for (int i = 0; i < count; i++)
        if (++turn % spacing == 0)
            tcase_add_loop_test(tests, test, i, i + 1);
}

wf_tensor input_for(const reduction *r, wf_type type, int rank, const int64_t *shape, unsigned mask,
                    bool with_nans) {
    int64_t count = 1, length = 1;
    for (int axis = 0; axis < rank; axis++) {
        count *= shape[axis];
        length *= mask >> axis & 1 ? shape[axis] : 1;
    }
    bool has_sign = wf_type_is_float(type) || wf_type_is_signed(type);
    double *numbers = host_memory((size_t)count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++) {
        bool rare = random_below(length + 2) < 2;
        const int *range = rare ? r->rare : r->usual;
        double number = (double)(range[0] + random_below(range[1] - range[0] + 1));
        numbers[i] = rare && with_nans && random_below(2) ? NAN : has_sign ? number : fabs(number);
    }
    return tensor_of(type, rank, shape, numbers);
}

wf_tensor output_for(const wf_tensor *x, unsigned mask, wf_type type) {
    int64_t shape[WF_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (!(mask >> axis & 1))
            shape[rank++] = x->shape[axis];
    wf_tensor out = device_tensor(type, rank, shape, NULL);
    if (wf_tensor_count(&out))
        assert_ok(
            wf_memset(stream, out.data, 1, (size_t)wf_tensor_count(&out) * wf_type_size(type)));
    return out;
}

int axes_in(unsigned mask, int axes[WF_MAX_RANK]) {
    int count = 0;
    for (int axis = 0; axis < WF_MAX_RANK; axis++)
        if (mask >> axis & 1)
            axes[count++] = axis;
    return count;
}

// The terms of the first result, then those of the next, and so on.
static double *grouped(const wf_tensor *x, unsigned mask, int64_t length) {
    const double *numbers = numbers_of(x);
    int64_t count = wf_tensor_count(x);
    double *groups = host_memory((size_t)count * sizeof *groups);
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0, rest = i, steps[2] = {length, 1};
        for (int axis = x->rank - 1; axis >= 0; rest /= x->shape[axis--]) {
            place += rest % x->shape[axis] * steps[mask >> axis & 1];
            steps[mask >> axis & 1] *= x->shape[axis];
        }
        groups[place] = numbers[i];
    }
    return groups;
}

static long double rounded(wf_type type, long double number) {
    return exact_value(type, nearest_bits(type, number));
}

static bool is_within(double got, long double exact, long double slack, wf_type type) {
    return got == exact || (isnan(got) && isnan(exact)) ||
           (got >= rounded(type, exact - slack) && got <= rounded(type, exact + slack));
}

void assert_reduced(const reduction *r, const wf_tensor *out, const wf_tensor *x, unsigned mask) {
    const double *got = numbers_of(out);
    int64_t count = wf_tensor_count(out), length = count ? wf_tensor_count(x) / count : 0;
    const double *groups = grouped(x, mask, length);
    double error = r->gives != GIVES_FLOAT ? 0 : out->type == WF_F64 ? 1e-13 : 2e-5;
    for (int64_t i = 0; i < count; i++) {
        long double exact = r->reference((terms){groups + i * length, length});
        if (!is_within(got[i], exact, isfinite(exact) ? error * (fabsl(exact) + 0.1L) : 0,
                       out->type))
            ck_abort_msg("%s of %lld terms: result %lld of %lld is %.17g, not %.17Lg", r->name,
                         (long long)length, (long long)i, (long long)count, got[i], exact);
    }
}

static wf_type usual_type(const reduction *r, wf_type type) {
    bool is_float = wf_type_is_float(type);
    return (wf_type[]){[GIVES_TOTAL] = is_float ? type : WF_I64,
                       [GIVES_FLOAT] = is_float ? type : WF_F32,
                       [GIVES_ELEMENT] = type,
                       [GIVES_POSITION] = WF_I64,
                       [GIVES_TRUTH] = WF_BOOL}[r->gives];
}

wf_tensor checked_reduction(const reduction *r, const wf_tensor *x, unsigned mask, wf_type type) {
    int axes[WF_MAX_RANK], axis_count = axes_in(mask, axes);
    wf_tensor out = output_for(x, mask, type ? type : usual_type(r, x->type));
    assert_ok(r->run(stream, &out, x, axes, axis_count));
    assert_reduced(r, &out, x, mask);
    return out;
}
