// Choosing a reduction's strategy from its axes and the device. Addresses play no part, so they
// cannot change a result's bits: off a 16-byte boundary, the compiler splits the loads.
#include "runtime/ops/reduce/plan.h"

enum {
    WORD_BYTES = 4,  // of a register
    LOOSE_BYTES = 8, // of a step that is no vector
    MOST_STATES = 8, // of a thread on a GPU
    SHORT_ROW = 512, // bytes; below it, rows that start anywhere waste much of a warp's loads
    SHORT_PIECE = 1024,
    LARGEST_SLAB = 8192,
    STRIPPED_PIECE = 256, // bytes, at most
    STRIPPED_ROW = 64,
    FEW_COLUMNS = 32, // leave tiles of loose loads part empty
    SHORTEST_STRIP = 1024,
    BRIEF_STEPS = 8,
    LEAST_IN_FLIGHT = 32,  // bytes for each thread
    WAVES = 2,             // of blocks in a split reduction, so that no core waits long for another
    PART_BATCHES = 8,      // that pay for a part's merge
    PARTS_PER_MEMBER = 32, // beyond this the last block's merge takes longer than splitting saves
    LONGEST_CHAIN = 8192,  // steps into one state, as rounding errors grow with them
    CPU_STEP_BYTES = 64,
    CPU_COLUMN_CHAIN = 512, // rows that stay in cache until the next columns are read
    CPU_LONG_ROW = 64,      // steps
    CPU_SHORTEST_PART = 2048,
    CPU_THREADS = 64, // of a block, when outputs are many
};

static int64_t input_size(const reduce_plan *plan) {
    return (int64_t)wf_type_size(plan->key.input);
}

// Whether x is one contiguous row of slabs, each with the whole reductions of some outputs.
static bool find_slabs(reduce_plan *plan) {
    const ops_axis *kept = plan->kept.at, *reduced = plan->reduced.at;
    bool across = plan->key.strategy == ACROSS;
    plan->slab_outputs = across ? kept->extent : 1;
    plan->slab = plan->slab_outputs * reduced->extent;
    return plan->reduced.rank == 1 && plan->kept.rank == 1 + across &&
           (!across || kept->from == 1) && reduced->from == plan->slab_outputs &&
           kept[across].from == plan->slab;
}

static bool suits_staging(reduce_plan *plan, const wf_device_info *device) {
    int64_t size = input_size(plan), row = plan->count * size;
    if (!device->is_gpu || !find_slabs(plan) || ops_axes_count(&plan->kept) < 4 * OPS_THREADS)
        return false;
    if (plan->key.strategy == ACROSS)
        return plan->slab_outputs * size < SHORT_ROW && plan->slab * size <= LARGEST_SLAB;
    return row % OPS_WIDE_BYTES && row <= SHORT_ROW;
}

static void plan_staging(reduce_plan *plan, const wf_device_info *device) {
    reduce_key *key = &plan->key;
    key->strategy = STAGED;
    key->lanes = OPS_WIDE_BYTES / (int)input_size(plan);
    int64_t slabs = (int64_t)(key->threads * REDUCE_STAGED_BATCH - 1) * key->lanes / plan->slab;
    plan->team =
        ops_min(ops_power_below(key->threads / (slabs * plan->slab_outputs)), device->warp_size);
    // Whole rounds of the block's teams, where that costs little of the tile.
    int64_t teams = key->threads / plan->team,
            rounded = slabs * plan->slab_outputs / teams * teams / plan->slab_outputs;
    plan->tile = (4 * rounded >= 3 * slabs ? rounded : slabs) * plan->slab_outputs;
    key->blocks_per_core = 6;
}

// Whether every step along the axes other than `inner` is a multiple of the lanes.
static bool keeps_lanes(const ops_axes *axes, const ops_axis *inner, bool across, int lanes) {
    int64_t steps = 0;
    for (const ops_axis *axis = axes->at; axis < axes->at + axes->rank; axis++)
        steps |= axis == inner ? axis->extent : axis->from | (across ? axis->to : 0);
    return steps % lanes == 0;
}

static int widest_lanes(const reduce_plan *plan, const wf_device_info *device) {
    const wf_type *outputs = plan->key.outputs;
    int64_t size = input_size(plan);
    if (!device->is_gpu)
        return (int)ops_min(CPU_STEP_BYTES / size, WF_MAX_LANES);
    if (plan->key.strategy != ACROSS)
        return (int)(OPS_WIDE_BYTES / size);
    // Where results are much of the traffic, a warp's stores must lie side by side too.
    int64_t result = ops_max((int64_t)wf_type_size(outputs[0]), (int64_t)wf_type_size(outputs[1]));
    int64_t widest = plan->count * size <= 16 * result ? ops_max(size, result) : size;
    return (int)ops_min(OPS_WIDE_BYTES / widest, MOST_STATES);
}

// The lanes of a step that loads them one by one. A tiny piece of a longer reduction is one step.
static int loose_lanes(const reduce_plan *plan, const wf_device_info *device, int64_t extent,
                       int widest) {
    bool across = plan->key.strategy == ACROSS;
    if (device->is_gpu && !across && plan->reduced.rank > 1 && extent < widest && extent > 0)
        return (int)extent;
    int most = device->is_gpu ? (int)ops_min(widest, LOOSE_BYTES / input_size(plan)) : widest;
    return across ? (int)ops_min(most, ops_power_below(extent)) : ops_power_dividing(extent, most);
}

// A step is the widest aligned vector, or else a few single elements.
static void choose_lanes(reduce_plan *plan, const wf_device_info *device) {
    reduce_key *key = &plan->key;
    bool across = key->strategy == ACROSS;
    ops_axis *inner = across ? plan->kept.at : plan->reduced.at;
    int lanes = inner->from == 1 && (!across || inner->to == 1) ? widest_lanes(plan, device) : 1;
    bool whole = keeps_lanes(&plan->kept, inner, across, lanes) &&
                 keeps_lanes(&plan->reduced, inner, across, lanes);
    if (!whole && !across && plan->reduced.rank == 1 &&
        inner->extent >= (device->is_gpu ? 4 * lanes : lanes / 2 + 1))
        key->strategy = RAGGED;
    key->aligned = lanes > 1 && (whole || key->strategy == RAGGED);
    key->lanes = lanes = key->aligned ? lanes : loose_lanes(plan, device, inner->extent, lanes);
    plan->last_column = inner->extent - lanes;
    *inner =
        (ops_axis){ops_divide_up(inner->extent, lanes), inner->from * lanes, inner->to * lanes};
}

static int choose_batch(const reduce_plan *plan) {
    int64_t size = input_size(plan), lanes = plan->key.lanes;
    int64_t registers = plan->key.aligned ? ops_divide_up(lanes * size, WORD_BYTES)
                                          : lanes * ops_divide_up(size, WORD_BYTES);
    return (int)ops_max(REDUCE_MOST_BATCH / registers, 2);
}

// Along a row each step of a batch has its own states, which only a long row repays merging.
static int choose_cpu_batch(const reduce_plan *plan) {
    return plan->key.strategy == ACROSS ? 2 : ops_axes_count(&plan->reduced) < CPU_LONG_ROW ? 1 : 4;
}

// A team doubles while each member keeps enough steps to pay for the merge. That takes fewer if the
// device has idle threads, or if the team must grow for a warp's loads to lie side by side.
static int64_t choose_team(const reduce_plan *plan, const wf_device_info *device, int64_t most) {
    int64_t outputs = ops_axes_count(&plan->kept), steps = ops_axes_count(&plan->reduced), team = 1;
    int64_t step_bytes = plan->key.lanes * input_size(plan);
    for (; 2 * team <= most; team *= 2) {
        bool apart = team * plan->side < device->warp_size,
             idle = outputs * team < ops_resident_threads(device);
        int64_t least = !apart ? (int64_t)plan->key.batch * (idle ? 1 : 4)
                        : idle ? 4
                               : ops_max(4, LEAST_IN_FLIGHT / step_bytes);
        if (steps < 2 * team * least)
            break;
    }
    return team;
}

// Short pieces are best read with those of the neighbouring outputs, so their teams stay small, but
// not so small that the blocks are too few.
static int64_t largest_team_along(const reduce_plan *plan, const wf_device_info *device) {
    int64_t piece = plan->reduced.at[0].extent, outputs = ops_axes_count(&plan->kept);
    if (plan->reduced.rank == 1 || piece * plan->key.lanes * input_size(plan) >= SHORT_PIECE)
        return plan->key.threads;
    int64_t needed = ops_max(plan->key.threads / ops_power_above(outputs), outputs < 4096 ? 8 : 1);
    return ops_max(ops_min(ops_power_below(piece), device->warp_size), needed);
}

static void choose_threads(reduce_plan *plan, const wf_device_info *device) {
    if (plan->key.strategy != ACROSS) {
        plan->team = choose_team(plan, device, largest_team_along(plan, device));
        plan->tile = plan->key.threads / plan->team;
        return;
    }
    int64_t width = plan->kept.at[0].extent;
    // One row of outputs needs many parts, and so a larger team to merge them.
    bool halves = plan->kept.rank == 1 && width > 32;
    plan->side = width >= 64 ? 32 : halves ? ops_divide_up(width, 2) : width;
    int64_t most = plan->key.threads / plan->side;
    plan->team = choose_team(plan, device, most);
    plan->team = 2 * plan->team > most ? most : plan->team;
    plan->tile = most / plan->team * plan->side;
}

// Threads with few or narrow steps cannot keep much in flight, so a core must hold more of them.
static void choose_occupancy(reduce_plan *plan) {
    reduce_key *key = &plan->key;
    if (ops_axes_count(&plan->reduced) <= BRIEF_STEPS * plan->team) {
        key->batch = (int)ops_min(key->batch, BRIEF_STEPS / 2);
        key->blocks_per_core = 6;
    } else if (key->aligned && key->lanes * input_size(plan) <= WORD_BYTES) {
        key->blocks_per_core = 5;
    }
}

static void choose_parts(reduce_plan *plan, const wf_device_info *device) {
    int64_t steps = ops_max(ops_axes_count(&plan->reduced), 1), tiles = reduce_tiles(plan);
    int64_t resident = ops_resident_threads(device) / plan->key.threads,
            round = plan->key.strategy == STRIPS ? 1 : plan->team * plan->key.batch;
    int64_t chain =
        !device->is_gpu && plan->key.strategy == ACROSS ? CPU_COLUMN_CHAIN : LONGEST_CHAIN;
    // Parts are long enough to pay for their merge, unless cores would be left idle.
    int64_t parts = ops_min(WAVES * resident / tiles,
                            steps / (device->is_gpu ? PART_BATCHES * round : CPU_SHORTEST_PART));
    if (device->is_gpu && steps > 4 * round)
        parts = ops_max(parts, ops_min(2 * device->cores / tiles, ops_divide_up(steps, round)));
    // If merges keep the blocks to a few waves, one wave is better: the last would be too thin to
    // keep memory busy.
    int64_t wave = (int64_t)device->cores * plan->key.blocks_per_core / tiles,
            most = plan->team * PARTS_PER_MEMBER;
    if (device->is_gpu && most < parts && most < 3 * wave)
        most = ops_min(wave, 3 * most);
    parts = ops_min(parts, most);
    parts = ops_max(parts, ops_divide_up(steps, plan->team * chain));
    parts = ops_min(parts, tiles <= WF_SCRATCH_COUNTERS ? OPS_MAX_BLOCKS_Y : 1);
    plan->part_steps = ops_round_up(ops_divide_up(steps, parts), round);
    plan->parts = ops_divide_up(steps, plan->part_steps);
}

// Shares a row among the fewest tiles of at most `most` outputs, and fills a step with rows.
static void cut_strips(reduce_plan *plan, ops_axis rows, int64_t most, int64_t room) {
    strips_plan *s = &plan->strips;
    int64_t width = plan->kept.at[0].extent, lanes = plan->key.lanes;
    plan->tile = plan->side = ops_divide_up(width, ops_divide_up(width, most));
    plan->team = plan->key.threads / plan->side;
    s->tiles = ops_divide_up(width, plan->side);
    s->skip = ops_max(rows.from - plan->side * s->piece - (lanes - 1), 0) / lanes;
    s->pitch = rows.from - s->skip * lanes;
    s->rows = ops_min(1 + (room - plan->side * s->piece) / s->pitch, rows.extent);
    s->rows = ops_divide_up(rows.extent, ops_divide_up(rows.extent, s->rows));
}

// Replaces the pieces and the rows with an axis of steps.
static void step_through_strips(ops_axes *reduced, int row_axis, int64_t rows) {
    reduced->rank -= row_axis;
    for (int axis = 0; axis < reduced->rank; axis++)
        reduced->at[axis] = reduced->at[axis + row_axis];
    reduced->at[0].extent = ops_divide_up(reduced->at[0].extent, rows);
    reduced->at[0].from *= rows;
}

// Strips cost more instructions than loose loads do, so they pay only where those would each use
// little of a warp: for short pieces, and for narrow rows of small elements. False if they do not.
static bool plan_strips(reduce_plan *plan) {
    reduce_key *key = &plan->key;
    bool along = key->strategy == ALONG;
    ops_axis pieces = along ? plan->reduced.at[0] : (ops_axis){1, 1, 0};
    ops_axis columns = plan->kept.at[0], rows = plan->reduced.at[along];
    int64_t size = input_size(plan), piece = pieces.extent, row = columns.extent * piece;
    if (plan->reduced.rank == along || pieces.from != 1 || columns.from != piece || rows.from < row)
        return false;
    int64_t longest_piece = columns.extent < FEW_COLUMNS ? SHORT_PIECE : STRIPPED_PIECE;
    if (along ? piece * size > longest_piece : size > 2 || rows.from * size > STRIPPED_ROW)
        return false;
    key->strategy = STRIPS;
    key->has_pieces = along;
    key->lanes = OPS_WIDE_BYTES / (int)size;
    key->blocks_per_core = 5;
    plan->strips = (strips_plan){.piece = piece, .height = rows.extent};
    // Few rows take wide strips. Many take narrow ones, which leaves a team to merge the parts.
    int64_t room = (int64_t)(key->threads * REDUCE_STAGED_BATCH - 1) * key->lanes;
    int64_t length = ops_max(room / rows.extent - 2 * (int64_t)key->lanes, SHORTEST_STRIP / size);
    cut_strips(plan, rows, ops_min(length / piece, key->threads), room);
    step_through_strips(&plan->reduced, along, plan->strips.rows);
    // The steps must be well filled, and enough to pay for a large team's merge.
    return 3 * plan->strips.rows * plan->side * piece >= room &&
           ops_axes_count(&plan->reduced) >= ops_min(plan->team / 4, 4);
}

// Chooses among the strategies that may cut a reduction into parts.
static void plan_steps(reduce_plan *plan, const wf_device_info *device) {
    reduce_plan strips = *plan;
    choose_lanes(plan, device);
    plan->key.batch = device->is_gpu ? choose_batch(plan) : choose_cpu_batch(plan);
    if (device->is_gpu && !plan->key.aligned && plan->count && plan_strips(&strips)) {
        *plan = strips;
    } else if (device->is_gpu) {
        choose_threads(plan, device);
        choose_occupancy(plan);
    }
    choose_parts(plan, device);
}

// Ranks round up to a power of two, which keeps the kernels few.
static int pad_axes(ops_axes *axes) {
    while (axes->rank & (axes->rank - 1))
        axes->at[axes->rank++] = (ops_axis){1, 0, 0};
    return axes->rank;
}

void ops_plan_reduction(reduce_plan *plan, const wf_device_info *device) {
    reduce_key *key = &plan->key;
    key->is_gpu = device->is_gpu;
    key->threads = device->is_gpu ? OPS_THREADS : 1;
    key->blocks_per_core = 4;
    key->strategy = ops_axis_is_inside(plan->kept.at[0], plan->reduced.at[0]) ? ACROSS : ALONG;
    plan->count = ops_axes_count(&plan->reduced);
    plan->side = plan->team = plan->tile = plan->parts = 1;
    (plan->count && suits_staging(plan, device) ? plan_staging : plan_steps)(plan, device);
    if (!device->is_gpu && reduce_tiles(plan) > WF_SCRATCH_COUNTERS)
        plan->tile = key->threads = CPU_THREADS;
    key->kept_rank = pad_axes(&plan->kept);
    key->reduced_rank = pad_axes(&plan->reduced);
}
