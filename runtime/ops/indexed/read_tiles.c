// Selecting short rows of narrow units. A block reads and checks a tile of indices once, not for
// each unit, and then copies their rows.
#include "runtime/ops/indexed/reads.h"

enum {
    BATCH = 4, // units that a thread has in flight
    BLOCKS_PER_CORE = 8,
    TILE_UNITS = 2048,
    TILE_MULTIPLE = 16, // rows, so that tiles start on sectors
    NARROWEST_ROW = 3,  // units
    WIDEST_ROW = 256,
};

typedef struct tiles_key {
    index_key index;
    wf_type unit;
    int batched; // there is an outer axis
} tiles_key;

static wf_kernel *build_tiles(const void *bytes) {
    const tiles_key *key = bytes;
    read_kernel r = read_declare("read_by_tiles", OPS_THREADS, &key->index, key->unit);
    wf_kernel *k = r.k;
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    wf_value outer = wf_scalar(k, "outer", WF_INDEX), zero = wf_zero(k, WF_INDEX);
    wf_value rows = wf_dynamic_shared(k, "rows", WF_INDEX);

    wf_value no_row = wf_mul(outer, r.reader.extent),
             out_row = wf_mul(wf_block_id(k), wf_len(rows));
    wf_value length = wf_min(wf_len(rows), wf_sub(wf_mul(outer, r.reader.count), out_row));
    wf_unroll(k, 1);
    WF_FOR(k, place, wf_thread_id(k), length, OPS_THREADS) {
        wf_value position = wf_add(out_row, place);
        wf_value line = key->batched ? wf_divmod(position, r.reader.count, &position) : zero;
        wf_value row = indexed_read_one(&r.reader, position);
        wf_store(rows, place,
                 wf_select(wf_lt(row, r.reader.extent), ops_flatten(line, r.reader.extent, row),
                           no_row));
    }
    wf_barrier(k);
    read_copy_rows(&r, (read_group){OPS_THREADS, BATCH}, (read_list){rows, zero, 0, zero, no_row},
                   zero, length, out_row);
    return k;
}

bool read_suits_tiles(const read_problem *r) {
    const indexed_problem *p = &r->p;
    return r->width >= NARROWEST_ROW && r->width <= WIDEST_ROW &&
           wf_type_size(r->unit) < OPS_WIDE_BYTES &&
           p->outer * p->count * r->width >= ops_resident_threads(p->device) * BATCH;
}

wf_status read_by_tiles(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t tile = ops_round_up(ops_min(TILE_UNITS / r->width, OPS_THREADS), TILE_MULTIPLE);
    tiles_key key = {p->index, r->unit, p->outer > 1};
    return wf_launch(p->stream, wf_kernel_cached(build_tiles, &key, sizeof key),
                     ops_divide_up(p->outer * p->count, tile) * OPS_THREADS, READ_ARGUMENTS(r),
                     p->outer, tile);
}
