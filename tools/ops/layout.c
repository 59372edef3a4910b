// Ops that move elements. Those that are views in the library are copied out here.
#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

static void describe_like(call *c, const wf_tensor *model) {
    c->output = (wf_tensor){.type = model->type, .rank = model->rank};
    memcpy(c->output.shape, model->shape, sizeof model->shape);
}

static wf_tensor sliced(const wf_tensor *x, int axis, wf_range range) {
    wf_tensor view;
    require(wf_tensor_slice(&view, x, axis, range));
    return view;
}

static wf_tensor broadcast_like(const wf_tensor *x, const wf_tensor *model) {
    wf_tensor view;
    require(wf_tensor_broadcast(&view, x, model->rank, model->shape));
    return view;
}

// Reads start:stop:step, where each part may be left out, and returns what follows.
static const char *parse_range(const char *text, wf_range *range) {
    int64_t parts[3] = {0, 0, 1};
    bool given[3] = {0};
    int part = 0;
    for (;; part++, text++) {
        char *end;
        given[part] = isdigit((unsigned char)text[*text == '-']);
        if (given[part])
            parts[part] = strtoll(text, &end, 10), text = end;
        if (*text != ':' || part == 2)
            break;
    }
    bool backwards = parts[2] < 0;
    *range = (wf_range){given[0] || !backwards ? parts[0] : -1,
                        given[1]    ? parts[1]
                        : backwards ? INT64_MIN
                                    : INT64_MAX,
                        parts[2]};
    return part ? text : NULL;
}

// A range for each of the first axes.
static int slices_key(const call *c, wf_range ranges[WF_MAX_RANK]) {
    const char *text = text_key(c, "slices", NULL);
    int count = 0;
    for (const char *rest = text; rest; rest = *rest ? rest + 1 : NULL)
        if (count == WF_MAX_RANK || !(rest = parse_range(rest, &ranges[count++])) ||
            (*rest && *rest != '+'))
            refuse("slices=%s: expected up to %d of START:STOP:STEP, as in 1:-1+::2", text,
                   WF_MAX_RANK);
    return count;
}

// Views

static wf_status contiguous(const call *c, wf_tensor *x) {
    (void)c, (void)x;
    return WF_OK;
}

static wf_status permute(const call *c, wf_tensor *x) {
    int order[WF_MAX_RANK], count = axes_key(c, "order", order);
    if (count < 0)
        for (count = 0; count < x->rank; count++)
            order[count] = x->rank - 1 - count;
    return wf_tensor_permute(x, x, order, count);
}

static wf_status slice(const call *c, wf_tensor *x) {
    wf_range ranges[WF_MAX_RANK];
    for (int axis = 0, count = slices_key(c, ranges); axis < count; axis++)
        *x = sliced(x, axis, ranges[axis]);
    return WF_OK;
}

static wf_status flip(const call *c, wf_tensor *x) {
    int axes[WF_MAX_RANK], count = axes_key(c, "axes", axes);
    unsigned flipped = 0;
    for (int at = 0; at < (count < 0 ? x->rank : count); at++) {
        int axis = count < 0 ? at : axes[at];
        if (flipped >> axis & 1)
            return wf_error(WF_INVALID, "axes names axis %d twice", axis);
        flipped |= 1U << axis;
        require(wf_tensor_flip(x, x, axis));
    }
    return WF_OK;
}

static wf_status broadcast(const call *c, wf_tensor *x) {
    int64_t shape[WF_MAX_RANK];
    return wf_tensor_broadcast(x, x, shape_key(c, shape), shape);
}

static wf_status reshape(const call *c, wf_tensor *x) {
    int64_t shape[WF_MAX_RANK];
    return wf_tensor_reshape(x, x, shape_key(c, shape), shape);
}

static wf_status unmerge(const call *c, wf_tensor *x) {
    int64_t factors[WF_MAX_RANK];
    return wf_tensor_unmerge(x, x, axis_key(c, 0), shape_key(c, factors), factors);
}

static wf_tensor view_of(const call *c) {
    wf_tensor view = c->inputs[0];
    require(c->op->make_view(c, &view));
    return view;
}

static void describe_view(call *c) {
    wf_tensor view = view_of(c);
    describe_like(c, &view);
}

static wf_status run_view(wf_stream *stream, const call *c) {
    wf_tensor view = view_of(c);
    return wf_op_copy(stream, &c->output, &view);
}

static double view_bytes(const call *host) {
    size_t input = tensor_bytes(&host->inputs[0]), output = tensor_bytes(&host->output);
    return (double)(output + (input < output ? input : output));
}

static bool view_is_right(const call *host) {
    wf_tensor view = view_of(host);
    return same_bits(&host->output, &view);
}

// Copies, fills and their compositions

static void describe_copy(call *c) {
    describe_like(c, &c->inputs[0]);
    c->output.type = dtype_named(text_key(c, "dtype", wf_type_name(c->output.type)));
}

static wf_status run_copy(wf_stream *stream, const call *c) {
    return wf_op_copy(stream, &c->output, &c->inputs[0]);
}

// The benchmark's floats are too small to saturate, except at 0.
static expectation cast_at(const void *context, int64_t position) {
    const call *host = context;
    wf_type type = host->output.type;
    double number = element(&host->inputs[0], position);
    if (wf_type_is_integer(type) && wf_type_is_float(host->inputs[0].type))
        number = trunc(wf_type_is_signed(type) ? number : fmax(number, 0));
    return (expectation){.value = type == WF_BOOL ? number != 0 : number};
}

static bool copy_is_right(const call *host) {
    return agrees(&host->output, cast_at, host);
}

static wf_status run_fill(wf_stream *stream, const call *c) {
    return wf_op_fill(stream, &c->output, value_key(c));
}

static double fill_bytes(const call *host) {
    return (double)tensor_bytes(&host->output);
}

static bool fill_is_right(const call *host) {
    wf_tensor value = {.data = &(uint64_t){value_bits(host)}, .type = host->output.type};
    value = broadcast_like(&value, &host->output);
    return same_bits(&host->output, &value);
}

static void describe_values(call *c) {
    require(slice(c, &c->inputs[1]));
    c->inputs[1].strided = false;
}

static wf_status run_assign(wf_stream *stream, const call *c) {
    wf_range ranges[WF_MAX_RANK];
    return wf_op_assign(stream, &c->output, ranges, slices_key(c, ranges), &c->inputs[1]);
}

static double assign_bytes(const call *host) {
    return 2 * (double)tensor_bytes(&host->inputs[1]);
}

// Whether the views agree outside a range: before it, after it and between its steps.
static bool same_around(const wf_tensor *a, const wf_tensor *b, int axis, wf_range range) {
    wf_tensor taken = sliced(a, axis, range);
    int64_t count = taken.shape[axis], step = count > 1 ? llabs(range.step) : 1;
    if (count == 0)
        return same_bits(a, b);
    taken = range.step < 0 ? sliced(&taken, axis, (wf_range){-1, count, 1}) : taken;
    int64_t first = ((char *)taken.data - (char *)a->data) /
                    (wf_tensor_stride(a, axis) * (int64_t)wf_type_size(a->type));
    int64_t last = first + (count - 1) * step;
    for (int64_t gap = 0; gap <= step; gap++) {
        wf_range rest = gap == 0      ? (wf_range){0, first, 1}
                        : gap == step ? (wf_range){last + 1, INT64_MAX, 1}
                                      : (wf_range){first + gap, last, step};
        wf_tensor got = sliced(a, axis, rest), wanted = sliced(b, axis, rest);
        if (!same_bits(&got, &wanted))
            return false;
    }
    return true;
}

static bool assign_is_right(const call *host) {
    wf_range ranges[WF_MAX_RANK];
    wf_tensor out = host->output, x = host->inputs[0];
    for (int axis = 0, count = slices_key(host, ranges); axis < count; axis++) {
        if (wf_tensor_count(&out) && !same_around(&out, &x, axis, ranges[axis]))
            return false;
        out = sliced(&out, axis, ranges[axis]);
        x = sliced(&x, axis, ranges[axis]);
    }
    return same_bits(&out, &host->inputs[1]);
}

static void describe_concatenate(call *c) {
    const wf_tensor *x = &c->inputs[0], *y = &c->inputs[1];
    if (x->type != y->type)
        fail("concatenate: x is %s, but y is %s", wf_type_name(x->type), wf_type_name(y->type));
    describe_like(c, x);
    c->output.shape[axis_key(c, 0)] += y->shape[axis_key(c, 0)];
}

static wf_status run_concatenate(wf_stream *stream, const call *c) {
    return wf_op_concatenate(stream, &c->output, c->inputs, 2, axis_key(c, 0));
}

static bool concatenate_is_right(const call *host) {
    int axis = axis_key(host, 0);
    int64_t seam = host->inputs[0].shape[axis];
    wf_tensor x = sliced(&host->output, axis, (wf_range){0, seam, 1});
    wf_tensor y = sliced(&host->output, axis, (wf_range){seam, INT64_MAX, 1});
    return same_bits(&x, &host->inputs[0]) && same_bits(&y, &host->inputs[1]);
}

// Padding

typedef struct padding {
    int64_t before[WF_MAX_RANK], after[WF_MAX_RANK];
    wf_pad_mode mode;
} padding;

// One width serves every axis. Leaves the widths alone if the key is absent.
static void widths_key(const call *c, const char *name, int64_t widths[WF_MAX_RANK]) {
    const char *text = text_key(c, name, NULL);
    if (!text)
        return;
    int rank = c->inputs[0].rank, count = parse_integers(text, '+', widths, WF_MAX_RANK);
    bool sound = count == 1 || count == rank;
    for (int axis = 0; sound && axis < rank; axis++) {
        widths[axis] = widths[count == 1 ? 0 : axis];
        sound = widths[axis] >= 0 && widths[axis] < INT64_MAX / 4;
    }
    if (!sound)
        refuse("%s=%s: expected one width of 0 or more, or %d joined by +", name, text, rank);
}

static padding padding_of(const call *c) {
    static const char *const modes[] = {[WF_PAD_CONSTANT] = "constant",
                                        [WF_PAD_EDGE] = "edge",
                                        [WF_PAD_REFLECT] = "reflect",
                                        [WF_PAD_WRAP] = "wrap"};
    padding p = {0};
    widths_key(c, "widths", p.before);
    memcpy(p.after, p.before, sizeof p.after);
    widths_key(c, "after", p.after);
    const char *mode = text_key(c, "mode", "constant");
    while (strcmp(mode, modes[p.mode]) != 0)
        if (++p.mode == COUNT_OF(modes))
            refuse("mode=%s: expected constant, edge, reflect or wrap", mode);
    return p;
}

static void describe_pad(call *c) {
    padding p = padding_of(c);
    value_key(c); // refuses a malformed one
    describe_like(c, &c->inputs[0]);
    for (int axis = 0; axis < c->output.rank; axis++)
        c->output.shape[axis] += p.before[axis] + p.after[axis];
}

static wf_status run_pad(wf_stream *stream, const call *c) {
    padding p = padding_of(c);
    return wf_op_pad(stream, &c->output, &c->inputs[0], p.before, p.mode, value_key(c));
}

// What the longest regular stretch from coordinate `at` of x on reads. One element may be repeated
// over it.
static wf_range stretch_source(wf_pad_mode mode, int64_t at, int64_t extent) {
    if (mode == WF_PAD_CONSTANT || mode == WF_PAD_EDGE || extent == 1)
        return at < 0 ? (wf_range){0, 1, 1} : (wf_range){at < extent ? at : -1, extent, 1};
    int64_t period = mode == WF_PAD_WRAP ? extent : 2 * extent - 2;
    at = (at % period + period) % period;
    return at < extent ? (wf_range){at, extent, 1} : (wf_range){period - at, 0, -1};
}

// Cuts the output into boxes, axis by axis, that each copy a view of x or the value.
static bool is_padded(wf_tensor out, wf_tensor x, int axis, const padding *p,
                      const wf_tensor *value) {
    if (axis == out.rank || x.rank == 0) {
        wf_tensor wanted = broadcast_like(&x, &out);
        return same_bits(&out, &wanted);
    }
    int64_t extent = x.shape[axis], before = p->before[axis];
    for (int64_t at = 0, length; at < out.shape[axis]; at += length) {
        bool outside = at < before || at >= before + extent;
        wf_tensor source = sliced(&x, axis, stretch_source(p->mode, at - before, extent));
        if (outside && (p->mode == WF_PAD_CONSTANT || p->mode == WF_PAD_EDGE || extent == 1))
            length = (at < before ? before : out.shape[axis]) - at;
        else
            length = source.shape[axis];
        wf_tensor part = sliced(&out, axis, (wf_range){at, at + length, 1});
        source = outside && p->mode == WF_PAD_CONSTANT
                     ? *value
                     : sliced(&source, axis, (wf_range){0, part.shape[axis], 1});
        if (!is_padded(part, source, axis + 1, p, value))
            return false;
    }
    return true;
}

static bool pad_is_right(const call *host) {
    padding p = padding_of(host);
    wf_tensor value = {.data = &(uint64_t){value_bits(host)}, .type = host->output.type};
    return is_padded(host->output, host->inputs[0], 0, &p, &value);
}

#define VIEW(name, keys) \
    {#name, {"x"}, keys, describe_view, run_view, NULL, view_bytes, view_is_right, name, NULL}

const op layout_ops[] = {
    VIEW(contiguous, ""),
    VIEW(permute, "order"),
    VIEW(slice, "slices"),
    VIEW(flip, "axes"),
    VIEW(broadcast, "shape"),
    VIEW(reshape, "shape"),
    VIEW(unmerge, "axis shape"),
    {"copy", {"x"}, "dtype", describe_copy, run_copy, .is_right = copy_is_right},
    {"fill", {"x"}, "value", NULL, run_fill, NULL, fill_bytes, .is_right = fill_is_right},
    {"assign",
     {"x", "values"},
     "slices",
     NULL,
     run_assign,
     describe_values,
     assign_bytes,
     .is_right = assign_is_right},
    {"concatenate",
     {"x", "y"},
     "axis",
     describe_concatenate,
     run_concatenate,
     .is_right = concatenate_is_right},
    {"pad", {"x"}, "widths after mode value", describe_pad, run_pad, .is_right = pad_is_right},
    {0},
};
