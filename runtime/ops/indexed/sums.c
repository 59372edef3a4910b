// Sums by atomics. Integers go straight to x, as do floats that may be added in any order. Other
// floats become integers, whose sum no order can change: an element of x gets a 64-bit limb for
// each band of exponents, a value is added to its band's limb with no rounding, and a last launch
// adds the limbs to x.
//
// Atomics on one address wait for each other, so a block keeps a small table of sums in shared
// memory. The first target to ask for a slot gets it, and a hot target is likely to be first.
#include "runtime/ops/indexed/batch.h"

enum {
    SLOT_BITS = 10,
    SLOTS = 1 << SLOT_BITS,
    BLOCKS_PER_CORE = 4,
    MAX_BATCHES = 8, // of a thread; sorted indices need a fresh table now and then
    MAX_ROW_BYTES = 32,
    // For limbs:
    MAX_LIMB_COLUMNS = 4,
    MIN_INDICES_PER_ROW = 8,      // or clearing and reading the limbs would be most of the work
    FEW_ELEMENTS = 1 << 16,       // unless that is little anyway
    CACHE_BYTES_PER_ELEMENT = 64, // so that the limbs in use stay in the cache
    NARROWEST_BAND = 12,
    // Of an f32:
    FRACTION_BITS = 23,
    EXPONENTS = 254, // of finite numbers; subnormals share the first
    LOWEST_POWER = -149,
};

typedef struct sums_key {
    index_key index;
    update_key update;
    int64_t band; // the exponents that share a limb, or 0 to add to x itself
} sums_key;

// Limbs

// One more limb follows these. Its halves count the infinities of each sign, and a NaN is both. Its
// sign marks an element that got a value other than -0.0, since then even a total of 0 turns -0.0
// into 0.0. Marks are only made if the word after all limbs says that x holds a -0.0.
static int finite_limbs(int64_t band) {
    return (int)ops_divide_up(EXPONENTS, band);
}

// What an f32 adds to a limb, and to which.
static wf_value limb_term(wf_value value, int band, wf_value *limb) {
    wf_kernel *k = wf_kernel_of(value);
    wf_value size = wf_bitcast(wf_abs(value), WF_I32);
    wf_value exponent = wf_max(wf_sub(wf_shr(size, FRACTION_BITS), 1), 0);
    wf_value digits = wf_sub(size, wf_shl(exponent, FRACTION_BITS));
    digits = wf_select(wf_lt(value, 0), wf_neg(digits), digits);
    wf_value term = wf_shl(wf_cast(digits, WF_I64), wf_cast(wf_rem(exponent, band), WF_I64));

    wf_value positive = wf_cast(wf_not(wf_lt(value, wf_zero(k, WF_F32))), WF_I64);
    wf_value negative = wf_cast(wf_not(wf_gt(value, wf_zero(k, WF_F32))), WF_I64);
    wf_value finite = wf_lt(exponent, EXPONENTS);
    *limb = wf_cast(wf_select(finite, wf_div(exponent, band), finite_limbs(band)), WF_INDEX);
    return wf_select(finite, term, wf_or(positive, wf_shl(negative, 32)));
}

static wf_value is_negative_zero(wf_value number) {
    return wf_eq(wf_bitcast(wf_cast(number, WF_F32), WF_I32), INT32_MIN);
}

static wf_kernel *build_find_zeros(const void *bytes) {
    const sums_key *key = bytes;
    wf_kernel *k = ops_kernel("find_negative_zeros", OPS_THREADS);
    wf_value x = wf_buffer(k, "x", key->update.type, WF_READ);
    wf_value limbs = wf_buffer(k, "limbs", WF_I64, WF_READ_WRITE);
    WF_IF(k, is_negative_zero(wf_load(x, wf_global_id(k))))
        wf_atomic_store(limbs, wf_sub(wf_len(limbs), 1), 1);
    return k;
}

static void mark_element(wf_value limbs, wf_value last_limb, wf_value wanted) {
    wf_kernel *k = wf_kernel_of(limbs);
    WF_IF(k, wanted)
        WF_IF(k, wf_ge(wf_atomic_load(limbs, last_limb), 0))
            wf_atomic_or(limbs, last_limb, INT64_MIN);
}

static wf_kernel *build_settle(const void *bytes) {
    const sums_key *key = bytes;
    wf_kernel *k = ops_kernel("settle_limbs", OPS_THREADS);
    wf_value x = wf_buffer(k, "x", key->update.type, WF_READ_WRITE);
    wf_value limbs = wf_buffer(k, "limbs", WF_I64, WF_READ);
    wf_value element = wf_global_id(k), total = wf_zero(k, WF_F64);
    int count = finite_limbs(key->band);
    for (int i = 0; i < count; i++) {
        wf_value limb = wf_load(limbs, wf_add(wf_mul(wf_len(x), i), element));
        double unit = __builtin_ldexp(1, LOWEST_POWER + i * (int)key->band);
        total = wf_add(total, wf_mul(wf_cast(limb, WF_F64), unit));
    }
    wf_value infinities = wf_load(limbs, wf_add(wf_mul(wf_len(x), count), element));
    wf_value infinity = wf_highest(k, WF_F64);
    total = wf_select(wf_ne(wf_cast(infinities, WF_U32), 0), infinity, total);
    total = wf_select(wf_ne(wf_and(wf_shr(infinities, 32), INT32_MAX), 0), wf_sub(total, infinity),
                      total);
    WF_IF(k, wf_or(wf_ne(total, 0), wf_lt(infinities, 0)))
        wf_store(x, element,
                 indexed_updated(&key->update, wf_load(x, element), wf_cast(total, WF_F32)));
    return k;
}

// A limb must hold a value's digits, shifted within their band, `count` times over. Multiples of 4
// make for few kernels.
static int64_t band_for(int64_t count) {
    return ops_min((63 - FRACTION_BITS - ops_bit_width(count)) / 4 * 4, 20);
}

// The block's table

typedef struct table {
    wf_value sums;          // in global memory
    wf_value owners, slots; // an owner is an index of `sums`, or -1
} table;

// A GPU adds 64 bits in shared memory by a loop, but 32 in one instruction.
static void add_to_slot(const table *t, wf_value slot, wf_value term) {
    wf_type type = wf_type_of(term);
    if (type != WF_I64 && type != WF_U64) {
        wf_atomic_add(wf_with(t->slots, WF_BLOCK_SCOPE), slot, term);
        return;
    }
    wf_value halves = wf_with(wf_reinterpret(t->slots, WF_U32), WF_BLOCK_SCOPE);
    wf_value low = wf_cast(term, WF_U32), before = wf_atomic_add(halves, wf_mul(slot, 2), low);
    wf_value carry = wf_cast(wf_lt(wf_add(before, low), low), WF_U32);
    wf_value high = wf_add(wf_cast(wf_shr(term, 32), WF_U32), carry);
    WF_IF(wf_kernel_of(term), wf_ne(high, 0))
        wf_atomic_add(halves, wf_add(wf_mul(slot, 2), 1), high);
}

static void add_term(const table *t, wf_value target, wf_value term) {
    wf_kernel *k = wf_kernel_of(term);
    wf_value slot = wf_and(wf_add(target, wf_mul(wf_shr(target, SLOT_BITS), 40)), SLOTS - 1);
    wf_value owner = wf_atomic_compare_swap(wf_with(t->owners, WF_BLOCK_SCOPE), slot, -1, target);
    wf_value owned = wf_or(wf_lt(owner, 0), wf_eq(owner, target));
    WF_IF(k, owned)
        add_to_slot(t, slot, term);
    WF_IF(k, wf_not(owned))
        wf_atomic_add(t->sums, target, term);
}

static table open_table(const update_key *update, wf_value sums) {
    wf_kernel *k = wf_kernel_of(sums);
    table t = {.sums = sums, .owners = wf_shared(k, "owners", WF_INDEX, SLOTS)};
    t.slots = wf_shared(k, "slots", wf_type_of(sums), SLOTS);
    WF_FOR(k, slot, wf_thread_id(k), SLOTS, OPS_THREADS) {
        wf_store(t.owners, slot, -1);
        wf_store(t.slots, slot, update->reducer->start(k, wf_type_of(sums)));
    }
    wf_barrier(k);
    return t;
}

static void close_table(const table *t) {
    wf_kernel *k = wf_kernel_of(t->sums);
    wf_barrier(k);
    WF_FOR(k, slot, wf_thread_id(k), SLOTS, OPS_THREADS) {
        wf_value owner = wf_load(t->owners, slot);
        WF_IF(k, wf_ge(owner, 0))
            wf_atomic_add(t->sums, owner, wf_load(t->slots, slot));
    }
}

static wf_kernel *build_sums(const void *bytes) {
    const sums_key *key = bytes;
    wf_kernel *k = ops_kernel(key->band ? "add_to_limbs" : "add_by_atomics", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value sums = wf_buffer(k, "sums", key->band ? WF_I64 : key->update.type, WF_READ_WRITE);
    wf_value values = wf_buffer(k, "values", key->update.values_type, WF_READ);
    wf_value width = wf_scalar(k, "width", WF_INDEX);
    wf_value elements = wf_scalar(k, "elements", WF_INDEX); // of x
    wf_value share = wf_scalar(k, "share", WF_INDEX);       // of the values, for a block

    table t = open_table(&key->update, sums);
    wf_value start = wf_mul(wf_block_id(k), share);
    wf_value end = wf_min(wf_add(start, share), wf_len(values));
    wf_value marks =
        key->band ? wf_ne(wf_load(sums, wf_sub(wf_len(sums), 1)), 0) : wf_zero(k, WF_BOOL);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_add(start, wf_thread_id(k)), end, UPDATE_BLOCK_BATCH) {
        indexed_batch batch = indexed_take(first, end, reader.count, width);
        wf_value target[UPDATE_BATCH], value[UPDATE_BATCH];
        for (int i = 0; i < UPDATE_BATCH; i++)
            value[i] = wf_load(wf_with(values, WF_STREAMING), batch.element[i]);
        indexed_find_targets(&reader, &batch, target);
        for (int i = 0; i < UPDATE_BATCH; i++) {
            wf_value term = indexed_widen(&key->update, value[i]), limb = wf_zero(k, WF_INDEX);
            if (key->band)
                mark_element(sums,
                             ops_flatten(wf_int(finite_limbs(key->band)), elements, target[i]),
                             wf_and(wf_and(marks, batch.live[i]), wf_not(is_negative_zero(term))));
            term = key->band ? limb_term(term, (int)key->band, &limb)
                             : wf_cast(term, key->update.type);
            WF_IF(k, batch.live[i])
                add_term(&t, ops_flatten(limb, elements, target[i]), term);
        }
    }
    close_table(&t);
    return k;
}

// The host's side

static bool adds_to_x(const indexed_problem *p) {
    return wf_type_size(p->x->type) >= 4 && (p->any_order || !wf_type_is_float(p->x->type));
}

bool indexed_suits_limbs(const indexed_problem *p) {
    return p->device->is_gpu && indexed_kind(&p->update) == WF_UPDATE_ADD && !adds_to_x(p) &&
           indexed_accumulator(&p->update) == WF_F32 && band_for(p->count) >= NARROWEST_BAND &&
           p->outer * p->inner <= MAX_LIMB_COLUMNS &&
           wf_tensor_count(p->x) <= (int64_t)p->device->cache_bytes / CACHE_BYTES_PER_ELEMENT &&
           (p->extent <= p->count / MIN_INDICES_PER_ROW || wf_tensor_count(p->x) <= FEW_ELEMENTS);
}

bool indexed_suits_sums(const indexed_problem *p) {
    return indexed_kind(&p->update) == WF_UPDATE_ADD && adds_to_x(p) &&
           indexed_suits_atomics(p, MAX_ROW_BYTES);
}

static wf_status launch_sums(const indexed_problem *p, const sums_key *key, wf_argument sums) {
    int64_t count = wf_tensor_count(p->rows);
    int64_t batches = count / (UPDATE_BATCH * ops_resident_threads(p->device));
    int64_t share = ops_min(batches + 1, MAX_BATCHES) * UPDATE_BLOCK_BATCH;
    return wf_launch(p->stream, wf_kernel_cached(build_sums, key, sizeof *key),
                     ops_divide_up(count, share) * OPS_THREADS, INDEX_ARGUMENTS(p), sums,
                     ops_memory(p->rows), p->inner, wf_tensor_count(p->x), share);
}

static wf_status add_by_limbs(const indexed_problem *p, const sums_key *key, void *memory,
                              size_t bytes) {
    OPS_TRY(wf_memset(p->stream, memory, 0, bytes));
    OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_find_zeros, key, sizeof *key),
                      wf_tensor_count(p->x), ops_memory(p->x), wf_memory(memory, bytes)));
    OPS_TRY(launch_sums(p, key, wf_memory(memory, bytes)));
    return wf_launch(p->stream, wf_kernel_cached(build_settle, key, sizeof *key),
                     wf_tensor_count(p->x), ops_memory(p->x), wf_memory(memory, bytes));
}

wf_status indexed_update_sums(const indexed_problem *p) {
    sums_key key = {p->index, p->update, adds_to_x(p) ? 0 : band_for(p->count)};
    if (!key.band)
        return launch_sums(p, &key, ops_memory(p->x));
    size_t bytes = ops_bytes(WF_I64, (finite_limbs(key.band) + 1) * wf_tensor_count(p->x) + 1);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, bytes, &scratch));
    wf_status status = add_by_limbs(p, &key, scratch.memory, bytes);
    wf_scratch_end(p->stream, &scratch);
    return status;
}
