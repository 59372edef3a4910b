// Weft among other users of the CUDA driver.
#include "harness.h"
#include "runtime/gpu/api.h"

#include <dlfcn.h>

static wf_kernel *build_fill(void) {
    wf_kernel *k = wf_kernel_new("fill");
    wf_store(wf_buffer(k, "x", WF_I32, WF_WRITE), wf_global_id(k), 9);
    return k;
}

static void *current_context(void) {
    void *context = NULL;
    cuda.context_current(&context);
    return context;
}

static void assert_fills(wf_stream *on) {
    wf_kernel *k = build_fill();
    wf_tensor x;
    int result[3] = {0};
    assert_ok(wf_tensor_new(on, WF_I32, WF_SHAPE(3), &x));
    assert_ok(wf_launch(on, k, 3, &x));
    wf_kernel_free(k);
    assert_ok(wf_tensor_read(on, &x, result));
    ck_assert_int_eq(result[2], 9);
    wf_tensor_free(on, &x);
}

START_TEST(a_context_of_the_callers_is_used_and_restored) {
    int (*create)(void **context, unsigned flags, int ordinal), (*destroy)(void *context);
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *context;
    *(void **)&create = dlsym(library, "cuCtxCreate_v2");
    *(void **)&destroy = dlsym(library, "cuCtxDestroy_v2");
    ck_assert_int_eq(create(&context, 0, 0), 0);
    assert_fills(stream);
    ck_assert_ptr_eq(current_context(), context);

    wf_device *borrowed = wf_device_from_context(context);
    ck_assert_msg(borrowed && borrowed != wf_stream_device(stream), "%s", wf_last_error());
    ck_assert_ptr_eq(wf_device_from_context(context), borrowed);
    wf_stream *own = wf_stream_new(borrowed);
    assert_fills(own);
    wf_stream_free(own);
    ck_assert_int_eq(destroy(context), 0);
    assert_fills(stream);
    ck_assert_ptr_null(current_context());
}

START_TEST(the_primary_context_is_the_usual_device) {
    ck_assert_ptr_eq(wf_device_from_context(stream->device->context), stream->device);
}

START_TEST(the_default_streams_can_be_wrapped) {
    void *handles[] = {NULL, (void *)1,
                       (void *)GPU_PER_THREAD_STREAM}; // NOLINT(performance-no-int-to-ptr)
    wf_stream *wrapper = wf_stream_wrap(stream->device, handles[_i]);
    assert_fills(wrapper);
    wf_stream_free(wrapper);
}

// In the strictest mode, any hidden wait or allocation would spoil the capture.
START_TEST(a_first_call_can_be_captured_in_the_callers_graph) {
    enum { COUNT = 3000000, STRICTEST = 0 };
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(COUNT), NULL),
              total = device_tensor(WF_I64, 0, NULL, NULL);
    wf_kernel *k = new_kernel("count");
    wf_atomic_add(wf_buffer(k, "x", WF_I32, WF_READ_WRITE), wf_global_id(k), 2);
    void *graph, *runnable;
    gpu_visit visit = gpu_enter(stream->device, false);
    ck_assert_int_eq(cuda.capture_begin(stream->handle, STRICTEST), 0);
    wf_stream *wrapper = wf_stream_wrap(stream->device, stream->handle);
    assert_ok(wf_launch(wrapper, k, COUNT, &x));
    assert_ok(wf_op_sum(wrapper, &total, &x, WF_AXES(0)));
    ck_assert_int_eq(cuda.capture_end(stream->handle, &graph), 0);
    ck_assert_int_eq(cuda.graph_prepare(&runnable, graph, 0), 0);
    for (int turn = 0; turn < 3; turn++)
        ck_assert_int_eq(cuda.graph_launch(runnable, stream->handle), 0);
    ck_assert_int_eq(*(int64_t *)read_back(&total), 6 * COUNT);
    cuda.runnable_destroy(runnable);
    gpu_leave(&visit, cuda.graph_destroy(graph));
    wf_stream_free(wrapper);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_context_of_the_callers_is_used_and_restored);
    tcase_add_test(tests, the_primary_context_is_the_usual_device);
    tcase_add_loop_test(tests, the_default_streams_can_be_wrapped, 0, 3);
    tcase_add_test(tests, a_first_call_can_be_captured_in_the_callers_graph);
}
