// matmul on any target. A block takes one job, and each of its warps a rectangle of fragments.
#include "runtime/ops/matrix/product.h"

enum { MOST_FRAGMENTS = 4 }; // on a side of that

typedef struct worker {
    product p;
    product_job job;
    wf_view matrices[2]; // [rows, depth]
    int fragments[2];
    wf_value first[2]; // this warp's first fragment in the tile
    wf_var sums[MOST_FRAGMENTS][MOST_FRAGMENTS];
} worker;

static void fetch_step(const void *context, wf_value step, wf_value stage) {
    const worker *w = context;
    for (int side = 0; side < 2; side++)
        wf_tile_fetch(wf_tile_next(w->p.factors[side], stage), w->matrices[side],
                      wf_mul(w->job.corner[side], WF_FRAGMENT),
                      wf_mul(wf_add(w->job.first_step, step), w->p.key->depth));
}

static void multiply_step(const void *context, wf_value step, wf_value stage) {
    (void)step;
    const worker *w = context;
    const product_key *key = w->p.key;
    wf_unroll(w->p.k, key->unrolled ? 0 : 1);
    WF_FOR(w->p.k, deep, 0, key->depth / WF_FRAGMENT, 1) {
        wf_value factors[2][MOST_FRAGMENTS];
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < w->fragments[side]; i++)
                factors[side][i] = wf_tile_load(wf_tile_next(w->p.factors[side], stage),
                                                wf_add(w->first[side], i), deep);
        for (int i = 0; i < w->fragments[0]; i++)
            for (int j = 0; j < w->fragments[1]; j++)
                wf_set(w->sums[i][j],
                       (key->tf32 ? wf_fragment_multiply_tf32 : wf_fragment_multiply)(
                           factors[0][i], factors[1][j], wf_get(w->sums[i][j])));
    }
}

static void store_results(const worker *w) {
    const product_job *job = &w->job;
    wf_view out = matrix_at(w->p.buffers[PRODUCT_OUT], job->out_outer, job->inner);
    for (int i = 0; i < w->fragments[0]; i++) {
        for (int j = 0; j < w->fragments[1]; j++) {
            wf_value row = wf_add(w->first[0], i), column = wf_add(w->first[1], j);
            wf_value results = product_finish(&w->p, job, row, column, wf_get(w->sums[i][j]));
            wf_fragment_store(out, wf_add(job->corner[0], row), wf_add(job->corner[1], column),
                              wf_cast(results, wf_view_type(out)));
        }
    }
}

wf_kernel *product_by_warps(const void *bytes) {
    const product_key *key = bytes;
    wf_kernel *k = ops_kernel("matmul", key->warps[0] * key->warps[1] * key->warp_size);
    worker w = {.p = product_declare(k, key)};
    w.job = product_find_job(&w.p, wf_block_id(k));
    w.first[0] = wf_divmod(wf_warp_id(k), key->warps[1], &w.first[1]);
    for (int side = 0; side < 2; side++) {
        wf_view stored = matrix_at(w.p.buffers[PRODUCT_A + side], w.job.outer, w.job.inner);
        w.matrices[side] = key->transposed[side] ? wf_view_permute(stored, WF_AXES(1, 0)) : stored;
        w.fragments[side] = key->tile[side] / WF_FRAGMENT / key->warps[side];
        w.first[side] = wf_mul(w.first[side], w.fragments[side]);
    }
    for (int i = 0; i < w.fragments[0]; i++)
        for (int j = 0; j < w.fragments[1]; j++)
            w.sums[i][j] =
                wf_var_of(wf_fragment_fill(k, product_sum_type(key->types[PRODUCT_A]), 0));
    matrix_run_pipeline((matrix_pipeline){key->stages, fetch_step, multiply_step, &w}, w.job.steps);
    store_results(&w);
    return k;
}
