// Weft inside another program: threads, streams, events, graphs, allocators and DLPack.
#include "harness.h"

#include <dlpack/dlpack.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static wf_kernel *build_add(const void *key) {
    wf_kernel *k = wf_kernel_new("add");
    wf_value x = wf_buffer(k, "x", WF_I32, WF_READ_WRITE), i = wf_global_id(k);
    wf_store(x, i, wf_add(wf_load(x, i), *(const int *)key));
    return k;
}

static wf_kernel *adding(int amount) {
    return wf_kernel_cached(build_add, &amount, sizeof amount);
}

static bool on_gpu(void) {
    return wf_stream_handle(stream) != NULL;
}

START_TEST(a_graph_replays_launches_copies_and_ops) {
    enum { COUNT = 70000 }; // enough for a sum to need scratch
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(COUNT), NULL),
              copy = device_tensor(WF_I32, WF_SHAPE(COUNT), NULL);
    wf_tensor total = device_tensor(WF_I64, 0, NULL, NULL);
    assert_ok(wf_capture_begin(stream));
    assert_fails(wf_capture_begin(stream), WF_INVALID, "already being captured");
    assert_fails(wf_wait(stream), WF_INVALID, "while it is captured");
    assert_ok(wf_launch(stream, adding(3), COUNT, &x));
    assert_ok(wf_copy(stream, copy.data, x.data, COUNT * sizeof(int)));
    assert_ok(wf_op_sum(stream, &total, &copy, WF_AXES(0)));
    wf_graph *graph = wf_capture_end(stream);
    ck_assert_msg(graph, "%s", wf_last_error());
    ck_assert_int_eq(*(int *)read_back(&x), 0);
    for (int64_t turn = 1; turn <= 3; turn++) {
        assert_ok(wf_graph_launch(graph));
        ck_assert_int_eq(*(int64_t *)read_back(&total), 3 * turn * COUNT);
    }
    wf_graph_free(graph);
    ck_assert_ptr_null(wf_capture_end(stream));
}

START_TEST(a_replayed_kernel_still_reports) {
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(4), NULL);
    assert_ok(wf_capture_begin(stream));
    assert_ok(wf_launch(stream, adding(1), 5, &x));
    wf_graph *graph = wf_capture_end(stream);
    for (int turn = 0; turn < 2; turn++) {
        assert_ok(wf_graph_launch(graph));
        assert_fails(wf_wait(stream), WF_KERNEL_FAILED, "index 4 is outside 'x'");
    }
    wf_graph_free(graph);
}

START_TEST(events_order_streams_and_tell_the_time) {
    enum { COUNT = 5000 };
    wf_device *own = wf_stream_device(stream);
    wf_stream *other = wf_stream_new(own);
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(COUNT), NULL);
    int *pinned = wf_pinned_allocate(own, COUNT * sizeof *pinned);
    wf_event *start = wf_event_record(stream);
    for (int turn = 0; turn < 20; turn++)
        assert_ok(wf_launch(stream, adding(2), COUNT, &x));
    wf_event *end = wf_event_record(stream);
    assert_ok(wf_stream_follow(other, end));
    assert_ok(wf_copy(other, pinned, x.data, COUNT * sizeof *pinned));
    assert_ok(wf_wait(other));
    ck_assert_int_eq(pinned[COUNT - 1], 40);
    ck_assert(wf_event_is_done(end));
    double seconds = 0;
    assert_ok(wf_event_seconds(start, end, &seconds));
    ck_assert_double_gt(seconds, 0);
    wf_event_free(start);
    wf_event_free(end);
    wf_pinned_free(own, pinned);
    wf_stream_free(other);
}

START_TEST(a_wrapped_stream_shares_the_order_of_its_handle) {
    wf_stream *wrapper = wf_stream_wrap(wf_stream_device(stream), wf_stream_handle(stream));
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(100), NULL);
    assert_ok(wf_launch(wrapper, adding(5), 100, &x));
    ck_assert_int_eq(((int *)read_back(&x))[99], 5);
    wf_stream_free(wrapper);
    assert_ok(wf_launch(stream, adding(5), 100, &x));
    ck_assert_int_eq(((int *)read_back(&x))[99], 10);
}

static void *counted_allocate(void *context, wf_stream *on, size_t bytes) {
    ++*(int *)context;
    return bytes < 100000000 ? wf_allocate(on, bytes) : NULL;
}

static void counted_free(void *context, wf_stream *on, void *memory) {
    *(int *)context += 100;
    wf_free(on, memory);
}

START_TEST(large_scratch_comes_from_the_callers_allocator) {
    int calls = 0;
    wf_stream *own = wf_stream_new(wf_stream_device(stream));
    wf_stream_set_allocator(own, &(wf_allocator){counted_allocate, counted_free, &calls});
    wf_scratch small, nested, large;
    assert_ok(wf_scratch_begin(own, 1000, &small));
    assert_ok(wf_scratch_begin(own, 1000, &nested));
    ck_assert_uint_ge((uintptr_t)nested.memory, (uintptr_t)small.memory + 1000);
    ck_assert_int_eq(calls, 0);
    assert_ok(wf_scratch_begin(own, 10000000, &large));
    wf_scratch_end(own, &large);
    ck_assert_int_eq(calls, 101);
    assert_fails(wf_scratch_begin(own, 200000000, &large), WF_OUT_OF_MEMORY,
                 "allocator has no room");
    wf_scratch_end(own, &nested);
    wf_scratch_end(own, &small);
    wf_stream_free(own);
}

static bool under_compute_sanitizer(void) {
    return getenv("NV_SANITIZER_INJECTION_PORT_BASE");
}

START_TEST(the_call_after_out_of_memory_works) {
    ck_assert_ptr_null(wf_allocate(stream, device->memory_bytes + 1));
    assert_fails(wf_last_status(), WF_OUT_OF_MEMORY, "has no room");
    // Here it is the driver that refuses, which compute-sanitizer would count as an error.
    if (on_gpu() && !under_compute_sanitizer())
        ck_assert_ptr_null(wf_allocate(stream, device->memory_bytes));
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(1), NULL);
    assert_ok(wf_launch(stream, adding(7), 1, &x));
    ck_assert_int_eq(*(int *)read_back(&x), 7);
}

static void count_release(void *context) {
    ++*(int *)context;
}

START_TEST(tensors_of_every_type_go_through_dlpack) {
    for (wf_type type = WF_BOOL; type <= WF_F64; type += 1U + (type == WF_U64)) {
        wf_tensor tensor, back;
        int released = 0;
        assert_ok(wf_tensor_new(stream, type, WF_SHAPE(2, 3), &tensor));
        DLManagedTensor *managed = wf_tensor_to_dlpack(&tensor, count_release, &released);
        ck_assert_int_eq(managed->dl_tensor.device.device_type, on_hip()   ? kDLROCM
                                                                : on_gpu() ? kDLCUDA
                                                                           : kDLCPU);
        ck_assert_uint_eq(managed->dl_tensor.dtype.bits, 8 * wf_type_size(type));
        managed->dl_tensor.byte_offset = wf_type_size(type);
        assert_ok(wf_tensor_from_dlpack(managed, &back));
        ck_assert_uint_eq(back.type, type);
        ck_assert_ptr_eq(back.data, (char *)tensor.data + wf_type_size(type));
        ck_assert(back.rank == 2 && back.shape[1] == 3 && back.strides[0] == 3);
        assert_ok(wf_tensor_check(stream, &back, "back"));
        managed->dl_tensor.dtype.code = kDLComplex;
        assert_fails(wf_tensor_from_dlpack(managed, &back), WF_UNSUPPORTED, "no type of code 5");
        managed->deleter(managed);
        ck_assert_int_eq(released, 1);
        wf_tensor_free(stream, &tensor);
    }
}

START_TEST(another_devices_tensor_is_refused) {
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(1), NULL);
    x.device = wf_device_get(on_gpu() ? "cpu" : "interp");
    // The host's devices share its memory.
    ck_assert_int_eq(wf_launch(stream, adding(1), 1, &x), on_gpu() ? WF_INVALID : WF_OK);
}

enum { THREADS = 16, LENGTH = 600 };

typedef struct worker {
    pthread_t thread;
    int number, launches;
    char problem[256];
} worker;

// Each round is an add, an op, and now and then a fresh kernel and a fresh buffer.
static wf_status work_on(worker *w, wf_stream *own, const wf_tensor *x, const wf_tensor *total) {
    int64_t expected = 0, result = 0;
    wf_status status = wf_memset(own, x->data, 0, LENGTH * sizeof(int));
    for (int round = 0; 2 * round < w->launches && !status; round++) {
        int amount = 100 + (round + w->number) % 5;
        wf_kernel *fresh = round % 50 ? NULL : build_add(&amount);
        void *spare = fresh ? wf_allocate(own, 1 << 16) : NULL;
        status = wf_launch(own, fresh ? fresh : adding(amount), LENGTH, x);
        wf_kernel_free(fresh);
        wf_free(own, spare);
        expected += (int64_t)amount * LENGTH;
        if (!status)
            status = wf_op_sum(own, total, x, WF_AXES(0));
        if (!status && round % 25 == 0 && !(status = wf_tensor_read(own, total, &result)) &&
            result != expected)
            status = wf_error(WF_KERNEL_FAILED, "round %d: a wrong sum", round);
    }
    if (!status && !(status = wf_tensor_read(own, total, &result)) && result != expected)
        status = wf_error(WF_KERNEL_FAILED, "the last sum is wrong");
    return status;
}

static void *work(void *context) {
    worker *w = context;
    wf_stream *own = wf_stream_new(wf_stream_device(stream));
    wf_tensor x = {0}, total = {0};
    if (wf_tensor_new(own, WF_I32, WF_SHAPE(LENGTH), &x) ||
        wf_tensor_new(own, WF_I64, 0, NULL, &total) || work_on(w, own, &x, &total))
        snprintf(w->problem, sizeof w->problem, "%s", wf_last_error());
    wf_tensor_free(own, &x);
    wf_tensor_free(own, &total);
    wf_stream_free(own);
    return NULL;
}

static void run_workers(int launches) {
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.number = i, .launches = launches / THREADS};
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        ck_assert_str_eq(workers[i].problem, "");
}

static int64_t host_bytes_in_use(void) {
    return (int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd);
}

static void assert_flat(const char *during, int64_t host_before, size_t free_before) {
    int64_t host = host_bytes_in_use() - host_before;
    int64_t on_device =
        (int64_t)free_before - (int64_t)wf_device_free_bytes(wf_stream_device(stream));
    if (getenv("WEFT_TEST_VERBOSE"))
        printf("%s: the host's heap grew by %lld bytes, and device memory by %lld\n", during,
               (long long)host, (long long)(on_gpu() ? on_device : 0));
    if (!under_compute_sanitizer()) // which keeps records of its own on this heap
        ck_assert_int_lt(host, 1 << 20);
    if (on_gpu() && getenv("WEFT_TEST_ALONE")) // other processes would count too
        ck_assert_int_le(on_device, 32 << 20); // one granule of the pool
}

START_TEST(sixteen_threads_launch_at_once_in_flat_memory) {
    int launches = on_interpreter() ? 160 : getenv("WEFT_TEST_FULL") ? 100000 : 3200;
    run_workers(launches / 10);
    int64_t host = host_bytes_in_use();
    size_t free_bytes = wf_device_free_bytes(wf_stream_device(stream));
    run_workers(launches);
    assert_flat("launches", host, free_bytes);
}

static void compile_and_free(int first, int count) {
    wf_tensor x = device_tensor(WF_I32, WF_SHAPE(1), NULL);
    int expected = 0;
    for (int amount = first; amount < first + count; amount++) {
        wf_kernel *k = wf_kernel_new("fresh");
        wf_atomic_add(wf_buffer(k, "x", WF_I32, WF_READ_WRITE), 0, amount);
        assert_ok(wf_launch(stream, k, 1, &x));
        wf_kernel_free(k);
        expected += amount;
    }
    ck_assert_int_eq(*(int *)read_back(&x), expected);
}

START_TEST(memory_stays_flat_over_many_compiles) {
    const char *asked = getenv("WEFT_TEST_COMPILES");
    compile_and_free(0, 70); // fills the idle programs
    int64_t host = host_bytes_in_use();
    size_t free_bytes = wf_device_free_bytes(wf_stream_device(stream));
    compile_and_free(100, asked ? (int)strtol(asked, NULL, 10) : 40);
    assert_flat("compiles", host, free_bytes);
}

START_TEST(the_host_works_after_a_fork) {
    enum { COUNT = 100000 };
    wf_stream *host = wf_stream_new(wf_device_get("cpu"));
    int *numbers = host_memory(COUNT * sizeof *numbers);
    wf_argument all = wf_memory(numbers, COUNT * sizeof *numbers);
    assert_ok(wf_launch(host, adding(1), COUNT, all));
    pid_t child = fork();
    if (!child) {
        alarm(60);
        _exit(wf_launch(host, adding(12345), COUNT, all) || wf_wait(host) ||
              numbers[COUNT - 1] != 12346);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    assert_ok(wf_launch(host, adding(1), COUNT, all));
    ck_assert_int_eq(numbers[COUNT - 1], 2);
    wf_stream_free(host);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_graph_replays_launches_copies_and_ops);
    tcase_add_test(tests, a_replayed_kernel_still_reports);
    tcase_add_test(tests, events_order_streams_and_tell_the_time);
    tcase_add_test(tests, a_wrapped_stream_shares_the_order_of_its_handle);
    tcase_add_test(tests, large_scratch_comes_from_the_callers_allocator);
    tcase_add_test(tests, the_call_after_out_of_memory_works);
    tcase_add_test(tests, tensors_of_every_type_go_through_dlpack);
    tcase_add_test(tests, another_devices_tensor_is_refused);
    tcase_add_test(tests, sixteen_threads_launch_at_once_in_flat_memory);
    tcase_add_test(tests, memory_stays_flat_over_many_compiles);
    if (strcmp(device->name, "cpu") == 0)
        tcase_add_test(tests, the_host_works_after_a_fork);
}
