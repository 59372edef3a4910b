// The builder: each call adds to a kernel, in the order that the kernel will run.
//
//     wf_kernel *k = wf_kernel_new("scale");
//     wf_value x = wf_buffer(k, "x", WF_F32, WF_READ_WRITE);
//     wf_value i = wf_global_id(k);
//     wf_store(x, i, wf_mul(wf_load(x, i), 2));
//
// The first mistake sticks to the kernel with its file and line, and later calls do nothing, so
// check once: ask wf_kernel_error, or just launch. One thread builds a kernel at a time.
//
// Each function here has a macro of the same name (macros.h) that records the place and lets a C
// number stand for a wf_value. The number takes the type of the operand beside it, and arithmetic
// on bare numbers alone gives another.
#ifndef WEFT_KERNEL_H
#define WEFT_KERNEL_H

#include <weft/base.h>

typedef struct wf_kernel wf_kernel;

// A value that a kernel computes, a buffer, or a number not yet typed. The fields are private.
typedef struct wf_value {
    wf_kernel *kernel;
    uint64_t bits;
    uint32_t id;
} wf_value;

// Kernels

// An empty kernel; NULL only when memory is out. Any text can be a name.
WF_API wf_kernel *wf_kernel_new(const char *name);
// Reads the text form (docs/ir.md); `path` only labels messages. NULL if the text is malformed.
WF_API wf_kernel *wf_kernel_parse(const char *text, size_t size, const char *path);
// Safe while launches of it are running: it waits for them. NULL is ignored.
WF_API void wf_kernel_free(wf_kernel *k);
// Ends the building, as the first launch also does. Returns the first mistake, or NULL.
WF_API const char *wf_kernel_error(wf_kernel *k);
// The name that the kernel was given.
WF_API const char *wf_kernel_name(const wf_kernel *k);
// The kernel that a value belongs to; NULL for a bare number.
WF_API wf_kernel *wf_kernel_of(wf_value value);
// Fails the kernel with your own message, for helpers that check their arguments.
WF_API __attribute__((format(printf, 2, 3))) void wf_kernel_reject(wf_kernel *k, const char *format,
                                                                   ...);

// Threads in a block; 256 x 1 x 1 unless set.
WF_API void wf_kernel_set_block(wf_kernel *k, int x, int y, int z);
// On unless set. Without checks, a bad index or an overflow of WF_INDEX is undefined.
WF_API void wf_kernel_set_checked(wf_kernel *k, bool checked);
// Neighbouring work items that one thread does as a vector: 1, 2, 4, 8 or 16. Unless set, or at
// 0, Weft chooses.
WF_API void wf_kernel_set_vector_width(wf_kernel *k, int lanes);
// Asks a GPU's compiler to save registers until this many blocks fit on one core.
WF_API void wf_kernel_set_blocks_per_core(wf_kernel *k, int blocks);
// Puts each builder call's file and line in the code object, for profilers and sanitizers.
WF_API void wf_kernel_set_line_info(wf_kernel *k, bool wanted);
// From sm_90 on, lets the kernel start while the launch before it is ending. It first waits for
// that launch's writes, so no result changes, but the gap is a microsecond or so shorter. The
// assembler then moves none of its loads past a store, so write them first.
WF_API void wf_kernel_set_early_start(wf_kernel *k, bool wanted);

// Parameters, in the order of a launch's arguments. Their names are C identifiers. Declare each in
// a statement of its own: C does not say which argument of a call it evaluates first.

typedef enum wf_access { WF_READ = 1, WF_WRITE = 2, WF_READ_WRITE = 3 } wf_access;

// A number given at launch.
WF_API wf_value wf_scalar(wf_kernel *k, const char *name, wf_type type);
// An array in device memory, of scalars or vectors.
WF_API wf_value wf_buffer(wf_kernel *k, const char *name, wf_type element, wf_access access);
// A buffer that also brings the shape and strides of the tensor passed for it.
WF_API wf_value wf_strided_buffer(wf_kernel *k, const char *name, wf_type element, int rank,
                                  wf_access access);
// Shared memory whose length in elements is given at launch.
WF_API wf_value wf_dynamic_shared(wf_kernel *k, const char *name, wf_type element);

typedef enum wf_parameter_kind {
    WF_SCALAR_PARAMETER,
    WF_BUFFER_PARAMETER,
    WF_SHARED_PARAMETER,
} wf_parameter_kind;

typedef struct wf_parameter {
    const char *name;
    wf_parameter_kind kind;
    wf_type type;
    wf_access access; // of a buffer
    int rank;         // of a strided buffer, else 0
} wf_parameter;

// How many parameters the kernel has, and what one of them is.
WF_API int wf_parameter_count(const wf_kernel *k);
WF_API wf_parameter wf_parameter_at(const wf_kernel *k, int position);

// Where a thread is. All are WF_INDEX; the plain forms mean axis 0.
//
// A launch runs one work item for each global id below its size. If the kernel knows about blocks
// (thread, lane or block ids, shared memory, barriers, warp ops), the size is first rounded up to
// whole blocks.

WF_API wf_value wf_global_id(wf_kernel *k);
WF_API wf_value wf_global_size(wf_kernel *k);
WF_API wf_value wf_thread_id(wf_kernel *k); // within its block
WF_API wf_value wf_block_size(wf_kernel *k);
WF_API wf_value wf_block_id(wf_kernel *k);
WF_API wf_value wf_block_count(wf_kernel *k);
WF_API wf_value wf_global_id_on(wf_kernel *k, int axis);
WF_API wf_value wf_global_size_on(wf_kernel *k, int axis);
WF_API wf_value wf_thread_id_on(wf_kernel *k, int axis);
WF_API wf_value wf_block_size_on(wf_kernel *k, int axis);
WF_API wf_value wf_block_id_on(wf_kernel *k, int axis);
WF_API wf_value wf_block_count_on(wf_kernel *k, int axis);
WF_API wf_value wf_thread_rank(wf_kernel *k); // in its block over all axes, axis 0 fastest
WF_API wf_value wf_warp_size(wf_kernel *k);   // 32 or 64, by the target
WF_API wf_value wf_warp_id(wf_kernel *k);     // thread rank / warp size
WF_API wf_value wf_lane_id(wf_kernel *k);     // thread rank % warp size

// Constants

// Bare numbers, for callers without the macros.
WF_API wf_value wf_int(int64_t number);
WF_API wf_value wf_uint(uint64_t number);
WF_API wf_value wf_float(double number);
// A number in every lane of a type. Floats round. It is a mistake if an integer type cannot hold
// the number, or if it would round to infinity.
WF_API wf_value wf_constant(wf_kernel *k, wf_type type, wf_value number);
// 0, or false, in every lane.
WF_API wf_value wf_zero(wf_kernel *k, wf_type type);
// The ends of a type's order: the infinities, where it has them.
WF_API wf_value wf_lowest(wf_kernel *k, wf_type type);
WF_API wf_value wf_highest(wf_kernel *k, wf_type type);
// The type of a value, or of a buffer's elements.
WF_API wf_type wf_type_of(wf_value value);

// Arithmetic, lane by lane. Operands have one type, except that a scalar spreads over a vector.
// Integers wrap. Floats round to nearest even, keep subnormals, and fuse only in wf_fma.

WF_API wf_value wf_add(wf_value a, wf_value b);
WF_API wf_value wf_sub(wf_value a, wf_value b);
WF_API wf_value wf_mul(wf_value a, wf_value b);
// Integers round toward zero, x / 0 is 0, and lowest / -1 is lowest. Dividing by a scalar
// parameter, a length or an extent costs a multiply and a shift, prepared at launch.
WF_API wf_value wf_div(wf_value a, wf_value b);
// a - b * (a / b), with the sign of a: C's % and fmod. An integer x % 0 is x.
WF_API wf_value wf_rem(wf_value a, wf_value b);
// The remainder with the sign of b, as in Python.
WF_API wf_value wf_mod(wf_value a, wf_value b);
// Returns a / b and leaves a % b in `remainder`.
WF_API wf_value wf_divmod(wf_value a, wf_value b, wf_value *remainder);
WF_API wf_value wf_is_multiple_of(wf_value a, wf_value b); // a % b == 0
WF_API wf_value wf_neg(wf_value a);
WF_API wf_value wf_abs(wf_value a);
// NaN if either is NaN; -0.0 is below 0.0.
WF_API wf_value wf_min(wf_value a, wf_value b);
WF_API wf_value wf_max(wf_value a, wf_value b);
WF_API wf_value wf_clamp(wf_value a, wf_value low, wf_value high); // min(max(a, low), high)

// Integers only.
WF_API wf_value wf_mul_high(wf_value a, wf_value b); // the upper half of the full product
WF_API wf_value wf_add_saturating(wf_value a, wf_value b);
WF_API wf_value wf_sub_saturating(wf_value a, wf_value b);
// A negative or over-wide count shifts every bit out. Signed types shift their sign in.
WF_API wf_value wf_shl(wf_value a, wf_value count);
WF_API wf_value wf_shr(wf_value a, wf_value count);
WF_API wf_value wf_popcount(wf_value a);
WF_API wf_value wf_leading_zeros(wf_value a);  // of 0: the type's width
WF_API wf_value wf_trailing_zeros(wf_value a); // of 0: the type's width
WF_API wf_value wf_reverse_bits(wf_value a);

// Integers and bools. Both operands are always computed.
WF_API wf_value wf_and(wf_value a, wf_value b);
WF_API wf_value wf_or(wf_value a, wf_value b);
WF_API wf_value wf_xor(wf_value a, wf_value b);
WF_API wf_value wf_not(wf_value a);

// Comparisons give a bool for each lane. With a NaN, only wf_ne is true.
WF_API wf_value wf_eq(wf_value a, wf_value b);
WF_API wf_value wf_ne(wf_value a, wf_value b);
WF_API wf_value wf_lt(wf_value a, wf_value b);
WF_API wf_value wf_le(wf_value a, wf_value b);
WF_API wf_value wf_gt(wf_value a, wf_value b);
WF_API wf_value wf_ge(wf_value a, wf_value b);
// condition ? a : b, for structs too. Two bare numbers become WF_INDEX or WF_F32.
WF_API wf_value wf_select(wf_value condition, wf_value a, wf_value b);

// Converts each lane to the scalar type of `type`. Floats round to nearest even; float to integer
// truncates and saturates, with 0 for NaN; integers wrap; the 8-bit floats saturate.
WF_API wf_value wf_cast(wf_value a, wf_type type);
// The same bits as another type of the same size; lane 0 is lowest.
WF_API wf_value wf_bitcast(wf_value a, wf_type type);

// Floats only, as in <math.h>; docs/math.md has the error bounds. f16 and bf16 compute in f32.
WF_API wf_value wf_fma(wf_value a, wf_value b, wf_value c);
WF_API wf_value wf_sqrt(wf_value a);
WF_API wf_value wf_rsqrt(wf_value a); // 1 / sqrt
WF_API wf_value wf_exp(wf_value a);
WF_API wf_value wf_exp2(wf_value a);
WF_API wf_value wf_expm1(wf_value a);
WF_API wf_value wf_log(wf_value a);
WF_API wf_value wf_log2(wf_value a);
WF_API wf_value wf_log1p(wf_value a);
WF_API wf_value wf_pow(wf_value a, wf_value b);
WF_API wf_value wf_hypot(wf_value a, wf_value b);
WF_API wf_value wf_rhypot(wf_value a, wf_value b); // 1 / hypot
WF_API wf_value wf_erf(wf_value a);
WF_API wf_value wf_sin(wf_value a);
WF_API wf_value wf_cos(wf_value a);
WF_API wf_value wf_tan(wf_value a);
WF_API wf_value wf_asin(wf_value a);
WF_API wf_value wf_acos(wf_value a);
WF_API wf_value wf_atan(wf_value a);
WF_API wf_value wf_atan2(wf_value y, wf_value x);
WF_API wf_value wf_sinh(wf_value a);
WF_API wf_value wf_cosh(wf_value a);
WF_API wf_value wf_tanh(wf_value a);
WF_API wf_value wf_asinh(wf_value a);
WF_API wf_value wf_acosh(wf_value a);
WF_API wf_value wf_atanh(wf_value a);
WF_API wf_value wf_floor(wf_value a);
WF_API wf_value wf_ceil(wf_value a);
WF_API wf_value wf_trunc(wf_value a);
WF_API wf_value wf_round(wf_value a); // halves away from zero
WF_API wf_value wf_rint(wf_value a);  // halves to even
WF_API wf_value wf_copysign(wf_value magnitude, wf_value sign);
WF_API wf_value wf_is_nan(wf_value a);
WF_API wf_value wf_is_inf(wf_value a);
// Lets the op that made `result` use the hardware's approximation: wf_fast(wf_exp(x)). GPUs have
// them in f32 for div, sqrt, rsqrt, exp, exp2, log, log2, sin, cos and tanh; the rest stay exact.
WF_API wf_value wf_fast(wf_value result);

// Vectors and structs

// Joins two values of one type into a third. wf_add, wf_max and the like are such functions.
typedef wf_value (*wf_combine)(wf_value a, wf_value b);
#define WF_SUM (wf_add)
#define WF_PRODUCT (wf_mul)
#define WF_MIN (wf_min)
#define WF_MAX (wf_max)

// A vector with `scalar` in every lane, or with one lane from each of `scalars`.
WF_API wf_value wf_broadcast(wf_value scalar, int lanes);
WF_API wf_value wf_construct(const wf_value *scalars, int lanes);
// Up to 16 values of any types, as one. Variables, wf_select and the warp and block ops take it,
// and a struct of buffers loads and stores a struct of values.
WF_API wf_value wf_struct(const wf_value *fields, int count);
// 0 for what is no struct.
WF_API int wf_field_count(wf_value value);
// A vector's lane or a struct's field. A lane may be chosen at run time, and is then 0 if there is
// no such lane.
WF_API wf_value wf_extract(wf_value whole, wf_value position);
// A copy of `whole` with that lane or field replaced.
WF_API wf_value wf_insert(wf_value whole, wf_value position, wf_value part);
// The vector of the given lanes of `vector`.
WF_API wf_value wf_swizzle(wf_value vector, const int *lanes, int count);
// Combines a vector's lanes as a balanced tree of neighbours.
WF_API wf_value wf_reduce_lanes(wf_combine combine, wf_value vector);
// Whether any, or every, lane of a vector of bools is true.
WF_API wf_value wf_any(wf_value bools);
WF_API wf_value wf_all(wf_value bools);
// The sum of the lanes' products, by fused multiply-adds. f16 and bf16 accumulate in f32 and round
// once.
WF_API wf_value wf_dot(wf_value a, wf_value b);

// Memory. An index has any integer type and counts elements. In a checked kernel a bad load gives
// 0, a bad store or atomic does nothing, and the stream's next wait fails.

// An array that the threads of a block share. It starts unset.
WF_API wf_value wf_shared(wf_kernel *k, const char *name, wf_type element, int64_t length);
// The same for elements like `example`. For a struct, that is a struct of arrays.
WF_API wf_value wf_shared_like(wf_value example, const char *name, int64_t length);
// An array of one thread's own, zeroed here. With constant indices it lives in registers.
WF_API wf_value wf_private(wf_kernel *k, const char *name, wf_type element, int64_t length);
// The same bytes of a buffer or shared memory as elements of another type; a part of an element
// at the end is left out. Loading f32x4 from a 16-byte aligned buffer is one instruction.
WF_API wf_value wf_reinterpret(wf_value buffer, wf_type element);
// The number of elements.
WF_API wf_value wf_len(wf_value buffer);
// buffer[index], read or written.
WF_API wf_value wf_load(wf_value buffer, wf_value index);
WF_API void wf_store(wf_value buffer, wf_value index, wf_value value);

// A strided buffer's shape and strides, in elements.
WF_API wf_value wf_extent(wf_value buffer, int axis);
WF_API wf_value wf_stride(wf_value buffer, int axis);
// The index of the element at one WF_INDEX coordinate for each axis.
WF_API wf_value wf_offset(wf_value buffer, const wf_value *coordinates, int rank);

enum {
    WF_UNCHECKED = 1 << 0, // no bounds check
    WF_STREAMING = 1 << 1, // used once: first out of the cache
    WF_BYPASS_L1 = 1 << 2, // cached only where all cores see it
    // Atomics and fences are relaxed unless told otherwise...
    WF_ACQUIRE = 1 << 3,
    WF_RELEASE = 1 << 4,
    WF_SEQUENTIAL = 1 << 5,
    // ...and their scope is the device.
    WF_BLOCK_SCOPE = 1 << 6,
    WF_SYSTEM_SCOPE = 1 << 7,
};

// The same buffer, with flags for every access through it: wf_load(wf_with(x, WF_STREAMING), i).
// Each access takes the flags that have a meaning for it.
WF_API wf_value wf_with(wf_value buffer, unsigned flags);

// Atomics on buffers and shared memory return what was there before. wf_atomic_add also takes
// vectors, and is atomic lane by lane. In a GPU's global memory an f32 add may flush subnormals.
WF_API wf_value wf_atomic_load(wf_value buffer, wf_value index);
WF_API void wf_atomic_store(wf_value buffer, wf_value index, wf_value value);
WF_API wf_value wf_atomic_exchange(wf_value buffer, wf_value index, wf_value value);
// Stores `value` if the element has the very bits of `expected`.
WF_API wf_value wf_atomic_compare_swap(wf_value buffer, wf_value index, wf_value expected,
                                       wf_value value);
WF_API wf_value wf_atomic_add(wf_value buffer, wf_value index, wf_value value);
WF_API wf_value wf_atomic_min(wf_value buffer, wf_value index, wf_value value);
WF_API wf_value wf_atomic_max(wf_value buffer, wf_value index, wf_value value);
WF_API wf_value wf_atomic_and(wf_value buffer, wf_value index, wf_value value);
WF_API wf_value wf_atomic_or(wf_value buffer, wf_value index, wf_value value);
WF_API wf_value wf_atomic_xor(wf_value buffer, wf_value index, wf_value value);
// Orders this thread's accesses. With no order among the flags it both acquires and releases.
WF_API void wf_fence(wf_kernel *k, unsigned flags);

// Variables: how a value leaves a block or reaches the next turn of a loop.

typedef struct wf_var {
    wf_value cell;
} wf_var;

// A variable of a given type, or of the type of its first value.
WF_API wf_var wf_var_new(wf_kernel *k, wf_type type, wf_value first);
WF_API wf_var wf_var_of(wf_value first);
// What it holds at this point of the kernel, and a change of that.
WF_API wf_value wf_get(wf_var variable);
WF_API void wf_set(wf_var variable, wf_value value);

// Control flow. C programs use these macros, whose bodies run once, to build the block:
//
//     WF_IF(k, condition) ... else ...
//     WF_FOR(k, i, start, end, step) ...     i = start, start + step, ... while below end
//     WF_WHILE(k, condition) ...
//
// A loop's step is positive, and its index never wraps. Bare numbers alone make it a WF_INDEX.

// Each of these opens a block and returns its handle, which for wf_for is the index.
WF_API wf_value wf_if(wf_kernel *k, wf_value condition);
WF_API wf_value wf_for(wf_kernel *k, wf_value start, wf_value end, wf_value step);
WF_API wf_value wf_while(wf_kernel *k); // then compute the condition and call wf_do
WF_API void wf_else(wf_value block);
WF_API void wf_do(wf_value block, wf_value condition);
WF_API void wf_end(wf_value block);

// Leave the innermost loop, go on to its next turn, or end this thread.
WF_API void wf_break(wf_kernel *k);
WF_API void wf_continue(wf_kernel *k);
WF_API void wf_return(wf_kernel *k);

// Mark the next WF_FOR. Neither changes a result. A factor of 0 unrolls a loop with constant
// bounds fully; 0 lanes lets Weft choose.
WF_API void wf_unroll(wf_kernel *k, int factor);
WF_API void wf_vectorize(wf_kernel *k, int lanes);

// Warps: every thread of a warp must make these calls together.

// Orders the warp's accesses to memory, as wf_barrier does a block's.
WF_API void wf_warp_barrier(wf_kernel *k);
// The `value` of another lane, counted modulo the warp size.
WF_API wf_value wf_shuffle(wf_value value, wf_value lane);
// That of the lane whose number is this one's xor `mask`.
WF_API wf_value wf_shuffle_xor(wf_value value, wf_value mask);
// From `distance` lanes below or above; a lane with none there keeps its own.
WF_API wf_value wf_shuffle_up(wf_value value, wf_value distance);
WF_API wf_value wf_shuffle_down(wf_value value, wf_value distance);
// Lane 0's value.
WF_API wf_value wf_warp_broadcast(wf_value value);
// A u64 with a bit for each lane whose condition is true, or whose value has this lane's bits.
WF_API wf_value wf_ballot(wf_value condition);
WF_API wf_value wf_match(wf_value value);
// Whether the condition is true in some lane, or in every lane.
WF_API wf_value wf_warp_any(wf_value condition);
WF_API wf_value wf_warp_all(wf_value condition);
// Every lane gets the combination of all. `combine` is associative, and sees lower lanes as `a`.
WF_API wf_value wf_warp_reduce(wf_combine combine, wf_value value);
// The same within each group of `lanes` neighbours, a power of two up to the warp size.
WF_API wf_value wf_group_reduce(wf_combine combine, wf_value value, int lanes);
// The combination of this lane's value and those below it.
WF_API wf_value wf_warp_scan(wf_combine combine, wf_value value);

// Blocks: every thread of a block must make these calls together.

// Waits for the block's threads, and shows each what the others have written.
WF_API void wf_barrier(wf_kernel *k);
// As the warp forms, over the block in order of thread rank.
WF_API wf_value wf_block_reduce(wf_combine combine, wf_value value);
WF_API wf_value wf_block_scan(wf_combine combine, wf_value value);
// The combination of `first` and the values below this thread's. `total`, unless NULL, gets that
// of `first` and all.
WF_API wf_value wf_block_scan_exclusive(wf_combine combine, wf_value value, wf_value first,
                                        wf_value *total);

// Messages, with printf's conversions for up to 16 scalars; %d suits every integer type. The
// macros wf_print(k, format, ...) and wf_fail(k, format, ...) count the values.

// The stream's next wait writes the text to standard output.
WF_API void wf_print_values(wf_kernel *k, const char *format, const wf_value *values, int count);
// The stream's next wait fails with the text. The thread goes on.
WF_API void wf_fail_values(wf_kernel *k, const char *format, const wf_value *values, int count);

// Names the place of the calls that follow, and returns its first argument. `file` is copied.
WF_API wf_kernel *wf_kernel_at(wf_kernel *k, const char *file, int line);
WF_API wf_value wf_value_at(wf_value value, const char *file, int line);

#include <weft/macros.h>

#endif
