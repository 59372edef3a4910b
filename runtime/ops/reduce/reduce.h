// What other ops need of reductions.
#ifndef OPS_REDUCE_H
#define OPS_REDUCE_H

#include "runtime/ops/common.h"

// The type that a reducer gets its elements in.
wf_type ops_element_type(const wf_reducer *reducer, wf_type x, wf_type out);

#endif
