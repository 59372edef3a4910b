// Each strategy of wf_op_select_assign.
#include "indexing.h"
#include "runtime/ops/indexed/tallies/tallies.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// On a device this small, short cases reach every part of the tallies.
static indexed_problem on_small_device(indexed_problem problem) {
    static const wf_device_info small = {.is_gpu = true, .cores = 8, .shared_bytes = 28 << 10};
    problem.device = &small;
    return problem;
}

static wf_status by_picking(const indexed_problem *problem) {
    tally_plan plan;
    indexed_problem small = on_small_device(*problem);
    ck_assert(tally_plan_picking(&small, &plan));
    return tally_run(&plan);
}

static wf_status by_dealing(const indexed_problem *problem) {
    tally_plan plan;
    indexed_problem small = on_small_device(*problem);
    ck_assert(tally_plan_dealing(&small, &plan));
    return tally_run(&plan);
}

// With one core, a thread deals enough entries for sorted ones to get a launch of their own.
static wf_status by_long_dealing(const indexed_problem *problem) {
    static const wf_device_info lone = {.is_gpu = true, .cores = 1, .shared_bytes = 48 << 10};
    tally_plan plan;
    indexed_problem small = *problem;
    small.device = &lone;
    ck_assert(tally_plan_dealing(&small, &plan) && plan.tile == 4096);
    return tally_run(&plan);
}

static wf_status by_shared_search(const indexed_problem *problem) {
    static const wf_device_info lone = {.is_gpu = true, .cores = 1};
    indexed_problem small = *problem;
    small.device = &lone;
    return indexed_update_by_search(&small);
}

static const struct update_case {
    strategy *by;
    sizes sizes;
} updates[] = {
    {NULL, {2, 9, 40, 24}},
    {by_shared_search, {301, 4, 5, 3}}, // of several lines
    {by_shared_search, {2, 4, 5, 417}}, // and of several columns
    {indexed_update_by_bins, {5, 70, 600, 1}},
    {indexed_update_by_bins, {1, 256, 7000, 2}}, // in parts
    {by_picking, {2, 700, 5000, 1}},
    {indexed_update_by_runs, {2, 20, 1100, 8}},      // one pass
    {indexed_update_by_owners, {2, 300, 900, 8}},    // short lists
    {indexed_update_by_owners, {1, 5, 4500, 3}},     // long ones
    {indexed_update_by_owners, {1, 60000, 4500, 3}}, // and if they are skewed, of two digits
    {indexed_update_by_runs, {1, 300, 2500, 5}},     // two passes
    {by_dealing, {1, 6001, 9401, 2}},
    {by_long_dealing, {1, 9000, 33000, 1}},
    {by_dealing, {2, 601, 1401, 8}},                // as positions
    {indexed_update_by_runs, {1, 70000, 17000, 1}}, // three, with the values inlined
};

static const struct {
    const char *kernel; // the first that an H100 runs
    wf_update how;
    wf_type type;
    sizes sizes;
} choices[] = {
    {"update_by_search", {.kind = WF_UPDATE_ADD}, WF_F32, {2, 9, 40, 24}},
    {"update_by_owners", {.kind = WF_UPDATE_ADD}, WF_BF16, {1, 50000, 10000, 100}},
    {"update_by_owners", {.combine = unless_one}, WF_F32, {5, 70, 600, 1}},
    {"update_by_bins", {.kind = WF_UPDATE_ADD}, WF_F32, {1, 256, 7000000, 2}},
    {"update_by_tallies", {.kind = WF_UPDATE_ADD}, WF_F32, {1, 256, 7000, 2}},
    {"deal_into_buckets", {.kind = WF_UPDATE_ADD}, WF_F32, {2, 9000, 300000, 1}},
    {"group_count", {.kind = WF_UPDATE_ADD}, WF_F64, {2, 9000, 300000, 1}},
    {"replace_election", {.kind = WF_UPDATE_REPLACE}, WF_BF16, {2, 90000, 30000, 8}},
    {"update_extremes", {.kind = WF_UPDATE_MAXIMUM}, WF_F32, {2, 300, 300, 8}},
    {"add_by_atomics", {.kind = WF_UPDATE_ADD}, WF_I64, {2, 900, 600, 5}},
    {"add_by_atomics", {WF_UPDATE_ADD, .any_order = true}, WF_F32, {1, 900, 700, 5}},
    {"group_count", {WF_UPDATE_ADD, .any_order = true}, WF_BF16, {1, 200, 600000, 64}},
    {"deal_into_buckets", {.kind = WF_UPDATE_MAXIMUM}, WF_BF16, {1, 200, 60000, 8}},
    {"deal_into_buckets", {.kind = WF_UPDATE_ADD}, WF_I32, {1, 900000, 9000000, 1}},
    {"group_count", {.kind = WF_UPDATE_MULTIPLY}, WF_BF16, {1, 200, 60000, 8}},
    {"group_count", {.kind = WF_UPDATE_ADD}, WF_F32, {1, 50000, 10000, 4096}},
};

START_TEST(sizes_choose_their_strategies) {
    kernel_names names = kernels_of(choices[_i].sizes, choices[_i].type, &choices[_i].how);
    ck_assert_str_eq(names.first, choices[_i].kernel);
}
END_TEST

static const struct kind_case {
    strategy *by;
    wf_update how;
    wf_type type, values_type;
    sizes sizes;
} kinds[] = {
    {NULL, {.combine = unless_one}, WF_F32, WF_I8, {2, 9, 40, 8}},
    {NULL, {.kind = WF_UPDATE_REPLACE}, WF_F16, WF_F16, {1, 9, 40, 3}},
    {indexed_update_by_owners, {.combine = unless_one}, WF_F32, WF_I8, {2, 9, 700, 8}},
    {indexed_update_by_owners, {.kind = WF_UPDATE_REPLACE}, WF_F16, WF_F32, {3, 900, 700, 1}},
    {indexed_update_by_bins, {.kind = WF_UPDATE_OR}, WF_BOOL, WF_BOOL, {1, 900, 2500, 1}},
    {indexed_update_by_election, {.kind = WF_UPDATE_REPLACE}, WF_BF16, WF_F32, {2, 200, 300, 8}},
    {indexed_update_by_election, {.kind = WF_UPDATE_REPLACE}, WF_F32, WF_F32, {2, 900, 500, 3}},
    {indexed_update_extremes, {.kind = WF_UPDATE_MAXIMUM}, WF_F32, WF_F32, {2, 300, 300, 8}},
    {indexed_update_extremes, {.kind = WF_UPDATE_MINIMUM}, WF_F64, WF_F16, {1, 300, 300, 5}},
    {indexed_update_extremes, {.kind = WF_UPDATE_MINIMUM}, WF_I32, WF_I32, {1, 300, 300, 5}},
    {indexed_update_extremes, {.kind = WF_UPDATE_OR}, WF_I64, WF_I8, {1, 300, 300, 6}},
    {indexed_update_sums, {.kind = WF_UPDATE_ADD}, WF_I64, WF_I32, {2, 900, 600, 5}},
    {indexed_update_sums, {WF_UPDATE_ADD, .any_order = true}, WF_F32, WF_F32, {1, 900, 700, 5}},
    {by_picking, {.kind = WF_UPDATE_ADD}, WF_F16, WF_I8, {1, 9000, 2000, 1}},
    {by_picking, {.kind = WF_UPDATE_MAXIMUM}, WF_F16, WF_F32, {1, 300, 20000, 3}},
    {by_picking, {.kind = WF_UPDATE_OR}, WF_BOOL, WF_BOOL, {20, 900, 400, 1}},
    {by_dealing, {.kind = WF_UPDATE_ADD}, WF_I16, WF_I64, {3, 9000, 2000, 1}},
    {by_dealing, {.kind = WF_UPDATE_MINIMUM}, WF_I8, WF_I8, {1, 900, 6000, 7}},
    {by_dealing, {.kind = WF_UPDATE_MINIMUM}, WF_F32, WF_F64, {1, 900, 2000, 2}},
    {indexed_update_by_runs, {.kind = WF_UPDATE_ADD}, WF_BF16, WF_F32, {1, 200, 600, 8}},
    {indexed_update_by_runs, {.combine = unless_one}, WF_I32, WF_I32, {1, 200, 2600, 8}},
    {indexed_update_by_runs, {.combine = unless_one}, WF_F32, WF_I8, {1, 200, 3600, 1}},
    {indexed_update_by_runs, {.kind = WF_UPDATE_MULTIPLY}, WF_F32, WF_F32, {1, 200, 600, 8}},
    {indexed_update_by_runs, {.kind = WF_UPDATE_MAXIMUM}, WF_BF16, WF_BF16, {1, 200, 600, 8}},
};

// The fifth turn has few good indices: all lie in the first chunk of a sorted order.
START_TEST(each_kind_is_exact_on_each_strategy) {
    const struct kind_case *c = &kinds[_i];
    sizes s = c->sizes;
    const spread spreads[] = {UNIFORM, SKEWED, SORTED, EQUAL, EQUAL};
    for (int turn = 0; turn < (int)ops_max(LENGTH(spreads), repeat_count()); turn++) {
        bool bad = turn == LENGTH(spreads) - 1;
        double *indices = draw_indices(spreads[turn % LENGTH(spreads)], s);
        for (int64_t i = 20; bad && i < s.count; i++)
            indices[i] = (double)s.extent;
        operands o = whole_operands(s, c->type, WF_I64, indices);
        o.rows = whole_tensor(c->values_type, o.rows.rank, o.rows.shape);
        if (c->how.kind == WF_UPDATE_MULTIPLY) {
            double *signs = numbers_of(&o.rows);
            for (int64_t i = 0; i < wf_tensor_count(&o.rows); i++)
                signs[i] = copysign(i % 97 ? 1 : 2, signs[i]);
            o.rows = tensor_of(c->values_type, o.rows.rank, o.rows.shape, signs);
        }
        check_update(c->by, &o, &c->how, bad ? "is out of range" : NULL);
    }
}
END_TEST

// Each pair of special numbers meets as two updates in one column, and as x and an update in
// others.
START_TEST(nans_infinities_and_subnormals_survive_atomics) {
    const double special[] = {NAN, -NAN, INFINITY, -INFINITY, 0x1p-149, -0x3p-149, 0x1p127, -5};
    enum { KINDS = 8, ROWS = KINDS * KINDS, COUNT = 3 * ROWS, WIDTH = 3, EXTENT = 2000 };
    const wf_update_kind kind[] = {WF_UPDATE_MAXIMUM, WF_UPDATE_MINIMUM, WF_UPDATE_ADD};
    double start[EXTENT * WIDTH] = {0}, values[COUNT * WIDTH], indices[COUNT];
    for (int i = 0; i < COUNT * WIDTH; i++) {
        int position = i / WIDTH, row = position % ROWS, column = i % WIDTH;
        const double turns[] = {special[row % KINDS], column ? -0.0 : special[row / KINDS], -0.0};
        indices[position] = row;
        start[row * WIDTH + column] = column ? special[row / KINDS] : 0;
        values[i] = turns[position / ROWS];
    }
    operands o = {.x = tensor_of(WF_F32, WF_SHAPE(1, EXTENT, WIDTH), start)};
    o.indices = tensor_of(WF_I64, WF_SHAPE(COUNT), indices);
    o.rows = tensor_of(WF_F32, WF_SHAPE(1, COUNT, WIDTH), values);
    check_update(_i < 3 ? by_picking : indexed_update_extremes, &o,
                 &(wf_update){.kind = kind[_i % 3]}, NULL);
}
END_TEST

// Rows get only -0.0, or 0.0, or numbers that may cancel.
START_TEST(sums_of_zero_have_the_right_sign) {
    sizes s = updates[_i].sizes;
    if (too_much(s))
        return;
    const double *indices = draw_indices(SKEWED, s);
    int64_t elements = s.outer * s.extent * s.inner, count = s.outer * s.count * s.inner;
    double *start = host_memory((size_t)elements * sizeof *start),
           *values = host_memory((size_t)count * sizeof *values);
    for (int64_t i = 0; i < elements; i++)
        start[i] = -0.0;
    for (int64_t i = 0; i < count; i++)
        values[i] = NUMBERS(-0.0, 0.0,
                            random_below(2) ? 1 : -1)[(int64_t)indices[i / s.inner % s.count] % 3];
    operands o = {tensor_of(WF_F32, WF_SHAPE(s.outer, s.extent, s.inner), start),
                  tensor_of(WF_I64, WF_SHAPE(s.count), indices),
                  tensor_of(WF_F32, WF_SHAPE(s.outer, s.count, s.inner), values)};
    const double *expected =
        updated(&o.x, &o.indices, &o.rows, &(wf_update){.kind = WF_UPDATE_ADD});
    run_update(updates[_i].by, &o.x, &o.indices, &o.rows, &(wf_update){.kind = WF_UPDATE_ADD});
    const double *found = numbers_of(&o.x);
    int64_t at = 0;
    while (at < elements && found[at] == expected[at] &&
           !signbit(found[at]) == !signbit(expected[at]))
        at++;
    ck_assert_int_eq(at, elements);
}
END_TEST

START_TEST(add_is_exact_however_the_indices_are_spread) {
    sizes s = updates[_i / SPREADS].sizes;
    spread how = (spread)(_i % SPREADS);
    if (on_interpreter() && s.count > 10000 && how != UNIFORM)
        return;
    operands o = whole_operands(s, how % 2 ? WF_BF16 : WF_F32, WF_I64, draw_indices(how, s));
    check_add(updates[_i / SPREADS].by, &o.x, &o.indices, &o.rows, 0, NULL);
}
END_TEST

static const struct {
    sizes sizes;
    spread spread;
    int lanes;
    bool dealt, grouped, in_parts;
} tallies[] = {
    {{1, 3000, 900, 3}, UNIFORM, 1, false, false, false}, // each column is a line of some buckets
    {{2, 700, 5000, 1}, SKEWED, 1, false, false, true},
    {{61, 30, 50, 3}, UNIFORM, 3, false, true, false},
    {{31, 1300, 101, 1}, UNIFORM, 1, false, true, false}, // the last bucket is empty
    {{68, 30, 52, 1}, UNIFORM, 2, false, true, false},    // cells lie across lines
    {{5, 9000, 4000, 1}, SORTED, 1, true, false, false},
    {{1, 9000, 36000, 1}, SKEWED, 1, true, false, true}, // crowded buckets
    {{6, 3000, 14001, 1}, SKEWED, 3, true, false, true},
    {{2, 2500, 3000, 3}, UNIFORM, 3, true, false, false},
    {{1, 700, 5000, 8}, EQUAL, 4, true, false, true},
    {{4, 700, 2000, 5}, SKEWED, 4, true, false, true},
    {{8, 9, 3000, 1}, SORTED, 4, true, false, false},  // runs cross several stretches
    {{3, 2, 41000, 1}, SORTED, 3, true, false, false}, // too many, so they are dealt
};

START_TEST(tallies_take_each_of_their_forms) {
    sizes s = tallies[_i].sizes;
    operands o = whole_operands(s, WF_F32, WF_I64, draw_indices(tallies[_i].spread, s));
    indexed_problem problem =
        on_small_device(indexed_describe_update(stream, "", &(wf_update){.kind = WF_UPDATE_ADD}, 1,
                                                (const wf_tensor *[]){&o.x, &o.indices, &o.rows}));
    tally_plan plan;
    ck_assert((tallies[_i].dealt ? tally_plan_dealing : tally_plan_picking)(&problem, &plan));
    ck_assert_int_eq(plan.key.lanes, tallies[_i].lanes);
    ck_assert_int_eq(plan.key.grouped, tallies[_i].grouped);
    ck_assert_int_eq(plan.most_parts > 0, tallies[_i].in_parts);
    for (int run = 0; run < repeat_count(); run++)
        check_add(tallies[_i].dealt ? by_dealing : by_picking, &o.x, &o.indices, &o.rows, 0, NULL);
}
END_TEST

// Each breaks the order in one place: by a descent, a negative index, or a bad one.
START_TEST(indices_that_are_almost_sorted_are_dealt) {
    sizes s = {1, 700, 5000, 2};
    const struct {
        int64_t position;
        double index;
    } breaks[] = {{31, 699}, {2047, 699}, {4999, 0}, {0, -1}, {4999, 700}, {4999, 0x1p32 + 699}};
    double *indices = draw_indices(SORTED, s);
    indices[breaks[_i].position] = breaks[_i].index;
    operands o = whole_operands(s, WF_F32, WF_I64, indices);
    check_add(by_dealing, &o.x, &o.indices, &o.rows, 0,
              breaks[_i].index >= 700 ? "is out of range" : NULL);
}
END_TEST

// Later ops count on that, whether the indices were sorted, crowded or neither.
START_TEST(a_deal_leaves_the_counters_at_zero) {
    sizes s = {1, 700, 20000, 2};
    operands o = whole_operands(s, WF_F32, WF_I64, draw_indices((spread)_i, s));
    check_add(by_dealing, &o.x, &o.indices, &o.rows, 0, NULL);
    wf_scratch scratch;
    assert_ok(wf_scratch_begin(stream, 0, &scratch));
    wf_tensor counters = {scratch.counters, WF_U32, 1, .shape = {WF_SCRATCH_COUNTERS}};
    static const double zeros[WF_SCRATCH_COUNTERS];
    assert_numbers(&counters, zeros, 0);
    wf_scratch_end(stream, &scratch);
}
END_TEST

// Each row has a scale of its own, from subnormal to huge, and terms of one sign.
START_TEST(a_small_sum_keeps_its_digits_beside_a_large_one) {
    enum { ROWS = 64, COUNT = 100 * ROWS };
    double indices[COUNT], values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        indices[i] = i % ROWS;
        values[i] = ldexp((i % 2 ? 1 : -1) * (1.5 + random_real() / 2), 4 * (i % ROWS) - 140);
    }
    operands o = {device_tensor(WF_F32, WF_SHAPE(1, ROWS, 1), NULL),
                  tensor_of(WF_I64, WF_SHAPE(COUNT), indices),
                  tensor_of(WF_F32, WF_SHAPE(1, COUNT, 1), values)};
    wf_update how = {.kind = WF_UPDATE_ADD};
    const double *expected = updated(&o.x, &o.indices, &o.rows, &how);
    run_update(by_picking, &o.x, &o.indices, &o.rows, &how);
    const double *found = numbers_of(&o.x);
    for (int row = 0; row < ROWS; row++)
        ck_assert_double_eq_tol(found[row] / expected[row], 1, 1e-6);
}
END_TEST

// Added one by one in f32, all but the first would be lost.
START_TEST(many_small_values_count_beside_an_outlier) {
    enum { COUNT = 16000 };
    double *values = host_memory(COUNT * sizeof *values);
    for (int i = 0; i < COUNT; i++)
        values[i] = i ? 1 : 0x1p30;
    operands o = {device_tensor(WF_F32, WF_SHAPE(1, 5000, 1), NULL),
                  device_tensor(WF_I64, WF_SHAPE(COUNT), NULL),
                  tensor_of(WF_F32, WF_SHAPE(1, COUNT, 1), values)};
    if (device->is_gpu)
        check_add(by_picking, &o.x, &o.indices, &o.rows, 0, NULL);
}
END_TEST

START_TEST(add_sorts_enough_indices_for_long_tiles) {
    sizes s = {1, 120000, 50000 + (int64_t)device->cores * 6200, 1};
    if (too_much(s))
        return;
    operands o = whole_operands(s, WF_F32, WF_I32, draw_indices(UNIFORM, s));
    check_add(indexed_update_by_runs, &o.x, &o.indices, &o.rows, 0, NULL);
}
END_TEST

START_TEST(add_repeats_its_bits) {
    sizes s = updates[_i].sizes;
    if (on_interpreter() && s.count > 10000)
        return;
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(s.count), draw_indices(SKEWED, s));
    wf_tensor values = real_tensor(WF_F32, WF_SHAPE(s.outer, s.count, s.inner));
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(s.outer, s.extent, s.inner), NULL);
    const double *first = NULL;
    for (int run = 0; run < repeat_count(); run++) {
        assert_ok(wf_memset(stream, x.data, 0, (size_t)wf_tensor_count(&x) * sizeof(float)));
        check_add(updates[_i].by, &x, &indices, &values, 1e-3, NULL);
        first = first ? first : numbers_of(&x);
        assert_numbers(&x, first, 0);
    }
}
END_TEST

START_TEST(bad_indices_are_reported_and_skipped) {
    sizes s = updates[_i].sizes;
    double *indices = draw_indices(UNIFORM, s);
    const double bad[] = {(double)s.extent, (double)-s.extent - 1, 0x1p32 + 1};
    for (int64_t i = 1; i < s.count; i += 3)
        indices[i] = bad[_i % 3];
    operands o = whole_operands(s, WF_F32, WF_I64, indices);
    char failure[100];
    snprintf(failure, sizeof failure, "select_add: index %.0f is out of range for extent %d",
             bad[_i % 3], (int)s.extent);
    check_add(updates[_i].by, &o.x, &o.indices, &o.rows, 0, failure);
    check_select(&o.rows, &o.x, &o.indices, failure + strlen("select_add"));
}
END_TEST

START_TEST(an_empty_axis_has_no_good_index) {
    sizes s = updates[(int[]){0, 3, 6, LENGTH(updates) - 1}[_i]].sizes;
    const double *indices = draw_indices(EQUAL, s);
    s.extent = 0;
    operands o = whole_operands(s, WF_F32, WF_I64, indices);
    check_add(NULL, &o.x, &o.indices, &o.rows, 0,
              "select_add: index -1 is out of range for extent 0");
    check_select(&o.rows, &o.x, &o.indices, "select: index -1 is out of range for extent 0");
}
END_TEST

// No tensor of that extent is needed to group its indices.
START_TEST(grouping_is_stable_with_rows_of_64_bits) {
    enum { COUNT = 1500 };
    double numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (double)((random_below(3) << 32) + random_below(5));
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(COUNT), numbers);
    wf_tensor x = {.type = WF_U8, .rank = 1, .shape = {(int64_t)3 << 32}};
    indexed_problem problem = indexed_describe(stream, "group", &x, 0, &indices, NULL);
    wf_tensor room =
        device_tensor(WF_U64, WF_SHAPE((int64_t)indexed_grouping_bytes(&problem) / 8), NULL);
    indexed_groups groups;
    assert_ok(indexed_group(&problem, room.data, &groups));

    const uint64_t *rows = read_back(&room), *positions = rows + ops_room(WF_U64, COUNT) / 8;
    for (int i = 0; i < COUNT; i++) {
        ck_assert(positions[i] < COUNT && (double)rows[i] == numbers[positions[i]]);
        ck_assert(i == 0 || rows[i - 1] < rows[i] ||
                  (rows[i - 1] == rows[i] && positions[i - 1] < positions[i]));
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, sizes_choose_their_strategies, 0, LENGTH(choices));
    tcase_add_loop_test(tests, each_kind_is_exact_on_each_strategy, 0, LENGTH(kinds));
    tcase_add_loop_test(tests, nans_infinities_and_subnormals_survive_atomics, 0, 5);
    tcase_add_loop_test(tests, sums_of_zero_have_the_right_sign, 0, LENGTH(updates));
    tcase_add_loop_test(tests, add_is_exact_however_the_indices_are_spread, 0,
                        LENGTH(updates) * SPREADS);
    tcase_add_loop_test(tests, tallies_take_each_of_their_forms, 0, LENGTH(tallies));
    tcase_add_loop_test(tests, indices_that_are_almost_sorted_are_dealt, 0, 6);
    tcase_add_loop_test(tests, a_deal_leaves_the_counters_at_zero, 0, SPREADS);
    tcase_add_test(tests, a_small_sum_keeps_its_digits_beside_a_large_one);
    tcase_add_test(tests, many_small_values_count_beside_an_outlier);
    tcase_add_test(tests, add_sorts_enough_indices_for_long_tiles);
    tcase_add_loop_test(tests, add_repeats_its_bits, 0, LENGTH(updates));
    tcase_add_loop_test(tests, bad_indices_are_reported_and_skipped, 0, LENGTH(updates));
    tcase_add_loop_test(tests, an_empty_axis_has_no_good_index, 0, 4);
    tcase_add_test(tests, grouping_is_stable_with_rows_of_64_bits);
}
