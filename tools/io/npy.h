// NumPy's .npy format, in memory.
#ifndef TOOLS_NPY_H
#define TOOLS_NPY_H

#include <weft/runtime.h>

enum { NPY_MAX_HEADER = 320 };

// Makes a row-major host tensor in the host's byte order; free() its data. Any bytes are safe.
wf_status npy_parse(const void *file, size_t size, wf_tensor *array);

// Writes what goes before a row-major tensor's data. Returns its size, or 0 if NumPy has no such
// type.
size_t npy_header(const wf_tensor *array, char header[NPY_MAX_HEADER]);

#endif
