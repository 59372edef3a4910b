// Layouts as trees: making them, checking them, and taking them apart.
#include "frontend/layout/tree.h"

static wf_layout too_many_leaves(void) {
    return LAYOUT_ERROR("a layout or tuple has 1 to %d leaves", WF_MAX_LEAVES);
}

static wf_layout check_brackets(wf_layout layout) {
    int depth = 0;
    for (int at = 0; at < layout.count; at++) {
        wf_layout_leaf leaf = layout.leaves[at];
        if ((depth += leaf.opens) > WF_MAX_DEPTH)
            return LAYOUT_ERROR("a layout or tuple nests at most %d deep", WF_MAX_DEPTH);
        bool misplaced = leaf.tiler_depth > depth || leaf.closes > depth;
        depth -= leaf.closes;
        if (misplaced || (depth == 0) != (at == layout.count - 1))
            return LAYOUT_ERROR("the brackets at leaf %d do not balance", at);
    }
    return layout;
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

// Bounding the sum of magnitudes keeps every partial sum of an offset from overflowing.
wf_layout wf_layout_check(wf_layout layout) {
    if (layout.status)
        return (wf_layout){.status = layout.status};
    if (layout.count < 1 || layout.count > WF_MAX_LEAVES)
        return too_many_leaves();
    int64_t size = 1, reach, step;
    bool far = __builtin_add_overflow(magnitude(layout.base), 1, &reach);
    for (const wf_layout_leaf *leaf = layout.leaves; leaf < layout.leaves + layout.count; leaf++) {
        if (leaf->extent < 1)
            return LAYOUT_ERROR("a layout's extents are at least 1, not %jd", leaf->extent);
        if (__builtin_mul_overflow(size, leaf->extent, &size))
            return LAYOUT_ERROR("the layout's size overflows 64 bits");
        far = far || __builtin_mul_overflow(magnitude(leaf->stride), leaf->extent - 1, &step) ||
              __builtin_add_overflow(reach, step, &reach);
    }
    return far ? LAYOUT_ERROR("the layout's offsets overflow 64 bits") : check_brackets(layout);
}

wf_layout layout_leaf(int64_t extent, int64_t stride) {
    return (wf_layout){.count = 1, .leaves = {{.extent = extent, .stride = stride}}};
}

bool layout_is_leaf(const wf_layout *layout) {
    return !layout->leaves[0].opens;
}

// Lists

void layout_append(wf_layout *list, wf_layout mode) {
    if (list->status)
        return;
    if ((mode = wf_layout_check(mode)).status)
        *list = mode;
    else if (list->count + mode.count > WF_MAX_LEAVES)
        *list = too_many_leaves();
    else if (__builtin_add_overflow(list->base, mode.base, &list->base))
        *list = LAYOUT_ERROR("the sum of the modes' bases overflows 64 bits");
    else
        for (int at = 0; at < mode.count; at++)
            list->leaves[list->count++] = mode.leaves[at];
}

void layout_append_modes(wf_layout *list, wf_layout layout, int first, int end) {
    for (int mode = first; mode < end; mode++)
        layout_append(list, wf_layout_mode(layout, mode));
}

static wf_layout enclose(wf_layout list, bool brackets, bool tiler) {
    if (!list.count) {
        layout_append(&list, layout_leaf(1, 0));
    } else if (brackets) {
        list.leaves[0].opens++;
        list.leaves[list.count - 1].closes++;
        for (int at = 0; at < list.count; at++)
            list.leaves[at].tiler_depth = tiler ? (uint8_t)(list.leaves[at].tiler_depth + 1) : 0;
    }
    return wf_layout_check(list);
}

wf_layout layout_bracket(wf_layout list) {
    return enclose(list, true, false);
}

wf_layout layout_bracket_tiler(wf_layout list) {
    return list.base ? LAYOUT_ERROR("a tiler's modes have no base") : enclose(list, true, true);
}

wf_layout layout_bracket_leaves(wf_layout list) {
    return enclose(list, list.count > 1, false);
}

static wf_layout list_of(int rank, const wf_layout *modes) {
    if (rank < 1 || !modes)
        return LAYOUT_ERROR("a layout needs at least one mode");
    wf_layout list = {0};
    for (int mode = 0; mode < rank; mode++)
        layout_append(&list, modes[mode]);
    return list;
}

wf_layout wf_layout_join(int rank, const wf_layout *modes) {
    return layout_bracket(list_of(rank, modes));
}

wf_layout wf_layout_tiler(int rank, const wf_layout *modes) {
    return layout_bracket_tiler(list_of(rank, modes));
}

// Tuples

wf_tuple wf_tuple_of(int rank, const int64_t *values) {
    if (!values)
        return (wf_tuple){.status = wf_error(WF_INVALID, "the array of integers is NULL")};
    if (rank < 0 || rank > WF_MAX_LEAVES)
        return layout_strides(too_many_leaves());
    wf_tuple tuple = {.count = rank ? rank : 1};
    tuple.opens[0] = tuple.closes[tuple.count - 1] = rank > 0;
    for (int at = 0; at < tuple.count; at++)
        tuple.values[at] = values[at];
    return tuple;
}

wf_layout layout_from_tuple(wf_tuple tuple) {
    wf_layout tree = {.status = tuple.status, .count = tuple.count};
    for (int at = 0; at < tuple.count && at < WF_MAX_LEAVES; at++)
        tree.leaves[at] =
            (wf_layout_leaf){1, tuple.values[at], tuple.opens[at], tuple.closes[at], 0};
    return wf_layout_check(tree);
}

wf_tuple layout_strides(wf_layout layout) {
    wf_tuple tuple = {.status = layout.status, .count = layout.count};
    for (int at = 0; at < layout.count; at++) {
        tuple.values[at] = layout.leaves[at].stride;
        tuple.opens[at] = layout.leaves[at].opens;
        tuple.closes[at] = layout.leaves[at].closes;
    }
    return tuple;
}

wf_tuple wf_layout_shape(wf_layout layout) {
    layout = wf_layout_check(layout);
    for (int at = 0; at < layout.count; at++)
        layout.leaves[at].stride = layout.leaves[at].extent;
    return layout_strides(layout);
}

// Layouts from shapes

static wf_layout without_strides(wf_tuple shape) {
    wf_layout layout = layout_from_tuple(shape);
    for (int at = 0; at < layout.count; at++) {
        layout.leaves[at].extent = shape.values[at];
        layout.leaves[at].stride = 0;
    }
    return wf_layout_check(layout);
}

static wf_layout packed(wf_tuple shape, bool last_fastest) {
    wf_layout layout = without_strides(shape);
    int64_t stride = 1;
    for (int at = 0; at < layout.count; at++) {
        wf_layout_leaf *leaf = &layout.leaves[last_fastest ? layout.count - 1 - at : at];
        leaf->stride = stride;
        stride *= leaf->extent;
    }
    return layout;
}

wf_layout wf_layout_column_major(wf_tuple shape) {
    return packed(shape, false);
}

wf_layout wf_layout_row_major(wf_tuple shape) {
    return packed(shape, true);
}

wf_layout wf_layout_of(int rank, const int64_t *extents, const int64_t *strides) {
    wf_layout layout = wf_layout_column_major(wf_tuple_of(rank, extents));
    for (int at = 0; strides && at < layout.count; at++)
        layout.leaves[at].stride = strides[at];
    return wf_layout_check(layout);
}

wf_layout wf_layout_tiler_of(wf_tuple shape) {
    wf_layout tiler = without_strides(shape);
    int depth = 0;
    for (wf_layout_leaf *leaf = tiler.leaves; leaf < tiler.leaves + tiler.count; leaf++) {
        leaf->stride = 1;
        leaf->tiler_depth = (uint8_t)(depth += leaf->opens);
        depth -= leaf->closes;
    }
    return wf_layout_check(tiler);
}

// Modes

static int mode_of(const wf_layout *layout, int leaf) {
    int mode = 0, depth = 0;
    for (int at = 0; at < leaf; at++) {
        depth += layout->leaves[at].opens - layout->leaves[at].closes;
        mode += depth == 1;
    }
    return mode;
}

int wf_layout_mode_of(wf_layout layout, int leaf) {
    layout = wf_layout_check(layout);
    return leaf >= 0 && leaf < layout.count ? mode_of(&layout, leaf) : -1;
}

int wf_layout_rank(wf_layout layout) {
    layout = wf_layout_check(layout);
    return layout.status ? 0 : mode_of(&layout, layout.count - 1) + 1;
}

int wf_layout_depth(wf_layout layout) {
    layout = wf_layout_check(layout);
    int depth = 0, deepest = 0;
    for (int at = 0; at < layout.count; at++) {
        depth += layout.leaves[at].opens;
        deepest = depth > deepest ? depth : deepest;
        depth -= layout.leaves[at].closes;
    }
    return deepest;
}

wf_layout wf_layout_mode(wf_layout layout, int mode) {
    REQUIRE_LAYOUT(layout);
    bool nested = !layout_is_leaf(&layout);
    wf_layout result = {0};
    for (int at = 0; at < layout.count; at++) {
        if (mode_of(&layout, at) != mode)
            continue;
        wf_layout_leaf leaf = layout.leaves[at];
        if (nested && at == 0)
            leaf.opens--;
        if (nested && at == layout.count - 1)
            leaf.closes--;
        if (leaf.tiler_depth)
            leaf.tiler_depth--;
        result.leaves[result.count++] = leaf;
    }
    return result.count ? result : LAYOUT_ERROR("%s has no mode %d", LAYOUT_TEXT(layout), mode);
}

wf_layout wf_layout_get(wf_layout layout, int length, const int *path) {
    REQUIRE_LAYOUT(layout);
    if (length < 0 || (length && !path))
        return LAYOUT_ERROR("the path is NULL or its length is negative");
    layout.base = 0;
    for (int step = 0; step < length; step++)
        layout = wf_layout_mode(layout, path[step]);
    return layout;
}

wf_layout wf_layout_flatten(wf_layout layout) {
    REQUIRE_LAYOUT(layout);
    wf_layout list = {.base = layout.base};
    for (int at = 0; at < layout.count; at++)
        layout_append(&list, layout_leaf(layout.leaves[at].extent, layout.leaves[at].stride));
    return layout_is_leaf(&layout) ? list : layout_bracket(list);
}
