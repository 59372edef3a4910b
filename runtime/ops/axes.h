// Walking an input and an output of any strides together: the planner sorts and merges their axes,
// and the kernel gets what is left as launch arguments.
#ifndef OPS_AXES_H
#define OPS_AXES_H

#include "runtime/ops/common.h"

typedef struct ops_axis {
    int64_t extent;
    int64_t from, to; // the strides in the input and in the output
} ops_axis;

// In the order of the input's memory, innermost first.
typedef struct ops_axes {
    int rank;
    ops_axis at[WF_MAX_RANK];
} ops_axes;

// Whether `a` takes smaller steps through the input. An axis that stands still is outermost.
bool ops_axis_is_inside(ops_axis a, ops_axis b);
// Puts an axis in its place, unless its extent is 1.
void ops_axes_insert(ops_axes *axes, ops_axis axis);
// Joins neighbours that act as one axis. Leaves at least one.
void ops_axes_merge(ops_axes *axes);
int64_t ops_axes_count(const ops_axes *axes);

// The arguments of a launch whose number depends on the ranks.
typedef struct ops_arguments {
    int count;
    wf_argument at[WF_MAX_PARAMETERS];
} ops_arguments;

// As in ops_pass(&arguments, WF_ARGUMENTS(n, &x)).
void ops_pass(ops_arguments *arguments, const wf_argument *more, int count);
// A buffer from the tensor's lowest element to its highest, then the index of its origin there.
void ops_pass_span(ops_arguments *arguments, const wf_tensor *tensor);
// What ops_declare_walk declares.
void ops_pass_axes(ops_arguments *arguments, const ops_axes *axes);
// What ops_declare_numbers declares.
void ops_pass_numbers(ops_arguments *arguments, const wf_function *function);

// The same in a kernel.

typedef struct ops_place {
    wf_value from, to;
} ops_place;

typedef struct ops_walk {
    int rank;
    wf_value extent[WF_MAX_RANK];
    ops_place stride[WF_MAX_RANK];
} ops_walk;

// A WF_INDEX parameter named, say, rows2_extent.
wf_value ops_declare_number(wf_kernel *k, const char *walk, int axis, const char *part);
void ops_declare_numbers(wf_kernel *k, wf_type output, wf_value numbers[WF_MAX_NUMBERS]);
ops_walk ops_declare_walk(wf_kernel *k, const char *name, int rank);
// Where a walk that starts at `origin` is after so many steps.
ops_place ops_locate(const ops_walk *walk, ops_place origin, wf_value steps);

#endif
