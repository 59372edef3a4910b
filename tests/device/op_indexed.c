// wf_op_select, and the updates of wf_op_select_assign.
#include "runtime/ops/indexed/indexed.h"
#include "samples.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef enum spread { UNIFORM, SKEWED, SORTED, SORTED_BY_PARTS, EQUAL, SPREADS } spread;

// x is [outer, extent, inner], indexed along its middle axis.
typedef struct sizes {
    int64_t outer, extent, count, inner;
} sizes;

static int64_t draw_index(spread how, int64_t position, sizes s) {
    switch (how) {
    case SKEWED: return random_below(1 + random_below(1 + random_below(s.extent)) / 16);
    case SORTED: return position * s.extent / s.count;
    case SORTED_BY_PARTS: return position % 16384 * s.extent / 16384; // descents between tiles only
    case EQUAL: return -1;
    default: return random_below(2 * s.extent) - s.extent;
    }
}

static double *draw_indices(spread how, sizes s) {
    double *indices = host_memory((size_t)s.count * sizeof *indices);
    for (int64_t i = 0; i < s.count; i++)
        indices[i] = (double)draw_index(how, i, s);
    return indices;
}

// The element of x that goes with an element of the rows, or -1 for a bad index.
static int64_t partner(const wf_tensor *x, const double *indices, int64_t count, int64_t element) {
    int64_t extent = x->shape[1], inner = x->shape[2];
    int64_t index = (int64_t)indices[element / inner % count];
    if (index < -extent || index >= extent)
        return -1;
    return (element / inner / count * extent + (index + extent) % extent) * inner + element % inner;
}

static void assert_wait(const char *failure) {
    if (failure)
        assert_fails(wf_wait(stream), WF_KERNEL_FAILED, failure);
}

static void check_select(const wf_tensor *out, const wf_tensor *x, const wf_tensor *indices,
                         const char *failure) {
    const double *table = numbers_of(x), *named = numbers_of(indices);
    int64_t count = wf_tensor_count(out);
    double *expected = host_memory((size_t)count * sizeof *expected);
    for (int64_t i = 0; i < count; i++) {
        int64_t source = partner(x, named, indices->shape[0], i);
        expected[i] = source < 0 ? 0 : table[source];
    }
    assert_ok(wf_op_select(stream, out, x, 1, indices));
    assert_wait(failure);
    assert_numbers(out, expected, 0);
}

// Associative, but it does not commute, and 0 is no identity: the last update that is not 1.
static wf_value unless_one(wf_value earlier, wf_value later) {
    wf_var result = wf_var_of(later);
    WF_IF(wf_kernel_of(later), wf_eq(later, 1))
        wf_set(result, earlier);
    return wf_get(result);
}

static double combined(const wf_update *how, double earlier, double later) {
    if (how->combine)
        return later == 1 ? earlier : later;
    switch (how->kind) {
    case WF_UPDATE_REPLACE: return later;
    case WF_UPDATE_ADD: return earlier + later;
    case WF_UPDATE_MULTIPLY: return earlier * later;
    case WF_UPDATE_MINIMUM: return isnan(earlier) || earlier < later ? earlier : later;
    case WF_UPDATE_MAXIMUM: return isnan(earlier) || earlier > later ? earlier : later;
    default: return (double)((int64_t)earlier | (int64_t)later);
    }
}

static double *updated(const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
                       const wf_update *how) {
    const double *updates = numbers_of(values), *named = numbers_of(indices);
    double *expected = numbers_of(x);
    for (int64_t i = 0, count = wf_tensor_count(values); i < count; i++) {
        int64_t target = partner(x, named, indices->shape[0], i);
        if (target >= 0)
            expected[target] = combined(how, expected[target], updates[i]);
    }
    return expected;
}

typedef wf_status strategy(const indexed_problem *problem);

// Small cases would all take the same strategy, so a test may name another. Some are only for GPUs.
static void run_update(strategy *by, const wf_tensor *x, const wf_tensor *indices,
                       const wf_tensor *values, const wf_update *how) {
    bool everywhere = by == indexed_update_by_runs || by == indexed_update_by_election;
    if (by && (device->is_gpu || everywhere)) {
        const char *op = how->kind == WF_UPDATE_ADD ? "select_add" : "select_assign";
        indexed_problem problem =
            indexed_describe_update(stream, op, how, 1, (const wf_tensor *[]){x, indices, values});
        assert_ok(by(&problem));
    } else if (how->kind == WF_UPDATE_ADD && !how->any_order && !how->grouping) {
        assert_ok(wf_op_select_add(stream, x, -2, indices, values));
    } else {
        assert_ok(wf_op_select_assign(stream, x, 1, indices, values, how));
    }
}

static void check_add_by(strategy *by, const wf_tensor *x, const wf_tensor *indices,
                         const wf_tensor *values, double tolerance, const char *failure) {
    wf_update how = {.kind = WF_UPDATE_ADD};
    const double *expected = updated(x, indices, values, &how);
    run_update(by, x, indices, values, &how);
    assert_wait(failure);
    assert_numbers(x, expected, tolerance);
}

static void check_add(const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
                      double tolerance, const char *failure) {
    check_add_by(NULL, x, indices, values, tolerance, failure);
}

typedef struct operands {
    wf_tensor x, indices, rows;
} operands;

static operands whole_operands(sizes s, wf_type type, wf_type index_type, const double *indices) {
    operands o = {.x = whole_tensor(type, WF_SHAPE(s.outer, s.extent, s.inner))};
    o.indices = tensor_of(index_type, WF_SHAPE(s.count), indices);
    o.rows = whole_tensor(type, WF_SHAPE(s.outer, s.count, s.inner));
    return o;
}

static void check_update(strategy *by, const operands *o, const wf_update *how,
                         const char *failure) {
    const double *expected = updated(&o->x, &o->indices, &o->rows, how);
    run_update(by, &o->x, &o->indices, &o->rows, how);
    assert_wait(failure);
    assert_numbers(&o->x, expected, 0);
}

static bool too_much(sizes s) {
    return too_big(WF_SHAPE(s.outer, s.extent + 4 * s.count, s.inner));
}

static const sizes selections[] = {
    {1, 3, 1, 1},    {1, 50, 300, 64}, {1, 100, 1500, 3},
    {3, 40, 70, 50}, {33, 90, 77, 1},  {1, 4, 3, 5000},
};

START_TEST(select_copies_rows_of_any_width) {
    sizes s = selections[_i / 2];
    if (too_much(s) || (_i % 2 && s.extent > 1000))
        return;
    operands o = whole_operands(s, _i % 2 ? WF_BF16 : WF_F32, WF_I64, draw_indices(UNIFORM, s));
    check_select(&o.rows, &o.x, &o.indices, NULL);
}
END_TEST

static const struct update_case {
    strategy *by;
    sizes sizes;
} updates[] = {
    {NULL, {2, 9, 40, 24}},
    {indexed_update_by_bins, {5, 70, 600, 1}},
    {indexed_update_by_bins, {1, 256, 7000, 2}}, // in parts
    {indexed_update_sums, {2, 9000, 3000, 1}},
    {indexed_update_by_runs, {2, 20, 1100, 8}},     // one pass
    {indexed_update_by_owners, {2, 300, 900, 8}},   // short lists
    {indexed_update_by_owners, {1, 5, 4500, 3}},    // long ones
    {indexed_update_by_runs, {1, 300, 2500, 5}},    // two passes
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
    {"update_by_bins", {.kind = WF_UPDATE_ADD}, WF_F32, {1, 256, 7000, 2}},
    {"find_negative_zeros", {.kind = WF_UPDATE_ADD}, WF_F32, {2, 9000, 300000, 1}},
    {"replace_election", {.kind = WF_UPDATE_REPLACE}, WF_BF16, {2, 90000, 30000, 8}},
    {"update_extremes", {.kind = WF_UPDATE_MAXIMUM}, WF_F32, {2, 300, 300, 8}},
    {"add_by_atomics", {.kind = WF_UPDATE_ADD}, WF_I64, {2, 900, 600, 5}},
    {"add_by_atomics", {WF_UPDATE_ADD, .any_order = true}, WF_F32, {1, 900, 700, 5}},
    {"group_count", {WF_UPDATE_ADD, .any_order = true}, WF_BF16, {1, 200, 60000, 8}},
    {"group_count", {.kind = WF_UPDATE_MAXIMUM}, WF_BF16, {1, 200, 60000, 8}},
    {"group_count", {.kind = WF_UPDATE_ADD}, WF_F32, {1, 50000, 10000, 4096}},
};

START_TEST(sizes_choose_their_strategies) {
    sizes s = choices[_i].sizes;
    wf_type type = choices[_i].type;
    wf_tensor x = unbacked_tensor(0, type, WF_SHAPE(s.outer, s.extent, s.inner));
    wf_tensor indices = unbacked_tensor(1, WF_I64, WF_SHAPE(s.count));
    wf_tensor values = unbacked_tensor(2, type, WF_SHAPE(s.outer, s.count, s.inner));
    kernel_names names;
    wf_stream *rehearsal = rehearse(&names);
    assert_ok(wf_op_select_assign(rehearsal, &x, 1, &indices, &values, &choices[_i].how));
    wf_stream_free(rehearsal);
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
    {indexed_update_by_runs, {.kind = WF_UPDATE_ADD}, WF_BF16, WF_F32, {1, 200, 600, 8}},
    {indexed_update_by_runs, {.combine = unless_one}, WF_I32, WF_I32, {1, 200, 2600, 8}},
    {indexed_update_by_runs, {.combine = unless_one}, WF_F32, WF_I8, {1, 200, 3600, 1}},
    {indexed_update_by_runs, {.kind = WF_UPDATE_MULTIPLY}, WF_F32, WF_F32, {1, 200, 600, 8}},
    {indexed_update_by_runs, {.kind = WF_UPDATE_MAXIMUM}, WF_BF16, WF_BF16, {1, 200, 600, 8}},
};

// The fourth turn has few good indices: all lie in the first chunk of a sorted order.
START_TEST(each_kind_is_exact_on_each_strategy) {
    const struct kind_case *c = &kinds[_i];
    sizes s = c->sizes;
    const spread spreads[] = {UNIFORM, SKEWED, EQUAL, EQUAL};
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
    wf_update how = {.kind = kind[_i]};
    check_update(how.kind == WF_UPDATE_ADD ? indexed_update_sums : indexed_update_extremes, &o,
                 &how, NULL);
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

START_TEST(add_is_exact_however_the_indices_are_spread) {
    sizes s = updates[_i / SPREADS].sizes;
    spread how = (spread)(_i % SPREADS);
    if (on_interpreter() && s.count > 10000 && how != UNIFORM)
        return;
    operands o = whole_operands(s, how % 2 ? WF_BF16 : WF_F32, WF_I64, draw_indices(how, s));
    check_add_by(updates[_i / SPREADS].by, &o.x, &o.indices, &o.rows, 0, NULL);
}
END_TEST

START_TEST(add_sorts_enough_indices_for_long_tiles) {
    sizes s = {1, 120000, 50000 + (int64_t)device->cores * 6200, 1};
    if (too_much(s))
        return;
    operands o = whole_operands(s, WF_F32, WF_I32, draw_indices(UNIFORM, s));
    check_add_by(indexed_update_by_runs, &o.x, &o.indices, &o.rows, 0, NULL);
}
END_TEST

START_TEST(add_repeats_its_bits) {
    sizes s = updates[_i].sizes;
    wf_tensor indices = tensor_of(WF_I64, WF_SHAPE(s.count), draw_indices(SKEWED, s));
    wf_tensor values = real_tensor(WF_F32, WF_SHAPE(s.outer, s.count, s.inner));
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(s.outer, s.extent, s.inner), NULL);
    const double *first = NULL;
    for (int run = 0; run < repeat_count(); run++) {
        assert_ok(wf_memset(stream, x.data, 0, (size_t)wf_tensor_count(&x) * sizeof(float)));
        check_add_by(updates[_i].by, &x, &indices, &values, 1e-3, NULL);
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
    check_add_by(updates[_i].by, &o.x, &o.indices, &o.rows, 0, failure);
    check_select(&o.rows, &o.x, &o.indices, failure + strlen("select_add"));
}
END_TEST

START_TEST(an_empty_axis_has_no_good_index) {
    sizes s = updates[(int[]){0, 1, 4, LENGTH(updates) - 1}[_i]].sizes;
    const double *indices = draw_indices(EQUAL, s);
    s.extent = 0;
    operands o = whole_operands(s, WF_F32, WF_I64, indices);
    check_add(&o.x, &o.indices, &o.rows, 0, "select_add: index -1 is out of range for extent 0");
    check_select(&o.rows, &o.x, &o.indices, "select: index -1 is out of range for extent 0");
}
END_TEST

START_TEST(no_indices_change_nothing) {
    operands o = whole_operands((sizes){2, 3, 0, 4}, WF_F32, WF_I64, NUMBERS(0));
    check_add(&o.x, &o.indices, &o.rows, 0, NULL);
    check_select(&o.rows, &o.x, &o.indices, NULL);
}
END_TEST

static const wf_type type_pairs[][2] = {
    {WF_F16, WF_I8}, {WF_F64, WF_U8}, {WF_I32, WF_I16}, {WF_U8, WF_U32}, {WF_I64, WF_U64},
};

START_TEST(values_and_indices_have_any_types) {
    sizes s = {1, 100, _i % 2 ? 200 : 20, 16};
    operands o = whole_operands(s, type_pairs[_i][0], type_pairs[_i][1], draw_indices(SORTED, s));
    check_add(&o.x, &o.indices, &o.rows, 0, NULL);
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
    check_add(&x, &indices, &rows, 0, NULL);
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
    check_add(&x, &indices, &rows, 0, NULL);
    check_select(&rows, &x, &indices, NULL);
}
END_TEST

START_TEST(inputs_are_read_before_an_output_that_overlaps_them) {
    sizes s = {1, 600, 600, 4};
    operands o = whole_operands(s, WF_F32, WF_I64, draw_indices(UNIFORM, s));
    check_add(&o.x, &o.indices, &o.x, 0, NULL);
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
    tcase_add_loop_test(tests, sizes_choose_their_strategies, 0, LENGTH(choices));
    tcase_add_loop_test(tests, add_is_exact_however_the_indices_are_spread, 0,
                        LENGTH(updates) * SPREADS);
    tcase_add_loop_test(tests, each_kind_is_exact_on_each_strategy, 0, LENGTH(kinds));
    tcase_add_loop_test(tests, nans_infinities_and_subnormals_survive_atomics, 0, 3);
    tcase_add_loop_test(tests, sums_of_zero_have_the_right_sign, 0, LENGTH(updates));
    tcase_add_test(tests, a_grouping_serves_many_updates);
    tcase_add_test(tests, add_sorts_enough_indices_for_long_tiles);
    tcase_add_loop_test(tests, add_repeats_its_bits, 0, LENGTH(updates));
    tcase_add_loop_test(tests, bad_indices_are_reported_and_skipped, 0, LENGTH(updates));
    tcase_add_loop_test(tests, an_empty_axis_has_no_good_index, 0, 4);
    tcase_add_test(tests, no_indices_change_nothing);
    tcase_add_test(tests, indices_have_any_rank_and_a_combine_any_type);
    tcase_add_loop_test(tests, values_and_indices_have_any_types, 0, LENGTH(type_pairs));
    tcase_add_test(tests, a_huge_unsigned_index_is_not_negative);
    tcase_add_test(tests, tensors_need_only_the_alignment_of_an_element);
    tcase_add_test(tests, tensors_have_any_strides);
    tcase_add_test(tests, inputs_are_read_before_an_output_that_overlaps_them);
    tcase_add_test(tests, a_table_may_need_64_bit_addresses);
    tcase_add_test(tests, grouping_is_stable_with_rows_of_64_bits);
    tcase_add_test(tests, errors_name_the_argument_and_leave_the_output);
}
