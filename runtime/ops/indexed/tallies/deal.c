// Sorts each tile of a line's entries by bucket, in shared memory. The tiles stay apart, so no
// block needs a count from another, and the order within a bucket may vary.
#include "runtime/ops/indexed/tallies/tallies.h"

#include "runtime/ops/axes.h"

enum { SLOT_BITS = 16, SHORT_TILE = 2048, SHORT_BATCH = 4 };

// The entries that a thread deals. A target is a bucket above a slot, which saves registers.
typedef struct hand {
    wf_value target[FIXED_MOST_BATCH], value[FIXED_MOST_BATCH];
    wf_value slots, values; // in shared memory: the sorted tile
} hand;

static wf_value bucket_of(const hand *h, int i) {
    return wf_shr(h->target[i], SLOT_BITS);
}

static void lay_down(const hand *h, int i, wf_value place) {
    wf_store(h->slots, place, wf_cast(h->target[i], WF_U16));
    wf_store(h->values, place, wf_cast(h->value[i], wf_type_of(h->values)));
}

// Moves each bucket's start on to its end. Atomics on one address wait for each other, so a warp
// whose entries all share a bucket, as sorted ones do, takes their places at once.
static void deal_hand(const tally_line *l, const hand *h, wf_value starts) {
    wf_kernel *k = l->k;
    int batch = l->key->batch, warp = l->key->index.warp;
    wf_value common = wf_warp_broadcast(h->target[0]), differ = wf_zero(k, WF_U32);
    for (int i = 0; i < batch; i++)
        differ = wf_or(differ, wf_xor(h->target[i], common));
    WF_IF(k, wf_warp_all(wf_lt(differ, 1 << SLOT_BITS))) {
        wf_var first = wf_var_new(k, WF_U32, 0);
        WF_IF(k, wf_eq(wf_lane_id(k), 0))
            wf_set(first, wf_atomic_add(starts, bucket_of(h, 0), warp * batch));
        wf_value own = wf_add(wf_cast(wf_warp_broadcast(wf_get(first)), WF_INDEX), wf_lane_id(k));
        for (int i = 0; i < batch; i++)
            lay_down(h, i, wf_add(own, i * warp));
    } else {
        wf_value place[FIXED_MOST_BATCH];
        for (int i = 0; i < batch; i++)
            place[i] = wf_atomic_add(starts, bucket_of(h, i), 1);
        for (int i = 0; i < batch; i++)
            lay_down(h, i, place[i]);
    }
}

// Each thread takes a stretch of the buckets, of an odd length to keep off the others' banks.
static void turn_sizes_into_starts(wf_value sizes, int threads) {
    wf_kernel *k = wf_kernel_of(sizes);
    wf_value share = wf_or(wf_div(wf_add(wf_len(sizes), threads - 1), threads), 1);
    wf_value first = wf_mul(wf_thread_id(k), share),
             end = wf_min(wf_add(first, share), wf_len(sizes));
    wf_var sum = wf_var_new(k, WF_U32, 0);
    wf_unroll(k, 1);
    WF_FOR(k, bucket, first, end, 1)
        wf_set(sum, wf_add(wf_get(sum), wf_load(sizes, bucket)));
    wf_set(sum, wf_block_scan_exclusive(WF_SUM, wf_get(sum), 0, NULL));
    wf_unroll(k, 1);
    WF_FOR(k, bucket, first, end, 1) {
        wf_value size = wf_load(sizes, bucket);
        wf_store(sizes, bucket, wf_get(sum));
        wf_set(sum, wf_add(wf_get(sum), size));
    }
}

static void write_tile(wf_value tiles, wf_value number, wf_value tile, int threads) {
    wf_kernel *k = wf_kernel_of(tile);
    wf_type words = ops_bits_type(OPS_WIDE_BYTES);
    wf_value from = wf_reinterpret(tile, words);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_len(from), threads)
        wf_store(wf_reinterpret(tiles, words), ops_flatten(number, wf_len(from), at),
                 wf_load(from, at));
}

// Reads this thread's entries of a tile, and counts them. Those that go nowhere form one more
// bucket. The last tile starts early, and skips what the one before it has.
static void take_hand(const tally_line *l, hand *h, wf_value start, ops_divisor grains,
                      wf_value sizes) {
    wf_kernel *k = l->k;
    int batch = l->key->batch, warp = l->key->index.warp;
    wf_value first =
        wf_add(wf_min(start, wf_sub(l->entries, l->key->threads * batch)),
               ops_flatten(wf_warp_id(k), wf_int((int64_t)warp * batch), wf_lane_id(k)));
    wf_value element[FIXED_MOST_BATCH];
    tally_read_elements(l, first, warp, element);
    for (int i = 0; i < batch; i++)
        h->value[i] = tally_read_values(l, wf_add(first, i * warp));
    for (int i = 0; i < batch; i++) {
        wf_value live =
            wf_and(wf_lt(element[i], l->elements), wf_le(wf_sub(start, first), i * warp));
        wf_value bucket = ops_divide(ops_vector_index(element[i], TALLY_GRAIN), grains, NULL);
        wf_value target = ops_flatten(bucket, wf_sub(1 << SLOT_BITS, l->bucket_size), element[i]);
        h->target[i] = wf_cast(wf_select(live, target, wf_shl(l->buckets, SLOT_BITS)), WF_U32);
        wf_atomic_add(sizes, bucket_of(h, i), 1);
    }
}

static wf_kernel *build_deal(const void *bytes) {
    const tally_key *key = bytes;
    tally_line l = tally_declare("deal_into_buckets", key);
    wf_kernel *k = l.k;
    int tile = key->threads * key->batch;
    wf_type type = tally_pile_type(&key->update);
    wf_value all_slots = wf_buffer(k, "all_slots", WF_U16, WF_WRITE);
    wf_value all_values = wf_buffer(k, "all_values", type, WF_WRITE);
    wf_value starts = wf_buffer(k, "starts", WF_U16, WF_WRITE);
    wf_value part_count = wf_buffer(k, "part_count", WF_U32, WF_WRITE);
    ops_divisor grains = ops_declare_divisor(k, "grains"); // in a bucket
    wf_value sizes = wf_with(wf_dynamic_shared(k, "sizes", WF_U32), WF_BLOCK_SCOPE);
    hand h = {.slots = wf_shared(k, "slots", WF_U16, tile)};
    h.values = wf_shared(k, "values_tile", type, tile);

    // Neighbouring blocks read the same indices.
    wf_value line, place = wf_divmod(wf_block_id(k), l.outer, &line);
    wf_value number = ops_flatten(line, wf_div(wf_block_count(k), l.outer), place);
    tally_choose_line(&l, line);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_len(sizes), key->threads)
        wf_store(sizes, at, 0);
    wf_barrier(k);
    take_hand(&l, &h, wf_mul(place, tile), grains, sizes);
    wf_barrier(k);
    turn_sizes_into_starts(sizes, key->threads);
    wf_barrier(k);
    deal_hand(&l, &h, sizes);
    wf_barrier(k);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_len(sizes), key->threads)
        wf_store(starts, ops_flatten(number, wf_len(sizes), at),
                 wf_cast(ops_load_if(wf_gt(at, 0), sizes, wf_sub(at, 1)), WF_U16));
    write_tile(all_slots, number, h.slots, key->threads);
    write_tile(all_values, number, h.values, key->threads);
    WF_IF(k, wf_eq(wf_global_id(k), 0))
        wf_store(part_count, 0, 0);
    return k;
}

size_t tally_pile_bytes(const tally_plan *plan) {
    int64_t tiles = plan->lines * plan->tiles;
    return ops_room(WF_U16, tiles * plan->tile) +
           ops_room(tally_pile_type(&plan->key.update), tiles * plan->tile) +
           ops_room(WF_U16, tiles * (plan->buckets + 1)) + ops_room(WF_U32, 1);
}

wf_status tally_deal(const tally_plan *plan, char **memory, tally_dealt *piles) {
    int64_t tiles = plan->lines * plan->tiles;
    piles->slots = ops_take(memory, WF_U16, tiles * plan->tile);
    piles->values = ops_take(memory, tally_pile_type(&plan->key.update), tiles * plan->tile);
    piles->starts = ops_take(memory, WF_U16, tiles * (plan->buckets + 1));
    piles->part_count = ops_take(memory, WF_U32, 1);
    tally_key key = plan->key;
    key.lanes = 1;
    key.batch = plan->tile > SHORT_TILE ? FIXED_MOST_BATCH : SHORT_BATCH;
    key.threads = (uint16_t)(plan->tile / key.batch);
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass(&arguments, WF_ARGUMENTS(TALLY_ARGUMENTS(plan)));
    ops_pass(&arguments,
             WF_ARGUMENTS(piles->slots, piles->values, piles->starts, piles->part_count,
                          OPS_DIVISOR(plan->bucket_size / TALLY_GRAIN), plan->buckets + 1));
    return wf_launch_with(plan->p->stream, wf_kernel_cached(build_deal, &key, sizeof key),
                          (wf_size){tiles * key.threads, 1, 1}, arguments.at, arguments.count);
}
