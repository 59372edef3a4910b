// For the strategies that do not sort: a block takes neighbouring elements or vectors of an array
// [outer, height, width], and each of its threads has several in flight.
#ifndef OPS_INDEXED_BATCH_H
#define OPS_INDEXED_BATCH_H

#include "runtime/ops/indexed/indexed.h"

enum { UPDATE_BATCH = 4, UPDATE_BLOCK_BATCH = UPDATE_BATCH * OPS_THREADS };

// An element past the end is not live, and stands for the last, so that only stores need a test.
typedef struct indexed_batch {
    wf_value width;
    wf_value live[UPDATE_BATCH], element[UPDATE_BATCH];
    wf_value outer[UPDATE_BATCH], line[UPDATE_BATCH], column[UPDATE_BATCH];
} indexed_batch;

// The threads to launch, and the first element of each, if each takes one batch.
static inline int64_t indexed_batch_threads(int64_t length) {
    return ops_divide_up(length, UPDATE_BLOCK_BATCH) * OPS_THREADS;
}

static inline wf_value indexed_batch_start(wf_kernel *k) {
    return wf_add(wf_mul(wf_block_id(k), UPDATE_BLOCK_BATCH), wf_thread_id(k));
}

static inline indexed_batch indexed_take(wf_value first, wf_value length, wf_value height,
                                         wf_value width) {
    indexed_batch b = {.width = width};
    for (int i = 0; i < UPDATE_BATCH; i++) {
        wf_value element = wf_add(first, i * OPS_THREADS);
        b.live[i] = wf_lt(element, length);
        b.element[i] = wf_min(element, wf_sub(length, 1));
        b.outer[i] = wf_divmod(wf_divmod(b.element[i], width, &b.column[i]), height, &b.line[i]);
    }
    return b;
}

// The partner of the batch's element `i`, in a line of an array of another height.
static inline wf_value indexed_element(const indexed_batch *b, int i, wf_value height,
                                       wf_value line) {
    return ops_flatten(ops_flatten(b->outer[i], height, line), b->width, b->column[i]);
}

// For a batch of the values: its elements of x. Those with a bad index are no longer live.
static inline void indexed_find_targets(const index_reader *reader, indexed_batch *b,
                                        wf_value *targets) {
    wf_value row[UPDATE_BATCH];
    indexed_read(reader, b->line, row, UPDATE_BATCH);
    for (int i = 0; i < UPDATE_BATCH; i++) {
        b->live[i] = wf_and(b->live[i], wf_lt(row[i], reader->extent));
        targets[i] = indexed_element(b, i, reader->extent, row[i]);
    }
}

// Atomics match a sort's speed only on narrow rows, or where its many launches would dominate.
static inline bool indexed_suits_atomics(const indexed_problem *p, int64_t row_bytes) {
    return p->device->is_gpu &&
           ((int64_t)ops_bytes(p->x->type, p->inner) <= row_bytes || indexed_has_few_values(p));
}

#endif
