// How a bucket's block reads its pile of each tile. Piles have any lengths, so they are taken as
// aligned vectors that are numbered through all, and a thread searches for the pile of each.
#include "runtime/ops/indexed/tallies/tallies.h"

enum { MOST_PARTS = 128 }; // of a bucket, as one block merges them

void tally_declare_piles(tally *t) {
    wf_kernel *k = t->l.k;
    t->piles.all_slots = wf_buffer(k, "all_slots", wf_vector(WF_U16, FIXED_GROUP), WF_READ);
    t->piles.all_values = wf_buffer(
        k, "all_values", wf_vector(tally_pile_type(&t->l.key->update), FIXED_GROUP), WF_READ);
    t->piles.starts = wf_buffer(k, "starts", WF_U16, WF_READ);
    t->piles.part_count = wf_buffer(k, "part_count", WF_U32, WF_READ_WRITE);
    t->piles.listed = wf_buffer(k, "listed", wf_vector(WF_U32, 4), WF_READ_WRITE);
    t->piles.tile = wf_scalar(k, "tile", WF_INDEX);
    t->piles.tiles = wf_scalar(k, "tiles", WF_INDEX);
    t->piles.crowd = wf_scalar(k, "crowd", WF_INDEX);
    t->piles.quota = wf_scalar(k, "quota", WF_INDEX);
    t->piles.ends = wf_dynamic_shared(k, "ends", WF_U32);
    t->piles.ranges = wf_dynamic_shared(k, "ranges", wf_vector(WF_U16, 2));
    t->piles.helps = wf_scalar(k, "helps", WF_BOOL);
}

static wf_value tile_of(const tally *t, wf_value pile) {
    return ops_flatten(t->line, t->piles.tiles, ops_flatten(pile, t->parts, t->part));
}

static wf_value vectors_below(wf_value entry) {
    return ops_vector_index(wf_add(entry, FIXED_GROUP - 1), FIXED_GROUP);
}

static void measure_piles(tally *t) {
    wf_kernel *k = t->l.k;
    t->piles.count = wf_div(wf_add(wf_sub(t->piles.tiles, t->part), wf_sub(t->parts, 1)), t->parts);
    wf_var vectors = wf_var_new(k, WF_U32, 0);
    wf_unroll(k, 1);
    WF_FOR(k, first, 0, t->piles.count, t->l.key->threads) {
        wf_value pile = wf_add(first, wf_thread_id(k)), live = wf_lt(pile, t->piles.count), total;
        wf_value at = ops_flatten(tile_of(t, pile), wf_add(t->l.buckets, 1), t->bucket);
        wf_value start = ops_load_if(live, t->piles.starts, at),
                 end = ops_load_if(live, t->piles.starts, wf_add(at, 1));
        wf_value own = wf_sub(vectors_below(end), ops_vector_index(start, FIXED_GROUP));
        own = wf_cast(wf_select(wf_lt(start, end), own, 0), WF_U32);
        wf_value below = wf_block_scan_exclusive(WF_SUM, own, wf_get(vectors), &total);
        WF_IF(k, live) {
            wf_store(t->piles.ends, pile, wf_add(below, own));
            wf_store(t->piles.ranges, pile, wf_construct(WF_VALUES(start, end)));
        }
        wf_set(vectors, total);
    }
    t->piles.vectors = wf_cast(wf_get(vectors), WF_INDEX);
}

static wf_value end_of(const tally *t, wf_value pile) {
    return wf_cast(wf_load(t->piles.ends, pile), WF_INDEX);
}

// The pile that holds a vector, which is one of `count` from `first` on.
static wf_value search_piles(const tally *t, wf_value vector, wf_value first, wf_value count) {
    wf_var low = wf_var_of(first), left = wf_var_of(count);
    WF_WHILE(t->l.k, wf_gt(wf_get(left), 1)) {
        wf_value half = wf_shr(wf_get(left), 1), middle = wf_add(wf_get(low), half);
        wf_set(low, wf_select(wf_le(end_of(t, wf_sub(middle, 1)), vector), middle, wf_get(low)));
        wf_set(left, wf_sub(wf_get(left), half));
    }
    return wf_get(low);
}

// Each thread makes one long search, so that all the others are short.
static void place_signposts(tally *t) {
    wf_kernel *k = t->l.k;
    int threads = t->l.key->threads;
    wf_value last = wf_max(wf_sub(t->piles.vectors, 1), 0), post = wf_add(wf_thread_id(k), 1);
    wf_value share = wf_cast(wf_div(last, threads), WF_U32);
    t->piles.signposts = wf_shared(k, "signposts", WF_U16, threads + 1);
    t->piles.spacing = wf_sub(32, wf_cast(wf_leading_zeros(share), WF_INDEX));
    wf_value pile = search_piles(t, wf_min(wf_shl(post, t->piles.spacing), last),
                                 wf_zero(k, WF_INDEX), t->piles.count);
    wf_store(t->piles.signposts, post, wf_cast(pile, WF_U16));
    WF_IF(k, wf_eq(post, 1))
        wf_store(t->piles.signposts, 0, 0);
}

static wf_value pile_of(const tally *t, wf_value vector) {
    wf_value post = wf_shr(vector, t->piles.spacing),
             first = wf_cast(wf_load(t->piles.signposts, post), WF_INDEX);
    wf_value last = wf_cast(wf_load(t->piles.signposts, wf_add(post, 1)), WF_INDEX);
    return search_piles(t, vector, first, wf_add(wf_sub(last, first), 1));
}

void tally_collect(const tally *t, wf_value round) {
    wf_kernel *k = t->l.k;
    wf_unroll(k, 1);
    WF_FOR(k, turn, wf_thread_id(k), t->piles.vectors, t->l.key->threads) {
        // Each round starts with what is likeliest to be still in the cache.
        wf_value vector =
            wf_select(wf_eq(round, 0), wf_sub(wf_sub(t->piles.vectors, 1), turn), turn);
        wf_value pile = pile_of(t, vector),
                 range = wf_cast(wf_load(t->piles.ranges, pile), WF_INDEX);
        wf_value place =
            wf_sub(vectors_below(wf_extract(range, 1)), wf_sub(end_of(t, pile), vector));
        wf_value at =
            ops_flatten(tile_of(t, pile), ops_vector_index(t->piles.tile, FIXED_GROUP), place);
        wf_value slots = wf_load(t->piles.all_slots, at), values = wf_load(t->piles.all_values, at);
        range = wf_sub(range, wf_mul(place, FIXED_GROUP));
        fixed_terms terms = {.count = FIXED_GROUP};
        for (int i = 0; i < FIXED_GROUP; i++) {
            wf_value own = wf_and(wf_le(wf_extract(range, 0), i), wf_gt(wf_extract(range, 1), i));
            terms.slot[i] = wf_cast(wf_extract(slots, i), WF_INDEX);
            terms.value[i] = wf_select(own, wf_cast(wf_extract(values, i), WF_F32), -0.0);
        }
        fixed_take(&t->sums, &terms, round);
    }
}

static void list_parts_if_crowded(const tally *t) {
    wf_kernel *k = t->l.k;
    // All but a pile's first and last vector are full.
    wf_value entries = wf_mul(wf_sub(t->piles.vectors, wf_mul(t->piles.count, 2)), FIXED_GROUP);
    WF_IF(k, wf_and(wf_not(t->piles.helps), wf_gt(entries, t->piles.crowd))) {
        wf_value parts = wf_cast(wf_min(wf_div(entries, t->piles.quota), MOST_PARTS), WF_U32);
        WF_IF(k, wf_eq(wf_thread_id(k), 0)) {
            wf_value first = wf_atomic_add(t->piles.part_count, 0, parts);
            wf_unroll(k, 1);
            WF_FOR(k, at, first, wf_add(first, parts), 1)
                wf_store(t->piles.listed, at,
                         wf_construct(WF_VALUES(wf_cast(t->number, WF_U32), parts, first, at)));
        }
        wf_return(k);
    }
}

void tally_take_listed_part(const tally *t, wf_var job) {
    wf_kernel *k = t->l.k;
    WF_IF(k, t->piles.helps) {
        WF_IF(k, wf_ge(wf_cast(wf_block_id(k), WF_U32), wf_load(t->piles.part_count, 0)))
            wf_return(k);
        wf_set(job, wf_cast(wf_load(t->piles.listed, wf_block_id(k)), WF_INDEX));
    }
}

void tally_find_piles(tally *t) {
    wf_kernel *k = t->l.k;
    measure_piles(t);
    WF_IF(k, wf_and(wf_eq(t->piles.vectors, 0), wf_not(t->piles.helps)))
        wf_return(k);
    list_parts_if_crowded(t);
    wf_barrier(k);
    place_signposts(t);
}
