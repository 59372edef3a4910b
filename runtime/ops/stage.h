// A block's copy of part of a buffer into shared memory, by aligned 16-byte vectors.
#ifndef OPS_STAGE_H
#define OPS_STAGE_H

#include "runtime/ops/common.h"

// Strips that lie far apart in the buffer are packed closer in the tile, by whole vectors. Unless
// nothing is skipped, they must stay so far apart that no vector holds elements of two.
typedef struct ops_strips {
    ops_divisor pitch; // elements from the start of one to the next, in the tile
    wf_value skip;     // vectors that the buffer has more between them
    wf_value last;     // the number of the last
} ops_strips;

typedef struct ops_stage_job {
    wf_value tile, buffer;
    wf_value start, count; // elements of the buffer, and of the tile
    int threads, batch;    // each has so many vectors in flight
    const ops_strips *strips;
} ops_stage_job;

// The tile needs room for each vector that the elements touch. Returns the element that lands at
// its start.
wf_value ops_stage(ops_stage_job job);

#endif
