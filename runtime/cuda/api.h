// The part of the CUDA driver API that Weft uses, declared here so that it builds with no toolkit.
// Handles and device addresses are all pointer-sized, and every call returns a CUresult.
#ifndef RUNTIME_CUDA_API_H
#define RUNTIME_CUDA_API_H

#include "runtime/device.h"

// F(field, symbol, parameters...)
// clang-format off
#define CUDA_CALLS(F) \
    F(init,             cuInit, unsigned flags) \
    F(driver_version,   cuDriverGetVersion, int *version) \
    F(error_text,       cuGetErrorString, int error, const char **text) \
    F(device_get,       cuDeviceGet, int *device, int ordinal) \
    F(device_name,      cuDeviceGetName, char *name, int size, int device) \
    F(device_attribute, cuDeviceGetAttribute, int *value, int attribute, int device) \
    F(device_memory,    cuDeviceTotalMem_v2, size_t *bytes, int device) \
    F(memory_left,      cuMemGetInfo_v2, size_t *free_bytes, size_t *total_bytes) \
    F(primary_retain,   cuDevicePrimaryCtxRetain, void **context, int device) \
    F(primary_release,  cuDevicePrimaryCtxRelease_v2, int device) \
    F(primary_state,    cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *active) \
    F(context_current,  cuCtxGetCurrent, void **context) \
    F(context_push,     cuCtxPushCurrent_v2, void *context) \
    F(context_pop,      cuCtxPopCurrent_v2, void **context) \
    F(context_device,   cuCtxGetDevice, int *device) \
    F(context_id,       cuCtxGetId, void *context, unsigned long long *id) \
    F(context_wait,     cuCtxSynchronize, void) \
    F(stream_create,    cuStreamCreate, void **stream, unsigned flags) \
    F(stream_destroy,   cuStreamDestroy_v2, void *stream) \
    F(stream_wait,      cuStreamSynchronize, void *stream) \
    F(stream_follow,    cuStreamWaitEvent, void *stream, void *event, unsigned flags) \
    F(pool_create,      cuMemPoolCreate, void **pool, const cuda_pool_properties *properties) \
    F(pool_set,         cuMemPoolSetAttribute, void *pool, int attribute, void *value) \
    F(allocate,         cuMemAllocFromPoolAsync, void **memory, size_t bytes, void *pool, \
                        void *stream) \
    F(free,             cuMemFreeAsync, void *memory, void *stream) \
    F(host_allocate,    cuMemHostAlloc, void **memory, size_t bytes, unsigned flags) \
    F(host_free,        cuMemFreeHost, void *memory) \
    F(copy,             cuMemcpyAsync, void *to, const void *from, size_t bytes, void *stream) \
    F(set,              cuMemsetD8Async, void *memory, unsigned char byte, size_t bytes, \
                        void *stream) \
    F(link_create,      cuLinkCreate_v2, unsigned count, int *options, void **values, void **link) \
    F(link_add,         cuLinkAddData_v2, void *link, int type, void *data, size_t size, \
                        const char *name, unsigned count, int *options, void **values) \
    F(link_complete,    cuLinkComplete, void *link, void **cubin, size_t *size) \
    F(link_destroy,     cuLinkDestroy, void *link) \
    F(module_load,      cuModuleLoadData, void **module, const void *image) \
    F(module_unload,    cuModuleUnload, void *module) \
    F(module_function,  cuModuleGetFunction, void **function, void *module, const char *name) \
    F(function_set,     cuFuncSetAttribute, void *function, int attribute, int value) \
    F(launch,           cuLaunchKernel, void *function, unsigned x, unsigned y, unsigned z, \
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, \
                        void *stream, void **arguments, void **extra) \
    F(event_create,     cuEventCreate, void **event, unsigned flags) \
    F(event_destroy,    cuEventDestroy_v2, void *event) \
    F(event_record,     cuEventRecord, void *event, void *stream) \
    F(event_query,      cuEventQuery, void *event) \
    F(event_wait,       cuEventSynchronize, void *event) \
    F(event_time,       cuEventElapsedTime, float *milliseconds, void *start, void *end) \
    F(capture_begin,    cuStreamBeginCapture_v2, void *stream, int mode) \
    F(capture_end,      cuStreamEndCapture, void *stream, void **graph) \
    F(capture_status,   cuStreamIsCapturing, void *stream, int *status) \
    F(capture_mode,     cuThreadExchangeStreamCaptureMode, int *mode) \
    F(graph_prepare,    cuGraphInstantiateWithFlags, void **runnable, void *graph, \
                        unsigned long long flags) \
    F(graph_destroy,    cuGraphDestroy, void *graph) \
    F(graph_launch,     cuGraphLaunch, void *runnable, void *stream) \
    F(runnable_destroy, cuGraphExecDestroy, void *runnable)
// clang-format on

typedef struct cuda_pool_properties {
    int allocation_type, handle_types, location_type, device;
    unsigned char reserved[72];
} cuda_pool_properties;

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_READY = 600,
    CUDA_NON_BLOCKING_STREAM = 1,
    CUDA_PER_THREAD_STREAM = 2, // as a handle
    CUDA_RELAXED_CAPTURE = 2,
    CUDA_AUTO_FREE_ON_LAUNCH = 1,
    CUDA_HOST_PORTABLE_AND_MAPPED = 3,
    CUDA_PINNED_ALLOCATION = 1,
    CUDA_DEVICE_LOCATION = 1,
    CUDA_POOL_RELEASE_THRESHOLD = 4,
    CUDA_JIT_PTX = 1,
    CUDA_JIT_ERROR_LOG = 5,
    CUDA_JIT_ERROR_LOG_SIZE = 6,
    CUDA_JIT_LINE_INFO = 13,
    CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT = 8,
    // Attributes of a device
    CUDA_CORES = 16,
    CUDA_CACHE_BYTES = 38,
    CUDA_THREADS_PER_CORE = 39,
    CUDA_MAJOR = 75,
    CUDA_MINOR = 76,
    CUDA_SHARED_BYTES = 97,
};

typedef struct cuda_calls {
#define F(field, symbol, ...) int (*field)(__VA_ARGS__);
    CUDA_CALLS(F)
#undef F
} cuda_calls;

extern cuda_calls cuda;
extern const driver cuda_driver;

// Loads the driver on the first call; WF_UNSUPPORTED if there is none.
wf_status cuda_start(void);
wf_status cuda_check(int result, const char *doing);

// What to restore after some calls.
typedef struct cuda_visit {
    bool pushed, relaxed;
    int capture_mode;
} cuda_visit;

// Makes a context current. A visit that is `aside` may also load, allocate and wait without
// spoiling a graph that some thread is capturing.
cuda_visit cuda_enter(void *context, bool aside);
// Returns `result`.
int cuda_leave(cuda_visit visit, int result);

#endif
