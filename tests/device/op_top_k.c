// wf_op_top_k, against a sort of each line.
#include "mirrored.h"

#include <math.h>
#include <stdlib.h>

typedef struct entry {
    double value, rank, position;
} entry;

static int by_rank(const void *first, const void *second) {
    const entry *a = first, *b = second;
    return a->rank < b->rank || (a->rank == b->rank && a->position < b->position) ? -1 : 1;
}

// x has no infinities, so one can stand for NaN.
static void check_top_k(const wf_tensor *values, const wf_tensor *indices, const wf_tensor *x,
                        int axis, bool largest) {
    int64_t k = values->shape[axis], length = x->shape[axis], count = wf_tensor_count(values);
    int64_t stride = 1;
    for (int inner = axis + 1; inner < x->rank; inner++)
        stride *= x->shape[inner];
    const double *numbers = numbers_of(x);
    double *best = numbers_of(values), *positions = numbers_of(values);
    entry *line = host_memory((size_t)length * sizeof *line);
    for (int64_t first = 0; first < count; first++) {
        if (first / stride % k > 0)
            continue;
        for (int64_t i = 0; i < length; i++) {
            double value = numbers[(first / stride / k * length + i) * stride + first % stride];
            line[i] =
                (entry){value, (isnan(value) ? INFINITY : value) * (largest ? -1 : 1), (double)i};
        }
        qsort(line, (size_t)length, sizeof *line, by_rank);
        for (int64_t i = 0; i < k; i++) {
            best[first + i * stride] = line[i].value;
            positions[first + i * stride] = line[i].position;
        }
    }
    assert_ok(wf_op_top_k(stream, values, indices, x, axis, k, largest));
    assert_numbers(values, best, 0);
    assert_numbers(indices, positions, 0);
}

static void check_rows(const wf_tensor *x, int64_t k, bool largest) {
    wf_tensor values = whole_tensor(x->type, WF_SHAPE(x->shape[0], k));
    wf_tensor indices = whole_tensor(WF_I64, WF_SHAPE(x->shape[0], k));
    check_top_k(&values, &indices, x, 1, largest);
}

static const struct {
    int64_t shape[2], k;
} cases[] = {
    {{3, 1}, 1},         // no choice
    {{20, 37}, 37},      // a sort of short rows
    {{301, 3}, 2},       // a thread picks
    {{70, 130}, 8},      // a team does
    {{5, 500}, 3},       // a whole warp, or one that sifts and trims several times
    {{5, 600}, 40},      // it sifts on a GPU too
    {{1, 1700}, 20},     // merges
    {{2, 1030}, 600},    // parts that are only sorted, the last one short
    {{1, 130001}, 512},  // the greatest k that is sifted
    {{1, 300001}, 1},    // several merges
    {{2, 70001}, 9000},  // runs that grow and are then cut
    {{1, 70001}, 70001}, // a sort of a long row
    {{300, 3000}, 8},    // many rows
};

// Whole numbers are mostly ties.
START_TEST(every_strategy_agrees_with_a_sort) {
    const int64_t *shape = cases[_i / 2].shape;
    if (on_interpreter() && shape[0] * shape[1] > 2500) // sorts are slow there
        return;
    wf_tensor x = (_i % 2 ? whole_tensor : real_tensor)(WF_F32, 2, shape);
    check_rows(&x, cases[_i / 2].k, _i % 4 < 2);
}
END_TEST

START_TEST(every_element_of_a_rising_row_passes) {
    double numbers[1500];
    for (int i = 0; i < LENGTH(numbers); i++)
        numbers[i] = i - 700;
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(1, LENGTH(numbers)), numbers);
    check_rows(&x, 70, true);
}
END_TEST

static const wf_type types[] = {WF_BOOL,   WF_I8,  WF_U16,  WF_I32, WF_U32, WF_I64,
                                WF_F8E5M2, WF_F16, WF_BF16, WF_F64, WF_U64};

START_TEST(every_type_keeps_its_order) {
    wf_tensor x = whole_tensor(types[_i], WF_SHAPE(2, 150));
    check_rows(&x, 100, _i % 2);
}
END_TEST

START_TEST(nan_is_highest_and_zeros_are_equal) {
    wf_tensor x = tensor_of(_i ? WF_F64 : WF_F32, WF_SHAPE(8),
                            NUMBERS(-0.0, NAN, INFINITY, 0, -NAN, -INFINITY, -0.0, 1e-40));
    wf_tensor indices = whole_tensor(WF_I64, WF_SHAPE(8));
    assert_ok(wf_op_top_k(stream, NULL, &indices, &x, -1, 8, true));
    assert_numbers(&indices, NUMBERS(1, 4, 2, 7, 0, 3, 6, 5), 0);
    assert_ok(wf_op_top_k(stream, NULL, &indices, &x, -1, 8, false));
    assert_numbers(&indices, NUMBERS(5, 0, 3, 6, 7, 2, 1, 4), 0);
}
END_TEST

START_TEST(values_may_replace_the_input) {
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(4), NUMBERS(3, 1, 4, 2));
    assert_ok(wf_op_top_k(stream, &x, NULL, &x, 0, 4, false));
    assert_numbers(&x, NUMBERS(1, 2, 3, 4), 0);
}
END_TEST

START_TEST(views_have_any_strides) {
    for (int trial = random_cases(6); trial > 0; trial--) {
        wf_tensor shape = random_shape(1 + (int)random_below(4), on_interpreter() ? 300 : 20000);
        mirrored x = random_view(WF_F32, shape, VIEW_ANY);
        int axis = (int)random_below(shape.rank);
        shape.shape[axis] = random_below(shape.shape[axis] + 1);
        mirrored values = random_view(WF_F32, shape, VIEW_WRITABLE);
        mirrored indices = random_view(WF_I32, shape, VIEW_WRITABLE);
        check_top_k(&values.view, &indices.view, &x.view, axis, trial % 2);
    }
}
END_TEST

START_TEST(mistakes_are_named) {
    wf_tensor x = whole_tensor(WF_I8, WF_SHAPE(129)), bytes = whole_tensor(WF_I8, WF_SHAPE(2));
    wf_tensor floats = whole_tensor(WF_F32, WF_SHAPE(2));
    assert_fails(wf_op_top_k(stream, &bytes, NULL, &x, 0, 130, true), WF_INVALID, "k is 130");
    assert_fails(wf_op_top_k(stream, &bytes, NULL, &x, 0, 3, true), WF_INVALID,
                 "values has extent");
    assert_fails(wf_op_top_k(stream, &floats, NULL, &x, 0, 2, true), WF_INVALID, "values has type");
    assert_fails(wf_op_top_k(stream, NULL, &floats, &x, 0, 2, true), WF_INVALID, "not f32");
    assert_fails(wf_op_top_k(stream, NULL, &bytes, &x, 0, 2, true), WF_INVALID, "extent 129");
    assert_fails(wf_op_top_k(stream, NULL, NULL, &x, 0, 2, true), WF_INVALID, "both NULL");
    x.shape[0] = 128;
    assert_fails(wf_op_top_k(stream, &bytes, &bytes, &x, 0, 2, true), WF_INVALID, "overlap");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_strategy_agrees_with_a_sort, 0, 2 * LENGTH(cases));
    tcase_add_test(tests, every_element_of_a_rising_row_passes);
    tcase_add_loop_test(tests, every_type_keeps_its_order, 0, LENGTH(types));
    tcase_add_loop_test(tests, nan_is_highest_and_zeros_are_equal, 0, 2);
    tcase_add_test(tests, values_may_replace_the_input);
    tcase_add_test(tests, views_have_any_strides);
    tcase_add_test(tests, mistakes_are_named);
}
