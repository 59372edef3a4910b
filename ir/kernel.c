// A kernel's storage and its sticky error.
#include "ir/ir.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 4000, FIRST_CAPACITY = 64 };

struct ir_chunk {
    struct ir_chunk *next;
    size_t used, size;
    alignas(16) char bytes[];
};

static char no_memory[] = "out of host memory";

ir_kernel *ir_kernel_new(const char *name) {
    ir_kernel *k = malloc(sizeof *k);
    ir_instruction *instructions = calloc(FIRST_CAPACITY, sizeof *instructions);
    if (k && instructions) {
        *k = (ir_kernel){.settings = {.block = {256, 1, 1}, .items = 1, .index = WF_INDEX},
                         .instructions = instructions,
                         .count = 1,
                         .capacity = FIRST_CAPACITY};
        k->name = ir_keep_text(k, name, strlen(name));
        return k;
    }
    free(k);
    free(instructions);
    wf_error(WF_OUT_OF_MEMORY, "%s", no_memory);
    return NULL;
}

void ir_kernel_free(ir_kernel *k) {
    if (!k)
        return;
    while (k->arena) {
        struct ir_chunk *chunk = k->arena;
        k->arena = chunk->next;
        free(chunk);
    }
    if (k->error != no_memory)
        free(k->error);
    free(k->seen);
    free(k->instructions);
    free(k);
}

void *ir_allocate(ir_kernel *k, size_t bytes) {
    bytes = (bytes + 15) / 16 * 16;
    if (!k->arena || k->arena->size - k->arena->used < bytes) {
        size_t size = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        struct ir_chunk *chunk = calloc(1, sizeof *chunk + size);
        if (!chunk) {
            ir_out_of_memory(k);
            return NULL;
        }
        chunk->next = k->arena;
        chunk->size = size;
        k->arena = chunk;
    }
    k->arena->used += bytes;
    return k->arena->bytes + k->arena->used - bytes;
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
