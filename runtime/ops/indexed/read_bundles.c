// Selecting single units from many lines, each many times over. A pick costs a whole sector, so one
// launch interleaves the lines in bundles whose rows fill one. In a second, a thread fetches such a
// row and hands its units out to their lines.
#include "runtime/ops/indexed/reads.h"

enum {
    BATCH = 2, // rows that a thread has in flight
    BLOCKS_PER_CORE = 6,
    FEWEST_INDICES = 2048,
    FEWEST_PICKS_PER_CORE = 8192, // with fewer, the extra launch shows
};

typedef struct bundles_key {
    index_key index;
    wf_type unit;
    int lines; // in a bundle
} bundles_key;

static int lanes_of(const bundles_key *key) {
    return (int)ops_min(key->lines, OPS_WIDE_BYTES / (int64_t)wf_type_size(key->unit));
}

// The vector that holds a line's unit in a row of this block's bundle.
static wf_value vector_of(const bundles_key *key, wf_value extent, wf_value row, int line) {
    row = ops_flatten(wf_block_id_on(wf_kernel_of(row), 1), extent, row);
    return ops_flatten(row, wf_int(key->lines / lanes_of(key)), wf_int(line / lanes_of(key)));
}

static wf_value line_of(const bundles_key *key, wf_kernel *k, int line) {
    return ops_flatten(wf_block_id_on(k, 1), wf_int(key->lines), wf_int(line));
}

static wf_kernel *build_bundling(const void *bytes) {
    const bundles_key *key = bytes;
    wf_kernel *k = ops_kernel("bundle_lines", OPS_THREADS);
    int lanes = lanes_of(key);
    wf_value x = wf_buffer(k, "x", key->unit, WF_READ);
    wf_value bundles = wf_buffer(k, "bundles", wf_vector(key->unit, lanes), WF_WRITE);
    wf_value extent = wf_scalar(k, "extent", WF_INDEX), outer = wf_scalar(k, "outer", WF_INDEX);
    wf_value row = wf_global_id(k), units[OPS_SECTOR_BYTES] = {0};
    WF_IF(k, wf_lt(row, extent)) {
        for (int line = 0; line < key->lines; line++)
            units[line] = wf_load(
                x, ops_flatten(wf_min(line_of(key, k, line), wf_sub(outer, 1)), extent, row));
        for (int line = 0; line < key->lines; line += lanes)
            wf_store(bundles, vector_of(key, extent, row, line), ops_join(units + line, lanes));
    }
    return k;
}

static wf_kernel *build_picking(const void *bytes) {
    const bundles_key *key = bytes;
    wf_kernel *k = ops_kernel("read_by_bundles", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    int lanes = lanes_of(key);
    index_reader reader = indexed_declare(k, &key->index);
    wf_value bundles = wf_buffer(k, "bundles", wf_vector(key->unit, lanes), WF_READ);
    wf_value out = wf_with(wf_buffer(k, "out", key->unit, WF_WRITE), WF_STREAMING);
    wf_value outer = wf_scalar(k, "outer", WF_INDEX);

    wf_value first =
        ops_flatten(wf_block_id(k), wf_int((int64_t)OPS_THREADS * BATCH), wf_thread_id(k));
    wf_value row[BATCH], vectors[BATCH][OPS_SECTOR_BYTES / OPS_WIDE_BYTES];
    indexed_read_strided(&reader, first, OPS_THREADS, row, BATCH);
    for (int i = 0; i < BATCH; i++)
        for (int line = 0; line < key->lines; line += lanes)
            vectors[i][line / lanes] = ops_load_if(wf_lt(row[i], reader.extent), bundles,
                                                   vector_of(key, reader.extent, row[i], line));
    for (int line = 0; line < key->lines; line++)
        for (int i = 0; i < BATCH; i++) {
            wf_value position = wf_add(first, i * OPS_THREADS), own = line_of(key, k, line);
            WF_IF(k, wf_and(wf_lt(position, reader.count), wf_lt(own, outer)))
                wf_store(out, ops_flatten(own, reader.count, position),
                         ops_part(vectors[i][line / lanes], line % lanes, lanes));
        }
    return k;
}

static int bundle_lines(const read_problem *r) {
    return (int)ops_min(OPS_SECTOR_BYTES / (int64_t)wf_type_size(r->unit),
                        ops_power_above(r->p.outer));
}

// Sorted or popular rows gain nothing, so the bundling must be a small part of the work.
bool read_suits_bundles(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t size = (int64_t)wf_type_size(r->unit);
    return r->width == 1 && size < OPS_WIDE_BYTES && p->outer > 1 && p->extent > 0 &&
           p->count >= ops_max(p->extent * ops_min(size, 4), FEWEST_INDICES) &&
           p->outer * p->count / p->device->cores >= FEWEST_PICKS_PER_CORE &&
           p->outer / bundle_lines(r) < OPS_MAX_BLOCKS_Y;
}

wf_status read_by_bundles(const read_problem *r) {
    const indexed_problem *p = &r->p;
    bundles_key key = {p->index, r->unit, bundle_lines(r)};
    int64_t count = ops_divide_up(p->outer, key.lines);
    size_t bytes = ops_bytes(r->unit, count * key.lines * p->extent);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(p->stream, bytes, &scratch));
    wf_argument bundles = wf_memory(scratch.memory, bytes);
    wf_status status =
        wf_launch_3d(p->stream, wf_kernel_cached(build_bundling, &key, sizeof key), p->extent,
                     count, 1, ops_memory(p->x), bundles, p->extent, p->outer);
    if (status == WF_OK)
        status = wf_launch_3d(p->stream, wf_kernel_cached(build_picking, &key, sizeof key),
                              ops_divide_up(p->count, BATCH), count, 1, INDEX_ARGUMENTS(p), bundles,
                              ops_memory(p->rows), p->outer);
    wf_scratch_end(p->stream, &scratch);
    return status;
}
