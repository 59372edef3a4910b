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
    {"products", pass_products},
    {"floats", pass_floats}, // after those two, which compute in small floats
    {"grid", pass_grid},
    {"threads", pass_threads},
    {NULL, NULL},
};

// Fills an empty kernel and returns it, or frees it if the pass fails.
static ir_kernel *run_into(ir_kernel *to, const pass_info *info, const ir_kernel *from,
                           const pass_options *options) {
    if (!to)
        return NULL;
    pass p = {.from = from, .to = to, .options = options, .visit = pass_copy};
    to->settings = from->settings;
    to->lowered = true;
    p.map = PASS_TABLE(&p, ir_value);
    if (p.map && ir_reserve(to, from->count + from->count / 8))
        info->run(&p);
    ir_finish(to);
    if (!ir_status(to))
        return to;
    ir_kernel_free(to);
    return NULL;
}

ir_kernel *run_pass(const pass_info *info, const ir_kernel *from, const pass_options *options) {
    return run_into(ir_kernel_new(from->name), info, from, options);
}

// Two kernels take turns as source and result, because fresh pages are slow to touch.
ir_kernel *run_pipeline(const ir_kernel *from, const pass_options *options) {
    ir_kernel *k = run_pass(pipeline, from, options), *spent = NULL;
    for (const pass_info *info = pipeline + 1; k && info->name; info++) {
        ir_kernel *before = k;
        if (spent)
            ir_kernel_clear(spent, from->name);
        k = run_into(spent ? spent : ir_kernel_new(from->name), info, before, options);
        spent = before;
    }
    ir_kernel_free(spent);
    return k;
}
