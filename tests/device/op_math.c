// The error bounds of docs/math.md. WEFT_TEST_VERBOSE=1 prints the worst errors seen.
#include "op_trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double half_ulps = 0.51;

static bool computes_in_floats(wf_type type) {
    return op_named("exp", type);
}

static op_cases math_cases(wf_type type) {
    bool many = whole_matrix() && wf_type_lanes(type) == 1;
    op_cases cases = edge_cases(type, many ? 1 << 17 : 1000);
    uint64_t one = nearest_bits(type, 1);
    for (int i = 0; i < (many ? 1 << 16 : 300); i++) {
        uint64_t *x = cases.operands[cases.count - 1 - i];
        if (lane_bits(type) == 16 && many)
            x[0] = (uint64_t)i;
        else if (i % 4 == 0) // near 1
            x[0] = one + (uint64_t)(int64_t)(random_real() *
                                             ldexp(1, (int)random_below(lane_bits(type) / 2)));
        else if (i % 4 == 1) // near a zero or a pole of the trigonometric functions
            x[0] = nearest_bits(type, M_PI_2l * (long double)(random_bits() >> random_below(64)));
    }
    // C leaves signalling NaNs open: glibc's pow(1, x) passes one on.
    for (int i = 0; i < 2 * cases.count; i++)
        if (isnan(exact_value(type, cases.operands[i / 2][i % 2])))
            cases.operands[i / 2][i % 2] |= nearest_bits(type, NAN);
    return cases;
}

// A GPU's compiler takes seconds over all functions in many lanes, and lanes are lowered one by
// one, so a vector takes a share of the functions.
static bool is_due(const op_trial *t, const op_reference *op) {
    return op->ulps > 0 && (op - op_for(t->type, NULL) + wf_type_scalar(t->type)) % t->lanes == 0;
}

static bool is_within_bound(op_trial *t, const op_reference *op) {
    next_result(t);
    double worst = -1;
    int at = 0;
    for (int lane = 0; lane < t->cases.count; lane++) {
        double error =
            ulps_from(t->type, result_at(t, lane), exact_result(op, t->type, case_at(t, lane)));
        at = error > worst ? lane : at;
        worst = fmax(error, worst);
    }
    bool within = worst <= (lane_bits(t->type) == 16 ? half_ulps : op->ulps);
    const uint64_t *x = case_at(t, at);
    if (!within || (getenv("WEFT_TEST_VERBOSE") && t->lanes == 1 && t->cases.count > 1))
        printf("%-6s %-4s %7.3f ULP at (%a, %a), giving %a%s\n", op->name, wf_type_name(t->type),
               worst, (double)exact_value(t->type, x[0]), (double)exact_value(t->type, x[1]),
               (double)exact_value(t->type, result_at(t, at)), within ? "" : ": too far");
    return within;
}

static void assert_bounds(op_trial *t) {
    EACH_OP(op, t->type) {
        if (is_due(t, op))
            keep_result(t, build_reference_op(op, t->x));
    }
    run_trial(t, NULL);
    int too_far = 0;
    EACH_OP(op, t->type) {
        too_far += is_due(t, op) && !is_within_bound(t, op);
    }
    ck_assert_int_eq(too_far, 0);
}

START_TEST(each_function_keeps_its_bound) {
    assert_bounds(begin_trial((wf_type)_i, math_cases((wf_type)_i)));
}

// LLVM works these out inside the library's code, and removes whatever is undefined there.
START_TEST(functions_of_special_constants_survive_the_optimizer) {
    static const long double specials[] = {NAN, -INFINITY, 1e30, 0};
    op_cases cases = blank_cases(1);
    wf_type type = _i % 2 ? WF_F32 : WF_F64;
    cases.operands[0][0] = cases.operands[0][1] = nearest_bits(type, specials[_i / 2]);
    op_trial *t = begin_trial(type, cases);
    t->x[0] = t->x[1] = wf_constant(t->k, type, (double)exact_value(type, cases.operands[0][0]));
    assert_bounds(t);
}

static const struct {
    const char *name;
    double error; // in f32: relative to results above 1, and absolute below
} fast_forms[] = {{"div", 0x1p-19},  {"sqrt", 0x1p-19}, {"rsqrt", 0x1p-19}, {"exp", 0x1p-19},
                  {"exp2", 0x1p-19}, {"log", 0x1p-19},  {"log2", 0x1p-19},  {"sin", 0x1p-19},
                  {"cos", 0x1p-19},  {"tanh", 0x1p-10}};

START_TEST(fast_forms_are_close) {
    enum { FORMS = sizeof fast_forms / sizeof *fast_forms };
    op_cases cases = blank_cases(1000);
    for (int i = 0; i < 2 * cases.count; i++)
        cases.operands[i / 2][i % 2] = nearest_bits((wf_type)_i, 1.6 + 1.5 * random_real());
    op_trial *t = begin_trial((wf_type)_i, cases);
    for (int i = 0; i < FORMS; i++)
        keep_result(t, wf_fast(build_reference_op(op_named(fast_forms[i].name, t->type), t->x)));
    run_trial(t, NULL);
    int bits = lane_bits(t->type);
    for (int i = 0; i < FORMS; i++) {
        const op_reference *op = op_named(fast_forms[i].name, t->type);
        long double worst = 0;
        next_result(t);
        for (int lane = 0; lane < cases.count; lane++) {
            long double exact = exact_result(op, t->type, case_at(t, lane));
            long double error = fabsl(exact_value(t->type, result_at(t, lane)) - exact);
            worst = fmaxl(worst, isnan(error) ? INFINITY : error / fmaxl(1, fabsl(exact)));
        }
        if (getenv("WEFT_TEST_VERBOSE") && t->type == WF_F32)
            printf("fast %-6s 2^%.1Lf\n", op->name, log2l(worst));
        ck_assert_msg(worst <= (bits == 16   ? 0x1p-7
                                : bits == 32 ? fast_forms[i].error
                                             : 0x1p-49),
                      "fast %s of %s is off by %Lg", op->name, wf_type_name(t->type), worst);
    }
}

START_TEST(extremes_keep_a_signalling_nan_beside_a_sure_number) {
    wf_kernel *k = new_kernel("extremes");
    wf_kernel_set_block(k, 1, 1, 1);
    wf_value bits = wf_buffer(k, "bits", WF_U32, WF_READ_WRITE);
    wf_value nan = wf_bitcast(wf_load(bits, 0), WF_F32),
             one = wf_cast(wf_cast(wf_load(bits, 1), WF_BOOL), WF_F32);
    wf_store(bits, 0, wf_bitcast(_i ? wf_max(nan, one) : wf_min(nan, one), WF_U32));
    wf_tensor x = device_tensor(WF_U32, WF_SHAPE(2), (uint32_t[]){0xffa9fd93, 1});
    assert_ok(wf_launch(stream, k, 1, &x));
    ck_assert_float_nan(*(float *)read_back(&x));
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, extremes_keep_a_signalling_nan_beside_a_sure_number, 0, 2);
    add_for_types(tests, each_function_keeps_its_bound, computes_in_floats, WF_MAX_LANES);
    tcase_add_loop_test(tests, functions_of_special_constants_survive_the_optimizer, 0, 8);
    add_for_types(tests, fast_forms_are_close, computes_in_floats, whole_matrix() ? 3 : 1);
}
