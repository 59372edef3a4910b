// matmul on sm_90. A block stays on its core and takes every so-many-th job. One thread keeps a
// ring of stages filled, also while the workers store a tile, and each worker has 64 of the tile's
// rows.
#include "runtime/ops/matrix/product.h"

typedef struct block {
    product p;
    wf_ring ring;
    wf_var turn;
    // A worker's:
    product_job job;
    wf_value sums, row; // its warp's fragments, and their row in the tile
} block;

#define EACH_JOB(b, number) \
    wf_unroll((b)->p.k, 1); \
    WF_FOR((b)->p.k, number, wf_block_id((b)->p.k), (b)->p.jobs, wf_block_count((b)->p.k))

static wf_value take_turn(const block *b) {
    wf_value turn = wf_get(b->turn);
    wf_set(b->turn, wf_add(turn, 1));
    return turn;
}

static void fetch_jobs(const block *b) {
    const product_key *key = b->p.key;
    size_t bytes = wf_tile_bytes(key->types[PRODUCT_A], key->tile[0] + key->tile[1], key->depth);
    EACH_JOB(b, number) {
        product_job job = product_find_job(&b->p, number);
        wf_unroll(b->p.k, 1);
        WF_FOR(b->p.k, step, job.first_step, wf_add(job.first_step, job.steps), 1) {
            wf_value turn = take_turn(b);
            wf_ring_claim(b->ring, turn);
            wf_ring_expect(b->ring, turn, bytes);
            for (int side = 0; side < 2; side++) {
                wf_value at[] = {wf_mul(job.corner[side], WF_FRAGMENT), wf_mul(step, key->depth)};
                int swap = key->transposed[side];
                wf_bulk_fetch(wf_tile_next(b->p.factors[side], wf_ring_stage(b->ring, turn)),
                              b->p.buffers[PRODUCT_A + side],
                              WF_AT(job.outer, job.inner, at[swap], at[!swap]), b->ring, turn);
            }
        }
    }
}

// A step's product runs while the next is started, so each stage is given back one step late.
static void multiply_job(const block *b, wf_value worker) {
    wf_kernel *k = b->p.k;
    wf_unroll(k, 1);
    WF_FOR(k, step, 0, b->job.steps, 1) {
        wf_value turn = take_turn(b), stage = wf_ring_stage(b->ring, turn);
        wf_ring_await(b->ring, turn);
        wf_warpgroup_multiply(b->sums, wf_tile_next(b->p.factors[0], stage), worker,
                              wf_tile_next(b->p.factors[1], stage), wf_gt(step, 0));
        wf_warpgroup_wait(k, 1);
        WF_IF(k, wf_gt(step, 0))
            wf_ring_release(b->ring, wf_sub(turn, 1));
    }
    wf_warpgroup_wait(k, 0);
    wf_ring_release(b->ring, wf_sub(wf_get(b->turn), 1));
    wf_warpgroup_collect(b->sums);
}

static wf_value result_at(const void *context, int fragment) {
    const block *b = context;
    return product_finish(&b->p, &b->job, b->row, wf_int(fragment), wf_load(b->sums, fragment));
}

static void work_on_jobs(block *b, wf_value worker, int workers) {
    wf_kernel *k = b->p.k;
    int fragments = b->p.key->tile[1] / WF_FRAGMENT;
    matrix_outlet outlet =
        matrix_open_outlet(b->p.buffers[PRODUCT_OUT], workers, b->p.key->bulk_out);
    b->sums = wf_private(k, "sums", wf_vector(WF_F32, WF_FRAGMENT_LANES), fragments);
    b->row = matrix_worker_warp(k);
    EACH_JOB(b, number) {
        b->job = product_find_job(&b->p, number);
        multiply_job(b, worker);
        matrix_store_row(outlet,
                         WF_AT(b->job.out_outer, b->job.inner, wf_add(b->job.corner[0], b->row),
                               b->job.corner[1]),
                         fragments, result_at, b);
    }
    matrix_close_outlet(outlet);
}

wf_kernel *product_by_warpgroups(const void *bytes) {
    const product_key *key = bytes;
    int workers = key->tile[0] / WF_WARPGROUP_ROWS;
    wf_kernel *k = matrix_warpgroup_kernel("matmul_by_warpgroups", workers);
    block b = {.p = product_declare(k, key)};
    b.ring = wf_ring_new(k, key->stages, key->warps[0]);
    b.turn = wf_var_new(k, WF_U32, 0);
    wf_value worker = matrix_worker(k);
    wf_barrier(k);
    WF_IF(k, wf_lt(worker, 0)) {
        matrix_share_registers(k, workers, true);
        WF_IF(k, wf_eq(wf_thread_id(k), 0))
            fetch_jobs(&b);
    } else {
        matrix_share_registers(k, workers, false);
        work_on_jobs(&b, worker, workers);
    }
    return k;
}
