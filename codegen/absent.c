// Stands in for the rest of this folder in a build without LLVM.
#include "codegen/codegen.h"

wf_status generate_code(ir_kernel *const *kernels, int count, const target *t, wf_emit emit,
                        compiled_code *out) {
    (void)emit;
    *out = (compiled_code){0};
    return wf_error(WF_UNSUPPORTED,
                    "kernel '%s' is in no kernel folder for %s, and this Weft has no compiler; "
                    "export it with these sizes and alignments, using Weft " WF_VERSION
                    ", since another release may build it differently",
                    count ? kernels[0]->name : "", t->name);
}

const char *compiler_identity(void) {
    return "none";
}

wf_status load_host_code(const compiled_code *code, void **module, host_entry **entry) {
    (void)module, (void)entry;
    return wf_error(WF_UNSUPPORTED, "%s needs LLVM to be loaded", code->rules.symbol);
}

void unload_host_code(void *module) {
    (void)module;
}
