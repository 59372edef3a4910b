// wf_op_sum, and the engine of reductions under it.
#include "samples.h"

#include <math.h>

// `mask` has a bit for each axis to sum over.
static double *reference_sum(const wf_tensor *x, unsigned mask, int64_t results) {
    const double *numbers = numbers_of(x);
    double *sums = host_memory((size_t)results * sizeof *sums);
    for (int64_t i = 0, count = wf_tensor_count(x); i < count; i++) {
        int64_t result = 0, stride = count;
        for (int axis = 0; axis < x->rank; axis++) {
            stride /= x->shape[axis];
            if (!(mask >> axis & 1))
                result = result * x->shape[axis] + i / stride % x->shape[axis];
        }
        sums[result] += numbers[i];
    }
    return sums;
}

static wf_tensor checked_sum(const wf_tensor *x, unsigned mask, wf_type type, double tolerance) {
    int axes[WF_MAX_RANK], axis_count = 0, rank = 0;
    int64_t shape[WF_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        if (mask >> axis & 1)
            axes[axis_count++] = axis;
        else
            shape[rank++] = x->shape[axis];
    wf_tensor out = whole_tensor(type, rank, shape);
    assert_ok(wf_op_sum(stream, &out, x, axes, axis_count));
    assert_numbers(&out, reference_sum(x, mask, wf_tensor_count(&out)), tolerance);
    return out;
}

static const struct shape_case {
    int64_t shape[3];
    unsigned mask;
} shapes[] = {
    {{1, 1, 1}, 7},       // nothing to add
    {{5, 4, 3}, 0},       // no axes
    {{1, 700, 3}, 4},     // a thread for each row
    {{1, 130, 77}, 4},    // ragged rows, with a part of a warp for each
    {{1, 9, 1024}, 4},    // a warp or so
    {{1, 3, 8200}, 4},    // a block
    {{1, 1, 140000}, 4},  // many blocks
    {{1, 2, 70001}, 4},   // many blocks for each ragged row
    {{1, 5, 1000}, 2},    // a thread for each vector of columns
    {{1, 70, 264}, 2},    // a team for each
    {{1, 1100, 72}, 2},   // many blocks
    {{1, 9000, 6}, 2},    // tall and narrow
    {{7, 50, 33}, 2},     // the middle axis
    {{40, 5, 64}, 5},     // axes that do not merge
    {{1, 300000, 2}, 4},  // more blocks than tickets
    {{1, 2000, 1032}, 2}, // many parts of many tiles
};

START_TEST(every_strategy_is_exact_on_whole_numbers) {
    const struct shape_case *c = &shapes[_i / 2];
    if (too_big(3, c->shape))
        return;
    wf_tensor x = whole_tensor(_i % 2 ? WF_BF16 : WF_F32, 3, c->shape);
    checked_sum(&x, c->mask, x.type, 0);
}
END_TEST

START_TEST(bits_repeat_wherever_the_input_lies) {
    int64_t count = on_interpreter() ? 40000 : 1000000;
    wf_tensor x = real_tensor(WF_F32, WF_SHAPE(count));
    wf_tensor room = device_tensor(WF_F32, WF_SHAPE(count + 1), NULL);
    wf_tensor moved = view_of(&room, 1, WF_SHAPE(count), NULL);
    assert_ok(wf_copy(stream, moved.data, x.data, (size_t)count * sizeof(float)));
    wf_tensor first = checked_sum(&x, 1, WF_F32, 0.01);
    for (int run = 0; run < 4; run++) {
        wf_tensor again = checked_sum(run % 2 ? &x : &moved, 1, WF_F32, 0.01);
        assert_numbers(&again, numbers_of(&first), 0);
    }
}
END_TEST

static const wf_type type_pairs[][2] = {
    {WF_F16, WF_F32}, {WF_F32, WF_F64},  {WF_F64, WF_F64},    {WF_I8, WF_I64},
    {WF_U8, WF_U64},  {WF_BOOL, WF_I64}, {WF_F8E4M3, WF_F32}, {WF_I32, WF_F32},
};

START_TEST(input_and_output_have_any_types) {
    wf_tensor x = whole_tensor(type_pairs[_i][0], WF_SHAPE(20, 208));
    checked_sum(&x, _i % 2 ? 1 : 2, type_pairs[_i][1], 0);
}
END_TEST

static const struct strides_case {
    int64_t first, strides[3];
} strides[] = {
    {0, {1, 6, 30}},         // transposed
    {1199, {-200, -40, -1}}, // reversed
    {1000, {-200, 40, 1}},   // vectors below the origin
    {3, {0, 1, 0}},          // broadcast
    {1, {1, 1, 1}},          // sliding windows
};

START_TEST(input_has_any_strides) {
    wf_tensor base = whole_tensor(WF_F32, WF_SHAPE(1200));
    wf_tensor x = view_of(&base, strides[_i].first, WF_SHAPE(6, 5, 40), strides[_i].strides);
    for (unsigned mask = 1; mask < 8; mask += 3)
        checked_sum(&x, mask, WF_F32, 0);
}
END_TEST

START_TEST(output_may_keep_axes_and_have_strides) {
    wf_tensor base = tensor_of(WF_F32, WF_SHAPE(12), NUMBERS(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
    wf_tensor x = view_of(&base, 0, WF_SHAPE(3, 1, 4), (int64_t[]){4, 1, 1});
    wf_tensor room = device_tensor(WF_F32, WF_SHAPE(5), NULL);
    wf_tensor out = view_of(&room, 4, WF_SHAPE(3, 1, 1), (int64_t[]){-2, 77, 0});
    assert_ok(wf_op_sum(stream, &out, &x, WF_AXES(-1)));
    assert_numbers(&room, NUMBERS(38, 0, 22, 0, 6), 0);
}
END_TEST

START_TEST(input_is_read_before_an_output_within_it) {
    wf_tensor x = whole_tensor(WF_F32, WF_SHAPE(900, 4));
    wf_tensor out = view_of(&x, 2700, WF_SHAPE(900), NULL);
    const double *expected = reference_sum(&x, 2, 900);
    assert_ok(wf_op_sum(stream, &out, &x, WF_AXES(1)));
    assert_numbers(&out, expected, 0);
}
END_TEST

START_TEST(long_sums_lose_no_ones) {
    int64_t count = on_interpreter() ? 1 << 12 : 1 << 25;
    wf_tensor one = tensor_of(WF_F32, WF_SHAPE(1), NUMBERS(1));
    wf_tensor ones = view_of(&one, 0, WF_SHAPE(count), (int64_t[]){0});
    wf_tensor out = device_tensor(WF_F32, 0, NULL, NULL);
    assert_ok(wf_op_sum(stream, &out, &ones, WF_AXES(0)));
    assert_numbers(&out, NUMBERS((double)count), 0);
}
END_TEST

START_TEST(subnormals_and_wide_integers_survive) {
    wf_tensor tiny = tensor_of(WF_F32, WF_SHAPE(3), NUMBERS(0x1p-149, 0x1p-148, 0x1p-140));
    checked_sum(&tiny, 1, WF_F32, 0);
    wf_tensor large = tensor_of(WF_I32, WF_SHAPE(3), NUMBERS(INT32_MAX, INT32_MAX, 5));
    checked_sum(&large, 1, WF_I64, 0);
}
END_TEST

START_TEST(an_empty_axis_sums_to_positive_zero) {
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(3, 0), NULL);
    wf_tensor out = checked_sum(&x, 2, WF_F32, 0);
    ck_assert(!signbit(numbers_of(&out)[0]));
    checked_sum(&x, 1, WF_F32, 0);
}
END_TEST

START_TEST(errors_name_the_argument_and_leave_the_output) {
    wf_tensor x = whole_tensor(WF_F32, WF_SHAPE(2, 3));
    wf_tensor out = tensor_of(WF_F32, WF_SHAPE(2), NUMBERS(7, 8));
    wf_tensor folded = view_of(&out, 0, WF_SHAPE(2), (int64_t[]){0});
    assert_fails(wf_op_sum(stream, &out, &x, WF_AXES(2)), WF_INVALID, "axes: x has rank 2");
    assert_fails(wf_op_sum(stream, &out, &x, WF_AXES(1, -1)), WF_INVALID, "axis 1 twice");
    assert_fails(wf_op_sum(stream, &out, &x, NULL, 1), WF_INVALID, "axes");
    assert_fails(wf_op_sum(stream, &out, &x, WF_AXES(0)), WF_INVALID, "out has extent 2");
    assert_fails(wf_op_sum(stream, &out, &x, WF_AXES(0, 1)), WF_INVALID, "out has rank 1");
    assert_fails(wf_op_sum(stream, &folded, &x, WF_AXES(1)), WF_INVALID, "out is written");
    assert_fails(wf_op_sum(stream, &out, NULL, WF_AXES(1)), WF_INVALID, "x");
    assert_numbers(&out, NUMBERS(7, 8), 0);
}
END_TEST

// A reducer with a struct for its state, that uses positions: the sum of position * element, less
// the sum of the elements.

static wf_value moment_start(wf_kernel *k, wf_type type) {
    return wf_struct(WF_VALUES(wf_zero(k, WF_I64), wf_zero(k, type)));
}

static wf_value moment_merge(wf_value a, wf_value b) {
    return wf_struct(WF_VALUES(wf_add(wf_extract(a, 0), wf_extract(b, 0)),
                               wf_add(wf_extract(a, 1), wf_extract(b, 1))));
}

static wf_value moment_step(wf_value state, wf_value element, wf_value position) {
    wf_value moment = wf_mul(wf_cast(element, WF_I64), wf_cast(position, WF_I64));
    return moment_merge(state, wf_struct(WF_VALUES(moment, element)));
}

static wf_value moment_finish(wf_value state, wf_value count) {
    (void)count;
    return wf_sub(wf_extract(state, 0), wf_cast(wf_extract(state, 1), WF_I64));
}

START_TEST(a_reducer_may_have_a_struct_and_use_positions) {
    static const wf_reducer moment = {"moment",     moment_start,  moment_step,
                                      moment_merge, moment_finish, WF_POSITIONAL};
    enum { LONG = 40003 };
    int axis = _i;
    int64_t others = 4 - axis, shape[2] = {others, others};
    shape[axis] = LONG;
    wf_tensor x = whole_tensor(WF_F32, 2, shape), out = whole_tensor(WF_I64, WF_SHAPE(others));
    const double *numbers = numbers_of(&x);
    double expected[4] = {0};
    for (int64_t i = 0; i < others * LONG; i++) {
        int64_t place[2] = {i / shape[1], i % shape[1]};
        expected[place[1 - axis]] += numbers[i] * (double)(place[axis] - 1);
    }
    assert_ok(wf_op_reduce(stream, &out, &x, WF_AXES(axis), &(wf_reduction){.reducer = &moment}));
    assert_numbers(&out, expected, 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_strategy_is_exact_on_whole_numbers, 0, 2 * LENGTH(shapes));
    tcase_add_test(tests, bits_repeat_wherever_the_input_lies);
    tcase_add_loop_test(tests, input_and_output_have_any_types, 0, LENGTH(type_pairs));
    tcase_add_loop_test(tests, input_has_any_strides, 0, LENGTH(strides));
    tcase_add_test(tests, output_may_keep_axes_and_have_strides);
    tcase_add_test(tests, input_is_read_before_an_output_within_it);
    tcase_add_test(tests, long_sums_lose_no_ones);
    tcase_add_test(tests, subnormals_and_wide_integers_survive);
    tcase_add_test(tests, an_empty_axis_sums_to_positive_zero);
    tcase_add_test(tests, errors_name_the_argument_and_leave_the_output);
    tcase_add_loop_test(tests, a_reducer_may_have_a_struct_and_use_positions, 0, 2);
}
