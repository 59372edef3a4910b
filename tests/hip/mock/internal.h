// What the mock's files share.
#ifndef TESTS_HIP_INTERNAL_H
#define TESTS_HIP_INTERNAL_H

#include "mock.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

typedef enum kind { MEMORY, PINNED, POOL, STREAM, EVENT, MODULE, FUNCTION, GRAPH, RUNNABLE } kind;

typedef struct work {
    struct work *next;
    enum { COPY, SET, LAUNCH, RELEASE } kind;
    void *to; // or the function of a launch
    const void *from;
    size_t bytes; // or the dynamic LDS of a launch
    int byte;
    unsigned grid[3], block[3];
    char kernarg[4096];
} work;

// Whatever has a handle. That of memory is its address, and any other is the object's own.
typedef struct object {
    struct object *next;
    void *handle;
    kind kind;
    int device;
    size_t bytes;
    bool coherent;
    struct object *graph;  // that a stream is captured into
    bool strict;           // its capture is not relaxed
    work *work;            // of a graph
    struct object *module; // of a function
    void *data;            // a module's code object, or a function's `kernel`
    // Work is numbered as it is queued, and counts as running until something waits for it.
    struct object *stream;
    uint64_t queued, awaited;
    uint64_t followed; // the work of `stream` that a stream was last told to wait for
} object;

typedef struct card {
    const char *name;
    int wave_size, lds_bytes, cores;
    unsigned machine; // as in an ELF header's flags
} card;

// calls.c

// Each entry point starts with ENTER, or with ENTER_RELEASE if it frees something. Those cannot be
// made to fail, since nothing could be done about it.
#define ENTER_RELEASE() __attribute__((cleanup(end_call), unused)) int held = begin_call(__func__)
#define ENTER()       \
    ENTER_RELEASE();  \
    if (is_to_fail()) \
    return fail(hipErrorUnknown)
#define REQUIRE(condition) \
    if (!(condition))      \
    return complain(#condition)

int begin_call(const char *name);
void end_call(const int *held);
bool is_to_fail(void);
hipError_t fail(hipError_t error);
hipError_t complain(const char *broken_rule);

extern object *objects;
object *new_object(kind kind);
object *find(kind kind, const void *handle);
// The allocation that holds an address, or NULL.
object *memory_at(const void *address);
void destroy(object *gone);

// devices.c
extern _Thread_local int current_device;
const card *card_of(int device); // NULL if there is none
hipError_t fill_properties(void *properties, size_t bytes, size_t architecture_at, int device);

// streams.c
object *find_stream(hipStream_t handle);
// Does the work, or records it if the stream is captured.
hipError_t submit(hipStream_t handle, const work *given);
bool is_running(const object *used);
void wait_for_device(int device);
// Whether a call that no graph can record may be made now.
bool captures_allow_it(void);

// kernels.c
hipError_t run_kernel(const work *launch, object *stream);

#pragma GCC visibility pop

#endif
