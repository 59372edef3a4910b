// The one engine behind copy, fill, map and pad. A job is a walk over the output's elements, with a
// stride for each operand on each axis. It has two strategies:
//
//   rows    Threads take neighbouring vectors of the output, and read whatever each needs.
//   tiles   For one input whose memory runs another way: a block reads a box of it in the input's
//           order into shared memory, and writes it in the output's.
#ifndef OPS_LAYOUT_ENGINE_H
#define OPS_LAYOUT_ENGINE_H

#include "runtime/ops/axes.h"

enum { MAP_OPERANDS = 1 + WF_MAX_INPUTS }; // the output comes first

typedef struct map_axis {
    int64_t extent;
    int64_t strides[MAP_OPERANDS];
    // Where the input is padded: its own extent, and the output's elements before it.
    bool padded;
    int64_t source, before;
} map_axis;

typedef struct map_job {
    int operands;
    char *data[MAP_OPERANDS];
    wf_type types[MAP_OPERANDS];
    int rank;
    map_axis axes[WF_MAX_RANK]; // in the order of the output's memory, innermost first
    wf_function function;       // without one, the result is the input, or else the filler
    wf_pad_mode mode;
    uint64_t filler; // as an element of the output
} map_job;

enum { SPAN_ALIGNMENT = 128 };

// The part of memory that an operand covers, from such a boundary at or below it.
typedef struct map_span {
    wf_argument memory;
    int64_t origin, lowest, highest; // elements from that boundary
} map_span;

map_span map_span_of(const map_job *job, int operand);
int64_t map_count(const map_job *job);

wf_status map_by_rows(wf_stream *stream, const map_job *job);

#endif
