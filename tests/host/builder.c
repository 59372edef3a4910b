// The builder names each mistake, at the caller's line, and never crashes on one.
#include "harness.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// What each slip starts from.
static wf_kernel *k, *other;
static wf_value x, table, a, i, vector, pair, foreign;
static const wf_value unset;

static void start(void) {
    other = new_kernel("other");
    foreign = wf_scalar(other, "foreign", WF_F32);
    k = new_kernel("slip");
    x = wf_buffer(k, "x", WF_F32, WF_READ_WRITE);
    table = wf_strided_buffer(k, "table", WF_I32, 2, WF_READ);
    a = wf_scalar(k, "a", WF_F32);
    i = wf_global_id(k);
    vector = wf_broadcast(a, 4);
    pair = wf_struct(WF_VALUES(a, i));
}

static void expect_error(int line, const char *message) {
    char expected[256];
    snprintf(expected, sizeof expected, "%s:%d: %s", __FILE__, line, message);
    assert_contains(wf_kernel_error(k), expected);
}

// The statement fails a fresh kernel, on this line, with a message that starts so.
#define SLIP(statement, message) \
    start();                     \
    statement;                   \
    expect_error(__LINE__, message)

// clang-format off
START_TEST(types_must_agree) {
    SLIP(wf_add(a, i), "add: operand 2 is index, but must be f32");
    SLIP(wf_add(vector, wf_broadcast(a, 2)), "add: operand 2 is f32x2, but must be f32x4");
    SLIP(wf_add(x, 1), "add: operand 1 is a buffer, but must be a value");
    SLIP(wf_load(i, x), "load: operand 1 is index, but must be a buffer");
    SLIP(wf_store(x, i, vector), "store: operand 3 is f32x4, but must be f32");
    SLIP(wf_store(table, i, 1), "store: buffer 'table' is read-only");
    SLIP(WF_IF(k, i) {}, "if: operand 1 is index, but must be bool");
    SLIP(WF_WHILE(k, i) {}, "the condition of a while must be a bool");
    SLIP(wf_var_new(k, WF_I32, a), "a number or a value of type i32 was expected, not f32");
    SLIP(wf_scalar(k, "b", 1234567), "scalar needs a type");
    SLIP(wf_lowest(k, WF_STRUCT), "constant needs a type");
    SLIP(wf_cast(a, WF_VOID), "cast needs a type");
    SLIP(wf_any(vector), "any takes bools, not f32x4");
    SLIP(wf_print(k, "%d", a), "print: a conversion does not suit");
}

START_TEST(numbers_must_fit) {
    SLIP(wf_mul(i, 0.5), "index cannot hold 0.5");
    SLIP(wf_mul(i, NAN), "index cannot hold nan");
    SLIP(wf_add(wf_cast(i, WF_U8), 256), "u8 cannot hold 256");
    SLIP(wf_and(wf_cast(i, WF_U32), -1), "u32 cannot hold -1");
    SLIP(wf_constant(k, WF_I64, UINT64_MAX), "i64 cannot hold 18446744073709551615");
    SLIP(wf_constant(k, WF_I64, 0x1p63), "i64 cannot hold 9.223372036854776e+18");
    SLIP(wf_min(wf_cast(a, WF_F16), 1e5), "f16 cannot hold 100000.0");
    SLIP(wf_max(a, -DBL_MAX), "f32 cannot hold -1.79");
    SLIP(WF_IF(k, 2) {}, "bool cannot hold 2");
    SLIP(wf_load(x, 1.0), "load: operand 2 is f32, but must be an integer");
}

START_TEST(counts_and_flags_must_be_in_range) {
    SLIP(wf_kernel_set_block(k, 2048, 1, 1), "a block has 1 to 1024 threads");
    SLIP(wf_kernel_set_vector_width(k, -1), "a kernel's vector width is");
    SLIP(wf_global_id_on(k, -1), "global_id: there is no axis -1");
    SLIP(wf_shared(k, "s", WF_F32, -1), "array 's' needs a length");
    SLIP(wf_offset(table, WF_VALUES(i)), "buffer 'table' has rank 2, not 1");
    SLIP(wf_offset(table, &i, INT32_MAX), "buffer 'table' has rank 2");
    SLIP(wf_broadcast(a, 17), "broadcast: there is no vector of 17 times f32");
    SLIP(wf_swizzle(vector, (int[]){0, 4}, 2), "extract: f32x4 has no lane 4");
    SLIP(wf_swizzle(vector, (int[]){0}, -1), "construct takes up to 16 values, not -1");
    SLIP(wf_with(x, 1U << 20), "wf_with takes a buffer");
    SLIP(wf_with(3, WF_UNCHECKED), "wf_with takes a buffer");
    SLIP(wf_fence(k, WF_STREAMING), "fence cannot be 'streaming'");
    SLIP(wf_fence(k, 1U << 30), "fence: unknown flags");
    SLIP(wf_unroll(k, -1), "a loop cannot be unrolled by -1");
}

START_TEST(unset_values_are_caught_even_without_a_kernel) {
    SLIP(wf_add(a, unset), "add: operand 2 is unset");
    SLIP(wf_store(x, i, wf_load(unset, 0)), "store: operand 3 is unset");
    SLIP(wf_store(x, i, wf_cast(1, WF_F32)), "store: operand 3 is unset, or was made from bare");
    SLIP(wf_var_new(k, WF_VOID, unset), "the value is unset");
    SLIP(wf_store(unset, 0, 1), "store: its kernel is NULL, or its operands are unset");
    SLIP(wf_atomic_add(unset, 0, 1), "atomic_add: its kernel is NULL");
    SLIP(wf_atomic_store(unset, unset, unset), "atomic_store: its kernel is NULL");
    SLIP(wf_set(wf_var_of(0), 1), "set: its kernel is NULL");
    SLIP(wf_barrier(wf_kernel_of(unset)), "barrier: its kernel is NULL");
    SLIP(wf_else(unset), "this is not the handle of an open block");
    SLIP(wf_end(unset), "this is not the handle of an open block");
}

START_TEST(kernels_do_not_mix) {
    SLIP(wf_add(a, foreign), "add: operand 2 belongs to another kernel");
    SLIP(wf_add(foreign, a), "a value of this kernel meets one of another kernel");
    SLIP(wf_var_new(k, WF_F32, foreign), "the value belongs to another kernel");
    SLIP(wf_struct(WF_VALUES(a, foreign)), "struct: field 1 is not a value of this kernel");
    SLIP(wf_kernel_error(other); wf_add(foreign, a), "add: operand 1 belongs to another kernel");
    ck_assert_ptr_null(wf_kernel_error(other)); // a finished kernel is not to blame
}

START_TEST(structs_stand_only_where_they_may) {
    SLIP(wf_add(pair, 1), "add: operand 1 is a struct");
    SLIP(wf_cast(pair, WF_F32), "cast: operand 1 is a struct");
    SLIP(wf_store(x, i, pair), "store: operand 3 is a struct");
    SLIP(wf_load(x, pair), "load: operand 2 is a struct");
    SLIP(wf_load(pair, i), "load: operand 1 is f32, but must be a buffer");
    SLIP(wf_select(pair, a, a), "select: operand 1 is a struct");
    SLIP(wf_reinterpret(pair, WF_U8), "reinterpret: operand 1 is a struct");
    SLIP(wf_offset(pair, WF_VALUES(i)), "origin: operand 1 is a struct");
    SLIP(wf_with(pair, WF_UNCHECKED), "wf_with takes a buffer");
    SLIP(wf_print(k, "%d", pair), "print: operand 1 is a struct");
    SLIP(WF_FOR(k, j, 0, pair, 1) {}, "for: operand 2 is a struct");
    SLIP(wf_end(pair), "this is not the handle of an open block");
    SLIP(wf_block_reduce(WF_SUM, pair), "add: operand 1 is a struct");
    SLIP(wf_extract(pair, 2), "a field of this struct is a bare number from 0 to 1");
    SLIP(wf_extract(pair, i), "a field of this struct is a bare number");
    SLIP(wf_insert(pair, 0, i), "a number or a value of type f32 was expected, not index");
    SLIP(wf_struct(WF_VALUES(a, 1)), "struct: field 1 is not a value of this kernel; give it a");
    SLIP(wf_set(wf_var_of(pair), wf_struct(&a, 1)), "set: a struct of 2 fields meets one of 1");
}

START_TEST(null_is_named) {
    SLIP(wf_scalar(k, NULL, WF_F32), "scalar needs a name");
    SLIP(wf_shared_like(pair, NULL, 4), "shared needs a name");
    SLIP(wf_private(k, "a b", WF_F32, 1), "private 'a b': its name must be an identifier");
    SLIP(wf_print(k, NULL), "print needs a format");
    SLIP(wf_print_values(WF_K(k), "%d", NULL, 1), "the array of values is NULL");
    SLIP(wf_offset(table, NULL, 2), "the array of coordinates is NULL");
    SLIP(wf_swizzle(vector, NULL, 2), "the array of lanes is NULL");
    SLIP(wf_divmod(i, 3, NULL), "the place for the remainder is NULL");
    SLIP(wf_reduce_lanes(NULL, vector), "the combining function is NULL");
    SLIP(wf_warp_reduce(NULL, a), "the combining function is NULL");
    SLIP(wf_block_scan(NULL, a), "the combining function is NULL");
    SLIP(wf_block_scan_exclusive(NULL, a, 0, &a), "the combining function is NULL");
    SLIP(wf_store(x, i, wf_construct(NULL, 2)), "store: operand 3 is unset");
}

START_TEST(blocks_must_nest) {
    SLIP(WF_FOR(k, j, 0, 4, 1) break, "this 'for' is never closed; did a C break");
    SLIP(WF_WHILE(k, true) break, "this 'while' is never closed");
    SLIP(wf_end(a), "this is not the handle of an open block");
    SLIP(a = wf_if(k, true); wf_end(a); wf_end(a), "this is not the handle of an open block");
    SLIP(a = wf_if(k, true); wf_else(a); wf_else(a), "wf_else comes once, in the block of a wf_if");
    SLIP(wf_do(wf_if(k, true), true), "wf_do comes once, in the block of a wf_while");
    SLIP(wf_end(wf_while(k)), "a wf_while needs a wf_do before its wf_end");
    SLIP(wf_break(k), "break stands outside any loop");
    SLIP(WF_FOR(k, j, 4, 0, -1) {}, "the step of a for must be positive");
    SLIP(for (int n = 0; n < 129; n++) wf_if(k, true), "blocks are nested more than 128 deep");
}
// clang-format on

START_TEST(a_block_left_open_is_named_where_it_began) {
    start();
    int line = __LINE__ + 2;
    WF_FOR(k, j, 0, 4, 1) {
        WF_IF(k, wf_eq(j, i))
            break;
        wf_store(x, j, a);
    }
    expect_error(line, "this 'if' is never closed");
}

START_TEST(a_value_stays_in_its_block) {
    start();
    int line = __LINE__ + 2;
    WF_IF(k, wf_eq(i, 0))
        a = wf_load(x, i);
    wf_store(x, i, a);
    char message[128];
    snprintf(message, sizeof message, "store: operand 3, from line %d, is used outside", line);
    expect_error(line + 1, message);
}

START_TEST(a_mark_needs_its_loop) {
    start();
    wf_unroll(k, 2);
    wf_store(x, i, a);
    expect_error(__LINE__ - 2, "no loop follows wf_unroll");
}

START_TEST(the_first_mistake_sticks) {
    start();
    wf_kernel_reject(k, "the %s", "first");
    wf_store(unset, 0, wf_add(a, i));
    WF_FOR(k, j, 0, a, 0)
        wf_store(x, j, wf_block_reduce(WF_SUM, wf_extract(pair, 7)));
    expect_error(__LINE__ - 4, "the first");
    ck_assert_ptr_null(wf_kernel_dump(k, NULL, NULL));
    ck_assert_str_eq(wf_last_error(), wf_kernel_error(k));
    wf_stream *cpu = wf_stream_new(wf_device_get("cpu"));
    assert_fails(wf_launch(cpu, k, 1, 0), WF_INVALID, "the first");
    wf_stream_free(cpu);
}

START_TEST(a_finished_kernel_cannot_grow) {
    start();
    ck_assert_ptr_null(wf_kernel_error(k));
    wf_store(x, i, a);
    expect_error(__LINE__ - 1, "the kernel was changed after");
}

START_TEST(a_stray_mistake_harms_no_other_kernel) {
    start();
    wf_store(unset, 0, 1);
    ck_assert_ptr_null(wf_kernel_error(other));
    ck_assert_ptr_null(wf_kernel_error(new_kernel("next")));
    expect_error(__LINE__ - 3, "store: its kernel is NULL");

    wf_kernel *abandoned = wf_kernel_new("abandoned");
    wf_store(unset, 0, 1);
    wf_kernel_free(abandoned);
    ck_assert_ptr_null(wf_kernel_error(new_kernel("at the same address")));
}

START_TEST(a_null_kernel_builds_nothing) {
    wf_kernel *none = NULL;
    wf_kernel_set_block(none, 32, 1, 1);
    wf_value buffer = wf_buffer(none, "x", WF_F32, WF_READ_WRITE);
    wf_var sum = wf_var_new(none, WF_F32, 0);
    wf_unroll(none, 2);
    WF_FOR(none, j, wf_global_id(none), wf_len(buffer), 1)
        WF_WHILE(none, wf_lt(wf_get(sum), 1))
            wf_set(sum, wf_dot(wf_load(buffer, j), wf_block_reduce(WF_MAX, wf_get(sum))));
    ck_assert_str_eq(wf_kernel_error(none), "the kernel is NULL");
    ck_assert_int_eq(wf_parameter_count(none), 0);
    ck_assert_ptr_null(wf_kernel_dump(none, NULL, NULL));
    ck_assert_str_eq(wf_kernel_name(new_kernel(NULL)), "");
}

START_TEST(numbers_take_the_type_beside_them) {
    start();
    wf_value small = wf_lt(i, 4);
    ck_assert_uint_eq(wf_type_of(wf_sub(1, vector)), wf_vector(WF_F32, 4));
    ck_assert_uint_eq(wf_type_of(wf_select(small, 1, 2)), WF_INDEX);
    ck_assert_uint_eq(wf_type_of(wf_select(small, 1, 2.5)), WF_F32);
    ck_assert_uint_eq(wf_type_of(wf_construct(WF_VALUES(0, a, 1))), wf_vector(WF_F32, 3));
    wf_store(x, wf_offset(table, WF_VALUES(i, 1)), wf_div(wf_add(1, 2), 4.0));
    char *text = wf_kernel_dump(k, NULL, NULL);
    assert_contains(text, ", 0.75\n");
    free(text);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, types_must_agree);
    tcase_add_test(tests, numbers_must_fit);
    tcase_add_test(tests, counts_and_flags_must_be_in_range);
    tcase_add_test(tests, unset_values_are_caught_even_without_a_kernel);
    tcase_add_test(tests, kernels_do_not_mix);
    tcase_add_test(tests, structs_stand_only_where_they_may);
    tcase_add_test(tests, null_is_named);
    tcase_add_test(tests, blocks_must_nest);
    tcase_add_test(tests, a_block_left_open_is_named_where_it_began);
    tcase_add_test(tests, a_value_stays_in_its_block);
    tcase_add_test(tests, a_mark_needs_its_loop);
    tcase_add_test(tests, the_first_mistake_sticks);
    tcase_add_test(tests, a_finished_kernel_cannot_grow);
    tcase_add_test(tests, a_stray_mistake_harms_no_other_kernel);
    tcase_add_test(tests, a_null_kernel_builds_nothing);
    tcase_add_test(tests, numbers_take_the_type_beside_them);
}
