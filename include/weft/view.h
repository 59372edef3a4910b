// Views: a buffer seen through coordinates, inside a kernel. docs/views.md explains them.
//
//     wf_view x = wf_view_of(wf_strided_buffer(k, "x", WF_F32, 2, WF_READ));
//     wf_view tile = wf_view_tile(x, WF_BY(32, 32), WF_AT(wf_block_id_on(k, 1), wf_block_id(k)));
//     wf_value element = wf_view_read_masked(tile, WF_AT(row, column), 0);
//
// Every extent, stride and coordinate is a WF_INDEX or a bare number, and what is fixed folds away.
// A negative axis counts from the last.
#ifndef WEFT_VIEW_H
#define WEFT_VIEW_H

#include <weft/kernel.h>
#include <weft/layout.h>

// Small, never changes, and lives as long as its kernel. The fields are private.
typedef struct wf_view {
    wf_kernel *kernel;
    const struct wf_view_stage *stage;
} wf_view;

// One index for each axis. WF_AT(row, column) and WF_BY(32, 8) both make one.
typedef struct wf_indices {
    int count;
    wf_value at[WF_MAX_RANK];
} wf_indices;

// The same from an array, for callers without the macros.
WF_API wf_indices wf_indices_of(const wf_value *values, int count);

// Making views

// The tensor of a strided buffer; of any other buffer or array, its elements in a row.
WF_API wf_view wf_view_of(wf_value buffer);
// The elements of a buffer or array at the sum of coordinate * stride.
WF_API wf_view wf_view_strided(wf_value buffer, wf_indices extents, wf_indices strides);
// One axis for each top-level mode of the layout, whose offsets then go through the swizzle,
// unless that is NULL.
WF_API wf_view wf_view_nested(wf_value buffer, wf_layout layout, const wf_layout_swizzle *swizzle);

// How many axes it has, and the length of one.
WF_API int wf_view_rank(wf_view view);
WF_API wf_value wf_view_extent(wf_view view, int axis);
// The type that reads give: a vector, if the view counts in them.
WF_API wf_type wf_view_type(wf_view view);

// Views of views. One may hang over the edge of another, and is then out of bounds there.

// Tile number `which` among those of these extents.
WF_API wf_view wf_view_tile(wf_view view, wf_indices extents, wf_indices which);
// The share of one among `parts` on each axis: a block of neighbours, or every parts-th element.
WF_API wf_view wf_view_partition_blocked(wf_view view, wf_indices parts, wf_indices which);
WF_API wf_view wf_view_partition_interleaved(wf_view view, wf_indices parts, wf_indices which);
// `extent` elements of an axis, at start, start + step, ... The step has any sign.
WF_API wf_view wf_view_slice(wf_view view, int axis, wf_value start, wf_value extent,
                             wf_value step);
// Drops an axis, by fixing its coordinate.
WF_API wf_view wf_view_select(wf_view view, int axis, wf_value coordinate);
// The rows and columns of one batch and head of a [batch, head, row, column] view.
WF_API wf_view wf_view_attention(wf_view view, wf_value batch, wf_value head);
// Padding is never an error: it reads as 0 or as the fill, and writes to it do nothing.
WF_API wf_view wf_view_pad(wf_view view, wf_indices before, wf_indices after);
// Axis i of the result is axes[i]: wf_view_permute(view, WF_AXES(1, 0)).
WF_API wf_view wf_view_permute(wf_view view, const int *axes, int count);
// As in NumPy: new leading axes, and those of extent 1, repeat.
WF_API wf_view wf_view_broadcast(wf_view view, wf_indices extents);
// All the elements on one axis, in row-major order.
WF_API wf_view wf_view_linear(wf_view view);
// Extents and strides over the linear view of another, as wf_view_strided's are over a buffer.
WF_API wf_view wf_view_chain(wf_view view, wf_indices extents, wf_indices strides);
// The last axis counts in vectors. Lanes past its end are padding. A vector that is whole,
// contiguous and aligned is one access; any other goes lane by lane.
WF_API wf_view wf_view_vector(wf_view view, int lanes);
// A promise that coordinates on these axes are in bounds, here and in views made from this one.
// They are not tested.
WF_API wf_view wf_view_trust(wf_view view, const int *axes, int count);

// Access

// Out of bounds, a read gives 0, a write does nothing, and the stream's next wait names the axis,
// the coordinate and the extent.
WF_API wf_value wf_view_read(wf_view view, wf_indices at);
WF_API void wf_view_write(wf_view view, wf_indices at, wf_value value);
// Out of bounds, a read gives `fill` and a write does nothing, and neither is an error.
WF_API wf_value wf_view_read_masked(wf_view view, wf_indices at, wf_value fill);
WF_API void wf_view_write_masked(wf_view view, wf_indices at, wf_value value);
// Out of bounds is undefined. Padding still works.
WF_API wf_value wf_view_read_unchecked(wf_view view, wf_indices at);
WF_API void wf_view_write_unchecked(wf_view view, wf_indices at, wf_value value);

// Where coordinates lead, for atomics and other accesses of your own.
typedef struct wf_view_place {
    wf_value position; // in the buffer, counted in vectors of the view's width
    wf_value inside;   // whether that whole vector is the view's: no lane out of bounds or padding
} wf_view_place;

// Touches no memory, and out of bounds is no error.
WF_API wf_view_place wf_view_locate(wf_view view, wf_indices at);

// The macros, which work as those of macros.h do.

#define WF_AT(...) wf_indices_of(WF_VALUES(__VA_ARGS__))
#define WF_BY(...) WF_AT(__VA_ARGS__)

static inline wf_view wf_view_at_(wf_view view, const char *file, int line) {
    wf_kernel_at(view.kernel, file, line);
    return view;
}
#define WF_W(view) wf_view_at_(view, WF_HERE)

#define wf_view_of(buffer) wf_view_of(WF_V(buffer))
#define wf_view_strided(buffer, ...) wf_view_strided(WF_V(buffer), __VA_ARGS__)
#define wf_view_nested(buffer, ...) wf_view_nested(WF_V(buffer), __VA_ARGS__)
#define wf_view_extent(view, axis) wf_view_extent(WF_W(view), axis)
#define wf_view_tile(view, ...) wf_view_tile(WF_W(view), __VA_ARGS__)
#define wf_view_partition_blocked(view, ...) wf_view_partition_blocked(WF_W(view), __VA_ARGS__)
#define wf_view_partition_interleaved(view, ...) \
    wf_view_partition_interleaved(WF_W(view), __VA_ARGS__)
#define wf_view_slice(view, axis, start, extent, step) \
    wf_view_slice(WF_W(view), axis, WF_V(start), WF_V(extent), WF_V(step))
#define wf_view_select(view, axis, coordinate) wf_view_select(WF_W(view), axis, WF_V(coordinate))
#define wf_view_attention(view, batch, head) wf_view_attention(WF_W(view), WF_V(batch), WF_V(head))
#define wf_view_pad(view, ...) wf_view_pad(WF_W(view), __VA_ARGS__)
#define wf_view_permute(view, ...) wf_view_permute(WF_W(view), __VA_ARGS__)
#define wf_view_broadcast(view, extents) wf_view_broadcast(WF_W(view), extents)
#define wf_view_linear(view) wf_view_linear(WF_W(view))
#define wf_view_chain(view, ...) wf_view_chain(WF_W(view), __VA_ARGS__)
#define wf_view_vector(view, lanes) wf_view_vector(WF_W(view), lanes)
#define wf_view_trust(view, ...) wf_view_trust(WF_W(view), __VA_ARGS__)
#define wf_view_read(view, at) wf_view_read(WF_W(view), at)
#define wf_view_write(view, at, value) wf_view_write(WF_W(view), at, WF_V(value))
#define wf_view_read_masked(view, at, fill) wf_view_read_masked(WF_W(view), at, WF_V(fill))
#define wf_view_write_masked(view, at, value) wf_view_write_masked(WF_W(view), at, WF_V(value))
#define wf_view_read_unchecked(view, at) wf_view_read_unchecked(WF_W(view), at)
#define wf_view_write_unchecked(view, at, value) \
    wf_view_write_unchecked(WF_W(view), at, WF_V(value))
#define wf_view_locate(view, at) wf_view_locate(WF_W(view), at)

#endif
