// A kernel's storage and its sticky error.
#include "ir/ir.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK_BYTES = 4000, FIRST_CAPACITY = 64, HUGE_PAGE_BYTES = 2 << 20 };

struct ir_chunk {
    struct ir_chunk *next;
    size_t used, size;
    alignas(16) char bytes[];
};

static char no_memory[] = "out of host memory";

// Small pages would cost a long kernel a tenth of its time in faults. This is only advice.
static void prefer_huge_pages(void *block, size_t bytes) {
    size_t into_page = (uintptr_t)block % (size_t)getpagesize();
    if (bytes >= HUGE_PAGE_BYTES)
        madvise((char *)block - into_page, into_page + bytes, MADV_HUGEPAGE);
}

bool ir_reserve(ir_kernel *k, uint32_t count) {
    if (count <= k->capacity)
        return true;
    // realloc would also copy the room that is not in use, and before the advice is given.
    ir_instruction *grown = malloc(count * sizeof *grown);
    if (!grown)
        return ir_out_of_memory(k);
    prefer_huge_pages(grown, count * sizeof *grown);
    memcpy(grown, k->instructions, k->count * sizeof *grown);
    free(k->instructions);
    k->instructions = grown;
    k->capacity = count;
    return true;
}

static bool add_chunk(ir_kernel *k, size_t size) {
    struct ir_chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        return ir_out_of_memory(k);
    prefer_huge_pages(chunk, sizeof *chunk + size);
    *chunk = (struct ir_chunk){.next = k->arena, .size = size};
    k->arena = chunk;
    return true;
}

// Returns the bytes that they had room for.
static size_t free_chunks(ir_kernel *k) {
    size_t size = 0;
    while (k->arena) {
        struct ir_chunk *chunk = k->arena;
        k->arena = chunk->next;
        size += chunk->size;
        free(chunk);
    }
    return size;
}

ir_kernel *ir_kernel_new(const char *name) {
    ir_kernel *k = malloc(sizeof *k);
    ir_instruction *instructions = calloc(FIRST_CAPACITY, sizeof *instructions);
    if (k && instructions) {
        *k = (ir_kernel){.instructions = instructions, .capacity = FIRST_CAPACITY};
        ir_kernel_clear(k, name);
        return k;
    }
    free(k);
    free(instructions);
    wf_error(WF_OUT_OF_MEMORY, "%s", no_memory);
    return NULL;
}

void ir_kernel_clear(ir_kernel *k, const char *name) {
    *k = (ir_kernel){.settings = {.block = {256, 1, 1}, .items = 1, .index = WF_INDEX},
                     .instructions = k->instructions,
                     .count = 1,
                     .capacity = k->capacity,
                     .seen = k->seen,
                     .seen_capacity = k->seen_capacity,
                     .arena = k->arena};
    if (k->seen)
        memset(k->seen, 0, k->seen_capacity * sizeof *k->seen);
    if (k->arena && k->arena->next)
        add_chunk(k, free_chunks(k));
    if (k->arena)
        k->arena->used = 0;
    k->name = ir_keep_text(k, name, strlen(name));
}

void ir_kernel_free(ir_kernel *k) {
    if (!k)
        return;
    free_chunks(k);
    if (k->error != no_memory)
        free(k->error);
    free(k->seen);
    free(k->instructions);
    free(k);
}

void *ir_allocate(ir_kernel *k, size_t bytes) {
    bytes = (bytes + 15) / 16 * 16;
    bool fits = k->arena && k->arena->size - k->arena->used >= bytes;
    if (!fits && !add_chunk(k, bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES))
        return NULL;
    k->arena->used += bytes;
    return memset(k->arena->bytes + k->arena->used - bytes, 0, bytes);
}

const char *ir_keep_text(ir_kernel *k, const char *text, size_t length) {
    char *kept = ir_allocate(k, length + 1);
    return kept ? memcpy(kept, text, length) : "";
}

ir_value ir_out_of_memory(ir_kernel *k) {
    if (!k->error) {
        k->error = no_memory;
        k->status = WF_OUT_OF_MEMORY;
    }
    return 0;
}

ir_value ir_fail(ir_kernel *k, const char *format, ...) {
    if (k->error)
        return 0;
    size_t size;
    FILE *out = open_memstream(&k->error, &size);
    if (!out)
        return ir_out_of_memory(k);
    ir_write_place(out, k->place);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    fclose(out);
    k->status = WF_INVALID;
    return ir_out_of_memory(k); // which counts only if the message was lost
}

wf_status ir_status(const ir_kernel *k) {
    return k->error ? wf_error(k->status, "%s", k->error) : WF_OK;
}
