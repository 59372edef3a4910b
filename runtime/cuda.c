// NVIDIA GPUs, through the driver API. Weft works in each device's primary context, as the CUDA
// runtime does, and leaves the caller's current context as it was.
#include "runtime/cuda_api.h"
#include "runtime/device.h"

#include <dlfcn.h>

// The pool keeps this share of the memory over a wait, so that scratch is not mapped again each
// time.
enum { KEPT_SHARE = 32 };

static struct {
#define F(field, symbol, ...) int (*field)(__VA_ARGS__);
    CUDA_CALLS(F)
#undef F
} cuda;

static char absence[256]; // why there is no driver, if there is none

static const char *error_text(int result) {
    const char *text = NULL;
    cuda.error_text(result, &text);
    return text ? text : "an unknown error";
}

static wf_status check(int result, const char *doing) {
    if (!result)
        return WF_OK;
    return wf_error(result == CUDA_OUT_OF_MEMORY ? WF_OUT_OF_MEMORY : WF_DEVICE_ERROR,
                    "CUDA failed to %s: %s", doing, error_text(result));
}

static bool find_call(void *library, const char *symbol, void *field) {
    void *address = dlsym(library, symbol);
    memcpy(field, (void *)&address, sizeof address);
    return address;
}

static void start_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define F(field, symbol, ...) &&find_call(library, #symbol, (void *)&cuda.field)
    bool complete = library CUDA_CALLS(F);
#undef F
    int result = complete ? cuda.init(0) : 0;
    if (!complete || result)
        snprintf(absence, sizeof absence, "%s", complete ? error_text(result) : dlerror());
}

// Makes the device's context current, and returns whether that took a push.
static bool enter(const wf_device *device) {
    void *current = NULL;
    cuda.context_current(&current);
    return current != device->context && !cuda.context_push(device->context);
}

static int leave(bool pushed, int result) {
    if (pushed)
        cuda.context_pop(&(void *){NULL});
    return result;
}

static wf_status open_stream(wf_stream *stream) {
    bool pushed = enter(stream->device);
    void *mail = NULL;
    size_t bytes = IR_MAIL_WORDS * sizeof *stream->mail;
    int result = cuda.host_allocate(&mail, bytes, CUDA_HOST_PORTABLE_AND_MAPPED);
    if (!result) {
        stream->mail = memset(mail, 0, bytes);
        result = cuda.stream_create(&stream->handle, CUDA_NON_BLOCKING_STREAM);
    }
    if (result && mail)
        cuda.host_free(mail);
    return check(leave(pushed, result), "make a stream");
}

static void close_stream(wf_stream *stream) {
    bool pushed = enter(stream->device);
    cuda.stream_destroy(stream->handle);
    leave(pushed, cuda.host_free(stream->mail));
}

static wf_status wait_for(wf_stream *stream) {
    bool pushed = enter(stream->device);
    return check(leave(pushed, cuda.stream_wait(stream->handle)), "finish the stream's work");
}

static wf_status allocate(wf_stream *stream, size_t bytes, void **memory) {
    const wf_device *device = stream->device;
    bool pushed = enter(device);
    int result = bytes > device->info.memory_bytes
                     ? CUDA_OUT_OF_MEMORY
                     : cuda.allocate(memory, bytes, device->pool, stream->handle);
    if (leave(pushed, result) == CUDA_OUT_OF_MEMORY)
        return wf_error(WF_OUT_OF_MEMORY, "%s has no room for %zu bytes", device->name, bytes);
    return check(result, "allocate");
}

static void free_memory(wf_stream *stream, void *memory) {
    bool pushed = enter(stream->device);
    leave(pushed, cuda.free(memory, stream->handle));
}

static wf_status copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    bool pushed = enter(stream->device);
    return check(leave(pushed, cuda.copy(to, from, bytes, stream->handle)), "copy");
}

static wf_status set(wf_stream *stream, void *memory, int byte, size_t bytes) {
    bool pushed = enter(stream->device);
    return check(leave(pushed, cuda.set(memory, (unsigned char)byte, bytes, stream->handle)),
                 "set memory");
}

static wf_status load(program *p, const ir_kernel *source) {
    wf_status status = compile_program(p, source);
    if (status)
        return status;
    char log[1024] = "";
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_SIZE};
    void *values[] = {log, (void *)sizeof log}; // NOLINT(performance-no-int-to-ptr)
    bool pushed = enter(p->device);
    int result = cuda.module_load(&p->module, p->compiled.code.data, 2, options, values);
    if (!result)
        result = cuda.module_function(&p->function, p->module, p->compiled.rules.symbol);
    if (!result)
        result = cuda.function_set(p->function, CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT,
                                   (int)p->device->info.shared_bytes);
    if (result && p->module)
        cuda.module_unload(p->module);
    status = check(leave(pushed, result), "load a kernel");
    return status ? wf_error(status, "kernel '%s': %s\n%s", p->name, wf_last_error(), log) : WF_OK;
}

static void unload(program *p) {
    bool pushed = enter(p->device);
    cuda.context_wait();
    leave(pushed, cuda.module_unload(p->module));
}

static wf_status launch(wf_stream *stream, const program *p, const ir_launch *given) {
    const calling_rules *rules = &p->compiled.rules;
    uint64_t slots[MAX_SLOTS];
    void *arguments[MAX_SLOTS];
    for (uint32_t i = 0; i < rules->slot_count; i++) {
        slots[i] = ir_slot_value(given, rules->slots[i]);
        arguments[i] = &slots[i]; // a narrower argument is the slot's low bytes
    }
    bool pushed = enter(stream->device);
    int result = cuda.launch(p->function, (unsigned)given->blocks[0], (unsigned)given->blocks[1],
                             (unsigned)given->blocks[2], (unsigned)rules->block[0],
                             (unsigned)rules->block[1], (unsigned)rules->block[2],
                             (unsigned)given->shared_bytes, stream->handle, arguments, NULL);
    return check(leave(pushed, result), "launch a kernel");
}

static const driver cuda_driver = {open_stream, close_stream, wait_for, allocate, free_memory,
                                   copy,        set,          load,     unload,   launch};

static int attribute(const wf_device *device, int which) {
    int value = 0;
    cuda.device_attribute(&value, which, device->ordinal);
    return value;
}

// The newest architecture that both the card and the driver can take. CUDA 11.0 reads PTX 7.0, and
// no PTX that Weft writes came later than the CUDA whose number is 4.0 above it, rounded up to a
// release.
static const target *choose_target(const wf_device *device) {
    int version = 0,
        capability = 10 * attribute(device, CUDA_MAJOR) + attribute(device, CUDA_MINOR);
    cuda.driver_version(&version);
    int ptx_version = version / 1000 * 10 + version % 1000 / 10 - 40;
    const target *best = NULL;
    for (const target *t = targets; t->name; t++)
        if (t->family == NVPTX_FAMILY && strtol(t->name + strlen("sm_"), NULL, 10) <= capability &&
            t->ptx_version <= ptx_version)
            best = t;
    return best;
}

static wf_status make_pool(wf_device *device) {
    cuda_pool_properties properties = {.allocation_type = CUDA_PINNED_ALLOCATION,
                                       .location_type = CUDA_DEVICE_LOCATION,
                                       .device = device->ordinal};
    uint64_t kept = device->info.memory_bytes / KEPT_SHARE;
    int result = cuda.context_retain(&device->context, device->ordinal);
    bool pushed = !result && enter(device);
    if (!result)
        result = cuda.pool_create(&device->pool, &properties);
    if (!result)
        result = cuda.pool_set(device->pool, CUDA_POOL_RELEASE_THRESHOLD, &kept);
    return check(leave(pushed, result), "open the device");
}

wf_status cuda_describe(wf_device *device, int ordinal) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_driver);
    if (*absence)
        return wf_error(WF_UNSUPPORTED, "there is no CUDA device: %s", absence);
    if (cuda.device_get(&device->ordinal, ordinal))
        return wf_error(WF_UNSUPPORTED, "there is no CUDA device %d", ordinal);
    cuda.device_name(device->product, sizeof device->product, device->ordinal);
    const target *t = choose_target(device);
    if (!t)
        return wf_error(WF_UNSUPPORTED, "%s is older than sm_70", device->product);
    device->driver = &cuda_driver;
    device->target = *t;
    device->target.shared_kib = attribute(device, CUDA_SHARED_BYTES) >> 10;
    device->target.cores = attribute(device, CUDA_CORES);
    device->target.threads_per_core = attribute(device, CUDA_THREADS_PER_CORE);
    device->info = describe_target(&device->target);
    device->info.product = device->product;
    device->info.cache_bytes = (size_t)attribute(device, CUDA_CACHE_BYTES);
    cuda.device_memory(&device->info.memory_bytes, device->ordinal);
    return make_pool(device);
}
