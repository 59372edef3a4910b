// wf_op_gather, wf_op_gather_nd, and the strategies that select shares with them.
#include "indexing.h"
#include "mirrored.h"
#include "runtime/ops/indexed/reads.h"

#include <string.h>

typedef struct reading {
    wf_tensor x, indices, out;
    double *expected;
} reading;

static const char bad_index[] = "index 4294967297 is out of range";

// The second index is bad. The first `sorted` of the others rise, and the rest are random. An x of
// odd extent is misaligned.
static reading new_reading(sizes s, wf_type type, bool per_element, int64_t sorted) {
    int64_t total = s.outer * s.count * s.inner, count = per_element ? total : s.count;
    double *indices = host_memory((size_t)count * sizeof *indices);
    for (int64_t i = 0; i < count; i++)
        indices[i] =
            (double)(i < sorted ? i * s.extent / count : random_below(2 * s.extent) - s.extent);
    indices[1] = 0x1p32 + 1;

    reading r = {.expected = host_memory((size_t)total * sizeof *r.expected)};
    wf_tensor memory = real_tensor(type, WF_SHAPE(s.outer * s.extent * s.inner + 1));
    r.x = view_of(&memory, s.extent % 2, WF_SHAPE(s.outer, s.extent, s.inner), NULL);
    r.out = whole_tensor(type, WF_SHAPE(s.outer, s.count, s.inner));
    r.indices = per_element ? tensor_of(WF_I64, 3, r.out.shape, indices)
                            : tensor_of(WF_I64, WF_SHAPE(count), indices);
    const double *table = numbers_of(&r.x);
    for (int64_t i = 0; i < total; i++) {
        int64_t index = (int64_t)indices[per_element ? i : i / s.inner % s.count];
        int64_t row = i / s.inner / s.count * s.extent + (index + s.extent) % s.extent;
        r.expected[i] = index < s.extent ? table[row * s.inner + i % s.inner] : 0;
    }
    return r;
}

static void assert_read(const reading *r) {
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, bad_index);
    assert_numbers(&r->out, r->expected, 0);
}

static read_problem selection_of(const reading *r) {
    return read_describe_select(indexed_describe(stream, "select", &r->x, 1, &r->indices, &r->out));
}

static const struct {
    sizes sizes;
    wf_type type;
} lines[] = {
    {{135, 21, 40, 1}, WF_BF16}, {{401, 7, 9, 1}, WF_F32},       {{269, 5, 6, 3}, WF_F16},
    {{133, 10, 3, 2}, WF_F64},   {{133, 9001, 1200, 1}, WF_F32}, {{2, 30, 1100, 1}, WF_F32},
};

START_TEST(lines_of_any_length_are_read) {
    sizes s = lines[_i / 2].sizes;
    if (on_interpreter() && s.extent > 1000)
        return;
    reading r = new_reading(s, lines[_i / 2].type, _i % 2, 0);
    assert_ok((_i % 2 ? wf_op_gather : wf_op_select)(stream, &r.out, &r.x, 1, &r.indices));
    assert_read(&r);
}
END_TEST

// The planner takes the next five strategies only for sizes that are too slow to test.
START_TEST(tiles_copy_rows_of_odd_widths) {
    static const sizes cases[] = {{1, 90, 700, 3}, {3, 40, 70, 50}, {2, 5, 21, 255}};
    reading r = new_reading(cases[_i], WF_F16, false, 0);
    read_problem problem = selection_of(&r);
    assert_ok(read_by_tiles(&problem));
    assert_read(&r);
}
END_TEST

START_TEST(bundles_take_any_number_of_lines) {
    static const sizes cases[] = {{3, 91, 700, 1}, {37, 40, 513, 1}, {9, 300, 70, 1}};
    reading r = new_reading(cases[_i], (wf_type[]){WF_F32, WF_BF16, WF_F64}[_i], false, 0);
    read_problem problem = selection_of(&r);
    assert_ok(read_by_bundles(&problem));
    assert_read(&r);
}
END_TEST

START_TEST(buckets_keep_the_order_of_the_indices) {
    static const sizes cases[] = {{1, 1000, 12200, 3}, {1, 3968, 8192, 1}, {1, 64, 4100, 4}};
    reading r = new_reading(cases[_i], WF_F32, false, _i == 0 ? 4096 : 0);
    read_problem problem = selection_of(&r);
    assert_ok(read_by_buckets(&problem, 6));
    assert_read(&r);
}
END_TEST

START_TEST(slabs_cover_every_column) {
    reading r = new_reading((sizes){2, 41, 30, 19 + _i * 5}, WF_BF16, true, 0);
    read_problem problem = {indexed_describe(stream, "gather", &r.x, 1, &r.indices, &r.out),
                            .unit = WF_U16};
    assert_ok(read_by_slabs(&problem, 8));
    assert_read(&r);
}
END_TEST

START_TEST(bands_copy_each_row_once) {
    static const sizes cases[] = {{1, 1000, 700, 8}, {2, 91, 300, 24}, {1, 3, 257, 300}};
    reading r = new_reading(cases[_i], WF_F32, false, _i == 0 ? 256 : 0);
    read_problem problem = selection_of(&r);
    assert_ok(read_by_bands(&problem, (int[]){20, 7, 128}[_i]));
    assert_read(&r);
}
END_TEST

static const struct {
    const char *last_kernel;
    sizes sizes;
} plans[] = {
    {"read_by_lines", {401, 7, 9, 1}},
    {"read_by_bundles", {100, 70000, 900000, 1}},
    {"read_by_tiles", {1, 100000, 100000, 25}},
    {"unsort_tiles", {1, 20000000, 20000000, 3}},
    {"read_by_bands", {1, 50000, 100000, 512}},
    {"select", {1, 20000000, 1000, 3}},
    {"select", {1, 70, 50, 750000}},
};

START_TEST(sizes_reach_their_strategies) {
    kernel_names names = kernels_of(plans[_i].sizes, WF_F32, NULL);
    ck_assert_str_eq(names.last, plans[_i].last_kernel);
}
END_TEST

// A copy of this table would take four terabytes.
START_TEST(a_strided_table_is_not_copied_for_a_few_indices) {
    wf_tensor row = tensor_of(WF_F32, WF_SHAPE(2), NUMBERS(10, 20));
    wf_tensor x = view_of(&row, 1, WF_SHAPE(1L << 39, 2), (int64_t[]){0, -1});
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(2), NUMBERS(0x1p38, -1));
    wf_tensor out = whole_tensor(WF_F32, WF_SHAPE(2, 2));
    assert_ok(wf_op_select(stream, &out, &x, 0, &indices));
    assert_numbers(&out, NUMBERS(20, 10, 20, 10), 0);
}
END_TEST

// The indices lie backwards in memory, and the output may be shorter than x on any axis.
START_TEST(gather_takes_any_views) {
    for (int trial = 0; trial < random_cases(20); trial++) {
        int rank = 1 + (int)random_below(4), axis = (int)random_below(rank);
        wf_tensor shape = random_shape(rank, 300);
        shape.shape[axis] += shape.shape[axis] == 0;
        wf_type type = trial % 2 ? WF_U8 : WF_F64;
        mirrored x = random_view(type, shape, VIEW_ANY);
        for (int each = 0; each < rank; each++)
            shape.shape[each] = each == axis
                                    ? 1 + random_below(5)
                                    : shape.shape[each] - random_below(2) * (shape.shape[each] > 1);
        mirrored out = random_view(type, shape, VIEW_WRITABLE);

        int64_t count = wf_tensor_count(&out.view), coordinate[WF_MAX_RANK];
        double *numbers = host_memory((size_t)(count + 1) * sizeof *numbers);
        for (int64_t i = 0; i < count; i++) {
            find_coordinate(&out.view, i, coordinate);
            char *target = mirror_at(&out, rank, coordinate);
            coordinate[axis] = random_below(x.view.shape[axis]);
            numbers[count - 1 - i] = (double)(coordinate[axis] - i % 2 * x.view.shape[axis]);
            memcpy(target, mirror_at(&x, rank, coordinate), wf_type_size(type));
        }
        wf_tensor indices = tensor_of(WF_I16, rank, shape.shape, numbers);
        for (int each = 0; each < rank; each++)
            assert_ok(wf_tensor_flip(&indices, &indices, each));
        assert_ok(wf_op_gather(stream, &out.view, &x.view, axis - rank, &indices));
        assert_mirrored(&out, &x);
    }
}
END_TEST

START_TEST(gather_reads_x_before_it_overwrites_it) {
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(1, 2, 3, 4));
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(2, 2), NUMBERS(1, 1, 0, 1));
    assert_ok(wf_op_gather(stream, &x, &x, 0, &indices));
    assert_numbers(&x, NUMBERS(3, 4, 1, 4), 0);
}
END_TEST

static wf_tensor counting(void) {
    return tensor_of(WF_F32, WF_SHAPE(2, 3, 2), NUMBERS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
}

START_TEST(tuples_name_elements_or_slices) {
    wf_tensor x = counting(), out = whole_tensor(WF_F32, WF_SHAPE(2, 2));
    wf_tensor pairs = tensor_of(WF_I64, WF_SHAPE(2, 2), NUMBERS(1, -1, 0, 1));
    assert_ok(wf_op_gather_nd(stream, &out, &x, &pairs, 0));
    assert_numbers(&out, NUMBERS(11, 12, 3, 4), 0);
    pairs = tensor_of(WF_I64, WF_SHAPE(2, 2, 2), NUMBERS(2, 0, 0, 1, -3, 0, 1, -1));
    assert_ok(wf_op_gather_nd(stream, &out, &x, &pairs, 1));
    assert_numbers(&out, NUMBERS(5, 2, 7, 10), 0);
}
END_TEST

START_TEST(a_bad_column_never_lands_in_the_next_row) {
    wf_tensor x = counting(), out = whole_tensor(WF_F32, WF_SHAPE(2, 2));
    wf_tensor pairs = tensor_of(WF_I64, WF_SHAPE(2, 2), NUMBERS(0, 3, 1, 0));
    assert_ok(wf_op_gather_nd(stream, &out, &x, &pairs, 0));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED,
                 "gather_nd: index 3 is out of range for extent 3");
    assert_numbers(&out, NUMBERS(0, 0, 7, 8), 0);
}
END_TEST

START_TEST(an_empty_axis_has_no_good_index) {
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(0, 2), NULL);
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(2, 1), NUMBERS(0, 0));
    wf_tensor out = whole_tensor(WF_F32, WF_SHAPE(2, 1 + _i));
    assert_ok(_i ? wf_op_gather_nd(stream, &out, &x, &indices, 0)
                 : wf_op_gather(stream, &out, &x, 0, &indices));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "index 0 is out of range for extent 0");
    assert_numbers(&out, NUMBERS(0, 0, 0, 0), 0);
}
END_TEST

START_TEST(errors_name_the_argument_and_leave_the_output) {
    wf_tensor x = counting(), out = tensor_of(WF_F32, WF_SHAPE(1, 1, 2), NUMBERS(7, 8));
    wf_tensor wide = device_tensor(WF_I32, WF_SHAPE(1, 1, 4), NULL);
    wf_tensor pair = view_of(&wide, 0, WF_SHAPE(1, 2), NULL);
    assert_fails(wf_op_gather(stream, &out, &x, 3, &wide), WF_INVALID, "axis: x has rank 3");
    assert_fails(wf_op_gather(stream, &out, &x, 0, &x), WF_INVALID, "indices has type f32");
    assert_fails(wf_op_gather(stream, &wide, &x, 2, &wide), WF_INVALID, "out has type i32");
    assert_fails(wf_op_gather(stream, &out, &x, 0, &pair), WF_INVALID, "indices has rank 2");
    assert_fails(wf_op_gather(stream, &out, &x, 0, &wide), WF_INVALID, "indices has extent 4");
    assert_fails(wf_op_gather(stream, &out, &x, 2, &wide), WF_INVALID, "out has extent 2");
    assert_fails(wf_op_gather_nd(stream, &out, &x, &wide, 0), WF_INVALID, "tuples of 4");
    assert_fails(wf_op_gather_nd(stream, &out, &x, &pair, 2), WF_INVALID, "2 batch axes");
    assert_fails(wf_op_gather_nd(stream, &out, &x, &pair, 1), WF_INVALID, "indices has extent 1");
    assert_fails(wf_op_gather_nd(stream, &out, &x, &pair, 0), WF_INVALID, "out has rank 3");
    assert_numbers(&out, NUMBERS(7, 8), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, lines_of_any_length_are_read, 0, 2 * LENGTH(lines));
    tcase_add_loop_test(tests, tiles_copy_rows_of_odd_widths, 0, 3);
    tcase_add_loop_test(tests, bundles_take_any_number_of_lines, 0, 3);
    tcase_add_loop_test(tests, buckets_keep_the_order_of_the_indices, 0, 3);
    tcase_add_loop_test(tests, slabs_cover_every_column, 0, 2);
    tcase_add_loop_test(tests, bands_copy_each_row_once, 0, 3);
    tcase_add_loop_test(tests, sizes_reach_their_strategies, 0, LENGTH(plans));
    tcase_add_test(tests, a_strided_table_is_not_copied_for_a_few_indices);
    tcase_add_test(tests, gather_takes_any_views);
    tcase_add_test(tests, gather_reads_x_before_it_overwrites_it);
    tcase_add_test(tests, tuples_name_elements_or_slices);
    tcase_add_test(tests, a_bad_column_never_lands_in_the_next_row);
    tcase_add_loop_test(tests, an_empty_axis_has_no_good_index, 0, 2);
    tcase_add_test(tests, errors_name_the_argument_and_leave_the_output);
}
