// Choosing matmul's kernel, its tile and the parts of its depth, and running it.
#include "runtime/ops/matrix/product.h"

#include <math.h>

enum {
    MOST_STAGES = 6,   // more loads in flight only get in each other's way
    SHORTEST_PART = 4, // steps
    MOST_PARTS = 256,
    BAND_ROWS = 2048,
    RING_BYTES = 256, // of its barriers
    // A core of an H100, in its cycles:
    PRODUCTS_PER_CYCLE = 2048,
    BYTES_PER_CYCLE = 52,        // from the cache
    MEMORY_BYTES_PER_CYCLE = 13, // from memory, on average over all cores
    MISSING_ROW_CYCLES = 8,      // for a bulk copy to fill in a row past the edge
    JOB_CYCLES = 600,            // to start a job, beside one for every 16 results
    LAUNCH_CYCLES = 5000,        // to start a copy, or the sum of the parts
    MERGED_PER_CYCLE = 3,
};

typedef struct sizes {
    int64_t matrices, extents[2], depth;
    double byte_cycles[2]; // to fetch each factor from the cache, while all cores do
} sizes;

static int64_t stage_bytes(const product_key *key) {
    size_t bytes = 0;
    for (int side = 0; side < 2; side++)
        bytes += key->transposed[side]
                     ? wf_tile_bytes(key->types[PRODUCT_A], key->depth, key->tile[side])
                     : wf_tile_bytes(key->types[PRODUCT_A], key->tile[side], key->depth);
    return (int64_t)bytes;
}

static void count_jobs(product_plan *plan, sizes s, int64_t parts) {
    for (int side = 0; side < 2; side++)
        plan->tiles[side] = ops_divide_up(s.extents[side], plan->key.tile[side]);
    plan->band = ops_min(BAND_ROWS / plan->key.tile[0], plan->tiles[0]);
    plan->steps = ops_divide_up(s.depth, plan->key.depth);
    parts = ops_max(ops_min(ops_min(parts, MOST_PARTS), plan->steps / SHORTEST_PART), 1);
    plan->part_steps = ops_divide_up(plan->steps, parts);
    plan->parts = plan->steps ? ops_divide_up(plan->steps, plan->part_steps) : 1;
    plan->jobs = plan->parts * s.matrices * plan->tiles[0] * plan->tiles[1];
}

static double cycles_of(const product_plan *plan, sizes s, int cores) {
    const product_key *key = &plan->key;
    int64_t area = (int64_t)key->tile[0] * key->tile[1];
    int64_t step =
        ops_max(area * key->depth / PRODUCTS_PER_CYCLE, stage_bytes(key) / BYTES_PER_CYCLE);
    step = ops_max(step, (key->tile[0] - s.extents[0]) * MISSING_ROW_CYCLES);
    double waves = (double)ops_divide_up(plan->jobs, cores);
    double cycles = waves * (double)(plan->part_steps * step);
    double fetching = 2 * (double)plan->jobs * (double)(plan->part_steps * key->depth) *
                      (key->tile[0] * s.byte_cycles[0] + key->tile[1] * s.byte_cycles[1]);
    double distinct =
        2 * (double)s.matrices * (double)(s.extents[0] + s.extents[1]) * (double)s.depth;
    cycles = fmax(cycles, fetching / cores);
    cycles = fmax(cycles, distinct / (cores * MEMORY_BYTES_PER_CYCLE));
    cycles += waves * ((double)JOB_CYCLES + (double)area / 16);
    if (plan->parts > 1)
        cycles += (double)LAUNCH_CYCLES +
                  (double)(plan->parts * s.matrices * s.extents[0] * s.extents[1]) /
                      (cores * MERGED_PER_CYCLE / 2.0);
    return cycles;
}

// Rows that start inside a line of the cache are slower, and most of all inside a sector. Where
// many tiles fetch them, an aligned copy pays.
static void plan_copy(product_plan *plan, sizes *s, int side, const wf_tensor *factor, int cores) {
    bool skewed = matrix_suits_bulk(factor) && !matrix_is_aligned(factor, WF_PANEL_BYTES);
    int rate = !skewed ? BYTES_PER_CYCLE : matrix_is_aligned(factor, OPS_SECTOR_BYTES) ? 32 : 25;
    double fetches = (double)s->extents[!side] / (side ? 128 : 256);
    double gain = fetches * (1.0 / rate - 1.0 / (double)BYTES_PER_CYCLE) -
                  2.0 / (double)MEMORY_BYTES_PER_CYCLE;
    bool copies =
        gain * (double)matrix_repack_bytes(factor, WF_PANEL_BYTES) / cores > (double)LAUNCH_CYCLES;
    plan->alignment[side] = copies ? WF_PANEL_BYTES : OPS_WIDE_BYTES;
    s->byte_cycles[side] = 1.0 / (copies ? BYTES_PER_CYCLE : rate);
}

// Large tiles move the least, and small ones or parts fill the last wave of jobs best.
static void plan_warpgroups(product_plan *plan, const wf_device_info *device, sizes s) {
    static const int tiles[][2] = {{128, 256}, {128, 192}, {128, 128}, {64, 256},
                                   {128, 64},  {64, 128},  {64, 64}};
    product_plan trial = *plan;
    double least = INFINITY;
    for (size_t i = 0; i < 2 * sizeof tiles / sizeof *tiles; i++) {
        product_key *key = &trial.key;
        key->tile[0] = tiles[i / 2][0];
        key->tile[1] = tiles[i / 2][1];
        count_jobs(&trial, s, 1);
        if (i % 2)
            count_jobs(&trial, s, device->cores / trial.jobs);
        double cycles = cycles_of(&trial, s, device->cores);
        if (cycles < least) {
            least = cycles;
            *plan = trial;
        }
    }
    product_key *key = &plan->key;
    int64_t room = (int64_t)device->shared_bytes - RING_BYTES -
                   (int64_t)key->tile[0] / WF_WARPGROUP_ROWS * OUTLET_BYTES;
    key->stages = (int)ops_min(room / stage_bytes(key), MOST_STAGES);
    key->warps[0] = key->tile[0] / WF_FRAGMENT;
    key->warps[1] = 1;
}

typedef struct warp_shape {
    int tile[2], warps[2], panels, stages;
} warp_shape;

static bool take_shape(product_plan *plan, const wf_device_info *device, sizes s,
                       warp_shape shape) {
    product_key *key = &plan->key;
    for (int side = 0; side < 2; side++) {
        key->tile[side] = shape.tile[side];
        key->warps[side] = shape.warps[side];
    }
    key->depth = shape.panels * matrix_panel(key->types[PRODUCT_A]);
    key->stages = shape.stages;
    count_jobs(plan, s, 1);
    return shape.stages * stage_bytes(key) <=
           matrix_tile_room(device, key->types[PRODUCT_A], shape.warps[0] * shape.warps[1]);
}

// With few rows, all that counts is to keep the loads of b in flight.
static void plan_warps(product_plan *plan, const wf_device_info *device, sizes s) {
    static const warp_shape large = {{128, 128}, {2, 2}, 1, 3}, usual = {{64, 64}, {2, 2}, 1, 2},
                            least = {{32, 32}, {2, 2}, 1, 2};
    int rows = (int)ops_round_up(s.extents[0], WF_FRAGMENT);
    warp_shape few = {{rows, 64}, {1, 4}, 2, 4};
    warp_shape host = {{rows == WF_FRAGMENT ? rows : 32, 32}, {1, 1}, 1, 2};
    product_key *key = &plan->key;
    bool has_cores = wf_type_size(key->types[PRODUCT_A]) <= 2;
    key->unrolled = device->is_gpu && (has_cores || key->tf32);
    if (!device->is_gpu)
        take_shape(plan, device, s, host);
    else if (rows <= PRODUCT_FEW_ROWS)
        while (!take_shape(plan, device, s, few))
            --*(few.stages > 2 ? &few.stages : &few.panels);
    else if (!has_cores || !take_shape(plan, device, s, large) || plan->jobs < device->cores)
        if (!take_shape(plan, device, s, usual))
            take_shape(plan, device, s, least);
    count_jobs(plan, s, 3 * device->cores / 2 / plan->jobs);
}

// The parts' sums are added in order, and only then can the epilogue run.
static wf_status run_in_parts(wf_stream *stream, product_plan *plan, wf_tensor *operands,
                              const wf_matmul *how, char *memory) {
    wf_tensor out = operands[PRODUCT_OUT], *parts = &operands[PRODUCT_OUT];
    wf_tensor sums = {memory, product_sum_type(plan->key.types[PRODUCT_A]), MATRIX_RANK,
                      .shape = {0}};
    for (int axis = 0; axis < MATRIX_RANK; axis++)
        sums.shape[axis] = out.shape[axis];
    *parts = sums;
    parts->data = memory + ops_room(sums.type, wf_tensor_count(&sums));
    parts->shape[0] *= plan->parts;
    *parts = matrix_strided(parts);
    plan->key.epilogue = NULL;
    plan->key.bulk_out = plan->by_warpgroups && matrix_suits_bulk(parts);
    plan->key.types[PRODUCT_OUT] = sums.type;
    for (int i = PRODUCT_INPUTS; i < PRODUCT_OPERANDS; i++)
        plan->key.types[i] = WF_VOID;
    OPS_TRY(product_launch(stream, plan, operands, NULL));
    OPS_TRY(wf_tensor_unmerge(parts, parts, 0, WF_SHAPE(plan->parts, out.shape[0])));
    bool direct = !how->epilogue.build && sums.type != WF_I32; // which must wrap before it is cast
    OPS_TRY(wf_op_sum(stream, direct ? &out : &sums, parts, WF_AXES(0)));
    operands[PRODUCT_INPUTS - 1] = sums;
    return direct                ? WF_OK
           : how->epilogue.build ? wf_op_map(stream, &out, &operands[PRODUCT_INPUTS - 1],
                                             1 + how->input_count, how->epilogue)
                                 : wf_op_copy(stream, &out, &sums);
}

static wf_status run_plan(wf_stream *stream, product_plan *plan, wf_tensor *operands,
                          const wf_matmul *how, char *memory) {
    for (int side = 0; side < 2 && plan->by_warpgroups; side++)
        OPS_TRY(matrix_repack(stream, &operands[PRODUCT_A + side], plan->alignment[side], &memory));
    if (plan->parts > 1)
        return run_in_parts(stream, plan, operands, how, memory);
    size_t size = wf_type_size(operands[PRODUCT_OUT].type);
    plan->key.bulk_out =
        plan->by_warpgroups && size > 1 && matrix_suits_bulk(&operands[PRODUCT_OUT]);
    return product_launch(stream, plan, operands, &how->epilogue);
}

static size_t scratch_bytes(const product_plan *plan, const wf_tensor *operands) {
    size_t bytes = 0;
    for (int side = 0; side < 2 && plan->by_warpgroups; side++)
        bytes += matrix_repack_bytes(&operands[PRODUCT_A + side], plan->alignment[side]);
    size_t sums = ops_room(product_sum_type(operands[PRODUCT_A].type),
                           wf_tensor_count(&operands[PRODUCT_OUT]));
    return bytes + (plan->parts > 1 ? (size_t)(1 + plan->parts) * sums : 0);
}

wf_status product_run(wf_stream *stream, wf_tensor *operands, const wf_matmul *how) {
    const wf_device_info *device = ops_device(stream);
    const int64_t *shape = operands[PRODUCT_OUT].shape;
    wf_type type = operands[PRODUCT_A].type;
    sizes s = {shape[0] * shape[1],
               {shape[MATRIX_ROWS], shape[MATRIX_COLUMNS]},
               .depth = operands[PRODUCT_A].shape[MATRIX_COLUMNS]};
    product_plan plan = {.key = {.epilogue = how->epilogue.build,
                                 .depth = matrix_panel(type),
                                 .tf32 = how->tf32 && type == WF_F32,
                                 .warp_size = (uint8_t)device->warp_size}};
    for (int i = 0; i < PRODUCT_INPUTS + how->input_count; i++)
        plan.key.types[i] = operands[i].type;
    for (int side = 0; side < 2; side++) {
        wf_tensor *factor = &operands[PRODUCT_A + side];
        plan.key.transposed[side] =
            factor->strides[MATRIX_ROWS] == 1 && factor->strides[MATRIX_COLUMNS] != 1;
        *factor = plan.key.transposed[side] ? matrix_transposed(factor) : *factor;
    }
    plan.by_warpgroups =
        device->has_warpgroups && matrix_is_half(type) &&
        (s.extents[0] > PRODUCT_FEW_ROWS || matrix_suits_bulk(&operands[PRODUCT_B])) &&
        s.depth > 0 &&
        ops_max(ops_max(s.extents[0], s.extents[1]), ops_max(s.matrices, s.depth)) <= INT32_MAX / 2;
    for (int side = 0; side < 2 && plan.by_warpgroups; side++)
        plan_copy(&plan, &s, side, &operands[PRODUCT_A + side], device->cores);
    (plan.by_warpgroups ? plan_warpgroups : plan_warps)(&plan, device, s);
    size_t bytes = scratch_bytes(&plan, operands);
    if (!bytes)
        return run_plan(stream, &plan, operands, how, NULL);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, bytes, &scratch));
    wf_status status = run_plan(stream, &plan, operands, how, scratch.memory);
    wf_scratch_end(stream, &scratch);
    return status;
}
