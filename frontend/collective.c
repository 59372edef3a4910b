// Reductions and scans over a warp or a block, for any value and any associative function.
//
// The warp size is not known while a kernel is built, so each routine takes the six steps of the
// widest warp. The steps that a target has no use for fold away with their shuffles.
#include "frontend/builder.h"

enum { WIDEST_WARP = 64, MOST_WARPS = WF_MAX_THREADS / 32 };

// Leaves the combination of each group of `group` lanes in its first. Lanes from `present` on
// have nothing to add.
static wf_value gather(wf_combine combine, wf_value value, wf_value group, wf_value present) {
    wf_kernel *k = wf_kernel_of(value);
    combine = given_combine(value, combine);
    wf_value whole_groups = wf_is_multiple_of(present, group);
    for (int distance = 1; distance < WIDEST_WARP; distance *= 2) {
        wf_value exists = wf_or(whole_groups, wf_lt(wf_add(wf_lane_id(k), distance), present));
        wf_value joined = combine(value, wf_shuffle_xor(value, distance));
        value = wf_select(wf_and(exists, wf_lt(distance, group)), joined, value);
    }
    return value;
}

wf_value(wf_warp_reduce)(wf_combine combine, wf_value value) {
    wf_kernel *k = wf_kernel_of(value);
    return wf_warp_broadcast(gather(combine, value, wf_warp_size(k), warp_threads(k)));
}

wf_value(wf_group_reduce)(wf_combine combine, wf_value value, int lanes) {
    wf_kernel *k = wf_kernel_of(value);
    if (lanes < 1 || lanes > WIDEST_WARP || lanes & (lanes - 1))
        wf_kernel_reject(k, "a group has a power of two of lanes up to the warp size, not %d",
                         lanes);
    if (lanes <= 1)
        return value;
    WF_IF(k, wf_gt(lanes, wf_warp_size(k)))
        wf_fail(k, "a group of %d lanes is wider than the warp", wf_int(lanes));
    wf_value total = gather(combine, value, wf_constant(k, WF_INDEX, lanes), warp_threads(k));
    return wf_shuffle(total, wf_and(wf_thread_rank(k), -lanes));
}

static wf_value scan(wf_combine combine, wf_value value, wf_value lanes) {
    combine = given_combine(value, combine);
    wf_value lane = wf_lane_id(wf_kernel_of(value));
    for (int distance = 1; distance < WIDEST_WARP; distance *= 2) {
        wf_value joined = combine(wf_shuffle(value, wf_sub(lane, distance)), value);
        value = wf_select(wf_and(wf_ge(lane, distance), wf_lt(distance, lanes)), joined, value);
    }
    return value;
}

wf_value(wf_warp_scan)(wf_combine combine, wf_value value) {
    return scan(combine, value, wf_warp_size(wf_kernel_of(value)));
}

static wf_value last_warp(wf_kernel *k) {
    return wf_div(wf_sub(block_threads(k), 1), wf_warp_size(k));
}

// Takes each warp's total from its thread that `holds` it, and returns a shared array of their
// running totals. Each of the two arrays is read and next written on opposite sides of a barrier,
// so the call can stand in a loop.
static wf_value scan_warps(wf_combine combine, wf_value total, wf_value holds) {
    wf_kernel *k = wf_kernel_of(total);
    wf_value totals = wf_shared_like(total, "warp_totals", MOST_WARPS);
    wf_value running = wf_shared_like(total, "running_totals", MOST_WARPS);
    WF_IF(k, holds)
        wf_store(totals, wf_warp_id(k), total);
    wf_barrier(k);
    WF_IF(k, wf_eq(wf_warp_id(k), 0)) {
        wf_value lane = wf_lane_id(k);
        wf_value own = wf_load(totals, wf_min(lane, last_warp(k)));
        wf_value sum = scan(combine, own, wf_add(last_warp(k), 1));
        WF_IF(k, wf_le(lane, last_warp(k)))
            wf_store(running, lane, sum);
    }
    wf_barrier(k);
    return running;
}

wf_value(wf_block_reduce)(wf_combine combine, wf_value value) {
    wf_kernel *k = wf_kernel_of(value);
    wf_value warp_total = gather(combine, value, wf_warp_size(k), warp_threads(k));
    wf_var total = wf_var_of(warp_total);
    WF_IF(k, wf_eq(last_warp(k), 0))
        wf_set(total, wf_warp_broadcast(warp_total));
    else
        wf_set(total,
               wf_load(scan_warps(combine, warp_total, wf_eq(wf_lane_id(k), 0)), last_warp(k)));
    return wf_get(total);
}

static wf_value is_last_lane(wf_kernel *k) {
    return wf_eq(wf_add(wf_lane_id(k), 1), warp_threads(k));
}

// The running total of the warps below this one; warp 0 gets a value that it must not use.
static wf_value warps_below(wf_value running) {
    return wf_load(running, wf_max(wf_sub(wf_warp_id(wf_kernel_of(running)), 1), 0));
}

wf_value(wf_block_scan)(wf_combine combine, wf_value value) {
    wf_kernel *k = wf_kernel_of(value);
    combine = given_combine(value, combine);
    wf_value in_warp = wf_warp_scan(combine, value);
    wf_value below = warps_below(scan_warps(combine, in_warp, is_last_lane(k)));
    return wf_select(wf_gt(wf_warp_id(k), 0), combine(below, in_warp), in_warp);
}

wf_value(wf_block_scan_exclusive)(wf_combine combine, wf_value value, wf_value first,
                                  wf_value *total) {
    wf_kernel *k = wf_kernel_of(value);
    first = wf_constant(k, wf_type_of(value), first);
    combine = given_combine(value, combine);
    wf_value in_warp = wf_warp_scan(combine, value);
    wf_value running = scan_warps(combine, in_warp, is_last_lane(k));
    if (total)
        *total = combine(first, wf_load(running, last_warp(k)));
    wf_value start =
        wf_select(wf_gt(wf_warp_id(k), 0), combine(first, warps_below(running)), first);
    return wf_select(wf_gt(wf_lane_id(k), 0), combine(start, wf_shuffle_up(in_warp, 1)), start);
}
