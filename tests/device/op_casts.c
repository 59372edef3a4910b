// Every cast and bit cast, in kernels and in wf_convert.
#include "op_trial.h"

#include <math.h>

#define EACH_STORED_TYPE(type) \
    for (wf_type type = WF_BOOL; (type) < WF_STRUCT; (type) += (type) == WF_INDEX - 1 ? 2 : 1)

// Adds a number and the values of the type on either side of it.
static void add_neighbours(op_cases *cases, wf_type type, long double number) {
    for (int step = -1; step <= 1; step++) {
        uint64_t bits = nearest_bits(type, number) + (uint64_t)step;
        cases->operands[cases->count++][0] = bits & UINT64_MAX >> (64 - lane_bits(type));
    }
}

// Beside a tie of a narrower float, rounding in two steps goes the wrong way.
static op_cases hard_cases(wf_type type, int ties) {
    op_cases cases = blank_cases(3 * (MOST_EDGES + 2 * 66 + 6 * ties));
    uint64_t edges[MOST_EDGES];
    cases.count = edge_values(type, edges);
    for (int i = 0; i < cases.count; i++)
        cases.operands[i][0] = edges[i];
    for (int i = 0; i < 2 * 66; i++)
        add_neighbours(&cases, type, ldexpl(i % 2 ? -1 : 1, i / 2));
    for (wf_type to = WF_F8E4M3; to <= WF_F64; to++) {
        int edge_count = edge_values(to, edges);
        for (int i = 0; i < ties; i++) {
            uint64_t below = i < edge_count ? edges[i]
                             : i % 2        ? random_operand(to)
                                            : cast_bits(to, type, random_operand(type));
            long double low = exact_value(to, below), step = exact_value(to, below ^ 1) - low;
            add_neighbours(&cases, type, low + (below % 2 ? -step : step) / 2);
        }
    }
    return cases;
}

static op_cases cast_cases(wf_type type) {
    int bits = lane_bits(type);
    bool takes_all = wf_type_lanes(type) == 1 && (whole_matrix() || device->is_gpu ||
                                                  (!on_interpreter() && device->warp_size == 32));
    if (bits > 16 || (bits == 16 && !takes_all))
        return hard_cases(type, takes_all ? 1000 : 60);
    op_cases cases = blank_cases(1 << bits);
    for (int i = 0; i < cases.count; i++)
        cases.operands[i][0] = (uint64_t)i;
    return cases;
}

START_TEST(each_cast_rounds_once) {
    op_trial *t = begin_trial((wf_type)_i, cast_cases((wf_type)_i));
    EACH_STORED_TYPE(to) {
        keep_result(t, wf_cast(t->x[0], to));
    }
    run_trial(t, NULL);
    EACH_STORED_TYPE(to) {
        next_result(t);
        for (int lane = 0; lane < t->cases.count; lane++) {
            const uint64_t *from = case_at(t, lane);
            uint64_t converted = 0;
            wf_convert(&converted, to, from, wf_type_scalar(t->type), 1);
            assert_result(t, "cast", lane, cast_bits(to, t->type, *from));
            assert_result(t, "wf_convert", lane, converted);
        }
    }
}

static bool has_plain_bits(wf_type type) {
    return wf_type_scalar(type) != WF_BOOL && wf_type_scalar(type) != WF_INDEX;
}

START_TEST(a_bitcast_keeps_every_bit_with_lane_0_lowest) {
    op_trial *t = begin_trial((wf_type)_i, edge_cases((wf_type)_i, 100));
    size_t size = wf_type_size(t->type), lane_size = size / (size_t)t->lanes;
    EACH_STORED_TYPE(scalar) {
        wf_type to = wf_vector(scalar, (int)(size / wf_type_size(scalar)));
        if (has_plain_bits(to) && wf_type_size(to) == size)
            keep_result(t, wf_bitcast(t->x[0], to));
    }
    run_trial(t, NULL);
    for (int i = 0; i < t->result_count; i++) {
        size_t part = wf_type_size(wf_type_scalar(next_result(t))), wrong = 0;
        for (size_t byte = 0; byte < (size_t)t->items * size; byte++)
            wrong += (uint8_t)(result_at(t, (int)(byte / part)) >> byte % part * 8) !=
                     (uint8_t)(case_at(t, (int)(byte / lane_size))[0] >> byte % lane_size * 8);
        ck_assert_msg(!wrong, "%s as %s", wf_type_name(t->type), wf_type_name(t->results[i].type));
    }
}

void add_tests(TCase *tests) {
    add_for_types(tests, each_cast_rounds_once, NULL, WF_MAX_LANES);
    add_for_types(tests, a_bitcast_keeps_every_bit_with_lane_0_lowest, has_plain_bits,
                  WF_MAX_LANES);
}
