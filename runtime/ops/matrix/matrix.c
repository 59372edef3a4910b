#include "runtime/ops/matrix/matrix.h"

enum { WORKER_WARPS = WF_WARPGROUP_ROWS / WF_FRAGMENT };

wf_tensor matrix_strided(const wf_tensor *tensor) {
    wf_tensor strided = *tensor;
    strided.strided = true;
    for (int axis = 0; axis < tensor->rank; axis++)
        strided.strides[axis] = tensor->shape[axis] > 1 ? wf_tensor_stride(tensor, axis) : 0;
    return strided;
}

wf_tensor matrix_transposed(const wf_tensor *tensor) {
    wf_tensor swapped = *tensor;
    for (int axis = MATRIX_ROWS; axis < MATRIX_RANK; axis++) {
        swapped.shape[axis] = tensor->shape[axis ^ 1];
        swapped.strides[axis] = tensor->strides[axis ^ 1];
    }
    return swapped;
}

bool matrix_is_aligned(const wf_tensor *tensor, int alignment) {
    bool suits = (uintptr_t)tensor->data % (size_t)alignment == 0;
    for (int axis = 0; axis < MATRIX_RANK; axis++) {
        int64_t stride = tensor->strides[axis],
                bytes = stride * (int64_t)wf_type_size(tensor->type);
        suits &=
            tensor->shape[axis] == 1 ||
            (axis == MATRIX_COLUMNS ? stride == 1
                                    : stride >= (axis == MATRIX_ROWS) && bytes % alignment == 0);
        suits &= tensor->shape[axis] <= INT32_MAX / 2;
    }
    return suits;
}

// With rows that start on a panel, and one matrix for all that are the same.
static wf_tensor repacked(const wf_tensor *tensor, int64_t *count) {
    wf_tensor copy = *tensor;
    *count = 1;
    for (int axis = MATRIX_COLUMNS; axis >= 0; axis--) {
        copy.shape[axis] = axis < MATRIX_ROWS && !tensor->strides[axis] ? 1 : tensor->shape[axis];
        copy.strides[axis] = copy.shape[axis] > 1 ? *count : 0;
        *count = ops_round_up(*count * copy.shape[axis], matrix_panel(tensor->type));
    }
    return copy;
}

size_t matrix_repack_bytes(const wf_tensor *tensor, int alignment) {
    int64_t count;
    repacked(tensor, &count);
    return matrix_is_aligned(tensor, alignment) ? 0 : ops_room(tensor->type, count);
}

wf_status matrix_repack(wf_stream *stream, wf_tensor *tensor, int alignment, char **memory) {
    if (matrix_is_aligned(tensor, alignment))
        return WF_OK;
    int64_t count;
    wf_tensor copy = repacked(tensor, &count), distinct = *tensor;
    tensor->data = copy.data = *memory;
    *memory += ops_room(copy.type, count);
    for (int axis = 0; axis < MATRIX_RANK; axis++) {
        distinct.shape[axis] = copy.shape[axis];
        tensor->strides[axis] = copy.strides[axis];
    }
    return wf_op_copy(stream, &copy, &distinct);
}

int64_t matrix_tile_room(const wf_device_info *device, wf_type type, int warps) {
    return (int64_t)device->shared_bytes - warps * (int64_t)wf_fragment_room(type);
}

wf_view matrix_at(wf_value buffer, wf_value outer, wf_value inner) {
    return wf_view_attention(wf_view_trust(wf_view_of(buffer), WF_AXES(0, 1)), outer, inner);
}

// The barrier both shows the block a stage that has come, and frees the one that it has used.
void matrix_run_pipeline(matrix_pipeline pipeline, wf_value steps) {
    wf_kernel *k = wf_kernel_of(steps);
    int ahead = pipeline.stages - 1;
    wf_var coming = wf_var_new(k, WF_INDEX, 0);
    wf_unroll(k, 1);
    WF_FOR(k, step, 0, wf_add(steps, ahead), 1) {
        wf_value stage = wf_get(coming), next = wf_select(wf_lt(stage, ahead), wf_add(stage, 1), 0);
        wf_wait_copies(k, ahead - 1);
        wf_barrier(k);
        WF_IF(k, wf_lt(step, steps))
            pipeline.fetch(pipeline.context, step, stage);
        wf_commit_copies(k);
        WF_IF(k, wf_ge(step, ahead))
            pipeline.use(pipeline.context, wf_sub(step, ahead), next);
        wf_set(coming, next);
    }
}

wf_kernel *matrix_warpgroup_kernel(const char *name, int workers) {
    return ops_kernel(name, (1 + workers) * WF_WARPGROUP);
}

// The broadcast tells NVIDIA's assembler that a warp agrees on it.
wf_value matrix_worker(wf_kernel *k) {
    return wf_sub(wf_warp_broadcast(wf_div(wf_thread_id(k), WF_WARPGROUP)), 1);
}

wf_value matrix_worker_warp(wf_kernel *k) {
    return wf_sub(wf_warp_broadcast(wf_warp_id(k)), WORKER_WARPS);
}

void matrix_share_registers(wf_kernel *k, int workers, bool fetches) {
    static const int counts[][2] = {[2] = {240, 24}, [3] = {160, 32}};
    if (workers > 1) // or there are enough for all
        wf_warpgroup_registers(k, counts[workers][fetches]);
}

matrix_outlet matrix_open_outlet(wf_value buffer, int workers, bool bulk) {
    wf_kernel *k = wf_kernel_of(buffer);
    matrix_outlet outlet = {.buffer = buffer};
    if (bulk) {
        wf_type type = wf_type_of(buffer);
        wf_tile all = wf_shared_tiles(k, "outlet", type, workers * WORKER_WARPS * OUTLET_PANELS,
                                      WF_FRAGMENT, matrix_panel(type));
        outlet.panels = wf_tile_next(all, wf_mul(matrix_worker_warp(k), OUTLET_PANELS));
    }
    return outlet;
}

void matrix_store_row(matrix_outlet outlet, wf_indices at, int count, matrix_result result,
                      const void *context) {
    wf_kernel *k = wf_kernel_of(outlet.buffer);
    wf_type type = wf_type_of(outlet.buffer);
    wf_value row = at.at[MATRIX_ROWS], column = at.at[MATRIX_COLUMNS];
    if (!wf_kernel_of(outlet.panels.memory)) {
        wf_view matrix = matrix_at(outlet.buffer, at.at[0], at.at[1]);
        for (int i = 0; i < count; i++)
            wf_fragment_store(matrix, row, wf_add(column, i), wf_cast(result(context, i), type));
        return;
    }
    int each = matrix_panel(type) / WF_FRAGMENT, panels = (int)ops_divide_up(count, each);
    for (int panel = 0; panel < panels; panel++) {
        wf_tile tile = wf_tile_next(outlet.panels, panel % OUTLET_PANELS);
        // The row before may have ended on this panel too.
        wf_wait_bulk_stores(k, panel == 0 && panels % OUTLET_PANELS ? 0 : OUTLET_PANELS - 1);
        for (int i = 0; i < each && panel * each + i < count; i++)
            wf_tile_store(tile, 0, i, wf_cast(result(context, panel * each + i), type));
        wf_bulk_store(tile, outlet.buffer,
                      WF_AT(at.at[0], at.at[1], wf_mul(row, WF_FRAGMENT),
                            wf_mul(wf_add(column, panel * each), WF_FRAGMENT)));
    }
}

void matrix_close_outlet(matrix_outlet outlet) {
    if (wf_kernel_of(outlet.panels.memory))
        wf_wait_bulk_stores(wf_kernel_of(outlet.buffer), 0);
}
