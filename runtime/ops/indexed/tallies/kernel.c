// A block tallies the entries of one bucket in shared memory, and then applies them to x. It picks
// them from the whole line, or from the piles that a deal has made. Where several blocks share a
// bucket, each takes its part of the entries.
#include "runtime/ops/indexed/tallies/tallies.h"

// Summing

static void pick_entries(const tally *t, wf_value first, fixed_terms *terms) {
    const tally_line *l = &t->l;
    int bunch = l->key->bunch, warp = l->key->index.warp;
    wf_value entry = wf_mul(first, bunch), bunches[FIXED_MOST_BATCH] = {0};
    for (int i = 0; bunch > 1 && i < terms->count; i += bunch)
        bunches[i / bunch] = tally_read_values(l, wf_add(entry, i * warp));
    tally_read_cells(l, entry, terms->slot);
    for (int i = 0; i < terms->count; i++) {
        wf_value cell = wf_sub(terms->slot[i], t->first_cell);
        wf_value own = wf_lt(wf_cast(cell, WF_U32), wf_cast(t->size, WF_U32));
        // Single values lie apart, so those of other buckets would cost a sector each.
        terms->value[i] = bunch > 1
                              ? ops_part(bunches[i / bunch], i % bunch, bunch)
                              : tally_read_values(l, wf_select(own, wf_add(entry, i * warp), 0));
        terms->slot[i] = wf_select(own, fixed_slot(&t->sums, cell), fixed_spare_slot(&t->sums));
    }
}

typedef struct held_terms {
    wf_var slot[FIXED_MOST_BATCH], value[FIXED_MOST_BATCH];
    wf_var first; // their bunch
} held_terms;

static void read_terms(const tally *t, const held_terms *held, wf_value first) {
    fixed_terms terms = {.count = t->l.key->batch};
    (t->l.key->dealt ? tally_collect : pick_entries)(t, first, &terms);
    for (int i = 0; i < terms.count; i++) {
        wf_set(held->slot[i], terms.slot[i]);
        wf_set(held->value[i], word_of(&t->l.key->update, terms.value[i]));
    }
    wf_set(held->first, first);
}

// It takes each lane in turn, as if the cells had one sum.
static void take_terms(const tally *t, const fixed_terms *terms, wf_value round) {
    fixed_terms single = {.group = (int)ops_min(terms->count, TALLY_BUNCH)};
    for (int lane = 0; lane < t->sums.lanes; lane++)
        for (int i = 0; i < terms->count; i++, single.count++) {
            single.slot[single.count] = wf_add(terms->slot[i], lane * FIXED_BANKS);
            single.value[single.count] = ops_part(terms->value[i], lane, t->sums.lanes);
        }
    if (word_is_float(&t->l.key->update))
        fixed_take(&t->sums, &single, round);
    else
        for (int i = 0; i < single.count; i++)
            word_merge_into(&t->l.key->update, t->sums.digits, single.slot[i], single.value[i]);
}

// A thread takes the bunches from `start` on. The second round goes backwards, so it starts with
// the batch that is still in registers, which is often the only one.
static void sum_bunches(const tally *t, wf_value start, wf_value end, wf_value step) {
    wf_kernel *k = t->l.k;
    fixed_terms terms = {.count = t->l.key->batch};
    held_terms held = {.first = wf_var_of(start)};
    for (int i = 0; i < terms.count; i++) {
        held.slot[i] = wf_var_new(k, WF_INDEX, 0);
        held.value[i] = wf_var_new(k, word_type(&t->l.key->update, t->sums.lanes), 0);
    }
    wf_unroll(k, 1);
    WF_FOR(k, round, 0, word_is_float(&t->l.key->update) ? FIXED_ROUNDS : 1, 1) {
        wf_unroll(k, 1);
        WF_FOR(k, turn, start, end, step) {
            WF_IF(k, wf_or(wf_eq(round, 0), wf_gt(turn, start)))
                read_terms(t, &held,
                           wf_select(wf_eq(round, 0), turn, wf_sub(wf_get(held.first), step)));
            for (int i = 0; i < terms.count; i++) {
                terms.slot[i] = wf_get(held.slot[i]);
                terms.value[i] = wf_get(held.value[i]);
            }
            take_terms(t, &terms, round);
        }
        wf_barrier(k);
    }
}

static void clear(wf_value array, int threads) {
    wf_kernel *k = wf_kernel_of(array);
    wf_value vectors = ops_vectors(array, 4);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_len(vectors), threads)
        wf_store(vectors, at, wf_zero(k, wf_type_of(vectors)));
}

// A warp's bunches are neighbours, so that the warps which get none have nothing to do.
static void sum_entries(tally *t) {
    const tally_key *key = t->l.key;
    wf_kernel *k = t->l.k;
    int bunches = key->batch / key->bunch, turn = key->threads * bunches;
    wf_value start =
        ops_flatten(wf_warp_id(k), wf_int((int64_t)key->index.warp * bunches), wf_lane_id(k));
    fixed_expect(&t->sums, key->dealt
                               ? t->piles.entries
                               : wf_add(wf_div(t->l.entries, t->job.parts), turn * key->bunch));
    clear(t->sums.scales, key->threads);
    clear(t->sums.digits, key->threads);
    wf_barrier(k);
    if (key->dealt)
        sum_bunches(t, start, tally_bunch_count(t), wf_constant(k, WF_INDEX, turn));
    else
        sum_bunches(t, ops_flatten(t->job.part, wf_int(turn), start),
                    ops_vector_index(t->l.entries, key->bunch), wf_mul(t->job.parts, turn));
}

// Jobs

static void do_job(tally *t) {
    t->first_cell = wf_mul(t->job.bucket, t->l.bucket_size);
    tally_choose_line(&t->l, t->job.line);
    t->size = wf_min(t->l.bucket_size, wf_sub(t->l.cells, t->first_cell));
    if (t->l.key->grouped) // the last line may be too short for its last buckets
        t->size = wf_max(t->size, 0);
    sum_entries(t);
    tally_apply(t);
}

static tally_job own_job(const tally *t) {
    wf_kernel *k = t->l.k;
    tally_job job = {.part = wf_block_id_on(k, 1), .parts = wf_block_count_on(k, 1)};
    job.line = wf_divmod(wf_block_id(k), t->l.buckets, &job.bucket);
    job.first_part = wf_mul(wf_block_id(k), job.parts);
    return job;
}

static wf_value packed(tally_job job) {
    return wf_struct(WF_VALUES(job.line, job.bucket, job.part, job.parts, job.first_part));
}

// A block takes its own bucket unless that is crowded, and then any part that it has of one that
// is.
static void do_dealt_jobs(tally *t) {
    wf_kernel *k = t->l.k;
    if (tally_looks_for_order(t->l.key))
        tally_finish_if_sorted(&t->l, t->x);
    tally_declare_piles(t);
    tally_crowds crowds = tally_look_for_crowds(t);
    wf_unroll(k, 1);
    WF_FOR(k, turn, 0, wf_select(crowds.helps, 2, 1), 1) {
        wf_value own = wf_eq(turn, 0);
        wf_var chosen = wf_var_of(packed(own_job(t)));
        WF_IF(k, wf_not(own)) {
            wf_barrier(k);
            wf_set(chosen, packed(tally_crowd_job(&crowds)));
        }
        wf_value job = wf_get(chosen);
        t->job = (tally_job){wf_extract(job, 0), wf_extract(job, 1), wf_extract(job, 2),
                             wf_extract(job, 3), wf_extract(job, 4)};
        WF_IF(k, wf_or(wf_ge(t->job.line, t->l.outer), wf_ge(t->job.part, t->job.parts)))
            tally_leave_job(t);
        tally_measure_piles(t);
        WF_IF(k,
              wf_and(own, wf_or(wf_eq(t->piles.entries, 0), wf_gt(t->piles.entries, crowds.crowd))))
            tally_leave_job(t);
        wf_barrier(k);
        tally_place_signposts(t);
        do_job(t);
    }
    tally_forget_crowds(t, &crowds);
}

wf_kernel *tally_build(const void *bytes) {
    const tally_key *key = bytes;
    tally t = {.l = tally_declare("update_by_tallies", key), .sums.lanes = key->lanes};
    wf_kernel *k = t.l.k;
    t.x = wf_buffer(k, "x", key->update.type, WF_READ_WRITE);
    t.partials = wf_buffer(k, "partials", word_type(&key->update, 1), WF_READ_WRITE);
    t.tickets = wf_buffer(k, "tickets", WF_U32, WF_READ_WRITE);
    t.sums.scales = wf_dynamic_shared(k, "scales", WF_I32);
    t.sums.digits = wf_dynamic_shared(k, "digits", WF_U32);
    t.job = own_job(&t);
    (key->dealt ? do_dealt_jobs : do_job)(&t);
    return k;
}
