// Selecting wide rows that are wanted more than once, from a table that outgrows the cache. The
// table is cut into bands that fit, and the blocks go through them in turn, so that memory delivers
// each row once. A block reads a tile of the indices and copies the rows that are in its band.
#include "runtime/ops/indexed/reads.h"

enum {
    TILE = OPS_THREADS,
    BATCH = 4, // units that a thread has in flight
    BLOCKS_PER_CORE = 8,
    FEWEST_WAVES = 2,
    MOST_BANDS = 128,
    CACHE_SHARE = 6, // a band may fill one part in so many of the cache
    // What a block may expect to copy: enough to pay for its tile, and few enough to share well.
    LEAST_BYTES = 8192,
    MOST_BYTES = 16384,
};

typedef struct bands_key {
    index_key index;
    wf_type unit;
    int unused;
} bands_key;

// Lists the block's rows with their positions, and returns their number. A tile that crowds one
// band has sorted or popular rows, which the cache serves well as they are, so its blocks take
// equal shares instead.
static wf_value list_rows(const read_kernel *r, wf_value list) {
    wf_kernel *k = r->k;
    wf_value band_rows = wf_scalar(k, "band_rows", WF_INDEX), crowd = wf_scalar(k, "crowd", WF_U32);
    wf_value share = wf_scalar(k, "share", WF_INDEX), own = wf_block_id_on(k, 1);
    wf_value sizes = wf_shared(k, "sizes", WF_U32, MOST_BANDS + 1), thread = wf_thread_id(k);
    wf_value position = wf_global_id(k), live = wf_lt(position, r->reader.count);
    wf_value row = indexed_read_one(&r->reader, position), band = wf_div(row, band_rows);
    WF_IF(k, wf_le(thread, MOST_BANDS))
        wf_store(sizes, thread, 0);
    wf_barrier(k);
    wf_value rank = wf_atomic_add(wf_with(sizes, WF_BLOCK_SCOPE), band, wf_cast(live, WF_U32));
    WF_IF(k, wf_eq(rank, crowd))
        wf_atomic_or(wf_with(sizes, WF_BLOCK_SCOPE), MOST_BANDS, wf_cast(live, WF_U32));
    wf_barrier(k);
    wf_value crowded = wf_ne(wf_load(sizes, MOST_BANDS), 0), first = wf_mul(own, share);
    wf_value length = wf_min(wf_sub(r->reader.count, wf_mul(wf_block_id(k), TILE)), TILE);
    wf_value count = wf_select(crowded, wf_min(share, wf_sub(length, first)),
                               wf_cast(wf_load(sizes, own), WF_INDEX));
    wf_value place = wf_select(crowded, wf_sub(thread, first),
                               wf_select(wf_eq(band, own), wf_cast(rank, WF_INDEX), -1));
    WF_IF(k, wf_and(live, wf_and(wf_ge(place, 0), wf_lt(place, count))))
        wf_store(list, place, wf_construct(WF_VALUES(row, position)));
    wf_barrier(k);
    return count;
}

static wf_kernel *build_bands(const void *bytes) {
    const bands_key *key = bytes;
    read_kernel r = read_declare("read_by_bands", OPS_THREADS, &key->index, key->unit);
    wf_kernel *k = r.k;
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    wf_value list = wf_shared(k, "list", wf_vector(WF_INDEX, 2), TILE),
             outer = wf_block_id_on(k, 2);
    wf_value units = wf_mul(list_rows(&r, list), r.width), zero = wf_zero(k, WF_INDEX);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_thread_id(k), units, OPS_THREADS * BATCH) {
        read_batch batch = read_take(first, OPS_THREADS, BATCH, zero, units);
        for (int i = 0; i < BATCH; i++) {
            wf_value column, entry = wf_load(list, wf_divmod(batch.unit[i], r.width, &column));
            batch.bits[i] = read_unit(&r, outer, wf_extract(entry, 0), column);
            batch.unit[i] = ops_flatten(wf_extract(entry, 1), r.width, column);
        }
        read_store(&batch, r.out, wf_mul(wf_mul(outer, r.reader.count), r.width));
    }
    return k;
}

int64_t read_band_count(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t row_bytes = (int64_t)ops_bytes(r->unit, r->width);
    int64_t bands =
        ops_divide_up(p->extent * row_bytes, (int64_t)p->device->cache_bytes / CACHE_SHARE);
    bool pays = bands > 1 && p->count >= p->extent / 5 && row_bytes % OPS_SECTOR_BYTES == 0 &&
                TILE * row_bytes / bands >= LEAST_BYTES;
    if (!pays || bands > 2 * MOST_BANDS || p->outer > OPS_MAX_BLOCKS_Y)
        return 0;
    bands = ops_min(ops_max(bands, TILE * row_bytes / MOST_BYTES), MOST_BANDS);
    int64_t blocks = p->outer * (p->count / TILE) * bands; // a row is never shared among several
    return blocks >= (int64_t)p->device->cores * BLOCKS_PER_CORE * FEWEST_WAVES ? bands : 0;
}

wf_status read_by_bands(const read_problem *r, int64_t bands) {
    const indexed_problem *p = &r->p;
    bands_key key = {.index = p->index, .unit = r->unit};
    int64_t share = ops_divide_up(TILE, bands);
    // Bad indices are in the band of the row past the last.
    return wf_launch_3d(p->stream, wf_kernel_cached(build_bands, &key, sizeof key), p->count, bands,
                        p->outer, READ_ARGUMENTS(r), p->extent / bands + 1,
                        share + ops_min(3 * share, TILE / 4) + 8, share);
}
