// Tensors of any type, made from doubles and compared with them, for the suites of the ops.
#ifndef TESTS_SAMPLES_H
#define TESTS_SAMPLES_H

#include "harness.h"

#define NUMBERS(...) ((const double[]){__VA_ARGS__})
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

// Row-major, with each number cast to the type.
wf_tensor tensor_of(wf_type type, int rank, const int64_t *shape, const double *numbers);
// Small whole numbers. Their sums are exact in f32 in any order, so an op that accumulates in f32
// and rounds once must match its reference to the bit.
wf_tensor whole_tensor(wf_type type, int rank, const int64_t *shape);
// Numbers in [-1, 1), whose sums depend on their order.
wf_tensor real_tensor(wf_type type, int rank, const int64_t *shape);
// The same memory from element `first` on, with another shape; row-major if `strides` is NULL.
wf_tensor view_of(const wf_tensor *base, int64_t first, int rank, const int64_t *shape,
                  const int64_t *strides);

// The elements in row-major order, whatever the strides.
double *numbers_of(const wf_tensor *tensor);
// Each element is within `tolerance` of its expected number, cast to the tensor's type.
#define assert_numbers(tensor, expected, tolerance) \
    assert_numbers_at(tensor, expected, tolerance, __FILE__, __LINE__)
void assert_numbers_at(const wf_tensor *tensor, const double *expected, double tolerance,
                       const char *file, int line);

// Whether a case is more than the device under test can do in a moment.
bool too_big(int rank, const int64_t *shape);

// How often to repeat an op whose bits must not change: 100 times with WEFT_TEST_FULL.
int repeat_count(void);

// The first and last kernel that a rehearsal has launched.
typedef struct kernel_names {
    const char *first, *last;
} kernel_names;

// A stream that rehearses for an H100.
wf_stream *rehearse(kernel_names *names);
// A row-major tensor for a rehearsal, far from those of other numbers.
wf_tensor unbacked_tensor(int number, wf_type type, int rank, const int64_t *shape);

#endif
