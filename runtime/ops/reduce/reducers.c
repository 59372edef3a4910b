// The built-in reducers, and the ops that they make. They use nothing that a user's cannot.
#include "runtime/ops/reduce/reduce.h"

#include <string.h>

static wf_value first(wf_value pair) {
    return wf_extract(pair, 0);
}

static wf_value second(wf_value pair) {
    return wf_extract(pair, 1);
}

// Defines a step that makes no use of the position.
#define STEP(name, result)                                                      \
    static wf_value name(wf_value state, wf_value element, wf_value position) { \
        (void)position;                                                         \
        return result;                                                          \
    }

// Defines a finish that makes no use of the count.
#define FINISH(name, result)                               \
    static wf_value name(wf_value state, wf_value count) { \
        (void)count;                                       \
        return result;                                     \
    }

// Adding -0.0 changes no float, while adding 0.0 turns -0.0 into 0.0.
static wf_value start_sum(wf_kernel *k, wf_type type) {
    return wf_type_is_float(type) ? wf_constant(k, type, -0.0) : wf_zero(k, type);
}

static wf_value finish_sum(wf_value total, wf_value count) {
    return wf_select(wf_eq(count, 0), 0, total);
}

static wf_value finish_mean(wf_value total, wf_value count) {
    return wf_div(total, wf_cast(count, wf_type_of(total)));
}

static wf_value start_one(wf_kernel *k, wf_type type) {
    return wf_constant(k, type, 1);
}

static wf_value start_false(wf_kernel *k, wf_type type) {
    (void)type;
    return wf_zero(k, WF_BOOL);
}

static wf_value start_true(wf_kernel *k, wf_type type) {
    return wf_not(start_false(k, type));
}

// Only an unsigned type holds the size of the lowest integer.
static wf_value size_of(wf_value element) {
    return wf_type_is_float(wf_type_of(element)) ? wf_abs(element)
                                                 : wf_cast(wf_abs(element), WF_U64);
}

static wf_value start_size(wf_kernel *k, wf_type type) {
    return size_of(wf_zero(k, type));
}

// clang-format off
STEP(step_sum, wf_add(state, element))
STEP(step_prod, wf_mul(state, element))
STEP(step_min, wf_min(state, element))
STEP(step_max, wf_max(state, element))
STEP(step_max_abs, wf_max(state, size_of(element)))
STEP(step_any, wf_or(state, wf_cast(element, WF_BOOL)))
STEP(step_all, wf_and(state, wf_cast(element, WF_BOOL)))
STEP(step_squares, wf_fma(element, element, state))
FINISH(finish_root, wf_sqrt(state))
// clang-format on

// The best element and its position. If none beats the start then all equal it, and 0 is right.

static wf_value start_argmin(wf_kernel *k, wf_type type) {
    return wf_struct(WF_VALUES(wf_highest(k, type), wf_zero(k, WF_INDEX)));
}

static wf_value start_argmax(wf_kernel *k, wf_type type) {
    return wf_struct(WF_VALUES(wf_lowest(k, type), wf_zero(k, WF_INDEX)));
}

// A NaN beats all but another.
static wf_value beats(wf_combine at_least, wf_value challenger, wf_value holder) {
    return wf_and(wf_not(at_least(holder, challenger)), wf_eq(holder, holder));
}

static wf_value step_best(wf_combine at_least, wf_value state, wf_value element,
                          wf_value position) {
    return wf_select(beats(at_least, element, first(state)),
                     wf_struct(WF_VALUES(element, position)), state);
}

static wf_value merge_best(wf_combine at_least, wf_value a, wf_value b) {
    wf_value earlier =
        wf_and(wf_lt(second(b), second(a)), wf_not(beats(at_least, first(a), first(b))));
    return wf_select(wf_or(beats(at_least, first(b), first(a)), earlier), b, a);
}

static wf_value step_argmin(wf_value state, wf_value element, wf_value position) {
    return step_best(wf_le, state, element, position);
}

static wf_value step_argmax(wf_value state, wf_value element, wf_value position) {
    return step_best(wf_ge, state, element, position);
}

static wf_value merge_argmin(wf_value a, wf_value b) {
    return merge_best(wf_le, a, b);
}

static wf_value merge_argmax(wf_value a, wf_value b) {
    return merge_best(wf_ge, a, b);
}

FINISH(finish_position, second(state))

// The count, the mean and the squared distances from it, by Welford's and Chan's updates. The share
// only steers the mean toward an element, so its last bit does not matter.

static wf_value start_moments(wf_kernel *k, wf_type type) {
    wf_value zero = wf_zero(k, type);
    return wf_struct(WF_VALUES(zero, zero, zero));
}

static wf_value merge_moments(wf_value a, wf_value b) {
    wf_value count = wf_add(first(a), first(b)), distance = wf_sub(second(b), second(a));
    wf_value share = wf_mul(first(b), wf_fast(wf_div(1, wf_max(count, 1))));
    wf_value move = wf_mul(distance, wf_select(wf_eq(first(a), 0), 1, share));
    wf_value squares =
        wf_fma(wf_mul(first(a), move), distance, wf_add(wf_extract(a, 2), wf_extract(b, 2)));
    return wf_struct(WF_VALUES(count, wf_add(second(a), move), squares));
}

static wf_value like(wf_value model, double number) {
    return wf_constant(wf_kernel_of(model), wf_type_of(model), number);
}

STEP(step_moments,
     merge_moments(state, wf_struct(WF_VALUES(like(element, 1), element, like(element, -0.0)))))

static wf_value finish_variance(wf_value state, wf_value count) {
    return finish_mean(wf_extract(state, 2), count);
}

// The highest element, and the sum of each one's exponential over that of the highest.

static wf_value start_exponentials(wf_kernel *k, wf_type type) {
    return wf_struct(WF_VALUES(wf_lowest(k, type), wf_zero(k, type)));
}

static wf_value merge_exponentials(wf_value a, wf_value b) {
    wf_value gap =
        wf_select(wf_eq(first(a), first(b)), 0, wf_sub(first(a), first(b))); // of infinities too
    wf_value scale = wf_exp(wf_neg(wf_abs(gap))), b_leads = wf_lt(gap, 0);
    wf_value lower = wf_select(b_leads, second(a), second(b));
    wf_value sum = wf_fma(lower, scale, wf_select(b_leads, second(b), second(a)));
    return wf_struct(WF_VALUES(wf_max(first(a), first(b)), sum));
}

// clang-format off
STEP(step_exponentials, merge_exponentials(state, wf_struct(WF_VALUES(element, like(element, 1)))))
FINISH(finish_logarithm, wf_add(first(state), wf_log(second(state))))

enum { EXTREME = WF_NEEDS_ELEMENTS | WF_NEVER_ROUNDS, BEST = EXTREME | WF_POSITIONAL };

// R(name, start, step, merge, finish, flags)
#define PLAIN_REDUCERS(R) \
    R(sum,       start_sum,          step_sum,          wf_add,             finish_sum,       0) \
    R(prod,      start_one,          step_prod,         wf_mul,             NULL,             0) \
    R(mean,      start_sum,          step_sum,          wf_add,             finish_mean,      WF_IN_FLOATS) \
    R(any,       start_false,        step_any,          wf_or,              NULL,             WF_NEVER_ROUNDS) \
    R(all,       start_true,         step_all,          wf_and,             NULL,             WF_NEVER_ROUNDS) \
    R(l2_norm,   wf_zero,            step_squares,      wf_add,             finish_root,      WF_IN_FLOATS) \
    R(logsumexp, start_exponentials, step_exponentials, merge_exponentials, finish_logarithm, WF_IN_FLOATS) \
    R(min,       wf_highest,         step_min,          wf_min,             NULL,             EXTREME) \
    R(max,       wf_lowest,          step_max,          wf_max,             NULL,             EXTREME) \
    R(max_abs,   start_size,         step_max_abs,      wf_max,             NULL,             WF_NEEDS_ELEMENTS) \
    R(argmin,    start_argmin,       step_argmin,       merge_argmin,       finish_position,  BEST) \
    R(argmax,    start_argmax,       step_argmax,       merge_argmax,       finish_position,  BEST)

#define REDUCERS(R) PLAIN_REDUCERS(R) \
    R(variance,       start_moments, step_moments, merge_moments, finish_variance, WF_IN_FLOATS) \
    R(min_with_index, start_argmin,  step_argmin,  merge_argmin,  NULL,            BEST) \
    R(max_with_index, start_argmax,  step_argmax,  merge_argmax,  NULL,            BEST)

#define DEFINE(name, ...) static const wf_reducer name##_reducer = {#name, __VA_ARGS__};
REDUCERS(DEFINE)

#define DEFINE_OP(name, ...) \
    wf_status wf_op_##name(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, \
                           const int *axes, int axis_count) { \
        wf_reduction how = {.reducer = &name##_reducer}; \
        return wf_op_reduce(stream, out, x, axes, axis_count, &how); \
    }
PLAIN_REDUCERS(DEFINE_OP)
// clang-format on

const wf_reducer *wf_reducer_named(const char *name) {
#define ADDRESS(name, ...) &name##_reducer,
    static const wf_reducer *const all[] = {REDUCERS(ADDRESS) NULL};
    const wf_reducer *const *found = all;
    while (*found && (!name || strcmp((*found)->name, name) != 0))
        found++;
    return *found;
}

static wf_value scaled(const wf_value *results, const wf_value *numbers) {
    return wf_mul(results[0], wf_cast(numbers[0], wf_type_of(results[0])));
}

wf_status wf_op_variance(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                         const int *axes, int axis_count, double correction) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(wf_tensor_check(stream, out, "out"));
    int64_t count = wf_tensor_count(x) / ops_max(wf_tensor_count(out), 1);
    double freedom = (double)count > correction ? (double)count - correction : 0;
    wf_reduction how = {.reducer = &variance_reducer, .after = {scaled, {(double)count / freedom}}};
    return wf_op_reduce(stream, out, x, axes, axis_count, &how);
}

wf_status wf_op_min_with_index(wf_stream *stream, const wf_tensor *out, const wf_tensor *indices,
                               const wf_tensor *x, const int *axes, int axis_count) {
    return wf_op_reduce(stream, out, x, axes, axis_count,
                        &(wf_reduction){.reducer = &min_with_index_reducer, .second = indices});
}

wf_status wf_op_max_with_index(wf_stream *stream, const wf_tensor *out, const wf_tensor *indices,
                               const wf_tensor *x, const int *axes, int axis_count) {
    return wf_op_reduce(stream, out, x, axes, axis_count,
                        &(wf_reduction){.reducer = &max_with_index_reducer, .second = indices});
}
