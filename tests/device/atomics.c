// Atomics and fences, on global and shared memory.
#include "op_trial.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 64 };

typedef struct update {
    const char *name; // of the op that combines
    wf_value (*build)(wf_value, wf_value, wf_value);
} update;

static const update updates[] = {{"add", wf_atomic_add}, {"min", wf_atomic_min},
                                 {"max", wf_atomic_max}, {"and", wf_atomic_and},
                                 {"or", wf_atomic_or},   {"xor", wf_atomic_xor}};

static int update_count(wf_type type) {
    return wf_type_lanes(type) > 1 ? 1 : wf_type_is_float(type) ? 3 : 6;
}

// Goes through every order in every scope.
static unsigned next_flags(void) {
    static const unsigned orders[] = {0, WF_ACQUIRE, WF_RELEASE, WF_ACQUIRE | WF_RELEASE,
                                      WF_SEQUENTIAL};
    static const unsigned scopes[] = {0, WF_BLOCK_SCOPE, WF_SYSTEM_SCOPE};
    static unsigned turn;
    turn++;
    return orders[turn % 5] | scopes[turn % 3];
}

typedef struct cell {
    wf_value memory, index;
} cell;

// An element of this thread's own, holding the first operand. A global one counts as a result.
static cell new_cell(op_trial *t, bool shared) {
    cell c = {.index = wf_thread_id(t->k)};
    c.memory =
        shared ? wf_shared(t->k, "cells", t->type, BLOCK) : result_memory(t, t->type, &c.index);
    wf_store(c.memory, c.index, t->x[0]);
    wf_barrier(t->k); // an 8-bit atomic swaps its neighbours too, which racecheck would report
    c.memory = wf_with(c.memory, next_flags());
    return c;
}

// Leaves two results: what the cell holds now, and `before`.
static void keep_cell(op_trial *t, bool shared, cell c, wf_value before) {
    wf_barrier(t->k);
    if (shared)
        keep_result(t, wf_load(c.memory, c.index));
    keep_result(t, before);
}

static void assert_operand(op_trial *t, const char *what, int operand) {
    next_result(t);
    for (int lane = 0; lane < t->cases.count; lane++)
        assert_result(t, what, lane, case_at(t, lane)[operand]);
}

// A GPU's f32 add may flush subnormals, so these cases neither have nor make any.
static op_cases atomic_cases(wf_type type) {
    op_cases cases = edge_cases(type, 50);
    for (int i = 0; i < 2 * cases.count && wf_type_scalar(type) == WF_F32; i++) {
        uint64_t *bits = &cases.operands[i / 2][i % 2];
        *bits &= fabsl(exact_value(type, *bits)) < 0x1p-100 ? 0x80000000 : UINT32_MAX;
    }
    return cases;
}

START_TEST(each_update_returns_the_old_value_and_leaves_the_new) {
    op_trial *t = begin_trial((wf_type)_i, atomic_cases((wf_type)_i));
    int count = update_count(t->type);
    for (int i = 0; i < 2 * count; i++) {
        cell c = new_cell(t, i % 2);
        keep_cell(t, i % 2, c, updates[i / 2].build(c.memory, c.index, t->x[1]));
    }
    run_trial(t, NULL);
    for (int i = 0; i < 2 * count; i++) {
        assert_op_result(t, op_named(updates[i / 2].name, t->type), NULL);
        assert_operand(t, updates[i / 2].name, 0);
    }
}

START_TEST(loads_stores_and_swaps_go_by_bits) {
    op_trial *t = begin_trial((wf_type)_i, edge_cases((wf_type)_i, 50));
    for (int shared = 0; shared < 2; shared++) {
        cell c = new_cell(t, shared);
        wf_value before = wf_atomic_load(c.memory, c.index);
        wf_atomic_store(c.memory, c.index, t->x[1]);
        keep_cell(t, shared, c, before);
        c = new_cell(t, shared);
        keep_cell(t, shared, c, wf_atomic_exchange(c.memory, c.index, t->x[1]));
        c = new_cell(t, shared);
        keep_cell(t, shared, c, wf_atomic_compare_swap(c.memory, c.index, t->x[1], t->x[2]));
    }
    run_trial(t, NULL);
    for (int shared = 0; shared < 2; shared++) {
        for (int i = 0; i < 4; i++)
            assert_operand(t, i < 2 ? "load and store" : "exchange", 1 - i % 2);
        next_result(t);
        for (int lane = 0; lane < t->cases.count; lane++) {
            const uint64_t *x = case_at(t, lane);
            assert_result(t, "compare_swap", lane, x[x[0] == x[1] ? 2 : 0]);
        }
        assert_operand(t, "compare_swap", 0);
    }
}

// Each op has three elements, whose middle one must stay as it is. The buffer starts off a word's
// boundary, and the harness watches the bytes after its last element.
START_TEST(contended_updates_lose_nothing_and_spare_their_neighbours) {
    enum { THREADS = 4 * BLOCK, FIRST = 5 };
    wf_type type = (wf_type)_i;
    int count = update_count(type), length = 3 * count;
    wf_kernel *k = new_kernel("contended");
    wf_kernel_set_block(k, BLOCK, 1, 1);
    wf_value cells = wf_buffer(k, "cells", type, WF_READ_WRITE), id = wf_global_id(k);
    wf_value given = wf_cast(wf_select(wf_eq(wf_rem(id, 51), 7), wf_div(id, 11), 1), type);
    for (int i = 0; i < count; i++)
        updates[i].build(cells, wf_add(wf_mul(wf_rem(id, 2), 2), 3 * i), given);
    size_t size = wf_type_size(type);
    char *first = host_memory((size_t)(length + 1) * size);
    for (int i = 0; i <= length; i++)
        memcpy(first + (size_t)i * size, &(uint64_t){nearest_bits(type, FIRST)}, size);
    wf_tensor whole = device_tensor(type, WF_SHAPE(length + 1), first);
    assert_ok(
        wf_launch(stream, k, THREADS, wf_memory((char *)whole.data + size, (size_t)length * size)));
    const char *result = read_back(&whole);
    for (int i = -1; i < length; i++) {
        uint64_t x[3] = {nearest_bits(type, FIRST)}, got = 0;
        for (int thread = i % 3 / 2; thread < THREADS && i >= 0 && i % 3 != 1; thread += 2) {
            int number = thread % 51 == 7 ? thread / 11 : 1;
            x[1] = nearest_bits(type, number);
            x[0] = expected_bits(op_named(updates[i / 3].name, type), type, type, x);
        }
        memcpy(&got, result + (size_t)(i + 1) * size, size);
        ck_assert_msg(got == x[0], "element %d of %s is wrong", i, wf_type_name(type));
    }
}

START_TEST(vectors_add_in_a_misaligned_buffer) {
    wf_type scalar = (wf_type)_i, type = wf_vector(scalar, 4);
    wf_kernel *k = new_kernel("misaligned");
    wf_value sums = wf_buffer(k, "sums", type, WF_READ_WRITE);
    wf_atomic_add(sums, 1, wf_insert(wf_constant(k, type, 1), 2, 2));
    wf_tensor whole = device_tensor(scalar, WF_SHAPE(9), NULL);
    size_t size = wf_type_size(scalar);
    assert_ok(wf_launch(stream, k, 100, wf_memory((char *)whole.data + size, 8 * size)));
    int result[9];
    wf_convert(result, WF_I32, read_back(&whole), scalar, 9);
    for (int i = 0; i < 9; i++)
        ck_assert_int_eq(result[i], i < 5 ? 0 : i == 7 ? 200 : 100);
}

// The block that takes the last ticket must see what all the others wrote.
START_TEST(a_ticket_publishes_a_blocks_writes) {
    enum { BLOCKS = 200 };
    bool by_fences = _i;
    wf_kernel *k = new_kernel("tickets");
    wf_kernel_set_block(k, 1, 1, 1);
    wf_value parts = wf_buffer(k, "parts", WF_I32, WF_READ_WRITE);
    wf_value tickets = wf_buffer(k, "tickets", WF_I32, WF_READ_WRITE);
    wf_store(parts, wf_block_id(k), wf_cast(wf_add(wf_block_id(k), 1), WF_I32));
    if (by_fences)
        wf_fence(k, WF_RELEASE);
    wf_value ticket =
        wf_atomic_add(wf_with(tickets, by_fences ? 0 : WF_ACQUIRE | WF_RELEASE), 0, 1);
    WF_IF(k, wf_eq(ticket, BLOCKS - 1)) {
        if (by_fences)
            wf_fence(k, WF_ACQUIRE);
        wf_var total = wf_var_new(k, WF_I32, 0);
        WF_FOR(k, i, 0, BLOCKS, 1)
            wf_set(total, wf_add(wf_get(total), wf_load(parts, i)));
        wf_store(tickets, 1, wf_get(total));
    }
    assert_portable(k);
    wf_tensor written = device_tensor(WF_I32, WF_SHAPE(BLOCKS), NULL);
    wf_tensor counts = device_tensor(WF_I32, WF_SHAPE(2), NULL);
    assert_ok(wf_launch(stream, k, BLOCKS, &written, &counts));
    ck_assert_int_eq(((int *)read_back(&counts))[1], BLOCKS * (BLOCKS + 1) / 2);
}

void add_tests(TCase *tests) {
    add_for_types(tests, each_update_returns_the_old_value_and_leaves_the_new, is_number_type,
                  WF_MAX_LANES);
    add_for_types(tests, loads_stores_and_swaps_go_by_bits, is_number_type, 1);
    add_for_types(tests, contended_updates_lose_nothing_and_spare_their_neighbours, is_number_type,
                  1);
    tcase_add_loop_test(tests, vectors_add_in_a_misaligned_buffer, WF_F16, WF_F64);
    tcase_add_loop_test(tests, a_ticket_publishes_a_blocks_writes, 0, 2);
}
