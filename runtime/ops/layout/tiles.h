// What the planner of tiles tells their kernel.
//
// A tile is a box of the tensor. In the input it is a set of contiguous rows, which go to shared
// memory in aligned chunks. In the output it is a set of contiguous lines, which are written in
// aligned vectors. Any number of axes may make up a row, a line or either set, so tiny extents are
// as fast as large ones. A row keeps its misalignment in shared memory, so nothing has to be
// shifted. The last tile on an axis moves back to end with it, so all tiles are whole.
#ifndef OPS_LAYOUT_TILES_H
#define OPS_LAYOUT_TILES_H

#include "runtime/ops/layout/engine.h"

typedef struct tile_key {
    wf_type from, to;
    int threads, batch;
    int chunk, word; // elements in a load, and in a store to shared memory
    int lanes;       // elements in a store to the output
    int grid_rank, row_rank, line_rank, lines_rank;
    int blocks_per_core;
} tile_key;

typedef struct tile_plan {
    tile_key key;
    ops_axes grid;             // extents count tiles, and strides are of one element
    int64_t step[WF_MAX_RANK]; // for each of those axes, the tile's extent
    int64_t last[WF_MAX_RANK]; // and where the last tile starts
    int64_t row_length, row_chunks;
    ops_axes rows;  // from the input to shared memory
    ops_axes line;  // from shared memory to the output, within a line
    ops_axes lines; // and between lines
    // After every `lanes` rows, shared memory skips `skew` elements. That spreads a warp's reads
    // over its banks. `line_skew` is the same, if a line runs across the rows.
    int64_t skew, line_skew;
    int64_t shared;                      // elements
    int64_t lowest_reach, highest_reach; // of a tile's chunks, from its first element
    bool ragged;                         // lines may start and end inside a vector
} tile_plan;

// False if tiles would be no better than rows.
bool plan_tiles(const wf_device_info *device, const map_job *job, tile_plan *plan);
wf_status map_by_tiles(wf_stream *stream, const map_job *job, const tile_plan *plan);

#endif
