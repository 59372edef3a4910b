// What a launch gives a kernel, and how compiled code and the interpreter read it.
#ifndef IR_LAUNCH_H
#define IR_LAUNCH_H

#include "ir/ir.h"

typedef struct ir_argument {
    uint64_t address; // of a buffer's lowest element, or dynamic shared memory's offset
    uint64_t number;  // a scalar's bits, or a length
    int64_t origin;   // the index of a strided buffer's coordinate 0
    int64_t shape[WF_MAX_RANK], strides[WF_MAX_RANK];
} ir_argument;

// Kernels send messages by writing records of 64-bit words into their stream's mail: the sender,
// the message's number, then its values. Threads claim their places by atomics on `claims`, which
// is apart so that it can stay in device memory while the mail is in the host's.
enum { IR_MAILBOX_CLAIMS, IR_MAILBOX_MAIL, IR_MAILBOX_SENDER, IR_MAILBOX_PARTS };
enum { IR_CLAIM_FAILURE, IR_CLAIM_PRINTS, IR_CLAIM_WORDS };
enum {
    IR_RECORD_HEAD = 2,
    IR_MAIL_FAILURE = 0,                                   // where the first failure's record goes
    IR_MAIL_LOST = IR_RECORD_HEAD + IR_MAX_MESSAGE_VALUES, // set if a print did not fit
    IR_MAIL_PRINTS,
    IR_MAIL_WORDS = 1 << 16,
};

typedef struct ir_launch {
    int64_t size[3], blocks[3];
    size_t shared_bytes;
    uint64_t mailbox[IR_MAILBOX_PARTS];
    ir_argument arguments[WF_MAX_PARAMETERS];
} ir_launch;

// Kernel folders store these numbers, so new kinds go last.
typedef enum ir_slot_kind {
    IR_SLOT_NUMBER, // a scalar, or a length
    IR_SLOT_BUFFER,
    IR_SLOT_SHARED,
    IR_SLOT_EXTENT,
    IR_SLOT_STRIDE,
    IR_SLOT_ORIGIN,
    IR_SLOT_SIZE,
    IR_SLOT_BLOCKS,
    IR_SLOT_MAILBOX,
    IR_SLOT_FIRST_BLOCK, // of this dispatch, where a launch takes several
    // What a bulk copy needs to know of a buffer: `source` is its element, `type` its rank, and
    // `axis` the last of the rows that are copied.
    IR_SLOT_TENSOR_MAP,
} ir_slot_kind;

enum { IR_TENSOR_MAP_BYTES = 128, IR_TENSOR_MAP_ALIGNMENT = 64, IR_MAX_TENSOR_MAPS = 8 };

enum { IR_SLOT_ITSELF, IR_SLOT_MAGIC, IR_SLOT_SHIFT };

// One number that a kernel takes from its launch. Compiled code has an argument for each.
typedef struct ir_slot {
    uint8_t kind, parameter, axis;
    uint8_t source, type; // it is cast from one to the other...
    uint8_t divisor;      // ...before it is taken as a divisor, if it is
} ir_slot;

// Whether a value comes from the launch, and if so through which slot.
bool ir_has_slot(const ir_kernel *k, ir_value v);
ir_slot ir_slot_of(const ir_kernel *k, ir_value v);
ir_slot ir_tensor_map_slot(const ir_kernel *k, ir_value box);
// The magic number or the shift that the slot makes of what the launch gives it.
uint64_t ir_slot_divisor(ir_slot slot, uint64_t bits);

// These two are inline because every launch runs them for each of its slots.
static inline uint64_t ir_slot_given(const ir_launch *launch, ir_slot slot) {
    const ir_argument *argument = &launch->arguments[slot.parameter];
    switch (slot.kind) {
    case IR_SLOT_NUMBER: return argument->number;
    case IR_SLOT_EXTENT: return (uint64_t)argument->shape[slot.axis];
    case IR_SLOT_STRIDE: return (uint64_t)argument->strides[slot.axis];
    case IR_SLOT_ORIGIN: return (uint64_t)argument->origin;
    case IR_SLOT_SIZE: return (uint64_t)launch->size[slot.axis];
    case IR_SLOT_BLOCKS: return (uint64_t)launch->blocks[slot.axis];
    case IR_SLOT_FIRST_BLOCK: return 0; // until the driver says otherwise
    case IR_SLOT_MAILBOX: return launch->mailbox[slot.axis];
    default: return argument->address;
    }
}

static inline uint64_t ir_slot_value(const ir_launch *launch, ir_slot slot) {
    uint64_t bits = ir_slot_given(launch, slot);
    return slot.divisor ? ir_slot_divisor(slot, bits) : bits;
}

// Shared arrays lie one after another, each aligned to 16 bytes, with the dynamic ones last.
static inline size_t ir_shared_size(wf_type element, uint64_t length) {
    return (length * wf_type_size(element) + 15) / 16 * 16;
}
size_t ir_static_shared_bytes(const ir_kernel *k);

// Runs a specialized kernel on host memory. The first failure goes to `failure`, be it the kernel's
// own, a bad index, a race, a read of unset shared memory or a divergent barrier. False if memory
// is out.
bool ir_interpret(const ir_kernel *k, const ir_launch *launch, int warp_size, FILE *printed,
                  FILE *failure);

#endif
