// What stands behind wf_view: a list of stages. Each turns its coordinates into those of the stage
// below, and the lowest turns them into an index of the buffer.
#ifndef FRONTEND_VIEW_H
#define FRONTEND_VIEW_H

#include "frontend/builder.h"

#include <weft/view.h>

enum { MOST_STAGES = 64 };

// Takes the lowest digit off the coordinate `from`, and adds digit * step to the coordinate `to` of
// the stage below. With no radix, the digit is all that is left.
typedef struct view_term {
    int from, to;
    wf_value step, radix;
} view_term;

typedef struct wf_view_stage {
    const struct wf_view_stage *below;
    int depth;
    wf_value buffer;
    wf_type type; // of a read
    wf_indices extents;
    unsigned trusted; // a bit for each axis

    wf_value starts[WF_MAX_RANK]; // the coordinates below, before any term
    view_term terms[WF_MAX_LEAVES];
    int term_count;
    wf_layout_swizzle swizzle; // of the lowest stage's result
    wf_value origin;           // added to that

    wf_indices which, among; // for a tile or a part: its number, and how many there are
    unsigned padded;         // axes below, where out of bounds is padding
    bool splits_lanes;       // this is the stage that makes vectors
    bool fits;               // whatever is in bounds here is in bounds below
} view_stage;

// Whether the view can be used. If not, its kernel has failed.
bool is_usable(wf_view view);
// Types the indices as WF_INDEX, and fails the kernel unless there are `count` of them.
bool take_indices(wf_kernel *k, wf_indices *indices, int count, const char *name);

#endif
