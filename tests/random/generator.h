// What the parts of the generator share. No C expression here draws twice, since compilers order
// arguments differently and a seed must give one kernel.
#ifndef TESTS_RANDOM_GENERATOR_H
#define TESTS_RANDOM_GENERATOR_H

#include "random.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define PICK(array) ((array)[below(COUNT_OF(array))])

enum { MOST_TURNS = 20, ROW_LENGTH = MOST_TURNS + 3, MOST_IN_SCOPE = 64 };

// The threads that are sure to agree on a value, or to reach a statement together.
typedef enum level { BLOCK_LEVEL, WARP_LEVEL, THREAD_LEVEL } level;

// Memory of which a thread has the elements from `first` on to itself.
typedef struct share {
    wf_value memory, first;
} share;

// What ends with a block.
typedef struct scope {
    int values, variables, depth, loops;
    level control, innermost_loop, outermost_loop;
    wf_value turn; // of the innermost loop, below MOST_TURNS
} scope;

typedef struct generator {
    wf_kernel *k;
    bool in_blocks, has_vectors, unchecked;
    bool reckless; // may use a bad index
    int threads;   // of a block
    wf_type types[4];

    wf_value numbers[2], inputs[2];
    wf_value own;   // the work item's number over all axes
    share cells[3]; // of one element
    share rows[3];  // of ROW_LENGTH
    wf_value tile;  // shared, with an element for each thread
    wf_value tally; // that takes one kind of atomic, so that their order does not matter
    int tally_kind;
    wf_var digest;

    uint64_t kinds; // a bit for each kind of statement that this kernel has
    int statements_left;
    level survivors; // since the latest return
    scope scope;
    wf_value values[MOST_IN_SCOPE];
    wf_var variables[MOST_IN_SCOPE];
} generator;

static inline int below(int limit) {
    return (int)random_below(limit);
}
static inline bool one_in(int cases) {
    return below(cases) == 0;
}

// values.c

wf_type random_kernel_type(const generator *g);
wf_value expression(generator *g, wf_type type, int depth);
// An index from 0 to `limit` - 1.
wf_value small_number(generator *g, level agreed, int limit);
wf_value random_condition(generator *g, level agreed);
// An integer that is often in range of the memory, and seldom far outside.
wf_value risky_index(generator *g, wf_value memory, int depth);
wf_value row_index(generator *g, share row);
// With zeros for NaNs, whose bits differ between targets.
wf_value without_nans(wf_value value);
// Brings a value into scope, and perhaps into the digest that the kernel ends by storing.
void remember(generator *g, wf_value value);
void digest(generator *g, wf_value value);

// statements.c

void random_statements(generator *g, int count);

#endif
