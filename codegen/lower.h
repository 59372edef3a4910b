// The one lowering to LLVM, and what each family of targets adds to it.
#ifndef CODEGEN_LOWER_H
#define CODEGEN_LOWER_H

#include "codegen/codegen.h"

#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

typedef LLVMValueRef value;
typedef struct lowering lowering;

typedef enum scope { BLOCK_SCOPE, DEVICE_SCOPE, SYSTEM_SCOPE, SCOPES } scope;

typedef struct backend {
    LLVMTargetMachineRef (*new_machine)(const target *t);
    const char *passes;
    unsigned global_space, shared_space;
    const char *scopes[SCOPES];
    const char *math, *math_end; // libclc's bitcode; without it, math calls libm

    // Holds a kernel that starts early until the launch before it has ended.
    void (*await_turn)(lowering *l);
    // Gives the kernel's function its calling convention and attributes.
    void (*finish_function)(lowering *l);
    LLVMCodeGenFileType binary;

    // The rest is for targets with threads. Ids are i32, and these intrinsics lack only the axis.
    const char *thread_id, *block_id;
    // Lowers a barrier, a ballot or a match, or an access that the target has a better way to do.
    // Returns NULL for an access that it leaves to the common code.
    value (*lower_special)(lowering *l, ir_value v, value address);
    value (*lower_matrix)(lowering *l, ir_value v); // an op with the trait IR_MATRIX
    // An i32 from lane `lane`, or from this lane's number xor that.
    value (*shuffle_word)(lowering *l, value word, value lane, bool by_xor);
    // The hardware's f32 form of an op, with IR_DIV standing for the reciprocal; NULL if it has
    // none.
    value (*approximate)(lowering *l, ir_op op, value x);
    // Saturates to 32 or 64 bits, after rounding to even or else toward zero; may be NULL.
    value (*f32_to_integer)(lowering *l, value x, wf_type to, bool rounds);
    // Adds the target's metadata to an access; may be NULL.
    void (*annotate)(lowering *l, value access, const ir_instruction *in);
    // Rewrites what the optimizer made and the back end would get wrong; may be NULL.
    void (*repair)(lowering *l);
} backend;

extern const backend host_backend, nvptx_backend, amdgpu_backend;

struct lowering {
    const target *target;
    const backend *backend;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMDIBuilderRef debug; // NULL until a kernel wants line info
    bool needs_math;
    FILE *messages;

    // Of the kernel at hand
    const ir_kernel *k;
    calling_rules *rules;
    value function, *values;
    ir_value first_changing_access; // to a buffer whose memory the kernel may write
    LLVMMetadataRef subprogram, file_scope;
    const char *file;
};

// module.c
wf_status status_of(LLVMErrorRef error);

// function.c

// Whether nothing writes a buffer from the start of the kernel's first block to the end of its
// last.
bool is_constant_buffer(const lowering *l, const ir_instruction *buffer);
wf_status lower_kernel(lowering *l, const ir_kernel *k, int position);
// The function's argument for a slot, and the ones that follow the slots on the host.
value slot_argument(const lowering *l, ir_slot slot);
// AMD's dispatch counts threads in 32 bits, so a launch with a wide index may take several.
static inline bool takes_first_block(const lowering *l) {
    return l->target->family == AMDGPU_FAMILY && l->k->settings.index == WF_I64;
}
#define FIRST_BLOCK_SLOT ((ir_slot){.kind = IR_SLOT_FIRST_BLOCK, .source = WF_I64, .type = WF_I64})
enum { HOST_BLOCK_IDS, HOST_SHARED = 3, HOST_ARGUMENTS };
value host_argument(const lowering *l, unsigned which);

// statement.c
void lower_region(lowering *l, ir_value region);
value value_of(lowering *l, ir_value v);
value operand_of(lowering *l, ir_value v, int position);

// arithmetic.c: lane-wise ops and vectors
value lower_arithmetic(lowering *l, ir_value v);
// libclc indexes its tables with floats that may be NaN or huge. LLVM leaves such a conversion
// undefined, and NVIDIA makes INT_MIN of an f64 NaN.
void saturate_conversions(const lowering *l, value function);

// math.c
bool may_approximate(const lowering *l, const ir_instruction *in);
value call_math(lowering *l, const ir_instruction *in, value *x);
// exp or exp2 of an f32 or an f64, or of a vector of them.
value series_exponential(lowering *l, const ir_instruction *in, value x);

// amdgpu_matrices.c
value lower_amdgpu_matrix(lowering *l, ir_value v);

// memory.c

// Of the memory at that operand, and the index at the next.
value element_address(lowering *l, ir_value v, int position);
value lower_access(lowering *l, ir_value v);
value lower_private(lowering *l, ir_value v);
value lower_variable(lowering *l, ir_value v);
void lower_fence(lowering *l, unsigned flags);
// What the access may assume of its address.
unsigned alignment_of(const ir_kernel *k, ir_value memory);
scope scope_of(unsigned flags);
// What a store or an update writes, as it lies in memory.
value stored_value(lowering *l, ir_value access);

// message.c
ir_slot mailbox_slot(int part);
void lower_message(lowering *l, ir_value v);

// lines.c
void begin_line_info(lowering *l);
void set_line(lowering *l, ir_place place);

// llvm.c: LLVM's C API, made shorter

// bf16 and the 8-bit floats are integers to LLVM.
LLVMTypeRef type_for(const lowering *l, wf_type type);
LLVMTypeRef int_type(const lowering *l, size_t bits);
// `scalar`, with the lanes of `like`.
LLVMTypeRef type_like(LLVMTypeRef scalar, LLVMTypeRef like);
// The bits in every lane of the type.
value constant_bits(const lowering *l, LLVMTypeRef type, uint64_t bits);
value constant_i32(const lowering *l, int64_t number);
value float_of(const lowering *l, wf_type type, double number);
value choose(const lowering *l, value condition, value a, value b);
value bit_cast(const lowering *l, value v, LLVMTypeRef type);
// A value's bits in i32 words, of which the last may have spare bits, and back again.
value to_words(const lowering *l, value v, int *count);
value from_words(const lowering *l, value words, LLVMTypeRef type);
value lane_at(const lowering *l, value vector, int lane);
value with_lane(const lowering *l, value vector, int lane, value scalar);
// The given lanes of two vectors, end to end.
value pick_lanes(const lowering *l, value a, value b, const int *lanes, int count);
value offset_by(const lowering *l, value address, value index, size_t element_size);
LLVMBasicBlockRef new_block(const lowering *l);
unsigned sync_scope(const lowering *l, const char *name);

enum { MOST_ARGUMENTS = 136 }; // the largest product has 128 sums

#define ARGUMENTS(...) (value[]){__VA_ARGS__}, WF_COUNT_(__VA_ARGS__)
// Calls a function that has no effects, declaring it first if need be.
value call_pure(lowering *l, const char *name, LLVMTypeRef result, value *arguments, int count);
// `overload` is the type that completes the intrinsic's name, or NULL.
value call_intrinsic(lowering *l, const char *name, LLVMTypeRef overload, value *arguments,
                     int count);
value call_overloaded(lowering *l, const char *name, LLVMTypeRef *overloads, int overload_count,
                      value *arguments, int count);
value mark_convergent(const lowering *l, value call_site);
value call_assembly(lowering *l, const char *text, const char *constraints, bool has_effects,
                    LLVMTypeRef result, value *arguments, int count);
void add_attribute(const lowering *l, value function, int position, const char *name,
                   uint64_t number);
__attribute__((format(printf, 3, 4))) void add_text_attribute(const lowering *l, const char *name,
                                                              const char *format, ...);
void add_metadata(const lowering *l, value instruction, const char *name, value *operands,
                  int count);
value metadata_text(const lowering *l, const char *text);
void add_module_flag(const lowering *l, const char *name, int number);
void register_targets(void);
// NULL if LLVM lacks the target.
LLVMTargetMachineRef new_machine(const char *triple, const char *processor, const char *features);

// Declares `name` and `name_end` around the bytes of a file.
#define EMBED(name, path)                                                              \
    __asm__(".pushsection .rodata\n.balign 8\n" #name ": .incbin \"" path "\"\n" #name \
            "_end:\n.popsection");                                                     \
    __attribute__((visibility("hidden"))) extern const char name[], name##_end[]

#endif
