// What is NVIDIA's own: finding the driver, contexts, what a card is, and assembling PTX.
#include "runtime/gpu/api.h"

#include <dlfcn.h>
#include <dlpack/dlpack.h>

static const char *explain(int result) {
    const char *text = NULL;
    cuda.error_text(result, &text);
    return text ? text : "an unknown error";
}

static void start(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define F(field, symbol, ...) &&gpu_find_call(library, #symbol, (void *)&cuda.field)
    bool complete = library TWIN_CALLS(F) CUDA_CALLS(F);
#undef F
    int result = complete ? cuda.init(0) : 0;
    if (!complete || result)
        snprintf(cuda.absence, sizeof cuda.absence, "%s", complete ? explain(result) : dlerror());
}

static void enter(const wf_device *device, gpu_visit *visit) {
    void *current = NULL;
    cuda.context_current(&current);
    if (current == device->context)
        return;
    visit->failure = cuda.context_push(device->context);
    visit->switched = !visit->failure;
}

static int restore(const gpu_visit *visit) {
    (void)visit;
    return cuda.context_pop(&(void *){NULL});
}

static int attribute(const wf_device *device, int which) {
    int value = 0;
    cuda.device_attribute(&value, which, device->ordinal);
    return value;
}

// The newest architecture that both the card and the driver can take. CUDA 12.x reads PTX 8.x, or
// from 12.6 on one less, and any driver for a later card reads that card's PTX.
static const target *choose_target(wf_device *device, int version) {
    int capability = 10 * attribute(device, CUDA_MAJOR) + attribute(device, CUDA_MINOR);
    snprintf(device->identity, sizeof device->identity, "%d %d", capability, version);
    int ptx_version = version / 1000 * 10 + version % 1000 / 10 - 40;
    const target *best = NULL;
    for (const target *t = targets; t->name; t++)
        if (t->family == NVPTX_FAMILY && strtol(t->name + strlen("sm_"), NULL, 10) <= capability &&
            t->ptx_version <= ptx_version)
            best = t;
    return best;
}

static wf_status describe(wf_device *device) {
    int version = 0;
    cuda.driver_version(&version);
    const target *t = choose_target(device, version);
    if (!t)
        return wf_error(WF_UNSUPPORTED, "%s is older than sm_70", device->product);
    device->target = *t;
    if (version < 12030) // before that, a graph cannot hold such a launch
        device->target.features &= ~(unsigned)HAS_EARLY_START;
    device->target.shared_kib = attribute(device, CUDA_SHARED_BYTES) >> 10;
    device->target.cores = attribute(device, CUDA_CORES);
    device->target.threads_per_core = attribute(device, CUDA_THREADS_PER_CORE);
    device->info = describe_target(&device->target);
    device->info.cache_bytes = (size_t)attribute(device, CUDA_CACHE_BYTES);
    cuda.device_memory(&device->info.memory_bytes, device->ordinal);
    device->pooled = true;
    int result = device->borrowed ? 0 : cuda.primary_retain(&device->context, device->ordinal);
    return gpu_check(&cuda, result, "open the device");
}

static bool is_primary(void *context, int ordinal) {
    unsigned flags;
    int active = 0;
    void *primary = NULL;
    // Retaining one that is not active would start it.
    if (!cuda.primary_state(ordinal, &flags, &active) && active &&
        !cuda.primary_retain(&primary, ordinal))
        cuda.primary_release(ordinal);
    return primary == context;
}

wf_status cuda_identify(void *context, int *ordinal, unsigned long long *id) {
    if (gpu_start(&cuda))
        return WF_UNSUPPORTED;
    if (!context)
        return wf_error(WF_INVALID, "the context is NULL");
    int result = cuda.context_id(context, id);
    if (!result) {
        gpu_visit visit = gpu_enter(&(wf_device){.api = &cuda, .context = context}, false);
        result = LEAVE_AFTER(visit, cuda.context_device(ordinal));
    }
    if (!result)
        *id = is_primary(context, *ordinal) ? 0 : *id + 1;
    return gpu_check(&cuda, result, "look at the context");
}

// Replaces the PTX with a cubin. Only the linker hands one out, and it ignores the hand-over of
// registers, so a kernel with that stays PTX and relies on the driver's own cache.
static wf_status assemble(program *p) {
    char log[1024] = "";
    bytes *code = &p->compiled.code;
    if (strstr(code->data, "setmaxnreg."))
        return WF_OK;
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_SIZE, CUDA_JIT_LINE_INFO};
    uintptr_t values[] = {(uintptr_t)log, sizeof log, strstr(code->data, "\t.loc\t") != NULL};
    void *link = NULL, *cubin = NULL;
    size_t size = 0;
    gpu_visit visit = gpu_enter(p->device, true);
    int result = cuda.link_create(3, options, (void **)values, &link);
    if (!result)
        result = cuda.link_add(link, CUDA_JIT_PTX, code->data, code->size + 1,
                               p->compiled.rules.symbol, 0, NULL, NULL);
    if (!result)
        result = cuda.link_complete(link, &cubin, &size);
    wf_status status =
        result ? gpu_check(&cuda, result, "assemble it") : copy_bytes(code, cubin, size);
    gpu_leave(&visit, link && cuda.link_destroy(link));
    return status ? wf_error(status, "kernel '%s': %s\n%s", p->name, wf_last_error(), log) : WF_OK;
}

// The driver counts axes from the innermost, and has no stride for that one.
wf_status cuda_map_tensor(gpu_tensor_map *map, const ir_argument *buffer, ir_slot slot) {
    static const int types[] = {
        [1] = CUDA_MAP_U8, [2] = CUDA_MAP_U16, [4] = CUDA_MAP_U32, [8] = CUDA_MAP_U64};
    int rank = slot.type;
    int64_t size = (int64_t)wf_type_size(slot.source);
    uint64_t extents[WF_MAX_RANK], strides[WF_MAX_RANK] = {0};
    unsigned box[WF_MAX_RANK] = {(unsigned)(WF_PANEL_BYTES / size), slot.axis + 1U},
             steps[WF_MAX_RANK];
    bool fits = buffer->address % 16 == 0;
    for (int i = 0, axis = rank - 1; i < rank; i++, axis--) {
        int64_t extent = buffer->shape[axis], stride = buffer->strides[axis] * size;
        extents[i] = (uint64_t)(i >= 2 && !stride && extent ? 1 : extent);
        strides[i] = (uint64_t)(stride ? stride : 16);
        fits &= extents[i] == 1 || (extent > 0 && extent <= INT32_MAX &&
                                    (i ? stride > 0 && stride % 16 == 0 : stride == size));
        box[i] = i < 2 ? box[i] : 1;
        steps[i] = 1;
    }
    if (!fits)
        return wf_error(WF_INVALID,
                        "argument %d is copied in bulk, so it needs elements, contiguous rows, and "
                        "an address and strides that are positive multiples of 16 bytes",
                        slot.parameter + 1);
    // Rows that start anywhere would drag in more that the box does not need.
    int promotion = (buffer->address | strides[1]) % 256 ? CUDA_PROMOTE_128 : CUDA_PROMOTE_256;
    void *data = (void *)buffer->address; // NOLINT(performance-no-int-to-ptr)
    return gpu_check(&cuda,
                     cuda.map_tensor(map, types[size], (unsigned)rank, data, extents, strides + 1,
                                     box, steps, 0, CUDA_SWIZZLE_128, promotion, 0),
                     "describe a tensor");
}

gpu_api cuda = {
    .title = "CUDA",
    .kind = "cuda",
    .dlpack_device = kDLCUDA,
    .host_flags = GPU_HOST_PORTABLE_AND_MAPPED,
    .start = start,
    .started = PTHREAD_ONCE_INIT,
    .describe = describe,
    .explain = explain,
    .enter = enter,
    .restore = restore,
    .assemble = assemble,
};
