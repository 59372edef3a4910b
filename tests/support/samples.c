#include "samples.h"

#include <math.h>
#include <stdlib.h>

static size_t count_of(int rank, const int64_t *shape) {
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= (size_t)shape[axis];
    return count;
}

static void *converted(wf_type to, const void *from, wf_type type, size_t count) {
    void *result = host_memory(count * wf_type_size(to));
    wf_convert(result, to, from, type, count);
    return result;
}

wf_tensor tensor_of(wf_type type, int rank, const int64_t *shape, const double *numbers) {
    return device_tensor(type, rank, shape,
                         converted(type, numbers, WF_F64, count_of(rank, shape)));
}

static double random_whole(void) {
    return (double)random_below(9) - 3;
}

static wf_tensor drawn_tensor(wf_type type, int rank, const int64_t *shape, double (*draw)(void)) {
    size_t count = count_of(rank, shape);
    double *numbers = host_memory(count * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = draw();
    return tensor_of(type, rank, shape, numbers);
}

wf_tensor whole_tensor(wf_type type, int rank, const int64_t *shape) {
    return drawn_tensor(type, rank, shape, random_whole);
}

wf_tensor real_tensor(wf_type type, int rank, const int64_t *shape) {
    return drawn_tensor(type, rank, shape, random_real);
}

wf_tensor view_of(const wf_tensor *base, int64_t first, int rank, const int64_t *shape,
                  const int64_t *strides) {
    wf_tensor view = {.type = base->type, .rank = rank, .strided = strides != NULL};
    view.data = (char *)base->data + (size_t)first * wf_type_size(base->type);
    for (int axis = 0; axis < rank; axis++) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = strides ? strides[axis] : 0;
    }
    return view;
}

static int64_t offset_of(const wf_tensor *tensor, int64_t position) {
    int64_t offset = 0, step = wf_tensor_count(tensor);
    for (int axis = 0; axis < tensor->rank; axis++) {
        step /= tensor->shape[axis];
        offset += position / step % tensor->shape[axis] * tensor->strides[axis];
    }
    return offset;
}

double *numbers_of(const wf_tensor *tensor) {
    int64_t count = wf_tensor_count(tensor), low = 0, high = 0;
    if (!tensor->strided || count == 0)
        return converted(WF_F64, read_back(tensor), tensor->type, (size_t)count);
    for (int axis = 0; axis < tensor->rank; axis++)
        *(tensor->strides[axis] < 0 ? &low : &high) +=
            tensor->strides[axis] * (tensor->shape[axis] - 1);
    wf_tensor span = {.type = tensor->type, .rank = 1, .shape = {high - low + 1}};
    span.data = (char *)tensor->data + low * (int64_t)wf_type_size(tensor->type);
    const double *all = numbers_of(&span);
    double *numbers = host_memory((size_t)count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = all[offset_of(tensor, i) - low];
    return numbers;
}

void assert_numbers_at(const wf_tensor *tensor, const double *expected, double tolerance,
                       const char *file, int line) {
    size_t count = (size_t)wf_tensor_count(tensor);
    const double *got = numbers_of(tensor);
    const double *wanted =
        converted(WF_F64, converted(tensor->type, expected, WF_F64, count), tensor->type, count);
    size_t i = 0;
    while (i < count && (got[i] == wanted[i] || (isnan(got[i]) && isnan(wanted[i])) ||
                         fabs(got[i] - wanted[i]) <= tolerance))
        i++;
    ck_assert_msg(i == count, "%s:%d: element %zu of %zu is %.9g, not %.9g", file, line, i, count,
                  got[i], wanted[i]);
}

bool too_big(int rank, const int64_t *shape) {
    return on_interpreter() && count_of(rank, shape) > 150000;
}

int repeat_count(void) {
    return on_interpreter() ? 1 : getenv("WEFT_TEST_FULL") ? 100 : 3;
}

static wf_status note_kernel(const wf_instance *instance, void *context) {
    kernel_names *names = context;
    names->last = wf_kernel_name(instance->kernel);
    names->first = names->first ? names->first : names->last;
    return WF_OK;
}

wf_stream *rehearse(kernel_names *names) {
    *names = (kernel_names){0};
    return wf_stream_rehearsal(wf_device_get("sm_90"), note_kernel, names);
}

wf_tensor unbacked_tensor(int number, wf_type type, int rank, const int64_t *shape) {
    uintptr_t address = (uintptr_t)(number + 1) << 40;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    wf_tensor nowhere = {.data = (void *)address, .type = type};
    return view_of(&nowhere, 0, rank, shape, NULL);
}
