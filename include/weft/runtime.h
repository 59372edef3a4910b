// Running kernels: devices, streams, memory and launches. Every call here is thread-safe.
#ifndef WEFT_RUNTIME_H
#define WEFT_RUNTIME_H

#include <weft/kernel.h>

// Devices live as long as the program.

typedef struct wf_device wf_device;

typedef struct wf_device_info {
    const char *name;    // what wf_device_get takes: "cuda:0"
    const char *product; // "NVIDIA H100 80GB HBM3"
    const char *target;  // what its kernels are compiled for: "sm_90"
    bool is_gpu;
    bool has_warpgroups;  // and all else of <weft/warpgroup.h>
    int cores;            // multiprocessors, compute units or CPU threads
    int threads_per_core; // resident at once
    int warp_size;
    size_t shared_bytes; // the most that one block can have
    size_t cache_bytes;  // of the last level, or L2 on a GPU
    size_t memory_bytes;
} wf_device_info;

// The device of that name, or NULL:
//   NULL                 the first GPU, else the CPU
//   "cuda", "cuda:1"     an NVIDIA GPU
//   "hip", "hip:1"       an AMD GPU
//   "cpu"                all cores of the host
//   "interp"             the interpreter: slow, but it names races and reads of unset memory
//   "cpu:gfx942", "interp:sm_90"    those two, with the warp size and limits of a GPU
//   "sm_90", "gfx942"    a target alone, for wf_stream_rehearsal
WF_API wf_device *wf_device_get(const char *name);
// The devices present, best first; NULL after the last.
WF_API wf_device *wf_device_at(int position);
// What a planner needs to know of a device.
WF_API const wf_device_info *wf_device_describe(const wf_device *device);
// The memory that no process has taken yet.
WF_API size_t wf_device_free_bytes(wf_device *device);

// Streams: work on one stream runs in order. On a GPU, calls return before their work is done.

typedef struct wf_stream wf_stream;

// NULL if `device` is NULL, leaving the reason for that in wf_last_error.
WF_API wf_stream *wf_stream_new(wf_device *device);
// Waits for the stream's work first. NULL is ignored.
WF_API void wf_stream_free(wf_stream *stream);
// The device that it was made on.
WF_API wf_device *wf_stream_device(const wf_stream *stream);
// Waits for all work so far and prints what kernels printed. If a kernel met a bad index or called
// wf_fail since the last wait, returns WF_KERNEL_FAILED with one such message; the stream goes on
// working.
WF_API wf_status wf_wait(wf_stream *stream);

// Memory, in stream order

// Device memory aligned to 256 bytes, with unset contents, or NULL.
WF_API void *wf_allocate(wf_stream *stream, size_t bytes);
// Frees it once the stream's earlier work is done. NULL is ignored.
WF_API void wf_free(wf_stream *stream, void *memory);
// Copies within a device, or between it and the host. Wait before reading a host destination.
WF_API wf_status wf_copy(wf_stream *stream, void *to, const void *from, size_t bytes);
// Sets every byte of device memory.
WF_API wf_status wf_memset(wf_stream *stream, void *memory, int byte, size_t bytes);

enum { WF_SCRATCH_COUNTERS = 4096 };

// Working memory for the launches of one op.
typedef struct wf_scratch {
    void *memory;       // aligned to 256 bytes, with unset contents
    uint32_t *counters; // WF_SCRATCH_COUNTERS zeros in device memory, to be left as zeros
} wf_scratch;

// Between a successful begin and its end, other threads' work stays off the stream. Small requests
// cost no driver call. Requests may nest, and then share their counters.
WF_API wf_status wf_scratch_begin(wf_stream *stream, size_t bytes, wf_scratch *scratch);
WF_API void wf_scratch_end(wf_stream *stream, wf_scratch *scratch);

// Tensors describe memory; they do not own it. Fill one in by hand to use memory of your own.

typedef struct wf_tensor {
    void *data;   // the element at coordinate 0, aligned to its size
    wf_type type; // a scalar
    int rank;
    int64_t shape[WF_MAX_RANK];
    int64_t strides[WF_MAX_RANK]; // in elements, of any sign; read only if `strided`
    bool strided;                 // false means row-major
    wf_device *device;            // where the data is; if NULL, the stream's device is trusted
} wf_tensor;

// WF_SHAPE(2, 3) is a rank and a shape: wf_tensor_new(stream, WF_F32, WF_SHAPE(2, 3), &tensor).
#define WF_SHAPE(...) WF_COUNT_(__VA_ARGS__), WF_ARRAY_(int64_t, __VA_ARGS__)

// Allocates a row-major tensor with unset contents. On failure `tensor` is zeroed.
WF_API wf_status wf_tensor_new(wf_stream *stream, wf_type type, int rank, const int64_t *shape,
                               wf_tensor *tensor);
// Frees what wf_tensor_new allocated, and zeroes the tensor.
WF_API void wf_tensor_free(wf_stream *stream, wf_tensor *tensor);
// Fills a row-major tensor from the host.
WF_API wf_status wf_tensor_write(wf_stream *stream, const wf_tensor *tensor, const void *host);
// Copies a row-major tensor to the host, then calls wf_wait.
WF_API wf_status wf_tensor_read(wf_stream *stream, const wf_tensor *tensor, void *host);

// Checks type, rank, alignment, device and that no size overflows; the error names `argument`.
// The calls below it take only tensors that pass.
WF_API wf_status wf_tensor_check(const wf_stream *stream, const wf_tensor *tensor,
                                 const char *argument);
// The number of elements.
WF_API int64_t wf_tensor_count(const wf_tensor *tensor);
// An axis's stride, whether or not the tensor is `strided`.
WF_API int64_t wf_tensor_stride(const wf_tensor *tensor, int axis);
// Whether it is row-major with no gaps, whatever the strides of axes of extent 1.
WF_API bool wf_tensor_is_contiguous(const wf_tensor *tensor);
// Whether the spans from their lowest to their highest bytes meet.
WF_API bool wf_tensors_overlap(const wf_tensor *a, const wf_tensor *b);

// Views: the same memory under another shape. `view` may be `x`, and is left alone on failure. A
// negative axis counts from the last.

// WF_AXES(0, 2) is a list of axes and its length.
#define WF_AXES(...) WF_ARRAY_(int, __VA_ARGS__), WF_COUNT_(__VA_ARGS__)

// Python's start:stop:step. Negative ends count from the end, and both are clamped, so all of an
// axis is {0, INT64_MAX, 1} forwards and {-1, INT64_MIN, -1} backwards.
typedef struct wf_range {
    int64_t start, stop, step;
} wf_range;

// Axis i of the view is axis order[i] of x: wf_tensor_permute(&view, &x, WF_AXES(1, 0)).
WF_API wf_status wf_tensor_permute(wf_tensor *view, const wf_tensor *x, const int *order,
                                   int count);
WF_API wf_status wf_tensor_slice(wf_tensor *view, const wf_tensor *x, int axis, wf_range range);
WF_API wf_status wf_tensor_flip(wf_tensor *view, const wf_tensor *x, int axis);
// Adds leading axes and repeats those of extent 1, as NumPy does.
WF_API wf_status wf_tensor_broadcast(wf_tensor *view, const wf_tensor *x, int rank,
                                     const int64_t *shape);
// Keeps the row-major order of the elements. One extent may be -1, for what the others leave.
// WF_UNSUPPORTED if no strides can do it; reshape the result of wf_op_contiguous then.
WF_API wf_status wf_tensor_reshape(wf_tensor *view, const wf_tensor *x, int rank,
                                   const int64_t *shape);
// Splits one axis into `count`, the last running fastest. One factor may be -1.
WF_API wf_status wf_tensor_unmerge(wf_tensor *view, const wf_tensor *x, int axis, int count,
                                   const int64_t *factors);

// Launching

// One argument of a launch, made by the functions below. The fields are private.
typedef struct wf_argument {
    const void *pointer;
    uint64_t bits;
    uint32_t kind;
} wf_argument;

// For a scalar parameter, which must be able to hold it, or the length of dynamic shared memory.
WF_API wf_argument wf_int_argument(int64_t number);
WF_API wf_argument wf_uint_argument(uint64_t number);
WF_API wf_argument wf_float_argument(double number);
// For a buffer of the tensor's type. It must be contiguous, unless the buffer is strided.
WF_API wf_argument wf_tensor_argument(const wf_tensor *tensor);
// For a plain buffer of any type: device memory, and its size in bytes.
WF_API wf_argument wf_memory(const void *memory, size_t bytes);

// Work items on three axes. An axis with none makes the launch do nothing.
typedef struct wf_size {
    int64_t x, y, z;
} wf_size;

// Runs a kernel, compiling it first if no earlier launch needed the same variant.
WF_API wf_status wf_launch_with(wf_stream *stream, wf_kernel *kernel, wf_size size,
                                const wf_argument *arguments, int count);

// The same with up to 16 arguments, each a number, a pointer to a tensor or a wf_argument:
//     wf_launch(stream, saxpy, n, 2.0, &x, &y)
#define wf_launch(stream, kernel, x, ...) wf_launch_3d(stream, kernel, x, 1, 1, __VA_ARGS__)
#define wf_launch_3d(stream, kernel, x, y, z, ...) \
    wf_launch_with(stream, kernel, wf_size_(x, y, z), WF_ARGUMENTS(__VA_ARGS__))

// Builds the kernel that `key` describes. It gets a lasting copy of the key.
typedef wf_kernel *(*wf_kernel_builder)(const void *key);

// The kernel that `build` makes for these bytes, built on the first call and kept for the life of
// the program. Padding counts, so give the key none. NULL if memory is out.
WF_API wf_kernel *wf_kernel_cached(wf_kernel_builder build, const void *key, size_t key_size);

// What a launch finds out about its arguments. Each variant is compiled by itself; zero is the
// one that wf_kernel_dump shows.
typedef struct wf_variant {
    uint64_t misaligned; // bit p % 64 for each parameter p that is off a 16-byte boundary
    bool wide;           // some length, size or WF_INDEX is over 2^30, so WF_INDEX is i64
    bool aliased;        // a written buffer overlaps another
    bool in_range;       // the launch has proved that some accesses need no checks
} wf_variant;

// Field by field, since the struct has padding.
static inline bool wf_variants_equal(wf_variant a, wf_variant b) {
    return a.misaligned == b.misaligned && a.wide == b.wide && a.aliased == b.aliased &&
           a.in_range == b.in_range;
}

// A kernel, as some launch needs it.
typedef struct wf_instance {
    wf_kernel *kernel;
    wf_variant variant;
} wf_instance;

// A stream that runs nothing and touches no memory, but tells `observe` of each launch. Call an op
// on it, with any suitably aligned addresses, to learn the kernels that it needs on `device`.
typedef wf_status (*wf_observer)(const wf_instance *instance, void *context);
WF_API wf_stream *wf_stream_rehearsal(wf_device *device, wf_observer observe, void *context);

#include <weft/arguments.h>

#endif
