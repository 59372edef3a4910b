// What only sm_90 has: bulk copies, barriers that count bytes, and matrix products by warpgroups of
// 128 threads. Ask a device's has_warpgroups; any other target refuses the kernel and says why.
// None of this has bounds checks, so the kernel must be unchecked. docs/matrices.md explains it.
#ifndef WEFT_WARPGROUP_H
#define WEFT_WARPGROUP_H

#include <weft/matrix.h>

enum { WF_WARPGROUP = 128, WF_WARPGROUP_ROWS = 64 };

// An mbarrier is an element of a shared array of u64. A phase of it ends when `arrivals` threads
// have arrived and all the bytes that they expect have landed. Follow the init with wf_barrier.
WF_API void wf_mbarrier_init(wf_value barriers, wf_value index, wf_value arrivals);
WF_API void wf_mbarrier_arrive(wf_value barriers, wf_value index, wf_value bytes);
// Waits until the phase of that number has ended. Only its lowest bit counts, and the phase before
// the first has ended already.
WF_API void wf_mbarrier_wait(wf_value barriers, wf_value index, wf_value phase);

// A ring of stages that one thread fills and some warps use. Each side numbers its turns from 0,
// and a turn has stage wf_ring_stage.
typedef struct wf_ring {
    wf_value full, empty; // an mbarrier for each stage
    int stages;
} wf_ring;

// The whole block calls it, and wf_barrier before the first turn.
WF_API wf_ring wf_ring_new(wf_kernel *k, int stages, int warps);
WF_API wf_value wf_ring_stage(wf_ring ring, wf_value turn);
// For the thread that fills: waits until the stage is free, and then says how many bytes will come.
WF_API void wf_ring_claim(wf_ring ring, wf_value turn);
WF_API void wf_ring_expect(wf_ring ring, wf_value turn, wf_value bytes);
// For each of the warps: waits until the stage is full, and gives it back.
WF_API void wf_ring_await(wf_ring ring, wf_value turn);
WF_API void wf_ring_release(wf_ring ring, wf_value turn);

// Bulk copies between a tile of up to 256 stored rows and the last two axes of a strided buffer of
// rank 2 to 5, from the element at `at` on. The tensor's data, and each stride but a last of 1,
// must be multiples of 16 bytes and not negative. What hangs over its edge reads as 0, and is not
// written. Each panel is copied whole.

// One thread starts it, and its bytes count toward that turn of the ring.
WF_API void wf_bulk_fetch(wf_tile tile, wf_value buffer, wf_indices at, wf_ring ring,
                          wf_value turn);
// A whole warp calls it, after writing the tile itself.
WF_API void wf_bulk_store(wf_tile tile, wf_value buffer, wf_indices at);
// The warp waits until all but its latest `pending` stores have read their tiles, as it must before
// it writes those again or ends.
WF_API void wf_wait_bulk_stores(wf_kernel *k, int pending);

// Products. `sums` is a private array of up to 16 fragments of f32, side by side; each warp has 16
// of the 64 rows. These start sums = a * transpose(b), added to the old sums if `adds`, for f16 or
// bf16. The first takes 64 rows of the tile `a`, counted in those, and the second a private array
// of fragments.
WF_API void wf_warpgroup_multiply(wf_value sums, wf_tile a, wf_value rows, wf_tile b,
                                  wf_value adds);
WF_API void wf_warpgroup_multiply_fragments(wf_value sums, wf_value a, wf_tile b, wf_value adds);
// Waits for all but the latest `pending` products.
WF_API void wf_warpgroup_wait(wf_kernel *k, int pending);
// Call it between that wait and the next use of a product's sums.
WF_API void wf_warpgroup_collect(wf_value sums);

// Gives each thread of this warpgroup that many registers, a multiple of 8 from 24 to 256. What one
// warpgroup gives up, another can take. Call wf_kernel_set_blocks_per_core, which sets the start.
WF_API void wf_warpgroup_registers(wf_kernel *k, int count);

#define wf_mbarrier_init(barriers, index, arrivals) \
    wf_mbarrier_init(WF_V(barriers), WF_V(index), WF_V(arrivals))
#define wf_mbarrier_arrive(barriers, index, bytes) \
    wf_mbarrier_arrive(WF_V(barriers), WF_V(index), WF_V(bytes))
#define wf_mbarrier_wait(barriers, index, phase) \
    wf_mbarrier_wait(WF_V(barriers), WF_V(index), WF_V(phase))
#define wf_ring_new(k, stages, warps) wf_ring_new(WF_K(k), stages, warps)
#define wf_ring_stage(ring, turn) wf_ring_stage(ring, WF_V(turn))
#define wf_ring_claim(ring, turn) wf_ring_claim(ring, WF_V(turn))
#define wf_ring_expect(ring, turn, bytes) wf_ring_expect(ring, WF_V(turn), WF_V(bytes))
#define wf_ring_await(ring, turn) wf_ring_await(ring, WF_V(turn))
#define wf_ring_release(ring, turn) wf_ring_release(ring, WF_V(turn))
#define wf_bulk_fetch(tile, buffer, at, ring, turn) \
    wf_bulk_fetch(tile, WF_V(buffer), at, ring, WF_V(turn))
#define wf_bulk_store(tile, buffer, at) wf_bulk_store(tile, WF_V(buffer), at)
#define wf_wait_bulk_stores(k, pending) wf_wait_bulk_stores(WF_K(k), pending)
#define wf_warpgroup_multiply(sums, a, rows, b, adds) \
    wf_warpgroup_multiply(WF_V(sums), a, WF_V(rows), b, WF_V(adds))
#define wf_warpgroup_multiply_fragments(sums, a, b, adds) \
    wf_warpgroup_multiply_fragments(WF_V(sums), WF_V(a), b, WF_V(adds))
#define wf_warpgroup_wait(k, pending) wf_warpgroup_wait(WF_K(k), pending)
#define wf_warpgroup_collect(sums) wf_warpgroup_collect(WF_V(sums))
#define wf_warpgroup_registers(k, count) wf_warpgroup_registers(WF_K(k), count)

#endif
