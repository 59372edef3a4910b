// The references of reductions. They read the input once, on all cores, in tiles that stay in the
// cache whichever axes are reduced. The input is a benchmark's: finite, and of moderate size.
#ifndef TOOLS_TALLY_H
#define TOOLS_TALLY_H

#include "ops/reference.h"

// What is known of some of one result's terms.
typedef union tally {
    expectation sum;
    struct {
        double real;
        uint64_t wrapped;
    } product;
    struct {
        double highest, lowest;
        int64_t position; // of the first highest
    } extremes;
} tally;

typedef struct tallying {
    enum { TALLY_SUM, TALLY_PRODUCT, TALLY_EXTREMES } what;
    double (*term)(double element); // NULL for the element itself
    expectation (*result)(tally all, const struct tallying *how);

    const wf_tensor *x;
    unsigned reduced; // a bit for each axis
    double count, correction;
} tallying;

// Reports the first element that differs.
bool agrees_with_tallies(const wf_tensor *output, const tallying *how);

#endif
