// Updates of narrow rows, by atomics in shared memory. x is taken as lines that share no updates,
// and a line as buckets that fit there. A cell is a few elements that always get their updates
// together, and an entry is the values for one cell.
#ifndef OPS_TALLIES_H
#define OPS_TALLIES_H

#include "runtime/ops/indexed/tallies/fixed_point.h"
#include "runtime/ops/indexed/tallies/words.h"

enum {
    TALLY_MOST_LANES = 4,
    TALLY_BUNCH = 4,
    TALLY_SHORT_LINE = 1 << 14, // entries that a block picks from while a deal would be launched
};

// A deal with a long batch would be slow to compile with both its tasks, so they get a launch each.
typedef enum tally_task { TALLY_BOTH, TALLY_SUM_IF_SORTED, TALLY_DEAL_IF_NOT } tally_task;

typedef struct tally_key {
    index_key index;
    update_key update;
    int threads;
    uint16_t lanes;        // the elements of a cell
    uint16_t batch, bunch; // the entries that a thread has in flight, and loads at once
    bool across;           // a cell's elements lie in equal shares of the outer axis, not in a row
    bool own_indices;      // each value has one
    bool whole_rows;       // a line has all columns, and they are more than one
    bool grouped;          // it has several outer coordinates
    bool dealt;            // its entries are sorted by bucket first
    uint8_t task;          // of a deal
} tally_key;

// A row of several cells is dealt once for all lines, as its position among the indices.
static inline bool tally_deals_positions(const tally_key *key) {
    return key->dealt && key->whole_rows && !key->own_indices;
}

static inline bool tally_looks_for_order(const tally_key *key) {
    return key->dealt && !key->whole_rows && !key->own_indices;
}

// In shared memory. Only fixed point has scales.
static inline int64_t tally_cell_bytes(const tally_key *key) {
    return (int64_t)ops_bytes(WF_U32, key->lanes) * (word_is_float(&key->update) ? 2 : 1);
}

typedef struct tally_plan {
    const indexed_problem *p;
    tally_key key;
    int64_t outer, inner;          // in cells
    int64_t group, stride;         // a line's outer coordinates, and its step in memory
    int64_t lines, entries, cells; // the last two in a line
    int64_t buckets, bucket_size;
    int64_t parts;        // of a bucket whose entries are picked, each with a block
    int64_t tile, tiles;  // of a line's entries, if they are dealt
    int64_t crowd, quota; // a bucket with over `crowd` entries gets a part for every `quota`
    int64_t most_parts;   // of all buckets that have several
} tally_plan;

static inline bool tally_takes_bunches(const indexed_problem *p) {
    return p->inner == 1 && p->count % TALLY_BUNCH == 0;
}

// False if the problem passes some limit.
bool tally_plan_picking(const indexed_problem *p, tally_plan *plan);
bool tally_plan_dealing(const indexed_problem *p, tally_plan *plan);
// The better of those; false too if tallies cannot take the problem or another strategy is faster.
bool tally_plan_if_best(const indexed_problem *p, tally_plan *plan);
wf_status tally_run(const tally_plan *plan);

// entries.c: reading a line

typedef struct tally_line {
    wf_kernel *k;
    const tally_key *key;
    index_reader reader;
    wf_value values, outer, inner, group, stride, buckets, bucket_size;
    // Once the line is chosen
    wf_value entries, cells, in_values, in_x;
} tally_line;

// Starts a kernel with the parameters that TALLY_ARGUMENTS fills.
tally_line tally_declare(const char *name, const tally_key *key);
#define TALLY_ARGUMENTS(plan)                                                              \
    INDEX_ARGUMENTS((plan)->p), ops_memory((plan)->p->rows), (plan)->outer, (plan)->inner, \
        (plan)->group, (plan)->stride, (plan)->buckets, (plan)->bucket_size

void tally_choose_line(tally_line *line, wf_value number);
// In x or in the values: so many cells along the line.
wf_value tally_place(const tally_line *line, wf_value origin, wf_value steps);
// The cell at a place, and those that follow it in a bunch, as one vector.
wf_value tally_load(const tally_key *key, wf_value buffer, wf_value place, int bunch);
wf_value tally_load_if(wf_value wanted, const tally_key *key, wf_value buffer, wf_value place);
void tally_store(const tally_key *key, wf_value buffer, wf_value place, wf_value cell);
// The cells of a batch of entries, in bunches that start a warp's worth apart. An entry past the
// end, or with a bad index, gets the line's number of cells.
void tally_read_cells(const tally_line *line, wf_value first, wf_value *cells);
// The bunch of values that starts at an entry, or else the last.
wf_value tally_read_values(const tally_line *line, wf_value entry);

// order.c and sorted.c: the short way, for indices that are in order

typedef struct tally_sorted {
    wf_value progress, verdict;
    wf_value rows, totals, stretches; // two carries for each stretch of each line
} tally_sorted;

// What the next lane has of `own`, or for the last, what the first has of `later`.
static inline wf_value tally_next(wf_value own, wf_value later) {
    wf_value lane = wf_lane_id(wf_kernel_of(own));
    return wf_shuffle(wf_select(wf_eq(lane, 0), later, own), wf_add(lane, 1));
}

tally_sorted tally_declare_sorted(const tally_line *line, wf_access access);
// For all blocks of a deal, which share the indices in so many pieces. They get the same answer,
// and leave it as the verdict.
wf_value tally_is_sorted(const tally_line *line, const tally_sorted *sorted, wf_value pieces);
// For a warp of the deal. `number` counts the stretches of all lines.
void tally_sum_stretch(const tally_line *line, const tally_sorted *sorted, wf_value x,
                       wf_value number, wf_value start);
// For the next launch. It ends the kernel if the indices were sorted.
void tally_finish_if_sorted(const tally_line *line, wf_value x);

// deal.c: sorting each tile of a line's entries into a pile for each bucket. It leaves the slots
// and values as [line, tile, entry], where a slot is a cell within its bucket, and the piles'
// starts as [line, tile, bucket + 1].

// Values wait as they are, unless they have 64 bits or are bools.
static inline wf_type tally_pile_type(const tally_key *key) {
    wf_type type = key->update.values_type;
    if (tally_deals_positions(key))
        return WF_U32;
    if (wf_type_size(type) > sizeof(uint32_t))
        type = wf_type_is_float(key->update.type) ? WF_F32 : key->update.type;
    return type == WF_BOOL ? WF_U8 : type;
}

wf_kernel *tally_build_deal(const void *bytes);

// kernel.c: a block's work on one bucket

typedef struct tally_piles {
    wf_value all_slots, all_values, starts, tile, tiles;
    wf_value count, entries, bunches; // of this block's piles, and in them
    wf_value ends, ranges; // for each: the bunches up to its last, and its entries in its tile
    wf_value signposts, spacing; // the pile of each bunch whose number is a multiple of 2^spacing
} tally_piles;

typedef struct tally_job {
    wf_value line, bucket;
    wf_value part, parts, first_part; // the last among those of all buckets
} tally_job;

typedef struct tally {
    tally_line l;
    fixed_sums sums;
    wf_value x, partials, tickets;
    tally_job job;
    wf_value first_cell, size;
    tally_piles piles;
} tally;

wf_kernel *tally_build(const void *bytes);

// A block whose entries are dealt may have another job.
static inline void tally_leave_job(const tally *t) {
    (t->l.key->dealt ? wf_continue : wf_return)(t->l.k);
}

// apply.c: its end
void tally_apply(const tally *t);

// piles.c: the same, if the entries are dealt

void tally_declare_piles(tally *t);
// A barrier must follow each of these two.
void tally_measure_piles(tally *t);
void tally_place_signposts(tally *t);
// The number of bunches that tally_collect has to take.
wf_value tally_bunch_count(const tally *t);
// The line of the deal that serves one of x.
wf_value tally_dealt_line(const tally *t, wf_value line);
// A batch of the piles' bunches, a warp's worth apart.
void tally_collect(const tally *t, wf_value first, fixed_terms *terms);

// crowds.c: sharing out the buckets that a deal has crowded

typedef struct tally_crowds {
    wf_value totals, crowd, quota, line_parts;
    wf_value helps; // this block may have a part of one
    wf_value found; // in shared memory: its bucket, and the first and number of that one's parts
} tally_crowds;

// Declares its parameters. A barrier must follow.
tally_crowds tally_look_for_crowds(const tally *t);
// The block has none if its `part` is not below its `parts`.
tally_job tally_crowd_job(const tally_crowds *crowds);
// Leaves the totals at 0 again.
void tally_forget_crowds(const tally *t, const tally_crowds *crowds);

#endif
