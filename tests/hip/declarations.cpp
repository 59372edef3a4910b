// Holds runtime/gpu/calls.h against the vendors' own headers: HIP's, and CUDA's where they are
// installed. A mismatch fails the build.
#include "runtime/gpu/calls.h"

#include <hip/hip_runtime_api.h>
#include <type_traits>

// Weft has int for enums, and void * for handles and device addresses.
template <class Ours, class Theirs> constexpr bool alike() {
    using Target = std::remove_pointer_t<Ours>;
    if constexpr (std::is_void_v<Target>)
        return sizeof(Theirs) == sizeof(void *) && !std::is_floating_point_v<Theirs>;
    else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
        return alike<Target, std::remove_pointer_t<Theirs>>();
    else
        return std::is_same_v<Ours, Theirs> ||
               (sizeof(Ours) == sizeof(Theirs) &&
                ((std::is_same_v<Ours, int> && std::is_enum_v<Theirs>) ||
                 (std::is_class_v<Ours> && std::is_class_v<Theirs>)));
}

template <class Function> struct call;
template <class... Ours> struct call<int(Ours...)> {
    template <class Result, class... Theirs> static constexpr bool matches(Result (*)(Theirs...)) {
        return alike<int, Result>() && (alike<Ours, Theirs>() && ...);
    }
};

#define CHECK_CALL(field, symbol, ...) static_assert(call<int(__VA_ARGS__)>::matches(symbol));
#define CHECK_HIP_TWIN(field, cuda_symbol, ...) CHECK_CALL(field, __VA_ARGS__)
#define CHECK_CUDA_TWIN(field, symbol, hip_symbol, ...) CHECK_CALL(field, symbol, __VA_ARGS__)
#define SAME(ours, theirs) static_assert((long)(ours) == (long)(theirs))
#define CHECK_POOL_PROPERTIES(theirs)                                                    \
    SAME(offsetof(gpu_pool_properties, allocation_type), offsetof(theirs, allocType));   \
    SAME(offsetof(gpu_pool_properties, handle_types), offsetof(theirs, handleTypes));    \
    SAME(offsetof(gpu_pool_properties, location_type), offsetof(theirs, location.type)); \
    SAME(offsetof(gpu_pool_properties, device), offsetof(theirs, location.id))

// These pick the C functions from among HIP's overloads for C++.
#define hipMalloc static_cast<hipError_t (*)(void **, size_t)>(hipMalloc)
#define hipHostMalloc static_cast<hipError_t (*)(void **, size_t, unsigned)>(hipHostMalloc)
#define hipMallocFromPoolAsync \
    static_cast<hipError_t (*)(void **, size_t, hipMemPool_t, hipStream_t)>(hipMallocFromPoolAsync)

TWIN_CALLS(CHECK_HIP_TWIN)
HIP_CALLS(CHECK_CALL)
static_assert(std::is_same_v<decltype(hipGetErrorString(hipSuccess)), const char *>);
static_assert(call<int(void *, int)>::matches(hipGetDeviceProperties));
CHECK_POOL_PROPERTIES(hipMemPoolProps);
SAME(GPU_OUT_OF_MEMORY, hipErrorOutOfMemory);
SAME(GPU_NOT_READY, hipErrorNotReady);
SAME(GPU_NON_BLOCKING_STREAM, hipStreamNonBlocking);
SAME(GPU_RELAXED_CAPTURE, hipStreamCaptureModeRelaxed);
SAME(GPU_AUTO_FREE_ON_LAUNCH, hipGraphInstantiateFlagAutoFreeOnLaunch);
SAME(GPU_HOST_PORTABLE_AND_MAPPED, hipHostMallocPortable | hipHostMallocMapped);
SAME(GPU_PINNED_ALLOCATION, hipMemAllocationTypePinned);
SAME(GPU_DEVICE_LOCATION, hipMemLocationTypeDevice);
SAME(GPU_POOL_RELEASE_THRESHOLD, hipMemPoolAttrReleaseThreshold);
SAME(HIP_HOST_COHERENT, hipHostMallocCoherent);
SAME(HIP_COPY_BY_ADDRESS, hipMemcpyDefault);
SAME(HIP_CACHE_BYTES, hipDeviceAttributeL2CacheSize);
SAME(HIP_THREADS_PER_CORE, hipDeviceAttributeMaxThreadsPerMultiProcessor);
SAME(HIP_CORES, hipDeviceAttributeMultiprocessorCount);
SAME(HIP_SHARED_BYTES, hipDeviceAttributeMaxSharedMemoryPerBlock);
SAME(HIP_WARP_SIZE, hipDeviceAttributeWarpSize);
SAME(HIP_HAS_POOLS, hipDeviceAttributeMemoryPoolsSupported);
#ifdef hipGetDeviceProperties // which ROCm 6 renames
SAME(HIP_6_PROPERTY_BYTES, sizeof(hipDeviceProp_t));
SAME(HIP_6_ARCHITECTURE_AT, offsetof(hipDeviceProp_t, gcnArchName));
#else
SAME(HIP_5_PROPERTY_BYTES, sizeof(hipDeviceProp_t));
SAME(HIP_5_ARCHITECTURE_AT, offsetof(hipDeviceProp_t, gcnArchName));
#endif

#if __has_include(<cuda.h>)
#include <cuda.h>

TWIN_CALLS(CHECK_CUDA_TWIN)
CUDA_CALLS(CHECK_CALL)
CHECK_POOL_PROPERTIES(CUmemPoolProps);
SAME(GPU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(GPU_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(GPU_NON_BLOCKING_STREAM, CU_STREAM_NON_BLOCKING);
SAME(GPU_RELAXED_CAPTURE, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(GPU_AUTO_FREE_ON_LAUNCH, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
SAME(GPU_HOST_PORTABLE_AND_MAPPED, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
SAME(GPU_PINNED_ALLOCATION, CU_MEM_ALLOCATION_TYPE_PINNED);
SAME(GPU_DEVICE_LOCATION, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(GPU_POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME(CUDA_MAP_U8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME(CUDA_MAP_U16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME(CUDA_MAP_U32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
SAME(CUDA_MAP_U64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
SAME(CUDA_SWIZZLE_128, CU_TENSOR_MAP_SWIZZLE_128B);
SAME(CUDA_PROMOTE_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
SAME(CUDA_PROMOTE_256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
SAME(CUDA_JIT_PTX, CU_JIT_INPUT_PTX);
SAME(CUDA_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_BUFFER);
SAME(CUDA_JIT_ERROR_LOG_SIZE, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
SAME(CUDA_JIT_LINE_INFO, CU_JIT_GENERATE_LINE_INFO);
SAME(CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(CUDA_LAUNCH_EARLY, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(sizeof(cuda_launch_attribute), sizeof(CUlaunchAttribute));
SAME(offsetof(cuda_launch_attribute, value), offsetof(CUlaunchAttribute, value));
SAME(offsetof(cuda_launch, threads), offsetof(CUlaunchConfig, blockDimX));
SAME(offsetof(cuda_launch, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
SAME(offsetof(cuda_launch, stream), offsetof(CUlaunchConfig, hStream));
SAME(offsetof(cuda_launch, attributes), offsetof(CUlaunchConfig, attrs));
SAME(offsetof(cuda_launch, attribute_count), offsetof(CUlaunchConfig, numAttrs));
SAME(CUDA_CORES, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(CUDA_CACHE_BYTES, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
SAME(CUDA_THREADS_PER_CORE, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
SAME(CUDA_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(CUDA_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(CUDA_SHARED_BYTES, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
#endif
