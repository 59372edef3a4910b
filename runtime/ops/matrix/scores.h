// The kernels of attention. A job is a tile of one head's queries, for one slice of the values'
// columns and one part of the keys. It goes through tiles of keys, and keeps for each query the
// highest score so far, the total of the weights relative to that, and their sum of values.
// Where the keys are split, each part has its own batches in the output, and a second launch merges
// them by their highest scores and totals.
#ifndef OPS_SCORES_H
#define OPS_SCORES_H

#include "runtime/ops/matrix/matrix.h"

enum {
    SCORES_OUT,
    SCORES_Q,
    SCORES_K,
    SCORES_V,
    SCORES_BIAS,
    SCORES_MASK,
    SCORES_TOTALS,
    SCORES_OPERANDS
};
enum { SCORES_MOST_SIZE = 256, SCORES_STAGES = 2, SCORES_HIGH_CAP = 1024 };

typedef struct scores_key {
    wf_type types[SCORES_OPERANDS]; // WF_VOID for those that are absent
    int queries, keys;              // of a tile
    int size, slice;                // of a key, and of a job's values, in whole fragments
    uint8_t warp_size;
    bool capped;
    bool high_cap;    // which would magnify the error of a quick tanh
    bool scales_late; // nothing comes between a positive scale and the exponential
    bool unrolled, bulk_out;
    bool holds_queries; // in registers
    bool unused;
} scores_key;

typedef struct scores_plan {
    scores_key key;
    double scale, cap;
    int64_t nearest, furthest; // the least and the most that a key's place may be past its query's
    int64_t query_tiles, slices, parts, part_tiles;
    int64_t band; // so many heads are taken together, longest jobs first
    int64_t jobs;
    bool by_warpgroups;
} scores_plan;

// `operands` are strided, and all but the totals are set or zeroed.
wf_status scores_run(wf_stream *stream, scores_plan *plan, wf_tensor *operands);
wf_status scores_launch(wf_stream *stream, const scores_plan *plan, const wf_tensor *operands,
                        uint32_t *counter);

typedef struct scores {
    const scores_key *key;
    wf_kernel *k;
    wf_value buffers[SCORES_OPERANDS], counter;
    wf_value scale, cap, nearest, furthest, group, query_tiles, slices, part_tiles, band, jobs;
    wf_tile q, keys, values;
} scores;

typedef struct scores_job {
    wf_value batch, head, key_head, out_batch;
    wf_value query, column;     // its first
    wf_value first_tile, tiles; // of keys; at least one
} scores_job;

// What a warp knows of its 16 queries.
typedef struct softmax {
    const scores *s;
    scores_job job;
    wf_value row;          // of fragments, among all queries
    wf_value scores, sums; // private arrays of fragments
    wf_var highest, total; // pairs; the total is of this thread's own weights
} softmax;

scores scores_declare(wf_kernel *k, const scores_key *key);
scores_job scores_find_job(const scores *s, wf_value number);

// `warp` counts those that work on the job.
softmax softmax_start(const scores *s, scores_job job, wf_value warp);
// Turns the products of a tile of keys into their weights. Returns the pair that the sums so far
// must be scaled by.
wf_value softmax_step(const softmax *m, wf_value tile);
void softmax_rescale(const softmax *m, wf_value factors);
void softmax_finish(const softmax *m, matrix_outlet outlet);

wf_kernel *attention_by_warps(const void *bytes);
wf_kernel *attention_by_warpgroups(const void *bytes);

#endif
