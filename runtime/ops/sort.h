// A block's sort of an array in shared memory.
#ifndef OPS_SORT_H
#define OPS_SORT_H

#include "runtime/ops/common.h"

// All `threads` of the block call it, after a barrier, and need none after it.
void ops_sort(wf_value array, wf_value count, int threads, wf_combine precedes);

#endif
