// Working memory for ops. Small requests are stacked in the stream's own memory, which the stream's
// order keeps from being shared. The rest, and all that is captured, is allocated.
#include "runtime/device.h"

enum { COUNTER_BYTES = sizeof(uint32_t[WF_SCRATCH_COUNTERS]) };

void wf_stream_set_allocator(wf_stream *stream, const wf_allocator *allocator) {
    LOCKED(stream, (stream->allocator = allocator ? *allocator : (wf_allocator){0}, WF_OK));
}

static char *take(wf_stream *stream, size_t bytes) {
    const wf_allocator *own = &stream->allocator;
    if (!own->allocate || stream->observe)
        return wf_allocate(stream, bytes);
    char *memory = own->allocate(own->context, stream, bytes);
    if (!memory)
        wf_error(WF_OUT_OF_MEMORY, "the stream's allocator has no room for %zu bytes", bytes);
    return memory;
}

static void give_back(wf_stream *stream, void *memory) {
    const wf_allocator *own = &stream->allocator;
    if (own->allocate && !stream->observe)
        own->free(own->context, stream, memory);
    else
        wf_free(stream, memory);
}

static wf_status take_with_counters(wf_stream *stream, size_t bytes, wf_scratch *scratch) {
    char *memory =
        take(stream, bytes < SIZE_MAX - COUNTER_BYTES ? COUNTER_BYTES + bytes : SIZE_MAX);
    if (!memory)
        return wf_last_status();
    *scratch = (wf_scratch){memory + COUNTER_BYTES, (void *)memory};
    wf_status status = wf_memset(stream, memory, 0, COUNTER_BYTES);
    if (status)
        give_back(stream, memory);
    return status;
}

static wf_status begin(wf_stream *stream, size_t bytes, wf_scratch *scratch) {
    const gpu_driver *gpu = stream->driver->gpu;
    if (stream->recording || (gpu && gpu->is_capturing(stream)))
        return take_with_counters(stream, bytes, scratch);
    *scratch = (wf_scratch){stream->own->scratch + stream->scratch_used, stream->own->counters};
    if (bytes < STREAM_SCRATCH_BYTES - stream->scratch_used)
        stream->scratch_used +=
            (bytes + ALLOCATION_ALIGNMENT - 1) / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
    else
        scratch->memory = take(stream, bytes ? bytes : 1);
    return scratch->memory ? WF_OK : wf_last_status();
}

wf_status wf_scratch_begin(wf_stream *stream, size_t bytes, wf_scratch *scratch) {
    if (!stream)
        return no_stream();
    pthread_mutex_lock(&stream->mutex);
    wf_status status = begin(stream, bytes, scratch);
    return status ? unlock(stream, status) : WF_OK;
}

void wf_scratch_end(wf_stream *stream, wf_scratch *scratch) {
    uintptr_t offset = (uintptr_t)scratch->memory - (uintptr_t)stream->own->scratch;
    if (scratch->counters != stream->own->counters)
        give_back(stream, scratch->counters);
    else if (offset < STREAM_SCRATCH_BYTES)
        stream->scratch_used = offset;
    else
        give_back(stream, scratch->memory);
    *scratch = (wf_scratch){0};
    pthread_mutex_unlock(&stream->mutex);
}
