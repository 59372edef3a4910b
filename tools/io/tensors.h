// Row-major tensors in host memory, and their way to and from a device.
#ifndef TOOLS_TENSORS_H
#define TOOLS_TENSORS_H

#include <weft/runtime.h>

// Calls an inline function with an element's size as its last argument, and as a constant.
#define WITH_CONSTANT_WIDTH(width, function, ...) \
    ((width) == 1   ? function(__VA_ARGS__, 1)    \
     : (width) == 2 ? function(__VA_ARGS__, 2)    \
     : (width) == 4 ? function(__VA_ARGS__, 4)    \
                    : function(__VA_ARGS__, 8))

// Fails if the size overflows.
size_t tensor_bytes(const wf_tensor *tensor);
// The same type and shape in unset host memory; free() its data.
wf_tensor host_like(const wf_tensor *tensor);
// The same type and shape in unset device memory.
wf_tensor device_like(wf_stream *stream, const wf_tensor *tensor);
// The host tensor may be freed as soon as this returns.
wf_tensor upload(wf_stream *stream, const wf_tensor *host);

// From a .npy file to the device, and back.
wf_tensor load_tensor(wf_stream *stream, const char *path);
void save_tensor(wf_stream *stream, const wf_tensor *tensor, const char *path);

#endif
