// More exits in a row than blocks can be nested, which random kernels are too short to have.
#include "harness.h"

#include <stdlib.h>

START_TEST(a_long_row_of_exits_runs) {
    enum { THREADS = 50 };
    int steps = on_interpreter() ? 3000 : THREADS - 5;
    wf_kernel *k = new_kernel("steps");
    wf_value x = wf_buffer(k, "x", WF_I32, WF_READ_WRITE), i = wf_global_id(k);
    wf_value count = wf_load(x, i);
    for (int step = 0; step < steps; step++) {
        WF_IF(k, wf_eq(i, step))
            wf_return(k);
        wf_store(x, i, wf_add(count, 1));
        count = wf_load(x, i);
    }
    char *lowered = wf_kernel_dump(k, &(wf_dump_options){.after = "threads"}, NULL);
    ck_assert_msg(lowered, "%s", wf_last_error());
    free(lowered);
    wf_tensor counts = device_tensor(WF_I32, WF_SHAPE(THREADS), NULL);
    assert_ok(wf_launch(stream, k, THREADS, &counts));
    const int32_t *result = read_back(&counts);
    for (int thread = 0; thread < THREADS; thread++)
        ck_assert_int_eq(result[thread], thread < steps ? thread : steps);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_long_row_of_exits_runs);
}
