// Ops on constants fold to what they compute on a device.
#include "frontend/builder.h"
#include "op_trial.h"

#include <math.h>

START_TEST(every_lanewise_op_has_a_reference) {
    for (int op = 0; op < IR_OP_COUNT; op++) {
        const ir_op_info *info = &ir_ops[op];
        // These two take or give another type, and have tests of their own.
        if (!(info->traits & IR_LANEWISE) || op == IR_SELECT || op == IR_CAST)
            continue;
        for (wf_type type = WF_BOOL; type < WF_STRUCT; type++) {
            const op_reference *reference = op_named(info->name, type);
            ck_assert_msg(reference || !(info->accepts & ir_scalar(type)->kind),
                          "%s of %s has no reference", info->name, wf_type_name(type));
            ck_assert(!reference || (reference->ulps > 0) == !!(info->traits & IR_APPROXIMATE));
        }
    }
}

static void assert_folded(const char *what, wf_value result, uint64_t expected) {
    const ir_instruction *in = ir_at(result.kernel->ir, result.id);
    // Text has one NaN, so the others stay as the instructions that make them.
    bool right = in->op == IR_CONSTANT ? alike_bits(in->type, in->number, expected)
                                       : isnan(exact_value(in->type, expected));
    if (!right)
        ck_abort_msg("%s of %s folds to %s %#llx, not %#llx", what, wf_kernel_name(result.kernel),
                     ir_ops[in->op].name, (unsigned long long)in->number,
                     (unsigned long long)expected);
}

static wf_value folded_constant(wf_kernel *k, wf_type type, uint64_t *bits) {
    if (!isnan(exact_value(type, *bits)))
        return constant_with_bits(k, type, *bits);
    *bits = nearest_bits(type, NAN);
    return wf_constant(k, type, NAN);
}

START_TEST(constants_fold_to_the_reference) {
    wf_type type = (wf_type)_i;
    wf_kernel *k = new_kernel(wf_type_name(type));
    op_cases cases = edge_cases(type, 200);
    wf_value(*x)[3] = host_memory((size_t)cases.count * sizeof *x);
    for (int i = 0; i < 3 * cases.count; i++)
        x[i / 3][i % 3] = folded_constant(k, type, &cases.operands[i / 3][i % 3]);
    EACH_OP(op, type) {
        for (int i = 0; i < cases.count && op->ulps == 0; i++) {
            wf_value result = build_reference_op(op, x[i]);
            assert_folded(op->name, result,
                          expected_bits(op, wf_type_of(result), type, cases.operands[i]));
        }
    }
    for (wf_type to = WF_BOOL; to < WF_STRUCT; to++)
        for (int i = 0; i < cases.count && to != WF_INDEX; i++)
            assert_folded("cast", wf_cast(x[i][0], to), cast_bits(to, type, cases.operands[i][0]));
    ck_assert_pstr_eq(wf_kernel_error(k), NULL);
}

// Values known from elsewhere keep the reference itself honest.
START_TEST(the_reference_gives_known_answers) {
    static const struct {
        wf_type to, from;
        uint64_t bits, expected;
    } casts[] = {{WF_BF16, WF_F32, 0x3F818000, 0x3F82}, {WF_BF16, WF_F32, 0x3F808000, 0x3F80},
                 {WF_F16, WF_I32, 65519, 0x7BFF},       {WF_F16, WF_I32, 65520, 0x7C00},
                 {WF_U32, WF_F8E4M3, 0x7E, 448},        {WF_F8E4M3, WF_I32, 1000, 0x7E},
                 {WF_U32, WF_F8E5M2, 0x7B, 57344},      {WF_F8E5M2, WF_F16, 0xFC00, 0xFB},
                 {WF_I8, WF_F32, 0xFF800000, 0x80},     {WF_I8, WF_F32, 0x7FC00000, 0},
                 {WF_F32, WF_F16, 1, 0x33800000},       {WF_BF16, WF_BOOL, 1, 0x3F80}};
    for (size_t i = 0; i < sizeof casts / sizeof *casts; i++)
        ck_assert_uint_eq(cast_bits(casts[i].to, casts[i].from, casts[i].bits), casts[i].expected);
    ck_assert_double_eq(ulps_from(WF_F32, 0x3F800003, 1), 3);
    ck_assert_double_infinite(ulps_from(WF_F32, 0, -0.0L));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_lanewise_op_has_a_reference);
    tcase_add_test(tests, the_reference_gives_known_answers);
    add_for_types(tests, constants_fold_to_the_reference, NULL, 1);
}
