// Planning a proof: walks the kernel, and lists the steps that bound each index under the
// conditions that enclose its access.
#include "passes/proof.h"

#include <string.h>

// Past these the walk stops, and the later accesses keep their guards.
enum { DEEPEST = 32, MOST_FACTS = 64, MOST_WORK = 8000 };

typedef struct fact {
    ir_value value;
    proof_step narrowing; // but for its first operand
} fact;

typedef struct planner {
    const ir_kernel *k;
    proof proof;
    int work;
    bool *feeds_index;
    struct {
        uint32_t era; // of the facts that the step was made under
        uint16_t step;
    } *known;
    uint32_t era;
    int fact_count;
    fact facts[MOST_FACTS];
    int claim_count;
    struct {
        ir_value about;
        uint16_t step;
    } claims[MOST_PROOF_STEPS];
} planner;

static bool is_full(const planner *p) {
    return p->proof.count == MOST_PROOF_STEPS || p->work > MOST_WORK;
}

static bool are_equal(const proof_step *a, const proof_step *b) {
    return a->kind == b->kind && a->op == b->op && a->a == b->a && a->b == b->b && a->c == b->c &&
           a->is_index == b->is_index && within(a->limits, b->limits) &&
           within(b->limits, a->limits) && memcmp(&a->slot, &b->slot, sizeof a->slot) == 0;
}

// Step 0 is any number, which is also what a full proof gives.
static uint16_t add_step(planner *p, proof_step step) {
    p->work++;
    for (int i = p->proof.count - 1; i >= 0; i--)
        if (are_equal(&p->proof.steps[i], &step))
            return (uint16_t)i;
    if (is_full(p))
        return 0;
    p->proof.steps[p->proof.count] = step;
    return (uint16_t)p->proof.count++;
}

static proof_step typed(proof_step_kind kind, wf_type type) {
    return (proof_step){.kind = (uint16_t)kind,
                        .limits = whole_type(type),
                        .is_index = wf_type_scalar(type) == WF_INDEX};
}

static uint16_t fixed(planner *p, wide low, wide high) {
    return add_step(p, (proof_step){.kind = STEP_FIXED, .limits = {low, high}});
}

static uint16_t apply(planner *p, ir_op op, wf_type type, uint16_t a, uint16_t b) {
    proof_step step = typed(STEP_OP, type);
    step.op = (uint16_t)op;
    step.a = a;
    step.b = b;
    return add_step(p, step);
}

static uint16_t length_of(planner *p, ir_value memory) {
    const ir_kernel *k = p->k;
    ir_value root = ir_root(k, memory);
    if (!ir_has(k, root, IR_IS_PARAMETER))
        return fixed(p, ir_fixed_length(k, memory), ir_fixed_length(k, memory));
    ir_slot slot = ir_slot_of(k, root);
    slot.kind = IR_SLOT_NUMBER;
    uint16_t length = add_step(p, (proof_step){.kind = STEP_SLOT, .slot = slot});
    size_t root_size = wf_type_size(ir_type(k, root)), size = wf_type_size(ir_type(k, memory));
    if (size == root_size)
        return length;
    length = apply(p, IR_MUL, WF_U64, length, fixed(p, root_size, root_size));
    return apply(p, IR_DIV, WF_U64, length, fixed(p, size, size));
}

static uint16_t block_id(planner *p, uint8_t axis) {
    uint16_t count = add_step(p, (proof_step){.kind = STEP_BLOCK_COUNT, .slot.axis = axis});
    return add_step(
        p, (proof_step){.kind = STEP_BELOW, .a = fixed(p, 0, INT64_MAX), .b = count, .c = 1});
}

static uint16_t step_for(planner *p, ir_value v, int depth);

static uint16_t derive(planner *p, ir_value v, int depth) {
    const ir_kernel *k = p->k;
    const ir_instruction *in = ir_at(k, v);
    uint8_t axis = (uint8_t)(in->number % 3);
    int block = k->settings.block[axis], first = first_ranged_operand(k, v);
    switch (in->op) {
    case IR_CONSTANT:
        return add_step(p,
                        (proof_step){.kind = STEP_FIXED, .limits = exactly(in->type, in->number)});
    case IR_THREAD_ID: return fixed(p, 0, block - 1);
    case IR_THREAD_RANK: return fixed(p, 0, ir_block_threads(k) - 1);
    case IR_BLOCK_SIZE: return fixed(p, block, block);
    case IR_BLOCK_ID: return block_id(p, axis);
    case IR_BLOCK_COUNT:
        return add_step(p, (proof_step){.kind = STEP_BLOCK_COUNT, .slot.axis = axis});
    case IR_GLOBAL_ID: return add_step(p, (proof_step){.kind = STEP_GLOBAL_ID, .slot.axis = axis});
    case IR_WARP_SIZE: return add_step(p, (proof_step){.kind = STEP_WARP_SIZE});
    case IR_LEN: return length_of(p, in->operands[0]);
    default: break;
    }
    if (!ir_is(k, v, IR_CAST) && ir_is_known_at_launch(k, v))
        return add_step(p, (proof_step){.kind = STEP_SLOT, .slot = ir_slot_of(k, v)});
    bool counts = in->op == IR_PARAMETER && ir_is(k, v - 1, IR_FOR);
    if (depth == DEEPEST || (first < 0 && !counts))
        return add_step(p, typed(STEP_FIXED, in->type));
    const ir_instruction *user = counts ? ir_at(k, v - 1) : in;
    first = counts ? 0 : first;
    uint16_t a = step_for(p, user->operands[first], depth + 1);
    uint16_t b = user->count > first + 1 ? step_for(p, user->operands[first + 1], depth + 1) : a;
    if (counts)
        return add_step(p, (proof_step){.kind = STEP_LOOP,
                                        .a = a,
                                        .b = b,
                                        .c = step_for(p, user->operands[2], depth + 1)});
    return apply(p, in->op, in->type, a, b);
}

// A value is derived afresh under each set of facts, since they may narrow its operands.
static uint16_t step_for(planner *p, ir_value v, int depth) {
    if (p->known[v].era == p->era || is_full(p))
        return is_full(p) ? 0 : p->known[v].step;
    uint16_t step = derive(p, v, depth);
    for (int i = 0; i < p->fact_count; i++) {
        proof_step narrowing = p->facts[i].narrowing;
        narrowing.a = step;
        step = p->facts[i].value == v ? add_step(p, narrowing) : step;
    }
    p->known[v].era = p->era;
    return p->known[v].step = step;
}

static void learn_order(void *context, ir_value a, ir_value b, bool strict) {
    planner *p = context;
    uint16_t low = step_for(p, a, 0), high = step_for(p, b, 0);
    if (p->feeds_index[a] && p->fact_count < MOST_FACTS)
        p->facts[p->fact_count++] = (fact){a, {.kind = STEP_BELOW, .b = high, .c = strict}};
    if (p->feeds_index[b] && !ir_has(p->k, b, IR_GLOBAL | IR_AT_LAUNCH) &&
        p->fact_count < MOST_FACTS)
        p->facts[p->fact_count++] = (fact){b, {.kind = STEP_ABOVE, .b = low, .c = strict}};
    p->era++;
}

static void claim(planner *p, ir_value about, proof_step step) {
    uint16_t position = add_step(p, step);
    if (position && !is_full(p) && p->claim_count < MOST_PROOF_STEPS) {
        p->claims[p->claim_count].about = about;
        p->claims[p->claim_count++].step = position;
    }
}

static void make_claims(planner *p, ir_value v) {
    const ir_kernel *k = p->k;
    const ir_instruction *in = ir_at(k, v);
    if (ir_is_checked(k, v)) {
        uint16_t index = step_for(p, in->operands[1], 0);
        claim(p, v,
              (proof_step){.kind = STEP_IN_RANGE, .a = index, .b = length_of(p, in->operands[0])});
    }
    ir_value result = in->op == IR_FOR ? ir_loop_index(v) : v;
    if (!(ir_ops[in->op].attributes & IR_NO_WRAP) || ir_type(k, result) != WF_INDEX ||
        !p->feeds_index[result])
        return;
    proof_step unwrapped = typed(STEP_UNWRAPPED, WF_INDEX);
    unwrapped.a = step_for(p, result, 0);
    if (in->op == IR_FOR)
        unwrapped.a = apply(p, IR_ADD, WF_INDEX, unwrapped.a, step_for(p, in->operands[2], 0));
    claim(p, v, unwrapped);
}

static bool always_exits(const ir_kernel *k, ir_value region) {
    IR_EACH(v, k, region)
        if (ir_has(k, v, IR_EXITS))
            return true;
    return false;
}

// Walks a region in which the condition, unless it is 0, has the given truth.
static void walk(planner *p, ir_value region, ir_value condition, bool holds) {
    const ir_kernel *k = p->k;
    int fact_count = p->fact_count;
    list_orders(k, condition, holds, learn_order, p);
    IR_EACH(v, k, region) {
        if (is_full(p))
            break;
        make_claims(p, v);
        if (!ir_has(k, v, IR_CONTROL))
            continue;
        ir_value test = ir_is(k, v, IR_IF) ? ir_operand(k, v, 0) : 0, second = ir_second(k, v);
        walk(p, v, test, true);
        if (!ir_is(k, v, IR_FOR))
            walk(p, second, test ? test : ir_operand(k, second, 0), !test);
        if (test && always_exits(k, v))
            list_orders(k, test, false, learn_order, p);
    }
    p->era += p->fact_count != fact_count;
    p->fact_count = fact_count;
}

static void find_index_arithmetic(planner *p) {
    const ir_kernel *k = p->k;
    for (ir_value v = k->count - 1; v > 0; v--) {
        if (ir_is_checked(k, v))
            p->feeds_index[ir_operand(k, v, 1)] = true;
        bool feeds = ir_is(k, v, IR_FOR) ? p->feeds_index[ir_loop_index(v)]
                                         : p->feeds_index[v] && ir_has(k, v, IR_PURE);
        for (int i = 0; feeds && i < ir_at(k, v)->count; i++)
            p->feeds_index[ir_operand(k, v, i)] = true;
    }
}

// Claims that fail even for one block, small scalars and vast buffers would only spoil the rest.
static void try_claims(const planner *p, bool *needed) {
    enum { SMALL = 64 };
    ir_launch kind = {.size = {p->proof.block[0], p->proof.block[1], p->proof.block[2]}};
    for (int i = 0; i < p->k->parameter_count; i++) {
        ir_argument *argument = &kind.arguments[i];
        argument->number = ir_is(p->k, p->k->parameters[i], IR_SCALAR) ? SMALL : IR_MAX_NARROW / 2;
        for (int axis = 0; axis < WF_MAX_RANK; axis++)
            argument->shape[axis] = argument->strides[axis] = SMALL;
    }
    range ranges[MOST_PROOF_STEPS];
    for (int i = 0; i < p->claim_count; i++)
        needed[p->claims[i].step] = true;
    for (int failed = -1;
         (failed = run_proof(&p->proof, failed + 1, ranges, &kind, false, 32)) < p->proof.count;)
        needed[failed] = false;
}

// Drops the steps that no claim needs.
static void compact(proof *whole, bool *needed) {
    uint16_t moved_to[MOST_PROOF_STEPS] = {0};
    for (int i = whole->count - 1; i > 0; i--) {
        const proof_step *s = &whole->steps[i];
        if (needed[i])
            needed[s->a] = needed[s->b] = needed[s->kind == STEP_LOOP ? s->c : 0] = true;
    }
    uint16_t kept = 0;
    for (int i = 0; i < whole->count; i++) {
        proof_step s = whole->steps[i];
        s.a = moved_to[s.a];
        s.b = moved_to[s.b];
        s.c = s.kind == STEP_LOOP ? moved_to[s.c] : s.c;
        if (needed[i])
            whole->steps[moved_to[i] = kept++] = s;
    }
    whole->count = kept;
}

static proof plan(planner *p, ir_kernel *arena, bool *covered) {
    bool needed[MOST_PROOF_STEPS] = {0}, gains = false;
    fixed(p, INT64_MIN, UINT64_MAX);
    find_index_arithmetic(p);
    walk(p, 0, 0, true);
    try_claims(p, needed);
    for (int i = 0; i < p->claim_count; i++) {
        bool passed = needed[p->claims[i].step];
        gains |= passed && ir_is_checked(p->k, p->claims[i].about);
        if (covered)
            covered[p->claims[i].about] = passed;
    }
    compact(&p->proof, needed);
    proof made = p->proof;
    size_t bytes = (size_t)made.count * sizeof *made.steps;
    made.steps = gains ? ir_allocate(arena, bytes) : NULL;
    return made.steps ? (memcpy(made.steps, p->proof.steps, bytes), made) : (proof){0};
}

proof plan_proof(const ir_kernel *k, ir_kernel *arena, bool *covered) {
    // A kernel that has been through passes no longer means the same by its ids.
    ir_kernel *scratch = k->settings.unchecked || k->settings.index != WF_INDEX ||
                                 k->settings.items > 1 || k->settings.serial
                             ? NULL
                             : ir_kernel_new("");
    if (!scratch)
        return (proof){0};
    const int *block = k->settings.block;
    planner p = {.k = k, .proof = {.block = {block[0], block[1], block[2]}}, .era = 1};
    p.proof.steps = ir_allocate(scratch, MOST_PROOF_STEPS * sizeof *p.proof.steps);
    p.feeds_index = ir_allocate(scratch, k->count * sizeof *p.feeds_index);
    p.known = ir_allocate(scratch, k->count * sizeof *p.known);
    proof made = scratch->error ? (proof){0} : plan(&p, arena, covered);
    ir_kernel_free(scratch);
    return made;
}
