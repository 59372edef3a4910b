// Loads, stores, atomics and fences, and the stack.
#include "codegen/lower.h"

unsigned alignment_of(const ir_kernel *k, ir_value memory) {
    const ir_instruction *root = ir_at(k, ir_root(k, memory));
    bool aligned = root->op != IR_BUFFER || root->flags & IR_ALIGNED;
    size_t sizes = wf_type_size(ir_type(k, memory)) |
                   (aligned ? 16 : wf_type_size(wf_type_scalar(root->type)));
    return (unsigned)(sizes & -sizes);
}

scope scope_of(unsigned flags) {
    return flags & WF_BLOCK_SCOPE    ? BLOCK_SCOPE
           : flags & WF_SYSTEM_SCOPE ? SYSTEM_SCOPE
                                     : DEVICE_SCOPE;
}

static LLVMAtomicOrdering order_of(unsigned flags) {
    if (flags & WF_SEQUENTIAL)
        return LLVMAtomicOrderingSequentiallyConsistent;
    if (flags & WF_ACQUIRE)
        return flags & WF_RELEASE ? LLVMAtomicOrderingAcquireRelease : LLVMAtomicOrderingAcquire;
    return flags & WF_RELEASE ? LLVMAtomicOrderingRelease : LLVMAtomicOrderingMonotonic;
}

static unsigned sync_scope_of(const lowering *l, unsigned flags) {
    return sync_scope(l, l->backend->scopes[scope_of(flags)]);
}

void lower_fence(lowering *l, unsigned flags) {
    LLVMAtomicOrdering order = order_of(flags & IR_ORDERS ? flags : WF_ACQUIRE | WF_RELEASE);
    LLVMBuildFenceSyncScope(l->builder, order, sync_scope_of(l, flags), "");
}

static LLVMTypeRef stored_type(const lowering *l, wf_type type) {
    return type_for(l, wf_type_scalar(type) == WF_BOOL ? ir_with_scalar(type, WF_U8) : type);
}

static LLVMAtomicRMWBinOp update_for(ir_op op, wf_type type) {
    bool is_signed = wf_type_is_signed(type);
    switch (op) {
    case IR_ATOMIC_ADD:
        return wf_type_is_float(type) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd;
    case IR_ATOMIC_MIN: return is_signed ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin;
    case IR_ATOMIC_MAX: return is_signed ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax;
    case IR_ATOMIC_AND: return LLVMAtomicRMWBinOpAnd;
    case IR_ATOMIC_OR: return LLVMAtomicRMWBinOpOr;
    case IR_ATOMIC_XOR: return LLVMAtomicRMWBinOpXor;
    default: return LLVMAtomicRMWBinOpXchg;
    }
}

// Only a float add needs to know that its bits are a float's.
static LLVMTypeRef atomic_type(const lowering *l, ir_op op, wf_type type) {
    if (op != IR_ATOMIC_ADD)
        return int_type(l, 8 * wf_type_size(type));
    return wf_type_scalar(type) == WF_BF16
               ? type_like(LLVMBFloatTypeInContext(l->context), type_for(l, type))
               : type_for(l, type);
}

static value build_atomic(lowering *l, ir_value v, value address) {
    const ir_instruction *in = ir_at(l->k, v);
    LLVMBuilderRef b = l->builder;
    wf_type element = ir_type(l->k, in->operands[0]);
    LLVMTypeRef type = atomic_type(l, in->op, element);
    unsigned scope_id = sync_scope_of(l, in->flags);
    LLVMAtomicOrdering reading = order_of(in->flags & ~(unsigned)WF_RELEASE);
    value given = in->count > 2 ? bit_cast(l, operand_of(l, v, in->count - 1), type) : NULL;
    if (in->op == IR_ATOMIC_COMPARE_SWAP)
        return LLVMBuildAtomicCmpXchgSyncScope(b, address, bit_cast(l, operand_of(l, v, 2), type),
                                               given, order_of(in->flags), reading, scope_id);
    if (given && in->type)
        return LLVMBuildAtomicRMWSyncScope(b, update_for(in->op, element), address, given,
                                           order_of(in->flags), scope_id);
    value access = given ? LLVMBuildStore(b, given, address) : LLVMBuildLoad2(b, type, address, "");
    LLVMSetOrdering(access, given ? order_of(in->flags & ~(unsigned)WF_ACQUIRE) : reading);
    LLVMSetAtomicSyncScopeID(access, scope_id);
    return access;
}

value stored_value(lowering *l, ir_value access) {
    LLVMTypeRef type = stored_type(l, ir_type(l->k, ir_operand(l->k, access, 0)));
    return LLVMBuildZExtOrBitCast(l->builder, operand_of(l, access, 2), type, "");
}

static value build_access(lowering *l, ir_value v, value address) {
    const ir_instruction *in = ir_at(l->k, v);
    value access = in->op == IR_LOAD
                       ? LLVMBuildLoad2(l->builder, stored_type(l, in->type), address, "")
                   : in->op == IR_STORE ? LLVMBuildStore(l->builder, stored_value(l, v), address)
                                        : build_atomic(l, v, address);
    // The launch refuses a buffer that is not aligned for its atomics.
    if (!ir_has(l->k, v, IR_ATOMIC))
        LLVMSetAlignment(access, alignment_of(l->k, in->operands[0]));
    if (l->backend->annotate)
        l->backend->annotate(l, access, in);
    return in->op == IR_ATOMIC_COMPARE_SWAP ? LLVMBuildExtractValue(l->builder, access, 0, "")
                                            : access;
}

value element_address(lowering *l, ir_value v, int position) {
    const ir_value *operands = ir_at(l->k, v)->operands + position;
    value index = LLVMBuildIntCast2(l->builder, value_of(l, operands[1]), int_type(l, 64),
                                    wf_type_is_signed(ir_type(l->k, operands[1])), "");
    return offset_by(l, value_of(l, operands[0]), index, wf_type_size(ir_type(l->k, operands[0])));
}

value lower_access(lowering *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    value address = element_address(l, v, 0);
    value result = l->backend->lower_special ? l->backend->lower_special(l, v, address) : NULL;
    result = result ? result : build_access(l, v, address);
    if (!in->type)
        return NULL;
    result = bit_cast(l, result, stored_type(l, in->type));
    return wf_type_scalar(in->type) == WF_BOOL ? LLVMBuildIsNotNull(l->builder, result, "")
                                               : result;
}

// LLVM turns only the entry block's allocas into registers.
static value allocate(const lowering *l, LLVMTypeRef type) {
    LLVMBuilderRef entry = LLVMCreateBuilderInContext(l->context);
    LLVMBasicBlockRef block = LLVMGetEntryBasicBlock(l->function);
    LLVMPositionBuilder(entry, block, LLVMGetFirstInstruction(block));
    value address = LLVMBuildAlloca(entry, type, "");
    LLVMDisposeBuilder(entry);
    return address;
}

value lower_private(lowering *l, ir_value v) {
    size_t size = ir_at(l->k, v)->number * wf_type_size(ir_type(l->k, v));
    value address = allocate(l, LLVMArrayType2(int_type(l, 8), size));
    LLVMSetAlignment(address, 16);
    LLVMBuildMemSet(l->builder, address, constant_bits(l, int_type(l, 8), 0),
                    constant_bits(l, int_type(l, 64), size), 16);
    return address;
}

value lower_variable(lowering *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    value cell = in->op == IR_VAR ? allocate(l, type_for(l, in->type)) : operand_of(l, v, 0);
    if (in->op == IR_GET)
        return LLVMBuildLoad2(l->builder, type_for(l, in->type), cell, "");
    LLVMBuildStore(l->builder, operand_of(l, v, in->count - 1), cell);
    return cell;
}
