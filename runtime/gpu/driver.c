// GPUs of either vendor behind the device interface.
#include "runtime/gpu/api.h"

// Returns the status of one call, made with the device current. The call may name `api`.
#define RETURN_CHECKED(device, aside, doing, call) \
    const gpu_api *api = (device)->api;            \
    gpu_visit visit = gpu_enter(device, aside);    \
    return gpu_check(api, LEAVE_AFTER(visit, call), doing)

// For a release, whose failure nobody could act on.
#define JUST_CALL(device, call)                \
    const gpu_api *api = (device)->api;        \
    gpu_visit visit = gpu_enter(device, true); \
    gpu_leave(&visit, call)

static size_t free_bytes(wf_device *device) {
    size_t left = 0, total = 0;
    gpu_visit visit = gpu_enter(device, true);
    LEAVE_AFTER(visit, device->api->memory_left(&left, &total));
    return left;
}

static wf_status pin(wf_device *device, size_t bytes, void **memory) {
    RETURN_CHECKED(device, true, "pin host memory",
                   api->host_allocate(memory, bytes, api->host_flags));
}

static void unpin(wf_device *device, void *memory) {
    JUST_CALL(device, api->host_free(memory));
}

static wf_status create_stream(wf_stream *stream) {
    RETURN_CHECKED(stream->device, true, "make a stream",
                   api->stream_create(&stream->own_handle, GPU_NON_BLOCKING_STREAM));
}

static wf_status open_stream(wf_stream *stream) {
    void *mail = NULL;
    size_t bytes = IR_MAIL_WORDS * sizeof *stream->mail;
    if (pin(stream->device, bytes, &mail) || !mail)
        return wf_last_status();
    stream->mail = memset(mail, 0, bytes);
    wf_status status = create_stream(stream);
    stream->handle = stream->own_handle;
    if (status)
        unpin(stream->device, mail);
    return status;
}

static void close_stream(wf_stream *stream) {
    unpin(stream->device, stream->mail);
    JUST_CALL(stream->device, api->stream_destroy(stream->own_handle));
}

static wf_status wait_for(wf_stream *stream) {
    RETURN_CHECKED(stream->device, true, "finish the stream's work",
                   api->stream_wait(stream->handle));
}

static bool is_captured(const wf_stream *stream) {
    int status = 0;
    gpu_visit visit = gpu_enter(stream->device, false);
    gpu_leave(&visit, visit.api->capture_status(stream->handle, &status));
    return status;
}

// The per-thread handle is a different stream on each thread, so it cannot keep scratch apart
// either.
static bool is_capturing(wf_stream *stream) {
    return is_captured(stream) || (uintptr_t)stream->handle == GPU_PER_THREAD_STREAM;
}

static int take_memory(const wf_stream *stream, size_t bytes, void **memory) {
    const wf_device *device = stream->device;
    if (bytes > device->info.memory_bytes)
        return GPU_OUT_OF_MEMORY;
    int result = device->pooled ? device->api->allocate(memory, bytes, device->pool, stream->handle)
                                : device->api->plain_allocate(memory, bytes);
    return result || *memory ? result : GPU_OUT_OF_MEMORY; // older HIP pools succeed with NULL
}

static wf_status allocate(wf_stream *stream, size_t bytes, void **memory) {
    const wf_device *device = stream->device;
    gpu_visit visit = gpu_enter(device, true);
    int result = LEAVE_AFTER(visit, take_memory(stream, bytes, memory));
    if (result == GPU_OUT_OF_MEMORY)
        return wf_error(WF_OUT_OF_MEMORY, "%s has no room for %zu bytes", device->name, bytes);
    return gpu_check(device->api, result, "allocate");
}

// A plain free waits for the device, which keeps it in stream order, but no graph can record it.
static void free_memory(wf_stream *stream, void *memory) {
    const wf_device *device = stream->device;
    if (!device->pooled && (stream->recording || is_captured(stream))) {
        keep_for_replays(stream, memory);
        return;
    }
    JUST_CALL(device, device->pooled ? api->free(memory, stream->handle) : api->plain_free(memory));
}

static wf_status copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    RETURN_CHECKED(stream->device, false, "copy", api->copy(to, from, bytes, stream->handle));
}

static wf_status set(wf_stream *stream, void *memory, int byte, size_t bytes) {
    RETURN_CHECKED(stream->device, false, "set memory",
                   api->set(memory, (unsigned char)byte, bytes, stream->handle));
}

static int queue_kernel(const gpu_api *api, const program *p, cuda_launch l, void **arguments) {
    if (!p->compiled.rules.starts_early || !(p->device->target.features & HAS_EARLY_START))
        return api->launch(p->function, l.blocks[0], l.blocks[1], l.blocks[2], l.threads[0],
                           l.threads[1], l.threads[2], l.shared_bytes, l.stream, arguments, NULL);
    l.attributes = &(cuda_launch_attribute){CUDA_LAUNCH_EARLY, {true}};
    l.attribute_count = 1;
    return api->launch_as(&l, p->function, arguments, NULL);
}

static wf_status dispatch(wf_stream *stream, const program *p, const ir_launch *given,
                          int64_t blocks, void **arguments) {
    const int32_t *block = p->compiled.rules.block;
    cuda_launch l = {{(unsigned)blocks, (unsigned)given->blocks[1], (unsigned)given->blocks[2]},
                     {(unsigned)block[0], (unsigned)block[1], (unsigned)block[2]},
                     (unsigned)given->shared_bytes,
                     .stream = stream->handle};
    RETURN_CHECKED(stream->device, false, "launch a kernel", queue_kernel(api, p, l, arguments));
}

static wf_status launch(wf_stream *stream, const program *p, const ir_launch *given) {
    const calling_rules *rules = &p->compiled.rules;
    uint64_t slots[MAX_SLOTS];
    void *arguments[MAX_SLOTS];
    gpu_tensor_map maps[IR_MAX_TENSOR_MAPS], *map = maps;
    for (uint32_t i = 0; i < rules->slot_count; i++) {
        slots[i] = ir_slot_value(given, rules->slots[i]);
        arguments[i] = &slots[i]; // a narrower argument is the slot's low bytes
        if (rules->slots[i].kind != IR_SLOT_TENSOR_MAP)
            continue;
        gpu_visit visit = gpu_enter(stream->device, false);
        wf_status status =
            cuda_map_tensor(map, &given->arguments[rules->slots[i].parameter], rules->slots[i]);
        gpu_leave(&visit, 0);
        if (status)
            return wf_error(status, "kernel '%s': %s", p->name, wf_last_error());
        arguments[i] = map++;
    }
    if (!rules->slot_count || rules->slots[0].kind != IR_SLOT_FIRST_BLOCK)
        return dispatch(stream, p, given, given->blocks[0], arguments);
    wf_status status = WF_OK;
    for (int64_t first = 0, most = UINT32_MAX / (uint32_t)rules->block[0];
         !status && first < given->blocks[0]; first += most) {
        slots[0] = (uint64_t)first;
        status =
            dispatch(stream, p, given, (int64_t)lesser(given->blocks[0] - first, most), arguments);
    }
    return status;
}

static wf_status assemble(program *p) {
    return p->device->api->assemble ? p->device->api->assemble(p) : WF_OK;
}

static int load_function(const gpu_api *api, program *p) {
    int result = api->module_load(&p->module, p->compiled.code.data);
    if (result)
        return result;
    result = api->module_function(&p->function, p->module, p->compiled.rules.symbol);
    if (!result && api->function_set) // on AMD, all shared memory is there without asking
        result = api->function_set(p->function, CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT,
                                   (int)p->device->info.shared_bytes);
    if (result)
        api->module_unload(p->module);
    return result;
}

static wf_status load(program *p, const ir_kernel *source) {
    (void)source;
    RETURN_CHECKED(p->device, true, "load a kernel", load_function(api, p));
}

static void finish(wf_device *device) {
    gpu_visit visit = gpu_enter(device, true);
    LEAVE_AFTER(visit, device->api->device_wait());
}

static void unload(program *p) {
    JUST_CALL(p->device, api->module_unload(p->module));
}

static int create_and_record(const gpu_api *api, void **event, void *stream) {
    int result = api->event_create(event, 0);
    if (!result && (result = api->event_record(*event, stream)))
        api->event_destroy(*event);
    return result;
}

static wf_status record_event(wf_stream *stream, void **event) {
    RETURN_CHECKED(stream->device, false, "record an event",
                   create_and_record(api, event, stream->handle));
}

static void free_event(wf_device *device, void *event) {
    JUST_CALL(device, api->event_destroy(event));
}

static bool event_is_done(wf_device *device, void *event) {
    gpu_visit visit = gpu_enter(device, true);
    return gpu_leave(&visit, device->api->event_query(event)) != GPU_NOT_READY;
}

static wf_status wait_for_event(wf_device *device, void *event) {
    RETURN_CHECKED(device, true, "wait for an event", api->event_wait(event));
}

static wf_status follow_event(wf_stream *stream, void *event) {
    RETURN_CHECKED(stream->device, false, "follow an event",
                   api->stream_follow(stream->handle, event, 0));
}

static wf_status time_events(wf_device *device, void *start, void *end, double *seconds) {
    float milliseconds = 0;
    gpu_visit visit = gpu_enter(device, true);
    int result = gpu_leave(&visit, device->api->event_time(&milliseconds, start, end));
    *seconds = milliseconds * 1e-3;
    return gpu_check(device->api, result, "time two events");
}

static wf_status begin_capture(wf_stream *stream) {
    RETURN_CHECKED(stream->device, false, "begin a capture",
                   api->capture_begin(stream->handle, GPU_RELAXED_CAPTURE));
}

static int end_and_prepare(const wf_stream *stream, void **runnable) {
    const gpu_api *api = stream->device->api;
    void *graph = NULL;
    int result = api->capture_end(stream->handle, &graph);
    if (!result)
        result = api->graph_prepare(runnable, graph,
                                    stream->device->pooled ? GPU_AUTO_FREE_ON_LAUNCH : 0);
    if (graph)
        api->graph_destroy(graph);
    return result;
}

// The capture must end, even if the device cannot be made current.
static wf_status end_capture(wf_stream *stream, void **graph) {
    gpu_visit visit = gpu_enter(stream->device, true);
    return gpu_check(visit.api, gpu_leave(&visit, end_and_prepare(stream, graph)), "end a capture");
}

static wf_status launch_graph(wf_stream *stream, void *graph) {
    RETURN_CHECKED(stream->device, false, "launch a graph",
                   api->graph_launch(graph, stream->handle));
}

static void free_graph(wf_device *device, void *graph) {
    if (device->api->frees_at_once)
        finish(device);
    JUST_CALL(device, api->runnable_destroy(graph));
}

static const gpu_driver vendor_gpu = {assemble,       is_capturing, free_bytes,  pin,
                                      unpin,          record_event, free_event,  event_is_done,
                                      wait_for_event, follow_event, time_events, begin_capture,
                                      end_capture,    launch_graph, free_graph};

const driver vendor_driver = {open_stream, close_stream, wait_for, allocate, free_memory, copy, set,
                              launch,      load,         finish,   unload,   &vendor_gpu};
