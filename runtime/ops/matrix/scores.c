// What both kernels of attention do alike: parameters and jobs.
#include "runtime/ops/matrix/scores.h"

scores scores_declare(wf_kernel *k, const scores_key *key) {
    static const char *const names[SCORES_OPERANDS] = {"out",  "q",    "k",     "v",
                                                       "bias", "mask", "totals"};
    scores s = {.key = key, .k = k};
    for (int i = 0; i < SCORES_OPERANDS; i++)
        if (key->types[i])
            s.buffers[i] =
                wf_strided_buffer(k, names[i], key->types[i], MATRIX_RANK,
                                  i == SCORES_OUT || i == SCORES_TOTALS ? WF_WRITE : WF_READ);
    s.counter = wf_buffer(k, "counter", WF_U32, WF_READ_WRITE);
#define DECLARE(name, type) s.name = wf_scalar(k, #name, type)
    DECLARE(scale, WF_F32), DECLARE(cap, WF_F32);
    DECLARE(nearest, WF_INDEX), DECLARE(furthest, WF_INDEX), DECLARE(group, WF_INDEX);
    DECLARE(query_tiles, WF_INDEX), DECLARE(slices, WF_INDEX), DECLARE(part_tiles, WF_INDEX);
    DECLARE(band, WF_INDEX), DECLARE(jobs, WF_INDEX);
    wf_type type = key->types[SCORES_Q];
    s.q = wf_shared_tiles(k, "q_tile", type, 1, key->queries, key->size);
    s.keys = wf_shared_tiles(k, "k_tiles", type, SCORES_STAGES, key->keys, key->size);
    s.values = wf_shared_tiles(k, "v_tiles", type, SCORES_STAGES, key->keys, key->slice);
    return s;
}

wf_status scores_launch(wf_stream *stream, const scores_plan *plan, const wf_tensor *operands,
                        uint32_t *counter) {
    const scores_key *key = &plan->key;
    ops_arguments arguments;
    arguments.count = 0;
    for (int i = 0; i < SCORES_OPERANDS; i++)
        if (key->types[i])
            ops_pass(&arguments, WF_ARGUMENTS(&operands[i]));
    ops_pass(&arguments, WF_ARGUMENTS(wf_memory(counter, counter ? sizeof *counter : 0),
                                      plan->scale, plan->cap, plan->nearest, plan->furthest,
                                      operands[SCORES_Q].shape[1] / operands[SCORES_K].shape[1],
                                      plan->query_tiles, plan->slices, plan->part_tiles, plan->band,
                                      plan->jobs));
    int64_t threads = (int64_t)key->queries / WF_FRAGMENT * key->warp_size;
    wf_size size = {plan->by_warpgroups
                        ? ops_min(plan->jobs, ops_device(stream)->cores) * (threads + WF_WARPGROUP)
                        : plan->jobs * threads,
                    1, 1};
    wf_kernel *kernel = wf_kernel_cached(
        plan->by_warpgroups ? attention_by_warpgroups : attention_by_warps, key, sizeof *key);
    return wf_launch_with(stream, kernel, size, arguments.at, arguments.count);
}

// The tiles that hold a key which one of the job's queries may see. If there are none, it gets the
// one after the last key.
static void find_tiles(const scores *s, scores_job *job, wf_value part) {
    int size = s->key->keys;
    wf_value keys = wf_extent(s->buffers[SCORES_K], MATRIX_ROWS), own = wf_mul(part, s->part_tiles);
    wf_value query_end =
        wf_min(wf_add(job->query, s->key->queries), wf_extent(s->buffers[SCORES_Q], MATRIX_ROWS));
    wf_value first = wf_max(wf_div(wf_add(job->query, s->nearest), size), own);
    wf_value end = wf_div(wf_add(wf_min(wf_add(query_end, s->furthest), keys), size - 1), size);
    wf_value count = wf_sub(wf_min(end, wf_add(own, s->part_tiles)), first);
    job->first_tile = wf_select(wf_gt(count, 0), first, wf_div(wf_add(keys, size - 1), size));
    job->tiles = wf_max(count, 1);
}

// A band's keys fit the cache. Jobs count down, so that the last band is a whole one, and
// within each the last queries go first, as they may see the most keys.
scores_job scores_find_job(const scores *s, wf_value number) {
    wf_value q = s->buffers[SCORES_Q], heads = wf_extent(q, 1), head, slice;
    wf_value all_heads = wf_div(wf_div(s->jobs, s->slices), s->query_tiles);
    number = wf_divmod(wf_sub(wf_sub(s->jobs, 1), number), s->slices, &slice);
    wf_value first_head =
        wf_mul(wf_divmod(number, wf_mul(s->band, s->query_tiles), &number), s->band);
    wf_value rank = wf_divmod(number, wf_min(s->band, wf_sub(all_heads, first_head)), &head);
    scores_job job = {.query = wf_mul(rank, s->key->queries),
                      .column = wf_mul(slice, s->key->slice)};
    job.out_batch = wf_divmod(wf_add(first_head, head), heads, &job.head);
    job.key_head = wf_div(job.head, s->group);
    find_tiles(s, &job, wf_divmod(job.out_batch, wf_extent(q, 0), &job.batch));
    return job;
}
