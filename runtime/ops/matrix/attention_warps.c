// Attention on any target. A block takes one job, and each of its warps 16 queries.
#include "runtime/ops/matrix/scores.h"

static void fetch_tile(const void *context, wf_value step, wf_value stage) {
    const softmax *m = context;
    const scores *s = m->s;
    wf_value key = wf_mul(wf_add(m->job.first_tile, step), s->key->keys);
    wf_tile_fetch(wf_tile_next(s->keys, stage),
                  matrix_at(s->buffers[SCORES_K], m->job.batch, m->job.key_head), key, 0);
    wf_tile_fetch(wf_tile_next(s->values, stage),
                  matrix_at(s->buffers[SCORES_V], m->job.batch, m->job.key_head), key,
                  m->job.column);
}

static void find_products(const softmax *m, wf_tile keys) {
    const scores *s = m->s;
    int count = s->key->keys / WF_FRAGMENT;
    for (int i = 0; i < count; i++)
        wf_store(m->scores, i, 0);
    wf_unroll(s->k, s->key->unrolled ? 0 : 1);
    WF_FOR(s->k, deep, 0, s->key->size / WF_FRAGMENT, 1) {
        wf_value queries = wf_tile_load(s->q, wf_warp_id(s->k), deep);
        for (int i = 0; i < count; i++)
            wf_store(
                m->scores, i,
                wf_fragment_multiply(queries, wf_tile_load(keys, i, deep), wf_load(m->scores, i)));
    }
}

static void add_values(const softmax *m, wf_tile values) {
    const scores_key *key = m->s->key;
    for (int i = 0; i < key->keys / WF_FRAGMENT; i++) {
        wf_value weights = wf_cast(wf_load(m->scores, i), key->types[SCORES_V]);
        for (int j = 0; j < key->slice / WF_FRAGMENT; j++)
            wf_store(m->sums, j,
                     wf_fragment_multiply(weights, wf_tile_load(wf_tile_transpose(values), j, i),
                                          wf_load(m->sums, j)));
    }
}

static void use_tile(const void *context, wf_value step, wf_value stage) {
    const softmax *m = context;
    find_products(m, wf_tile_next(m->s->keys, stage));
    softmax_rescale(m, softmax_step(m, wf_add(m->job.first_tile, step)));
    add_values(m, wf_tile_next(m->s->values, stage));
}

wf_kernel *attention_by_warps(const void *bytes) {
    const scores_key *key = bytes;
    wf_kernel *k = ops_kernel("attention", key->queries / WF_FRAGMENT * key->warp_size);
    scores s = scores_declare(k, key);
    softmax m = softmax_start(&s, scores_find_job(&s, wf_block_id(k)), wf_warp_id(k));
    // These copies join the group of the first keys.
    wf_tile_fetch(s.q, matrix_at(s.buffers[SCORES_Q], m.job.batch, m.job.head), m.job.query, 0);
    matrix_run_pipeline((matrix_pipeline){SCORES_STAGES, fetch_tile, use_tile, &m}, m.job.tiles);
    softmax_finish(&m, (matrix_outlet){.buffer = s.buffers[SCORES_OUT]});
    return k;
}
