// attention against a reference in f64.
#include "matrices.h"

#include <math.h>

enum { Q, K, V, OUT, OPERANDS };

typedef struct attention_case {
    case_reach reach;
    wf_type type;
    int64_t batch, heads, queries, keys, size;
    wf_attention how;
    int64_t key_heads, value_size; // those of q if unset
    bool shares_keys;              // among the batch
    const char *bias, *mask;       // their shapes
    placement placed[OPERANDS];
} attention_case;

#define ALL(how) {how, how, how, how}
#define PLAIN .how = {0}
#define CAUSAL .how.causal = WF_CAUSAL
#define TOP_LEFT .how.causal = WF_CAUSAL_TOP_LEFT

// clang-format off
static const attention_case cases[] = {
    // Which keys a query sees
    {EVERYWHERE,  WF_F32,  1, 2, 18, 35, 8, PLAIN},
    {EVERYWHERE,  WF_F32,  1, 1, 18, 35, 8, CAUSAL},
    {EVERYWHERE,  WF_F32,  1, 1, 35, 10, 8, CAUSAL},
    {EVERYWHERE,  WF_F32,  1, 1, 35, 18, 8, TOP_LEFT},
    {EVERYWHERE,  WF_F32,  1, 1, 20, 50, 8, CAUSAL, .how.window = 5},
    {EVERYWHERE,  WF_F32,  1, 1, 40, 20, 8, .how.window = 3},
    {EVERYWHERE,  WF_F32,  1, 1, 40, 10, 8, TOP_LEFT, .how.window = 1},
    {EVERYWHERE,  WF_F32,  1, 1, 18, 20, 8, .how.window = INT64_MAX},
    // Heads, and one query
    {EVERYWHERE,  WF_F32,  2, 4, 3, 9, 8, .key_heads = 2, .shares_keys = true},
    {EVERYWHERE,  WF_F32,  2, 6, 1, 40, 8, CAUSAL, .how.window = 7, .key_heads = 2},
    {EVERYWHERE,  WF_F32,  1, 2, 1, 40, 8, TOP_LEFT, .how.window = 1},
    {EVERYWHERE,  WF_F32,  1, 2, 1, 1, 8, CAUSAL},
    {INTERPRETED, WF_F16,  2, 4, 1, 30, 8, .how.window = 20, .key_heads = 2, .bias = "4x1x30", .mask = "2x1x1x30"},
    // Scores
    {EVERYWHERE,  WF_BF16, 1, 2, 18, 35, 24, .how.soft_cap = 3, .value_size = 8, .bias = "18x35", .mask = "2x18x35"},
    {INTERPRETED, WF_F32,  1, 1, 18, 20, 8, .how.soft_cap = 2, .how.scale = 0.7, .bias = "20"},
    {INTERPRETED, WF_F16,  1, 1, 18, 20, 8, .how.soft_cap = 1e9},
    {INTERPRETED, WF_F16,  1, 1, 18, 20, 8, CAUSAL, .how.scale = -0.3},
    {INTERPRETED, WF_F32,  2, 1, 18, 20, 8, .mask = "2x1x18x1"},
    // Sizes and strides
    {INTERPRETED, WF_F16,  1, 2, 18, 1, 8, PLAIN},
    {INTERPRETED, WF_F16,  1, 1, 18, 20, 0, .value_size = 5},
    {INTERPRETED, WF_BF16, 1, 1, 18, 20, 5, .value_size = 33, .placed = ALL(SHIFTED)},
    {INTERPRETED, WF_F16,  1, 2, 18, 20, 8, .placed = ALL(BACKWARDS)},
    {INTERPRETED, WF_F16,  2, 2, 18, 20, 8, .placed = ALL(INTERLEAVED)},
    {INTERPRETED, WF_F16,  1, 2, 18, 20, 8, .placed = {SLIDING, TRANSPOSED, REPEATED, TRANSPOSED}},
    {INTERPRETED, WF_F32,  1, 1, 20, 40, 256, CAUSAL},
    {INTERPRETED, WF_BF16, 1, 2, 5, 70, 256, .value_size = 200},
    // Parts of the keys, of which some are not seen
    {INTERPRETED, WF_F32,  1, 1, 2, 130, 8, CAUSAL, .how.window = 20, .placed[OUT] = SHIFTED},
    {LARGE, WF_BF16, 2, 8, 1, 3000, 128, .key_heads = 2},
    {LARGE, WF_BF16, 2, 8, 1, 1000, 200, .key_heads = 2, .placed[V] = SHIFTED},
    {LARGE, WF_F16,  1, 40, 1, 2100, 64, .key_heads = 1, .mask = "40x1x2100"},
    {LARGE, WF_F16,  1, 2, 200, 2100, 64, CAUSAL, .how.window = 700},
    // More jobs than cores, and each size of head
    {LARGE, WF_BF16, 3, 24, 260, 260, 32, CAUSAL, .key_heads = 6, .placed = ALL(INTERLEAVED)},
    {LARGE, WF_F16,  4, 70, 40, 150, 8, .shares_keys = true, .placed = ALL(PADDED)},
    {LARGE, WF_BF16, 1, 3, 700, 700, 128, CAUSAL},
    {LARGE, WF_BF16, 1, 3, 333, 555, 128, PLAIN},
    {LARGE, WF_F16,  1, 2, 600, 300, 80, CAUSAL, .how.soft_cap = 5, .placed = ALL(SHIFTED)},
    {LARGE, WF_BF16, 1, 2, 400, 450, 192, .how.window = 150, .value_size = 128},
    {LARGE, WF_F16,  1, 2, 300, 400, 256, TOP_LEFT},
    {LARGE, WF_BF16, 2, 2, 300, 333, 64, CAUSAL, .bias = "2x300x333", .mask = "300x333"},
    {LARGE, WF_F32,  1, 3, 300, 400, 96, CAUSAL},
    // Enough jobs for two warpgroups in a block, and for three
    {LARGE, WF_BF16, 1, 130, 250, 300, 128, CAUSAL, .how.window = 90, .key_heads = 10},
    {LARGE, WF_F16,  1, 130, 120, 140, 256, TOP_LEFT, .key_heads = 2},
    {LARGE, WF_F16,  1, 130, 120, 200, 24, .how.soft_cap = 5, .bias = "120x200", .mask = "130x1x200"},
    {LARGE, WF_F16,  1, 130, 380, 400, 16, CAUSAL},
    {LARGE, WF_BF16, 1, 130, 190, 300, 64, .key_heads = 5},
    {LARGE, WF_BF16, 1, 130, 190, 210, 88, .how.window = 60, .key_heads = 1, .placed[OUT] = SHIFTED},
};
// clang-format on

// Scores then spread by about 2, so that a few keys stand out.
static double wide_number(void) {
    return 2.5 * random_real();
}

static double bias_number(void) {
    return random_below(5) ? wide_number() : -INFINITY;
}

static double mostly_true(void) {
    return random_below(3) != 0;
}

typedef struct problem {
    const attention_case *c;
    int64_t key_heads, value_size;
    const double *numbers[OUT], *bias, *mask;
} problem;

static bool sees(const attention_case *c, int64_t query, int64_t key) {
    int64_t ahead = key - query - (c->how.causal == WF_CAUSAL_TOP_LEFT ? 0 : c->keys - c->queries);
    return (!c->how.causal || ahead <= 0) &&
           (!c->how.window || (ahead < c->how.window && -ahead < c->how.window));
}

static double weight_of(const problem *p, int64_t row, int64_t key_row) {
    const attention_case *c = p->c;
    int64_t key = key_row % c->keys, option = row * c->keys + key;
    if (!sees(c, row % c->queries, key) || (p->mask && p->mask[option] == 0))
        return 0;
    double score = 0, cap = c->how.soft_cap;
    for (int64_t i = 0; i < c->size; i++)
        score += p->numbers[Q][row * c->size + i] * p->numbers[K][key_row * c->size + i];
    score *= c->how.scale != 0 ? c->how.scale : 1 / sqrt(fmax((double)c->size, 1));
    return exp((cap != 0 ? cap * tanh(score / cap) : score) + (p->bias ? p->bias[option] : 0));
}

// Each weight is rounded to the values' type, and so is the result.
static void attend(const problem *p, int64_t row, double *results, double *slacks) {
    const attention_case *c = p->c;
    int64_t first = row / c->queries / (c->heads / p->key_heads) * c->keys;
    double total = 0, rounding = c->type == WF_BF16 ? 0x1p-8 : c->type == WF_F16 ? 0x1p-11 : 0;
    for (int64_t key_row = first; key_row < first + c->keys; key_row++) {
        double weight = weight_of(p, row, key_row);
        total += weight;
        for (int64_t i = 0; i < p->value_size && weight > 0; i++) {
            double term = weight * p->numbers[V][key_row * p->value_size + i];
            results[i] += term;
            slacks[i] += term * term;
        }
    }
    for (int64_t i = 0; i < p->value_size && total > 0; i++) {
        results[i] /= total;
        slacks[i] = rounding * (fabs(results[i]) + 4 * sqrt(slacks[i]) / total) + 1e-5;
    }
}

static wf_tensor heads_of(int64_t batch, int64_t heads, int64_t rows, int64_t size) {
    return (wf_tensor){.rank = 4, .shape = {batch, heads, rows, size}};
}

static const wf_tensor *make_option(const attention_case *c, const char *shape, wf_type type,
                                    const double **numbers) {
    if (!shape)
        return NULL;
    mirrored *option = host_memory(sizeof *option);
    *option = placed_tensor(type, shape_named(shape), c->placed[Q],
                            type == WF_BOOL ? mostly_true : bias_number);
    wf_tensor scores = heads_of(c->batch, c->heads, c->queries, c->keys);
    *numbers = mirrored_numbers(option, &scores);
    return &option->view;
}

START_TEST(results_match_the_reference_and_repeat_to_the_bit) {
    const attention_case *c = &cases[_i];
    problem p = {c, c->key_heads ? c->key_heads : c->heads,
                 .value_size = c->value_size ? c->value_size : c->size};
    const wf_tensor shapes[] = {heads_of(c->batch, c->heads, c->queries, c->size),
                                heads_of(c->batch, p.key_heads, c->keys, c->size),
                                heads_of(c->batch, p.key_heads, c->keys, p.value_size),
                                heads_of(c->batch, c->heads, c->queries, p.value_size)};
    mirrored x[OPERANDS] = {[OUT] = placed_tensor(c->type, shapes[OUT], c->placed[OUT], NULL)};
    for (int i = Q; i < OUT; i++) {
        wf_tensor shape = shapes[i];
        shape.shape[0] = c->shares_keys && i != Q ? 1 : c->batch;
        x[i] = placed_tensor(c->type, shape, c->placed[i], i == V ? random_real : wide_number);
        p.numbers[i] = mirrored_numbers(&x[i], &shapes[i]);
    }
    wf_attention how = c->how;
    how.bias = make_option(c, c->bias, c->type == WF_F16 ? WF_F32 : c->type, &p.bias);
    how.mask = make_option(c, c->mask, WF_BOOL, &p.mask);

    size_t bytes = (size_t)wf_tensor_count(&shapes[OUT]) * sizeof(double);
    double *expected = host_memory(bytes), *slacks = host_memory(bytes);
    for (int64_t row = 0; row < c->batch * c->heads * c->queries; row++)
        attend(&p, row, expected + row * p.value_size, slacks + row * p.value_size);
    for (int run = 0; run < (on_interpreter() ? 1 : 3); run++) {
        assert_ok(wf_op_attention(stream, &x[OUT].view, &x[Q].view, &x[K].view, &x[V].view, &how));
        if (run == 0)
            assert_placed(&x[OUT], expected, slacks);
        assert_mirrored(&x[OUT], &x[Q]);
    }
}

static wf_tensor column_of(wf_type type, int64_t rows, const double *numbers) {
    return tensor_of(type, WF_SHAPE(1, 1, rows, 1), numbers);
}

START_TEST(one_query_stands_at_the_last_key_or_at_the_first) {
    wf_tensor q = column_of(WF_F32, 1, NUMBERS(0)), v = column_of(WF_F32, 3, NUMBERS(3, 6, 9)),
              out = column_of(WF_F32, 1, NUMBERS(1));
    assert_ok(wf_op_attention(stream, &out, &q, &v, &v, &(wf_attention){.causal = WF_CAUSAL}));
    assert_numbers(&out, NUMBERS(6), 1e-6);
    wf_attention how = {.causal = WF_CAUSAL_TOP_LEFT};
    assert_ok(wf_op_attention(stream, &out, &q, &v, &v, &how));
    assert_numbers(&out, NUMBERS(3), 1e-6);
}

START_TEST(no_keys_give_zeros_and_no_queries_nothing) {
    wf_tensor q = column_of(WF_F32, 2, NUMBERS(1, 2)), out = column_of(WF_F32, 2, NUMBERS(1, 2)),
              none = view_of(&q, 0, WF_SHAPE(1, 1, 0, 1), NULL);
    assert_ok(wf_op_attention(stream, &none, &none, &q, &q, NULL));
    assert_ok(wf_op_attention(stream, &out, &q, &none, &none, NULL));
    assert_numbers(&out, NUMBERS(0, 0), 0);
}

START_TEST(a_bias_may_hide_every_key_or_be_huge) {
    wf_tensor q = column_of(WF_F32, 3, NUMBERS(0, 0, 0)), v = column_of(WF_F32, 2, NUMBERS(2, 4)),
              out = column_of(WF_F32, 3, NUMBERS(1, 1, 1)),
              bias = tensor_of(WF_F32, WF_SHAPE(3, 2),
                               NUMBERS(-INFINITY, -INFINITY, -3.4e38, -3.4e38, -3.4e38, 3.4e38));
    assert_ok(wf_op_attention(stream, &out, &q, &v, &v, &(wf_attention){.bias = &bias}));
    assert_numbers(&out, NUMBERS(0, 3, 4), 1e-6);
}

START_TEST(huge_scores_choose_one_key) {
    enum { QUERIES = 20 };
    double queries[QUERIES], expected[QUERIES];
    for (int i = 0; i < QUERIES; i++) {
        queries[i] = (i % 2 ? -1 : 1) * (60000 - 1000 * i);
        expected[i] = i % 2 ? 5 : 3;
    }
    wf_tensor q = column_of(WF_F16, QUERIES, queries), out = column_of(WF_F16, QUERIES, queries),
              k = column_of(WF_F16, 3, NUMBERS(60000, 1, -50000)),
              v = column_of(WF_F16, 3, NUMBERS(3, 4, 5));
    assert_ok(wf_op_attention(stream, &out, &q, &k, &v, NULL));
    assert_numbers(&out, expected, 0.01);
}

START_TEST(the_output_may_be_an_input) {
    wf_tensor x = real_tensor(WF_F32, WF_SHAPE(1, 2, 20, 8)),
              out = device_tensor(WF_F32, WF_SHAPE(1, 2, 20, 8), NULL);
    assert_ok(wf_op_attention(stream, &out, &x, &x, &x, NULL));
    assert_ok(wf_op_attention(stream, &x, &x, &x, &x, NULL));
    assert_numbers(&x, numbers_of(&out), 0);
}

// Each changes one operand of a call in which all are f32 of 2x4x3x8.
static const struct {
    int operand;
    wf_type type;
    const char *shape, *message;
} bad_operands[] = {
    {Q, WF_F32, "4x3x8", "q has rank 3, but needs 4"},
    {K, WF_F16, "2x4x3x8", "k has type f16"},
    {V, WF_F64, "2x4x3x8", "v has type f64"},
    {V, WF_F32, "2x4x3x257", "v has heads of size 257, and the limit is 256"},
    {K, WF_F32, "2x3x3x8", "q has 4 heads, which is no multiple of the 3 of k"},
    {K, WF_F32, "2x4x3x7", "k has"},
    {K, WF_F32, "3x4x3x8", "k has"},
    {V, WF_F32, "2x4x2x8", "v has"},
    {OUT, WF_F32, "2x4x3x7", "out has"},
};

START_TEST(a_bad_operand_is_named_and_leaves_the_output_alone) {
    mirrored x[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        bool bad = i == bad_operands[_i].operand;
        x[i] = placed_tensor(bad ? bad_operands[_i].type : WF_F32,
                             shape_named(bad ? bad_operands[_i].shape : "2x4x3x8"), ROW_MAJOR,
                             random_real);
    }
    ck_assert(wf_op_attention(stream, &x[OUT].view, &x[Q].view, &x[K].view, &x[V].view, NULL));
    assert_contains(wf_last_error(), bad_operands[_i].message);
    assert_mirrored(&x[OUT], &x[Q]);
}

START_TEST(a_bad_option_is_named) {
    wf_tensor x = real_tensor(WF_F32, WF_SHAPE(1, 1, 3, 3)),
              odd = whole_tensor(WF_F32, WF_SHAPE(2)), whole = whole_tensor(WF_I32, WF_SHAPE(3));
    const struct {
        wf_attention how;
        const char *message;
    } options[] = {{{.window = -1}, "window is -1"},
                   {{.scale = NAN}, "scale is nan"},
                   {{.soft_cap = -1}, "soft_cap is -1"},
                   {{.bias = &odd}, "bias"},
                   {{.bias = &whole}, "bias has type i32, but needs floats"},
                   {{.mask = &x}, "mask has type f32, but needs bool"}};
    for (int i = 0; i < LENGTH(options); i++)
        assert_fails(wf_op_attention(stream, &x, &x, &x, &x, &options[i].how), WF_INVALID,
                     options[i].message);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, one_query_stands_at_the_last_key_or_at_the_first);
    tcase_add_test(tests, no_keys_give_zeros_and_no_queries_nothing);
    if (reaches_device(INTERPRETED)) {
        tcase_add_test(tests, a_bias_may_hide_every_key_or_be_huge);
        tcase_add_test(tests, huge_scores_choose_one_key);
    }
    tcase_add_test(tests, the_output_may_be_an_input);
    tcase_add_loop_test(tests, a_bad_operand_is_named_and_leaves_the_output_alone, 0,
                        LENGTH(bad_operands));
    tcase_add_test(tests, a_bad_option_is_named);
    for (int i = 0; i < LENGTH(cases); i++)
        if (reaches_device(cases[i].reach))
            tcase_add_loop_test(tests, results_match_the_reference_and_repeat_to_the_bit, i, i + 1);
}
