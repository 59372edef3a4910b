// What the builder's files for matrices share.
#ifndef FRONTEND_TILES_H
#define FRONTEND_TILES_H

#include "frontend/builder.h"
#include "ir/fragments.h"

enum { CHUNK_BYTES = 16 }; // the unit of a tile's swizzle, and of its copies

typedef struct fragment_mover {
    // Writes one element or two neighbours, or reads them in place of `part`, and returns them.
    wf_value (*move)(const struct fragment_mover *mover, wf_value row, wf_value column,
                     wf_value part);
    const void *subject;
    bool writes, has_pairs;
} fragment_mover;

// Moves each part of the fragment at a place counted in fragments.
wf_value move_fragment(const fragment_mover *mover, wf_value row, wf_value column, wf_value given);

// Whether the tile can be used. If not, its kernel has failed.
bool is_tile(wf_tile tile);
// The elements of a tile in so many bytes.
int tile_elements(wf_tile tile, int bytes);
// Where stored rows and a panel start, in chunks.
wf_value tile_chunk(wf_tile tile, wf_value row, int panel);
// The tile's memory as chunks.
wf_value tile_chunks(wf_tile tile);

#endif
