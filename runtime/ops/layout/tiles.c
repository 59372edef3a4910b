// The kernel that moves tiles; tiles.h says what they are.
#include "runtime/ops/layout/tiles.h"

enum { MOST_BATCH = 16 };

typedef struct mover {
    const tile_key *key;
    wf_kernel *k;
    wf_value from, to, tile;
    ops_place corner; // of this block's tile
    wf_value shared_origin;
    wf_value row_length, row_count, row_chunks, line_length, line_count, line_vectors, heads;
    // Where each row and each line starts, on both sides.
    wf_value row_places, line_places;
    // Where a line's elements are in the tile, once for each length of a ragged head.
    wf_value offsets;
} mover;

static wf_value index_parameter(wf_kernel *k, const char *name) {
    return wf_scalar(k, name, WF_INDEX);
}

static ops_place find_corner(wf_kernel *k, int rank, ops_place corner) {
    ops_walk grid = ops_declare_walk(k, "grid", rank);
    wf_value rest = wf_block_id(k);
    for (int axis = 0; axis < rank; axis++) {
        wf_value step = ops_declare_number(k, "grid", axis, "step"), position = rest;
        wf_value last = ops_declare_number(k, "grid", axis, "last");
        if (axis + 1 < rank)
            rest = wf_divmod(rest, grid.extent[axis], &position);
        position = wf_min(wf_mul(position, step), last);
        corner.from = ops_flatten(position, grid.stride[axis].from, corner.from);
        corner.to = ops_flatten(position, grid.stride[axis].to, corner.to);
    }
    return corner;
}

static wf_value skewed(const mover *m, const ops_walk *walk, wf_value steps, wf_value skew,
                       wf_value offset) {
    wf_value first = walk->rank > 1 ? wf_rem(steps, walk->extent[0]) : steps;
    return ops_flatten(ops_vector_index(first, m->key->lanes), skew, offset);
}

#define EACH_OF(m, i, count) WF_FOR((m)->k, i, wf_thread_id((m)->k), count, (m)->key->threads)

static wf_value line_room(const mover *m) {
    return wf_add(m->line_vectors, 1); // in vectors
}

static void fill_tables(mover *m) {
    wf_kernel *k = m->k;
    ops_walk rows = ops_declare_walk(k, "rows", m->key->row_rank);
    ops_walk line = ops_declare_walk(k, "line", m->key->line_rank);
    ops_walk lines = ops_declare_walk(k, "lines", m->key->lines_rank);
    wf_value skew = index_parameter(k, "skew");
    wf_value line_skew = index_parameter(k, "line_skew");
    EACH_OF(m, row, m->row_count) {
        ops_place place = ops_locate(&rows, (ops_place){m->corner.from, m->shared_origin}, row);
        wf_store(m->row_places, row,
                 wf_construct(WF_VALUES(place.from, skewed(m, &rows, row, skew, place.to))));
    }
    EACH_OF(m, i, m->line_count) {
        ops_place place = ops_locate(&lines, (ops_place){m->shared_origin, m->corner.to}, i);
        wf_store(m->line_places, i, wf_construct(WF_VALUES(place.from, place.to)));
    }
    EACH_OF(m, i, m->line_length) {
        wf_value offset = ops_locate(&line, (ops_place){wf_int(0), wf_int(0)}, i).from;
        offset = wf_cast(skewed(m, &line, i, line_skew, offset), WF_U16);
        for (int head = 0; head < m->key->lanes; head++)
            WF_IF(k, wf_and(wf_lt(head, m->heads), wf_ge(i, head)))
                wf_store(m->offsets,
                         wf_add(wf_mul(line_room(m), head * m->key->lanes), wf_sub(i, head)),
                         offset);
    }
}

// Steps past the end read the last again, which needs no branch.
static wf_value step_at(const mover *m, wf_value first, int i, wf_value count) {
    return wf_min(wf_add(first, i * m->key->threads), wf_sub(count, 1));
}

static void read_chunks(const mover *m) {
    const tile_key *key = m->key;
    wf_value count = wf_mul(m->row_count, m->row_chunks), chunks[MOST_BATCH], places[MOST_BATCH];
    wf_value from = ops_vectors(m->from, key->chunk), tile = ops_vectors(m->tile, key->word);
    WF_FOR(m->k, first, wf_thread_id(m->k), count, key->batch * key->threads) {
        for (int i = 0; i < key->batch; i++) {
            wf_value column, row = wf_load(m->row_places, wf_divmod(step_at(m, first, i, count),
                                                                    m->row_chunks, &column));
            wf_value start = wf_extract(row, 0), early = wf_and(start, key->chunk - 1);
            chunks[i] = wf_load(from, wf_add(ops_vector_index(start, key->chunk), column));
            places[i] = ops_vector_index(
                ops_flatten(column, wf_int(key->chunk), wf_sub(wf_extract(row, 1), early)),
                key->word);
        }
        for (int i = 0, parts = key->chunk / key->word; i < key->batch; i++)
            WF_IF(m->k, wf_lt(wf_add(first, i * key->threads), count))
                for (int part = 0; part < parts; part++)
                    wf_store(tile, wf_add(places[i], part), ops_part(chunks[i], part, parts));
    }
}

// For the tiles at the tensor's two ends, whose chunks would reach outside it.
static void read_elements(const mover *m) {
    wf_unroll(m->k, 1);
    EACH_OF(m, step, wf_mul(m->row_count, m->row_length)) {
        wf_value column, row = wf_load(m->row_places, wf_divmod(step, m->row_length, &column));
        wf_store(m->tile, wf_add(wf_extract(row, 1), column),
                 wf_load(m->from, wf_add(wf_extract(row, 0), column)));
    }
}

static wf_value element_at(const mover *m, wf_value line, wf_value offset) {
    wf_value element = wf_load(m->tile, wf_add(wf_extract(line, 0), wf_cast(offset, WF_INDEX)));
    return wf_cast(element, m->key->to);
}

// The elements of a line before its first whole vector.
static wf_value head_of(const mover *m, wf_value line) {
    return wf_and(wf_neg(wf_extract(line, 1)), m->key->lanes - 1);
}

static wf_value whole_vectors(const mover *m, wf_value line) {
    return ops_vector_index(wf_sub(m->line_length, head_of(m, line)), m->key->lanes);
}

static void write_vectors(const mover *m) {
    int lanes = m->key->lanes;
    wf_unroll(m->k, 4);
    EACH_OF(m, step, wf_mul(m->line_count, m->line_vectors)) {
        wf_value column, line = wf_load(m->line_places, wf_divmod(step, m->line_vectors, &column));
        column = lanes > 1 ? wf_min(column, wf_sub(whole_vectors(m, line), 1)) : column;
        wf_value offsets = wf_load(ops_vectors(m->offsets, lanes),
                                   ops_flatten(head_of(m, line), line_room(m), column));
        wf_value elements[WF_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            elements[lane] = element_at(m, line, wf_extract(offsets, lane));
        wf_value first = ops_vector_index(wf_add(wf_extract(line, 1), lanes - 1), lanes);
        wf_store(ops_vectors(m->to, lanes), wf_add(first, column), ops_join(elements, lanes));
    }
}

// A line has fewer than `lanes` elements at either end that are in no whole vector.
static void write_ends(const mover *m) {
    int lanes = m->key->lanes;
    wf_unroll(m->k, 1);
    EACH_OF(m, step, wf_select(wf_gt(m->heads, 1), wf_mul(m->line_count, lanes), 0)) {
        wf_value line = wf_load(m->line_places, ops_vector_index(step, lanes)),
                 lane = wf_and(step, lanes - 1);
        wf_value tail =
            wf_add(ops_flatten(whole_vectors(m, line), wf_int(lanes), head_of(m, line)), lane);
        wf_value positions[] = {lane, tail}, ends[] = {head_of(m, line), m->line_length};
        for (int end = 0; end < 2; end++)
            WF_IF(m->k, wf_lt(positions[end], ends[end]))
                wf_store(m->to, wf_add(wf_extract(line, 1), positions[end]),
                         element_at(m, line, wf_load(m->offsets, positions[end])));
    }
}

static wf_kernel *build_tiles(const void *bytes) {
    const tile_key *key = bytes;
    wf_kernel *k = ops_kernel("move_tiles", key->threads);
    wf_kernel_set_blocks_per_core(k, key->blocks_per_core);
    mover m = {.key = key, .k = k};
    m.from = wf_buffer(k, "from", key->from, WF_READ);
    m.corner.from = index_parameter(k, "from_origin");
    m.to = wf_buffer(k, "to", key->to, WF_WRITE);
    m.corner.to = index_parameter(k, "to_origin");
    m.tile = wf_dynamic_shared(k, "tile", key->from);
    m.row_places = wf_dynamic_shared(k, "row_places", wf_vector(WF_INDEX, 2));
    m.line_places = wf_dynamic_shared(k, "line_places", wf_vector(WF_INDEX, 2));
    m.offsets = wf_dynamic_shared(k, "offsets", WF_U16);
    m.row_count = wf_len(m.row_places);
    m.line_count = wf_len(m.line_places);
    m.row_length = index_parameter(k, "row_length");
    m.row_chunks = index_parameter(k, "row_chunks");
    m.line_length = index_parameter(k, "line_length");
    m.line_vectors = index_parameter(k, "line_vectors");
    m.heads = index_parameter(k, "heads");
    wf_value lowest_safe = index_parameter(k, "lowest_safe");
    wf_value highest_safe = index_parameter(k, "highest_safe");
    m.corner = find_corner(k, key->grid_rank, m.corner);
    m.shared_origin = wf_add(wf_and(m.corner.from, key->word - 1), key->chunk);

    fill_tables(&m);
    wf_barrier(k);
    WF_IF(k, wf_and(wf_ge(m.corner.from, lowest_safe), wf_le(m.corner.from, highest_safe)))
        read_chunks(&m);
    else
        read_elements(&m);
    wf_barrier(k);
    write_vectors(&m);
    if (key->lanes > 1)
        write_ends(&m);
    return k;
}

wf_status map_by_tiles(wf_stream *stream, const map_job *job, const tile_plan *plan) {
    const tile_key *key = &plan->key;
    map_span from = map_span_of(job, 1), to = map_span_of(job, 0);
    int64_t length = ops_axes_count(&plan->line), vectors = length / key->lanes,
            heads = plan->ragged ? key->lanes : 1;
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass(&arguments, WF_ARGUMENTS(from.memory, from.origin, to.memory, to.origin, plan->shared,
                                      ops_axes_count(&plan->rows), ops_axes_count(&plan->lines),
                                      heads * (vectors + 1) * key->lanes));
    ops_pass(&arguments,
             WF_ARGUMENTS(plan->row_length, plan->row_chunks, length, vectors, heads,
                          from.lowest - plan->lowest_reach, from.highest - plan->highest_reach));
    ops_pass_axes(&arguments, &plan->grid);
    for (int axis = 0; axis < plan->grid.rank; axis++)
        ops_pass(&arguments, WF_ARGUMENTS(plan->step[axis], plan->last[axis]));
    ops_pass_axes(&arguments, &plan->rows);
    ops_pass_axes(&arguments, &plan->line);
    ops_pass_axes(&arguments, &plan->lines);
    ops_pass(&arguments, WF_ARGUMENTS(plan->skew, plan->line_skew));
    wf_size size = {ops_axes_count(&plan->grid) * key->threads, 1, 1};
    return wf_launch_with(stream, wf_kernel_cached(build_tiles, key, sizeof *key), size,
                          arguments.at, arguments.count);
}
