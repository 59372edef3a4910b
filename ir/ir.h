// The IR: structured SSA in one array of instructions, each named by its position.
//
//     if c          for start, end, step, firsts...      while firsts...
//       ...           parameter (the index)                parameters...
//       yield         parameters...                        ...
//       ...           ...                                  yield condition, results...
//       yield         yield nexts...                       ...
//     results...    results...                             yield nexts...
//                                                        results...
//
// A kernel only grows, and only through ir_emit, so it is well formed at every moment. Its first
// error sticks: from then on ir_emit does nothing and returns 0.
#ifndef IR_IR_H
#define IR_IR_H

#include "ir/number.h"

#include <stdio.h>
#include <weft/kernel.h>

typedef uint32_t ir_value; // 0 is no value; as a region, it is the kernel's body

typedef enum ir_op {
#define OP(op, ...) IR_##op,
#include "ir/ops.def"
#undef OP
    IR_OP_COUNT
} ir_op;

enum ir_limits {
    IR_MAX_DEPTH = 128,            // of regions, as built
    IR_MAX_INSTRUCTIONS = 1 << 20, // as built
    IR_GROWTH = 8,                 // passes may take a kernel this many times past both
    IR_MAX_OPERANDS = 1024,
    IR_MAX_TEXT = 1024, // bytes of a name or a format
    IR_MAX_MESSAGE_VALUES = 16,
    IR_MAX_PRIVATE_BYTES = 1 << 16, // of all a thread's arrays
    IR_MAX_NARROW = 1 << 30,        // leaves an i32 index room for the sum of two
};

enum ir_trait {
    IR_PURE = 1 << 0,     // depends only on its operands and the thread's place, and never traps
    IR_LANEWISE = 1 << 1, // on vectors, does to each lane what it does to a scalar
    IR_COMMUTES = 1 << 2,
    IR_APPROXIMATE = 1 << 3, // its last bits may differ between targets
    IR_BY_WIDTH = 1 << 4,    // its result depends on the width of its type, even for small values
    IR_GLOBAL = 1 << 5,      // belongs to no region
    IR_IS_PARAMETER = 1 << 6,
    IR_AT_LAUNCH = 1 << 7, // the host works it out
    IR_MEMORY = 1 << 8,    // is a buffer or an array; its type is the element's
    IR_READS = 1 << 9,
    IR_WRITES = 1 << 10,
    IR_ATOMIC = 1 << 11,
    IR_EFFECT = 1 << 12,       // matters apart from its result and from writing memory
    IR_PER_THREAD = 1 << 13,   // differs between threads, whatever its operands
    IR_KNOWS_BLOCKS = 1 << 14, // makes the kernel run in whole blocks
    IR_CONVERGENT = 1 << 15,   // a warp or a block reaches it together
    IR_CONTROL = 1 << 16,
    IR_EXITS = 1 << 17,
    IR_MESSAGE = 1 << 18,
    IR_MATRIX = 1 << 19,     // belongs to fragments, asynchronous copies or warpgroups
    IR_UNGUARDED = 1 << 20,  // takes memory, but can have no bounds check
    IR_WARPGROUPS = 1 << 21, // needs sm_90a
    IR_COPIES_BOX = 1 << 22,
};

// The first eight are the public flags of an access.
enum ir_attribute {
    IR_UNCHECKED = WF_UNCHECKED,
    IR_HINTS = WF_STREAMING | WF_BYPASS_L1,
    IR_ORDERS = WF_ACQUIRE | WF_RELEASE | WF_SEQUENTIAL,
    IR_SCOPES = WF_BLOCK_SCOPE | WF_SYSTEM_SCOPE,
    IR_READ = 1 << 8,
    IR_WRITE = 1 << 9,
    IR_ALIGNED = 1 << 10, // starts on a 16-byte boundary
    IR_DISJOINT = 1 << 11,
    IR_FAST = 1 << 12,
    IR_NO_WRAP = 1 << 13,
    IR_UNROLL = 1 << 14,    // by `number`, or fully
    IR_VECTORIZE = 1 << 15, // to `lanes`, or as Weft chooses
    // These three say what an op's `number` is, and never stand among its flags.
    IR_AXIS = 1 << 16,
    IR_LENGTH = 1 << 17,
    IR_RANK = 1 << 18,
    IR_NUMBERED = IR_AXIS | IR_LENGTH | IR_RANK,
    IR_ASYNC = 1 << 19, // a store of what was loaded, which may be done by the next wait_copies
    IR_TRANSPOSED = 1 << 20,
    IR_TRANSPOSED_A = 1 << 21,
};

typedef enum ir_result_rule {
    IR_GIVES_NOTHING,
    IR_GIVES_GIVEN, // the instruction says
    IR_GIVES_SAME,  // as its first operand that is not a condition
    IR_GIVES_BOOLS,
    IR_GIVES_LANE,
    IR_GIVES_VECTOR, // with a lane for each operand
    IR_GIVES_INDEX,
    IR_GIVES_MASK, // u64
} ir_result_rule;

typedef struct ir_op_info {
    const char *name;
    const char *operands;
    unsigned accepts; // a bit for each ir_kind
    const char *accepts_text;
    ir_result_rule result;
    unsigned attributes, traits;
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

typedef struct ir_attribute_info {
    const char *name;
    unsigned flag;
} ir_attribute_info;

extern const ir_attribute_info ir_attributes[]; // ends with a null name

typedef struct ir_place {
    const char *file; // owned by the kernel as built, which outlives what passes make of it
    int line, column;
} ir_place;

typedef struct ir_instruction {
    ir_op op;
    wf_type type;
    unsigned flags;
    int count;
    const ir_value *operands;
    uint64_t number; // a constant's bits, an axis, a length, a rank, an unroll factor or an owner
    uint32_t lanes;
    ir_value next_user; // in the list that an operand's first_user starts
    const char *text;   // a name, or a message's format
    ir_place place;
    ir_value region; // the control op, or for a second region the first yield
    union {
        ir_value close;      // where this opens a region: its yield, or 0 while it is open
        ir_value first_user; // where this is a value: how emit.c finds repeats
    };
} ir_instruction;

// What holds for a kernel as a whole. Passes hand it on.
typedef struct ir_settings {
    int block[3];
    int vector_width; // asked for
    int items;        // that each thread does, once vectorized
    int blocks_per_core;
    wf_type index; // WF_INDEX, until it is specialized
    bool unchecked, line_info, early_start;
    bool serial; // one thread does the work of a whole block
} ir_settings;

// With the hash at hand, a search reads no instruction but the one that it finds.
typedef struct ir_seen {
    uint32_t hash;
    ir_value value;
} ir_seen;

typedef struct ir_kernel {
    const char *name;
    ir_settings settings;
    ir_instruction *instructions;
    uint32_t count, capacity;
    ir_value parameters[WF_MAX_PARAMETERS];
    int parameter_count;
    char *error;
    wf_status status;

    // The state of building
    ir_place place; // of the instructions to come
    ir_value region;
    int depth;
    bool verbatim; // neither fold nor reuse
    bool lowered;  // made by a pass
    uint64_t private_bytes;
    ir_seen *seen; // a hash set of the pure instructions that no operand lists
    uint32_t seen_count, seen_capacity;
    struct ir_chunk *arena;
} ir_kernel;

// kernel.c: storage

ir_kernel *ir_kernel_new(const char *name);
// Makes a kernel that has no error as new, but keeps its memory for the next use.
void ir_kernel_clear(ir_kernel *k, const char *name);
void ir_kernel_free(ir_kernel *k);
// Makes room for this many instructions in all, which saves moving them as the kernel grows.
bool ir_reserve(ir_kernel *k, uint32_t count);
// Zeroed memory that lives as long as the kernel; NULL, with the kernel failed, if there is none.
void *ir_allocate(ir_kernel *k, size_t bytes);
const char *ir_keep_text(ir_kernel *k, const char *text, size_t length);
// Both return 0, and name the current place.
__attribute__((format(printf, 2, 3))) ir_value ir_fail(ir_kernel *k, const char *format, ...);
ir_value ir_out_of_memory(ir_kernel *k);
// The kernel's error as this thread's; WF_OK if it has none.
wf_status ir_status(const ir_kernel *k);

// query.c: reading a kernel

// Valid until the kernel grows.
static inline const ir_instruction *ir_at(const ir_kernel *k, ir_value v) {
    return &k->instructions[v < k->count ? v : 0];
}
static inline wf_type ir_type(const ir_kernel *k, ir_value v) {
    return ir_at(k, v)->type;
}
static inline ir_value ir_operand(const ir_kernel *k, ir_value v, int position) {
    return position < ir_at(k, v)->count ? ir_at(k, v)->operands[position] : 0;
}
static inline bool ir_is(const ir_kernel *k, ir_value v, ir_op op) {
    return ir_at(k, v)->op == op;
}
// Whether its op has any of the traits.
static inline bool ir_has(const ir_kernel *k, ir_value v, unsigned traits) {
    return ir_ops[ir_at(k, v)->op].traits & traits;
}
bool ir_is_constant(const ir_kernel *k, ir_value v, int64_t number);
bool ir_in_scope(const ir_kernel *k, ir_value v);
// Whether the host can work it out: a launch value, or a cast of one.
bool ir_is_known_at_launch(const ir_kernel *k, ir_value v);
// The buffer or array under any reinterpretation.
ir_value ir_root(const ir_kernel *k, ir_value memory);
bool ir_is_shared(const ir_kernel *k, ir_value memory);
// The length of a shared or private array, or of a reinterpretation of one.
uint64_t ir_fixed_length(const ir_kernel *k, ir_value memory);
// Whether an access must test its index.
bool ir_is_checked(const ir_kernel *k, ir_value access);
// The control op of a parameter or a result.
ir_value ir_owner(const ir_kernel *k, ir_value v);
// The first instruction of [from, to) with any of the traits, or 0.
ir_value ir_find(const ir_kernel *k, ir_value from, ir_value to, unsigned traits);
int ir_block_threads(const ir_kernel *k);

ir_value ir_control_of(const ir_kernel *k, ir_value region);
// The second region of an if or a while; it is named by the first one's yield.
static inline ir_value ir_second(const ir_kernel *k, ir_value control) {
    return ir_at(k, control)->close;
}
// A region's yield, or for the kernel's body the number of instructions.
ir_value ir_region_end(const ir_kernel *k, ir_value region);
ir_value ir_last_yield(const ir_kernel *k, ir_value control);
// A loop's carried values: their number, and the first value and the parameter of each.
int ir_carried_count(const ir_kernel *k, ir_value loop);
const ir_value *ir_firsts(const ir_kernel *k, ir_value loop);
ir_value ir_carried(const ir_kernel *k, ir_value loop, int position);
static inline ir_value ir_loop_index(ir_value loop) {
    return loop + 1;
}
// A while's results come from its first yield, and the others' from their last.
const ir_value *ir_result_sources(const ir_kernel *k, ir_value control);
int ir_result_count(const ir_kernel *k, ir_value control);
ir_value ir_result(const ir_kernel *k, ir_value control, int position);
// The instruction after a statement and all that it holds.
ir_value ir_after(const ir_kernel *k, ir_value statement);
// The first statement at or after `v`, passing over globals and a region's parameters.
ir_value ir_statement_from(const ir_kernel *k, ir_value v);

// Visits the statements that stand directly in a region.
#define IR_EACH(v, k, region)                                                           \
    for (ir_value v = ir_statement_from(k, (region) + 1); v < ir_region_end(k, region); \
         v = ir_statement_from(k, ir_after(k, v)))

// emit.c: growing a kernel

// Checks the instruction, then folds it, reuses its twin or appends a copy. A control op opens its
// first region, and a yield closes the current one.
ir_value ir_emit(ir_kernel *k, ir_instruction in);
// Starts to bring into the cache what emitting this constant will read.
void ir_expect_constant(const ir_kernel *k, const ir_instruction *constant);
// Fails the kernel if a region is still open.
void ir_finish(ir_kernel *k);

#define IR_OPERANDS(...) \
    .operands = (const ir_value[]){__VA_ARGS__}, .count = WF_COUNT_(__VA_ARGS__)
#define IR_OP(k, code, ...) ir_emit(k, (ir_instruction){.op = (code), IR_OPERANDS(__VA_ARGS__)})
#define IR_AS(k, code, given, ...) \
    ir_emit(k, (ir_instruction){.op = (code), .type = (given), IR_OPERANDS(__VA_ARGS__)})
#define IR_FLAGGED(k, code, given, ...) \
    ir_emit(k, (ir_instruction){.op = (code), .flags = (given), IR_OPERANDS(__VA_ARGS__)})

ir_value ir_constant(ir_kernel *k, wf_type type, uint64_t bits);
ir_value ir_int(ir_kernel *k, wf_type type, int64_t number);
ir_value ir_float(ir_kernel *k, wf_type type, double number);
// Fails the kernel if the type cannot hold the literal.
ir_value ir_typed_literal(ir_kernel *k, wf_type type, ir_literal literal);
// op(a, number), with the number in a's type.
ir_value ir_op_int(ir_kernel *k, ir_op op, ir_value a, int64_t number);
// Each keeps the number of lanes.
ir_value ir_cast(ir_kernel *k, ir_value v, wf_type scalar);
ir_value ir_bitcast(ir_kernel *k, ir_value v, wf_type scalar);
ir_value ir_unsigned(ir_kernel *k, ir_value v);
// Whether `count` elements from `index` on all lie within the memory.
ir_value ir_in_range(ir_kernel *k, ir_value memory, ir_value index, int count);
ir_value ir_lane(ir_kernel *k, ir_value vector, int lane);
ir_value ir_construct(ir_kernel *k, const ir_value *scalars, int lanes);
// An op with no operands, such as an id on an axis.
ir_value ir_nullary(ir_kernel *k, ir_op op, int axis);
ir_value ir_yield(ir_kernel *k, const ir_value *values, int count);
// Closes an if whose second region is empty.
void ir_end_if(ir_kernel *k);
// Opens a loop from `start` in steps of 1, and returns its index.
ir_value ir_count_up(ir_kernel *k, ir_value start, ir_value end);

// verify.c

// Fails the kernel `k` and returns, unless the condition holds.
#define IR_REQUIRE(condition, ...)          \
    do {                                    \
        if (!(condition))                   \
            return ir_fail(k, __VA_ARGS__); \
    } while (0)

// Checks an instruction that is about to be appended, and fills in its type.
bool ir_verify(ir_kernel *k, ir_instruction *in);
bool ir_verify_settings(ir_kernel *k);
// The type that a bare literal takes as operand `position`, where other literals are still 0.
wf_type ir_literal_type(const ir_kernel *k, const ir_instruction *in, int position,
                        ir_literal_kind kind);
// The letter of ops.def for that operand.
char ir_operand_letter(ir_op op, int position);

// fold.c

// A simpler value that equals the instruction, or 0. May put its operands in a usual order.
ir_value ir_fold(ir_kernel *k, ir_instruction *in, ir_value room[2]);

// evaluate.c

// One lane of a lane-wise op, or a divisor's magic. `from` is the operands' scalar type.
uint64_t ir_evaluate(ir_op op, wf_type to, wf_type from, const uint64_t operands[3]);
// How often a for loop turns.
uint64_t ir_trip_count(wf_type type, uint64_t start, uint64_t end, uint64_t step);

// message.c

// What is wrong with a format for these values, or NULL.
const char *ir_check_format(const char *format, const wf_type *types, int count);
void ir_write_message(FILE *out, const char *format, const wf_type *types, const uint64_t *values,
                      int count);
// The format that reports a bad index and a length, as a format for the buffer's name.
#define IR_BAD_INDEX "index %%d is outside '%.200s', whose length is %%d"
// Writes "file:line: ", with the column if there is one, or nothing.
void ir_write_place(FILE *out, ir_place place);

// print.c and parse.c

// False if memory is out or the stream fails.
bool ir_print(FILE *out, const ir_kernel *k);
// Never NULL unless memory is out; look at its error.
ir_kernel *ir_parse(const char *text, size_t size, const char *path);
bool ir_is_identifier(const char *text);

#endif
