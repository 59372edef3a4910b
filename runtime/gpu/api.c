// What starting a library and opening a device have in common between the vendors.
#include "runtime/gpu/api.h"

#include <dlfcn.h>

// The pool keeps this share of the memory over a wait, so that scratch is not mapped again each
// time.
enum { KEPT_SHARE = 32 };

bool gpu_find_call(void *library, const char *symbol, void *field) {
    void *address = dlsym(library, symbol);
    memcpy(field, (void *)&address, sizeof address);
    return address;
}

wf_status gpu_start(gpu_api *api) {
    pthread_once(&api->started, api->start);
    return *api->absence
               ? wf_error(WF_UNSUPPORTED, "there is no %s device: %s", api->title, api->absence)
               : WF_OK;
}

wf_status gpu_error(const gpu_api *api, int result, const char *doing) {
    return wf_error(result == GPU_OUT_OF_MEMORY ? WF_OUT_OF_MEMORY : WF_DEVICE_ERROR,
                    "%s failed to %s: %s", api->title, doing, api->explain(result));
}

static wf_status make_pool(wf_device *device) {
    const gpu_api *api = device->api;
    gpu_pool_properties properties = {.allocation_type = GPU_PINNED_ALLOCATION,
                                      .location_type = GPU_DEVICE_LOCATION,
                                      .device = device->ordinal};
    uint64_t kept = device->info.memory_bytes / KEPT_SHARE;
    gpu_visit visit = gpu_enter(device, true);
    int result = api->pool_create(&device->pool, &properties);
    // A pool that keeps nothing is only slower.
    gpu_leave(&visit,
              result ? result : api->pool_set(device->pool, GPU_POOL_RELEASE_THRESHOLD, &kept));
    return gpu_check(api, result, "make a memory pool");
}

wf_status gpu_describe(gpu_api *api, wf_device *device, int ordinal, void *context) {
    if (gpu_start(api))
        return WF_UNSUPPORTED;
    if ((api->devices && ordinal >= api->devices) ||
        gpu_failed(api, api->device_get(&device->ordinal, ordinal)))
        return wf_error(WF_UNSUPPORTED, "there is no %s device %d", api->title, ordinal);
    gpu_failed(api, api->device_name(device->product, sizeof device->product, device->ordinal));
    device->api = api;
    device->driver = &vendor_driver;
    device->context = context;
    device->borrowed = context;
    wf_status status = api->describe(device);
    device->info.product = device->product;
    return status || !device->pooled ? status : make_pool(device);
}
