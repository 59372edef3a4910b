// Cutting a layout up among tiles and threads, over the algebra.
#include "frontend/layout/tree.h"

static int64_t mode_size(wf_layout layout, int mode) {
    return wf_layout_size(wf_layout_mode(layout, mode));
}

// Puts the modes of `parts` in the place of one mode.
static wf_layout splice(wf_layout layout, int mode, wf_layout parts) {
    REQUIRE_LAYOUT(parts);
    wf_layout list = {.base = layout.base + parts.base};
    layout_append_modes(&list, layout, 0, mode);
    layout_append_modes(&list, parts, 0, wf_layout_rank(parts));
    layout_append_modes(&list, layout, mode + 1, wf_layout_rank(layout));
    return layout_is_leaf(&layout) && list.count == 1 && wf_layout_depth(parts) == 1
               ? wf_layout_check(list)
               : layout_bracket(list);
}

static wf_layout replace_mode(wf_layout layout, int mode, wf_layout with) {
    return splice(layout, mode, wf_layout_join(1, &with));
}

// Only the slowest leaf can grow without moving the elements that are there.
static wf_layout pad_mode(wf_layout mode, int64_t multiple) {
    REQUIRE_LAYOUT(mode);
    int64_t size = wf_layout_size(mode), padded;
    if (multiple < 1)
        return LAYOUT_ERROR("a multiple to pad to is at least 1, not %jd", multiple);
    if (__builtin_mul_overflow((size - 1) / multiple + 1, multiple, &padded))
        return LAYOUT_ERROR("the padded size overflows 64 bits");
    if (padded % (size / mode.leaves[mode.count - 1].extent))
        mode = wf_layout_coalesce(mode);
    int64_t *slowest = &mode.leaves[mode.count - 1].extent, faster = size / *slowest;
    if (padded % faster)
        return LAYOUT_ERROR("%s padded to %jd is no layout: it grows by %jd at a time",
                            LAYOUT_TEXT(mode), padded, faster);
    *slowest = padded / faster;
    return mode;
}

wf_layout wf_layout_pad(wf_layout layout, wf_tuple multiples) {
    wf_layout list = layout_from_tuple(multiples);
    REQUIRE_LAYOUT(list);
    if (wf_layout_depth(list) > 1)
        return LAYOUT_ERROR("pad takes one integer a mode, not %s", wf_tuple_print(multiples).text);
    for (int at = 0; at < multiples.count; at++)
        layout =
            replace_mode(layout, at, pad_mode(wf_layout_mode(layout, at), multiples.values[at]));
    return layout;
}

wf_layout wf_layout_unmerge(wf_layout layout, int mode, wf_tuple factors) {
    wf_layout whole = wf_layout_mode(layout, mode), split = wf_layout_row_major(factors);
    REQUIRE_LAYOUT(whole);
    REQUIRE_LAYOUT(split);
    if (wf_layout_size(split) != wf_layout_size(whole))
        return LAYOUT_ERROR("the factors %s do not multiply to %jd, the size of mode %d",
                            wf_tuple_print(factors).text, wf_layout_size(whole), mode);
    return layout_is_leaf(&split) ? layout : splice(layout, mode, wf_layout_compose(whole, split));
}

wf_layout wf_layout_narrow(wf_layout layout, int mode, int64_t start, int64_t end) {
    wf_layout whole = wf_layout_mode(layout, mode);
    REQUIRE_LAYOUT(whole);
    if (start < 0 || start >= end || end > wf_layout_size(whole))
        return LAYOUT_ERROR("%jd to %jd is empty or outside mode %d of %s", start, end, mode,
                            LAYOUT_TEXT(layout));
    wf_layout range = layout_leaf(end - start, 1);
    range.base = start;
    return replace_mode(layout, mode, wf_layout_compose(whole, range));
}

// One mode of a pair, with the other sliced at a coordinate. What that keeps follows.
static wf_layout choose(wf_layout pair, int sliced, wf_tuple coordinate) {
    wf_layout at = wf_layout_slice(wf_layout_mode(pair, sliced), coordinate);
    REQUIRE_LAYOUT(at);
    wf_layout whole = wf_layout_mode(pair, !sliced), list = {.base = pair.base + at.base};
    bool keeps = false;
    for (int leaf = 0; leaf < coordinate.count; leaf++)
        keeps |= coordinate.values[leaf] == WF_KEEP;
    if (!keeps) {
        whole.base = list.base;
        return whole;
    }
    layout_append_modes(&list, whole, 0, wf_layout_rank(whole));
    layout_append_modes(&list, at, 0, wf_layout_rank(at));
    return layout_bracket(list);
}

wf_layout wf_layout_tile(wf_layout layout, wf_tuple shape, wf_tuple coordinate) {
    return choose(wf_layout_zipped_divide(layout, wf_layout_tiler_of(shape)), 1, coordinate);
}

// A thread's index in the grid, whatever order the grid numbers its threads in.
static wf_tuple place_of(wf_layout threads, int64_t thread) {
    wf_layout places = wf_layout_right_inverse(threads);
    int64_t count = wf_layout_size(threads), place = 0;
    if (!places.status && wf_layout_size(places) != count)
        places = LAYOUT_ERROR("%s does not number its threads from 0 to %jd", LAYOUT_TEXT(threads),
                              count - 1);
    if (!places.status && (thread < 0 || thread >= count))
        places = LAYOUT_ERROR("%s has no thread %jd", LAYOUT_TEXT(threads), thread);
    wf_status status = wf_layout_offset(places, thread, &place);
    return status ? (wf_tuple){.status = status} : wf_tuple_of(0, &place);
}

static wf_layout partition(wf_layout layout, wf_layout threads, int64_t thread, bool blocked) {
    REQUIRE_LAYOUT(layout);
    REQUIRE_LAYOUT(threads);
    int rank = wf_layout_rank(layout), shared = wf_layout_rank(threads);
    if (shared > rank)
        return LAYOUT_ERROR("the threads %s have more modes than %s", LAYOUT_TEXT(threads),
                            LAYOUT_TEXT(layout));
    int64_t shape[WF_MAX_LEAVES];
    for (int at = 0; at < rank; at++) {
        int64_t size = mode_size(layout, at), count = at < shared ? mode_size(threads, at) : 1;
        if (!count || size % count)
            return LAYOUT_ERROR("%jd threads do not divide mode %d of %s; pad that first", count,
                                at, LAYOUT_TEXT(layout));
        shape[at] = blocked ? size / count : count;
    }
    wf_layout tiler = wf_layout_tiler_of(wf_tuple_of(layout_is_leaf(&layout) ? 0 : rank, shape));
    return choose(wf_layout_zipped_divide(layout, tiler), blocked, place_of(threads, thread));
}

wf_layout wf_layout_partition_interleaved(wf_layout layout, wf_layout threads, int64_t thread) {
    return partition(layout, threads, thread, false);
}

wf_layout wf_layout_partition_blocked(wf_layout layout, wf_layout threads, int64_t thread) {
    return partition(layout, threads, thread, true);
}
