// Compiled kernels as files: the cache on disk, and kernel folders.
#ifndef RUNTIME_CACHE_CACHE_H
#define RUNTIME_CACHE_CACHE_H

#include "codegen/codegen.h"
#include "ir/fingerprint.h"

#include <limits.h>

// entry.c

#define ENTRY_SUFFIX ".kernel"

typedef enum entry_result { ENTRY_READ, ENTRY_ABSENT, ENTRY_DAMAGED, ENTRY_TOO_NEW } entry_result;

// False if the path would be too long.
bool entry_path(char path[PATH_MAX], const char *folder, fingerprint key);
entry_result read_entry(int file, fingerprint key, compiled_code *out);
// The entry appears whole or not at all. False, with errno set, if it cannot be written.
bool write_entry(const char *path, unsigned mode, fingerprint key, const compiled_code *code);
// Makes a folder and those above it.
bool make_folder(const char *path, unsigned mode);

// disk.c: any failure here is a miss, and costs only time

bool cache_fetch(fingerprint key, compiled_code *out);
void cache_store(fingerprint key, const compiled_code *code);
bool cache_keeps_memory(void);

// folders.c

// Names a kernel's code for a target, whichever build of Weft made it.
fingerprint portable_key(fingerprint kernel, wf_variant variant, const target *t);
// Leaves `out` empty if no folder has the kernel.
wf_status folders_fetch(fingerprint kernel, wf_variant variant, const target *t,
                        compiled_code *out);

#endif
