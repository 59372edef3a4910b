// Where a thread is, and the simple ways in which threads meet.
#include "frontend/builder.h"

static wf_value ask(wf_kernel *k, ir_op op, int axis) {
    return build(k, (ir_instruction){.op = op, .number = (uint64_t)axis}, NULL, 0);
}

// clang-format off
#define BY_AXIS(name, op) \
    wf_value(name)(wf_kernel *k) { return ask(k, op, 0); } \
    wf_value(name##_on)(wf_kernel *k, int axis) { return ask(k, op, axis); }

BY_AXIS(wf_global_id, IR_GLOBAL_ID)
BY_AXIS(wf_global_size, IR_GLOBAL_SIZE)
BY_AXIS(wf_thread_id, IR_THREAD_ID)
BY_AXIS(wf_block_size, IR_BLOCK_SIZE)
BY_AXIS(wf_block_id, IR_BLOCK_ID)
BY_AXIS(wf_block_count, IR_BLOCK_COUNT)
// clang-format on

wf_value(wf_thread_rank)(wf_kernel *k) {
    return ask(k, IR_THREAD_RANK, 0);
}

wf_value(wf_warp_size)(wf_kernel *k) {
    return ask(k, IR_WARP_SIZE, 0);
}

wf_value(wf_warp_id)(wf_kernel *k) {
    return wf_div(wf_thread_rank(k), wf_warp_size(k));
}

wf_value(wf_lane_id)(wf_kernel *k) {
    return wf_and(wf_thread_rank(k), wf_sub(wf_warp_size(k), 1));
}

void(wf_barrier)(wf_kernel *k) {
    ask(k, IR_BARRIER, 0);
}

void(wf_warp_barrier)(wf_kernel *k) {
    ask(k, IR_WARP_BARRIER, 0);
}

wf_value(wf_shuffle)(wf_value value, wf_value lane) {
    return build_on_fields((ir_instruction){.op = IR_SHUFFLE}, WF_VALUES(value, lane), 0);
}

static wf_value as_index(wf_value v) {
    return wf_type_is_integer(wf_type_of(v)) ? wf_cast(v, WF_INDEX) : v;
}

wf_value(wf_shuffle_xor)(wf_value value, wf_value mask) {
    return wf_shuffle(value, wf_xor(wf_thread_rank(value.kernel), as_index(mask)));
}

wf_value(wf_shuffle_up)(wf_value value, wf_value distance) {
    wf_value lane = wf_lane_id(value.kernel), source = wf_sub(lane, as_index(distance));
    return wf_shuffle(value, wf_select(wf_ge(source, 0), source, lane));
}

wf_value block_threads(wf_kernel *k) {
    return wf_mul(wf_block_size_on(k, 0), wf_mul(wf_block_size_on(k, 1), wf_block_size_on(k, 2)));
}

wf_value warp_threads(wf_kernel *k) {
    wf_value threads = block_threads(k), size = wf_warp_size(k);
    // The first case folds to a constant.
    return wf_select(wf_is_multiple_of(threads, size), size,
                     wf_min(size, wf_sub(threads, wf_mul(wf_warp_id(k), size))));
}

wf_value(wf_shuffle_down)(wf_value value, wf_value distance) {
    wf_value lane = wf_lane_id(value.kernel), source = wf_add(lane, as_index(distance));
    return wf_shuffle(value, wf_select(wf_lt(source, warp_threads(value.kernel)), source, lane));
}

wf_value(wf_warp_broadcast)(wf_value value) {
    return wf_shuffle(value, 0);
}

wf_value(wf_ballot)(wf_value condition) {
    return BUILD(IR_BALLOT, condition);
}

wf_value(wf_match)(wf_value value) {
    return BUILD(IR_MATCH, value);
}

wf_value(wf_warp_any)(wf_value condition) {
    return wf_ne(wf_ballot(condition), 0);
}

wf_value(wf_warp_all)(wf_value condition) {
    return wf_not(wf_warp_any(wf_not(condition)));
}
