// The kernel of every reduction, while it is built; plan.h says how it shares out the work.
#ifndef OPS_REDUCE_ENGINE_H
#define OPS_REDUCE_ENGINE_H

#include "runtime/ops/reduce/plan.h"
#include "runtime/ops/stage.h"

enum { MOST_FIELDS = 16 };

typedef struct engine {
    const reduce_key *key;
    const wf_reducer *reducer;
    wf_kernel *k;
    // The parameters.
    wf_value x, outs[2];
    ops_place origin;
    ops_walk kept, reduced;
    wf_value outputs, steps, count, last_column, side, team, tile, part_steps;
    wf_value slab, slab_outputs;
    struct {
        ops_divisor piece, pitch;
        wf_value height, rows, skip, tiles;
    } strips;
    wf_value before[WF_MAX_NUMBERS], after[WF_MAX_NUMBERS];
    wf_value tickets;  // for each tile, the number of its parts that are done
    wf_value partials; // [part, output] states
    // This thread's work.
    wf_value empty; // the state of no elements
    wf_value member, output;
    wf_value live;   // false for threads with no output
    ops_place place; // of the first step and of the result, in elements
} engine;

// Between the functions here, a thread's state is a struct with a reducer's state for each of the
// outputs that it works on.
static inline int states_of(const reduce_key *key) {
    return key->strategy == ACROSS ? key->lanes : 1;
}

// fold.c: one thread's share

wf_value empty_states(const engine *e, int count);
wf_value merge_states(const engine *e, wf_value a, wf_value b);
// Casts field by field, since a buffer cannot hold a WF_INDEX.
wf_value cast_like(wf_value state, wf_value model);
// The element as the reducer gets it.
wf_value prepare_element(const engine *e, wf_value element);
wf_value fold_part(const engine *e);
wf_value fold_partials(const engine *e);
// The element as the next of a state's.
wf_value take_element(const engine *e, wf_value state, wf_value element, wf_value position);

// shared.c: the strategies that go by way of shared memory

// Staged: copies the block's slabs to `tile`, and returns the element that lands at its start.
wf_value stage_slabs(const engine *e, wf_value *tile);
wf_value fold_slab(const engine *e, wf_value tile, wf_value first);
// `first` is where the block's first output starts, and `own` is this thread's among `outputs`.
wf_value fold_strips(const engine *e, wf_value first, wf_value own, wf_value outputs);

#endif
