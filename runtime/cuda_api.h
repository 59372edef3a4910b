// The part of the CUDA driver API that Weft uses, declared here so that it builds with no toolkit.
// Handles and device addresses are all pointer-sized, and every call returns a CUresult.
#ifndef RUNTIME_CUDA_API_H
#define RUNTIME_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

// F(field, symbol, parameters...)
#define CUDA_CALLS(F)                                                                           \
    F(init, cuInit, unsigned flags)                                                             \
    F(driver_version, cuDriverGetVersion, int *version)                                         \
    F(error_text, cuGetErrorString, int error, const char **text)                               \
    F(device_get, cuDeviceGet, int *device, int ordinal)                                        \
    F(device_name, cuDeviceGetName, char *name, int size, int device)                           \
    F(device_attribute, cuDeviceGetAttribute, int *value, int attribute, int device)            \
    F(device_memory, cuDeviceTotalMem_v2, size_t *bytes, int device)                            \
    F(context_retain, cuDevicePrimaryCtxRetain, void **context, int device)                     \
    F(context_current, cuCtxGetCurrent, void **context)                                         \
    F(context_push, cuCtxPushCurrent_v2, void *context)                                         \
    F(context_pop, cuCtxPopCurrent_v2, void **context)                                          \
    F(context_wait, cuCtxSynchronize, void)                                                     \
    F(stream_create, cuStreamCreate, void **stream, unsigned flags)                             \
    F(stream_destroy, cuStreamDestroy_v2, void *stream)                                         \
    F(stream_wait, cuStreamSynchronize, void *stream)                                           \
    F(pool_create, cuMemPoolCreate, void **pool, const cuda_pool_properties *properties)        \
    F(pool_set, cuMemPoolSetAttribute, void *pool, int attribute, void *value)                  \
    F(allocate, cuMemAllocFromPoolAsync, void **memory, size_t bytes, void *pool, void *stream) \
    F(free, cuMemFreeAsync, void *memory, void *stream)                                         \
    F(host_allocate, cuMemHostAlloc, void **memory, size_t bytes, unsigned flags)               \
    F(host_free, cuMemFreeHost, void *memory)                                                   \
    F(copy, cuMemcpyAsync, void *to, const void *from, size_t bytes, void *stream)              \
    F(set, cuMemsetD8Async, void *memory, unsigned char byte, size_t bytes, void *stream)       \
    F(module_load, cuModuleLoadDataEx, void **module, const void *image, unsigned count,        \
      int *options, void **values)                                                              \
    F(module_unload, cuModuleUnload, void *module)                                              \
    F(module_function, cuModuleGetFunction, void **function, void *module, const char *name)    \
    F(function_set, cuFuncSetAttribute, void *function, int attribute, int value)               \
    F(launch, cuLaunchKernel, void *function, unsigned x, unsigned y, unsigned z,               \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, void *stream,      \
      void **arguments, void **extra)

typedef struct cuda_pool_properties {
    int allocation_type, handle_types, location_type, device;
    unsigned char reserved[72];
} cuda_pool_properties;

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NON_BLOCKING_STREAM = 1,
    CUDA_HOST_PORTABLE_AND_MAPPED = 3,
    CUDA_PINNED_ALLOCATION = 1,
    CUDA_DEVICE_LOCATION = 1,
    CUDA_POOL_RELEASE_THRESHOLD = 4,
    CUDA_JIT_ERROR_LOG = 5,
    CUDA_JIT_ERROR_LOG_SIZE = 6,
    CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT = 8,
    // Attributes of a device
    CUDA_CORES = 16,
    CUDA_CACHE_BYTES = 38,
    CUDA_THREADS_PER_CORE = 39,
    CUDA_MAJOR = 75,
    CUDA_MINOR = 76,
    CUDA_SHARED_BYTES = 97,
};

#endif
