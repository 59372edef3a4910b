// Whole files in and out. Each call fails with the path and the reason.
#ifndef TOOLS_FILES_H
#define TOOLS_FILES_H

#include <stddef.h>

enum { MAX_TEXT_BYTES = 64 << 20 };

typedef struct bytes {
    const void *data;
    size_t size;
} bytes;

// The contents and then a NUL, for free(). Pipes work too.
char *read_file(const char *path, size_t limit, size_t *size);

// Writes the parts in order, to standard output if `path` is NULL. A regular file gets all of them
// or stays as it was.
void write_file(const char *path, const bytes *parts, int count);

#endif
