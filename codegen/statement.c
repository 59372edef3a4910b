// Statements: control flow, a thread's place, and which file lowers the rest.
#include "codegen/lower.h"

#include <string.h>

value value_of(lowering *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    if (l->values[v])
        return l->values[v];
    if (in->op == IR_CONSTANT)
        return constant_bits(l, type_for(l, in->type), in->number);
    value argument = slot_argument(l, ir_slot_of(l->k, v));
    return in->op == IR_BUFFER
               ? argument
               : LLVMBuildTruncOrBitCast(l->builder, argument, type_for(l, in->type), "");
}

value operand_of(lowering *l, ir_value v, int position) {
    return value_of(l, ir_operand(l->k, v, position));
}

// Makes a block that starts with a phi for each of `count` values in a row.
static LLVMBasicBlockRef block_with_phis(lowering *l, ir_value first, int count) {
    LLVMBasicBlockRef current = LLVMGetInsertBlock(l->builder), block = new_block(l);
    LLVMPositionBuilderAtEnd(l->builder, block);
    for (ir_value v = first; v < first + (ir_value)count; v++)
        l->values[v] = LLVMBuildPhi(l->builder, type_for(l, ir_type(l->k, v)), "");
    LLVMPositionBuilderAtEnd(l->builder, current);
    return block;
}

static void feed_one(const lowering *l, ir_value phi, value incoming) {
    LLVMBasicBlockRef from = LLVMGetInsertBlock(l->builder);
    LLVMAddIncoming(l->values[phi], &incoming, &from, 1);
}

static void feed(lowering *l, ir_value first, const ir_value *sources, int count) {
    for (int i = 0; i < count; i++)
        feed_one(l, first + (ir_value)i, value_of(l, sources[i]));
}

// Keeps the blocks in the order of the source.
static void continue_in(const lowering *l, LLVMBasicBlockRef block) {
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(l->builder));
    LLVMPositionBuilderAtEnd(l->builder, block);
}

// Lowers a region whose yield feeds the phis from `first` on, at the start of `next`.
static void lower_arm(lowering *l, LLVMBasicBlockRef block, ir_value region, ir_value first,
                      LLVMBasicBlockRef next) {
    const ir_instruction *yield = ir_at(l->k, ir_region_end(l->k, region));
    continue_in(l, block);
    lower_region(l, region);
    feed(l, first, yield->operands, yield->count);
    LLVMBuildBr(l->builder, next);
}

static void lower_if(lowering *l, ir_value v) {
    ir_value results = ir_result(l->k, v, 0);
    LLVMBasicBlockRef yes = new_block(l), no = new_block(l);
    LLVMBasicBlockRef after = block_with_phis(l, results, ir_result_count(l->k, v));
    value branch = LLVMBuildCondBr(l->builder, operand_of(l, v, 0), yes, no);
    // Keeps the report of a failure out of the way of a host's loops.
    if (l->target->family == HOST_FAMILY && ir_has(l->k, ir_region_end(l->k, v) - 1, IR_MESSAGE))
        add_metadata(l, branch, "prof",
                     ARGUMENTS(metadata_text(l, "branch_weights"), constant_i32(l, 1),
                               constant_i32(l, 1000)));
    lower_arm(l, yes, v, results, after);
    lower_arm(l, no, ir_second(l->k, v), results, after);
    continue_in(l, after);
}

static void lower_while(lowering *l, ir_value v) {
    const ir_kernel *k = l->k;
    ir_value carried = ir_carried(k, v, 0);
    LLVMBasicBlockRef head = block_with_phis(l, carried, ir_carried_count(k, v));
    LLVMBasicBlockRef body = new_block(l), after = new_block(l);
    feed(l, carried, ir_firsts(k, v), ir_carried_count(k, v));
    LLVMBuildBr(l->builder, head);
    continue_in(l, head);
    lower_region(l, v);
    for (int i = 0; i < ir_result_count(k, v); i++)
        l->values[ir_result(k, v, i)] = value_of(l, ir_result_sources(k, v)[i]);
    LLVMBuildCondBr(l->builder, operand_of(l, ir_second(k, v), 0), body, after);
    lower_arm(l, body, ir_second(k, v), carried, head);
    continue_in(l, after);
}

static LLVMMetadataRef loop_hint(const lowering *l, const char *hint) {
    LLVMMetadataRef name = LLVMMDStringInContext2(l->context, hint, strlen(hint));
    return LLVMMDNodeInContext2(l->context, &name, 1);
}

// Whether a loop has both barriers and loops within it. Hoisting saves little there, and what each
// phase needs would take registers through all the others.
static bool has_phases(const ir_kernel *k, ir_value loop) {
    bool waits = false, loops = false;
    for (ir_value v = loop + 1; v < ir_last_yield(k, loop); v++) {
        waits |= ir_is(k, v, IR_BARRIER);
        loops |= ir_is(k, v, IR_FOR);
    }
    return waits && loops;
}

// LLVM would hoist each swizzled address out of a loop of warp ops, and then spill them. AMD's back
// end hoists again by itself, as far as registers allow.
static void keep_rolled(const lowering *l, ir_value loop, value branch) {
    bool short_of_registers = (l->target->family == AMDGPU_FAMILY &&
                               ir_find(l->k, loop, ir_last_yield(l->k, loop), IR_CONVERGENT)) ||
                              (l->target->family != HOST_FAMILY && has_phases(l->k, loop));
    // A loop's metadata must name itself first.
    LLVMMetadataRef parts[] = {LLVMTemporaryMDNode(l->context, NULL, 0),
                               loop_hint(l, "llvm.loop.unroll.disable"),
                               loop_hint(l, "llvm.licm.disable")};
    LLVMMetadataRef node = LLVMMDNodeInContext2(l->context, parts, 2 + short_of_registers);
    LLVMMetadataReplaceAllUsesWith(parts[0], node);
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(l->context, "llvm.loop", 9),
                    LLVMMetadataAsValue(l->context, node));
}

// For a loop whose next index could wrap. Given an ordering against a constant, CUDA 13.0's
// assembler moves a constant step to the other side as if it could not, so those loops test for
// their last index.
static value has_turns_left(const lowering *l, value index, value start, value end, value step) {
    LLVMBuilderRef b = l->builder;
    if (!LLVMIsAConstantInt(step) || LLVMIsNull(step))
        return LLVMBuildICmp(b, LLVMIntULT, step, LLVMBuildSub(b, end, index, ""), "");
    value before_end = LLVMBuildSub(b, end, constant_bits(l, LLVMTypeOf(end), 1), "");
    value overshoot = LLVMBuildURem(b, LLVMBuildSub(b, before_end, start, ""), step, "");
    return LLVMBuildICmp(b, LLVMIntNE, index, LLVMBuildSub(b, before_end, overshoot, ""), "");
}

static void lower_for(lowering *l, ir_value v) {
    const ir_kernel *k = l->k;
    const ir_instruction *in = ir_at(k, v);
    LLVMBuilderRef b = l->builder;
    int count = ir_carried_count(k, v);
    ir_value index = ir_loop_index(v), carried = ir_carried(k, v, 0), results = ir_result(k, v, 0);
    bool is_signed = wf_type_is_signed(ir_type(k, index));
    LLVMIntPredicate below = is_signed ? LLVMIntSLT : LLVMIntULT;
    value start = operand_of(l, v, 0), end = operand_of(l, v, 1), step = operand_of(l, v, 2);
    value runs =
        LLVMBuildAnd(b, LLVMBuildICmp(b, below, start, end, ""),
                     LLVMBuildICmp(b, below, LLVMConstNull(LLVMTypeOf(step)), step, ""), "");
    LLVMBasicBlockRef body = block_with_phis(l, index, 1 + count),
                      after = block_with_phis(l, results, count);
    feed_one(l, index, start);
    feed(l, carried, ir_firsts(k, v), count);
    feed(l, results, ir_firsts(k, v), count);
    LLVMBuildCondBr(b, runs, body, after);

    continue_in(l, body);
    lower_region(l, v);
    value next = (is_signed ? LLVMBuildNSWAdd : LLVMBuildNUWAdd)(b, l->values[index], step, "");
    value more = in->flags & IR_NO_WRAP || ir_is_constant(k, in->operands[2], 1)
                     ? LLVMBuildICmp(b, below, next, end, "")
                     : has_turns_left(l, l->values[index], start, end, step);
    feed_one(l, index, next);
    feed(l, carried, ir_result_sources(k, v), count);
    feed(l, results, ir_result_sources(k, v), count);
    value branch = LLVMBuildCondBr(b, more, body, after);
    if (in->flags & IR_UNROLL && in->number == 1)
        keep_rolled(l, v, branch);
    continue_in(l, after);
}

static value read_id(lowering *l, const char *intrinsic, uint64_t axis, int64_t limit) {
    LLVMTypeRef index = type_for(l, l->k->settings.index);
    if (limit == 1)
        return LLVMConstNull(index);
    char name[64];
    snprintf(name, sizeof name, "%s.%c", intrinsic, "xyz"[axis]);
    value id = call_intrinsic(l, name, NULL, NULL, 0);
    add_metadata(l, id, "range", ARGUMENTS(constant_i32(l, 0), constant_i32(l, limit)));
    return LLVMBuildZExtOrBitCast(l->builder, id, index, "");
}

static value thread_id(lowering *l, uint64_t axis) {
    return read_id(l, l->backend->thread_id, axis, l->k->settings.block[axis]);
}

static value block_id(lowering *l, uint64_t axis) {
    const ir_settings *settings = &l->k->settings;
    if (settings->serial)
        return LLVMBuildTruncOrBitCast(l->builder,
                                       host_argument(l, HOST_BLOCK_IDS + (unsigned)axis),
                                       type_for(l, settings->index), "");
    int64_t limit =
        settings->index == WF_I32 ? IR_MAX_NARROW / settings->block[axis] + 2 : INT32_MAX;
    value id = read_id(l, l->backend->block_id, axis, limit);
    return axis == 0 && takes_first_block(l)
               ? LLVMBuildNSWAdd(l->builder, id, slot_argument(l, FIRST_BLOCK_SLOT), "")
               : id;
}

// outer * the block's size on `axis` + the thread's id there
static value refine(lowering *l, value outer, uint64_t axis) {
    value size = constant_bits(l, LLVMTypeOf(outer), (uint64_t)l->k->settings.block[axis]);
    return LLVMBuildNSWAdd(l->builder, LLVMBuildNSWMul(l->builder, outer, size, ""),
                           thread_id(l, axis), "");
}

static value lower_shuffle(lowering *l, ir_value v) {
    const ir_kernel *k = l->k;
    ir_value lane = ir_operand(k, v, 1);
    bool by_xor = ir_is(k, lane, IR_XOR) && ir_is(k, ir_operand(k, lane, 0), IR_THREAD_RANK);
    value source =
        LLVMBuildIntCast2(l->builder, value_of(l, by_xor ? ir_operand(k, lane, 1) : lane),
                          int_type(l, 32), false, "");
    int count;
    value words = to_words(l, operand_of(l, v, 0), &count);
    for (int i = 0; i < count; i++)
        words = with_lane(l, words, i,
                          l->backend->shuffle_word(l, lane_at(l, words, i), source, by_xor));
    return from_words(l, words, type_for(l, ir_type(k, v)));
}

static value lower_statement(lowering *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    switch (in->op) {
    case IR_IF: lower_if(l, v); return NULL;
    case IR_FOR: lower_for(l, v); return NULL;
    case IR_WHILE: lower_while(l, v); return NULL;
    case IR_FENCE: lower_fence(l, in->flags); return NULL;
    case IR_PRINT:
    case IR_FAIL: lower_message(l, v); return NULL;
    case IR_THREAD_ID: return thread_id(l, in->number);
    case IR_BLOCK_ID: return block_id(l, in->number);
    case IR_GLOBAL_ID: return refine(l, block_id(l, in->number), in->number);
    case IR_THREAD_RANK: return refine(l, refine(l, thread_id(l, 2), 1), 0);
    case IR_REINTERPRET: return operand_of(l, v, 0);
    case IR_PRIVATE: return lower_private(l, v);
    case IR_VAR:
    case IR_GET:
    case IR_SET: return lower_variable(l, v);
    case IR_SHUFFLE: return lower_shuffle(l, v);
    default:
        if (ir_has(l->k, v, IR_MATRIX))
            return l->backend->lower_matrix(l, v);
        if (ir_has(l->k, v, IR_CONVERGENT))
            return l->backend->lower_special(l, v, NULL);
        return ir_has(l->k, v, IR_READS | IR_WRITES) ? lower_access(l, v) : lower_arithmetic(l, v);
    }
}

void lower_region(lowering *l, ir_value region) {
    IR_EACH(v, l->k, region) {
        set_line(l, ir_at(l->k, v)->place);
        if (!ir_has_slot(l->k, v))
            l->values[v] = lower_statement(l, v);
    }
}
