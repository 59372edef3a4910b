// Operands and references for the indexed ops.
#ifndef TESTS_INDEXING_H
#define TESTS_INDEXING_H

#include "runtime/ops/indexed/indexed.h"
#include "samples.h"

// x is [outer, extent, inner], indexed along its middle axis.
typedef struct sizes {
    int64_t outer, extent, count, inner;
} sizes;

bool too_much(sizes s);
// What an H100 would run for that update, or for a select if `how` is NULL.
kernel_names kernels_of(sizes s, wf_type type, const wf_update *how);

typedef enum spread { UNIFORM, SKEWED, SORTED, SORTED_BY_PARTS, EQUAL, SPREADS } spread;

double *draw_indices(spread how, sizes s);

typedef struct operands {
    wf_tensor x, indices, rows;
} operands;

operands whole_operands(sizes s, wf_type type, wf_type index_type, const double *indices);

// Associative, but it does not commute, and 0 is no identity: the last update that is not 1.
wf_value unless_one(wf_value earlier, wf_value later);
// What x should hold afterwards. The only combine that it knows is unless_one.
double *updated(const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
                const wf_update *how);

// Small cases would all take the same strategy, so a test may name another. Some are only for GPUs.
typedef wf_status strategy(const indexed_problem *problem);

void run_update(strategy *by, const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
                const wf_update *how);

// Each runs its op and compares the result. The wait must fail with `failure`, unless that is NULL.
void assert_wait(const char *failure);
void check_select(const wf_tensor *out, const wf_tensor *x, const wf_tensor *indices,
                  const char *failure);
void check_add(strategy *by, const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
               double tolerance, const char *failure);
void check_update(strategy *by, const operands *o, const wf_update *how, const char *failure);

#endif
