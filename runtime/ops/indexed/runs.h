// How a block applies a stretch of updates that are grouped, so that those of each row are a run.
//
// The stretch is cut into equal chunks, so a hot row is no slower than the rest, and a thread takes
// one vector's column of one chunk. It applies the runs that start in its chunk, and gets what
// later chunks hold of the last through shared memory. Every row is written once.
#ifndef OPS_INDEXED_RUNS_H
#define OPS_INDEXED_RUNS_H

#include "runtime/ops/indexed/indexed.h"

enum { RUNS_MOST_BATCH = 8 };

typedef enum run_end { RUN_HEAD, RUN_TAIL } run_end;

typedef struct runs {
    wf_kernel *k;
    const update_key *update;
    int threads, batch;
    bool of_carries; // the values are accumulators
    bool inlined;    // a source is not a row of the values, but the bits of its only element

    // Two words for each update, in vectors of a batch: its row of x, or `extent` if it has none,
    // and its source. Lanes past the last update may hold anything.
    wf_value (*rows_of)(const struct runs *r, wf_value first, int lanes);
    wf_value (*sources_of)(const struct runs *r, wf_value first, int lanes);
    // Takes the total of a run that crosses one end of the stretch; NULL if none can. A run that
    // crosses both is cut to give two totals.
    void (*carry)(const struct runs *r, run_end end, wf_value total);

    wf_value x, values;
    wf_value extent, height;    // the rows of each
    wf_value width, outers;     // of both, in vectors
    wf_value columns;           // that a block takes, counted through all outer coordinates
    wf_value chunks;            // that it cuts its stretch into
    wf_value count;             // of all updates
    wf_value start, chunk_size; // which is a multiple of the batch

    wf_value outer, column; // of this thread, once runs_apply has begun
} runs;

// Declares the parameters that RUNS_ARGUMENTS fills.
void runs_declare(runs *r, int lanes);
#define RUNS_ARGUMENTS(problem, values, lanes, columns, chunks) \
    ops_memory((problem)->x), values, (problem)->inner / (lanes), (problem)->outer, columns, chunks

// The row of any update, and `extent` for one before the first or after the last.
wf_value runs_row_at(const runs *r, wf_value update);
// The vector of this thread's column in a row of an array that has `height` of them.
wf_value runs_element(const runs *r, wf_value height, wf_value row);
// `slab` says which of the columns.
void runs_apply(runs *r, wf_value slab);

#endif
