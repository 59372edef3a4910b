// How the blocks of a deal find out together whether the indices are sorted.
#include "runtime/ops/indexed/tallies/tallies.h"

enum {
    BATCH = 4,
    LONGEST_RUN = 64, // stretches, as one thread joins their carries
};

static wf_value index_at(const tally_line *l, wf_value position) {
    return wf_load(l->reader.indices, wf_min(position, wf_sub(l->entries, 1)));
}

// A piece is every so many chunks, from the last on, so that the first stay in the cache. Each is
// loaded while the one before it is looked at.
static wf_value is_in_order(const tally_line *l, wf_value piece, wf_value pieces) {
    wf_kernel *k = l->k;
    int warp = l->key->index.warp, chunk = l->key->threads * BATCH;
    int longest = LONGEST_RUN * l->key->batch * warp;
    wf_value own = ops_flatten(wf_warp_id(k), wf_int((int64_t)warp * BATCH), wf_lane_id(k));
    wf_value top = wf_add(wf_and(wf_sub(l->entries, 1), -chunk), own), step = wf_mul(pieces, chunk);
    wf_var fails = wf_var_new(k, WF_BOOL, false), reaches = wf_var_new(k, WF_BOOL, false),
           held[BATCH + 2];
    for (int i = 0; i < BATCH + 2; i++)
        held[i] = wf_var_new(k, l->key->index.type, 0);
    wf_unroll(k, 1);
    WF_FOR(k, done, wf_mul(piece, chunk), wf_add(l->entries, step), step) {
        wf_value found = wf_and(wf_get(reaches), wf_eq(wf_get(held[0]), wf_get(held[BATCH + 1])));
        for (int i = 0; i < BATCH; i++)
            found = wf_or(found,
                          wf_gt(wf_get(held[i]), tally_next(wf_get(held[i]), wf_get(held[i + 1]))));
        wf_set(fails, wf_or(wf_get(fails), found));
        wf_value first = wf_sub(top, done);
        WF_IF(k, wf_lt(done, l->entries))
            for (int i = 0; i < BATCH + 2; i++)
                wf_set(held[i], index_at(l, wf_add(first, i <= BATCH ? i * warp : longest)));
        wf_set(reaches, wf_lt(wf_add(first, longest), l->entries));
    }
    return wf_not(wf_block_reduce(wf_or, wf_get(fails)));
}

// The blocks take pieces of the indices in turn until none is left, and then wait for the rest to
// be done. Only running blocks have pieces, so the wait always ends. The progress has the pieces
// taken in its low word, and those done in its high one, where one that fails counts for more than
// all.
static wf_value check_together(const tally_line *l, const tally_sorted *s, wf_value pieces) {
    wf_kernel *k = l->k;
    wf_value post = wf_shared(k, "post", wf_vector(WF_U32, 2), 1);
    wf_var own = wf_var_new(k, WF_U32, 0), done = wf_var_new(k, WF_U32, 0);
    wf_var busy = wf_var_new(k, WF_BOOL, true);
    WF_WHILE(k, wf_get(busy)) {
        WF_IF(k, wf_eq(wf_thread_id(k), 0)) {
            wf_value step = wf_construct(WF_VALUES(wf_constant(k, WF_U32, 1), wf_get(own)));
            wf_value before = wf_bitcast(wf_atomic_add(s->progress, 0, wf_bitcast(step, WF_U64)),
                                         wf_type_of(post));
            wf_value piece = wf_extract(before, 0);
            wf_var all = wf_var_of(wf_extract(wf_add(before, step), 1));
            WF_WHILE(k, wf_and(wf_ge(piece, pieces), wf_lt(wf_get(all), pieces)))
                wf_set(all, wf_cast(wf_shr(wf_atomic_load(s->progress, 0), 32), WF_U32));
            wf_store(post, 0, wf_construct(WF_VALUES(piece, wf_get(all))));
        }
        wf_barrier(k);
        wf_value posted = wf_load(post, 0);
        wf_set(done, wf_extract(posted, 1));
        wf_set(busy, wf_lt(wf_get(done), pieces));
        WF_IF(k, wf_get(busy)) {
            wf_value in_order =
                is_in_order(l, wf_cast(wf_extract(posted, 0), WF_INDEX), wf_cast(pieces, WF_INDEX));
            wf_set(own, wf_select(in_order, 1, wf_add(pieces, 1)));
        }
    }
    return wf_eq(wf_get(done), pieces);
}

// The first few indices settle it for most that are not. Sorted ones must also be rows as they
// stand, which their ends show.
wf_value tally_is_sorted(const tally_line *l, const tally_sorted *s, wf_value pieces) {
    wf_var sorted = wf_var_new(l->k, WF_BOOL, false);
    wf_value lane = wf_lane_id(l->k), end = index_at(l, wf_select(wf_eq(lane, 0), 0, l->entries));
    wf_value odd = wf_ge(wf_cast(end, WF_U64), wf_cast(l->reader.extent, WF_U64));
    wf_value descends = wf_gt(index_at(l, lane), index_at(l, wf_add(lane, 1)));
    WF_IF(l->k, wf_not(wf_warp_any(wf_or(odd, descends))))
        wf_set(sorted, check_together(l, s, pieces));
    WF_IF(l->k, wf_eq(wf_global_id(l->k), 0))
        wf_store(s->verdict, 0, wf_cast(wf_get(sorted), WF_U32));
    return wf_get(sorted);
}
