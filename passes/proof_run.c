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

int run_proof(const proof *p, int from, range *ranges, const ir_launch *launch, bool wide_index,
              int warp_size) {
    for (int i = from; i < p->count; i++) {
        const proof_step *s = &p->steps[i];
        range limits = s->is_index && !wide_index ? (range){INT32_MIN, INT32_MAX} : s->limits;
        int64_t size = launch->size[s->slot.axis % 3], block = p->block[s->slot.axis % 3];
        switch (s->kind) {
        case STEP_FIXED: ranges[i] = limits; break;
        case STEP_SLOT: ranges[i] = exactly(s->slot.type, ir_slot_value(launch, s->slot)); break;
        case STEP_GLOBAL_ID: ranges[i] = (range){0, size - 1}; break;
        case STEP_BLOCK_COUNT: ranges[i] = (range){size / block, size / block}; break;
        case STEP_WARP_SIZE: ranges[i] = (range){warp_size, warp_size}; break;
        case STEP_IN_RANGE:
            if (!is_empty(ranges[s->a]) && !within(ranges[s->a], (range){0, ranges[s->b].low - 1}))
                return i;
            break;
        case STEP_UNWRAPPED: // what wraps has its type's whole range
            if (!is_empty(ranges[s->a]) && ranges[s->a].high == limits.high)
                return i;
            break;
        default: ranges[i] = combine(s, ranges, limits);
        }
    }
    return p->count;
}

bool proof_holds(const proof *p, const ir_launch *launch, bool wide_index, int warp_size) {
    range ranges[MOST_PROOF_STEPS];
    return p->count && run_proof(p, 0, ranges, launch, wide_index, warp_size) == p->count;
}
