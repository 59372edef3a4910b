// Updates by few indices, in one launch with no scratch memory. Each thread searches all the
// indices for its own row; the first to name a row gathers its updates. The indices are one vector
// for all lines, or have the shape of the values.
#include "runtime/ops/indexed/indexed.h"

enum {
    ALWAYS_COUNT = 8, // so few indices are searched however wide the rows are
    SHORT_LINE = 24,  // of indices, where the other way is a warp for each line or a sort of all
    MAX_COUNT = 128,
    MAX_SEARCHES = 1 << 16, // indices read by each core, in about the time that sorting takes
};

typedef struct search_key {
    index_key index;
    update_key update;
    int lanes, own_indices;
} search_key;

static wf_kernel *build_search(const void *bytes) {
    const search_key *key = bytes;
    wf_kernel *k = ops_kernel("update_by_search", OPS_THREADS);
    const update_key *update = &key->update;
    int lanes = key->lanes;
    index_reader reader = indexed_declare(k, &key->index);
    wf_value x = wf_buffer(k, "x", wf_vector(update->type, lanes), WF_READ_WRITE);
    wf_value values = wf_buffer(k, "values", wf_vector(update->values_type, lanes), WF_READ);
    wf_value width = wf_scalar(k, "width", WF_INDEX);

    wf_value own = wf_global_id(k), column, position;
    wf_value outer = wf_divmod(wf_divmod(own, width, &column), reader.count, &position);
    wf_value count = reader.count, line = wf_sub(own, wf_mul(position, width));
    reader.count = wf_len(reader.indices);
    wf_value row = indexed_read_one(&reader, key->own_indices ? own : position);
    wf_var total = wf_var_of(indexed_widen(update, wf_load(values, own)));
    wf_var first = wf_var_of(wf_lt(row, reader.extent));
    index_reader quiet = indexed_quietly(reader);
    wf_unroll(k, 4);
    WF_FOR(k, other, 0, count, 1) {
        wf_value element = ops_flatten(other, width, line);
        wf_value named = wf_load(reader.indices, key->own_indices ? element : other);
        indexed_resolve(&quiet, &named, 1);
        WF_IF(k, wf_and(wf_eq(named, row), wf_ne(other, position))) {
            wf_set(first, wf_and(wf_get(first), wf_gt(other, position)));
            WF_IF(k, wf_get(first))
                wf_set(total, indexed_combine(update, wf_get(total),
                                              indexed_widen(update, wf_load(values, element))));
        }
    }
    WF_IF(k, wf_get(first)) {
        wf_value target = ops_flatten(ops_flatten(outer, reader.extent, row), width, column);
        wf_store(x, target, indexed_updated(update, wf_load(x, target), wf_get(total)));
    }
    return k;
}

static int lanes_of(const indexed_problem *p) {
    return indexed_has_own_indices(p) ? 1 : indexed_lanes(p);
}

static int64_t thread_count(const indexed_problem *p) {
    return wf_tensor_count(p->rows) / lanes_of(p);
}

bool indexed_suits_search(const indexed_problem *p) {
    bool by_lines = p->device->is_gpu && (indexed_has_own_indices(p) || indexed_suits_bins(p));
    return p->count <= (by_lines ? SHORT_LINE : ALWAYS_COUNT) ||
           (p->count <= MAX_COUNT && thread_count(p) / p->device->cores <= MAX_SEARCHES / p->count);
}

wf_status indexed_update_by_search(const indexed_problem *p) {
    search_key key = {p->index, p->update, lanes_of(p), indexed_has_own_indices(p)};
    return wf_launch(p->stream, wf_kernel_cached(build_search, &key, sizeof key), thread_count(p),
                     INDEX_ARGUMENTS(p), ops_memory(p->x), ops_memory(p->rows),
                     p->inner / key.lanes);
}
