// Streams, and the memory that is ordered on them.
#include "runtime/device.h"

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static wf_stream *streams;

static wf_status no_stream(void) {
    return wf_error(WF_INVALID, "the stream is NULL");
}

// The value of a call made with the stream's lock held.
#define LOCKED(stream, call) \
    (!(stream) ? no_stream() : (pthread_mutex_lock(&(stream)->mutex), unlock(stream, call)))

static wf_status unlock(wf_stream *stream, wf_status status) {
    pthread_mutex_unlock(&stream->mutex);
    return status;
}

static wf_status open_stream(wf_stream *stream) {
    const driver *own = stream->driver;
    wf_status status = own->open_stream(stream);
    if (status)
        return status;
    void *memory;
    size_t zeroed = sizeof *stream->own - offsetof(stream_memory, counters);
    status = own->allocate(stream, sizeof *stream->own, &memory);
    stream->own = status ? NULL : memory;
    if (!status)
        status = own->set(stream, stream->own->counters, 0, zeroed);
    if (status)
        own->close_stream(stream);
    return status;
}

wf_stream *new_stream(wf_stream like) {
    wf_stream *stream = malloc(sizeof *stream);
    if (!stream) {
        wf_error(WF_OUT_OF_MEMORY, "out of host memory");
        return NULL;
    }
    *stream = like;
    stream->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    if (open_stream(stream)) {
        free(stream);
        return NULL;
    }
    pthread_mutex_lock(&list_mutex);
    stream->next = streams;
    streams = stream;
    pthread_mutex_unlock(&list_mutex);
    return stream;
}

wf_stream *wf_stream_new(wf_device *device) {
    if (device && !device->driver)
        wf_error(WF_UNSUPPORTED, "%s is a target, and there is no device to run it", device->name);
    return device && device->driver
               ? new_stream((wf_stream){.device = device, .driver = device->driver})
               : NULL;
}

static wf_status drain(wf_stream *stream) {
    wf_status status = stream->driver->wait(stream);
    return status ? status : collect_mail(stream);
}

void wf_stream_free(wf_stream *stream) {
    if (!stream)
        return;
    LOCKED(stream, drain(stream));
    pthread_mutex_lock(&list_mutex);
    wf_stream **link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    pthread_mutex_unlock(&list_mutex);
    stream->driver->free(stream, stream->own);
    stream->driver->close_stream(stream);
    pthread_mutex_destroy(&stream->mutex);
    free(stream->failure);
    free(stream);
}

void flush_mail(const wf_device *device) {
    pthread_mutex_lock(&list_mutex);
    for (wf_stream *stream = streams; stream; stream = stream->next)
        if (stream->device == device && has_mail(stream))
            LOCKED(stream, drain(stream));
    pthread_mutex_unlock(&list_mutex);
}

wf_device *wf_stream_device(const wf_stream *stream) {
    return stream ? stream->device : NULL;
}

static wf_status wait_and_report(wf_stream *stream) {
    wf_status status = drain(stream);
    if (!status && stream->failure)
        status = wf_error(WF_KERNEL_FAILED, "%s", stream->failure);
    free(stream->failure);
    stream->failure = NULL;
    return status;
}

wf_status wf_wait(wf_stream *stream) {
    return LOCKED(stream, wait_and_report(stream));
}

void *wf_allocate(wf_stream *stream, size_t bytes) {
    void *memory = NULL;
    return LOCKED(stream, stream->driver->allocate(stream, bytes ? bytes : 1, &memory)) ? NULL
                                                                                        : memory;
}

void wf_free(wf_stream *stream, void *memory) {
    if (memory)
        LOCKED(stream, (stream->driver->free(stream, memory), WF_OK));
}

wf_status wf_copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    if (bytes && (!to || !from))
        return wf_error(WF_INVALID, "wf_copy: '%s' is NULL", to ? "from" : "to");
    return LOCKED(stream, bytes ? stream->driver->copy(stream, to, from, bytes) : WF_OK);
}

wf_status wf_memset(wf_stream *stream, void *memory, int byte, size_t bytes) {
    if (bytes && !memory)
        return wf_error(WF_INVALID, "wf_memset: 'memory' is NULL");
    return LOCKED(stream, bytes ? stream->driver->set(stream, memory, byte, bytes) : WF_OK);
}

// Small requests are stacked in the stream's own memory, which its order keeps from being shared.
wf_status wf_scratch_begin(wf_stream *stream, size_t bytes, wf_scratch *scratch) {
    if (!stream)
        return no_stream();
    pthread_mutex_lock(&stream->mutex);
    *scratch = (wf_scratch){stream->own->scratch + stream->scratch_used, stream->own->counters};
    if (bytes < STREAM_SCRATCH_BYTES - stream->scratch_used) {
        stream->scratch_used +=
            (bytes + ALLOCATION_ALIGNMENT - 1) / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
        return WF_OK;
    }
    scratch->memory = wf_allocate(stream, bytes);
    return scratch->memory ? WF_OK : unlock(stream, wf_last_status());
}

void wf_scratch_end(wf_stream *stream, wf_scratch *scratch) {
    uintptr_t offset = (uintptr_t)scratch->memory - (uintptr_t)stream->own->scratch;
    if (offset < STREAM_SCRATCH_BYTES)
        stream->scratch_used = offset;
    else
        wf_free(stream, scratch->memory);
    *scratch = (wf_scratch){0};
    pthread_mutex_unlock(&stream->mutex);
}
