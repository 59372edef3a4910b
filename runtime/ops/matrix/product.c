// What both kernels of matmul do alike: parameters, jobs and the epilogue.
#include "runtime/ops/matrix/product.h"

product product_declare(wf_kernel *k, const product_key *key) {
    static const char *const names[PRODUCT_OPERANDS] = {"out",    "a",      "b",
                                                        "input0", "input1", "input2"};
    product p = {.key = key, .k = k};
    for (int i = 0; i < PRODUCT_OPERANDS && key->types[i]; i++)
        p.buffers[i] =
            wf_strided_buffer(k, names[i], key->types[i], MATRIX_RANK, i ? WF_READ : WF_WRITE);
    p.tiles[0] = wf_scalar(k, "row_tiles", WF_INDEX);
    p.tiles[1] = wf_scalar(k, "column_tiles", WF_INDEX);
    p.band = wf_scalar(k, "band", WF_INDEX);
    p.steps = wf_scalar(k, "steps", WF_INDEX);
    p.part_steps = wf_scalar(k, "part_steps", WF_INDEX);
    p.jobs = wf_scalar(k, "jobs", WF_INDEX);
    if (key->epilogue)
        ops_declare_numbers(k, key->types[PRODUCT_OUT], p.numbers);
    for (int side = 0; side < 2; side++) {
        int extents[] = {key->tile[side], key->depth}, swap = key->transposed[side];
        wf_tile stored = wf_shared_tiles(k, side ? "b_tiles" : "a_tiles", key->types[PRODUCT_A],
                                         key->stages, extents[swap], extents[!swap]);
        p.factors[side] = swap ? wf_tile_transpose(stored) : stored;
    }
    return p;
}

wf_status product_launch(wf_stream *stream, const product_plan *plan, const wf_tensor *operands,
                         const wf_function *epilogue) {
    const product_key *key = &plan->key;
    const wf_device_info *device = ops_device(stream);
    ops_arguments arguments;
    arguments.count = 0;
    for (int i = 0; i < PRODUCT_OPERANDS && key->types[i]; i++)
        ops_pass(&arguments, WF_ARGUMENTS(&operands[i]));
    ops_pass(&arguments, WF_ARGUMENTS(plan->tiles[0], plan->tiles[1], plan->band, plan->steps,
                                      plan->part_steps, plan->jobs));
    if (key->epilogue)
        ops_pass_numbers(&arguments, epilogue);
    int64_t threads = (int64_t)key->warps[0] * key->warps[1] * device->warp_size;
    wf_size size = {plan->by_warpgroups
                        ? ops_min(plan->jobs, device->cores) * (threads + WF_WARPGROUP)
                        : plan->jobs * threads,
                    1, 1};
    wf_kernel *kernel = wf_kernel_cached(
        plan->by_warpgroups ? product_by_warpgroups : product_by_warps, key, sizeof *key);
    return wf_launch_with(stream, kernel, size, arguments.at, arguments.count);
}

// Jobs that run together cover a square of tiles, so that they share their factors in the cache.
product_job product_find_job(const product *p, wf_value number) {
    wf_value a = p->buffers[PRODUCT_A], column, row, tile;
    product_job job;
    job.out_outer = wf_divmod(wf_divmod(number, wf_mul(p->tiles[0], p->tiles[1]), &tile),
                              wf_extent(a, 1), &job.inner);
    wf_value part = wf_divmod(job.out_outer, wf_extent(a, 0), &job.outer);
    wf_value first_row = wf_mul(wf_divmod(tile, wf_mul(p->band, p->tiles[1]), &tile), p->band);
    column = wf_divmod(tile, wf_min(p->band, wf_sub(p->tiles[0], first_row)), &row);
    job.corner[0] = wf_mul(wf_add(first_row, row), p->key->tile[0] / WF_FRAGMENT);
    job.corner[1] = wf_mul(column, p->key->tile[1] / WF_FRAGMENT);
    job.first_step = wf_mul(part, p->part_steps);
    job.steps = wf_min(p->part_steps, wf_sub(p->steps, job.first_step));
    return job;
}

// A user's function sees one element at a time.
wf_value product_finish(const product *p, const product_job *job, wf_value row, wf_value column,
                        wf_value sums) {
    const product_key *key = p->key;
    if (!key->epilogue)
        return sums;
    wf_value fragments[1 + WF_MAX_EPILOGUE_INPUTS] = {sums}, results[WF_FRAGMENT_LANES];
    int count = 1;
    for (int i = PRODUCT_INPUTS; i < PRODUCT_OPERANDS && key->types[i]; i++)
        fragments[count++] =
            wf_fragment_load(matrix_at(p->buffers[i], job->outer, job->inner),
                             wf_add(job->corner[0], row), wf_add(job->corner[1], column));
    for (int lane = 0; lane < WF_FRAGMENT_LANES; lane++) {
        wf_value elements[1 + WF_MAX_EPILOGUE_INPUTS];
        for (int i = 0; i < count; i++)
            elements[i] = wf_extract(fragments[i], lane);
        results[lane] = wf_cast(key->epilogue(elements, p->numbers), key->types[PRODUCT_OUT]);
    }
    return wf_construct(results, WF_FRAGMENT_LANES);
}
