// Prebuilt ops. Each writes to the caller's output and runs on the caller's stream without waiting.
// A negative axis counts from the last. If a call fails, its output is left alone. Tensors have any
// strides and may overlap; results have the same bits on every run. docs/ops.md has all the rules.
#ifndef WEFT_OPS_H
#define WEFT_OPS_H

#include <weft/layout.h>
#include <weft/runtime.h>

// Code of your own inside an op. `build` is called while the op's kernel is built, and kernels are
// cached by its address. `numbers` reach it as launch arguments, so changing them compiles nothing;
// they are f64 if the op's output is, and otherwise f32. Join unlike types with wf_cast.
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

// out[..., j, ...] = x[..., indices[j], ...]. As in np.take, j stands for all axes of `indices`.
WF_API wf_status wf_op_select(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                              const wf_tensor *indices);
// out[..., j, ...] = x[..., indices[..., j, ...], ...]. `indices` has the shape of `out`, which is
// no longer than x on the other axes.
WF_API wf_status wf_op_gather(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                              const wf_tensor *indices);
// out[b..., i..., ...] = x[b..., indices[b..., i..., 0], indices[b..., i..., 1], ..., ...], where b
// is `batch_axes` coordinates, as in ONNX's GatherND.
WF_API wf_status wf_op_gather_nd(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                 const wf_tensor *indices, int batch_axes);

typedef enum wf_update_kind {
    WF_UPDATE_REPLACE, // the last update wins
    WF_UPDATE_ADD,
    WF_UPDATE_MULTIPLY,
    WF_UPDATE_MINIMUM, // these two keep a NaN
    WF_UPDATE_MAXIMUM,
    WF_UPDATE_OR, // of bools, or of the bits of integers
} wf_update_kind;

// Indices sorted once, for many updates.
typedef struct wf_grouping wf_grouping;

// Groups indices into an axis of that extent. It is the wait after this call that
// reports a bad one. Both calls are in stream order, as wf_allocate and wf_free are.
WF_API wf_status wf_grouping_new(wf_stream *stream, const wf_tensor *indices, int64_t extent,
                                 wf_grouping **made);
WF_API void wf_grouping_free(wf_stream *stream, wf_grouping *grouping);

// How updates join what x holds. They are combined as f32, or f64 if x is, or as 64-bit integers,
// and the result is rounded once.
typedef struct wf_update {
    wf_update_kind kind;
    // If given, in place of the kind. It is called on two scalars, the earlier first, while the
    // op's kernel is built. It must be associative, but need not commute or have an identity.
    wf_combine combine;
    bool any_order;              // the bits may change from run to run, where that is faster
    const wf_grouping *grouping; // of these very indices, or NULL
    uint64_t reserved[4];
} wf_update;

// Updates x[..., indices[j], ...] with values[..., j, ...], which have any type, for each j in
// turn.
WF_API wf_status wf_op_select_assign(wf_stream *stream, const wf_tensor *x, int axis,
                                     const wf_tensor *indices, const wf_tensor *values,
                                     const wf_update *how);
// The same with WF_UPDATE_ADD.
WF_API wf_status wf_op_select_add(wf_stream *stream, const wf_tensor *x, int axis,
                                  const wf_tensor *indices, const wf_tensor *values);

// Updates x[..., indices[..., j, ...], ...] with values[..., j, ...], for each j in turn. `indices`
// has the shape of `values`, which is no longer than x on the other axes.
WF_API wf_status wf_op_scatter(wf_stream *stream, const wf_tensor *x, int axis,
                               const wf_tensor *indices, const wf_tensor *values,
                               const wf_update *how);
// Updates x[indices[i..., 0], indices[i..., 1], ..., ...] with values[i..., ...], for each tuple of
// indices in row-major order, as ONNX's ScatterND.
WF_API wf_status wf_op_scatter_nd(wf_stream *stream, const wf_tensor *x, const wf_tensor *indices,
                                  const wf_tensor *values, const wf_update *how);

// Softmax and the norms take floats, and `out` has the shape of x. They compute in f32, or in f64
// if x or `out` is. `out` may be x itself at no cost.

// exp(x) over its sum along the axis, and the logarithm of that.
WF_API wf_status wf_op_softmax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                               int axis);
WF_API wf_status wf_op_log_softmax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                   int axis);
// (x - mean) / sqrt(variance + epsilon) * weight + bias, over the axes from `axis` to the last.
// `weight` and `bias` have the shape of those axes, and either may be NULL.
WF_API wf_status wf_op_layer_norm(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                  int axis, const wf_tensor *weight, const wf_tensor *bias,
                                  double epsilon);
// The same for x / sqrt(mean(x * x) + epsilon) * weight + bias.
WF_API wf_status wf_op_rms_norm(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                int axis, const wf_tensor *weight, const wf_tensor *bias,
                                double epsilon);

// Reductions run over a list of axes, which `out` either drops or keeps with extent 1. Elements are
// combined as f32, or f64 if x or `out` is, or as 64-bit integers, and the result is cast to the
// type of `out`. The order is the same on every run.

// What a reduction computes. Its functions are called on scalars while the op's kernel is built,
// and kernels are cached by its address, so it must last. Weft splits the elements as it likes:
// `merge` must be associative and commutative, up to rounding.
typedef struct wf_reducer {
    const char *name;
    // The state of no elements: a scalar, or a struct of them. Elements will have the given type.
    wf_value (*start)(wf_kernel *k, wf_type type);
    // `position` is a WF_INDEX that counts through the reduced axes in row-major order, if the
    // reducer is `positional`. It rises from one step of a state to the next.
    wf_value (*step)(wf_value state, wf_value element, wf_value position);
    wf_combine merge;
    // The result from the state of all `count` elements, or a struct of two. NULL gives the state.
    wf_value (*finish)(wf_value state, wf_value count);
    unsigned flags;
} wf_reducer;

enum {
    WF_POSITIONAL = 1 << 0,
    WF_NEEDS_ELEMENTS = 1 << 1, // an empty axis is an error
    WF_IN_FLOATS = 1 << 2,      // integers are combined as f32, or f64 if `out` is
    WF_NEVER_ROUNDS = 1 << 3,   // it only compares, so integers need not be widened
};

typedef struct wf_reduction {
    const wf_reducer *reducer;
    wf_function before;      // if it has a `build`: applied to each element, once widened
    wf_function after;       // and to each result
    const wf_tensor *second; // for a reducer's second result; shaped as `out`
    uint64_t reserved[4];
} wf_reduction;

// out = after(the reduction of before(x) over the axes)
WF_API wf_status wf_op_reduce(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              const int *axes, int axis_count, const wf_reduction *how);

// The built-in reducer of that name, or NULL: "sum" for wf_op_sum, and so on for the ops below.
WF_API const wf_reducer *wf_reducer_named(const char *name);

// Over no elements these give 0, 1, NaN, false, true, 0 and -inf.
WF_API wf_status wf_op_sum(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);
WF_API wf_status wf_op_prod(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                            const int *axes, int axis_count);
WF_API wf_status wf_op_mean(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                            const int *axes, int axis_count);
WF_API wf_status wf_op_any(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);
WF_API wf_status wf_op_all(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);
WF_API wf_status wf_op_l2_norm(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                               const int *axes, int axis_count);
WF_API wf_status wf_op_logsumexp(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                 const int *axes, int axis_count);
// The squared distances from the mean, over the count less `correction`.
WF_API wf_status wf_op_variance(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                const int *axes, int axis_count, double correction);

// These need elements. A NaN beats every number, and the arg ops give the first of the best.
WF_API wf_status wf_op_min(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);
WF_API wf_status wf_op_max(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                           const int *axes, int axis_count);
WF_API wf_status wf_op_max_abs(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                               const int *axes, int axis_count);
WF_API wf_status wf_op_argmin(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              const int *axes, int axis_count);
WF_API wf_status wf_op_argmax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              const int *axes, int axis_count);
WF_API wf_status wf_op_min_with_index(wf_stream *stream, const wf_tensor *out,
                                      const wf_tensor *indices, const wf_tensor *x, const int *axes,
                                      int axis_count);
WF_API wf_status wf_op_max_with_index(wf_stream *stream, const wf_tensor *out,
                                      const wf_tensor *indices, const wf_tensor *x, const int *axes,
                                      int axis_count);

// Scans: each element of `out` is the reduction of x along the axis, up to and including its own
// place. `out` has the shape of x. Types are those of reductions, and a NaN stays to the end.

// Takes any reducer; of two results, `out` gets the first.
WF_API wf_status wf_op_scan(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                            const wf_reducer *reducer);
WF_API wf_status wf_op_cumsum(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              int axis);
WF_API wf_status wf_op_cumprod(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                               int axis);
WF_API wf_status wf_op_cummin(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              int axis);
WF_API wf_status wf_op_cummax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                              int axis);

// The k largest or smallest elements along the axis, best first, and their positions. Both outputs
// have the shape of x with k on the axis, and either may be NULL. A NaN is above every number, the
// two zeros are equal, and of equals the earlier comes first.
WF_API wf_status wf_op_top_k(wf_stream *stream, const wf_tensor *values, const wf_tensor *indices,
                             const wf_tensor *x, int axis, int64_t k, bool largest);

// Matrices

enum { WF_MAX_EPILOGUE_INPUTS = 3 };

typedef struct wf_matmul {
    // Makes each element of `out`, if set. It gets the sum of products, and then an element of each
    // of `inputs`, which broadcast to the shape of `out`.
    wf_function epilogue;
    const wf_tensor *inputs;
    int input_count;
    bool tf32; // lets a GPU round f32 factors to 11 significant bits, for its tensor cores
    uint64_t reserved[4];
} wf_matmul;

// out = a @ b as in NumPy: [..., m, k] by [..., k, n], where leading axes broadcast and a vector
// is one row or column. To transpose a factor, permute it. Both hold f16, bf16 or f32, summed in
// f32; i8, summed in i32; or f64. `out` has any type, and `how` may be NULL.
WF_API wf_status wf_op_matmul(wf_stream *stream, const wf_tensor *out, const wf_tensor *a,
                              const wf_tensor *b, const wf_matmul *how);

// Where the queries stand among the keys: at their end, or at their start.
typedef enum wf_causality { WF_NOT_CAUSAL, WF_CAUSAL, WF_CAUSAL_TOP_LEFT } wf_causality;

// A score is scale * (q . k), then capped, then biased, then masked. Zero leaves an option off.
typedef struct wf_attention {
    wf_causality causal; // a query sees no key after its own place
    int64_t window;      // it sees only keys fewer than this many places from its own
    double scale;        // 1 / sqrt(size) if 0
    double soft_cap;     // a score becomes soft_cap * tanh(score / soft_cap)
    // Both broadcast to [batch, heads, queries, keys]. The mask is true where a key is seen.
    const wf_tensor *bias, *mask;
    uint64_t reserved[4];
} wf_attention;

// out = softmax(scores) @ v, without storing the scores. A query that sees no key gives zeros.
//   q [batch, heads, queries, size]       k   [batch, key heads, keys, size]
//   v [batch, key heads, keys, value size]    out [batch, heads, queries, value size]
// Neighbouring heads share a key head, and a batch of 1 in k and v broadcasts. All four hold the
// same one of f16, bf16 and f32, and both sizes are at most 256. `how` may be NULL.
WF_API wf_status wf_op_attention(wf_stream *stream, const wf_tensor *out, const wf_tensor *q,
                                 const wf_tensor *k, const wf_tensor *v, const wf_attention *how);

#endif
