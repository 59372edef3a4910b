// Whether tallies suit a problem, and in which of their two ways.
#include "runtime/ops/indexed/tallies/tallies.h"

enum { MOST_ROWS_PER_INDEX = 8 }; // or going through the cells would be most of the work

// In the entries that the busiest core goes through. Wide cells gain more from a deal.
static bool beats_a_deal(const tally_plan *plan) {
    int64_t cores = plan->p->device->cores, blocks = plan->lines * plan->buckets * plan->parts;
    int64_t picked = ops_divide_up(blocks, cores) * (plan->entries / plan->parts);
    int64_t merged = plan->parts > 1 ? plan->parts * plan->bucket_size / 4 : 0;
    int64_t dealt = plan->lines * plan->entries / cores * (plan->key.lanes > 2 ? 3 : 5) / 2;
    return picked + merged <= TALLY_SHORT_LINE / plan->key.lanes + dealt;
}

// Tallies take each element of a row by itself, and go through x too. A sort takes whole rows, as
// vectors if it can. In units of what tallies spend on an element beyond that:
static bool beats_a_sort(const tally_plan *plan) {
    enum { NARROW_ROW = 5, SORTED_INDEX = 18, SORT_LAUNCHES = 10000000 };
    enum { MOST_POSITIONS = 1 << 21 }; // with more, hot rows in fixed point cost more than the sort
    const indexed_problem *p = plan->p;
    bool is_float = word_is_float(&p->update);
    int64_t sorted_row = is_float && indexed_lanes(p) > 1 ? 14 : 48;
    if (plan->key.own_indices || p->inner <= NARROW_ROW)
        return true;
    if (!plan->key.dealt) // then owners are the other way, and only hot rows slow them
        return plan->parts > 1 && plan->stride > 1;
    int64_t elements = p->inner * (p->count + p->extent / 4);
    return (!is_float || p->count <= MOST_POSITIONS) && !indexed_suits_owners(p) &&
           p->outer * (elements - sorted_row * p->count) <= SORT_LAUNCHES + SORTED_INDEX * p->count;
}

// Small bins are faster on long lines, since they read the indices only once. Tallies make up for
// that only where many lines share the indices, and they come as vectors.
static bool leaves_to_bins(const indexed_problem *p) {
    enum { SMALL_BINS = 1536, LONG_LINE = 256, FEW_LINES = 4, NARROW_ROW = 4 };
    bool shares = !indexed_has_own_indices(p) && p->outer > FEW_LINES && tally_takes_bunches(p);
    return word_is_float(&p->update) && indexed_suits_bins(p) && p->extent <= SMALL_BINS &&
           p->count >= LONG_LINE && p->inner <= NARROW_ROW && !shares &&
           wf_tensor_count(p->rows) / p->device->cores > TALLY_SHORT_LINE;
}

bool tally_plan_if_best(const indexed_problem *p, tally_plan *plan) {
    return p->device->is_gpu && word_suits(&p->update) &&
           p->extent / MOST_ROWS_PER_INDEX <= p->count && !leaves_to_bins(p) &&
           ((tally_plan_picking(p, plan) && beats_a_deal(plan)) || tally_plan_dealing(p, plan)) &&
           beats_a_sort(plan);
}
