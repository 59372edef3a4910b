// Choosing attention's kernel, its tiles and the parts of its keys, and running it.
#include "runtime/ops/matrix/scores.h"

enum {
    WIDEST_SLICE = 128, // for warps, whose registers must hold its sums
    SHORTEST_PART = 4,  // tiles
    MOST_PARTS = 128,
    BLOCK_RESERVE = 1024, // bytes of shared memory that NVIDIA keeps for each block
    MOST_BLOCKS_PER_CORE = 8,
    CACHE_SHARE = 2, // a band's keys and values may fill one part in so many
};

static int64_t shared_bytes(const scores_key *key) {
    wf_type type = key->types[SCORES_Q];
    size_t stage =
        wf_tile_bytes(type, key->keys, key->size) + wf_tile_bytes(type, key->keys, key->slice);
    return (int64_t)(wf_tile_bytes(type, key->queries, key->size) + SCORES_STAGES * stage);
}

static bool reads_options(const scores_key *key) {
    return key->types[SCORES_BIAS] || key->types[SCORES_MASK];
}

// The more workers, the better they hide each other's softmax, but the fewer jobs there are to
// share out. Three have registers only for small heads.
static int choose_workers(const wf_device_info *device, const int64_t *q, int most) {
    static const int times[] = {[1] = 10, [2] = 15, [3] = 20}; // of a job
    int64_t least = INT64_MAX;
    int best = 1;
    for (int workers = 1; workers <= most; workers++) {
        int64_t jobs = q[0] * q[1] * ops_divide_up(q[MATRIX_ROWS], workers * WF_WARPGROUP_ROWS);
        int64_t time = ops_divide_up(jobs, device->cores) * times[workers];
        best = time < least ? workers : best;
        least = ops_min(time, least);
    }
    return best;
}

// Both return the blocks that a core holds.
static int64_t plan_warpgroups(scores_key *key, const wf_device_info *device, const int64_t *q) {
    int size = (int)ops_max(key->size, key->slice);
    int workers = choose_workers(device, q, size <= 96 && !reads_options(key) ? 3 : 2);
    key->queries = workers * WF_WARPGROUP_ROWS;
    key->holds_queries = workers < 3 && size <= 128 && !reads_options(key);
    key->keys = size > 128 || reads_options(key) ? 64 : workers == 3 && size > 64 ? 96 : 128;
    return 1;
}

static int64_t plan_warps(scores_key *key, const wf_device_info *device, const int64_t *q) {
    wf_type type = key->types[SCORES_Q];
    bool has_cores = device->is_gpu && matrix_is_half(type);
    key->unrolled = has_cores && !reads_options(key); // whose loads need the registers
    int64_t slices = ops_divide_up(key->slice, WIDEST_SLICE);
    key->slice = (int)ops_round_up(ops_divide_up(key->slice, slices), WF_FRAGMENT);
    key->queries = device->is_gpu && q[MATRIX_ROWS] > WF_FRAGMENT ? 4 * WF_FRAGMENT : WF_FRAGMENT;
    key->keys = !has_cores ? WF_FRAGMENT : key->queries > WF_FRAGMENT ? 64 : 32;
    while (shared_bytes(key) > matrix_tile_room(device, type, key->queries / WF_FRAGMENT)) {
        int *halved = key->keys > WF_FRAGMENT      ? &key->keys
                      : key->queries > WF_FRAGMENT ? &key->queries
                                                   : &key->slice;
        *halved = (int)ops_round_up(*halved / 2, WF_FRAGMENT);
    }
    return !device->is_gpu ? 1
                           : ops_max(ops_min((int64_t)(device->shared_bytes + BLOCK_RESERVE) /
                                                 (shared_bytes(key) + BLOCK_RESERVE),
                                             MOST_BLOCKS_PER_CORE),
                                     1);
}

// For few queries, a copy of the keys would cost more than warpgroups gain.
static bool suits_warpgroups(const wf_device_info *device, const wf_tensor *operands) {
    const wf_tensor *q = &operands[SCORES_Q], *k = &operands[SCORES_K], *v = &operands[SCORES_V];
    int64_t rows = q->shape[0] * q->shape[1] * q->shape[MATRIX_ROWS];
    return device->has_warpgroups && matrix_is_half(q->type) && q->shape[MATRIX_COLUMNS] > 0 &&
           ops_max(rows, k->shape[MATRIX_ROWS]) <= INT32_MAX / 2 &&
           (q->shape[MATRIX_ROWS] > WF_FRAGMENT || (matrix_suits_bulk(k) && matrix_suits_bulk(v)));
}

// The keys are split only as far as one wave of blocks has room.
static void plan_jobs(scores_plan *plan, const wf_device_info *device, const wf_tensor *operands) {
    scores_key *key = &plan->key;
    const int64_t *q = operands[SCORES_Q].shape, *v = operands[SCORES_V].shape;
    key->size = (int)ops_round_up(ops_max(q[MATRIX_COLUMNS], 1), WF_FRAGMENT);
    key->slice = (int)ops_round_up(v[MATRIX_COLUMNS], WF_FRAGMENT);
    key->warp_size = (uint8_t)device->warp_size;
    plan->by_warpgroups = suits_warpgroups(device, operands);
    int64_t wave =
        device->cores * (plan->by_warpgroups ? plan_warpgroups : plan_warps)(key, device, q);
    plan->query_tiles = ops_divide_up(q[MATRIX_ROWS], key->queries);
    plan->slices = ops_divide_up(v[MATRIX_COLUMNS], key->slice);
    plan->jobs = q[0] * q[1] * plan->query_tiles * plan->slices;
    int64_t tiles = ops_divide_up(v[MATRIX_ROWS], key->keys);
    int64_t parts =
        ops_max(ops_min(ops_min(wave / plan->jobs, tiles / SHORTEST_PART), MOST_PARTS), 1);
    plan->part_tiles = ops_divide_up(tiles, parts);
    plan->parts = ops_divide_up(tiles, plan->part_tiles);
    plan->jobs *= plan->parts;
    int64_t head_bytes =
        (int64_t)ops_bytes(key->types[SCORES_K], v[MATRIX_ROWS] * (key->size + key->slice));
    int64_t band = (int64_t)device->cache_bytes / CACHE_SHARE / head_bytes * (q[1] / v[1]);
    plan->band = ops_min(ops_max(band, 1), q[0] * q[1]);
}

// A thread for each element of the output, whose parts are contiguous.
static wf_kernel *build_merge(const void *key) {
    wf_kernel *k = ops_kernel("merge_attention", OPS_THREADS);
    wf_value out = wf_strided_buffer(k, "out", *(const wf_type *)key, MATRIX_RANK, WF_WRITE);
    wf_value sums = wf_buffer(k, "sums", WF_F32, WF_READ),
             totals = wf_buffer(k, "totals", wf_vector(WF_F32, 2), WF_READ);
    wf_value rows = wf_scalar(k, "rows", WF_INDEX), parts = wf_scalar(k, "parts", WF_INDEX);
    wf_value element = wf_global_id(k), row = wf_div(element, wf_extent(out, MATRIX_COLUMNS));
    wf_var highest = wf_var_of(wf_lowest(k, WF_F32)), total = wf_var_new(k, WF_F32, 0),
           sum = wf_var_new(k, WF_F32, 0);
    wf_unroll(k, 8);
    WF_FOR(k, part, 0, parts, 1)
        wf_set(highest, wf_max(wf_get(highest),
                               wf_extract(wf_load(totals, ops_flatten(part, rows, row)), 0)));
    wf_value base = wf_select(wf_eq(wf_get(highest), wf_lowest(k, WF_F32)), 0, wf_get(highest));
    wf_unroll(k, 8);
    WF_FOR(k, part, 0, parts, 1) {
        wf_value own = wf_load(totals, ops_flatten(part, rows, row));
        wf_value weight = wf_mul(wf_exp(wf_sub(wf_extract(own, 0), base)), wf_extract(own, 1));
        wf_set(total, wf_add(wf_get(total), weight));
        wf_set(sum, wf_fma(wf_load(sums, ops_flatten(part, wf_global_size(k), element)), weight,
                           wf_get(sum)));
    }
    wf_value result = wf_select(wf_eq(wf_get(total), 0), 0, wf_div(wf_get(sum), wf_get(total)));
    wf_view_write_unchecked(wf_view_linear(wf_view_of(out)), WF_AT(element),
                            wf_cast(result, wf_type_of(out)));
    return k;
}

// What the parts write for the merge: so many columns for each row of the output.
static wf_tensor part_results(const scores_plan *plan, const wf_tensor *out, int64_t columns,
                              char **memory) {
    wf_tensor results = {
        *memory, WF_F32, MATRIX_RANK,
        .shape = {plan->parts * out->shape[0], out->shape[1], out->shape[MATRIX_ROWS], columns}};
    *memory += ops_room(WF_F32, wf_tensor_count(&results));
    return matrix_strided(&results);
}

static wf_status run_plan(wf_stream *stream, scores_plan *plan, wf_tensor *operands,
                          wf_scratch scratch) {
    char *memory = scratch.memory;
    for (int i = SCORES_Q; i <= SCORES_V && plan->by_warpgroups; i++)
        OPS_TRY(matrix_repack(stream, &operands[i], OPS_WIDE_BYTES, &memory));
    wf_tensor out = operands[SCORES_OUT], *sums = &operands[SCORES_OUT],
              *totals = &operands[SCORES_TOTALS];
    if (plan->parts > 1) {
        *sums = part_results(plan, &out, out.shape[MATRIX_COLUMNS], &memory);
        *totals = part_results(plan, &out, 2, &memory);
        plan->key.types[SCORES_OUT] = plan->key.types[SCORES_TOTALS] = WF_F32;
    }
    plan->key.bulk_out = plan->by_warpgroups && matrix_suits_bulk(sums);
    OPS_TRY(scores_launch(stream, plan, operands, scratch.counters));
    if (plan->parts == 1)
        return WF_OK;
    int64_t count = wf_tensor_count(&out);
    return wf_launch(stream, wf_kernel_cached(build_merge, &out.type, sizeof out.type), count, &out,
                     ops_memory(sums), ops_memory(totals), count / out.shape[MATRIX_COLUMNS],
                     plan->parts);
}

wf_status scores_run(wf_stream *stream, scores_plan *plan, wf_tensor *operands) {
    plan_jobs(plan, ops_device(stream), operands);
    if (!plan->by_warpgroups && plan->parts == 1)
        return run_plan(stream, plan, operands, (wf_scratch){0});
    int64_t count = plan->parts > 1 ? plan->parts * wf_tensor_count(&operands[SCORES_OUT]) : 0;
    size_t bytes = ops_room(WF_F32, count) +
                   ops_room(WF_F32, 2 * count / operands[SCORES_OUT].shape[MATRIX_COLUMNS]);
    for (int i = SCORES_Q; i <= SCORES_V && plan->by_warpgroups; i++)
        bytes += matrix_repack_bytes(&operands[i], OPS_WIDE_BYTES);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, bytes, &scratch));
    wf_status status = run_plan(stream, plan, operands, scratch);
    wf_scratch_end(stream, &scratch);
    return status;
}
