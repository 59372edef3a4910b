// wf_op_reduce: a user's reducers and functions, second results, overlap and errors.
#include "reductions.h"

#include <math.h>

// Of two axes: along ragged rows and down narrow columns, by one block and by many.
static const struct shape_case {
    int64_t shape[2];
    int axis;
} shapes[] = {{{3, 20003}, 1}, {{20003, 4}, 0}, {{1101, 5}, 1}, {{9, 130}, 0}};

// A reducer with a struct for its state, that uses positions: it gives the sum of position *
// element, and the sum of the elements plus their count.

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
    wf_value sum = wf_cast(wf_extract(state, 1), WF_I64);
    return wf_struct(WF_VALUES(wf_extract(state, 0), wf_add(sum, wf_cast(count, WF_I64))));
}

static long double moment_of(terms t) {
    long double sum = 0;
    for (int64_t i = 0; i < t.count; i++)
        sum += t.at[i] * (double)i;
    return sum;
}

static long double sum_and_count_of(terms t) {
    return reduction_named("sum")->reference(t) + (long double)t.count;
}

START_TEST(a_reducer_may_have_a_struct_positions_and_two_results) {
    static const wf_reducer moment = {"moment",     moment_start,  moment_step,
                                      moment_merge, moment_finish, WF_POSITIONAL};
    unsigned mask = 1U << shapes[_i].axis;
    wf_tensor x = whole_tensor(WF_F32, 2, shapes[_i].shape);
    wf_tensor out = output_for(&x, mask, WF_I64), second = output_for(&x, mask, WF_I32);
    assert_ok(wf_op_reduce(stream, &out, &x, WF_AXES(shapes[_i].axis),
                           &(wf_reduction){&moment, .second = &second}));
    assert_reduced(&(reduction){"moment", .reference = moment_of}, &out, &x, mask);
    assert_reduced(&(reduction){"second", .reference = sum_and_count_of}, &second, &x, mask);
}
END_TEST

START_TEST(extremes_come_with_their_indices) {
    bool is_max = _i % 3;
    const reduction *arg = reduction_named(is_max ? "argmax" : "argmin");
    unsigned mask = 1U << shapes[_i].axis;
    for (int nans = 0; nans < 2; nans++) {
        wf_tensor x = input_for(arg, WF_F16, 2, shapes[_i].shape, mask, nans);
        wf_tensor out = output_for(&x, mask, WF_F16), indices = output_for(&x, mask, WF_I64);
        if (_i % 2)
            assert_ok(wf_tensor_flip(&indices, &indices, 0));
        assert_ok((is_max ? wf_op_max_with_index : wf_op_min_with_index)(stream, &out, &indices, &x,
                                                                         WF_AXES(shapes[_i].axis)));
        assert_reduced(reduction_named(is_max ? "max" : "min"), &out, &x, mask);
        assert_reduced(arg, &indices, &x, mask);
    }
}
END_TEST

static wf_value squared_distance(const wf_value *elements, const wf_value *numbers) {
    wf_value distance = wf_sub(elements[0], numbers[0]);
    return wf_mul(distance, distance);
}

static wf_value scaled_and_moved(const wf_value *elements, const wf_value *numbers) {
    return wf_fma(elements[0], numbers[0], numbers[1]);
}

// `before` turns 0 into something else, so it must never see the padding of a ragged edge.
START_TEST(functions_run_once_before_and_once_after) {
    const struct shape_case *c = &shapes[_i];
    wf_tensor x = whole_tensor(WF_BF16, 2, c->shape), out = output_for(&x, 1U << c->axis, WF_F32);
    const double *numbers = numbers_of(&x);
    for (int centre = 1; centre < 3; centre++) {
        double *expected = host_memory((size_t)out.shape[0] * sizeof *expected);
        for (int64_t i = 0; i < wf_tensor_count(&x); i++)
            expected[c->axis ? i / c->shape[1] : i % c->shape[1]] +=
                pow(numbers[i] - centre, 2) / 2;
        for (int64_t i = 0; i < out.shape[0]; i++)
            expected[i] += 7 * centre;
        wf_reduction how = {wf_reducer_named("sum"), .before = {squared_distance, {centre}},
                            .after = {scaled_and_moved, {0.5, 7 * centre}}};
        assert_ok(wf_op_reduce(stream, &out, &x, WF_AXES(c->axis), &how));
        assert_numbers(&out, expected, 0);
    }
}
END_TEST

START_TEST(the_built_in_reducers_have_names) {
    for (int i = 0; i < REDUCTION_COUNT; i++) {
        const wf_reducer *reducer = wf_reducer_named(reductions[i].name);
        ck_assert_msg(reducer, "%s", reductions[i].name);
        ck_assert_str_eq(reducer->name, reductions[i].name);
    }
    ck_assert_ptr_null(wf_reducer_named("median"));
}
END_TEST

START_TEST(input_is_read_before_outputs_within_it) {
    wf_tensor x = whole_tensor(WF_I32, WF_SHAPE(900, 4));
    wf_tensor before = tensor_of(WF_I32, WF_SHAPE(900, 4), numbers_of(&x));
    wf_tensor out = view_of(&x, 2700, WF_SHAPE(900), NULL);
    wf_tensor indices = _i ? view_of(&x, 1000, WF_SHAPE(900), NULL) : output_for(&x, 2, WF_I32);
    if (_i == 2)
        out = output_for(&x, 2, WF_I32);
    assert_ok(wf_op_max_with_index(stream, &out, &indices, &x, WF_AXES(1)));
    assert_reduced(reduction_named("max"), &out, &before, 2);
    assert_reduced(reduction_named("argmax"), &indices, &before, 2);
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
    assert_fails(wf_op_max_with_index(stream, &out, &out, &x, WF_AXES(1)), WF_INVALID,
                 "same place");
    assert_fails(wf_op_max_with_index(stream, &out, NULL, &x, WF_AXES(1)), WF_INVALID,
                 "only one output");
    assert_numbers(&out, NUMBERS(7, 8), 0);
}
END_TEST

static wf_value changing_step(wf_value state, wf_value element, wf_value position) {
    (void)state, (void)position;
    return wf_cast(element, WF_I8);
}

START_TEST(a_faulty_reduction_is_refused) {
    static wf_reducer stepless, changing;
    const wf_reducer *sum = wf_reducer_named("sum");
    stepless = changing = *sum;
    stepless.step = NULL;
    changing.step = changing_step;
    wf_tensor x = whole_tensor(WF_F32, WF_SHAPE(2, 3)), other = whole_tensor(WF_I64, WF_SHAPE(2));
    wf_tensor out = tensor_of(WF_F32, WF_SHAPE(2), NUMBERS(7, 8));
    const wf_reduction *faulty[] = {NULL, &(wf_reduction){0}, &(wf_reduction){.reducer = &stepless},
                                    &(wf_reduction){.reducer = &changing},
                                    &(wf_reduction){sum, .second = &other}};
    for (int i = 0; i < LENGTH(faulty); i++)
        ck_assert_msg(wf_op_reduce(stream, &out, &x, WF_AXES(1), faulty[i]) != WF_OK, "case %d", i);
    ck_assert_int_eq(wf_op_max_with_index(stream, &out, &x, &x, WF_AXES(1)), WF_INVALID);
    assert_numbers(&out, NUMBERS(7, 8), 0);
}
END_TEST

void add_tests(TCase *tests) {
    add_some_cases(tests, a_reducer_may_have_a_struct_positions_and_two_results, LENGTH(shapes), 1);
    add_some_cases(tests, extremes_come_with_their_indices, LENGTH(shapes), 1);
    add_some_cases(tests, functions_run_once_before_and_once_after, LENGTH(shapes), 1);
    tcase_add_test(tests, the_built_in_reducers_have_names);
    add_some_cases(tests, input_is_read_before_outputs_within_it, 3, 1);
    tcase_add_test(tests, errors_name_the_argument_and_leave_the_output);
    tcase_add_test(tests, a_faulty_reduction_is_refused);
}
