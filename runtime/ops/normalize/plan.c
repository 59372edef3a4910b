// From the arguments of a softmax or a norm to its plan.
#include "runtime/ops/normalize/plan.h"

#include "runtime/ops/staging.h"

#include <stdlib.h>

enum {
    HELD_ELEMENTS = 32, // of a thread
    HELD_DOUBLES = 8,
    LOOPED_HELD = 8,        // steps, beside the registers that a loop needs
    FEWEST_THREADS = 128,   // of a block
    HELD_THREADS = 512,     // a larger block would be alone on its core
    TILED_THREADS = 256,    // a larger block's tile may not fit in shared memory
    STASH_PERCENT = 88,     // of shared memory; loads in flight need the rest, as their cache
    ROW_BYTES = 64,         // that a team should read side by side
    COLUMN_BYTES = 128,     // and teams that work across rows
    ACROSS_LANES = 4,       // each has a summary of its own in registers
    WAVES = 8,              // of blocks over many parts, so that no core waits long for another
    LONGEST_CHAIN = 1024,   // batches into one summary, as rounding errors grow with them
    CPU_HELD = 8,           // steps
    CPU_LONG_ROW = 48,      // steps, so that the last of its long batches wastes little
    CPU_RAGGED_STEPS = 128, // of narrow vectors; fewer cost less than the edges of wide ones
    CPU_SHORTEST_PART = 2048,
    CPU_THREADS = 16, // of a block, when rows are many
};

// False if a row's axes do not act as one.
static bool sort_axes(norm_plan *plan, const wf_tensor *out, const wf_tensor *x,
                      const norm_request *request) {
    bool merged = true;
    plan->row = (ops_axis){1, 1, 1};
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        ops_axis next = {x->shape[axis], wf_tensor_stride(x, axis), wf_tensor_stride(out, axis)};
        ops_axis *row = &plan->row;
        if (axis < request->first_axis || axis >= request->first_axis + request->axis_count) {
            ops_axes_insert(&plan->kept, next);
        } else if (next.extent > 1 && row->extent == 1) {
            *row = next;
        } else if (next.extent > 1) {
            merged &= next.from == row->from * row->extent && next.to == row->to * row->extent;
            row->extent *= next.extent;
        }
    }
    ops_axes_merge(&plan->kept);
    plan->key.kept_rank = plan->kept.rank;
    plan->key.across = ops_axis_is_inside(plan->kept.at[0], plan->row);
    return merged;
}

static bool is_consecutive(ops_axis axis) {
    return axis.from == 1 && axis.to == 1;
}

// Whether rows lie end to end in both tensors.
static bool is_dense(const norm_plan *plan) {
    ops_axis rows = plan->kept.at[0];
    return plan->key.consecutive && plan->kept.rank == 1 &&
           (rows.extent == 1 || (rows.from == plan->row.extent && rows.to == rows.from));
}

static int widest_lanes(const norm_key *key, const wf_device_info *device) {
    int64_t lanes =
        ops_min(ops_widest_lanes(device, key->input), ops_widest_lanes(device, key->output));
    return (int)ops_min(lanes, device->is_gpu && key->across ? ACROSS_LANES : lanes);
}

static int64_t most_held(const norm_key *key) {
    int elements = key->accumulator == WF_F64 ? HELD_DOUBLES : HELD_ELEMENTS;
    return ops_min(elements / key->lanes, NORM_MAX_HELD);
}

static void choose_lanes_across(norm_plan *plan, const wf_device_info *device) {
    ops_axis *inner = plan->kept.at;
    int64_t steps = inner->extent | plan->row.from | plan->row.to;
    for (int axis = 1; axis < plan->kept.rank; axis++)
        steps |= plan->kept.at[axis].from | plan->kept.at[axis].to;
    int lanes =
        is_consecutive(*inner) ? ops_power_dividing(steps, widest_lanes(&plan->key, device)) : 1;
    *inner = (ops_axis){inner->extent / lanes, inner->from * lanes, inner->to * lanes};
    plan->key.lanes = lanes;
    if (device->is_gpu) {
        int64_t line = COLUMN_BYTES / (int64_t)ops_bytes(plan->key.input, lanes);
        plan->key.pitch =
            (int)ops_min(ops_min(line, device->warp_size), ops_power_above(inner->extent));
    }
}

// Rows that do not start and end on vectors are tiled, or ragged, or get narrower vectors.
static void choose_lanes_along(norm_plan *plan, const wf_device_info *device) {
    norm_key *key = &plan->key;
    key->consecutive = is_consecutive(plan->row);
    int widest = key->consecutive ? widest_lanes(key, device) : 1;
    int64_t length = plan->row.extent, starts = 0, differences = 0;
    for (const ops_axis *axis = plan->kept.at; axis < plan->kept.at + plan->kept.rank; axis++) {
        starts |= axis->from | axis->to;
        differences |= axis->from ^ axis->to;
    }
    key->lanes = ops_power_dividing(length | starts, widest);
    if (key->lanes == widest)
        return;
    // Tiles cost instructions for each element, which narrow types can least afford.
    bool is_long = device->is_gpu ? length >= (widest >= 8 ? 64 : 256)
                                  : length / key->lanes >= CPU_RAGGED_STEPS;
    if (device->is_gpu && is_dense(plan) && !is_long) {
        key->strategy = NORM_TILED;
        key->lanes = 1;
    } else if (is_long && differences % widest == 0) {
        key->ragged = true;
        key->lanes = widest;
    }
}

static int64_t row_steps(const norm_plan *plan) {
    return plan->row.extent / norm_step_length(&plan->key);
}

static int64_t block_count(const norm_plan *plan) {
    return ops_divide_up(ops_axes_count(&plan->kept), plan->key.threads / plan->key.team);
}

static void split(norm_plan *plan, int64_t parts) {
    int64_t round = (int64_t)plan->key.team * norm_batch(&plan->key);
    parts = ops_max(parts, ops_divide_up(row_steps(plan), round * LONGEST_CHAIN));
    if (parts <= 1)
        return;
    int64_t steps = ops_divide_up(row_steps(plan), ops_min(parts, OPS_MAX_BLOCKS_Y));
    plan->part_steps = ops_round_up(steps, round);
    plan->parts = ops_divide_up(row_steps(plan), plan->part_steps);
    plan->key.strategy = NORM_SUMMARIZE_PARTS;
    plan->key.held = norm_batch(&plan->key);
}

// Few sizes, so that few kernels are compiled: powers of two, and three quarters of the most.
static int round_held(int64_t steps, int64_t most) {
    int64_t held = ops_power_above(steps);
    return (int)(held == most && steps <= most * 3 / 4 ? most * 3 / 4 : held);
}

static void plan_for_cpu(norm_plan *plan, const wf_device_info *device) {
    norm_key *key = &plan->key;
    int64_t steps = row_steps(plan), rows = ops_axes_count(&plan->kept);
    key->team = 1;
    key->threads = rows >= (int64_t)device->cores * CPU_THREADS * 4 ? CPU_THREADS : 1;
    key->held = round_held(ops_min(steps, CPU_HELD), NORM_MAX_HELD);
    if (steps <= key->held)
        return;
    key->strategy = NORM_LOOPED;
    key->held = !key->across && steps >= CPU_LONG_ROW ? NORM_MAX_HELD : NORM_BATCH;
    split(plan, ops_min(device->cores / rows, steps / CPU_SHORTEST_PART));
}

static void set_block(norm_key *key, int64_t threads) {
    key->threads = (int)threads;
    key->team = key->threads / key->pitch;
}

static int64_t resident_blocks(const norm_plan *plan, const wf_device_info *device) {
    return (int64_t)device->cores * norm_blocks_per_core(&plan->key);
}

// The batches that each thread of a core can keep in shared memory, beside its warp's totals.
static int64_t stash_batches(const norm_key *key, const wf_device_info *device) {
    int64_t posts = (int64_t)NORM_BUSY_THREADS / key->warp_size * key->pitch * (1 + NORM_MAX_SUMS);
    int64_t shared = (int64_t)device->shared_bytes;
    int64_t room = shared - (int64_t)ops_bytes(key->accumulator, posts * norm_state_lanes(key));
    int64_t batch =
        (int64_t)ops_bytes(key->input, key->lanes) * norm_batch(key) * NORM_BUSY_THREADS;
    return ops_min(room, shared * STASH_PERCENT / 100) / batch;
}

// Every block of the second launch reads all its rows' summaries, so across rows parts are few.
static void plan_parts(norm_plan *plan, const wf_device_info *device) {
    set_block(&plan->key, plan->key.across ? NORM_BUSY_THREADS : OPS_THREADS);
    int64_t resident = resident_blocks(plan, device), blocks = block_count(plan);
    int64_t parts = (blocks * WAVES > resident ? WAVES : 1) * resident / blocks;
    split(plan, ops_max(ops_min(parts, row_steps(plan) / plan->key.team / NORM_BATCH), 2));
}

// Takes the smallest block whose share of a core holds a row, so that while one block computes
// another can use the memory bus.
static void plan_long_rows(norm_plan *plan, const wf_device_info *device) {
    norm_key *key = &plan->key;
    key->strategy = NORM_LOOPED;
    set_block(key, OPS_THREADS);
    key->held = (int)ops_min(most_held(key), LOOPED_HELD);
    if (key->weight || key->bias || (key->ragged && key->lanes >= 8)) // these need registers too
        key->held = (int)ops_max(key->held * 3 / 4, 1);
    int64_t steps = row_steps(plan), batches = stash_batches(key, device);
    int64_t on_chip = key->held + batches * norm_batch(key); // steps of a thread
    while (key->threads < NORM_BUSY_THREADS &&
           (steps > key->team * on_chip || block_count(plan) < resident_blocks(plan, device)))
        set_block(key, 2 * (int64_t)key->threads);
    int64_t batch = (int64_t)key->team * norm_batch(key);
    int64_t rest = ops_max(steps - (int64_t)key->team * key->held, 0);
    plan->stashed = ops_min(batches, ops_divide_up(rest, batch)) * batch;

    // Parts read everything twice. That pays if cores would idle, or if little fits on chip anyway.
    bool few_rows = 3 * block_count(plan) < device->cores && rest > batch;
    if (few_rows || steps > 4 * on_chip * key->team)
        plan_parts(plan, device);
}

static void plan_for_gpu(norm_plan *plan, const wf_device_info *device) {
    norm_key *key = &plan->key;
    int64_t steps = row_steps(plan), most = most_held(key), team = 1;
    int64_t side_by_side =
        key->strategy == NORM_TILED ? 1 : ROW_BYTES / (int64_t)ops_bytes(key->input, key->lanes);
    while (team * most < steps || (team * key->pitch < side_by_side && team < steps))
        team *= 2;
    if (team * key->pitch > HELD_THREADS) {
        plan_long_rows(plan, device);
        return;
    }
    set_block(key, ops_max(team * key->pitch, FEWEST_THREADS));
    key->team = (int)team;
    key->held = round_held(ops_divide_up(steps, team), most);
}

static bool is_aligned(const wf_tensor *tensor) {
    return (uintptr_t)tensor->data % OPS_WIDE_BYTES == 0;
}

// Stands for an operand that is absent, and for an x that is `out` itself.
static const wf_tensor nothing = {.type = WF_F32, .rank = 1};

static const wf_tensor *unless_nothing(const wf_tensor *operand, const wf_tensor *otherwise) {
    return operand == &nothing ? otherwise : operand;
}

static wf_status plan_and_launch(wf_stream *stream, const wf_tensor *const *operands,
                                 const void *context) {
    const wf_device_info *device = ops_device(stream);
    const wf_tensor *out = operands[0], *x = unless_nothing(operands[1], out);
    norm_request request = *(const norm_request *)context;
    request.weight = unless_nothing(operands[2], NULL);
    request.bias = unless_nothing(operands[3], NULL);
    norm_plan plan = {
        .key = {.formula = request.formula,
                .input = x->type,
                .output = out->type,
                .accumulator = out->type == WF_F64 ? WF_F64 : ops_accumulator(x->type),
                .weight = request.weight ? request.weight->type : WF_VOID,
                .bias = request.bias ? request.bias->type : WF_VOID,
                .warp_size = device->warp_size,
                .pitch = 1},
        .parts = 1};
    sort_axes(&plan, out, x, &request);
    (plan.key.across ? choose_lanes_across : choose_lanes_along)(&plan, device);
    (device->is_gpu ? plan_for_gpu : plan_for_cpu)(&plan, device);
    // Tiling moves the same elements to the same threads, so addresses cannot change a result.
    if (device->is_gpu && plan.key.strategy == NORM_HELD && is_dense(&plan) && !plan.key.ragged &&
        plan.key.threads <= TILED_THREADS && !(is_aligned(x) && is_aligned(out)))
        plan.key.strategy = NORM_TILED;
    return norm_launch(stream, &plan, out, x, &request);
}

// Each element is read for the last time before it is written, so `out` may be x itself.
static bool is_in_place(const wf_tensor *out, const wf_tensor *x) {
    bool same = out->data == x->data && out->type == x->type;
    for (int axis = 0; axis < x->rank; axis++)
        same &= x->shape[axis] == 1 || wf_tensor_stride(out, axis) == wf_tensor_stride(x, axis);
    return same;
}

// Neighbours in x must be neighbours in `out`; a transposing copy is faster than scattered writes.
static bool can_take_strides(const wf_tensor *out, const wf_tensor *x,
                             const norm_request *request) {
    norm_plan plan = {0};
    if (!sort_axes(&plan, out, x, request))
        return false;
    int64_t inner = llabs(plan.key.across ? plan.kept.at[0].to : plan.row.to);
    bool agree = inner <= llabs(plan.row.to);
    for (int axis = 0; axis < plan.kept.rank; axis++)
        agree &= plan.kept.at[axis].extent == 1 || inner <= llabs(plan.kept.at[axis].to);
    return agree && (!request->weight || wf_tensor_is_contiguous(request->weight)) &&
           (!request->bias || wf_tensor_is_contiguous(request->bias));
}

wf_status norm_run(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                   const norm_request *request) {
    bool in_place = is_in_place(out, x);
    ops_operands operands = {{out, in_place ? &nothing : x,
                              request->weight ? request->weight : &nothing,
                              request->bias ? request->bias : &nothing},
                             .updates = in_place,
                             .any_strides = can_take_strides(out, x, request)};
    return ops_run_staged(stream, operands, plan_and_launch, request);
}
