// The tables that name ops and their attributes.
#include "ir/ir.h"

#define ACCEPTS_ANY ~0U, "any type"
#define ACCEPTS_INTEGERS IR_SIGNED | IR_UNSIGNED, "integers"
#define ACCEPTS_FLOATS IR_FLOAT, "f16, bf16, f32 or f64"
#define ACCEPTS_NUMBERS IR_SIGNED | IR_UNSIGNED | IR_FLOAT, "integers or floats of 16 bits and up"
#define ACCEPTS_LOGICAL IR_SIGNED | IR_UNSIGNED | IR_BOOLEAN, "integers or bools"
#define ACCEPTS_ORDERED ~(unsigned)IR_STORAGE_FLOAT, "anything but 8-bit floats"

#define BUFFER_FACTS (IR_READ | IR_WRITE | IR_ALIGNED | IR_DISJOINT | IR_RANK)
#define PLAIN (IR_UNCHECKED | IR_HINTS)
#define ATOMIC (IR_UNCHECKED | IR_ORDERS | IR_SCOPES)

#define EXACT (IR_PURE | IR_LANEWISE)
#define BITWISE (EXACT | IR_BY_WIDTH)
#define MATH (EXACT | IR_APPROXIMATE)
#define UPDATES (IR_READS | IR_WRITES | IR_ATOMIC)
#define TOGETHER (IR_CONVERGENT | IR_KNOWS_BLOCKS | IR_PER_THREAD)
#define HOPPER (IR_EFFECT | IR_KNOWS_BLOCKS | IR_MATRIX | IR_UNGUARDED | IR_WARPGROUPS)

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define OP(op, name, operands, accepts, result, attributes, traits) \
    {name, operands, ACCEPTS_##accepts, IR_GIVES_##result, attributes, traits},
#include "ir/ops.def"
};

const ir_attribute_info ir_attributes[] = {
    {"axis", IR_AXIS},
    {"length", IR_LENGTH},
    {"rank", IR_RANK},
    {"read", IR_READ},
    {"write", IR_WRITE},
    {"aligned", IR_ALIGNED},
    {"disjoint", IR_DISJOINT},
    {"unchecked", IR_UNCHECKED},
    {"streaming", WF_STREAMING},
    {"bypass_l1", WF_BYPASS_L1},
    {"acquire", WF_ACQUIRE},
    {"release", WF_RELEASE},
    {"sequential", WF_SEQUENTIAL},
    {"block_scope", WF_BLOCK_SCOPE},
    {"system_scope", WF_SYSTEM_SCOPE},
    {"fast", IR_FAST},
    {"no_wrap", IR_NO_WRAP},
    {"unroll", IR_UNROLL},
    {"vectorize", IR_VECTORIZE},
    {"async", IR_ASYNC},
    {"transposed", IR_TRANSPOSED},
    {"transposed_a", IR_TRANSPOSED_A},
    {NULL, 0},
};
