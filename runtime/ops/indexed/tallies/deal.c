// Sorts each tile of a line's entries by bucket, in shared memory. The tiles stay apart, so no
// block needs a count from another, and the order within a bucket may vary.
#include "runtime/ops/indexed/tallies/tallies.h"

enum { SLOT_BITS = 16 };

// The entries that a thread deals. A target is a bucket above a slot, which saves registers.
typedef struct hand {
    wf_value target[FIXED_MOST_BATCH], value[FIXED_MOST_BATCH];
    wf_value bucket_size;   // unsigned, which divides sooner
    wf_value slots, values; // in shared memory: the sorted tile
} hand;

static wf_value bucket_of(const hand *h, int i) {
    return wf_shr(h->target[i], SLOT_BITS);
}

// Moves each bucket's start on to its end. Atomics on one address wait for each other, so a warp
// whose entries all share a bucket, as sorted ones do, takes their places at once.
static void deal_hand(const tally_line *l, const hand *h, wf_value starts) {
    wf_kernel *k = l->k;
    int batch = l->key->batch, warp = l->key->index.warp;
    wf_value common = wf_warp_broadcast(h->target[0]), differ = wf_zero(k, WF_U32);
    for (int i = 0; i < batch; i++)
        differ = wf_or(differ, wf_xor(h->target[i], common));
    wf_var place[FIXED_MOST_BATCH] = {0};
    for (int i = 0; i < batch; i++)
        place[i] = wf_var_new(k, WF_U32, 0);
    WF_IF(k, wf_warp_all(wf_lt(differ, 1 << SLOT_BITS))) {
        WF_IF(k, wf_eq(wf_lane_id(k), 0))
            wf_set(place[0], wf_atomic_add(starts, bucket_of(h, 0), warp * batch));
        wf_value own = wf_add(wf_warp_broadcast(wf_get(place[0])), wf_cast(wf_lane_id(k), WF_U32));
        for (int i = 0; i < batch; i++)
            wf_set(place[i], wf_add(own, i * warp));
    } else {
        for (int i = 0; i < batch; i++)
            wf_set(place[i], wf_atomic_add(starts, bucket_of(h, i), 1));
    }
    for (int i = 0; i < batch; i++) {
        wf_store(h->slots, wf_get(place[i]), wf_cast(h->target[i], WF_U16));
        wf_store(h->values, wf_get(place[i]), wf_cast(h->value[i], wf_type_of(h->values)));
    }
}

// Where a tile's starts go, and the sums of those of its line, which may be empty.
typedef struct records {
    wf_value starts, tile, totals, line;
} records;

// Each thread takes a stretch of the buckets, of an odd length to keep off the others' banks.
static void turn_sizes_into_starts(wf_value sizes, int threads, const records *r) {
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
        wf_store(r->starts, ops_flatten(r->tile, wf_len(sizes), bucket),
                 wf_cast(wf_get(sum), WF_U16));
        WF_IF(k, wf_gt(wf_len(r->totals), 0))
            wf_atomic_add(r->totals, ops_flatten(r->line, wf_len(sizes), bucket), wf_get(sum));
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
static void take_hand(const tally_line *l, hand *h, bool positions, wf_value start,
                      wf_value sizes) {
    wf_kernel *k = l->k;
    int batch = l->key->batch, warp = l->key->index.warp;
    wf_value first =
        wf_add(wf_min(start, wf_sub(l->entries, l->key->threads * batch)),
               ops_flatten(wf_warp_id(k), wf_int((int64_t)warp * batch), wf_lane_id(k)));
    wf_value cell[FIXED_MOST_BATCH];
    bool fills_registers = batch == FIXED_MOST_BATCH; // so that the values must wait
    if (fills_registers)
        tally_read_cells(l, first, cell);
    for (int i = 0; i < batch; i++)
        h->value[i] =
            positions ? wf_add(first, i * warp) : tally_read_values(l, wf_add(first, i * warp));
    if (!fills_registers)
        tally_read_cells(l, first, cell);
    for (int i = 0; i < batch; i++) {
        wf_value live = wf_and(wf_lt(cell[i], l->cells), wf_le(wf_sub(start, first), i * warp));
        wf_value number = wf_cast(cell[i], WF_U32), bucket = wf_div(number, h->bucket_size);
        wf_value target = ops_flatten(bucket, wf_sub(1 << SLOT_BITS, h->bucket_size), number);
        h->target[i] = wf_select(live, target, wf_cast(wf_shl(l->buckets, SLOT_BITS), WF_U32));
        wf_atomic_add(sizes, bucket_of(h, i), 1);
    }
}

static void end_if_sorted(const tally_line *l, wf_value number, wf_value start) {
    wf_kernel *k = l->k;
    int64_t warp = l->key->index.warp;
    tally_sorted sorted = tally_declare_sorted(l, WF_READ_WRITE);
    wf_value x = wf_buffer(k, "x", l->key->update.type, WF_READ_WRITE);
    wf_value pieces = wf_cast(wf_scalar(k, "pieces", WF_INDEX), WF_U32);
    if (l->key->task == TALLY_DEAL_IF_NOT) {
        WF_IF(k, wf_ne(wf_load(sorted.verdict, 0), 0))
            wf_return(k);
        return;
    }
    WF_IF(k, tally_is_sorted(l, &sorted, pieces)) {
        tally_sum_stretch(l, &sorted, x,
                          ops_flatten(number, wf_int(l->key->threads / warp), wf_warp_id(k)),
                          ops_flatten(wf_warp_id(k), wf_int(warp * l->key->batch), start));
        wf_return(k);
    }
}

wf_kernel *tally_build_deal(const void *bytes) {
    const tally_key *key = bytes;
    bool positions = tally_deals_positions(key);
    tally_key reading = *key;
    reading.whole_rows &= !positions;
    tally_line l = tally_declare("deal_into_buckets", &reading);
    wf_kernel *k = l.k;
    int tile = key->threads * key->batch;
    wf_type type = tally_pile_type(key);
    wf_value all_slots = wf_buffer(k, "all_slots", WF_U16, WF_WRITE);
    wf_value all_values = wf_buffer(k, "all_values", type, WF_WRITE);
    wf_value starts = wf_buffer(k, "starts", WF_U16, WF_WRITE);
    wf_value totals = wf_buffer(k, "totals", WF_U32, WF_READ_WRITE);
    wf_value sizes = wf_with(wf_dynamic_shared(k, "sizes", WF_U32), WF_BLOCK_SCOPE);
    hand h = {.slots = wf_shared(k, "slots", WF_U16, tile)};
    h.bucket_size = wf_scalar(k, "unsigned_size", WF_U32);
    h.values = wf_shared(k, "values_tile", wf_vector(type, key->lanes), tile);

    // Neighbouring blocks read the same indices.
    wf_value line, place = wf_divmod(wf_block_id(k), l.outer, &line);
    wf_value number = ops_flatten(line, wf_div(wf_block_count(k), l.outer), place);
    tally_choose_line(&l, line);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_len(sizes), key->threads)
        wf_store(sizes, at, 0);
    if (tally_looks_for_order(key))
        end_if_sorted(&l, number, wf_mul(place, tile));
    if (key->task == TALLY_SUM_IF_SORTED)
        return k;
    wf_barrier(k);
    take_hand(&l, &h, positions, wf_mul(place, tile), sizes);
    wf_barrier(k);
    turn_sizes_into_starts(sizes, key->threads, &(records){starts, number, totals, line});
    wf_barrier(k);
    deal_hand(&l, &h, sizes);
    wf_barrier(k);
    write_tile(all_slots, number, h.slots, key->threads);
    write_tile(all_values, number, h.values, key->threads);
    return k;
}
