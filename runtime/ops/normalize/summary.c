#include "runtime/ops/normalize/summary.h"

#include <float.h>
#include <math.h>

// Between threads

static wf_value swap_within_warp(const norm_key *key, wf_combine combine, wf_value value,
                                 int members) {
    for (int distance = 1; distance < members; distance *= 2)
        value = combine(value, wf_shuffle_xor(value, distance * key->pitch));
    return value;
}

// Each warp posts its totals, and after one barrier every warp combines those of its team.
static wf_value reduce_team(const norm_key *key, wf_combine combine, wf_value value) {
    if (key->team == 1)
        return value;
    wf_kernel *k = wf_kernel_of(value);
    int in_warp = (int)ops_min(key->team, key->warp_size / key->pitch), warps = key->team / in_warp;
    value = swap_within_warp(key, combine, value, in_warp);
    if (warps == 1)
        return value;

    int64_t block_warps = key->threads / key->warp_size;
    wf_value posts = wf_shared_like(value, "posts", block_warps * key->pitch);
    wf_value pitch = wf_constant(k, WF_INDEX, key->pitch), column = wf_rem(wf_lane_id(k), pitch);
    wf_value member = wf_div(wf_lane_id(k), pitch);
    WF_IF(k, wf_eq(member, 0))
        wf_store(posts, ops_flatten(wf_warp_id(k), pitch, column), value);
    wf_barrier(k);
    wf_value first = wf_add(wf_and(wf_warp_id(k), -warps), wf_and(member, warps - 1));
    for (int warp = 0; warp < warps; warp += in_warp) {
        wf_value post = wf_load(posts, ops_flatten(wf_add(first, warp), pitch, column));
        value = warp ? combine(value, post) : post;
    }
    return swap_within_warp(key, combine, value, (int)ops_min(warps, in_warp));
}

// Centers

static wf_value state_constant(wf_kernel *k, const norm_key *key, double number) {
    return wf_constant(k, wf_vector(key->accumulator, norm_state_lanes(key)), number);
}

static wf_value as_count(const norm_key *key, wf_value number) {
    return ops_spread(wf_cast(number, key->accumulator), norm_state_lanes(key));
}

// A NaN reaches the sums whatever the center, and wf_max takes several instructions in f64.
static wf_value larger(wf_value a, wf_value b) {
    return wf_type_scalar(wf_type_of(a)) == WF_F64 ? wf_select(wf_gt(a, b), a, b) : wf_max(a, b);
}

// Elements are pooled, by their maximum or their sum, on the way to their center.
static wf_combine pooling(const norm_key *key) {
    return key->formula->center == NORM_MAX ? larger : WF_SUM;
}

static wf_value pool_of(const norm_key *key, const norm_summary *summary) {
    return key->formula->center == NORM_MEAN ? wf_mul(summary->center, summary->count)
                                             : summary->center;
}

// A maximum stays finite, so that a stretch of -inf adds zeros and not NaNs. A mean may be rough,
// as the sums say how far off it is.
static wf_value center_of(const norm_key *key, wf_value pool, wf_value count) {
    switch (key->formula->center) {
    case NORM_MAX: return wf_max(pool, key->accumulator == WF_F64 ? -DBL_MAX : -(double)FLT_MAX);
    case NORM_MEAN: return wf_fast(wf_div(pool, wf_max(count, 1)));
    default: return state_constant(wf_kernel_of(pool), key, 0);
    }
}

static wf_value team_center(const norm_key *key, wf_value pool, wf_value count) {
    if (key->formula->center != NORM_ZERO)
        pool = reduce_team(key, pooling(key), pool);
    return center_of(key, pool, count);
}

static norm_summary recenter(const norm_key *key, norm_summary summary, wf_value center) {
    if (key->formula->shift)
        key->formula->shift(&summary, wf_sub(summary.center, center));
    summary.center = center;
    return summary;
}

// Elements

// An item that is not valid takes a value which changes no pool and no sum.
static wf_value widened(const norm_key *key, const norm_item *item) {
    return wf_select(item->valid, wf_cast(item->value, key->accumulator),
                     key->formula->center == NORM_MAX ? -(double)INFINITY : 0);
}

wf_value norm_deviation(const norm_key *key, const norm_item *item, wf_value center) {
    if (key->formula->center == NORM_MEAN)
        return wf_select(item->valid, wf_sub(widened(key, item), center), 0);
    return wf_sub(widened(key, item), center);
}

// Combines the steps, then their lanes if those are of one row, and then the edges.
static wf_value fold(const norm_key *key, wf_combine combine, const wf_value *values, int count) {
    wf_value total = values[0];
    int i = 1;
    for (; i < count && wf_type_of(values[i]) == wf_type_of(total); i++)
        total = combine(total, values[i]);
    if (norm_step_length(key) > 1)
        total = wf_reduce_lanes(combine, total);
    for (; i < count; i++)
        total = combine(total, values[i]);
    return total;
}

static wf_value count_elements(wf_kernel *k, const norm_key *key, const norm_items *items) {
    wf_value count = wf_zero(k, WF_INDEX);
    for (const norm_item *item = items->at; item < items->at + items->count; item++) {
        int length = wf_type_lanes(wf_type_of(item->value)) / norm_state_lanes(key);
        count = wf_add(count, wf_select(item->valid, length, 0));
    }
    return count;
}

static norm_summary add_team_sums(const norm_key *key, norm_summary summary) {
    for (int sum = 0; sum < key->formula->sum_count; sum++)
        summary.sums[sum] = reduce_team(key, WF_SUM, summary.sums[sum]);
    return summary;
}

static norm_summary summarize(const norm_key *key, const norm_items *items, const wf_value *length,
                              const norm_summary *others) {
    wf_kernel *k = wf_kernel_of(items->at[0].value);
    wf_value values[NORM_MAX_ITEMS] = {0};
    for (int i = 0; i < items->count; i++)
        values[i] = widened(key, &items->at[i]);
    wf_value pool = fold(key, pooling(key), values, items->count);
    if (others)
        pool = pooling(key)(pool, pool_of(key, others));

    norm_summary summary = norm_empty(k, key);
    summary.count = as_count(key, length ? *length : count_elements(k, key, items));
    summary.center = (length ? team_center : center_of)(key, pool, summary.count);
    for (int sum = 0; sum < key->formula->sum_count; sum++) {
        for (int i = 0; i < items->count; i++)
            values[i] = key->formula->term(norm_deviation(key, &items->at[i], summary.center), sum);
        summary.sums[sum] = fold(key, WF_SUM, values, items->count);
        if (others)
            summary.sums[sum] =
                wf_add(summary.sums[sum], recenter(key, *others, summary.center).sums[sum]);
    }
    return summary;
}

norm_summary norm_summarize(const norm_key *key, const norm_items *items) {
    return summarize(key, items, NULL, NULL);
}

norm_summary norm_summarize_row(const norm_key *key, const norm_items *items, wf_value length,
                                const norm_summary *others) {
    return add_team_sums(key, summarize(key, items, &length, others));
}

// Summaries

norm_summary norm_empty(wf_kernel *k, const norm_key *key) {
    wf_value zero = state_constant(k, key, 0);
    wf_value pool = key->formula->center == NORM_MAX ? wf_lowest(k, wf_type_of(zero)) : zero;
    return (norm_summary){center_of(key, pool, zero), zero, {zero, zero}};
}

norm_summary norm_merge(const norm_key *key, norm_summary a, norm_summary b) {
    wf_value count = wf_add(a.count, b.count);
    wf_value center = center_of(key, pooling(key)(pool_of(key, &a), pool_of(key, &b)), count);
    a = recenter(key, a, center);
    b = recenter(key, b, center);
    a.count = count;
    for (int sum = 0; sum < key->formula->sum_count; sum++)
        a.sums[sum] = wf_add(a.sums[sum], b.sums[sum]);
    return a;
}

norm_summary norm_merge_team(const norm_key *key, norm_summary own, wf_value length) {
    wf_value count = as_count(key, length);
    own = recenter(key, own, team_center(key, pool_of(key, &own), count));
    own.count = count;
    return add_team_sums(key, own);
}

wf_value norm_pack(norm_summary summary) {
    return wf_struct(WF_VALUES(summary.center, summary.count, summary.sums[0], summary.sums[1]));
}

norm_summary norm_unpack(wf_value packed) {
    return (norm_summary){wf_extract(packed, 0),
                          wf_extract(packed, 1),
                          {wf_extract(packed, 2), wf_extract(packed, 3)}};
}
