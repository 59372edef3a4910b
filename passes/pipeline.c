#include "passes/pass.h"

const pass_info pipeline[] = {
    {"specialize", pass_specialize},
    {"exits", pass_exits},
    {"variables", pass_variables},
    {"vectorize", pass_vectorize},
    {"bounds", pass_bounds}, // before unrolling hides a loop's range
    {"unroll", pass_unroll},
    {"dead", pass_dead},
    {"division", pass_division},
    {"emulate", pass_emulate},
    {"floats", pass_floats}, // after emulate, which computes in small floats
    {"grid", pass_grid},
    {"threads", pass_threads},
    {NULL, NULL},
};

// Takes over the room for instructions of `spent`, if there is one, and frees the rest of it. For a
// long kernel, fresh pages would cost a fifth of the time.
static ir_kernel *run_reusing(const pass_info *info, const ir_kernel *from,
                              const pass_options *options, ir_kernel *spent) {
    pass p = {
        .from = from, .to = ir_kernel_new(from->name), .options = options, .visit = pass_copy};
    if (p.to && spent) {
        ir_instruction *few = p.to->instructions;
        p.to->instructions = spent->instructions;
        p.to->capacity = spent->capacity;
        spent->instructions = few;
    }
    ir_kernel_free(spent);
    if (!p.to)
        return NULL;
    p.to->settings = from->settings;
    p.to->lowered = true;
    p.map = PASS_TABLE(&p, ir_value);
    if (p.map && ir_reserve(p.to, from->count + from->count / 8))
        info->run(&p);
    ir_finish(p.to);
    if (!ir_status(p.to))
        return p.to;
    ir_kernel_free(p.to);
    return NULL;
}

ir_kernel *run_pass(const pass_info *info, const ir_kernel *from, const pass_options *options) {
    return run_reusing(info, from, options, NULL);
}

ir_kernel *run_pipeline(const ir_kernel *from, const pass_options *options) {
    ir_kernel *k = run_pass(pipeline, from, options), *spent = NULL;
    for (const pass_info *info = pipeline + 1; k && info->name; info++) {
        ir_kernel *before = k;
        k = run_reusing(info, before, options, spent);
        spent = before;
    }
    ir_kernel_free(spent);
    return k;
}
