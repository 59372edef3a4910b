// How to cut a problem into cells, lines, tiles, buckets and parts.
#include "runtime/ops/indexed/tallies/tallies.h"

enum {
    SPARE_BYTES = 7168, // of shared memory, for a block's small arrays and spare cells
    FEWEST_THREADS = 256,
    SHORTEST_SHARE = 1024, // entries of a part or a tile
    // For picking
    GROUP_SIZE = 4096,    // elements, up to which short lines are taken together
    FEW_MERGED = 1 << 15, // sums that a block merges while a deal would be launched
    // For a deal. The first three count elements.
    USUAL_TILE = 8192,
    LONGEST_TILE = 32768,
    SHORT_PILE = 32,      // under which tiles are made longer,
    MANY_TILES = 4096,    // as they are over so many
    PILE_BYTES = 8,       // that a bucket's block keeps for each tile
    FEW_VALUES = 1 << 15, // that one block can afford to take
    PARTS_PER_CORE = 4,
};

static int64_t shared_room(const indexed_problem *p) {
    return (int64_t)p->device->shared_bytes - SPARE_BYTES;
}

static int greatest_factor(int64_t number, int limit) {
    while (number % limit)
        limit--;
    return limit;
}

// The elements of a cell share the work on their index.
static tally_plan choose_cells(const indexed_problem *p, int most_lanes) {
    tally_plan plan = {.p = p, .outer = p->outer, .inner = p->inner, .parts = 1};
    plan.key = (tally_key){p->index, p->update, .own_indices = indexed_has_own_indices(p)};
    most_lanes = plan.key.own_indices ? 1 : most_lanes;
    int in_row = greatest_factor(p->inner, most_lanes);
    int lanes = in_row > 1 ? in_row : greatest_factor(p->outer, most_lanes);
    plan.key.lanes = (uint16_t)lanes;
    plan.key.across = lanes > in_row;
    *(plan.key.across ? &plan.outer : &plan.inner) /= lanes;
    return plan;
}

static void cut_lines(tally_plan *plan, int64_t group, int64_t stride) {
    plan->group = group;
    plan->stride = stride;
    plan->lines = ops_divide_up(plan->outer, group) * stride;
    plan->entries = group * plan->p->count * (plan->inner / stride);
    plan->cells = group * plan->p->extent * (plan->inner / stride);
    plan->key.whole_rows = plan->inner > stride;
    plan->key.grouped = group > 1;
}

// The cells that are dealt as one.
static int64_t dealt_width(const tally_plan *plan) {
    return tally_deals_positions(&plan->key) ? plan->inner : 1;
}

static int64_t dealt_count(const tally_plan *plan) {
    return plan->entries / dealt_width(plan);
}

// The words of an entry in the deal, at most.
static int64_t dealt_words(const tally_plan *plan) {
    return dealt_width(plan) > 1 ? 1 : ops_power_above(plan->key.lanes);
}

// A bucket's size is a multiple of this: whole rows, or enough to start on a sector.
static int64_t grain_of(const tally_plan *plan) {
    return dealt_width(plan) > 1 ? dealt_width(plan) : OPS_SECTOR_BYTES / (int64_t)sizeof(float);
}

static void cut_buckets(tally_plan *plan, int64_t buckets) {
    plan->bucket_size =
        ops_round_up(ops_divide_up(ops_max(plan->cells, 1), buckets), grain_of(plan));
    plan->buckets = ops_divide_up(ops_max(plan->cells, 1), plan->bucket_size);
}

static int64_t fewest_buckets(const tally_plan *plan, int64_t bytes) {
    int64_t grains = bytes / tally_cell_bytes(&plan->key) / grain_of(plan);
    return ops_divide_up(ops_max(plan->cells, 1), ops_max(grains, 1) * grain_of(plan));
}

static int64_t block_bytes(const tally_plan *plan) {
    return plan->bucket_size * tally_cell_bytes(&plan->key) + plan->tiles * PILE_BYTES +
           SPARE_BYTES;
}

// A core runs as many threads as a block can have. Each costs some work however little it is given.
static void choose_threads(tally_plan *plan) {
    const indexed_problem *p = plan->p;
    tally_key *key = &plan->key;
    int64_t blocks = ops_min((int64_t)p->device->shared_bytes / block_bytes(plan),
                             plan->lines * plan->buckets * plan->parts / p->device->cores);
    int64_t entries = plan->entries / (key->dealt ? plan->buckets : plan->parts);
    int64_t threads =
        ops_min(WF_MAX_THREADS / ops_power_below(blocks),
                ops_power_below(ops_max(entries, plan->bucket_size) * key->lanes / 2));
    key->threads = (int)ops_max(threads, FEWEST_THREADS);

    // A long batch is slow to compile, and its conditions would not fit the scalar registers of
    // wide warps.
    bool bunched = key->dealt ? key->lanes * dealt_width(plan) == 1 : tally_takes_bunches(p);
    bool is_short = p->index.warp > 32 || (key->dealt && bunched);
    int64_t most = TALLY_BUNCH * (is_short ? 1 : 2) / ops_power_above(key->lanes);
    int64_t each = ops_power_above(ops_divide_up(entries, key->threads));
    key->bunch = bunched ? TALLY_BUNCH : 1;
    key->batch = (uint16_t)ops_max(ops_min(each, most), key->bunch);
}

// One block must merge all parts. A short line with many cells is sooner read whole by the
// blocks of smaller buckets.
static int64_t choose_parts(const tally_plan *plan) {
    int64_t cores = plan->p->device->cores, blocks = plan->lines * plan->buckets;
    bool is_short = plan->entries <= TALLY_SHORT_LINE;
    if (is_short && plan->entries < 4 * ops_max(plan->bucket_size, SHORTEST_SHARE))
        return 1;
    int64_t rounds = blocks > cores / 4 && !is_short ? 4 : 1; // so that the last wastes little
    int64_t merged =
        ops_max(FEW_MERGED / plan->key.lanes, plan->entries * ops_min(plan->lines, 4) / 8);
    int64_t parts = ops_min(rounds * cores / blocks, plan->entries / SHORTEST_SHARE);
    return ops_max(ops_min(parts, merged / plan->bucket_size), 1);
}

bool tally_plan_picking(const indexed_problem *p, tally_plan *plan) {
    int64_t cores = p->device->cores;
    bool by_columns = p->outer * p->inner <= 2 * cores && p->count <= TALLY_SHORT_LINE;
    bool compiles_slowly = tally_takes_bunches(p) && word_is_float(&p->update);
    *plan = choose_cells(p, by_columns ? 1 : TALLY_MOST_LANES / (compiles_slowly ? 2 : 1));
    int64_t longer = ops_max(p->count, p->extent) * plan->inner * plan->key.lanes;
    if (by_columns)
        cut_lines(plan, 1, plan->inner);
    else
        cut_lines(plan, ops_max(ops_min(GROUP_SIZE / longer, plan->outer / cores), 1), 1);
    cut_buckets(plan, fewest_buckets(plan, shared_room(p)));
    plan->parts = choose_parts(plan);
    if (plan->parts == 1)
        cut_buckets(plan, ops_max(plan->buckets, cores / plan->lines));
    int64_t blocks = plan->lines * plan->buckets * plan->parts;
    plan->most_parts = plan->parts > 1 ? blocks : 0;
    choose_threads(plan);
    return plan->entries <= FIXED_MOST_TERMS;
}

// Long tiles make long piles, and few of them, but each core should have one. Positions come in
// shorter ones, as a hot row can be shared out only by tiles.
static void cut_tiles(tally_plan *plan) {
    const indexed_problem *p = plan->p;
    bool positions = tally_deals_positions(&plan->key);
    int64_t count = dealt_count(plan), words = dealt_words(plan),
            all = (positions ? 1 : plan->lines) * count;
    int64_t wanted =
        ops_max(fewest_buckets(plan, shared_room(p)) * SHORT_PILE, count / MANY_TILES * words);
    int64_t longest = LONGEST_TILE / (words > 2 ? 1 : 2);
    int64_t tile = ops_min(ops_max(ops_power_above(wanted), USUAL_TILE), longest) / words;
    tile = ops_min(tile, ops_power_below(shared_room(p) / (int64_t)ops_bytes(WF_U32, words + 1)));
    tile = ops_min(tile, ops_power_above(ops_divide_up(all, p->device->cores)));
    tile = ops_min(ops_max(tile, positions ? 1 : SHORTEST_SHARE), ops_power_below(count));
    plan->tile = ops_max(tile, FEWEST_THREADS);
    plan->tiles = ops_divide_up(count, plan->tile);
}

// The buckets make whole rounds of blocks. Where there are several rounds, two blocks share a core
// if the piles stay long, so that one can use the memory bus while the other sums.
static void cut_dealt_buckets(tally_plan *plan) {
    const wf_device_info *device = plan->p->device;
    int64_t taken = SPARE_BYTES + plan->tiles * PILE_BYTES,
            half = (int64_t)device->shared_bytes / 2;
    int64_t halved = fewest_buckets(plan, half - taken);
    bool shares = halved * plan->lines > (int64_t)device->cores * (dealt_width(plan) > 1 ? 2 : 1) &&
                  taken < half / 4 &&
                  plan->tile * dealt_width(plan) * plan->key.lanes / halved >= SHORT_PILE / 2;
    int64_t buckets = shares ? halved : fewest_buckets(plan, 2 * half - taken);
    int64_t round = (int64_t)device->cores * (shares ? 2 : 1);
    cut_buckets(plan, ops_round_up(buckets * plan->lines, round) / plan->lines);
}

static void plan_crowds(tally_plan *plan) {
    int64_t cores = plan->p->device->cores, count = dealt_count(plan);
    int64_t mean = ops_divide_up(count, plan->buckets);
    // Parts beyond the buckets need blocks of their own, whose start would show in a short launch.
    int64_t parts = cores * PARTS_PER_CORE;
    if (indexed_has_few_values(plan->p))
        parts = ops_min(parts, ops_max(plan->lines * plan->buckets, cores));
    plan->quota = ops_max(ops_divide_up(plan->lines * count, parts),
                          ops_max(plan->tile, plan->bucket_size / dealt_width(plan)));
    plan->crowd = ops_max(mean + mean / 2, 2 * plan->quota);
    if (count > plan->crowd && plan->entries * plan->key.lanes > FEW_VALUES)
        plan->most_parts = count / plan->quota * plan->lines;
    else
        plan->crowd = count;
}

bool tally_plan_dealing(const indexed_problem *p, tally_plan *plan) {
    *plan = choose_cells(p, TALLY_MOST_LANES);
    plan->key.dealt = true;
    cut_lines(plan, 1, 1);
    cut_tiles(plan);
    cut_dealt_buckets(plan);
    plan_crowds(plan);
    choose_threads(plan);
    int64_t count = dealt_count(plan);
    size_t deal_bytes = ops_bytes(WF_U32, plan->buckets + plan->tile * dealt_words(plan)) +
                        ops_bytes(WF_U16, plan->tile);
    return count >= plan->tile && count <= FIXED_MOST_TERMS && plan->buckets < INT16_MAX &&
           plan->tiles * PILE_BYTES <= shared_room(p) / 2 &&
           (int64_t)deal_bytes <= shared_room(p) &&
           block_bytes(plan) <= (int64_t)p->device->shared_bytes;
}
