// Ops that move values between the lanes of a vector or a warp, or through memory.
#include "op_trial.h"

#include <math.h>

static op_cases random_cases(wf_type type, int count) {
    op_cases cases = blank_cases(count * wf_type_lanes(type));
    for (int i = 0; i < 3 * cases.count; i++)
        cases.operands[i / 3][i % 3] = random_operand(type);
    return cases;
}

// Says which lane of the first operand, counted over all work items, a lane of a result holds.
typedef int source_of(const op_trial *t, int item, int lane);
enum { ZERO = -1, SECOND_OPERAND = -2 }; // of that: its item's lane 0

static void assert_moved(op_trial *t, const char *what, source_of *source) {
    int lanes = wf_type_lanes(next_result(t));
    for (int i = 0; i < t->items * lanes; i++) {
        int from = source(t, i / lanes, i % lanes);
        assert_result(t, what, i,
                      from >= 0      ? case_at(t, from)[0]
                      : from == ZERO ? 0
                                     : case_at(t, i / lanes * t->lanes)[1]);
    }
}

// Goes past both ends of the widest vector.
static int position_in(int item) {
    return item % 19 - 1;
}

static int extracted(const op_trial *t, int item, int lane) {
    int position = position_in(item);
    return position >= 0 && position < t->lanes ? item * t->lanes + position + lane : ZERO;
}

static int inserted(const op_trial *t, int item, int lane) {
    return lane == position_in(item) ? SECOND_OPERAND : item * t->lanes + lane;
}

static int reversed(const op_trial *t, int item, int lane) {
    return (item + 1) * t->lanes - 1 - lane;
}

static int last_lane(const op_trial *t, int item, int lane) {
    return reversed(t, item, lane) + lane;
}

static int in_place(const op_trial *t, int item, int lane) {
    return item * t->lanes + lane;
}

static int replaced_last(const op_trial *t, int item, int lane) {
    return lane == t->lanes - 1 ? SECOND_OPERAND : in_place(t, item, lane);
}

static int private_element(const op_trial *t, int item, int lane) {
    return item % 3 == item % 5 ? in_place(t, item, lane) : ZERO;
}

START_TEST(lanes_are_picked_at_build_time_or_at_run_time) {
    op_trial *t = begin_trial((wf_type)_i, random_cases((wf_type)_i, 64));
    wf_value position = wf_sub(wf_rem(t->item, 19), 1), part = wf_extract(t->x[1], 0);
    int order[WF_MAX_LANES];
    for (int lane = 0; lane < t->lanes; lane++)
        order[lane] = t->lanes - 1 - lane;
    keep_result(t, wf_extract(t->x[0], position));
    keep_result(t, wf_insert(t->x[0], wf_cast(position, WF_I8), part));
    keep_result(t, wf_insert(t->x[0], t->lanes - 1, part));
    keep_result(t, wf_swizzle(t->x[0], order, t->lanes));
    keep_result(t, wf_broadcast(wf_extract(t->x[0], t->lanes - 1), 3));
    wf_value array = wf_private(t->k, "array", t->type, 5);
    wf_store(array, wf_rem(t->item, 3), t->x[0]);
    keep_result(t, wf_load(array, wf_rem(t->item, 5)));
    for (unsigned hint = WF_STREAMING; hint <= WF_BYPASS_L1; hint *= 2) {
        wf_value index, memory = wf_with(result_memory(t, t->type, &index), hint);
        wf_store(memory, index, wf_load(wf_with(t->in, hint), t->item));
        keep_result(t, wf_load(memory, index));
    }
    run_trial(t, NULL);
    assert_moved(t, "extract", extracted);
    assert_moved(t, "insert", inserted);
    assert_moved(t, "constant insert", replaced_last);
    assert_moved(t, "swizzle", reversed);
    assert_moved(t, "broadcast", last_lane);
    assert_moved(t, "private array", private_element);
    for (int i = 0; i < 4; i++)
        assert_moved(t, "hinted access", in_place);
}

static int from_lane(const op_trial *t, int item, int lane, int warp_lane) {
    bool exists = warp_lane >= 0 && warp_lane < device->warp_size;
    return in_place(t, exists ? item - item % device->warp_size + warp_lane : item, lane);
}

static int shuffled(const op_trial *t, int item, int lane) {
    return from_lane(t, item, lane, (item * 7 - 40) & (device->warp_size - 1));
}

static int crossed(const op_trial *t, int item, int lane) {
    return from_lane(t, item, lane, (item ^ 37) % device->warp_size);
}

static int from_below(const op_trial *t, int item, int lane) {
    return from_lane(t, item, lane, item % device->warp_size - 3);
}

static int from_above(const op_trial *t, int item, int lane) {
    return from_lane(t, item, lane, item % device->warp_size + item % 7);
}

static int from_first(const op_trial *t, int item, int lane) {
    return from_lane(t, item, lane, 0);
}

START_TEST(every_type_is_shuffled_alone_and_in_a_struct) {
    op_trial *t = begin_trial((wf_type)_i, random_cases((wf_type)_i, 128));
    wf_value pair = wf_struct(WF_VALUES(t->item, t->x[0]));
    keep_result(t, wf_shuffle(t->x[0], wf_sub(wf_mul(t->item, 7), 40)));
    keep_result(t, wf_extract(wf_shuffle_xor(pair, 37), 1));
    keep_result(t, wf_shuffle_up(t->x[0], 3));
    keep_result(t, wf_shuffle_down(t->x[0], wf_rem(t->item, 7)));
    keep_result(t, wf_warp_broadcast(t->x[0]));
    run_trial(t, NULL);
    assert_moved(t, "shuffle", shuffled);
    assert_moved(t, "shuffle_xor", crossed);
    assert_moved(t, "shuffle_up", from_below);
    assert_moved(t, "shuffle_down", from_above);
    assert_moved(t, "warp_broadcast", from_first);
}

// The lanes of the item's warp whose first operand has the item's bits, or else is true.
static uint64_t lanes_where(const op_trial *t, int item, bool matching) {
    uint64_t mask = 0;
    for (int lane = 0; lane < device->warp_size; lane++) {
        uint64_t bits = case_at(t, from_lane(t, item, 0, lane))[0];
        mask |= (matching ? bits == case_at(t, item)[0] : cast_bits(WF_BOOL, t->type, bits))
                << lane;
    }
    return mask;
}

START_TEST(warps_vote_and_match) {
    uint64_t edges[MOST_EDGES];
    int count = edge_values((wf_type)_i, edges);
    op_cases cases = blank_cases(256); // all false, all true, and mixed
    for (int i = 64; i < cases.count; i++)
        cases.operands[i][0] = edges[i < 128 ? 2 : random_below(count)];
    op_trial *t = begin_trial((wf_type)_i, cases);
    wf_value truth = wf_cast(t->x[0], WF_BOOL);
    keep_result(t, wf_match(t->x[0]));
    keep_result(t, wf_ballot(truth));
    keep_result(t, wf_warp_any(truth));
    keep_result(t, wf_warp_all(truth));
    run_trial(t, NULL);
    for (int which = 0; which < 4; which++) {
        next_result(t);
        for (int item = 0; item < t->items; item++) {
            uint64_t mask = lanes_where(t, item, which == 0);
            const uint64_t expected[] = {mask, mask, mask != 0,
                                         __builtin_popcountll(mask) == device->warp_size};
            assert_result(t, "vote", item, expected[which]);
        }
    }
}

// Optimizers join the two comparisons into one, which must stay false of a NaN.
START_TEST(a_nan_votes_neither_less_nor_greater) {
    op_cases cases = blank_cases(device->warp_size);
    for (int lane = 0; lane < cases.count; lane++)
        cases.operands[lane][0] = lane == 3 ? 0x3F800000 : 0x7FC00000;
    op_trial *t = begin_trial(WF_F32, cases);
    keep_result(t, wf_ballot(wf_or(wf_lt(t->x[0], 0), wf_gt(t->x[0], 0))));
    run_trial(t, NULL);
    next_result(t);
    assert_result(t, "ballot", 0, 1 << 3);
}

static uint64_t combined(const char *name, wf_type type, uint64_t a, uint64_t b, uint64_t c) {
    return expected_bits(op_named(name, type), type, type, (const uint64_t[]){a, b, c});
}

static uint64_t tree_sum(const op_trial *t, int first, int count) {
    int lower = (count + 1) / 2;
    return count == 1 ? case_at(t, first)[0]
                      : combined("add", t->type, tree_sum(t, first, lower),
                                 tree_sum(t, first + lower, count - lower), 0);
}

static uint64_t dot_product(const op_trial *t, int first) {
    bool fuses = wf_type_is_float(t->type);
    wf_type carrier = fuses && lane_bits(t->type) == 16 ? WF_F32 : t->type;
    uint64_t sum = fuses ? nearest_bits(carrier, -0.0) : 0;
    for (int lane = first; lane < first + t->lanes; lane++) {
        uint64_t a = cast_bits(carrier, t->type, case_at(t, lane)[0]);
        uint64_t b = cast_bits(carrier, t->type, case_at(t, lane)[1]);
        sum = fuses ? combined("fma", carrier, a, b, sum)
                    : combined("add", carrier, sum, combined("mul", carrier, a, b, 0), 0);
    }
    return cast_bits(t->type, carrier, sum);
}

static int lanes_below(const op_trial *t, int first) {
    int count = 0;
    for (int lane = first; lane < first + t->lanes; lane++)
        count +=
            exact_value(t->type, case_at(t, lane)[0]) < exact_value(t->type, case_at(t, lane)[1]);
    return count;
}

START_TEST(lanes_reduce_in_their_stated_order) {
    op_trial *t = begin_trial((wf_type)_i, random_cases((wf_type)_i, 128));
    keep_result(t, wf_reduce_lanes(WF_SUM, t->x[0]));
    keep_result(t, wf_dot(t->x[0], t->x[1]));
    keep_result(t, wf_any(wf_lt(t->x[0], t->x[1])));
    keep_result(t, wf_all(wf_lt(t->x[0], t->x[1])));
    run_trial(t, NULL);
    for (int which = 0; which < 4; which++) {
        next_result(t);
        for (int item = 0, first = 0; item < t->items; item++, first += t->lanes)
            assert_result(t, "reduction", item,
                          which == 0   ? tree_sum(t, first, t->lanes)
                          : which == 1 ? dot_product(t, first)
                                       : lanes_below(t, first) > (which == 2 ? 0 : t->lanes - 1));
    }
}

START_TEST(each_type_has_its_ends) {
    op_trial *t = begin_trial(WF_I32, blank_cases(1));
    for (wf_type scalar = WF_BOOL; scalar < WF_STRUCT; scalar++) {
        keep_result(t, wf_lowest(t->k, wf_vector(scalar, 2)));
        keep_result(t, wf_zero(t->k, wf_vector(scalar, 2)));
        keep_result(t, wf_highest(t->k, wf_vector(scalar, 2)));
    }
    run_trial(t, NULL);
    const long double ends[] = {-INFINITY, 0, INFINITY};
    for (int i = 0; i < t->result_count; i++) {
        wf_type type = wf_type_scalar(next_result(t));
        uint64_t expected = type == WF_BOOL ? i == 2 : nearest_bits(type, ends[i % 3]);
        // A cast stops one short of the infinities that e5m2 has.
        assert_result(t, "end", 1, expected + (type == WF_F8E5M2 && expected));
    }
}

START_TEST(structs_pass_through_loops_branches_and_selects) {
    op_trial *t = begin_trial(WF_F32, random_cases(WF_F32, 64));
    wf_var best = wf_var_of(wf_struct(WF_VALUES(t->x[0], wf_zero(t->k, WF_INDEX))));
    WF_FOR(t->k, i, 1, 3, 1) {
        wf_value own = wf_struct(WF_VALUES(wf_select(wf_eq(i, 1), t->x[1], t->x[2]), i));
        WF_IF(t->k, wf_gt(wf_extract(own, 0), wf_extract(wf_get(best), 0)))
            wf_set(best, own);
    }
    wf_value none = wf_insert(wf_get(best), 1, 9);
    keep_result(t, wf_extract(wf_select(wf_lt(t->item, 60), wf_get(best), none), 1));
    run_trial(t, NULL);
    next_result(t);
    for (int item = 0; item < t->items; item++) {
        const uint64_t *x = case_at(t, item);
        uint64_t at = 0;
        for (uint64_t i = 1; i < 3; i++)
            at = exact_value(WF_F32, x[i]) > exact_value(WF_F32, x[at]) ? i : at;
        assert_result(t, "arg max", item, item < 60 ? at : 9);
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_nan_votes_neither_less_nor_greater);
    add_for_types(tests, lanes_are_picked_at_build_time_or_at_run_time, NULL, WF_MAX_LANES);
    add_for_types(tests, every_type_is_shuffled_alone_and_in_a_struct, NULL, WF_MAX_LANES);
    add_for_types(tests, warps_vote_and_match, NULL, 1);
    add_for_types(tests, lanes_reduce_in_their_stated_order, is_number_type, WF_MAX_LANES);
    tcase_add_test(tests, each_type_has_its_ends);
    tcase_add_test(tests, structs_pass_through_loops_branches_and_selects);
}
