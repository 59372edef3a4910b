// sm_90a's barriers, bulk copies and products, in inline PTX.
#include "codegen/nvptx.h"

#include <stdarg.h>
#include <string.h>

enum { CORE_REGISTERS = 65536 };

// An instruction with too many operands to spell out by hand.
typedef struct instruction {
    char text[1536], constraints[1536];
    value arguments[MOST_ARGUMENTS];
    int results, count;
} instruction;

__attribute__((format(printf, 2, 3))) static void add_text(char *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), sizeof(instruction){0}.text - strlen(text), format, arguments);
    va_end(arguments);
}

static void add_operand(instruction *made, const char *before, const char *constraint,
                        value given) {
    add_text(made->text, "%s$%d", before, made->results + made->count);
    add_text(made->constraints, "%s,", constraint);
    made->arguments[made->count++] = given;
}

static value finish(lowering *l, instruction *made, LLVMTypeRef type) {
    add_text(made->constraints, "~{memory}");
    return mark_convergent(l, call_assembly(l, made->text, made->constraints, true, type,
                                            made->arguments, made->count));
}

static value word_operand(lowering *l, ir_value v, int position) {
    return LLVMBuildIntCast2(l->builder, operand_of(l, v, position), int_type(l, 32), true, "");
}

static value shared_operand(lowering *l, ir_value v, int position) {
    return shared_address(l, element_address(l, v, position));
}

static void lower_mbarrier(lowering *l, ir_value v) {
    ir_op op = ir_at(l->k, v)->op;
    const char *text = op == IR_MBARRIER_INIT ? "mbarrier.init.shared::cta.b64 [$0], $1;"
                       : op == IR_MBARRIER_WAIT
                           ? "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 "
                             "done, [$0], $1; @!done bra again; }"
                       : ir_is_constant(l->k, ir_operand(l->k, v, 2), 0)
                           ? "mbarrier.arrive.shared::cta.b64 _, [$0];"
                           : "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;";
    order_ptx(l, text, "r,r", ARGUMENTS(shared_operand(l, v, 0), word_operand(l, v, 2)));
}

// The tensor's description and the coordinates, innermost first.
static void add_box(lowering *l, instruction *made, const char *before, ir_value v, int rank) {
    add_operand(made, before, "l", slot_argument(l, ir_tensor_map_slot(l->k, v)));
    for (int axis = 0; axis < rank; axis++)
        add_operand(made, axis ? ", " : ", {", "r",
                    word_operand(l, v, ir_at(l->k, v)->count - 1 - axis));
    add_text(made->text, "}]");
}

static void lower_box(lowering *l, ir_value v) {
    int rank = ir_tensor_map_slot(l->k, v).type;
    instruction made = {0};
    add_text(made.text, "cp.async.bulk.tensor.%dd.", rank);
    if (ir_is(l->k, v, IR_FETCH_BOX)) {
        add_operand(&made, "shared::cluster.global.mbarrier::complete_tx::bytes [", "r",
                    shared_operand(l, v, 0));
        add_box(l, &made, "], [", v, rank);
        add_operand(&made, ", [", "r", shared_operand(l, v, 2));
    } else {
        add_box(l, &made, "global.shared::cta.bulk_group [", v, rank);
        add_operand(&made, ", [", "r", shared_operand(l, v, 0));
    }
    add_text(made.text, "];");
    finish(l, &made, type_for(l, WF_VOID));
}

// A private array as registers

static LLVMTypeRef word_type(const lowering *l, ir_value array) {
    return type_for(l, wf_type_scalar(ir_type(l->k, array)) == WF_F32 ? WF_F32 : WF_U32);
}

static value word_address(lowering *l, value first, int word) {
    return offset_by(l, first, constant_i32(l, word), 4);
}

static value load_word(lowering *l, ir_value array, value first, int word) {
    return LLVMBuildLoad2(l->builder, word_type(l, array), word_address(l, first, word), "");
}

// Makes words of the array the instruction's results, each in the register of its old value.
static void take_words(lowering *l, instruction *made, ir_value array, int first, int count) {
    bool floats = word_type(l, array) == type_for(l, WF_F32);
    for (int i = 0; i < count; i++)
        add_text(made->constraints, floats ? "=f," : "=r,");
    for (int i = 0; i < count; i++) {
        add_text(made->constraints, "%d,", i);
        made->arguments[made->count++] = load_word(l, array, value_of(l, array), first + i);
    }
    made->results = count;
}

static void finish_with_words(lowering *l, instruction *made, ir_value array, int first) {
    LLVMTypeRef word = word_type(l, array);
    value results =
        finish(l, made, made->results > 1 ? registers_of(l, word, made->results) : word);
    for (int i = 0; i < made->results; i++)
        LLVMBuildStore(l->builder, made->results > 1 ? register_at(l, results, i) : results,
                       word_address(l, value_of(l, array), first + i));
}

// No code, but LLVM can move no use of the registers across it.
static void lower_pin(lowering *l, ir_value array) {
    int words = (int)wf_type_size(ir_type(l->k, array)) / 4;
    for (int element = 0; element < (int)ir_fixed_length(l->k, array); element++) {
        instruction made = {0};
        take_words(l, &made, array, element * words, words);
        finish_with_words(l, &made, array, element * words);
    }
}

// Of a swizzled tile, in units of 16 bytes: its start, the distance between its panels if it is
// transposed, and that between groups of eight rows.
static value descriptor(lowering *l, ir_value v, int position, uint64_t panel_rows) {
    LLVMBuilderRef b = l->builder;
    enum { ADDRESS_MASK = 0x3FFF, SWIZZLE_128 = 1 };
    value array =
        LLVMBuildLShr(b, shared_address(l, operand_of(l, v, position)), constant_i32(l, 4), "");
    array = LLVMBuildOr(b, LLVMBuildAnd(b, array, constant_i32(l, ADDRESS_MASK), ""),
                        constant_i32(l, (int64_t)panel_rows * WF_PANEL_BYTES / 16 << 16), "");
    value low = LLVMBuildAdd(b, array, word_operand(l, v, position + 1), "");
    uint64_t high = (uint64_t)IR_SWIZZLE_BYTES / 16 << 32 | (uint64_t)SWIZZLE_128 << 62;
    return LLVMBuildOr(b, LLVMBuildZExt(b, low, int_type(l, 64), ""),
                       constant_bits(l, int_type(l, 64), high), "");
}

static void lower_multiply(lowering *l, ir_value v) {
    const ir_instruction *in = ir_at(l->k, v);
    ir_value sums = in->operands[0], a = in->operands[1];
    int words = WF_FRAGMENT_LANES * (int)ir_fixed_length(l->k, sums);
    bool in_registers = ir_is(l->k, a, IR_PRIVATE);
    const char *type = wf_type_name(wf_type_scalar(ir_type(l->k, a)));
    instruction made = {0};
    take_words(l, &made, sums, 0, words);
    add_operand(&made, "{ .reg .pred adds; setp.ne.b32 adds, ", "r",
                LLVMBuildZExt(l->builder, operand_of(l, v, 5), int_type(l, 32), ""));
    add_text(made.text, ", 0; wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s ", 2 * words, type,
             type);
    for (int i = 0; i < words; i++)
        add_text(made.text, i ? ", $%d" : "{$%d", i);
    for (int i = 0; i < 4 && in_registers; i++)
        add_operand(&made, i ? ", " : "}, {", "r", load_word(l, a, element_address(l, v, 1), i));
    if (!in_registers)
        add_operand(&made, "}, ", "l", descriptor(l, v, 1, 0));
    add_operand(&made, in_registers ? "}, " : ", ", "l", descriptor(l, v, 3, in->number));
    add_text(made.text, ", adds, 1, 1%s, %d; }",
             in_registers                  ? ""
             : in->flags & IR_TRANSPOSED_A ? ", 1"
                                           : ", 0",
             !!(in->flags & IR_TRANSPOSED));
    finish_with_words(l, &made, sums, 0);
}

// The assembler starts each thread with as many as the kernel's blocks on a core leave it.
static const char *register_change(const lowering *l, ir_value v) {
    int threads = ir_block_threads(l->k) *
                  (l->k->settings.blocks_per_core ? l->k->settings.blocks_per_core : 1);
    return ir_at(l->k, ir_operand(l->k, v, 0))->number > (uint64_t)(CORE_REGISTERS / threads)
               ? "setmaxnreg.inc.sync.aligned.u32 $0;"
               : "setmaxnreg.dec.sync.aligned.u32 $0;";
}

void lower_warpgroup_op(lowering *l, ir_value v) {
    static const char *const orders[IR_OP_COUNT] = {
        [IR_FENCE_BOXES] = "fence.proxy.async.shared::cta;",
        [IR_COMMIT_BOXES] = "cp.async.bulk.commit_group;",
        [IR_WAIT_BOXES] = "cp.async.bulk.wait_group.read $0;",
        [IR_WARPGROUP_FENCE] = "wgmma.fence.sync.aligned;",
        [IR_WARPGROUP_COMMIT] = "wgmma.commit_group.sync.aligned;",
        [IR_WARPGROUP_WAIT] = "wgmma.wait_group.sync.aligned $0;"};
    const ir_instruction *in = ir_at(l->k, v);
    const char *order = in->op == IR_SET_REGISTERS ? register_change(l, v) : orders[in->op];
    if (order)
        order_ptx(l, order, in->count ? "n" : "",
                  &(value){in->count ? word_operand(l, v, 0) : NULL}, in->count);
    else if (in->op == IR_PIN)
        lower_pin(l, in->operands[0]);
    else if (in->op == IR_WARPGROUP_MULTIPLY)
        lower_multiply(l, v);
    else
        (ir_has(l->k, v, IR_COPIES_BOX) ? lower_box : lower_mbarrier)(l, v);
}
