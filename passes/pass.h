// A pass copies a kernel into a new one, changing what it came for on the way. It copies through
// ir_emit, so its output is checked, folded and free of repeats.
#ifndef PASSES_PASS_H
#define PASSES_PASS_H

#include "ir/fragments.h"

#include <weft/runtime.h>

// What a target does by itself, so that no pass has to spell it out.
enum pass_feature {
    HAS_BF16_CAST = 1 << 0,
    HAS_MATCH = 1 << 1,
    HAS_F16_ATOMIC_ADD = 1 << 2, // of scalars and pairs
    HAS_BF16_ATOMIC_ADD = 1 << 3,
    HAS_F32_VECTOR_ATOMIC_ADD = 1 << 4, // of two and four lanes, in global memory
    HAS_THREADS = 1 << 5,
    HAS_FRAGMENT_LOAD = 1 << 6,
    HAS_ASYNC_COPY = 1 << 7,
    HAS_WARPGROUPS = 1 << 8,
    // Products of fragments, by NVIDIA's, CDNA's and RDNA's instructions
    HAS_MMA = 1 << 9,
    HAS_MFMA = 1 << 10,
    HAS_DEEP_I8_MFMA = 1 << 11, // in place of the one of depth 16
    HAS_WMMA = 1 << 12,
    HAS_WHOLE_ROWS = 1 << 13, // a thread gives WMMA a whole row of each factor
    HAS_EARLY_START = 1 << 14,
};

typedef struct pass_options {
    wf_variant variant;
    int warp_size;
    unsigned features;
    FILE *remarks; // may be NULL
} pass_options;

static inline const ir_fragment_layout *fragment_layout(const pass_options *options) {
    if (!(options->features & HAS_WMMA))
        return ir_usual_fragments(options->warp_size);
    return &ir_fragment_layouts[options->features & HAS_WHOLE_ROWS ? IR_RDNA3_FRAGMENTS
                                                                   : IR_RDNA4_FRAGMENTS];
}

typedef struct pass pass;
typedef void pass_visitor(pass *p, ir_value statement);

struct pass {
    const ir_kernel *from;
    ir_kernel *to;
    const pass_options *options;
    ir_value *map;       // what each value of `from` has become
    pass_visitor *visit; // pass_copy unless set
    void *state;
    ir_value ahead; // how far pass_arrive has looked
};

// pipeline.c

typedef struct pass_info {
    const char *name;
    void (*run)(pass *p);
} pass_info;

extern const pass_info pipeline[]; // ends with a null name

// Both return a new kernel, or NULL with this thread's error set.
ir_kernel *run_pass(const pass_info *info, const ir_kernel *from, const pass_options *options);
ir_kernel *run_pipeline(const ir_kernel *from, const pass_options *options);

void pass_specialize(pass *p);
void pass_exits(pass *p);
void pass_variables(pass *p);
void pass_vectorize(pass *p);
void pass_bounds(pass *p);
void pass_unroll(pass *p);
void pass_dead(pass *p);
void pass_division(pass *p);
void pass_emulate(pass *p);
void pass_products(pass *p);
void pass_floats(pass *p);
void pass_grid(pass *p);
void pass_threads(pass *p);

// copy.c

// Zeroed, with an entry for each value of `from` and one more; NULL if memory is out.
#define PASS_TABLE(p, type) ((type *)ir_allocate((p)->to, ((p)->from->count + 1) * sizeof(type)))

// Gives what is emitted next the place of a statement.
void pass_arrive(pass *p, ir_value v);
// Visits the kernel's parameters, which keeps their order.
void pass_parameters(pass *p);
// Visits the parameters and the body.
void pass_kernel(pass *p, pass_visitor *visit, void *state);
// Visits a region's statements, up to its yield.
void pass_region(pass *p, ir_value region);
// Copies a statement, visiting any regions in it.
void pass_copy(pass *p, ir_value v);

// What a value has become. Constants and shared arrays are copied on their first use.
ir_value pass_value(pass *p, ir_value v);
ir_value pass_operand(pass *p, ir_value v, int position);
// Emits an instruction whose operands are values of `from`, followed by `extra` ones of `to`.
ir_value pass_emit(pass *p, ir_instruction in, const ir_value *extra, int extra_count);
// Copies a region's yield.
void pass_yield(pass *p, ir_value region);
// Maps a parameter or a result to its copy, which takes its name.
void pass_map_named(pass *p, ir_value v, ir_value copy);
// Maps a control op's parameters, or its results, to those of its copy.
void pass_map_parameters(pass *p, ir_value control, ir_value copy);
void pass_map_results(pass *p, ir_value control, ir_value copy);
// Maps `count` values in a row to what `sources` have become, all at once.
void pass_map_row(pass *p, ir_value first, const ir_value *sources, int count);
// The result of an if that was just closed, as a select where both arms yield outside values.
ir_value pass_if_result(ir_kernel *k, ir_value control, int position);

// Says what the pass did at an instruction, or why not; at 0 it speaks of the kernel.
__attribute__((format(printf, 3, 4))) void pass_remark(pass *p, ir_value v, const char *format,
                                                       ...);

#endif
