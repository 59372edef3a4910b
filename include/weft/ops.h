// Prebuilt ops. Each writes to the caller's output and runs on the caller's stream without waiting.
// A negative axis counts from the last. If a call fails, its output is left alone. Tensors have any
// strides and may overlap; results have the same bits on every run. docs/ops.md has all the rules.
#ifndef WEFT_OPS_H
#define WEFT_OPS_H

#include <weft/runtime.h>

// Indices have any integer type, and a negative one counts from the end. One that is still out of
// range reads 0 and writes nothing, and the stream's next wait fails.

// out[..., j, ...] = x[..., indices[j], ...], for a vector of indices.
WF_API wf_status wf_op_select(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                              const wf_tensor *indices);

// x[..., indices[j], ...] += values[..., j, ...]. Halves accumulate in f32 and round once.
WF_API wf_status wf_op_select_add(wf_stream *stream, const wf_tensor *x, int axis,
                                  const wf_tensor *indices, const wf_tensor *values);

// WF_AXES(0, 2) is a list of axes and its length.
#define WF_AXES(...) WF_ARRAY_(int, __VA_ARGS__), WF_COUNT_(__VA_ARGS__)

// Sums x over the axes, which `out` either drops or keeps with extent 1. The sum is carried in f32,
// f64 or a 64-bit integer, and then cast to the type of `out`.
WF_API wf_status wf_op_sum(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);

#endif
