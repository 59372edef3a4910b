// Finding out what an NVIDIA GPU is, and opening it.
#include "runtime/cuda/api.h"

// The pool keeps this share of the memory over a wait, so that scratch is not mapped again each
// time.
enum { KEPT_SHARE = 32 };

static int attribute(const wf_device *device, int which) {
    int value = 0;
    cuda.device_attribute(&value, which, device->ordinal);
    return value;
}

// The newest architecture that both the card and the driver can take. CUDA 12.x reads PTX 8.x, or
// from 12.6 on one less, and any driver for a later card reads that card's PTX.
static const target *choose_target(wf_device *device) {
    int version = 0,
        capability = 10 * attribute(device, CUDA_MAJOR) + attribute(device, CUDA_MINOR);
    cuda.driver_version(&version);
    snprintf(device->identity, sizeof device->identity, "%d %d", capability, version);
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
    cuda_visit visit = cuda_enter(device->context, true);
    int result = cuda.pool_create(&device->pool, &properties);
    if (!result)
        result = cuda.pool_set(device->pool, CUDA_POOL_RELEASE_THRESHOLD, &kept);
    return cuda_check(cuda_leave(visit, result), "make a memory pool");
}

wf_status cuda_describe(wf_device *device, int ordinal, void *context) {
    if (cuda_start())
        return WF_UNSUPPORTED;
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
    device->context = context;
    device->borrowed = context;
    int result = context ? 0 : cuda.primary_retain(&device->context, device->ordinal);
    return result ? cuda_check(result, "open the device") : make_pool(device);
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
    if (cuda_start())
        return WF_UNSUPPORTED;
    if (!context)
        return wf_error(WF_INVALID, "the context is NULL");
    int result = cuda.context_id(context, id);
    if (!result) {
        cuda_visit visit = cuda_enter(context, false);
        result = cuda_leave(visit, cuda.context_device(ordinal));
    }
    if (!result)
        *id = is_primary(context, *ordinal) ? 0 : *id + 1;
    return cuda_check(result, "look at the context");
}
