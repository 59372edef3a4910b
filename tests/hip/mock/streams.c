// Streams, with their copies, events and graphs.
#include "internal.h"

enum { MOST_DEVICES = 8 };

static _Thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;
static object default_streams[MOST_DEVICES];

object *find_stream(hipStream_t handle) {
    if (handle && handle != hipStreamPerThread) // NOLINT(performance-no-int-to-ptr)
        return find(STREAM, handle);
    default_streams[current_device].device = current_device;
    return &default_streams[current_device];
}

bool is_running(const object *used) {
    return used->stream && used->stream->awaited < used->queued;
}

void wait_for_device(int device) {
    default_streams[device].awaited = default_streams[device].queued;
    for (object *o = objects; o; o = o->next)
        if (o->kind == STREAM && o->device == device)
            o->awaited = o->queued;
}

bool captures_allow_it(void) {
    for (const object *o = objects; o; o = o->next)
        if (o->graph && o->strict && thread_mode != hipStreamCaptureModeRelaxed)
            return false;
    return true;
}

// Memory that the mock did not allocate is the host's, and of unknown size.
static bool fits(const void *address, size_t bytes) {
    const object *memory = memory_at(address);
    return !memory || bytes <= memory->bytes - ((uintptr_t)address - (uintptr_t)memory->handle);
}

static hipError_t perform(const work *w, object *stream) {
    stream->queued++;
    if (w->kind == LAUNCH)
        return run_kernel(w, stream);
    if (w->kind == COPY) {
        REQUIRE(fits(w->to, w->bytes) && fits(w->from, w->bytes));
        memmove(w->to, w->from, w->bytes);
    } else if (w->kind == SET) {
        REQUIRE(memory_at(w->to) && fits(w->to, w->bytes));
        memset(w->to, w->byte, w->bytes);
    }
    return hipSuccess;
}

hipError_t submit(hipStream_t handle, const work *given) {
    object *stream = find_stream(handle);
    REQUIRE(stream);
    if (!stream->graph) {
        if (given->kind == RELEASE)
            destroy(find(MEMORY, given->to));
        return perform(given, stream);
    }
    work **end = &stream->graph->work;
    while (*end)
        end = &(*end)->next;
    if (!(*end = malloc(sizeof **end)))
        abort();
    **end = *given;
    return hipSuccess;
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream) {
    ENTER();
    REQUIRE(dst && src && kind == hipMemcpyDefault);
    return submit(stream, &(work){.kind = COPY, .to = dst, .from = src, .bytes = sizeBytes});
}

hipError_t hipMemsetD8Async(hipDeviceptr_t dest, unsigned char value, size_t count,
                            hipStream_t stream) {
    ENTER();
    return submit(stream, &(work){.kind = SET, .to = dest, .byte = value, .bytes = count});
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    ENTER();
    REQUIRE(flags == hipStreamNonBlocking);
    *stream = new_object(STREAM)->handle;
    return hipSuccess;
}

static hipError_t release(kind kind, const void *handle) {
    object *found = find(kind, handle);
    REQUIRE(found && !found->graph);
    destroy(found);
    return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    ENTER_RELEASE();
    return release(STREAM, stream);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    ENTER();
    object *found = find_stream(stream);
    REQUIRE(found && !found->graph && captures_allow_it());
    found->awaited = found->queued;
    if (found->stream && found->stream->awaited < found->followed)
        found->stream->awaited = found->followed;
    return hipSuccess;
}

// HIP forbids this during a capture in any mode, on any device.
hipError_t hipDeviceSynchronize(void) {
    ENTER();
    for (const object *o = objects; o; o = o->next)
        REQUIRE(!o->graph || mock.failed);
    wait_for_device(current_device);
    return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    ENTER();
    REQUIRE(flags == hipEventDefault);
    *event = new_object(EVENT)->handle;
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    ENTER_RELEASE();
    return release(EVENT, event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    ENTER();
    object *found = find(EVENT, event), *on = find_stream(stream);
    REQUIRE(found && on && found->device == on->device);
    found->stream = on;
    found->queued = ++on->queued;
    return hipSuccess;
}

static void wait_for_event(const object *event) {
    if (is_running(event))
        event->stream->awaited = event->queued;
}

// An event is done from the second time that it is asked. HIP reads its stream, which must exist.
hipError_t hipEventQuery(hipEvent_t event) {
    ENTER();
    const object *found = find(EVENT, event);
    REQUIRE(found && found->stream && captures_allow_it());
    bool running = is_running(found);
    wait_for_event(found);
    return running ? fail(hipErrorNotReady) : hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    ENTER();
    const object *found = find(EVENT, event);
    REQUIRE(found && found->stream && captures_allow_it());
    wait_for_event(found);
    return hipSuccess;
}

// Each piece of work takes a millisecond.
hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop) {
    ENTER();
    const object *first = find(EVENT, start), *last = find(EVENT, stop);
    REQUIRE(first && last && first->device == last->device);
    REQUIRE(!is_running(first) && !is_running(last));
    *ms = (float)last->queued - (float)first->queued;
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    ENTER();
    REQUIRE(find_stream(stream) && find(EVENT, event) && !flags);
    object *follower = find(STREAM, stream);
    if (follower) {
        follower->stream = find(EVENT, event)->stream;
        follower->followed = find(EVENT, event)->queued;
    }
    return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    ENTER_RELEASE();
    REQUIRE(*mode <= hipStreamCaptureModeRelaxed);
    hipStreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    ENTER();
    object *found = find(STREAM, stream);
    REQUIRE(found && !found->graph && mode <= hipStreamCaptureModeRelaxed);
    found->graph = new_object(GRAPH);
    found->strict = mode != hipStreamCaptureModeRelaxed;
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *pCaptureStatus) {
    ENTER();
    const object *found = find_stream(stream);
    REQUIRE(found);
    *pCaptureStatus = found->graph ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    return hipSuccess;
}

// A capture ends even if this fails.
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *pGraph) {
    ENTER_RELEASE();
    object *found = find(STREAM, stream);
    REQUIRE(found && found->graph);
    object *graph = found->graph;
    found->graph = NULL;
    *pGraph = is_to_fail() ? NULL : graph->handle;
    if (!*pGraph)
        destroy(graph);
    return *pGraph ? hipSuccess : fail(hipErrorUnknown);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *pGraphExec, hipGraph_t graph,
                                        unsigned long long flags) {
    ENTER();
    object *found = find(GRAPH, graph);
    REQUIRE(found && (!flags || (mock_release > 5 && flags == 1)));
    object *runnable = new_object(RUNNABLE);
    runnable->work = found->work;
    found->work = NULL;
    *pGraphExec = runnable->handle;
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    ENTER_RELEASE();
    return release(GRAPH, graph);
}

hipError_t hipGraphLaunch(hipGraphExec_t graphExec, hipStream_t stream) {
    ENTER();
    object *runnable = find(RUNNABLE, graphExec), *on = find_stream(stream);
    REQUIRE(runnable && on && !on->graph);
    hipError_t error = hipSuccess;
    for (const work *w = runnable->work; w && !error; w = w->next)
        error = perform(w, on);
    runnable->stream = on;
    runnable->queued = on->queued;
    return error;
}

// Older releases free a graph at once, under its running work. After an injected failure, the
// caller may have had no way to wait.
hipError_t hipGraphExecDestroy(hipGraphExec_t graphExec) {
    ENTER_RELEASE();
    const object *runnable = find(RUNNABLE, graphExec);
    REQUIRE(runnable && (mock.failed || !is_running(runnable)));
    return release(RUNNABLE, graphExec);
}
