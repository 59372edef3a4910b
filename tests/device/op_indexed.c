// What wf_op_select and wf_op_select_assign take and refuse, whatever their strategy.
#include "indexing.h"

static const sizes selections[] = {
    {1, 3, 1, 1},    {1, 50, 300, 64}, {1, 100, 1500, 3},      {3, 40, 70, 50},
    {33, 90, 77, 1}, {1, 4, 3, 5000},  {1, 40000, 80001, 120}, // by bands
};

START_TEST(select_copies_rows_of_any_width) {
    sizes s = selections[_i / 2];
    if (too_much(s) || (s.extent > 1000 && (_i % 2 || !wf_stream_handle(stream))))
        return;
    operands o = whole_operands(s, _i % 2 ? WF_BF16 : WF_F32, WF_I64, draw_indices(UNIFORM, s));
    check_select(&o.rows, &o.x, &o.indices, NULL);
}
END_TEST

START_TEST(a_grouping_serves_many_updates) {
    sizes s = {1, 200, 600, 8};
    operands o = whole_operands(s, WF_F32, WF_I64, draw_indices(SKEWED, s));
    wf_grouping *grouping, *refused;
    assert_ok(wf_grouping_new(stream, &o.indices, s.extent, &grouping));
    wf_update how = {.combine = unless_one, .grouping = grouping};
    check_update(indexed_update_by_runs, &o, &how, NULL);
    how = (wf_update){WF_UPDATE_ADD, .grouping = grouping};
    check_update(NULL, &o, &how, NULL);

    o.x.shape[1]--;
    assert_fails(wf_op_select_assign(stream, &o.x, 1, &o.indices, &o.rows, &how), WF_INVALID,
                 "grouping has 600 indices for extent 200, but needs 600 for extent 199");
    wf_grouping_free(stream, grouping);
    assert_fails(wf_grouping_new(stream, &o.x, 5, &refused), WF_INVALID, "indices has type f32");
    assert_fails(wf_grouping_new(stream, &o.indices, -1, &refused), WF_INVALID, "extent is -1");
    assert_ok(wf_grouping_new(stream, &o.indices, 1, &grouping));
    assert_wait("grouping_new: index");
    wf_grouping_free(stream, grouping);
}
END_TEST

START_TEST(no_indices_change_nothing) {
    operands o = whole_operands((sizes){2, 3, 0, 4}, WF_F32, WF_I64, NUMBERS(0));
    check_add(NULL, &o.x, &o.indices, &o.rows, 0, NULL);
    check_select(&o.rows, &o.x, &o.indices, NULL);
}
END_TEST

static const wf_type type_pairs[][2] = {
    {WF_F16, WF_I8}, {WF_F64, WF_U8}, {WF_I32, WF_I16}, {WF_U8, WF_U32}, {WF_I64, WF_U64},
};

START_TEST(values_and_indices_have_any_types) {
    sizes s = {1, 100, _i % 2 ? 200 : 20, 16};
    operands o = whole_operands(s, type_pairs[_i][0], type_pairs[_i][1], draw_indices(SORTED, s));
    check_add(NULL, &o.x, &o.indices, &o.rows, 0, NULL);
    check_select(&o.rows, &o.x, &o.indices, NULL);
}
END_TEST

START_TEST(a_huge_unsigned_index_is_not_negative) {
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(3), NUMBERS(10, 20, 30));
    wf_tensor indices = device_tensor(WF_U64, WF_SHAPE(1), (uint64_t[]){UINT64_MAX});
    wf_tensor out = tensor_of(WF_F32, WF_SHAPE(1), NUMBERS(5));
    assert_ok(wf_op_select(stream, &out, &x, 0, &indices));
    assert_wait("index 18446744073709551615");
    assert_numbers(&out, NUMBERS(0), 0);
}
END_TEST

START_TEST(tensors_need_only_the_alignment_of_an_element) {
    sizes s = {1, 30, 200, 8};
    wf_tensor base = whole_tensor(WF_BF16, WF_SHAPE(2000));
    wf_tensor x = view_of(&base, 1, WF_SHAPE(1, s.extent, s.inner), NULL);
    wf_tensor rows = view_of(&base, 303, WF_SHAPE(1, s.count, s.inner), NULL);
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(s.count), draw_indices(UNIFORM, s));
    check_add(NULL, &x, &indices, &rows, 0, NULL);
    check_select(&rows, &x, &indices, NULL);
}
END_TEST

static wf_value wide_sum(wf_value earlier, wf_value later) {
    return wf_add(wf_cast(earlier, WF_F64), wf_cast(later, WF_F64));
}

START_TEST(indices_have_any_rank_and_a_combine_any_type) {
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(3, 2), NUMBERS(1, 2, 3, 4, 5, 6));
    wf_tensor stored = tensor_of(WF_I32, WF_SHAPE(2, 2), NUMBERS(2, 0, -1, 1));
    wf_tensor ids = view_of(&stored, 0, WF_SHAPE(2, 2), (int64_t[]){1, 2});
    wf_tensor one = view_of(&stored, 3, 0, stored.shape, NULL);
    wf_tensor rows = whole_tensor(WF_F32, WF_SHAPE(2, 2, 2)),
              column = whole_tensor(WF_F32, WF_SHAPE(3));
    assert_ok(wf_op_select(stream, &column, &x, 1, &one));
    assert_numbers(&column, NUMBERS(2, 4, 6), 0);
    assert_ok(wf_op_select(stream, &rows, &x, 0, &ids));
    assert_numbers(&rows, NUMBERS(5, 6, 5, 6, 1, 2, 3, 4), 0);
    assert_ok(wf_op_select_assign(stream, &x, 0, &ids, &rows, &(wf_update){.combine = wide_sum}));
    assert_numbers(&x, NUMBERS(2, 4, 6, 8, 15, 18), 0);
}
END_TEST

START_TEST(tensors_have_any_strides) {
    wf_tensor base = whole_tensor(WF_F32, WF_SHAPE(200));
    wf_tensor x = view_of(&base, 0, WF_SHAPE(2, 5, 3), (int64_t[]){1, 2, 11});
    wf_tensor rows = view_of(&base, 199, WF_SHAPE(2, 3, 3), (int64_t[]){-40, -1, -5});
    wf_tensor all = tensor_of(WF_I64, WF_SHAPE(5), NUMBERS(4, 99, -1, 99, 2));
    wf_tensor indices = view_of(&all, 0, WF_SHAPE(3), (int64_t[]){2});
    check_add(NULL, &x, &indices, &rows, 0, NULL);
    check_select(&rows, &x, &indices, NULL);
}
END_TEST

START_TEST(inputs_are_read_before_an_output_that_overlaps_them) {
    sizes s = {1, 600, 600, 4};
    operands o = whole_operands(s, WF_F32, WF_I64, draw_indices(UNIFORM, s));
    check_add(NULL, &o.x, &o.indices, &o.x, 0, NULL);
    check_select(&o.x, &o.x, &o.indices, NULL);
}
END_TEST

// Only the ends of the table are ever touched.
START_TEST(a_table_may_need_64_bit_addresses) {
    int64_t extent = ((int64_t)1 << 31) + 1;
    wf_tensor x;
    assert_ok(wf_tensor_new(stream, WF_U8, WF_SHAPE(extent), &x));
    wf_tensor ends = view_of(&x, 0, WF_SHAPE(2), (int64_t[]){extent - 1});
    assert_ok(wf_memset(stream, x.data, 1, 1));
    assert_ok(wf_memset(stream, (char *)x.data + extent - 1, 2, 1));
    double numbers[200], ones[200];
    for (int i = 0; i < LENGTH(ones); i++) {
        numbers[i] = i % 4 ? -1 : 0;
        ones[i] = 1;
    }
    wf_tensor indices = tensor_of(WF_I32, WF_SHAPE(200), numbers);
    wf_tensor values = tensor_of(WF_U8, WF_SHAPE(200), ones);
    wf_tensor out = device_tensor(WF_U8, WF_SHAPE(2), NULL);
    wf_tensor total = device_tensor(WF_U64, 0, NULL, NULL);
    assert_ok(wf_op_select_add(stream, &x, 0, &indices, &values));
    indices.shape[0] = 2;
    assert_ok(wf_op_select(stream, &out, &x, 0, &indices));
    assert_ok(wf_op_sum(stream, &total, &ends, WF_AXES(0)));
    wf_tensor_free(stream, &x);
    assert_numbers(&out, NUMBERS(51, 152), 0);
    assert_numbers(&total, NUMBERS(203), 0);
}
END_TEST

START_TEST(errors_name_the_argument_and_leave_the_output) {
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(3), NUMBERS(1, 2, 3));
    wf_tensor rows = tensor_of(WF_F32, WF_SHAPE(2), NUMBERS(7, 8));
    wf_tensor indices = tensor_of(WF_I32, WF_SHAPE(2), NUMBERS(0, 1));
    wf_tensor matrix = view_of(&indices, 0, WF_SHAPE(1, 2), NULL);
    wf_tensor folded = view_of(&x, 0, WF_SHAPE(3), (int64_t[]){0});
    assert_fails(wf_op_select(stream, &rows, &x, 1, &indices), WF_INVALID, "axis: x has rank 1");
    assert_fails(wf_op_select(stream, &rows, &x, 0, &rows), WF_INVALID, "indices has type f32");
    assert_fails(wf_op_select(stream, &rows, &x, 0, &matrix), WF_INVALID, "out has rank 1");
    assert_fails(wf_op_select(stream, &x, &x, 0, &indices), WF_INVALID, "out has extent 3");
    assert_fails(wf_op_select_add(stream, &x, 0, &indices, &x), WF_INVALID, "values has extent 3");
    assert_fails(wf_op_select_add(stream, &folded, 0, &indices, &rows), WF_INVALID, "x is written");
    assert_fails(wf_op_select_add(stream, &x, 0, NULL, &rows), WF_INVALID, "indices");
    assert_fails(wf_op_select_assign(stream, &x, 0, &indices, &rows, NULL), WF_INVALID, "how");
    assert_fails(
        wf_op_select_assign(stream, &x, 0, &indices, &rows, &(wf_update){.kind = WF_UPDATE_OR}),
        WF_INVALID, "x has type f32, but WF_UPDATE_OR needs");
    assert_numbers(&x, NUMBERS(1, 2, 3), 0);
    assert_numbers(&rows, NUMBERS(7, 8), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, select_copies_rows_of_any_width, 0, 2 * LENGTH(selections));
    tcase_add_test(tests, a_grouping_serves_many_updates);
    tcase_add_test(tests, no_indices_change_nothing);
    tcase_add_test(tests, indices_have_any_rank_and_a_combine_any_type);
    tcase_add_loop_test(tests, values_and_indices_have_any_types, 0, LENGTH(type_pairs));
    tcase_add_test(tests, a_huge_unsigned_index_is_not_negative);
    tcase_add_test(tests, tensors_need_only_the_alignment_of_an_element);
    tcase_add_test(tests, tensors_have_any_strides);
    tcase_add_test(tests, inputs_are_read_before_an_output_that_overlaps_them);
    tcase_add_test(tests, a_table_may_need_64_bit_addresses);
    tcase_add_test(tests, errors_name_the_argument_and_leave_the_output);
}
