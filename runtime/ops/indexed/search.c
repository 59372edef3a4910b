// Updates by few indices, in one launch with no scratch memory. Each thread searches all the
// indices for its own row; the first to name a row gathers its updates.
#include "runtime/ops/indexed/indexed.h"

enum {
    ALWAYS_COUNT = 8, // so few indices are searched however wide the rows are
    MAX_COUNT = 128,
    MAX_SEARCHES = 1 << 16, // indices read by each core, in about the time that sorting takes
};

typedef struct search_key {
    index_key index;
    update_key update;
    int64_t lanes;
} search_key;

static wf_kernel *build_search(const void *bytes) {
    const search_key *key = bytes;
    wf_kernel *k = ops_kernel("update_by_search", OPS_THREADS);
    const update_key *update = &key->update;
    int lanes = (int)key->lanes;
    index_reader reader = indexed_declare(k, &key->index);
    wf_value x = wf_buffer(k, "x", wf_vector(update->type, lanes), WF_READ_WRITE);
    wf_value values = wf_buffer(k, "values", wf_vector(update->values_type, lanes), WF_READ);
    wf_value width = wf_scalar(k, "width", WF_INDEX);

    wf_value own = wf_global_id(k), column, position;
    wf_value outer = wf_divmod(wf_divmod(own, width, &column), reader.count, &position);
    wf_value row = indexed_read_one(&reader, position);
    wf_var total = wf_var_of(indexed_widen(update, wf_load(values, own)));
    wf_var first = wf_var_of(wf_lt(row, reader.extent));
    WF_FOR(k, other, 0, reader.count, 1) {
        wf_value same = wf_eq(indexed_read_one(&reader, other), row);
        wf_set(first, wf_and(wf_get(first), wf_not(wf_and(same, wf_lt(other, position)))));
        WF_IF(k, wf_and(wf_and(same, wf_get(first)), wf_gt(other, position))) {
            wf_value value = wf_load(values, ops_flatten(wf_sub(other, position), width, own));
            wf_set(total, indexed_combine(update, wf_get(total), indexed_widen(update, value)));
        }
    }
    WF_IF(k, wf_get(first)) {
        wf_value target = ops_flatten(ops_flatten(outer, reader.extent, row), width, column);
        wf_store(x, target, indexed_updated(update, wf_load(x, target), wf_get(total)));
    }
    return k;
}

static int64_t thread_count(const indexed_problem *p) {
    return wf_tensor_count(p->rows) / indexed_lanes(p);
}

bool indexed_suits_search(const indexed_problem *p) {
    return p->count <= ALWAYS_COUNT ||
           (p->count <= MAX_COUNT && thread_count(p) / p->device->cores <= MAX_SEARCHES / p->count);
}

wf_status indexed_update_by_search(const indexed_problem *p) {
    search_key key = {p->index, p->update, indexed_lanes(p)};
    return wf_launch(p->stream, wf_kernel_cached(build_search, &key, sizeof key), thread_count(p),
                     INDEX_ARGUMENTS(p), ops_memory(p->x), ops_memory(p->rows),
                     p->inner / key.lanes);
}
