#include "runtime/ops/stage.h"

enum { MOST_BATCH = 8 };

// The vector of the buffer for one of the tile, both counted from the first.
static wf_value source_of(const ops_stage_job *job, wf_value vector, int lanes) {
    if (!job->strips)
        return vector;
    wf_value last_lane = wf_sub(lanes - 1, wf_and(job->start, lanes - 1));
    wf_value strip =
        ops_divide(ops_flatten(vector, wf_int(lanes), last_lane), job->strips->pitch, NULL);
    return ops_flatten(strip, job->strips->skip, vector);
}

wf_value ops_stage(ops_stage_job job) {
    wf_kernel *k = wf_kernel_of(job.tile);
    int lanes = OPS_WIDE_BYTES / (int)wf_type_size(wf_type_of(job.buffer)), threads = job.threads;
    wf_value vectors = ops_vectors(job.buffer, lanes), first = ops_vector_index(job.start, lanes);
    wf_value origin = wf_mul(first, lanes), end = wf_sub(wf_add(job.start, job.count), origin);
    wf_value last_first =
        job.strips ? ops_flatten(job.strips->last, job.strips->skip, first) : first;
    wf_value whole = wf_min(ops_vector_index(wf_add(end, lanes - 1), lanes),
                            wf_sub(wf_len(vectors), last_first));
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), whole, threads * job.batch) {
        wf_value loaded[MOST_BATCH];
        for (int i = 0; i < job.batch; i++) {
            wf_value vector = wf_min(wf_add(at, i * threads), wf_sub(whole, 1));
            loaded[i] = wf_load(vectors, wf_add(first, source_of(&job, vector, lanes)));
        }
        for (int i = 0; i < job.batch; i++)
            WF_IF(k, wf_lt(wf_add(at, i * threads), whole))
                wf_store(ops_vectors(job.tile, lanes), wf_add(at, i * threads), loaded[i]);
    }
    // The buffer may end inside a vector.
    wf_unroll(k, 1);
    WF_FOR(k, at, ops_flatten(whole, wf_int(lanes), wf_thread_id(k)), end, threads)
        wf_store(job.tile, at, wf_load(job.buffer, ops_flatten(last_first, wf_int(lanes), at)));
    return origin;
}
