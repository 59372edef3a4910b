// What each instruction does in the interpreter, and what it can find wrong.
#include "ir/fragments.h"
#include "ir/machine.h"

#include <stdarg.h>
#include <string.h>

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
    uint64_t values[] = {*operand_lanes(m, v, 1, thread), ir_fixed_length(k, memory)};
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
        (in->op == IR_ATOMIC_COMPARE_SWAP && before[0] != *operand_lanes(m, v, 2, thread)))
        return;
    const uint64_t *given = operand_lanes(m, v, in->count - 1, thread);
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
        values[i] = *operand_lanes(m, v, i, thread);
    }
    if (in->op == IR_PRINT || !m->failed)
        ir_write_message(in->op == IR_PRINT ? m->printed : m->failure, in->text, types, values,
                         in->count);
    m->failed |= in->op == IR_FAIL;
}

static uint64_t across_warp(const machine *m, ir_value v, int thread) {
    int size = m->watch.warp_size, first = thread / size * size;
    uint64_t mask = 0, wanted = ir_is(m->k, v, IR_MATCH) ? *operand_lanes(m, v, 0, thread) : 1;
    for (int lane = 0; lane < size && first + lane < m->threads; lane++)
        mask |= (uint64_t)(*operand_lanes(m, v, 0, first + lane) == wanted) << lane;
    return mask;
}

static int shuffle_source(const machine *m, ir_value v, int thread) {
    int size = m->watch.warp_size;
    int source = thread / size * size + (int)(*operand_lanes(m, v, 1, thread) % (uint64_t)size);
    return source < m->threads ? source : m->threads - 1;
}

// The element of a warp's fragment that a thread's lane has, as row * 16 + column.
static int fragment_place(const ir_fragment_layout *layout, int thread, int lane) {
    return (thread / layout->row_stride % layout->rows + layout->row_offsets[lane]) * WF_FRAGMENT +
           thread / layout->part_stride % layout->parts * layout->run +
           layout->column_offsets[lane];
}

static void multiply_in_warp(machine *m, ir_value v, int first) {
    const ir_fragment_layout *layout = ir_usual_fragments(m->watch.warp_size);
    wf_type sum = wf_type_scalar(ir_type(m->k, v)),
            factor = wf_type_scalar(ir_type(m->k, ir_operand(m->k, v, 0)));
    uint64_t factors[2][WF_FRAGMENT * WF_FRAGMENT] = {{0}};
    for (int t = first; t < first + m->watch.warp_size; t++)
        for (int lane = 0; lane < WF_FRAGMENT_LANES; lane++)
            for (int i = 0; i < 2; i++)
                factors[i][fragment_place(layout, t, lane)] =
                    ir_convert(sum, factor, operand_lanes(m, v, i, t)[lane]);
    for (int t = first; t < first + m->watch.warp_size; t++) {
        for (int lane = 0; lane < WF_FRAGMENT_LANES; lane++) {
            int place = fragment_place(layout, t, lane), row = place / WF_FRAGMENT,
                column = place % WF_FRAGMENT;
            uint64_t terms[3] = {[2] = operand_lanes(m, v, 2, t)[lane]};
            for (int i = 0; i < WF_FRAGMENT; i++) {
                terms[0] = factors[0][row * WF_FRAGMENT + i];
                terms[1] = factors[1][column * WF_FRAGMENT + i];
                terms[2] = sum == WF_I32 ? ir_truncate(sum, terms[0] * terms[1] + terms[2])
                                         : ir_evaluate(IR_FMA, sum, sum, terms);
            }
            lanes_of(m, v, t)[lane] = terms[2];
        }
    }
}

static void run_for_thread(machine *m, ir_value v, int t) {
    const ir_instruction *in = ir_at(m->k, v);
    uint64_t *out = lanes_of(m, v, t), *first = operand_lanes(m, v, 0, t),
             second = *operand_lanes(m, v, 1, t);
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
    case IR_SET: memcpy(first, operand_lanes(m, v, 1, t), lanes * sizeof *first); break;
    case IR_EXTRACT: *out = second < lanes ? first[second] : 0; break;
    case IR_INSERT:
        for (uint64_t lane = 0; lane < lanes; lane++)
            out[lane] = lane == second ? *operand_lanes(m, v, 2, t) : first[lane];
        break;
    case IR_BROADCAST:
    case IR_CONSTRUCT:
        for (int lane = 0; lane < wf_type_lanes(in->type); lane++)
            out[lane] = *operand_lanes(m, v, lane % in->count, t);
        break;
    case IR_BITCAST:
        pack(bytes, ir_type(m->k, in->operands[0]), first);
        unpack(out, in->type, bytes);
        break;
    case IR_SHUFFLE:
        memcpy(out, operand_lanes(m, v, 0, shuffle_source(m, v, t)), lane_bytes(m, v));
        break;
    case IR_MULTIPLY_FRAGMENTS:
        if (t % m->watch.warp_size == 0)
            multiply_in_warp(m, v, t);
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

void ir_execute(machine *m, ir_value v, const team *threads) {
    if (ir_has(m->k, v, IR_CONVERGENT))
        meet(m, v, threads);
    if (ir_has(m->k, v, IR_LANEWISE))
        run_lanewise(m, v, threads);
    else
        EACH_THREAD(t, threads)
            run_for_thread(m, v, t);
}
