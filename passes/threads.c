// For a target without threads: cuts the kernel at barriers and warp ops, and makes each run of
// statements between two cuts a loop over the block's threads.
//
// A value that outlives its run is computed again if that is cheap, and otherwise kept in an array
// with a slot for each thread. Control that holds a cut runs once for the whole block; where
// threads may disagree on it, a mask says which of them take part.
#include "passes/pass.h"

enum { MOST_RECOMPUTED = 48 };

typedef struct value_facts {
    uint32_t cuts_before;
    ir_value last_use;
    int cost; // of computing it from ids and parameters; 0 if that is not cheap
    bool per_thread, holds_cut;
    ir_value slots;
    uint32_t mapped_in; // the run for which its entry in the map is good
} value_facts;

typedef struct threads {
    pass *p;
    value_facts *facts;
    ir_value thread; // the index of the open run's loop, or 0
    ir_value mask;   // 0 when all take part
    uint32_t run;
} threads;

static bool is_uniform(const threads *t, ir_value v) {
    return t->facts[v].cost && !t->facts[v].per_thread;
}

// Whether all threads are known to go the same way through an if or a for.
static bool is_uniform_control(const threads *t, ir_value v) {
    const ir_kernel *k = t->p->from;
    bool uniform = !ir_is(k, v, IR_WHILE);
    for (int i = 0; i < ir_at(k, v)->count - ir_carried_count(k, v); i++)
        uniform &= is_uniform(t, ir_operand(k, v, i));
    return uniform;
}

static int cost_of(const threads *t, ir_value v) {
    const ir_kernel *k = t->p->from;
    if (ir_is(k, v, IR_PARAMETER)) {
        ir_value loop = ir_owner(k, v);
        return v == ir_loop_index(loop) && t->facts[loop].holds_cut && is_uniform_control(t, loop);
    }
    int cost = ir_has(k, v, IR_APPROXIMATE) ? MOST_RECOMPUTED / 2 : 1;
    for (int i = 0; i < ir_at(k, v)->count; i++) {
        const value_facts *operand = &t->facts[ir_operand(k, v, i)];
        cost += operand->cost ? operand->cost : MOST_RECOMPUTED;
        t->facts[v].per_thread |= operand->per_thread;
    }
    t->facts[v].per_thread |= ir_has(k, v, IR_PER_THREAD);
    return ir_has(k, v, IR_PURE | IR_GLOBAL) && cost <= MOST_RECOMPUTED ? cost : 0;
}

static uint32_t analyze(const threads *t) {
    const ir_kernel *k = t->p->from;
    for (ir_value cut = 0; (cut = ir_find(k, cut + 1, k->count, IR_CONVERGENT));)
        for (ir_value v = cut; v && !t->facts[v].holds_cut;
             v = ir_control_of(k, ir_at(k, v)->region))
            t->facts[v].holds_cut = true;
    for (ir_value v = 1; v < k->count; v++) {
        const ir_instruction *in = ir_at(k, v);
        bool cuts = t->facts[in->op == IR_YIELD ? ir_control_of(k, in->region) : v].holds_cut;
        t->facts[v + 1].cuts_before = t->facts[v].cuts_before + cuts;
        t->facts[v].cost = cost_of(t, v);
        // Control reads its operands after the cut, as a shuffle does its lane.
        for (int i = 0; i < in->count; i++)
            t->facts[in->operands[i]].last_use =
                v + (cuts && (ir_has(k, v, IR_CONTROL) || (in->op == IR_SHUFFLE && i == 1)));
    }
    return t->facts[k->count].cuts_before;
}

static bool outlives_run(const threads *t, ir_value v) {
    return t->facts[t->facts[v].last_use].cuts_before > t->facts[v + 1].cuts_before;
}

static ir_value index_of(const threads *t, int64_t number) {
    return ir_int(t->p->to, t->p->to->settings.index, number);
}

static ir_value new_slots(const threads *t, const char *name, wf_type type, uint64_t each) {
    uint64_t length = each * (uint64_t)ir_block_threads(t->p->to);
    return ir_emit(t->p->to,
                   (ir_instruction){.op = IR_SHARED, .type = type, .text = name, .number = length});
}

static ir_value slots_of(const threads *t, ir_value v) {
    const ir_instruction *in = ir_at(t->p->from, v);
    if (!t->facts[v].slots)
        t->facts[v].slots = new_slots(t, "kept", in->type, in->op == IR_PRIVATE ? in->number : 1);
    return t->facts[v].slots;
}

static ir_value load(const threads *t, ir_value slots, ir_value index) {
    return IR_FLAGGED(t->p->to, IR_LOAD, IR_UNCHECKED, slots, index);
}

static void store(const threads *t, ir_value slots, ir_value index, ir_value value) {
    IR_FLAGGED(t->p->to, IR_STORE, IR_UNCHECKED, slots, index, value);
}

static ir_value loop_over_threads(const threads *t) {
    return ir_count_up(t->p->to, index_of(t, 0), index_of(t, ir_block_threads(t->p->to)));
}

static void begin_run(threads *t) {
    if (t->thread)
        return;
    t->run++;
    t->thread = loop_over_threads(t);
    if (t->mask)
        IR_OP(t->p->to, IR_IF, load(t, t->mask, t->thread));
}

static void end_run(threads *t) {
    t->run++;
    if (t->thread && t->mask)
        ir_end_if(t->p->to);
    if (t->thread)
        ir_yield(t->p->to, NULL, 0);
    t->thread = 0;
}

static ir_value thread_id(const threads *t, uint64_t axis) {
    ir_kernel *k = t->p->to;
    const int *block = k->settings.block;
    int inner = (axis > 0 ? block[0] : 1) * (axis > 1 ? block[1] : 1);
    ir_value id = ir_op_int(k, IR_DIV, t->thread, inner);
    return inner * block[axis] == ir_block_threads(k) ? id : ir_op_int(k, IR_REM, id, block[axis]);
}

static ir_value private_index(const threads *t, ir_value array, ir_value index) {
    ir_kernel *k = t->p->to;
    ir_value first = ir_op_int(k, IR_MUL, t->thread, (int64_t)ir_at(t->p->from, array)->number);
    return IR_OP(k, IR_ADD, first, ir_cast(k, index, k->settings.index));
}

static void copy_private(threads *t, ir_value v) {
    pass *p = t->p;
    ir_instruction in = *ir_at(p->from, v);
    if (in.op == IR_PRIVATE) {
        ir_value index = ir_count_up(p->to, index_of(t, 0), index_of(t, (int64_t)in.number));
        store(t, slots_of(t, v), private_index(t, v, index), ir_constant(p->to, in.type, 0));
        ir_yield(p->to, NULL, 0);
        return;
    }
    ir_value array = in.operands[0], index = private_index(t, array, pass_operand(p, v, 1));
    if (in.op == IR_LOAD)
        p->map[v] = load(t, slots_of(t, array), index);
    else
        store(t, slots_of(t, array), index, pass_operand(p, v, 2));
}

// Copies a statement that holds no cut, for the open run's thread.
static void copy_for_thread(pass *p, ir_value v) {
    threads *t = p->state;
    const ir_instruction *in = ir_at(p->from, v);
    ir_value cell = in->op == IR_VAR || in->op == IR_PRIVATE ? v : ir_operand(p->from, v, 0);
    bool in_slots = outlives_run(t, cell);
    if (in_slots && ir_is(p->from, cell, IR_PRIVATE)) {
        copy_private(t, v);
    } else if (in_slots && in->op == IR_GET) {
        p->map[v] = load(t, slots_of(t, cell), t->thread);
    } else if (in_slots && ir_is(p->from, cell, IR_VAR)) {
        store(t, slots_of(t, cell), t->thread, pass_operand(p, v, in->count - 1));
    } else if (in->op == IR_THREAD_RANK || in->op == IR_THREAD_ID) {
        p->map[v] = in->op == IR_THREAD_RANK ? t->thread : thread_id(t, in->number);
    } else if (in->op == IR_GLOBAL_ID) {
        ir_value block = ir_nullary(p->to, IR_BLOCK_ID, (int)in->number);
        ir_value first = ir_op_int(p->to, IR_MUL, block, p->to->settings.block[in->number]);
        p->map[v] = IR_FLAGGED(p->to, IR_ADD, IR_NO_WRAP, first, thread_id(t, in->number));
    } else {
        pass_copy(p, v);
    }
}

// Brings a value from an earlier run into this one. Between runs, only uniform ones can come.
static ir_value fetch(threads *t, ir_value v) {
    const ir_instruction *in = ir_at(t->p->from, v);
    value_facts *own = &t->facts[v];
    bool stays = ir_has(t->p->from, v, IR_GLOBAL) || in->op == IR_VAR || in->op == IR_PRIVATE ||
                 (in->op == IR_PARAMETER && own->cost);
    if (stays || own->mapped_in == t->run)
        return pass_value(t->p, v);
    own->mapped_in = t->run;
    if (!own->cost)
        return t->p->map[v] = load(t, slots_of(t, v), t->thread);
    for (int i = 0; i < in->count; i++)
        fetch(t, in->operands[i]);
    copy_for_thread(t->p, v);
    return t->p->map[v];
}

static void keep(threads *t, ir_value v) {
    t->facts[v].mapped_in = t->run;
    if (outlives_run(t, v) && !ir_is(t->p->from, v, IR_VAR) && !ir_is(t->p->from, v, IR_PRIVATE))
        store(t, slots_of(t, v), t->thread, t->p->map[v]);
}

static void add_to_run(threads *t, ir_value statement) {
    const ir_kernel *k = t->p->from;
    begin_run(t);
    for (ir_value v = statement; v < ir_after(k, statement); v++)
        for (int i = 0; i < ir_at(k, v)->count; i++)
            if (ir_operand(k, v, i) < statement)
                fetch(t, ir_operand(k, v, i));
    copy_for_thread(t->p, statement);
    bool is_control = ir_has(k, statement, IR_CONTROL);
    for (ir_value v = is_control ? ir_result(k, statement, 0) : statement;
         v < ir_after(k, statement); v++)
        keep(t, v);
}

// Stores values into the slots of a row of parameters or results, all read before any is written.
static void assign(threads *t, ir_value first, const ir_value *sources, int count) {
    if (count)
        begin_run(t);
    for (int i = 0; i < count; i++)
        fetch(t, sources[i]);
    for (int i = 0; i < count; i++)
        store(t, slots_of(t, first + (ir_value)i), t->thread, pass_value(t->p, sources[i]));
}

static ir_value publish(threads *t, ir_value v) {
    ir_value offered = new_slots(t, "offered", ir_type(t->p->from, v), 1);
    begin_run(t);
    store(t, offered, t->thread, fetch(t, v));
    end_run(t);
    return offered;
}

static void cut_at_shuffle(threads *t, ir_value v) {
    ir_kernel *k = t->p->to;
    int warp = t->p->options->warp_size;
    ir_value offered = publish(t, ir_operand(t->p->from, v, 0));
    begin_run(t);
    ir_value lane = ir_cast(k, fetch(t, ir_operand(t->p->from, v, 1)), k->settings.index);
    lane = ir_op_int(k, IR_AND, lane, warp - 1);
    ir_value source = IR_OP(k, IR_OR, ir_op_int(k, IR_AND, t->thread, -warp), lane);
    t->p->map[v] = load(t, offered, ir_op_int(k, IR_MIN, source, ir_block_threads(k) - 1));
    keep(t, v);
}

static void cut_at_ballot(threads *t, ir_value v) {
    ir_kernel *k = t->p->to;
    int warp = t->p->options->warp_size;
    ir_value votes = publish(t, ir_operand(t->p->from, v, 0)),
             ballots = new_slots(t, "ballots", WF_U64, 1);
    ir_value first =
        ir_count_up(k, index_of(t, 0), index_of(t, (ir_block_threads(k) - 1) / warp + 1));
    store(t, ballots, first, ir_int(k, WF_U64, 0));
    ir_yield(k, NULL, 0);
    begin_run(t);
    ir_value own = ir_op_int(k, IR_DIV, t->thread, warp),
             vote = ir_cast(k, load(t, votes, t->thread), WF_U64);
    ir_value bit =
        IR_OP(k, IR_SHL, vote, ir_cast(k, ir_op_int(k, IR_AND, t->thread, warp - 1), WF_U64));
    store(t, ballots, own, IR_OP(k, IR_OR, load(t, ballots, own), bit));
    end_run(t);
    begin_run(t);
    t->p->map[v] = load(t, ballots, ir_op_int(k, IR_DIV, t->thread, warp));
    keep(t, v);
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
    store(t, mask, thread, t->mask ? load(t, t->mask, thread) : ir_int(t->p->to, WF_BOOL, 1));
    ir_yield(t->p->to, NULL, 0);
    return mask;
}

static ir_value new_tally(const threads *t) {
    return IR_OP(t->p->to, IR_VAR, ir_int(t->p->to, WF_BOOL, 0));
}

// Ends the run by taking the threads that do not stay out of the mask. Returns whether any stay.
static ir_value narrow_mask(threads *t, ir_value tally, ir_value stays) {
    ir_kernel *k = t->p->to;
    store(t, t->mask, t->thread, stays);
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
        IR_OP(k, IR_IF, fetch(t, ir_operand(from, v, 0)));
    for (ir_value arm = v; ir_at(from, arm)->close; arm = ir_at(from, arm)->close) {
        if (!uniform) {
            ir_value tally = new_tally(t);
            t->mask = new_mask(t);
            begin_run(t);
            ir_value condition = fetch(t, ir_operand(from, v, 0));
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
        fetch(t, loop.operands[i]);
    t->p->map[ir_loop_index(v)] = ir_loop_index(pass_emit(t->p, loop, NULL, 0));
    cut_and_yield(t, v, ir_carried(t->p->from, v, 0));
}

static void cut_varying_for(threads *t, ir_value v, ir_value tally) {
    const ir_kernel *from = t->p->from;
    ir_kernel *k = t->p->to;
    ir_value index = ir_loop_index(v), step = ir_operand(from, v, 2);
    begin_run(t);
    ir_value moves = ir_op_int(k, IR_GT, fetch(t, step), 0), now = fetch(t, index);
    ir_value below = IR_OP(k, IR_LT, now, fetch(t, ir_operand(from, v, 1)));
    IR_OP(k, IR_YIELD, narrow_mask(t, tally, IR_OP(k, IR_AND, below, moves)));
    cut_region(t, v);
    assign(t, ir_carried(from, v, 0), ir_result_sources(from, v), ir_carried_count(from, v));
    begin_run(t);
    now = fetch(t, index);
    store(t, slots_of(t, index), t->thread, IR_OP(k, IR_ADD_SATURATING, now, fetch(t, step)));
    end_run(t);
    ir_yield(k, NULL, 0);
}

static void cut_while(threads *t, ir_value v, ir_value tally) {
    const ir_kernel *from = t->p->from;
    cut_region(t, v);
    assign(t, ir_result(from, v, 0), ir_result_sources(from, v), ir_result_count(from, v));
    begin_run(t);
    ir_value condition = fetch(t, ir_operand(from, ir_second(from, v), 0));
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
        t->p->to->place = ir_at(k, v)->place;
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
    pass_remark(p, 0, "cuts between loops over threads: %u", analyze(&t));
    p->to->settings.serial = true;
    pass_parameters(p);
    p->visit = copy_for_thread;
    p->state = &t;
    cut_region(&t, 0);
    end_run(&t);
}
