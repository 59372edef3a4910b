// wf_print and wf_fail.
#include "op_trial.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *printed_by(wf_kernel *k, int64_t items) {
    ck_assert_msg(!wf_kernel_error(k), "%s", wf_kernel_error(k));
    assert_portable(k);
    fflush(stdout);
    int original = dup(STDOUT_FILENO), file = memfd_create("printed", 0);
    ck_assert(original >= 0 && file >= 0);
    dup2(file, STDOUT_FILENO);
    wf_status status = wf_launch_with(stream, k, (wf_size){items, 1, 1}, NULL, 0);
    status = status ? status : wf_wait(stream);
    fflush(stdout);
    dup2(original, STDOUT_FILENO);
    assert_ok(status);
    off_t size = lseek(file, 0, SEEK_END);
    char *text = host_memory((size_t)size);
    ck_assert(pread(file, text, (size_t)size, 0) == size);
    close(original);
    close(file);
    return text;
}

START_TEST(each_type_prints_as_in_c) {
    wf_kernel *k = new_kernel("types");
    wf_value minus_one = wf_sub(wf_global_id(k), 1), half = wf_mul(wf_cast(minus_one, WF_F32), 0.5);
    for (wf_type type = WF_BOOL; type <= WF_INDEX; type++)
        wf_print(k, "%d ", wf_cast(minus_one, type));
    for (wf_type type = WF_F8E4M3; type <= WF_F64; type++)
        wf_print(k, "%g ", wf_cast(half, type));
    wf_print(k, "\n%x %u %05lld|%-4d|%c %o 100%% %+.2e %f \"\\\n", wf_cast(minus_one, WF_I16),
             wf_cast(minus_one, WF_I8), minus_one, wf_int(7), wf_int('w'), wf_int(8), half,
             wf_float(INFINITY));
    ck_assert_str_eq(printed_by(k, 1), "1 -1 -1 -1 -1 255 65535 4294967295 18446744073709551615 -1 "
                                       "-0.5 -0.5 -0.5 -0.5 -0.5 -0.5 \n"
                                       "ffff 255 -0001|7   |w 10 100% -5.00e-01 inf \"\\\n");
}

START_TEST(the_lines_of_many_threads_stay_whole) {
    wf_kernel *k = new_kernel("many");
    wf_value i = wf_global_id(k);
    WF_IF(k, wf_is_multiple_of(i, 3))
        wf_print(k, "<%3d %3d>\n", i, wf_sub(999, i));
    const char *text = printed_by(k, 1000);
    ck_assert_uint_eq(strlen(text), 334 * strlen("<000 999>\n"));
    for (int item = 0; item < 1000; item += 3) {
        char line[32];
        snprintf(line, sizeof line, "<%3d %3d>\n", item, 999 - item);
        assert_contains(text, line);
    }
}

START_TEST(too_much_text_is_cut_short_with_a_note) {
    wf_kernel *k = new_kernel("flood");
    wf_value i = wf_global_id(k);
    wf_print(k, "%d %d %d %d %d %d %d %d\n", i, i, i, i, i, i, i, i);
    assert_contains(printed_by(k, 30000), "the rest is lost");
    ck_assert_str_eq(printed_by(k, 1), "0 0 0 0 0 0 0 0\n");
}

START_TEST(a_failure_is_one_threads_and_the_thread_goes_on) {
    wf_kernel *k = new_kernel("picky");
    wf_kernel_set_line_info(k, true);
    wf_value out = wf_buffer(k, "out", WF_I32, WF_WRITE), i = wf_global_id(k);
    WF_IF(k, wf_eq(wf_rem(i, 100), 42))
        wf_fail(k, "met %d, and %d", wf_rem(i, 100), wf_sub(wf_rem(i, 10), 7));
    wf_store(out, i, 1);
    wf_tensor ones = device_tensor(WF_I32, WF_SHAPE(1000), NULL);
    for (int turn = 0; turn < 2; turn++) {
        assert_ok(wf_launch(stream, k, 1000, &ones));
        assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "met 42, and -5");
    }
    ck_assert_int_eq(((int *)read_back(&ones))[942], 1);
}

START_TEST(a_format_that_does_not_suit_its_values_is_refused) {
    static const char *const mistakes[][2] = {
        {"%s", "unknown conversion"},     {"%n", "unknown conversion"},
        {"%*d", "unknown conversion"},    {"%d %", "unknown conversion"},
        {"%9999d", "unknown conversion"}, {"%d %d", "needs more values"},
        {"none", "too few conversions"},  {"%f", "does not suit"}};
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        wf_kernel *k = new_kernel("mistaken");
        wf_print(k, mistakes[i][0], wf_global_id(k));
        assert_contains(wf_kernel_error(k), mistakes[i][1]);
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_type_prints_as_in_c);
    tcase_add_test(tests, the_lines_of_many_threads_stay_whole);
    if (!on_interpreter()) // which prints at once
        tcase_add_test(tests, too_much_text_is_cut_short_with_a_note);
    tcase_add_test(tests, a_failure_is_one_threads_and_the_thread_goes_on);
    tcase_add_test(tests, a_format_that_does_not_suit_its_values_is_refused);
}
