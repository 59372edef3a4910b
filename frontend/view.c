// Making views, and views of views: each function adds a stage.
#include "frontend/view.h"

bool is_usable(wf_view view) {
    if (!view.stage)
        wf_kernel_reject(view.kernel, "the view is unset");
    return view.stage && can_build(view.kernel);
}

wf_indices wf_indices_of(const wf_value *values, int count) {
    wf_indices indices = {.count = values ? count : 0};
    for (int i = 0; i < indices.count && i < WF_MAX_RANK; i++)
        indices.at[i] = values[i];
    return indices;
}

static wf_value as_index(wf_kernel *k, wf_value value) {
    return wf_constant(k, WF_INDEX, value);
}

bool take_indices(wf_kernel *k, wf_indices *indices, int count, const char *name) {
    if (count < 1 || count > WF_MAX_RANK)
        wf_kernel_reject(k, "a view has 1 to %d axes, not %d", WF_MAX_RANK, count);
    else if (indices->count != count)
        wf_kernel_reject(k, "a view of rank %d takes as many %s, not %d", count, name,
                         indices->count);
    else
        for (int i = 0; i < count; i++)
            indices->at[i] = as_index(k, indices->at[i]);
    return can_build(k);
}

static bool take_axis(wf_view view, int *axis) {
    int rank = wf_view_rank(view);
    if (!is_usable(view))
        return false;
    if (*axis < -rank || *axis >= rank)
        wf_kernel_reject(view.kernel, "a view of rank %d has no axis %d", rank, *axis);
    *axis += *axis < 0 ? rank : 0;
    return can_build(view.kernel);
}

int wf_view_rank(wf_view view) {
    return view.stage ? view.stage->extents.count : 0;
}

wf_value(wf_view_extent)(wf_view view, int axis) {
    return take_axis(view, &axis) ? view.stage->extents.at[axis] : value_in(view.kernel, 0);
}

wf_type wf_view_type(wf_view view) {
    return view.stage ? view.stage->type : WF_VOID;
}

static wf_view failed(wf_kernel *k) {
    return (wf_view){.kernel = k};
}

// Only what is fixed can be refused while building.
static void require_at_least(wf_value value, int least, const char *name) {
    wf_kernel *k = value.kernel;
    const ir_instruction *in = k ? ir_at(k->ir, value.id) : NULL;
    if (in && in->op == IR_CONSTANT && (int64_t)in->number < least)
        wf_kernel_reject(k, "%s cannot be %lld", name, (long long)in->number);
}

static wf_view finished(const view_stage *stage) {
    wf_kernel *k = stage->buffer.kernel;
    for (int axis = 0; axis < stage->extents.count && can_build(k); axis++)
        require_at_least(stage->extents.at[axis], 0, "a view's extent");
    if (stage->depth >= MOST_STAGES)
        wf_kernel_reject(k, "a view is made in at most %d steps", MOST_STAGES);
    view_stage *kept = can_build(k) ? ir_allocate(k->ir, sizeof *kept) : NULL;
    if (kept)
        *kept = *stage;
    return (wf_view){k, kept};
}

// A stage with no axes yet.
static view_stage stage_over(const view_stage *below) {
    view_stage stage = {below, below->depth + 1, below->buffer, below->type, .extents = {0}};
    for (int axis = 0; axis < below->extents.count; axis++)
        stage.starts[axis] = wf_int(0);
    return stage;
}

// Adds an axis that moves along the axis `to` below, and is trusted if that is.
static void add_axis(view_stage *stage, wf_value extent, int to, wf_value step) {
    int axis = stage->extents.count++;
    stage->extents.at[axis] = as_index(stage->buffer.kernel, extent);
    stage->terms[stage->term_count++] = (view_term){axis, to, .step = step};
    if (stage->below)
        stage->trusted |= (stage->below->trusted >> to & 1) << axis;
}

// A stage that changes nothing. Its term i is that of axis i.
static view_stage same_as(const view_stage *below) {
    view_stage stage = stage_over(below);
    for (int axis = 0; axis < below->extents.count; axis++)
        add_axis(&stage, below->extents.at[axis], axis, wf_int(1));
    return stage;
}

static wf_view with_strides(view_stage stage, wf_indices extents, wf_indices strides) {
    wf_kernel *k = stage.buffer.kernel;
    if (!take_indices(k, &extents, extents.count, "extents") ||
        !take_indices(k, &strides, extents.count, "strides"))
        return failed(k);
    for (int axis = 0; axis < extents.count; axis++)
        add_axis(&stage, extents.at[axis], 0, strides.at[axis]);
    return finished(&stage);
}

// Of a strided buffer; 0 for anything else.
static int tensor_rank(wf_value buffer) {
    bool is_buffer = buffer.kernel && !is_struct(buffer) && can_build(buffer.kernel) &&
                     ir_is(buffer.kernel->ir, buffer.id, IR_BUFFER);
    return is_buffer ? (int)ir_at(buffer.kernel->ir, buffer.id)->number : 0;
}

static view_stage stage_on(wf_value buffer) {
    if (!buffer.kernel || is_struct(buffer) || !ir_has(buffer.kernel->ir, buffer.id, IR_MEMORY))
        wf_kernel_reject(buffer.kernel, "a view needs a buffer or an array");
    wf_value origin = tensor_rank(buffer) ? BUILD(IR_ORIGIN, buffer) : wf_int(0);
    return (view_stage){
        .buffer = buffer, .type = wf_type_of(buffer), .starts = {wf_int(0)}, .origin = origin};
}

wf_view(wf_view_of)(wf_value buffer) {
    view_stage stage = stage_on(buffer);
    int rank = tensor_rank(buffer);
    for (int axis = 0; axis < rank; axis++)
        add_axis(&stage, wf_extent(buffer, axis), 0, wf_stride(buffer, axis));
    if (!rank)
        add_axis(&stage, wf_len(buffer), 0, wf_int(1));
    stage.fits = true;
    return finished(&stage);
}

wf_view(wf_view_strided)(wf_value buffer, wf_indices extents, wf_indices strides) {
    return with_strides(stage_on(buffer), extents, strides);
}

wf_view(wf_view_nested)(wf_value buffer, wf_layout layout, const wf_layout_swizzle *swizzle) {
    wf_kernel *k = buffer.kernel;
    view_stage stage = stage_on(buffer);
    if (swizzle)
        stage.swizzle = *swizzle;
    if (wf_layout_check(layout).status || wf_layout_swizzle_apply(stage.swizzle, &(int64_t){0}))
        wf_kernel_reject(k, "%s", wf_last_error());
    stage.starts[0] = wf_int(layout.base);
    stage.extents.count = wf_layout_rank(layout);
    for (int axis = 0; axis < stage.extents.count && axis < WF_MAX_RANK; axis++) {
        wf_layout mode = wf_layout_mode(layout, axis);
        int64_t left = wf_layout_size(mode);
        stage.extents.at[axis] = wf_int(left);
        for (const wf_layout_leaf *leaf = mode.leaves; left > 1; leaf++) {
            left /= leaf->extent;
            wf_value radix = left > 1 ? wf_int(leaf->extent) : (wf_value){0};
            if (leaf->extent > 1)
                stage.terms[stage.term_count++] = (view_term){axis, 0, wf_int(leaf->stride), radix};
        }
    }
    take_indices(k, &stage.extents, stage.extents.count, "extents");
    return finished(&stage);
}

static wf_value divided_up(wf_value a, wf_value b) {
    return wf_div(wf_add(a, wf_sub(b, 1)), b);
}

typedef enum cut { TILES, BLOCKED_PARTS, INTERLEAVED_PARTS } cut;

// `sizes` are the extents of a tile, or the numbers of parts; each gives the other.
static wf_view piece_of(wf_view view, cut how, wf_indices sizes, wf_indices which) {
    int rank = wf_view_rank(view);
    if (!is_usable(view) || !take_indices(view.kernel, &sizes, rank, "sizes") ||
        !take_indices(view.kernel, &which, rank, "coordinates"))
        return failed(view.kernel);
    view_stage stage = stage_over(view.stage);
    stage.which = which;
    stage.among = sizes;
    for (int axis = 0; axis < rank; axis++) {
        require_at_least(sizes.at[axis], 1, how == TILES ? "a tile's extent" : "a number of parts");
        wf_value size = sizes.at[axis], other = divided_up(wf_view_extent(view, axis), size);
        wf_value extent = how == TILES ? size : other;
        bool interleaved = how == INTERLEAVED_PARTS;
        stage.among.at[axis] = how == TILES ? other : size;
        stage.starts[axis] = interleaved ? which.at[axis] : wf_mul(which.at[axis], extent);
        add_axis(&stage, extent, axis, interleaved ? size : wf_int(1));
    }
    return finished(&stage);
}

wf_view(wf_view_tile)(wf_view view, wf_indices extents, wf_indices which) {
    return piece_of(view, TILES, extents, which);
}

wf_view(wf_view_partition_blocked)(wf_view view, wf_indices parts, wf_indices which) {
    return piece_of(view, BLOCKED_PARTS, parts, which);
}

wf_view(wf_view_partition_interleaved)(wf_view view, wf_indices parts, wf_indices which) {
    return piece_of(view, INTERLEAVED_PARTS, parts, which);
}

wf_view(wf_view_slice)(wf_view view, int axis, wf_value start, wf_value extent, wf_value step) {
    if (!take_axis(view, &axis))
        return failed(view.kernel);
    view_stage stage = same_as(view.stage);
    stage.starts[axis] = as_index(view.kernel, start);
    stage.extents.at[axis] = as_index(view.kernel, extent);
    stage.terms[axis].step = as_index(view.kernel, step);
    return finished(&stage);
}

wf_view(wf_view_select)(wf_view view, int axis, wf_value coordinate) {
    if (wf_view_rank(view) == 1)
        wf_kernel_reject(view.kernel, "select: a view cannot drop its only axis");
    if (!take_axis(view, &axis))
        return failed(view.kernel);
    view_stage stage = stage_over(view.stage);
    stage.starts[axis] = as_index(view.kernel, coordinate);
    for (int kept = 0; kept < wf_view_rank(view); kept++)
        if (kept != axis)
            add_axis(&stage, wf_view_extent(view, kept), kept, wf_int(1));
    return finished(&stage);
}

wf_view(wf_view_attention)(wf_view view, wf_value batch, wf_value head) {
    if (is_usable(view) && wf_view_rank(view) != 4)
        wf_kernel_reject(view.kernel, "attention takes a view of rank 4, not %d",
                         wf_view_rank(view));
    return wf_view_select(wf_view_select(view, 1, head), 0, batch);
}

wf_view(wf_view_pad)(wf_view view, wf_indices before, wf_indices after) {
    int rank = wf_view_rank(view);
    if (!is_usable(view) || !take_indices(view.kernel, &before, rank, "widths") ||
        !take_indices(view.kernel, &after, rank, "widths"))
        return failed(view.kernel);
    view_stage stage = same_as(view.stage);
    for (int axis = 0; axis < rank; axis++) {
        wf_value *extent = &stage.extents.at[axis];
        *extent = wf_add(wf_add(*extent, before.at[axis]), after.at[axis]);
        stage.starts[axis] = wf_neg(before.at[axis]);
        bool unchanged = ir_is_constant(view.kernel->ir, before.at[axis].id, 0) &&
                         ir_is_constant(view.kernel->ir, after.at[axis].id, 0);
        stage.padded |= unchanged ? 0 : 1U << axis;
    }
    return finished(&stage);
}

// Copies the axes to `taken`, counted from the first, and returns a bit for each.
static unsigned take_axes(wf_view view, const int *axes, int count, int *taken) {
    unsigned seen = 0;
    is_given(view.kernel, axes || !count, "the array of axes");
    for (int i = 0; axes && i < count; i++) {
        int axis = axes[i];
        if (!take_axis(view, &axis))
            break;
        if (seen >> axis & 1)
            wf_kernel_reject(view.kernel, "axis %d of a view is named twice", axis);
        else
            taken[i] = axis;
        seen |= 1U << axis;
    }
    return seen;
}

wf_view(wf_view_permute)(wf_view view, const int *axes, int count) {
    int order[WF_MAX_RANK] = {0};
    take_axes(view, axes, count, order);
    if (is_usable(view) && count != wf_view_rank(view))
        wf_kernel_reject(view.kernel, "a view of rank %d takes as many axes, not %d",
                         wf_view_rank(view), count);
    if (!is_usable(view))
        return failed(view.kernel);
    view_stage stage = stage_over(view.stage);
    for (int i = 0; i < count; i++)
        add_axis(&stage, wf_view_extent(view, order[i]), order[i], wf_int(1));
    stage.fits = true;
    return finished(&stage);
}

wf_view(wf_view_trust)(wf_view view, const int *axes, int count) {
    int unused[WF_MAX_RANK];
    unsigned trusted = take_axes(view, axes, count, unused);
    if (!is_usable(view))
        return failed(view.kernel);
    view_stage stage = *view.stage;
    stage.trusted |= trusted;
    return finished(&stage);
}

wf_view(wf_view_broadcast)(wf_view view, wf_indices extents) {
    int added = extents.count - wf_view_rank(view);
    if (is_usable(view) && added < 0)
        wf_kernel_reject(view.kernel, "a view of rank %d cannot be broadcast to rank %d",
                         wf_view_rank(view), extents.count);
    if (!is_usable(view) || !take_indices(view.kernel, &extents, extents.count, "extents"))
        return failed(view.kernel);
    view_stage stage = stage_over(view.stage);
    stage.extents = extents;
    stage.extents.count = added; // the new axes have no terms
    for (int axis = 0; axis < wf_view_rank(view); axis++) {
        wf_value repeats = wf_eq(wf_view_extent(view, axis), 1);
        add_axis(&stage, extents.at[added + axis], axis, wf_select(repeats, 0, 1));
    }
    return finished(&stage);
}

wf_view(wf_view_linear)(wf_view view) {
    if (!is_usable(view) || wf_view_rank(view) == 1)
        return view;
    view_stage stage = stage_over(view.stage);
    wf_value count = wf_int(1), none = {0};
    for (int axis = wf_view_rank(view) - 1; axis >= 0; axis--) {
        wf_value extent = wf_view_extent(view, axis);
        stage.terms[stage.term_count++] = (view_term){0, axis, wf_int(1), axis ? extent : none};
        count = wf_mul(count, extent);
    }
    stage.extents = WF_BY(count);
    stage.fits = true;
    return finished(&stage);
}

wf_view(wf_view_chain)(wf_view view, wf_indices extents, wf_indices strides) {
    wf_view row = wf_view_linear(view);
    return is_usable(row) ? with_strides(stage_over(row.stage), extents, strides)
                          : failed(row.kernel);
}

wf_view(wf_view_vector)(wf_view view, int lanes) {
    wf_type type = wf_vector(wf_view_type(view), lanes);
    if (is_usable(view) && !type)
        wf_kernel_reject(view.kernel, "there is no vector of %d times %s", lanes,
                         wf_type_name(wf_view_type(view)));
    if (!is_usable(view) || lanes == 1)
        return view;
    int last = wf_view_rank(view) - 1;
    view_stage stage = same_as(view.stage);
    stage.extents.at[last] = divided_up(stage.extents.at[last], wf_int(lanes));
    stage.terms[last].step = wf_int(lanes);
    stage.padded = 1U << last;
    stage.splits_lanes = true;
    stage.type = type;
    return finished(&stage);
}
