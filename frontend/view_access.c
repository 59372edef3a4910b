// Reads and writes through views: coordinates go down the stages, and are tested on the way.
#include "frontend/view.h"

typedef enum view_mode { CHECKED, MASKED, UNCHECKED } view_mode;

// The first test that an access fails, if it is one to report.
typedef struct fault {
    wf_value happened, axis, coordinate, extent;
} fault;

// Some neighbouring lanes of one access, on their way down.
typedef struct walk {
    wf_value at[WF_MAX_RANK]; // of the first lane
    int first_lane, lanes;
    int lane_axis;    // along which the others follow it; -1 above the stage that makes vectors
    unsigned checked; // a bit for each axis
    wf_value inside;  // every test so far has passed, and the lanes are still neighbours
    wf_value buffer;
    fault *fault; // or NULL
} walk;

static void require(walk *w, wf_value condition) {
    w->inside = wf_and(w->inside, condition);
}

static wf_value is_within(wf_value first, int count, wf_value extent) {
    return wf_and(wf_ge(first, 0), wf_lt(first, wf_sub(extent, count - 1)));
}

static void test(walk *w, int axis, wf_value coordinate, int count, wf_value extent) {
    wf_value passes = is_within(coordinate, count, extent);
    fault *f = w->fault;
    if (f) {
        wf_value is_first = wf_and(wf_and(w->inside, wf_not(passes)), wf_not(f->happened));
        f->happened = wf_or(f->happened, is_first);
        f->axis = wf_select(is_first, axis, f->axis);
        f->coordinate = wf_select(is_first, coordinate, f->coordinate);
        f->extent = wf_select(is_first, extent, f->extent);
    }
    require(w, passes);
}

static void test_stage(walk *w, const view_stage *stage, const view_stage *above) {
    for (int axis = 0; axis < stage->extents.count; axis++) {
        int count = axis == w->lane_axis ? w->lanes : 1;
        bool checked = w->checked >> axis & 1;
        if (above && above->padded >> axis & 1)
            require(w, is_within(w->at[axis], count, stage->extents.at[axis]));
        else if (checked && !(above && above->fits))
            test(w, axis, w->at[axis], count, stage->extents.at[axis]);
        if (checked && stage->which.count)
            test(w, axis, stage->which.at[axis], 1, stage->among.at[axis]);
    }
}

// An axis below is trusted if all that move along it are.
static unsigned checked_below(const view_stage *stage, unsigned checked) {
    unsigned moved = 0, tested = 0;
    for (const view_term *t = stage->terms; t < stage->terms + stage->term_count; t++) {
        moved |= 1U << t->to;
        tested |= (checked >> t->from & 1) << t->to;
    }
    return tested | ~moved;
}

static void apply_terms(walk *w, const view_stage *stage) {
    wf_value rest[WF_MAX_RANK];
    int lane_axis = w->lane_axis;
    for (int axis = 0; axis < WF_MAX_RANK; axis++) {
        rest[axis] = w->at[axis];
        w->at[axis] = stage->starts[axis];
    }
    for (const view_term *t = stage->terms; t < stage->terms + stage->term_count; t++) {
        wf_value digit = rest[t->from];
        if (t->radix.id)
            rest[t->from] = wf_divmod(digit, t->radix, &digit);
        w->at[t->to] = wf_add(w->at[t->to], wf_mul(digit, t->step));
        if (t->from != lane_axis)
            continue;
        // The lanes stay neighbours if they differ in the lowest digit alone, and its step is 1.
        require(w, wf_eq(t->step, 1));
        if (t->radix.id)
            require(w, wf_le(digit, wf_sub(t->radix, w->lanes)));
        w->lane_axis = t->to;
        lane_axis = -1;
    }
    if (lane_axis >= 0) // an axis that broadcasting added
        require(w, wf_int(0));
    if (stage->splits_lanes) {
        int last = stage->extents.count - 1;
        w->at[last] = wf_add(w->at[last], w->first_lane);
        w->lane_axis = w->lanes > 1 ? last : -1;
    }
}

static void apply_swizzle(walk *w, wf_layout_swizzle swizzle) {
    if (!swizzle.bits)
        return;
    int64_t lower_field = ((INT64_C(1) << swizzle.bits) - 1) << swizzle.base;
    wf_value index = w->at[0];
    w->at[0] =
        wf_xor(index, swizzle.shift > 0 ? wf_and(wf_shr(index, swizzle.shift), lower_field)
                                        : wf_shl(wf_and(index, lower_field), -swizzle.shift));
    // Only the runs below both fields move as one.
    int64_t run = INT64_C(1) << swizzle.base;
    if (w->lanes > 1)
        require(w, wf_le(wf_and(index, run - 1), run - w->lanes));
}

// Leaves in at[0] the index in `buffer`, counted in groups of the walk's lanes.
static walk walk_down(wf_view view, wf_indices at, view_mode mode, walk w) {
    const view_stage *stage = view.stage, *above = NULL;
    for (int axis = 0; axis < at.count; axis++)
        w.at[axis] = at.at[axis];
    w.lane_axis = -1;
    w.checked = ~0U;
    w.inside = wf_constant(view.kernel, WF_BOOL, true);
    for (;; above = stage, stage = stage->below) {
        w.checked &= mode == UNCHECKED ? 0 : ~stage->trusted;
        test_stage(&w, stage, above);
        apply_terms(&w, stage);
        if (!stage->below)
            break;
        w.checked = checked_below(stage, w.checked);
    }
    apply_swizzle(&w, stage->swizzle);
    w.at[0] = wf_add(w.at[0], stage->origin);
    // A tensor's own coordinates, once tested, need no second test against the buffer's length.
    unsigned untested = ~w.checked & ((1U << stage->extents.count) - 1);
    bool is_safe = mode == UNCHECKED || (stage->fits && !untested);
    w.buffer = wf_with(view.stage->buffer, is_safe ? WF_UNCHECKED : 0);
    if (w.lanes > 1) {
        require(&w, wf_is_multiple_of(w.at[0], w.lanes));
        w.at[0] = wf_div(w.at[0], w.lanes);
    }
    return w;
}

// 1 for a view of a buffer of vectors, whose elements are never split.
static int width_of(wf_view view) {
    return wf_type_lanes(view.stage->type) / wf_type_lanes(wf_type_of(view.stage->buffer));
}

static bool take_coordinates(wf_view view, wf_indices *at) {
    return is_usable(view) && take_indices(view.kernel, at, wf_view_rank(view), "coordinates");
}

wf_view_place(wf_view_locate)(wf_view view, wf_indices at) {
    if (!take_coordinates(view, &at))
        return (wf_view_place){value_in(view.kernel, 0), value_in(view.kernel, 0)};
    walk w = walk_down(view, at, MASKED, (walk){.lanes = width_of(view)});
    return (wf_view_place){w.at[0], w.inside};
}

// What a write stores, or what a read has so far: the fill, at first.
typedef struct cargo {
    wf_var value;
    bool writes;
} cargo;

static void move_whole(wf_value buffer, wf_value index, cargo c) {
    if (c.writes)
        wf_store(buffer, index, wf_get(c.value));
    else
        wf_set(c.value, wf_load(buffer, index));
}

static void move_lane(wf_value buffer, wf_value index, cargo c, int lane) {
    if (c.writes)
        wf_store(buffer, index, wf_extract(wf_get(c.value), lane));
    else
        wf_set(c.value, wf_insert(wf_get(c.value), lane, wf_load(buffer, index)));
}

static void report(wf_value buffer, const fault *f) {
    wf_kernel *k = buffer.kernel;
    char format[IR_MAX_TEXT]; // the name is an identifier, so it holds no conversion
    snprintf(format, sizeof format,
             "coordinate %%d is outside axis %%d of a view of '%.200s', whose extent is %%d",
             ir_at(k->ir, ir_root(k->ir, buffer.id))->text);
    WF_IF(k, f->happened)
        wf_fail(k, format, f->coordinate, f->axis, f->extent);
}

static void move_lane_by_lane(wf_view view, wf_indices at, view_mode mode, cargo c) {
    wf_kernel *k = view.kernel;
    wf_value zero = wf_zero(k, WF_INDEX);
    fault f = {wf_zero(k, WF_BOOL), zero, zero, zero};
    for (int lane = 0; lane < width_of(view); lane++) {
        walk start = {.first_lane = lane, .lanes = 1, .fault = mode == CHECKED ? &f : NULL};
        walk w = walk_down(view, at, mode, start);
        WF_IF(k, w.inside) {
            if (width_of(view) == 1)
                move_whole(w.buffer, w.at[0], c);
            else
                move_lane(w.buffer, w.at[0], c, lane);
        }
    }
    if (mode == CHECKED)
        report(view.stage->buffer, &f);
}

static wf_value move(wf_view view, wf_indices at, view_mode mode, wf_value value, bool writes) {
    wf_kernel *k = view.kernel;
    if (!take_coordinates(view, &at))
        return value_in(k, 0);
    cargo c = {wf_var_new(k, view.stage->type, value), writes};
    // A private array lives in registers, so it has no wide accesses.
    if (width_of(view) == 1 || ir_is(k->ir, view.stage->buffer.id, IR_PRIVATE)) {
        move_lane_by_lane(view, at, mode, c);
        return wf_get(c.value);
    }
    walk w = walk_down(view, at, mode, (walk){.lanes = width_of(view)});
    WF_IF(k, w.inside)
        move_whole(wf_reinterpret(w.buffer, view.stage->type), w.at[0], c);
    else
        move_lane_by_lane(view, at, mode, c);
    return wf_get(c.value);
}

wf_value(wf_view_read)(wf_view view, wf_indices at) {
    return move(view, at, CHECKED, wf_int(0), false);
}

wf_value(wf_view_read_masked)(wf_view view, wf_indices at, wf_value fill) {
    return move(view, at, MASKED, fill, false);
}

wf_value(wf_view_read_unchecked)(wf_view view, wf_indices at) {
    return move(view, at, UNCHECKED, wf_int(0), false);
}

void(wf_view_write)(wf_view view, wf_indices at, wf_value value) {
    move(view, at, CHECKED, value, true);
}

void(wf_view_write_masked)(wf_view view, wf_indices at, wf_value value) {
    move(view, at, MASKED, value, true);
}

void(wf_view_write_unchecked)(wf_view view, wf_indices at, wf_value value) {
    move(view, at, UNCHECKED, value, true);
}
