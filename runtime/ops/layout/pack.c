// Packing into a nested layout and back. With an axis for each leaf, both sides are strided views.
// A ragged edge cuts them into boxes, each of which is one copy or one fill.
#include "runtime/ops/staging.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct packing {
    const wf_layout *layout;
    int axes[WF_MAX_LEAVES];        // of the plain tensor, for each leaf
    int64_t weights[WF_MAX_LEAVES]; // the steps along that axis that one of the leaf makes
    bool unpacks;
    long double value;
    wf_stream *stream;
    const wf_tensor *packed, *plain;
} packing;

// Some of each leaf's digits.
typedef struct box {
    int64_t first[WF_MAX_LEAVES], count[WF_MAX_LEAVES];
    bool is_padding;
} box;

static wf_tensor view_of_box(const packing *p, const box *b, bool packed) {
    const wf_tensor *whole = packed ? p->packed : p->plain;
    wf_tensor view = {.type = whole->type, .strided = true, .device = whole->device};
    int64_t offset = packed ? p->layout->base * wf_tensor_stride(whole, 0) : 0;
    for (int leaf = 0; leaf < p->layout->count; leaf++) {
        if (b->first[leaf] + b->count[leaf] == 1) // its stride is never taken, and may be junk
            continue;
        int64_t stride = packed ? p->layout->leaves[leaf].stride * wf_tensor_stride(whole, 0)
                                : p->weights[leaf] * wf_tensor_stride(whole, p->axes[leaf]);
        offset += b->first[leaf] * stride;
        if (b->count[leaf] > 1) {
            view.shape[view.rank] = b->count[leaf];
            view.strides[view.rank++] = stride;
        }
    }
    view.data = (char *)whole->data + offset * (int64_t)wf_type_size(whole->type);
    return view;
}

// A box with more axes than a tensor has is moved in slices along its shortest.
static wf_status move_box(const packing *p, box b) {
    int rank = 0, shortest = 0;
    for (int leaf = 0; leaf < p->layout->count; leaf++)
        if (b.count[leaf] > 1 && (rank++ == 0 || b.count[leaf] < b.count[shortest]))
            shortest = leaf;
    if (rank > WF_MAX_RANK) {
        int64_t end = b.first[shortest] + b.count[shortest];
        for (b.count[shortest] = 1; b.first[shortest] < end; b.first[shortest]++)
            OPS_TRY(move_box(p, b));
        return WF_OK;
    }
    wf_tensor packed = view_of_box(p, &b, true);
    if (b.is_padding)
        return wf_op_fill(p->stream, &packed, p->value);
    wf_tensor plain = view_of_box(p, &b, false);
    return p->unpacks ? wf_op_copy(p->stream, &plain, &packed)
                      : wf_op_copy(p->stream, &packed, &plain);
}

// From the slowest leaf down. Its digits lie wholly inside the plain tensor, or across its edge, or
// beyond it; `inside` is how far the edge is from where the box starts on this leaf's axis.
static wf_status cut(const packing *p, box b, int leaf, int64_t inside) {
    if (leaf < 0)
        return move_box(p, b);
    if (leaf == p->layout->count - 1 || p->axes[leaf] != p->axes[leaf + 1])
        inside = p->plain->shape[p->axes[leaf]];
    int64_t weight = p->weights[leaf], left = b.is_padding ? 0 : inside;
    int64_t ends[] = {0, left / weight, ops_divide_up(left, weight),
                      p->layout->leaves[leaf].extent};
    for (int part = 0; part < (p->unpacks ? 2 : 3); part++) {
        b.first[leaf] = ends[part];
        b.count[leaf] = ends[part + 1] - ends[part];
        b.is_padding |= part == 2;
        if (b.count[leaf])
            OPS_TRY(cut(p, b, leaf - 1, part == 0 ? weight : left % weight));
    }
    return WF_OK;
}

static wf_status move_all(wf_stream *stream, const wf_tensor *const *operands,
                          const void *context) {
    packing p = *(const packing *)context;
    p.stream = stream;
    p.packed = operands[p.unpacks];
    p.plain = operands[!p.unpacks];
    return cut(&p, (box){0}, p.layout->count - 1, 0);
}

// The rule for any output, which a layout may have too many leaves to be checked as.
static bool strides_nest(const wf_layout *layout) {
    const wf_layout_leaf *end = layout->leaves + layout->count;
    for (const wf_layout_leaf *leaf = layout->leaves; leaf < end; leaf++) {
        if (leaf->extent == 1)
            continue;
        int64_t reach = 0;
        for (const wf_layout_leaf *other = layout->leaves; other < end; other++)
            if (other != leaf && other->extent > 1 && llabs(other->stride) <= llabs(leaf->stride))
                reach += llabs(other->stride) * (other->extent - 1);
        if (llabs(leaf->stride) <= reach)
            return false;
    }
    return true;
}

static wf_status check_packed(const packing *p, const char *argument) {
    if (p->packed->rank != 1)
        return wf_error(WF_INVALID, "%s has rank %d, but needs 1", argument, p->packed->rank);
    int64_t lowest = wf_layout_lowest(*p->layout), cosize = wf_layout_cosize(*p->layout);
    if (lowest < 0 || cosize > p->packed->shape[0])
        return wf_error(WF_INVALID,
                        "layout has offsets from %" PRId64 " to %" PRId64 ", but %s has %" PRId64
                        " elements",
                        lowest, cosize - 1, argument, p->packed->shape[0]);
    if (!p->unpacks && !strides_nest(p->layout))
        return wf_error(WF_INVALID, "layout is written, but its strides overlap or interleave");
    return WF_OK;
}

static wf_status deal_leaves(packing *p, const char *argument) {
    int rank = p->plain->rank, modes = wf_layout_rank(*p->layout);
    if (rank != modes && rank != 1)
        return wf_error(WF_INVALID, "%s has rank %d, but layout has %d", argument, rank, modes);
    int64_t sizes[WF_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (int leaf = 0; leaf < p->layout->count; leaf++) {
        int axis = p->axes[leaf] = rank == 1 ? 0 : wf_layout_mode_of(*p->layout, leaf);
        p->weights[leaf] = sizes[axis];
        sizes[axis] *= p->layout->leaves[leaf].extent;
    }
    for (int axis = 0; axis < rank; axis++)
        if (p->plain->shape[axis] > sizes[axis])
            return wf_error(WF_INVALID,
                            "%s has extent %" PRId64 " on axis %d, but layout has only %" PRId64,
                            argument, p->plain->shape[axis], axis, sizes[axis]);
    return WF_OK;
}

static wf_status check_and_move(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                                packing p) {
    OPS_TRY(wf_layout_check(*p.layout).status);
    OPS_TRY(ops_check_output(stream, out, "out"));
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(check_packed(&p, p.unpacks ? "x" : "out"));
    OPS_TRY(deal_leaves(&p, p.unpacks ? "out" : "x"));
    ops_operands operands = {{out, x}, .updates = !p.unpacks, .any_strides = true};
    return ops_run_staged(stream, operands, move_all, &p);
}

wf_status wf_op_pack(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, wf_layout layout,
                     long double value) {
    return check_and_move(stream, out, x,
                          (packing){&layout, .value = value, .packed = out, .plain = x});
}

wf_status wf_op_unpack(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                       wf_layout layout) {
    return check_and_move(stream, out, x,
                          (packing){&layout, .unpacks = true, .packed = x, .plain = out});
}
