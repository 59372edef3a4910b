// The benchmark's own parts: its inputs have the stated shape, and its check can fail.
#include "bench/cases.h"
#include "bench/draw.h"
#include "bench/measure.h"
#include "harness.h"
#include "io/words.h"
#include "ops/reference.h"

#include <math.h>
#include <stdlib.h>

static call described(const char *line) {
    char *text = host_memory(200);
    int count, size = sprintf(text, "group\tname\top\tdtype\tshape\tparams\ng\tn\t%s", line);
    case_row *rows = parse_cases(text, (size_t)size, "cases.tsv", &count);
    call c = case_call(rows);
    free(rows);
    return c;
}

static void free_inputs(const call *c) {
    for (int input = 0; input < input_count(c->op); input++)
        free(c->inputs[input].data);
}

START_TEST(floats_are_standard_normal) {
    call c = described("sum\tf16\t200000");
    draw_inputs(&c);
    expectation sum = {0};
    for (int at = 0; at < 200000; at++)
        add_term(&sum, element(&c.inputs[0], at));
    ck_assert_double_eq_tol(sum.value / 200000, 0, 0.01);
    ck_assert_double_eq_tol(sum.squares / 200000, 1, 0.03);
    free_inputs(&c);
}

// The commonest of 1000 Zipf indices takes log(2) / log(1000) of the draws.
static const struct {
    const char *line;
    bool sorted;
    int least_peak, most_peak;
} distributions[] = {
    {"select\tf32\t1000\tn=10000,dist=uniform", false, 15, 35},
    {"select\tf32\t1000\tn=10000,dist=sorted", true, 15, 35},
    {"select\tf32\t1000\tn=10000,dist=zipf", false, 900, 1100},
    {"select\tf32\t1000\tn=1000,dist=unique", false, 1, 1},
};

START_TEST(indices_follow_their_distribution) {
    call c = described(distributions[_i].line);
    draw_inputs(&c);
    const int64_t *indices = c.inputs[1].data;
    int uses[1000] = {0}, peak = 0;
    bool sorted = true;
    for (int at = 0; at < c.inputs[1].shape[0]; at++) {
        ck_assert(indices[at] >= 0 && indices[at] < 1000);
        peak += ++uses[indices[at]] > peak;
        sorted &= at == 0 || indices[at - 1] <= indices[at];
    }
    ck_assert_int_eq(sorted, distributions[_i].sorted);
    ck_assert(peak >= distributions[_i].least_peak && peak <= distributions[_i].most_peak);
    free_inputs(&c);
}

static const struct {
    const char *line;
    double fewest_bytes;
} cases[] = {
    {"add\tf32\t100", 3 * 400},
    {"sum\tf32\t5x6x7\taxes=0+2", 840 + 24},
    {"mean\tf32\t400000x3\taxes=0", 4800000 + 12},
    {"prod\tf32\t300x3\taxes=1", 3600 + 1200},
    {"variance\tf32\t5x300\taxes=0,correction=1", 6000 + 1200},
    {"min\tf32\t1100000", 4400000 + 4},
    {"select\tf32\t3x10x4\taxis=1,n=6,dist=unique", 48 + 2 * 288},
    {"select_add\tf32\t3x10x4\taxis=1,n=6,dist=unique", 48 + 3 * 288},
    {"permute\tf32\t50x60x7\torder=2+0+1,misalign=3+1", 2 * 84000},
    {"slice\tf32\t10x6\tslices=8:1:-2", 2 * 96},
    {"broadcast\tf32\t6\tshape=5x6", 24 + 120},
    {"pad\tf32\t3x4\twidths=1+2", 48 + 160},
    {"pad\tf32\t3x4\twidths=1+8,mode=reflect", 48 + 400},
    {"copy\tf16\t100\tdtype=f32", 200 + 400},
    {"fill\tf32\t100\tvalue=2", 400},
    {"assign\tf32\t10x6\tslices=8:1:-3+1:-1", 2 * 48},
    {"concatenate\tf32\t10x6\taxis=1", 4 * 240},
    {"pack\tf32\t3x3\tlayout=((2,2),(2,2)):((2,8),(1,4)),value=7", 36 + 64},
    {"unpack\tf32\t16\tshape=3x3,layout=((2,2),(2,2)):((2,8),(1,4))", 64 + 36},
};

static const op *honest;

static wf_status spoil_last_element(wf_stream *on, const call *c) {
    wf_status status = honest->run(on, c);
    float *last = (float *)c->output.data + wf_tensor_count(&c->output) - 1;
    if (status == WF_OK && (status = wf_wait(on)) == WF_OK)
        *last += 0.01F;
    return status;
}

static wf_status do_nothing(wf_stream *on, const call *c) {
    (void)on, (void)c;
    return WF_OK;
}

START_TEST(only_the_right_result_passes) {
    workbench cpu = {.stream = wf_stream_new(wf_device_get("cpu"))};
    call c = described(cases[_i].line);
    measurement m = measure(&cpu, &c);
    ck_assert(m.right);
    ck_assert_double_eq(m.fewest_bytes, cases[_i].fewest_bytes);

    honest = c.op;
    op broken = *honest;
    c.op = &broken;
    broken.run = spoil_last_element;
    ck_assert(!measure(&cpu, &c).right);
    broken.run = do_nothing;
    ck_assert(!measure(&cpu, &c).right);
    close_workbench(&cpu);
}

START_TEST(a_reference_sum_keeps_terms_below_its_rounding) {
    expectation sum = {.value = 1};
    for (int i = 0; i < 1024; i++)
        add_term(&sum, 0x1p-60);
    ck_assert_double_eq(sum.value, 1 + 0x1p-50);
    add_term(&sum, (double)INFINITY);
    add_term(&sum, 1);
    ck_assert_double_infinite(sum.value);
}
END_TEST

START_TEST(every_f16_reads_as_the_library_converts_it) {
    for (int bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t half = (uint16_t)bits;
        double wanted, got = element(&(wf_tensor){.data = &half, .type = WF_F16}, 0);
        wf_convert(&wanted, WF_F64, &half, WF_F16, 1);
        if (got != wanted)
            ck_assert(isnan(got) && isnan(wanted));
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, floats_are_standard_normal);
    tcase_add_loop_test(tests, indices_follow_their_distribution, 0, COUNT_OF(distributions));
    tcase_add_loop_test(tests, only_the_right_result_passes, 0, COUNT_OF(cases));
    tcase_add_test(tests, a_reference_sum_keeps_terms_below_its_rounding);
    tcase_add_test(tests, every_f16_reads_as_the_library_converts_it);
}
