// NVIDIA's tensor cores and asynchronous copies, from sm_75 on, in inline PTX.
#include "codegen/nvptx.h"

value shared_address(const lowering *l, value pointer) {
    return LLVMBuildPtrToInt(l->builder, pointer, int_type(l, 32), "");
}

void order_ptx(lowering *l, const char *text, const char *constraints, value *arguments,
               int count) {
    char all[64];
    snprintf(all, sizeof all, "%s%s~{memory}", constraints, count ? "," : "");
    mark_convergent(l, call_assembly(l, text, all, true, type_for(l, WF_VOID), arguments, count));
}

LLVMTypeRef registers_of(const lowering *l, LLVMTypeRef type, int count) {
    LLVMTypeRef fields[MOST_ARGUMENTS];
    for (int i = 0; i < count; i++)
        fields[i] = type;
    return LLVMStructTypeInContext(l->context, fields, (unsigned)count, false);
}

value register_at(const lowering *l, value registers, int position) {
    return LLVMBuildExtractValue(l->builder, registers, (unsigned)position, "");
}

static value load_fragment(lowering *l, ir_value v) {
    char text[96];
    snprintf(text, sizeof text,
             "ldmatrix.sync.aligned.m8n8.x4%s.shared.b16 {$0, $1, $2, $3}, [$4];",
             ir_at(l->k, v)->flags & IR_TRANSPOSED ? ".trans" : "");
    value registers =
        mark_convergent(l, call_assembly(l, text, "=r,=r,=r,=r,r,~{memory}", true,
                                         registers_of(l, int_type(l, 32), 4),
                                         ARGUMENTS(shared_address(l, element_address(l, v, 0)))));
    value words = LLVMGetPoison(type_for(l, wf_vector(WF_U32, 4)));
    for (int i = 0; i < 4; i++)
        words = with_lane(l, words, i, register_at(l, registers, i));
    return bit_cast(l, words, type_for(l, ir_type(l->k, v)));
}

// A fragment's words for the instruction, by turns for its upper and its lower eight rows. Any
// order of the columns will do, as both factors have the same.
static int factor_words(lowering *l, value fragment, wf_type scalar,
                        value words[WF_FRAGMENT_LANES]) {
    static const int bytes[] = {0, 1, 4, 5, 2, 3, 6, 7}, floats[] = {0, 2, 1, 3, 4, 6, 5, 7};
    if (wf_type_size(scalar) != 2)
        fragment =
            pick_lanes(l, fragment, fragment, scalar == WF_I8 ? bytes : floats, WF_FRAGMENT_LANES);
    int count;
    value all = to_words(l, fragment, &count);
    for (int i = 0; i < count; i++) {
        words[i] = lane_at(l, all, i);
        if (scalar == WF_F32)
            words[i] = call_assembly(l, "cvt.rna.tf32.f32 $0, $1;", "=r,r", false, int_type(l, 32),
                                     &words[i], 1);
    }
    return count;
}

// Adds to one half of the sum's columns, for which b has the words that start at `half`.
static value multiply_half(lowering *l, wf_type scalar, const value *a, const value *b, int half,
                           value sum) {
    static const char *const forms[] = {
        [WF_I8] = "m16n8k16.row.col.s32.s8.s8.s32 {$0, $1, $2, $3}, {$8, $9}, {$10}",
        [WF_F16] =
            "m16n8k16.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, {$8, $9, $10, $11}, {$12, $13}",
        [WF_BF16] =
            "m16n8k16.row.col.f32.bf16.bf16.f32 {$0, $1, $2, $3}, {$8, $9, $10, $11}, {$12, $13}",
        [WF_F32] =
            "m16n8k8.row.col.f32.tf32.tf32.f32 {$0, $1, $2, $3}, {$8, $9, $10, $11}, {$12, $13}"};
    int words = scalar == WF_I8 ? 2 : 4, count = 0;
    value arguments[10];
    for (int i = 0; i < 4; i++)
        arguments[count++] = lane_at(l, sum, 4 * half + i);
    for (int i = 0; i < words; i++)
        arguments[count++] = a[i];
    for (int i = half; i < words; i += 2)
        arguments[count++] = b[i];
    char text[160];
    snprintf(text, sizeof text, "mma.sync.aligned.%s, {$4, $5, $6, $7};", forms[scalar]);
    const char *constraints =
        scalar == WF_I8 ? "=r,=r,=r,=r,r,r,r,r,r,r,r" : "=f,=f,=f,=f,f,f,f,f,r,r,r,r,r,r";
    value registers = mark_convergent(l, call_assembly(l, text, constraints, false,
                                                       registers_of(l, LLVMTypeOf(*arguments), 4),
                                                       arguments, count));
    for (int i = 0; i < 4; i++)
        sum = with_lane(l, sum, 4 * half + i, register_at(l, registers, i));
    return sum;
}

static value multiply_fragments(lowering *l, ir_value v) {
    wf_type scalar = wf_type_scalar(ir_type(l->k, ir_operand(l->k, v, 0)));
    value a[WF_FRAGMENT_LANES], b[WF_FRAGMENT_LANES], sum = operand_of(l, v, 2);
    factor_words(l, operand_of(l, v, 0), scalar, a);
    int count = factor_words(l, operand_of(l, v, 1), scalar, b);
    for (int first = 0; first < count; first += 4)
        for (int half = 0; half < 2; half++)
            sum = multiply_half(l, scalar, a + first, b + first, half, sum);
    return sum;
}

bool lower_async_store(lowering *l, ir_value v, value address) {
    const ir_kernel *k = l->k;
    ir_value load = ir_operand(k, v, 2), from = ir_operand(k, load, 0);
    const ir_instruction *buffer = ir_at(k, ir_root(k, from));
    size_t size = wf_type_size(ir_type(k, load));
    // The load is put off until here, so nothing may write its buffer.
    if (!(l->target->features & HAS_ASYNC_COPY) || !ir_is(k, load, IR_LOAD) ||
        buffer->op != IR_BUFFER || (buffer->flags & (IR_WRITE | IR_DISJOINT)) != IR_DISJOINT ||
        !ir_is_shared(k, ir_operand(k, v, 0)) || size < 4 || size != alignment_of(k, from) ||
        wf_type_scalar(buffer->type) == WF_BOOL)
        return false;
    char text[64];
    snprintf(text, sizeof text, "cp.async.%s.shared.global.L2::128B [$0], [$1], %zu;",
             size == 16 ? "cg" : "ca", size);
    call_assembly(l, text, "r,l,~{memory}", true, type_for(l, WF_VOID),
                  ARGUMENTS(shared_address(l, address), element_address(l, load, 0)));
    return true;
}

value lower_nvptx_matrix(lowering *l, ir_value v) {
    switch (ir_at(l->k, v)->op) {
    case IR_MULTIPLY_FRAGMENTS: return multiply_fragments(l, v);
    case IR_LOAD_FRAGMENT: return load_fragment(l, v);
    case IR_COMMIT_COPIES: order_ptx(l, "cp.async.commit_group;", "", NULL, 0); break;
    case IR_WAIT_COPIES:
        order_ptx(l, "cp.async.wait_group $0;", "n", ARGUMENTS(operand_of(l, v, 0)));
        break;
    default: lower_warpgroup_op(l, v);
    }
    return NULL;
}
