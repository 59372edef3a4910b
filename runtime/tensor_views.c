// Views of a tensor, which change its shape, strides and origin and move no data.
#include "runtime/device.h"

#include <inttypes.h>

// Copies x with its strides written out.
static wf_status begin_view(wf_tensor *copy, const wf_tensor *view, const wf_tensor *x) {
    if (!view || !x) {
        wf_error(WF_INVALID, "%s is NULL", view ? "x" : "view");
        return WF_INVALID;
    }
    *copy = *x;
    copy->strided = true;
    wf_status status = check_geometry(x, "x");
    for (int axis = 0; !status && axis < x->rank; axis++)
        copy->strides[axis] = wf_tensor_stride(x, axis);
    return status;
}

static wf_status wrap_axis(const wf_tensor *x, int *axis) {
    if (*axis < -x->rank || *axis >= x->rank)
        return wf_error(WF_INVALID, "x has rank %d, so it has no axis %d", x->rank, *axis);
    *axis += *axis < 0 ? x->rank : 0;
    return WF_OK;
}

wf_status wf_tensor_permute(wf_tensor *view, const wf_tensor *x, const int *order, int count) {
    wf_tensor made;
    if (begin_view(&made, view, x))
        return WF_INVALID;
    if (count != x->rank || (count && !order))
        return wf_error(WF_INVALID, "order has %d axes, but x has %d", order ? count : 0, x->rank);
    bool taken[WF_MAX_RANK] = {0};
    for (int to = 0; to < count; to++) {
        int from = order[to];
        if (wrap_axis(x, &from))
            return WF_INVALID;
        if (taken[from])
            return wf_error(WF_INVALID, "order names axis %d twice", from);
        taken[from] = true;
        made.shape[to] = x->shape[from];
        made.strides[to] = wf_tensor_stride(x, from);
    }
    *view = made;
    return WF_OK;
}

// Backwards, the ends lie from -1 to extent - 1.
static int64_t clamp_end(int64_t end, int64_t extent, bool backwards) {
    int64_t lowest = backwards ? -1 : 0, highest = lowest + extent;
    end += end < 0 ? extent : 0;
    return end < lowest ? lowest : end > highest ? highest : end;
}

wf_status wf_tensor_slice(wf_tensor *view, const wf_tensor *x, int axis, wf_range range) {
    wf_tensor made;
    if (begin_view(&made, view, x) || wrap_axis(x, &axis))
        return WF_INVALID;
    if (range.step == 0)
        return wf_error(WF_INVALID, "the slice of axis %d has a step of 0", axis);
    int64_t sign = range.step < 0 ? -1 : 1;
    int64_t start = clamp_end(range.start, x->shape[axis], sign < 0);
    int64_t distance = clamp_end(range.stop, x->shape[axis], sign < 0) - start;
    made.shape[axis] = distance * sign > 0 ? (distance - sign) / range.step + 1 : 0;
    // A stride that is never taken may be junk, and must not be multiplied.
    if (wf_tensor_count(&made) && made.data) {
        made.data = (char *)made.data + start * made.strides[axis] * (int64_t)wf_type_size(x->type);
        made.strides[axis] *= made.shape[axis] > 1 ? range.step : 1;
    }
    *view = made;
    return WF_OK;
}

wf_status wf_tensor_flip(wf_tensor *view, const wf_tensor *x, int axis) {
    return wf_tensor_slice(view, x, axis, (wf_range){-1, INT64_MIN, -1});
}

// Makes the tensor row-major. Where `may_infer`, the first -1 stands for what is left of its count.
static wf_status set_shape(wf_tensor *tensor, int rank, const int64_t *shape, bool may_infer) {
    if (rank && !shape)
        return wf_error(WF_INVALID, "the new shape is NULL");
    int64_t count = wf_tensor_count(tensor), *inferred = NULL;
    tensor->rank = rank;
    tensor->strided = false;
    for (int axis = 0; axis < rank && axis < WF_MAX_RANK; axis++) {
        tensor->shape[axis] = shape[axis];
        if (may_infer && !inferred && shape[axis] == -1)
            *(inferred = &tensor->shape[axis]) = 1;
    }
    if (check_geometry(tensor, "the new shape"))
        return WF_INVALID;
    if (!inferred)
        return WF_OK;
    int64_t others = wf_tensor_count(tensor);
    if (others == 0 || count % others)
        return wf_error(WF_INVALID,
                        "the new shape cannot cut %" PRId64 " elements into parts of %" PRId64,
                        count, others);
    *inferred = count / others;
    return WF_OK;
}

wf_status wf_tensor_broadcast(wf_tensor *view, const wf_tensor *x, int rank, const int64_t *shape) {
    wf_tensor made;
    if (begin_view(&made, view, x) || set_shape(&made, rank, shape, false))
        return WF_INVALID;
    if (rank < x->rank)
        return wf_error(WF_INVALID, "x has rank %d, so it cannot broadcast to rank %d", x->rank,
                        rank);
    made.strided = true;
    for (int to = 0, from = x->rank - rank; to < rank; to++, from++) {
        bool repeats = from < 0 || x->shape[from] == 1;
        if (!repeats && x->shape[from] != shape[to])
            return wf_error(WF_INVALID,
                            "x has extent %" PRId64
                            " on axis %d, which cannot broadcast to %" PRId64,
                            x->shape[from], from, shape[to]);
        made.strides[to] = repeats ? 0 : wf_tensor_stride(x, from);
    }
    *view = made;
    return WF_OK;
}

// Deals the axes of x to the new ones from the inside out. An axis that takes from two of them
// needs the outer to go on where the inner ends.
static bool find_strides(wf_tensor *made, const wf_tensor *x) {
    int64_t left = 1, stride = 1; // of the run of x that is being dealt
    for (int to = made->rank - 1, from = x->rank - 1; to >= 0; to--) {
        for (; left % made->shape[to]; left *= x->shape[from--]) {
            if (left == 1)
                stride = x->strides[from];
            else if (x->shape[from] > 1 && x->strides[from] != stride * left)
                return false;
        }
        made->strides[to] = stride;
        stride *= made->shape[to];
        left /= made->shape[to];
    }
    return true;
}

wf_status wf_tensor_reshape(wf_tensor *view, const wf_tensor *x, int rank, const int64_t *shape) {
    wf_tensor made;
    if (begin_view(&made, view, x) || set_shape(&made, rank, shape, true))
        return WF_INVALID;
    if (wf_tensor_count(&made) != wf_tensor_count(x))
        return wf_error(WF_INVALID, "x has %" PRId64 " elements, but the new shape has %" PRId64,
                        wf_tensor_count(x), wf_tensor_count(&made));
    made.strided = !wf_tensor_is_contiguous(x);
    if (made.strided && !find_strides(&made, x))
        return wf_error(WF_UNSUPPORTED, "the strides of x allow no view of the new shape; copy it "
                                        "first, with wf_op_contiguous");
    *view = made;
    return WF_OK;
}

wf_status wf_tensor_unmerge(wf_tensor *view, const wf_tensor *x, int axis, int count,
                            const int64_t *factors) {
    wf_tensor made;
    if (begin_view(&made, view, x) || wrap_axis(x, &axis))
        return WF_INVALID;
    wf_tensor parts = {.type = x->type, .rank = 1, .shape = {x->shape[axis]}};
    if (set_shape(&parts, count, factors, true))
        return WF_INVALID;
    if (wf_tensor_count(&parts) != x->shape[axis])
        return wf_error(WF_INVALID,
                        "x has extent %" PRId64 " on axis %d, but the factors make %" PRId64,
                        x->shape[axis], axis, wf_tensor_count(&parts));
    int64_t shape[2 * WF_MAX_RANK];
    int rank = x->rank - 1 + count;
    for (int to = 0; to < rank; to++)
        shape[to] = to < axis           ? x->shape[to]
                    : to < axis + count ? parts.shape[to - axis]
                                        : x->shape[to + 1 - count];
    return wf_tensor_reshape(view, x, rank, shape);
}
