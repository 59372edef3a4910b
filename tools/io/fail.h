// How the command stops: one message on standard error, then the exit.
#ifndef TOOLS_FAIL_H
#define TOOLS_FAIL_H

#include <weft/base.h>

enum { EXIT_USAGE = 2 };

typedef struct place {
    const char *path;
    int line, column; // 0 where the whole file is meant
} place;

// Starts later messages with this place. A zeroed one means the command line.
void blame(place where);

__attribute__((format(printf, 1, 2))) void report(const char *format, ...);
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
// For wrong words: wrong usage if they were typed, an error if they came from a file.
__attribute__((format(printf, 1, 2))) _Noreturn void refuse(const char *format, ...);

// These fail with the library's reason, unless the call that they wrap succeeded.
void require(wf_status status);
void *required(void *result);

// Unset host memory, for free(). Never NULL.
void *allocate(size_t count, size_t size);

#endif
