// Finishing a proof with a launch's numbers. An empty range is that of a value which no thread
// computes, so any claim about it holds.
#include "passes/proof.h"

static const range nothing = {1, 0};

static bool is_empty(range r) {
    return r.low > r.high;
}

static range loop_range(range start, range end, range step) {
    range index = {start.low, end.high - 1};
    if (start.low == start.high && step.low == step.high && step.low > 1 && !is_empty(index))
        index.high -= (index.high - index.low) % step.low;
    return index;
}

static range combine(const proof_step *s, const range *ranges, range limits) {
    range a = ranges[s->a], b = ranges[s->b];
    if (is_empty(a) || is_empty(b))
        return nothing;
    switch (s->kind) {
    case STEP_LOOP: return loop_range(a, b, ranges[s->c]);
    case STEP_BELOW: return (range){a.low, lesser(a.high, b.high - s->c)};
    case STEP_ABOVE: return (range){greater(a.low, b.low + s->c), a.high};
    default: a = range_of_op(s->op, a, b, limits); return within(a, limits) ? a : limits;
    }
}

static range limits_of(const proof_step *s, bool wide_index) {
    return s->is_index && !wide_index ? (range){INT32_MIN, INT32_MAX} : s->limits;
}

static range just(wide number) {
    return (range){number, number};
}

int run_proof(const proof *p, int from, range *ranges, const ir_launch *launch, bool wide_index,
              int warp_size) {
    for (int i = from; i < p->count; i++) {
        const proof_step *s = &p->steps[i];
        const range *a = &ranges[s->a];
        switch (s->kind) {
        case STEP_FIXED: ranges[i] = limits_of(s, wide_index); break;
        case STEP_SLOT: ranges[i] = exactly(s->slot.type, ir_slot_value(launch, s->slot)); break;
        case STEP_GLOBAL_ID: ranges[i] = (range){0, launch->size[s->slot.axis] - 1}; break;
        case STEP_BLOCK_COUNT:
            ranges[i] = just(launch->size[s->slot.axis] / p->block[s->slot.axis]);
            break;
        case STEP_WARP_SIZE: ranges[i] = just(warp_size); break;
        case STEP_IN_RANGE:
            if ((a->low < 0 || a->high >= ranges[s->b].low) && !is_empty(*a))
                return i;
            break;
        case STEP_UNWRAPPED: // what wraps has its type's whole range
            if (!is_empty(*a) && a->high == limits_of(s, wide_index).high)
                return i;
            break;
        default: ranges[i] = combine(s, ranges, limits_of(s, wide_index));
        }
    }
    return p->count;
}

bool proof_holds(const proof *p, const ir_launch *launch, bool wide_index, int warp_size) {
    range ranges[MOST_PROOF_STEPS];
    return p->count && run_proof(p, 0, ranges, launch, wide_index, warp_size) == p->count;
}
