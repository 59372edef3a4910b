// A kernel's LLVM function: its name, and an argument for each slot that it uses.
#include "codegen/lower.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STACK_BYTES = 1 << 18 };

// The prefix keeps clear of libm's names and PTX's keywords, and the filter of any assembler's
// syntax.
static void name_symbol(char symbol[MAX_SYMBOL], const char *name, int position) {
    snprintf(symbol, MAX_SYMBOL, position ? "weft_%.64s_%d" : "weft_%.64s", name, position + 1);
    for (; *symbol; symbol++)
        if (!isalnum_l((unsigned char)*symbol, ir_c_locale()))
            *symbol = '_';
}

static unsigned find_slot(const calling_rules *rules, ir_slot slot) {
    unsigned position = 0;
    while (position < rules->slot_count && memcmp(&rules->slots[position], &slot, sizeof slot) != 0)
        position++;
    return position;
}

static bool add_slot(calling_rules *rules, ir_slot slot) {
    unsigned position = find_slot(rules, slot);
    if (position == rules->slot_count && position < MAX_SLOTS)
        rules->slots[rules->slot_count++] = slot;
    return position < MAX_SLOTS;
}

static bool gather_slots(const lowering *l) {
    const ir_kernel *k = l->k;
    calling_rules *rules = l->rules;
    bool fit = !takes_first_block(l) || add_slot(rules, FIRST_BLOCK_SLOT);
    for (ir_value v = 1; v < k->count; v++)
        for (int i = 0; i < ir_at(k, v)->count && !ir_has_slot(k, v); i++)
            if (ir_has_slot(k, ir_operand(k, v, i)))
                fit &= add_slot(rules, ir_slot_of(k, ir_operand(k, v, i)));
    for (ir_value v = 0; (v = ir_find(k, v + 1, k->count, IR_COPIES_BOX));)
        fit &= add_slot(rules, ir_tensor_map_slot(k, v));
    for (int part = 0; part < IR_MAILBOX_PARTS && ir_find(k, 1, k->count, IR_MESSAGE); part++)
        fit &= add_slot(rules, mailbox_slot(part));
    return fit;
}

static int count_tensor_maps(const calling_rules *rules) {
    int count = 0;
    for (uint32_t i = 0; i < rules->slot_count; i++)
        count += rules->slots[i].kind == IR_SLOT_TENSOR_MAP;
    return count;
}

value slot_argument(const lowering *l, ir_slot slot) {
    return LLVMGetParam(l->function, find_slot(l->rules, slot));
}

value host_argument(const lowering *l, unsigned which) {
    return LLVMGetParam(l->function, l->rules->slot_count + which);
}

static LLVMTypeRef slot_type(const lowering *l, ir_slot slot) {
    if (slot.kind == IR_SLOT_TENSOR_MAP)
        return LLVMPointerTypeInContext(l->context, 0);
    if (slot.kind == IR_SLOT_BUFFER ||
        (slot.kind == IR_SLOT_MAILBOX && slot.axis != IR_MAILBOX_SENDER))
        return LLVMPointerTypeInContext(l->context, l->backend->global_space);
    return int_type(l, slot.kind == IR_SLOT_SHARED ? 32 : 8 * wf_type_size(slot.type));
}

// LLVM would move accesses to a noalias buffer across barriers and fences.
static bool shares_writes(const ir_kernel *k) {
    for (ir_value v = 1; v < k->count; v++)
        if (ir_has(k, v, IR_CONVERGENT | IR_ATOMIC | IR_WARPGROUPS) || ir_is(k, v, IR_FENCE))
            return true;
    return false;
}

bool is_constant_buffer(const lowering *l, const ir_instruction *buffer) {
    return (buffer->flags & (IR_WRITE | IR_DISJOINT)) == IR_DISJOINT && !l->rules->starts_early;
}

static ir_value find_changing_access(const lowering *l) {
    const ir_kernel *k = l->k;
    ir_value v = 1;
    for (; v < k->count; v++) {
        const ir_instruction *root = ir_at(k, ir_root(k, ir_operand(k, v, 0)));
        if (ir_has(k, v, IR_READS | IR_WRITES) && root->op == IR_BUFFER &&
            !is_constant_buffer(l, root))
            break;
    }
    return v;
}

// It is passed by value, and the copy engine reads it where it is.
static void describe_tensor_map(const lowering *l, unsigned position) {
    LLVMTypeRef type = LLVMArrayType2(int_type(l, 8), IR_TENSOR_MAP_BYTES);
    LLVMAddAttributeAtIndex(
        l->function, position,
        LLVMCreateTypeAttribute(l->context, LLVMGetEnumAttributeKindForName("byval", 5), type));
    LLVMAddAttributeAtIndex(l->function, position,
                            LLVMCreateStringAttribute(l->context, "nvvm.grid_constant", 18, "", 0));
    add_attribute(l, l->function, (int)position, "align", IR_TENSOR_MAP_ALIGNMENT);
}

static void describe_buffers(const lowering *l) {
    bool shared_writes = shares_writes(l->k);
    for (unsigned i = 0; i < l->rules->slot_count; i++) {
        ir_slot slot = l->rules->slots[i];
        if (slot.kind == IR_SLOT_TENSOR_MAP)
            describe_tensor_map(l, i + 1);
        if (slot.kind != IR_SLOT_BUFFER)
            continue;
        const ir_instruction *buffer = ir_at(l->k, l->k->parameters[slot.parameter]);
        LLVMSetValueName2(LLVMGetParam(l->function, i), buffer->text, strlen(buffer->text));
        if (is_constant_buffer(l, buffer))
            add_attribute(l, l->function, (int)i + 1, "readonly", 0);
        if (buffer->flags & IR_DISJOINT && !(buffer->flags & IR_WRITE && shared_writes))
            add_attribute(l, l->function, (int)i + 1, "noalias", 0);
        if (buffer->flags & IR_ALIGNED)
            add_attribute(l, l->function, (int)i + 1, "align", 16);
    }
}

static void declare_function(lowering *l) {
    LLVMTypeRef types[MAX_SLOTS + HOST_ARGUMENTS];
    unsigned count = 0;
    for (; count < l->rules->slot_count; count++)
        types[count] = slot_type(l, l->rules->slots[count]);
    for (int i = 0; i < HOST_ARGUMENTS && l->target->family == HOST_FAMILY; i++)
        types[count++] =
            i == HOST_SHARED ? LLVMPointerTypeInContext(l->context, 0) : int_type(l, 64);
    l->function = LLVMAddFunction(l->module, l->rules->symbol,
                                  LLVMFunctionType(type_for(l, WF_VOID), types, count, false));
    add_attribute(l, l->function, LLVMAttributeFunctionIndex, "nounwind", 0);
    describe_buffers(l);
}

// All shared memory is sized at launch, so that one rule serves static and dynamic arrays alike.
static value shared_memory(const lowering *l, bool aligns_tiles) {
    if (l->target->family == HOST_FAMILY)
        return host_argument(l, HOST_SHARED);
    value shared = LLVMGetNamedGlobal(l->module, "shared_memory");
    if (!shared) {
        shared = LLVMAddGlobalInAddressSpace(l->module, LLVMArrayType2(int_type(l, 8), 0),
                                             "shared_memory", l->backend->shared_space);
        LLVMSetAlignment(shared, 16);
    }
    if (aligns_tiles)
        LLVMSetAlignment(shared, IR_SWIZZLE_BYTES);
    return shared;
}

// Arrays of whole swizzles come first, which aligns them for tiles.
static void place_shared_arrays(lowering *l) {
    bool aligns_tiles = ir_find(l->k, 1, l->k->count, IR_WARPGROUPS);
    size_t offset = 0;
    for (int whole = 1; whole >= 0; whole--) {
        for (ir_value v = 1; v < l->k->count; v++) {
            if (!ir_is(l->k, v, IR_SHARED))
                continue;
            size_t size = ir_shared_size(ir_type(l->k, v), ir_at(l->k, v)->number);
            if ((size % IR_SWIZZLE_BYTES == 0) != whole)
                continue;
            l->values[v] = offset_by(l, shared_memory(l, aligns_tiles),
                                     constant_bits(l, int_type(l, 64), offset), 1);
            offset += size;
        }
    }
    for (unsigned i = 0; i < l->rules->slot_count; i++)
        if (l->rules->slots[i].kind == IR_SLOT_SHARED)
            l->values[l->k->parameters[l->rules->slots[i].parameter]] =
                offset_by(l, shared_memory(l, false), LLVMGetParam(l->function, i), 1);
}

static wf_status check_limits(const lowering *l, const ir_kernel *k) {
    size_t shared = ir_static_shared_bytes(k), stack = 0;
    // On the host the arrays that stand for threads count too, and the launch checks the user's
    // own.
    size_t limit = k->settings.serial ? IR_MAX_NARROW : (size_t)l->target->shared_kib << 10;
    for (ir_value v = 1; v < k->count; v++)
        stack += ir_is(k, v, IR_PRIVATE) ? ir_at(k, v)->number * wf_type_size(ir_type(k, v)) : 0;
    if (k->settings.serial != (l->target->family == HOST_FAMILY))
        return wf_error(WF_UNSUPPORTED, "kernel '%s' is serial, which only the host can run",
                        k->name);
    if (shared > limit)
        return wf_error(WF_UNSUPPORTED,
                        "kernel '%s' needs %zu bytes of shared memory, but %s has %zu", k->name,
                        shared, l->target->name, limit);
    if (stack > MOST_STACK_BYTES)
        return wf_error(WF_UNSUPPORTED,
                        "kernel '%s' has over %d bytes of private arrays once it is unrolled",
                        k->name, MOST_STACK_BYTES);
    return WF_OK;
}

wf_status lower_kernel(lowering *l, const ir_kernel *k, int position) {
    wf_status status = check_limits(l, k);
    if (status)
        return status;
    *l->rules = rules_for(k);
    l->rules->starts_early = k->settings.early_start && l->target->features & HAS_EARLY_START;
    name_symbol(l->rules->symbol, k->name, position);
    l->k = k;
    if (!gather_slots(l))
        return wf_error(WF_UNSUPPORTED, "kernel '%s' takes more than %d numbers from its launch",
                        k->name, MAX_SLOTS);
    l->first_changing_access = find_changing_access(l);
    if (count_tensor_maps(l->rules) > IR_MAX_TENSOR_MAPS)
        return wf_error(WF_UNSUPPORTED,
                        "kernel '%s' has bulk copies of more than %d buffers and heights", k->name,
                        IR_MAX_TENSOR_MAPS);
    l->values = (value *)calloc(k->count, sizeof(value));
    if (!l->values)
        return wf_error(WF_OUT_OF_MEMORY, "out of host memory");
    declare_function(l);
    LLVMPositionBuilderAtEnd(l->builder, new_block(l));
    begin_line_info(l);
    if (l->rules->starts_early)
        l->backend->await_turn(l);
    place_shared_arrays(l);
    lower_region(l, 0);
    LLVMBuildRetVoid(l->builder);
    l->backend->finish_function(l);
    LLVMSetCurrentDebugLocation2(l->builder, NULL);
    free((void *)l->values);
    return WF_OK;
}
