// What transformer.c and graph.c share: a stream, tensors of repeatable noise, and checks.
#ifndef MODEL_H
#define MODEL_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { MAX_TENSORS = 32, MAX_SHOWN = 16 };

static wf_stream *stream;
static wf_tensor tensors[MAX_TENSORS];
static int tensor_count;

static inline void check(wf_status status) {
    if (status != WF_OK) {
        fprintf(stderr, "%s\n", wf_last_error());
        exit(1);
    }
}

static inline void start(const char *device) {
    stream = wf_stream_new(wf_device_get(device));
    if (!stream)
        check(wf_last_status());
}

// A tensor that lasts until `finish`.
static inline wf_tensor empty(wf_type type, int rank, const int64_t *shape) {
    if (tensor_count == MAX_TENSORS)
        check(wf_error(WF_OUT_OF_MEMORY, "more than %d tensors", MAX_TENSORS));
    check(wf_tensor_new(stream, type, rank, shape, &tensors[tensor_count]));
    return tensors[tensor_count++];
}

// Numbers from `low` up to `high`, cast to the type. tests/tools/torch_models.py draws the same.
static inline wf_tensor noise(wf_type type, double low, double high, int rank,
                              const int64_t *shape) {
    static uint32_t state = 1;
    wf_tensor tensor = empty(type, rank, shape);
    size_t count = (size_t)wf_tensor_count(&tensor), size = wf_type_size(type);
    char *host = malloc(count * size);
    if (!host) {
        perror("noise");
        exit(1);
    }
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        double number = low + (high - low) * (state / 0x1p32);
        wf_convert(host + i * size, type, &number, WF_F64, 1);
    }
    check(wf_tensor_write(stream, &tensor, host));
    free(host);
    return tensor;
}

// Prints a few numbers of any type and strides, and stops unless they are close to PyTorch's.
static inline void show(const char *label, const wf_tensor *x, const double *from_pytorch) {
    double numbers[MAX_SHOWN];
    int64_t count = wf_tensor_count(x);
    if (count > MAX_SHOWN)
        check(wf_error(WF_INVALID, "%s: more than %d numbers", label, MAX_SHOWN));
    wf_tensor doubles = empty(WF_F64, x->rank, x->shape);
    check(wf_op_copy(stream, &doubles, x));
    check(wf_tensor_read(stream, &doubles, numbers));
    printf("%s:", label);
    for (int i = 0; i < count; i++)
        printf(" %.5g", numbers[i]);
    printf("\n");
    for (int i = 0; i < count; i++)
        if (!(fabs(numbers[i] - from_pytorch[i]) < 1e-3))
            check(wf_error(WF_INVALID, "%s: number %d should be %g", label, i, from_pytorch[i]));
}

static inline void finish(void) {
    while (tensor_count > 0)
        wf_tensor_free(stream, &tensors[--tensor_count]);
    wf_stream_free(stream);
}

#endif
