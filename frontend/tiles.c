// Tiles in shared memory, and asynchronous copies to them. A tile's `first` counts chunks.
#include "frontend/tiles.h"
#include "frontend/view.h"

enum { PANEL_CHUNKS = WF_PANEL_BYTES / CHUNK_BYTES, MOST_EXTENT = 4096, MOST_UNROLLED = 32 };

bool is_tile(wf_tile tile) {
    if (!tile.rows)
        wf_kernel_reject(tile.memory.kernel, "the tile is unset");
    return tile.rows && can_build(tile.memory.kernel);
}

int tile_elements(wf_tile tile, int bytes) {
    return bytes / (int)wf_type_size(wf_type_of(tile.memory));
}

wf_value tile_chunks(wf_tile tile) {
    return wf_reinterpret(tile.memory,
                          wf_vector(wf_type_of(tile.memory), tile_elements(tile, CHUNK_BYTES)));
}

wf_value tile_chunk(wf_tile tile, wf_value row, int panel) {
    return wf_add(tile.first, wf_mul(wf_add(row, panel * tile.rows), PANEL_CHUNKS));
}

size_t wf_tile_bytes(wf_type scalar, int rows, int columns) {
    size_t panels = ((size_t)columns * wf_type_size(scalar) + WF_PANEL_BYTES - 1) / WF_PANEL_BYTES;
    return panels * (size_t)rows * WF_PANEL_BYTES;
}

static bool is_extent(int extent) {
    return extent > 0 && extent <= MOST_EXTENT && extent % WF_FRAGMENT == 0;
}

wf_tile(wf_shared_tiles)(wf_kernel *k, const char *name, wf_type scalar, int count, int rows,
                         int columns) {
    if (!is_extent(rows) || !is_extent(columns))
        wf_kernel_reject(k, "a tile's extents are multiples of %d up to %d, not %d x %d",
                         WF_FRAGMENT, MOST_EXTENT, rows, columns);
    if (!wf_vector(scalar, 2) || scalar == WF_INDEX)
        wf_kernel_reject(k, "a tile cannot hold %s", wf_type_name(scalar));
    if (!can_build(k))
        return (wf_tile){.memory = value_in(k, 0)};
    int64_t length = count * (int64_t)(wf_tile_bytes(scalar, rows, columns) / wf_type_size(scalar));
    return (wf_tile){wf_shared(k, name, scalar, length), wf_zero(k, WF_INDEX), rows, columns,
                     false};
}

wf_tile(wf_tile_next)(wf_tile tile, wf_value count) {
    size_t bytes = wf_tile_bytes(wf_type_of(tile.memory), tile.rows, tile.columns);
    tile.first = wf_add(tile.first, wf_mul(count, bytes / CHUNK_BYTES));
    return tile;
}

wf_tile wf_tile_transpose(wf_tile tile) {
    tile.transposed = !tile.transposed;
    return tile;
}

static wf_value shifted(wf_value number, int power_of_two) {
    return wf_shr(number, __builtin_ctz((unsigned)power_of_two));
}

// Of a stored row and a column in chunks. Eight rows shuffle a panel's chunks in eight ways.
static wf_value chunk_at(wf_tile tile, wf_value row, wf_value chunk) {
    wf_value within = wf_and(wf_xor(chunk, row), PANEL_CHUNKS - 1);
    return wf_add(tile_chunk(tile, wf_add(wf_mul(shifted(chunk, PANEL_CHUNKS), tile.rows), row), 0),
                  within);
}

static wf_value move_through_tile(const fragment_mover *mover, wf_value row, wf_value column,
                                  wf_value part) {
    wf_tile tile = *(const wf_tile *)mover->subject;
    int lanes = tile_elements(tile, CHUNK_BYTES), width = wf_type_lanes(wf_type_of(part));
    wf_value along = tile.transposed ? row : column;
    wf_value chunk = chunk_at(tile, tile.transposed ? column : row, shifted(along, lanes));
    wf_value index = wf_add(wf_mul(chunk, lanes / width), shifted(wf_and(along, lanes - 1), width));
    wf_value memory = wf_reinterpret(tile.memory, wf_type_of(part));
    if (!mover->writes)
        return wf_load(memory, index);
    wf_store(memory, index, part);
    return part;
}

static wf_value move_tile(wf_tile tile, wf_value row, wf_value column, wf_value given,
                          bool writes) {
    given = wf_fragment_fill(tile.memory.kernel, wf_type_of(tile.memory), given);
    return move_fragment(&(fragment_mover){move_through_tile, &tile, writes, !tile.transposed}, row,
                         column, given);
}

// Each lane names one chunk: eight lanes for each quarter of the fragment, down and then across.
static wf_value load_whole(wf_tile tile, wf_value row, wf_value column) {
    wf_value lane = wf_lane_id(tile.memory.kernel), down = wf_and(wf_shr(lane, 3), 1),
             across = wf_shr(lane, 4);
    wf_value stored_row =
        wf_add(wf_mul(tile.transposed ? column : row, WF_FRAGMENT),
               wf_add(wf_mul(tile.transposed ? across : down, 8), wf_and(lane, 7)));
    wf_value chunk =
        wf_add(wf_mul(tile.transposed ? row : column, 2), tile.transposed ? down : across);
    ir_instruction in = {.op = IR_LOAD_FRAGMENT, .flags = tile.transposed ? IR_TRANSPOSED : 0};
    return build(lane.kernel, in, WF_VALUES(tile_chunks(tile), chunk_at(tile, stored_row, chunk)));
}

wf_value(wf_tile_load)(wf_tile tile, wf_value row, wf_value column) {
    wf_kernel *k = tile.memory.kernel;
    if (!is_tile(tile))
        return value_in(k, 0);
    wf_type scalar = wf_type_of(tile.memory);
    if (scalar != WF_F16 && scalar != WF_BF16)
        return move_tile(tile, row, column, wf_int(0), false);
    wf_var fragment = wf_var_of(wf_fragment_fill(k, scalar, 0));
    WF_IF(k, wf_ne(build(k, (ir_instruction){.op = IR_CAN_LOAD_FRAGMENTS}, NULL, 0), 0))
        wf_set(fragment, load_whole(tile, row, column));
    else
        wf_set(fragment, move_tile(tile, row, column, wf_int(0), false));
    return wf_get(fragment);
}

void(wf_tile_store)(wf_tile tile, wf_value row, wf_value column, wf_value fragment) {
    if (is_tile(tile))
        move_tile(tile, row, column, fragment, true);
}

// Copies

void(wf_copy_async)(wf_value shared, wf_value to, wf_value buffer, wf_value from) {
    build(shared.kernel, (ir_instruction){.op = IR_STORE, .flags = IR_ASYNC},
          WF_VALUES(shared, to, wf_load(buffer, from)));
}

void(wf_commit_copies)(wf_kernel *k) {
    build(k, (ir_instruction){.op = IR_COMMIT_COPIES}, NULL, 0);
}

void(wf_wait_copies)(wf_kernel *k, int pending) {
    build(k, (ir_instruction){.op = IR_WAIT_COPIES}, WF_VALUES(pending));
}

typedef struct fetch {
    wf_tile tile;
    wf_view chunks; // of the part of the view that the tile takes
    int width, threads;
} fetch;

// Of the chunk that this thread has in a round.
static wf_indices place_in_round(const fetch *f, wf_value round) {
    wf_value thread = wf_cast(wf_thread_rank(f->chunks.kernel), WF_U32), column, row;
    if (f->threads % f->width == 0) // so each thread keeps its column
        row = wf_add(wf_divmod(thread, f->width, &column),
                     wf_mul(wf_cast(round, WF_U32), f->threads / f->width));
    else
        row = wf_divmod(wf_add(thread, wf_mul(wf_cast(round, WF_U32), f->threads)), f->width,
                        &column);
    return WF_AT(wf_cast(row, WF_INDEX), wf_cast(column, WF_INDEX));
}

// Copies the chunks that are whole, and returns whether this thread had any other.
static wf_value fetch_whole(const fetch *f, int rounds) {
    wf_kernel *k = f->chunks.kernel;
    wf_value buffer = wf_reinterpret(f->chunks.stage->buffer, wf_view_type(f->chunks));
    wf_var missed = wf_var_new(k, WF_BOOL, false);
    wf_unroll(k, rounds <= MOST_UNROLLED ? 0 : 1);
    WF_FOR(k, round, 0, rounds, 1) {
        wf_indices at = place_in_round(f, round);
        wf_view_place place = wf_view_locate(f->chunks, at);
        WF_IF(k, wf_and(place.inside, wf_lt(at.at[0], f->tile.rows)))
            wf_copy_async(tile_chunks(f->tile), chunk_at(f->tile, at.at[0], at.at[1]), buffer,
                          place.position);
        wf_set(missed, wf_or(wf_get(missed), wf_not(place.inside)));
    }
    return wf_get(missed);
}

void(wf_tile_fetch)(wf_tile tile, wf_view view, wf_value row, wf_value column) {
    if (!is_tile(tile) || !is_usable(view))
        return;
    wf_kernel *k = view.kernel;
    int lanes = tile_elements(tile, CHUNK_BYTES), across = !tile.transposed;
    view = wf_view_slice(view, 0, row, wf_max(wf_sub(wf_view_extent(view, 0), row), 0), 1);
    view = wf_view_slice(view, 1, column, wf_max(wf_sub(wf_view_extent(view, 1), column), 0), 1);
    fetch f = {tile, wf_view_vector(wf_view_permute(view, (int[]){!across, across}, 2), lanes),
               tile.columns / lanes, ir_block_threads(k->ir)};
    if (!can_build(k))
        return;
    k->knows_block_size = true;
    int rounds = (tile.rows * f.width + f.threads - 1) / f.threads;
    WF_IF(k, fetch_whole(&f, rounds)) {
        wf_unroll(k, 1);
        WF_FOR(k, round, 0, rounds, 1) {
            wf_indices at = place_in_round(&f, round);
            WF_IF(k,
                  wf_and(wf_not(wf_view_locate(f.chunks, at).inside), wf_lt(at.at[0], tile.rows)))
                wf_store(tile_chunks(tile), chunk_at(tile, at.at[0], at.at[1]),
                         wf_view_read_masked(f.chunks, at, 0));
        }
    }
}
