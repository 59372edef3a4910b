// Drives LLVM: lowers the kernels, links in the math that they call, optimizes and emits.
#include "codegen/lld.h"
#include "codegen/lower.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>
#include <string.h>

static const backend *const backends[] = {[HOST_FAMILY] = &host_backend,
                                          [NVPTX_FAMILY] = &nvptx_backend,
                                          [AMDGPU_FAMILY] = &amdgpu_backend};

// Takes the message over.
static wf_status llvm_failed(char *message) {
    wf_error(WF_DEVICE_ERROR, "LLVM failed: %s", message);
    LLVMDisposeMessage(message);
    return WF_DEVICE_ERROR;
}

// Without a handler LLVM exits on an error. With one it goes on, and may even report success.
static void note_diagnostic(LLVMDiagnosticInfoRef info, void *context) {
    wf_status *status = context;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !*status)
        *status = llvm_failed(LLVMGetDiagInfoDescription(info));
}

static void link_math(const lowering *l) {
    size_t size = (size_t)(l->backend->math_end - l->backend->math);
    LLVMMemoryBufferRef bitcode =
        LLVMCreateMemoryBufferWithMemoryRange(l->backend->math, size, "libclc", false);
    LLVMModuleRef math;
    if (LLVMGetBitcodeModuleInContext2(l->context, bitcode, &math))
        return;
    LLVMSetTarget(math, LLVMGetTarget(l->module));
    LLVMSetDataLayout(math, LLVMGetDataLayoutStr(l->module));
    // Of linkonce functions, only those that are called come in.
    for (value f = LLVMGetFirstFunction(math); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f))
            LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
    LLVMLinkModules2(l->module, math);
    for (value f = LLVMGetFirstFunction(l->module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMGetLinkage(f) != LLVMExternalLinkage) {
            LLVMSetLinkage(f, LLVMInternalLinkage);
            // They were built for the oldest GPUs, and would not inline into anything else.
            LLVMRemoveStringAttributeAtIndex(f, (unsigned)LLVMAttributeFunctionIndex,
                                             "target-features", 15);
            add_attribute(l, f, LLVMAttributeFunctionIndex, "alwaysinline", 0);
            saturate_conversions(l, f);
        }
    }
}

// CUDA 13.0's assembler loses the constant of an add.s16x2.
static bool computes_short_vectors(value instruction) {
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    bool computes = opcode == LLVMCall || (LLVMIsABinaryOperator(instruction) && opcode < LLVMAnd);
    return computes && LLVMGetTypeKind(type) == LLVMVectorTypeKind &&
           LLVMGetTypeKind(LLVMGetElementType(type)) == LLVMIntegerTypeKind &&
           LLVMGetIntTypeWidth(LLVMGetElementType(type)) <= 16;
}

// AMD's back end aborts if it fuses the cast of an odd-sized f16 vector with a load or a store.
static bool casts_odd_halves(value instruction) {
    value narrow = LLVMIsAFPExtInst(instruction) ? LLVMGetOperand(instruction, 0)
                                                 : LLVMIsAFPTruncInst(instruction);
    if (!narrow || LLVMGetTypeKind(LLVMTypeOf(narrow)) != LLVMVectorTypeKind)
        return false;
    unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(narrow));
    return lanes & (lanes - 1) &&
           LLVMGetTypeKind(LLVMGetElementType(LLVMTypeOf(narrow))) == LLVMHalfTypeKind;
}

// The optimizer makes such vectors by itself, so only after it can they be found and taken apart.
static bool must_scalarize(const lowering *l) {
    for (value f = LLVMGetFirstFunction(l->module); f && l->target->family != HOST_FAMILY;
         f = LLVMGetNextFunction(f))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(f); block;
             block = LLVMGetNextBasicBlock(block))
            for (value at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
                if (l->target->family == NVPTX_FAMILY ? computes_short_vectors(at)
                                                      : casts_odd_halves(at))
                    return true;
    return false;
}

static wf_status optimize(lowering *l, LLVMTargetMachineRef machine) {
    char *problem = NULL;
    if (LLVMVerifyModule(l->module, LLVMReturnStatusAction, &problem))
        return llvm_failed(problem);
    LLVMDisposeMessage(problem);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetLoopVectorization(options, l->target->family == HOST_FAMILY);
    LLVMPassBuilderOptionsSetSLPVectorization(options, l->target->family == HOST_FAMILY);
    LLVMErrorRef error = LLVMRunPasses(l->module, l->backend->passes, machine, options);
    if (!error && must_scalarize(l))
        error = LLVMRunPasses(l->module, "scalarizer", machine, options);
    if (!error && l->backend->repair)
        l->backend->repair(l);
    LLVMDisposePassBuilderOptions(options);
    return status_of(error);
}

wf_status status_of(LLVMErrorRef error) {
    if (!error)
        return WF_OK;
    char *message = LLVMGetErrorMessage(error);
    wf_status status = llvm_failed(LLVMCreateMessage(message));
    LLVMDisposeErrorMessage(message);
    return status;
}

static wf_status emit_module(const lowering *l, LLVMTargetMachineRef machine, wf_emit emit,
                             bytes *out) {
    char *text;
    LLVMMemoryBufferRef buffer;
    wf_status status;
    if (emit == WF_EMIT_LLVM) {
        text = LLVMPrintModuleToString(l->module);
        status = copy_bytes(out, text, strlen(text));
        LLVMDisposeMessage(text);
        return status;
    }
    LLVMCodeGenFileType type = emit == WF_EMIT_BINARY ? l->backend->binary : LLVMAssemblyFile;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, l->module, type, &text, &buffer))
        return llvm_failed(text);
    status = copy_bytes(out, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
    bool for_amd = l->target->family == AMDGPU_FAMILY;
    bool links = emit == WF_EMIT_BINARY &&
                 (for_amd || (l->target->family == HOST_FAMILY && l->target->portable));
    return !status && links ? link_shared_object(out, for_amd) : status;
}

static void begin_module(lowering *l, LLVMTargetMachineRef machine) {
    l->module = LLVMModuleCreateWithNameInContext("weft", l->context);
    l->builder = LLVMCreateBuilderInContext(l->context);
    char *triple = LLVMGetTargetMachineTriple(machine);
    LLVMSetTarget(l->module, triple);
    LLVMDisposeMessage(triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(l->module, layout);
    LLVMDisposeTargetData(layout);
}

static wf_status lower_kernels(lowering *l, ir_kernel *const *kernels, int count,
                               compiled_code *out) {
    wf_status status = WF_OK;
    l->rules = &out->rules;
    l->messages = open_memstream(&out->messages.data, &out->messages.size);
    for (int i = 0; i < count && l->messages && !status; i++)
        status = lower_kernel(l, kernels[i], i);
    if (l->debug) {
        LLVMDIBuilderFinalize(l->debug);
        LLVMDisposeDIBuilder(l->debug);
    }
    return l->messages && !fclose(l->messages) ? status
                                               : wf_error(WF_OUT_OF_MEMORY, "out of host memory");
}

wf_status generate_code(ir_kernel *const *kernels, int count, const target *t, wf_emit emit,
                        compiled_code *out) {
    *out = (compiled_code){0};
    lowering l = {.target = t, .backend = backends[t->family]};
    target exact = *t; // code for sm_90a runs on no later card, so only what needs it is that
    for (int i = 0; i < count; i++)
        exact.name =
            ir_find(kernels[i], 1, kernels[i]->count, IR_WARPGROUPS) ? "sm_90a" : exact.name;
    LLVMTargetMachineRef machine = l.backend->new_machine(&exact);
    if (!machine)
        return wf_last_status();
    wf_status diagnosed = WF_OK;
    l.context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(l.context, note_diagnostic, &diagnosed);
    begin_module(&l, machine);
    wf_status status = lower_kernels(&l, kernels, count, out);
    if (!status && l.needs_math)
        link_math(&l);
    if (!status && !diagnosed)
        status = optimize(&l, machine);
    if (!status && !diagnosed)
        status = emit_module(&l, machine, emit, &out->code);
    LLVMDisposeBuilder(l.builder);
    LLVMContextDispose(l.context);
    LLVMDisposeTargetMachine(machine);
    return status ? status : diagnosed;
}
