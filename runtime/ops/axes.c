#include "runtime/ops/axes.h"

#include <stdio.h>
#include <stdlib.h>

bool ops_axis_is_inside(ops_axis a, ops_axis b) {
    return a.from != 0 && (b.from == 0 || llabs(a.from) < llabs(b.from));
}

void ops_axes_insert(ops_axes *axes, ops_axis axis) {
    if (axis.extent == 1)
        return;
    int place = axes->rank++;
    for (; place > 0 && !ops_axis_is_inside(axes->at[place - 1], axis); place--)
        axes->at[place] = axes->at[place - 1];
    axes->at[place] = axis;
}

void ops_axes_merge(ops_axes *axes) {
    if (axes->rank == 0)
        axes->at[0] = (ops_axis){.extent = 1};
    ops_axis *last = axes->at;
    for (const ops_axis *next = last + 1; next < axes->at + axes->rank; next++) {
        if (next->from == last->from * last->extent && next->to == last->to * last->extent)
            last->extent *= next->extent;
        else
            *++last = *next;
    }
    axes->rank = (int)(last - axes->at) + 1;
}

int64_t ops_axes_count(const ops_axes *axes) {
    int64_t count = 1;
    for (int axis = 0; axis < axes->rank; axis++)
        count *= axes->at[axis].extent;
    return count;
}

void ops_pass(ops_arguments *arguments, const wf_argument *more, int count) {
    for (int i = 0; i < count; i++)
        arguments->at[arguments->count++] = more[i];
}

void ops_pass_span(ops_arguments *arguments, const wf_tensor *tensor) {
    int64_t origin = 0, length = wf_tensor_count(tensor) > 0;
    for (int axis = 0; length > 0 && axis < tensor->rank; axis++) {
        int64_t reach = wf_tensor_stride(tensor, axis) * (tensor->shape[axis] - 1);
        origin += ops_max(-reach, 0);
        length += llabs(reach);
    }
    const char *lowest = tensor->data;
    if (origin > 0)
        lowest -= ops_bytes(tensor->type, origin);
    ops_pass(arguments, WF_ARGUMENTS(wf_memory(lowest, ops_bytes(tensor->type, length)), origin));
}

void ops_pass_axes(ops_arguments *arguments, const ops_axes *axes) {
    for (const ops_axis *axis = axes->at; axis < axes->at + axes->rank; axis++)
        ops_pass(arguments, WF_ARGUMENTS(axis->extent, axis->from, axis->to));
}

wf_value ops_declare_number(wf_kernel *k, const char *walk, int axis, const char *part) {
    char name[64];
    snprintf(name, sizeof name, "%s%d_%s", walk, axis, part);
    return wf_scalar(k, name, WF_INDEX);
}

ops_walk ops_declare_walk(wf_kernel *k, const char *name, int rank) {
    ops_walk walk = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        walk.extent[axis] = ops_declare_number(k, name, axis, "extent");
        walk.stride[axis].from = ops_declare_number(k, name, axis, "from");
        walk.stride[axis].to = ops_declare_number(k, name, axis, "to");
    }
    return walk;
}

ops_place ops_locate(const ops_walk *walk, ops_place origin, wf_value steps) {
    ops_place place = origin;
    for (int axis = 0; axis < walk->rank; axis++) {
        wf_value coordinate = steps;
        if (axis + 1 < walk->rank)
            steps = wf_divmod(steps, walk->extent[axis], &coordinate);
        place.from = ops_flatten(coordinate, walk->stride[axis].from, place.from);
        place.to = ops_flatten(coordinate, walk->stride[axis].to, place.to);
    }
    return place;
}

void ops_pass_numbers(ops_arguments *arguments, const wf_function *function) {
    for (int i = 0; i < WF_MAX_NUMBERS; i++)
        ops_pass(arguments, WF_ARGUMENTS(function->numbers[i]));
}

void ops_declare_numbers(wf_kernel *k, wf_type output, wf_value numbers[WF_MAX_NUMBERS]) {
    for (int i = 0; i < WF_MAX_NUMBERS; i++) {
        char name[32];
        snprintf(name, sizeof name, "number%d", wf_parameter_count(k));
        numbers[i] = wf_scalar(k, name, output == WF_F64 ? WF_F64 : WF_F32);
    }
}
