// Whole files in and out. Each call fails with the path and the reason.
#ifndef TOOLS_FILES_H
#define TOOLS_FILES_H

#include <stddef.h>

enum { MAX_TEXT_BYTES = 64 << 20 };

typedef struct file_part {
    const void *data;
    size_t size;
} file_part;

// The contents and then a NUL, for free(). Pipes work too.
char *read_file(const char *path, size_t limit, size_t *size);

// Writes the parts in order, to standard output if `path` is NULL. A regular file gets all of them
// or stays as it was.
void write_file(const char *path, const file_part *parts, int count);

#endif
