// AMD GPUs.
#include "codegen/lower.h"

EMBED(amdgpu_math, MATH_DIRECTORY "/amdgpu.bc");

static LLVMTargetMachineRef new_amdgpu_machine(const target *t) {
    // With 16-bit registers, LLVM 22 crashes on some vectors of bytes.
    return new_machine("amdgcn-amd-amdhsa", t->name,
                       t->warp_size == 32 ? "+wavefrontsize32,-real-true16" : "");
}

static void finish_function(lowering *l) {
    int threads = ir_block_threads(l->k);
    LLVMSetFunctionCallConv(l->function, LLVMAMDGPUKERNELCallConv);
    add_attribute(l, l->function, LLVMAttributeFunctionIndex, "convergent", 0);
    add_text_attribute(l, "amdgpu-flat-work-group-size", "%d,%d", threads, threads);
    add_text_attribute(l, "uniform-work-group-size", "true");
    add_module_flag(l, "amdhsa_code_object_version", 500); // the default needs ROCm 6.3
}

// Whether memory that another thread may write can have been touched before a barrier. If not, the
// barrier need only wait for shared memory, and loads from buffers stay in flight across it.
static bool orders_buffers(const lowering *l, ir_value barrier) {
    ir_value end = barrier;
    for (ir_value v = barrier; (v = ir_control_of(l->k, ir_at(l->k, v)->region));)
        end = ir_is(l->k, v, IR_IF) ? end : ir_last_yield(l->k, v);
    return l->first_changing_access < end;
}

static value fence(lowering *l, ir_value barrier, LLVMAtomicOrdering order,
                   const char *scope_name) {
    value made = LLVMBuildFenceSyncScope(l->builder, order, sync_scope(l, scope_name), "");
    if (!orders_buffers(l, barrier))
        add_metadata(
            l, made, "mmra",
            ARGUMENTS(metadata_text(l, "amdgpu-synchronize-as"), metadata_text(l, "local")));
    return made;
}

static value fenced(lowering *l, ir_value barrier, const char *intrinsic, const char *scope_name) {
    fence(l, barrier, LLVMAtomicOrderingRelease, scope_name);
    call_intrinsic(l, intrinsic, NULL, NULL, 0);
    return fence(l, barrier, LLVMAtomicOrderingAcquire, scope_name);
}

static value lower_special(lowering *l, ir_value v, value address) {
    (void)address;
    switch (ir_at(l->k, v)->op) {
    case IR_BARRIER: return fenced(l, v, "llvm.amdgcn.s.barrier", "workgroup");
    case IR_WARP_BARRIER: return fenced(l, v, "llvm.amdgcn.wave.barrier", "wavefront");
    case IR_BALLOT: {
        value mask =
            call_intrinsic(l, "llvm.amdgcn.ballot", int_type(l, (size_t)l->target->warp_size),
                           ARGUMENTS(operand_of(l, v, 0)));
        return LLVMBuildZExtOrBitCast(l->builder, mask, int_type(l, 64), "");
    }
    default: return NULL;
    }
}

// The control of a data-parallel move that swaps lanes by this mask, or 0 if there is none.
static int dpp_control(const target *t, int mask) {
    enum { ROW_ROTATE = 0x120, ROW_MIRROR = 0x140, ROW_HALF_MIRROR = 0x141, ROW_XOR = 0x160 };
    if (mask < 4) // two bits name the source of each lane of a quad
        return 0xE4 ^ mask * 0x55;
    if (mask < 16 && t->warp_size == 32)
        return ROW_XOR + mask;
    return mask == 8 ? ROW_ROTATE + 8 : mask == 7 ? ROW_HALF_MIRROR : mask == 15 ? ROW_MIRROR : 0;
}

// A fixed pattern needs no addresses, and within a row of 16 lanes not even the LDS's crossbar.
// NULL if it has no such form.
static value shuffle_fixed(lowering *l, value word, int lane, bool by_xor) {
    LLVMTypeRef type = LLVMTypeOf(word);
    if (!by_xor)
        return call_intrinsic(l, "llvm.amdgcn.readlane", type,
                              ARGUMENTS(word, constant_i32(l, lane)));
    value every = constant_i32(l, 15); // row and bank
    // With bound control, LLVM folds the move into its user. For RDNA, LLVM 22 does so even where
    // the user has 64-bit operands, and emits an instruction that does not exist.
    value bound_control = constant_bits(l, int_type(l, 1), l->target->warp_size == 64);
    if (dpp_control(l->target, lane))
        return call_intrinsic(l, "llvm.amdgcn.update.dpp", type,
                              ARGUMENTS(LLVMGetPoison(type), word,
                                        constant_i32(l, dpp_control(l->target, lane)), every, every,
                                        bound_control));
    return lane < 32 ? call_intrinsic(l, "llvm.amdgcn.ds.swizzle", NULL,
                                      ARGUMENTS(word, constant_i32(l, lane << 10 | 31)))
                     : NULL;
}

static value shuffle_word(lowering *l, value word, value lane, bool by_xor) {
    if (LLVMIsAConstantInt(lane)) {
        int number = (int)LLVMConstIntGetZExtValue(lane) & (l->target->warp_size - 1);
        value moved = shuffle_fixed(l, word, number, by_xor);
        if (moved)
            return moved;
    }
    if (by_xor) {
        value all = constant_i32(l, -1);
        value own =
            call_intrinsic(l, "llvm.amdgcn.mbcnt.lo", NULL, ARGUMENTS(all, constant_i32(l, 0)));
        if (l->target->warp_size == 64)
            own = call_intrinsic(l, "llvm.amdgcn.mbcnt.hi", NULL, ARGUMENTS(all, own));
        lane = LLVMBuildXor(l->builder, own, lane, "");
    }
    lane = LLVMBuildAnd(l->builder, lane, constant_i32(l, l->target->warp_size - 1), "");
    value byte = LLVMBuildShl(l->builder, lane, constant_i32(l, 2), "");
    return call_intrinsic(l, "llvm.amdgcn.ds.bpermute", NULL, ARGUMENTS(byte, word));
}

static value approximate(lowering *l, ir_op op, value x) {
    static const char *const intrinsics[IR_OP_COUNT] = {
        [IR_DIV] = "llvm.amdgcn.rcp",   [IR_SQRT] = "llvm.amdgcn.sqrt",
        [IR_RSQRT] = "llvm.amdgcn.rsq", [IR_EXP2] = "llvm.amdgcn.exp2",
        [IR_LOG2] = "llvm.amdgcn.log",  [IR_SIN] = "llvm.sin",
        [IR_COS] = "llvm.cos"};
    return intrinsics[op] ? call_intrinsic(l, intrinsics[op], LLVMTypeOf(x), &x, 1) : NULL;
}

static void annotate(lowering *l, value access, const ir_instruction *in) {
    if (in->flags & WF_STREAMING)
        add_metadata(l, access, "nontemporal", ARGUMENTS(constant_i32(l, 1)));
    // Without these, an update is a compare-and-swap loop, in case the memory is the host's.
    if (LLVMIsAAtomicRMWInst(access) && scope_of(in->flags) != SYSTEM_SCOPE) {
        add_metadata(l, access, "amdgpu.no.fine.grained.memory", NULL, 0);
        add_metadata(l, access, "amdgpu.ignore.denormal.mode", NULL, 0);
    }
}

// In a ballot, LLVM 22 makes "less or greater" true of a NaN. The optimizer derives that comparison
// from others, so afterwards all but integer comparisons go through a register that hides them.
static void hide_float_comparisons(lowering *l) {
    value ballot =
        LLVMGetNamedFunction(l->module, l->target->warp_size == 64 ? "llvm.amdgcn.ballot.i64"
                                                                   : "llvm.amdgcn.ballot.i32");
    for (LLVMUseRef use = ballot ? LLVMGetFirstUse(ballot) : NULL; use; use = LLVMGetNextUse(use)) {
        value call = LLVMGetUser(use), vote = LLVMGetOperand(call, 0);
        if (!LLVMIsAInstruction(vote) || LLVMIsAICmpInst(vote))
            continue;
        LLVMPositionBuilderBefore(l->builder, call);
        LLVMSetCurrentDebugLocation2(l->builder, NULL);
        value word = LLVMBuildZExt(l->builder, vote, int_type(l, 32), "");
        word = call_assembly(l, "", "=v,0", false, LLVMTypeOf(word), &word, 1);
        LLVMSetOperand(call, 0, LLVMBuildIsNotNull(l->builder, word, ""));
    }
}

const backend amdgpu_backend = {
    .new_machine = new_amdgpu_machine,
    .passes = "default<O2>",
    .global_space = 1,
    .shared_space = 3,
    .scopes = {"workgroup", "agent", ""},
    .math = amdgpu_math,
    .math_end = amdgpu_math_end,
    .finish_function = finish_function,
    .binary = LLVMObjectFile,
    .thread_id = "llvm.amdgcn.workitem.id",
    .block_id = "llvm.amdgcn.workgroup.id",
    .lower_special = lower_special,
    .lower_matrix = lower_amdgpu_matrix,
    .shuffle_word = shuffle_word,
    .approximate = approximate,
    .annotate = annotate,
    .repair = hide_float_comparisons,
};
