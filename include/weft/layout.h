// Layouts: nested shapes with strides, as in (2,(2,2)):(4,(2,1)), and their algebra.
//
// Everything here is a plain value, and nothing allocates. A call that fails sets the `status` of
// its result and leaves the reason in wf_last_error. A failed argument gives a failed result and
// keeps that reason, so calls nest and are checked once.
#ifndef WEFT_LAYOUT_H
#define WEFT_LAYOUT_H

#include <weft/base.h>

enum {
    WF_MAX_LEAVES = 32, // of a layout or a tuple
    WF_MAX_DEPTH = 16,  // of their brackets
    WF_KEEP = -1,       // in a coordinate, `_`: the mode stays in a slice
};

typedef struct wf_layout_leaf {
    int64_t extent, stride; // an extent is at least 1
    uint8_t opens, closes;  // brackets before and after the leaf
    uint8_t tiler_depth;    // how many of the outermost brackets round it are a tiler's
} wf_layout_leaf;

// Maps an index below its size to base + the sum of digit * stride, where the index is split into a
// digit for each leaf, the first running fastest. No such sum overflows.
typedef struct wf_layout {
    wf_status status;
    int count; // of leaves
    int64_t base;
    wf_layout_leaf leaves[WF_MAX_LEAVES];
} wf_layout;

// Nested integers: a shape or a coordinate.
typedef struct wf_tuple {
    wf_status status;
    int count;
    int64_t values[WF_MAX_LEAVES];
    uint8_t opens[WF_MAX_LEAVES], closes[WF_MAX_LEAVES];
} wf_tuple;

// Text

// Long enough for any layout: puts(wf_layout_print(layout).text).
typedef struct wf_layout_text {
    char text[4096];
} wf_layout_text;

// [BASE+]SHAPE[:STRIDES], column-major without strides, or a tiler <LAYOUT;LAYOUT...>.
WF_API wf_layout wf_layout_parse(const char *text);
WF_API wf_tuple wf_tuple_parse(const char *text);
// What has failed prints as "invalid".
WF_API wf_layout_text wf_layout_print(wf_layout layout);
WF_API wf_layout_text wf_tuple_print(wf_tuple tuple);

// Making

// (values...), or the bare integer if `rank` is 0.
WF_API wf_tuple wf_tuple_of(int rank, const int64_t *values);
// (extents...):(strides...), column-major if `strides` is NULL; one bare leaf if `rank` is 0.
WF_API wf_layout wf_layout_of(int rank, const int64_t *extents, const int64_t *strides);
// The shape with no gaps, where the first leaf, or the last, has stride 1.
WF_API wf_layout wf_layout_column_major(wf_tuple shape);
WF_API wf_layout wf_layout_row_major(wf_tuple shape);
// The layout with these as its modes. Their bases add up.
WF_API wf_layout wf_layout_join(int rank, const wf_layout *modes);
// <modes...>, which compose, divide and product apply mode by mode.
WF_API wf_layout wf_layout_tiler(int rank, const wf_layout *modes);
// The tiler that cuts tiles of this shape: <4:1;8:1> for (4,8).
WF_API wf_layout wf_layout_tiler_of(wf_tuple shape);
// The layout itself, or a failure if its fields were filled in wrongly.
WF_API wf_layout wf_layout_check(wf_layout layout);

// Reading. The numbers are 0 for a failed layout.

// How many indices it has.
WF_API int64_t wf_layout_size(wf_layout layout);
// Its lowest offset, and its highest plus 1.
WF_API int64_t wf_layout_lowest(wf_layout layout);
WF_API int64_t wf_layout_cosize(wf_layout layout);
// How many top-level modes it has, and how deep they nest: 1 and 0 for a bare leaf.
WF_API int wf_layout_rank(wf_layout layout);
WF_API int wf_layout_depth(wf_layout layout);
// Its extents, nested as they are.
WF_API wf_tuple wf_layout_shape(wf_layout layout);
// A top-level mode, or the mode at the end of a path, with base 0.
WF_API wf_layout wf_layout_mode(wf_layout layout, int mode);
WF_API wf_layout wf_layout_get(wf_layout layout, int length, const int *path);
// The top-level mode that a leaf belongs to; -1 if there is no such leaf.
WF_API int wf_layout_mode_of(wf_layout layout, int leaf);
// The same leaves, each a mode.
WF_API wf_layout wf_layout_flatten(wf_layout layout);

// The offset of an index, or of a coordinate, where one integer may stand for any nested mode.
WF_API wf_status wf_layout_offset(wf_layout layout, int64_t index, int64_t *offset);
WF_API wf_status wf_layout_offset_at(wf_layout layout, wf_tuple coordinate, int64_t *offset);
// An index's digits, nested as the shape is.
WF_API wf_tuple wf_layout_coordinate(wf_layout layout, int64_t index);
// The modes where the coordinate has WF_KEEP. The offset of the others joins the base.
WF_API wf_layout wf_layout_slice(wf_layout layout, wf_tuple coordinate);

// Algebra. Where the function asked for is no layout, the call fails.

// The same function in the fewest leaves, as a whole or within each mode that `profile` has an
// integer for: (1,1) keeps two modes apart.
WF_API wf_layout wf_layout_coalesce(wf_layout layout);
WF_API wf_layout wf_layout_coalesce_modes(wf_layout layout, wf_tuple profile);
// i -> outer(inner(i)), nested as `inner` is. Every offset of `inner` must be an index of `outer`.
WF_API wf_layout wf_layout_compose(wf_layout outer, wf_layout inner);
// Where copies of `layout` start, in rising order, so that they cover 0 to size - 1 and none meet.
// Ignores the base and leaves of stride 0.
WF_API wf_layout wf_layout_complement(wf_layout layout, int64_t size);
// (within a tile, which tile). Under a tiler each mode becomes such a pair, and the zipped form
// gathers those into one pair.
WF_API wf_layout wf_layout_logical_divide(wf_layout layout, wf_layout tile);
WF_API wf_layout wf_layout_zipped_divide(wf_layout layout, wf_layout tile);
// (within a tile, which copy), with the copies arranged as `copies` is.
WF_API wf_layout wf_layout_logical_product(wf_layout tile, wf_layout copies);
WF_API wf_layout wf_layout_zipped_product(wf_layout tile, wf_layout copies);
// layout(result(i)) = i for each index of the result, which follows the leaves from stride 1 for as
// long as they leave no gap. The base must be 0.
WF_API wf_layout wf_layout_right_inverse(wf_layout layout);
// result(layout(i)) = i for each index of the layout. The base must be 0.
WF_API wf_layout wf_layout_left_inverse(wf_layout layout);

// Tiling

// Rounds the size of each leading mode up to a multiple, and keeps the strides. The offsets of the
// new coordinates are not the layout's to use.
WF_API wf_layout wf_layout_pad(wf_layout layout, wf_tuple multiples);
// Replaces a mode with one for each factor of its size, the last running fastest.
WF_API wf_layout wf_layout_unmerge(wf_layout layout, int mode, wf_tuple factors);
// Keeps the indices from `start` to end - 1 of a mode.
WF_API wf_layout wf_layout_narrow(wf_layout layout, int mode, int64_t start, int64_t end);
// The tile of this shape at a coordinate among the tiles. WF_KEEP adds a mode that counts tiles.
WF_API wf_layout wf_layout_tile(wf_layout layout, wf_tuple shape, wf_tuple coordinate);
// One thread's share, where `threads` numbers a grid of threads from 0: one element of every tile
// of the grid's shape (CuTe), or one whole block (Composable Kernel).
WF_API wf_layout wf_layout_partition_interleaved(wf_layout layout, wf_layout threads,
                                                 int64_t thread);
WF_API wf_layout wf_layout_partition_blocked(wf_layout layout, wf_layout threads, int64_t thread);

// Swizzles

// CuTe's Swizzle<bits, base, shift>: offset ^ ((offset >> shift) & (((1 << bits) - 1) << base)).
// A negative shift swaps the two fields' roles. Zeroed, it changes nothing.
typedef struct wf_layout_swizzle {
    int bits, base, shift;
} wf_layout_swizzle;

// Replaces *offset. Fails if the fields overlap or pass bit 62.
WF_API wf_status wf_layout_swizzle_apply(wf_layout_swizzle swizzle, int64_t *offset);

#endif
