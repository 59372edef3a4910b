#include "ir/launch.h"

bool ir_has_slot(const ir_kernel *k, ir_value v) {
    return ir_has(k, v, IR_AT_LAUNCH | IR_IS_PARAMETER);
}

static const uint8_t kinds[IR_OP_COUNT] = {
    [IR_SCALAR] = IR_SLOT_NUMBER,      [IR_LEN] = IR_SLOT_NUMBER,
    [IR_BUFFER] = IR_SLOT_BUFFER,      [IR_DYNAMIC_SHARED] = IR_SLOT_SHARED,
    [IR_EXTENT] = IR_SLOT_EXTENT,      [IR_STRIDE] = IR_SLOT_STRIDE,
    [IR_ORIGIN] = IR_SLOT_ORIGIN,      [IR_GLOBAL_SIZE] = IR_SLOT_SIZE,
    [IR_BLOCK_COUNT] = IR_SLOT_BLOCKS,
};

static uint8_t parameter_of(const ir_kernel *k, ir_value v) {
    for (int i = 0; i < k->parameter_count; i++)
        if (k->parameters[i] == v)
            return (uint8_t)i;
    return 0;
}

ir_slot ir_slot_of(const ir_kernel *k, ir_value v) {
    ir_slot slot = {.type = (uint8_t)(ir_has(k, v, IR_MEMORY) ? WF_U64 : ir_type(k, v))};
    if (ir_is(k, v, IR_DIVISOR_MAGIC) || ir_is(k, v, IR_DIVISOR_SHIFT)) {
        slot.divisor = ir_is(k, v, IR_DIVISOR_MAGIC) ? IR_SLOT_MAGIC : IR_SLOT_SHIFT;
        v = ir_operand(k, v, 0);
        v = ir_is(k, v, IR_CAST) ? ir_operand(k, v, 0) : v;
    }
    const ir_instruction *in = ir_at(k, v);
    slot.kind = kinds[in->op];
    slot.source = slot.divisor ? (uint8_t)in->type : slot.type;
    slot.axis = ir_ops[in->op].attributes & IR_AXIS ? (uint8_t)in->number : 0;
    slot.parameter = parameter_of(k, in->count ? in->operands[0] : v);
    return slot;
}

ir_slot ir_tensor_map_slot(const ir_kernel *k, ir_value box) {
    ir_value buffer = ir_operand(k, box, ir_is(k, box, IR_FETCH_BOX) ? 4 : 2);
    return (ir_slot){.kind = IR_SLOT_TENSOR_MAP,
                     .parameter = parameter_of(k, buffer),
                     .axis = (uint8_t)(ir_at(k, box)->number - 1),
                     .source = (uint8_t)ir_type(k, buffer),
                     .type = (uint8_t)ir_at(k, buffer)->number};
}

uint64_t ir_slot_divisor(ir_slot slot, uint64_t bits) {
    uint64_t divisor[3] = {ir_convert(slot.type, slot.source, ir_truncate(slot.source, bits))};
    return ir_evaluate(slot.divisor == IR_SLOT_MAGIC ? IR_DIVISOR_MAGIC : IR_DIVISOR_SHIFT,
                       slot.type, slot.type, divisor);
}

size_t ir_static_shared_bytes(const ir_kernel *k) {
    size_t bytes = 0;
    for (ir_value v = 1; v < k->count; v++)
        if (ir_is(k, v, IR_SHARED))
            bytes += ir_shared_size(ir_type(k, v), ir_at(k, v)->number);
    return bytes;
}
