// Streams, and the memory that is ordered on them.
#include "runtime/device.h"

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static wf_stream *streams;
static uint64_t last_serial;

wf_status no_stream(void) {
    return wf_error(WF_INVALID, "the stream is NULL");
}

wf_status unlock(wf_stream *stream, wf_status status) {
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
    if (!status) // the work to come may go on another handle
        status = own->wait(stream);
    if (status && stream->own)
        own->free(stream, stream->own);
    if (status)
        own->close_stream(stream);
    return status;
}

wf_stream *new_stream(wf_stream like) {
    wf_stream *stream = malloc(sizeof *stream);
    if (!stream) {
        out_of_host_memory();
        return NULL;
    }
    *stream = like;
    stream->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    if (open_stream(stream)) {
        free(stream);
        return NULL;
    }
    pthread_mutex_lock(&list_mutex);
    stream->serial = ++last_serial;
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

wf_stream *wf_stream_wrap(wf_device *device, void *handle) {
    if (device && device->driver && !device->driver->gpu && handle) {
        wf_error(WF_INVALID, "%s has no streams to wrap", device->name);
        return NULL;
    }
    wf_stream *stream = wf_stream_new(device);
    if (stream)
        stream->handle = handle;
    return stream;
}

void *wf_stream_handle(const wf_stream *stream) {
    return stream && stream->driver->gpu ? stream->handle : NULL;
}

static wf_status drain(wf_stream *stream) {
    wf_status status = stream->driver->wait(stream);
    return status ? status : collect_mail(stream);
}

void wf_stream_free(wf_stream *stream) {
    if (!stream)
        return;
    if (stream->recording)
        wf_graph_free(wf_capture_end(stream));
    LOCKED(stream, drain(stream));
    pthread_mutex_lock(&list_mutex);
    wf_stream **link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    pthread_mutex_unlock(&list_mutex);
    stream->driver->free(stream, stream->own);
    free_kept(stream);
    stream->driver->close_stream(stream);
    pthread_mutex_destroy(&stream->mutex);
    free(stream->failure);
    free(stream->folder);
    free(stream);
}

bool any_mail(const wf_device *device) {
    bool found = false;
    pthread_mutex_lock(&list_mutex);
    for (const wf_stream *stream = streams; stream; stream = stream->next)
        found |= stream->device == device && has_mail(stream);
    pthread_mutex_unlock(&list_mutex);
    return found;
}

bool is_open(uint64_t serial) {
    pthread_mutex_lock(&list_mutex);
    const wf_stream *stream = streams;
    while (stream && stream->serial != serial)
        stream = stream->next;
    pthread_mutex_unlock(&list_mutex);
    return stream;
}

wf_device *wf_stream_device(const wf_stream *stream) {
    return stream ? stream->device : NULL;
}

static wf_status wait_and_report(wf_stream *stream) {
    if (stream->recording)
        return wf_error(WF_INVALID, "a stream cannot be waited for while it is captured");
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

void *wf_pinned_allocate(wf_device *device, size_t bytes) {
    if (!device)
        return NULL;
    void *memory = NULL;
    bytes = bytes ? bytes : 1;
    if (device->driver && device->driver->gpu)
        return device->driver->gpu->pin(device, bytes, &memory) ? NULL : memory;
    return posix_memalign(&memory, ALLOCATION_ALIGNMENT, bytes) && out_of_host_memory() ? NULL
                                                                                        : memory;
}

void wf_pinned_free(wf_device *device, void *memory) {
    if (memory && device->driver && device->driver->gpu)
        device->driver->gpu->unpin(device, memory);
    else
        free(memory);
}
