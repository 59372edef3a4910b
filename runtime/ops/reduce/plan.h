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
    STRIPS, // rows that are no whole vectors: each step copies a strip of several there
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
    uint8_t aligned;    // so a step is one load
    uint8_t has_pieces; // strips: of more than one element
    uint16_t is_gpu;
} reduce_key;

// In a row of x, each output has a piece of neighbouring elements, and a block's outputs a strip.
typedef struct strips_plan {
    int64_t piece, height; // the elements of a piece, and the rows on their axis
    int64_t rows;          // of a step
    int64_t pitch, skip;   // as in ops_strips
    int64_t tiles;         // side by side in a row
} strips_plan;

typedef struct reduce_plan {
    reduce_key key;
    ops_axes kept, reduced; // the axis that the lanes lie on counts steps
    int64_t count;          // elements for each result
    int64_t last_column;    // across: where the last step of the innermost kept axis starts
    int64_t side, team;     // unless across or strips, 1 and a power of two
    int64_t tile;           // outputs, or vectors of them, for each block
    int64_t parts, part_steps;
    int64_t slab, slab_outputs; // staged: the elements that so many outputs have to themselves
    strips_plan strips;
} reduce_plan;

static inline int64_t reduce_tiles(const reduce_plan *plan) {
    int64_t outputs = ops_axes_count(&plan->kept);
    return plan->key.strategy == STRIPS ? outputs / plan->kept.at[0].extent * plan->strips.tiles
                                        : ops_divide_up(outputs, plan->tile);
}

// Whether threads side by side have neighbouring outputs, and not turns at one.
static inline bool reduce_has_sides(const reduce_key *key) {
    return key->is_gpu && (key->strategy == ACROSS || key->strategy == STRIPS);
}

// `tensors` are the first output, x, and any second output, which has the strides of the first.
wf_status ops_launch_reduction(wf_stream *stream, const reduce_plan *plan, const wf_reduction *how,
                               const wf_tensor *const *tensors);
// Chooses all but the key's functions and types.
void ops_plan_reduction(reduce_plan *plan, const wf_device_info *device);

#endif
