// Grouping by index: a stable radix sort of (row, source) on the bits that rows can have, lowest
// digit first. A pass is three launches, so that no block waits for another:
//
//   count     each tile's number of each digit
//   scan      for each digit, the number in earlier tiles, and the total
//   scatter   each tile's entries to their places
//
// The first count also counts the descents among the rows, as one more digit. If there are none,
// it has written the result itself, and the launches after it return at once.
#include "runtime/ops/indexed/indexed.h"

enum {
    DIGIT_BITS = 8, // at most
    RADIX = 1 << DIGIT_BITS,
    COUNT_BATCH = 4,
    SCAN_BATCH = 8,
    // Entries for each thread of a tile. Long tiles write longer stretches, short ones are more.
    SHORT_ITEMS = 4,
    LONG_ITEMS = 12,
    LONG_TILES_PER_CORE = 2,
    SCATTER_BLOCKS_PER_CORE = 3,
    CPU_TILE = 16384,
};
_Static_assert(1 << DIGIT_BITS == OPS_THREADS, "a scatter has a thread for each digit");

typedef struct pass_key {
    index_key index; // names the op in the first pass only, as the others read rows
    wf_type word;
    uint16_t tile;
    uint8_t is_first;
    uint8_t source_size; // 0 if the sources are the positions
} pass_key;

typedef struct pass {
    wf_kernel *k;
    const pass_key *key;
    bool is_first;
    index_reader reader;
    wf_value sources, to_rows, to_sources;
    wf_value counts; // [digit, tile]
    wf_value totals; // [digit]
    wf_value shift, digits;
    wf_value start, end; // of this block's tile
} pass;

static int block_threads(int warp) {
    return warp > 1 ? OPS_THREADS : 1;
}

static pass declare_pass(const char *name, const pass_key *key) {
    wf_kernel *k = ops_kernel(name, block_threads(key->index.warp));
    pass p = {.k = k, .key = key, .is_first = key->is_first};
    p.reader = indexed_declare(k, &key->index);
    p.sources = wf_buffer(k, "sources",
                          key->source_size ? ops_bits_type(key->source_size) : key->word, WF_READ);
    p.to_rows = wf_buffer(k, "to_rows", key->word, WF_WRITE);
    p.to_sources = wf_buffer(k, "to_sources", key->word, WF_WRITE);
    p.counts = wf_buffer(k, "counts", key->word, WF_READ_WRITE);
    p.totals = wf_buffer(k, "totals", key->word, WF_READ);
    p.shift = wf_scalar(k, "shift", WF_INDEX);
    p.digits = wf_scalar(k, "digits", WF_INDEX);
    p.start = wf_mul(wf_block_id(k), key->tile);
    p.end = wf_min(wf_add(p.start, key->tile), p.reader.count);
    return p;
}

static void return_if_sorted(const pass *p) {
    WF_IF(p->k, wf_eq(wf_load(p->totals, p->digits), 0))
        wf_return(p->k);
}

static wf_value digit_of(const pass *p, wf_value row) {
    return wf_and(wf_shr(row, p->shift), wf_sub(p->digits, 1));
}

static wf_value count_slot(const pass *p, wf_value digit) {
    return ops_flatten(digit, wf_block_count(p->k), wf_block_id(p->k));
}

static wf_value source_at(const pass *p, wf_value entry) {
    if (p->key->source_size)
        entry = wf_load(p->sources, wf_min(entry, wf_sub(p->end, 1)));
    return wf_cast(entry, p->key->word);
}

static void store_entry(const pass *p, wf_value place, wf_value row, wf_value source) {
    wf_store(p->to_rows, place, wf_cast(row, p->key->word));
    wf_store(p->to_sources, place, source);
}

// Count

static void increment(const pass *p, wf_value tally, wf_value digit) {
    if (p->key->index.warp > 1)
        wf_atomic_add(wf_with(tally, WF_BLOCK_SCOPE), digit, 1);
    else
        wf_store(tally, digit, wf_add(wf_load(tally, digit), 1));
}

static void tally_tile(const pass *p, wf_value tally, int threads) {
    wf_kernel *k = p->k;
    wf_var descends = wf_var_of(wf_zero(k, WF_BOOL));
    WF_FOR(k, first, wf_add(p->start, wf_thread_id(k)), p->end, threads * COUNT_BATCH) {
        wf_value entry[2 * COUNT_BATCH], row[2 * COUNT_BATCH];
        for (int i = 0; i < COUNT_BATCH; i++) {
            entry[i] = wf_add(first, i * threads);
            entry[COUNT_BATCH + i] = wf_add(entry[i], 1);
        }
        indexed_read(&p->reader, entry, row, p->is_first ? 2 * COUNT_BATCH : COUNT_BATCH);
        for (int i = 0; i < COUNT_BATCH; i++) {
            WF_IF(k, wf_lt(entry[i], p->end))
                increment(p, tally, digit_of(p, row[i]));
            if (p->is_first)
                wf_set(descends, wf_or(wf_get(descends), wf_gt(row[i], row[COUNT_BATCH + i])));
        }
    }
    WF_IF(k, wf_get(descends))
        increment(p, tally, p->digits);
}

static wf_kernel *build_count(const void *key) {
    pass p = declare_pass("group_count", key);
    wf_kernel *k = p.k;
    int threads = block_threads(p.key->index.warp);
    wf_value thread = wf_thread_id(k), tally = wf_shared(k, "tally", WF_U32, RADIX + 1);
    wf_value slots = wf_add(p.digits, p.is_first);
    if (!p.is_first)
        return_if_sorted(&p);

    WF_FOR(k, digit, thread, slots, threads)
        wf_store(tally, digit, 0);
    wf_barrier(k);
    tally_tile(&p, tally, threads);
    wf_barrier(k);
    WF_FOR(k, digit, thread, slots, threads)
        wf_store(p.counts, count_slot(&p, digit), wf_cast(wf_load(tally, digit), p.key->word));

    if (p.is_first) {
        WF_IF(k, wf_eq(wf_load(tally, p.digits), 0))
            WF_FOR(k, entry, wf_add(p.start, thread), p.end, threads)
                store_entry(&p, entry, indexed_read_one(&p.reader, entry), source_at(&p, entry));
    }
    return k;
}

// Scan

typedef struct scan_key {
    wf_type word;
    int threads;
} scan_key;

// A block for each digit. The descents come after the digits, and only the first pass has them.
static wf_kernel *build_scan(const void *bytes) {
    const scan_key *key = bytes;
    wf_kernel *k = ops_kernel("group_scan", key->threads);
    wf_value counts = wf_buffer(k, "counts", key->word, WF_READ_WRITE);
    wf_value totals = wf_buffer(k, "totals", key->word, WF_READ_WRITE);
    wf_value tiles = wf_scalar(k, "tiles", WF_INDEX), descents = wf_scalar(k, "descents", WF_INDEX);
    WF_IF(k, wf_eq(wf_block_count(k), descents))
        WF_IF(k, wf_eq(wf_load(totals, descents), 0))
            wf_return(k);

    wf_value digit = wf_block_id(k), end = ops_flatten(digit, tiles, tiles);
    wf_var sum = wf_var_new(k, key->word, 0);
    WF_FOR(k, start, wf_mul(digit, tiles), end, key->threads * SCAN_BATCH) {
        wf_value first = ops_flatten(wf_thread_id(k), wf_int(SCAN_BATCH), start), total;
        wf_value before[SCAN_BATCH + 1] = {wf_zero(k, key->word)};
        for (int i = 0; i < SCAN_BATCH; i++)
            before[i + 1] = wf_add(
                before[i], ops_load_if(wf_lt(wf_add(first, i), end), counts, wf_add(first, i)));
        wf_value lower = wf_block_scan_exclusive(WF_SUM, before[SCAN_BATCH], wf_get(sum), &total);
        for (int i = 0; i < SCAN_BATCH; i++)
            WF_IF(k, wf_lt(wf_add(first, i), end))
                wf_store(counts, wf_add(first, i), wf_add(lower, before[i]));
        wf_set(sum, total);
    }
    WF_IF(k, wf_eq(wf_thread_id(k), 0))
        wf_store(totals, digit, wf_get(sum));
    return k;
}

// Scatter

// For a CPU: one thread deals out its tile.
static wf_kernel *build_serial_scatter(const void *key) {
    pass p = declare_pass("group_scatter", key);
    wf_kernel *k = p.k;
    wf_value next = wf_shared(k, "next", p.key->word, RADIX);
    return_if_sorted(&p);
    wf_var lower = wf_var_new(k, p.key->word, 0);
    WF_FOR(k, digit, 0, p.digits, 1) {
        wf_store(next, digit, wf_add(wf_get(lower), wf_load(p.counts, count_slot(&p, digit))));
        wf_set(lower, wf_add(wf_get(lower), wf_load(p.totals, digit)));
    }
    WF_FOR(k, entry, p.start, p.end, 1) {
        wf_value row = indexed_read_one(&p.reader, entry), digit = digit_of(&p, row);
        store_entry(&p, wf_load(next, digit), row, source_at(&p, entry));
        increment(&p, next, digit);
    }
    return k;
}

// With a thread for each digit: turns the tally of each warp into the place in the sorted tile
// where its entries start, and finds how far the digit moves from there to the output.
static void place_digits(const pass *p, wf_value tallies, wf_value moves, int warps) {
    wf_kernel *k = p->k;
    wf_type word = p->key->word;
    wf_value digit = wf_thread_id(k), used = wf_lt(digit, p->digits);
    wf_value total = ops_load_if(used, p->totals, digit);
    wf_value earlier = ops_load_if(used, p->counts, count_slot(p, digit));
    wf_value before[OPS_THREADS / 32], count = wf_zero(k, WF_U32);
    for (int warp = 0; warp < warps; warp++) {
        before[warp] = count;
        count = wf_add(count, wf_load(tallies, wf_add(digit, warp * RADIX)));
    }
    wf_value both = wf_construct(WF_VALUES(wf_cast(count, word), total));
    wf_value lower = wf_block_scan_exclusive(WF_SUM, both, wf_zero(k, wf_type_of(both)), NULL);
    wf_value in_tile = wf_extract(lower, 0), in_output = wf_add(wf_extract(lower, 1), earlier);
    for (int warp = 0; warp < warps; warp++)
        wf_store(tallies, wf_add(digit, warp * RADIX),
                 wf_add(before[warp], wf_cast(in_tile, WF_U32)));
    wf_store(moves, digit, wf_sub(in_output, in_tile));
}

// For a GPU: the block sorts its tile in shared memory, so that it writes each digit in one
// stretch. Each warp ranks a stretch of the tile. Entries past the end take the last digit, which
// keeps them past the end.
static wf_kernel *build_scatter(const void *key) {
    pass p = declare_pass("group_scatter", key);
    wf_kernel *k = p.k;
    wf_kernel_set_blocks_per_core(k, SCATTER_BLOCKS_PER_CORE);
    wf_type word = p.key->word;
    int warp = p.key->index.warp, warps = OPS_THREADS / warp, items = p.key->tile / OPS_THREADS;
    wf_value tallies = wf_shared(k, "tallies", WF_U32, (int64_t)warps * RADIX);
    wf_value moves = wf_shared(k, "moves", word, RADIX);
    wf_value sorted = wf_shared(k, "sorted", wf_vector(word, 2), p.key->tile);
    wf_value thread = wf_thread_id(k);
    return_if_sorted(&p);

    wf_value first = wf_add(wf_mul(wf_warp_id(k), warp * items), wf_add(p.start, wf_lane_id(k)));
    wf_value row[LONG_ITEMS], source[LONG_ITEMS], slot[LONG_ITEMS], rank[LONG_ITEMS];
    for (int i = 0; i < warps; i++)
        wf_store(tallies, wf_add(thread, i * RADIX), 0);
    indexed_read_strided(&p.reader, first, warp, row, items);
    wf_barrier(k);
    for (int i = 0; i < items; i++) {
        wf_value inside = wf_lt(wf_add(first, i * warp), p.end);
        wf_value digit = wf_select(inside, digit_of(&p, row[i]), RADIX - 1);
        slot[i] = wf_add(wf_mul(wf_warp_id(k), RADIX), digit);
        rank[i] = indexed_take_places(tallies, slot[i], DIGIT_BITS, warp);
    }
    for (int i = 0; i < items; i++)
        source[i] = source_at(&p, wf_add(first, i * warp));
    wf_barrier(k);
    place_digits(&p, tallies, moves, warps);
    wf_barrier(k);
    for (int i = 0; i < items; i++)
        wf_store(sorted, wf_add(wf_load(tallies, slot[i]), rank[i]),
                 wf_construct(WF_VALUES(wf_cast(row[i], word), source[i])));
    wf_barrier(k);
    WF_FOR(k, place, thread, wf_sub(p.end, p.start), OPS_THREADS) {
        wf_value entry = wf_load(sorted, place), entry_row = wf_extract(entry, 0);
        wf_value move = wf_load(moves, digit_of(&p, wf_cast(entry_row, WF_INDEX)));
        store_entry(&p, wf_add(move, wf_cast(place, word)), entry_row, wf_extract(entry, 1));
    }
    return k;
}

// The host's side

wf_type indexed_word(const indexed_problem *p) {
    return ops_max(p->extent, p->count) <= INT32_MAX ? WF_U32 : WF_U64;
}

bool indexed_inlines_values(const indexed_problem *p) {
    return p->rows && !p->grouping && p->outer * p->inner == 1 && p->rows->type != WF_BOOL &&
           wf_type_size(p->rows->type) <= wf_type_size(indexed_word(p));
}

static int tile_size(const indexed_problem *p) {
    if (!p->device->is_gpu)
        return CPU_TILE;
    int long_tile = OPS_THREADS * LONG_ITEMS;
    bool many = p->count / long_tile >= (int64_t)p->device->cores * LONG_TILES_PER_CORE;
    return many && indexed_word(p) == WF_U32 ? long_tile : OPS_THREADS * SHORT_ITEMS;
}

size_t indexed_grouping_bytes(const indexed_problem *p) {
    wf_type word = indexed_word(p);
    int64_t tiles = ops_divide_up(p->count, tile_size(p));
    return 4 * ops_room(word, p->count) + ops_room(word, (RADIX + 1) * tiles) +
           ops_room(word, RADIX + 1);
}

wf_status indexed_group(const indexed_problem *p, char *memory, indexed_groups *groups) {
    pass_key key = {p->index, indexed_word(p), (uint16_t)tile_size(p), true, 0};
    scan_key scan = {key.word, block_threads(key.index.warp)};
    wf_kernel_builder scatter = p->device->is_gpu ? build_scatter : build_serial_scatter;
    int bits = ops_bit_width(p->extent | 1), passes = (int)ops_divide_up(bits, DIGIT_BITS);
    int digit_bits = (int)ops_divide_up(bits, passes), digits = 1 << digit_bits;
    int64_t tiles = ops_divide_up(p->count, key.tile);

    indexed_groups sides[2]; // the passes take turns, so that the last writes the first
    for (int side = 0; side < 2; side++) {
        sides[side].rows = ops_take(&memory, key.word, indexed_padded(p->count));
        sides[side].sources = ops_take(&memory, key.word, indexed_padded(p->count));
    }
    wf_argument counts = ops_take(&memory, key.word, (RADIX + 1) * tiles);
    wf_argument totals = ops_take(&memory, key.word, RADIX + 1);
    *groups = sides[0];

    indexed_groups from = {ops_memory(p->indices), wf_memory(NULL, 0)};
    if (indexed_inlines_values(p)) {
        from.sources = ops_memory(p->rows);
        key.source_size = (uint8_t)wf_type_size(p->rows->type);
    }
    for (int turn = 0; turn < passes; turn++) {
        indexed_groups to = sides[(passes - 1 - turn) % 2], unmoved = turn == 0 ? *groups : to;
        OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_count, &key, sizeof key),
                          tiles * scan.threads, from.rows, p->count, p->extent, from.sources,
                          unmoved.rows, unmoved.sources, counts, totals, turn * digit_bits,
                          digits));
        OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_scan, &scan, sizeof scan),
                          (int64_t)(digits + (turn == 0)) * scan.threads, counts, totals, tiles,
                          digits));
        OPS_TRY(wf_launch(p->stream, wf_kernel_cached(scatter, &key, sizeof key),
                          tiles * scan.threads, from.rows, p->count, p->extent, from.sources,
                          to.rows, to.sources, counts, totals, turn * digit_bits, digits));
        from = to;
        key.index = (index_key){NULL, key.word, key.index.warp};
        key.is_first = false;
        key.source_size = (uint8_t)wf_type_size(key.word);
    }
    return WF_OK;
}
