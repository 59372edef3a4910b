// Spells out the products of fragments that the target has no instruction for. The warp lays both
// factors out in shared memory, and each thread sums the rows that meet in its elements.
#include "ir/fragments.h"
#include "passes/pass.h"

enum {
    LANES = 4,
    ROW_VECTORS = IR_PRODUCT_PITCH / LANES,
    FACTOR_VECTORS = WF_FRAGMENT * ROW_VECTORS
};

typedef struct product {
    ir_kernel *k;
    const ir_fragment_layout *layout;
    int length;
    ir_value room, first; // vectors: the array, and where this warp's part starts
    // For AMD, LLVM would put all loads first and all sums of lanes last, and spill hundreds of
    // registers. So there the loop stays rolled, and has one sum for an element.
    bool frugal;
} product;

static bool is_native(const pass *p, const ir_instruction *in) {
    unsigned features = p->options->features;
    wf_type scalar = wf_type_scalar(ir_type(p->from, in->operands[0]));
    if (scalar == WF_F32)
        return features & HAS_MFMA || (features & HAS_MMA && in->flags & IR_FAST);
    return scalar != WF_F64 && features & (HAS_MMA | HAS_MFMA | HAS_WMMA);
}

static ir_value row_start(const product *m, int factor, ir_value row) {
    ir_value start = ir_op_int(m->k, IR_ADD, ir_op_int(m->k, IR_MUL, row, ROW_VECTORS),
                               (int64_t)factor * FACTOR_VECTORS);
    return IR_OP(m->k, IR_ADD, m->first, start);
}

static void lay_out(const product *m, int factor, ir_value fragment) {
    ir_kernel *k = m->k;
    wf_type scalar = wf_type_scalar(ir_type(k, m->room));
    ir_value scalars = IR_AS(k, IR_REINTERPRET, scalar, m->room);
    fragment = ir_cast(k, fragment, scalar);
    for (int lane = 0; lane < m->length; lane++) {
        ir_value row =
            ir_op_int(k, IR_MUL, row_start(m, factor, ir_fragment_row(k, m->layout, lane)), LANES);
        IR_FLAGGED(k, IR_STORE, IR_UNCHECKED, scalars,
                   IR_OP(k, IR_ADD, row, ir_fragment_column(k, m->layout, lane)),
                   ir_lane(k, fragment, lane));
    }
}

static ir_value add_product(ir_kernel *k, ir_value a, ir_value b, ir_value sum) {
    return wf_type_is_float(ir_type(k, sum)) ? IR_OP(k, IR_FMA, a, b, sum)
                                             : IR_OP(k, IR_ADD, IR_OP(k, IR_MUL, a, b), sum);
}

static ir_value add_row(const product *m, ir_value a, ir_value b, ir_value sum) {
    if (!m->frugal)
        return add_product(m->k, a, b, sum);
    for (int lane = 0; lane < LANES; lane++)
        sum = add_product(m->k, ir_lane(m->k, a, lane), ir_lane(m->k, b, lane), sum);
    return sum;
}

// Returns the loop, which has a sum for each element, or a vector of partial sums.
static ir_value sum_rows(const product *m) {
    ir_kernel *k = m->k;
    wf_type type = m->frugal ? wf_type_scalar(ir_type(k, m->room)) : ir_type(k, m->room);
    ir_value operands[3 + WF_FRAGMENT_LANES] = {ir_int(k, k->settings.index, 0),
                                                ir_int(k, k->settings.index, WF_FRAGMENT / LANES),
                                                ir_int(k, k->settings.index, 1)},
                          *sums = operands + 3;
    for (int lane = 0; lane < m->length; lane++)
        sums[lane] = ir_constant(k, type, 0);
    ir_value loop = ir_emit(k, (ir_instruction){.op = IR_FOR,
                                                .flags = m->frugal ? IR_UNROLL : 0,
                                                .number = m->frugal,
                                                .operands = operands,
                                                .count = 3 + m->length});
    for (int lane = 0; lane < m->length; lane++) {
        ir_value parts[] = {ir_fragment_row(k, m->layout, lane),
                            ir_fragment_column(k, m->layout, lane)};
        for (int factor = 0; factor < 2; factor++)
            parts[factor] = IR_FLAGGED(
                k, IR_LOAD, IR_UNCHECKED, m->room,
                IR_OP(k, IR_ADD, row_start(m, factor, parts[factor]), ir_loop_index(loop)));
        sums[lane] = add_row(m, parts[0], parts[1], ir_carried(k, loop, lane));
    }
    ir_yield(k, sums, m->length);
    return loop;
}

static ir_value add_lanes(ir_kernel *k, ir_value vector, int first, int count) {
    if (count == 1)
        return ir_lane(k, vector, first);
    ir_value low = add_lanes(k, vector, first, count / 2);
    return IR_OP(k, IR_ADD, low, add_lanes(k, vector, first + count / 2, count / 2));
}

static ir_value emit_product(pass *p, ir_value v) {
    ir_kernel *k = p->to;
    int warp = p->options->warp_size;
    wf_type scalar = wf_type_scalar(ir_type(p->from, v));
    ir_value *room = (ir_value *)p->state + scalar, totals[WF_FRAGMENT_LANES];
    if (!*room)
        *room = ir_emit(k, (ir_instruction){.op = IR_SHARED,
                                            .type = wf_vector(scalar, LANES),
                                            .text = "factors",
                                            .number = (uint64_t)(ir_block_threads(k) / warp) * 2 *
                                                      FACTOR_VECTORS});
    ir_value own_warp =
        ir_op_int(k, IR_SHR, ir_nullary(k, IR_THREAD_RANK, 0), __builtin_ctz((unsigned)warp));
    product m = {k,
                 fragment_layout(p->options),
                 WF_FRAGMENT * WF_FRAGMENT / warp,
                 *room,
                 ir_op_int(k, IR_MUL, own_warp, (int64_t)2 * FACTOR_VECTORS),
                 p->options->features & (HAS_MFMA | HAS_WMMA)};
    for (int factor = 0; factor < 2; factor++)
        lay_out(&m, factor, pass_operand(p, v, factor));
    ir_nullary(k, IR_WARP_BARRIER, 0);
    ir_value loop = sum_rows(&m);
    for (int lane = 0; lane < WF_FRAGMENT_LANES; lane++) {
        ir_value partial = ir_result(k, loop, lane % m.length);
        partial = m.frugal ? partial : add_lanes(k, partial, 0, LANES);
        totals[lane] =
            IR_OP(k, IR_ADD, ir_lane(k, pass_operand(p, v, 2), lane % m.length), partial);
    }
    ir_value result = ir_construct(k, totals, WF_FRAGMENT_LANES);
    ir_nullary(k, IR_WARP_BARRIER, 0);
    return result;
}

static void spell_out(pass *p, ir_value v) {
    const ir_instruction *in = ir_at(p->from, v);
    if (in->op == IR_MULTIPLY_FRAGMENTS && !is_native(p, in)) {
        pass_remark(p, v, "a product of %s goes through shared memory",
                    wf_type_name(ir_type(p->from, in->operands[0])));
        p->map[v] = emit_product(p, v);
    } else if ((in->op != IR_COMMIT_COPIES && in->op != IR_WAIT_COPIES) ||
               p->options->features & HAS_ASYNC_COPY) {
        pass_copy(p, v);
    }
}

void pass_products(pass *p) {
    ir_value rooms[WF_STRUCT] = {0};
    pass_kernel(p, spell_out, rooms);
}
