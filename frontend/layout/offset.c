// Layouts as functions: from indices and coordinates to offsets.
#include "frontend/layout/tree.h"

#include <stdlib.h>

int64_t wf_layout_size(wf_layout layout) {
    layout = wf_layout_check(layout);
    int64_t size = !layout.status;
    for (int at = 0; at < layout.count; at++)
        size *= layout.leaves[at].extent;
    return size;
}

static int64_t farthest_offset(wf_layout layout, bool downward) {
    layout = wf_layout_check(layout);
    int64_t offset = layout.base;
    for (int at = 0; at < layout.count; at++)
        if ((layout.leaves[at].stride < 0) == downward)
            offset += (layout.leaves[at].extent - 1) * layout.leaves[at].stride;
    return offset;
}

int64_t wf_layout_lowest(wf_layout layout) {
    return farthest_offset(layout, true);
}

int64_t wf_layout_cosize(wf_layout layout) {
    return wf_layout_size(layout) ? farthest_offset(layout, false) + 1 : 0;
}

wf_tuple wf_layout_coordinate(wf_layout layout, int64_t index) {
    wf_tuple digits = wf_layout_shape(layout);
    if (!digits.status && (index < 0 || index >= wf_layout_size(layout)))
        return layout_strides(LAYOUT_ERROR("index %jd is outside %s", index, LAYOUT_TEXT(layout)));
    for (int at = 0; at < digits.count; at++) {
        digits.values[at] = index % layout.leaves[at].extent;
        index /= layout.leaves[at].extent;
    }
    return digits;
}

static wf_status no_offset(void) {
    return wf_error(WF_INVALID, "the pointer to the offset is NULL");
}

wf_status wf_layout_offset(wf_layout layout, int64_t index, int64_t *offset) {
    wf_tuple digits = wf_layout_coordinate(layout, index);
    if (digits.status || !offset)
        return digits.status ? digits.status : no_offset();
    *offset = layout.base;
    for (int at = 0; at < digits.count; at++)
        *offset += digits.values[at] * layout.leaves[at].stride;
    return WF_OK;
}

static void gather_kept(wf_layout *kept, wf_layout mode, wf_layout coordinate) {
    int rank = wf_layout_rank(mode);
    int64_t value = coordinate.leaves[0].stride, offset = 0;
    if (!layout_is_leaf(&coordinate)) {
        if (wf_layout_rank(coordinate) != rank)
            *kept =
                LAYOUT_ERROR("the coordinate %s does not fit %s",
                             wf_tuple_print(layout_strides(coordinate)).text, LAYOUT_TEXT(mode));
        for (int at = 0; at < rank && !kept->status; at++)
            gather_kept(kept, wf_layout_mode(mode, at), wf_layout_mode(coordinate, at));
    } else if (value == WF_KEEP) {
        layout_append(kept, mode);
    } else {
        kept->status = wf_layout_offset(mode, value, &offset);
        kept->base += offset;
    }
}

wf_layout wf_layout_slice(wf_layout layout, wf_tuple coordinate) {
    REQUIRE_LAYOUT(layout);
    wf_layout tree = layout_from_tuple(coordinate), kept = {.base = layout.base};
    REQUIRE_LAYOUT(tree);
    if (layout_is_leaf(&tree) && coordinate.values[0] == WF_KEEP)
        return layout;
    layout.base = 0;
    gather_kept(&kept, layout, tree);
    return layout_bracket(kept);
}

wf_status wf_layout_offset_at(wf_layout layout, wf_tuple coordinate, int64_t *offset) {
    wf_layout point = wf_layout_slice(layout, coordinate);
    for (int at = 0; !point.status && at < coordinate.count; at++)
        if (coordinate.values[at] == WF_KEEP)
            return wf_error(WF_INVALID, "an offset needs a whole coordinate, with no _ or -1");
    return wf_layout_offset(point, 0, offset);
}

wf_status wf_layout_swizzle_apply(wf_layout_swizzle swizzle, int64_t *offset) {
    int64_t distance = llabs(swizzle.shift);
    if (swizzle.bits < 0 || swizzle.base < 0 || distance < swizzle.bits ||
        distance + swizzle.base + swizzle.bits > 63)
        return wf_error(WF_INVALID,
                        "swizzle %d,%d,%d: its two fields must lie apart, within bits 0 to 62",
                        swizzle.bits, swizzle.base, swizzle.shift);
    if (!offset)
        return no_offset();
    uint64_t low = ((UINT64_C(1) << swizzle.bits) - 1) << swizzle.base, bits = (uint64_t)*offset;
    *offset ^= (int64_t)(swizzle.shift < 0 ? (bits & low) << distance : (bits >> distance) & low);
    return WF_OK;
}
