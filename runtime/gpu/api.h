// A GPU vendor's library, and how to call it while leaving the caller's thread as it was.
#ifndef RUNTIME_GPU_API_H
#define RUNTIME_GPU_API_H

#include "runtime/device.h"
#include "runtime/gpu/calls.h"

// What to restore after some calls.
typedef struct gpu_visit {
    const gpu_api *api;
    int failure; // to make the device current
    bool switched, relaxed;
    int previous_device, capture_mode;
} gpu_visit;

struct gpu_api {
    const char *title, *kind; // "CUDA" in messages, "cuda" in the names of devices
    int dlpack_device;
    unsigned host_flags; // for memory that kernels write and the host reads
    bool frees_at_once;  // a graph though it is running, and a stream though an event points to it

    // Loads the library, or leaves the reason in `absence`. It is run once.
    void (*start)(void);
    pthread_once_t started;
    char absence[256];
    int devices; // 0 if they are found by trying

    // Fills in a device that has its ordinal and product, and its context if that is borrowed.
    wf_status (*describe)(wf_device *device);
    const char *(*explain)(int result);
    void (*enter)(const wf_device *device, gpu_visit *visit);
    int (*restore)(const gpu_visit *visit);
    wf_status (*assemble)(program *p); // may be NULL

    // Those of the other vendor are NULL, but for `copy` and `device_wait`.
#define F(field, symbol, ...) int (*field)(__VA_ARGS__);
#define TWIN(field, cuda_symbol, ...) F(field, __VA_ARGS__)
    TWIN_CALLS(TWIN)
    CUDA_CALLS(F)
    HIP_CALLS(F)
#undef TWIN
#undef F
};

extern gpu_api cuda, hip;
extern const driver vendor_driver;

// Stores a function's address in `field`; false if the library lacks it.
bool gpu_find_call(void *library, const char *symbol, void *field);
// WF_UNSUPPORTED if the vendor's library is missing, or finds no device.
wf_status gpu_start(gpu_api *api);
// A NULL context means the device's primary one. WF_UNSUPPORTED if there is no such device.
wf_status gpu_describe(gpu_api *api, wf_device *device, int ordinal, void *context);
// The ordinal of a context's device, and a number that no other context of this process has,
// or 0 for the primary one.
wf_status cuda_identify(void *context, int *ordinal, unsigned long long *id);

// Describes a launch's buffer to the copy engine. The caller has entered the device.
wf_status cuda_map_tensor(gpu_tensor_map *map, const ir_argument *buffer, ir_slot slot);

wf_status gpu_error(const gpu_api *api, int result, const char *doing);

static inline wf_status gpu_check(const gpu_api *api, int result, const char *doing) {
    return result ? gpu_error(api, result, doing) : WF_OK;
}

// HIP keeps a thread's last error, and the caller would take ours for one of its own.
static inline bool gpu_failed(const gpu_api *api, int result) {
    if (result && api->forget_error)
        api->forget_error();
    return result;
}

// Makes a device current. A visit that is `aside` may also load, allocate and wait without
// spoiling a graph that some thread is capturing.
static inline gpu_visit gpu_enter(const wf_device *device, bool aside) {
    gpu_visit visit = {.api = device->api, .capture_mode = GPU_RELAXED_CAPTURE};
    visit.api->enter(device, &visit);
    visit.relaxed = aside && !visit.api->capture_mode(&visit.capture_mode);
    return visit;
}

// Returns `result`.
static inline int gpu_leave(gpu_visit *visit, int result) {
    if (visit->relaxed)
        visit->api->capture_mode(&visit->capture_mode);
    if (visit->switched)
        gpu_failed(visit->api, visit->api->restore(visit));
    gpu_failed(visit->api, result | visit->failure);
    return result;
}

// Ends a visit with one call, which is not made on the wrong device.
#define LEAVE_AFTER(visit, call) gpu_leave(&(visit), (visit).failure ? (visit).failure : (call))

#endif
