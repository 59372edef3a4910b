// What stands behind wf_kernel and wf_value.
//
// The files here write a public function's name in parentheses where they define it, which keeps
// its macro from expanding.
#ifndef FRONTEND_BUILDER_H
#define FRONTEND_BUILDER_H

#include "ir/ir.h"

#include <pthread.h>
#include <stdatomic.h>

struct wf_kernel {
    ir_kernel *ir;
    ir_instruction marks;  // for the next loop
    bool knows_block_size; // something was built for it, so it must not change
    atomic_bool finished;
    pthread_mutex_t mutex;
    // What the runtime has compiled from it.
    _Atomic(struct compiled_kernel *) compiled;
    void (*release)(struct compiled_kernel *compiled);
};

// A wf_value is one of these:
//   no kernel, id 0         unset, or made from what was
//   no kernel, another id   a bare number: its ir_literal_kind + 1, and its bits
//   id STRUCT_ID            a struct, with the address of its fields in bits; the IR never sees it
//   any other id            that IR value, with wf_with's flags in bits
#define STRUCT_ID UINT32_MAX

enum { MOST_FIELDS = 16 };

static inline bool is_number(wf_value v) {
    return !v.kernel && v.id;
}
static inline bool is_struct(wf_value v) {
    return v.kernel && v.id == STRUCT_ID;
}
static inline wf_value value_in(wf_kernel *k, ir_value id) {
    return (wf_value){.kernel = k, .id = id};
}

// Whether the kernel can still grow. Calls on a finished kernel fail it.
bool can_build(wf_kernel *k);
// Ends the building, and returns the kernel's error as this thread's.
wf_status finish_kernel(wf_kernel *k);
// The kernel of the first value that has one, passing over finished kernels if it can.
wf_kernel *kernel_among(const wf_value *values, int count);

// Whether a pointer argument was given. If not, fails the kernel with `name`.
bool is_given(wf_kernel *k, bool given, const char *name);
// The same for a function, with a stand-in that is safe to call on the failed kernel.
wf_combine given_combine(wf_value value, wf_combine combine);

// Mistakes in calls that have no kernel. stray_claim fails `k` if one was made while building it.
void stray_start(const wf_kernel *k);
void stray_at(const char *file, int line);
void stray_reject(const char *mistake);
void stray_claim(wf_kernel *k);

// Emits `in` on these operands, giving bare numbers their type and spreading scalars over vectors.
wf_value build(wf_kernel *k, ir_instruction in, const wf_value *operands, int count);
wf_value build_op(ir_op op, const wf_value *operands, int count);
#define BUILD(op, ...) build_op(op, WF_VALUES(__VA_ARGS__))
// f16 and bf16 as f32; anything else as it is.
wf_value widened(wf_value a);
// The threads of the block, and of this warp: the last one may be short.
wf_value block_threads(wf_kernel *k);
wf_value warp_threads(wf_kernel *k);

// If operand `leader` is a struct, applies `in` field by field; operands that are no structs go to
// every field. Otherwise just builds.
wf_value build_on_fields(ir_instruction in, const wf_value *operands, int count, int leader);

#endif
