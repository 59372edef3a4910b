// Runs many ops in one kernel over the same operands, so that a matrix needs few compiles.
//
// WEFT_TEST_FULL=1 takes every width and target where CI takes a few, and WEFT_TEST_PART=3/16
// takes the fourth of sixteen shares of the types.
#ifndef TESTS_OP_TRIAL_H
#define TESTS_OP_TRIAL_H

#include "harness.h"
#include "op_reference.h"

bool whole_matrix(void);
// Adds the test for each wanted type of up to `most_lanes`, which it gets as _i. A null `wanted`
// means all but WF_INDEX.
void add_for_types(TCase *tests, const TTest *test, bool (*wanted)(wf_type), int most_lanes);
// Whether it has arithmetic.
bool is_number_type(wf_type type);

// The kernel's assembly, which lives until the test ends.
const char *assembly_for(wf_kernel *k, const char *target);
// Checks for undefined symbols, and has ptxas assemble PTX if it is installed.
void assert_compiles_for(wf_kernel *k, const char *target);
// The run on the interpreter, which compiles nothing else, does that for the GPU targets.
void assert_portable(wf_kernel *k);

typedef struct op_cases {
    int count;
    uint64_t (*operands)[3];
} op_cases;

// Room for `count` cases, all zero.
op_cases blank_cases(int count);
// Every pair of edge values, then random ones.
op_cases edge_cases(wf_type type, int randoms);

enum { MOST_RESULTS = 400 };

// Each lane of each work item takes one case.
typedef struct op_trial {
    wf_kernel *k;
    wf_type type;
    op_cases cases;
    int items, lanes;
    wf_value in, out, item, x[3];
    struct {
        wf_type type;
        size_t first;
    } results[MOST_RESULTS];
    int result_count, read_count;
    size_t bytes;
    wf_tensor operands, output;
    const char *data;
} op_trial;

op_trial *begin_trial(wf_type type, op_cases cases);
// Memory for one more result, of which this work item has the element at `index`.
wf_value result_memory(op_trial *t, wf_type type, wf_value *index);
void keep_result(op_trial *t, wf_value result);
// `extra` is for a parameter that the test added, or NULL.
void run_trial(op_trial *t, const wf_argument *extra);
// The operands of a lane, counted over all work items.
const uint64_t *case_at(const op_trial *t, int lane);

// Results are read in the order that they were kept. Returns the type of the next.
wf_type next_result(op_trial *t);
uint64_t result_at(const op_trial *t, int lane);
void assert_result(const op_trial *t, const char *what, int lane, uint64_t expected);
// Reads the next result. `right`, unless NULL, stands for each case's second operand.
void assert_op_result(op_trial *t, const op_reference *op, const uint64_t *right);

// A constant of a scalar type.
wf_value constant_with_bits(wf_kernel *k, wf_type type, uint64_t bits);

#endif
