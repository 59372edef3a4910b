// Packing into a nested layout, and back.
#include "io/fail.h"
#include "io/tensors.h"
#include "ops/reference.h"
#include "ops/table.h"

static wf_layout layout_key(const call *c) {
    const char *text = text_key(c, "layout", NULL);
    if (!text)
        refuse("%s needs a key such as layout=((2,4),(2,4)):((2,16),(1,4))", c->op->name);
    wf_layout layout = wf_layout_parse(text);
    if (layout.status)
        refuse("layout=%s: %s", text, wf_last_error());
    return layout;
}

static void describe_pack(call *c) {
    value_key(c); // refuses a malformed one
    c->output = (wf_tensor){
        .type = c->inputs[0].type, .rank = 1, .shape = {wf_layout_cosize(layout_key(c))}};
}

static wf_status run_pack(wf_stream *stream, const call *c) {
    wf_layout layout = layout_key(c);
    bool has_gaps = wf_layout_size(layout) < c->output.shape[0];
    wf_status status = has_gaps ? wf_op_fill(stream, &c->output, value_key(c)) : WF_OK;
    return status ? status : wf_op_pack(stream, &c->output, &c->inputs[0], layout, value_key(c));
}

// Without a shape, the padding comes back too.
static void describe_unpack(call *c) {
    wf_layout layout = layout_key(c);
    c->output = (wf_tensor){.type = c->inputs[0].type, .rank = wf_layout_rank(layout)};
    if (text_key(c, "shape", NULL))
        c->output.rank = shape_key(c, c->output.shape);
    else if (c->output.rank > WF_MAX_RANK)
        refuse("the layout has more than %d modes", WF_MAX_RANK);
    else
        for (int axis = 0; axis < c->output.rank; axis++)
            c->output.shape[axis] = wf_layout_size(wf_layout_mode(layout, axis));
}

static wf_status run_unpack(wf_stream *stream, const call *c) {
    return wf_op_unpack(stream, &c->output, &c->inputs[0], layout_key(c));
}

// Visits each index of the layout. Without `padding`, those beyond the plain tensor may hold
// anything.
static bool is_packed(const wf_tensor *packed, const wf_tensor *plain, wf_layout layout,
                      const void *padding) {
    int axes[WF_MAX_LEAVES];
    for (int leaf = 0; leaf < layout.count; leaf++)
        axes[leaf] = plain->rank > 1 ? wf_layout_mode_of(layout, leaf) : 0;
    int64_t size = wf_layout_size(layout), width = (int64_t)wf_type_size(plain->type), wrong = 0;
#pragma omp parallel for reduction(+ : wrong)
    for (int64_t index = 0; index < size; index++) {
        int64_t offset = layout.base, coordinate[WF_MAX_RANK] = {0}, weight = 1, position = 0;
        for (int64_t leaf = 0, rest = index; leaf < layout.count; leaf++) {
            int64_t extent = layout.leaves[leaf].extent, digit = rest % extent;
            weight =
                leaf && axes[leaf] == axes[leaf - 1] ? weight * layout.leaves[leaf - 1].extent : 1;
            coordinate[axes[leaf]] += digit * weight;
            offset += digit * layout.leaves[leaf].stride;
            rest /= extent;
        }
        bool inside = true;
        for (int axis = 0; axis < plain->rank; axis++) {
            inside &= coordinate[axis] < plain->shape[axis];
            position = position * plain->shape[axis] + coordinate[axis];
        }
        if (inside || padding)
            wrong += memcmp((char *)packed->data + offset * width,
                            inside ? (char *)plain->data + position * width : padding,
                            (size_t)width) != 0;
    }
    if (wrong)
        report("%lld elements are wrong", (long long)wrong);
    return !wrong;
}

static bool pack_is_right(const call *host) {
    uint64_t bits = value_bits(host);
    return is_packed(&host->output, &host->inputs[0], layout_key(host), &bits);
}

static bool unpack_is_right(const call *host) {
    return is_packed(&host->inputs[0], &host->output, layout_key(host), NULL);
}

const op pack_ops[] = {
    {"pack", {"x"}, "layout value", describe_pack, run_pack, .is_right = pack_is_right},
    {"unpack", {"x"}, "layout shape", describe_unpack, run_unpack, .is_right = unpack_is_right},
    {0},
};
