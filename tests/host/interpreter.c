// The mistakes that only the interpreter names, each beside the kernels that come close to it.
#include "harness.h"

#include <stdio.h>

static const struct report {
    const char *body;
    const char *message; // NULL if the kernel is sound
} reports[] = {
    // Races
    {"store %s, 0, 1", "thread 1's store on element 0 of 's' races with another thread's write"},
    {"store %s, %t, 1\n %v = load %s, %next",
     "test.weft:10:7: thread 0's load on element 1 of 's' races with another thread's write"},
    {"store %s, %t, 1\n barrier\n %v = load %s, %next", NULL},
    {"store %s, %t, 1\n barrier\n %v = load %s, %next\n store %s, %t, 2",
     "thread 0's store on element 0 of 's' races with another thread's read"},
    {"store %s, %t, 1\n %v = load %s, %t\n store %s, %t, %v", NULL},
    // The last reader of all may not write either.
    {"store %s, %t, 1\n barrier\n %v = load %s, 0\n if %last {\n store %s, 0, 2\n }",
     "thread 63's store on element 0 of 's' races with another thread's read"},
    {"store %s, %t, 1\n warp_barrier\n %v = load %s, %next", NULL},
    {"store %s, %t, 1\n warp_barrier\n %far = xor %t, 32\n %v = load %s, %far",
     "thread 0's load on element 32 of 's' races"},
    {"store %s, %t, 1\n %u = shuffle %t, 0\n %v = load %s, %next", "races"},
    {"%b: u8 = reinterpret %s\n store %b, %t, 1", NULL},
    {"%b: u8 = reinterpret %s\n store %s, %t, 1\n store %b, %t, 1",
     "thread 1's store on element 1 of 's' races"},
    {"store %s, %t, 1\n barrier\n %v = atomic_add %s, 0, 1\n %w = atomic_load %s, 0", NULL},
    {"store %s, %t, 1\n barrier\n %v = atomic_load %s, 0\n %w = load %s, 0", NULL},
    {"store %s, %t, 1\n barrier\n %v = atomic_add %s, 0, 1\n %w = load %s, 0",
     "load on element 0 of 's' races with another thread's write"},
    {"store %s, %t, 1\n %v = atomic_add %s, %next, 1", "atomic_add on element 1 of 's' races"},
    // Unset memory
    {"%v = load %s, %t", "load on element 0 of 's' reads shared memory that nothing has set"},
    {"%v = atomic_add %s, %t, 1", "nothing has set"},
    {"atomic_store %s, %t, 1\n %v = load %s, %t", NULL},
    {"%b: u8 = reinterpret %s\n store %b, %t, 1\n barrier\n %v = load %s, %t",
     "thread 16's load on element 16 of 's' reads shared memory that nothing has set"},
    {"if %first_block {\n store %s, %t, 1\n }\n %v = load %s, %t", "nothing has set"},
    {"%p: i32 = private [length=2]\n %v = load %p, 1", NULL},
    // Divergence
    {"if %last {\n barrier\n }", "only 1 of a block's 64 threads reach this barrier"},
    {"if %last {\n return\n }\n barrier", "only 63 of a block's 64 threads reach this barrier"},
    {"if %last {\n barrier\n } else {\n barrier\n }", "only 1 of a block's 64"},
    {"for %i = 0 to %t {\n barrier\n }", "only 63 of a block's 64"},
    {"if %first_block {\n barrier\n }", NULL},
    {"if %last {\n %v = ballot true\n }", "only 1 of a warp's 32 threads reach this ballot"},
    {"%low = lt %t, 32\n if %low {\n %v = shuffle %t, 1\n warp_barrier\n }", NULL},
    {"%low = lt %t, 40\n if %low {\n %v = shuffle %t, 1\n }", "only 8 of a warp's 32 threads"},
    // Bad indices
    {"store %x, %t, 1", "index 4 is outside 'x', whose length is 4"},
    {"%v = load %x, -1:i8", "index -1 is outside 'x'"},
    {"%v = atomic_add %x, 4294967297:i64, 1", "index 4294967297 is outside 'x'"},
    {"store %s, 64, 1", "index 64 is outside 's', whose length is 64"},
    {"%p: i32 = private [length=2]\n %v = load %p, 2", "outside 'p', whose length is 2"},
    {"%w: i32x3 = reinterpret %x\n %v = load %w, 1", "index 1 is outside 'x', whose length is 1"},
    {"%v = load %x, 4 [unchecked]", "in an unchecked access, index 4 is outside 'x'"},
};

START_TEST(the_interpreter_reports_just_the_mistakes) {
    static const char head[] = "kernel probe [block=64] {\n"
                               " %x: i32 = buffer [read, write]\n"
                               " %s: i32 = shared [length=64]\n"
                               " %t = thread_id\n"
                               " %next = xor %t, 1\n"
                               " %last = eq %t, 63\n"
                               " %block = block_id\n"
                               " %first_block = eq %block, 0\n";
    char text[1000];
    snprintf(text, sizeof text, "%s %s\n}\n", head, reports[_i].body);
    wf_stream *own = wf_stream_new(wf_device_get("interp"));
    int32_t x[4] = {0};
    assert_ok(wf_launch(own, parsed_kernel(text), 128, wf_memory(x, sizeof x)));
    if (reports[_i].message)
        assert_fails(wf_wait(own), WF_KERNEL_FAILED, reports[_i].message);
    assert_ok(wf_wait(own));
    wf_stream_free(own);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_interpreter_reports_just_the_mistakes, 0,
                        (int)(sizeof reports / sizeof *reports));
}
