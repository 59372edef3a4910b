// NVIDIA GPUs behind the device interface.
#include "runtime/cuda/api.h"

// Returns the status of one call made in the device's context.
#define RETURN_CHECKED(device, aside, doing, call)           \
    cuda_visit visit = cuda_enter((device)->context, aside); \
    return cuda_check(cuda_leave(visit, call), doing)

// For a call whose failure nobody could act on.
#define JUST_CALL(device, call)                             \
    cuda_visit visit = cuda_enter((device)->context, true); \
    cuda_leave(visit, call)

static size_t free_bytes(wf_device *device) {
    size_t left = 0, total = 0;
    JUST_CALL(device, cuda.memory_left(&left, &total));
    return left;
}

static wf_status pin(wf_device *device, size_t bytes, void **memory) {
    RETURN_CHECKED(device, true, "pin host memory",
                   cuda.host_allocate(memory, bytes, CUDA_HOST_PORTABLE_AND_MAPPED));
}

static void unpin(wf_device *device, void *memory) {
    JUST_CALL(device, cuda.host_free(memory));
}

static wf_status create_stream(wf_stream *stream) {
    RETURN_CHECKED(stream->device, true, "make a stream",
                   cuda.stream_create(&stream->own_handle, CUDA_NON_BLOCKING_STREAM));
}

static wf_status open_stream(wf_stream *stream) {
    void *mail;
    size_t bytes = IR_MAIL_WORDS * sizeof *stream->mail;
    if (pin(stream->device, bytes, &mail))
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
    JUST_CALL(stream->device, cuda.stream_destroy(stream->own_handle));
}

static wf_status wait_for(wf_stream *stream) {
    RETURN_CHECKED(stream->device, true, "finish the stream's work",
                   cuda.stream_wait(stream->handle));
}

static wf_status allocate(wf_stream *stream, size_t bytes, void **memory) {
    const wf_device *device = stream->device;
    cuda_visit visit = cuda_enter(device->context, true);
    int result = bytes > device->info.memory_bytes
                     ? CUDA_OUT_OF_MEMORY
                     : cuda.allocate(memory, bytes, device->pool, stream->handle);
    if (cuda_leave(visit, result) == CUDA_OUT_OF_MEMORY)
        return wf_error(WF_OUT_OF_MEMORY, "%s has no room for %zu bytes", device->name, bytes);
    return cuda_check(result, "allocate");
}

static void free_memory(wf_stream *stream, void *memory) {
    JUST_CALL(stream->device, cuda.free(memory, stream->handle));
}

static wf_status copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    RETURN_CHECKED(stream->device, false, "copy", cuda.copy(to, from, bytes, stream->handle));
}

static wf_status set(wf_stream *stream, void *memory, int byte, size_t bytes) {
    RETURN_CHECKED(stream->device, false, "set memory",
                   cuda.set(memory, (unsigned char)byte, bytes, stream->handle));
}

static wf_status launch(wf_stream *stream, const program *p, const ir_launch *given) {
    const calling_rules *rules = &p->compiled.rules;
    uint64_t slots[MAX_SLOTS];
    void *arguments[MAX_SLOTS];
    for (uint32_t i = 0; i < rules->slot_count; i++) {
        slots[i] = ir_slot_value(given, rules->slots[i]);
        arguments[i] = &slots[i]; // a narrower argument is the slot's low bytes
    }
    RETURN_CHECKED(stream->device, false, "launch a kernel",
                   cuda.launch(p->function, (unsigned)given->blocks[0], (unsigned)given->blocks[1],
                               (unsigned)given->blocks[2], (unsigned)rules->block[0],
                               (unsigned)rules->block[1], (unsigned)rules->block[2],
                               (unsigned)given->shared_bytes, stream->handle, arguments, NULL));
}

// Replaces the PTX with a cubin.
static wf_status assemble(program *p) {
    char log[1024] = "";
    bytes *code = &p->compiled.code;
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_SIZE, CUDA_JIT_LINE_INFO};
    uintptr_t values[] = {(uintptr_t)log, sizeof log, strstr(code->data, "\t.loc\t") != NULL};
    void *link = NULL, *cubin = NULL;
    size_t size = 0;
    cuda_visit visit = cuda_enter(p->device->context, true);
    int result = cuda.link_create(3, options, (void **)values, &link);
    if (!result)
        result = cuda.link_add(link, CUDA_JIT_PTX, code->data, code->size + 1,
                               p->compiled.rules.symbol, 0, NULL, NULL);
    if (!result)
        result = cuda.link_complete(link, &cubin, &size);
    wf_status status = result ? cuda_check(result, "assemble it") : copy_bytes(code, cubin, size);
    cuda_leave(visit, link && cuda.link_destroy(link));
    return status ? wf_error(status, "kernel '%s': %s\n%s", p->name, wf_last_error(), log) : WF_OK;
}

static wf_status load(program *p, const ir_kernel *source) {
    (void)source;
    cuda_visit visit = cuda_enter(p->device->context, true);
    int result = cuda.module_load(&p->module, p->compiled.code.data);
    if (!result)
        result = cuda.module_function(&p->function, p->module, p->compiled.rules.symbol);
    if (!result)
        result = cuda.function_set(p->function, CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT,
                                   (int)p->device->info.shared_bytes);
    if (result && p->module)
        cuda.module_unload(p->module);
    return cuda_check(cuda_leave(visit, result), "load a kernel");
}

static void finish(wf_device *device) {
    JUST_CALL(device, cuda.context_wait());
}

static void unload(program *p) {
    JUST_CALL(p->device, cuda.module_unload(p->module));
}

// The per-thread handle is a different stream on each thread, so it cannot keep scratch apart
// either.
static bool is_capturing(wf_stream *stream) {
    int status = 0;
    cuda_visit visit = cuda_enter(stream->device->context, false);
    cuda_leave(visit, cuda.capture_status(stream->handle, &status));
    return status || (uintptr_t)stream->handle == CUDA_PER_THREAD_STREAM;
}

static int create_and_record(void **event, void *stream) {
    int result = cuda.event_create(event, 0);
    if (!result && (result = cuda.event_record(*event, stream)))
        cuda.event_destroy(*event);
    return result;
}

static wf_status record_event(wf_stream *stream, void **event) {
    RETURN_CHECKED(stream->device, false, "record an event",
                   create_and_record(event, stream->handle));
}

static void free_event(wf_device *device, void *event) {
    JUST_CALL(device, cuda.event_destroy(event));
}

static bool event_is_done(wf_device *device, void *event) {
    cuda_visit visit = cuda_enter(device->context, true);
    return cuda_leave(visit, cuda.event_query(event)) != CUDA_NOT_READY;
}

static wf_status wait_for_event(wf_device *device, void *event) {
    RETURN_CHECKED(device, true, "wait for an event", cuda.event_wait(event));
}

static wf_status follow_event(wf_stream *stream, void *event) {
    RETURN_CHECKED(stream->device, false, "follow an event",
                   cuda.stream_follow(stream->handle, event, 0));
}

static wf_status time_events(wf_device *device, void *start, void *end, double *seconds) {
    float milliseconds = 0;
    cuda_visit visit = cuda_enter(device->context, true);
    int result = cuda_leave(visit, cuda.event_time(&milliseconds, start, end));
    *seconds = milliseconds * 1e-3;
    return cuda_check(result, "time two events");
}

static wf_status begin_capture(wf_stream *stream) {
    RETURN_CHECKED(stream->device, false, "begin a capture",
                   cuda.capture_begin(stream->handle, CUDA_RELAXED_CAPTURE));
}

static int end_and_prepare(void *stream, void **runnable) {
    void *graph = NULL;
    int result = cuda.capture_end(stream, &graph);
    if (!result)
        result = cuda.graph_prepare(runnable, graph, CUDA_AUTO_FREE_ON_LAUNCH);
    if (graph)
        cuda.graph_destroy(graph);
    return result;
}

static wf_status end_capture(wf_stream *stream, void **graph) {
    RETURN_CHECKED(stream->device, true, "end a capture", end_and_prepare(stream->handle, graph));
}

static wf_status launch_graph(wf_stream *stream, void *graph) {
    RETURN_CHECKED(stream->device, false, "launch a graph",
                   cuda.graph_launch(graph, stream->handle));
}

static void free_graph(wf_device *device, void *graph) {
    JUST_CALL(device, cuda.runnable_destroy(graph));
}

static const gpu_driver cuda_gpu = {assemble,       is_capturing, free_bytes,  pin,
                                    unpin,          record_event, free_event,  event_is_done,
                                    wait_for_event, follow_event, time_events, begin_capture,
                                    end_capture,    launch_graph, free_graph};

const driver cuda_driver = {open_stream, close_stream, wait_for, allocate, free_memory, copy,
                            set,         launch,       load,     finish,   unload,      &cuda_gpu};
