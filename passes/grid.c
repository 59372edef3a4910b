// Devices start whole blocks. If the kernel knows nothing of blocks, this stops the threads that
// lie beyond the launch's size.
#include "passes/pass.h"

void pass_grid(pass *p) {
    ir_kernel *k = p->to;
    bool whole_blocks = k->settings.serial || ir_find(p->from, 1, p->from->count, IR_KNOWS_BLOCKS);
    pass_parameters(p);
    ir_value inside = ir_int(k, WF_BOOL, 1);
    // Vectorized work items have tested axis 0 themselves.
    for (int axis = k->settings.items > 1; axis < 3 && !whole_blocks; axis++) {
        if (k->settings.block[axis] == 1)
            continue;
        ir_value id = ir_nullary(k, IR_GLOBAL_ID, axis);
        inside = IR_OP(k, IR_AND, inside, IR_OP(k, IR_LT, id, ir_nullary(k, IR_GLOBAL_SIZE, axis)));
    }
    bool guarded = !ir_is(k, inside, IR_CONSTANT);
    pass_remark(p, 0, guarded ? "threads beyond the size do nothing" : "no thread needs stopping");
    if (guarded)
        IR_OP(k, IR_IF, inside);
    pass_region(p, 0);
    if (guarded)
        ir_end_if(k);
}
