// Cumulative sums, products, minima and maxima, and the engine of scans under them.
#include "mirrored.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double add(double a, double b) {
    return a + b;
}

static double multiply(double a, double b) {
    return a * b;
}

static double lower(double a, double b) {
    return isnan(a) || a < b ? a : b;
}

static double higher(double a, double b) {
    return isnan(a) || a > b ? a : b;
}

static const struct scan {
    wf_status (*run)(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis);
    double (*combine)(double a, double b);
} scans[] = {
    {wf_op_cumsum, add}, {wf_op_cummax, higher}, {wf_op_cummin, lower}, {wf_op_cumprod, multiply}};

static void check_scan(const struct scan *scan, const wf_tensor *out, const wf_tensor *x, int axis,
                       double tolerance) {
    double *expected = numbers_of(x);
    int64_t stride = 1;
    for (int inner = axis + 1; inner < x->rank; inner++)
        stride *= x->shape[inner];
    for (int64_t i = 0, count = wf_tensor_count(x); i < count; i++)
        if (i / stride % x->shape[axis] > 0)
            expected[i] = scan->combine(expected[i - stride], expected[i]);
    assert_ok(scan->run(stream, out, x, axis));
    assert_numbers(out, expected, tolerance);
}

// Shuffles are slow to compile for a CPU that acts as a GPU, so it takes fewer kinds of kernel.
static bool spares_kernels(void) {
    return device->is_gpu && strncmp(device->name, "cpu", 3) == 0 && !getenv("WEFT_TEST_FULL");
}

// Each is scanned along its middle axis.
static const int64_t shapes[][3] = {
    {1, 3, 1},       // less than a vector
    {50, 1, 1},      // nothing to add
    {3001, 3, 1},    // several rows in a vector
    {130, 77, 1},    // several in a tile
    {3, 8201, 1},    // several tiles
    {1, 36001, 1},   // parts
    {2, 70001, 1},   // parts of rows that start in the middle of a vector
    {1, 2500000, 1}, // more parts than a block has threads
    {9, 3, 200},     // a warp for each strip
    {300, 7, 3},     // and for several segments
    {1, 300, 72},    // a block for each
    {2, 150, 33},    // odd columns
    {1, 6000, 3},    // tall and narrow, in parts
    {2, 1300, 136},  // parts of several strips
};

START_TEST(every_strategy_is_exact_on_whole_numbers) {
    const int64_t *shape = shapes[_i / 2];
    if (too_big(3, shape) || (spares_kernels() && (_i % 2 || _i == 0)))
        return;
    wf_tensor x = whole_tensor(_i % 2 ? WF_BF16 : WF_F32, 3, shape);
    wf_tensor out = whole_tensor(x.type, 3, shape);
    check_scan(scans, &out, &x, 1, 0);
}
END_TEST

START_TEST(bits_repeat_wherever_the_input_lies) {
    int64_t count = on_interpreter() ? 34000 : 300000;
    wf_tensor room = real_tensor(WF_F32, WF_SHAPE(count + 1));
    wf_tensor moved = view_of(&room, 1, WF_SHAPE(count), NULL);
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(count), NULL);
    wf_tensor first = device_tensor(WF_F32, WF_SHAPE(count), NULL);
    assert_ok(wf_op_copy(stream, &x, &moved));
    check_scan(scans, &first, &moved, 0, 0.01);
    assert_ok(wf_op_cumsum(stream, &x, &x, -1));
    assert_numbers(&x, numbers_of(&first), 0);
}
END_TEST

START_TEST(a_nan_stays_to_the_end_of_its_row_only) {
    if (spares_kernels() && _i > 1)
        return;
    enum { ROWS = 4, COLUMNS = 301 };
    double numbers[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        numbers[i] = i % 100 ? 1 - 2 * (double)random_below(2) : (double)random_below(4) + 1;
    numbers[COLUMNS + 37] = numbers[3 * COLUMNS - 1] = NAN;
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(ROWS, COLUMNS), numbers);
    wf_tensor out = whole_tensor(WF_F32, WF_SHAPE(ROWS, COLUMNS));
    check_scan(&scans[_i], &out, &x, 1, 0);
}
END_TEST

static const wf_type type_pairs[][2] = {
    {WF_F16, WF_F32}, {WF_F32, WF_F64},  {WF_I8, WF_I64},
    {WF_U8, WF_U8},   {WF_BOOL, WF_I64}, {WF_F8E4M3, WF_F32},
};

START_TEST(input_and_output_have_any_types) {
    if (spares_kernels() && _i > 1)
        return;
    wf_tensor x = whole_tensor(type_pairs[_i][0], WF_SHAPE(20, 44));
    wf_tensor out = whole_tensor(type_pairs[_i][1], WF_SHAPE(20, 44));
    check_scan(&scans[x.type == WF_U8], &out, &x, _i % 2, 0);
}
END_TEST

START_TEST(views_have_any_strides) {
    for (int trial = random_cases(spares_kernels() ? 1 : 6); trial > 0; trial--) {
        wf_tensor shape = random_shape(1 + (int)random_below(4), on_interpreter() ? 500 : 50000);
        mirrored x = random_view(WF_I32, shape, VIEW_ANY);
        mirrored out = random_view(WF_I32, shape, trial % 2 ? VIEW_DENSE : VIEW_WRITABLE);
        check_scan(scans, &out.view, &x.view, (int)random_below(shape.rank), 0);
    }
}
END_TEST

// The sum of each element times its position, plus the last position and the count.
static wf_value moment_start(wf_kernel *k, wf_type type) {
    return wf_struct(WF_VALUES(wf_zero(k, type), wf_zero(k, WF_INDEX)));
}

static wf_value moment_merge(wf_value a, wf_value b) {
    return wf_struct(WF_VALUES(wf_add(wf_extract(a, 0), wf_extract(b, 0)),
                               wf_max(wf_extract(a, 1), wf_extract(b, 1))));
}

static wf_value moment_step(wf_value state, wf_value element, wf_value position) {
    wf_value term = wf_mul(element, wf_cast(position, wf_type_of(element)));
    return moment_merge(state, wf_struct(WF_VALUES(term, position)));
}

static wf_value moment_finish(wf_value state, wf_value count) {
    return wf_add(wf_extract(state, 0), wf_cast(wf_add(wf_extract(state, 1), count), WF_I64));
}

START_TEST(a_reducer_of_ones_own_gets_positions_and_counts) {
    static const wf_reducer moment = {"moment",     moment_start,  moment_step,
                                      moment_merge, moment_finish, WF_POSITIONAL};
    if (spares_kernels())
        return;
    int64_t columns = _i + 1, length = _i ? 9001 : 33001;
    wf_tensor x = whole_tensor(WF_I32, WF_SHAPE(length, columns));
    wf_tensor out = whole_tensor(WF_I64, WF_SHAPE(length, columns));
    double *expected = numbers_of(&x), sums[2] = {0};
    for (int64_t row = 0; row < length; row++)
        for (int64_t column = 0; column < columns; column++) {
            sums[column] += expected[row * columns + column] * (double)row;
            expected[row * columns + column] = sums[column] + (double)(2 * row + 1);
        }
    assert_ok(wf_op_scan(stream, &out, &x, 0, &moment));
    assert_numbers(&out, expected, 0);
}
END_TEST

START_TEST(mistakes_are_named) {
    wf_tensor x = whole_tensor(WF_F32, WF_SHAPE(2, 3)), out = whole_tensor(WF_F32, WF_SHAPE(2, 4));
    assert_fails(wf_op_cumsum(stream, &out, &x, 1), WF_INVALID, "out has extent 4 on axis 1");
    assert_fails(wf_op_cumsum(stream, &x, &x, 2), WF_INVALID, "no axis 2");
    assert_fails(wf_op_scan(stream, &x, &x, 0, NULL), WF_INVALID, "reducer");
    x.shape[1] = 0;
    assert_ok(wf_op_cummax(stream, &x, &x, 1));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_strategy_is_exact_on_whole_numbers, 0, 2 * LENGTH(shapes));
    tcase_add_test(tests, bits_repeat_wherever_the_input_lies);
    tcase_add_loop_test(tests, a_nan_stays_to_the_end_of_its_row_only, 0, LENGTH(scans));
    tcase_add_loop_test(tests, input_and_output_have_any_types, 0, LENGTH(type_pairs));
    tcase_add_test(tests, views_have_any_strides);
    tcase_add_loop_test(tests, a_reducer_of_ones_own_gets_positions_and_counts, 0, 2);
    tcase_add_test(tests, mistakes_are_named);
}
