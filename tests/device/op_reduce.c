// The built-in reductions on every strategy, type and kind of view. CI gives each case a few of the
// reductions in turn, and WEFT_TEST_FULL=1 gives it all.
#include "op_trial.h"
#include "reductions.h"

#include <math.h>

static bool has_turn(const reduction *r, int turn) {
    return whole_matrix() || r == &reductions[turn % REDUCTION_COUNT];
}

#define EACH_REDUCTION(r) \
    for (const reduction *(r) = reductions; (r) < reductions + REDUCTION_COUNT; (r)++)

static const struct shape_case {
    int64_t shape[4];
    unsigned mask;
} shapes[] = {
    {{1, 1, 1, 1}, 15},     // nothing to combine
    {{1, 5, 4, 3}, 0},      // no axes
    {{1, 1, 30000, 2}, 8},  // very short rows
    {{1, 1, 1101, 3}, 8},   // and odd ones, which are staged
    {{1, 1, 1030, 77}, 8},  // staged, with a team for each
    {{1, 1, 300, 16}, 8},   // rows of a few vectors
    {{1, 1, 130, 77}, 8},   // ragged rows, with a part of a warp for each
    {{1, 1, 9, 1024}, 8},   // a warp or so
    {{1, 1, 3, 8200}, 8},   // a block
    {{1, 1, 1, 140000}, 8}, // many blocks
    {{1, 1, 2, 70001}, 8},  // many blocks for each ragged row
    {{1, 1, 5, 1000}, 4},   // a thread for each vector of columns
    {{1, 1, 70, 264}, 4},   // a team for each
    {{1, 1, 91, 333}, 4},   // odd columns
    {{1, 1, 1100, 72}, 4},  // many blocks
    {{1, 1, 9000, 6}, 4},   // tall and narrow
    {{1, 1, 20011, 3}, 4},  // and odd
    {{1, 7, 50, 33}, 4},    // the middle axis
    {{1, 301, 7, 5}, 4},    // small slabs
    {{1, 40, 5, 64}, 10},   // axes that do not merge
    {{23, 3, 19, 7}, 5},    // kept and reduced by turns
    {{1, 1, 600, 1031}, 4}, // many parts of many tiles
    {{1, 3, 2001, 9}, 10},  // strips of a few rows, the last cut short by the tensor's end
    {{1, 1501, 3, 7}, 10},  // whole rows of pieces
    {{1, 35, 9, 77}, 10},   // a piece or two for each strip
    {{3, 2, 3001, 5}, 5},   // and an axis outside the rows
};

// A sum has no position and argmax needs the right one, so both take every case.
START_TEST(every_strategy_takes_each_term_once) {
    const struct shape_case *c = &shapes[_i];
    if (too_big(4, c->shape))
        return;
    EACH_REDUCTION(r) {
        if (r->run != wf_op_sum && r->run != wf_op_argmax && !has_turn(r, _i))
            continue;
        for (int half = 0; half < 2; half++)
            for (int nans = 0; nans < 2 && (whole_matrix() || half == (_i + r - reductions) % 2);
                 nans++) {
                wf_tensor x = input_for(r, half ? WF_BF16 : WF_F32, 4, c->shape, c->mask, nans);
                checked_reduction(r, &x, c->mask, 0);
            }
    }
}
END_TEST

static const wf_type types[] = {WF_BOOL, WF_I8,  WF_I16, WF_I32,    WF_I64,
                                WF_U8,   WF_U16, WF_U32, WF_U64,    WF_F16,
                                WF_BF16, WF_F32, WF_F64, WF_F8E4M3, WF_F8E5M2};

START_TEST(every_type_is_reduced) {
    unsigned mask = 1 + (unsigned)_i % 2;
    EACH_REDUCTION(r) {
        if (!has_turn(r, _i + 8) && !has_turn(r, _i + 11))
            continue;
        wf_tensor x = input_for(r, types[_i], WF_SHAPE(20, 208), mask, false);
        checked_reduction(r, &x, mask, 0);
    }
}
END_TEST

static const struct {
    const char *name;
    wf_type from, to;
} type_pairs[] = {
    {"sum", WF_F16, WF_F32},    {"mean", WF_F32, WF_F64}, {"sum", WF_U8, WF_U64},
    {"sum", WF_I32, WF_F32},    {"sum", WF_BOOL, WF_I32}, {"variance", WF_I16, WF_F64},
    {"argmax", WF_F16, WF_I32}, {"max", WF_U8, WF_F16},   {"any", WF_F32, WF_F32},
};

START_TEST(the_output_has_its_own_type) {
    const reduction *r = reduction_named(type_pairs[_i].name);
    wf_tensor x = input_for(r, type_pairs[_i].from, WF_SHAPE(20, 208), 2, false);
    checked_reduction(r, &x, 2, type_pairs[_i].to);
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

// Ties abound, and the first is the first of the view, not of the memory.
START_TEST(input_has_any_strides) {
    wf_tensor base = whole_tensor(WF_F32, WF_SHAPE(1200));
    wf_tensor x = view_of(&base, strides[_i].first, WF_SHAPE(6, 5, 40), strides[_i].strides);
    for (unsigned mask = 1; mask < 8; mask += whole_matrix() ? 1 : 3) {
        checked_reduction(reduction_named("sum"), &x, mask, 0);
        checked_reduction(reduction_named("argmax"), &x, mask, 0);
    }
}
END_TEST

// Sliced, flipped and permuted, with one long axis.
START_TEST(random_views_are_reduced) {
    seed_random((uint64_t)_i + 1);
    const reduction *r = &reductions[_i % REDUCTION_COUNT];
    int rank = 1 + (int)random_below(5), order[WF_MAX_RANK];
    int64_t shape[WF_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = 1 + random_below(6);
    shape[random_below(rank)] = 1 + random_below(20000 >> 2 * (rank - 1));
    unsigned mask = (unsigned)random_below(1 << rank);
    wf_tensor x = input_for(r, types[random_below(LENGTH(types))], rank, shape, ~0U, false);
    for (int axis = 0; axis < rank; axis++) {
        if (!random_below(4))
            assert_ok(wf_tensor_slice(
                &x, &x, axis, (wf_range){x.shape[axis] > 1, INT64_MAX, 1 + random_below(2)}));
        if (!random_below(5))
            assert_ok(wf_tensor_flip(&x, &x, axis));
        int other = (int)random_below(axis + 1);
        order[axis] = other == axis ? axis : order[other];
        order[other] = axis;
    }
    assert_ok(wf_tensor_permute(&x, &x, order, rank));
    checked_reduction(r, &x, mask, 0);
}
END_TEST

static const struct {
    const char *name;
    int64_t columns;
    unsigned mask;
} repeats[] = {{"sum", 1, 3}, {"sum", 6, 1}, {"variance", 77, 2}, {"logsumexp", 72, 1}};

START_TEST(bits_repeat_wherever_the_input_lies) {
    int64_t columns = repeats[_i].columns, rows = (on_interpreter() ? 10000 : 400000) / columns;
    wf_tensor x = real_tensor(WF_F32, WF_SHAPE(rows, columns));
    wf_tensor room = device_tensor(WF_F32, WF_SHAPE(rows * columns + 1), NULL);
    wf_tensor moved = view_of(&room, 1, WF_SHAPE(rows, columns), NULL);
    assert_ok(wf_copy(stream, moved.data, x.data, (size_t)(rows * columns) * sizeof(float)));
    int axes[WF_MAX_RANK], count = axes_in(repeats[_i].mask, axes);
    const double *first = NULL;
    for (int run = 0; run < 4; run++) {
        wf_tensor out = output_for(&x, repeats[_i].mask, WF_F32);
        assert_ok(reduction_named(repeats[_i].name)
                      ->run(stream, &out, run % 2 ? &moved : &x, axes, count));
        first = first ? first : numbers_of(&out);
        assert_numbers(&out, first, 0);
    }
}
END_TEST

static const struct edge {
    const char *name;
    int count;
    double terms[5], padding, result; // the padding leaves the result alone
} edges[] = {
    {"argmax", 4, {1, NAN, 3, NAN}, NAN, 1},
    {"argmax", 5, {2, 3, 0, 3, 3}, 3, 1},
    {"argmax", 2, {-INFINITY, -INFINITY}, -INFINITY, 0},
    {"argmax", 3, {-1, -0.0, 0}, 0, 1},
    {"argmax", 2, {INFINITY, -NAN}, INFINITY, 1},
    {"argmin", 4, {1, NAN, -3, NAN}, NAN, 1},
    {"argmin", 2, {INFINITY, INFINITY}, INFINITY, 0},
    {"argmin", 3, {1, 0, -0.0}, -0.0, 1},
    {"max", 2, {-0.0, -5}, -5, -0.0},
    {"max", 2, {-INFINITY, -INFINITY}, -INFINITY, -INFINITY},
    {"max", 2, {INFINITY, NAN}, 1, NAN},
    {"min", 2, {-INFINITY, NAN}, 1, NAN},
    {"sum", 2, {-0.0, -0.0}, -0.0, -0.0},
    {"sum", 2, {INFINITY, -INFINITY}, 0, NAN},
    {"sum", 2, {0x1p-149, 0x1p-148}, 0, 0x3p-149},
    {"any", 2, {-0.0, 0}, 0, false},
    {"all", 2, {NAN, 0x1p-149}, 1, true},
    {"logsumexp", 2, {-INFINITY, -INFINITY}, -INFINITY, -INFINITY},
    {"logsumexp", 2, {-INFINITY, 1000}, -1000, 1000},
    {"logsumexp", 2, {INFINITY, INFINITY}, 1, INFINITY},
    {"logsumexp", 2, {-INFINITY, NAN}, -INFINITY, NAN},
    {"variance", 2, {1e6, 1e6}, 1e6, 0},
};

static void assert_edge(const struct edge *e, int length) {
    double *numbers = host_memory((size_t)length * sizeof *numbers);
    for (int i = 0; i < length; i++)
        numbers[i] = i < e->count ? e->terms[i] : e->padding;
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(length), numbers);
    wf_tensor out = checked_reduction(reduction_named(e->name), &x, 1, 0);
    double got = numbers_of(&out)[0];
    ck_assert_msg(isnan(e->result) ? isnan(got)
                                   : got == e->result && !signbit(got) == !signbit(e->result),
                  "%s of %d terms is %g, not %g", e->name, length, got, e->result);
}

START_TEST(nans_ties_infinities_and_zeros) {
    assert_edge(&edges[_i], edges[_i].count);
    assert_edge(&edges[_i], 9001);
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

START_TEST(accumulators_are_wide) {
    wf_tensor halves = tensor_of(WF_F16, WF_SHAPE(2), NUMBERS(60000, 60000));
    wf_tensor mean = checked_reduction(reduction_named("mean"), &halves, 1, 0);
    assert_numbers(&mean, NUMBERS(60000), 0);
    wf_tensor large = tensor_of(WF_I32, WF_SHAPE(3), NUMBERS(INT32_MAX, INT32_MIN, -1));
    checked_reduction(reduction_named("prod"), &large, 1, 0);
    large = tensor_of(WF_I32, WF_SHAPE(3), NUMBERS(INT32_MAX, INT32_MAX, 5));
    checked_reduction(reduction_named("sum"), &large, 1, 0);
}
END_TEST

START_TEST(integers_keep_all_64_bits) {
    const uint64_t numbers[] = {7, UINT64_MAX - 2, UINT64_MAX - 1};
    const struct {
        const char *name;
        uint64_t result;
    } wanted[] = {{"sum", 2}, {"max", UINT64_MAX - 1}, {"argmax", 2}};
    wf_tensor x = device_tensor(WF_U64, WF_SHAPE(3), numbers), out = output_for(&x, 1, WF_U64);
    for (int i = 0; i < LENGTH(wanted); i++) {
        assert_ok(reduction_named(wanted[i].name)->run(stream, &out, &x, WF_AXES(0)));
        ck_assert_uint_eq(*(uint64_t *)read_back(&out), wanted[i].result);
    }
}
END_TEST

// Sums of squares in f32 would lose every digit of this variance.
START_TEST(variance_survives_a_large_mean_and_takes_a_correction) {
    enum { COUNT = 5000 };
    double numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = 10000 + i % 2 * 2;
    wf_tensor x = tensor_of(WF_F32, WF_SHAPE(COUNT), numbers), out = output_for(&x, 1, WF_F32);
    assert_ok(wf_op_variance(stream, &out, &x, WF_AXES(0), (double)COUNT / 2));
    assert_numbers(&out, NUMBERS(2), 0.002);
}
END_TEST

START_TEST(an_empty_axis_gives_the_start_or_an_error) {
    const reduction *r = &reductions[_i];
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(3, 0), NULL), out = output_for(&x, 2, WF_F32);
    checked_reduction(r, &x, 1, 0);
    if (r->gives == GIVES_ELEMENT || r->gives == GIVES_POSITION) {
        assert_fails(r->run(stream, &out, &x, WF_AXES(1)), WF_INVALID, r->name);
        return;
    }
    out = checked_reduction(r, &x, 2, 0);
    ck_assert(numbers_of(&out)[0] != 0 || !signbit(numbers_of(&out)[0]));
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

void add_tests(TCase *tests) {
    add_some_cases(tests, every_strategy_takes_each_term_once, LENGTH(shapes), 1);
    add_some_cases(tests, every_type_is_reduced, LENGTH(types), 5);
    add_some_cases(tests, the_output_has_its_own_type, LENGTH(type_pairs), 5);
    add_some_cases(tests, input_has_any_strides, LENGTH(strides), 5);
    add_some_cases(tests, random_views_are_reduced, whole_matrix() ? 400 : REDUCTION_COUNT, 5);
    add_some_cases(tests, bits_repeat_wherever_the_input_lies, LENGTH(repeats), 2);
    add_some_cases(tests, nans_ties_infinities_and_zeros, LENGTH(edges), 3);
    tcase_add_test(tests, long_sums_lose_no_ones);
    add_some_cases(tests, accumulators_are_wide, 1, 1);
    add_some_cases(tests, integers_keep_all_64_bits, 1, 1);
    add_some_cases(tests, variance_survives_a_large_mean_and_takes_a_correction, 1, 1);
    add_some_cases(tests, an_empty_axis_gives_the_start_or_an_error, REDUCTION_COUNT, 5);
    tcase_add_test(tests, output_may_keep_axes_and_have_strides);
}
