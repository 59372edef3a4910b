// The kernels of matmul. A job is one tile of one matrix of the output, over one part of the depth.
// Where the depth is split, each part has its own matrices in the output, on the first axis.
#ifndef OPS_PRODUCT_H
#define OPS_PRODUCT_H

#include "runtime/ops/matrix/matrix.h"

enum {
    PRODUCT_OUT,
    PRODUCT_A,
    PRODUCT_B,
    PRODUCT_INPUTS,
    PRODUCT_OPERANDS = PRODUCT_INPUTS + WF_MAX_EPILOGUE_INPUTS
};

enum { PRODUCT_FEW_ROWS = 32 };

typedef struct product_key {
    ops_builder epilogue;
    wf_type types[PRODUCT_OPERANDS]; // WF_VOID past the last input
    int tile[2];                     // its rows and columns
    int warps[2];                    // down and across it; warpgroups have four down and one across
    int depth, stages;               // of a step, and the steps that shared memory holds
    bool transposed[2]; // a and b are passed as [depth, rows], and not as [rows, depth]
    bool tf32, bulk_out, unrolled;
    uint8_t warp_size;
    uint16_t unused;
} product_key;

typedef struct product_plan {
    product_key key;
    int64_t tiles[2], band; // so many rows of tiles are taken together, column by column
    int64_t steps, parts, part_steps;
    int64_t jobs;
    bool by_warpgroups;
    int alignment[2]; // that they need of each factor's rows, which is copied if it has less
} product_plan;

// `operands` have rank 4, and b has a row for each column of the output.
wf_status product_run(wf_stream *stream, wf_tensor *operands, const wf_matmul *how);

typedef struct product {
    const product_key *key;
    wf_kernel *k;
    wf_value buffers[PRODUCT_OPERANDS], numbers[WF_MAX_NUMBERS];
    wf_value tiles[2], band, steps, part_steps, jobs;
    wf_tile factors[2]; // [rows, depth], however they are stored
} product;

typedef struct product_job {
    wf_value outer, inner, out_outer; // its matrix
    wf_value corner[2];               // of its tile, in fragments
    wf_value first_step, steps;
} product_job;

product product_declare(wf_kernel *k, const product_key *key);
product_job product_find_job(const product *p, wf_value number);
// The epilogue of the sums at a place in the job's tile, counted in fragments.
wf_value product_finish(const product *p, const product_job *job, wf_value row, wf_value column,
                        wf_value sums);
wf_status product_launch(wf_stream *stream, const product_plan *plan, const wf_tensor *operands,
                         const wf_function *epilogue);

wf_kernel *product_by_warps(const void *bytes);
wf_kernel *product_by_warpgroups(const void *bytes);

static inline wf_type product_sum_type(wf_type factor) {
    return factor == WF_I8 ? WF_I32 : ops_accumulator(factor);
}

#endif
