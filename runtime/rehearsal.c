// A stream that only pretends. Its launches go to an observer (launch.c).
#include "runtime/device.h"

static wf_status do_nothing(wf_stream *stream) {
    (void)stream;
    return WF_OK;
}

static void close_stream(wf_stream *stream) {
    (void)stream;
}

// Hands out addresses that overlap nothing, from a range that no real memory is in.
static wf_status allocate(wf_stream *stream, size_t bytes, void **memory) {
    uintptr_t address = stream->handle ? (uintptr_t)stream->handle : (uintptr_t)1 << 62;
    uintptr_t next =
        (address + bytes + ALLOCATION_ALIGNMENT) / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
    memcpy((void *)memory, &address, sizeof address);
    memcpy((void *)&stream->handle, &next, sizeof next);
    return WF_OK;
}

static void free_memory(wf_stream *stream, void *memory) {
    (void)stream, (void)memory;
}

static wf_status copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    (void)stream, (void)to, (void)from, (void)bytes;
    return WF_OK;
}

static wf_status set(wf_stream *stream, void *memory, int byte, size_t bytes) {
    (void)stream, (void)memory, (void)byte, (void)bytes;
    return WF_OK;
}

static const driver rehearsal_driver = {
    .open_stream = do_nothing,
    .close_stream = close_stream,
    .wait = do_nothing,
    .allocate = allocate,
    .free = free_memory,
    .copy = copy,
    .set = set,
};

wf_stream *wf_stream_rehearsal(wf_device *device, wf_observer observe, void *context) {
    if (!observe)
        wf_error(WF_INVALID, "a rehearsal needs an observer");
    if (!device || !observe)
        return NULL;
    return new_stream((wf_stream){.device = device,
                                  .driver = &rehearsal_driver,
                                  .observe = observe,
                                  .observer_context = context});
}
