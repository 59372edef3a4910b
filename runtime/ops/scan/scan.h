// One kernel serves every scan. It sees a contiguous matrix whose rows form segments of equal
// length, and scans each column of each segment. Along the last axis there is a single column.
//
// A team of warps takes a strip of columns, and walks down several whole segments or one part of a
// long one, a tile at a time. Each warp has a stretch of the tile, which it loads in a few turns.
#ifndef OPS_SCAN_H
#define OPS_SCAN_H

#include "runtime/ops/common.h"

enum { SCAN_MAX_TURNS = 8, SCAN_MAX_DEPTH = 16 };

typedef enum scan_pass {
    SCAN_WHOLE,  // segments are not cut
    SCAN_TOTALS, // only finds the state of each part
    SCAN_PARTS,  // starts each part from the totals of those before it
} scan_pass;

typedef struct scan_key {
    const wf_reducer *reducer;
    wf_type from, to, element;
    scan_pass pass;
    int warp;           // the device's warp size, or 1 on a CPU, whose threads work alone
    int team;           // in warps: one, or a whole block
    int depth, breadth; // the rows and columns that a thread takes in one turn
    int along;          // whether its vectors lie along the single column, and not across rows
    int turns;
    int shuffles; // the steps of a scan over the rows that a warp loads at once
    int unbroken; // each walk stays within one segment
    int unused;   // a key may have no padding
} scan_key;

// A walk starts on a multiple of this many rows, so that a warp's stores start on a sector.
static inline int scan_alignment(const scan_key *key) {
    return key->along ? 2 * key->depth : 1;
}

static inline int scan_block_threads(const scan_key *key) {
    return key->warp > 1 ? OPS_THREADS : 1;
}

// As many as leave a thread registers for a tile, if its state is a scalar.
static inline int scan_blocks_per_core(const scan_key *key) {
    return !key->along || wf_type_size(key->element) > 4 ? 2 : key->depth > 4 ? 3 : 4;
}

// Unless the pass is SCAN_WHOLE, the kernel's last parameters are a buffer of totals for each field
// of the state.
wf_kernel *scan_build(const void *bytes);

#endif
