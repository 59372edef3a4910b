// From kernels that have been through the passes to machine code.
#ifndef CODEGEN_CODEGEN_H
#define CODEGEN_CODEGEN_H

#include "codegen/bytes.h"
#include "codegen/target.h"
#include "ir/launch.h"

#include <stdlib.h>
#include <weft/dump.h>

enum { MAX_SLOTS = 500, MAX_SYMBOL = 96 }; // 500 words fit the 4 KB of a CUDA kernel's arguments

// How to call a compiled kernel. It holds no pointers, so it can be stored as it is.
typedef struct calling_rules {
    char symbol[MAX_SYMBOL];
    int32_t block[3], items;
    uint32_t shared_bytes; // static
    uint16_t slot_count, starts_early;
    ir_slot slots[MAX_SLOTS];
} calling_rules;

// All but the symbol and the slots.
static inline calling_rules rules_for(const ir_kernel *k) {
    const int *block = k->settings.block;
    return (calling_rules){.block = {block[0], block[1], block[2]},
                           .items = k->settings.items,
                           .shared_bytes = (uint32_t)ir_static_shared_bytes(k)};
}

// A message's number is its offset among the kernel's. The format and its NUL follow each.
typedef struct message_head {
    uint8_t count;
    uint8_t types[IR_MAX_MESSAGE_VALUES];
} message_head;

typedef struct compiled_code {
    calling_rules rules;
    bytes messages, code;
} compiled_code;

// Compiles the kernels as one module. `out` gets the rules and messages of the last. Free it with
// free_code, even after a failure.
wf_status generate_code(ir_kernel *const *kernels, int count, const target *t, wf_emit emit,
                        compiled_code *out);

static inline void free_code(compiled_code *code) {
    free(code->messages.data);
    free(code->code.data);
}

// Names LLVM's version and the host's processor.
const char *compiler_identity(void);

// Host code runs one block a call, with memory of the caller's for its shared arrays.
typedef void host_entry(const uint64_t *slots, int64_t x, int64_t y, int64_t z, void *shared);

// Links host code into this process. `module` keeps it there until unload_host_code.
wf_status load_host_code(const compiled_code *code, void **module, host_entry **entry);
void unload_host_code(void *module);

#endif
