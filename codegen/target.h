// The architectures that Weft compiles for. Nothing here needs LLVM.
#ifndef CODEGEN_TARGET_H
#define CODEGEN_TARGET_H

#include "passes/pass.h"

typedef enum target_family { HOST_FAMILY, NVPTX_FAMILY, AMDGPU_FAMILY } target_family;

typedef struct target {
    const char *name;
    target_family family;
    int ptx_version; // the oldest that has all that Weft uses, times ten
    unsigned features;
    int warp_size, shared_kib;
    // Of a typical card, for planning without one.
    int cores, threads_per_core, cache_mib;
    bool portable; // host code is a shared object for any processor, not an object for this one
} target;

// Oldest first within a family; ends with a null name.
extern const target targets[];

// NULL, with this thread's error set, if there is none of that name.
const target *find_target(const char *name);

#endif
