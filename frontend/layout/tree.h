// What the files of the layout algebra share.
#ifndef FRONTEND_LAYOUT_TREE_H
#define FRONTEND_LAYOUT_TREE_H

#include <weft/layout.h>

#define LAYOUT_ERROR(...) ((wf_layout){.status = wf_error(WF_INVALID, __VA_ARGS__)})
#define LAYOUT_TEXT(layout) (wf_layout_print(layout).text)

// Leaves a function that returns a layout, if this one is unsound.
#define REQUIRE_LAYOUT(layout)                           \
    do {                                                 \
        if (((layout) = wf_layout_check(layout)).status) \
            return layout;                               \
    } while (0)

wf_layout layout_leaf(int64_t extent, int64_t stride);
bool layout_is_leaf(const wf_layout *layout);

// A list is a zeroed layout that gathers modes, and the first failure among them.
void layout_append(wf_layout *list, wf_layout mode);
void layout_append_modes(wf_layout *list, wf_layout layout, int first, int end);
// These end a list: in brackets; in a tiler's; or, for leaves, in brackets if there are several.
// An empty list gives 1:0.
wf_layout layout_bracket(wf_layout list);
wf_layout layout_bracket_tiler(wf_layout list);
wf_layout layout_bracket_leaves(wf_layout list);

// A tuple is walked as a layout whose extents are 1 and whose strides are the values.
wf_layout layout_from_tuple(wf_tuple tuple);
wf_tuple layout_strides(wf_layout layout);

#endif
