// How to cut a problem into lines, buckets and parts, and whether that suits it.
#include "runtime/ops/indexed/tallies/tallies.h"

enum {
    SPARE_BYTES = 4096, // of shared memory, for a block's small arrays
    FEWEST_THREADS = 256,
    MOST_ROWS_PER_INDEX = 8, // or going through the sums would be most of the work
    GROUP_SIZE = 4096,       // entries or elements, up to which short lines are taken together
    SHORT_LINE = 1 << 14,    // entries that a block picks from while a deal would be launched
    FEW_MERGED = 1 << 15,    // sums that it merges in that time
    // For a deal
    MOST_ELEMENTS = 1 << 28, // of a line, for ops_divide
    SMALLEST_TILE = 1024,
    USUAL_TILE = 8192,
    SHORT_PILE = 16,       // entries, under which tiles are made longer
    BYTES_PER_ENTRY = 12,  // of a tile, with room to count its buckets
    PILE_BYTES = 8,        // that a bucket's block keeps for each tile
    FEW_ENTRIES = 1 << 17, // that one block can afford to sum
    PARTS_PER_CORE = 6,
};

static int64_t shared_room(const indexed_problem *p) {
    return (int64_t)p->device->shared_bytes - SPARE_BYTES;
}

static bool takes_vectors(const indexed_problem *p) {
    return p->inner == 1 && p->count % FIXED_GROUP == 0;
}

static void cut_lines(tally_plan *plan, int64_t group, int64_t stride) {
    const indexed_problem *p = plan->p;
    plan->group = group;
    plan->stride = stride;
    plan->lines = ops_divide_up(p->outer, group) * stride;
    plan->entries = group * p->count * (p->inner / stride);
    plan->elements = group * p->extent * (p->inner / stride);
    plan->key.whole_rows = p->inner > stride;
    plan->key.grouped = group > 1;
}

static void cut_buckets(tally_plan *plan, int64_t buckets) {
    plan->bucket_size =
        ops_round_up(ops_divide_up(ops_max(plan->elements, 1), buckets), TALLY_GRAIN);
    plan->buckets = ops_divide_up(ops_max(plan->elements, 1), plan->bucket_size);
}

static int64_t fewest_buckets(const tally_plan *plan, int64_t bytes) {
    int64_t size = bytes / FIXED_BYTES / TALLY_GRAIN * TALLY_GRAIN;
    return ops_divide_up(ops_max(plan->elements, 1), ops_max(size, TALLY_GRAIN));
}

// A core runs as many threads as a block can have. Each costs some work however little it is given.
static void choose_threads(tally_plan *plan) {
    const indexed_problem *p = plan->p;
    int64_t bytes = plan->bucket_size * FIXED_BYTES + plan->tiles * PILE_BYTES + SPARE_BYTES;
    int64_t blocks = ops_min((int64_t)p->device->shared_bytes / bytes,
                             plan->lines * plan->buckets * plan->parts / p->device->cores);
    int64_t entries = plan->entries / (plan->key.dealt ? plan->buckets : plan->parts);
    int64_t threads = ops_min(WF_MAX_THREADS / ops_power_below(blocks),
                              ops_power_below(ops_max(entries, plan->bucket_size) / 2));
    plan->key.threads = (uint16_t)ops_max(threads, FEWEST_THREADS);
}

// One block must merge all parts. A short line with many elements is sooner read whole by the
// blocks of smaller buckets.
static int64_t choose_parts(const tally_plan *plan) {
    int64_t cores = plan->p->device->cores, blocks = plan->lines * plan->buckets;
    bool is_short = plan->entries <= SHORT_LINE;
    if (is_short && plan->entries < 4 * ops_max(plan->bucket_size, SMALLEST_TILE))
        return 1;
    int64_t rounds = blocks > cores / 4 && !is_short ? 4 : 1; // so that the last wastes little
    int64_t merged = ops_max(FEW_MERGED, plan->entries * ops_min(plan->lines, 4) / 8);
    int64_t parts = ops_min(rounds * cores / blocks, plan->entries / SMALLEST_TILE);
    return ops_max(ops_min(parts, merged / plan->bucket_size), 1);
}

// False if a deal is the shorter way.
static bool plan_picking(tally_plan *plan) {
    const indexed_problem *p = plan->p;
    int64_t cores = p->device->cores, share = plan->lines * plan->entries / cores;
    cut_buckets(plan, fewest_buckets(plan, shared_room(p)));
    plan->parts = choose_parts(plan);
    if (plan->parts == 1)
        cut_buckets(plan, ops_max(plan->buckets, cores / plan->lines));
    int64_t blocks = plan->lines * plan->buckets * plan->parts;
    plan->most_parts = plan->parts > 1 ? blocks : 0;
    if (takes_vectors(p)) {
        plan->key.lanes = FIXED_GROUP;
        // The conditions of a longer batch would not fit the scalar registers of wide warps.
        plan->key.batch = share > SHORT_LINE && p->index.warp <= 32 ? 2 * FIXED_GROUP : FIXED_GROUP;
    }
    return ops_divide_up(blocks, cores) * (plan->entries / plan->parts) <=
           SHORT_LINE + share * 5 / 2;
}

static int64_t choose_tile(const tally_plan *plan) {
    const indexed_problem *p = plan->p;
    int64_t buckets = fewest_buckets(plan, shared_room(p));
    int64_t tile = buckets * SHORT_PILE > USUAL_TILE ? 2 * USUAL_TILE : USUAL_TILE;
    tile = ops_min(ops_min(tile, plan->entries), plan->lines * plan->entries / p->device->cores);
    return ops_max(ops_power_below(ops_min(tile, shared_room(p) / BYTES_PER_ENTRY)), SMALLEST_TILE);
}

// The buckets make whole rounds of blocks.
static bool plan_dealing(tally_plan *plan) {
    const indexed_problem *p = plan->p;
    cut_lines(plan, 1, 1);
    int64_t cores = p->device->cores, all = plan->lines * plan->entries;
    plan->key.dealt = true;
    plan->tile = choose_tile(plan);
    plan->tiles = ops_divide_up(plan->entries, plan->tile);
    int64_t buckets = fewest_buckets(plan, shared_room(p) - plan->tiles * PILE_BYTES);
    cut_buckets(plan, ops_round_up(buckets * plan->lines, cores) / plan->lines);

    int64_t mean = ops_divide_up(plan->entries, plan->buckets);
    plan->quota =
        ops_max(ops_divide_up(all, cores * PARTS_PER_CORE), ops_max(plan->tile, plan->bucket_size));
    plan->crowd = ops_max(ops_max(all / cores / 2, mean + mean / 2), 2 * plan->quota);
    if (plan->entries > ops_max(plan->crowd, FEW_ENTRIES))
        plan->most_parts = all / plan->quota;
    else
        plan->crowd = plan->entries;
    size_t deal_bytes =
        ops_bytes(WF_U32, plan->buckets + plan->tile) + ops_bytes(WF_U16, plan->tile);
    return plan->entries >= plan->tile && plan->tiles * PILE_BYTES <= shared_room(p) / 2 &&
           (int64_t)deal_bytes <= shared_room(p) && plan->buckets < INT16_MAX &&
           plan->elements < MOST_ELEMENTS;
}

bool tally_plan_for(const indexed_problem *p, tally_plan *plan) {
    const tally_plan empty = {p,
                              {p->index, p->update, .lanes = 1, .batch = FIXED_GROUP,
                               .own_indices = indexed_has_own_indices(p)},
                              .parts = 1};
    int64_t cores = p->device->cores, longer = ops_max(p->count, p->extent) * p->inner;
    *plan = empty;
    if (p->outer * p->inner <= 2 * cores && p->count <= SHORT_LINE)
        cut_lines(plan, 1, p->inner);
    else
        cut_lines(plan, ops_max(ops_min(GROUP_SIZE / longer, p->outer / cores), 1), 1);
    if (!plan_picking(plan)) {
        *plan = empty;
        if (!plan_dealing(plan))
            return false;
    }
    choose_threads(plan);
    return plan->entries <= FIXED_MOST_TERMS;
}

// Tallies take each element of a row by itself, and a sort takes whole rows. In units of what an
// entry costs if it is picked:
static bool beats_a_sort(const tally_plan *plan) {
    enum { DEALT_ENTRY = 3, SORTED_INDEX = 16, SORTED_ROW = 5, SORT_LAUNCHES = 10000000 };
    const indexed_problem *p = plan->p;
    if (plan->key.own_indices || p->inner <= (plan->key.dealt ? 1 : SORTED_ROW))
        return true;
    if (!plan->key.dealt) // then owners are the other way, and only hot rows slow them
        return plan->parts > 1 && plan->stride > 1;
    return p->outer * (DEALT_ENTRY * p->inner - SORTED_ROW) <=
               SORTED_INDEX + SORT_LAUNCHES / p->count &&
           !indexed_suits_owners(p);
}

// Small bins are faster on long lines, since they read the indices only once. Tallies make up for
// that only where many lines share the indices, and they come as vectors.
static bool leaves_to_bins(const indexed_problem *p) {
    enum { SMALL_BINS = 1536, LONG_LINE = 256, FEW_LINES = 4, NARROW_ROW = 4 };
    bool shares = !indexed_has_own_indices(p) && p->outer > FEW_LINES && takes_vectors(p);
    return indexed_suits_bins(p) && p->extent <= SMALL_BINS && p->count >= LONG_LINE &&
           p->inner <= NARROW_ROW && !shares &&
           wf_tensor_count(p->rows) / p->device->cores > SHORT_LINE;
}

bool indexed_suits_tallies(const indexed_problem *p) {
    tally_plan plan;
    return p->device->is_gpu && indexed_kind(&p->update) == WF_UPDATE_ADD &&
           indexed_accumulator(&p->update) == WF_F32 &&
           p->extent / MOST_ROWS_PER_INDEX <= p->count && !leaves_to_bins(p) &&
           tally_plan_for(p, &plan) && beats_a_sort(&plan);
}
