// matmul against a reference in f64. Its factors are small whole numbers, so every order of
// additions gives the same sum, and results must match to the bit.
#include "matrices.h"

#include <math.h>

typedef struct matmul_case {
    case_reach reach;
    wf_type type;
    const char *a, *b, *out;
    placement placed[3]; // of those
    wf_type out_type;    // that of the factors if unset
    bool epilogue, tf32;
} matmul_case;

#define ALL(how) {how, how, how}
#define A_T {TRANSPOSED}
#define B_T {ROW_MAJOR, TRANSPOSED}
#define BOTH_T {TRANSPOSED, TRANSPOSED}
#define OUT(how) {ROW_MAJOR, TRANSPOSED, how}

// clang-format off
static const matmul_case cases[] = {
    // Types
    {EVERYWHERE,  WF_F32,  "35x40", "40x37", "35x37", .placed = B_T},
    {EVERYWHERE,  WF_BF16, "35x70", "70x37", "35x37", .placed = {SHIFTED, PADDED, SHIFTED}},
    {INTERPRETED, WF_F16,  "35x70", "70x37", "35x37", .placed = A_T, .out_type = WF_F32},
    {INTERPRETED, WF_I8,   "33x130", "130x34", "33x34", .out_type = WF_I32},
    {INTERPRETED, WF_F64,  "35x20", "20x37", "35x37", .placed = BOTH_T},
    {INTERPRETED, WF_F32,  "35x40", "40x37", "35x37", .tf32 = true},
    {INTERPRETED, WF_F16,  "40x64", "64x48", "40x48", .placed = B_T, .out_type = WF_I8},
    // Strides
    {EVERYWHERE,  WF_F32,  "2x1x5x9", "3x9x7", "2x3x5x7", .placed = B_T},
    {INTERPRETED, WF_F16,  "2x1x33x9", "2x1x9x34", "2x1x33x34", .placed = ALL(BACKWARDS)},
    {INTERPRETED, WF_BF16, "34x20", "20x35", "34x35", .placed = {SLIDING, SLIDING, TRANSPOSED}},
    {INTERPRETED, WF_BF16, "2x34x24", "2x24x40", "2x34x40", .placed = {REPEATED, REPEATED}},
    {INTERPRETED, WF_BF16, "2x2x33x8", "2x2x8x40", "2x2x33x40", .placed = ALL(INTERLEAVED)},
    // Matrices that share their b, and more axes than the kernels have
    {EVERYWHERE,  WF_F32,  "3x2x5x9", "9x40", "3x2x5x40", .placed = B_T},
    {EVERYWHERE,  WF_F32,  "2x1x2x1x3x4", "2x1x2x4x5", "2x2x2x2x3x5", .placed = B_T},
    {EVERYWHERE,  WF_F32,  "3x1x9", "3x9x4", "3x1x4", .placed = B_T},
    {EVERYWHERE,  WF_F32,  "3x1x9", "9x4", "3x1x4", .placed = B_T},
    // Vectors
    {EVERYWHERE,  WF_F32,  "9", "9", "", .placed = B_T},
    {EVERYWHERE,  WF_F32,  "9", "2x9x5", "2x5", .placed = B_T},
    {EVERYWHERE,  WF_F32,  "2x5x9", "9", "2x5", .placed = B_T},
    {INTERPRETED, WF_F16,  "40x1", "1x48", "40x48", .placed = B_T},
    // Nothing to do, and nothing to add
    {EVERYWHERE,  WF_F32,  "0x9", "9x5", "0x5", .placed = B_T},
    {EVERYWHERE,  WF_F32,  "0x4x9", "9x5", "0x4x5", .placed = B_T},
    {INTERPRETED, WF_F16,  "33x0", "0x34", "33x34", .placed = ALL(PADDED)},
    {INTERPRETED, WF_F32,  "3x0", "0x5", "3x5", .epilogue = true},
    // Epilogues, also of the transposed product and after parts of the depth
    {INTERPRETED, WF_F16,  "2x33x24", "24x40", "2x33x40", .epilogue = true},
    {INTERPRETED, WF_F32,  "40x9", "9x3", "40x3", .epilogue = true},
    {EVERYWHERE,  WF_F32,  "3x300", "300x5", "3x5", .placed = B_T, .epilogue = true},
    {INTERPRETED, WF_BF16, "2x600", "600x9", "2x9", .placed = OUT(SHIFTED)},
    {INTERPRETED, WF_I8,   "2x1100", "1100x9", "2x9", .placed = B_T, .out_type = WF_F32},
    // Few rows
    {LARGE, WF_BF16, "1x2048", "2048x1000", "1x1000", .placed = B_T},
    {LARGE, WF_F16,  "24x520", "520x13000", "24x13000", .placed = {ROW_MAJOR}},
    {LARGE, WF_BF16, "3001x777", "777x7", "3001x7", .epilogue = true},
    {LARGE, WF_I8,   "2x9000", "9000x90", "2x90", .placed = B_T, .out_type = WF_F32},
    {LARGE, WF_F32,  "3x3000", "3000x50", "3x50", .placed = B_T, .epilogue = true},
    // Larger tiles of warps
    {LARGE, WF_I8,   "1500x200", "200x1600", "1500x1600", .placed = B_T, .out_type = WF_I32},
    {LARGE, WF_F32,  "300x500", "500x260", "300x260", .placed = A_T, .tf32 = true},
    // Each tile of warpgroups
    {LARGE, WF_BF16, "1400x200", "200x3000", "1400x3000", .placed = B_T},
    {LARGE, WF_F16,  "1400x200", "200x1528", "1400x1528", .placed = {ROW_MAJOR}},
    {LARGE, WF_BF16, "1000x200", "200x1400", "1000x1400", .placed = A_T},
    {LARGE, WF_F16,  "60x200", "200x33000", "60x33000", .placed = B_T},
    {LARGE, WF_BF16, "16800x200", "200x56", "16800x56", .placed = BOTH_T},
    {LARGE, WF_F16,  "60x200", "200x16800", "60x16800", .out_type = WF_F32},
    // More jobs than cores and more rows than a band, with bulk and direct output
    {LARGE, WF_BF16, "2500x72", "72x2200", "2500x2200", .placed = OUT(PADDED)},
    {LARGE, WF_F16,  "2500x65", "65x1901", "2500x1901", .placed = ALL(SHIFTED), .epilogue = true},
    {LARGE, WF_BF16, "7x50x40x72", "50x72x88", "7x50x40x88", .placed = OUT(PADDED)},
    // More steps than stages, and parts
    {LARGE, WF_BF16, "700x1100", "1100x704", "700x704", .placed = B_T},
    {LARGE, WF_F16,  "2x100x9000", "2x9000x120", "2x100x120", .placed = B_T},
    {LARGE, WF_BF16, "67x9001", "9001x131", "67x131", .epilogue = true},
};
// clang-format on

static double small_number(void) {
    return (double)(random_below(9) - 4);
}

static double any_byte(void) {
    return (double)(random_below(256) - 128);
}

// max(sum * number + bias, 0) - residual
static wf_value layer(const wf_value *elements, const wf_value *numbers) {
    wf_value biased = wf_add(wf_mul(elements[0], numbers[0]), wf_cast(elements[1], WF_F32));
    return wf_sub(wf_max(biased, 0), wf_cast(elements[2], WF_F32));
}

static int64_t matrix_extent(const wf_tensor *t, int back) {
    return t->rank > 1 ? t->shape[t->rank - 1 - back] : 1;
}

// A factor's numbers for each matrix of the output.
static double *factor_numbers(const mirrored *factor, wf_tensor outers) {
    for (int back = factor->view.rank > 1; back >= 0; back--)
        outers.shape[outers.rank++] = factor->view.shape[factor->view.rank - 1 - back];
    return mirrored_numbers(factor, &outers);
}

static double *products_of(const mirrored *a, const mirrored *b, wf_tensor out) {
    int64_t count = wf_tensor_count(&out), rows = matrix_extent(&a->view, 1),
            columns = matrix_extent(&b->view, 0), depth = a->view.shape[a->view.rank - 1];
    out.rank -= (a->view.rank > 1) + (b->view.rank > 1);
    const double *left = factor_numbers(a, out), *right = factor_numbers(b, out);
    double *sums = host_memory((size_t)count * sizeof *sums);
    for (int64_t row = 0; row * columns < count; row++) {
        for (int64_t deep = 0; deep < depth; deep++) {
            const double *others = right + (row / rows * depth + deep) * columns;
            double own = left[row * depth + deep];
            for (int64_t column = 0; column < columns; column++)
                sums[row * columns + column] += own * others[column];
        }
    }
    return sums;
}

static void add_layer(wf_matmul *how, wf_tensor inputs[2], const wf_tensor *out, double *sums) {
    wf_tensor last_axis = {.rank = 1, .shape = {out->shape[out->rank - 1]}};
    mirrored bias = placed_tensor(WF_F32, last_axis, ROW_MAJOR, small_number),
             residual = placed_tensor(WF_I8, *out, TRANSPOSED, small_number);
    inputs[0] = bias.view;
    inputs[1] = residual.view;
    how->epilogue = (wf_function){layer, {0.5}};
    how->inputs = inputs;
    how->input_count = 2;
    const double *biases = mirrored_numbers(&bias, out), *rest = mirrored_numbers(&residual, out);
    for (int64_t at = wf_tensor_count(out) - 1; at >= 0; at--)
        sums[at] = fmax(sums[at] * 0.5 + biases[at], 0) - rest[at];
}

START_TEST(products_match_the_reference) {
    const matmul_case *c = &cases[_i];
    double (*draw)(void) = c->type == WF_I8 ? any_byte : small_number;
    mirrored a = placed_tensor(c->type, shape_named(c->a), c->placed[0], draw),
             b = placed_tensor(c->type, shape_named(c->b), c->placed[1], draw),
             out = placed_tensor(c->out_type ? c->out_type : c->type, shape_named(c->out),
                                 c->placed[2], NULL);
    double *expected = products_of(&a, &b, out.view);
    wf_matmul how = {.tf32 = c->tf32};
    wf_tensor inputs[2];
    if (c->epilogue)
        add_layer(&how, inputs, &out.view, expected);
    assert_ok(wf_op_matmul(stream, &out.view, &a.view, &b.view, &how));
    assert_placed(&out, expected, NULL);
}

static wf_tensor transposed(wf_tensor x) {
    assert_ok(wf_tensor_permute(&x, &x, WF_AXES(1, 0)));
    return x;
}

START_TEST(f32_keeps_all_its_bits_unless_tf32_is_asked_for) {
    wf_tensor a = tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(0x1.000002p0, 0, 0, 0x1p-140)),
              b = transposed(tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(1, 0, 0, 2))),
              out = device_tensor(WF_F32, WF_SHAPE(2, 2), NULL);
    assert_ok(wf_op_matmul(stream, &out, &a, &b, NULL));
    assert_numbers(&out, NUMBERS(0x1.000002p0, 0, 0, 0x1p-139), 0);
}

START_TEST(an_infinity_stays_in_its_own_row) {
    wf_tensor a = tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(1, 2, INFINITY, 0)),
              b = transposed(tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(1, 1, -1, 1))),
              out = device_tensor(WF_F32, WF_SHAPE(2, 2), NULL);
    assert_ok(wf_op_matmul(stream, &out, &a, &b, NULL));
    assert_numbers(&out, NUMBERS(3, 1, INFINITY, -INFINITY), 0);
}

START_TEST(the_output_may_be_a_factor) {
    mirrored x = placed_tensor(WF_F32, shape_named("40x40"), ROW_MAJOR, small_number), other = x;
    other.view = transposed(x.view);
    double *expected = products_of(&x, &other, x.view);
    assert_ok(wf_op_matmul(stream, &x.view, &x.view, &other.view, NULL));
    assert_placed(&x, expected, NULL);
}

static wf_value accumulate(const wf_value *elements, const wf_value *numbers) {
    (void)numbers;
    return wf_add(elements[0], elements[1]);
}

START_TEST(the_output_may_be_an_input_of_the_epilogue) {
    wf_tensor a = tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(1, 2, 3, 4)),
              out = tensor_of(WF_F32, WF_SHAPE(2, 2), NUMBERS(10, 20, 30, 40)),
              old = transposed(out);
    wf_matmul how = {{.build = accumulate}, &old, .input_count = 1};
    assert_ok(wf_op_matmul(stream, &out, &a, &a, &how));
    assert_numbers(&out, NUMBERS(17, 40, 35, 62), 0);
}

START_TEST(every_run_gives_the_same_bits) {
    bool large = reaches_device(LARGE);
    int64_t side = large ? 100 : 3, depth = large ? 9000 : 300;
    wf_tensor a = real_tensor(large ? WF_F16 : WF_F32, WF_SHAPE(side, depth)), b = transposed(a),
              out = device_tensor(WF_F32, WF_SHAPE(side, side), NULL);
    assert_ok(wf_op_matmul(stream, &out, &a, &b, NULL));
    const double *first = numbers_of(&out);
    for (int run = 0; run < repeat_count(); run++) {
        assert_ok(wf_op_matmul(stream, &out, &a, &b, NULL));
        assert_numbers(&out, first, 0);
    }
}

static const struct {
    const char *a, *b, *out, *message;
    wf_type a_type, b_type;
} refusals[] = {
    {"2x3", "4x2", "2x2", "a has 3 columns, but b has 4 rows", WF_F32, WF_F32},
    {"", "4x2", "2", "a has rank 0", WF_F32, WF_F32},
    {"2x2x3", "3x3x2", "2x2x2", "on axis -3, a has extent 2 and b 3", WF_F32, WF_F32},
    {"2x3", "3x2", "2x3", "out has", WF_F32, WF_F32},
    {"2x3", "3x2", "2x2", "b has type f16, but a has f32", WF_F32, WF_F16},
    {"2x3", "3x2", "2x2", "a has type i32, but needs", WF_I32, WF_I32},
};

START_TEST(bad_factors_are_named_and_leave_the_output_alone) {
    mirrored a = placed_tensor(refusals[_i].a_type, shape_named(refusals[_i].a), ROW_MAJOR, NULL),
             b = placed_tensor(refusals[_i].b_type, shape_named(refusals[_i].b), ROW_MAJOR, NULL),
             out = placed_tensor(WF_F32, shape_named(refusals[_i].out), ROW_MAJOR, small_number);
    assert_fails(wf_op_matmul(stream, &out.view, &a.view, &b.view, NULL), WF_INVALID,
                 refusals[_i].message);
    assert_mirrored(&out, &a);
}

START_TEST(bad_outputs_and_epilogues_are_named) {
    wf_tensor x = whole_tensor(WF_F32, WF_SHAPE(2, 2)), odd = whole_tensor(WF_F32, WF_SHAPE(3)),
              out = whole_tensor(WF_F32, WF_SHAPE(2, 2)),
              folded = view_of(&out, 0, WF_SHAPE(2, 2), (int64_t[]){1, 1});
    assert_fails(wf_op_matmul(stream, &folded, &x, &x, NULL), WF_INVALID, "out");
    assert_fails(wf_op_matmul(stream, &out, &x, NULL, NULL), WF_INVALID, "b");
    wf_matmul how = {.inputs = &odd, .input_count = 1};
    assert_fails(wf_op_matmul(stream, &out, &x, &x, &how), WF_INVALID, "needs an epilogue");
    how.epilogue.build = accumulate;
    assert_fails(wf_op_matmul(stream, &out, &x, &x, &how), WF_INVALID, "an input of the epilogue");
    how.input_count = WF_MAX_EPILOGUE_INPUTS + 1;
    assert_fails(wf_op_matmul(stream, &out, &x, &x, &how), WF_INVALID, "from 0 to 3");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, f32_keeps_all_its_bits_unless_tf32_is_asked_for);
    tcase_add_test(tests, an_infinity_stays_in_its_own_row);
    tcase_add_test(tests, the_output_may_be_a_factor);
    if (reaches_device(INTERPRETED))
        tcase_add_test(tests, the_output_may_be_an_input_of_the_epilogue);
    tcase_add_test(tests, every_run_gives_the_same_bits);
    tcase_add_loop_test(tests, bad_factors_are_named_and_leave_the_output_alone, 0,
                        LENGTH(refusals));
    tcase_add_test(tests, bad_outputs_and_epilogues_are_named);
    for (int i = 0; i < LENGTH(cases); i++)
        if (reaches_device(cases[i].reach))
            tcase_add_loop_test(tests, products_match_the_reference, i, i + 1);
}
