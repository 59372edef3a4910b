// Sums of floats in narrow rows. x is taken as lines that share no updates, and a line as buckets
// that fit in shared memory. An entry is one value, with the element of its line that it goes to.
#ifndef OPS_TALLIES_H
#define OPS_TALLIES_H

#include "runtime/ops/indexed/indexed.h"
#include "runtime/ops/indexed/tallies/fixed_point.h"

enum { TALLY_GRAIN = 64 }; // a bucket's size is a multiple of this

typedef struct tally_key {
    index_key index;
    update_key update;
    uint16_t threads;
    uint8_t lanes, batch; // a thread has a batch of entries in flight, in vectors of so many
    bool own_indices;     // each value has one
    bool whole_rows;      // a line has all columns, and they are more than one
    bool grouped;         // it has several outer coordinates
    bool dealt;           // its entries are sorted by bucket first
} tally_key;

typedef struct tally_plan {
    const indexed_problem *p;
    tally_key key;
    int64_t group, stride;            // a line's outer coordinates, and its step in memory
    int64_t lines, entries, elements; // the last two in a line
    int64_t buckets, bucket_size;
    int64_t parts;        // of a bucket whose entries are picked, each with a block
    int64_t tile, tiles;  // of a line's entries, if they are dealt
    int64_t crowd, quota; // a bucket with over `crowd` entries gets a part for every `quota`
    int64_t most_parts;   // of all buckets that have several
} tally_plan;

// False if the problem passes some limit.
bool tally_plan_for(const indexed_problem *p, tally_plan *plan);

// entries.c: reading a line

typedef struct tally_line {
    wf_kernel *k;
    const tally_key *key;
    index_reader reader;
    wf_value values, outer, inner, group, stride, buckets, bucket_size;
    // Once the line is chosen
    wf_value entries, elements, in_values, in_x;
} tally_line;

// Starts a kernel with the parameters that TALLY_ARGUMENTS fills.
tally_line tally_declare(const char *name, const tally_key *key);
#define TALLY_ARGUMENTS(plan)                                                                    \
    INDEX_ARGUMENTS((plan)->p), ops_memory((plan)->p->rows), (plan)->p->outer, (plan)->p->inner, \
        (plan)->group, (plan)->stride, (plan)->buckets, (plan)->bucket_size

void tally_choose_line(tally_line *line, wf_value number);
// In x or in the values: so many steps along the line.
wf_value tally_place(const tally_line *line, wf_value origin, wf_value steps);
// The elements of a batch of entries, in vectors that start at first, first + step, ... An entry
// past the end, or with a bad index, gets the line's number of elements.
void tally_read_elements(const tally_line *line, wf_value first, int step, wf_value *elements);
// The vector of values that starts at an entry, or else the last.
wf_value tally_read_values(const tally_line *line, wf_value entry);

// deal.c: sorting each tile of a line's entries into a pile for each bucket

typedef struct tally_dealt {
    wf_argument slots, values; // [line, tile, entry]; a slot is an element within its bucket
    wf_argument starts;        // [line, tile, bucket + 1]
    wf_argument part_count;    // one word, which the deal clears
} tally_dealt;

// Values wait as they are if they have 16 bits, and otherwise as f32.
static inline wf_type tally_pile_type(const update_key *update) {
    return wf_type_size(update->values_type) == 2 ? update->values_type : WF_F32;
}

size_t tally_pile_bytes(const tally_plan *plan);
wf_status tally_deal(const tally_plan *plan, char **memory, tally_dealt *piles);

// kernel.c: a block's work on one bucket

typedef struct tally_piles {
    wf_value all_slots, all_values, starts, part_count, listed, tile, tiles, crowd, quota;
    wf_value helps;          // this launch takes the listed parts of crowded buckets
    wf_value count, vectors; // of this block's piles, and in them
    wf_value ends, ranges;   // for each: the vectors up to its last, and its entries in its tile
    wf_value signposts, spacing; // the pile of each vector whose number is a multiple of 2^spacing
} tally_piles;

typedef struct tally {
    tally_line l;
    fixed_sums sums;
    wf_value x, partials, tickets;
    wf_value number;                  // of the bucket, through all lines
    wf_value part, parts, first_part; // the last among those of all buckets
    wf_value line, bucket, first_element, size;
    tally_piles piles;
} tally;

// piles.c: the same, if the entries are dealt

void tally_declare_piles(tally *t);
// These two end a block that has nothing to do. A barrier must follow the second.
void tally_take_listed_part(const tally *t, wf_var job);
void tally_find_piles(tally *t);
void tally_collect(const tally *t, wf_value round);

#endif
