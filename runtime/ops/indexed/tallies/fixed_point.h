// Sums of f32 in shared memory that no order of the terms can change. The terms are gone through
// twice: once to find each sum's largest, and once to add them as integers, in units as far below
// that as their number leaves room for. A GPU has instructions for those atomics.
#ifndef OPS_FIXED_POINT_H
#define OPS_FIXED_POINT_H

#include "runtime/ops/common.h"

enum {
    FIXED_SPARE_CELLS = 64,           // after the others, one for each thread of a warp
    FIXED_MOST_TERMS = (1 << 26) - 1, // which leaves the largest 27 bits
    FIXED_ROUNDS = 2,
    FIXED_MOST_BATCH = 16,
    FIXED_BANKS = 32, // the sums of a cell are this far apart, so that cells spread over all banks
};

// Cells of a few sums each. A slot is the place of a cell's first.
typedef struct fixed_sums {
    int lanes;
    wf_value scales, digits; // a word of each for a sum, all 0 at first
    wf_value bits;           // that a term may have
} fixed_sums;

// The length of the scales and of the digits.
static inline int64_t fixed_room(int64_t cells, int lanes) {
    return (ops_round_up(cells, FIXED_BANKS) + FIXED_SPARE_CELLS) * lanes;
}

wf_value fixed_slot(const fixed_sums *sums, wf_value cell);
// Where this thread may add what counts for nothing, without waiting for another.
wf_value fixed_spare_slot(const fixed_sums *sums);

// Says how many terms a sum has at most.
void fixed_expect(fixed_sums *sums, wf_value terms);

// Within each group of so many, neighbours for the same sum share their atomics. A term of -0.0
// changes nothing.
typedef struct fixed_terms {
    int count, group;
    wf_value slot[FIXED_MOST_BATCH], value[FIXED_MOST_BATCH];
} fixed_terms;

// Give it all terms in round 0, and after a barrier all of them again in round 1.
void fixed_take(const fixed_sums *sums, const fixed_terms *terms, wf_value round);

// The sum at one place; -0.0 for a sum of no terms.
wf_value fixed_total(const fixed_sums *sums, wf_value place);

#endif
