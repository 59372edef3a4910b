// Reads along a short axis near the last. A block copies whole lines of x, each its elements at one
// outer coordinate, into shared memory by wide loads, and picks from them there.
#include "runtime/ops/indexed/reads.h"
#include "runtime/ops/stage.h"

enum {
    BATCH = 4,          // units or vectors that a thread has in flight
    BLOCK_BYTES = 8192, // short lines are taken together, up to this much
    THREAD_BYTES = 48,  // of the lines, at least
    FEWEST_THREADS = 128,
    MOST_THREADS = 1024,
    CORE_THREADS = 1536, // registers are saved until this many fit
};

typedef struct lines_key {
    index_key index;
    wf_type unit;
    uint8_t threads_log2;
    bool per_element, several_lines, several_columns;
} lines_key;

static wf_kernel *build_lines(const void *bytes) {
    const lines_key *key = bytes;
    int threads = 1 << key->threads_log2;
    read_kernel r = read_declare("read_by_lines", threads, &key->index, key->unit);
    wf_kernel *k = r.k;
    wf_kernel_set_blocks_per_core(k, (int)ops_divide_up(CORE_THREADS, threads));
    wf_value outer = wf_scalar(k, "outer", WF_INDEX);
    wf_value block_lines = wf_scalar(k, "block_lines", WF_INDEX);
    wf_value tile = wf_dynamic_shared(k, "lines", key->unit);

    wf_value first_line = wf_mul(wf_block_id(k), block_lines);
    wf_value lines = wf_min(block_lines, wf_sub(outer, first_line));
    wf_value x_line = wf_mul(r.reader.extent, r.width), out_line = wf_mul(r.reader.count, r.width);
    wf_value start = wf_mul(first_line, x_line), origin = wf_mul(first_line, out_line);
    ops_stage_job job = {tile, r.x, start, wf_mul(lines, x_line), threads, BATCH, NULL};
    wf_value skipped = wf_sub(start, ops_stage(job));
    wf_barrier(k);

    index_reader reader = r.reader;
    reader.count = wf_len(reader.indices);
    wf_value units = wf_mul(lines, out_line), zero = wf_zero(k, WF_INDEX);
    wf_unroll(k, 1);
    WF_FOR(k, first, wf_thread_id(k), units, threads * BATCH) {
        read_batch batch = read_take(first, threads, BATCH, zero, units);
        wf_value position[BATCH], row[BATCH], base[BATCH];
        for (int i = 0; i < BATCH; i++) {
            wf_value column = zero, line = zero;
            position[i] = batch.unit[i];
            if (key->several_columns)
                position[i] = wf_divmod(position[i], r.width, &column);
            if (key->several_lines)
                line = wf_divmod(position[i], r.reader.count, &position[i]);
            if (key->per_element)
                position[i] = wf_add(origin, batch.unit[i]);
            base[i] = ops_flatten(line, x_line, wf_add(skipped, column));
        }
        indexed_read(&reader, position, row, BATCH);
        for (int i = 0; i < BATCH; i++)
            batch.bits[i] = ops_load_if(wf_lt(row[i], reader.extent), tile,
                                        ops_flatten(row[i], r.width, base[i]));
        read_store(&batch, r.out, origin);
    }
    return k;
}

static int64_t line_bytes(const read_problem *r, int64_t rows) {
    return (int64_t)ops_bytes(r->unit, rows * r->width);
}

// Lines may start and end inside a vector.
static int64_t room_for(const read_problem *r, int64_t lines) {
    return ops_round_up(lines * line_bytes(r, r->p.extent), OPS_WIDE_BYTES) + OPS_WIDE_BYTES;
}

// There must be a line for every core, and an index for every sector.
bool read_suits_lines(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t picks = p->count * (r->per_element ? r->width : 1);
    return p->outer >= p->device->cores && p->extent > 0 &&
           room_for(r, 1) <= (int64_t)p->device->shared_bytes &&
           (r->per_element || line_bytes(r, 1) < OPS_SECTOR_BYTES) &&
           picks >= line_bytes(r, p->extent) / OPS_SECTOR_BYTES;
}

wf_status read_by_lines(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t longer = line_bytes(r, ops_max(p->extent, p->count));
    int64_t lines = ops_max(ops_min(BLOCK_BYTES / longer, p->outer / p->device->cores), 1);
    int64_t threads = ops_min(ops_max(lines * longer / THREAD_BYTES, FEWEST_THREADS), MOST_THREADS);
    lines_key key = {p->index,       r->unit,   (uint8_t)(ops_bit_width(threads) - 1),
                     r->per_element, lines > 1, r->width > 1};
    return wf_launch(p->stream, wf_kernel_cached(build_lines, &key, sizeof key),
                     ops_divide_up(p->outer, lines) << key.threads_log2, READ_ARGUMENTS(r),
                     p->outer, lines, room_for(r, lines) / (int64_t)wf_type_size(r->unit));
}
