// A block sums the entries of one bucket in fixed point, and adds the sums to x. It picks them from
// the whole line, or from the piles that a deal has made. Where several blocks share a bucket, each
// takes its part of the entries, and the last to finish adds the parts in a fixed order.
//
// Only the deal shows which buckets are crowded. Their blocks list parts instead, for a second
// launch of the same kernel.
#include "runtime/ops/indexed/tallies/tallies.h"

#include "runtime/ops/axes.h"

enum { APPLY_BATCH = 7, MERGE_BATCH = 8 };

static void pick_entries(const tally *t, wf_value round) {
    const tally_line *l = &t->l;
    wf_kernel *k = l->k;
    int lanes = l->key->lanes, batch = l->key->batch, threads = l->key->threads;
    wf_value start = ops_flatten(t->part, wf_int(threads * batch), wf_mul(wf_thread_id(k), lanes));
    wf_unroll(k, 1);
    WF_FOR(k, first, start, l->entries, wf_mul(t->parts, threads * batch)) {
        fixed_terms terms = {.count = batch};
        wf_value vectors[FIXED_MOST_BATCH];
        for (int i = 0; lanes > 1 && i < batch; i += lanes)
            vectors[i / lanes] = tally_read_values(l, wf_add(first, i * threads));
        tally_read_elements(l, first, threads * lanes, terms.slot);
        for (int i = 0; i < batch; i++) {
            wf_value slot = wf_sub(terms.slot[i], t->first_element);
            wf_value own = wf_lt(wf_cast(slot, WF_U32), wf_cast(t->size, WF_U32));
            // Single values lie apart, so those of other buckets would cost a sector each.
            wf_value value =
                lanes > 1 ? wf_extract(vectors[i / lanes], i % lanes)
                          : tally_read_values(l, wf_select(own, wf_add(first, i * threads), 0));
            terms.slot[i] = wf_select(own, slot, fixed_spare_slot(&t->sums));
            terms.value[i] = wf_select(own, wf_cast(value, WF_F32), -0.0);
        }
        fixed_take(&t->sums, &terms, round);
    }
}

// A job is a bucket's number, its parts, and the first of those and this one among all parts.
static void choose_part(tally *t) {
    wf_kernel *k = t->l.k;
    wf_value block = wf_block_id(k), parts = wf_block_count_on(k, 1), first = wf_mul(block, parts);
    wf_var job = wf_var_of(
        wf_construct(WF_VALUES(block, parts, first, wf_add(first, wf_block_id_on(k, 1)))));
    if (t->l.key->dealt)
        tally_take_listed_part(t, job);
    t->number = wf_extract(wf_get(job), 0);
    t->parts = wf_extract(wf_get(job), 1);
    t->first_part = wf_extract(wf_get(job), 2);
    t->part = wf_sub(wf_extract(wf_get(job), 3), t->first_part);
    t->line = wf_divmod(t->number, t->l.buckets, &t->bucket);
    t->first_element = wf_mul(t->bucket, t->l.bucket_size);
    tally_choose_line(&t->l, t->line);
    t->size = wf_min(t->l.bucket_size, wf_sub(t->l.elements, t->first_element));
}

// Adding to x

static wf_value partial_at(const tally *t, wf_value part, wf_value slot) {
    return ops_flatten(wf_add(t->first_part, part), t->l.bucket_size, slot);
}

// Only the last block goes on, with the totals of all parts in place of its digits.
static void merge_parts(const tally *t) {
    wf_kernel *k = t->l.k;
    wf_value size = t->l.bucket_size;
    int threads = t->l.key->threads;
    wf_unroll(k, 1);
    WF_FOR(k, slot, wf_thread_id(k), size, threads)
        wf_store(t->partials, partial_at(t, t->part, slot), fixed_total(&t->sums, slot));
    WF_IF(k, wf_not(ops_arrives_last(t->tickets, t->first_part, t->parts)))
        wf_return(k);
    wf_value partials = ops_vectors(t->partials, 4);
    wf_unroll(k, 1);
    WF_FOR(k, slot, wf_mul(wf_thread_id(k), 4), size, threads * 4) {
        wf_var total = wf_var_of(wf_constant(k, wf_type_of(partials), -0.0));
        wf_unroll(k, MERGE_BATCH);
        WF_FOR(k, part, 0, t->parts, 1)
            wf_set(total,
                   wf_add(wf_get(total),
                          wf_load(partials, ops_vector_index(partial_at(t, part, slot), 4))));
        wf_store(wf_reinterpret(t->sums.digits, wf_type_of(partials)), ops_vector_index(slot, 4),
                 wf_get(total));
    }
    wf_barrier(k);
}

static void apply_sums(const tally *t) {
    const tally_line *l = &t->l;
    wf_kernel *k = l->k;
    int threads = l->key->threads;
    wf_value merged = wf_gt(t->parts, 1);
    WF_IF(k, merged)
        merge_parts(t);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_thread_id(k), t->size, threads * APPLY_BATCH) {
        wf_value place[APPLY_BATCH], total[APPLY_BATCH], old[APPLY_BATCH], wanted[APPLY_BATCH];
        for (int i = 0; i < APPLY_BATCH; i++) {
            wf_value slot = wf_min(wf_add(first, i * threads), wf_sub(t->size, 1));
            total[i] = wf_select(merged, wf_bitcast(wf_load(t->sums.digits, slot), WF_F32),
                                 fixed_total(&t->sums, slot));
            wanted[i] = wf_and(wf_lt(wf_add(first, i * threads), t->size), fixed_is_term(total[i]));
            place[i] = tally_place(l, l->in_x, wf_add(t->first_element, slot));
            old[i] = ops_load_if(wanted[i], t->x, place[i]);
        }
        for (int i = 0; i < APPLY_BATCH; i++)
            WF_IF(k, wanted[i])
                wf_store(t->x, place[i], indexed_updated(&l->key->update, old[i], total[i]));
    }
}

static void clear(wf_value array, int threads) {
    wf_kernel *k = wf_kernel_of(array);
    wf_value vectors = ops_vectors(array, 4);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_len(vectors), threads)
        wf_store(vectors, at, wf_zero(k, wf_type_of(vectors)));
}

static wf_kernel *build_tallies(const void *bytes) {
    const tally_key *key = bytes;
    tally t = {.l = tally_declare("update_by_tallies", key)};
    wf_kernel *k = t.l.k;
    t.x = wf_buffer(k, "x", key->update.type, WF_READ_WRITE);
    t.partials = wf_buffer(k, "partials", WF_F32, WF_READ_WRITE);
    t.tickets = wf_buffer(k, "tickets", WF_U32, WF_READ_WRITE);
    t.sums.scales = wf_dynamic_shared(k, "scales", WF_I32);
    t.sums.digits = wf_dynamic_shared(k, "digits", WF_U32);
    if (key->dealt)
        tally_declare_piles(&t);

    choose_part(&t);
    if (key->dealt)
        tally_find_piles(&t);
    fixed_expect(&t.sums, key->dealt
                              ? wf_mul(t.piles.vectors, FIXED_GROUP)
                              : wf_add(wf_div(t.l.entries, t.parts), key->threads * key->batch));
    clear(t.sums.scales, key->threads);
    clear(t.sums.digits, key->threads);
    wf_barrier(k);
    wf_unroll(k, 1);
    WF_FOR(k, round, 0, FIXED_ROUNDS, 1) {
        (key->dealt ? tally_collect : pick_entries)(&t, round);
        wf_barrier(k);
    }
    apply_sums(&t);
    return k;
}

static wf_status launch_tallies(const tally_plan *plan, const wf_scratch *scratch) {
    const indexed_problem *p = plan->p;
    char *memory = scratch->memory;
    wf_kernel *kernel = wf_kernel_cached(build_tallies, &plan->key, sizeof plan->key);
    wf_argument partials = ops_take(&memory, WF_F32, plan->most_parts * plan->bucket_size);
    wf_argument tickets = wf_memory(scratch->counters, ops_bytes(WF_U32, WF_SCRATCH_COUNTERS));
    wf_size size = {plan->lines * plan->buckets * plan->key.threads, plan->parts, 1};
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass(&arguments, WF_ARGUMENTS(TALLY_ARGUMENTS(plan), ops_memory(p->x), partials, tickets,
                                      plan->bucket_size + FIXED_SPARE_SLOTS,
                                      plan->bucket_size + FIXED_SPARE_SLOTS));
    if (!plan->key.dealt)
        return wf_launch_with(p->stream, kernel, size, arguments.at, arguments.count);

    wf_argument listed = ops_take(&memory, WF_U32, 4 * plan->most_parts);
    tally_dealt piles;
    OPS_TRY(tally_deal(plan, &memory, &piles));
    ops_pass(&arguments, WF_ARGUMENTS(piles.slots, piles.values, piles.starts, piles.part_count,
                                      listed, plan->tile, plan->tiles, plan->crowd, plan->quota,
                                      plan->tiles, plan->tiles, false));
    OPS_TRY(wf_launch_with(p->stream, kernel, size, arguments.at, arguments.count));
    arguments.at[arguments.count - 1] = wf_int_argument(true);
    size.x = plan->most_parts * plan->key.threads;
    return size.x ? wf_launch_with(p->stream, kernel, size, arguments.at, arguments.count) : WF_OK;
}

wf_status indexed_update_by_tallies(const indexed_problem *p) {
    tally_plan plan;
    tally_plan_for(p, &plan);
    size_t bytes = ops_room(WF_F32, plan.most_parts * plan.bucket_size);
    if (plan.key.dealt)
        bytes += ops_room(WF_U32, 4 * plan.most_parts) + tally_pile_bytes(&plan);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, bytes, &scratch));
    wf_status status = launch_tallies(&plan, &scratch);
    wf_scratch_end(p->stream, &scratch);
    return status;
}
