// What is AMD's own: finding HIP, the thread's current device, and what a card is.
#include "runtime/gpu/api.h"

#include <dlfcn.h>
#include <dlpack/dlpack.h>
#include <limits.h>

static const char *(*error_string)(int result);
static int (*get_properties)(void *properties, int device);
static size_t architecture_at;

// A copy that the program already has comes first, since only that one knows its streams. Then the
// newest does, as a distribution's old one may stand beside a ROCm that is off the library path.
static void *open_library(void) {
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                        "libamdhip64.so", NULL};
    const char *root = secure_getenv("ROCM_PATH");
    void *library = NULL;
    for (const char *const *name = names; *name && !library; name++)
        library = dlopen(*name, RTLD_NOW | RTLD_NOLOAD);
    for (const char *const *name = names; *name && !library; name++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/lib/%s", root && *root ? root : "/opt/rocm", *name);
        library = dlopen(*name, RTLD_NOW);
        library = library ? library : dlopen(path, RTLD_NOW);
    }
    return library;
}

// ROCm 6 laid the properties out anew, under a new symbol.
static bool find_properties(void *library) {
    bool is_new = gpu_find_call(library, "hipGetDevicePropertiesR0600", (void *)&get_properties);
    architecture_at = is_new ? HIP_6_ARCHITECTURE_AT : HIP_5_ARCHITECTURE_AT;
    return is_new || gpu_find_call(library, "hipGetDeviceProperties", (void *)&get_properties);
}

static void start(void) {
    void *library = open_library();
#define F(field, symbol, ...) &&gpu_find_call(library, #symbol, (void *)&hip.field)
#define TWIN(field, cuda_symbol, ...) F(field, __VA_ARGS__)
    bool complete = library TWIN_CALLS(TWIN) HIP_CALLS(F) && find_properties(library) &&
                    gpu_find_call(library, "hipGetErrorString", (void *)&error_string);
#undef TWIN
#undef F
    if (!complete) {
        snprintf(hip.absence, sizeof hip.absence, "%s", dlerror());
        return;
    }
    int result = hip.init(0);
    if (!result)
        result = hip.device_count(&hip.devices);
    if (gpu_failed(&hip, result))
        snprintf(hip.absence, sizeof hip.absence, "%s", error_string(result));
}

static const char *explain(int result) {
    return error_string(result);
}

static void enter(const wf_device *device, gpu_visit *visit) {
    visit->failure = hip.device_current(&visit->previous_device);
    if (visit->failure || visit->previous_device == device->ordinal)
        return;
    visit->failure = hip.device_select(device->ordinal);
    visit->switched = !visit->failure;
}

static int restore(const gpu_visit *visit) {
    return hip.device_select(visit->previous_device);
}

static int copy(void *to, const void *from, size_t bytes, void *stream) {
    return hip.copy_of_kind(to, from, bytes, HIP_COPY_BY_ADDRESS, stream);
}

// hipDeviceSynchronize spoils every capture in the process, whatever its mode. A free waits for the
// device just as well, and spoils none.
static int device_wait(void) {
    void *memory;
    return gpu_failed(&hip, hip.plain_allocate(&memory, 1)) ? hip.synchronize()
                                                            : hip.plain_free(memory);
}

// Code for one AMD architecture runs on no other.
static const target *choose_target(const wf_device *device, const char *name, int warp_size) {
    const target *t = find_target(name);
    if (t && t->family == AMDGPU_FAMILY && t->warp_size == warp_size)
        return t;
    wf_error(WF_UNSUPPORTED, "HIP device %d is a %s with %d lanes a wave, and Weft knows only",
             device->ordinal, name, warp_size);
    for (t = targets; t->name; t++)
        if (t->family == AMDGPU_FAMILY)
            wf_error(WF_UNSUPPORTED, "%s %s", wf_last_error(), t->name);
    return NULL;
}

static wf_status describe(wf_device *device) {
    static const int wanted[] = {HIP_CACHE_BYTES, HIP_THREADS_PER_CORE, HIP_CORES, HIP_SHARED_BYTES,
                                 HIP_WARP_SIZE};
    _Alignas(max_align_t) char properties[HIP_6_PROPERTY_BYTES] = "";
    int values[HIP_HAS_POOLS + 1] = {0};
    size_t memory_bytes = 0;
    int result = get_properties(properties, device->ordinal);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted && !result; i++)
        result = hip.device_attribute(&values[wanted[i]], wanted[i], device->ordinal);
    if (!result)
        result = hip.device_memory(&memory_bytes, device->ordinal);
    if (gpu_failed(&hip, result))
        return gpu_error(&hip, result, "describe the device");
    // Pools are off before ROCm 6.2, and the oldest releases may not know the question.
    gpu_failed(&hip, hip.device_attribute(&values[HIP_HAS_POOLS], HIP_HAS_POOLS, device->ordinal));
    char *name = properties + architecture_at;
    name[strcspn(name, ":")] = '\0'; // Weft's code serves either setting of sramecc and xnack
    const target *t = choose_target(device, name, values[HIP_WARP_SIZE]);
    if (!t)
        return WF_UNSUPPORTED;
    if (!*device->product) // the name comes from a list that some systems lack
        snprintf(device->product, sizeof device->product, "AMD %s", t->name);
    device->target = *t;
    device->target.shared_kib = values[HIP_SHARED_BYTES] >> 10;
    device->target.cores = values[HIP_CORES];
    device->target.threads_per_core = values[HIP_THREADS_PER_CORE];
    device->info = describe_target(&device->target);
    if (values[HIP_CACHE_BYTES] > 0) // some releases report none
        device->info.cache_bytes = (size_t)values[HIP_CACHE_BYTES];
    device->info.memory_bytes = memory_bytes;
    device->pooled = values[HIP_HAS_POOLS];
    return WF_OK;
}

gpu_api hip = {
    .title = "HIP",
    .kind = "hip",
    .dlpack_device = kDLROCM,
    .host_flags = GPU_HOST_PORTABLE_AND_MAPPED | HIP_HOST_COHERENT,
    .frees_at_once = true,
    .start = start,
    .started = PTHREAD_ONCE_INIT,
    .describe = describe,
    .explain = explain,
    .enter = enter,
    .restore = restore,
    .copy = copy,
    .device_wait = device_wait,
};
