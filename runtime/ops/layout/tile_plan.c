// Planning one tile: its extents, and how it lies in shared memory.
#include "runtime/ops/layout/tiles.h"

enum {
    THREADS = 512,
    ACCESS_BYTES = 8, // wider ones would meet in the banks of shared memory
    BYTES_IN_FLIGHT = 32,
    LONG_RUN = 1024,       // bytes that rows move at full speed wherever they start
    SECTORS = 64,          // and those that they do if they start on a multiple
    SHORTEST_PERIOD = 256, // elements, of a line that is longer
    LONGEST_PERIOD = 1024,
    BANK_BYTES = 4,
    BANKS = 32,
    WARPS_TRIED = 4,
};

typedef struct planner {
    tile_plan *plan;
    const map_axis *axes;
    int rank;
    int orders[2][WF_MAX_RANK];  // of the axes in the output's memory and in the input's
    int64_t extent[WF_MAX_RANK]; // of the tile
    bool in_row[WF_MAX_RANK];
    int line_axes;                // how many make up a line
    int64_t overlap;              // of neighbouring tiles, on the last of those
    int padding[1 + WF_MAX_RANK]; // words of skew, then words after each axis of the rows
} planner;

static int64_t stride_of(const planner *p, int axis, int side) {
    return p->axes[axis].strides[side];
}

static bool is_whole(const planner *p, int axis) {
    return p->extent[axis] == p->axes[axis].extent;
}

// How many axes, in one side's order, make a contiguous run within the tile, and its length.
static int find_run(const planner *p, int side, int64_t *length) {
    int count = 0;
    for (*length = 1; count < p->rank && stride_of(p, p->orders[side][count], side) == *length;) {
        int axis = p->orders[side][count++];
        *length *= p->extent[axis];
        if (!is_whole(p, axis))
            break;
    }
    return count;
}

// Doubles the tile on one side's first axis that is not whole, if there is room.
static bool grow(planner *p, int side, int64_t most) {
    int64_t size = 1;
    for (int axis = 0; axis < p->rank; axis++)
        size *= p->extent[axis];
    for (const int *axis = p->orders[side]; axis < p->orders[side] + p->rank; axis++) {
        int64_t now = p->extent[*axis], whole = p->axes[*axis].extent, room = most / (size / now);
        if (now == whole)
            continue;
        p->extent[*axis] = whole <= ops_min(3 * now, room + room / 8)
                               ? whole
                               : ops_max(now, ops_min(2 * now, room));
        return p->extent[*axis] > now + now / 4 || is_whole(p, *axis) ||
               (p->extent[*axis] = now, false);
    }
    return false;
}

// The tiles of an axis get equal shares, as round as they can be with little overlap.
static int64_t even_out(int64_t extent, int64_t whole) {
    int64_t tiles = ops_divide_up(whole, extent), share = ops_divide_up(whole, tiles),
            multiple = 256;
    while (ops_round_up(share, multiple) > ops_min(whole, share + share / 32))
        multiple /= 2;
    return ops_round_up(share, multiple);
}

static void choose_extents(planner *p, int64_t most, int line_share) {
    for (bool grew = true; grew;) {
        int64_t lengths[2];
        find_run(p, 0, &lengths[0]);
        find_run(p, 1, &lengths[1]);
        int shorter = lengths[1] * line_share < lengths[0] * EQUAL_SHARE;
        grew = grow(p, shorter, most) || grow(p, !shorter, most);
    }
    for (int axis = 0; axis < p->rank; axis++)
        p->extent[axis] = even_out(p->extent[axis], p->axes[axis].extent);
}

// The elements of a line for each step on its last axis.
static int64_t line_pitch(const planner *p) {
    return stride_of(p, p->line_axes - 1, 0);
}

// A line's offsets repeat after so many elements, in whole vectors.
static int64_t least_period(const planner *p) {
    return line_pitch(p) * p->plan->key.lanes /
           ops_power_dividing(line_pitch(p), p->plan->key.lanes);
}

// A line ends early if the table of its offsets would grow too long.
static void choose_line(planner *p) {
    int64_t length;
    for (p->line_axes = find_run(p, 0, &length); ops_min(length, least_period(p)) > LONGEST_PERIOD;
         p->line_axes--)
        length = line_pitch(p);
}

static void choose_period(planner *p) {
    tile_plan *plan = p->plan;
    int64_t length = line_pitch(p) * p->extent[p->line_axes - 1];
    plan->period = ops_round_up(SHORTEST_PERIOD, least_period(p));
    plan->key.periodic = length > 2 * plan->period;
    plan->period = plan->key.periodic ? plan->period : ops_round_up(length, plan->key.lanes);
}

static void append(ops_axes *axes, int64_t extent, int64_t from, int64_t to) {
    if (extent > 1)
        axes->at[axes->rank++] = (ops_axis){extent, from, to};
}

static int64_t step_of(const planner *p, int axis) {
    return p->extent[axis] - (axis == p->line_axes - 1 ? p->overlap : 0);
}

static bool is_multiple_throughout(const planner *p, int side, int64_t origin, int64_t length,
                                   int unit) {
    int64_t steps = origin | length;
    for (int axis = 0; axis < p->rank; axis++) {
        int64_t stride = stride_of(p, axis, side);
        bool in_run = side ? p->in_row[axis] : axis < p->line_axes;
        steps |= in_run ? stride * (p->axes[axis].extent - p->extent[axis]) * !is_whole(p, axis)
                        : stride;
        steps |= in_run && !is_whole(p, axis) ? stride * step_of(p, axis) : 0;
    }
    return steps % unit == 0;
}

static void choose_overlap(planner *p, int64_t origin, int sector, bool wanted) {
    tile_plan *plan = p->plan;
    int axis = p->line_axes - 1;
    int64_t length = line_pitch(p) * p->extent[axis],
            overlap = ops_divide_up(sector - 1, line_pitch(p));
    plan->sector = is_multiple_throughout(p, 0, origin, length, sector) ? 0 : sector;
    if (wanted && plan->sector && length >= 3 * (int64_t)sector && 2 * overlap <= p->extent[axis] &&
        p->extent[axis] + overlap < p->axes[axis].extent) {
        p->overlap = overlap;
        p->extent[axis] += overlap;
        plan->handover = length;
    }
    plan->ragged =
        !is_multiple_throughout(p, 0, origin, line_pitch(p) * p->extent[axis], plan->key.lanes);
}

// Gives each axis its stride in shared memory: the input's within a row, and between rows the first
// that leaves room and has the same misalignment as the input's.
static void lay_out(planner *p) {
    tile_plan *plan = p->plan;
    const tile_key *key = &plan->key;
    bool ragged_rows = plan->row_chunks * key->chunk > plan->row_length;
    int64_t room = plan->row_chunks * key->chunk + (ragged_rows ? key->chunk - 1 : 0);
    plan->rows.rank = plan->line.rank = plan->lines.rank = 0;
    plan->skew = p->in_row[0] ? 0 : p->padding[0] * key->word;
    for (int axis = 0; axis < p->rank; axis++) {
        int64_t extent = p->extent[axis], from = stride_of(p, axis, 1), to = stride_of(p, axis, 0),
                shared = from;
        if (!p->in_row[axis] && extent > 1) {
            shared = room + ((from - room) & (key->word - 1)) +
                     p->padding[1 + plan->rows.rank] * key->word;
            room = extent * shared + (axis == 0 ? extent / key->lanes * plan->skew : 0);
            append(&plan->rows, extent, from, shared);
        }
        append(axis < p->line_axes ? &plan->line : &plan->lines, extent, shared, to);
        if (axis == p->line_axes - 1)
            plan->period_stride = plan->period / to * shared +
                                  (axis == 0 ? plan->period / key->lanes * plan->skew : 0);
    }
    plan->shared = ops_round_up(room + 2 * key->chunk + key->word, tile_banks(key) * key->word);
}

static int64_t shared_offset(const ops_axes *axes, int64_t steps, int lanes, int64_t skew) {
    int64_t offset = axes->rank ? steps % axes->at[0].extent / lanes * skew : 0;
    for (const ops_axis *axis = axes->at; axis < axes->at + axes->rank; steps /= axis++->extent)
        offset += steps % axis->extent * axis->from;
    return offset;
}

// The passes over shared memory that the first few warps take to gather their vectors.
static int count_conflicts(const tile_plan *plan) {
    const tile_key *key = &plan->key;
    int64_t vectors = ops_max(ops_axes_count(&plan->line) / key->lanes, 1);
    int banks = tile_banks(key), passes = 0;
    for (int warp = 0; warp < WARPS_TRIED; warp++) {
        int64_t words[BANKS];
        int depth[BANKS] = {0}, deepest = 0;
        for (int thread = 0; thread < banks; thread++) {
            int64_t step = warp * banks + thread;
            words[thread] =
                (shared_offset(&plan->lines, step / vectors, 1, 0) +
                 shared_offset(&plan->line, step % vectors * key->lanes, key->lanes, plan->skew)) /
                key->word;
            words[thread] ^= key->swizzled ? words[thread] / banks % banks : 0;
            int first = 0;
            while (words[first] != words[thread])
                first++;
            deepest = (int)ops_max(deepest, depth[words[thread] % banks] += first == thread);
        }
        passes += deepest;
    }
    return passes;
}

// A line that runs across rows is best served by an odd number of words between its vectors. Other
// cases have no such rule, so for large jobs a few paddings are tried.
static void choose_padding(planner *p, bool search) {
    tile_plan *plan = p->plan;
    lay_out(p);
    if (plan->rows.rank)
        p->padding[plan->key.lanes == 1 || p->in_row[0]] =
            plan->rows.at[0].to * plan->key.lanes / plan->key.word % 2 == 0;
    lay_out(p);
    int fewest = search ? count_conflicts(plan) : 0;
    for (int which = 0; which <= ops_min(plan->rows.rank, 3) && fewest > WARPS_TRIED; which++) {
        int best = p->padding[which];
        for (p->padding[which] = 0; p->padding[which] < (which < 2 ? 4 : 8); p->padding[which]++) {
            lay_out(p);
            int passes = count_conflicts(plan);
            best = passes < fewest ? p->padding[which] : best;
            fewest = (int)ops_min(fewest, passes);
        }
        p->padding[which] = best;
    }
    lay_out(p);
    // A swizzle costs instructions, so it must save several passes.
    plan->key.swizzled = fewest > 2 * WARPS_TRIED;
    plan->key.swizzled = plan->key.swizzled && 3 * count_conflicts(plan) <= 2 * fewest;
    plan->conflicts = (plan->key.swizzled ? count_conflicts(plan) : fewest) / WARPS_TRIED;
}

// Neighbouring blocks take tiles that share the cache's sectors at the ends of lines, then of rows.
static void choose_grid(planner *p) {
    tile_plan *plan = p->plan;
    bool taken[WF_MAX_RANK] = {0};
    for (int turn = 0; turn < p->rank; turn++) {
        const int *order = p->orders[turn == 1];
        int at = 0;
        while (at < p->rank && (taken[order[at]] || is_whole(p, order[at])))
            at++;
        if (at == p->rank)
            break;
        int axis = order[at];
        taken[axis] = true;
        plan->step[turn] = step_of(p, axis);
        plan->last[turn] = p->axes[axis].extent - p->extent[axis];
        append(&plan->grid, 1 + ops_divide_up(plan->last[turn], plan->step[turn]),
               stride_of(p, axis, 1), stride_of(p, axis, 0));
    }
}

static void choose_rows(planner *p, int64_t origin) {
    tile_plan *plan = p->plan;
    int chunk = plan->key.chunk;
    for (int at = find_run(p, 1, &plan->row_length); at > 0; at--)
        p->in_row[p->orders[1][at - 1]] = true;
    int slack = is_multiple_throughout(p, 1, origin, plan->row_length, chunk) ? 0 : chunk - 1;
    plan->row_chunks = ops_divide_up(plan->row_length + slack, chunk);
    plan->lowest_reach = -slack;
    plan->highest_reach = plan->row_chunks * chunk - 1;
    for (int axis = 0; axis < p->rank; axis++) {
        int64_t reach = p->in_row[axis] ? 0 : (p->extent[axis] - 1) * stride_of(p, axis, 1);
        *(reach < 0 ? &plan->lowest_reach : &plan->highest_reach) += reach;
    }
}

static void sort_axes(planner *p) {
    for (int axis = 0; axis < p->rank; axis++) {
        int at = p->orders[0][axis] = axis;
        ops_axis own = {.from = stride_of(p, axis, 1)};
        for (; at > 0 &&
               ops_axis_is_inside(own, (ops_axis){.from = stride_of(p, p->orders[1][at - 1], 1)});
             at--)
            p->orders[1][at] = p->orders[1][at - 1];
        p->orders[1][at] = axis;
        p->extent[axis] = 1;
    }
}

// Whether the run that both sides share is long enough for rows, or has nothing to join it.
static bool suits_rows(const planner *p, const map_job *job) {
    size_t size = wf_type_size(job->types[1]);
    if (p->rank < 2 || stride_of(p, 0, 0) != 1 || stride_of(p, p->orders[1][0], 1) != 1)
        return true;
    int64_t run = p->axes[0].extent, bytes = run * (int64_t)size;
    return p->orders[1][0] == 0 &&
           (bytes >= LONG_RUN ||
            (bytes % SECTORS == 0 &&
             ((uintptr_t)job->data[0] | (uintptr_t)job->data[1]) % (SECTORS / 2) == 0) ||
            stride_of(p, p->orders[1][1], 1) != run);
}

static tile_key choose_widths(const wf_device_info *device, const map_job *job) {
    int from = (int)wf_type_size(job->types[1]), to = (int)wf_type_size(job->types[0]);
    int chunk = (int)ops_max(device->is_gpu ? ACCESS_BYTES : OPS_WIDE_BYTES, from);
    return (tile_key){
        .from = job->types[1],
        .to = job->types[0],
        .threads = device->is_gpu ? THREADS : 1,
        .batch = device->is_gpu ? BYTES_IN_FLIGHT / chunk : 1,
        .chunk = chunk / from,
        .word = (int)ops_max((device->is_gpu ? BANK_BYTES : chunk) / from, 1),
        .lanes = device->is_gpu ? (int)ops_max(ACCESS_BYTES / to, 1) : 1,
        .blocks_per_core = (int)ops_max(device->threads_per_core / THREADS, 1),
    };
}

size_t tile_shared_bytes(const tile_plan *plan) {
    int64_t lanes = plan->key.lanes, heads = plan->ragged ? lanes : 1;
    return ops_room(plan->key.from, plan->shared) +
           ops_bytes(WF_I32, 2 * ops_axes_count(&plan->rows) + 4 * ops_axes_count(&plan->lines)) +
           ops_bytes(WF_U16, (plan->period + lanes) * heads);
}

static bool fits(const wf_device_info *device, const tile_plan *plan) {
    // The tables are twice as large with a 64-bit index.
    size_t most = 2 * tile_shared_bytes(plan) - ops_room(plan->key.from, plan->shared) + 64;
    return ops_axes_count(&plan->line) >= 2 * (int64_t)plan->key.lanes &&
           plan->shared <= UINT16_MAX && plan->row_length >= plan->key.chunk &&
           most <= device->shared_bytes;
}

static planner new_planner(const map_job *job, tile_plan *plan) {
    planner p = {.plan = plan, .axes = job->axes, .rank = job->rank};
    sort_axes(&p);
    return p;
}

bool suits_tiles(const map_job *job) {
    planner p = new_planner(job, NULL);
    return !suits_rows(&p, job);
}

bool plan_tile(const wf_device_info *device, const map_job *job, tile_wish wish, tile_plan *plan) {
    planner fresh = new_planner(job, plan), *p = &fresh;
    *plan = (tile_plan){.key = choose_widths(device, job)};
    choose_extents(p, wish.bytes / (int64_t)wf_type_size(job->types[1]), wish.line_share);
    choose_line(p);
    int sector = device->is_gpu ? OPS_SECTOR_BYTES / (int)wf_type_size(job->types[0]) : 1;
    choose_overlap(p, map_span_of(job, 0).origin, (int)ops_max(sector, plan->key.lanes),
                   wish.overlaps);
    choose_period(p);
    choose_rows(p, map_span_of(job, 1).origin);
    choose_padding(p, wish.tries_paddings);
    choose_grid(p);
    plan->key.grid_rank = plan->grid.rank;
    plan->key.row_rank = plan->rows.rank;
    plan->key.line_rank = plan->line.rank;
    plan->key.lines_rank = plan->lines.rank;
    return fits(device, plan);
}
