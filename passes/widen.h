// Running several turns of a region at once, as the lanes of vectors. The region is a loop's body,
// or a kernel's, whose turns are its work items.
#ifndef PASSES_WIDEN_H
#define PASSES_WIDEN_H

#include "passes/pass.h"

// How a value differs from lane to lane. A control op has the shape of what steers it.
typedef enum shape {
    UNIFORM,
    RAMP, // lane 0's value, plus the lane
    VARYING,
    SERIAL, // needs what the turn before it carried, so it is computed turn by turn
} shape;

typedef struct lane_facts {
    shape shape;
    bool late;       // cannot be computed ahead of the region
    bool assumed;    // a comparison that is uniform only because the lanes are tested to agree
    ir_value scalar; // of a uniform value, or a ramp's lane 0
    ir_value vector; // of a varying one
} lane_facts;

typedef struct widening {
    pass *p;
    ir_value region;
    int lanes;
    lane_facts *facts; // for each value of `from`; all zero outside the region
    ir_value base;     // the turn in lane 0
} widening;

// shapes.c

// Fills in the shapes of the region's values.
void find_shapes(widening *w);
// Whether a value is the number of the turn.
bool is_turn(const widening *w, ir_value v);
// Whether a load or store goes to neighbouring elements, and whether it can be one wide access.
bool is_contiguous(const widening *w, ir_value access);
bool can_be_wide(const widening *w, ir_value access);
// Whether an if holds only pure ops, so that all lanes can run both arms.
bool is_pure_choice(const ir_kernel *k, ir_value control);

// widen.c

// Emits the turns from `first` up to base + count. If they fill the lanes and pass the region's
// tests they run as vectors, and otherwise one by one. A loop's parameters must be mapped to its
// carried values; the returned if gives their next values.
ir_value widen(widening *w, ir_value first, ir_value count);

#endif
