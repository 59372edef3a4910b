// The memory and the launches of a plan.
#include "runtime/ops/indexed/tallies/tallies.h"

#include "runtime/ops/axes.h"

// The first three must be zeros, and the kernels leave them so.
enum { TICKETS, PROGRESS, TOTALS, PARTIALS, SLOTS, VALUES, STARTS, VERDICT, ROWS, CARRIES, ARRAYS };

typedef struct array {
    wf_type type;
    int64_t length;
} array;

// The plan as its deal sees it. If that deals positions, it has a single line of single cells.
static tally_plan deal_of(const tally_plan *plan) {
    tally_plan deal = *plan;
    if (tally_deals_positions(&plan->key)) {
        deal.outer = deal.inner = deal.key.lanes = 1;
        deal.key.across = false;
        deal.bucket_size /= plan->inner;
    }
    // A thread takes as many entries as it has registers for, unless that takes a further launch.
    int64_t batch =
        ops_min(FIXED_MOST_BATCH / ops_power_above(deal.key.lanes), plan->tile / OPS_THREADS);
    if (indexed_has_few_values(plan->p))
        batch = ops_min(batch, FIXED_MOST_BATCH / 2);
    deal.key.bunch = 1;
    deal.key.batch = (uint16_t)ops_max(batch, plan->tile / WF_MAX_THREADS);
    deal.key.threads = (int)(plan->tile / deal.key.batch);
    return deal;
}

static int64_t stretches_of(const tally_plan *deal) {
    int64_t warps = deal->key.threads / deal->key.index.warp;
    return tally_looks_for_order(&deal->key) ? deal->tiles * warps : 0;
}

static void list_dealt_arrays(const tally_plan *deal, array *arrays) {
    int64_t tiles = deal->outer * deal->tiles, carries = 2 * deal->outer * stretches_of(deal);
    arrays[PROGRESS] = (array){WF_U64, 1};
    arrays[TOTALS] = (array){WF_U32, deal->most_parts ? deal->outer * (deal->buckets + 1) : 0};
    arrays[SLOTS] = (array){WF_U16, tiles * deal->tile};
    arrays[VALUES] = (array){tally_pile_type(&deal->key), tiles * deal->tile * deal->key.lanes};
    arrays[STARTS] = (array){WF_U16, tiles * (deal->buckets + 1)};
    arrays[VERDICT] = (array){WF_U32, 1};
    arrays[ROWS] = (array){WF_I32, carries};
    arrays[CARRIES] = (array){WF_F32, carries * deal->key.lanes};
}

static size_t room_for(const array *arrays, int count) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += arrays[i].length ? ops_room(arrays[i].type, arrays[i].length) : 0;
    return bytes;
}

static void pass_sorted(ops_arguments *arguments, const tally_plan *deal, const wf_argument *at) {
    if (tally_looks_for_order(&deal->key))
        ops_pass(arguments, WF_ARGUMENTS(at[PROGRESS], at[VERDICT], at[ROWS], at[CARRIES],
                                         stretches_of(deal)));
}

static wf_status launch(const tally_plan *plan, wf_kernel_builder build, int64_t blocks,
                        const ops_arguments *arguments) {
    return wf_launch_with(plan->p->stream, wf_kernel_cached(build, &plan->key, sizeof plan->key),
                          (wf_size){blocks * plan->key.threads, plan->parts, 1}, arguments->at,
                          arguments->count);
}

static wf_status launch_deal(const tally_plan *deal, const wf_argument *at) {
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass(&arguments, WF_ARGUMENTS(TALLY_ARGUMENTS(deal), at[SLOTS], at[VALUES], at[STARTS],
                                      at[TOTALS], deal->buckets + 1, deal->bucket_size));
    pass_sorted(&arguments, deal, at);
    int64_t pieces =
        ops_min(deal->tiles, (int64_t)deal->p->device->cores * WF_MAX_THREADS / deal->key.threads);
    if (tally_looks_for_order(&deal->key))
        ops_pass(&arguments, WF_ARGUMENTS(ops_memory(deal->p->x), pieces));
    int64_t blocks = deal->outer * deal->tiles;
    if (!tally_looks_for_order(&deal->key) || deal->key.batch < FIXED_MOST_BATCH)
        return launch(deal, tally_build_deal, blocks, &arguments);
    tally_plan half = *deal;
    half.key.task = TALLY_SUM_IF_SORTED;
    OPS_TRY(launch(&half, tally_build_deal, blocks, &arguments));
    half.key.task = TALLY_DEAL_IF_NOT;
    return launch(&half, tally_build_deal, blocks, &arguments);
}

static wf_status launch_all(const tally_plan *plan, const tally_plan *deal, const wf_argument *at) {
    int64_t room = fixed_room(plan->bucket_size, plan->key.lanes),
            blocks = plan->lines * plan->buckets;
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass(&arguments,
             WF_ARGUMENTS(TALLY_ARGUMENTS(plan), ops_memory(plan->p->x), at[PARTIALS], at[TICKETS],
                          word_is_float(&plan->key.update) ? room : 0, room));
    if (!plan->key.dealt)
        return launch(plan, tally_build, blocks, &arguments);
    OPS_TRY(launch_deal(deal, at));
    pass_sorted(&arguments, deal, at);
    int64_t ends = plan->tiles, ranges = plan->tiles; // the lengths of shared arrays
    ops_pass(&arguments,
             WF_ARGUMENTS(at[SLOTS], at[VALUES], at[STARTS], plan->tile, plan->tiles, ends, ranges,
                          at[TOTALS], plan->crowd, plan->quota, plan->most_parts / plan->lines));
    return launch(plan, tally_build, ops_max(blocks, plan->most_parts), &arguments);
}

wf_status tally_run(const tally_plan *plan) {
    wf_stream *stream = plan->p->stream;
    // There is a ticket for each part, and one for the totals.
    array arrays[ARRAYS] = {
        [TICKETS] = {WF_U32, plan->most_parts + 1},
        [PARTIALS] = {WF_F32, plan->most_parts * fixed_room(plan->bucket_size, plan->key.lanes)}};
    tally_plan deal = plan->key.dealt ? deal_of(plan) : *plan;
    if (plan->key.dealt)
        list_dealt_arrays(&deal, arrays);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, room_for(arrays, ARRAYS), &scratch));

    // Zeros that fit among the counters need no launch to clear them.
    size_t zero_bytes = room_for(arrays, PARTIALS);
    bool counts = zero_bytes <= ops_bytes(WF_U32, WF_SCRATCH_COUNTERS);
    char *zeros = counts ? (char *)scratch.counters : scratch.memory, *next = zeros;
    wf_argument at[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        next = i == PARTIALS ? (char *)scratch.memory + zero_bytes : next;
        at[i] = arrays[i].length ? ops_take(&next, arrays[i].type, arrays[i].length)
                                 : wf_memory(NULL, 0);
    }
    wf_status status = counts ? WF_OK : wf_memset(stream, zeros, 0, zero_bytes);
    if (status == WF_OK)
        status = launch_all(plan, &deal, at);
    if (status != WF_OK) // the deal may have run alone
        wf_memset(stream, zeros, 0, zero_bytes);
    wf_scratch_end(stream, &scratch);
    return status;
}
