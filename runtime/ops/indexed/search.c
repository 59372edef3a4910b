// Updates by few indices, in one launch with no scratch memory. Each thread searches all the
// indices for its own row; the first to name a row gathers its updates. The indices are one vector
// for all lines, or have the shape of the values.
#include "runtime/ops/indexed/indexed.h"

enum {
    ALWAYS_COUNT = 8, // so few indices are searched however wide the rows are
    SHORT_LINE = 24,  // of indices, where the other way is a warp for each line or a sort of all
    MAX_COUNT = 128,
    MAX_SEARCHES = 1 << 16, // indices read by each core, in about the time that sorting takes
    MOST_ITEMS = 4,
};

typedef struct search_key {
    index_key index;
    update_key update;
    int lanes;
    uint16_t own_indices;
    uint16_t items; // of one position, in different lines or columns, that share a thread's search
} search_key;

typedef struct items {
    const search_key *key;
    wf_value values, step; // between them, in the values
    wf_value live[MOST_ITEMS];
    wf_var total[MOST_ITEMS];
} items;

static wf_value item_value(const items *it, wf_value first, int item) {
    wf_value at = wf_add(first, wf_mul(it->step, item));
    return indexed_widen(&it->key->update, ops_load_if(it->live[item], it->values, at));
}

// Returns whether the position is the first to name its row, and if so has gathered the others.
static wf_value search(const items *it, index_reader reader, wf_value line, wf_value width,
                       wf_value position, wf_value *row) {
    const search_key *key = it->key;
    wf_kernel *k = reader.k;
    wf_value count = reader.count;
    reader.count = wf_len(reader.indices);
    *row =
        indexed_read_one(&reader, key->own_indices ? ops_flatten(position, width, line) : position);
    wf_var first = wf_var_of(wf_lt(*row, reader.extent));
    index_reader quiet = indexed_quietly(reader);
    wf_unroll(k, key->items > 1 ? 1 : 4);
    WF_FOR(k, other, 0, count, 1) {
        wf_value element = ops_flatten(other, width, line);
        wf_value named = wf_load(reader.indices, key->own_indices ? element : other);
        indexed_resolve(&quiet, &named, 1);
        WF_IF(k, wf_and(wf_eq(named, *row), wf_ne(other, position))) {
            wf_set(first, wf_and(wf_get(first), wf_gt(other, position)));
            WF_IF(k, wf_get(first))
                for (int i = 0; i < key->items; i++)
                    wf_set(it->total[i], indexed_combine(&key->update, wf_get(it->total[i]),
                                                         item_value(it, element, i)));
        }
    }
    return wf_get(first);
}

static wf_kernel *build_search(const void *bytes) {
    const search_key *key = bytes;
    wf_kernel *k = ops_kernel("update_by_search", OPS_THREADS);
    const update_key *update = &key->update;
    index_reader reader = indexed_declare(k, &key->index);
    wf_value x = wf_buffer(k, "x", wf_vector(update->type, key->lanes), WF_READ_WRITE);
    items it = {
        key, .values = wf_buffer(k, "values", wf_vector(update->values_type, key->lanes), WF_READ)};
    wf_value width = wf_scalar(k, "width", WF_INDEX);
    wf_value columns = wf_scalar(k, "columns", WF_INDEX); // that have threads
    it.step = wf_scalar(k, "step", WF_INDEX);
    wf_value x_step = wf_scalar(k, "x_step", WF_INDEX);

    wf_value column, position, row;
    wf_value outer =
        wf_divmod(wf_divmod(wf_global_id(k), columns, &column), reader.count, &position);
    wf_value line = ops_flatten(wf_mul(outer, reader.count), width, column);
    wf_value own = ops_flatten(position, width, line);
    wf_value room =
        wf_select(wf_lt(columns, width), wf_sub(width, column), wf_sub(wf_len(it.values), own));
    for (int i = 0; i < key->items; i++) {
        it.live[i] = i ? wf_lt(wf_mul(it.step, i), room) : wf_constant(k, WF_BOOL, 1);
        it.total[i] = wf_var_of(item_value(&it, own, i));
    }
    WF_IF(k, search(&it, reader, line, width, position, &row)) {
        wf_value first = ops_flatten(ops_flatten(outer, reader.extent, row), width, column);
        wf_value at[MOST_ITEMS], old[MOST_ITEMS];
        for (int i = 0; i < key->items; i++) {
            at[i] = wf_add(first, wf_mul(x_step, i));
            old[i] = ops_load_if(it.live[i], x, at[i]);
        }
        for (int i = 0; i < key->items; i++)
            WF_IF(k, it.live[i])
                wf_store(x, at[i], indexed_updated(update, old[i], wf_get(it.total[i])));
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

// Narrow elements cost less to move than to search for.
static uint16_t items_of(const indexed_problem *p) {
    bool shares = p->device->is_gpu && !indexed_has_own_indices(p) &&
                  ops_bytes(p->x->type, lanes_of(p)) <= 8 &&
                  thread_count(p) >= (int64_t)p->device->cores * WF_MAX_THREADS * MOST_ITEMS;
    return shares ? MOST_ITEMS : 1;
}

wf_status indexed_update_by_search(const indexed_problem *p) {
    search_key key = {p->index, p->update, lanes_of(p), indexed_has_own_indices(p), items_of(p)};
    int64_t width = p->inner / key.lanes;
    bool by_columns = width > p->outer;
    int64_t columns = by_columns ? ops_divide_up(width, key.items) : width;
    int64_t outers = by_columns ? p->outer : ops_divide_up(p->outer, key.items);
    return wf_launch(p->stream, wf_kernel_cached(build_search, &key, sizeof key),
                     outers * p->count * columns, INDEX_ARGUMENTS(p), ops_memory(p->x),
                     ops_memory(p->rows), width, columns,
                     by_columns ? columns : outers * p->count * width,
                     by_columns ? columns : outers * p->extent * width);
}
