// The kernel of scans. No flags travel with the states: a row's position in its segment says how
// far back it may reach.
#include "runtime/ops/scan/scan.h"

#include <stdio.h>

enum { MAX_FIELDS = 16 };

typedef struct scanner {
    wf_kernel *k;
    const scan_key *key;
    wf_value x, out, totals[MAX_FIELDS];
    wf_value nothing;       // the state of no elements
    wf_value rows, length;  // of the matrix and of a segment
    wf_value heads;         // a bit at each multiple of the length
    wf_value columns;       // in vectors, as are `width`, `column` and `slot`
    wf_value width, height; // of what a warp loads at once, in threads
    wf_value level, slot;   // where this thread is in that
    wf_value member;        // this warp's place in its team
    wf_value column, is_used;
    wf_value part, first_part; // the latter counts the parts of earlier segments
    wf_value low, start, end;  // rows: the walk runs from `start`, and writes from `low`
} scanner;

// A state for each of a thread's columns.
typedef struct states {
    wf_value at[WF_MAX_LANES];
} states;

static int field_count(wf_value state) {
    return (int)ops_max(wf_field_count(state), 1);
}

static wf_value field_of(wf_value state, int field) {
    return wf_field_count(state) ? wf_extract(state, field) : state;
}

static int lanes_of(const scanner *s) {
    return s->key->along ? s->key->depth : s->key->breadth;
}

static wf_value position_of(const scanner *s, wf_value row) {
    return wf_rem(row, s->length);
}

// For a test that no segment starts between two rows.
static wf_value joined(const scanner *s, wf_value test) {
    return s->key->unbroken ? wf_constant(s->k, WF_BOOL, true) : test;
}

static states merged_if(const scanner *s, wf_value wanted, states earlier, states later) {
    for (int i = 0; i < s->key->breadth; i++)
        later.at[i] =
            wf_select(wanted, s->key->reducer->merge(earlier.at[i], later.at[i]), later.at[i]);
    return later;
}

static states shuffled(const scanner *s, states own, wf_value level) {
    for (int i = 0; s->key->shuffles > 0 && i < s->key->breadth; i++)
        own.at[i] = wf_shuffle(own.at[i], ops_flatten(level, s->width, s->slot));
    return own;
}

static states no_states(const scanner *s) {
    states none;
    for (int i = 0; i < WF_MAX_LANES; i++)
        none.at[i] = s->nothing;
    return none;
}

typedef struct running {
    wf_var at[WF_MAX_LANES];
} running;

static running running_from(const scanner *s, states first) {
    running r;
    for (int i = 0; i < s->key->breadth; i++)
        r.at[i] = wf_var_of(first.at[i]);
    return r;
}

static states running_get(const scanner *s, const running *r) {
    states now = no_states(s);
    for (int i = 0; i < s->key->breadth; i++)
        now.at[i] = wf_get(r->at[i]);
    return now;
}

static void running_set(const scanner *s, const running *r, states next) {
    for (int i = 0; i < s->key->breadth; i++)
        wf_set(r->at[i], next.at[i]);
}

// Scans over threads

// Merges in the states of the threads above, as far as they lie within `reach` rows.
static states scan_warp(const scanner *s, states own, wf_value reach) {
    reach = wf_min(reach, wf_mul(s->level, s->key->depth));
    for (int step = 0; step < s->key->shuffles; step++)
        own = merged_if(s, wf_ge(reach, s->key->depth << step),
                        shuffled(s, own, wf_sub(s->level, 1 << step)), own);
    return own;
}

// Takes `carry` past the `total` of each warp of the team, and returns what it was before this one.
// A warp's total stands alone unless it `continues` a segment.
static states scan_team(const scanner *s, states *carry, states total, wf_value continues) {
    const scan_key *key = s->key;
    states before = *carry;
    if (key->team == 1) {
        *carry = merged_if(s, continues, before, total);
        return before;
    }
    int slots = key->along ? 1 : key->warp, room = key->breadth * slots;
    wf_value totals = wf_shared_like(s->nothing, "totals", (int64_t)key->team * room);
    wf_value links = wf_shared(s->k, "links", WF_BOOL, key->team);
    WF_IF(s->k, wf_eq(s->level, 0))
        for (int i = 0; i < key->breadth; i++)
            wf_store(totals, wf_add(wf_mul(s->member, room), wf_add(s->slot, i * slots)),
                     total.at[i]);
    WF_IF(s->k, wf_eq(wf_lane_id(s->k), 0))
        wf_store(links, s->member, continues);
    wf_barrier(s->k);
    for (int member = 0; member < key->team; member++) {
        for (int i = 0; i < key->breadth; i++) {
            before.at[i] = wf_select(wf_eq(s->member, member), carry->at[i], before.at[i]);
            total.at[i] = wf_load(totals, wf_add(s->slot, member * room + i * slots));
        }
        *carry = merged_if(s, wf_load(links, member), *carry, total);
    }
    wf_barrier(s->k);
    return before;
}

// Memory

// What a thread takes in one turn.
typedef struct piece {
    wf_value row, position; // of its first row
    wf_value vectors[SCAN_MAX_DEPTH];
} piece;

static int vector_count(const scanner *s) {
    return s->key->along ? 1 : s->key->depth;
}

static wf_value vector_at(const scanner *s, wf_value row) {
    return s->key->along ? ops_vector_index(row, s->key->depth)
                         : ops_flatten(row, s->columns, s->column);
}

// Rows past the walk's end repeat its last vector, and reach no result.
static void load_piece(const scanner *s, piece *p) {
    wf_value whole = s->key->along ? wf_and(s->rows, -s->key->depth) : s->end;
    wf_value last = wf_sub(wf_min(s->end, whole), 1);
    wf_value at = vector_at(s, wf_min(p->row, last));
    for (int i = 0; i < vector_count(s); i++) {
        p->vectors[i] = wf_load(ops_vectors(s->x, lanes_of(s)), at);
        at = wf_select(wf_lt(i, wf_sub(last, p->row)), wf_add(at, s->columns), at);
    }
}

// A row of the vector that starts at `first`. They go backwards and by an xor, since LLVM would
// spend most of the compile on rows that rise with two loops.
static wf_value row_in_turn(const scanner *s, wf_value first, wf_value turn) {
    return wf_xor(wf_add(first, s->key->depth - 1), turn);
}

// A single column may end in the middle of a vector.
static void load_ragged_end(const scanner *s, piece *p) {
    wf_var mended = wf_var_of(p->vectors[0]);
    WF_IF(s->k, wf_eq(p->row, wf_and(s->rows, -s->key->depth))) {
        wf_unroll(s->k, 1);
        WF_FOR(s->k, turn, 0, s->key->depth, 1) {
            wf_value row = row_in_turn(s, p->row, turn);
            wf_set(mended, wf_insert(wf_get(mended), wf_sub(row, p->row),
                                     wf_load(s->x, wf_min(row, wf_sub(s->rows, 1)))));
        }
    }
    p->vectors[0] = wf_get(mended);
}

static void store_ragged(const scanner *s, wf_value vector, wf_value first) {
    wf_unroll(s->k, 1);
    WF_FOR(s->k, turn, 0, s->key->depth, 1) {
        wf_value row = row_in_turn(s, first, turn);
        WF_IF(s->k, wf_and(wf_ge(row, s->low), wf_lt(row, s->end)))
            wf_store(s->out, row, wf_extract(vector, wf_sub(row, first)));
    }
}

static void store_vector(const scanner *s, const wf_value *results, wf_value row) {
    wf_value vector = wf_cast(ops_join(results, lanes_of(s)), s->key->to);
    wf_value after = wf_add(row, s->key->along ? s->key->depth : 1);
    wf_value fits = s->key->along ? wf_ge(row, s->low) : s->is_used;
    WF_IF(s->k, wf_and(fits, wf_le(after, s->end)))
        wf_store(ops_vectors(s->out, lanes_of(s)), vector_at(s, row), vector);
    else if (s->key->along)
        WF_IF(s->k, wf_lt(row, s->end))
            store_ragged(s, vector, row);
}

// Tiles

// The rows from one at this position to the next that starts a segment.
static wf_value rows_to_head(const scanner *s, wf_value position) {
    return wf_select(wf_eq(position, 0), 0, wf_sub(s->length, position));
}

// Takes the states past one row of a piece.
static states step_row(const scanner *s, states now, const piece *p, int row) {
    const scan_key *key = s->key;
    wf_value heads = wf_shl(s->heads, rows_to_head(s, p->position));
    for (int i = 0; i < key->breadth; i++) {
        wf_value element = key->along ? wf_extract(p->vectors[0], row)
                                      : ops_part(p->vectors[row], i, key->breadth);
        wf_value state =
            wf_select(joined(s, wf_eq(wf_and(heads, 1 << row), 0)), now.at[i], s->nothing);
        now.at[i] = key->reducer->step(state, wf_cast(element, key->element),
                                       position_of(s, wf_add(p->row, row)));
    }
    return now;
}

// Takes the warp's `total` past one turn. Returns the states since the start of its stretch: just
// before the piece, or just after it if it has a single row.
static states scan_turn(const scanner *s, states *total, const piece *p) {
    int depth = s->key->depth;
    states own = no_states(s), before = *total;
    for (int row = 0; row < depth; row++)
        own = step_row(s, own, p, row);
    wf_value reach = wf_add(p->position, depth - 1);
    reach = wf_select(wf_lt(reach, s->length), reach, 0);
    own = merged_if(s, joined(s, wf_ge(reach, wf_mul(wf_add(s->level, 1), depth))), before,
                    scan_warp(s, own, reach));
    *total = shuffled(s, own, wf_sub(s->height, 1));
    if (depth == 1)
        return own;
    states above = shuffled(s, own, wf_sub(s->level, 1));
    for (int i = 0; s->key->shuffles > 0 && i < s->key->breadth; i++)
        before.at[i] = wf_select(wf_eq(s->level, 0), before.at[i], above.at[i]);
    return before;
}

static wf_value result_of(const scanner *s, wf_value state, wf_value row) {
    // The max shows the compiler that the count is not 0, which is all that some reducers ask.
    if (s->key->reducer->finish)
        state = s->key->reducer->finish(state, wf_add(wf_max(position_of(s, row), 0), 1));
    return field_of(state, 0);
}

static void finish_piece(const scanner *s, states now, const piece *p) {
    const scan_key *key = s->key;
    wf_value results[WF_MAX_LANES];
    for (int row = 0; row < key->depth; row++) {
        if (key->depth > 1)
            now = step_row(s, now, p, row);
        for (int i = 0; i < key->breadth; i++)
            results[key->along ? row : i] = result_of(s, now.at[i], wf_add(p->row, row));
        if (!key->along)
            store_vector(s, results, wf_add(p->row, row));
    }
    if (key->along)
        store_vector(s, results, p->row);
}

static wf_value stretch_rows(const scanner *s) {
    return wf_mul(s->height, s->key->turns * s->key->depth);
}

static states scan_tile(const scanner *s, states carry, wf_value tile) {
    const scan_key *key = s->key;
    wf_value stretch = stretch_rows(s), first = ops_flatten(s->member, stretch, tile);
    wf_value row = wf_add(first, wf_mul(s->level, key->depth)), position = position_of(s, row);
    wf_value turn_rows = wf_mul(s->height, key->depth);
    piece pieces[SCAN_MAX_TURNS];
    states partial[SCAN_MAX_TURNS], total = no_states(s);
    for (int turn = 0; turn < key->turns; turn++, row = wf_add(row, turn_rows)) {
        pieces[turn].row = row;
        load_piece(s, &pieces[turn]);
    }
    for (int turn = 0; turn < key->turns; turn++) {
        if (key->along)
            load_ragged_end(s, &pieces[turn]);
        pieces[turn].position = position;
        partial[turn] = scan_turn(s, &total, &pieces[turn]);
        position = wf_add(position, position_of(s, turn_rows));
        position = wf_select(wf_lt(position, s->length), position, wf_sub(position, s->length));
    }
    wf_value head = wf_add(first, rows_to_head(s, position_of(s, first)));
    states before = scan_team(s, &carry, total, joined(s, wf_ge(head, wf_add(first, stretch))));
    for (int turn = 0; key->pass != SCAN_TOTALS && turn < key->turns; turn++)
        finish_piece(s,
                     merged_if(s, joined(s, wf_lt(pieces[turn].row, head)), before, partial[turn]),
                     &pieces[turn]);
    return carry;
}

// The totals of parts

static void declare_totals(scanner *s) {
    for (int field = 0; field < field_count(s->nothing); field++) {
        char name[32];
        snprintf(name, sizeof name, "totals%d", field);
        wf_type type = wf_type_of(field_of(s->nothing, field));
        s->totals[field] = wf_buffer(s->k, name, type == WF_INDEX ? WF_I64 : type,
                                     s->key->pass == SCAN_TOTALS ? WF_WRITE : WF_READ);
    }
}

static wf_value total_at(const scanner *s, wf_value part, int lane) {
    wf_value vector = ops_flatten(wf_add(s->first_part, part), s->columns, s->column);
    return wf_add(wf_mul(vector, s->key->breadth), lane);
}

static void store_totals(const scanner *s, states total) {
    WF_IF(s->k, wf_and(s->is_used, wf_eq(wf_or(s->member, s->level), 0)))
        for (int i = 0; i < s->key->breadth; i++)
            for (int field = 0; field < field_count(s->nothing); field++)
                wf_store(s->totals[field], total_at(s, s->part, i),
                         wf_cast(field_of(total.at[i], field), wf_type_of(s->totals[field])));
}

static states load_totals(const scanner *s, wf_value part) {
    states total = no_states(s);
    for (int i = 0; i < s->key->breadth; i++) {
        wf_value fields[MAX_FIELDS];
        for (int field = 0; field < field_count(s->nothing); field++)
            fields[field] = wf_cast(wf_load(s->totals[field], total_at(s, part, i)),
                                    wf_type_of(field_of(s->nothing, field)));
        total.at[i] =
            wf_field_count(s->nothing) ? wf_struct(fields, field_count(s->nothing)) : fields[0];
    }
    return total;
}

// The threads of a column share out the earlier parts.
static states earlier_parts(const scanner *s) {
    wf_value always = wf_constant(s->k, WF_BOOL, 1);
    running own = running_from(s, no_states(s));
    WF_FOR(s->k, part, ops_flatten(s->member, s->height, s->level), s->part,
           wf_mul(s->height, s->key->team))
        running_set(s, &own, merged_if(s, always, running_get(s, &own), load_totals(s, part)));
    states in_warp = scan_warp(s, running_get(s, &own), s->rows), carry = no_states(s);
    scan_team(s, &carry, shuffled(s, in_warp, wf_sub(s->height, 1)), always);
    return carry;
}

// The kernel

// Teams count through strips, then parts, then groups of segments.
static void find_walk(scanner *s) {
    const scan_key *key = s->key;
    wf_kernel *k = s->k;
    wf_value strips = wf_scalar(k, "strips", WF_INDEX), strip;
    wf_value parts = wf_scalar(k, "parts", WF_INDEX);
    wf_value part_rows = wf_scalar(k, "part_rows", WF_INDEX);
    wf_value group_rows = wf_scalar(k, "group_rows", WF_INDEX);
    if (key->along)
        s->columns = s->width = strips = wf_constant(k, WF_INDEX, 1);
    if (key->warp == 1)
        s->width = wf_constant(k, WF_INDEX, 1);

    wf_value warp = wf_div(wf_global_id(k), key->warp);
    wf_value team = key->team > 1 ? wf_block_id(k) : warp;
    wf_value group = wf_divmod(wf_divmod(team, strips, &strip), parts, &s->part);
    s->member = wf_rem(warp, key->team);
    s->height = wf_div(key->warp, s->width);
    s->level = wf_divmod(wf_rem(wf_thread_id(k), key->warp), s->width, &s->slot);
    wf_value column = ops_flatten(strip, s->width, s->slot);
    s->is_used = wf_and(wf_lt(s->level, s->height), wf_lt(column, s->columns));
    s->column = wf_min(column, wf_sub(s->columns, 1));
    s->first_part = wf_mul(group, parts);
    s->low = wf_mul(group, group_rows);
    s->start = ops_flatten(s->part, part_rows, wf_and(s->low, -scan_alignment(key)));
    s->end = wf_min(wf_add(s->start, part_rows), wf_min(wf_add(s->low, group_rows), s->rows));
    WF_IF(k, wf_ge(s->low, s->rows))
        wf_return(k);
}

wf_kernel *scan_build(const void *bytes) {
    const scan_key *key = bytes;
    wf_kernel *k =
        ops_kernel(key->pass == SCAN_TOTALS ? "scan_totals" : "scan", scan_block_threads(key));
    scanner s = {.k = k, .key = key, .nothing = key->reducer->start(k, key->element)};
    if (wf_field_count(s.nothing) == 0)
        wf_kernel_set_blocks_per_core(k, scan_blocks_per_core(key));
    s.x = wf_buffer(k, "x", key->from, WF_READ);
    s.out = wf_buffer(k, "out", key->to, WF_WRITE);
    s.rows = wf_scalar(k, "rows", WF_INDEX);
    s.length = wf_scalar(k, "length", WF_INDEX);
    s.heads = wf_scalar(k, "heads", WF_INDEX);
    s.columns = wf_scalar(k, "columns", WF_INDEX);
    s.width = wf_scalar(k, "width", WF_INDEX);
    find_walk(&s);
    if (key->pass != SCAN_WHOLE)
        declare_totals(&s);

    running carry = running_from(&s, key->pass == SCAN_PARTS ? earlier_parts(&s) : no_states(&s));
    wf_unroll(k, 1);
    WF_FOR(k, tile, s.start, s.end, wf_mul(stretch_rows(&s), key->team)) {
        // The broadcast changes nothing, but LLVM would spend most of the compile on so many
        // addresses that rise with the loop.
        wf_value first = key->warp > 1 ? wf_warp_broadcast(tile) : tile;
        running_set(&s, &carry, scan_tile(&s, running_get(&s, &carry), first));
    }
    if (key->pass == SCAN_TOTALS)
        store_totals(&s, running_get(&s, &carry));
    return k;
}
