// Whole kernels, from the builder to their results.
#include "harness.h"

#include <stdlib.h>
#include <string.h>

static wf_tensor counting(wf_type type, int64_t count, double first) {
    double *numbers = host_memory((size_t)count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = first + (double)i;
    void *data = host_memory((size_t)count * wf_type_size(type));
    wf_convert(data, type, numbers, WF_F64, (size_t)count);
    return device_tensor(type, WF_SHAPE(count), data);
}

static wf_kernel *saxpy(void) {
    wf_kernel *k = new_kernel("saxpy");
    wf_value a = wf_scalar(k, "a", WF_F32);
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ);
    wf_value y = wf_buffer(k, "y", WF_F32, WF_READ_WRITE);
    wf_value i = wf_global_id(k);
    wf_store(y, i, wf_fma(a, wf_load(x, i), wf_load(y, i)));
    return k;
}

START_TEST(a_launch_covers_exactly_its_size) {
    wf_kernel *k = saxpy();
    const int sizes[] = {0, 1, 3, 4, 5, 1023, 1024, 1025, 2051};
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        wf_tensor x = counting(WF_F32, 2060, 0), y = counting(WF_F32, 2060, 1);
        assert_ok(wf_launch(stream, k, sizes[s], 2, &x, &y));
        float *result = read_back(&y);
        for (int i = 0; i < 2060; i++)
            ck_assert_float_eq(result[i], (float)(i < sizes[s] ? 3 * i + 1 : i + 1));
    }
}

START_TEST(buffers_may_be_misaligned_or_the_same) {
    wf_kernel *k = saxpy();
    wf_tensor x = counting(WF_F32, 101, 0), y = counting(WF_F32, 100, 0);
    assert_ok(wf_launch(stream, k, 100, 1, wf_memory((float *)x.data + 1, 400), &y));
    assert_ok(wf_launch(stream, k, 100, 2, &y, &y));
    float *result = read_back(&y);
    for (int i = 0; i < 100; i++)
        ck_assert_float_eq(result[i], (float)(3 * (2 * i + 1)));
}

// Each launch reads what a distant block of the one before it has written.
START_TEST(kernels_that_start_early_keep_their_order) {
    enum { COUNT = 1 << 12 };
    wf_kernel *k = new_kernel("mirror");
    wf_kernel_set_early_start(k, true);
    wf_value x = wf_buffer(k, "x", WF_I32, WF_READ);
    wf_value y = wf_buffer(k, "y", WF_I32, WF_WRITE), i = wf_global_id(k);
    wf_store(y, i, wf_add(wf_load(x, wf_sub(COUNT - 1, i)), 1));
    wf_tensor sides[] = {counting(WF_I32, COUNT, 0), counting(WF_I32, COUNT, 0)};
    int launches = on_interpreter() ? 2 : 1000;
    for (int turn = 0; turn < launches; turn++)
        assert_ok(wf_launch(stream, k, COUNT, &sides[turn % 2], &sides[1 - turn % 2]));
    const int32_t *result = read_back(&sides[0]);
    for (int at = 0; at < COUNT; at++)
        ck_assert_int_eq(result[at], at + launches);
}

START_TEST(a_bad_index_is_reported_and_harms_nothing) {
    wf_kernel *k = saxpy();
    wf_tensor x = counting(WF_F32, 9, 1), y = counting(WF_F32, 10, 1);
    assert_ok(wf_launch(stream, k, 10, 10, &x, &y));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "index 9 is outside 'x', whose length is 9");
    assert_contains(wf_last_error(), "kernel 'saxpy'");
    float *result = read_back(&y);
    ck_assert_float_eq(result[8], 99);
    ck_assert_float_eq(result[9], 10);
    assert_ok(wf_launch(stream, k, 5000, 0, &y, &x));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "is outside");
}

START_TEST(a_failure_outlives_its_kernel) {
    wf_kernel *k = wf_kernel_new("100% \"odd\"\nname");
    wf_value buffer = wf_buffer(k, "out", WF_I32, WF_WRITE);
    wf_store(buffer, wf_scalar(k, "at", WF_I64), 1);
    wf_tensor out = device_tensor(WF_I32, WF_SHAPE(2), NULL);
    assert_ok(wf_launch(stream, k, 1, &out, (INT64_C(1) << 32) + 1));
    wf_kernel_free(k);
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "index 4294967297 is outside 'out'");
    assert_contains(wf_last_error(), "100% \"odd\"\nname");
    ck_assert_int_eq(((int *)read_back(&out))[1], 0);
}

static const int block_sizes[] = {1, 7, 32, 65, 256, 1000, 1024};

START_TEST(blocks_reduce_twice_in_a_row_and_in_loops) {
    int threads = block_sizes[_i];
    wf_kernel *k = new_kernel("totals");
    wf_kernel_set_block(k, threads, 1, 1);
    wf_value x = wf_buffer(k, "x", WF_I32, WF_READ), out = wf_buffer(k, "out", WF_I32, WF_WRITE);
    wf_value own = wf_load(x, wf_thread_id(k));
    wf_var total = wf_var_of(wf_block_reduce(WF_SUM, own));
    WF_FOR(k, turn, 0, 3, 1)
        wf_set(total,
               wf_add(wf_get(total), wf_block_reduce(WF_MAX, wf_add(own, wf_cast(turn, WF_I32)))));
    wf_store(out, wf_global_id(k), wf_get(total));
    wf_tensor numbers = counting(WF_I32, threads, 1),
              totals = device_tensor(WF_I32, WF_SHAPE(2, threads), NULL);
    assert_ok(wf_launch(stream, k, 2 * (int64_t)threads, &numbers, &totals));
    int *result = read_back(&totals);
    for (int i = 0; i < 2 * threads; i++)
        ck_assert_int_eq(result[i], threads * (threads + 1) / 2 + 3 * threads + 3);
}

// Composes x -> scale * x + shift, which is associative but does not commute.
static wf_value compose(wf_value a, wf_value b) {
    wf_value scale = wf_mul(wf_extract(a, 0), wf_extract(b, 0));
    wf_value shift = wf_add(wf_mul(wf_extract(a, 1), wf_extract(b, 0)), wf_extract(b, 1));
    return wf_struct(WF_VALUES(scale, shift));
}

START_TEST(scans_and_reductions_keep_the_order_of_structs) {
    int threads = block_sizes[_i];
    wf_kernel *k = new_kernel("ordered");
    wf_kernel_set_block(k, threads, 1, 1);
    wf_value out = wf_buffer(k, "out", wf_vector(WF_U32, 7), WF_WRITE);
    wf_value t = wf_cast(wf_thread_id(k), WF_U32), total;
    wf_value own = wf_struct(WF_VALUES(wf_add(wf_mul(t, 2), 3), t));
    wf_value first = wf_struct(WF_VALUES(wf_constant(k, WF_U32, 1), wf_constant(k, WF_U32, 5)));
    wf_value results[7] = {wf_block_scan(compose, own)};
    results[1] = wf_block_scan_exclusive(compose, own, first, &total);
    results[2] = total;
    results[3] = wf_block_reduce(compose, own);
    results[4] = wf_warp_scan(compose, own);
    results[5] = wf_warp_reduce(compose, own);
    results[6] = wf_group_reduce(compose, own, 4);
    for (int i = 0; i < 7; i++)
        results[i] = wf_extract(results[i], 1);
    wf_store(out, t, wf_construct(results, 7));
    wf_tensor shifts = device_tensor(WF_U32, WF_SHAPE(threads, 7), NULL);
    assert_ok(wf_launch(stream, k, threads, &shifts));
    uint32_t *result = read_back(&shifts);
    for (int i = 0; i < threads; i++) {
        int warp = i / device->warp_size * device->warp_size;
        const int from[] = {0, 0, 0, 0, warp, warp, i / 4 * 4};
        const int to[] = {i + 1,        i, threads, threads, i + 1, warp + device->warp_size,
                          i / 4 * 4 + 4};
        for (int which = 0; which < 7; which++) {
            uint32_t shift = which == 1 || which == 2 ? 5 : 0;
            for (uint32_t j = (uint32_t)from[which]; (int)j < to[which] && (int)j < threads; j++)
                shift = shift * (2 * j + 3) + j;
            ck_assert_uint_eq(result[7 * i + which], shift);
        }
    }
}

START_TEST(loops_can_be_left_early) {
    wf_kernel *k = new_kernel("collatz");
    wf_value out = wf_buffer(k, "out", WF_I32, WF_WRITE), i = wf_global_id(k);
    WF_IF(k, wf_eq(i, 0))
        wf_return(k);
    wf_var n = wf_var_of(wf_cast(i, WF_I32)), odd_steps = wf_var_new(k, WF_I32, 0);
    WF_FOR(k, step, 0, 50, 1) {
        WF_IF(k, wf_eq(wf_get(n), 1))
            wf_break(k);
        else WF_IF(k, wf_is_multiple_of(wf_get(n), 2)) {
            wf_set(n, wf_div(wf_get(n), 2));
            wf_continue(k);
        }
        wf_set(n, wf_add(wf_mul(wf_get(n), 3), 1));
        wf_set(odd_steps, wf_add(wf_get(odd_steps), 1));
    }
    WF_WHILE(k, wf_gt(wf_get(odd_steps), 9))
        wf_set(odd_steps, wf_sub(wf_get(odd_steps), 7));
    wf_store(out, i, wf_get(odd_steps));
    wf_tensor counts = counting(WF_I32, 300, -1);
    assert_ok(wf_launch(stream, k, 300, &counts));
    int *result = read_back(&counts);
    ck_assert_int_eq(result[0], -1);
    for (int start = 1; start < 300; start++) {
        int expected = 0;
        for (int value = start, step = 0; step < 50 && value != 1; step++) {
            expected += value % 2;
            value = value % 2 ? 3 * value + 1 : value / 2;
        }
        while (expected > 9)
            expected -= 7;
        ck_assert_int_eq(result[start], expected);
    }
}

START_TEST(marked_loops_give_the_same_sums) {
    wf_kernel *k = new_kernel("marked");
    wf_value x = wf_buffer(k, "x", WF_I32, WF_READ),
             doubled = wf_buffer(k, "doubled", WF_I32, WF_WRITE);
    wf_value out = wf_buffer(k, "out", WF_I32, WF_WRITE);
    wf_value start = wf_scalar(k, "start", WF_INDEX), end = wf_scalar(k, "end", WF_INDEX);
    wf_var hash = wf_var_new(k, WF_I32, 0);
    if (_i & 1)
        wf_vectorize(k, 0);
    if (_i & 2)
        wf_unroll(k, 3);
    WF_FOR(k, i, start, end, 1) {
        wf_store(doubled, i, wf_mul(wf_load(x, i), 2));
        wf_set(hash, wf_add(wf_mul(wf_get(hash), 3), wf_load(x, i)));
    }
    wf_store(out, 0, wf_get(hash));
    wf_tensor numbers = counting(WF_I32, 41, 1), total = device_tensor(WF_I32, WF_SHAPE(1), NULL);
    for (int from = 0; from < 6; from++) {
        for (int to = 0; to <= 41; to += 1 + to / 4) {
            wf_tensor twice = device_tensor(WF_I32, WF_SHAPE(41), NULL);
            assert_ok(wf_launch(stream, k, 1, &numbers, &twice, &total, from, to));
            int *stored = read_back(&twice);
            uint32_t expected = 0;
            for (int i = 0; i < 41; i++) {
                expected = i >= from && i < to ? expected * 3 + (uint32_t)i + 1 : expected;
                ck_assert_int_eq(stored[i], i >= from && i < to ? 2 * i + 2 : 0);
            }
            ck_assert_uint_eq(*(uint32_t *)read_back(&total), expected);
        }
    }
}

START_TEST(shared_memory_and_atomics_make_a_histogram) {
    wf_kernel *k = new_kernel("histogram");
    wf_value x = wf_buffer(k, "x", WF_U8, WF_READ),
             out = wf_buffer(k, "out", WF_U32, WF_READ_WRITE);
    wf_value bins = wf_dynamic_shared(k, "bins", WF_U32), t = wf_thread_id(k);
    wf_store(bins, t, 0);
    wf_barrier(k);
    WF_FOR(k, i, wf_global_id(k), wf_len(x), wf_global_size(k))
        wf_atomic_add(bins, wf_load(x, i), 1);
    wf_barrier(k);
    wf_atomic_add(out, t, wf_load(bins, t));
    uint8_t data[5000];
    uint32_t expected[256] = {0};
    for (int i = 0; i < 5000; i++)
        expected[data[i] = (uint8_t)random_below(1 + i % 256)]++;
    wf_tensor bytes = device_tensor(WF_U8, WF_SHAPE(5000), data),
              counts = device_tensor(WF_U32, WF_SHAPE(256), NULL);
    assert_ok(wf_launch(stream, k, 700, &bytes, &counts, 15000)); // beyond 48 KB
    ck_assert_mem_eq(read_back(&counts), expected, sizeof expected);
    assert_fails(wf_launch(stream, k, 700, &bytes, &counts, 1000000), WF_UNSUPPORTED,
                 "shared memory");
}

START_TEST(a_strided_buffer_walks_a_flipped_transpose_on_a_3d_grid) {
    wf_kernel *k = new_kernel("gather");
    wf_kernel_set_block(k, 4, 2, 2);
    wf_value x = wf_strided_buffer(k, "x", WF_I32, 3, WF_READ),
             out = wf_strided_buffer(k, "out", WF_I32, 3, WF_WRITE);
    wf_value at[] = {wf_global_id_on(k, 2), wf_global_id_on(k, 1), wf_global_id(k)};
    wf_store(out, wf_offset(out, at, 3), wf_load(x, wf_offset(x, at, 3)));
    wf_tensor source = counting(WF_I32, 105, 0),
              copied = device_tensor(WF_I32, WF_SHAPE(3, 5, 7), NULL);
    wf_tensor view = {(int *)source.data + 2, WF_I32, 3, {3, 5, 7}, {-1, 3, 15}, true, NULL};
    assert_ok(wf_launch_3d(stream, k, 7, 5, 3, &view, &copied));
    int *result = read_back(&copied);
    for (int i = 0; i < 105; i++)
        ck_assert_int_eq(result[i], 2 - i / 35 + 3 * (i / 7 % 5) + 15 * (i % 7));
}

START_TEST(bad_arguments_are_named) {
    wf_kernel *k = saxpy();
    wf_tensor x = counting(WF_F32, 4, 0), halves = counting(WF_F16, 4, 0), gaps = x;
    gaps.shape[0] = gaps.strides[0] = 2;
    gaps.strided = true;
    assert_fails(wf_launch(stream, k, 4, 1, &x), WF_INVALID,
                 "'saxpy': it takes 3 arguments, not 2");
    assert_fails(wf_launch(stream, k, 4, 1, &x, &halves), WF_INVALID, "y must hold f32, not f16");
    assert_fails(wf_launch(stream, k, 4, &x, &x, &x), WF_INVALID, "a must be a number");
    assert_fails(wf_launch(stream, k, 4, 1, 2, &x), WF_INVALID, "x must be a tensor");
    assert_fails(wf_launch(stream, k, 4, 1, &gaps, &x), WF_INVALID, "x must be contiguous");
    assert_fails(wf_launch(stream, k, -1, 1, &x, &x), WF_INVALID, "the size on axis 0 is -1");
    assert_fails(wf_launch(stream, k, 4, 1, wf_memory((char *)x.data + 1, 4), &x), WF_INVALID,
                 "aligned to 4 bytes");
}

void add_tests(TCase *tests) {
    int sizes = sizeof block_sizes / sizeof *block_sizes;
    tcase_add_test(tests, a_launch_covers_exactly_its_size);
    tcase_add_test(tests, buffers_may_be_misaligned_or_the_same);
    tcase_add_test(tests, kernels_that_start_early_keep_their_order);
    tcase_add_test(tests, a_bad_index_is_reported_and_harms_nothing);
    tcase_add_test(tests, a_failure_outlives_its_kernel);
    tcase_add_loop_test(tests, blocks_reduce_twice_in_a_row_and_in_loops, 0, sizes);
    tcase_add_loop_test(tests, scans_and_reductions_keep_the_order_of_structs, 0, sizes);
    tcase_add_test(tests, loops_can_be_left_early);
    tcase_add_loop_test(tests, marked_loops_give_the_same_sums, 0, 4);
    tcase_add_test(tests, shared_memory_and_atomics_make_a_histogram);
    tcase_add_test(tests, a_strided_buffer_walks_a_flipped_transpose_on_a_3d_grid);
    tcase_add_test(tests, bad_arguments_are_named);
}
