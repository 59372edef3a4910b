// print and fail, as records in the stream's mail (ir/launch.h).
#include "codegen/lower.h"

#include <string.h>

ir_slot mailbox_slot(int part) {
    return (ir_slot){
        .kind = IR_SLOT_MAILBOX, .axis = (uint8_t)part, .source = WF_U64, .type = WF_U64};
}

static value word(const lowering *l, int64_t number) {
    return constant_bits(l, int_type(l, 64), (uint64_t)number);
}

static value word_address(const lowering *l, int part, value position) {
    return offset_by(l, slot_argument(l, mailbox_slot(part)), position, sizeof(uint64_t));
}

static void put(const lowering *l, value record, int position, value bits) {
    LLVMBuildStore(l->builder, bits, offset_by(l, record, word(l, position), sizeof(uint64_t)));
}

// Adds the message to the kernel's list, and returns its number.
static int64_t enlist(const lowering *l, const ir_instruction *in) {
    int64_t number = ftell(l->messages);
    message_head head = {.count = (uint8_t)in->count};
    for (int i = 0; i < in->count; i++)
        head.types[i] = (uint8_t)ir_type(l->k, in->operands[i]);
    fwrite(&head, sizeof head, 1, l->messages);
    fwrite(in->text, strlen(in->text) + 1, 1, l->messages);
    return number;
}

static void write_record(lowering *l, ir_value v, value position) {
    const ir_instruction *in = ir_at(l->k, v);
    value record = word_address(l, IR_MAILBOX_MAIL, position);
    put(l, record, 0, slot_argument(l, mailbox_slot(IR_MAILBOX_SENDER)));
    put(l, record, 1, word(l, enlist(l, in)));
    for (int i = 0; i < in->count; i++) {
        LLVMTypeRef bits = int_type(l, (size_t)ir_scalar(ir_type(l->k, in->operands[i]))->bits);
        value given = bit_cast(l, operand_of(l, v, i), bits);
        put(l, record, IR_RECORD_HEAD + i,
            LLVMBuildZExtOrBitCast(l->builder, given, int_type(l, 64), ""));
    }
}

void lower_message(lowering *l, ir_value v) {
    LLVMBuilderRef b = l->builder;
    bool prints = ir_is(l->k, v, IR_PRINT);
    int words = IR_RECORD_HEAD + ir_at(l->k, v)->count;
    value counter =
        word_address(l, IR_MAILBOX_CLAIMS, word(l, prints ? IR_CLAIM_PRINTS : IR_CLAIM_FAILURE));
    value taken = LLVMBuildAtomicRMWSyncScope(
        b, prints ? LLVMAtomicRMWBinOpAdd : LLVMAtomicRMWBinOpXchg, counter, word(l, words),
        LLVMAtomicOrderingMonotonic, sync_scope(l, l->backend->scopes[DEVICE_SCOPE]));
    value fits = LLVMBuildICmp(b, LLVMIntULT, taken,
                               word(l, prints ? IR_MAIL_WORDS - IR_MAIL_PRINTS - words : 1), "");
    LLVMBasicBlockRef room = new_block(l), full = new_block(l), after = new_block(l);
    LLVMBuildCondBr(b, fits, room, full);
    LLVMPositionBuilderAtEnd(b, room);
    write_record(l, v,
                 prints ? LLVMBuildAdd(b, taken, word(l, IR_MAIL_PRINTS), "")
                        : word(l, IR_MAIL_FAILURE));
    LLVMBuildBr(b, after);
    LLVMPositionBuilderAtEnd(b, full);
    if (prints)
        put(l, slot_argument(l, mailbox_slot(IR_MAILBOX_MAIL)), IR_MAIL_LOST, word(l, 1));
    LLVMBuildBr(b, after);
    LLVMPositionBuilderAtEnd(b, after);
}
