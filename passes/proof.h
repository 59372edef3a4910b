// A proof that each launch can finish by itself, in a few nanoseconds for each step: given its
// sizes, scalars and lengths, no index is out of range. Such a launch gets a variant with no guards
// on those accesses. Indices that come from memory or from variables are beyond it, and keep
// theirs.
#ifndef PASSES_PROOF_H
#define PASSES_PROOF_H

#include "ir/launch.h"
#include "passes/intervals.h"

enum { MOST_PROOF_STEPS = 768 };

typedef enum proof_step_kind {
    STEP_OP,
    STEP_FIXED, // is `limits`
    STEP_SLOT,
    STEP_GLOBAL_ID,
    STEP_BLOCK_COUNT,
    STEP_WARP_SIZE,
    STEP_LOOP,  // the index of a loop from a to b, in steps of c
    STEP_BELOW, // a, where it is known to be at most b - c
    STEP_ABOVE, // a, where it is known to be at least b + c
    // The claims
    STEP_IN_RANGE, // a is an index into b elements
    STEP_UNWRAPPED,
} proof_step_kind;

// Gives the range of some value. Its operands are earlier steps.
typedef struct proof_step {
    range limits; // what the result wraps at
    ir_slot slot;
    uint16_t kind, op, a, b, c;
    bool is_index; // so the limits are narrower if the launch's index is
} proof_step;

typedef struct proof {
    int count;
    int block[3];
    proof_step *steps;
} proof;

// Makes the proof for a kernel as it was built, in the arena of `arena`. `covered`, unless NULL,
// has an entry for each value; it marks the accesses that the proof speaks for, and the index
// arithmetic that it shows not to wrap.
proof plan_proof(const ir_kernel *k, ir_kernel *arena, bool *covered);
// False for an empty proof, since there is nothing to gain from it.
bool proof_holds(const proof *p, const ir_launch *launch, bool wide_index, int warp_size);

// Finds each step's range, and returns the first claim that fails, or `p->count`.
int run_proof(const proof *p, int from, range *ranges, const ir_launch *launch, bool wide_index,
              int warp_size);

#endif
