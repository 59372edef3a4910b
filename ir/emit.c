// The one way into a kernel, for the builder, the parser and the passes alike.
#include "ir/ir.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static bool make_room(ir_kernel *k) {
    if (k->count >= (uint32_t)IR_MAX_INSTRUCTIONS * (k->lowered ? IR_GROWTH : 1))
        return ir_fail(k, "the kernel has more than %u instructions", k->count);
    return k->count < k->capacity || ir_reserve(k, 2 * k->capacity);
}

static ir_value append(ir_kernel *k, ir_instruction in) {
    size_t bytes = (size_t)in.count * sizeof *in.operands;
    void *operands = bytes ? ir_allocate(k, bytes) : NULL;
    in.operands = operands ? memcpy(operands, in.operands, bytes) : NULL;
    in.text = in.text ? ir_keep_text(k, in.text, strlen(in.text)) : NULL;
    in.place = k->place;
    in.region = ir_ops[in.op].traits & IR_GLOBAL ? 0 : k->region;
    in.close = in.next_user = 0;
    if (k->error || !make_room(k))
        return 0;
    k->instructions[k->count] = in;
    return k->count++;
}

static bool are_twins(const ir_instruction *a, const ir_instruction *b) {
    return a->op == b->op && a->type == b->type && a->flags == b->flags && a->number == b->number &&
           a->count == b->count &&
           (!a->count || !memcmp(a->operands, b->operands, (size_t)a->count * sizeof *a->operands));
}

static uint32_t hash_of(const ir_instruction *in) {
    uint64_t head[] = {in->number, (uint64_t)in->type << 32 | in->op};
    return (uint32_t)XXH3_64bits_withSeed(in->operands, (size_t)in->count * sizeof *in->operands,
                                          XXH3_64bits(head, sizeof head));
}

// The slot of the hash set that holds the instruction's twin, or that would. NULL has no twin.
static ir_seen *find_slot(const ir_kernel *k, uint32_t hash, const ir_instruction *in) {
    for (uint32_t at = hash;; at++) {
        ir_seen *slot = &k->seen[at & (k->seen_capacity - 1)];
        if (!slot->value || (in && slot->hash == hash && are_twins(ir_at(k, slot->value), in)))
            return slot;
    }
}

void ir_expect_constant(const ir_kernel *k, const ir_instruction *constant) {
    if (k->seen)
        __builtin_prefetch(&k->seen[hash_of(constant) & (k->seen_capacity - 1)]);
}

static bool grow_seen(ir_kernel *k) {
    ir_seen *old = k->seen;
    uint32_t old_capacity = k->seen_capacity, capacity = old ? 2 * old_capacity : 256;
    ir_seen *grown = calloc(capacity, sizeof *grown);
    if (!grown)
        return ir_out_of_memory(k);
    k->seen = grown;
    k->seen_capacity = capacity;
    for (uint32_t i = 0; old && i < old_capacity; i++)
        if (old[i].value)
            *find_slot(k, old[i].hash, NULL) = old[i];
    free(old);
    return true;
}

static ir_value reuse_through_set(ir_kernel *k, ir_instruction in) {
    if (2 * k->seen_count >= k->seen_capacity && !grow_seen(k))
        return 0;
    uint32_t hash = hash_of(&in);
    ir_seen *slot = find_slot(k, hash, &in);
    if (!slot->value || !ir_in_scope(k, slot->value)) {
        k->seen_count += !slot->value;
        *slot = (ir_seen){hash, append(k, in)};
    }
    return slot->value;
}

// Most instructions are among the first few to use their newest operand, which then lists them.
// Only the rest need the hash set, which in a long kernel does not fit the cache.
static ir_value reuse_or_append(ir_kernel *k, ir_instruction in) {
    enum { MOST_LISTED = 4 };
    ir_value newest = 0;
    for (int i = 0; i < in.count; i++)
        newest = in.operands[i] > newest ? in.operands[i] : newest;
    ir_value before = 0, twin = ir_at(k, newest)->first_user;
    int listed = 0;
    for (; twin && !are_twins(ir_at(k, twin), &in); twin = ir_at(k, twin)->next_user, listed++)
        before = twin;
    if (!newest || listed == MOST_LISTED)
        return reuse_through_set(k, in);
    if (twin && ir_in_scope(k, twin))
        return twin;
    ir_value made = append(k, in);
    k->instructions[made].next_user = made ? ir_at(k, twin)->next_user : 0;
    *(before ? &k->instructions[before].next_user : &k->instructions[newest].first_user) = made;
    return made;
}

static void append_typed_as(ir_kernel *k, ir_op op, ir_value owner, const ir_value *values,
                            int count) {
    for (int i = 0; i < count; i++)
        append(k, (ir_instruction){.op = op, .type = ir_type(k, values[i]), .number = owner});
}

static ir_value open_region(ir_kernel *k, ir_instruction in) {
    if (k->depth >= IR_MAX_DEPTH * (k->lowered ? IR_GROWTH : 1))
        return ir_fail(k, "blocks are nested more than %d deep", k->depth);
    ir_value control = append(k, in);
    k->region = control;
    k->depth++;
    if (in.op == IR_FOR)
        append_typed_as(k, IR_PARAMETER, control, in.operands, 1);
    append_typed_as(k, IR_PARAMETER, control, ir_firsts(k, control), ir_carried_count(k, control));
    return k->error ? 0 : control;
}

static ir_value close_region(ir_kernel *k, ir_instruction in) {
    ir_value yield = append(k, in), control = ir_control_of(k, k->region);
    if (!yield)
        return 0;
    k->instructions[k->region].close = yield;
    if (k->region == control && !ir_is(k, control, IR_FOR))
        return k->region = yield;
    k->region = ir_at(k, control)->region;
    k->depth--;
    append_typed_as(k, IR_RESULT, control, ir_result_sources(k, control),
                    ir_result_count(k, control));
    return yield;
}

ir_value ir_emit(ir_kernel *k, ir_instruction in) {
    if (k->error || !ir_verify(k, &in))
        return 0;
    unsigned traits = ir_ops[in.op].traits;
    if (traits & IR_CONTROL)
        return open_region(k, in);
    if (in.op == IR_YIELD)
        return close_region(k, in);
    if (traits & IR_IS_PARAMETER)
        return k->parameters[k->parameter_count++] = append(k, in);
    if (!(traits & IR_PURE) || (k->verbatim && in.op != IR_CONSTANT))
        return append(k, in);
    ir_value room[2];
    ir_value simpler = ir_fold(k, &in, room);
    return simpler || k->error ? simpler : reuse_or_append(k, in);
}

void ir_finish(ir_kernel *k) {
    if (k->region && !k->error) {
        const ir_instruction *open = ir_at(k, ir_control_of(k, k->region));
        k->place = open->place;
        ir_fail(k, "this '%s' is never closed; did a C break, return or goto leave its block?",
                ir_ops[open->op].name);
    }
    if (k->lowered)
        return; // a later pass reuses its hash set
    free(k->seen);
    k->seen = NULL;
    k->seen_count = k->seen_capacity = 0;
}

ir_value ir_constant(ir_kernel *k, wf_type type, uint64_t bits) {
    return ir_emit(k, (ir_instruction){.op = IR_CONSTANT, .type = type, .number = bits});
}

ir_value ir_int(ir_kernel *k, wf_type type, int64_t number) {
    return ir_constant(k, type, ir_convert(type, WF_I64, (uint64_t)number));
}

ir_value ir_float(ir_kernel *k, wf_type type, double number) {
    return ir_constant(k, type, wf_type_is_float(type) ? ir_from_double(type, number) : 0);
}

ir_value ir_typed_literal(ir_kernel *k, wf_type type, ir_literal literal) {
    uint64_t bits = 0;
    char text[IR_NUMBER_TEXT];
    if (ir_is_data(type) && !ir_fit_literal(type, literal, &bits))
        return ir_fail(k, "%s cannot hold %s", wf_type_name(type), ir_literal_text(literal, text));
    return ir_constant(k, type, bits);
}

ir_value ir_op_int(ir_kernel *k, ir_op op, ir_value a, int64_t number) {
    return IR_OP(k, op, a, ir_int(k, ir_type(k, a), number));
}

ir_value ir_cast(ir_kernel *k, ir_value v, wf_type scalar) {
    return IR_AS(k, IR_CAST, ir_with_scalar(ir_type(k, v), scalar), v);
}

ir_value ir_bitcast(ir_kernel *k, ir_value v, wf_type scalar) {
    return IR_AS(k, IR_BITCAST, ir_with_scalar(ir_type(k, v), scalar), v);
}

ir_value ir_unsigned(ir_kernel *k, ir_value v) {
    wf_type type = ir_type(k, v);
    return (wf_type_is_float(type) ? ir_bitcast : ir_cast)(k, v, ir_unsigned_of(type));
}

ir_value ir_in_range(ir_kernel *k, ir_value memory, ir_value index, int count) {
    ir_value limit = IR_OP(k, IR_LEN, memory);
    if (count > 1)
        limit = ir_op_int(k, IR_MAX, ir_op_int(k, IR_SUB, limit, count - 1), 0);
    // Seen as unsigned, a negative index is too large.
    bool wide = wf_type_size(ir_type(k, index)) == 8 || wf_type_size(ir_type(k, limit)) == 8;
    wf_type common = wide ? WF_U64 : WF_U32;
    return IR_OP(k, IR_LT, ir_cast(k, index, common), ir_cast(k, limit, common));
}

ir_value ir_lane(ir_kernel *k, ir_value vector, int lane) {
    return IR_OP(k, IR_EXTRACT, vector, ir_int(k, k->settings.index, lane));
}

ir_value ir_construct(ir_kernel *k, const ir_value *scalars, int lanes) {
    return ir_emit(k, (ir_instruction){.op = IR_CONSTRUCT, .operands = scalars, .count = lanes});
}

ir_value ir_nullary(ir_kernel *k, ir_op op, int axis) {
    return ir_emit(k, (ir_instruction){.op = op, .number = (uint64_t)axis});
}

ir_value ir_yield(ir_kernel *k, const ir_value *values, int count) {
    return ir_emit(k, (ir_instruction){.op = IR_YIELD, .operands = values, .count = count});
}

void ir_end_if(ir_kernel *k) {
    ir_yield(k, NULL, 0);
    ir_yield(k, NULL, 0);
}

ir_value ir_count_up(ir_kernel *k, ir_value start, ir_value end) {
    return ir_loop_index(IR_OP(k, IR_FOR, start, end, ir_int(k, ir_type(k, end), 1)));
}
