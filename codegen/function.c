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
    for (int part = 0; part < IR_MAILBOX_PARTS && ir_find(k, 1, k->count, IR_MESSAGE); part++)
        fit &= add_slot(rules, mailbox_slot(part));
    return fit;
}

value slot_argument(const lowering *l, ir_slot slot) {
    return LLVMGetParam(l->function, find_slot(l->rules, slot));
}

value host_argument(const lowering *l, unsigned which) {
    return LLVMGetParam(l->function, l->rules->slot_count + which);
}

static LLVMTypeRef slot_type(const lowering *l, ir_slot slot) {
    if (slot.kind == IR_SLOT_BUFFER ||
        (slot.kind == IR_SLOT_MAILBOX && slot.axis != IR_MAILBOX_SENDER))
        return LLVMPointerTypeInContext(l->context, l->backend->global_space);
    return int_type(l, slot.kind == IR_SLOT_SHARED ? 32 : 8 * wf_type_size(slot.type));
}

// LLVM would move accesses to a noalias buffer across barriers and fences.
static bool shares_writes(const ir_kernel *k) {
    for (ir_value v = 1; v < k->count; v++)
        if (ir_has(k, v, IR_CONVERGENT | IR_ATOMIC) || ir_is(k, v, IR_FENCE))
            return true;
    return false;
}

static ir_value find_changing_access(const ir_kernel *k) {
    ir_value v = 1;
    for (; v < k->count; v++) {
        const ir_instruction *root = ir_at(k, ir_root(k, ir_operand(k, v, 0)));
        if (ir_has(k, v, IR_READS | IR_WRITES) && root->op == IR_BUFFER &&
            (root->flags & (IR_WRITE | IR_DISJOINT)) != IR_DISJOINT)
            break;
    }
    return v;
}

static void describe_buffers(const lowering *l) {
    bool shared_writes = shares_writes(l->k);
    for (unsigned i = 0; i < l->rules->slot_count; i++) {
        ir_slot slot = l->rules->slots[i];
        if (slot.kind != IR_SLOT_BUFFER)
            continue;
        const ir_instruction *buffer = ir_at(l->k, l->k->parameters[slot.parameter]);
        LLVMSetValueName2(LLVMGetParam(l->function, i), buffer->text, strlen(buffer->text));
        if (!(buffer->flags & IR_WRITE))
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
static value shared_memory(const lowering *l) {
    if (l->target->family == HOST_FAMILY)
        return host_argument(l, HOST_SHARED);
    value shared = LLVMGetNamedGlobal(l->module, "shared_memory");
    if (!shared) {
        shared = LLVMAddGlobalInAddressSpace(l->module, LLVMArrayType2(int_type(l, 8), 0),
                                             "shared_memory", l->backend->shared_space);
        LLVMSetAlignment(shared, 16);
    }
    return shared;
}

static void place_shared_arrays(lowering *l) {
    size_t offset = 0;
    for (ir_value v = 1; v < l->k->count; v++) {
        if (ir_is(l->k, v, IR_SHARED)) {
            l->values[v] =
                offset_by(l, shared_memory(l), constant_bits(l, int_type(l, 64), offset), 1);
            offset += ir_shared_size(ir_type(l->k, v), ir_at(l->k, v)->number);
        }
    }
    for (unsigned i = 0; i < l->rules->slot_count; i++)
        if (l->rules->slots[i].kind == IR_SLOT_SHARED)
            l->values[l->k->parameters[l->rules->slots[i].parameter]] =
                offset_by(l, shared_memory(l), LLVMGetParam(l->function, i), 1);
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
    name_symbol(l->rules->symbol, k->name, position);
    l->k = k;
    if (!gather_slots(l))
        return wf_error(WF_UNSUPPORTED, "kernel '%s' takes more than %d numbers from its launch",
                        k->name, MAX_SLOTS);
    l->first_changing_access = find_changing_access(k);
    l->values = (value *)calloc(k->count, sizeof(value));
    if (!l->values)
        return wf_error(WF_OUT_OF_MEMORY, "out of host memory");
    declare_function(l);
    LLVMPositionBuilderAtEnd(l->builder, new_block(l));
    begin_line_info(l);
    place_shared_arrays(l);
    lower_region(l, 0);
    LLVMBuildRetVoid(l->builder);
    l->backend->finish_function(l);
    LLVMSetCurrentDebugLocation2(l->builder, NULL);
    free((void *)l->values);
    return WF_OK;
}
