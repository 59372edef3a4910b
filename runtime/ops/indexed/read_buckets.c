// Selecting rows that are much narrower than what memory delivers, from a table that outgrows the
// cache. The table is cut into buckets that fit, and there are three launches. The first sorts each
// tile of indices by bucket. The second goes through the buckets in turn, so that memory delivers
// the table only once, and writes each tile's rows to its part of the output in sorted order. The
// third puts them in their places.
#include "runtime/ops/indexed/reads.h"

enum {
    // An entry is a row within its bucket, above a position within its tile.
    POSITION_BITS = 12,
    MOST_BUCKET_BITS = 32 - POSITION_BITS,
    TILE = 1 << POSITION_BITS,
    BATCH = 8, // indices or units that a thread has in flight
    TILE_THREADS = TILE / BATCH,
    GROUP_THREADS = 64, // they fetch one bucket of one tile
    GROUP_BATCH = 6,
    MOST_BUCKETS = 63,
    STARTS = MOST_BUCKETS + 1, // of a tile; the last is its length, or all are 0 if it is done
    CACHE_SHARE = 4,           // a bucket may fill one part in so many of the cache
    FETCH_BYTES = 64,          // what memory delivers for a row
    WIDEST_ROW = 4,            // units
};

typedef struct buckets_key {
    index_key index;
    wf_type unit;
    int unused;
} buckets_key;

typedef struct bucket_kernel {
    wf_value entries, starts, bucket_bits;
    wf_value any_sorted;                 // one word, which stays 0 if all tiles are done at once
    wf_value first, length, first_start; // of the tile
} bucket_kernel;

static bucket_kernel declare_buckets(wf_value tile, wf_value count, wf_access access) {
    wf_kernel *k = wf_kernel_of(tile);
    bucket_kernel b;
    b.entries = wf_buffer(k, "entries", WF_U32, access);
    b.starts = wf_buffer(k, "starts", WF_U16, access);
    b.any_sorted = wf_buffer(k, "any_sorted", WF_U32, access);
    b.bucket_bits = wf_scalar(k, "bucket_bits", WF_INDEX);
    b.first = wf_mul(tile, TILE);
    b.length = wf_min(wf_sub(count, b.first), TILE);
    b.first_start = wf_mul(tile, STARTS);
    return b;
}

static wf_value load_start(const bucket_kernel *b, wf_value bucket) {
    return wf_cast(wf_load(b->starts, wf_add(b->first_start, bucket)), WF_INDEX);
}

// Turns the buckets' sizes into their starts. Returns whether one has more than `crowd` rows.
static wf_value find_starts(const bucket_kernel *b, wf_value sizes, wf_value crowd) {
    wf_kernel *k = wf_kernel_of(sizes);
    wf_value bucket = wf_thread_id(k), total;
    wf_value size = ops_load_if(wf_lt(bucket, STARTS), sizes, bucket);
    // One scan also counts the crowded buckets, in its upper half.
    wf_value marked = wf_or(size, wf_shl(wf_cast(wf_gt(size, crowd), WF_U32), 16));
    wf_value start = wf_block_scan_exclusive(WF_SUM, marked, wf_zero(k, WF_U32), &total);
    wf_value crowded = wf_gt(total, UINT16_MAX);
    WF_IF(k, wf_lt(bucket, STARTS)) {
        wf_store(sizes, bucket, start);
        wf_store(b->starts, wf_add(b->first_start, bucket),
                 wf_cast(wf_select(crowded, 0, start), WF_U16));
    }
    return crowded;
}

// A tile that crowds one bucket has sorted or popular rows, which the cache serves well as they
// are, so it is copied at once. The order within a bucket varies, but never shows in the result.
static wf_kernel *build_sort(const void *bytes) {
    const buckets_key *key = bytes;
    read_kernel r = read_declare("sort_into_buckets", TILE_THREADS, &key->index, key->unit);
    wf_kernel *k = r.k;
    wf_kernel_set_blocks_per_core(k, 3);
    bucket_kernel b = declare_buckets(wf_block_id(k), r.reader.count, WF_WRITE);
    wf_value crowd = wf_scalar(k, "crowd", WF_U32), thread = wf_thread_id(k);
    wf_value sizes = wf_shared(k, "sizes", WF_U32, STARTS),
             tile = wf_shared(k, "tile", WF_U32, TILE);

    wf_value row[BATCH], zero = wf_zero(k, WF_INDEX);
    indexed_read_strided(&r.reader, wf_add(b.first, thread), TILE_THREADS, row, BATCH);
    WF_IF(k, wf_lt(thread, STARTS))
        wf_store(sizes, thread, 0);
    wf_barrier(k);
    wf_value bucket[BATCH], place[BATCH];
    for (int i = 0; i < BATCH; i++) {
        wf_value live = wf_lt(wf_add(thread, i * TILE_THREADS), b.length);
        bucket[i] = wf_select(live, wf_shr(row[i], b.bucket_bits), MOST_BUCKETS);
        wf_atomic_add(sizes, bucket[i], 1); // with no result, equal buckets need not wait
    }
    wf_barrier(k);
    wf_value crowded = find_starts(&b, sizes, crowd);
    wf_barrier(k);
    WF_IF(k, crowded) {
        for (int i = 0; i < BATCH; i++)
            wf_store(tile, wf_add(thread, i * TILE_THREADS), wf_cast(row[i], WF_U32));
        wf_barrier(k);
        read_copy_rows(&r, (read_group){TILE_THREADS, BATCH},
                       (read_list){tile, zero, 0, zero, r.reader.extent}, zero, b.length, b.first);
        wf_return(k);
    }
    for (int i = 0; i < BATCH; i++)
        place[i] = wf_atomic_add(sizes, bucket[i], 1);
    for (int i = 0; i < BATCH; i++) {
        wf_value position = wf_cast(wf_add(thread, i * TILE_THREADS), WF_U32);
        wf_value within = wf_cast(wf_sub(row[i], wf_shl(bucket[i], b.bucket_bits)), WF_U32);
        wf_store(tile, place[i], wf_or(wf_shl(within, POSITION_BITS), position));
    }
    wf_barrier(k);
    WF_FOR(k, at, thread, b.length, TILE_THREADS)
        wf_store(b.entries, wf_add(b.first, at), wf_load(tile, at));
    WF_IF(k, wf_eq(thread, 0))
        wf_store(b.any_sorted, 0, 1);
    return k;
}

static wf_kernel *build_fetch(const void *bytes) {
    const buckets_key *key = bytes;
    read_kernel r = read_declare("read_by_buckets", TILE_THREADS, &key->index, key->unit);
    wf_kernel *k = r.k;
    wf_kernel_set_blocks_per_core(k, 4);
    bucket_kernel b =
        declare_buckets(wf_div(wf_global_id(k), GROUP_THREADS), r.reader.count, WF_READ);
    wf_value bucket = wf_block_id_on(k, 1);
    read_list list = {b.entries, b.first, POSITION_BITS, wf_shl(bucket, b.bucket_bits),
                      r.reader.extent};
    WF_IF(k, wf_and(wf_gt(b.length, 0), wf_ne(wf_load(b.any_sorted, 0), 0))) {
        wf_value start = load_start(&b, bucket), end = load_start(&b, wf_add(bucket, 1));
        WF_IF(k, wf_lt(start, end))
            read_copy_rows(&r, (read_group){GROUP_THREADS, GROUP_BATCH}, list, start, end, b.first);
    }
    return k;
}

static wf_kernel *build_unsort(const void *key) {
    wf_type type = *(const wf_type *)key;
    wf_kernel *k = ops_kernel("unsort_tiles", TILE_THREADS);
    wf_kernel_set_blocks_per_core(k, 3);
    wf_value count = wf_scalar(k, "count", WF_INDEX);
    wf_value out = wf_buffer(k, "out", type, WF_READ_WRITE);
    wf_value width = wf_scalar(k, "width", WF_INDEX);
    bucket_kernel b = declare_buckets(wf_block_id(k), count, WF_READ);
    wf_value tile = wf_dynamic_shared(k, "tile", type);

    wf_value units = wf_mul(load_start(&b, wf_int(MOST_BUCKETS)), width);
    wf_value origin = wf_mul(b.first, width);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_thread_id(k), units, TILE_THREADS * BATCH) {
        read_batch batch = read_take(first, TILE_THREADS, BATCH, wf_zero(k, WF_INDEX), units);
        wf_value entry[BATCH], column[BATCH];
        for (int i = 0; i < BATCH; i++) {
            wf_value place = wf_divmod(batch.unit[i], width, &column[i]);
            entry[i] = wf_load(b.entries, wf_add(b.first, place));
            batch.bits[i] = wf_load(out, wf_add(origin, batch.unit[i]));
        }
        for (int i = 0; i < BATCH; i++) {
            wf_value position = wf_cast(wf_and(entry[i], TILE - 1), WF_INDEX);
            WF_IF(k, batch.live[i])
                wf_store(tile, ops_flatten(position, width, column[i]), batch.bits[i]);
        }
    }
    wf_barrier(k);
    WF_FOR(k, unit, wf_thread_id(k), units, TILE_THREADS)
        wf_store(wf_with(out, WF_STREAMING), wf_add(origin, unit), wf_load(tile, unit));
    return k;
}

// Each piece that memory delivers must be wanted a few times, to pay for the two other launches.
int read_bucket_bits(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t row_bytes = (int64_t)ops_bytes(r->unit, r->width);
    int64_t table = p->extent * row_bytes, cache = (int64_t)p->device->cache_bytes;
    if (p->outer > 1 || r->width > WIDEST_ROW || row_bytes > OPS_WIDE_BYTES || table < 2 * cache ||
        p->count < 2 * table / FETCH_BYTES || (size_t)(row_bytes * TILE) > p->device->shared_bytes)
        return 0;
    // Half the size is a little faster, if the buckets stay few enough.
    int most = ops_bit_width(ops_power_below(cache / CACHE_SHARE / row_bytes)) - 1;
    for (int bits = (int)ops_min(most - 1, MOST_BUCKET_BITS);
         bits <= ops_min(most, MOST_BUCKET_BITS); bits++)
        if (bits > 0 && p->extent >> bits < MOST_BUCKETS)
            return bits;
    return 0;
}

static wf_status launch_buckets(const read_problem *r, int bits, int64_t tiles, char *memory) {
    const indexed_problem *p = &r->p;
    OPS_TRY(wf_memset(p->stream, memory, 0, sizeof(uint32_t)));
    wf_argument any_sorted = ops_take(&memory, WF_U32, 1);
    wf_argument entries = ops_take(&memory, WF_U32, p->count);
    wf_argument starts = ops_take(&memory, WF_U16, tiles * STARTS);
    // Evenly spread indices stay about five standard deviations below this.
    int64_t even = ((int64_t)TILE << bits) / p->extent, crowd = even + even / 7 + 48;
    buckets_key key = {.index = p->index, .unit = r->unit};
    OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_sort, &key, sizeof key),
                      tiles * TILE_THREADS, READ_ARGUMENTS(r), entries, starts, any_sorted, bits,
                      crowd));
    // Bad indices are in the bucket of the row past the last.
    OPS_TRY(wf_launch_3d(p->stream, wf_kernel_cached(build_fetch, &key, sizeof key),
                         tiles * GROUP_THREADS, (p->extent >> bits) + 1, 1, READ_ARGUMENTS(r),
                         entries, starts, any_sorted, bits));
    return wf_launch(p->stream, wf_kernel_cached(build_unsort, &r->unit, sizeof r->unit),
                     tiles * TILE_THREADS, p->count, ops_memory(p->rows), r->width, entries, starts,
                     any_sorted, bits, TILE * r->width);
}

wf_status read_by_buckets(const read_problem *r, int bucket_bits) {
    int64_t tiles = ops_divide_up(r->p.count, TILE);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(r->p.stream,
                             ops_room(WF_U32, r->p.count) + ops_room(WF_U16, tiles * STARTS) +
                                 ops_room(WF_U32, 1),
                             &scratch));
    wf_status status = launch_buckets(r, bucket_bits, tiles, scratch.memory);
    wf_scratch_end(r->p.stream, &scratch);
    return status;
}
