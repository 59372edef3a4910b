// What every part of Weft shares: types and errors.
#ifndef WEFT_BASE_H
#define WEFT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WF_VERSION "0.1.0"

#ifdef __cplusplus
#define WF_API extern "C" __attribute__((visibility("default")))
#else
#define WF_API __attribute__((visibility("default")))
#endif

enum {
    WF_MAX_LANES = 16,       // of a vector
    WF_MAX_RANK = 8,         // of a tensor
    WF_MAX_PARAMETERS = 128, // of a kernel
    WF_MAX_THREADS = 1024,   // of a block
};

// Types

// One of the scalars below, or a vector of them made by wf_vector.
typedef uint32_t wf_type;

enum {
    WF_VOID,
    WF_BOOL, // one byte in memory, where anything but 0 is true
    WF_I8,
    WF_I16,
    WF_I32,
    WF_I64,
    WF_U8,
    WF_U16,
    WF_U32,
    WF_U64,
    WF_INDEX,  // of ids, lengths and strides: i32, or i64 when a launch needs it
    WF_F8E4M3, // the 8-bit floats can be stored and cast, but have no arithmetic
    WF_F8E5M2,
    WF_F16,
    WF_BF16,
    WF_F32,
    WF_F64,
    WF_STRUCT, // of every value that wf_struct makes
};

// The vector of `lanes` scalars, packed tightly in memory. One lane is the scalar itself.
// WF_VOID if there is no such type.
WF_API wf_type wf_vector(wf_type scalar, int lanes);
// The type of one lane.
WF_API wf_type wf_type_scalar(wf_type type);
// 1 for a scalar.
WF_API int wf_type_lanes(wf_type type);
// Bytes in memory; 0 for what is no type of data.
WF_API size_t wf_type_size(wf_type type);
// Whether each lane is a float, an integer (bool is not), or an integer with a sign.
WF_API bool wf_type_is_float(wf_type type);
WF_API bool wf_type_is_integer(wf_type type);
WF_API bool wf_type_is_signed(wf_type type);
// "f32", "bf16x8": a string that lives as long as the program.
WF_API const char *wf_type_name(wf_type type);
// The reverse of wf_type_name; WF_VOID for any other text.
WF_API wf_type wf_type_parse(const char *name);

// Converts `count` scalars in host memory, exactly as wf_cast does in a kernel.
WF_API void wf_convert(void *to, wf_type to_type, const void *from, wf_type from_type,
                       size_t count);

// Errors

// A call that fails returns one of these, or NULL, and leaves its reason in wf_last_error.
typedef enum wf_status {
    WF_OK,
    WF_INVALID,       // a malformed kernel or argument
    WF_UNSUPPORTED,   // sound, but beyond this target or device
    WF_OUT_OF_MEMORY, // on the host or the device
    WF_DEVICE_ERROR,  // the driver or the compiler failed
    WF_KERNEL_FAILED, // a running kernel met a bad index or called wf_fail
} wf_status;

// Why this thread's latest failed call failed. Valid until its next failure.
WF_API const char *wf_last_error(void);
// The status that goes with it, for the calls that return NULL.
WF_API wf_status wf_last_status(void);
// Sets both and returns `status`, so that your own ops can fail as Weft's do.
WF_API __attribute__((cold, format(printf, 2, 3))) wf_status wf_error(wf_status status,
                                                                      const char *format, ...);

#endif
