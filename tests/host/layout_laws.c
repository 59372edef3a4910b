// The laws of the layout algebra on seeded random layouts, checked index by index.
// WEFT_LAYOUT_ROUNDS sets how many layouts each law sees.
#include "harness.h"

#include <stdlib.h>
#include <string.h>

// Check's own assertions write to a pipe even when they pass.
#define expect(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s, for %.200s and %.200s: %.200s", #condition, wf_layout_print(a).text, \
                         wf_layout_print(b).text, wf_last_error());                                \
    } while (0)

// These two share nothing with the library.
static int64_t size(wf_layout layout) {
    int64_t product = 1;
    for (int leaf = 0; leaf < layout.count; leaf++)
        product *= layout.leaves[leaf].extent;
    return product;
}

static int64_t at(wf_layout layout, int64_t index) {
    int64_t offset = layout.base;
    for (int leaf = 0; leaf < layout.count; index /= layout.leaves[leaf++].extent)
        offset += index % layout.leaves[leaf].extent * layout.leaves[leaf].stride;
    return offset;
}

static wf_layout random_tree(int leaves) {
    static const int64_t extents[] = {1, 2, 2, 2, 3, 4, 4, 6};
    if (leaves == 1)
        return wf_layout_of(0, &extents[random_below(8)], NULL);
    wf_layout modes[4];
    int rank = 0;
    for (int taken; leaves; leaves -= taken) {
        taken = 1 + (int)random_below(rank ? leaves : leaves - 1);
        modes[rank++] = random_tree(taken);
    }
    return wf_layout_join(rank, modes);
}

// Leaves that lie one above another in a random order, with gaps of up to `gap` times.
static wf_layout random_stacked(int most_leaves, int gap) {
    wf_layout layout = random_tree(1 + (int)random_below(most_leaves));
    int64_t stride = 1;
    for (unsigned left = (1U << layout.count) - 1; left;) {
        int64_t leaf = random_below(layout.count);
        if (left >> leaf & 1) {
            layout.leaves[leaf].stride = stride *= 1 + random_below(gap);
            stride *= layout.leaves[leaf].extent;
            left ^= 1U << leaf;
        }
    }
    return layout;
}

// Now and then with a base, or a stride that is zero, negative or overlapping.
static wf_layout random_layout(int most_leaves) {
    wf_layout layout = random_stacked(most_leaves, 2);
    if (!random_below(3))
        layout.leaves[random_below(layout.count)].stride = random_below(13) - 4;
    layout.base = random_below(4) ? 0 : random_below(12);
    return layout;
}

static wf_layout pair(wf_layout first, wf_layout second) {
    return wf_layout_join(2, (wf_layout[]){first, second});
}

static bool is_injective(wf_layout layout) {
    int64_t lowest = wf_layout_lowest(layout), index = 0;
    bool *seen = calloc((size_t)(wf_layout_cosize(layout) - lowest), 1);
    for (; seen && index < size(layout) && !seen[at(layout, index) - lowest]; index++)
        seen[at(layout, index) - lowest] = true;
    free(seen);
    return index == size(layout);
}

// Each law returns whether the operation accepted its layouts.

static bool reading(wf_layout a, wf_layout b) {
    wf_layout parsed = wf_layout_parse(wf_layout_print(a).text), flat = wf_layout_flatten(a);
    expect(strcmp(wf_layout_print(parsed).text, wf_layout_print(a).text) == 0);
    expect(wf_layout_size(a) == size(a) && wf_layout_rank(flat) == a.count);
    int64_t lowest = INT64_MAX, highest = INT64_MIN, offset;
    for (int64_t i = 0; i < size(a); i++) {
        expect(!wf_layout_offset(parsed, i, &offset) && offset == at(a, i) &&
               offset == at(flat, i));
        lowest = offset < lowest ? offset : lowest;
        highest = offset > highest ? offset : highest;
    }
    expect(wf_layout_lowest(a) == lowest && wf_layout_cosize(a) == highest + 1);
    int64_t i = random_below(size(a));
    expect(!wf_layout_offset_at(a, wf_layout_coordinate(a, i), &offset) && offset == at(a, i));
    wf_layout slice = wf_layout_slice(pair(b, a), wf_tuple_of(2, (int64_t[]){WF_KEEP, i}));
    for (int64_t j = 0; j < size(b); j++)
        expect(at(slice, j) == at(a, i) + at(b, j));
    expect(wf_layout_mode_of(pair(a, b), a.count - 1) == 0);
    expect(wf_layout_mode_of(pair(a, b), a.count) == 1);
    return true;
}

static bool coalescing(wf_layout a, wf_layout b) {
    wf_layout r = wf_layout_coalesce(a);
    expect(!r.status && size(r) == size(a) && wf_layout_depth(r) <= 1);
    for (int64_t i = 0; i < size(a); i++)
        expect(at(r, i) == at(a, i));
    for (const wf_layout_leaf *leaf = r.leaves + 1; leaf < r.leaves + r.count; leaf++)
        expect(leaf->extent > 1 && leaf->stride != leaf[-1].extent * leaf[-1].stride);
    return true;
}

static bool composing(wf_layout a, wf_layout b) {
    wf_layout r = wf_layout_compose(a, b);
    if (r.status)
        return false;
    expect(size(r) == size(b));
    for (int64_t i = 0; i < size(b); i++)
        expect(at(b, i) >= 0 && at(b, i) < size(a) && at(r, i) == at(a, at(b, i)));
    for (int mode = 0; b.count > 1 && mode < wf_layout_rank(b); mode++)
        expect(size(wf_layout_mode(r, mode)) == size(wf_layout_mode(b, mode)));
    return true;
}

static bool complementing(wf_layout a, wf_layout b) {
    int64_t wanted = 1 + random_below(200);
    a.base = 0;
    b = wf_layout_complement(a, wanted);
    if (b.status || !is_injective(a))
        return false;
    wf_layout both = pair(a, b);
    expect(is_injective(both) && wf_layout_cosize(both) == size(both) && size(both) >= wanted);
    for (int64_t i = 1; i < size(b); i++)
        expect(at(b, i) > at(b, i - 1));
    return true;
}

static bool inverting(wf_layout a, wf_layout b) {
    a.base = 0;
    b = wf_layout_right_inverse(a);
    expect(!b.status);
    for (int64_t i = 0; i < size(b); i++)
        expect(at(b, i) < size(a) && at(a, at(b, i)) == i);
    b = wf_layout_left_inverse(a);
    for (int64_t i = 0; !b.status && i < size(a); i++)
        expect(at(a, i) >= 0 && at(a, i) < size(b) && at(b, at(a, i)) == i);
    return !b.status;
}

static bool dividing(wf_layout a, wf_layout b) {
    wf_layout r = wf_layout_logical_divide(a, b);
    if (r.status || !is_injective(b))
        return false;
    wf_layout order = pair(b, wf_layout_complement(b, size(a)));
    expect(size(r) == size(a) && wf_layout_rank(r) == 2 && size(wf_layout_mode(r, 0)) == size(b));
    for (int64_t i = 0; i < size(a); i++)
        expect(at(r, i) == at(a, at(order, i)));
    return true;
}

static bool multiplying(wf_layout a, wf_layout b) {
    wf_layout r = wf_layout_logical_product(a, b);
    if (r.status || b.base || size(r) > 2000)
        return false;
    expect(size(r) == size(a) * size(b) && wf_layout_rank(r) == 2);
    for (int64_t i = 0; i < size(a); i++)
        expect(at(r, i) == at(a, i));
    expect(is_injective(r) == (is_injective(a) && is_injective(b)));
    return true;
}

static bool partitioning(wf_layout a, wf_layout b) {
    int64_t rows = size(a), columns = size(b), down = 1 + random_below(3), across = 2;
    wf_layout whole = pair(a, b);
    wf_layout threads = wf_layout_row_major(wf_tuple_of(2, (int64_t[]){down, across}));
    int64_t thread = random_below(down * across), row = thread / across, column = thread % across;
    int64_t high = rows / down, wide = columns / across;
    wf_layout spread = wf_layout_partition_interleaved(whole, threads, thread);
    wf_layout block = wf_layout_partition_blocked(whole, threads, thread);
    wf_layout tile = wf_layout_tile(whole, wf_tuple_of(2, (int64_t[]){high, wide}),
                                    wf_tuple_of(2, (int64_t[]){row, column}));
    expect(spread.status || size(spread) * down * across == rows * columns);
    expect(block.status || (!tile.status && size(block) * down * across == rows * columns));
    for (int64_t i = 0; i < high * wide; i++) {
        int64_t y = i % high, x = i / high;
        expect(spread.status ||
               at(spread, i) == at(a, y * down + row) + at(b, x * across + column));
        expect(block.status || at(block, i) == at(a, row * high + y) + at(b, column * wide + x));
        expect(block.status || at(tile, i) == at(block, i));
    }
    return !spread.status && !block.status;
}

static bool reshaping(wf_layout a, wf_layout b) {
    int64_t multiple = 1 + random_below(5), half = size(a) / 2, j = random_below(size(b));
    int64_t start = random_below(size(a)), length = 1 + random_below(size(a) - start);
    wf_layout padded = wf_layout_pad(pair(a, b), wf_tuple_of(0, &multiple));
    wf_layout split = wf_layout_unmerge(pair(a, b), 0, wf_tuple_of(2, (int64_t[]){half, 2}));
    wf_layout part = wf_layout_narrow(pair(a, b), 0, start, start + length);
    int64_t rows = (size(a) + multiple - 1) / multiple * multiple;
    expect(padded.status || size(padded) == rows * size(b));
    expect(part.status || size(part) == length * size(b));
    for (int64_t i = 0; i < size(a); i++) {
        int64_t offset = at(a, i) + at(b, j);
        expect(padded.status || at(padded, i + rows * j) == offset);
        expect(split.status || at(split, i / 2 + i % 2 * half + size(a) * j) == offset);
        expect(part.status || i < start || i >= start + length ||
               at(part, i - start + length * j) == offset);
    }
    return !padded.status && !split.status && !part.status;
}

static bool (*const laws[])(wf_layout, wf_layout) = {reading,       coalescing,   composing,
                                                     complementing, inverting,    dividing,
                                                     multiplying,   partitioning, reshaping};

START_TEST(laws_hold_and_are_not_met_by_refusing) {
    const char *asked = getenv("WEFT_LAYOUT_ROUNDS");
    long rounds = asked ? strtol(asked, NULL, 10) : 2000, accepted = 0;
    for (long round = 0; round < rounds; round++) {
        wf_layout a = random_layout(4), b = random_layout(3);
        accepted += laws[_i](a, b);
    }
    ck_assert_int_gt(accepted, rounds / 20);
}

START_TEST(a_permutation_and_its_inverses_compose_to_the_identity) {
    for (int round = 0; round < 500; round++) {
        wf_layout a = random_stacked(4, 1), b = wf_layout_right_inverse(a);
        wf_layout there = wf_layout_compose(a, b);
        wf_layout back = wf_layout_compose(wf_layout_left_inverse(a), a);
        expect(!there.status && !back.status && size(there) == size(a));
        for (int64_t i = 0; i < size(a); i++)
            expect(at(there, i) == i && at(back, i) == i);
    }
}

START_TEST(a_swizzle_undoes_itself_and_spreads_a_column) {
    for (int64_t offset = 0; offset < 512; offset++) {
        int64_t down = offset, up = offset;
        assert_ok(wf_layout_swizzle_apply((wf_layout_swizzle){2, 1, 4}, &down));
        assert_ok(wf_layout_swizzle_apply((wf_layout_swizzle){2, 1, -4}, &up));
        ck_assert(down == (offset ^ (offset / 32 % 4 * 2)) &&
                  up == (offset ^ (offset / 2 % 4 * 32)));
        assert_ok(wf_layout_swizzle_apply((wf_layout_swizzle){2, 1, 4}, &down));
        ck_assert_int_eq(down, offset);
    }
    assert_fails(wf_layout_swizzle_apply((wf_layout_swizzle){3, 58, 3}, &(int64_t){0}), WF_INVALID,
                 "bits 0 to 62");
}

START_TEST(a_failure_passes_through_with_its_reason) {
    wf_layout good = wf_layout_parse("(4,4)"), bad = wf_layout_parse("(4,");
    wf_layout r = wf_layout_zipped_divide(good, wf_layout_complement(wf_layout_mode(bad, 0), 8));
    r = wf_layout_pad(wf_layout_partition_blocked(r, good, 0), wf_layout_shape(good));
    assert_fails(wf_layout_tile(r, wf_layout_shape(good), wf_tuple_parse("0")).status, WF_INVALID,
                 "'(4,': column 4");
    ck_assert_int_eq(wf_layout_size(r), 0);
    ck_assert(strcmp(wf_layout_print(r).text, "invalid") == 0);

    assert_fails(wf_layout_coalesce((wf_layout){0}).status, WF_INVALID, "1 to 32 leaves");
    assert_fails(wf_layout_parse(NULL).status, WF_INVALID, "NULL");
    assert_fails(wf_layout_of(2, NULL, NULL).status, WF_INVALID, "NULL");
    good.leaves[0].closes = 1;
    assert_fails(wf_layout_flatten(good).status, WF_INVALID, "do not balance");
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, laws_hold_and_are_not_met_by_refusing, 0,
                        sizeof laws / sizeof *laws);
    tcase_add_test(tests, a_permutation_and_its_inverses_compose_to_the_identity);
    tcase_add_test(tests, a_swizzle_undoes_itself_and_spreads_a_column);
    tcase_add_test(tests, a_failure_passes_through_with_its_reason);
}
