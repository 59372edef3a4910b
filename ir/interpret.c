// The reference for every pass and back end. Blocks run one after another, and a block's threads
// run in lockstep: each instruction is done by all the threads that reach it before the next
// starts.
#include "ir/launch.h"
#include "ir/races.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct team {
    int count;
    uint16_t members[WF_MAX_THREADS];
} team;

#define EACH_THREAD(t, threads)                                                                  \
    for (int t##_at = 0, t; t##_at < (threads)->count && (t = (threads)->members[t##_at], true); \
         t##_at++)

// Where a value's lanes are for each thread. Memory's one lane is its address.
typedef struct home {
    uint64_t *lanes;
    size_t stride; // 0 if all threads share them
} home;

typedef struct machine {
    const ir_kernel *k;
    const ir_launch *launch;
    ir_kernel *arena;
    FILE *printed, *failure;
    bool failed;
    home *homes;
    unsigned char *shared;
    race_watch watch;
    int threads;
    int64_t block[3];
    ir_op exits[WF_MAX_THREADS]; // the exit that each thread is taking, if any
    uint64_t spare[IR_MAX_OPERANDS][WF_MAX_LANES];
} machine;

static uint64_t *lanes_of(const machine *m, ir_value v, int thread) {
    return m->homes[v].lanes + (size_t)thread * m->homes[v].stride;
}

static uint64_t *operand(const machine *m, ir_value v, int position, int thread) {
    return lanes_of(m, ir_operand(m->k, v, position), thread);
}

static size_t lane_bytes(const machine *m, ir_value v) {
    return (size_t)wf_type_lanes(ir_type(m->k, v)) * sizeof(uint64_t);
}

static unsigned char *address_of(const machine *m, ir_value memory, int thread) {
    unsigned char *address;
    memcpy((void *)&address, lanes_of(m, memory, thread), sizeof address);
    return address;
}

__attribute__((format(printf, 3, 4))) static void fail(machine *m, ir_value v, const char *format,
                                                       ...) {
    if (m->failed)
        return;
    m->failed = true;
    ir_write_place(m->failure, ir_at(m->k, v)->place);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(m->failure, format, arguments);
    va_end(arguments);
}

static void pack(unsigned char *bytes, wf_type type, const uint64_t *lanes) {
    size_t size = wf_type_size(wf_type_scalar(type));
    for (int lane = 0; lane < wf_type_lanes(type); lane++)
        memcpy(bytes + (size_t)lane * size, &lanes[lane], size);
}

static void unpack(uint64_t *lanes, wf_type type, const unsigned char *bytes) {
    size_t size = wf_type_size(wf_type_scalar(type));
    for (int lane = 0; lane < wf_type_lanes(type); lane++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + (size_t)lane * size, size);
        lanes[lane] = wf_type_scalar(type) == WF_BOOL ? bits != 0 : bits;
    }
}

// The element that an access names, or NULL if there is none.
static unsigned char *locate(machine *m, ir_value v, int thread) {
    const ir_kernel *k = m->k;
    const ir_instruction *in = ir_at(k, v);
    ir_value memory = in->operands[0], root = ir_root(k, memory);
    size_t size = wf_type_size(ir_type(k, memory));
    wf_type types[] = {ir_type(k, in->operands[1]), WF_U64};
    uint64_t values[] = {*operand(m, v, 1, thread), ir_fixed_length(k, memory)};
    if (ir_has(k, root, IR_IS_PARAMETER))
        values[1] = lanes_of(m, root, 0)[1] * wf_type_size(ir_type(k, root)) / size;
    uint64_t index = (uint64_t)ir_to_int(types[0], values[0]);
    if (index >= values[1]) {
        char format[IR_MAX_TEXT];
        snprintf(format, sizeof format, IR_BAD_INDEX, ir_at(k, root)->text);
        bool first = !m->failed;
        fail(m, v, "%s", ir_is_checked(k, v) ? "" : "in an unchecked access, ");
        if (first)
            ir_write_message(m->failure, format, types, values, 2);
        return NULL;
    }
    unsigned char *element = address_of(m, memory, thread) + index * size;
    if (!ir_is_shared(k, root) || k->settings.serial)
        return element;
    if (in->flags & IR_ORDERS) // the kernel orders its accesses by hand, in ways not followed here
        watch_barrier(&m->watch);
    const char *problem =
        watch_access(&m->watch, (size_t)(element - m->shared), size, thread, ir_ops[in->op].traits);
    if (problem)
        fail(m, v, "thread %d's %s on element %llu of '%s' %s", thread, ir_ops[in->op].name,
             (unsigned long long)index, ir_at(k, root)->text, problem);
    return element;
}

static void run_access(machine *m, ir_value v, int thread) {
    static const ir_op combining[IR_OP_COUNT] = {
        [IR_ATOMIC_ADD] = IR_ADD, [IR_ATOMIC_MIN] = IR_MIN, [IR_ATOMIC_MAX] = IR_MAX,
        [IR_ATOMIC_AND] = IR_AND, [IR_ATOMIC_OR] = IR_OR,   [IR_ATOMIC_XOR] = IR_XOR};
    const ir_instruction *in = ir_at(m->k, v);
    wf_type type = ir_type(m->k, in->operands[0]), scalar = wf_type_scalar(type);
    unsigned char *element = locate(m, v, thread);
    uint64_t before[WF_MAX_LANES] = {0}, after[WF_MAX_LANES] = {0};
    if (element && in->type)
        unpack(before, type, element);
    if (in->type)
        memcpy(lanes_of(m, v, thread), before, lane_bytes(m, v));
    if (!element || !ir_has(m->k, v, IR_WRITES) ||
        (in->op == IR_ATOMIC_COMPARE_SWAP && before[0] != *operand(m, v, 2, thread)))
        return;
    const uint64_t *given = operand(m, v, in->count - 1, thread);
    for (int lane = 0; lane < wf_type_lanes(type); lane++) {
        uint64_t pair[3] = {before[lane], given[lane]};
        after[lane] =
            combining[in->op] ? ir_evaluate(combining[in->op], scalar, scalar, pair) : given[lane];
    }
    pack(element, type, after);
}

static void run_lanewise(machine *m, ir_value v, const team *threads) {
    const ir_instruction *in = ir_at(m->k, v);
    wf_type from = wf_type_scalar(ir_type(m->k, in->operands[in->count - 1])),
            to = wf_type_scalar(in->type);
    bool one_condition = wf_type_lanes(ir_type(m->k, in->operands[0])) == 1;
    for (int lane = 0; lane < wf_type_lanes(in->type); lane++) {
        EACH_THREAD(t, threads) {
            uint64_t operands[3] = {0};
            for (int i = 0; i < in->count; i++)
                operands[i] = lanes_of(m, in->operands[i], t)[i == 0 && one_condition ? 0 : lane];
            lanes_of(m, v, t)[lane] = ir_evaluate(in->op, to, from, operands);
        }
    }
}

static void run_message(machine *m, ir_value v, int thread) {
    const ir_instruction *in = ir_at(m->k, v);
    wf_type types[IR_MAX_MESSAGE_VALUES] = {0};
    uint64_t values[IR_MAX_MESSAGE_VALUES] = {0};
    for (int i = 0; i < in->count; i++) {
        types[i] = ir_type(m->k, in->operands[i]);
        values[i] = *operand(m, v, i, thread);
    }
    if (in->op == IR_PRINT || !m->failed)
        ir_write_message(in->op == IR_PRINT ? m->printed : m->failure, in->text, types, values,
                         in->count);
    m->failed |= in->op == IR_FAIL;
}

static int64_t thread_id(const machine *m, int thread, uint64_t axis) {
    const int *block = m->k->settings.block;
    return thread / ((axis > 0 ? block[0] : 1) * (axis > 1 ? block[1] : 1)) % block[axis];
}

static int64_t global_id(const machine *m, int thread, uint64_t axis) {
    return m->block[axis] * m->k->settings.block[axis] + thread_id(m, thread, axis);
}

static uint64_t across_warp(const machine *m, ir_value v, int thread) {
    int size = m->watch.warp_size, first = thread / size * size;
    uint64_t mask = 0, wanted = ir_is(m->k, v, IR_MATCH) ? *operand(m, v, 0, thread) : 1;
    for (int lane = 0; lane < size && first + lane < m->threads; lane++)
        mask |= (uint64_t)(*operand(m, v, 0, first + lane) == wanted) << lane;
    return mask;
}

static int shuffle_source(const machine *m, ir_value v, int thread) {
    int size = m->watch.warp_size;
    int source = thread / size * size + (int)(*operand(m, v, 1, thread) % (uint64_t)size);
    return source < m->threads ? source : m->threads - 1;
}

static void run_for_thread(machine *m, ir_value v, int t) {
    const ir_instruction *in = ir_at(m->k, v);
    uint64_t *out = lanes_of(m, v, t), *first = operand(m, v, 0, t), second = *operand(m, v, 1, t);
    uint64_t lanes = (uint64_t)wf_type_lanes(ir_type(m->k, ir_operand(m->k, v, 0)));
    unsigned char bytes[sizeof m->spare[0]];
    switch (in->op) {
    case IR_GLOBAL_ID: *out = (uint64_t)global_id(m, t, in->number); break;
    case IR_THREAD_ID: *out = (uint64_t)thread_id(m, t, in->number); break;
    case IR_THREAD_RANK: *out = (uint64_t)t; break;
    case IR_BLOCK_ID: *out = (uint64_t)m->block[in->number]; break;
    case IR_PRIVATE: memset(address_of(m, v, t), 0, in->number * wf_type_size(in->type)); break;
    case IR_REINTERPRET: *out = *first; break;
    case IR_VAR:
    case IR_GET: memcpy(out, first, lane_bytes(m, v)); break;
    case IR_SET: memcpy(first, operand(m, v, 1, t), lanes * sizeof *first); break;
    case IR_EXTRACT: *out = second < lanes ? first[second] : 0; break;
    case IR_INSERT:
        for (uint64_t lane = 0; lane < lanes; lane++)
            out[lane] = lane == second ? *operand(m, v, 2, t) : first[lane];
        break;
    case IR_BROADCAST:
    case IR_CONSTRUCT:
        for (int lane = 0; lane < wf_type_lanes(in->type); lane++)
            out[lane] = *operand(m, v, lane % in->count, t);
        break;
    case IR_BITCAST:
        pack(bytes, ir_type(m->k, in->operands[0]), first);
        unpack(out, in->type, bytes);
        break;
    case IR_SHUFFLE:
        memcpy(out, operand(m, v, 0, shuffle_source(m, v, t)), lane_bytes(m, v));
        break;
    case IR_BALLOT:
    case IR_MATCH: *out = across_warp(m, v, t); break;
    case IR_PRINT:
    case IR_FAIL: run_message(m, v, t); break;
    default:
        if (ir_has(m->k, v, IR_READS | IR_WRITES))
            run_access(m, v, t);
        else if (ir_has(m->k, v, IR_EXITS))
            m->exits[t] = in->op;
    }
}

static void meet(machine *m, ir_value v, const team *threads) {
    bool whole_block = ir_is(m->k, v, IR_BARRIER);
    int size = whole_block ? m->threads : m->watch.warp_size, present[WF_MAX_THREADS / 32] = {0};
    EACH_THREAD(t, threads)
        present[t / size]++;
    for (int group = 0; group * size < m->threads; group++) {
        int all = m->threads - group * size < size ? m->threads - group * size : size;
        if (present[group] && present[group] < all)
            fail(m, v, "only %d of a %s's %d threads reach this %s", present[group],
                 whole_block ? "block" : "warp", all, ir_ops[ir_at(m->k, v)->op].name);
        if (present[group] && ir_is(m->k, v, IR_WARP_BARRIER))
            watch_warp_barrier(&m->watch, group);
    }
    if (whole_block)
        watch_barrier(&m->watch);
}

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
    return ir_trip_count(ir_type(m->k, index), *lanes_of(m, index, t), *operand(m, loop, 1, t),
                         *operand(m, loop, 2, t));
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
                ir_truncate(ir_type(k, index), *lanes_of(m, index, t) + *operand(m, v, 2, t));
    }
    for (int i = 0; i < ir_carried_count(k, v); i++)
        assign(m, ir_result(k, v, i), &(ir_value){ir_carried(k, v, i)}, 1, all);
}

static void run_while(machine *m, ir_value v, team threads) {
    const ir_kernel *k = m->k;
    while (threads.count) {
        run_region(m, v, threads, 0);
        assign(m, ir_result(k, v, 0), ir_result_sources(k, v), ir_result_count(k, v), &threads);
        KEEP_IF(t, &threads, *operand(m, ir_second(k, v), 0, t));
        take_turn(m, v, ir_second(k, v), &threads);
    }
}

static void run_control(machine *m, ir_value v, const team *threads) {
    const ir_kernel *k = m->k;
    if (ir_is(k, v, IR_IF)) {
        for (uint64_t taken = 2; taken-- > 0;) {
            team arm = *threads;
            KEEP_IF(t, &arm, *operand(m, v, 0, t) == taken);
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
        if (ir_has(k, v, IR_CONVERGENT))
            meet(m, v, &threads);
        if (ir_has(k, v, IR_CONTROL))
            run_control(m, v, &threads);
        else if (ir_has(k, v, IR_LANEWISE))
            run_lanewise(m, v, &threads);
        else
            EACH_THREAD(t, &threads)
                run_for_thread(m, v, t);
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
