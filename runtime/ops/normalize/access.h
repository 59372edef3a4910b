// Moving vectors of elements, and tiles of whole rows.
#ifndef NORMALIZE_ACCESS_H
#define NORMALIZE_ACCESS_H

#include "runtime/ops/normalize/plan.h"

// Neighbouring elements from `index` on: one access if that is a multiple of their number.
wf_value norm_load(wf_value buffer, wf_value index, int lanes, bool aligned);
void norm_store(wf_value buffer, wf_value index, wf_value value, bool aligned);

// A block's rows in memory, and a copy in shared memory that starts as far past a vector boundary.
typedef struct norm_tile {
    wf_value memory, copy;
    wf_value base;       // the vector boundary in memory
    wf_value start, end; // from there
    int lanes;
} norm_tile;

// Shared memory that fits the input's tile, and later the output's.
wf_value norm_tile_room(wf_kernel *k, const norm_key *key);
norm_tile norm_place_tile(wf_value room, wf_value memory, wf_value first, wf_value count);
// By all of a block's threads, with no barrier.
void norm_move_tile(const norm_key *key, const norm_tile *tile, bool inward);

#endif
