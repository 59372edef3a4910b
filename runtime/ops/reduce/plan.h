// What the planner of reductions tells their kernel.
//
// Each output has a team of threads in a block. Its members take turns at the steps of the
// reduction, and then merge their states. A block's threads are numbered as [outer, member, side]:
// those side by side have neighbouring outputs. Where that leaves the device idle, the steps are
// cut into parts with a block for each, and the block that ends last merges the parts.
#ifndef OPS_REDUCE_PLAN_H
#define OPS_REDUCE_PLAN_H

#include "runtime/ops/axes.h"
#include "runtime/ops/reduce/reduce.h"

typedef enum reduce_strategy {
    ALONG,  // a step's lanes are neighbours in one reduction
    RAGGED, // the same, where its one row may start and end inside a vector
    ACROSS, // a step's lanes belong to neighbouring outputs
    STAGED, // reductions too small to read well: the block first copies many to shared memory
} reduce_strategy;

enum { REDUCE_MOST_BATCH = 16, REDUCE_STAGED_BATCH = 4 };

typedef struct reduce_key {
    const wf_reducer *reducer;
    ops_builder before, after;
    wf_type input, element, outputs[2];
    reduce_strategy strategy;
    int kept_rank, reduced_rank;
    int threads; // of a block
    int lanes;   // elements in a step
    int batch;   // steps that a thread has in flight
    int blocks_per_core;
    uint16_t aligned; // so a step is one load
    uint16_t is_gpu;
} reduce_key;

typedef struct reduce_plan {
    reduce_key key;
    ops_axes kept, reduced; // the axis that the lanes lie on counts steps
    int64_t count;          // elements for each result
    int64_t last_column;    // across: where the last step of the innermost kept axis starts
    int64_t side, team;     // unless across, 1 and a power of two
    int64_t tile;           // outputs, or vectors of them, for each block
    int64_t parts, part_steps;
    int64_t slab, slab_outputs; // staged: the elements that so many outputs have to themselves
} reduce_plan;

static inline int64_t reduce_tiles(const reduce_plan *plan) {
    return ops_divide_up(ops_axes_count(&plan->kept), plan->tile);
}

// `tensors` are the first output, x, and any second output, which has the strides of the first.
wf_status ops_launch_reduction(wf_stream *stream, const reduce_plan *plan, const wf_reduction *how,
                               const wf_tensor *const *tensors);
// Chooses all but the key's functions and types.
void ops_plan_reduction(reduce_plan *plan, const wf_device_info *device);

#endif
