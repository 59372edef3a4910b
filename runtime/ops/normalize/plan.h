// How rows are shared out. A row is a line of steps, each a vector. A team of threads takes them in
// turns, and each member keeps its first few in registers.
#ifndef NORMALIZE_PLAN_H
#define NORMALIZE_PLAN_H

#include "runtime/ops/axes.h"
#include "runtime/ops/normalize/formula.h"

enum {
    NORM_BUSY_THREADS = 1024, // on a GPU's core, which leaves each 64 registers
    NORM_MAX_HELD = 16,       // steps in a thread's registers
    NORM_BATCH = 4,           // steps in each turn of a loop
};

typedef enum norm_strategy {
    NORM_HELD,   // all of a row is in registers
    NORM_TILED,  // the same, but a block's rows come and go through shared memory
    NORM_LOOPED, // further steps wait in shared memory while there is room, or are read again
    // A row in parts takes two launches.
    NORM_SUMMARIZE_PARTS,
    NORM_WRITE_PARTS,
} norm_strategy;

// All that the kernel's code depends on. It has no padding.
typedef struct norm_key {
    const norm_formula *formula;
    norm_strategy strategy;
    wf_type input, output, accumulator;
    wf_type weight, bias; // WF_VOID if absent
    int kept_rank;
    int threads, warp_size;
    int team, held, lanes;
    int pitch;       // between a team's members; the threads between them have neighbouring rows
    int across;      // a vector's lanes belong to different rows
    int ragged;      // rows have single elements before and after their steps
    int consecutive; // steps lie side by side in both tensors
} norm_key;

typedef struct norm_plan {
    norm_key key;
    ops_axes kept; // counts teams
    ops_axis row;  // counts elements
    int64_t parts, part_steps;
    int64_t stashed; // steps of each team in shared memory
} norm_plan;

// As a CPU's threads do. They stash nothing.
static inline bool norm_works_alone(const norm_key *key) {
    return key->threads < key->warp_size;
}

static inline int norm_blocks_per_core(const norm_key *key) {
    return norm_works_alone(key) ? 1 : NORM_BUSY_THREADS / key->threads;
}

// A CPU's one thread pays dearly to fold a batch's lanes, so its long rows have long batches. On a
// GPU, each exponential that is written out in f64 delays the first call.
static inline int norm_batch(const norm_key *key) {
    bool is_slow = key->formula->center == NORM_MAX && key->accumulator == WF_F64 && key->lanes > 1;
    return norm_works_alone(key) ? key->held : is_slow ? NORM_BATCH / 2 : NORM_BATCH;
}

static inline int norm_state_lanes(const norm_key *key) {
    return key->across ? key->lanes : 1;
}

// The elements of a row in one step.
static inline int norm_step_length(const norm_key *key) {
    return key->across ? 1 : key->lanes;
}

wf_status norm_launch(wf_stream *stream, const norm_plan *plan, const wf_tensor *out,
                      const wf_tensor *x, const norm_request *request);

#endif
