// Tensors: their checks, their geometry and the short ways to make, fill and read one.
#include "runtime/device.h"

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

bool find_span(const wf_tensor *tensor, int64_t *lowest, int64_t *highest) {
    *lowest = 0;
    *highest = wf_tensor_count(tensor) - 1;
    if (!tensor->strided || *highest < 0)
        return true;
    *highest = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t reach, *end = tensor->strides[axis] < 0 ? lowest : highest;
        if (__builtin_mul_overflow(tensor->shape[axis] - 1, tensor->strides[axis], &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
    }
    return true;
}

// From the first byte to just past the last.
static void find_bytes(const wf_tensor *tensor, uintptr_t range[2]) {
    int64_t lowest, highest;
    find_span(tensor, &lowest, &highest);
    range[0] = (uintptr_t)tensor->data + (uintptr_t)lowest * wf_type_size(tensor->type);
    range[1] = (uintptr_t)tensor->data + (uintptr_t)(highest + 1) * wf_type_size(tensor->type);
}

bool wf_tensors_overlap(const wf_tensor *a, const wf_tensor *b) {
    uintptr_t first[2], second[2];
    find_bytes(a, first);
    find_bytes(b, second);
    return first[0] < first[1] && second[0] < second[1] && first[0] < second[1] &&
           second[0] < first[1];
}

// Leaves room to multiply a count or an offset by any element's size.
#define MOST_ELEMENTS (INT64_C(1) << 56)

wf_status check_geometry(const wf_tensor *tensor, const char *argument) {
    if (!ir_is_data(tensor->type) || wf_type_lanes(tensor->type) > 1 || tensor->type == WF_INDEX)
        return wf_error(WF_INVALID, "%s: a tensor cannot hold %s", argument,
                        wf_type_name(tensor->type));
    if (tensor->rank < 0 || tensor->rank > WF_MAX_RANK)
        return wf_error(WF_INVALID, "%s: its rank is %d, and the limit is %d", argument,
                        tensor->rank, WF_MAX_RANK);
    int64_t count = 1, lowest, highest;
    bool overflows = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t extent = tensor->shape[axis];
        if (extent < 0)
            return wf_error(WF_INVALID, "%s: axis %d has the negative extent %lld", argument, axis,
                            (long long)extent);
        overflows |= __builtin_mul_overflow(count, extent ? extent : 1, &count);
    }
    if (overflows || count > MOST_ELEMENTS || !find_span(tensor, &lowest, &highest) ||
        lowest < -MOST_ELEMENTS || highest > MOST_ELEMENTS)
        return wf_error(WF_INVALID, "%s: its size overflows", argument);
    return WF_OK;
}

wf_status wf_tensor_check(const wf_stream *stream, const wf_tensor *tensor, const char *argument) {
    if (!stream || !tensor)
        return wf_error(WF_INVALID, "%s is NULL", stream ? argument : "the stream");
    wf_status status = check_geometry(tensor, argument);
    if (status)
        return status;
    if (!tensor->data && wf_tensor_count(tensor))
        return wf_error(WF_INVALID, "%s: its data is NULL", argument);
    if ((uintptr_t)tensor->data & (wf_type_size(tensor->type) - 1))
        return wf_error(WF_INVALID, "%s: its data is not aligned for %s", argument,
                        wf_type_name(tensor->type));
    // Only the devices that run on the host share their memory.
    const wf_device *home = tensor->device;
    if (home && home != stream->device && (home->api || stream->device->api) && !stream->observe)
        return wf_error(WF_INVALID, "%s is on %s, but the stream is on %s", argument, home->name,
                        stream->device->name);
    return WF_OK;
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
