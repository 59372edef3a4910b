// What the ops of matrices and of warpgroups ask of their operands, beyond ops.def.
#include "ir/fragments.h"

static const ir_instruction *root_of(const ir_kernel *k, const ir_instruction *in, int position) {
    return ir_at(k, ir_root(k, in->operands[position]));
}

static wf_type type_at(const ir_kernel *k, const ir_instruction *in, int position) {
    return ir_type(k, in->operands[position]);
}

static bool is_half_fragment(wf_type type) {
    return type == wf_vector(WF_F16, WF_FRAGMENT_LANES) ||
           type == wf_vector(WF_BF16, WF_FRAGMENT_LANES);
}

static bool verify_multiply(ir_kernel *k, const ir_instruction *in) {
    wf_type factor = type_at(k, in, 0), sum = wf_vector(ir_product_type(factor), WF_FRAGMENT_LANES);
    IR_REQUIRE(in->count == 3, "multiply_fragments takes 3 operands, not %d", in->count);
    IR_REQUIRE(sum && wf_type_lanes(factor) == WF_FRAGMENT_LANES,
               "multiply_fragments takes 8 lanes of f16, bf16, f32, f64 or i8, not %s",
               wf_type_name(factor));
    IR_REQUIRE(type_at(k, in, 2) == sum && in->type == sum, "products of %s are summed in %s",
               wf_type_name(factor), wf_type_name(sum));
    return true;
}

static bool verify_count(ir_kernel *k, const ir_instruction *in, int least, int most,
                         int multiple) {
    const ir_instruction *count = ir_at(k, in->operands[0]);
    IR_REQUIRE(count->op == IR_CONSTANT && count->number >= (uint64_t)least &&
                   count->number <= (uint64_t)most && count->number % (uint64_t)multiple == 0,
               "%s takes a constant from %d to %d in steps of %d", ir_ops[in->op].name, least, most,
               multiple);
    return true;
}

static bool verify_mbarriers(ir_kernel *k, const ir_instruction *in, int position) {
    IR_REQUIRE(ir_is_shared(k, in->operands[position]) && type_at(k, in, position) == WF_U64,
               "%s: mbarriers are a shared array of u64", ir_ops[in->op].name);
    return true;
}

// Such arrays are placed first in shared memory, which aligns them for the swizzle.
static bool verify_tiles(ir_kernel *k, const ir_instruction *in, int position) {
    const ir_instruction *root = root_of(k, in, position);
    IR_REQUIRE(root->op == IR_SHARED &&
                   root->number * wf_type_size(root->type) % IR_SWIZZLE_BYTES == 0,
               "%s: tiles are a shared array of a multiple of %d bytes", ir_ops[in->op].name,
               IR_SWIZZLE_BYTES);
    return true;
}

// The buffer is the operand before the coordinates.
static bool verify_box(ir_kernel *k, const ir_instruction *in, int position, unsigned access) {
    const char *name = ir_ops[in->op].name;
    const ir_instruction *buffer = ir_at(k, in->operands[position]);
    IR_REQUIRE(buffer->op == IR_BUFFER && buffer->number >= 2 && buffer->number <= 5 &&
                   buffer->flags & access,
               "%s takes a strided buffer of rank 2 to 5 that it may %s", name,
               access == IR_READ ? "read" : "write");
    IR_REQUIRE(buffer->type == type_at(k, in, 0), "%s: the tile holds %s, but the buffer %s", name,
               wf_type_name(type_at(k, in, 0)), wf_type_name(buffer->type));
    IR_REQUIRE(in->count == position + 1 + (int)buffer->number,
               "%s takes a coordinate for each axis", name);
    for (int i = position + 1; i < in->count; i++)
        IR_REQUIRE(type_at(k, in, i) == k->settings.index, "%s: a coordinate is an index", name);
    IR_REQUIRE(in->number >= 1 && in->number <= IR_MAX_BOX_ROWS, "%s copies 1 to %d rows", name,
               IR_MAX_BOX_ROWS);
    return verify_tiles(k, in, 0);
}

static bool verify_warpgroup_multiply(ir_kernel *k, const ir_instruction *in) {
    const ir_instruction *sums = ir_at(k, in->operands[0]);
    bool in_registers = ir_is(k, in->operands[1], IR_PRIVATE);
    IR_REQUIRE(sums->op == IR_PRIVATE && sums->type == wf_vector(WF_F32, WF_FRAGMENT_LANES) &&
                   sums->number <= 16,
               "warpgroup_multiply: the sums are a private array of up to 16 f32x8");
    IR_REQUIRE(is_half_fragment(type_at(k, in, 1)) && type_at(k, in, 1) == type_at(k, in, 3),
               "warpgroup_multiply takes two arrays of f16x8, or of bf16x8");
    IR_REQUIRE(!in_registers || !(in->flags & IR_TRANSPOSED_A),
               "warpgroup_multiply cannot transpose fragments");
    IR_REQUIRE(in->number <= IR_MAX_BOX_ROWS, "warpgroup_multiply: a panel has at most %d rows",
               IR_MAX_BOX_ROWS);
    return (in_registers || verify_tiles(k, in, 1)) && verify_tiles(k, in, 3);
}

bool ir_verify_matrix_op(ir_kernel *k, const ir_instruction *in) {
    switch (in->op) {
    case IR_FRAGMENT_ROWS:
    case IR_FRAGMENT_COLUMNS:
        IR_REQUIRE(in->type == wf_vector(k->settings.index, WF_FRAGMENT_LANES),
                   "%s gives 8 indices", ir_ops[in->op].name);
        return true;
    case IR_MULTIPLY_FRAGMENTS: return verify_multiply(k, in);
    case IR_LOAD_FRAGMENT:
        IR_REQUIRE(ir_is_shared(k, in->operands[0]) && is_half_fragment(in->type),
                   "load_fragment takes shared memory of f16x8 or bf16x8");
        return true;
    case IR_WAIT_COPIES:
    case IR_WAIT_BOXES:
    case IR_WARPGROUP_WAIT: return verify_count(k, in, 0, 7, 1);
    case IR_SET_REGISTERS: return verify_count(k, in, 24, 256, 8);
    case IR_MBARRIER_INIT:
    case IR_MBARRIER_ARRIVE:
    case IR_MBARRIER_WAIT: return verify_mbarriers(k, in, 0);
    case IR_FETCH_BOX: return verify_mbarriers(k, in, 2) && verify_box(k, in, 4, IR_READ);
    case IR_STORE_BOX: return verify_box(k, in, 2, IR_WRITE);
    case IR_WARPGROUP_MULTIPLY: return verify_warpgroup_multiply(k, in);
    case IR_PIN:
        IR_REQUIRE(ir_is(k, in->operands[0], IR_PRIVATE) &&
                       wf_type_size(type_at(k, in, 0)) % 4 == 0 &&
                       ir_fixed_length(k, in->operands[0]) <= 16,
                   "pin takes a private array of up to 16 elements of whole words");
        return true;
    default: return true;
    }
}
