// For a target without threads: cuts the kernel at barriers and warp ops, and makes each run of
// statements between two cuts a loop over the block's threads. Control that holds a cut runs once
// for the whole block; where threads may disagree on it, a mask says which of them take part.
#include "passes/runs.h"

// Stores values into the slots of a row of parameters or results, all read before any is written.
static void assign(threads *t, ir_value first, const ir_value *sources, int count) {
    if (count)
        begin_run(t);
    for (int i = 0; i < count; i++)
        fetch_value(t, sources[i]);
    for (int i = 0; i < count; i++)
        store_slot(t, slots_of(t, first + (ir_value)i), t->thread, pass_value(t->p, sources[i]));
}

static ir_value publish(threads *t, ir_value v) {
    ir_value offered = new_slots(t, "offered", ir_type(t->p->from, v), 1);
    begin_run(t);
    store_slot(t, offered, t->thread, fetch_value(t, v));
    end_run(t);
    return offered;
}

static void cut_at_shuffle(threads *t, ir_value v) {
    ir_kernel *k = t->p->to;
    int warp = t->p->options->warp_size;
    ir_value offered = publish(t, ir_operand(t->p->from, v, 0));
    begin_run(t);
    ir_value lane = ir_cast(k, fetch_value(t, ir_operand(t->p->from, v, 1)), k->settings.index);
    lane = ir_op_int(k, IR_AND, lane, warp - 1);
    ir_value source = IR_OP(k, IR_OR, ir_op_int(k, IR_AND, t->thread, -warp), lane);
    t->p->map[v] = load_slot(t, offered, ir_op_int(k, IR_MIN, source, ir_block_threads(k) - 1));
    keep_value(t, v);
}

static void cut_at_ballot(threads *t, ir_value v) {
    ir_kernel *k = t->p->to;
    int warp = t->p->options->warp_size;
    ir_value votes = publish(t, ir_operand(t->p->from, v, 0)),
             ballots = new_slots(t, "ballots", WF_U64, 1);
    ir_value first =
        ir_count_up(k, index_of(t, 0), index_of(t, (ir_block_threads(k) - 1) / warp + 1));
    store_slot(t, ballots, first, ir_int(k, WF_U64, 0));
    ir_yield(k, NULL, 0);
    begin_run(t);
    ir_value own = ir_op_int(k, IR_DIV, t->thread, warp),
             vote = ir_cast(k, load_slot(t, votes, t->thread), WF_U64);
    ir_value bit =
        IR_OP(k, IR_SHL, vote, ir_cast(k, ir_op_int(k, IR_AND, t->thread, warp - 1), WF_U64));
    store_slot(t, ballots, own, IR_OP(k, IR_OR, load_slot(t, ballots, own), bit));
    end_run(t);
    begin_run(t);
    t->p->map[v] = load_slot(t, ballots, ir_op_int(k, IR_DIV, t->thread, warp));
    keep_value(t, v);
}

static void cut_region(threads *t, ir_value region);

// Cuts a region whose yield fills the slots from `first` on, and closes it.
static void cut_and_yield(threads *t, ir_value region, ir_value first) {
    const ir_instruction *yield = ir_at(t->p->from, ir_region_end(t->p->from, region));
    cut_region(t, region);
    assign(t, first, yield->operands, yield->count);
    end_run(t);
    ir_yield(t->p->to, NULL, 0);
}

// A mask that starts as the current one.
static ir_value new_mask(threads *t) {
    ir_value mask = new_slots(t, "mask", WF_BOOL, 1), thread = loop_over_threads(t);
    store_slot(t, mask, thread,
               t->mask ? load_slot(t, t->mask, thread) : ir_int(t->p->to, WF_BOOL, 1));
    ir_yield(t->p->to, NULL, 0);
    return mask;
}

static ir_value new_tally(const threads *t) {
    return IR_OP(t->p->to, IR_VAR, ir_int(t->p->to, WF_BOOL, 0));
}

// Ends the run by taking the threads that do not stay out of the mask. Returns whether any stay.
static ir_value narrow_mask(threads *t, ir_value tally, ir_value stays) {
    ir_kernel *k = t->p->to;
    store_slot(t, t->mask, t->thread, stays);
    IR_OP(k, IR_SET, tally, IR_OP(k, IR_OR, IR_OP(k, IR_GET, tally), stays));
    end_run(t);
    return IR_OP(k, IR_GET, tally);
}

static void cut_if(threads *t, ir_value v) {
    const ir_kernel *from = t->p->from;
    ir_kernel *k = t->p->to;
    ir_value outer = t->mask;
    bool uniform = is_uniform_control(t, v);
    if (uniform)
        IR_OP(k, IR_IF, fetch_value(t, ir_operand(from, v, 0)));
    for (ir_value arm = v; ir_at(from, arm)->close; arm = ir_at(from, arm)->close) {
        if (!uniform && ir_at(from, arm)->close == arm + 1 && !ir_result_count(from, v))
            continue; // an empty arm needs no mask
        if (!uniform) {
            ir_value tally = new_tally(t);
            t->mask = new_mask(t);
            begin_run(t);
            ir_value condition = fetch_value(t, ir_operand(from, v, 0));
            IR_OP(k, IR_IF,
                  narrow_mask(t, tally, arm == v ? condition : IR_OP(k, IR_NOT, condition)));
        }
        cut_and_yield(t, arm, ir_result(from, v, 0));
        if (!uniform)
            ir_yield(k, NULL, 0);
        t->mask = outer;
    }
}

static void cut_uniform_for(threads *t, ir_value v) {
    ir_instruction loop = *ir_at(t->p->from, v);
    loop.count = 3;
    for (int i = 0; i < loop.count; i++)
        fetch_value(t, loop.operands[i]);
    t->p->map[ir_loop_index(v)] = ir_loop_index(pass_emit(t->p, loop, NULL, 0));
    cut_and_yield(t, v, ir_carried(t->p->from, v, 0));
}

static void cut_varying_for(threads *t, ir_value v, ir_value tally) {
    const ir_kernel *from = t->p->from;
    ir_kernel *k = t->p->to;
    ir_value index = ir_loop_index(v), step = ir_operand(from, v, 2);
    begin_run(t);
    ir_value moves = ir_op_int(k, IR_GT, fetch_value(t, step), 0), now = fetch_value(t, index);
    ir_value below = IR_OP(k, IR_LT, now, fetch_value(t, ir_operand(from, v, 1)));
    IR_OP(k, IR_YIELD, narrow_mask(t, tally, IR_OP(k, IR_AND, below, moves)));
    cut_region(t, v);
    assign(t, ir_carried(from, v, 0), ir_result_sources(from, v), ir_carried_count(from, v));
    begin_run(t);
    now = fetch_value(t, index);
    store_slot(t, slots_of(t, index), t->thread,
               IR_OP(k, IR_ADD_SATURATING, now, fetch_value(t, step)));
    end_run(t);
    ir_yield(k, NULL, 0);
}

static void cut_while(threads *t, ir_value v, ir_value tally) {
    const ir_kernel *from = t->p->from;
    cut_region(t, v);
    assign(t, ir_result(from, v, 0), ir_result_sources(from, v), ir_result_count(from, v));
    begin_run(t);
    ir_value condition = fetch_value(t, ir_operand(from, ir_second(from, v), 0));
    IR_OP(t->p->to, IR_YIELD, narrow_mask(t, tally, condition));
    cut_and_yield(t, ir_second(from, v), ir_carried(from, v, 0));
}

static void cut_loop(threads *t, ir_value v) {
    const ir_kernel *from = t->p->from;
    bool is_for = ir_is(from, v, IR_FOR), uniform = is_uniform_control(t, v);
    assign(t, ir_carried(from, v, 0), ir_firsts(from, v), ir_carried_count(from, v));
    assign(t, ir_loop_index(v), ir_at(from, v)->operands, is_for && !uniform);
    end_run(t);
    for (int i = 0; is_for && i < ir_carried_count(from, v); i++)
        t->facts[ir_result(from, v, i)].slots = slots_of(t, ir_carried(from, v, i));
    if (uniform) {
        cut_uniform_for(t, v);
        return;
    }
    ir_value outer = t->mask;
    t->mask = new_mask(t);
    ir_nullary(t->p->to, IR_WHILE, 0);
    (is_for ? cut_varying_for : cut_while)(t, v, new_tally(t));
    t->mask = outer;
}

static void cut_region(threads *t, ir_value region) {
    const ir_kernel *k = t->p->from;
    IR_EACH(v, k, region) {
        pass_arrive(t->p, v);
        if (t->facts[v].cost || t->p->to->error)
            continue;
        if (!t->facts[v].holds_cut) {
            add_to_run(t, v);
        } else if (ir_is(k, v, IR_SHUFFLE)) {
            cut_at_shuffle(t, v);
        } else if (ir_is(k, v, IR_BALLOT)) {
            cut_at_ballot(t, v);
        } else {
            end_run(t);
            if (ir_has(k, v, IR_CONTROL))
                (ir_is(k, v, IR_IF) ? cut_if : cut_loop)(t, v);
        }
    }
}

void pass_threads(pass *p) {
    threads t = {.p = p, .facts = PASS_TABLE(p, value_facts), .run = 1};
    if (p->options->features & HAS_THREADS || p->from->settings.serial || !t.facts) {
        pass_remark(p, 0, "the kernel needs no loops over threads");
        pass_kernel(p, pass_copy, NULL);
        return;
    }
    pass_remark(p, 0, "cuts between loops over threads: %u", find_cuts(&t));
    p->to->settings.serial = true;
    pass_parameters(p);
    p->visit = copy_for_thread;
    p->state = &t;
    cut_region(&t, 0);
    end_run(&t);
}
