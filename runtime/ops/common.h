// What all ops share: checks of their arguments, and a little arithmetic for planners.
#ifndef OPS_COMMON_H
#define OPS_COMMON_H

#include <weft/ops.h>

enum {
    OPS_THREADS = 256,        // of a block on a GPU
    OPS_WIDE_BYTES = 16,      // a GPU thread's widest access
    OPS_SECTOR_BYTES = 32,    // the least that its memory delivers
    OPS_MAX_BLOCKS_Y = 65535, // of a launch, on its second axis
};

typedef wf_value (*ops_builder)(const wf_value *elements, const wf_value *numbers);

// Returns from the caller if the call fails.
#define OPS_TRY(call)               \
    do {                            \
        wf_status failure = (call); \
        if (failure != WF_OK)       \
            return failure;         \
    } while (0)

// As wf_tensor_check, and no two elements may share an address.
wf_status ops_check_output(const wf_stream *stream, const wf_tensor *tensor, const char *argument);
// Turns a negative axis of x into one counted from the first.
wf_status ops_check_axis(const wf_tensor *x, int *axis, const char *argument);
// The tensor must have the rank and shape of `wanted`.
wf_status ops_check_shape(const wf_tensor *tensor, const wf_tensor *wanted, const char *argument);
// x must broadcast to the shape of `out`.
wf_status ops_check_broadcast(const wf_tensor *out, const wf_tensor *x, const char *argument);

// The type that values are combined in: f32 for narrower floats, 64 bits for integers.
wf_type ops_accumulator(wf_type type);
// The most elements that a thread should take at once.
int ops_widest_lanes(const wf_device_info *device, wf_type type);

static inline const wf_device_info *ops_device(const wf_stream *stream) {
    return wf_device_describe(wf_stream_device(stream));
}

// The threads that keep the whole device busy.
static inline int64_t ops_resident_threads(const wf_device_info *device) {
    return (int64_t)device->cores * (device->is_gpu ? device->threads_per_core : 1);
}

static inline size_t ops_bytes(wf_type type, int64_t count) {
    return (size_t)count * wf_type_size(type);
}

// The bytes of a contiguous tensor, for a buffer of any type.
static inline wf_argument ops_memory(const wf_tensor *tensor) {
    return wf_memory(tensor->data, ops_bytes(tensor->type, wf_tensor_count(tensor)));
}

// The unsigned scalar, or vector of words, that moves 1, 2, 4, 8 or 16 bytes unchanged.
static inline wf_type ops_bits_type(size_t bytes) {
    return bytes == 1   ? WF_U8
           : bytes == 2 ? WF_U16
           : bytes == 8 ? WF_U64
                        : wf_vector(WF_U32, (int)bytes / 4);
}

// The room that an array takes in scratch memory, so that the next one is aligned too.
static inline size_t ops_room(wf_type type, int64_t count) {
    return (ops_bytes(type, count) + 255) / 256 * 256;
}

// Takes an array off the front of scratch memory.
static inline wf_argument ops_take(char **memory, wf_type type, int64_t count) {
    wf_argument array = wf_memory(*memory, ops_bytes(type, count));
    *memory += ops_room(type, count);
    return array;
}

static inline int64_t ops_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ops_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ops_divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t ops_round_up(int64_t a, int64_t multiple) {
    return ops_divide_up(a, multiple) * multiple;
}

// The bits that it takes to write a positive number.
static inline int ops_bit_width(int64_t number) {
    return 64 - __builtin_clzll((uint64_t)number);
}

// The greatest power of two that is at most `number`, or 1.
static inline int64_t ops_power_below(int64_t number) {
    return (int64_t)1 << (ops_bit_width(ops_max(number, 1)) - 1);
}

// The least power of two that is at least `number`.
static inline int64_t ops_power_above(int64_t number) {
    return ops_power_below(2 * number - 1);
}

// The greatest power of two that divides `number`, up to `limit`, which is one too.
static inline int ops_power_dividing(int64_t number, int limit) {
    return 1 << __builtin_ctzll((uint64_t)(number | limit));
}

// A kernel that checks its own indices and chooses its own vectors.
wf_kernel *ops_kernel(const char *name, int threads);

static inline wf_value ops_flatten(wf_value row, wf_value width, wf_value column) {
    return wf_add(wf_mul(row, width), column);
}

static inline wf_value ops_spread(wf_value scalar, int lanes) {
    return lanes > 1 ? wf_broadcast(scalar, lanes) : scalar;
}

// A buffer as vectors of so many elements, and the vector that holds an element.
static inline wf_value ops_vectors(wf_value buffer, int lanes) {
    return lanes > 1 ? wf_reinterpret(buffer, wf_vector(wf_type_of(buffer), lanes)) : buffer;
}

static inline wf_value ops_vector_index(wf_value element, int lanes) {
    return wf_shr(element, ops_bit_width(lanes) - 1);
}

// The vector of some elements, and one of a vector's equal parts. A single element may be a vector.
static inline wf_value ops_join(const wf_value *elements, int count) {
    return count > 1 ? wf_construct(elements, count) : elements[0];
}

wf_value ops_part(wf_value vector, int part, int parts);

// A divisor of small counts, for which one multiply is enough. It is exact while a count times the
// divisor is under 2^31.
typedef struct ops_divisor {
    wf_value value, reciprocal;
} ops_divisor;

// Declares the parameters that OPS_DIVISOR fills.
ops_divisor ops_declare_divisor(wf_kernel *k, const char *name);
#define OPS_DIVISOR(divisor) (divisor), ops_divide_up(INT64_C(1) << 31, divisor)
// `remainder` may be NULL.
wf_value ops_divide(wf_value count, ops_divisor by, wf_value *remainder);

// A GPU adds 64 bits in shared memory by a loop, but 32 in one instruction. This is the u32 to add
// to the high word, once the term's low word has been added to one that was `before`.
static inline wf_value ops_high_word(wf_value before, wf_value term) {
    return wf_cast(wf_shr(wf_add(term, wf_cast(before, wf_type_of(term))), 32), WF_U32);
}

// The element if `wanted`, else 0 with no access.
wf_value ops_load_if(wf_value wanted, wf_value buffer, wf_value index);

// Whether this block is the last of `count` to pass here with that ticket, and so sees what the
// others have stored. No block waits, and the ticket is left at 0.
wf_value ops_arrives_last(wf_value tickets, wf_value ticket, wf_value count);

#endif
