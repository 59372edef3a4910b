// AMD's matrix cores. The factors are swapped, which gives the product their own layout.
#include "codegen/lower.h"
#include "ir/fragments.h"

// One row for each instruction, as LLVM names it.
typedef struct form {
    wf_type scalar;
    unsigned feature;
    const char *intrinsic;
    wf_type factor; // as the instruction takes it
} form;

#define X(scalar, lanes) ((scalar) | ((lanes) - 1) << 8)
// clang-format off
static const form forms[] = {
    {WF_F16,  HAS_MFMA,         "llvm.amdgcn.mfma.f32.16x16x16f16",     X(WF_F16, 4)},
    {WF_BF16, HAS_MFMA,         "llvm.amdgcn.mfma.f32.16x16x16bf16.1k", X(WF_I16, 4)},
    {WF_F32,  HAS_MFMA,         "llvm.amdgcn.mfma.f32.16x16x4f32",      WF_F32},
    {WF_I8,   HAS_DEEP_I8_MFMA, "llvm.amdgcn.mfma.i32.16x16x32.i8",     WF_I64},
    {WF_I8,   HAS_MFMA,         "llvm.amdgcn.mfma.i32.16x16x16i8",      WF_I32},
    {WF_F16,  HAS_WHOLE_ROWS,   "llvm.amdgcn.wmma.f32.16x16x16.f16",    X(WF_F16, 16)},
    {WF_BF16, HAS_WHOLE_ROWS,   "llvm.amdgcn.wmma.f32.16x16x16.bf16",   X(WF_I16, 16)},
    {WF_I8,   HAS_WHOLE_ROWS,   "llvm.amdgcn.wmma.i32.16x16x16.iu8",    X(WF_I32, 4)},
    {WF_F16,  HAS_WMMA,         "llvm.amdgcn.wmma.f32.16x16x16.f16",    X(WF_F16, 8)},
    {WF_BF16, HAS_WMMA,         "llvm.amdgcn.wmma.f32.16x16x16.bf16",   X(WF_I16, 8)},
    {WF_I8,   HAS_WMMA,         "llvm.amdgcn.wmma.i32.16x16x16.iu8",    X(WF_I32, 2)},
};
// clang-format on

static const int in_order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static value multiply_by_mfma(lowering *l, const form *f, value *factors, value sum) {
    static const int twice[] = {0, 1, 2, 3, 0, 1, 2, 3}, then_zeros[] = {0, 1, 2, 3, 8, 8, 8, 8};
    value none = constant_i32(l, 0);
    sum = pick_lanes(l, sum, sum, in_order, 4);
    int lanes = (int)(wf_type_size(f->factor) / wf_type_size(f->scalar));
    for (int first = 0; first < 4; first += lanes) {
        value parts[2];
        for (int i = 0; i < 2; i++)
            parts[i] = bit_cast(l,
                                pick_lanes(l, factors[i], LLVMConstNull(LLVMTypeOf(factors[i])),
                                           then_zeros + first, lanes),
                                type_for(l, f->factor));
        sum = call_intrinsic(l, f->intrinsic, NULL,
                             ARGUMENTS(parts[1], parts[0], sum, none, none, none));
    }
    return pick_lanes(l, sum, sum, twice, WF_FRAGMENT_LANES);
}

// RDNA 3 wants a whole row in both of the threads that share it, the same way round.
static value whole_row(lowering *l, value own) {
    int count;
    value words = to_words(l, own, &count), other = words,
          none = constant_bits(l, int_type(l, 1), 0);
    for (int i = 0; i < count; i++) {
        value word = lane_at(l, words, i);
        other = with_lane(l, other, i,
                          call_intrinsic(l, "llvm.amdgcn.permlanex16", LLVMTypeOf(word),
                                         ARGUMENTS(word, word, constant_i32(l, 0x76543210),
                                                   constant_i32(l, 0xFEDCBA98), none, none)));
    }
    value lane = call_intrinsic(l, "llvm.amdgcn.mbcnt.lo", NULL,
                                ARGUMENTS(constant_i32(l, -1), constant_i32(l, 0)));
    value lower = LLVMBuildICmp(l->builder, LLVMIntULT, lane, constant_i32(l, WF_FRAGMENT), "");
    return pick_lanes(l, choose(l, lower, words, other), choose(l, lower, other, words), in_order,
                      2 * count);
}

static value multiply_by_wmma(lowering *l, const form *f, value *factors, value sum) {
    LLVMTypeRef types[] = {LLVMTypeOf(sum), type_for(l, f->factor)};
    for (int i = 0; i < 2; i++)
        factors[i] = bit_cast(
            l, f->feature == HAS_WHOLE_ROWS ? whole_row(l, factors[i]) : factors[i], types[1]);
    if (f->scalar != WF_I8)
        return call_overloaded(l, f->intrinsic, types, 2, ARGUMENTS(factors[1], factors[0], sum));
    value is_signed = constant_bits(l, int_type(l, 1), 1),
          clamps = constant_bits(l, int_type(l, 1), 0);
    return call_overloaded(l, f->intrinsic, types, 2,
                           ARGUMENTS(is_signed, factors[1], is_signed, factors[0], sum, clamps));
}

value lower_amdgpu_matrix(lowering *l, ir_value v) {
    const form *f = forms;
    while (f->scalar != wf_type_scalar(ir_type(l->k, ir_operand(l->k, v, 0))) ||
           !(l->target->features & f->feature))
        f++;
    value factors[] = {operand_of(l, v, 0), operand_of(l, v, 1)};
    return (l->target->features & HAS_MFMA ? multiply_by_mfma
                                           : multiply_by_wmma)(l, f, factors, operand_of(l, v, 2));
}
