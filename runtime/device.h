// The one interface that every kind of device stands behind.
#ifndef RUNTIME_DEVICE_H
#define RUNTIME_DEVICE_H

#include "codegen/codegen.h"
#include "frontend/builder.h"

// A kernel, made ready for one device and one variant.
typedef struct program {
    struct program *next;
    wf_device *device;
    wf_variant variant;
    const char *name;
    compiled_code compiled;
    void *module;
    union {
        void *function;
        host_entry *entry;
    };
} program;

// The calls on a stream are made with its lock held.
typedef struct driver {
    wf_status (*open_stream)(wf_stream *stream); // sets its handle and mail
    void (*close_stream)(wf_stream *stream);
    wf_status (*wait)(wf_stream *stream);
    wf_status (*allocate)(wf_stream *stream, size_t bytes, void **memory);
    void (*free)(wf_stream *stream, void *memory);
    wf_status (*copy)(wf_stream *stream, void *to, const void *from, size_t bytes);
    wf_status (*set)(wf_stream *stream, void *memory, int byte, size_t bytes);
    wf_status (*load)(program *p, const ir_kernel *source);
    void (*unload)(program *p); // once its launches are done
    wf_status (*launch)(wf_stream *stream, const program *p, const ir_launch *launch);
} driver;

struct wf_device {
    wf_device_info info;
    const driver *driver; // NULL for a target alone
    target target;
    int ordinal;
    void *context, *pool;
    char name[32], product[96];
    struct wf_device *next;
};

struct wf_stream {
    wf_device *device;
    const driver *driver;
    pthread_mutex_t mutex; // recursive, so that an op can hold it over its launches
    void *handle;
    uint64_t *mail;            // in host memory that the device can write
    struct stream_memory *own; // in device memory
    size_t scratch_used;
    char *failure; // for the next wait to report
    wf_observer observe;
    void *observer_context;
    struct wf_stream *next;
};

enum { STREAM_SCRATCH_BYTES = 1 << 22, ALLOCATION_ALIGNMENT = 256 };

typedef struct stream_memory {
    char scratch[STREAM_SCRATCH_BYTES];
    uint32_t counters[WF_SCRATCH_COUNTERS];
    uint64_t claims[IR_CLAIM_WORDS];
} stream_memory;

extern const driver cpu_driver, interpreter_driver;

// device.c
wf_device_info describe_target(const target *t);

// cuda.c: fails with WF_UNSUPPORTED if there is no driver, or no such device.
wf_status cuda_describe(wf_device *device, int ordinal);

// program.c

// The options for the passes, when they work for a target.
pass_options options_for(const target *t, wf_variant variant);
// Runs the passes and LLVM.
wf_status compile_program(program *p, const ir_kernel *source);

// What launches need to know of a kernel, worked out once.
typedef struct compiled_kernel {
    _Atomic(program *) programs;
    bool whole_blocks, always_wide;
    size_t shared_bytes;
    // For each parameter, over all the types that it is read or written as
    size_t smallest_element[WF_MAX_PARAMETERS], alignment[WF_MAX_PARAMETERS];
} compiled_kernel;

static inline bool needs_wide_index(int64_t number) {
    return number > IR_MAX_NARROW || number < -IR_MAX_NARROW;
}

// Both return NULL on failure.
compiled_kernel *study_kernel(wf_kernel *kernel);
const program *find_program(wf_kernel *kernel, wf_device *device, wf_variant variant);

// mail.c

bool has_mail(const wf_stream *stream);
// Reads what the stream's finished kernels have sent.
wf_status collect_mail(wf_stream *stream);
// Makes `text` the stream's failure, unless it has one.
void note_failure(wf_stream *stream, const program *sender, const char *text);

// stream.c

// Opens a stream with the device, driver and so on of `like`.
wf_stream *new_stream(wf_stream like);
// Collects any mail that could name a program which is about to be freed.
void flush_mail(const wf_device *device);

// tensor.c

// The offsets of a tensor's lowest and highest element; false if they overflow.
bool find_span(const wf_tensor *tensor, int64_t *lowest, int64_t *highest);

#endif
