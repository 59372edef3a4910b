// What the HIP device asks of the mock. Device 0 is of an architecture that Weft does not know.
#include "harness.h"
#include "mock/mock.h"

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLERS_DEVICE = 0, SCRATCH_BYTES = 5 << 20 };

static const struct {
    const char *name, *target;
    int warp_size, shared_kib;
} cards[] = {{"hip:1", "gfx942", 64, 64},
             {"hip:2", "gfx1100", 32, 64},
             {"hip:3", "gfx950", 64, 160},
             {"hip:4", "gfx90a", 64, 64},
             {"hip:5", "gfx1201", 32, 64}};

static wf_stream *on;
static int objects_before;
static struct {
    unsigned grid[3], block[3], lds;
    char kernarg[4096];
} seen;

static int watch(const void *code_object, size_t size, const char *symbol, const unsigned grid[3],
                 const unsigned block[3], unsigned lds, const void *kernarg, size_t kernarg_size) {
    memset(&seen, 0, sizeof seen);
    memcpy(seen.grid, grid, sizeof seen.grid);
    memcpy(seen.block, block, sizeof seen.block);
    memcpy(seen.kernarg, kernarg, kernarg_size);
    seen.lds = lds;
    return !memmem(code_object, size, symbol, strlen(symbol));
}

#define assert_passed(value) \
    ck_assert_ptr_nonnull(memmem(seen.kernarg, sizeof seen.kernarg, &(value), sizeof(value)))

static void start(void) {
    setenv("WEFT_MOCK_HIP_CORES", "7", 1);
    assert_ok(wf_cache_configure(&(wf_cache_options){.folder = "", .no_memory = true}));
    for (int position = 0; wf_device_at(position);) // each has a pool for good
        position++;
    mock.runner = watch;
    mock.launches = mock.complaints = 0;
    objects_before = mock.live_objects;
    on = wf_stream_new(wf_device_get("hip:1"));
    ck_assert_msg(on, "%s", wf_last_error());
}

// Whatever a test did, Weft broke no rule, kept nothing and left the thread as it was.
static void end(void) {
    wf_stream_free(on);
    int current = -1;
    hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
    ck_assert(!hipGetLastError() && !hipGetDevice(&current) &&
              !hipThreadExchangeStreamCaptureMode(&mode));
    ck_assert_int_eq(current, CALLERS_DEVICE);
    ck_assert_int_eq(mode, hipStreamCaptureModeGlobal);
    ck_assert_int_eq(mock.complaints, 0);
    ck_assert_int_eq(mock.live_objects, objects_before);
}

static wf_kernel *build_fill(void) {
    wf_kernel *k = wf_kernel_new("fill");
    wf_store(wf_buffer(k, "x", WF_I32, WF_WRITE), wf_thread_id(k), 9);
    return k;
}

// Launches a kernel that is loaded for the purpose, on scratch too large for the stream's own.
static wf_kernel *fill_scratch(wf_stream *s) {
    wf_kernel *k = build_fill();
    wf_scratch scratch;
    assert_ok(wf_scratch_begin(s, SCRATCH_BYTES, &scratch));
    assert_ok(wf_launch(s, k, 100, wf_memory(scratch.memory, SCRATCH_BYTES)));
    wf_scratch_end(s, &scratch);
    return k;
}

START_TEST(a_card_describes_itself) {
    wf_device *card = wf_device_get(cards[_i].name);
    const wf_device_info *info = wf_device_describe(card);
    ck_assert_str_eq(info->target, cards[_i].target);
    assert_contains(info->product, "Mock");
    ck_assert(info->is_gpu && info->cores == 7 && info->threads_per_core == 2048);
    ck_assert_int_eq(info->warp_size, cards[_i].warp_size);
    ck_assert_uint_eq(info->shared_bytes, (size_t)cards[_i].shared_kib << 10);
    // The older mock reports no cache, which leaves that of a typical card.
    ck_assert_uint_eq(
        info->cache_bytes,
        mock_release > 5 ? 3 << 20 : wf_device_describe(wf_device_get(info->target))->cache_bytes);
    ck_assert_uint_eq(info->memory_bytes, (size_t)16 << 30);
    ck_assert_int_eq(wf_device_free_bytes(card) < info->memory_bytes, card == wf_stream_device(on));
}

START_TEST(an_unknown_card_is_refused_and_hides_no_other) {
    ck_assert_ptr_null(wf_device_get("hip"));
    assert_fails(wf_last_status(), WF_UNSUPPORTED, "HIP device 0 is a gfx1036");
    assert_contains(wf_last_error(), "knows only gfx90a gfx942");
    ck_assert_ptr_null(wf_device_get("hip:6"));
    assert_fails(wf_last_status(), WF_UNSUPPORTED, "there is no HIP device 6");
    int position = 0;
    while (strncmp(wf_device_describe(wf_device_at(position))->name, "cuda", 4) == 0)
        position++;
    for (size_t i = 0; i < sizeof cards / sizeof *cards; i++)
        ck_assert_ptr_eq(wf_device_at(position++), wf_device_get(cards[i].name));
    ck_assert_ptr_eq(wf_device_at(position), wf_device_get("cpu"));
}

START_TEST(a_launch_passes_arguments_of_each_width_and_all_the_lds) {
    wf_stream *s = wf_stream_new(wf_device_get(cards[_i].name));
    wf_kernel *k = wf_kernel_new("mixed");
    wf_kernel_set_block(k, 64, 2, 1);
    wf_value small = wf_scalar(k, "small", WF_U8), real = wf_scalar(k, "real", WF_F64),
             half = wf_scalar(k, "half", WF_U16), x = wf_buffer(k, "x", WF_F64, WF_WRITE),
             fixed = wf_shared(k, "fixed", WF_F64, 128),
             rest = wf_dynamic_shared(k, "rest", WF_F64);
    wf_store(fixed, wf_thread_id(k), wf_add(real, wf_cast(small, WF_F64)));
    wf_store(rest, wf_thread_id(k), wf_cast(half, WF_F64));
    wf_barrier(k);
    wf_store(x, wf_thread_id(k), wf_add(wf_load(fixed, 1), wf_load(rest, 2)));
    wf_tensor t;
    assert_ok(wf_tensor_new(s, WF_F64, WF_SHAPE(128), &t));
    int64_t room = cards[_i].shared_kib * 128 - 128;
    assert_ok(wf_launch_3d(s, k, 640, 6, 5, 0xA7, 0.1, 0xBEEF, &t, room));
    ck_assert(seen.grid[0] == 10 && seen.grid[1] == 3 && seen.grid[2] == 5);
    ck_assert(seen.block[0] == 64 && seen.block[1] == 2 && seen.block[2] == 1);
    ck_assert_uint_eq(seen.lds, (unsigned)cards[_i].shared_kib << 10);
    assert_passed((uint8_t){0xA7});
    assert_passed((double){0.1});
    assert_passed((uint16_t){0xBEEF});
    assert_passed(t.data);
    assert_fails(wf_launch(s, k, 64, 0, 0, 0, &t, room + 1), WF_UNSUPPORTED, "shared memory");
    wf_kernel_free(k);
    wf_tensor_free(s, &t);
    wf_stream_free(s);
}

START_TEST(a_launch_of_2_to_the_32_threads_is_cut_up) {
    wf_kernel *k = build_fill();
    wf_kernel_set_block(k, 256, 1, 1);
    wf_argument none = wf_memory(NULL, 0);
    int64_t most = ((int64_t)1 << 32) - 256;
    assert_ok(wf_launch(on, k, most, none));
    ck_assert_uint_eq(seen.grid[0], (1 << 24) - 1);
    int launches = mock.launches;
    assert_ok(wf_launch(on, k, 2 * most + 257, none));
    ck_assert_int_eq(mock.launches, launches + 3);
    ck_assert_uint_eq(seen.grid[0], 2);
    assert_passed((int64_t){2 * most / 256});
    assert_fails(wf_launch_3d(on, k, 1, 65536, 1, none), WF_UNSUPPORTED, "the limit is 65535");
    wf_kernel_free(k);
}

START_TEST(a_tensor_is_refused_away_from_its_card) {
    wf_tensor x;
    assert_ok(wf_tensor_new(on, WF_I32, WF_SHAPE(1), &x));
    assert_ok(wf_tensor_check(on, &x, "x"));
    const char *name = _i ? "cpu" : "hip:2";
    wf_stream *other = wf_stream_new(wf_device_get(name));
    assert_fails(wf_tensor_check(other, &x, "x"), WF_INVALID, "x is on hip:1");
    wf_tensor foreign = x;
    foreign.device = wf_stream_device(other);
    assert_fails(wf_tensor_check(on, &foreign, "x"), WF_INVALID, "the stream is on hip:1");
    wf_stream_free(other);
    wf_tensor_free(on, &x);
}

START_TEST(memory_that_is_short_is_an_error) {
    size_t all = wf_device_describe(wf_stream_device(on))->memory_bytes;
    ck_assert_ptr_null(wf_allocate(on, all));
    assert_fails(wf_last_status(), WF_OUT_OF_MEMORY, "hip:1 has no room");
}

START_TEST(a_graph_keeps_its_scratch_and_is_freed_after_its_work) {
    assert_ok(wf_capture_begin(on));
    wf_kernel *k = fill_scratch(on);
    wf_graph *graph = wf_capture_end(on);
    ck_assert_int_eq(mock.launches, 0);
    assert_ok(wf_graph_launch(graph));
    assert_ok(wf_graph_launch(graph));
    ck_assert_int_eq(mock.launches, 2);
    assert_ok(wf_capture_begin(on));
    wf_graph_free(graph);
    wf_graph_free(wf_capture_end(on));
    wf_kernel_free(k);
}

START_TEST(the_callers_strictest_capture_is_not_spoiled) {
    wf_kernel *idle = fill_scratch(on);
    hipStream_t handle = wf_stream_handle(on);
    hipGraph_t graph;
    hipGraphExec_t runnable;
    ck_assert(!hipStreamBeginCapture(handle, hipStreamCaptureModeGlobal));
    wf_kernel_free(idle);
    wf_stream *wrapper = wf_stream_wrap(wf_stream_device(on), handle);
    wf_kernel *k = fill_scratch(wrapper);
    ck_assert(!hipStreamEndCapture(handle, &graph) &&
              !hipGraphInstantiateWithFlags(&runnable, graph, 0) &&
              !hipGraphLaunch(runnable, handle) && !hipStreamSynchronize(handle) &&
              !hipGraphExecDestroy(runnable) && !hipGraphDestroy(graph));
    ck_assert_int_eq(mock.launches, 2);
    wf_kernel_free(k);
    wf_stream_free(wrapper);
}

START_TEST(no_kernel_is_unloaded_during_a_capture) {
    wf_kernel *k = fill_scratch(on), *later = fill_scratch(on);
    assert_ok(wf_capture_begin(on));
    int loaded = mock.live_objects;
    wf_kernel_free(k);
    ck_assert_int_eq(mock.live_objects, loaded);
    wf_graph_free(wf_capture_end(on));
    wf_kernel_free(later);
}

START_TEST(the_default_streams_can_be_wrapped) {
    void *handles[] = {NULL, hipStreamPerThread}; // NOLINT(performance-no-int-to-ptr)
    wf_stream *wrapper = wf_stream_wrap(wf_stream_device(on), handles[_i]);
    wf_kernel_free(fill_scratch(wrapper));
    ck_assert_int_eq(mock.launches, 1);
    wf_stream_free(wrapper);
}

START_TEST(events_cross_devices_and_outlive_their_stream) {
    wf_stream *other = wf_stream_new(wf_device_get("hip:2"));
    wf_event *first = wf_event_record(other), *last = wf_event_record(other);
    ck_assert(!wf_event_is_done(last));
    assert_ok(wf_stream_follow(on, last));
    wf_stream_free(other);
    double seconds;
    ck_assert(wf_event_is_done(last));
    assert_ok(wf_event_seconds(first, last, &seconds));
    ck_assert_double_eq_tol(seconds, 1e-3, 1e-9);
    wf_event_free(first);
    wf_event_free(last);
}

START_TEST(a_pointer_of_the_callers_goes_through_dlpack) {
    wf_tensor x = {.type = WF_I32, .rank = 1, .shape = {8}, .device = wf_stream_device(on)}, back;
    ck_assert(!hipSetDevice(1) && !hipMalloc(&x.data, 32) && !hipSetDevice(CALLERS_DEVICE));
    DLManagedTensor *managed = wf_tensor_to_dlpack(&x, NULL, NULL);
    DLDevice *place = &managed->dl_tensor.device;
    ck_assert(place->device_type == kDLROCM && place->device_id == 1);
    assert_ok(wf_tensor_from_dlpack(managed, &back));
    wf_kernel *k = build_fill();
    assert_ok(wf_launch(on, k, 8, &back));
    assert_passed(x.data);
    place->device_type = kDLROCMHost;
    assert_ok(wf_tensor_from_dlpack(managed, &back));
    ck_assert_ptr_eq(back.device, wf_device_get("cpu"));
    managed->deleter(managed);
    wf_kernel_free(k);
    ck_assert(!hipFree(x.data));
}

START_TEST(code_comes_from_the_cache_and_from_kernel_folders) {
    char root[] = "/tmp/weft-hip-XXXXXX", shipped[64];
    snprintf(shipped, sizeof shipped, "%s/shipped", mkdtemp(root));
    wf_kernel *k = build_fill();
    assert_ok(wf_export(wf_device_get("gfx942"), k, shipped));
    wf_kernel_free(k);
    setenv("WEFT_KERNEL_PATH", shipped, 1);
    assert_ok(wf_cache_configure(&(wf_cache_options){.folder = root, .no_memory = true}));
    wf_cache_counters before = wf_cache_count();
    wf_kernel_free(fill_scratch(on));
    wf_kernel_free(fill_scratch(on));
    wf_cache_counters after = wf_cache_count();
    unsetenv("WEFT_KERNEL_PATH");
    remove_tree(root);
    ck_assert(after.folder_hits == before.folder_hits + 1 &&
              after.disk_hits == before.disk_hits + 1 && after.compiles == before.compiles);
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, start, end);
    tcase_add_loop_test(tests, a_card_describes_itself, 0, 5);
    tcase_add_test(tests, an_unknown_card_is_refused_and_hides_no_other);
    tcase_add_loop_test(tests, a_launch_passes_arguments_of_each_width_and_all_the_lds, 0, 5);
    tcase_add_test(tests, a_launch_of_2_to_the_32_threads_is_cut_up);
    tcase_add_loop_test(tests, a_tensor_is_refused_away_from_its_card, 0, 2);
    tcase_add_test(tests, memory_that_is_short_is_an_error);
    tcase_add_test(tests, a_graph_keeps_its_scratch_and_is_freed_after_its_work);
    tcase_add_test(tests, the_callers_strictest_capture_is_not_spoiled);
    tcase_add_test(tests, no_kernel_is_unloaded_during_a_capture);
    tcase_add_loop_test(tests, the_default_streams_can_be_wrapped, 0, 2);
    tcase_add_test(tests, events_cross_devices_and_outlive_their_stream);
    tcase_add_test(tests, a_pointer_of_the_callers_goes_through_dlpack);
    tcase_add_test(tests, code_comes_from_the_cache_and_from_kernel_folders);
}
