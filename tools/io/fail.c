#include "io/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static place blamed;

void blame(place where) {
    blamed = where;
}

__attribute__((format(printf, 1, 0))) static void print(const char *format, va_list arguments) {
    fflush(stdout);
    if (blamed.line)
        fprintf(stderr, "%s:%d:%d: ", blamed.path, blamed.line, blamed.column);
    else if (blamed.path)
        fprintf(stderr, "%s: ", blamed.path);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
}

// _Exit, because exit handlers would tear down a driver that may still have work in flight.
void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
    _Exit(blamed.path ? EXIT_FAILURE : EXIT_USAGE);
}

void require(wf_status status) {
    if (status != WF_OK)
        fail("%s", wf_last_error());
}

void *required(void *result) {
    if (!result)
        fail("%s", wf_last_error());
    return result;
}

void *allocate(size_t count, size_t size) {
    void *memory = reallocarray(NULL, count ? count : 1, size);
    if (!memory)
        fail("out of host memory for %zu items of %zu bytes", count, size);
    return memory;
}
