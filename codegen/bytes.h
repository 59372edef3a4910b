#ifndef CODEGEN_BYTES_H
#define CODEGEN_BYTES_H

#include <stdlib.h>
#include <string.h>
#include <weft/base.h>

typedef struct bytes {
    char *data; // from malloc, with a NUL after the end
    size_t size;
} bytes;

// Replaces what `out` holds.
static inline wf_status copy_bytes(bytes *out, const void *data, size_t size) {
    free(out->data);
    out->data = (char *)calloc(size + 1, 1);
    out->size = size;
    if (!out->data)
        return wf_error(WF_OUT_OF_MEMORY, "out of host memory");
    memcpy(out->data, data, size);
    return WF_OK;
}

#endif
