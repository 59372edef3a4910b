// From a block's tallies to x. Where several blocks share a bucket, the last to finish merges their
// parts in a fixed order.
#include "runtime/ops/indexed/tallies/tallies.h"

enum { APPLY_ELEMENTS = 8, MERGE_BATCH = 8, MERGE_LANES = 4 };

static wf_value words_of(const tally *t, int lanes) {
    return wf_reinterpret(t->sums.digits, word_type(&t->l.key->update, lanes));
}

static wf_value partial_at(const tally *t, wf_value part, wf_value place) {
    return ops_flatten(wf_add(t->job.first_part, part), wf_len(t->sums.digits), place);
}

// The bucket's cells, and any others whose sums lie between theirs.
static wf_value padded_size(const tally *t) {
    return wf_and(wf_add(t->size, FIXED_BANKS - 1), -FIXED_BANKS);
}

// Each thread leaves a word for each sum of its cells: in place of the digits, or as the block's
// part.
static void settle_sums(const tally *t, wf_value is_part) {
    wf_kernel *k = t->l.k;
    bool is_float = word_is_float(&t->l.key->update);
    wf_value end = is_float ? padded_size(t) : wf_select(is_part, padded_size(t), 0);
    wf_unroll(k, 1);
    WF_FOR(k, cell, wf_thread_id(k), end, t->l.key->threads) {
        wf_value place[WF_MAX_LANES], word[WF_MAX_LANES];
        for (int lane = 0; lane < t->sums.lanes; lane++) {
            place[lane] = wf_add(fixed_slot(&t->sums, cell), lane * FIXED_BANKS);
            word[lane] = is_float ? fixed_total(&t->sums, place[lane])
                                  : wf_load(t->sums.digits, place[lane]);
        }
        WF_IF(k, is_part) {
            for (int lane = 0; lane < t->sums.lanes; lane++)
                wf_store(t->partials, partial_at(t, t->job.part, place[lane]), word[lane]);
        } else {
            for (int lane = 0; lane < t->sums.lanes; lane++)
                wf_store(words_of(t, 1), place[lane], word[lane]);
        }
    }
}

// Only the last block goes on.
static void merge_parts(const tally *t) {
    wf_kernel *k = t->l.k;
    const update_key *update = &t->l.key->update;
    WF_IF(k, wf_not(ops_arrives_last(t->tickets, t->job.first_part, t->job.parts)))
        tally_leave_job(t);
    wf_value partials = ops_vectors(t->partials, MERGE_LANES);
    wf_unroll(k, 1);
    WF_FOR(k, place, wf_mul(wf_thread_id(k), MERGE_LANES), wf_mul(padded_size(t), t->sums.lanes),
           t->l.key->threads * MERGE_LANES) {
        wf_var total = wf_var_of(word_nothing(k, update, MERGE_LANES));
        wf_unroll(k, MERGE_BATCH);
        WF_FOR(k, part, 0, t->job.parts, 1) {
            wf_value words =
                wf_load(partials, ops_vector_index(partial_at(t, part, place), MERGE_LANES));
            wf_set(total, word_merged(update, wf_get(total), words));
        }
        wf_store(words_of(t, MERGE_LANES), ops_vector_index(place, MERGE_LANES), wf_get(total));
    }
    wf_barrier(k);
}

static wf_value load_cell(const tally *t, wf_value cell) {
    wf_value words[WF_MAX_LANES] = {0};
    for (int lane = 0; lane < t->sums.lanes; lane++)
        words[lane] =
            wf_load(words_of(t, 1), wf_add(fixed_slot(&t->sums, cell), lane * FIXED_BANKS));
    return ops_join(words, t->sums.lanes);
}

void tally_apply(const tally *t) {
    const tally_line *l = &t->l;
    wf_kernel *k = l->k;
    int threads = l->key->threads, batch = APPLY_ELEMENTS / t->sums.lanes;
    wf_value is_part = wf_gt(t->job.parts, 1);
    settle_sums(t, is_part);
    WF_IF(k, is_part)
        merge_parts(t);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_thread_id(k), t->size, threads * batch) {
        wf_value place[APPLY_ELEMENTS], words[APPLY_ELEMENTS];
        wf_value wanted[APPLY_ELEMENTS], old[APPLY_ELEMENTS];
        for (int i = 0; i < batch; i++) {
            wf_value cell = wf_add(first, i * threads), inside = wf_lt(cell, t->size);
            words[i] = load_cell(t, wf_select(inside, cell, first));
            wanted[i] = wf_and(inside, word_counts(&l->key->update, words[i]));
            place[i] = tally_place(l, l->in_x, wf_add(t->first_cell, cell));
            old[i] = tally_load_if(wanted[i], l->key, t->x, place[i]);
        }
        for (int i = 0; i < batch; i++)
            WF_IF(k, wanted[i])
                tally_store(l->key, t->x, place[i],
                            word_applied(&l->key->update, old[i], words[i]));
    }
}
