// CuTe's algebra: coalesce, compose and complement, and what is built on them.
#include "frontend/layout/tree.h"

#include <stdlib.h>

static bool is_tiler(const wf_layout *layout) {
    return layout->leaves[0].tiler_depth;
}

// Applies `operation` to the modes that the tiler's layouts line up with, and keeps the others.
static wf_layout by_mode(wf_layout (*operation)(wf_layout, wf_layout), wf_layout layout,
                         wf_layout tiler) {
    REQUIRE_LAYOUT(layout);
    REQUIRE_LAYOUT(tiler);
    if (!is_tiler(&tiler))
        return operation(layout, tiler);
    int rank = wf_layout_rank(layout), tiled = wf_layout_rank(tiler);
    if (tiled > rank || tiler.base)
        return LAYOUT_ERROR("the tiler %s does not fit the modes of %s", LAYOUT_TEXT(tiler),
                            LAYOUT_TEXT(layout));
    wf_layout list = {.base = layout.base};
    for (int at = 0; at < tiled && !list.status; at++)
        layout_append(&list,
                      by_mode(operation, wf_layout_mode(layout, at), wf_layout_mode(tiler, at)));
    layout_append_modes(&list, layout, tiled, rank);
    return layout_bracket(list);
}

// Coalesce

// Adds a leaf to a list of leaves, as part of the last one if it carries on where that ends.
static void extend(wf_layout *list, int64_t extent, int64_t stride) {
    if (extent == 1)
        return;
    wf_layout_leaf *last = list->count ? &list->leaves[list->count - 1] : NULL;
    int64_t end;
    if (last && !__builtin_mul_overflow(last->extent, last->stride, &end) && end == stride)
        last->extent *= extent;
    else
        layout_append(list, layout_leaf(extent, stride));
}

wf_layout wf_layout_coalesce(wf_layout layout) {
    REQUIRE_LAYOUT(layout);
    wf_layout list = {.base = layout.base};
    for (int at = 0; at < layout.count; at++)
        extend(&list, layout.leaves[at].extent, layout.leaves[at].stride);
    return layout_bracket_leaves(list);
}

static wf_layout coalesce_mode(wf_layout mode, wf_layout unused) {
    (void)unused;
    return wf_layout_coalesce(mode);
}

wf_layout wf_layout_coalesce_modes(wf_layout layout, wf_tuple profile) {
    for (int at = 0; at < WF_MAX_LEAVES; at++)
        profile.values[at] = 1;
    return by_mode(coalesce_mode, layout, wf_layout_tiler_of(profile));
}

// Compose
//
// The outer layout is linear in the digits of its index, so outer(x + y) is outer(x) + outer(y) as
// long as adding x and y carries from no digit to the next. Each inner leaf is cut into runs that
// do not carry by themselves, and the runs must not carry together.

typedef struct composition {
    wf_layout outer, inner;
    wf_layout digits; // `outer` coalesced, with base 0
    wf_tuple highest; // what each digit can reach through the runs so far
} composition;

static wf_layout no_composition(const composition *c) {
    return LAYOUT_ERROR("cannot compose %s with %s: the second's steps straddle the first's leaves",
                        LAYOUT_TEXT(c->outer), LAYOUT_TEXT(c->inner));
}

// The longest run of at most `extent` steps that does not carry.
static int64_t longest_run(const composition *c, const wf_tuple *step, int64_t extent) {
    for (int at = 0; at < step->count; at++)
        if (step->values[at] * (extent - 1) >= c->digits.leaves[at].extent)
            extent = (c->digits.leaves[at].extent - 1) / step->values[at] + 1;
    return extent;
}

// A leaf that steps down is composed from its low end and then turned round, which gives it a base.
static wf_layout compose_leaf(composition *c, int64_t extent, int64_t stride) {
    wf_layout list = {0};
    for (int64_t done = 1; done < extent;) {
        wf_tuple step = wf_layout_coordinate(c->digits, llabs(stride) * done);
        int64_t run = longest_run(c, &step, extent / done), moved = 0;
        if (extent / done % run)
            return no_composition(c);
        for (int at = 0; at < step.count; at++) {
            if ((c->highest.values[at] += step.values[at] * (run - 1)) >=
                c->digits.leaves[at].extent)
                return no_composition(c);
            moved += step.values[at] * c->digits.leaves[at].stride;
        }
        extend(&list, run, stride < 0 ? -moved : moved);
        list.base += stride < 0 ? (run - 1) * moved : 0;
        done *= run;
    }
    return layout_bracket_leaves(list);
}

static wf_layout compose_tree(composition *c, wf_layout inner) {
    if (layout_is_leaf(&inner))
        return compose_leaf(c, inner.leaves[0].extent, inner.leaves[0].stride);
    wf_layout list = {0};
    for (int at = 0; at < wf_layout_rank(inner) && !list.status; at++)
        layout_append(&list, compose_tree(c, wf_layout_mode(inner, at)));
    return layout_bracket(list);
}

static wf_layout compose(wf_layout outer, wf_layout inner) {
    REQUIRE_LAYOUT(outer);
    REQUIRE_LAYOUT(inner);
    int64_t lowest = wf_layout_lowest(inner), highest = wf_layout_cosize(inner) - 1, start = 0;
    if (lowest < 0 || highest >= wf_layout_size(outer))
        return LAYOUT_ERROR("%s reaches index %jd, outside %s%s", LAYOUT_TEXT(inner),
                            lowest < 0 ? lowest : highest, LAYOUT_TEXT(outer),
                            lowest < 0 ? "" : "; pad that first");
    composition c = {.outer = outer, .inner = inner, .digits = wf_layout_coalesce(outer)};
    c.digits.base = 0;
    c.highest = wf_layout_coordinate(c.digits, lowest);
    wf_layout_offset(outer, lowest, &start);
    wf_layout result = compose_tree(&c, inner);
    result.base += start;
    return wf_layout_check(result);
}

wf_layout wf_layout_compose(wf_layout outer, wf_layout inner) {
    return by_mode(compose, outer, inner);
}

// Complement and inverses

typedef struct placed_leaf {
    int64_t extent, stride;
    int64_t weight; // the index of its first step
} placed_leaf;

// The leaves longer than 1, by rising stride. Returns how many.
static int sort_leaves(wf_layout layout, placed_leaf sorted[WF_MAX_LEAVES]) {
    int count = 0;
    int64_t weight = 1;
    for (const wf_layout_leaf *leaf = layout.leaves; leaf < layout.leaves + layout.count; leaf++) {
        if (leaf->extent == 1)
            continue;
        int at = count++;
        for (; at && sorted[at - 1].stride > leaf->stride; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (placed_leaf){leaf->extent, leaf->stride, weight};
        weight *= leaf->extent;
    }
    return count;
}

wf_layout wf_layout_complement(wf_layout layout, int64_t size) {
    REQUIRE_LAYOUT(layout);
    if (size < 1)
        return LAYOUT_ERROR("a complement's size is at least 1, not %jd", size);
    placed_leaf sorted[WF_MAX_LEAVES];
    int count = sort_leaves(layout, sorted);
    wf_layout gaps = {0};
    int64_t covered = 1;
    for (const placed_leaf *leaf = sorted; leaf < sorted + count; leaf++) {
        if (!leaf->stride)
            continue;
        if (leaf->stride < 0 || leaf->stride % covered)
            return LAYOUT_ERROR("%s has no complement: stride %jd is no positive multiple of %jd",
                                LAYOUT_TEXT(layout), leaf->stride, covered);
        extend(&gaps, leaf->stride / covered, covered);
        if (__builtin_mul_overflow(leaf->extent, leaf->stride, &covered))
            return LAYOUT_ERROR("the complement of %s overflows 64 bits", LAYOUT_TEXT(layout));
    }
    extend(&gaps, (size - 1) / covered + 1, covered);
    return layout_bracket_leaves(gaps);
}

static wf_layout without_base(wf_layout layout) {
    REQUIRE_LAYOUT(layout);
    return layout.base ? LAYOUT_ERROR("%s has a base, so no inverse", LAYOUT_TEXT(layout)) : layout;
}

wf_layout wf_layout_right_inverse(wf_layout layout) {
    layout = without_base(layout);
    REQUIRE_LAYOUT(layout);
    placed_leaf sorted[WF_MAX_LEAVES];
    int count = sort_leaves(layout, sorted);
    wf_layout inverse = {0};
    int64_t covered = 1;
    for (const placed_leaf *leaf = sorted; leaf < sorted + count; leaf++) {
        if (leaf->stride == covered) {
            extend(&inverse, leaf->extent, leaf->weight);
            covered *= leaf->extent;
        }
    }
    return layout_bracket_leaves(inverse);
}

// Each stride becomes the place value of a digit of the offset.
wf_layout wf_layout_left_inverse(wf_layout layout) {
    layout = without_base(wf_layout_coalesce(layout));
    REQUIRE_LAYOUT(layout);
    placed_leaf sorted[WF_MAX_LEAVES], below = {.extent = 1, .stride = 1};
    int count = sort_leaves(layout, sorted);
    wf_layout inverse = {0};
    for (const placed_leaf *leaf = sorted; leaf < sorted + count; below = *leaf++) {
        if (leaf->stride % below.stride || leaf->stride / below.stride < below.extent)
            return LAYOUT_ERROR("%s has no left inverse: stride %jd is not %jd times %jd or more",
                                LAYOUT_TEXT(layout), leaf->stride, below.stride, below.extent);
        layout_append(&inverse, layout_leaf(leaf->stride / below.stride, below.weight));
    }
    layout_append(&inverse, layout_leaf(below.extent, below.weight));
    return wf_layout_coalesce(layout_bracket(inverse));
}

// Divide and product

static wf_layout pair(wf_layout first, wf_layout second) {
    return wf_layout_join(2, (wf_layout[]){first, second});
}

static wf_layout divide(wf_layout layout, wf_layout tile) {
    return compose(layout, pair(tile, wf_layout_complement(tile, wf_layout_size(layout))));
}

static wf_layout product(wf_layout tile, wf_layout copies) {
    int64_t size;
    if (wf_layout_lowest(copies) < 0)
        return LAYOUT_ERROR("the copies %s have a negative offset", LAYOUT_TEXT(copies));
    if (__builtin_mul_overflow(wf_layout_size(tile), wf_layout_cosize(copies), &size))
        return LAYOUT_ERROR("the product's size overflows 64 bits");
    return pair(tile, compose(wf_layout_complement(tile, size), copies));
}

// ((a,b),(c,d),rest...) becomes ((a,c),(b,d,rest...)), at each level of the tiler.
static wf_layout zip(wf_layout pairs, wf_layout tiler) {
    REQUIRE_LAYOUT(pairs);
    if (!is_tiler(&tiler))
        return pairs;
    wf_layout firsts = {.base = pairs.base}, seconds = {0};
    int tiled = wf_layout_rank(tiler);
    for (int at = 0; at < tiled; at++) {
        wf_layout zipped = zip(wf_layout_mode(pairs, at), wf_layout_mode(tiler, at));
        layout_append(&firsts, wf_layout_mode(zipped, 0));
        layout_append(&seconds, wf_layout_mode(zipped, 1));
    }
    layout_append_modes(&seconds, pairs, tiled, wf_layout_rank(pairs));
    return pair(layout_bracket(firsts), layout_bracket(seconds));
}

wf_layout wf_layout_logical_divide(wf_layout layout, wf_layout tile) {
    return by_mode(divide, layout, tile);
}

wf_layout wf_layout_zipped_divide(wf_layout layout, wf_layout tile) {
    return zip(by_mode(divide, layout, tile), tile);
}

wf_layout wf_layout_logical_product(wf_layout tile, wf_layout copies) {
    return by_mode(product, tile, copies);
}

wf_layout wf_layout_zipped_product(wf_layout tile, wf_layout copies) {
    return zip(by_mode(product, tile, copies), copies);
}
