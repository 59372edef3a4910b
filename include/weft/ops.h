// Prebuilt ops. Each writes to the caller's output and runs on the caller's stream without waiting.
// A negative axis counts from the last. If a call fails, its output is left alone. Tensors have any
// strides and may overlap; results have the same bits on every run. docs/ops.md has all the rules.
#ifndef WEFT_OPS_H
#define WEFT_OPS_H

#include <weft/layout.h>
#include <weft/runtime.h>

// Code of your own inside an op. `build` is called while the op's kernel is built, and kernels are
// cached by its address. `numbers` reach it as launch arguments, so changing them compiles nothing;
// they are f64 if the op's output is, and otherwise f32.
enum { WF_MAX_NUMBERS = 4, WF_MAX_INPUTS = 8 };

typedef struct wf_function {
    wf_value (*build)(const wf_value *elements, const wf_value *numbers);
    double numbers[WF_MAX_NUMBERS];
} wf_function;

// Moving and mapping. Inputs broadcast to the output's shape as in NumPy, and results are cast to
// its type.

// out = x
WF_API wf_status wf_op_copy(wf_stream *stream, const wf_tensor *out, const wf_tensor *x);
// out = value. A long double holds every 64-bit integer.
WF_API wf_status wf_op_fill(wf_stream *stream, const wf_tensor *out, long double value);
// out = function(inputs[0], inputs[1], ...), each a scalar of its tensor's type.
WF_API wf_status wf_op_map(wf_stream *stream, const wf_tensor *out, const wf_tensor *inputs,
                           int count, wf_function function);

typedef enum wf_pad_mode {
    WF_PAD_CONSTANT, // v v | a b c | v v
    WF_PAD_EDGE,     // a a | a b c | c c
    WF_PAD_REFLECT,  // c b | a b c | b a
    WF_PAD_WRAP,     // b c | a b c | a b
} wf_pad_mode;

// Puts x in `out` after before[axis] elements on each axis, and fills the rest, however wide.
WF_API wf_status wf_op_pad(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int64_t *before, wf_pad_mode mode, long double value);

// Allocates a row-major copy of x, for wf_tensor_free.
WF_API wf_status wf_op_contiguous(wf_stream *stream, wf_tensor *made, const wf_tensor *x);
// x[ranges[0], ranges[1], ...] = values, with a range for each of the first `count` axes.
WF_API wf_status wf_op_assign(wf_stream *stream, const wf_tensor *x, const wf_range *ranges,
                              int count, const wf_tensor *values);
// Lays any number of inputs end to end along the axis. Their other extents are those of `out`.
WF_API wf_status wf_op_concatenate(wf_stream *stream, const wf_tensor *out, const wf_tensor *inputs,
                                   int count, int axis);

// out[layout(i, j, ...)] = x[i, j, ...], for a vector `out` and a mode for each axis of x. Where a
// mode is longer than its axis, `value` stands for x. Offsets that the layout skips are left alone.
WF_API wf_status wf_op_pack(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                            wf_layout layout, long double value);
// out[i, j, ...] = x[layout(i, j, ...)], for a vector x.
WF_API wf_status wf_op_unpack(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              wf_layout layout);

// Indices have any integer type, and a negative one counts from the end. One that is still out of
// range reads 0 and writes nothing, and the stream's next wait fails.

// out[..., j, ...] = x[..., indices[j], ...], for a vector of indices.
WF_API wf_status wf_op_select(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                              const wf_tensor *indices);

// x[..., indices[j], ...] += values[..., j, ...]. Halves accumulate in f32 and round once.
WF_API wf_status wf_op_select_add(wf_stream *stream, const wf_tensor *x, int axis,
                                  const wf_tensor *indices, const wf_tensor *values);

// Sums x over the axes, which `out` either drops or keeps with extent 1. The sum is carried in f32,
// f64 or a 64-bit integer, and then cast to the type of `out`.
WF_API wf_status wf_op_sum(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);

#endif
