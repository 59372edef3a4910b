// Ops whose indices are tuples of coordinates. They become ops on the rows of a matrix.
#ifndef OPS_TUPLES_H
#define OPS_TUPLES_H

#include "runtime/ops/indexed/indexed.h"

// Checks the indices, and that `slices` has one slice of x for each tuple, whatever its type.
wf_status indexed_check_tuples(const wf_tensor *x, const wf_tensor *indices, int batch_axes,
                               const wf_tensor *slices, const char *slices_argument);

typedef struct indexed_tuples {
    wf_tensor x, slices; // the same memory as matrices, to be indexed on axis 0
    // The row of x for each tuple. A bad tuple has been reported and gives the number of rows, so
    // describe the problem with a NULL `op`.
    wf_tensor rows;
    wf_scratch scratch; // holds `rows`; on success, the caller ends it
} indexed_tuples;

// Takes checked, contiguous tensors, of which `slices` is not empty.
wf_status indexed_flatten_tuples(wf_stream *stream, const char *op, const wf_tensor *x,
                                 const wf_tensor *indices, int batch_axes, const wf_tensor *slices,
                                 indexed_tuples *flat);

#endif
