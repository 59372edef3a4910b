// Events. The host's work is done when its call returns, so there an event is just a time.
#include "runtime/gpu/api.h"

#include <time.h>

struct wf_event {
    wf_device *device;
    const gpu_driver *gpu;
    void *handle;
    uint64_t stream_serial;
    struct timespec time;
};

// A stream is waited for before it is freed, and from then on HIP cannot be asked about its events.
static bool may_be_pending(const wf_event *event) {
    return event && event->gpu &&
           (!event->device->api->frees_at_once || is_open(event->stream_serial));
}

static wf_status record(wf_stream *stream, wf_event *event) {
    *event = (wf_event){
        .device = stream->device, .gpu = stream->driver->gpu, .stream_serial = stream->serial};
    clock_gettime(CLOCK_MONOTONIC, &event->time);
    return event->gpu ? event->gpu->record_event(stream, &event->handle) : WF_OK;
}

wf_event *wf_event_record(wf_stream *stream) {
    wf_event *event = malloc(sizeof *event);
    if (!(event ? LOCKED(stream, record(stream, event)) : out_of_host_memory()))
        return event;
    free(event);
    return NULL;
}

void wf_event_free(wf_event *event) {
    if (event && event->gpu)
        event->gpu->free_event(event->device, event->handle);
    free(event);
}

bool wf_event_is_done(const wf_event *event) {
    return !may_be_pending(event) || event->gpu->event_is_done(event->device, event->handle);
}

wf_status wf_event_wait(const wf_event *event) {
    if (!event)
        return wf_error(WF_INVALID, "the event is NULL");
    return may_be_pending(event) ? event->gpu->wait_for_event(event->device, event->handle) : WF_OK;
}

wf_status wf_stream_follow(wf_stream *stream, const wf_event *event) {
    if (stream && may_be_pending(event) && stream->driver->gpu &&
        event->device->api == stream->device->api)
        return LOCKED(stream, event->gpu->follow_event(stream, event->handle));
    return stream ? wf_event_wait(event) : no_stream();
}

wf_status wf_event_seconds(const wf_event *start, const wf_event *end, double *seconds) {
    if (wf_event_wait(start) || wf_event_wait(end))
        return wf_last_status();
    if (start->device != end->device || start->gpu != end->gpu)
        return wf_error(WF_INVALID, "the events are on %s and %s", start->device->name,
                        end->device->name);
    if (start->gpu)
        return start->gpu->time_events(start->device, start->handle, end->handle, seconds);
    *seconds = (double)(end->time.tv_sec - start->time.tv_sec) +
               1e-9 * (double)(end->time.tv_nsec - start->time.tv_nsec);
    return WF_OK;
}
