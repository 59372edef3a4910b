// Sums of f32 in shared memory that no order of the terms can change. The terms are gone through
// twice: once to find each sum's largest, and once to add them as integers, in units as far below
// that as their number leaves room for. A GPU has instructions for those atomics.
#ifndef OPS_FIXED_POINT_H
#define OPS_FIXED_POINT_H

#include "runtime/ops/common.h"

enum {
    FIXED_BYTES = 8,                  // of a sum
    FIXED_SPARE_SLOTS = 64,           // after the sums, one for each lane
    FIXED_MOST_TERMS = (1 << 26) - 1, // which leaves the largest 27 bits
    FIXED_ROUNDS = 2,
    FIXED_GROUP = 4,
    FIXED_MOST_BATCH = 16,
};

typedef struct fixed_sums {
    wf_value scales, digits; // a word of each for a sum, all 0 at first
    wf_value bits;           // that a term may have
} fixed_sums;

// Says how many terms the block has at most.
void fixed_expect(fixed_sums *sums, wf_value terms);

// Within each FIXED_GROUP of these, neighbours for the same sum share one atomic. A value of -0.0
// changes nothing, so it stands in for a missing term.
typedef struct fixed_terms {
    int count;
    wf_value slot[FIXED_MOST_BATCH], value[FIXED_MOST_BATCH];
} fixed_terms;

// Give it all terms in round 0, and after a barrier all of them again in round 1.
void fixed_take(const fixed_sums *sums, const fixed_terms *terms, wf_value round);

// -0.0 for a sum of no terms.
wf_value fixed_total(const fixed_sums *sums, wf_value slot);

// Where this lane may add what counts for nothing, without waiting for another.
static inline wf_value fixed_spare_slot(const fixed_sums *sums) {
    return wf_sub(wf_sub(wf_len(sums->digits), 1), wf_lane_id(wf_kernel_of(sums->digits)));
}

static inline wf_value fixed_is_term(wf_value value) {
    return wf_ne(wf_bitcast(value, WF_I32), INT32_MIN);
}

#endif
