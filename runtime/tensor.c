// Tensors: their checks, their geometry and the short ways to make, fill and read one.
#include "runtime/device.h"

// Leaves room to multiply a count or an offset by any element's size.
#define MOST_ELEMENTS (INT64_C(1) << 56)

int64_t wf_tensor_count(const wf_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

int64_t wf_tensor_stride(const wf_tensor *tensor, int axis) {
    if (tensor->strided)
        return tensor->strides[axis];
    int64_t stride = 1;
    for (int inner = axis + 1; inner < tensor->rank; inner++)
        stride *= tensor->shape[inner];
    return stride;
}

bool wf_tensor_is_contiguous(const wf_tensor *tensor) {
    int64_t expected = 1;
    for (int axis = tensor->rank - 1; tensor->strided && axis >= 0; axis--) {
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != expected)
            return wf_tensor_count(tensor) == 0;
        expected *= tensor->shape[axis];
    }
    return true;
}

// False if an extent is negative, or something overflows.
static inline bool find_span(const wf_tensor *tensor, tensor_span *span) {
    int64_t count = 1, lowest = 0, highest = 0;
    bool sound = true, empty = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t extent = tensor->shape[axis];
        empty |= !extent;
        sound &= extent >= 0 && !__builtin_mul_overflow(count, extent ? extent : 1, &count);
    }
    for (int axis = 0; sound && !empty && tensor->strided && axis < tensor->rank; axis++) {
        int64_t reach, *end = tensor->strides[axis] < 0 ? &lowest : &highest;
        sound = !__builtin_mul_overflow(tensor->shape[axis] - 1, tensor->strides[axis], &reach) &&
                !__builtin_add_overflow(*end, reach, end);
    }
    *span = (tensor_span){lowest, empty ? -1 : tensor->strided ? highest : count - 1};
    return sound && count <= MOST_ELEMENTS && lowest >= -MOST_ELEMENTS && highest <= MOST_ELEMENTS;
}

// From the first byte to just past the last.
static void find_bytes(const wf_tensor *tensor, uintptr_t range[2]) {
    tensor_span span;
    find_span(tensor, &span);
    size_t size = wf_type_size(tensor->type);
    range[0] = (uintptr_t)tensor->data + (uintptr_t)span.lowest * size;
    range[1] = (uintptr_t)tensor->data + (uintptr_t)(span.highest + 1) * size;
}

bool wf_tensors_overlap(const wf_tensor *a, const wf_tensor *b) {
    uintptr_t first[2], second[2];
    find_bytes(a, first);
    find_bytes(b, second);
    return first[0] < first[1] && second[0] < second[1] && first[0] < second[1] &&
           second[0] < first[1];
}

static inline wf_status measure(const wf_tensor *tensor, const char *argument, tensor_span *span) {
    if (tensor->type == WF_VOID || tensor->type >= WF_STRUCT || tensor->type == WF_INDEX)
        return wf_error(WF_INVALID, "%s: a tensor cannot hold %s", argument,
                        wf_type_name(tensor->type));
    if (tensor->rank < 0 || tensor->rank > WF_MAX_RANK)
        return wf_error(WF_INVALID, "%s: its rank is %d, and the limit is %d", argument,
                        tensor->rank, WF_MAX_RANK);
    if (find_span(tensor, span))
        return WF_OK;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0)
            return wf_error(WF_INVALID, "%s: axis %d has the negative extent %lld", argument, axis,
                            (long long)tensor->shape[axis]);
    return wf_error(WF_INVALID, "%s: its size overflows", argument);
}

wf_status check_geometry(const wf_tensor *tensor, const char *argument) {
    return measure(tensor, argument, &(tensor_span){0});
}

wf_status check_tensor(const wf_stream *stream, const wf_tensor *tensor, const char *argument,
                       tensor_span *span) {
    if (!stream || !tensor)
        return wf_error(WF_INVALID, "%s is NULL", stream ? argument : "the stream");
    wf_status status = measure(tensor, argument, span);
    if (status)
        return status;
    if (!tensor->data && span->highest >= 0)
        return wf_error(WF_INVALID, "%s: its data is NULL", argument);
    if ((uintptr_t)tensor->data & (size_t)(ir_scalars[tensor->type].bits - 1) / 8)
        return wf_error(WF_INVALID, "%s: its data is not aligned for %s", argument,
                        wf_type_name(tensor->type));
    // Only the devices that run on the host share their memory.
    const wf_device *home = tensor->device;
    if (home && home != stream->device && (home->api || stream->device->api) && !stream->observe)
        return wf_error(WF_INVALID, "%s is on %s, but the stream is on %s", argument, home->name,
                        stream->device->name);
    return WF_OK;
}

wf_status wf_tensor_check(const wf_stream *stream, const wf_tensor *tensor, const char *argument) {
    return check_tensor(stream, tensor, argument, &(tensor_span){0});
}

static size_t bytes_in(const wf_tensor *tensor) {
    return (size_t)wf_tensor_count(tensor) * wf_type_size(tensor->type);
}

wf_status wf_tensor_new(wf_stream *stream, wf_type type, int rank, const int64_t *shape,
                        wf_tensor *tensor) {
    wf_tensor made = {.type = type, .rank = rank, .device = wf_stream_device(stream)};
    for (int axis = 0; axis < rank && axis < WF_MAX_RANK; axis++)
        made.shape[axis] = shape[axis];
    *tensor = (wf_tensor){0};
    if (check_geometry(&made, "wf_tensor_new") ||
        !(made.data = wf_allocate(stream, bytes_in(&made))))
        return wf_last_status();
    *tensor = made;
    return WF_OK;
}

void wf_tensor_free(wf_stream *stream, wf_tensor *tensor) {
    wf_free(stream, tensor->data);
    *tensor = (wf_tensor){0};
}

static wf_status check_contiguous(const wf_stream *stream, const wf_tensor *tensor) {
    wf_status status = wf_tensor_check(stream, tensor, "the tensor");
    if (!status && !wf_tensor_is_contiguous(tensor))
        return wf_error(WF_INVALID, "only a contiguous tensor can be copied to or from the host; "
                                    "go through one with wf_op_copy");
    return status;
}

wf_status wf_tensor_write(wf_stream *stream, const wf_tensor *tensor, const void *host) {
    wf_status status = check_contiguous(stream, tensor);
    return status ? status : wf_copy(stream, tensor->data, host, bytes_in(tensor));
}

wf_status wf_tensor_read(wf_stream *stream, const wf_tensor *tensor, void *host) {
    wf_status status = check_contiguous(stream, tensor);
    if (!status)
        status = wf_copy(stream, host, tensor->data, bytes_in(tensor));
    return status ? status : wf_wait(stream);
}
