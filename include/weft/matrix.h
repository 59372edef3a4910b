// Tensor cores in a kernel: fragments, tiles in shared memory, and asynchronous copies. All of it
// works on every target. docs/matrices.md explains it.
//
//     wf_value sum = wf_fragment_fill(k, WF_F32, 0);
//     sum = wf_fragment_multiply(wf_fragment_load(a, i, 0), wf_fragment_load(b, j, 0), sum);
//     wf_fragment_store(out, i, j, wf_cast(sum, WF_F16));
#ifndef WEFT_MATRIX_H
#define WEFT_MATRIX_H

#include <weft/view.h>

// A fragment is a 16 x 16 matrix that a warp holds, as an ordinary vector of 8 lanes in each
// thread. So wf_cast, wf_add, wf_select and the like work on it element by element. Which elements
// a thread has depends on the target, but not on the type. Blocks must have whole warps, and every
// thread of a warp makes these calls together.
enum { WF_FRAGMENT = 16, WF_FRAGMENT_LANES = 8 };

// A fragment of one number, or of a scalar of that type.
WF_API wf_value wf_fragment_fill(wf_kernel *k, wf_type scalar, wf_value value);
// Fragment (row, column) of a view of rank 2, counted in fragments. What hangs over the view's edge
// reads as 0, and is not written.
WF_API wf_value wf_fragment_load(wf_view view, wf_value row, wf_value column);
WF_API void wf_fragment_store(wf_view view, wf_value row, wf_value column, wf_value fragment);

// sum + a * transpose(b), so that a is [m, k] and b is [n, k]. They hold f16, bf16 or f32 with a
// sum in f32, i8 with one in i32, or f64. The order of the additions is the target's.
WF_API wf_value wf_fragment_multiply(wf_value a, wf_value b, wf_value sum);
// The same for f32, but a target may first round a and b to 11 significant bits.
WF_API wf_value wf_fragment_multiply_tf32(wf_value a, wf_value b, wf_value sum);

// Where a target has no instruction for such a product, each warp takes this much shared memory.
WF_API size_t wf_fragment_room(wf_type scalar);

// The row and the column of each lane's element, as fragments of WF_INDEX.
WF_API wf_value wf_fragment_rows(wf_kernel *k);
WF_API wf_value wf_fragment_columns(wf_kernel *k);
// The lanes that differ: 8, or 4 in a warp of 64 threads, where the upper four repeat the lower.
WF_API wf_value wf_fragment_length(wf_kernel *k);

// Reducing rows. A thread has parts of at most two, so what it knows of them is a vector of two.
// These combine its own elements; then the parts of all threads, which gives each the totals of its
// rows; and put a row's value in each of its elements. `combine` must commute.
WF_API wf_value wf_fragment_fold_rows(wf_combine combine, wf_value fragment);
WF_API wf_value wf_fragment_join_rows(wf_combine combine, wf_value pair);
WF_API wf_value wf_fragment_spread_rows(wf_value pair);

// A tile is a matrix in shared memory. It is cut into panels of columns, each WF_PANEL_BYTES wide
// and swizzled, so that neither a row nor a column meets itself in the banks. The fields are
// private.
typedef struct wf_tile {
    wf_value memory, first;
    int rows, columns; // as it is stored
    bool transposed;
} wf_tile;

enum { WF_PANEL_BYTES = 128 }; // the width of a panel

// Declares `count` tiles, and returns the first. Rows and columns are multiples of 16.
WF_API wf_tile wf_shared_tiles(wf_kernel *k, const char *name, wf_type scalar, int count, int rows,
                               int columns);
// The bytes that each of them takes.
WF_API size_t wf_tile_bytes(wf_type scalar, int rows, int columns);
// The tile that is so many after this one.
WF_API wf_tile wf_tile_next(wf_tile tile, wf_value count);
// The same memory, with rows and columns swapped.
WF_API wf_tile wf_tile_transpose(wf_tile tile);
// A fragment of the tile, counted in fragments.
WF_API wf_value wf_tile_load(wf_tile tile, wf_value row, wf_value column);
WF_API void wf_tile_store(wf_tile tile, wf_value row, wf_value column, wf_value fragment);

// Asynchronous copies to shared memory. What a thread starts is done once it has committed the
// copies and waited for them; other threads also need a barrier after that. Where a target, an
// alignment or a bounds check allows no such copy, it is done at once.

// shared[to] = buffer[from]. Elements of 16 bytes are best, from a buffer that is only read.
WF_API void wf_copy_async(wf_value shared, wf_value to, wf_value buffer, wf_value from);
// Has the block fill the tile from a view of rank 2, starting at that element, and with zeros past
// the view's edge. It is fast where the tile's stored rows are contiguous and aligned in the view.
WF_API void wf_tile_fetch(wf_tile tile, wf_view view, wf_value row, wf_value column);
// Makes a group of the copies since the last commit.
WF_API void wf_commit_copies(wf_kernel *k);
// Waits for all groups but the latest `pending`.
WF_API void wf_wait_copies(wf_kernel *k, int pending);

#define wf_fragment_fill(k, scalar, value) wf_fragment_fill(WF_K(k), scalar, WF_V(value))
#define wf_fragment_load(view, row, column) wf_fragment_load(WF_W(view), WF_V(row), WF_V(column))
#define wf_fragment_store(view, row, column, fragment) \
    wf_fragment_store(WF_W(view), WF_V(row), WF_V(column), WF_V(fragment))
#define wf_fragment_multiply(a, b, sum) wf_fragment_multiply(WF_V(a), WF_V(b), WF_V(sum))
#define wf_fragment_multiply_tf32(a, b, sum) wf_fragment_multiply_tf32(WF_V(a), WF_V(b), WF_V(sum))
#define wf_fragment_rows(k) wf_fragment_rows(WF_K(k))
#define wf_fragment_columns(k) wf_fragment_columns(WF_K(k))
#define wf_fragment_length(k) wf_fragment_length(WF_K(k))
#define wf_fragment_fold_rows(combine, fragment) wf_fragment_fold_rows(combine, WF_V(fragment))
#define wf_fragment_join_rows(combine, pair) wf_fragment_join_rows(combine, WF_V(pair))
#define wf_fragment_spread_rows(pair) wf_fragment_spread_rows(WF_V(pair))
#define wf_shared_tiles(k, ...) wf_shared_tiles(WF_K(k), __VA_ARGS__)
#define wf_tile_next(tile, count) wf_tile_next(tile, WF_V(count))
#define wf_tile_load(tile, row, column) wf_tile_load(tile, WF_V(row), WF_V(column))
#define wf_tile_store(tile, row, column, fragment) \
    wf_tile_store(tile, WF_V(row), WF_V(column), WF_V(fragment))
#define wf_copy_async(shared, to, buffer, from) \
    wf_copy_async(WF_V(shared), WF_V(to), WF_V(buffer), WF_V(from))
#define wf_tile_fetch(tile, view, row, column) \
    wf_tile_fetch(tile, WF_W(view), WF_V(row), WF_V(column))
#define wf_commit_copies(k) wf_commit_copies(WF_K(k))
#define wf_wait_copies(k, pending) wf_wait_copies(WF_K(k), pending)

#endif
