// One engine for every reduction.
#ifndef OPS_REDUCE_H
#define OPS_REDUCE_H

#include "runtime/ops/common.h"

// What a reduction computes. The engine calls these on scalars and on vectors, so they work lane by
// lane. It splits the elements as it likes, though the same way on every run: `merge` must be
// associative and commutative, up to rounding.
typedef struct ops_reducer {
    const char *name;
    // The state of no elements: a scalar, or a struct of them. Elements will have the given type.
    wf_value (*start)(wf_kernel *k, wf_type type);
    // `position` is a WF_INDEX that counts along the reduced axis, if there is only one.
    wf_value (*step)(wf_value state, wf_value element, wf_value position);
    wf_combine merge;
    // The result, from the state of all `count` elements. It is then cast to the output's type.
    wf_value (*finish)(wf_value state, wf_value count);
} ops_reducer;

extern const ops_reducer ops_sum;

// Checks the arguments as wf_op_sum describes them, and reduces. Kernels are cached by the
// reducer's address, so it must last.
wf_status ops_reduce(wf_stream *stream, const ops_reducer *reducer, const wf_tensor *out,
                     const wf_tensor *x, const int *axes, int axis_count);

#endif
