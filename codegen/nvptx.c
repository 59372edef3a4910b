// NVIDIA GPUs. What LLVM has no form for is inline PTX.
#include "codegen/nvptx.h"

#include <string.h>

EMBED(nvptx_math, MATH_DIRECTORY "/nvptx.bc");

enum { EVERY_LANE = -1, LAST_LANE = 31 };

static LLVMTargetMachineRef new_nvptx_machine(const target *t) {
    char features[16];
    snprintf(features, sizeof features, "+ptx%d", t->ptx_version);
    return new_machine("nvptx64-nvidia-cuda", t->name, features);
}

// No kernel lets the next start before its own blocks have ended: blocks that are placed beside
// them would crowd on some cores.
static void await_turn(lowering *l) {
    call_intrinsic(l, "llvm.nvvm.griddepcontrol.wait", NULL, NULL, 0);
}

static void finish_function(lowering *l) {
    const int *block = l->k->settings.block;
    LLVMSetFunctionCallConv(l->function, LLVMPTXKernelCallConv);
    add_attribute(l, l->function, LLVMAttributeFunctionIndex, "convergent", 0);
    add_text_attribute(l, "nvvm.reqntid", "%d,%d,%d", block[0], block[1], block[2]);
    if (l->k->settings.blocks_per_core)
        add_text_attribute(l, "nvvm.minctasm", "%d", l->k->settings.blocks_per_core);
}

// An instruction on up to four 32-bit registers. After `form` come the results, then the address,
// then what is given.
static value access_words(lowering *l, const char *form, value address, value given, wf_type result,
                          bool has_effects) {
    static const char *const groups[][3] = {{"$0", "{$0, $1}", "{$0, $1, $2, $3}"},
                                            {"$1", "{$1, $2}", "{$1, $2, $3, $4}"},
                                            {"$2", "{$3, $4}", "{$5, $6, $7, $8}"}};
    int count = result ? (int)(wf_type_size(result) + 3) / 4 : 0, outputs = count;
    value arguments[5] = {address}, words = given ? to_words(l, given, &count) : NULL;
    for (int i = 0; i < count && given; i++)
        arguments[1 + i] = lane_at(l, words, i);
    char text[160], constraints[64];
    int width = count / 2;
    snprintf(text, sizeof text, "%s %s%s[$%d]%s%s;", form, result ? groups[0][width] : "",
             result ? ", " : "", outputs, given ? ", " : "",
             given ? groups[result ? 2 : 1][width] : "");
    snprintf(constraints, sizeof constraints, "%.*sl%.*s%s", 3 * outputs, "=r,=r,=r,=r,",
             given ? 2 * count : 0, ",r,r,r,r", has_effects ? ",~{memory}" : "");
    LLVMTypeRef word = int_type(l, 32), fields[] = {word, word, word, word};
    LLVMTypeRef type = outputs > 1
                           ? LLVMStructTypeInContext(l->context, fields, (unsigned)outputs, false)
                           : type_for(l, outputs ? WF_U32 : WF_VOID);
    value registers =
        call_assembly(l, text, constraints, has_effects, type, arguments, given ? 1 + count : 1);
    if (!result)
        return registers;
    words = LLVMGetPoison(type_for(l, wf_vector(WF_U32, outputs)));
    for (int i = 0; i < outputs; i++)
        words =
            with_lane(l, words, i,
                      outputs > 1 ? LLVMBuildExtractValue(l->builder, registers, (unsigned)i, "")
                                  : registers);
    return from_words(l, words, type_for(l, wf_vector(WF_U8, (int)wf_type_size(result))));
}

static value lower_hinted(lowering *l, ir_value v, value address) {
    static const char *const shapes[] = {
        [1] = "b8", [2] = "b16", [4] = "b32", [8] = "v2.b32", [16] = "v4.b32"};
    const ir_instruction *in = ir_at(l->k, v), *root = ir_at(l->k, ir_root(l->k, in->operands[0]));
    size_t size = wf_type_size(ir_type(l->k, in->operands[0]));
    if (root->op != IR_BUFFER || size != alignment_of(l->k, in->operands[0]))
        return NULL;
    bool constant = is_constant_buffer(l, root);
    char form[48];
    snprintf(form, sizeof form, "%s.global.%s%s.%s", in->op == IR_LOAD ? "ld" : "st",
             in->flags & WF_STREAMING ? "cs" : "cg", constant ? ".nc" : "", shapes[size]);
    return access_words(l, form, address, in->op == IR_LOAD ? NULL : stored_value(l, v), in->type,
                        !constant);
}

// The end of an atom instruction, such as "min.s32".
static void name_update(char *name, size_t size, ir_op op, wf_type type) {
    static const char *const verbs[IR_OP_COUNT] = {
        [IR_ATOMIC_EXCHANGE] = "exch", [IR_ATOMIC_COMPARE_SWAP] = "cas", [IR_ATOMIC_ADD] = "add",
        [IR_ATOMIC_MIN] = "min",       [IR_ATOMIC_MAX] = "max",          [IR_ATOMIC_AND] = "and",
        [IR_ATOMIC_OR] = "or",         [IR_ATOMIC_XOR] = "xor"};
    bool compares = op == IR_ATOMIC_MIN || op == IR_ATOMIC_MAX;
    int bits = ir_scalar(type)->bits, lanes = wf_type_lanes(type);
    if (op != IR_ATOMIC_ADD && !compares)
        snprintf(name, size, "%s.b%d", verbs[op], bits);
    else if (!wf_type_is_float(type))
        snprintf(name, size, "%s.%c%d", verbs[op], compares && wf_type_is_signed(type) ? 's' : 'u',
                 bits);
    else if (bits > 16 && lanes > 1)
        snprintf(name, size, "add.v%d.f32", lanes);
    else
        snprintf(name, size, "add.%s%s", bits == 16 ? "noftz." : "", wf_type_name(type));
}

// An atom instruction whose operands take one register each.
static value update_register(lowering *l, const char *form, ir_value v, value address) {
    const ir_instruction *in = ir_at(l->k, v);
    size_t size = wf_type_size(in->type);
    LLVMTypeRef type = int_type(l, 8 * size);
    value arguments[] = {address, bit_cast(l, operand_of(l, v, 2), type),
                         bit_cast(l, operand_of(l, v, in->count - 1), type)};
    const char *letter = size == 2 ? "h" : size == 4 ? "r" : "l";
    bool swaps = in->op == IR_ATOMIC_COMPARE_SWAP;
    char text[128], constraints[32];
    snprintf(text, sizeof text, "%s $0, [$1], $2%s;", form, swaps ? ", $3" : "");
    snprintf(constraints, sizeof constraints, "=%s,l,%s%s%s,~{memory}", letter, letter,
             swaps ? "," : "", swaps ? letter : "");
    return call_assembly(l, text, constraints, true, type, arguments, in->count - 1);
}

// LLVM 22 drops an update's order and scope, and swaps the whole word around 16 bits. It is left
// with the swap of a byte, which PTX lacks.
static value lower_update(lowering *l, ir_value v, value address) {
    static const char *const scopes[SCOPES] = {"cta", "gpu", "sys"};
    static const char *const orders[2][2] = {{"relaxed", "release"}, {"acquire", "acq_rel"}};
    const ir_instruction *in = ir_at(l->k, v);
    if (wf_type_size(in->type) == 1)
        return NULL;
    if (in->flags & WF_SEQUENTIAL) // which in PTX only a fence can be
        lower_fence(l, in->flags);
    bool acquires = in->flags & (WF_ACQUIRE | WF_SEQUENTIAL), releases = in->flags & WF_RELEASE;
    char name[32], form[64];
    name_update(name, sizeof name, in->op, in->type);
    snprintf(form, sizeof form, "atom.%s.%s.%s.%s", orders[acquires][releases],
             scopes[scope_of(in->flags)], ir_is_shared(l->k, in->operands[0]) ? "shared" : "global",
             name);
    return wf_type_scalar(in->type) == WF_F32 && in->type != WF_F32
               ? access_words(l, form, address, stored_value(l, v), in->type, true)
               : update_register(l, form, v, address);
}

static value lower_vote(lowering *l, ir_value v) {
    const char *name = "llvm.nvvm.vote.ballot.sync";
    value given = operand_of(l, v, 0);
    if (ir_is(l->k, v, IR_MATCH)) {
        int count;
        given = to_words(l, given, &count);
        given = bit_cast(l, given, int_type(l, 32 * (size_t)count));
        name = count == 1 ? "llvm.nvvm.match.any.sync.i32" : "llvm.nvvm.match.any.sync.i64";
    }
    value mask = call_intrinsic(l, name, NULL, ARGUMENTS(constant_i32(l, EVERY_LANE), given));
    return LLVMBuildZExt(l->builder, mask, int_type(l, 64), "");
}

static value lower_special(lowering *l, ir_value v, value address) {
    const ir_instruction *in = ir_at(l->k, v);
    switch (in->op) {
    case IR_BARRIER:
        return call_intrinsic(l, "llvm.nvvm.barrier.cta.sync.aligned.all", NULL,
                              ARGUMENTS(constant_i32(l, 0)));
    case IR_WARP_BARRIER:
        return call_intrinsic(l, "llvm.nvvm.bar.warp.sync", NULL,
                              ARGUMENTS(constant_i32(l, EVERY_LANE)));
    case IR_BALLOT:
    case IR_MATCH: return lower_vote(l, v);
    default:
        if (ir_has(l->k, v, IR_READS) && ir_has(l->k, v, IR_WRITES))
            return lower_update(l, v, address);
        if (in->flags & IR_ASYNC && lower_async_store(l, v, address))
            return address;
        return in->flags & IR_HINTS ? lower_hinted(l, v, address) : NULL;
    }
}

static value shuffle_word(lowering *l, value word, value lane, bool by_xor) {
    return call_intrinsic(
        l, by_xor ? "llvm.nvvm.shfl.sync.bfly.i32" : "llvm.nvvm.shfl.sync.idx.i32", NULL,
        ARGUMENTS(constant_i32(l, EVERY_LANE), word, lane, constant_i32(l, LAST_LANE)));
}

static value approximate(lowering *l, ir_op op, value x) {
    static const char *const forms[IR_OP_COUNT] = {
        [IR_DIV] = "rcp.approx.ftz",     [IR_SQRT] = "sqrt.approx.ftz",
        [IR_RSQRT] = "rsqrt.approx.ftz", [IR_EXP2] = "ex2.approx.ftz",
        [IR_LOG2] = "lg2.approx.ftz",    [IR_SIN] = "sin.approx.ftz",
        [IR_COS] = "cos.approx.ftz",     [IR_TANH] = "tanh.approx"};
    if (op == IR_TANH && strcmp(l->target->name, "sm_70") == 0)
        return NULL;
    char text[48];
    snprintf(text, sizeof text, "%s.f32 $0, $1;", forms[op]);
    return call_assembly(l, text, "=f,f", false, LLVMTypeOf(x), &x, 1);
}

// PTX saturates by itself, and rounds as it is told. LLVM would spend seven more instructions. Only
// in 64 bits does it not make 0 of a NaN.
static value f32_to_integer(lowering *l, value x, wf_type to, bool rounds) {
    int bits = ir_scalar(to)->bits;
    if (bits == 64)
        x = choose(l, LLVMBuildFCmp(l->builder, LLVMRealORD, x, x, ""), x, float_of(l, WF_F32, 0));
    char text[32];
    snprintf(text, sizeof text, "cvt.r%ci.%c%d.f32 $0, $1;", rounds ? 'n' : 'z',
             wf_type_is_signed(to) ? 's' : 'u', bits);
    return call_assembly(l, text, bits == 64 ? "=l,f" : "=r,f", false, int_type(l, (size_t)bits),
                         &x, 1);
}

const backend nvptx_backend = {
    .new_machine = new_nvptx_machine,
    // The driver optimizes again, so a short pipeline gives the same code in half the time.
    .passes = "always-inline,globaldce,function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-"
              "verify-fixpoint>,"
              "jump-threading,loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),sroa,"
              "instcombine<no-verify-fixpoint>,simplifycfg)",
    .global_space = 1,
    .shared_space = 3,
    .scopes = {"block", "device", ""},
    .math = nvptx_math,
    .math_end = nvptx_math_end,
    .await_turn = await_turn,
    .finish_function = finish_function,
    .binary = LLVMAssemblyFile,
    .thread_id = "llvm.nvvm.read.ptx.sreg.tid",
    .block_id = "llvm.nvvm.read.ptx.sreg.ctaid",
    .lower_special = lower_special,
    .lower_matrix = lower_nvptx_matrix,
    .shuffle_word = shuffle_word,
    .approximate = approximate,
    .f32_to_integer = f32_to_integer,
};
