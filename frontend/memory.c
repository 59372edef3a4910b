// Arrays, accesses and variables.
#include "frontend/builder.h"

enum { ALL_FLAGS = IR_UNCHECKED | IR_HINTS | IR_ORDERS | IR_SCOPES };

static wf_value array(wf_kernel *k, ir_op op, const char *name, wf_type element, int64_t length) {
    ir_instruction in = {.op = op, .type = element, .text = name, .number = (uint64_t)length};
    return build(k, in, NULL, 0);
}

wf_value(wf_shared)(wf_kernel *k, const char *name, wf_type element, int64_t length) {
    return array(k, IR_SHARED, name, element, length);
}

wf_value(wf_shared_like)(wf_value example, const char *name, int64_t length) {
    wf_value arrays[MOST_FIELDS];
    int count = wf_field_count(example);
    for (int i = 0; i < count; i++)
        arrays[i] = wf_shared_like(wf_extract(example, i), name, length);
    return count ? wf_struct(arrays, count)
                 : wf_shared(example.kernel, name, wf_type_of(example), length);
}

wf_value(wf_private)(wf_kernel *k, const char *name, wf_type element, int64_t length) {
    return array(k, IR_PRIVATE, name, element, length);
}

wf_value(wf_reinterpret)(wf_value buffer, wf_type element) {
    wf_value root = buffer;
    if (can_build(buffer.kernel))
        root.id = ir_root(buffer.kernel->ir, buffer.id);
    wf_value view =
        build(root.kernel, (ir_instruction){.op = IR_REINTERPRET, .type = element}, &root, 1);
    view.bits = buffer.bits;
    return view;
}

wf_value(wf_with)(wf_value buffer, unsigned flags) {
    wf_value buffers[MOST_FIELDS];
    int count = wf_field_count(buffer);
    for (int i = 0; i < count; i++)
        buffers[i] = wf_with(wf_extract(buffer, i), flags);
    if (count)
        return wf_struct(buffers, count);
    if (flags & ~(unsigned)ALL_FLAGS || !buffer.kernel ||
        !ir_has(buffer.kernel->ir, buffer.id, IR_MEMORY))
        wf_kernel_reject(buffer.kernel, "wf_with takes a buffer and the flags of an access");
    buffer.bits |= flags;
    return buffer;
}

wf_value(wf_len)(wf_value buffer) {
    return BUILD(IR_LEN, buffer);
}

wf_value(wf_extent)(wf_value buffer, int axis) {
    return build(buffer.kernel, (ir_instruction){.op = IR_EXTENT, .number = (uint64_t)axis},
                 &buffer, 1);
}

wf_value(wf_stride)(wf_value buffer, int axis) {
    return build(buffer.kernel, (ir_instruction){.op = IR_STRIDE, .number = (uint64_t)axis},
                 &buffer, 1);
}

wf_value(wf_offset)(wf_value buffer, const wf_value *coordinates, int rank) {
    wf_value offset = BUILD(IR_ORIGIN, buffer);
    if (!can_build(buffer.kernel) ||
        !is_given(buffer.kernel, coordinates, "the array of coordinates"))
        return offset;
    const ir_instruction *declared = ir_at(buffer.kernel->ir, buffer.id);
    if (declared->number != (uint64_t)rank)
        wf_kernel_reject(buffer.kernel, "buffer '%s' has rank %d, not %d", declared->text,
                         (int)declared->number, rank);
    for (int axis = 0; axis < rank && can_build(buffer.kernel); axis++)
        offset = wf_add(offset, wf_mul(coordinates[axis], wf_stride(buffer, axis)));
    return offset;
}

#define ON_FIELDS(code, ...) \
    build_on_fields((ir_instruction){.op = (code)}, WF_VALUES(__VA_ARGS__), 0)

wf_value(wf_load)(wf_value buffer, wf_value index) {
    return ON_FIELDS(IR_LOAD, buffer, index);
}

void(wf_store)(wf_value buffer, wf_value index, wf_value value) {
    ON_FIELDS(IR_STORE, buffer, index, value);
}

wf_value(wf_atomic_load)(wf_value buffer, wf_value index) {
    return BUILD(IR_ATOMIC_LOAD, buffer, index);
}

void(wf_atomic_store)(wf_value buffer, wf_value index, wf_value value) {
    BUILD(IR_ATOMIC_STORE, buffer, index, value);
}

wf_value(wf_atomic_compare_swap)(wf_value buffer, wf_value index, wf_value expected,
                                 wf_value value) {
    return BUILD(IR_ATOMIC_COMPARE_SWAP, buffer, index, expected, value);
}

// clang-format off
#define UPDATE(name, op) \
    wf_value(name)(wf_value buffer, wf_value index, wf_value value) { \
        return BUILD(op, buffer, index, value); \
    }

UPDATE(wf_atomic_exchange, IR_ATOMIC_EXCHANGE)
UPDATE(wf_atomic_add, IR_ATOMIC_ADD)
UPDATE(wf_atomic_min, IR_ATOMIC_MIN)
UPDATE(wf_atomic_max, IR_ATOMIC_MAX)
UPDATE(wf_atomic_and, IR_ATOMIC_AND)
UPDATE(wf_atomic_or, IR_ATOMIC_OR)
UPDATE(wf_atomic_xor, IR_ATOMIC_XOR)
// clang-format on

void(wf_fence)(wf_kernel *k, unsigned flags) {
    flags |= flags & IR_ORDERS ? 0U : WF_ACQUIRE | WF_RELEASE;
    build(k, (ir_instruction){.op = IR_FENCE, .flags = flags}, NULL, 0);
}

wf_var(wf_var_new)(wf_kernel *k, wf_type type, wf_value first) {
    return wf_var_of(wf_constant(k, type, first));
}

wf_var(wf_var_of)(wf_value first) {
    return (wf_var){ON_FIELDS(IR_VAR, first)};
}

wf_value(wf_get)(wf_var variable) {
    return ON_FIELDS(IR_GET, variable.cell);
}

void(wf_set)(wf_var variable, wf_value value) {
    ON_FIELDS(IR_SET, variable.cell, value);
}
