// Living inside another program: its contexts, streams, allocator, tensors and graphs.
#ifndef WEFT_EMBED_H
#define WEFT_EMBED_H

#include <weft/runtime.h>

// The device that works in a CUcontext of yours, or NULL. Programs on the CUDA runtime, PyTorch
// among them, use the primary context and need only wf_device_get. Free the device's streams and
// the kernels that ran on it before you destroy the context.
WF_API wf_device *wf_device_from_context(void *context);

// A stream whose work goes on a CUstream or hipStream_t of yours, where NULL is the default stream.
// Make it once and keep it: it holds a few megabytes. wf_stream_free leaves your stream alive.
WF_API wf_stream *wf_stream_wrap(wf_device *device, void *handle);
// The CUstream or hipStream_t under a stream; NULL on the host.
WF_API void *wf_stream_handle(const wf_stream *stream);

// Gives scratch memory in stream order: aligned to 256 bytes, or NULL if there is none.
typedef struct wf_allocator {
    void *(*allocate)(void *context, wf_stream *stream, size_t bytes);
    void (*free)(void *context, wf_stream *stream, void *memory);
    void *context;
} wf_allocator;

// Where ops get the scratch that does not fit the stream's own. NULL restores the device's pool.
WF_API void wf_stream_set_allocator(wf_stream *stream, const wf_allocator *allocator);

// Pinned host memory, which wf_copy moves without waiting; NULL if there is none.
WF_API void *wf_pinned_allocate(wf_device *device, size_t bytes);
// Wait for its copies first. NULL is ignored.
WF_API void wf_pinned_free(wf_device *device, void *memory);

// Events mark a point in a stream's work.

typedef struct wf_event wf_event;

// Marks the end of the work so far; NULL on failure.
WF_API wf_event *wf_event_record(wf_stream *stream);
// Safe at any time. NULL is ignored.
WF_API void wf_event_free(wf_event *event);
// Whether the work before the event is done, and a wait until it is.
WF_API bool wf_event_is_done(const wf_event *event);
WF_API wf_status wf_event_wait(const wf_event *event);
// Holds back the stream's later work until the event, which may be of another device.
WF_API wf_status wf_stream_follow(wf_stream *stream, const wf_event *event);
// Waits for two events of one device, and gives the time between them.
WF_API wf_status wf_event_seconds(const wf_event *start, const wf_event *end, double *seconds);

// Graphs record a stream's work, to replay it with one call. Any launch or op can also be captured
// in a CUDA or HIP graph of your own. Either way the streams, kernels and memory that it uses must
// outlive the graph, and messages from its kernels come at the next wf_wait of the recorded stream.

typedef struct wf_graph wf_graph;

// Between these two calls the stream's work is recorded, not run, and it cannot be waited for.
WF_API wf_status wf_capture_begin(wf_stream *stream);
WF_API wf_graph *wf_capture_end(wf_stream *stream);
// Runs the work on the stream that recorded it, with the same addresses and numbers.
WF_API wf_status wf_graph_launch(const wf_graph *graph);
// Safe while it runs; on HIP it waits for the device. NULL is ignored.
WF_API void wf_graph_free(wf_graph *graph);

// DLPack

struct DLManagedTensor;

// Describes the memory of a DLTensor, which stays its producer's. A pointer to a DLManagedTensor
// is also one to its DLTensor.
WF_API wf_status wf_tensor_from_dlpack(const void *dl_tensor, wf_tensor *tensor);
// Describes a tensor, whose `device` must be set, to another library; NULL on failure. The deleter
// calls `release(context)` unless that is NULL.
WF_API struct DLManagedTensor *wf_tensor_to_dlpack(const wf_tensor *tensor,
                                                   void (*release)(void *context), void *context);

#endif
