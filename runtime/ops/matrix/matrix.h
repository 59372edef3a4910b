// What matmul and attention share. Their kernels see tensors of rank 4: two axes of matrices, then
// rows and columns. Each op has two: one of warps, for every target, and one of sm_90's warpgroups.
#ifndef OPS_MATRIX_H
#define OPS_MATRIX_H

#include "runtime/ops/axes.h"

#include <weft/warpgroup.h>

enum { MATRIX_RANK = 4, MATRIX_ROWS = 2, MATRIX_COLUMNS = 3 };

// Planning

static inline int matrix_panel(wf_type type) {
    return WF_PANEL_BYTES / (int)wf_type_size(type);
}

static inline bool matrix_is_half(wf_type type) {
    return type == WF_F16 || type == WF_BF16;
}

// The same tensor with its strides spelled out.
wf_tensor matrix_strided(const wf_tensor *tensor);
wf_tensor matrix_transposed(const wf_tensor *tensor);
// Whether its rows are contiguous, and start on multiples of so many bytes.
bool matrix_is_aligned(const wf_tensor *tensor, int alignment);
// A copy of one that is not takes this much scratch memory...
size_t matrix_repack_bytes(const wf_tensor *tensor, int alignment);
// ...off the front of `memory`, and replaces the tensor.
wf_status matrix_repack(wf_stream *stream, wf_tensor *tensor, int alignment, char **memory);

static inline bool matrix_suits_bulk(const wf_tensor *tensor) {
    return matrix_is_aligned(tensor, OPS_WIDE_BYTES);
}

// The shared memory that a block of warps may spend on tiles. A product that has no instruction
// takes some for itself.
int64_t matrix_tile_room(const wf_device_info *device, wf_type type, int warps);

// Kernels of warps

// One matrix of a tensor, whose coordinates the kernel has made sure of.
wf_view matrix_at(wf_value buffer, wf_value outer, wf_value inner);

// Calls `fetch` for each step, some steps before it calls `use`. Both get the step and its stage.
typedef struct matrix_pipeline {
    int stages;
    void (*fetch)(const void *context, wf_value step, wf_value stage);
    void (*use)(const void *context, wf_value step, wf_value stage);
    const void *context;
} matrix_pipeline;

void matrix_run_pipeline(matrix_pipeline pipeline, wf_value steps);

// Kernels of warpgroups. The first fetches, by one thread, and the others work.

wf_kernel *matrix_warpgroup_kernel(const char *name, int workers);
// The number of this thread's warpgroup among the workers, or -1.
wf_value matrix_worker(wf_kernel *k);
// That of its warp among theirs.
wf_value matrix_worker_warp(wf_kernel *k);
// Each side calls it first.
void matrix_share_registers(wf_kernel *k, int workers, bool fetches);

// A warp's way out for its rows of results: by panels in shared memory and bulk copies, or
// directly.
typedef struct matrix_outlet {
    wf_value buffer;
    wf_tile panels; // unset if it is direct
} matrix_outlet;

// Of each worker.
enum { OUTLET_PANELS = 2, OUTLET_BYTES = OUTLET_PANELS * WF_PANEL_BYTES * WF_WARPGROUP_ROWS };

matrix_outlet matrix_open_outlet(wf_value buffer, int workers, bool bulk);
// Stores a row of fragments, the first of which has the place `at`, counted in fragments.
typedef wf_value (*matrix_result)(const void *context, int fragment);
void matrix_store_row(matrix_outlet outlet, wf_indices at, int count, matrix_result result,
                      const void *context);
void matrix_close_outlet(matrix_outlet outlet);

#endif
