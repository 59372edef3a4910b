// From the arguments of attention to the problem that its kernels solve.
#include "runtime/ops/matrix/scores.h"
#include "runtime/ops/staging.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static const char *const names[] = {"out", "q", "k", "v", "bias", "mask"};

static void find_reach(scores_plan *plan, const wf_attention *how, int64_t queries, int64_t keys) {
    int64_t own = how->causal == WF_CAUSAL_TOP_LEFT ? 0 : keys - queries;
    int64_t reach = how->window ? ops_min(how->window - 1, keys + queries) : keys + queries;
    plan->nearest = ops_max(own - reach, -queries);
    plan->furthest = ops_min(own + (how->causal ? 0 : reach), keys);
}

// One query sees one range of keys, whichever its head. So the heads that share their keys can be
// the rows of one tile, and the keys are read once for all.
static wf_status take_heads_as_queries(scores_plan *plan, wf_tensor *operands) {
    int64_t key_heads = operands[SCORES_K].shape[1],
            group = operands[SCORES_Q].shape[1] / key_heads;
    wf_range seen = {ops_max(plan->nearest, 0), plan->furthest + 1, 1};
    for (int i = 0; i < SCORES_TOTALS; i++) {
        wf_tensor *t = &operands[i];
        bool has_keys_as_rows = i == SCORES_K || i == SCORES_V;
        if (t->type && i >= SCORES_K)
            OPS_TRY(wf_tensor_slice(t, t, has_keys_as_rows ? MATRIX_ROWS : MATRIX_COLUMNS, seen));
        if (t->type && !has_keys_as_rows)
            OPS_TRY(wf_tensor_reshape(
                t, t, WF_SHAPE(t->shape[0], key_heads, group, t->shape[MATRIX_COLUMNS])));
    }
    plan->nearest = -group;
    plan->furthest = operands[SCORES_K].shape[MATRIX_ROWS];
    return WF_OK;
}

static wf_status run_staged(wf_stream *stream, const wf_tensor *const *given, const void *context) {
    const wf_attention *how = context;
    const wf_tensor *all[] = {given[SCORES_OUT], given[SCORES_Q], given[SCORES_K],
                              given[SCORES_V],   how->bias,       how->mask};
    const int64_t *q = all[SCORES_Q]->shape;
    int64_t keys = all[SCORES_K]->shape[MATRIX_ROWS];
    wf_tensor operands[SCORES_OPERANDS] = {0};
    scores_plan plan = {.scale = how->scale != 0 ? how->scale
                                                 : 1 / sqrt((double)ops_max(q[MATRIX_COLUMNS], 1)),
                        .cap = how->soft_cap};
    for (int i = 0; i < SCORES_TOTALS; i++) {
        if (i >= SCORES_BIAS && !all[i])
            continue;
        const int64_t *own =
            i < SCORES_BIAS ? all[i]->shape : (int64_t[]){q[0], q[1], q[MATRIX_ROWS], keys};
        OPS_TRY(wf_tensor_broadcast(&operands[i], all[i],
                                    WF_SHAPE(q[0], own[1], own[MATRIX_ROWS], own[MATRIX_COLUMNS])));
        plan.key.types[i] = all[i]->type;
    }
    plan.key.capped = plan.cap > 0;
    plan.key.high_cap = plan.cap > (double)SCORES_HIGH_CAP;
    plan.key.scales_late = plan.scale >= FLT_MIN && !plan.key.capped && !how->bias;
    find_reach(&plan, how, q[MATRIX_ROWS], keys);
    if (q[MATRIX_ROWS] == 1)
        OPS_TRY(take_heads_as_queries(&plan, operands));
    for (int i = 0; i < SCORES_TOTALS; i++)
        operands[i] = matrix_strided(&operands[i]);
    return scores_run(stream, &plan, operands);
}

static wf_status check_operands(wf_stream *stream, const wf_tensor *const *operands) {
    for (int i = SCORES_V; i >= 0; i--) {
        const wf_tensor *t = operands[i];
        OPS_TRY((i ? wf_tensor_check : ops_check_output)(stream, t, names[i]));
        if (t->rank != MATRIX_RANK)
            return wf_error(WF_INVALID, "%s has rank %d, but needs %d", names[i], t->rank,
                            MATRIX_RANK);
        if (t->type != operands[SCORES_V]->type || (!matrix_is_half(t->type) && t->type != WF_F32))
            return wf_error(
                WF_INVALID,
                "%s has type %s, but q, k, v and out need the same one of f16, bf16 and f32",
                names[i], wf_type_name(t->type));
        if (t->shape[MATRIX_COLUMNS] > SCORES_MOST_SIZE)
            return wf_error(WF_UNSUPPORTED, "%s has heads of size %" PRId64 ", and the limit is %d",
                            names[i], t->shape[MATRIX_COLUMNS], SCORES_MOST_SIZE);
    }
    const int64_t *q = operands[SCORES_Q]->shape, *k = operands[SCORES_K]->shape,
                  *v = operands[SCORES_V]->shape;
    if (k[1] ? q[1] % k[1] : q[1])
        return wf_error(WF_INVALID,
                        "q has %" PRId64 " heads, which is no multiple of the %" PRId64 " of k",
                        q[1], k[1]);
    wf_tensor wanted[] = {
        [SCORES_OUT] = {.rank = MATRIX_RANK,
                        .shape = {q[0], q[1], q[MATRIX_ROWS], v[MATRIX_COLUMNS]}},
        [SCORES_Q] = *operands[SCORES_Q],
        [SCORES_K] = {.rank = MATRIX_RANK,
                      .shape = {k[0] == 1 ? 1 : q[0], k[1], k[MATRIX_ROWS], q[MATRIX_COLUMNS]}},
        [SCORES_V] = {.rank = MATRIX_RANK,
                      .shape = {v[0] == 1 ? 1 : q[0], k[1], k[MATRIX_ROWS], v[MATRIX_COLUMNS]}}};
    for (int i = SCORES_V; i >= 0; i--)
        OPS_TRY(ops_check_shape(operands[i], &wanted[i], names[i]));
    return WF_OK;
}

static wf_status check_options(wf_stream *stream, const wf_attention *how,
                               const wf_tensor *all_scores) {
    if ((unsigned)how->causal > WF_CAUSAL_TOP_LEFT)
        return wf_error(WF_INVALID, "causal is %d, which is no wf_causality", (int)how->causal);
    if (how->window < 0)
        return wf_error(WF_INVALID, "window is %" PRId64 ", but cannot be negative", how->window);
    if (!(fabs(how->scale) <= FLT_MAX))
        return wf_error(WF_INVALID, "scale is %g, but must be a finite f32", how->scale);
    if (how->soft_cap != 0 && !(how->soft_cap >= FLT_MIN && how->soft_cap <= FLT_MAX))
        return wf_error(WF_INVALID, "soft_cap is %g, but must be 0 or a positive, finite f32",
                        how->soft_cap);
    for (int i = SCORES_BIAS; i <= SCORES_MASK; i++) {
        const wf_tensor *t = i == SCORES_BIAS ? how->bias : how->mask;
        if (!t)
            continue;
        OPS_TRY(wf_tensor_check(stream, t, names[i]));
        OPS_TRY(ops_check_broadcast(all_scores, t, names[i]));
        if (i == SCORES_BIAS ? !wf_type_is_float(t->type) : t->type != WF_BOOL)
            return wf_error(WF_INVALID, "%s has type %s, but needs %s", names[i],
                            wf_type_name(t->type), i == SCORES_BIAS ? "floats" : "bool");
    }
    return WF_OK;
}

wf_status wf_op_attention(wf_stream *stream, const wf_tensor *out, const wf_tensor *q,
                          const wf_tensor *k, const wf_tensor *v, const wf_attention *how) {
    static const wf_attention plain;
    how = how ? how : &plain;
    ops_operands operands = {{out, q, k, v, how->bias ? how->bias : how->mask, how->mask},
                             .any_strides = true};
    OPS_TRY(check_operands(stream, operands.at));
    wf_tensor all_scores = *q;
    all_scores.shape[MATRIX_COLUMNS] = k->shape[MATRIX_ROWS];
    OPS_TRY(check_options(stream, how, &all_scores));
    if (wf_tensor_count(out) == 0 || k->shape[MATRIX_ROWS] == 0)
        return wf_op_fill(stream, out, 0);
    return ops_run_staged(stream, operands, run_staged, how);
}
