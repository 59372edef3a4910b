// The reference for every pass and back end. Blocks run one after another, and a block's threads
// run in lockstep: each instruction is done by all the threads that reach it before the next
// starts.
#include "ir/machine.h"

#include <string.h>

// Sets a row of parameters or results, reading all the sources first.
static void assign(machine *m, ir_value first, const ir_value *sources, int count,
                   const team *threads) {
    EACH_THREAD(t, threads) {
        for (int i = 0; i < count; i++)
            memcpy(m->spare[i], lanes_of(m, sources[i], t), lane_bytes(m, sources[i]));
        for (int i = 0; i < count; i++)
            memcpy(lanes_of(m, first + (ir_value)i, t), m->spare[i], lane_bytes(m, sources[i]));
    }
}

#define KEEP_IF(t, threads, condition)                    \
    do {                                                  \
        int kept = 0;                                     \
        EACH_THREAD(t, threads)                           \
            if (condition)                                \
                (threads)->members[kept++] = (uint16_t)t; \
        (threads)->count = kept;                          \
    } while (0)

static void run_region(machine *m, ir_value region, team threads, ir_value first_fed);

// Runs a loop's body, and leaves the threads that go on.
static void take_turn(machine *m, ir_value loop, ir_value body, team *threads) {
    run_region(m, body, *threads, ir_carried(m->k, loop, 0));
    EACH_THREAD(t, threads)
        m->exits[t] = m->exits[t] == IR_CONTINUE ? IR_NONE : m->exits[t];
    KEEP_IF(t, threads, !m->exits[t]);
}

static uint64_t turns_left(const machine *m, ir_value loop, int t) {
    ir_value index = ir_loop_index(loop);
    return ir_trip_count(ir_type(m->k, index), *lanes_of(m, index, t),
                         *operand_lanes(m, loop, 1, t), *operand_lanes(m, loop, 2, t));
}

static void run_for(machine *m, ir_value v, const team *all) {
    const ir_kernel *k = m->k;
    team threads = *all;
    ir_value index = ir_loop_index(v);
    assign(m, index, ir_at(k, v)->operands, 1, all);
    KEEP_IF(t, &threads, turns_left(m, v, t) > 0);
    while (threads.count) {
        take_turn(m, v, v, &threads);
        KEEP_IF(t, &threads, turns_left(m, v, t) > 1);
        EACH_THREAD(t, &threads)
            *lanes_of(m, index, t) =
                ir_truncate(ir_type(k, index), *lanes_of(m, index, t) + *operand_lanes(m, v, 2, t));
    }
    for (int i = 0; i < ir_carried_count(k, v); i++)
        assign(m, ir_result(k, v, i), &(ir_value){ir_carried(k, v, i)}, 1, all);
}

static void run_while(machine *m, ir_value v, team threads) {
    const ir_kernel *k = m->k;
    while (threads.count) {
        run_region(m, v, threads, 0);
        assign(m, ir_result(k, v, 0), ir_result_sources(k, v), ir_result_count(k, v), &threads);
        KEEP_IF(t, &threads, *operand_lanes(m, ir_second(k, v), 0, t));
        take_turn(m, v, ir_second(k, v), &threads);
    }
}

static void run_control(machine *m, ir_value v, const team *threads) {
    const ir_kernel *k = m->k;
    if (ir_is(k, v, IR_IF)) {
        for (uint64_t taken = 2; taken-- > 0;) {
            team arm = *threads;
            KEEP_IF(t, &arm, *operand_lanes(m, v, 0, t) == taken);
            run_region(m, taken ? v : ir_second(k, v), arm, ir_result(k, v, 0));
        }
        return;
    }
    assign(m, ir_carried(k, v, 0), ir_firsts(k, v), ir_carried_count(k, v), threads);
    if (ir_is(k, v, IR_FOR))
        run_for(m, v, threads);
    else
        run_while(m, v, *threads);
    EACH_THREAD(t, threads)
        m->exits[t] = m->exits[t] == IR_BREAK ? IR_NONE : m->exits[t];
}

// The region's yield sets the values from `first_fed` on, unless that is 0.
static void run_region(machine *m, ir_value region, team threads, ir_value first_fed) {
    const ir_kernel *k = m->k;
    IR_EACH(v, k, region) {
        if (!threads.count)
            return;
        (ir_has(k, v, IR_CONTROL) ? run_control : ir_execute)(m, v, &threads);
        if (ir_has(k, v, IR_CONTROL | IR_EXITS))
            KEEP_IF(t, &threads, !m->exits[t]);
    }
    const ir_instruction *yield = ir_at(k, ir_region_end(k, region));
    assign(m, first_fed, yield->operands, first_fed ? yield->count : 0, &threads);
}

static void settle_common(machine *m, ir_value v, size_t *shared_used) {
    const ir_instruction *in = ir_at(m->k, v);
    uint64_t *lanes = m->homes[v].lanes;
    if (in->op == IR_CONSTANT) {
        for (int lane = 0; lane < wf_type_lanes(in->type); lane++)
            lanes[lane] = in->number;
    } else if (in->op == IR_SHARED) {
        lanes[0] = (uintptr_t)m->shared + *shared_used;
        *shared_used += ir_shared_size(in->type, in->number);
    } else {
        ir_slot slot = ir_slot_of(m->k, v);
        lanes[0] = ir_truncate(slot.type, ir_slot_value(m->launch, slot));
        lanes[0] += in->op == IR_DYNAMIC_SHARED ? (uintptr_t)m->shared : 0;
        if (ir_has(m->k, v, IR_MEMORY))
            lanes[1] = m->launch->arguments[slot.parameter].number;
    }
}

// Finds every value a home, and fills in those that hold for the whole launch.
static bool settle(machine *m) {
    size_t shared_used = 0;
    m->homes = ir_allocate(m->arena, m->k->count * sizeof *m->homes);
    m->shared = ir_allocate(m->arena, m->launch->shared_bytes);
    m->watch.bytes = ir_allocate(m->arena, m->launch->shared_bytes * sizeof *m->watch.bytes);
    for (ir_value v = 0; v < m->k->count && !m->arena->error; v++) {
        const ir_instruction *in = ir_at(m->k, v);
        bool common = ir_has(m->k, v, IR_GLOBAL | IR_AT_LAUNCH);
        size_t stride = common || !in->type ? 0 : (size_t)wf_type_lanes(in->type);
        size_t lanes = stride ? stride * (size_t)m->threads : WF_MAX_LANES;
        size_t private_bytes = in->op == IR_PRIVATE ? in->number * wf_type_size(in->type) : 0;
        m->homes[v] = (home){ir_allocate(m->arena, lanes * sizeof(uint64_t)), stride};
        for (int t = 0; t < m->threads && private_bytes && !m->arena->error; t++)
            *lanes_of(m, v, t) = (uintptr_t)ir_allocate(m->arena, private_bytes);
        if (common && !m->arena->error)
            settle_common(m, v, &shared_used);
    }
    return !m->arena->error;
}

static void run_block(machine *m) {
    team threads = {.count = m->threads};
    for (int t = 0; t < m->threads; t++)
        threads.members[t] = (uint16_t)t;
    for (uint64_t axis = 0; axis < 3; axis++)
        KEEP_IF(t, &threads,
                global_id(m, t, axis) * (axis ? 1 : m->k->settings.items) < m->launch->size[axis]);
    memset(m->exits, 0, sizeof m->exits);
    watch_start_block(&m->watch);
    run_region(m, 0, threads, 0);
}

bool ir_interpret(const ir_kernel *k, const ir_launch *launch, int warp_size, FILE *printed,
                  FILE *failure) {
    ir_kernel *arena = ir_kernel_new("");
    machine *m = arena ? ir_allocate(arena, sizeof *m) : NULL;
    if (m)
        *m = (machine){.k = k,
                       .launch = launch,
                       .arena = arena,
                       .printed = printed,
                       .failure = failure,
                       .watch.warp_size = warp_size,
                       .threads = k->settings.serial ? 1 : ir_block_threads(k)};
    bool ready = m && settle(m);
    for (int64_t z = 0; ready && z < launch->blocks[2]; z++)
        for (int64_t y = 0; y < launch->blocks[1]; y++)
            for (int64_t x = 0; x < launch->blocks[0]; x++) {
                memcpy(m->block, (int64_t[]){x, y, z}, sizeof m->block);
                run_block(m);
            }
    ir_kernel_free(arena);
    return ready;
}
