// A warp's running softmax over tiles of scores. It works in powers of two.
#include "runtime/ops/matrix/scores.h"

#include <math.h>

#define EACH_SCORE(m, i) for (int i = 0; i < (m)->s->key->keys / WF_FRAGMENT; i++)

static wf_value pair_of(wf_kernel *k, double number) {
    return wf_constant(k, wf_vector(WF_F32, 2), number);
}

softmax softmax_start(const scores *s, scores_job job, wf_value warp) {
    wf_type fragment = wf_vector(WF_F32, WF_FRAGMENT_LANES);
    softmax m = {s, job, .row = wf_add(wf_div(job.query, WF_FRAGMENT), warp)};
    m.scores = wf_private(s->k, "scores", fragment, s->key->keys / WF_FRAGMENT);
    m.sums = wf_private(s->k, "sums", fragment, s->key->slice / WF_FRAGMENT);
    m.highest = wf_var_of(pair_of(s->k, -INFINITY));
    m.total = wf_var_of(pair_of(s->k, 0));
    return m;
}

// The hardware's forms err by a few bits of an f32, which a result of 16 bits cannot show.
static wf_value as_exact_as_needed(const softmax *m, wf_value result) {
    return matrix_is_half(m->s->key->types[SCORES_Q]) ? wf_fast(result) : result;
}

static wf_value power_of_two(const softmax *m, wf_value exponent) {
    return as_exact_as_needed(m, wf_exp2(exponent));
}

// The hardware's tanh is too rough even so. This one cancels near 0, where a high cap puts the
// scores, and there two terms of the series serve.
static wf_value hyperbolic_tangent(const softmax *m, wf_value x) {
    if (!matrix_is_half(m->s->key->types[SCORES_Q]))
        return wf_tanh(x);
    wf_value quick =
        wf_sub(1, wf_fast(wf_div(2, wf_add(power_of_two(m, wf_mul(x, 2 * M_LOG2E)), 1))));
    if (!m->s->key->high_cap)
        return quick;
    wf_value square = wf_mul(x, x);
    return wf_select(wf_lt(square, 0x1p-9), wf_fma(wf_mul(square, -1.0 / 3), x, x), quick);
}

static wf_value option_at(const softmax *m, int operand, wf_value tile, int i) {
    wf_view matrix = matrix_at(m->s->buffers[operand], m->job.batch, m->job.head);
    return wf_fragment_load(matrix, m->row, wf_add(wf_mul(tile, m->s->key->keys / WF_FRAGMENT), i));
}

static void apply_options(const softmax *m, wf_value tile) {
    const scores *s = m->s;
    EACH_SCORE(m, i) {
        wf_value score = wf_load(m->scores, i);
        if (!s->key->scales_late)
            score = wf_mul(score, s->key->capped ? wf_div(s->scale, s->cap) : s->scale);
        if (s->key->capped)
            score = wf_mul(hyperbolic_tangent(m, score), s->cap);
        if (s->key->types[SCORES_BIAS])
            score = wf_add(score, wf_cast(option_at(m, SCORES_BIAS, tile, i), WF_F32));
        if (s->key->types[SCORES_MASK])
            score = wf_select(option_at(m, SCORES_MASK, tile, i), score, -INFINITY);
        wf_store(m->scores, i, score);
    }
}

// Only tiles at the last key, on the diagonal or at a window's edge have any to hide.
static void hide_unseen(const softmax *m, wf_value tile) {
    const scores *s = m->s;
    wf_kernel *k = s->k;
    wf_value first = wf_mul(tile, s->key->keys), query = wf_mul(m->row, WF_FRAGMENT);
    wf_value last_key = wf_sub(wf_extent(s->buffers[SCORES_K], MATRIX_ROWS), 1);
    wf_value all_seen = wf_and(
        wf_ge(first, wf_add(wf_add(query, WF_FRAGMENT - 1), s->nearest)),
        wf_le(wf_add(first, s->key->keys - 1), wf_min(wf_add(query, s->furthest), last_key)));
    WF_IF(k, wf_not(all_seen)) {
        // Counting from this thread's first column leaves each element a constant to compare.
        wf_value columns = wf_fragment_columns(k), origin = wf_add(first, wf_extract(columns, 0));
        wf_value queries = wf_add(wf_fragment_rows(k), query);
        wf_value low = wf_sub(wf_add(queries, s->nearest), origin);
        wf_value high = wf_sub(wf_min(wf_add(queries, s->furthest), last_key), origin);
        EACH_SCORE(m, i) {
            wf_value lanes[WF_FRAGMENT_LANES];
            for (int lane = 0; lane < WF_FRAGMENT_LANES; lane++)
                lanes[lane] = wf_add(wf_sub(wf_extract(columns, lane), wf_extract(columns, 0)),
                                     i * WF_FRAGMENT);
            wf_value own = wf_construct(lanes, WF_FRAGMENT_LANES);
            wf_store(m->scores, i,
                     wf_select(wf_and(wf_ge(own, low), wf_le(own, high)), wf_load(m->scores, i),
                               -INFINITY));
        }
    }
}

// What turns a difference of scores into an exponent.
static wf_value exponent_scale(const softmax *m) {
    return m->s->key->scales_late ? wf_mul(m->s->scale, M_LOG2E)
                                  : wf_constant(m->s->k, WF_F32, M_LOG2E);
}

// The rounding of base * scale stays in each exponent, and past this limit it would overflow the
// weights. There one bit of a score decides all, so a power of two serves as the scale, and is
// exact.
static wf_value fusable_scales(wf_value base, wf_value scale) {
    enum { LIMIT = 1 << 28, EXPONENT_BITS = 0x7F800000 };
    wf_value rounded = wf_bitcast(wf_and(wf_bitcast(scale, WF_U32), EXPONENT_BITS), WF_F32);
    return wf_select(wf_lt(wf_abs(wf_mul(base, scale)), LIMIT), scale, rounded);
}

wf_value softmax_step(const softmax *m, wf_value tile) {
    apply_options(m, tile);
    hide_unseen(m, tile);
    wf_value before = wf_get(m->highest), highest = before, scale = exponent_scale(m);
    EACH_SCORE(m, i)
        highest = wf_max(highest, wf_fragment_fold_rows(WF_MAX, wf_load(m->scores, i)));
    highest = wf_fragment_join_rows(WF_MAX, highest);
    wf_set(m->highest, highest);
    // While a query has seen nothing, any finite base gives it weights of 0.
    wf_value base = wf_select(wf_eq(highest, -INFINITY), 0, highest);
    wf_value factors = power_of_two(m, wf_mul(wf_sub(before, base), scale)),
             total = wf_mul(wf_get(m->total), factors);
    // One fused step is only safe on plain products: beside a huge bias its rounding would
    // overflow.
    bool fuses = m->s->key->scales_late && matrix_is_half(m->s->key->types[SCORES_Q]);
    wf_value scales = fusable_scales(base, scale);
    wf_value offset = wf_fragment_spread_rows(wf_neg(fuses ? wf_mul(base, scales) : base));
    EACH_SCORE(m, i) {
        wf_value score = wf_load(m->scores, i);
        wf_value weights =
            power_of_two(m, fuses ? wf_fma(score, wf_fragment_spread_rows(scales), offset)
                                  : wf_mul(wf_add(score, offset), scale));
        wf_store(m->scores, i, weights);
        total = wf_add(total, wf_fragment_fold_rows(WF_SUM, weights));
    }
    wf_set(m->total, total);
    return factors;
}

void softmax_rescale(const softmax *m, wf_value factors) {
    for (int i = 0; i < m->s->key->slice / WF_FRAGMENT; i++)
        wf_store(m->sums, i, wf_mul(wf_load(m->sums, i), wf_fragment_spread_rows(factors)));
}

static wf_value sums_at(const void *context, int fragment) {
    return wf_load(((const softmax *)context)->sums, fragment);
}

void softmax_finish(const softmax *m, matrix_outlet outlet) {
    const scores *s = m->s;
    const scores_job *job = &m->job;
    wf_value total = wf_fragment_join_rows(WF_SUM, wf_get(m->total));
    softmax_rescale(m, wf_select(wf_eq(total, 0), 0, as_exact_as_needed(m, wf_div(1, total))));
    matrix_store_row(outlet,
                     WF_AT(job->out_batch, job->head, m->row, wf_div(job->column, WF_FRAGMENT)),
                     s->key->slice / WF_FRAGMENT, sums_at, m);
    if (!s->key->types[SCORES_TOTALS])
        return;
    wf_value highest = wf_fragment_spread_rows(
        wf_mul(wf_get(m->highest), s->key->scales_late ? s->scale : wf_int(1)));
    wf_value both =
        wf_select(wf_eq(wf_fragment_columns(s->k), 0), highest, wf_fragment_spread_rows(total));
    WF_IF(s->k, wf_eq(job->column, 0))
        wf_fragment_store(matrix_at(s->buffers[SCORES_TOTALS], job->out_batch, job->head), m->row,
                          0, both);
}
