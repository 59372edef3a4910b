// Updates by up to some thousands of indices, in one launch with no scratch memory. The rows of x
// fall into classes, and a block owns one class in one slab of columns. It reads all the indices,
// lists its own in shared memory, sorts the list by row, and applies the runs.
#include "runtime/ops/indexed/runs.h"

enum {
    THREADS = 512,
    BATCH = 4,
    MOST_LANES = 4,
    READ_BATCH = 10,
    MOST_ITEMS = 32, // indices that a thread reads
    SHORT_LIST = 128,
    LONG_LIST = 4096,
    // An entry of the list is a row's number within its class, above a position.
    POSITION_BITS = 14,
    NUMBER_BITS = 32 - POSITION_BITS,
    DIGIT_BITS = 7,
    RADIX = 1 << DIGIT_BITS,
    COUNTED_LIST = 256, // longer ones are sorted by digits
    MOST_CHUNKS = 64,   // as a hot row's are joined one by one
    FEWEST_COLUMNS = 4,
    MOST_BYTES_PER_CORE = 1 << 17, // of the values; with more, a sort's launches no longer show
    FEW_INDICES = 1024, // leave no row hot enough to hold up its block, so that limit is doubled
};
_Static_assert(THREADS *MOST_ITEMS <= 1 << POSITION_BITS, "an entry holds any position");

typedef struct owners_key {
    index_key index;
    update_key update;
    int lanes, items;
} owners_key;

typedef struct owner {
    runs r;
    int warp;
    wf_value list, spare, class_bits, class;
} owner;

// A row's class is its low bits under this mask, so that rows a power of two apart spread too.
static wf_value scramble(const owner *o, wf_value number) {
    wf_value hash = wf_shr(wf_mul(wf_cast(number, WF_U32), 0x9E3779B1U), 16);
    return wf_and(wf_cast(hash, WF_INDEX), wf_sub(wf_shl(1, o->class_bits), 1));
}

static wf_value row_in_class(const owner *o, wf_value number) {
    return wf_or(wf_shl(number, o->class_bits), wf_xor(o->class, scramble(o, number)));
}

static wf_value entries_at(const runs *r, wf_value first, int lanes) {
    wf_value list = ((const owner *)r)->list, entries[BATCH] = {0};
    for (int i = 0; i < lanes; i++)
        entries[i] = wf_load(list, wf_min(wf_add(first, i), wf_sub(r->count, 1)));
    return ops_join(entries, lanes);
}

static wf_value rows_of(const runs *r, wf_value first, int lanes) {
    wf_value numbers = wf_shr(entries_at(r, first, lanes), POSITION_BITS);
    return row_in_class((const owner *)r, wf_cast(numbers, WF_INDEX));
}

static wf_value sources_of(const runs *r, wf_value first, int lanes) {
    return wf_and(entries_at(r, first, lanes), (1 << POSITION_BITS) - 1);
}

// A bit for each of the positions first, first + warp, ... whose row is of this class.
static wf_value find_own(const owner *o, const index_reader *reader, wf_value first, int items) {
    wf_kernel *k = reader->k;
    int warp = reader->key->warp, batch = items / (int)ops_divide_up(items, READ_BATCH);
    wf_var owned = wf_var_new(k, WF_U32, 0);
    wf_unroll(k, 1);
    WF_FOR(k, item, 0, items, batch) {
        wf_value row[READ_BATCH], bits = wf_zero(k, WF_U32);
        indexed_read_strided(reader, ops_flatten(item, wf_int(warp), first), warp, row, batch);
        for (int i = 0; i < batch; i++) {
            wf_value own = wf_eq(row_in_class(o, wf_shr(row[i], o->class_bits)), row[i]);
            bits =
                wf_or(bits, wf_shl(wf_cast(wf_and(own, wf_lt(row[i], reader->extent)), WF_U32), i));
        }
        wf_set(owned, wf_or(wf_get(owned), wf_shl(bits, wf_cast(item, WF_U32))));
    }
    return wf_get(owned);
}

// Lists the positions of the class's updates in their order, and returns their number. Each warp
// reads a stretch.
static wf_value list_positions(const owner *o, const index_reader *reader, int items) {
    wf_kernel *k = reader->k;
    int warp = reader->key->warp;
    wf_value first = ops_flatten(wf_warp_id(k), wf_int((int64_t)warp * items), wf_lane_id(k));
    wf_value owned = find_own(o, reader, first, items), total;
    wf_var next = wf_var_of(
        wf_warp_broadcast(wf_block_scan_exclusive(WF_SUM, wf_popcount(owned), 0, &total)));
    wf_var left = wf_var_of(wf_warp_reduce(wf_or, owned));
    wf_type mask = indexed_mask_type(warp);
    wf_value below = wf_sub(wf_shl(wf_constant(k, mask, 1), wf_cast(wf_lane_id(k), mask)), 1);
    WF_WHILE(k, wf_ne(wf_get(left), 0)) {
        wf_value bit = wf_and(wf_get(left), wf_neg(wf_get(left)));
        wf_value own = wf_ne(wf_and(owned, bit), 0), lanes = wf_cast(wf_ballot(own), mask);
        WF_IF(k, own)
            wf_store(o->list,
                     wf_add(wf_get(next), wf_cast(wf_popcount(wf_and(lanes, below)), WF_U32)),
                     ops_flatten(wf_trailing_zeros(bit), wf_int(warp), wf_cast(first, WF_U32)));
        wf_set(next, wf_add(wf_get(next), wf_cast(wf_popcount(lanes), WF_U32)));
        wf_set(left, wf_xor(wf_get(left), bit));
    }
    wf_barrier(k);
    return wf_cast(total, WF_INDEX);
}

// Reading these few indices again is cheaper than keeping all.
static void add_numbers(const owner *o, index_reader reader) {
    wf_kernel *k = reader.k;
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), o->r.count, THREADS) {
        wf_value position = wf_load(o->list, at),
                 row = indexed_read_one(&reader, wf_cast(position, WF_INDEX));
        wf_value number = wf_cast(wf_shr(row, o->class_bits), WF_U32);
        wf_store(o->list, at, wf_or(wf_shl(number, POSITION_BITS), position));
    }
    wf_barrier(k);
}

// For a list with a thread for each entry. No two are equal.
static void place_by_counting(const owner *o) {
    wf_kernel *k = o->r.k;
    wf_value live = wf_lt(wf_thread_id(k), o->r.count),
             own = ops_load_if(live, o->list, wf_thread_id(k));
    wf_var place = wf_var_new(k, WF_INDEX, 0);
    wf_unroll(k, 8);
    WF_FOR(k, other, 0, wf_select(live, o->r.count, 0), 1)
        wf_set(place,
               wf_add(wf_get(place), wf_cast(wf_lt(wf_load(o->list, other), own), WF_INDEX)));
    wf_barrier(k);
    WF_IF(k, live)
        wf_store(o->list, wf_get(place), own);
    wf_barrier(k);
}

static wf_value digit_of(wf_value entry, wf_value shift) {
    return wf_cast(wf_and(wf_shr(entry, shift), RADIX - 1), WF_INDEX);
}

// Turns the tallies, [warp, digit], into the places where those entries start. They are scanned by
// digit first, and each thread takes a few.
static void place_digits(wf_value tallies, int warps) {
    wf_kernel *k = wf_kernel_of(tallies);
    enum { SHARERS = THREADS / RADIX };
    int each = warps / SHARERS;
    wf_value first = ops_flatten(wf_rem(wf_thread_id(k), SHARERS), wf_int((int64_t)each * RADIX),
                                 wf_div(wf_thread_id(k), SHARERS));
    wf_value before[THREADS / 32 + 1] = {wf_zero(k, WF_U32)};
    for (int i = 0; i < each; i++)
        before[i + 1] = wf_add(before[i], wf_load(tallies, wf_add(first, i * RADIX)));
    wf_value lower = wf_block_scan_exclusive(WF_SUM, before[each], 0, NULL);
    for (int i = 0; i < each; i++)
        wf_store(tallies, wf_add(first, i * RADIX), wf_add(lower, before[i]));
}

// A stable pass of a radix sort, in which each warp takes a stretch. Past the end, the list goes on
// with entries that sort last.
static void place_by_digit(const owner *o, wf_value shift) {
    wf_kernel *k = o->r.k;
    int warps = THREADS / o->warp;
    wf_value tallies = wf_shared(k, "tallies", WF_U32, (int64_t)warps * RADIX), count = o->r.count;
    wf_value steps = wf_div(wf_add(count, THREADS - 1), THREADS),
             own = wf_mul(wf_warp_id(k), RADIX);
    wf_value first = ops_flatten(wf_mul(wf_warp_id(k), steps), wf_int(o->warp), wf_lane_id(k));
    for (int i = 0; i < RADIX; i += o->warp)
        wf_store(tallies, wf_add(own, wf_add(wf_lane_id(k), i)), 0);
    wf_warp_barrier(k);
    wf_unroll(k, 1);
    WF_FOR(k, step, 0, steps, 1) {
        wf_value at = ops_flatten(step, wf_int(o->warp), first);
        wf_value entry =
            wf_select(wf_lt(at, count), ops_load_if(wf_lt(at, count), o->list, at), UINT32_MAX);
        wf_store(o->spare, at, entry);
        wf_atomic_add(wf_with(tallies, WF_BLOCK_SCOPE), wf_add(own, digit_of(entry, shift)), 1);
    }
    wf_barrier(k);
    place_digits(tallies, warps);
    wf_barrier(k);
    wf_unroll(k, 1);
    WF_FOR(k, step, 0, steps, 1) {
        wf_value entry = wf_load(o->spare, ops_flatten(step, wf_int(o->warp), first));
        wf_store(
            o->list,
            indexed_take_places(tallies, wf_add(own, digit_of(entry, shift)), DIGIT_BITS, o->warp),
            entry);
    }
    wf_barrier(k);
}

static void sort_by_digits(const owner *o) {
    wf_kernel *k = o->r.k;
    wf_value highest = wf_cast(wf_shr(wf_sub(o->r.extent, 1), o->class_bits), WF_U32);
    wf_unroll(k, 1);
    WF_FOR(k, shift, POSITION_BITS, wf_sub(POSITION_BITS + 32, wf_leading_zeros(highest)),
           DIGIT_BITS)
        place_by_digit(o, shift);
}

static void sort_list(const owner *o) {
    wf_kernel *k = o->r.k;
    wf_var descends = wf_var_new(k, WF_BOOL, false);
    wf_unroll(k, 1);
    WF_FOR(k, at, wf_thread_id(k), wf_sub(o->r.count, 1), THREADS)
        wf_set(descends, wf_or(wf_get(descends),
                               wf_gt(wf_load(o->list, at), wf_load(o->list, wf_add(at, 1)))));
    WF_IF(k, wf_block_reduce(wf_or, wf_get(descends))) {
        WF_IF(k, wf_le(o->r.count, COUNTED_LIST))
            place_by_counting(o);
        else
            sort_by_digits(o);
    }
}

static wf_kernel *build_owners(const void *bytes) {
    const owners_key *key = bytes;
    wf_kernel *k = ops_kernel("update_by_owners", THREADS);
    index_reader reader = indexed_declare(k, &key->index);
    owner o = {.r = {k, &key->update, THREADS, BATCH, false, false, rows_of, sources_of,
                     .extent = reader.extent, .height = reader.count,
                     .start = wf_zero(k, WF_INDEX)}};
    runs *r = &o.r;
    runs_declare(r, key->lanes);
    o.class_bits = wf_scalar(k, "class_bits", WF_INDEX);
    o.list = wf_dynamic_shared(k, "list", WF_U32);
    o.spare = wf_dynamic_shared(k, "spare", WF_U32);
    o.warp = key->index.warp;
    o.class = wf_block_id_on(k, 1);

    r->count = list_positions(&o, &reader, key->items);
    WF_IF(k, wf_gt(r->count, 0)) {
        add_numbers(&o, indexed_quietly(reader));
        sort_list(&o);
        wf_value batches = wf_shr(wf_add(r->count, BATCH - 1), ops_bit_width(BATCH - 1));
        r->chunk_size = wf_mul(wf_div(wf_add(batches, wf_sub(r->chunks, 1)), r->chunks), BATCH);
        runs_apply(r, wf_block_id(k));
    }
    return k;
}

// More would be slow to compile, and these problems are small.
static int lanes_of(const indexed_problem *p) {
    return (int)ops_min(indexed_lanes(p), MOST_LANES);
}

static int64_t list_room(const indexed_problem *p) {
    return ops_round_up(p->count, THREADS);
}

// Bins are faster for long lists, and for many lines.
static bool leaves_to_bins(const indexed_problem *p) {
    return indexed_suits_bins(p) &&
           (p->count > LONG_LIST || wf_tensor_count(p->rows) / p->device->cores > LONG_LIST / 2);
}

bool indexed_suits_owners(const indexed_problem *p) {
    int64_t cores = p->device->cores;
    size_t head = ops_bytes(indexed_accumulator(&p->update), lanes_of(p)) + sizeof(int64_t);
    return p->device->is_gpu && p->count <= (int64_t)THREADS * MOST_ITEMS &&
           p->extent >> NUMBER_BITS <= cores / 2 &&
           ops_room(WF_U32, 2 * list_room(p) + THREADS / 32 * RADIX) + (THREADS + 32) * head <=
               p->device->shared_bytes &&
           (int64_t)ops_bytes(p->rows->type, wf_tensor_count(p->rows)) / cores <=
               (int64_t)MOST_BYTES_PER_CORE * (p->count <= FEW_INDICES ? 2 : 1) &&
           !leaves_to_bins(p);
}

// There is about a block for each core. Many classes keep the lists short, and many slabs share
// the work of a hot row.
static int64_t choose_classes(const indexed_problem *p, int64_t columns) {
    int64_t cores = p->device->cores, slabs = ops_divide_up(columns, FEWEST_COLUMNS);
    int64_t classes =
        ops_max(ops_min(p->count / SHORT_LIST, cores / ops_min(slabs, 2)), cores / slabs);
    classes = ops_power_below(ops_min(classes, 2 * p->extent));
    while (p->extent / classes >> NUMBER_BITS)
        classes *= 2;
    return classes;
}

wf_status indexed_update_by_owners(const indexed_problem *p) {
    static const int item_counts[] = {2, 8, 20, MOST_ITEMS};
    const int *items = item_counts;
    while (*items * (int64_t)THREADS < p->count)
        items++;
    owners_key key = {p->index, p->update, lanes_of(p), *items};
    int64_t all = p->outer * p->inner / key.lanes, classes = choose_classes(p, all);
    int64_t columns = ops_min(ops_divide_up(all, ops_max(p->device->cores / classes, 1)), THREADS);
    return wf_launch_3d(p->stream, wf_kernel_cached(build_owners, &key, sizeof key),
                        ops_divide_up(all, columns) * THREADS, classes, 1, INDEX_ARGUMENTS(p),
                        RUNS_ARGUMENTS(p, ops_memory(p->rows), key.lanes, columns,
                                       ops_min(THREADS / columns, MOST_CHUNKS)),
                        ops_bit_width(classes) - 1, list_room(p), list_room(p));
}
