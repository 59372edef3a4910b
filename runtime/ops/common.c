#include "runtime/ops/axes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Each stride must step over all that the smaller ones reach. This also refuses axes that
// interleave without meeting: telling those apart is a knapsack problem.
static bool may_overlap_itself(const wf_tensor *tensor) {
    if (!tensor->strided || wf_tensor_count(tensor) == 0)
        return false;
    ops_axes axes = {0};
    for (int axis = 0; axis < tensor->rank; axis++)
        ops_axes_insert(&axes, (ops_axis){tensor->shape[axis], tensor->strides[axis], 0});
    int64_t reach = 0;
    for (const ops_axis *axis = axes.at; axis < axes.at + axes.rank; axis++) {
        if (llabs(axis->from) <= reach)
            return true;
        reach += llabs(axis->from) * (axis->extent - 1);
    }
    return false;
}

wf_status ops_check_output(const wf_stream *stream, const wf_tensor *tensor, const char *argument) {
    OPS_TRY(wf_tensor_check(stream, tensor, argument));
    if (may_overlap_itself(tensor))
        return wf_error(WF_INVALID, "%s is written, but its strides overlap or interleave",
                        argument);
    return WF_OK;
}

wf_status ops_check_axis(const wf_tensor *x, int *axis, const char *argument) {
    if (*axis < -x->rank || *axis >= x->rank)
        return wf_error(WF_INVALID, "%s: x has rank %d, so it has no axis %d", argument, x->rank,
                        *axis);
    if (*axis < 0)
        *axis += x->rank;
    return WF_OK;
}

wf_status ops_check_shape(const wf_tensor *tensor, const wf_tensor *wanted, const char *argument) {
    if (tensor->rank != wanted->rank)
        return wf_error(WF_INVALID, "%s has rank %d, but needs %d", argument, tensor->rank,
                        wanted->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] != wanted->shape[axis])
            return wf_error(WF_INVALID, "%s has extent %" PRId64 " on axis %d, but needs %" PRId64,
                            argument, tensor->shape[axis], axis, wanted->shape[axis]);
    return WF_OK;
}

wf_status ops_check_broadcast(const wf_tensor *out, const wf_tensor *x, const char *argument) {
    if (x->rank > out->rank)
        return wf_error(WF_INVALID, "%s has rank %d, but needs at most %d", argument, x->rank,
                        out->rank);
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t wanted = out->shape[out->rank - x->rank + axis];
        if (x->shape[axis] != wanted && x->shape[axis] != 1)
            return wf_error(WF_INVALID,
                            "%s has extent %" PRId64 " on axis %d, but needs %" PRId64 " or 1",
                            argument, x->shape[axis], axis, wanted);
    }
    return WF_OK;
}

wf_type ops_accumulator(wf_type type) {
    if (wf_type_is_float(type))
        return type == WF_F64 ? WF_F64 : WF_F32;
    return wf_type_is_signed(type) ? WF_I64 : WF_U64;
}

int ops_widest_lanes(const wf_device_info *device, wf_type type) {
    enum { ACCUMULATOR_BYTES = 64 }; // a CPU's cache line, and 16 of a GPU thread's registers
    int64_t lanes = ACCUMULATOR_BYTES / (int64_t)wf_type_size(ops_accumulator(type));
    if (device->is_gpu)
        lanes = ops_min(lanes, OPS_WIDE_BYTES / (int64_t)wf_type_size(type));
    return (int)lanes;
}

wf_kernel *ops_kernel(const char *name, int threads) {
    wf_kernel *k = wf_kernel_new(name);
    wf_kernel_set_block(k, threads, 1, 1);
    wf_kernel_set_checked(k, false);
    wf_kernel_set_vector_width(k, 1);
    wf_kernel_set_early_start(k, true);
    // Left to itself, NVIDIA's assembler aims at a full core, and saves registers by using each
    // load before it issues the next.
    wf_kernel_set_blocks_per_core(k, 1);
    return k;
}

wf_value ops_load_if(wf_value wanted, wf_value buffer, wf_value index) {
    wf_kernel *k = wf_kernel_of(buffer);
    wf_var element = wf_var_of(wf_zero(k, wf_type_of(buffer)));
    WF_IF(k, wanted)
        wf_set(element, wf_load(buffer, index));
    return wf_get(element);
}

wf_value ops_part(wf_value vector, int part, int parts) {
    if (parts == 1)
        return vector;
    int lanes[WF_MAX_LANES], width = wf_type_lanes(wf_type_of(vector)) / parts;
    for (int lane = 0; lane < width; lane++)
        lanes[lane] = part * width + lane;
    return wf_swizzle(vector, lanes, width);
}

ops_divisor ops_declare_divisor(wf_kernel *k, const char *name) {
    char over[32];
    snprintf(over, sizeof over, "over_%s", name);
    wf_value value = wf_scalar(k, name, WF_INDEX);
    return (ops_divisor){value, wf_scalar(k, over, WF_U32)};
}

wf_value ops_divide(wf_value count, ops_divisor by, wf_value *remainder) {
    wf_value quotient =
        wf_cast(wf_mul_high(wf_shl(wf_cast(count, WF_U32), 1), by.reciprocal), WF_INDEX);
    if (remainder)
        *remainder = wf_sub(count, wf_mul(quotient, by.value));
    return quotient;
}

wf_value ops_arrives_last(wf_value tickets, wf_value ticket, wf_value count) {
    wf_kernel *k = wf_kernel_of(tickets);
    wf_value last = wf_shared(k, "last", WF_BOOL, 1);
    wf_barrier(k);
    WF_IF(k, wf_eq(wf_thread_id(k), 0)) {
        wf_value earlier = wf_atomic_add(wf_with(tickets, WF_ACQUIRE | WF_RELEASE), ticket, 1);
        wf_value is_last = wf_eq(wf_cast(earlier, WF_INDEX), wf_sub(count, 1));
        wf_store(last, 0, is_last);
        WF_IF(k, is_last)
            wf_atomic_store(tickets, ticket, 0);
    }
    wf_barrier(k);
    return wf_load(last, 0);
}
