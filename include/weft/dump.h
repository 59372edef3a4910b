// Looking at what the compiler makes of a kernel. No device is needed.
#ifndef WEFT_DUMP_H
#define WEFT_DUMP_H

#include <weft/runtime.h>

typedef enum wf_emit {
    WF_EMIT_IR,       // Weft's text form
    WF_EMIT_LLVM,     // optimized LLVM IR
    WF_EMIT_ASSEMBLY, // PTX, AMD or host assembly
    WF_EMIT_BINARY,   // what the driver loads: PTX, a linked HSACO or a host object
} wf_emit;

typedef struct wf_dump_options {
    wf_emit emit;
    // For WF_EMIT_IR: a pass, "all" for each in turn, or NULL for the kernel as it was built.
    // Comments above the kernel say what the pass did, or why not.
    const char *after;
    const char *target; // "cpu" if NULL
    uint64_t reserved[4];
} wf_dump_options;

// Returns the kernels as one module, to be released with free(), or NULL. A NUL follows the bytes;
// `size`, unless NULL, gets their number. NULL options mean zeroed ones.
WF_API char *wf_dump(const wf_instance *instances, int count, const wf_dump_options *options,
                     size_t *size);
// The same for one kernel, with aligned, separate buffers and all its checks.
WF_API char *wf_kernel_dump(wf_kernel *kernel, const wf_dump_options *options, size_t *size);

// The names of the passes in their order, and of the targets; NULL after the last.
WF_API const char *wf_pass_name(int position);
WF_API const char *wf_target_name(int position);

#endif
