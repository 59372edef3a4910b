// Compares two strided views in boxes that are compact in both, so that a transpose is checked at
// the speed of memory.
#include "io/fail.h"
#include "io/tensors.h"
#include "ops/reference.h"

#include <math.h>
#include <stdlib.h>

enum { CACHED_COUNT = 1 << 13, TASK_COUNT = 1 << 20 };

typedef struct side {
    int64_t extent, got, wanted; // the last two are strides, in bytes
} side;

typedef struct box {
    const char *got, *wanted;
    size_t width;
    int rank;
    side sides[WF_MAX_RANK];
} box;

static inline bool same_run(const char *got, const char *wanted, side run, size_t width) {
    for (int64_t at = 0; at < run.extent; at++)
        if (memcmp(got + at * run.got, wanted + at * run.wanted, width) != 0)
            return false;
    return true;
}

static bool same_from(const box *b, int axis, const char *got, const char *wanted) {
    side s = b->sides[axis];
    if (axis == 0)
        return WITH_CONSTANT_WIDTH(b->width, same_run, got, wanted, s);
    for (int64_t at = 0; at < s.extent; at++)
        if (!same_from(b, axis - 1, got + at * s.got, wanted + at * s.wanted))
            return false;
    return true;
}

static int longer_first(const void *first, const void *second) {
    const side *a = first, *b = second;
    return (a->extent < b->extent) - (a->extent > b->extent);
}

// The side that reaches farthest in the view where it is denser: a cut there spares cache lines.
static int side_to_cut(const box *b) {
    int widest = 0;
    double farthest = -1;
    for (int axis = 0; axis < b->rank; axis++) {
        side s = b->sides[axis];
        double step = fmin(fabs((double)s.got), fabs((double)s.wanted));
        if (s.extent > 1 && step * (double)s.extent > farthest)
            widest = axis, farthest = step * (double)s.extent;
    }
    return widest;
}

static bool same_box(box b) {
    int64_t count = 1;
    for (int axis = 0; axis < b.rank; axis++)
        count *= b.sides[axis].extent;
    if (count <= CACHED_COUNT) {
        qsort(b.sides, (size_t)b.rank, sizeof *b.sides, longer_first);
        while (b.rank > 1 && b.sides[b.rank - 1].extent == 1)
            b.rank--;
        return same_from(&b, b.rank - 1, b.got, b.wanted);
    }
    int axis = side_to_cut(&b);
    side whole = b.sides[axis];
    int64_t half = whole.extent / 2;
    box rest = b;
    b.sides[axis].extent = half;
    rest.sides[axis].extent -= half;
    rest.got += half * whole.got;
    rest.wanted += half * whole.wanted;
    if (count <= TASK_COUNT)
        return same_box(b) && same_box(rest);
    bool first = false, second;
#pragma omp taskgroup
    {
#pragma omp task shared(first)
        first = same_box(b);
        second = same_box(rest);
    }
    return first && second;
}

bool same_bits(const wf_tensor *got, const wf_tensor *wanted) {
    int64_t count = wf_tensor_count(got), width = (int64_t)wf_type_size(got->type);
    if (count == 0)
        return true;
    box whole = {
        got->data, wanted->data, (size_t)width, got->rank ? got->rank : 1, {{.extent = 1}}};
    for (int axis = 0; axis < got->rank; axis++)
        whole.sides[axis] = (side){got->shape[axis], wf_tensor_stride(got, axis) * width,
                                   wf_tensor_stride(wanted, axis) * width};
    bool same = false;
#pragma omp parallel if (count > TASK_COUNT)
#pragma omp single
    same = same_box(whole);
    if (!same)
        report("an element differs from the one that should have been copied to it");
    return same;
}
