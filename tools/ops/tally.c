#include "ops/tally.h"

#include <math.h>

// A tile is up to SIDE results by SIDE of their terms.
enum { SIDE = 256, TASK_COUNT = 1 << 20 };

// Some of the input's axes, fastest first.
typedef struct walk {
    int rank;
    int64_t count, extents[WF_MAX_RANK], strides[WF_MAX_RANK];
} walk;

typedef struct run {
    int count;
    int64_t first, offsets[SIDE];
} run;

static walk walk_over(const wf_tensor *x, unsigned axes) {
    walk w = {.count = 1};
    for (int axis = x->rank - 1; axis >= 0; axis--)
        if (axes >> axis & 1 && x->shape[axis] != 1) {
            w.count *= x->shape[axis];
            w.extents[w.rank] = x->shape[axis];
            w.strides[w.rank++] = wf_tensor_stride(x, axis);
        }
    return w;
}

static void find_run(run *r, const walk *w, int64_t first, int64_t end) {
    int64_t digits[WF_MAX_RANK], offset = 0;
    r->first = first;
    r->count = end - first < SIDE ? (int)(end - first) : SIDE;
    for (int axis = 0; axis < w->rank; first /= w->extents[axis++]) {
        digits[axis] = first % w->extents[axis];
        offset += digits[axis] * w->strides[axis];
    }
    for (int at = 0; at < r->count; at++) {
        r->offsets[at] = offset;
        for (int axis = 0; axis < w->rank; digits[axis++] = 0) {
            offset += w->strides[axis];
            if (++digits[axis] < w->extents[axis])
                break;
            offset -= w->extents[axis] * w->strides[axis];
        }
    }
}

static inline void merge(const tallying *how, tally *all, tally later) {
    if (how->what == TALLY_SUM) {
        all->sum.value += later.sum.value;
        all->sum.squares += later.sum.squares;
    } else if (how->what == TALLY_PRODUCT) {
        all->product.real *= later.product.real;
        all->product.wrapped *= later.product.wrapped;
    } else {
        if (later.extremes.lowest < all->extremes.lowest)
            all->extremes.lowest = later.extremes.lowest;
        if (later.extremes.highest > all->extremes.highest) {
            all->extremes.highest = later.extremes.highest;
            all->extremes.position = later.extremes.position;
        }
    }
}

static inline void count_in(const tallying *how, tally *all, int64_t offset, int64_t position) {
    double term = element(how->x, offset);
    term = how->term ? how->term(term) : term;
    if (how->what == TALLY_SUM)
        add_term(&all->sum, term);
    else if (how->what == TALLY_PRODUCT)
        merge(how, all, (tally){.product = {term, (uint64_t)(int64_t)term}});
    else
        merge(how, all, (tally){.extremes = {term, term, position}});
}

static void tally_tile(tallying how, const run *results, const run *terms, bool along_terms,
                       tally *restrict tallies) {
    if (along_terms)
        for (int r = 0; r < results->count; r++)
            for (int t = 0; t < terms->count; t++)
                count_in(&how, &tallies[r], results->offsets[r] + terms->offsets[t],
                         terms->first + t);
    else
        for (int t = 0; t < terms->count; t++)
            for (int r = 0; r < results->count; r++)
                count_in(&how, &tallies[r], results->offsets[r] + terms->offsets[t],
                         terms->first + t);
}

static void tally_terms(const tallying *how, const run *results, const walk *terms, int64_t first,
                        int64_t end, tally *tallies) {
    static const tally nothing[] = {[TALLY_PRODUCT].product = {1, 1},
                                    [TALLY_EXTREMES].extremes = {-INFINITY, INFINITY, 0}};
    if ((end - first) * results->count <= TASK_COUNT) {
        for (int r = 0; r < results->count; r++)
            tallies[r] = nothing[how->what];
        for (run some; first < end; first += SIDE) {
            find_run(&some, terms, first, end);
            tally_tile(*how, results, &some, terms->strides[0] == 1, tallies);
        }
        return;
    }
    tally later[SIDE];
    int64_t middle = first + (end - first) / 2;
#pragma omp taskgroup
    {
#pragma omp task
        tally_terms(how, results, terms, first, middle, tallies);
        tally_terms(how, results, terms, middle, end, later);
    }
    for (int r = 0; r < results->count; r++)
        merge(how, &tallies[r], later[r]);
}

bool agrees_with_tallies(const wf_tensor *output, const tallying *how) {
    walk results = walk_over(how->x, ~how->reduced), terms = walk_over(how->x, how->reduced);
    int64_t first_wrong = results.count;
    expectation should_be = {0};
    // Threads that get no results take the tasks of those that do.
#pragma omp parallel for
    for (int64_t first = 0; first < results.count; first += SIDE) {
        run some;
        tally tallies[SIDE];
        find_run(&some, &results, first, results.count);
        tally_terms(how, &some, &terms, 0, terms.count, tallies);
        for (int r = 0; r < some.count; r++) {
            expectation wanted = how->result(tallies[r], how);
            if (is_as_expected(output, first + r, wanted))
                continue;
#pragma omp critical
            if (first + r < first_wrong)
                first_wrong = first + r, should_be = wanted;
            break;
        }
    }
    if (first_wrong < results.count)
        report_difference(output, first_wrong, should_be);
    return first_wrong == results.count;
}
