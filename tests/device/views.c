// Views, case by case. view_random.c tries their combinations.
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static wf_tensor counting(int rank, const int64_t *shape) {
    int numbers[256];
    for (int i = 0; i < 256; i++)
        numbers[i] = i;
    return device_tensor(WF_I32, rank, shape, numbers);
}

static wf_view tensor_view(wf_kernel *k, const char *name, int rank) {
    return wf_view_of(wf_strided_buffer(k, name, WF_I32, rank, WF_READ_WRITE));
}

static void assert_holds(const wf_tensor *tensor, const int *expected) {
    ck_assert_mem_eq(read_back(tensor), expected, (size_t)wf_tensor_count(tensor) * sizeof(int));
}

static int count_in_dump(wf_kernel *k, const char *after, const char *part) {
    char *text = wf_kernel_dump(k, &(wf_dump_options){.after = after, .target = "sm_90"}, NULL);
    ck_assert_msg(text, "%s", wf_last_error());
    int count = 0;
    for (const char *at = text; (at = strstr(at, part)); at++)
        count++;
    free(text);
    return count;
}

START_TEST(a_bad_column_is_named_and_never_lands_in_the_next_row) {
    wf_kernel *k = new_kernel("poke");
    wf_view x = tensor_view(k, "x", 2);
    wf_value column = wf_scalar(k, "column", WF_INDEX);
    wf_view_write(x, WF_AT(0, column), 9);
    wf_tensor matrix = counting(WF_SHAPE(2, 3));
    assert_ok(wf_launch(stream, k, 1, &matrix, 4));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED,
                 "coordinate 4 is outside axis 1 of a view of 'x', whose extent is 3");
    assert_ok(wf_launch(stream, k, 1, &matrix, (INT64_C(1) << 32) + 1));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "coordinate 4294967297 is outside");
    assert_holds(&matrix, (int[]){0, 1, 2, 3, 4, 5});
}

START_TEST(a_far_tile_does_not_wrap_round_and_a_part_stays_among_its_own) {
    wf_kernel *k = new_kernel("far");
    wf_view x = tensor_view(k, "x", 1);
    wf_value tile = wf_scalar(k, "tile", WF_INDEX);
    wf_view_write_masked(wf_view_tile(x, WF_BY(32), WF_AT(tile)), WF_AT(1), 9);
    wf_view_write(wf_view_partition_interleaved(x, WF_BY(2), WF_AT(2)), WF_AT(0), 9);
    wf_tensor row = counting(WF_SHAPE(4));
    assert_ok(wf_launch(stream, k, 1, &row, 1 << 27));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "coordinate 2 is outside axis 0");
    assert_holds(&row, (int[]){0, 1, 2, 3});
}

START_TEST(only_the_chosen_axes_are_tested) {
    wf_kernel *k = new_kernel("trusting");
    wf_view x = wf_view_trust(tensor_view(k, "x", 2), WF_AXES(-1));
    wf_view turned = wf_view_permute(x, WF_AXES(1, 0));
    wf_view_write(turned, WF_AT(4, 0), 9); // a broken promise, but within the buffer
    wf_view_write(turned, WF_AT(-3, 2), 8);
    wf_tensor matrix = counting(WF_SHAPE(2, 3));
    assert_ok(wf_launch(stream, k, 1, &matrix));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "coordinate 2 is outside axis 1");
    assert_holds(&matrix, (int[]){0, 1, 2, 3, 9, 5});
}

START_TEST(attention_uses_the_batch_and_the_head_stride) {
    enum {
        BATCHES = 2,
        HEADS = 3,
        ROWS = 4,
        COLUMNS = 6,
        COUNT = BATCHES * HEADS * ROWS * COLUMNS
    };
    wf_kernel *k = new_kernel("heads");
    wf_view x = wf_view_vector(tensor_view(k, "x", 4), 4);
    wf_view y = wf_view_vector(tensor_view(k, "y", 4), 4);
    wf_value head, batch = wf_divmod(wf_global_id_on(k, 2), HEADS, &head);
    wf_indices at = WF_AT(wf_global_id_on(k, 1), wf_global_id(k));
    wf_view_write(wf_view_attention(y, batch, head), at,
                  wf_view_read(wf_view_attention(x, batch, head), at));
    static const int64_t strides[][4] = {
        {72, 6, 18, 1}, {24, 48, 6, 1}, {24, 0, 6, 1}, {0, 24, 1, 4}};
    for (int i = 0; i < 4; i++) {
        wf_tensor from = counting(WF_SHAPE(BATCHES, HEADS, ROWS, COLUMNS));
        wf_tensor to = device_tensor(WF_I32, 4, from.shape, NULL);
        memcpy(from.strides, strides[i], sizeof *strides);
        from.strided = true;
        int expected[COUNT] = {0};
        for (int j = 0; j < COUNT; j++)
            for (int64_t axis = 3, rest = j; axis >= 0; rest /= from.shape[axis--])
                expected[j] += (int)(rest % from.shape[axis] * strides[i][axis]);
        assert_ok(wf_launch_3d(stream, k, 2, ROWS, BATCHES * HEADS, &from, &to));
        assert_holds(&to, expected);
    }
}

START_TEST(a_place_counts_in_vectors_and_knows_if_it_is_whole) {
    wf_kernel *k = new_kernel("places");
    wf_value out = wf_buffer(k, "out", WF_I32, WF_WRITE), i = wf_global_id(k);
    wf_view x = wf_view_vector(wf_view_strided(out, WF_BY(3, 3), WF_BY(3, 1)), 2);
    wf_view_place place = wf_view_locate(wf_view_linear(x), WF_AT(i));
    wf_store(out, i, wf_cast(wf_select(place.inside, place.position, -1), WF_I32));
    wf_tensor places = counting(WF_SHAPE(7));
    assert_ok(wf_launch(stream, k, 7, &places));
    assert_holds(&places, (int[]){0, -1, -1, -1, 3, -1, -1});
}

START_TEST(arrays_and_buffers_of_vectors_have_views) {
    wf_kernel *k = new_kernel("arrays");
    wf_view x = wf_view_of(wf_buffer(k, "x", wf_vector(WF_I32, 2), WF_READ_WRITE));
    wf_view own = wf_view_vector(wf_view_of(wf_private(k, "own", WF_I32, 3)), 2);
    wf_view shared = wf_view_vector(wf_view_of(wf_shared(k, "shared", WF_I32, 2)), 2);
    wf_kernel_set_block(k, 1, 1, 1);
    wf_view_write(own, WF_AT(1), wf_view_read(x, WF_AT(1)));
    wf_view_write(shared, WF_AT(0), wf_view_read_masked(own, WF_AT(1), 7));
    wf_view_write(x, WF_AT(0), wf_view_read(shared, WF_AT(0)));
    wf_tensor pairs = counting(WF_SHAPE(4));
    assert_ok(wf_launch(stream, k, 1, &pairs));
    assert_holds(&pairs, (int[]){2, 7, 2, 3});
}

START_TEST(an_empty_tensor_has_nothing_inside) {
    wf_kernel *k = new_kernel("empty");
    wf_view x = wf_view_linear(tensor_view(k, "x", 2));
    wf_view_write(tensor_view(k, "y", 1), WF_AT(0), wf_view_read_masked(x, WF_AT(0), 7));
    wf_tensor empty = counting(WF_SHAPE(3, 0)), one = counting(WF_SHAPE(1));
    assert_ok(wf_launch(stream, k, 1, &empty, &one));
    assert_holds(&one, (int[]){7});
}

START_TEST(what_is_fixed_folds_away) {
    wf_kernel *k = new_kernel("fixed");
    wf_value memory = wf_buffer(k, "x", WF_I32, WF_READ_WRITE);
    wf_view x = wf_view_vector(wf_view_strided(memory, WF_BY(8, 16), WF_BY(16, 1)), 4);
    wf_view tile = wf_view_tile(wf_view_permute(x, WF_AXES(1, 0)), WF_BY(2, 4), WF_AT(1, 1));
    wf_view_write(wf_view_linear(tile), WF_AT(5), 9);
    static const char *const gone[] = {"if", "add", "mul", "div", "rem", " lt", "select", "fail"};
    wf_kernel_set_checked(k, false);
    for (size_t i = 0; i < sizeof gone / sizeof *gone; i++)
        ck_assert_msg(!count_in_dump(k, "dead", gone[i]), "'%s' is left", gone[i]);
    ck_assert_int_eq(count_in_dump(k, "dead", "store"), 1);
    ck_assert_int_eq(count_in_dump(k, "dead", ", 23, "), 1); // row 5, vector 3
}

START_TEST(a_linear_view_divides_by_multiplying) {
    wf_kernel *k = new_kernel("walk");
    wf_view_write(wf_view_linear(tensor_view(k, "x", 3)), WF_AT(wf_global_id(k)), 1);
    ck_assert_int_gt(count_in_dump(k, "dead", "= div "), 0);
    ck_assert_int_eq(count_in_dump(k, "division", "= div "), 0);
    ck_assert_int_eq(count_in_dump(k, "division", "= rem "), 0);
}

// Copies the last element, by the linear view, to `out`, and overwrites it.
static void swap_last(const wf_tensor *tensor, int expected) {
    wf_kernel *k = new_kernel("last");
    wf_view x = wf_view_linear(wf_view_of(wf_strided_buffer(k, "x", WF_U8, 2, WF_READ_WRITE)));
    wf_indices last = WF_AT(wf_sub(wf_view_extent(x, 0), 1));
    wf_view_write(tensor_view(k, "out", 1), WF_AT(0), wf_cast(wf_view_read(x, last), WF_I32));
    wf_view_write(x, last, 99);
    wf_tensor out = counting(WF_SHAPE(1));
    assert_ok(wf_launch(stream, k, 1, tensor, &out));
    assert_holds(&out, &expected);
}

START_TEST(a_broadcast_tensor_may_count_more_than_it_spans) {
    wf_tensor one = device_tensor(WF_U8, WF_SHAPE(1), (uint8_t[]){42});
    swap_last(&(wf_tensor){one.data, WF_U8, 2, {65536, 65536}, .strided = true}, 42);
}

START_TEST(a_view_spans_more_than_2_to_the_32_elements) {
    wf_tensor big = {.type = WF_U8, .rank = 2, .shape = {65537, 65539}};
    size_t bytes = (size_t)wf_tensor_count(&big);
    // On the host, only the two pages that are touched take memory.
    uint8_t *memory = device->is_gpu ? wf_allocate(stream, bytes)
                                     : mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(memory && memory != MAP_FAILED);
    big.data = memory;
    wf_tensor last = {.data = memory + bytes - 1, .type = WF_U8};
    wf_tensor wrapped = {.data = memory + (uint32_t)(bytes - 1), .type = WF_U8};
    assert_ok(wf_memset(stream, last.data, 42, 1));
    assert_ok(wf_memset(stream, wrapped.data, 13, 1));
    swap_last(&big, 42);
    ck_assert_int_eq(*(uint8_t *)read_back(&last), 99);
    ck_assert_int_eq(*(uint8_t *)read_back(&wrapped), 13);
    if (device->is_gpu)
        wf_free(stream, memory);
    else
        munmap(memory, bytes);
}

#define assert_refused(call, message)                                    \
    do {                                                                 \
        wf_kernel *k = new_kernel("mistaken");                           \
        wf_value memory = wf_strided_buffer(k, "x", WF_I32, 2, WF_READ); \
        wf_view x = wf_view_of(memory);                                  \
        call;                                                            \
        wf_view_read(x, WF_AT(0, 0));                                    \
        assert_contains(wf_kernel_error(k), message);                    \
        assert_contains(wf_kernel_error(k), "views.c:");                 \
    } while (0)

START_TEST(mistakes_are_named_at_the_callers_line) {
    assert_refused(wf_view_read(x, WF_AT(1)), "rank 2 takes as many coordinates, not 1");
    assert_refused(wf_view_read(x, WF_AT(0, wf_zero(k, WF_I64))), "index was expected, not i64");
    assert_refused(wf_view_extent(x, 2), "a view of rank 2 has no axis 2");
    assert_refused(x = wf_view_of(wf_global_id(k)), "a view needs a buffer or an array");
    assert_refused(x = (wf_view){0}, "the view is unset");
    assert_refused(x = wf_view_permute(x, WF_AXES(0, -2)), "axis 0 of a view is named twice");
    assert_refused(x = wf_view_permute(x, WF_AXES(0)), "takes as many axes, not 1");
    assert_refused(x = wf_view_tile(x, WF_BY(0, 4), WF_AT(0, 0)), "a tile's extent cannot be 0");
    assert_refused(x = wf_view_slice(x, 0, 0, -1, 1), "a view's extent cannot be -1");
    assert_refused(x = wf_view_broadcast(x, WF_BY(4)), "cannot be broadcast to rank 1");
    assert_refused(x = wf_view_broadcast(x, WF_BY(1, 1, 1, 1, 1, 1, 1, 1, 1)), "8 axes, not 9");
    assert_refused(x = wf_view_attention(x, 0, 0), "a view of rank 4, not 2");
    assert_refused(x = wf_view_vector(wf_view_vector(x, 2), 2), "no vector of 2 times i32x2");
    assert_refused(x = wf_view_select(wf_view_linear(x), 0, 0), "cannot drop its only axis");
    assert_refused(x = wf_view_nested(memory, wf_layout_parse("(2,2,2,2,2,2,2,2,2)"), NULL),
                   "8 axes, not 9");
    assert_refused(x = wf_view_nested(memory, wf_layout_parse("(2,"), NULL), "expected");
    assert_refused(for (int i = 0; i < 64; i++) x = wf_view_slice(x, 0, 0, 1, 1), "64 steps");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_bad_column_is_named_and_never_lands_in_the_next_row);
    tcase_add_test(tests, a_far_tile_does_not_wrap_round_and_a_part_stays_among_its_own);
    tcase_add_test(tests, only_the_chosen_axes_are_tested);
    tcase_add_test(tests, attention_uses_the_batch_and_the_head_stride);
    tcase_add_test(tests, a_place_counts_in_vectors_and_knows_if_it_is_whole);
    tcase_add_test(tests, arrays_and_buffers_of_vectors_have_views);
    tcase_add_test(tests, an_empty_tensor_has_nothing_inside);
    tcase_add_test(tests, what_is_fixed_folds_away);
    tcase_add_test(tests, a_linear_view_divides_by_multiplying);
    tcase_add_test(tests, a_broadcast_tensor_may_count_more_than_it_spans);
    tcase_add_test(tests, a_view_spans_more_than_2_to_the_32_elements);
    tcase_add_test(tests, mistakes_are_named_at_the_callers_line);
}
