#include "ir/fragments.h"

// AMD's instructions give a product's transpose in the layout of their operands, so with those
// swapped, one layout serves all three matrices there too.
// clang-format off
const ir_fragment_layout ir_fragment_layouts[] = {
    [IR_NVIDIA_FRAGMENTS] = {4,  8,  1, 4, 2, {0, 0, 8, 8, 0, 0, 8, 8}, {0, 1, 0, 1, 8, 9, 8, 9}},
    [IR_CDNA_FRAGMENTS]   = {1, 16, 16, 4, 4, {0},                      {0, 1, 2, 3, 0, 1, 2, 3}},
    [IR_RDNA3_FRAGMENTS]  = {1, 16, 16, 2, 1, {0},                      {0, 2, 4, 6, 8, 10, 12, 14}},
    [IR_RDNA4_FRAGMENTS]  = {1, 16, 16, 2, 8, {0},                      {0, 1, 2, 3, 4, 5, 6, 7}},
};
// clang-format on

wf_type ir_product_type(wf_type type) {
    static const uint8_t sums[WF_STRUCT + 1] = {[WF_I8] = WF_I32,
                                                [WF_F16] = WF_F32,
                                                [WF_BF16] = WF_F32,
                                                [WF_F32] = WF_F32,
                                                [WF_F64] = WF_F64};
    return ir_is_data(type) ? sums[wf_type_scalar(type)] : WF_VOID;
}

static ir_value thread_digit(ir_kernel *k, int stride, int radix) {
    ir_value thread = ir_nullary(k, IR_THREAD_RANK, 0);
    return ir_op_int(k, IR_AND, ir_op_int(k, IR_SHR, thread, __builtin_ctz((unsigned)stride)),
                     radix - 1);
}

ir_value ir_fragment_row(ir_kernel *k, const ir_fragment_layout *layout, int lane) {
    return ir_op_int(k, IR_ADD, thread_digit(k, layout->row_stride, layout->rows),
                     layout->row_offsets[lane]);
}

ir_value ir_fragment_column(ir_kernel *k, const ir_fragment_layout *layout, int lane) {
    ir_value first =
        ir_op_int(k, IR_MUL, thread_digit(k, layout->part_stride, layout->parts), layout->run);
    return ir_op_int(k, IR_ADD, first, layout->column_offsets[lane]);
}
