// From the arguments of a reduction to its plan.
#include "runtime/ops/reduce/plan.h"

#include "runtime/ops/staging.h"

enum {
    WAVES = 4,             // of blocks in a split reduction, so that no core waits long for another
    PARTS_PER_MEMBER = 48, // beyond this the last block's merge takes longer than splitting saves
    LONGEST_CHAIN = 16384, // steps into one state, as rounding errors grow with them
    CPU_COLUMN_CHAIN = 512, // rows that stay in cache until the next columns are read
    CPU_SHORTEST_PART = 2048,
    CPU_THREADS = 64, // of a block, when outputs are many
};

typedef struct request {
    const ops_reducer *reducer;
    bool reduces[WF_MAX_RANK];
} request;

static void sort_axes(reduce_plan *plan, const bool *reduces, const wf_tensor *out,
                      const wf_tensor *x) {
    bool empty = wf_tensor_count(x) == 0;
    for (int axis = 0, out_axis = 0; axis < x->rank; axis++) {
        ops_axis both = {x->shape[axis], empty ? 0 : wf_tensor_stride(x, axis), 0};
        if (!reduces[axis])
            both.to = wf_tensor_stride(out, out_axis);
        out_axis += !reduces[axis] || out->rank == x->rank;
        ops_axes_insert(reduces[axis] ? &plan->reduced : &plan->kept, both);
    }
    ops_axes_merge(&plan->kept);
    ops_axes_merge(&plan->reduced);
    plan->count = ops_axes_count(&plan->reduced);
    plan->key.kept_rank = plan->kept.rank;
    plan->key.reduced_rank = plan->reduced.rank;
    plan->key.across = ops_axis_is_inside(plan->kept.at[0], plan->reduced.at[0]);
}

// The most lanes that every step along the axes other than `inner` is a multiple of.
static int lanes_dividing(const ops_axes *axes, const ops_axis *inner, bool across, int lanes) {
    for (const ops_axis *axis = axes->at; axis < axes->at + axes->rank; axis++)
        if (axis != inner)
            lanes = ops_power_dividing(axis->from | (across ? axis->to : 0), lanes);
    return lanes;
}

// Addresses play no part, so they cannot change a result's bits. For a tensor that is off a
// 16-byte boundary, the compiler splits the loads.
static void choose_lanes(reduce_plan *plan, const wf_device_info *device) {
    reduce_key *key = &plan->key;
    ops_axis *inner = key->across ? plan->kept.at : plan->reduced.at;
    bool contiguous = inner->from == 1 && (!key->across || inner->to == 1);
    int widest = contiguous ? ops_widest_lanes(device, key->input) : 1;
    int lanes = ops_power_dividing(inner->extent, widest);
    lanes = lanes_dividing(&plan->kept, inner, key->across, lanes);
    lanes = lanes_dividing(&plan->reduced, inner, key->across, lanes);
    key->ragged = lanes < widest && !key->across && plan->reduced.rank == 1 &&
                  inner->extent >= (int64_t)REDUCE_BATCH * widest;
    key->lanes = key->ragged ? widest : lanes;
    *inner =
        (ops_axis){inner->extent / key->lanes, inner->from * key->lanes, inner->to * key->lanes};
}

// A team doubles while each member keeps enough steps to pay for the merge. One batch is enough if
// the device has idle threads, or if the team must grow for a warp's loads to lie side by side.
static int64_t choose_team(const reduce_plan *plan, const wf_device_info *device) {
    int64_t outputs = ops_axes_count(&plan->kept), steps = ops_axes_count(&plan->reduced);
    int64_t side_by_side = 1; // outputs
    if (plan->key.across)
        side_by_side = ops_min(device->warp_size, ops_power_below(2 * plan->kept.at[0].extent - 1));
    int64_t team = 1;
    for (; team * side_by_side < OPS_THREADS; team *= 2) {
        bool eager = outputs * team < ops_resident_threads(device) ||
                     team * side_by_side < device->warp_size;
        int64_t batches = eager ? 1 : plan->key.across ? 4 : 2;
        if (steps < 2 * team * batches * REDUCE_BATCH)
            break;
    }
    return team;
}

static void choose_parts(reduce_plan *plan, const wf_device_info *device) {
    int64_t steps = ops_max(ops_axes_count(&plan->reduced), 1), tiles = reduce_tiles(plan);
    int64_t resident = ops_resident_threads(device) / plan->key.threads;
    int64_t shortest = device->is_gpu ? plan->team * 4 * REDUCE_BATCH : CPU_SHORTEST_PART;
    int64_t chain = !device->is_gpu && plan->key.across ? CPU_COLUMN_CHAIN : LONGEST_CHAIN;

    int64_t parts = tiles < resident ? WAVES * resident / tiles : 1;
    parts = ops_min(parts, ops_min(steps / shortest, plan->team * PARTS_PER_MEMBER));
    parts = ops_max(parts, ops_divide_up(steps, plan->team * chain));
    parts = ops_min(parts, tiles <= WF_SCRATCH_COUNTERS ? OPS_MAX_BLOCKS_Y : 1);
    plan->part_steps = ops_round_up(ops_divide_up(steps, parts), plan->team * REDUCE_BATCH);
    plan->parts = ops_divide_up(steps, plan->part_steps);
    plan->key.split = plan->parts > 1;
}

static wf_status plan_and_launch(wf_stream *stream, const wf_tensor *const *operands,
                                 const void *context) {
    const request *wanted = context;
    const wf_tensor *out = operands[0], *x = operands[1];
    const wf_device_info *device = ops_device(stream);
    bool to_double = out->type == WF_F64 && wf_type_is_float(x->type);
    reduce_plan plan = {.key = {.reducer = wanted->reducer,
                                .input = x->type,
                                .accumulator = to_double ? WF_F64 : ops_accumulator(x->type),
                                .output = out->type,
                                .threads = device->is_gpu ? OPS_THREADS : 1,
                                .teams = device->is_gpu}};
    sort_axes(&plan, wanted->reduces, out, x);
    choose_lanes(&plan, device);
    plan.team = device->is_gpu ? choose_team(&plan, device) : 1;
    choose_parts(&plan, device);
    if (!device->is_gpu && reduce_tiles(&plan) > WF_SCRATCH_COUNTERS)
        plan.key.threads = CPU_THREADS;
    return ops_launch_reduction(stream, &plan, out, x);
}

static wf_status mark_axes(bool *reduces, const wf_tensor *x, const int *axes, int axis_count) {
    if (axis_count < 0 || (axis_count > 0 && !axes))
        return wf_error(WF_INVALID, "axes is not a list of %d axes", axis_count);
    for (int i = 0; i < axis_count; i++) {
        int axis = axes[i];
        OPS_TRY(ops_check_axis(x, &axis, "axes"));
        if (reduces[axis])
            return wf_error(WF_INVALID, "axes names axis %d twice", axis);
        reduces[axis] = true;
    }
    return WF_OK;
}

static wf_status check_result_shape(const wf_tensor *out, const wf_tensor *x, const bool *reduces) {
    wf_tensor result = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (!reduces[axis] || out->rank == x->rank)
            result.shape[result.rank++] = reduces[axis] ? 1 : x->shape[axis];
    return ops_check_shape(out, &result, "out");
}

wf_status ops_reduce(wf_stream *stream, const ops_reducer *reducer, const wf_tensor *out,
                     const wf_tensor *x, const int *axes, int axis_count) {
    request wanted = {.reducer = reducer};
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(ops_check_output(stream, out, "out"));
    OPS_TRY(mark_axes(wanted.reduces, x, axes, axis_count));
    OPS_TRY(check_result_shape(out, x, wanted.reduces));
    if (wf_tensor_count(out) == 0)
        return WF_OK;
    ops_operands operands = {{out, x}, .any_strides = true};
    return ops_run_staged(stream, operands, plan_and_launch, &wanted);
}
