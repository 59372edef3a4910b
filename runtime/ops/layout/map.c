// Copy, fill, map and pad: from their arguments to a job, and from a job to its strategy.
#include "runtime/ops/layout/tiles.h"
#include "runtime/ops/staging.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    const wf_tensor *operands[MAP_OPERANDS];
    int count;
    wf_function function;
    const int64_t *before; // NULL unless it pads
    wf_pad_mode mode;
    long double filler;
} request;

int64_t map_count(const map_job *job) {
    int64_t count = 1;
    for (int axis = 0; axis < job->rank; axis++)
        count *= job->axes[axis].extent;
    return count;
}

map_span map_span_of(const map_job *job, int operand) {
    int64_t size = (int64_t)wf_type_size(job->types[operand]), lowest = 0, highest = 0;
    for (const map_axis *axis = job->axes; axis < job->axes + job->rank; axis++) {
        int64_t reach =
            ((operand && axis->padded ? axis->source : axis->extent) - 1) * axis->strides[operand];
        *(reach < 0 ? &lowest : &highest) += reach;
    }
    const char *start = job->data[operand] + lowest * size;
    int64_t early = (int64_t)((uintptr_t)start % SPAN_ALIGNMENT), origin = early / size - lowest;
    return (map_span){wf_memory(start - early, (size_t)((origin + highest + 1) * size)), origin,
                      origin + lowest, origin + highest};
}

// Of a tensor that is broadcast to `rank` axes.
static int64_t broadcast_stride(const wf_tensor *tensor, int axis, int rank) {
    axis -= rank - tensor->rank;
    return axis >= 0 && tensor->shape[axis] > 1 ? wf_tensor_stride(tensor, axis) : 0;
}

// The output is walked upward, so an axis that runs down it is turned round.
static void add_axis(map_job *job, map_axis axis) {
    if (axis.strides[0] < 0) {
        for (int i = 0; i < job->operands; i++) {
            job->data[i] += ((i && axis.padded ? axis.source : axis.extent) - 1) * axis.strides[i] *
                            (int64_t)wf_type_size(job->types[i]);
            axis.strides[i] = -axis.strides[i];
        }
        axis.before = axis.extent - axis.source - axis.before;
    }
    int at = job->rank++;
    for (; at > 0 && job->axes[at - 1].strides[0] > axis.strides[0]; at--)
        job->axes[at] = job->axes[at - 1];
    job->axes[at] = axis;
}

static void merge_axes(map_job *job) {
    int kept = 1;
    for (const map_axis *outer = job->axes + 1; outer < job->axes + job->rank; outer++) {
        map_axis *inner = &job->axes[kept - 1];
        bool joins = !inner->padded && !outer->padded;
        for (int i = 0; i < job->operands; i++)
            joins &= outer->strides[i] == inner->strides[i] * inner->extent;
        if (joins)
            inner->extent *= outer->extent;
        else
            job->axes[kept++] = *outer;
    }
    job->rank = kept;
}

static uint64_t bits_of(long double number, wf_type type) {
    uint64_t bits = 0;
    if (type == WF_U64 && number > 0 && number < 0x1p64L)
        return (uint64_t)number;
    if (type == WF_I64 && number >= -0x1p63L && number < 0x1p63L)
        return (uint64_t)(int64_t)number;
    wf_convert(&bits, type, &(double){(double)number}, WF_F64, 1);
    return bits;
}

static void describe_job(map_job *job, const request *r) {
    const wf_tensor *out = r->operands[0];
    job->operands = r->count;
    job->rank = 0;
    job->function = r->function;
    job->mode = r->mode;
    job->filler = r->before || r->count == 1 ? bits_of(r->filler, out->type) : 0;
    for (int i = 0; i < r->count; i++) {
        job->data[i] = r->operands[i]->data;
        job->types[i] = r->operands[i]->type;
    }
    job->axes[0] = (map_axis){.extent = 1};
    for (int axis = 0; axis < out->rank; axis++) {
        map_axis added = {.extent = out->shape[axis]};
        for (int i = 0; i < r->count; i++)
            added.strides[i] = broadcast_stride(r->operands[i], axis, out->rank);
        if (r->before && r->operands[1]->shape[axis] != added.extent)
            added = (map_axis){added.extent,
                               {added.strides[0], added.strides[1]},
                               true,
                               r->operands[1]->shape[axis],
                               r->before[axis]};
        if (added.extent > 1)
            add_axis(job, added);
    }
    merge_axes(job);
}

// A plain copy moves bits, in the widest unit that divides its shortest contiguous run.
static void move_bits(map_job *job, bool widen) {
    int64_t size = (int64_t)wf_type_size(job->types[0]);
    map_axis *inner = job->axes;
    int64_t steps =
        (int64_t)(((uintptr_t)job->data[0] | (uintptr_t)job->data[1]) % OPS_WIDE_BYTES) / size |
        inner->extent;
    for (const map_axis *axis = inner + 1; axis < inner + job->rank; axis++)
        steps |= axis->strides[0] | axis->strides[1];
    int factor = widen && inner->strides[0] == 1 && inner->strides[1] == 1
                     ? ops_power_dividing(steps, OPS_WIDE_BYTES / (int)size)
                     : 1;
    job->types[0] = job->types[1] = ops_bits_type((size_t)(factor * size));
    inner->extent /= factor;
    for (map_axis *axis = inner + 1; axis < inner + job->rank; axis++)
        axis->strides[0] /= factor, axis->strides[1] /= factor;
    if (inner->extent == 1 && job->rank > 1)
        memmove(inner, inner + 1, (size_t)--job->rank * sizeof *inner);
}

static bool wants_tiles(const wf_stream *stream, const request *r, map_job *job, tile_plan *plan) {
    describe_job(job, r);
    if (r->count != 2 || r->function.build)
        return false;
    if (job->types[0] == job->types[1])
        move_bits(job, !r->before && ops_device(stream)->is_gpu);
    return !r->before && plan_tiles(ops_device(stream), job, plan);
}

// Whether each element of the output lies on the very element of the input that it is made from.
static bool is_in_place(const request *r, int operand) {
    const wf_tensor *out = r->operands[0], *x = r->operands[operand];
    bool same =
        !r->before && out->data == x->data && wf_type_size(out->type) == wf_type_size(x->type);
    for (int axis = 0; axis < out->rank; axis++)
        same &= broadcast_stride(out, axis, out->rank) == broadcast_stride(x, axis, out->rank);
    return same;
}

static wf_status run(wf_stream *stream, const request *r, int operand);

// A copy of the input in the output's order, for `data` to be filled in.
static wf_tensor laid_out_like(const wf_tensor *x, const wf_tensor *out) {
    wf_tensor copy = *x;
    copy.strided = true;
    int skipped = out->rank - x->rank;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t own = llabs(wf_tensor_stride(out, skipped + axis));
        copy.strides[axis] = 1;
        for (int other = 0; other < x->rank; other++) {
            int64_t theirs = llabs(wf_tensor_stride(out, skipped + other));
            copy.strides[axis] *=
                theirs < own || (theirs == own && other > axis) ? x->shape[other] : 1;
        }
    }
    return copy;
}

// An input is copied first if the output would overwrite it, or if it is large and runs across the
// output's rows in a job that tiles cannot take.
static wf_status stage(wf_stream *stream, const request *r, int operand) {
    const wf_tensor *out = r->operands[0], *x = r->operands[operand];
    bool overlaps = wf_tensors_overlap(out, x) && !is_in_place(r, operand);
    if (!overlaps && (!(r->function.build || r->before) || (!x->strided && !out->strided)))
        return run(stream, r, operand + 1);
    wf_tensor copy = laid_out_like(x, out);
    request staging = {.operands = {&copy, x}, .count = 2}, staged = *r;
    map_job job;
    tile_plan plan;
    if (!overlaps && !wants_tiles(stream, &staging, &job, &plan))
        return run(stream, r, operand + 1);
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, ops_bytes(x->type, wf_tensor_count(x)), &scratch));
    copy.data = scratch.memory;
    staged.operands[operand] = &copy;
    wf_status status = run(stream, &staging, 2);
    if (!status)
        status = run(stream, &staged, operand + 1);
    wf_scratch_end(stream, &scratch);
    return status;
}

// Stages the inputs from `operand` on, and launches.
static wf_status run(wf_stream *stream, const request *r, int operand) {
    if (operand < r->count)
        return stage(stream, r, operand);
    map_job job;
    tile_plan plan;
    return wants_tiles(stream, r, &job, &plan) ? map_by_tiles(stream, &job, &plan)
                                               : map_by_rows(stream, &job);
}

static wf_status check_padding(const request *r) {
    const wf_tensor *out = r->operands[0], *x = r->operands[1];
    if (x->rank != out->rank)
        return wf_error(WF_INVALID, "x has rank %d, but out has %d", x->rank, out->rank);
    for (int axis = 0; axis < x->rank; axis++)
        if (r->before[axis] < 0 || r->before[axis] > out->shape[axis] - x->shape[axis])
            return wf_error(WF_INVALID,
                            "before: %" PRId64 " and x's %" PRId64
                            " elements do not fit out's %" PRId64 " on axis %d",
                            r->before[axis], x->shape[axis], out->shape[axis], axis);
    if (r->mode != WF_PAD_CONSTANT && !wf_tensor_count(x) && wf_tensor_count(out))
        return wf_error(WF_INVALID, "x is empty, so only a constant can pad it");
    return WF_OK;
}

static wf_status check_and_run(wf_stream *stream, request *r) {
    static const char *const names[WF_MAX_INPUTS] = {"inputs[0]", "inputs[1]", "inputs[2]",
                                                     "inputs[3]", "inputs[4]", "inputs[5]",
                                                     "inputs[6]", "inputs[7]"};
    const wf_tensor *out = r->operands[0];
    OPS_TRY(ops_check_output(stream, out, "out"));
    for (int i = 1; i < r->count; i++) {
        const char *name = r->function.build ? names[i - 1] : "x";
        OPS_TRY(wf_tensor_check(stream, r->operands[i], name));
        OPS_TRY(r->before ? check_padding(r) : ops_check_broadcast(out, r->operands[i], name));
    }
    if (r->before && !wf_tensor_count(r->operands[1]))
        *r = (request){.operands = {out}, .count = 1, .filler = r->filler};
    return wf_tensor_count(out) ? run(stream, r, 1) : WF_OK;
}

wf_status wf_op_copy(wf_stream *stream, const wf_tensor *out, const wf_tensor *x) {
    return check_and_run(stream, &(request){.operands = {out, x}, .count = 2});
}

wf_status wf_op_fill(wf_stream *stream, const wf_tensor *out, long double value) {
    return check_and_run(stream, &(request){.operands = {out}, .count = 1, .filler = value});
}

wf_status wf_op_map(wf_stream *stream, const wf_tensor *out, const wf_tensor *inputs, int count,
                    wf_function function) {
    if (count < 0 || count > WF_MAX_INPUTS || (count && !inputs))
        return wf_error(WF_INVALID, "inputs must be a list of at most %d tensors", WF_MAX_INPUTS);
    if (!function.build)
        return wf_error(WF_INVALID, "function has nothing to build it");
    request r = {.operands = {out}, .count = 1 + count, .function = function};
    for (int i = 0; i < count; i++)
        r.operands[1 + i] = &inputs[i];
    return check_and_run(stream, &r);
}

wf_status wf_op_pad(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                    const int64_t *before, wf_pad_mode mode, long double value) {
    if ((unsigned)mode > WF_PAD_WRAP)
        return wf_error(WF_INVALID, "mode is no wf_pad_mode");
    if (!before && x && x->rank)
        return wf_error(WF_INVALID, "before is NULL");
    return check_and_run(
        stream,
        &(request){
            .operands = {out, x}, .count = 2, .before = before, .mode = mode, .filler = value});
}
