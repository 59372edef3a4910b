// Attention on sm_90. A block stays on its core. One thread takes jobs from a counter and fetches
// their tiles, and each worker has 64 of a job's queries.
//
// The exponentials take about as long as the products, so the two must overlap. A worker starts the
// next tile's scores and the last tile's values together, and does its softmax while the second of
// those runs. Workers also take turns to start theirs, so one's products run under another's
// softmax.
#include "runtime/ops/matrix/scores.h"

typedef struct block {
    scores s;
    int workers;
    wf_ring jobs, keys, values;
    wf_value job_number; // in shared memory, with the ring of jobs
    wf_value turns;      // an mbarrier for each worker
    wf_value worker;
    wf_value queries; // a private array, if the key says that they fit there
    wf_var jobs_done, tiles_done, turns_taken;
} block;

static void count_one(wf_var counter) {
    wf_set(counter, wf_add(wf_get(counter), 1));
}

// The fetching thread

static void fetch(const block *b, int operand, wf_ring ring, wf_value turn, wf_indices at) {
    const scores *s = &b->s;
    const scores_key *key = s->key;
    wf_tile tiles = operand == SCORES_Q ? s->q : operand == SCORES_K ? s->keys : s->values;
    size_t bytes =
        wf_tile_bytes(key->types[operand], operand == SCORES_Q ? key->queries : key->keys,
                      operand == SCORES_V ? key->slice : key->size);
    wf_ring_expect(ring, turn, bytes);
    wf_bulk_fetch(wf_tile_next(tiles, wf_ring_stage(ring, turn)), s->buffers[operand], at, ring,
                  turn);
}

static void fetch_keys_or_values(const block *b, int operand, const scores_job *job,
                                 wf_value step) {
    wf_ring ring = operand == SCORES_K ? b->keys : b->values;
    wf_value turn = wf_add(wf_get(b->tiles_done), wf_cast(step, WF_U32));
    wf_ring_claim(ring, turn);
    fetch(
        b, operand, ring, turn,
        WF_AT(job->batch, job->key_head, wf_mul(wf_add(job->first_tile, step), b->s.key->keys), 0));
}

// In the order that the workers need them. The first keys need not wait for room for the queries.
static void fetch_job(const block *b, wf_value number) {
    wf_kernel *k = b->s.k;
    scores_job job = scores_find_job(&b->s, number);
    fetch_keys_or_values(b, SCORES_K, &job, wf_zero(k, WF_INDEX));
    wf_ring_claim(b->jobs, wf_get(b->jobs_done));
    wf_store(b->job_number, 0, number);
    fetch(b, SCORES_Q, b->jobs, wf_get(b->jobs_done), WF_AT(job.batch, job.head, job.query, 0));
    wf_unroll(k, 1);
    WF_FOR(k, step, 0, job.tiles, 1) {
        WF_IF(k, wf_lt(wf_add(step, 1), job.tiles))
            fetch_keys_or_values(b, SCORES_K, &job, wf_add(step, 1));
        fetch_keys_or_values(b, SCORES_V, &job, step);
    }
    wf_set(b->tiles_done, wf_add(wf_get(b->tiles_done), wf_cast(job.tiles, WF_U32)));
    count_one(b->jobs_done);
}

// Each block's first job is its own number. There are as many draws as jobs, and the last resets
// the counter.
static void fetch_jobs(const block *b) {
    const scores *s = &b->s;
    wf_kernel *k = s->k;
    wf_var number = wf_var_of(wf_block_id(k));
    WF_WHILE(k, wf_lt(wf_get(number), s->jobs)) {
        fetch_job(b, wf_get(number));
        wf_value drawn = wf_cast(wf_atomic_add(s->counter, 0, 1), WF_INDEX);
        WF_IF(k, wf_eq(drawn, wf_sub(s->jobs, 1)))
            wf_atomic_store(s->counter, 0, 0);
        wf_set(number, wf_add(drawn, wf_block_count(k)));
    }
    wf_ring_claim(b->jobs, wf_get(b->jobs_done));
    wf_store(b->job_number, 0, s->jobs);
    wf_ring_expect(b->jobs, wf_get(b->jobs_done), 0);
}

// The workers

// The first worker's first turn needs no signal.
static void await_turn(const block *b) {
    if (b->workers == 1)
        return;
    wf_mbarrier_wait(b->turns, b->worker,
                     wf_sub(wf_get(b->turns_taken), wf_cast(wf_eq(b->worker, 0), WF_U32)));
    count_one(b->turns_taken);
}

static void pass_turn(const block *b) {
    if (b->workers == 1)
        return;
    wf_value next = wf_add(b->worker, 1);
    WF_IF(b->s.k, wf_eq(wf_lane_id(b->s.k), 0))
        wf_mbarrier_arrive(b->turns, wf_select(wf_lt(next, b->workers), next, 0), 0);
}

static void start_scores(const block *b, const softmax *m, wf_value turn) {
    wf_tile keys = wf_tile_next(b->s.keys, wf_ring_stage(b->keys, turn));
    if (b->s.key->holds_queries)
        wf_warpgroup_multiply_fragments(m->scores, b->queries, keys, false);
    else
        wf_warpgroup_multiply(m->scores, b->s.q, b->worker, keys, false);
}

static void start_values(const block *b, const softmax *m, wf_value weights, wf_value turn) {
    wf_ring_await(b->values, turn);
    wf_warpgroup_multiply_fragments(
        m->sums, weights,
        wf_tile_transpose(wf_tile_next(b->s.values, wf_ring_stage(b->values, turn))), true);
}

// `pending` products may still run.
static wf_value finish_scores(const block *b, const softmax *m, wf_value turn, wf_value step,
                              int pending) {
    wf_kernel *k = b->s.k;
    wf_warpgroup_wait(k, pending);
    wf_warpgroup_collect(m->scores);
    wf_ring_release(b->keys, turn);
    if (!b->s.key->holds_queries)
        WF_IF(k, wf_eq(wf_add(step, 1), m->job.tiles))
            wf_ring_release(b->jobs, wf_get(b->jobs_done));
    wf_value factors = softmax_step(m, wf_add(m->job.first_tile, step));
    wf_warpgroup_collect(m->scores); // keeps the softmax ahead of the next wait
    return factors;
}

static void finish_values(const block *b, const softmax *m, wf_value turn) {
    wf_warpgroup_wait(b->s.k, 0);
    wf_warpgroup_collect(m->sums);
    wf_ring_release(b->values, turn);
}

static void narrow_weights(const softmax *m, wf_value weights) {
    for (int i = 0; i < m->s->key->keys / WF_FRAGMENT; i++)
        wf_store(weights, i, wf_cast(wf_load(m->scores, i), m->s->key->types[SCORES_V]));
}

// That spares shared memory a fifth of its reads, and lets the next job's queries come early.
static void take_queries(const block *b) {
    for (int i = 0; i < b->s.key->size / WF_FRAGMENT; i++)
        wf_store(b->queries, i, wf_tile_load(b->s.q, matrix_worker_warp(b->s.k), i));
    wf_ring_release(b->jobs, wf_get(b->jobs_done));
}

static void work_on_job(const block *b, const softmax *m) {
    wf_kernel *k = b->s.k;
    const scores_key *key = b->s.key;
    wf_value weights = wf_private(k, "weights", wf_vector(key->types[SCORES_V], WF_FRAGMENT_LANES),
                                  key->keys / WF_FRAGMENT);
    if (key->holds_queries)
        take_queries(b);
    wf_ring_await(b->keys, wf_get(b->tiles_done));
    start_scores(b, m, wf_get(b->tiles_done));
    finish_scores(b, m, wf_get(b->tiles_done), wf_zero(k, WF_INDEX), 0);
    narrow_weights(m, weights);
    wf_unroll(k, 1);
    WF_FOR(k, step, 1, m->job.tiles, 1) {
        wf_value last = wf_get(b->tiles_done), turn = wf_add(last, 1);
        wf_ring_await(b->keys, turn);
        await_turn(b);
        start_scores(b, m, turn);
        start_values(b, m, weights, last);
        pass_turn(b);
        wf_value factors = finish_scores(b, m, turn, step, 1);
        // This never waits, but its branch keeps the assembler from waiting before the softmax.
        wf_ring_await(b->values, last);
        finish_values(b, m, last);
        narrow_weights(m, weights);
        WF_IF(k, wf_warp_any(wf_any(wf_ne(factors, 1))))
            softmax_rescale(m, factors);
        count_one(b->tiles_done);
    }
    start_values(b, m, weights, wf_get(b->tiles_done));
    finish_values(b, m, wf_get(b->tiles_done));
    count_one(b->tiles_done);
}

// Only the lane that will release the stage reads it, which is the order that racecheck can follow.
// The others read a spare element, since a branch would hide from the assembler that all agree.
static wf_value await_job(const block *b) {
    wf_ring_await(b->jobs, wf_get(b->jobs_done));
    return wf_warp_broadcast(wf_load(b->job_number, wf_min(wf_lane_id(b->s.k), 1)));
}

static void work_on_jobs(const block *b) {
    wf_kernel *k = b->s.k;
    matrix_outlet outlet =
        matrix_open_outlet(b->s.buffers[SCORES_OUT], b->workers, b->s.key->bulk_out);
    wf_var number = wf_var_of(await_job(b));
    WF_WHILE(k, wf_lt(wf_get(number), b->s.jobs)) {
        softmax m =
            softmax_start(&b->s, scores_find_job(&b->s, wf_get(number)), matrix_worker_warp(k));
        work_on_job(b, &m);
        softmax_finish(&m, outlet);
        count_one(b->jobs_done);
        wf_set(number, await_job(b));
    }
    matrix_close_outlet(outlet);
}

wf_kernel *attention_by_warpgroups(const void *bytes) {
    const scores_key *key = bytes;
    int workers = key->queries / WF_WARPGROUP_ROWS, warps = key->queries / WF_FRAGMENT;
    wf_kernel *k = matrix_warpgroup_kernel("attention_by_warpgroups", workers);
    block b = {scores_declare(k, key), workers, .jobs = wf_ring_new(k, 1, warps)};
    b.keys = wf_ring_new(k, SCORES_STAGES, warps);
    b.values = wf_ring_new(k, SCORES_STAGES, warps);
    b.job_number = wf_shared(k, "job_number", WF_INDEX, 2);
    b.turns = wf_shared(k, "turns", WF_U64, workers);
    WF_IF(k, wf_lt(wf_thread_id(k), workers))
        wf_mbarrier_init(b.turns, wf_thread_id(k), warps / workers);
    b.jobs_done = wf_var_new(k, WF_U32, 0);
    b.tiles_done = wf_var_new(k, WF_U32, 0);
    b.turns_taken = wf_var_new(k, WF_U32, 0);
    b.worker = matrix_worker(k);
    if (key->holds_queries)
        b.queries = wf_private(k, "queries", wf_vector(key->types[SCORES_Q], WF_FRAGMENT_LANES),
                               key->size / WF_FRAGMENT);
    wf_barrier(k);
    WF_IF(k, wf_lt(b.worker, 0)) {
        matrix_share_registers(k, workers, true);
        WF_IF(k, wf_eq(wf_thread_id(k), 0))
            fetch_jobs(&b);
    } else {
        matrix_share_registers(k, workers, false);
        work_on_jobs(&b);
    }
    return k;
}
