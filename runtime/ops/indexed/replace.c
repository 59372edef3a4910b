// Replacing with no sort. One launch elects the last position that names each row, and a second
// copies the winners, so that a row is written once and from one source.
#include "runtime/ops/indexed/batch.h"

enum {
    BLOCKS_PER_CORE = 3,
    WIDE_ROWS_PER_INDEX = 2,   // up to which a GPU goes through x in order,
    NARROW_ROWS_PER_INDEX = 6, // or more, if its rows are under a sector
    MAX_ROWS_PER_INDEX = 16,   // or the winners would take too much scratch memory,
    FEW_ROWS = 1 << 18,        // unless they take little anyway
};

// The last indices go first, so that most of those of a hot row find themselves beaten and need no
// atomic. The `first` threads start together, and have nobody to find. A winner is its position
// plus 1.
static wf_kernel *build_election(const void *key) {
    wf_kernel *k = ops_kernel("replace_election", OPS_THREADS);
    index_reader reader = indexed_declare(k, key);
    wf_value winners = wf_buffer(k, "winners", WF_U32, WF_READ_WRITE);
    wf_value first = wf_scalar(k, "first", WF_INDEX);
    wf_value next = wf_sub(reader.count, wf_global_id(k)), row[2];
    indexed_read_strided(&reader, wf_sub(next, 1), 1, row, 2);
    wf_value claim = wf_cast(next, WF_U32);
    WF_IF(k, wf_and(wf_lt(row[0], reader.extent), wf_ne(row[0], row[1]))) {
        wf_var best = wf_var_new(k, WF_U32, 0);
        WF_IF(k, wf_ge(wf_global_id(k), first))
            wf_set(best, wf_atomic_load(winners, row[0]));
        WF_IF(k, wf_lt(wf_get(best), claim))
            wf_atomic_max(winners, row[0], claim);
    }
    return k;
}

typedef struct copy_key {
    index_key index;
    update_key update;
    int lanes;
    int by_rows; // threads go through the rows of x, and not through the indices
} copy_key;

// A CPU's thread looks up one row's winner, and copies the whole row.
static void copy_row(const copy_key *key, const index_reader *reader, wf_value x, wf_value values,
                     wf_value winners, wf_value width) {
    wf_kernel *k = reader->k;
    wf_value line,
        outer = wf_divmod(wf_global_id(k), key->by_rows ? reader->extent : reader->count, &line);
    wf_value row = key->by_rows ? line : indexed_read_one(reader, line);
    wf_value winner = ops_load_if(wf_lt(row, reader->extent), winners, row);
    wf_value position = wf_sub(wf_cast(winner, WF_INDEX), 1);
    wf_value from = wf_mul(ops_flatten(outer, reader->count, position), width);
    wf_value to = wf_mul(ops_flatten(outer, reader->extent, row), width);
    WF_IF(k, key->by_rows ? wf_ge(position, 0) : wf_eq(position, line))
        WF_FOR(k, column, 0, width, 1)
            wf_store(x, wf_add(to, column),
                     indexed_widen(&key->update, wf_load(values, wf_add(from, column))));
}

static wf_kernel *build_copy(const void *bytes) {
    const copy_key *key = bytes;
    wf_kernel *k = ops_kernel("replace_copy", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value x = wf_buffer(k, "x", wf_vector(key->update.type, key->lanes), WF_WRITE);
    wf_value values =
        wf_buffer(k, "values", wf_vector(key->update.values_type, key->lanes), WF_READ);
    wf_value winners = wf_buffer(k, "winners", WF_U32, WF_READ);
    wf_value width = wf_scalar(k, "width", WF_INDEX);
    if (key->index.warp == 1) {
        copy_row(key, &reader, x, values, winners, width);
        return k;
    }

    wf_value height = key->by_rows ? reader.extent : reader.count;
    indexed_batch batch =
        indexed_take(indexed_batch_start(k), wf_len(key->by_rows ? x : values), height, width);
    wf_value row[UPDATE_BATCH], wins[UPDATE_BATCH], value[UPDATE_BATCH];
    if (!key->by_rows)
        indexed_read(&reader, batch.line, row, UPDATE_BATCH);
    for (int i = 0; i < UPDATE_BATCH; i++) {
        row[i] = key->by_rows ? batch.line[i] : row[i];
        wf_value winner = ops_load_if(wf_lt(row[i], reader.extent), winners, row[i]);
        wf_value position = wf_sub(wf_cast(winner, WF_INDEX), 1);
        wins[i] = key->by_rows ? wf_ge(position, 0) : wf_eq(position, batch.line[i]);
        wins[i] = wf_and(wins[i], batch.live[i]);
        value[i] = ops_load_if(wins[i], values, indexed_element(&batch, i, reader.count, position));
    }
    for (int i = 0; i < UPDATE_BATCH; i++)
        WF_IF(k, wins[i])
            wf_store(x, indexed_element(&batch, i, reader.extent, row[i]),
                     indexed_widen(&key->update, value[i]));
    return k;
}

bool indexed_suits_election(const indexed_problem *p) {
    return indexed_replaces(&p->update) && indexed_word(p) == WF_U32 &&
           (p->extent <= FEW_ROWS || p->extent / MAX_ROWS_PER_INDEX <= p->count);
}

// Scattered writes cost more than scattered reads.
static bool goes_by_rows(const indexed_problem *p) {
    bool narrow = ops_bytes(p->x->type, p->inner) < OPS_SECTOR_BYTES;
    int rows = narrow ? NARROW_ROWS_PER_INDEX : WIDE_ROWS_PER_INDEX;
    return p->extent / (p->device->is_gpu ? rows : 1) <= p->count;
}

static wf_status elect_and_copy(const indexed_problem *p, void *memory) {
    size_t bytes = ops_bytes(WF_U32, p->extent);
    wf_argument winners = wf_memory(memory, bytes);
    OPS_TRY(wf_memset(p->stream, memory, 0, bytes));
    OPS_TRY(wf_launch(p->stream, wf_kernel_cached(build_election, &p->index, sizeof p->index),
                      p->count, INDEX_ARGUMENTS(p), winners, ops_resident_threads(p->device) / 2));
    copy_key key = {p->index, p->update, indexed_lanes(p), goes_by_rows(p)};
    int64_t vectors = wf_tensor_count(key.by_rows ? p->x : p->rows) / key.lanes;
    int64_t width = p->inner / key.lanes;
    return wf_launch(p->stream, wf_kernel_cached(build_copy, &key, sizeof key),
                     p->device->is_gpu ? indexed_batch_threads(vectors) : vectors / width,
                     INDEX_ARGUMENTS(p), ops_memory(p->x), ops_memory(p->rows), winners, width);
}

wf_status indexed_update_by_election(const indexed_problem *p) {
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, ops_bytes(WF_U32, p->extent), &scratch));
    wf_status status = elect_and_copy(p, scratch.memory);
    wf_scratch_end(p->stream, &scratch);
    return status;
}
