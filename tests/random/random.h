// Random kernels whose results are defined: they have no races, no divergent barriers and no
// approximate ops, and no NaN's bits reach memory.
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include "harness.h"

enum { RANDOM_MEMORY_BYTES = 1 << 18, RANDOM_ARGUMENTS = 16 };

// A launch whose buffers all lie, with gaps between them, in one piece of memory.
typedef struct random_launch {
    wf_kernel *kernel;
    wf_size size, rounded_size;
    int count;
    struct random_argument {
        bool is_buffer;
        int64_t number; // a buffer's bytes
        size_t offset;
    } arguments[RANDOM_ARGUMENTS];
    size_t bytes;
    unsigned char memory[RANDOM_MEMORY_BYTES];
} random_launch;

// The caller frees the kernel.
void make_random_launch(uint64_t seed, random_launch *launch);

#endif
