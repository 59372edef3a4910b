// What the planner of tiles tells their kernel.
//
// A tile is a box of the tensor. In the input it is a set of contiguous rows, which go to shared
// memory in aligned chunks. In the output it is a set of contiguous lines, which are written in
// aligned vectors. Any number of axes may make up a row, a line or either set, so tiny extents are
// as fast as large ones. A row keeps its misalignment in shared memory, so nothing has to be
// shifted. The last tile on an axis moves back to end with it, so all tiles are whole.
//
// Writing part of a cache's sector is slow. So where lines are not aligned to sectors, neighbouring
// tiles overlap a little, and hand over each line at a sector's start.
#ifndef OPS_LAYOUT_TILES_H
#define OPS_LAYOUT_TILES_H

#include "runtime/ops/layout/engine.h"

typedef struct tile_key {
    wf_type from, to;
    int threads, batch;
    int chunk, word; // elements in a load, and in a store to shared memory
    int lanes;       // elements in a store to the output
    int grid_rank, row_rank, line_rank, lines_rank;
    int periodic; // the table of a line's offsets covers only one period of it
    int swizzled; // shared memory's words are shuffled within each row of its banks
    int blocks_per_core;
} tile_key;

typedef struct tile_plan {
    tile_key key;
    ops_axes grid;             // extents count tiles, and strides are of one element
    int64_t step[WF_MAX_RANK]; // between the tiles on each of those axes
    int64_t last[WF_MAX_RANK]; // where the last starts
    int64_t row_length, row_chunks;
    ops_axes rows;  // from the input to shared memory
    ops_axes line;  // from shared memory to the output, within a line
    ops_axes lines; // and between lines
    int64_t period, period_stride;
    // After every `lanes` rows, shared memory skips so many elements. That spreads a warp's reads
    // over its banks.
    int64_t skew;
    int64_t shared;                      // elements
    int64_t lowest_reach, highest_reach; // of a tile's chunks, from its first element
    int64_t sector;                      // elements; 0 if all lines are aligned to them
    int64_t handover; // elements of a line before the next tile's starts; 0 if tiles do not overlap
    bool ragged;      // lines may start and end inside a vector
    int conflicts;    // passes over shared memory for a warp's read, once paddings are tried
} tile_plan;

// The words that shared memory can deliver at once.
static inline int tile_banks(const tile_key *key) {
    return 128 / (int)ops_bytes(key->from, key->word);
}

// tile_plan.c

enum { EQUAL_SHARE = 2 };

typedef struct tile_wish {
    int64_t bytes;
    int line_share; // a line's length, where that of a row is EQUAL_SHARE
    bool overlaps, tries_paddings;
} tile_wish;

// False if tiles would be no better than rows.
bool suits_tiles(const map_job *job);
// False if the tile does not fit the device or the kernel.
bool plan_tile(const wf_device_info *device, const map_job *job, tile_wish wish, tile_plan *plan);
size_t tile_shared_bytes(const tile_plan *plan);

// tile_search.c

// The best tile for the job; false if it should go by rows.
bool plan_tiles(const wf_device_info *device, const map_job *job, tile_plan *plan);

// tiles.c

wf_status map_by_tiles(wf_stream *stream, const map_job *job, const tile_plan *plan);

#endif
