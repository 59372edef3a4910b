// How a bucket's block reads its pile of each tile. Piles have any lengths, so they are taken as
// aligned bunches that are numbered through all, and a thread searches for the pile of each.
#include "runtime/ops/indexed/tallies/tallies.h"

void tally_declare_piles(tally *t) {
    wf_kernel *k = t->l.k;
    const tally_key *key = t->l.key;
    wf_type values =
        wf_vector(tally_pile_type(key), tally_deals_positions(key) ? 1 : key->bunch * key->lanes);
    t->piles.all_slots = wf_buffer(k, "all_slots", wf_vector(WF_U16, key->bunch), WF_READ);
    t->piles.all_values = wf_buffer(k, "all_values", values, WF_READ);
    t->piles.starts = wf_buffer(k, "starts", WF_U16, WF_READ);
    t->piles.tile = wf_scalar(k, "tile", WF_INDEX);
    t->piles.tiles = wf_scalar(k, "tiles", WF_INDEX);
    t->piles.ends = wf_dynamic_shared(k, "ends", WF_U32);
    t->piles.ranges = wf_dynamic_shared(k, "ranges", wf_vector(WF_U16, 2));
}

wf_value tally_dealt_line(const tally *t, wf_value line) {
    return tally_deals_positions(t->l.key) ? wf_zero(t->l.k, WF_INDEX) : line;
}

static wf_value tile_of(const tally *t, wf_value pile) {
    return ops_flatten(tally_dealt_line(t, t->job.line), t->piles.tiles,
                       ops_flatten(pile, t->job.parts, t->job.part));
}

static wf_value bunches_below(const tally *t, wf_value entry) {
    return ops_vector_index(wf_add(entry, t->l.key->bunch - 1), t->l.key->bunch);
}

void tally_measure_piles(tally *t) {
    wf_kernel *k = t->l.k;
    const tally_job *job = &t->job;
    t->piles.count =
        wf_div(wf_add(wf_sub(t->piles.tiles, job->part), wf_sub(job->parts, 1)), job->parts);
    int counts = t->l.key->bunch > 1 ? 2 : 1; // of the bunches, and of the entries
    wf_var sums = wf_var_new(k, wf_vector(WF_U32, counts), 0);
    wf_unroll(k, 1);
    WF_FOR(k, first, 0, t->piles.count, t->l.key->threads) {
        wf_value pile = wf_add(first, wf_thread_id(k)), live = wf_lt(pile, t->piles.count), total;
        wf_value at = ops_flatten(tile_of(t, pile), wf_add(t->l.buckets, 1), job->bucket);
        wf_value start = ops_load_if(live, t->piles.starts, at),
                 end = ops_load_if(live, t->piles.starts, wf_add(at, 1));
        wf_value bunches = wf_sub(bunches_below(t, end), ops_vector_index(start, t->l.key->bunch));
        bunches = wf_select(wf_lt(start, end), bunches, 0);
        wf_value own = wf_cast(ops_join((wf_value[]){bunches, wf_sub(end, start)}, counts), WF_U32);
        wf_value below = wf_block_scan_exclusive(WF_SUM, own, wf_get(sums), &total);
        WF_IF(k, live) {
            wf_store(t->piles.ends, pile, ops_part(wf_add(below, own), 0, counts));
            wf_store(t->piles.ranges, pile, wf_construct(WF_VALUES(start, end)));
        }
        wf_set(sums, total);
    }
    t->piles.bunches = wf_cast(ops_part(wf_get(sums), 0, counts), WF_INDEX);
    t->piles.entries = wf_cast(ops_part(wf_get(sums), counts - 1, counts), WF_INDEX);
}

static wf_value end_of(const tally *t, wf_value pile) {
    return wf_cast(wf_load(t->piles.ends, pile), WF_INDEX);
}

// The pile that holds a bunch, which is one of `count` from `first` on.
static wf_value search_piles(const tally *t, wf_value number, wf_value first, wf_value count) {
    wf_var low = wf_var_of(first), left = wf_var_of(count);
    WF_WHILE(t->l.k, wf_gt(wf_get(left), 1)) {
        wf_value half = wf_shr(wf_get(left), 1), middle = wf_add(wf_get(low), half);
        wf_set(low, wf_select(wf_le(end_of(t, wf_sub(middle, 1)), number), middle, wf_get(low)));
        wf_set(left, wf_sub(wf_get(left), half));
    }
    return wf_get(low);
}

// Each thread makes one long search, so that all the others are short.
void tally_place_signposts(tally *t) {
    wf_kernel *k = t->l.k;
    int threads = t->l.key->threads;
    wf_value last = wf_max(wf_sub(t->piles.bunches, 1), 0), post = wf_add(wf_thread_id(k), 1);
    wf_value share = wf_cast(wf_div(last, threads), WF_U32);
    t->piles.signposts = wf_shared(k, "signposts", WF_U16, threads + 1);
    t->piles.spacing = wf_sub(32, wf_cast(wf_leading_zeros(share), WF_INDEX));
    wf_value pile = search_piles(t, wf_min(wf_shl(post, t->piles.spacing), last),
                                 wf_zero(k, WF_INDEX), t->piles.count);
    wf_store(t->piles.signposts, post, wf_cast(pile, WF_U16));
    WF_IF(k, wf_eq(post, 1))
        wf_store(t->piles.signposts, 0, 0);
}

static wf_value pile_of(const tally *t, wf_value number) {
    wf_value post = wf_shr(number, t->piles.spacing),
             first = wf_cast(wf_load(t->piles.signposts, post), WF_INDEX);
    wf_value last = wf_cast(wf_load(t->piles.signposts, wf_add(post, 1)), WF_INDEX);
    return search_piles(t, number, first, wf_add(wf_sub(last, first), 1));
}

// A bunch as it lies in memory, and the range of its members that are in the pile.
typedef struct bunch {
    wf_value slots, values, range;
} bunch;

// The last tiles come first, as the likeliest to be still in the cache.
static bunch load_bunch(const tally *t, wf_value turn) {
    int size = t->l.key->bunch;
    wf_value number = wf_max(wf_sub(wf_sub(t->piles.bunches, 1), turn), 0);
    wf_value pile = pile_of(t, number), range = wf_cast(wf_load(t->piles.ranges, pile), WF_INDEX);
    wf_value place =
        wf_sub(bunches_below(t, wf_extract(range, 1)), wf_sub(end_of(t, pile), number));
    wf_value at = ops_flatten(tile_of(t, pile), ops_vector_index(t->piles.tile, size), place);
    wf_value slots = wf_load(t->piles.all_slots, at);
    return (bunch){slots, wf_load(t->piles.all_values, at), wf_sub(range, wf_mul(place, size))};
}

wf_value tally_bunch_count(const tally *t) {
    return tally_deals_positions(t->l.key) ? wf_mul(t->piles.bunches, t->l.inner)
                                           : t->piles.bunches;
}

// Turns a dealt position into one of the cells of its row.
static void fetch_cell(const tally *t, bunch *b, wf_value column) {
    const tally_line *l = &t->l;
    wf_value place = ops_flatten(wf_cast(b->values, WF_INDEX), l->inner, column);
    b->values = tally_load(l->key, l->values, wf_add(l->in_values, place), 1);
    b->slots = ops_flatten(wf_cast(b->slots, WF_INDEX), l->inner, column);
}

void tally_collect(const tally *t, wf_value first, fixed_terms *terms) {
    int size = t->l.key->bunch;
    bool positions = tally_deals_positions(t->l.key);
    wf_value turns[FIXED_MOST_BATCH] = {0}, columns[FIXED_MOST_BATCH] = {0};
    bunch bunches[FIXED_MOST_BATCH] = {0};
    for (int i = 0; i < terms->count / size; i++) {
        turns[i] = wf_add(first, i * t->l.key->index.warp);
        if (positions)
            turns[i] = wf_divmod(turns[i], t->l.inner, &columns[i]);
        bunches[i] = load_bunch(t, turns[i]);
    }
    for (int i = 0; positions && i < terms->count; i++)
        fetch_cell(t, &bunches[i], columns[i]);
    for (int i = 0; i < terms->count; i++) {
        const bunch *b = &bunches[i / size];
        int member = i % size;
        wf_value own = wf_lt(turns[i / size], t->piles.bunches);
        if (size > 1)
            own = wf_and(own, wf_and(wf_le(wf_extract(b->range, 0), member),
                                     wf_gt(wf_extract(b->range, 1), member)));
        wf_value cell = wf_cast(ops_part(b->slots, member, size), WF_INDEX);
        terms->slot[i] = wf_select(own, fixed_slot(&t->sums, cell), fixed_spare_slot(&t->sums));
        terms->value[i] = ops_part(b->values, member, size);
    }
}
