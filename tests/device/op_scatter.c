// wf_op_scatter and wf_op_scatter_nd.
#include "samples.h"

#include <math.h>
#include <stdio.h>

// Associative, but it does not commute and has no identity among the numbers of these tests.
static wf_value first_odd(wf_value earlier, wf_value later) {
    return wf_select(wf_ne(wf_rem(earlier, 2), 0), earlier, later);
}

static double combined(const wf_update *how, double old, double value) {
    if (how->combine)
        return fmod(old, 2) != 0 ? old : value;
    switch (how->kind) {
    case WF_UPDATE_REPLACE: return value;
    case WF_UPDATE_ADD: return old + value;
    case WF_UPDATE_MULTIPLY: return old * value;
    case WF_UPDATE_MINIMUM: return fmin(old, value);
    case WF_UPDATE_MAXIMUM: return fmax(old, value);
    default: return (double)((int64_t)old | (int64_t)value);
    }
}

static const wf_update add = {.kind = WF_UPDATE_ADD}, replace = {.kind = WF_UPDATE_REPLACE};

// x is [outer, extent, inner], indexed along its middle axis.
typedef struct sizes {
    int64_t outer, extent, count, inner;
} sizes;

typedef struct operands {
    wf_tensor x, indices, values;
} operands;

// Half are from a few rows, so that lanes of one warp often meet, and half are negative.
static double *draw_indices(sizes s) {
    double *indices = host_memory((size_t)(s.outer * s.count * s.inner) * sizeof *indices);
    for (int64_t i = 0; i < s.outer * s.count * s.inner; i++) {
        int64_t row = random_below(s.extent) / (i / 256 % 2 ? 1 : s.extent / 4);
        indices[i] = (double)(row - random_below(2) * s.extent);
    }
    return indices;
}

static operands whole_operands(sizes s, wf_type type, const double *indices) {
    operands o = {.x = whole_tensor(type, WF_SHAPE(s.outer, s.extent, s.inner))};
    o.indices = tensor_of(WF_I64, WF_SHAPE(s.outer, s.count, s.inner), indices);
    o.values = whole_tensor(type, WF_SHAPE(s.outer, s.count, s.inner));
    return o;
}

static void check_scatter(const operands *o, const wf_update *how, double tolerance,
                          const char *failure) {
    const double *named = numbers_of(&o->indices), *values = numbers_of(&o->values);
    double *expected = numbers_of(&o->x);
    int64_t extent = o->x.shape[1], count = o->values.shape[1], inner = o->values.shape[2];
    for (int64_t i = 0, end = wf_tensor_count(&o->values); i < end; i++) {
        int64_t row = (int64_t)named[i] + (named[i] < 0 ? extent : 0);
        if (row < 0 || row >= extent)
            continue;
        double *slot = &expected[(i / inner / count * extent + row) * o->x.shape[2] + i % inner];
        *slot = combined(how, *slot, values[i]);
    }
    assert_ok(wf_op_scatter(stream, &o->x, -2, &o->indices, &o->values, how));
    if (failure)
        assert_fails(wf_wait(stream), WF_KERNEL_FAILED, failure);
    assert_numbers(&o->x, expected, tolerance);
}

// The first kernel that each case needs on an H100.
static const struct {
    const char *kernel;
    wf_type type;
    sizes sizes;
} cases[] = {
    {"update_by_bins", WF_F64, {2, 70, 600, 3}},
    {"update_by_bins",
     WF_F64,
     {1, 256, 4500, 2}}, // in parts, if the kind of update has an identity
    {"scatter_offsets", WF_F32, {2, 9000, 300, 2}},
    {"update_by_tallies", WF_F32, {2, 70, 600, 3}},
    {"deal_into_buckets", WF_F32, {1, 30000, 17000, 2}},
};

static const char *first_kernel(const operands *o) {
    kernel_names names;
    wf_stream *rehearsal = rehearse(&names);
    assert_ok(wf_op_scatter(rehearsal, &o->x, 1, &o->indices, &o->values, &add));
    wf_stream_free(rehearsal);
    return names.first;
}

START_TEST(each_strategy_adds_and_repeats_its_bits) {
    sizes s = cases[_i].sizes;
    wf_type type = cases[_i].type;
    operands o = whole_operands(s, type, draw_indices(s));
    ck_assert_str_eq(first_kernel(&o), cases[_i].kernel);
    o.values = real_tensor(type, WF_SHAPE(s.outer, s.count, s.inner));
    const double *first = NULL;
    for (int run = 0; run < repeat_count(); run++) {
        o.x = device_tensor(type, WF_SHAPE(s.outer, s.extent, s.inner), NULL);
        check_scatter(&o, &add, 1e-3, NULL);
        first = first ? first : numbers_of(&o.x);
        assert_numbers(&o.x, first, 0);
    }
}
END_TEST

// These bins take long batches, and more shared memory than a GPU's block has without asking.
START_TEST(many_updates_get_big_bins) {
    sizes s = {2, 13000, 13000 * (int64_t)device->cores, 1};
    if (on_interpreter() || device->shared_bytes < 2 * sizeof(float) * (size_t)s.extent)
        return;
    operands o = whole_operands(s, WF_F32, draw_indices(s));
    check_scatter(&o, &(wf_update){.kind = WF_UPDATE_MINIMUM}, 0, NULL);
}
END_TEST

static const struct {
    wf_update how;
    wf_type type, values_type;
    int case_number;
} kinds[] = {
    {{.kind = WF_UPDATE_REPLACE}, WF_BF16, WF_F32, 0},
    {{.kind = WF_UPDATE_REPLACE}, WF_BOOL, WF_BOOL, 0},
    {{.kind = WF_UPDATE_REPLACE}, WF_F32, WF_F32, 1},
    {{.kind = WF_UPDATE_ADD}, WF_BF16, WF_BF16, 1},
    {{.kind = WF_UPDATE_MULTIPLY}, WF_F64, WF_I8, 1},
    {{.kind = WF_UPDATE_MINIMUM}, WF_I16, WF_I16, 1},
    {{.kind = WF_UPDATE_MAXIMUM}, WF_F32, WF_F32, 2},
    {{.kind = WF_UPDATE_OR}, WF_I32, WF_I32, 1},
    {{.combine = first_odd}, WF_I32, WF_I32, 0},
};

START_TEST(updates_of_every_kind_apply_in_order) {
    sizes s = cases[kinds[_i].case_number].sizes;
    operands o = whole_operands(s, kinds[_i].type, draw_indices(s));
    int64_t count = wf_tensor_count(&o.values);
    double *values = host_memory((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) // products of these are exact
        values[i] = NUMBERS(-1, 1, 1, 2)[random_below(4)];
    for (int64_t i = 0; kinds[_i].how.kind != WF_UPDATE_MULTIPLY && i < count; i++)
        values[i] = (double)(kinds[_i].type == WF_BOOL ? random_below(2) : random_below(200) - 100);
    o.values = tensor_of(kinds[_i].values_type, WF_SHAPE(s.outer, s.count, s.inner), values);
    check_scatter(&o, &kinds[_i].how, 0, NULL);
}
END_TEST

START_TEST(bad_indices_are_reported_and_land_in_no_other_line) {
    sizes s = cases[_i].sizes;
    double *indices = draw_indices(s);
    const double bad[] = {0x1p32 + 1, (double)-s.extent - 1, (double)s.extent};
    for (int64_t i = 1; i < s.outer * s.count * s.inner; i += 5)
        indices[i] = bad[_i % 3];
    operands o = whole_operands(s, cases[_i].type, indices);
    char failure[100];
    snprintf(failure, sizeof failure, "scatter: index %.0f is out of range for extent %d",
             bad[_i % 3], (int)s.extent);
    check_scatter(&o, &add, 0, failure);
}
END_TEST

START_TEST(an_element_that_no_index_names_keeps_its_sign) {
    sizes s = cases[_i].sizes;
    operands o = whole_operands(s, WF_F32, draw_indices(s));
    o.indices = device_tensor(WF_I64, WF_SHAPE(s.outer, s.count, s.inner), NULL);
    int64_t last = wf_tensor_count(&o.x) - 1;
    double *numbers = numbers_of(&o.x);
    numbers[last] = -0.0;
    o.x = tensor_of(WF_F32, WF_SHAPE(s.outer, s.extent, s.inner), numbers);
    check_scatter(&o, &add, 0, NULL);
    ck_assert(signbit(numbers_of(&o.x)[last]));
}
END_TEST

START_TEST(empty_axes_change_nothing) {
    operands o = whole_operands((sizes){2, 3, 0, 1}, WF_F32, NUMBERS(0));
    check_scatter(&o, &add, 0, NULL);
    o = whole_operands((sizes){2, 0, 1, 1}, WF_F32, NUMBERS(0, 0));
    check_scatter(&o, &add, 0, "scatter: index 0 is out of range for extent 0");
}
END_TEST

START_TEST(indices_may_reach_only_a_corner_of_x) {
    sizes s = {2, 8, 5, 3};
    operands o = whole_operands(s, WF_F32, draw_indices(s));
    o.x = whole_tensor(WF_F32, WF_SHAPE(3, s.extent, 5));
    check_scatter(&o, &add, 0, NULL);
}
END_TEST

START_TEST(values_may_be_x_itself) {
    sizes s = {2, 300, 300, 2};
    operands o = whole_operands(s, WF_F32, draw_indices(s));
    o.values = o.x;
    check_scatter(&o, &add, 0, NULL);
}
END_TEST

START_TEST(repeated_indices_update_whole_rows) {
    sizes s = {2, 8, 5, 16};
    operands o = whole_operands(s, WF_F32, draw_indices(s));
    o.indices = view_of(&o.indices, 9, WF_SHAPE(s.outer, s.count, s.inner), (int64_t[]){0, 1, 0});
    ck_assert_str_eq(first_kernel(&o), "update_by_search");
    check_scatter(&o, &add, 0, NULL);
}
END_TEST

START_TEST(tuples_name_slices_and_the_last_replace_wins) {
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(2, 2, 2), NULL);
    wf_tensor indices = tensor_of(WF_I8, WF_SHAPE(2, 2, 2), NUMBERS(1, 0, 0, -1, -1, 0, 0, 0));
    wf_tensor values = tensor_of(WF_I32, WF_SHAPE(2, 2, 2), NUMBERS(1, 2, 3, 4, 5, 6, 7, 8));
    assert_ok(wf_op_scatter_nd(stream, &x, &indices, &values, &replace));
    assert_numbers(&x, NUMBERS(7, 8, 3, 4, 5, 6, 0, 0), 0);
}
END_TEST

// The first x fits in bins, and the second is sorted for.
START_TEST(many_tuples_add_up_and_a_bad_column_stays_out_of_the_next_row) {
    enum { COUNT = 900, COLUMNS = 30 };
    int64_t rows = _i ? 400 : 5;
    wf_tensor x = whole_tensor(WF_F32, WF_SHAPE(rows, COLUMNS));
    wf_tensor values = whole_tensor(WF_F32, WF_SHAPE(COUNT));
    double tuples[COUNT][2], *expected = numbers_of(&x), *added = numbers_of(&values);
    for (int i = 0; i < COUNT; i++) {
        int64_t row = random_below(rows), column = random_below(COLUMNS + 1);
        tuples[i][0] = (double)row;
        tuples[i][1] = (double)column;
        if (column < COLUMNS)
            expected[row * COLUMNS + column] += added[i];
    }
    wf_tensor indices = tensor_of(WF_I32, WF_SHAPE(COUNT, 2), (const double *)tuples);
    assert_ok(wf_op_scatter_nd(stream, &x, &indices, &values, &add));
    assert_fails(wf_wait(stream), WF_KERNEL_FAILED,
                 "scatter_nd: index 30 is out of range for extent 30");
    assert_numbers(&x, expected, 0);
}
END_TEST

START_TEST(errors_name_the_argument_and_leave_x) {
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(1, 2), NUMBERS(1, 2));
    wf_tensor tall = tensor_of(WF_I32, WF_SHAPE(2, 1), NUMBERS(0, 0));
    wf_tensor flat = view_of(&tall, 0, WF_SHAPE(2), NULL);
    assert_fails(wf_op_scatter(stream, &x, 2, &tall, &tall, &add), WF_INVALID, "axis: x has rank");
    assert_fails(wf_op_scatter(stream, &x, 0, &x, &x, &add), WF_INVALID, "indices has type f32");
    assert_fails(wf_op_scatter(stream, &x, 0, &flat, &flat, &add), WF_INVALID,
                 "indices has rank 1, but needs 2");
    assert_fails(wf_op_scatter(stream, &x, 1, &tall, &tall, &add), WF_INVALID,
                 "indices has extent 2 on axis 0");
    assert_fails(wf_op_scatter(stream, &x, 0, &tall, &x, &add), WF_INVALID, "values has extent 1");
    assert_fails(wf_op_scatter(stream, &x, 0, &tall, &tall, NULL), WF_INVALID, "how is NULL");
    assert_fails(wf_op_scatter_nd(stream, &x, &tall, &x, &add), WF_INVALID, "values has extent 1");
    assert_numbers(&x, NUMBERS(1, 2), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_strategy_adds_and_repeats_its_bits, 0, LENGTH(cases));
    tcase_add_test(tests, many_updates_get_big_bins);
    tcase_add_loop_test(tests, updates_of_every_kind_apply_in_order, 0, LENGTH(kinds));
    tcase_add_loop_test(tests, bad_indices_are_reported_and_land_in_no_other_line, 0,
                        LENGTH(cases));
    tcase_add_loop_test(tests, an_element_that_no_index_names_keeps_its_sign, 0, LENGTH(cases));
    tcase_add_test(tests, empty_axes_change_nothing);
    tcase_add_test(tests, indices_may_reach_only_a_corner_of_x);
    tcase_add_test(tests, values_may_be_x_itself);
    tcase_add_test(tests, repeated_indices_update_whole_rows);
    tcase_add_test(tests, tuples_name_slices_and_the_last_replace_wins);
    tcase_add_loop_test(tests, many_tuples_add_up_and_a_bad_column_stays_out_of_the_next_row, 0, 2);
    tcase_add_test(tests, errors_name_the_argument_and_leave_x);
}
