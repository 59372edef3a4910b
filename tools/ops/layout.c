// Ops that move elements. Those that are views in the library are copied out here.
#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <ctype.h>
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

static int shape_key(const call *c, const char *name, int64_t shape[WF_MAX_RANK]) {
    const char *text = text_key(c, name, "");
    int rank = parse_integers(text, 'x', shape, WF_MAX_RANK);
    if (rank < 0)
        refuse("%s=%s: expected up to %d extents, as in 4x5", name, text, WF_MAX_RANK);
    return rank;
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
    return wf_tensor_broadcast(x, x, shape_key(c, "shape", shape), shape);
}

static wf_status reshape(const call *c, wf_tensor *x) {
    int64_t shape[WF_MAX_RANK];
    return wf_tensor_reshape(x, x, shape_key(c, "shape", shape), shape);
}

static wf_status unmerge(const call *c, wf_tensor *x) {
    int64_t factors[WF_MAX_RANK];
    return wf_tensor_unmerge(x, x, axis_key(c, 0), shape_key(c, "shape", factors), factors);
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

// Padding

static long double value_key(const call *c) {
    const char *text = text_key(c, "value", "0");
    char *end;
    long double value = strtold(text, &end);
    if (end == text || *end)
        refuse("value=%s: expected a number", text);
    return value;
}

// A scalar of the output's type, kept in `bits`.
static wf_tensor value_tensor(const call *c, uint64_t *bits) {
    long double value = value_key(c);
    wf_type type = c->output.type;
    if (type == WF_I64 && value > INT64_MIN && value < INT64_MAX)
        *bits = (uint64_t)(int64_t)value;
    else if (type == WF_U64 && value > 0 && value < UINT64_MAX)
        *bits = (uint64_t)value;
    else
        wf_convert(bits, type, &(double){(double)value}, WF_F64, 1);
    return (wf_tensor){.data = bits, .type = type};
}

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
    uint64_t bits;
    wf_tensor value = value_tensor(host, &bits);
    return is_padded(host->output, host->inputs[0], 0, &p, &value);
}

#define VIEW(name, keys) \
    {#name, {"x"}, keys, describe_view, run_view, NULL, view_bytes, view_is_right, name}

const op layout_ops[] = {
    VIEW(permute, "order"),
    VIEW(slice, "slices"),
    VIEW(flip, "axes"),
    VIEW(broadcast, "shape"),
    VIEW(reshape, "shape"),
    VIEW(unmerge, "axis shape"),
    {"pad", {"x"}, "widths after mode value", describe_pad, run_pad, .is_right = pad_is_right},
    {0},
};
