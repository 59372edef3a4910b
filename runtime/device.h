// The one interface that every kind of device stands behind.
#ifndef RUNTIME_DEVICE_H
#define RUNTIME_DEVICE_H

#include "codegen/codegen.h"
#include "frontend/builder.h"
#include "ir/fingerprint.h"
#include "passes/proof.h"

#include <weft/cache.h>
#include <weft/embed.h>

// A kernel, made ready for one device and one variant. Equal kernels share it.
typedef struct program {
    wf_device *device;
    wf_variant variant;
    fingerprint key;
    compiled_code compiled;
    void *module;
    union {
        void *function;
        host_entry *entry;
    };
    int file;                         // that a host module was loaded through
    _Atomic(float) seconds_per_block; // of the host's latest launch
    int users;
    struct program *next;
    char name[];
} program;

// What only GPUs need. On the host, work is done when its call returns.
typedef struct gpu_driver {
    // Turns what LLVM made into what the driver loads fastest.
    wf_status (*assemble)(program *p);
    // Whether work put on the stream now may later run beside its other work.
    bool (*is_capturing)(wf_stream *stream);
    size_t (*free_bytes)(wf_device *device);
    wf_status (*pin)(wf_device *device, size_t bytes, void **memory);
    void (*unpin)(wf_device *device, void *memory);
    wf_status (*record_event)(wf_stream *stream, void **event);
    void (*free_event)(wf_device *device, void *event);
    bool (*event_is_done)(wf_device *device, void *event);
    wf_status (*wait_for_event)(wf_device *device, void *event);
    wf_status (*follow_event)(wf_stream *stream, void *event);
    wf_status (*time_events)(wf_device *device, void *start, void *end, double *seconds);
    wf_status (*begin_capture)(wf_stream *stream);
    wf_status (*end_capture)(wf_stream *stream, void **graph);
    wf_status (*launch_graph)(wf_stream *stream, void *graph);
    void (*free_graph)(wf_device *device, void *graph);
} gpu_driver;

// The calls on a stream are made with its lock held.
typedef struct driver {
    wf_status (*open_stream)(wf_stream *stream); // sets its handle and mail
    void (*close_stream)(wf_stream *stream);
    wf_status (*wait)(wf_stream *stream);
    wf_status (*allocate)(wf_stream *stream, size_t bytes, void **memory);
    void (*free)(wf_stream *stream, void *memory);
    wf_status (*copy)(wf_stream *stream, void *to, const void *from, size_t bytes);
    wf_status (*set)(wf_stream *stream, void *memory, int byte, size_t bytes);
    wf_status (*launch)(wf_stream *stream, const program *p, const ir_launch *launch);
    wf_status (*load)(program *p, const ir_kernel *source);
    void (*finish)(wf_device *device); // waits for all its streams; may be NULL
    void (*unload)(program *p);
    const gpu_driver *gpu;
} driver;

typedef struct gpu_api gpu_api;

struct wf_device {
    wf_device_info info;
    const driver *driver; // NULL for a target alone
    const gpu_api *api;   // NULL but for a GPU
    target target;
    int ordinal;
    void *context, *pool;
    bool pooled;   // memory comes from `pool`
    bool borrowed; // the context is the user's, who may destroy it
    char name[32], product[96];
    char identity[32]; // of the hardware and the driver, as far as they shape the code
    struct wf_device *next;
};

struct wf_stream {
    wf_device *device;
    const driver *driver;
    pthread_mutex_t mutex; // recursive, so that an op can hold it over its launches
    void *handle, *own_handle;
    uint64_t serial;           // that no other stream has had
    uint64_t *mail;            // in host memory that the device can write
    struct stream_memory *own; // in device memory
    size_t scratch_used;
    wf_allocator allocator;
    char *failure;       // for the next wait to report
    wf_graph *recording; // between wf_capture_begin and its end
    struct step *kept;   // memory that the caller's own graphs use
    struct wf_stream *next;
    // Of a rehearsal
    wf_observer observe;
    void *observer_context;
    char *folder;
};

enum { STREAM_SCRATCH_BYTES = 1 << 22, ALLOCATION_ALIGNMENT = 256 };

typedef struct stream_memory {
    char scratch[STREAM_SCRATCH_BYTES];
    uint32_t counters[WF_SCRATCH_COUNTERS];
    uint64_t claims[IR_CLAIM_WORDS];
} stream_memory;

extern const driver cpu_driver, interpreter_driver;

static inline wf_status out_of_host_memory(void) {
    wf_error(WF_OUT_OF_MEMORY, "out of host memory");
    return WF_OUT_OF_MEMORY;
}

// device.c
wf_device_info describe_target(const target *t);

// graph.c

// Frees memory that captured work uses: with Weft's graph, or else with the stream.
void keep_for_replays(wf_stream *stream, void *memory);
void free_kept(wf_stream *stream);
// Whether any stream is between wf_capture_begin and its end.
bool any_capture(void);

// study.c

typedef struct parameter_facts {
    const char *name;
    wf_type type;
    bool is_buffer, is_written, takes_size; // the last, if it is a WF_INDEX
    uint8_t rank;                           // of a strided buffer
    uint8_t size, scalar_size;
    uint8_t smallest_element, alignment; // over all the types that it is read or written as
} parameter_facts;

// What launches need to know of a kernel, worked out once.
typedef struct compiled_kernel {
    _Atomic(struct held_program *) programs;
    fingerprint fingerprint;
    proof proof;
    bool whole_blocks, always_wide;
    size_t shared_bytes;
    int first_dynamic; // among the parameters, of shared memory
    parameter_facts parameters[WF_MAX_PARAMETERS];
} compiled_kernel;

static inline bool needs_wide_index(int64_t number) {
    return number > IR_MAX_NARROW || number < -IR_MAX_NARROW;
}

// The instance that aligned, separate and modest arguments need, once the kernel has been studied.
static inline wf_instance usual_instance(wf_kernel *kernel) {
    const compiled_kernel *study = kernel ? kernel->compiled : NULL;
    return (wf_instance){
        kernel, {.wide = study && study->always_wide, .in_range = study && study->proof.count}};
}

// Both return NULL on failure.
compiled_kernel *study_kernel(wf_kernel *kernel);
const program *find_program(wf_kernel *kernel, wf_device *device, wf_variant variant);
// NULL unless it is loaded already. It takes no lock.
const program *ready_program(const wf_kernel *kernel, const wf_device *device, wf_variant variant);

// together.c

// As find_program, and within wf_launch_together it finds those of the other launches too.
const program *find_programs_together(wf_kernel *kernel, wf_device *device, wf_variant variant);

// program.c

// The options for the passes, when they work for a target.
pass_options options_for(const target *t, wf_variant variant);
// Runs the passes and LLVM. Free `out` even after a failure.
wf_status compile_kernel(const ir_kernel *source, wf_variant variant, const target *t,
                         compiled_code *out);
// A loaded program, from the nearest place that has it; NULL on failure.
program *acquire_program(const wf_kernel *kernel, wf_device *device, wf_variant variant);
void release_program(program *released);

// mail.c

bool has_mail(const wf_stream *stream);
// Reads what the stream's finished kernels have sent.
wf_status collect_mail(wf_stream *stream);
// Makes `text` the stream's failure, unless it has one.
void note_failure(wf_stream *stream, const program *sender, const char *text);

// stream.c

// Opens a stream with the device, driver and so on of `like`.
wf_stream *new_stream(wf_stream like);
// Whether any of the device's streams has mail that is not yet read.
bool any_mail(const wf_device *device);
bool is_open(uint64_t serial);
wf_status no_stream(void);
wf_status unlock(wf_stream *stream, wf_status status);

// The status of a call made with the stream's lock held.
#define LOCKED(stream, call) \
    (!(stream) ? no_stream() : (pthread_mutex_lock(&(stream)->mutex), unlock(stream, call)))

// tensor.c

// The offsets of a tensor's lowest and highest element, which are 0 and -1 if it has none.
typedef struct tensor_span {
    int64_t lowest, highest;
} tensor_span;

// As wf_tensor_check.
wf_status check_tensor(const wf_stream *stream, const wf_tensor *tensor, const char *argument,
                       tensor_span *span);
// Checks all but the data.
wf_status check_geometry(const wf_tensor *tensor, const char *argument);

#endif
