// Fails each HIP call in turn. Weft must say so or do without it, keep nothing, and go on working.
#include "harness.h"
#include "mock/mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SOUND, UNSOUND, NOTHING_FAILED };

static bool failed_one_of(const char *names) {
    char word[64];
    snprintf(word, sizeof word, " %s ", mock.failed);
    return strstr(names, word);
}

static void fail_call(long number) {
    mock.failed = NULL;
    mock.failing_call = mock.calls + number;
}

static int open_device(long failing_call) {
    fail_call(failing_call);
    bool opened = wf_device_get("hip:1");
    if (!mock.failed)
        return opened ? NOTHING_FAILED : UNSOUND;
    bool explained = opened ? failed_one_of(" hipDeviceGetName hipDeviceGetAttribute hipGetDevice "
                                            "hipSetDevice hipMemPoolSetAttribute ")
                            : strstr(wf_last_error(), "HIP") != NULL;
    bool can_retry = !failed_one_of(" hipInit hipGetDeviceCount ");
    return explained && !hipGetLastError() && (!can_retry || wf_device_get("hip:1")) &&
                   wf_device_get("cpu") && !mock.complaints
               ? SOUND
               : UNSOUND;
}

// A process starts HIP and opens a device only once, so this test comes first, and forks.
START_TEST(opening_a_device_survives_each_failure) {
    int status = 0;
    long call = 0;
    do {
        pid_t child = fork();
        if (++call && !child)
            _exit(open_device(call));
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) != UNSOUND, "at call %ld", call);
    } while (WEXITSTATUS(status) == SOUND);
    ck_assert_int_gt(call, 10);
}

typedef struct session {
    wf_stream *on;
    wf_kernel *kernel;
    wf_tensor x;
    int *pinned;
    wf_event *start, *end;
    wf_graph *graph;
    char error[512]; // the first
} session;

static bool went_well(session *s, bool well) {
    if (!well && !*s->error)
        snprintf(s->error, sizeof s->error, "%s", wf_last_error());
    return well;
}

static bool launch_with_scratch(session *s) {
    wf_scratch scratch;
    if (!went_well(s, !wf_scratch_begin(s->on, 5 << 20, &scratch)))
        return false;
    bool well = went_well(s, !wf_launch(s->on, s->kernel, 4, wf_memory(scratch.memory, 16)));
    wf_scratch_end(s->on, &scratch);
    return well;
}

static bool capture(session *s) {
    if (wf_capture_begin(s->on))
        return false;
    bool well = launch_with_scratch(s);
    s->graph = wf_capture_end(s->on);
    return well && s->graph;
}

// Uses all that the device offers, up to the first error, and frees it all.
static void run_session(wf_device *card, session *s) {
    double seconds;
    *s = (session){.kernel = wf_kernel_new("fill")};
    wf_store(wf_buffer(s->kernel, "x", WF_I32, WF_WRITE), wf_global_id(s->kernel), 9);
    wf_device_free_bytes(card);
    went_well(s, (s->on = wf_stream_new(card)) && (s->pinned = wf_pinned_allocate(card, 16)) &&
                     !wf_tensor_new(s->on, WF_I32, WF_SHAPE(4), &s->x) &&
                     !wf_memset(s->on, s->x.data, 1, 16) && (s->start = wf_event_record(s->on)) &&
                     launch_with_scratch(s) && capture(s) && !wf_graph_launch(s->graph) &&
                     (s->end = wf_event_record(s->on)) && !wf_stream_follow(s->on, s->end) &&
                     !wf_event_seconds(s->start, s->end, &seconds) && wf_event_is_done(s->end) &&
                     !wf_tensor_read(s->on, &s->x, s->pinned));
    ck_assert(*s->error || s->pinned[3] == 0x01010101);
    wf_graph_free(s->graph);
    wf_event_free(s->start);
    wf_event_free(s->end);
    wf_kernel_free(s->kernel);
    wf_tensor_free(s->on, &s->x);
    wf_pinned_free(card, s->pinned);
    wf_stream_free(s->on);
}

START_TEST(a_session_survives_each_failure) {
    // These may also be called where nothing can be reported, or where there is another way.
    static const char may_pass[] = " hipGetDevice hipSetDevice hipMemGetInfo hipEventQuery "
                                   "hipStreamIsCapturing hipStreamSynchronize hipMalloc ";
    char folder[] = "/tmp/weft-hip-XXXXXX";
    assert_ok(
        wf_cache_configure(&(wf_cache_options){.folder = mkdtemp(folder), .no_memory = true}));
    wf_device *card = wf_device_get("hip:1");
    int objects = mock.live_objects;
    long call = 0;
    session s;
    do {
        ck_assert(!hipSetDevice(_i)); // another device, then the same
        fail_call(++call);
        run_session(card, &s);
        const char *failed = mock.failed ? mock.failed : "nothing";
        ck_assert_msg(*s.error ? strstr(s.error, "HIP failed to") && strstr(s.error, "injected")
                               : !mock.failed || failed_one_of(may_pass),
                      "call %ld, %s: '%s'", call, failed, s.error);
        ck_assert_msg(mock.live_objects == objects && !mock.complaints && !hipGetLastError(),
                      "call %ld, %s: a leak, a complaint or an error is left", call, failed);
        mock.failing_call = 0;
        int current = -1;
        ck_assert(!hipGetDevice(&current) && (current == _i || failed_one_of(" hipSetDevice ")));
    } while (mock.failed);
    remove_tree(folder);
    ck_assert_int_gt(call, 50);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, opening_a_device_survives_each_failure);
    tcase_add_loop_test(tests, a_session_survives_each_failure, 0, 2);
}
