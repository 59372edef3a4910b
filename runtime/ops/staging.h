// Copies that let a kernel assume contiguous tensors which do not overlap.
#ifndef OPS_STAGING_H
#define OPS_STAGING_H

#include "runtime/ops/common.h"

#include <weft/cache.h>

enum { OPS_MAX_OPERANDS = 6 };

// An op's output and then its inputs; the rest are NULL.
typedef struct ops_operands {
    const wf_tensor *at[OPS_MAX_OPERANDS];
    bool updates;     // the output is read too
    bool any_strides; // only overlap calls for a copy
    // A bit for each position:
    unsigned contiguous;   // it must be, even with any_strides
    unsigned more_outputs; // it is no input, but an output like the first
} ops_operands;

typedef wf_status (*ops_body)(wf_stream *stream, const wf_tensor *const *operands,
                              const void *context);

// Runs `body` on the operands, or on contiguous copies of those that it could not take. It may
// only queue work, since a first call also rehearses it.
wf_status ops_run_staged(wf_stream *stream, ops_operands operands, ops_body body,
                         const void *context);

#endif
