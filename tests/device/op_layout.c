// The ops that move and map elements, against naive references.
#include "mirrored.h"

#include <stdlib.h>
#include <string.h>

#define INTEGERS(...) ((const int64_t[]){__VA_ARGS__})

// Declares `at`, each coordinate of the tensor in turn.
#define EACH_COORDINATE(at, tensor)                                              \
    for (int64_t at[WF_MAX_RANK], position = 0, total = wf_tensor_count(tensor); \
         position < total && (find_coordinate(tensor, position, at), true); position++)

static wf_tensor small_shape(void) {
    return random_shape((int)random_below(WF_MAX_RANK + 1), 1 + random_below(2000));
}

// Of 32 to 128 KB, where transposes go through tiles.
static wf_tensor large_shape(wf_type type) {
    return random_shape(2 + (int)random_below(5), 131072 / (int64_t)wf_type_size(type));
}

// Mostly the same type, with any bits, since that is the path with the most choices.
static mirrored random_input(wf_type like, wf_tensor shape, view_kind kind) {
    mirrored x = random_view(random_below(4) ? like : random_type(), shape, kind);
    if (x.view.type == like)
        scramble(&x);
    return x;
}

static void expect_element(const mirrored *out, const int64_t *at, const void *from, wf_type type) {
    char *to = mirror_at(out, out->view.rank, at);
    if (type == out->view.type)
        memcpy(to, from, wf_type_size(type));
    else
        wf_convert(to, out->view.type, from, type, 1);
}

static void expect_copy(const mirrored *out, const mirrored *x) {
    EACH_COORDINATE(at, &out->view)
        expect_element(out, at, mirror_at(x, out->view.rank, at), x->view.type);
}

static void check_copy(const mirrored *out, const mirrored *x) {
    assert_ok(wf_op_copy(stream, &out->view, &x->view));
    expect_copy(out, x);
    assert_mirrored(out, x);
}

// Each case has a seed of its own, so that it does not depend on the others.
#define SEEDED_TEST(name)                                \
    static void name##_case(void);                       \
    START_TEST(name) {                                   \
        seed_random((uint64_t)_i + 1000 * sizeof #name); \
        name##_case();                                   \
    }                                                    \
    static void name##_case(void)

SEEDED_TEST(copies_any_views) {
    mirrored out = random_view(random_type(), small_shape(), VIEW_WRITABLE);
    mirrored x = random_input(out.view.type, random_broadcastable(out.view), VIEW_ANY);
    check_copy(&out, &x);
}

SEEDED_TEST(transposes_large_views) {
    wf_type type = random_type();
    bool dense = random_below(3);
    mirrored out = random_view(type, large_shape(type), dense ? VIEW_DENSE : VIEW_WRITABLE);
    mirrored x = random_input(type, out.view, dense ? VIEW_DENSE : VIEW_ANY);
    check_copy(&out, &x);
}

// The same view as it was before the op, for one that overlaps the output.
static mirrored snapshot(mirrored m) {
    m.host = read_back(&m.memory);
    return m;
}

SEEDED_TEST(reads_an_overlapping_input_first) {
    wf_type type = random_type();
    int64_t side = 1 + random_below(random_below(2) ? 20 : 260);
    mirrored out =
        random_view(type, (wf_tensor){.rank = 2, .shape = {side + 1, side + 1}}, VIEW_DENSE);
    mirrored x = snapshot(out);
    for (int axis = 0; axis < 2; axis++) {
        int64_t start = random_below(2);
        assert_ok(wf_tensor_slice(&out.view, &out.view, axis, (wf_range){0, side, 1}));
        assert_ok(wf_tensor_slice(&x.view, &x.view, axis, (wf_range){start, start + side, 1}));
    }
    if (random_below(2))
        assert_ok(wf_tensor_permute(&x.view, &x.view, WF_AXES(1, 0)));
    check_copy(&out, &x);
}

SEEDED_TEST(fills_any_view) {
    mirrored out = random_view(random_type(), small_shape(), VIEW_WRITABLE);
    double value = 300 * random_real();
    assert_ok(wf_op_fill(stream, &out.view, value));
    EACH_COORDINATE(at, &out.view)
        expect_element(&out, at, &value, WF_F64);
    assert_mirrored(&out, &out);
}

// Small multiples of a half keep every product exact, so that fusing changes nothing.
static wf_value weigh(const wf_value *elements, const wf_value *numbers) {
    wf_type type = wf_type_of(numbers[0]);
    wf_value sum = numbers[3];
    for (int i = 0; i < 3; i++)
        sum = wf_add(sum, wf_mul(numbers[i], wf_cast(elements[i], type)));
    return sum;
}

SEEDED_TEST(maps_broadcast_and_transposed_inputs) {
    static const wf_type types[] = {WF_BOOL, WF_I8,   WF_U16, WF_I64,
                                    WF_F16,  WF_BF16, WF_F32, WF_F64};
    wf_type type = types[random_below(LENGTH(types))];
    mirrored out = random_view(type, random_below(4) ? small_shape() : large_shape(type),
                               VIEW_WRITABLE),
             x[3];
    wf_tensor inputs[3];
    wf_function function = {weigh, {(double)random_below(5), -0.5, 2, (double)random_below(9)}};
    for (int i = 0; i < 3; i++) {
        x[i] = random_view(types[random_below(LENGTH(types))], random_broadcastable(out.view),
                           random_below(2) ? VIEW_ANY : VIEW_DENSE);
        inputs[i] = x[i].view;
    }
    if (random_below(4) == 0)
        x[1] = snapshot(out), inputs[1] = out.view;
    assert_ok(wf_op_map(stream, &out.view, inputs, 3, function));
    EACH_COORDINATE(at, &out.view) {
        double sum = function.numbers[3], number;
        for (int i = 0; i < 3; i++) {
            wf_convert(&number, WF_F64, mirror_at(&x[i], out.view.rank, at), inputs[i].type, 1);
            sum += function.numbers[i] * number;
        }
        expect_element(&out, at, &sum, WF_F64);
    }
    assert_mirrored(&out, &x[0]);
}

// Moves a coordinate into the input step by step, or returns false if it takes the constant.
static bool find_source(wf_pad_mode mode, int64_t extent, int64_t *at) {
    while (*at < 0 || *at >= extent) {
        if (mode == WF_PAD_CONSTANT)
            return false;
        if (mode == WF_PAD_EDGE || extent == 1)
            *at = *at < 0 ? 0 : extent - 1;
        else if (mode == WF_PAD_WRAP)
            *at += *at < 0 ? extent : -extent;
        else
            *at = *at < 0 ? -*at : 2 * (extent - 1) - *at;
    }
    return true;
}

SEEDED_TEST(pads_in_every_mode) {
    wf_pad_mode mode = (wf_pad_mode)random_below(4);
    wf_type type = random_type();
    mirrored out = random_view(type, random_below(5) ? small_shape() : large_shape(type),
                               random_below(2) ? VIEW_WRITABLE : VIEW_DENSE);
    wf_tensor shape = out.view;
    int64_t before[WF_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t extent = shape.shape[axis], most = extent + (mode == WF_PAD_CONSTANT);
        int64_t widths[] = {0, most > 2 ? 2 : 0, random_below(most ? most : 1)};
        int64_t width = widths[random_below(3)];
        shape.shape[axis] -= width;
        before[axis] = random_below(width + 1);
    }
    mirrored x = random_input(type, shape, VIEW_ANY);
    double value = 5;
    assert_ok(wf_op_pad(stream, &out.view, &x.view, before, mode, value));
    EACH_COORDINATE(at, &out.view) {
        int64_t from[WF_MAX_RANK];
        bool inside = true;
        for (int axis = 0; axis < shape.rank; axis++) {
            from[axis] = at[axis] - before[axis];
            inside &= find_source(mode, shape.shape[axis], &from[axis]);
        }
        if (inside)
            expect_element(&out, at, mirror_at(&x, shape.rank, from), x.view.type);
        else
            expect_element(&out, at, &value, WF_F64);
    }
    assert_mirrored(&out, &x);
}

SEEDED_TEST(assigns_to_slices) {
    mirrored x = random_view(random_type(), small_shape(), VIEW_WRITABLE), part = x;
    wf_range ranges[WF_MAX_RANK];
    int count = (int)random_below(x.view.rank + 1);
    for (int axis = 0; axis < count; axis++) {
        int64_t step = 1 + random_below(3);
        ranges[axis] = random_below(2) ? (wf_range){random_below(2), INT64_MAX, step}
                                       : (wf_range){-1, INT64_MIN, -step};
        assert_ok(wf_tensor_slice(&part.view, &part.view, axis, ranges[axis]));
    }
    mirrored values = random_input(x.view.type, random_broadcastable(part.view), VIEW_ANY);
    assert_ok(wf_op_assign(stream, &x.view, ranges, count, &values.view));
    expect_copy(&part, &values);
    assert_mirrored(&part, &values);
}

// Half of the time the inputs are the output's own parts, in the opposite order.
SEEDED_TEST(concatenates) {
    mirrored out = random_view(random_type(), random_shape(1 + (int)random_below(4), 2000),
                               VIEW_WRITABLE),
             x[10];
    wf_tensor inputs[10];
    int count = 1 + (int)random_below(10), axis = (int)random_below(out.view.rank);
    int64_t extent = out.view.shape[axis], start = 0;
    bool overlaps = random_below(2);
    for (int i = 0; i < count; i++) {
        int64_t stop = i == count - 1 ? extent : start + random_below((extent - start) / 2 + 1);
        mirrored part = out;
        assert_ok(wf_tensor_slice(&part.view, &out.view, axis, (wf_range){start, stop, 1}));
        x[i] = overlaps ? snapshot(out) : random_input(out.view.type, part.view, VIEW_ANY);
        if (overlaps)
            assert_ok(wf_tensor_slice(&x[i].view, &out.view, axis,
                                      (wf_range){extent - stop, extent - start, 1}));
        inputs[i] = x[i].view;
        expect_copy(&part, &x[i]);
        start = stop;
    }
    assert_ok(wf_op_concatenate(stream, &out.view, inputs, count, axis - out.view.rank));
    assert_mirrored(&out, &x[0]);
}

static const char *const packings[] = {
    "((4,3),(8,2)):((8,64),(1,32))",
    "((2,3,2),(3,2,2)):((1,12,72),(2,6,36))",
    "(5,(4,3),2):(4,(1,21),70)",
    "23+((3,2),4):((-1,-12),-3)",
    "(4,5):(5,1)",
    "((2,2,2,2),(2,2,2),(3,1,2,2)):((1,8,64,512),(2,16,128),(1024,99,4,32))",
};

SEEDED_TEST(packs_and_unpacks_ragged_tiles) {
    wf_layout layout = wf_layout_parse(packings[random_below(LENGTH(packings))]);
    wf_tensor whole = {.rank = wf_layout_rank(layout)}, shape = whole;
    for (int axis = 0; axis < whole.rank; axis++) {
        int64_t size = whole.shape[axis] = wf_layout_size(wf_layout_mode(layout, axis));
        shape.shape[axis] = random_below(3) ? random_below(size + 1) : size;
    }
    wf_type type = random_type();
    mirrored x = random_view(type, shape, VIEW_ANY), back = random_view(type, shape, VIEW_WRITABLE);
    mirrored packed = random_view(type, (wf_tensor){.rank = 1, .shape = {wf_layout_cosize(layout)}},
                                  VIEW_WRITABLE);
    assert_ok(wf_op_pack(stream, &packed.view, &x.view, layout, 3));
    EACH_COORDINATE(at, &whole) {
        bool inside = true;
        for (int axis = 0; axis < whole.rank; axis++)
            inside &= at[axis] < shape.shape[axis];
        int64_t offset;
        assert_ok(wf_layout_offset_at(layout, wf_tuple_of(whole.rank, at), &offset));
        if (inside)
            expect_element(&packed, &offset, mirror_at(&x, whole.rank, at), type);
        else
            expect_element(&packed, &offset, NUMBERS(3), WF_F64);
    }
    assert_mirrored(&packed, &x);
    assert_ok(wf_op_unpack(stream, &back.view, &packed.view, layout));
    expect_copy(&back, &x);
    assert_mirrored(&back, &packed);
}

static wf_tensor zero_to_eleven(void) {
    return tensor_of(WF_I32, WF_SHAPE(12), NUMBERS(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

START_TEST(overlapping_strides_copy_to_sliding_windows) {
    wf_tensor base = zero_to_eleven(), windows = view_of(&base, 0, WF_SHAPE(3, 4), INTEGERS(1, 1)),
              made;
    assert_ok(wf_op_contiguous(stream, &made, &windows));
    ck_assert(wf_tensor_is_contiguous(&made));
    assert_numbers(&made, NUMBERS(0, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 5), 0);
    wf_tensor_free(stream, &made);
}

START_TEST(pointers_need_only_their_own_alignment) {
    wf_tensor base = zero_to_eleven(), out = device_tensor(WF_I32, WF_SHAPE(8), NULL);
    for (int first = 0; first < 2; first++) {
        wf_tensor x = view_of(&base, first, WF_SHAPE(8), NULL);
        assert_ok(wf_op_copy(stream, &out, &x));
        assert_numbers(&out, numbers_of(&base) + first, 0);
    }
}

START_TEST(packs_in_place) {
    wf_tensor base = zero_to_eleven(), x = view_of(&base, 0, WF_SHAPE(3, 3), NULL);
    assert_ok(wf_op_pack(stream, &base, &x, wf_layout_parse("(3,(2,2)):(2,(1,6))"), -1));
    assert_numbers(&base, NUMBERS(0, 1, 3, 4, 6, 7, 2, -1, 5, -1, 8, -1), 0);
}

START_TEST(fills_with_any_64_bit_integer) {
    wf_tensor x = device_tensor(WF_U64, WF_SHAPE(1), NULL);
    assert_ok(wf_op_fill(stream, &x, UINT64_MAX - 1));
    ck_assert_uint_eq(*(uint64_t *)read_back(&x), UINT64_MAX - 1);
    x.type = WF_I64;
    assert_ok(wf_op_fill(stream, &x, INT64_MIN + 1));
    ck_assert_int_eq(*(int64_t *)read_back(&x), INT64_MIN + 1);
}

#define assert_invalid(call, part) assert_fails(call, WF_INVALID, part)

START_TEST(errors_name_the_argument_and_leave_the_output) {
    wf_tensor base = zero_to_eleven(), out = view_of(&base, 0, WF_SHAPE(3, 4), NULL);
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(3, 3), NULL), pair[] = {out, x};
    wf_tensor windows = view_of(&base, 0, WF_SHAPE(3, 3), INTEGERS(1, 1));
    wf_tensor empty = view_of(&x, 0, WF_SHAPE(0, 3), NULL);
    wf_tensor huge = view_of(&x, 0, WF_SHAPE(INT64_MAX, 3), NULL);
    wf_function function = {.build = weigh};
    assert_invalid(wf_op_copy(stream, &out, &x), "x has extent 3 on axis 1, but needs 4 or 1");
    assert_invalid(wf_op_copy(stream, &base, &x), "x has rank 2");
    assert_invalid(wf_op_copy(stream, &out, NULL), "x is NULL");
    assert_invalid(wf_op_copy(stream, &out, &huge), "x: its size overflows");
    assert_invalid(wf_op_fill(stream, &windows, 1), "out is written, but its strides overlap");
    assert_invalid(wf_op_map(stream, &out, pair, 2, function), "inputs[1] has extent 3");
    assert_invalid(wf_op_map(stream, &out, pair, WF_MAX_INPUTS + 1, function), "at most 8");
    assert_invalid(wf_op_pad(stream, &out, &x, INTEGERS(0, 2), WF_PAD_EDGE, 0), "before: 2");
    assert_invalid(wf_op_pad(stream, &out, &x, INTEGERS(-1, 0), WF_PAD_EDGE, 0), "before: -1");
    assert_invalid(wf_op_pad(stream, &out, &empty, INTEGERS(0, 0), WF_PAD_WRAP, 0), "x is empty");
    assert_invalid(wf_op_assign(stream, &out, &(wf_range){0, 3, 1}, 1, &x), "values has extent 3");
    assert_invalid(wf_op_assign(stream, &out, &(wf_range){0, 3, 0}, 1, &x), "step of 0");
    assert_invalid(wf_op_concatenate(stream, &out, pair, 2, 0), "inputs[1] has extent 3 on axis 1");
    assert_invalid(wf_op_concatenate(stream, &out, pair, 2, 1), "inputs[1] passes the end of out");
    assert_invalid(wf_op_concatenate(stream, &out, &x, 1, 1), "out has extent 4 on axis 1");
    assert_invalid(wf_op_concatenate(stream, &out, &x, 1, 2), "no axis 2");
    assert_invalid(wf_op_pack(stream, &base, &x, wf_layout_parse("(4,4)"), 0), "out has 12");
    assert_invalid(wf_op_pack(stream, &base, &x, wf_layout_parse("(2,4)"), 0), "layout has only 2");
    assert_invalid(wf_op_pack(stream, &base, &x, wf_layout_parse("(3,3):(1,2)"), 0), "overlap");
    assert_invalid(wf_op_unpack(stream, &out, &x, wf_layout_parse("(3,4)")), "x has rank 2");
    assert_numbers(&base, NUMBERS(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), 0);
}

// Over gigabytes, elements are checked where an index of 31 or 32 bits would wrap, and at random.

enum { PERIOD = 251 };

static bool has_time_for_gigabytes(void) {
    return getenv("WEFT_TEST_FULL") &&
           (wf_stream_handle(stream) || strcmp(device->name, "cpu") == 0);
}

static int byte_at(const wf_tensor *x, int64_t position) {
    wf_tensor byte = view_of(x, position, WF_SHAPE(1), NULL);
    return *(uint8_t *)read_back(&byte);
}

static int64_t probe(int turn, int64_t count) {
    int64_t landmarks[] = {0, count - 2, (INT64_C(1) << 31) - 1, (INT64_C(1) << 32) - 1};
    return (turn < 2 * LENGTH(landmarks) ? landmarks[turn / 2] + turn % 2 : random_below(count)) %
           count;
}

// Element i is i % PERIOD.
static wf_tensor periodic(int64_t count) {
    uint8_t period[PERIOD];
    for (int at = 0; at < PERIOD; at++)
        period[at] = (uint8_t)at;
    wf_tensor once = device_tensor(WF_U8, WF_SHAPE(PERIOD), period);
    wf_tensor x = device_tensor(WF_U8, WF_SHAPE(count), NULL);
    assert_ok(wf_op_pad(stream, &x, &once, INTEGERS(0), WF_PAD_WRAP, 0));
    return x;
}

static const int64_t huge_counts[] = {(INT64_C(1) << 31) - 1, INT64_C(1) << 31,
                                      (INT64_C(1) << 32) + 1};

START_TEST(sizes_pass_32_bits) {
    int64_t count = huge_counts[_i];
    wf_tensor x = periodic(count), out = device_tensor(WF_U8, WF_SHAPE(count), NULL), flipped;
    assert_ok(wf_tensor_flip(&flipped, &x, 0));
    assert_ok(wf_op_copy(stream, &out, &flipped));
    assert_ok(wf_op_fill(stream, &x, 255));
    for (int turn = 0; turn < 100; turn++) {
        int64_t at = probe(turn, count);
        ck_assert_int_eq(byte_at(&out, at), (count - 1 - at) % PERIOD);
        ck_assert_int_eq(byte_at(&x, at), 255);
    }
}

START_TEST(a_transpose_spans_more_than_32_bits) {
    int64_t rows = 65539, columns = 65601, count = rows * columns;
    wf_tensor base = periodic(count), out = device_tensor(WF_U8, WF_SHAPE(rows, columns), NULL);
    wf_tensor x = view_of(&base, 0, WF_SHAPE(rows, columns), INTEGERS(1, rows));
    assert_ok(wf_op_copy(stream, &out, &x));
    for (int turn = 0; turn < 500; turn++) {
        int64_t at = probe(turn, count);
        ck_assert_int_eq(byte_at(&out, at), (at / columns + at % columns * rows) % PERIOD);
    }
    // The address width follows the span, not the count.
    wf_tensor apart = view_of(&base, 0, WF_SHAPE(3), INTEGERS(INT64_C(1) << 31));
    wf_tensor three = device_tensor(WF_I32, WF_SHAPE(3), NULL);
    assert_ok(wf_op_copy(stream, &three, &apart));
    assert_numbers(&three, NUMBERS(0, 187, 123), 0);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, copies_any_views, 0, random_cases(40));
    tcase_add_loop_test(tests, transposes_large_views, 0, random_cases(on_interpreter() ? 8 : 24));
    tcase_add_loop_test(tests, reads_an_overlapping_input_first, 0, random_cases(8));
    tcase_add_loop_test(tests, fills_any_view, 0, random_cases(8));
    tcase_add_loop_test(tests, maps_broadcast_and_transposed_inputs, 0, random_cases(10));
    tcase_add_loop_test(tests, pads_in_every_mode, 0, random_cases(20));
    tcase_add_loop_test(tests, assigns_to_slices, 0, random_cases(5));
    tcase_add_loop_test(tests, concatenates, 0, random_cases(5));
    tcase_add_loop_test(tests, packs_and_unpacks_ragged_tiles, 0, random_cases(6));
    tcase_add_test(tests, overlapping_strides_copy_to_sliding_windows);
    tcase_add_test(tests, pointers_need_only_their_own_alignment);
    tcase_add_test(tests, packs_in_place);
    tcase_add_test(tests, fills_with_any_64_bit_integer);
    tcase_add_test(tests, errors_name_the_argument_and_leave_the_output);
    if (has_time_for_gigabytes()) {
        tcase_add_loop_test(tests, sizes_pass_32_bits, 0, LENGTH(huge_counts));
        tcase_add_test(tests, a_transpose_spans_more_than_32_bits);
    }
}
