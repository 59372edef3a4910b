// sm_90's barriers, bulk copies and products.
#include "frontend/tiles.h"
#include "frontend/view.h"

#include <weft/warpgroup.h>

static void order(wf_kernel *k, ir_op op) {
    build(k, (ir_instruction){.op = op}, NULL, 0);
}

static void order_with(wf_kernel *k, ir_op op, int count) {
    build(k, (ir_instruction){.op = op}, WF_VALUES(count));
}

void(wf_mbarrier_init)(wf_value barriers, wf_value index, wf_value arrivals) {
    BUILD(IR_MBARRIER_INIT, barriers, index, arrivals);
    order(barriers.kernel, IR_FENCE_BOXES);
}

void(wf_mbarrier_arrive)(wf_value barriers, wf_value index, wf_value bytes) {
    BUILD(IR_MBARRIER_ARRIVE, barriers, index, bytes);
}

void(wf_mbarrier_wait)(wf_value barriers, wf_value index, wf_value phase) {
    BUILD(IR_MBARRIER_WAIT, barriers, index, wf_and(phase, 1));
}

// Rings. Turns count in 32 bits with no sign, which makes dividing them cheap.

wf_ring(wf_ring_new)(wf_kernel *k, int stages, int warps) {
    wf_ring ring = {.full = wf_shared(k, "full", WF_U64, stages), .stages = stages};
    ring.empty = wf_shared(k, "empty", WF_U64, stages);
    WF_IF(k, wf_lt(wf_thread_rank(k), stages)) {
        wf_mbarrier_init(ring.full, wf_thread_rank(k), 1);
        wf_mbarrier_init(ring.empty, wf_thread_rank(k), warps);
    }
    return ring;
}

static wf_value unsigned_turn(wf_ring ring, wf_value turn) {
    return is_number(turn) ? wf_constant(ring.full.kernel, WF_U32, turn) : wf_cast(turn, WF_U32);
}

static wf_value lap_of(wf_ring ring, wf_value turn) {
    return wf_div(unsigned_turn(ring, turn), ring.stages);
}

wf_value(wf_ring_stage)(wf_ring ring, wf_value turn) {
    return wf_cast(wf_rem(unsigned_turn(ring, turn), ring.stages), WF_INDEX);
}

void(wf_ring_claim)(wf_ring ring, wf_value turn) {
    wf_mbarrier_wait(ring.empty, wf_ring_stage(ring, turn), wf_sub(lap_of(ring, turn), 1));
}

void(wf_ring_expect)(wf_ring ring, wf_value turn, wf_value bytes) {
    wf_mbarrier_arrive(ring.full, wf_ring_stage(ring, turn), bytes);
}

void(wf_ring_await)(wf_ring ring, wf_value turn) {
    wf_mbarrier_wait(ring.full, wf_ring_stage(ring, turn), lap_of(ring, turn));
}

#define FIRST_LANE(k) WF_IF(k, wf_eq(wf_lane_id(k), 0))

// The barrier puts every lane's reads of the stage before the first lane's signal.
void(wf_ring_release)(wf_ring ring, wf_value turn) {
    wf_warp_barrier(ring.empty.kernel);
    FIRST_LANE(ring.empty.kernel)
        wf_mbarrier_arrive(ring.empty, wf_ring_stage(ring, turn), 0);
}

// Bulk copies. `middle` are the operands between the tile's and the buffer.
static void copy_panels(ir_op op, wf_tile tile, const wf_value *middle, int count, wf_value buffer,
                        wf_indices at) {
    wf_kernel *k = tile.memory.kernel;
    if (!is_tile(tile) || !take_indices(k, &at, at.count, "coordinates"))
        return;
    wf_value operands[5 + WF_MAX_RANK] = {tile.memory}, *coordinates = operands + count + 3;
    for (int i = 0; i < count; i++)
        operands[2 + i] = middle[i];
    operands[2 + count] = buffer;
    // The hardware has no stride of 0, so such an axis is described as one element long.
    for (int axis = 0; axis < at.count; axis++)
        coordinates[axis] = axis < at.count - 2
                                ? wf_select(wf_eq(wf_stride(buffer, axis), 0), 0, at.at[axis])
                                : at.at[axis];
    for (int panel = 0, width = tile_elements(tile, WF_PANEL_BYTES); panel * width < tile.columns;
         panel++) {
        operands[1] = wf_mul(tile_chunk(tile, wf_int(0), panel), tile_elements(tile, CHUNK_BYTES));
        coordinates[at.count - 1] = wf_add(at.at[at.count - 1], panel * width);
        build(k, (ir_instruction){.op = op, .number = (uint64_t)tile.rows}, operands,
              count + 3 + at.count);
    }
}

void(wf_bulk_fetch)(wf_tile tile, wf_value buffer, wf_indices at, wf_ring ring, wf_value turn) {
    copy_panels(IR_FETCH_BOX, tile, WF_VALUES(ring.full, wf_ring_stage(ring, turn)), buffer, at);
}

void(wf_bulk_store)(wf_tile tile, wf_value buffer, wf_indices at) {
    wf_kernel *k = tile.memory.kernel;
    order(k, IR_FENCE_BOXES);
    wf_warp_barrier(k);
    FIRST_LANE(k) {
        copy_panels(IR_STORE_BOX, tile, NULL, 0, buffer, at);
        order(k, IR_COMMIT_BOXES);
    }
}

void(wf_wait_bulk_stores)(wf_kernel *k, int pending) {
    order_with(k, IR_WAIT_BOXES, pending);
    wf_warp_barrier(k);
}

// Products

static int depth_of(wf_tile tile) {
    return tile.transposed ? tile.rows : tile.columns;
}

static int height_of(wf_tile tile) {
    return tile.transposed ? tile.columns : tile.rows;
}

static int length_of(wf_value array) {
    bool is_private = can_build(array.kernel) && !is_struct(array) &&
                      ir_is(array.kernel->ir, array.id, IR_PRIVATE);
    return is_private ? (int)ir_fixed_length(array.kernel->ir, array.id) : 0;
}

// Where a step of 16 along the depth starts, for the rows from `row` on. A transposed tile has a
// panel for every 64 of those.
static wf_value step_start(wf_tile tile, wf_value row, int step) {
    enum { PANEL_STEPS = 4, STEP_CHUNKS = 2 };
    if (tile.transposed)
        return tile_chunk(
            tile, wf_add(wf_mul(wf_div(row, WF_WARPGROUP_ROWS), tile.rows), step * WF_FRAGMENT), 0);
    return wf_add(tile_chunk(tile, row, step / PANEL_STEPS), step % PANEL_STEPS * STEP_CHUNKS);
}

// `a` is a tile, or else NULL and `fragments` stand for it.
static void multiply(wf_value sums, const wf_tile *a, wf_value rows_or_fragments, wf_tile b,
                     wf_value adds) {
    wf_kernel *k = b.memory.kernel;
    int depth = a ? depth_of(*a) : WF_FRAGMENT * length_of(rows_or_fragments);
    if (depth != depth_of(b) || WF_FRAGMENT * length_of(sums) > height_of(b))
        wf_kernel_reject(
            k, "a product of depth %d with %d fragments of sums cannot take a tile of %d x %d",
            depth, length_of(sums), height_of(b), depth_of(b));
    ir_instruction in = {.op = IR_WARPGROUP_MULTIPLY,
                         .flags = (a && a->transposed ? IR_TRANSPOSED_A : 0U) |
                                  (b.transposed ? IR_TRANSPOSED : 0U),
                         .number = b.transposed ? (uint64_t)b.rows : 0};
    wf_warpgroup_collect(sums);
    if (!a)
        wf_warpgroup_collect(rows_or_fragments);
    order(k, IR_WARPGROUP_FENCE);
    for (int step = 0; step < depth / WF_FRAGMENT; step++) {
        wf_value from =
            a ? step_start(*a, wf_mul(rows_or_fragments, WF_WARPGROUP_ROWS), step) : wf_int(step);
        build(k, in,
              WF_VALUES(sums, a ? tile_chunks(*a) : rows_or_fragments, from, tile_chunks(b),
                        step_start(b, wf_int(0), step), step ? wf_int(1) : adds));
    }
    order(k, IR_WARPGROUP_COMMIT);
}

void(wf_warpgroup_multiply)(wf_value sums, wf_tile a, wf_value rows, wf_tile b, wf_value adds) {
    if (is_tile(a) && is_tile(b))
        multiply(sums, &a, rows, b, adds);
}

void(wf_warpgroup_multiply_fragments)(wf_value sums, wf_value a, wf_tile b, wf_value adds) {
    if (is_tile(b))
        multiply(sums, NULL, a, b, adds);
}

void(wf_warpgroup_wait)(wf_kernel *k, int pending) {
    order_with(k, IR_WARPGROUP_WAIT, pending);
}

void(wf_warpgroup_collect)(wf_value sums) {
    BUILD(IR_PIN, sums);
}

void(wf_warpgroup_registers)(wf_kernel *k, int count) {
    order_with(k, IR_SET_REGISTERS, count);
}
