// Every exact op, type and width against its reference.
#include "op_trial.h"

static bool any_type(wf_type type) {
    return type != WF_VOID;
}

static bool is_integer(wf_type type) {
    return is_number_type(type) && wf_type_is_integer(type);
}

START_TEST(each_exact_op_matches_its_reference) {
    op_trial *t = begin_trial((wf_type)_i, edge_cases((wf_type)_i, whole_matrix() ? 2000 : 100));
    EACH_OP(op, t->type) {
        if (op->ulps == 0)
            keep_result(t, build_reference_op(op, t->x));
    }
    keep_result(t, wf_select(wf_cast(t->x[0], WF_BOOL), t->x[1], t->x[2]));
    run_trial(t, NULL);
    EACH_OP(op, t->type) {
        if (op->ulps == 0)
            assert_op_result(t, op, NULL);
    }
    next_result(t);
    for (int lane = 0; lane < t->cases.count; lane++) {
        const uint64_t *x = case_at(t, lane);
        assert_result(t, "select", lane, cast_bits(WF_BOOL, t->type, x[0]) ? x[1] : x[2]);
    }
}

// Edge values first, as left operands.
static op_cases left_operands(wf_type type) {
    op_cases cases = blank_cases(whole_matrix() ? 512 : 128);
    uint64_t edges[MOST_EDGES];
    int count = edge_values(type, edges);
    for (int i = 0; i < cases.count; i++)
        cases.operands[i][0] = cases.operands[i][1] = i < count ? edges[i] : random_operand(type);
    return cases;
}

static bool is_binary(const op_reference *op) {
    return op->build2 && op->ulps == 0;
}

// These are the operands that Weft and LLVM simplify.
START_TEST(an_operand_may_be_a_constant_or_the_other_operand) {
    op_trial *t = begin_trial((wf_type)_i, left_operands((wf_type)_i));
    const uint64_t rights[] = {0, nearest_bits(t->type, 1), cast_bits(t->type, WF_I8, 0xFF)};
    EACH_OP(op, t->type) {
        for (int i = 0; i < 4 && is_binary(op); i++)
            keep_result(t, op->build2(t->x[0], i < 3 ? constant_with_bits(t->k, t->type, rights[i])
                                                     : t->x[0]));
    }
    run_trial(t, NULL);
    EACH_OP(op, t->type) {
        for (int i = 0; i < 4 && is_binary(op); i++)
            assert_op_result(t, op, i < 3 ? &rights[i] : NULL);
    }
}

static void keep_divmod(op_trial *t, wf_value divisor) {
    wf_value remainder;
    keep_result(t, wf_divmod(t->x[0], divisor, &remainder));
    keep_result(t, remainder);
}

static void assert_divmod(op_trial *t, uint64_t divisor) {
    assert_op_result(t, op_named("div", t->type), &divisor);
    assert_op_result(t, op_named("rem", t->type), &divisor);
}

START_TEST(division_by_a_constant_is_exact) {
    op_trial *t = begin_trial((wf_type)_i, left_operands((wf_type)_i));
    uint64_t divisors[MOST_EDGES];
    int count = edge_values(t->type, divisors);
    for (int i = 0; i < count; i++)
        keep_divmod(t, constant_with_bits(t->k, wf_type_scalar(t->type), divisors[i]));
    run_trial(t, NULL);
    for (int i = 0; i < count; i++)
        assert_divmod(t, divisors[i]);
}

START_TEST(division_by_a_launch_value_is_exact) {
    op_trial *t = begin_trial((wf_type)_i, left_operands((wf_type)_i));
    keep_divmod(t, wf_scalar(t->k, "divisor", wf_type_scalar(t->type)));
    for (int i = 0; i < t->cases.count / 2; i++) {
        uint64_t divisor = case_at(t, i)[0];
        wf_argument argument = wf_type_is_signed(t->type)
                                   ? wf_int_argument((int64_t)cast_bits(WF_I64, t->type, divisor))
                                   : wf_uint_argument(divisor);
        run_trial(t, &argument);
        assert_divmod(t, divisor);
    }
}

void add_tests(TCase *tests) {
    add_for_types(tests, each_exact_op_matches_its_reference, any_type, WF_MAX_LANES);
    add_for_types(tests, an_operand_may_be_a_constant_or_the_other_operand, NULL, 1);
    add_for_types(tests, division_by_a_constant_is_exact, is_integer, whole_matrix() ? 4 : 1);
    add_for_types(tests, division_by_a_launch_value_is_exact, is_integer, 4);
}
