// The parts of the CUDA driver API and of HIP that Weft uses, declared here so that it builds with
// neither toolkit. Handles and device addresses are all pointer-sized, and every call returns an
// error code. tests/hip/declarations.cpp holds this file against the vendors' headers.
#ifndef RUNTIME_GPU_CALLS_H
#define RUNTIME_GPU_CALLS_H

#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
// F(field, CUDA's symbol, HIP's symbol, parameters...)
#define TWIN_CALLS(F) \
    F(init,             cuInit, hipInit, unsigned flags) \
    F(device_get,       cuDeviceGet, hipDeviceGet, int *device, int ordinal) \
    F(device_name,      cuDeviceGetName, hipDeviceGetName, char *name, int size, int device) \
    F(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, \
                        int *value, int attribute, int device) \
    F(device_memory,    cuDeviceTotalMem_v2, hipDeviceTotalMem, size_t *bytes, int device) \
    F(memory_left,      cuMemGetInfo_v2, hipMemGetInfo, size_t *free_bytes, size_t *total_bytes) \
    F(stream_create,    cuStreamCreate, hipStreamCreateWithFlags, void **stream, unsigned flags) \
    F(stream_destroy,   cuStreamDestroy_v2, hipStreamDestroy, void *stream) \
    F(stream_wait,      cuStreamSynchronize, hipStreamSynchronize, void *stream) \
    F(stream_follow,    cuStreamWaitEvent, hipStreamWaitEvent, \
                        void *stream, void *event, unsigned flags) \
    F(pool_create,      cuMemPoolCreate, hipMemPoolCreate, \
                        void **pool, const gpu_pool_properties *properties) \
    F(pool_set,         cuMemPoolSetAttribute, hipMemPoolSetAttribute, \
                        void *pool, int attribute, void *value) \
    F(allocate,         cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, \
                        void **memory, size_t bytes, void *pool, void *stream) \
    F(free,             cuMemFreeAsync, hipFreeAsync, void *memory, void *stream) \
    F(host_allocate,    cuMemHostAlloc, hipHostMalloc, \
                        void **memory, size_t bytes, unsigned flags) \
    F(host_free,        cuMemFreeHost, hipHostFree, void *memory) \
    F(set,              cuMemsetD8Async, hipMemsetD8Async, \
                        void *memory, unsigned char byte, size_t bytes, void *stream) \
    F(module_load,      cuModuleLoadData, hipModuleLoadData, void **module, const void *image) \
    F(module_unload,    cuModuleUnload, hipModuleUnload, void *module) \
    F(module_function,  cuModuleGetFunction, hipModuleGetFunction, \
                        void **function, void *module, const char *name) \
    F(launch,           cuLaunchKernel, hipModuleLaunchKernel, \
                        void *function, unsigned x, unsigned y, unsigned z, \
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, \
                        void *stream, void **arguments, void **extra) \
    F(event_create,     cuEventCreate, hipEventCreateWithFlags, void **event, unsigned flags) \
    F(event_destroy,    cuEventDestroy_v2, hipEventDestroy, void *event) \
    F(event_record,     cuEventRecord, hipEventRecord, void *event, void *stream) \
    F(event_query,      cuEventQuery, hipEventQuery, void *event) \
    F(event_wait,       cuEventSynchronize, hipEventSynchronize, void *event) \
    F(event_time,       cuEventElapsedTime, hipEventElapsedTime, \
                        float *milliseconds, void *start, void *end) \
    F(capture_begin,    cuStreamBeginCapture_v2, hipStreamBeginCapture, void *stream, int mode) \
    F(capture_end,      cuStreamEndCapture, hipStreamEndCapture, void *stream, void **graph) \
    F(capture_status,   cuStreamIsCapturing, hipStreamIsCapturing, void *stream, int *status) \
    F(capture_mode,     cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, \
                        int *mode) \
    F(graph_prepare,    cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, \
                        void **runnable, void *graph, unsigned long long flags) \
    F(graph_destroy,    cuGraphDestroy, hipGraphDestroy, void *graph) \
    F(graph_launch,     cuGraphLaunch, hipGraphLaunch, void *runnable, void *stream) \
    F(runnable_destroy, cuGraphExecDestroy, hipGraphExecDestroy, void *runnable)

// F(field, symbol, parameters...)
#define CUDA_CALLS(F) \
    F(driver_version,   cuDriverGetVersion, int *version) \
    F(error_text,       cuGetErrorString, int error, const char **text) \
    F(primary_retain,   cuDevicePrimaryCtxRetain, void **context, int device) \
    F(primary_release,  cuDevicePrimaryCtxRelease_v2, int device) \
    F(primary_state,    cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *active) \
    F(context_current,  cuCtxGetCurrent, void **context) \
    F(context_push,     cuCtxPushCurrent_v2, void *context) \
    F(context_pop,      cuCtxPopCurrent_v2, void **context) \
    F(context_device,   cuCtxGetDevice, int *device) \
    F(context_id,       cuCtxGetId, void *context, unsigned long long *id) \
    F(device_wait,      cuCtxSynchronize, void) \
    F(copy,             cuMemcpyAsync, void *to, const void *from, size_t bytes, void *stream) \
    F(link_create,      cuLinkCreate_v2, unsigned count, int *options, void **values, void **link) \
    F(link_add,         cuLinkAddData_v2, void *link, int type, void *data, size_t size, \
                        const char *name, unsigned count, int *options, void **values) \
    F(link_complete,    cuLinkComplete, void *link, void **cubin, size_t *size) \
    F(link_destroy,     cuLinkDestroy, void *link) \
    F(map_tensor,       cuTensorMapEncodeTiled, gpu_tensor_map *map, int type, unsigned rank, \
                        void *data, const uint64_t *extents, const uint64_t *strides, \
                        const unsigned *box, const unsigned *steps, int interleave, int swizzle, \
                        int promotion, int fill) \
    F(launch_as,        cuLaunchKernelEx, const cuda_launch *launch, void *function, \
                        void **arguments, void **extra) \
    F(function_set,     cuFuncSetAttribute, void *function, int attribute, int value)

#define HIP_CALLS(F) \
    F(device_count,     hipGetDeviceCount, int *count) \
    F(device_current,   hipGetDevice, int *device) \
    F(device_select,    hipSetDevice, int device) \
    F(synchronize,      hipDeviceSynchronize, void) \
    F(forget_error,     hipGetLastError, void) \
    F(plain_allocate,   hipMalloc, void **memory, size_t bytes) \
    F(plain_free,       hipFree, void *memory) \
    F(copy_of_kind,     hipMemcpyAsync, \
                        void *to, const void *from, size_t bytes, int kind, void *stream)
// clang-format on

typedef struct gpu_pool_properties {
    int allocation_type, handle_types, location_type, device;
    unsigned char reserved[72];
} gpu_pool_properties;

typedef struct gpu_tensor_map {
    alignas(64) uint64_t words[16];
} gpu_tensor_map;

typedef struct cuda_launch_attribute {
    int id;
    alignas(8) int value[16];
} cuda_launch_attribute;

typedef struct cuda_launch {
    unsigned blocks[3], threads[3], shared_bytes;
    void *stream;
    cuda_launch_attribute *attributes;
    unsigned attribute_count;
} cuda_launch;

// The vendors agree on these.
enum {
    GPU_OUT_OF_MEMORY = 2,
    GPU_NOT_READY = 600,
    GPU_NON_BLOCKING_STREAM = 1,
    GPU_PER_THREAD_STREAM = 2, // as a handle
    GPU_RELAXED_CAPTURE = 2,
    GPU_AUTO_FREE_ON_LAUNCH = 1,
    GPU_HOST_PORTABLE_AND_MAPPED = 3,
    GPU_PINNED_ALLOCATION = 1,
    GPU_DEVICE_LOCATION = 1,
    GPU_POOL_RELEASE_THRESHOLD = 4,
};

enum {
    CUDA_MAP_U8 = 0,
    CUDA_MAP_U16 = 1,
    CUDA_MAP_U32 = 2,
    CUDA_MAP_U64 = 4,
    CUDA_SWIZZLE_128 = 3,
    CUDA_PROMOTE_128 = 2,
    CUDA_PROMOTE_256 = 3,
    CUDA_JIT_PTX = 1,
    CUDA_JIT_ERROR_LOG = 5,
    CUDA_JIT_ERROR_LOG_SIZE = 6,
    CUDA_JIT_LINE_INFO = 13,
    CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT = 8,
    CUDA_LAUNCH_EARLY = 6,
    // Attributes of a device
    CUDA_CORES = 16,
    CUDA_CACHE_BYTES = 38,
    CUDA_THREADS_PER_CORE = 39,
    CUDA_MAJOR = 75,
    CUDA_MINOR = 76,
    CUDA_SHARED_BYTES = 97,
};

enum {
    HIP_HOST_COHERENT = 0x40000000,
    HIP_COPY_BY_ADDRESS = 4,
    // Attributes of a device
    HIP_CACHE_BYTES = 19,
    HIP_THREADS_PER_CORE = 57,
    HIP_CORES = 63,
    HIP_SHARED_BYTES = 74,
    HIP_WARP_SIZE = 87,
    HIP_HAS_POOLS = 88,
    // The size of hipDeviceProp_t and the offset of its gcnArchName, before ROCm 6 and since
    HIP_5_PROPERTY_BYTES = 792,
    HIP_5_ARCHITECTURE_AT = 396,
    HIP_6_PROPERTY_BYTES = 1472,
    HIP_6_ARCHITECTURE_AT = 1160,
};

#endif
