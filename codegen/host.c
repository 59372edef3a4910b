// The host: a function that runs one block, linked into this process by ORC.
#include "codegen/lower.h"

#include <llvm-c/LLJIT.h>
#include <pthread.h>
#include <string.h>

static LLVMTargetMachineRef new_host_machine(const target *t) {
    char *triple = LLVMGetDefaultTargetTriple(), *processor = LLVMGetHostCPUName();
    char *features = LLVMGetHostCPUFeatures();
    LLVMTargetMachineRef machine =
        t->portable ? new_machine(triple, "", "") : new_machine(triple, processor, features);
    LLVMDisposeMessage(triple);
    LLVMDisposeMessage(processor);
    LLVMDisposeMessage(features);
    return machine;
}

static char identity[8192];

static void find_identity(void) {
    unsigned major, minor, patch;
    LLVMGetVersion(&major, &minor, &patch);
    char *processor = LLVMGetHostCPUName(), *features = LLVMGetHostCPUFeatures();
    snprintf(identity, sizeof identity, "LLVM %u.%u.%u %s %s", major, minor, patch, processor,
             features);
    LLVMDisposeMessage(processor);
    LLVMDisposeMessage(features);
}

const char *compiler_identity(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_identity);
    return identity;
}

// Wraps the kernel in a host_entry. Inlining keeps what its arguments' attributes say.
static void finish_function(lowering *l) {
    value kernel = l->function, arguments[MAX_SLOTS + HOST_ARGUMENTS];
    unsigned slots = l->rules->slot_count;
    LLVMSetValueName2(kernel, "", 0);
    LLVMSetLinkage(kernel, LLVMInternalLinkage);
    add_attribute(l, kernel, LLVMAttributeFunctionIndex, "alwaysinline", 0);
    add_attribute(l, kernel, (int)slots + HOST_SHARED + 1, "noalias", 0);

    LLVMTypeRef pointer = LLVMPointerTypeInContext(l->context, 0), word = int_type(l, 64);
    LLVMTypeRef types[] = {pointer, word, word, word, pointer};
    l->function =
        LLVMAddFunction(l->module, l->rules->symbol,
                        LLVMFunctionType(type_for(l, WF_VOID), types, 1 + HOST_ARGUMENTS, false));
    add_attribute(l, l->function, LLVMAttributeFunctionIndex, "nounwind", 0);
    LLVMPositionBuilderAtEnd(l->builder, new_block(l));
    begin_line_info(l);
    for (unsigned i = 0; i < slots; i++) {
        value slot =
            offset_by(l, LLVMGetParam(l->function, 0), constant_i32(l, i), sizeof(uint64_t));
        arguments[i] = LLVMBuildLoad2(l->builder, LLVMTypeOf(LLVMGetParam(kernel, i)), slot, "");
    }
    for (unsigned i = 0; i < HOST_ARGUMENTS; i++)
        arguments[slots + i] = LLVMGetParam(l->function, 1 + i);
    LLVMBuildCall2(l->builder, LLVMGlobalGetValueType(kernel), kernel, arguments,
                   slots + HOST_ARGUMENTS, "");
    LLVMBuildRetVoid(l->builder);
}

const backend host_backend = {
    .new_machine = new_host_machine,
    .passes = "default<O2>",
    .scopes = {"", "", ""},
    .finish_function = finish_function,
    .binary = LLVMObjectFile,
};

static LLVMErrorRef add_library(LLVMOrcLLJITRef jit, const char *path) {
    LLVMOrcDefinitionGeneratorRef library;
    LLVMErrorRef error =
        LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&library, path, '\0', NULL, NULL);
    if (!error)
        LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), library);
    return error;
}

// Each kernel has a JIT of its own, so names cannot clash and unloading leaves nothing behind.
wf_status load_host_code(const compiled_code *code, void **module, host_entry **entry) {
    register_targets();
    LLVMOrcLLJITRef jit;
    LLVMErrorRef error = LLVMOrcCreateLLJIT(&jit, NULL);
    if (error)
        return status_of(error);
    LLVMOrcExecutorAddress address = 0;
    error = add_library(jit, "libm.so.6");
    if (!error) // for f16 on processors that lack it
        error = add_library(jit, "libgcc_s.so.1");
    if (!error)
        error = LLVMOrcLLJITAddObjectFile(
            jit, LLVMOrcLLJITGetMainJITDylib(jit),
            LLVMCreateMemoryBufferWithMemoryRangeCopy(code->code.data, code->code.size, "kernel"));
    if (!error)
        error = LLVMOrcLLJITLookup(jit, &address, code->rules.symbol);
    memcpy((void *)entry, &address, sizeof *entry);
    *module = jit;
    wf_status status = status_of(error);
    if (status)
        unload_host_code(jit);
    return status;
}

void unload_host_code(void *module) {
    LLVMErrorRef error = LLVMOrcDisposeLLJIT(module);
    if (error)
        LLVMConsumeError(error);
}
