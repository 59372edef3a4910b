// Sums by atomics on x, of integers or of floats that may be added in any order.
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
};

typedef struct sums_key {
    index_key index;
    update_key update;
} sums_key;

typedef struct table {
    wf_value sums;          // in global memory
    wf_value owners, slots; // an owner is an index of `sums`, or -1
} table;

static void add_to_slot(const table *t, wf_value slot, wf_value term) {
    wf_type type = wf_type_of(term);
    if (type != WF_I64 && type != WF_U64) {
        wf_atomic_add(wf_with(t->slots, WF_BLOCK_SCOPE), slot, term);
        return;
    }
    wf_value halves = wf_with(wf_reinterpret(t->slots, WF_U32), WF_BLOCK_SCOPE);
    wf_value high =
        ops_high_word(wf_atomic_add(halves, wf_mul(slot, 2), wf_cast(term, WF_U32)), term);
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
    wf_kernel *k = ops_kernel("add_by_atomics", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value sums = wf_buffer(k, "x", key->update.type, WF_READ_WRITE);
    wf_value values = wf_buffer(k, "values", key->update.values_type, WF_READ);
    wf_value width = wf_scalar(k, "width", WF_INDEX);
    wf_value share = wf_scalar(k, "share", WF_INDEX); // of the values, for a block

    table t = open_table(&key->update, sums);
    wf_value start = wf_mul(wf_block_id(k), share);
    wf_value end = wf_min(wf_add(start, share), wf_len(values));
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_add(start, wf_thread_id(k)), end, UPDATE_BLOCK_BATCH) {
        indexed_batch batch = indexed_take(first, end, reader.count, width);
        wf_value target[UPDATE_BATCH], value[UPDATE_BATCH];
        for (int i = 0; i < UPDATE_BATCH; i++)
            value[i] = wf_load(wf_with(values, WF_STREAMING), batch.element[i]);
        indexed_find_targets(&reader, &batch, target);
        for (int i = 0; i < UPDATE_BATCH; i++)
            WF_IF(k, batch.live[i])
                add_term(&t, target[i],
                         wf_cast(indexed_widen(&key->update, value[i]), key->update.type));
    }
    close_table(&t);
    return k;
}

bool indexed_suits_sums(const indexed_problem *p) {
    return p->update.kind == WF_UPDATE_ADD && wf_type_size(p->x->type) >= 4 &&
           (p->any_order || !wf_type_is_float(p->x->type)) &&
           indexed_suits_atomics(p, MAX_ROW_BYTES);
}

wf_status indexed_update_sums(const indexed_problem *p) {
    sums_key key = {p->index, p->update};
    int64_t count = wf_tensor_count(p->rows);
    int64_t batches = count / (UPDATE_BATCH * ops_resident_threads(p->device));
    int64_t share = ops_min(batches + 1, MAX_BATCHES) * UPDATE_BLOCK_BATCH;
    return wf_launch(p->stream, wf_kernel_cached(build_sums, &key, sizeof key),
                     ops_divide_up(count, share) * OPS_THREADS, INDEX_ARGUMENTS(p),
                     ops_memory(p->x), ops_memory(p->rows), p->inner, share);
}
