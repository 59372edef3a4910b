// What the planner of reductions tells their kernel.
//
// Each output has a team of threads in a block. Its members take turns at the steps of the
// reduction, a step being one load, and then merge their states. Where that leaves the device idle,
// the steps are cut into parts with a block for each, and the block that ends last merges the
// parts.
#ifndef OPS_REDUCE_PLAN_H
#define OPS_REDUCE_PLAN_H

#include "runtime/ops/axes.h"
#include "runtime/ops/reduce/reduce.h"

enum { REDUCE_BATCH = 4 }; // loads that a thread has in flight

typedef struct reduce_key {
    const ops_reducer *reducer;
    wf_type input, accumulator, output;
    int kept_rank, reduced_rank;
    int threads; // of a block
    int lanes;   // elements in a load
    bool across; // neighbouring lanes and threads have different outputs, not different steps
    bool ragged; // rows may start and end in the middle of a vector
    bool teams;  // a team can have more than one member
    bool split;  // there is more than one part
} reduce_key;

typedef struct reduce_plan {
    reduce_key key;
    ops_axes kept, reduced; // the axis that the lanes lie on counts vectors
    int64_t count;          // elements for each result
    int64_t team;           // a power of two
    int64_t parts, part_steps;
} reduce_plan;

// Blocks for each part.
static inline int64_t reduce_tiles(const reduce_plan *plan) {
    return ops_divide_up(ops_axes_count(&plan->kept), plan->key.threads / plan->team);
}

wf_status ops_launch_reduction(wf_stream *stream, const reduce_plan *plan, const wf_tensor *out,
                               const wf_tensor *x);

#endif
