// Minimum, maximum and or, by atomics on x: no order can change their result. An element only ever
// moves one way, so an update that would not change even a stale copy of it needs no atomic. That
// spares most of those of a hot row.
#include "runtime/ops/indexed/batch.h"

enum { BLOCKS_PER_CORE = 4, MAX_ROW_BYTES = 64 };

typedef struct extremes_key {
    index_key index;
    update_key update;
    int lanes;
    int unused; // a key may have no padding
} extremes_key;

// Floats with a clear sign bit are ordered as signed integers, and the others in reverse as
// unsigned ones. A NaN becomes the pattern that beats all others in both orders.
static void update_float(bool maximum, wf_value x, wf_value target, wf_value value) {
    wf_kernel *k = wf_kernel_of(x);
    bool wide = wf_type_of(value) == WF_F64;
    wf_type signed_type = wide ? WF_I64 : WF_I32, unsigned_type = wide ? WF_U64 : WF_U32;
    wf_value nan = maximum ? wf_highest(k, signed_type) : wf_not(wf_zero(k, signed_type));
    wf_value bits = wf_select(wf_is_nan(value), nan, wf_bitcast(value, signed_type));
    WF_IF(k, wf_ge(bits, 0))
        (maximum ? wf_atomic_max : wf_atomic_min)(wf_reinterpret(x, signed_type), target, bits);
    WF_IF(k, wf_lt(bits, 0))
        (maximum ? wf_atomic_min : wf_atomic_max)(wf_reinterpret(x, unsigned_type), target,
                                                  wf_bitcast(bits, unsigned_type));
}

// A NaN that x holds may have any bits, so it is safe only because it is never touched.
static void update_element(const extremes_key *key, wf_value x, wf_value target, wf_value live,
                           wf_value old, wf_value value) {
    wf_kernel *k = wf_kernel_of(x);
    wf_type type = key->update.type, bits = ops_bits_type(wf_type_size(type));
    bool maximum = key->update.kind == WF_UPDATE_MAXIMUM;
    wf_value changes =
        wf_ne(wf_bitcast(key->update.combine(old, value), bits), wf_bitcast(old, bits));
    WF_IF(k, wf_and(wf_and(live, wf_eq(old, old)), changes)) {
        if (wf_type_is_float(type))
            update_float(maximum, x, target, value);
        else if (key->update.kind == WF_UPDATE_OR)
            wf_atomic_or(x, target, value);
        else
            (maximum ? wf_atomic_max : wf_atomic_min)(x, target, value);
    }
}

static wf_kernel *build_extremes(const void *bytes) {
    const extremes_key *key = bytes;
    int lanes = key->lanes;
    wf_kernel *k = ops_kernel("update_extremes", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value x = wf_buffer(k, "x", key->update.type, WF_READ_WRITE);
    wf_value values = wf_buffer(k, "values", wf_vector(key->update.values_type, lanes), WF_READ);
    wf_value width = wf_scalar(k, "width", WF_INDEX);

    indexed_batch batch = indexed_take(indexed_batch_start(k), wf_len(values), reader.count, width);
    wf_value target[UPDATE_BATCH], value[UPDATE_BATCH], old[UPDATE_BATCH];
    for (int i = 0; i < UPDATE_BATCH; i++)
        value[i] = wf_load(wf_with(values, WF_STREAMING), batch.element[i]);
    indexed_find_targets(&reader, &batch, target);
    for (int i = 0; i < UPDATE_BATCH; i++)
        old[i] = ops_load_if(batch.live[i], ops_vectors(x, lanes), target[i]);
    for (int i = 0; i < UPDATE_BATCH; i++)
        for (int lane = 0; lane < lanes; lane++)
            update_element(key, x, wf_add(wf_mul(target[i], lanes), lane), batch.live[i],
                           ops_part(old[i], lane, lanes),
                           wf_cast(ops_part(value[i], lane, lanes), key->update.type));
    return k;
}

bool indexed_suits_extremes(const indexed_problem *p) {
    return p->update.kind >= WF_UPDATE_MINIMUM && wf_type_size(p->x->type) >= 4 &&
           indexed_suits_atomics(p, MAX_ROW_BYTES);
}

wf_status indexed_update_extremes(const indexed_problem *p) {
    extremes_key key = {p->index, p->update, .lanes = indexed_lanes(p)};
    return wf_launch(p->stream, wf_kernel_cached(build_extremes, &key, sizeof key),
                     indexed_batch_threads(wf_tensor_count(p->rows) / key.lanes),
                     INDEX_ARGUMENTS(p), ops_memory(p->x), ops_memory(p->rows),
                     p->inner / key.lanes);
}
