// Where the elements of a fragment are. The threads that share a row each have a part of it.
#ifndef IR_FRAGMENTS_H
#define IR_FRAGMENTS_H

#include "ir/ir.h"

#include <weft/matrix.h>

// A thread's lane j has row      (thread / row_stride % rows) + row_offsets[j]
//                   and column   (thread / part_stride % parts) * run + column_offsets[j].
typedef struct ir_fragment_layout {
    int row_stride, rows, part_stride, parts;
    int run; // of neighbouring columns in neighbouring lanes
    int row_offsets[WF_FRAGMENT_LANES], column_offsets[WF_FRAGMENT_LANES];
} ir_fragment_layout;

enum { IR_NVIDIA_FRAGMENTS, IR_CDNA_FRAGMENTS, IR_RDNA3_FRAGMENTS, IR_RDNA4_FRAGMENTS };

extern const ir_fragment_layout ir_fragment_layouts[];

// The host takes that of the GPUs with its warp size.
static inline const ir_fragment_layout *ir_usual_fragments(int warp_size) {
    return &ir_fragment_layouts[warp_size == 64 ? IR_CDNA_FRAGMENTS : IR_NVIDIA_FRAGMENTS];
}

// Of a factor's rows, where a product goes through shared memory. The spare elements spread a
// warp's reads over the banks.
enum { IR_PRODUCT_PITCH = WF_FRAGMENT + 4 };

// The scalar that products of this type are summed in, or WF_VOID if they cannot be.
wf_type ir_product_type(wf_type type);

// Emits the row or the column of one of this thread's lanes.
ir_value ir_fragment_row(ir_kernel *k, const ir_fragment_layout *layout, int lane);
ir_value ir_fragment_column(ir_kernel *k, const ir_fragment_layout *layout, int lane);

// The part of ir_verify for the ops of matrices and of warpgroups.
bool ir_verify_matrix_op(ir_kernel *k, const ir_instruction *in);

enum { IR_SWIZZLE_BYTES = 8 * WF_PANEL_BYTES, IR_MAX_BOX_ROWS = 256 };

#endif
