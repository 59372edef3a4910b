// Spells out the atomics and warp ops that the target lacks, in terms of those that all have.
#include "passes/pass.h"

typedef struct update {
    ir_op op;
    unsigned flags;
    ir_value memory, index, value;
} update;

static const ir_op combining_ops[IR_OP_COUNT] = {
    [IR_ATOMIC_ADD] = IR_ADD, [IR_ATOMIC_MIN] = IR_MIN, [IR_ATOMIC_MAX] = IR_MAX,
    [IR_ATOMIC_AND] = IR_AND, [IR_ATOMIC_OR] = IR_OR,   [IR_ATOMIC_XOR] = IR_XOR};

static bool is_native(const pass *p, const update *u) {
    wf_type type = ir_type(p->to, u->value);
    unsigned features = p->options->features;
    int lanes = wf_type_lanes(type);
    if (!wf_type_is_float(type) || u->op == IR_ATOMIC_EXCHANGE) // GPUs start at 32 bits
        return lanes == 1 && (wf_type_size(type) >= 4 || !(features & HAS_THREADS));
    if (u->op != IR_ATOMIC_ADD) // no target's float min and max pass a NaN on
        return false;
    // The packed forms need their full alignment.
    bool packs = ir_is_shared(p->to, u->memory) ||
                 ir_at(p->to, ir_root(p->to, u->memory))->flags & IR_ALIGNED;
    switch (wf_type_scalar(type)) {
    case WF_F16: return features & HAS_F16_ATOMIC_ADD && (lanes == 1 || (lanes == 2 && packs));
    case WF_BF16: return features & HAS_BF16_ATOMIC_ADD && (lanes == 1 || (lanes == 2 && packs));
    case WF_F32:
        return lanes == 1 || (features & HAS_F32_VECTOR_ATOMIC_ADD && (lanes == 2 || lanes == 4) &&
                              packs && !ir_is_shared(p->to, u->memory));
    default: return lanes == 1;
    }
}

static ir_value emit_swap_loop(ir_kernel *k, const update *u) {
    ir_op op = combining_ops[u->op];
    // Any guess will do, as a swap that fails tells what was there.
    ir_value loop = IR_OP(k, IR_WHILE, ir_constant(k, ir_type(k, u->value), 0));
    ir_value guess = ir_carried(k, loop, 0), wanted = op ? IR_OP(k, op, guess, u->value) : u->value;
    ir_value found =
        IR_FLAGGED(k, IR_ATOMIC_COMPARE_SWAP, u->flags, u->memory, u->index, guess, wanted);
    IR_OP(k, IR_YIELD, IR_OP(k, IR_NE, ir_unsigned(k, found), ir_unsigned(k, guess)), found);
    IR_OP(k, IR_YIELD, found);
    return ir_result(k, loop, 0);
}

static ir_value emit_update(pass *p, update u);

// Halves a vector while that is even, since a pair or four may be native.
static ir_value emit_in_parts(pass *p, update whole) {
    ir_kernel *k = p->to;
    wf_type type = ir_type(k, whole.value);
    int lanes = wf_type_lanes(type), parts = lanes % 2 ? lanes : 2, width = lanes / parts;
    update part = whole;
    part.memory =
        IR_AS(k, IR_REINTERPRET, wf_vector(wf_type_scalar(type), width), ir_root(k, whole.memory));
    ir_value first = ir_op_int(k, IR_MUL, ir_cast(k, whole.index, k->settings.index), parts);
    ir_value scalars[WF_MAX_LANES];
    for (int i = 0; i < parts; i++) {
        for (int lane = i * width; lane < (i + 1) * width; lane++)
            scalars[lane] = ir_lane(k, whole.value, lane);
        part.index = ir_op_int(k, IR_ADD, first, i);
        part.value = ir_construct(k, &scalars[(ptrdiff_t)i * width], width);
        ir_value before = emit_update(p, part);
        for (int lane = 0; lane < width; lane++)
            scalars[i * width + lane] = ir_lane(k, before, lane);
    }
    return ir_construct(k, scalars, lanes);
}

static ir_value emit_update(pass *p, update u) {
    if (is_native(p, &u))
        return IR_FLAGGED(p->to, u.op, u.flags, u.memory, u.index, u.value);
    return wf_type_lanes(ir_type(p->to, u.value)) > 1 ? emit_in_parts(p, u)
                                                      : emit_swap_loop(p->to, &u);
}

// Each bit's ballot strikes out the lanes that differ from this one there.
static ir_value emit_match(ir_kernel *k, ir_value value) {
    ir_value bits = ir_unsigned(k, value);
    wf_type type = ir_type(k, bits);
    ir_value everyone = IR_OP(k, IR_BALLOT, ir_int(k, WF_BOOL, 1));
    ir_value width = ir_int(k, type, ir_scalar(ir_type(k, value))->bits);
    ir_value loop = IR_OP(k, IR_FOR, ir_int(k, type, 0), width, ir_int(k, type, 1), everyone);
    ir_value bit = ir_op_int(k, IR_AND, IR_OP(k, IR_SHR, bits, ir_loop_index(loop)), 1);
    ir_value is_set = ir_cast(k, bit, WF_BOOL), set = IR_OP(k, IR_BALLOT, is_set);
    ir_value alike = IR_OP(k, IR_SELECT, is_set, set, IR_OP(k, IR_NOT, set));
    IR_OP(k, IR_YIELD, IR_OP(k, IR_AND, ir_carried(k, loop, 0), alike));
    return ir_result(k, loop, 0);
}

static void emulate(pass *p, ir_value v) {
    const ir_instruction *in = ir_at(p->from, v);
    if (combining_ops[in->op] || in->op == IR_ATOMIC_EXCHANGE) {
        update u = {in->op, in->flags, pass_operand(p, v, 0), pass_operand(p, v, 1),
                    pass_operand(p, v, 2)};
        if (!is_native(p, &u))
            pass_remark(p, v, "%s of %s is not one instruction here", ir_ops[in->op].name,
                        wf_type_name(in->type));
        p->map[v] = emit_update(p, u);
    } else if (in->op == IR_MATCH && !(p->options->features & HAS_MATCH)) {
        pass_remark(p, v, "match became a ballot for each bit");
        p->map[v] = emit_match(p->to, pass_operand(p, v, 0));
    } else {
        pass_copy(p, v);
    }
}

void pass_emulate(pass *p) {
    pass_kernel(p, emulate, NULL);
}
