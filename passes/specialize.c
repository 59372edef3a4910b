// Writes what the target and the launch have settled into the kernel: the width of an index, the
// sizes of warp and block, where fragments have their elements, which buffers are aligned and
// disjoint, and which accesses are in range.
#include "passes/pass.h"
#include "passes/proof.h"

static unsigned buffer_facts(const pass *p) {
    const wf_variant *variant = &p->options->variant;
    bool misaligned = variant->misaligned >> p->to->parameter_count % 64 & 1;
    return (misaligned ? 0U : IR_ALIGNED) | (variant->aliased ? 0U : IR_DISJOINT);
}

// Lets LLVM turn index arithmetic into address offsets. A checked kernel needs proof, because
// an overflow could then defeat the check.
static bool never_wraps(const pass *p, ir_value v) {
    const ir_kernel *k = p->from;
    return (k->settings.unchecked || ((const bool *)p->state)[v]) &&
           ir_ops[ir_at(k, v)->op].attributes & IR_NO_WRAP &&
           ir_type(k, ir_operand(k, v, 0)) == WF_INDEX;
}

static ir_value fragment_places(const pass *p, ir_op op) {
    ir_value lanes[WF_FRAGMENT_LANES];
    for (int lane = 0; lane < WF_FRAGMENT_LANES; lane++)
        lanes[lane] = (op == IR_FRAGMENT_ROWS ? ir_fragment_row : ir_fragment_column)(
            p->to, fragment_layout(p->options), lane);
    return ir_construct(p->to, lanes, WF_FRAGMENT_LANES);
}

static ir_value specialize_matrix_op(pass *p, ir_value v) {
    ir_kernel *k = p->to;
    const ir_instruction *in = ir_at(p->from, v);
    const char *name = ir_ops[in->op].name;
    unsigned features = p->options->features;
    unsigned needed = in->op == IR_LOAD_FRAGMENT          ? HAS_FRAGMENT_LOAD
                      : ir_has(p->from, v, IR_WARPGROUPS) ? HAS_WARPGROUPS
                                                          : 0;
    IR_REQUIRE((features & needed) == needed, "this target lacks %s, which needs %s", name,
               needed == HAS_WARPGROUPS ? "sm_90" : "sm_75 or later");
    IR_REQUIRE(k->settings.unchecked || !ir_has(p->from, v, IR_UNGUARDED),
               "%s has no bounds check, so its kernel must be unchecked", name);
    IR_REQUIRE(!ir_has(p->from, v, IR_PER_THREAD) ||
                   ir_block_threads(k) % p->options->warp_size == 0,
               "fragments need whole warps, but this block has %d threads and a warp %d",
               ir_block_threads(k), p->options->warp_size);
    switch (in->op) {
    case IR_FRAGMENT_ROWS:
    case IR_FRAGMENT_COLUMNS: return fragment_places(p, in->op);
    case IR_FRAGMENT_STRIDE:
        return ir_int(k, k->settings.index, fragment_layout(p->options)->part_stride);
    case IR_FRAGMENT_RUN: return ir_int(k, k->settings.index, fragment_layout(p->options)->run);
    case IR_CAN_LOAD_FRAGMENTS:
        return ir_int(k, k->settings.index, features & HAS_FRAGMENT_LOAD && k->settings.unchecked);
    default: return pass_emit(p, *in, NULL, 0);
    }
}

static void specialize(pass *p, ir_value v) {
    ir_instruction in = *ir_at(p->from, v);
    const ir_settings *settings = &p->to->settings;
    if (in.op == IR_WARP_SIZE) {
        p->map[v] = ir_int(p->to, settings->index, p->options->warp_size);
    } else if (in.op == IR_BLOCK_SIZE) {
        p->map[v] = ir_int(p->to, settings->index, settings->block[in.number]);
    } else if (in.op == IR_THREAD_ID && settings->block[in.number] == 1) {
        p->map[v] = ir_int(p->to, settings->index, 0);
    } else if (ir_has(p->from, v, IR_MATRIX)) {
        p->map[v] = specialize_matrix_op(p, v);
    } else if (in.op == IR_BUFFER) {
        in.flags = (in.flags & (IR_READ | IR_WRITE)) | buffer_facts(p);
        p->map[v] = pass_emit(p, in, NULL, 0);
    } else if (in.op != IR_FOR && (never_wraps(p, v) || ((const bool *)p->state)[v])) {
        in.flags |= never_wraps(p, v) ? IR_NO_WRAP : IR_UNCHECKED;
        p->map[v] = pass_emit(p, in, NULL, 0);
    } else {
        pass_copy(p, v);
        if (never_wraps(p, v) && p->map[v])
            p->to->instructions[p->map[v]].flags |= IR_NO_WRAP;
    }
}

void pass_specialize(pass *p) {
    if (p->to->settings.index == WF_INDEX)
        p->to->settings.index = p->options->variant.wide ? WF_I64 : WF_I32;
    pass_remark(p, 0, "an index is %s, and a warp has %d lanes",
                wf_type_name(p->to->settings.index), p->options->warp_size);
    bool *covered = PASS_TABLE(p, bool);
    if (covered && p->options->variant.in_range)
        plan_proof(p->from, p->to, covered);
    pass_kernel(p, specialize, covered);
}
