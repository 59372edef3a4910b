// Softmax and the norms, against a reference in long double.
#include "mirrored.h"

#include <math.h>

typedef enum formula { SOFTMAX, LOG_SOFTMAX, LAYER_NORM, RMS_NORM, FORMULAS } formula;

static const double EPSILON = 1e-5;

typedef struct request {
    formula formula;
    int axis;
    const wf_tensor *weight, *bias;
} request;

static wf_status run(request r, const wf_tensor *out, const wf_tensor *x) {
    if (r.formula < LAYER_NORM)
        return (r.formula == SOFTMAX ? wf_op_softmax : wf_op_log_softmax)(stream, out, x, r.axis);
    return (r.formula == LAYER_NORM ? wf_op_layer_norm : wf_op_rms_norm)(stream, out, x, r.axis,
                                                                         r.weight, r.bias, EPSILON);
}

static void normalize_row(formula f, double *row, int64_t length, int64_t step) {
    long double center = f < LAYER_NORM ? -(long double)INFINITY : 0, sum = 0;
    for (int64_t i = 0; f != RMS_NORM && i < length; i++)
        center = f == LAYER_NORM ? center + row[i * step] : fmaxl(center, row[i * step]);
    if (f == LAYER_NORM)
        center /= length;
    for (int64_t i = 0; i < length; i++) {
        long double deviation = row[i * step] - center;
        sum += f < LAYER_NORM ? expl(deviation) : deviation * deviation;
    }
    long double divisor = f < LAYER_NORM ? logl(sum) : sqrtl(sum / length + EPSILON);
    for (int64_t i = 0; i < length; i++) {
        long double deviation = row[i * step] - center;
        row[i * step] = (double)(f == SOFTMAX       ? expl(deviation - divisor)
                                 : f == LOG_SOFTMAX ? deviation - divisor
                                                    : deviation / divisor);
    }
}

static double *reference(request r, const wf_tensor *x) {
    int64_t count = wf_tensor_count(x), length = x->shape[r.axis], inner = 1;
    for (int axis = r.axis + 1; axis < x->rank; axis++)
        *(r.formula < LAYER_NORM ? &inner : &length) *= x->shape[axis];
    double *numbers = numbers_of(x);
    for (int64_t row = 0; row * length < count; row++)
        normalize_row(r.formula, numbers + row / inner * inner * length + row % inner, length,
                      inner);
    const double *weight = r.weight ? numbers_of(r.weight) : NULL;
    const double *bias = r.bias ? numbers_of(r.bias) : NULL;
    for (int64_t i = 0; i < count; i++)
        numbers[i] = numbers[i] * (weight ? weight[i % length] : 1) + (bias ? bias[i % length] : 0);
    return numbers;
}

// The output's own rounding, and a few dozen of the accumulator's. Only softmax has a relative
// bound near zero.
static double tolerance(formula f, wf_type type, double expected) {
    static const struct {
        double rounding, smallest;
    } of[] = {[WF_F8E4M3] = {0x1p-4, 0x1p-10}, [WF_F8E5M2] = {0x1p-3, 0x1p-17},
              [WF_F16] = {0x1p-11, 0x1p-25},   [WF_BF16] = {0x1p-8, 0x1p-133},
              [WF_F32] = {0x1p-24, 0x1p-149},  [WF_F64] = {0x1p-53, 0x1p-1074}};
    double size = fabs(expected), accumulation = type == WF_F64 ? 0x1p-46 : 0x1p-18;
    return of[type].rounding * size + of[type].smallest + accumulation * (size + (f != SOFTMAX));
}

static void check_into(request r, const wf_tensor *out, const wf_tensor *x) {
    const double *expected = reference(r, x);
    assert_ok(run(r, out, x));
    const double *got = numbers_of(out);
    for (int64_t i = 0, count = wf_tensor_count(x); i < count; i++) {
        bool close = isfinite(expected[i]) &&
                     fabs(got[i] - expected[i]) <= tolerance(r.formula, out->type, expected[i]);
        if (!close && got[i] != expected[i] && !(isnan(got[i]) && isnan(expected[i])))
            ck_abort_msg("formula %d: element %lld is %.17g, not %.17g", r.formula, (long long)i,
                         got[i], expected[i]);
    }
}

static wf_tensor check(request r, const wf_tensor *x) {
    wf_tensor out = whole_tensor(x->type, x->rank, x->shape);
    check_into(r, &out, x);
    return out;
}

// A row runs along the middle axis. The comments say what a GPU does.
static const int64_t shapes[][3] = {
    {1, 1, 1},      // one element
    {300, 3, 1},    // a tile, with a thread for each row
    {21, 77, 1},    // a tile, with a part of a warp
    {70, 24, 1},    // registers, with a part of a warp
    {5, 768, 1},    // a warp
    {3, 4104, 1},   // a block
    {5, 1027, 1},   // ragged rows
    {1, 20001, 1},  // a loop through shared memory
    {2, 140003, 1}, // parts
    {3, 21, 40},    // across rows
    {2, 300, 7},    // across, with several warps
    {1, 1100, 36},  // across, in a loop
    {1, 30000, 6},  // across, in parts
    {46, 99000, 1}, // a loop past the end of shared memory
};

START_TEST(every_strategy_agrees_with_the_reference) {
    const int64_t *shape = shapes[_i / 2];
    if (too_big(3, shape) || (shape[0] * shape[1] > 1000000 && (!device->is_gpu || _i % 2)))
        return;
    wf_type type = _i / 2 % 3 == 2 ? WF_BF16 : WF_F32;
    wf_tensor x = real_tensor(type, 3, shape);
    if (_i % 2 == 0) {
        check((request){_i % 8 == 6 ? LOG_SOFTMAX : SOFTMAX, .axis = 1}, &x);
        return;
    }
    wf_tensor weight = real_tensor(type, 1, &shape[1]), bias = real_tensor(type, 1, &shape[1]);
    wf_tensor out = whole_tensor(type, 3, shape);
    assert_ok(wf_tensor_permute(&x, &x, WF_AXES(0, 2, 1)));
    assert_ok(wf_tensor_permute(&out, &out, WF_AXES(0, 2, 1)));
    check_into((request){_i % 8 == 7 ? RMS_NORM : LAYER_NORM, 2, &weight, &bias}, &out, &x);
}
END_TEST

static const int64_t lengths[] = {4, 1027, 20001, 140003};

// Rows that are all masked, masked but for the end, and that hold a NaN, an infinity or huge
// numbers.
START_TEST(special_values_give_what_the_formula_does) {
    int64_t length = lengths[_i], shape[] = {5, length};
    if (too_big(2, shape))
        return;
    double *numbers = host_memory((size_t)(5 * length) * sizeof *numbers);
    for (int64_t i = 0; i < 5 * length; i++)
        numbers[i] = i < 2 * length - 2 ? -(double)INFINITY
                     : i < 4 * length   ? 0
                                        : (double)(i % 3 - 1) * 3e38;
    numbers[2 * length + length / 2] = (double)NAN;
    numbers[4 * length - 1] = (double)INFINITY;
    wf_tensor x = tensor_of(WF_F32, 2, shape, numbers);
    wf_tensor out = check((request){SOFTMAX, .axis = 1}, &x);
    wf_tensor end = view_of(&out, 2 * length - 4, WF_SHAPE(4), NULL);
    assert_numbers(&end, NUMBERS(0, 0, 0.5, 0.5), 0);
    x.shape[0] = 4; // the last row's differences and squares overflow
    for (formula f = LOG_SOFTMAX; _i < 2 && f < FORMULAS; f++)
        check((request){f, .axis = 1}, &x);
}
END_TEST

START_TEST(variance_does_not_cancel) {
    int64_t length = lengths[_i], shape[] = {2, length};
    if (too_big(2, shape))
        return;
    double *numbers = host_memory((size_t)(2 * length) * sizeof *numbers);
    for (int64_t i = 0; i < 2 * length; i++)
        numbers[i] = i < length ? 1e6 + random_real() : 1000.1;
    wf_tensor x = tensor_of(WF_F32, 2, shape, numbers);
    check((request){LAYER_NORM, .axis = 1}, &x);
}
END_TEST

START_TEST(bits_repeat_wherever_the_tensors_lie_and_in_place) {
    int64_t length = _i ? lengths[_i] : 768, shape[] = {3, length};
    if (too_big(2, shape))
        return;
    request r = {_i % 2 ? SOFTMAX : LAYER_NORM, .axis = 1};
    wf_tensor x = real_tensor(WF_F32, 2, shape), first = check(r, &x);
    wf_tensor room = device_tensor(WF_F32, WF_SHAPE(3 * length + 3), NULL);
    for (int start = 0; start < 4; start += 3) {
        wf_tensor moved = view_of(&room, start, 2, shape, NULL);
        assert_ok(run(r, &moved, &x));
        assert_numbers(&moved, numbers_of(&first), 0);
        assert_ok(wf_op_copy(stream, &moved, &x));
        assert_ok(run(r, &moved, &moved));
        assert_numbers(&moved, numbers_of(&first), 0);
    }
}
END_TEST

START_TEST(inputs_are_read_before_an_output_over_them) {
    wf_tensor room = real_tensor(WF_F32, WF_SHAPE(41, 24));
    wf_tensor x = view_of(&room, 0, WF_SHAPE(40, 24), NULL),
              out = view_of(&room, 24, WF_SHAPE(40, 24), NULL);
    wf_tensor weight = view_of(&room, 48, WF_SHAPE(24), NULL);
    check_into((request){SOFTMAX, .axis = 1}, &out, &x);
    check_into((request){LAYER_NORM, 1, .weight = &weight}, &x, &x);
}
END_TEST

static wf_type random_float_type(void) {
    return WF_F8E4M3 + (wf_type)random_below(WF_F64 - WF_F8E4M3 + 1);
}

START_TEST(tensors_have_any_strides_and_float_types) {
    for (int trial = 0; trial < random_cases(16); trial++) {
        wf_tensor shape = random_shape(1 + (int)random_below(4), 3000);
        request r = {(formula)(trial % FORMULAS), .axis = (int)random_below(shape.rank)};
        wf_tensor row = {.rank = shape.rank - r.axis};
        for (int axis = 0; axis < row.rank; axis++)
            row.shape[axis] = shape.shape[r.axis + axis];
        wf_tensor weight = real_tensor(random_float_type(), row.rank, row.shape);
        wf_tensor bias = random_view(random_float_type(), row, VIEW_ANY).view;
        r.weight = r.formula >= LAYER_NORM && random_below(2) ? &weight : NULL;
        r.bias = r.formula >= LAYER_NORM && random_below(2) ? &bias : NULL;
        wf_tensor x = random_view(random_float_type(), shape, VIEW_ANY).view;
        wf_tensor out = random_view(random_float_type(), shape, VIEW_WRITABLE).view;
        check_into(r, &out, &x);
    }
}
END_TEST

START_TEST(rows_may_have_gaps_between_them) {
    wf_tensor base = real_tensor(WF_F16, WF_SHAPE(6, 1101)),
              room = whole_tensor(WF_F16, WF_SHAPE(6, 1101));
    const double *before = numbers_of(&room);
    const int64_t strides[] = {-1101, 1};
    wf_tensor x = view_of(&base, 5505, WF_SHAPE(6, 1100), strides),
              out = view_of(&room, 5505, WF_SHAPE(6, 1100), strides);
    check_into((request){SOFTMAX, .axis = 1}, &out, &x);
    const double *after = numbers_of(&room);
    for (int gap = 1100; gap < 6 * 1101; gap += 1101)
        ck_assert(after[gap] == before[gap]);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    wf_tensor x = real_tensor(WF_F32, WF_SHAPE(2, 3)), row = real_tensor(WF_F32, WF_SHAPE(2));
    wf_tensor whole = whole_tensor(WF_I32, WF_SHAPE(2, 3));
    assert_fails(wf_op_softmax(stream, &x, &whole, 0), WF_INVALID, "x has type i32");
    assert_fails(wf_op_softmax(stream, &whole, &x, 0), WF_INVALID, "out has type i32");
    assert_fails(wf_op_softmax(stream, &row, &x, 0), WF_INVALID, "out has rank 1");
    assert_fails(wf_op_log_softmax(stream, &x, &x, 2), WF_INVALID, "no axis 2");
    assert_fails(wf_op_layer_norm(stream, &x, &x, -1, &row, NULL, 0), WF_INVALID,
                 "weight has extent 2");
    assert_fails(wf_op_rms_norm(stream, &x, &x, 0, NULL, &row, 0), WF_INVALID, "bias has rank 1");
    assert_fails(wf_op_rms_norm(stream, &x, &x, 0, NULL, NULL, -1), WF_INVALID, "epsilon is -1");
}
END_TEST

typedef struct kernel_set {
    int count;
    const wf_kernel *at[1000];
} kernel_set;

static wf_status note_kernel(const wf_instance *instance, void *context) {
    kernel_set *seen = context;
    for (int i = 0; i < seen->count; i++)
        if (seen->at[i] == instance->kernel)
            return WF_OK;
    seen->at[seen->count++] = instance->kernel;
    return WF_OK;
}

START_TEST(random_shapes_need_few_kernels) {
    kernel_set seen = {0};
    wf_stream *rehearsal = wf_stream_rehearsal(wf_stream_device(stream), note_kernel, &seen);
    wf_tensor x = real_tensor(WF_F32, WF_SHAPE(1));
    x.rank = 2;
    for (int trial = 0; trial < 1000; trial++) {
        x.shape[0] = 1 + random_below((int64_t)1 << random_below(11));
        x.shape[1] = 1 + random_below((int64_t)1 << random_below(20));
        assert_ok(wf_op_softmax(rehearsal, &x, &x, 1));
    }
    wf_stream_free(rehearsal);
    ck_assert_int_le(seen.count, 64);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_strategy_agrees_with_the_reference, 0, 2 * LENGTH(shapes));
    tcase_add_loop_test(tests, special_values_give_what_the_formula_does, 0, LENGTH(lengths));
    tcase_add_loop_test(tests, variance_does_not_cancel, 0, LENGTH(lengths));
    tcase_add_loop_test(tests, bits_repeat_wherever_the_tensors_lie_and_in_place, 0,
                        LENGTH(lengths));
    tcase_add_test(tests, inputs_are_read_before_an_output_over_them);
    tcase_add_test(tests, tensors_have_any_strides_and_float_types);
    tcase_add_test(tests, rows_may_have_gaps_between_them);
    tcase_add_test(tests, bad_arguments_are_named);
    tcase_add_test(tests, random_shapes_need_few_kernels);
}
