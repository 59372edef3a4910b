// The kernel that moves tiles; tiles.h says what they are.
#include "runtime/ops/layout/tiles.h"

enum { MOST_BATCH = 16 };

typedef struct mover {
    const tile_key *key;
    wf_kernel *k;
    wf_value from, to, tile;
    ops_place corner; // of this block's tile
    wf_value shared_origin;
    wf_value opens, closes; // this tile writes the start of its lines, and their end
    wf_value row_length, row_count, line_length, line_count, heads, sector, handover, period_stride;
    ops_divisor row_chunks, slots, period; // the last two count vectors of a line
    wf_value row_places, line_places;
    // Where a line's elements are in the tile: a table of `room` vectors for each length of its
    // head.
    wf_value offsets, room;
} mover;

// An entry of line_places. A line's whole vectors are numbered from 0, and its slots from the start
// of a sector.
enum { TILE_AND_OFFSETS, FIRST_VECTOR, SLOT_ZERO, VECTOR_END, LINE_FIELDS };

// The block's threads take turns. They are too many to gain from unrolling.
#define EACH_OF(m, i, count) \
    wf_unroll((m)->k, 1);    \
    WF_FOR((m)->k, i, wf_thread_id((m)->k), count, (m)->key->threads)

static wf_value index_parameter(wf_kernel *k, const char *name) {
    return wf_scalar(k, name, WF_INDEX);
}

// Tiles overlap only on the grid's first axis.
static void find_corner(mover *m) {
    wf_kernel *k = m->k;
    ops_walk grid = ops_declare_walk(k, "grid", m->key->grid_rank);
    wf_value rest = wf_block_id(k);
    m->opens = m->closes = wf_eq(m->handover, 0);
    for (int axis = 0; axis < grid.rank; axis++) {
        wf_value step = ops_declare_number(k, "grid", axis, "step"), position = rest;
        wf_value last = ops_declare_number(k, "grid", axis, "last");
        if (axis + 1 < grid.rank)
            rest = wf_divmod(rest, grid.extent[axis], &position);
        position = wf_min(wf_mul(position, step), last);
        m->corner.from = ops_flatten(position, grid.stride[axis].from, m->corner.from);
        m->corner.to = ops_flatten(position, grid.stride[axis].to, m->corner.to);
        if (axis == 0) {
            m->opens = wf_or(m->opens, wf_eq(position, 0));
            m->closes = wf_or(m->closes, wf_eq(position, last));
        }
    }
}

// For a position in the tile that counts `unit` elements at a time.
static wf_value swizzled(const mover *m, wf_value position, int unit) {
    int banks = tile_banks(m->key);
    if (!m->key->swizzled)
        return position;
    return wf_xor(position,
                  wf_and(ops_vector_index(position, banks), (banks - 1) * (m->key->word / unit)));
}

static wf_value skewed(const mover *m, const ops_walk *walk, wf_value steps, wf_value skew,
                       wf_value offset) {
    wf_value first = walk->rank > 1 ? wf_rem(steps, walk->extent[0]) : steps;
    return ops_flatten(ops_vector_index(first, m->key->lanes), skew, offset);
}

static wf_value describe_line(const mover *m, ops_place start) {
    int lanes = m->key->lanes;
    wf_value mask = wf_sub(m->sector, 1), head = wf_and(wf_neg(start.to), lanes - 1);
    wf_value first =
        wf_select(m->opens, wf_neg(wf_and(start.to, mask)), wf_and(wf_neg(start.to), mask));
    wf_value next_first = wf_add(m->handover, wf_and(wf_neg(wf_add(start.to, m->handover)), mask));
    wf_value end = wf_select(m->closes, m->line_length, next_first);
    wf_value fields[LINE_FIELDS] = {
        [TILE_AND_OFFSETS] = wf_or(start.from, wf_shl(wf_mul(head, m->room), 16)),
        [FIRST_VECTOR] = ops_vector_index(wf_add(start.to, head), lanes),
        [SLOT_ZERO] = ops_vector_index(first, lanes),
        [VECTOR_END] = ops_vector_index(wf_sub(end, head), lanes),
    };
    return wf_construct(fields, LINE_FIELDS);
}

static void fill_tables(mover *m) {
    wf_kernel *k = m->k;
    int lanes = m->key->lanes;
    ops_walk rows = ops_declare_walk(k, "rows", m->key->row_rank);
    ops_walk line = ops_declare_walk(k, "line", m->key->line_rank);
    ops_walk lines = ops_declare_walk(k, "lines", m->key->lines_rank);
    wf_value skew = index_parameter(k, "skew");
    EACH_OF(m, row, m->row_count) {
        ops_place place = ops_locate(&rows, (ops_place){m->corner.from, m->shared_origin}, row);
        wf_store(m->row_places, row,
                 wf_construct(WF_VALUES(place.from, skewed(m, &rows, row, skew, place.to))));
    }
    EACH_OF(m, i, m->line_count)
        wf_store(
            m->line_places, i,
            describe_line(m, ops_locate(&lines, (ops_place){m->shared_origin, m->corner.to}, i)));
    EACH_OF(m, i, wf_mul(m->room, lanes)) {
        wf_value offset = ops_locate(&line, (ops_place){wf_int(0), wf_int(0)}, i).from;
        offset = wf_cast(skewed(m, &line, i, skew, offset), WF_U16);
        for (int head = 0; head < lanes; head++)
            WF_IF(k, wf_and(wf_lt(head, m->heads), wf_ge(i, head)))
                wf_store(m->offsets, wf_add(wf_mul(m->room, head * lanes), wf_sub(i, head)),
                         offset);
    }
}

static void read_chunks(const mover *m) {
    const tile_key *key = m->key;
    wf_value count = wf_mul(m->row_count, m->row_chunks.value), chunks[MOST_BATCH],
             places[MOST_BATCH];
    wf_value from = ops_vectors(m->from, key->chunk), tile = ops_vectors(m->tile, key->word);
    WF_FOR(m->k, first, wf_thread_id(m->k), count, key->batch * key->threads) {
        for (int i = 0; i < key->batch; i++) {
            // Steps past the end read the last again, which needs no branch.
            wf_value column, step = wf_min(wf_add(first, i * key->threads), wf_sub(count, 1));
            wf_value row = wf_load(m->row_places, ops_divide(step, m->row_chunks, &column));
            wf_value start = wf_extract(row, 0), early = wf_and(start, key->chunk - 1);
            chunks[i] = wf_load(from, wf_add(ops_vector_index(start, key->chunk), column));
            places[i] = ops_vector_index(
                ops_flatten(column, wf_int(key->chunk), wf_sub(wf_extract(row, 1), early)),
                key->word);
        }
        for (int i = 0, parts = key->chunk / key->word; i < key->batch; i++)
            WF_IF(m->k, wf_lt(first, wf_sub(count, i * key->threads)))
                for (int part = 0; part < parts; part++)
                    wf_store(tile, swizzled(m, wf_add(places[i], part), key->word),
                             ops_part(chunks[i], part, parts));
    }
}

static void read_element(const mover *m, wf_value row, wf_value column) {
    wf_store(m->tile, swizzled(m, wf_add(wf_extract(row, 1), column), 1),
             wf_load(m->from, wf_add(wf_extract(row, 0), column)));
}

// For the tiles at the tensor's two ends, whose chunks would reach outside it.
static void read_elements(const mover *m) {
    EACH_OF(m, step, wf_mul(m->row_count, m->row_length)) {
        wf_value column, row = wf_load(m->row_places, wf_divmod(step, m->row_length, &column));
        read_element(m, row, column);
    }
}

// Returns where a vector's period starts in the tile, and makes its number one within the period.
static wf_value enter_period(const mover *m, wf_value line, wf_value *vector) {
    wf_value start = wf_extract(line, TILE_AND_OFFSETS);
    start = m->key->lanes > 1 ? wf_and(start, 0xFFFF) : start;
    return m->key->periodic
               ? ops_flatten(ops_divide(*vector, m->period, vector), m->period_stride, start)
               : start;
}

static wf_value element_at(const mover *m, wf_value start, wf_value offset) {
    return wf_cast(wf_load(m->tile, swizzled(m, wf_add(start, wf_cast(offset, WF_INDEX)), 1)),
                   m->key->to);
}

static wf_value table_of(const mover *m, wf_value line) {
    return m->key->lanes > 1 ? wf_shr(wf_extract(line, TILE_AND_OFFSETS), 16) : wf_int(0);
}

static wf_value gather(const mover *m, wf_value line, wf_value vector) {
    int lanes = m->key->lanes;
    wf_value start = enter_period(m, line, &vector), elements[WF_MAX_LANES] = {0};
    wf_value offsets = wf_load(ops_vectors(m->offsets, lanes), wf_add(table_of(m, line), vector));
    for (int lane = 0; lane < lanes; lane++)
        elements[lane] = element_at(m, start, wf_extract(offsets, lane));
    return ops_join(elements, lanes);
}

static void write_vectors(const mover *m) {
    EACH_OF(m, step, wf_mul(m->line_count, m->slots.value)) {
        wf_value slot, line = wf_load(m->line_places, ops_divide(step, m->slots, &slot));
        wf_value vector = wf_add(wf_extract(line, SLOT_ZERO), slot);
        WF_IF(m->k, wf_lt(wf_cast(vector, WF_U32), wf_cast(wf_extract(line, VECTOR_END), WF_U32)))
            wf_store(ops_vectors(m->to, m->key->lanes),
                     wf_add(wf_extract(line, FIRST_VECTOR), vector), gather(m, line, vector));
    }
}

// A line has fewer than `lanes` elements at either end that are in no whole vector. The table for
// a head of none serves them.
static void write_ends(const mover *m) {
    int lanes = m->key->lanes;
    wf_value any = wf_and(wf_gt(m->heads, 1), wf_or(m->opens, m->closes));
    EACH_OF(m, step, wf_select(any, wf_mul(m->line_count, 2 * lanes), 0)) {
        wf_value line = wf_load(m->line_places, ops_vector_index(step, 2 * lanes));
        wf_value head = wf_div(table_of(m, line), m->room);
        wf_value at_tail = wf_ne(wf_and(step, lanes), 0), lane = wf_and(step, lanes - 1);
        wf_value tail =
            ops_flatten(wf_extract(line, VECTOR_END), wf_int(lanes), wf_add(head, lane));
        wf_value position = wf_select(at_tail, tail, lane),
                 vector = ops_vector_index(position, lanes);
        WF_IF(m->k, wf_select(at_tail, wf_and(m->closes, wf_lt(tail, m->line_length)),
                              wf_and(m->opens, wf_lt(lane, head)))) {
            wf_value start = enter_period(m, line, &vector);
            wf_value offset = wf_load(
                m->offsets, ops_flatten(vector, wf_int(lanes), wf_and(position, lanes - 1)));
            wf_value target =
                ops_flatten(wf_extract(line, FIRST_VECTOR), wf_int(lanes), wf_sub(position, head));
            wf_store(m->to, target, element_at(m, start, offset));
        }
    }
}

// A CPU's one thread has no turns to take, and its vectors have one lane. It goes through the rows,
// then through the lines and their periods, and leaves the widths to LLVM.
static void move_alone(const mover *m) {
    EACH_OF(m, i, m->row_count) {
        wf_value row = wf_load(m->row_places, i);
        EACH_OF(m, column, m->row_length)
            read_element(m, row, column);
    }
    EACH_OF(m, i, m->line_count) {
        wf_value line = wf_load(m->line_places, i);
        WF_FOR(m->k, first, 0, m->line_length, m->period.value) {
            wf_value rest = first, start = enter_period(m, line, &rest);
            wf_value target = wf_add(wf_extract(line, FIRST_VECTOR), first);
            WF_FOR(m->k, at, 0, wf_min(m->period.value, wf_sub(m->line_length, first)), 1)
                wf_store(m->to, wf_add(target, at), element_at(m, start, wf_load(m->offsets, at)));
        }
    }
}

static void declare_memory(mover *m) {
    wf_kernel *k = m->k;
    m->from = wf_buffer(k, "from", m->key->from, WF_READ);
    m->corner.from = index_parameter(k, "from_origin");
    m->to = wf_buffer(k, "to", m->key->to, WF_WRITE);
    m->corner.to = index_parameter(k, "to_origin");
    m->tile = wf_dynamic_shared(k, "tile", m->key->from);
    m->row_places = wf_dynamic_shared(k, "row_places", wf_vector(WF_INDEX, 2));
    m->line_places = wf_dynamic_shared(k, "line_places", wf_vector(WF_INDEX, LINE_FIELDS));
    m->offsets = wf_dynamic_shared(k, "offsets", WF_U16);
    m->row_count = wf_len(m->row_places);
    m->line_count = wf_len(m->line_places);
}

static wf_kernel *build_tiles(const void *bytes) {
    const tile_key *key = bytes;
    wf_kernel *k = ops_kernel("move_tiles", key->threads);
    wf_kernel_set_blocks_per_core(k, key->blocks_per_core);
    mover m = {.key = key, .k = k};
    declare_memory(&m);
    m.row_length = index_parameter(k, "row_length");
    m.row_chunks = ops_declare_divisor(k, "row_chunks");
    m.line_length = index_parameter(k, "line_length");
    m.heads = index_parameter(k, "heads");
    m.room = index_parameter(k, "room");
    m.sector = index_parameter(k, "sector");
    m.handover = index_parameter(k, "handover");
    m.period = ops_declare_divisor(k, "period");
    m.period_stride = index_parameter(k, "period_stride");
    ops_divisor inner = ops_declare_divisor(k, "inner_slots");
    ops_divisor outer = ops_declare_divisor(k, "outer_slots");
    wf_value lowest_safe = index_parameter(k, "lowest_safe");
    wf_value highest_safe = index_parameter(k, "highest_safe");
    find_corner(&m);
    wf_value at_an_end = wf_or(m.opens, m.closes);
    m.slots = (ops_divisor){wf_select(at_an_end, outer.value, inner.value),
                            wf_select(at_an_end, outer.reciprocal, inner.reciprocal)};
    m.shared_origin = wf_add(wf_and(m.corner.from, key->word - 1), key->chunk);

    fill_tables(&m);
    if (key->threads == 1) {
        move_alone(&m);
        return k;
    }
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
    int64_t length = ops_axes_count(&plan->line), heads = plan->ragged ? key->lanes : 1;
    int64_t period = plan->period / key->lanes, sector = ops_max(plan->sector, key->lanes);
    int64_t inner_slots = ops_round_up(ops_max(plan->handover, 1), sector) / key->lanes;
    int64_t outer_slots =
        ops_round_up(length + (plan->sector ? sector - 1 : 0), sector) / key->lanes;
    ops_arguments arguments;
    arguments.count = 0;
    ops_pass(&arguments, WF_ARGUMENTS(from.memory, from.origin, to.memory, to.origin, plan->shared,
                                      ops_axes_count(&plan->rows), ops_axes_count(&plan->lines),
                                      heads * (period + 1) * key->lanes));
    ops_pass(&arguments, WF_ARGUMENTS(plan->row_length, OPS_DIVISOR(plan->row_chunks), length,
                                      heads, period + 1, sector, plan->handover));
    ops_pass(&arguments,
             WF_ARGUMENTS(OPS_DIVISOR(period), plan->period_stride, OPS_DIVISOR(inner_slots),
                          OPS_DIVISOR(outer_slots), from.lowest - plan->lowest_reach,
                          from.highest - plan->highest_reach));
    ops_pass_axes(&arguments, &plan->grid);
    for (int axis = 0; axis < plan->grid.rank; axis++)
        ops_pass(&arguments, WF_ARGUMENTS(plan->step[axis], plan->last[axis]));
    ops_pass_axes(&arguments, &plan->rows);
    ops_pass_axes(&arguments, &plan->line);
    ops_pass_axes(&arguments, &plan->lines);
    ops_pass(&arguments, WF_ARGUMENTS(plan->skew));
    wf_size size = {ops_axes_count(&plan->grid) * key->threads, 1, 1};
    return wf_launch_with(stream, wf_kernel_cached(build_tiles, key, sizeof *key), size,
                          arguments.at, arguments.count);
}
