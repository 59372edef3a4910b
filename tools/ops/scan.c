// Scans and top-k, along one axis: the last, unless the key names another.
#include "io/fail.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <math.h>
#include <stdlib.h>

static void describe_same(call *c) {
    c->output = c->inputs[0];
}

static void describe_widened(call *c) {
    describe_same(c);
    c->output.type = wide_type(c->output.type);
}

static const char *reducer_name(const call *c) {
    return c->op->name + strlen("cum");
}

static wf_status run_scan(wf_stream *stream, const call *c) {
    return wf_op_scan(stream, &c->output, &c->inputs[0], axis_key(c, -1),
                      wf_reducer_named(reducer_name(c)));
}

static bool gives_indices(const call *c) {
    return strcmp(c->op->name, "top_k_indices") == 0;
}

static int64_t k_key(const call *c) {
    return integer_key(c, "k", 1, 0, c->inputs[0].shape[axis_key(c, -1)]);
}

static bool largest_key(const call *c) {
    return integer_key(c, "largest", 1, 0, 1);
}

static void describe_top_k(call *c) {
    describe_same(c);
    c->output.shape[axis_key(c, -1)] = k_key(c);
    if (gives_indices(c))
        c->output.type = WF_I64;
}

static wf_status run_top_k(wf_stream *stream, const call *c) {
    return wf_op_top_k(stream, gives_indices(c) ? NULL : &c->output,
                       gives_indices(c) ? &c->output : NULL, &c->inputs[0], axis_key(c, -1),
                       k_key(c), largest_key(c));
}

// References

// The lines of x along the axis, each with `kept` expectations that were worked out beforehand.
typedef struct lines {
    const wf_tensor *x;
    int64_t count, length, stride, kept;
    expectation *known;
    void (*step)(expectation *state, double term);
} lines;

static lines lines_of(const call *host, int64_t kept) {
    const wf_tensor *x = &host->inputs[0];
    int axis = axis_key(host, -1);
    lines l = {.x = x, .length = x->shape[axis], .stride = wf_tensor_stride(x, axis), .kept = kept};
    l.count = l.length > 0 ? wf_tensor_count(x) / l.length : 0;
    l.known = allocate((size_t)(l.count * kept), sizeof *l.known);
    return l;
}

static double element_on(const lines *l, int64_t line, int64_t place) {
    return element(l->x, (line / l->stride * l->length + place) * l->stride + line % l->stride);
}

// For a position in an output with `length` on the axis.
static int64_t line_at(const lines *l, int64_t position, int64_t length) {
    return position / l->stride / length * l->stride + position % l->stride;
}

static bool agrees_with(const call *host, reference expect, const lines *l) {
    bool right = agrees(&host->output, expect, l);
    free(l->known);
    return right;
}

static void multiply(expectation *state, double term) {
    state->value *= term;
    state->squares = state->value * state->value;
}

static void keep_lower(expectation *state, double term) {
    state->value = isnan(term) || term < state->value ? term : state->value;
}

static void keep_higher(expectation *state, double term) {
    state->value = isnan(term) || term > state->value ? term : state->value;
}

static const struct {
    const char *name;
    double start;
    void (*step)(expectation *state, double term);
} scans[] = {
    {"sum", 0, add_term},
    {"prod", 1, multiply},
    {"min", INFINITY, keep_lower},
    {"max", -INFINITY, keep_higher},
};

enum { STAGE = 8 }; // the state before every so many elements of a line is kept

static expectation scan_at(const void *context, int64_t position) {
    const lines *l = context;
    int64_t place = position / l->stride % l->length;
    expectation state = l->known[line_at(l, position, l->length) * l->kept + place / STAGE];
    for (int64_t back = place % STAGE; back >= 0; back--)
        l->step(&state, element(l->x, position - back * l->stride));
    return state;
}

static bool scan_is_right(const call *host) {
    int kind = 0;
    while (strcmp(scans[kind].name, reducer_name(host)) != 0)
        kind++;
    lines l = lines_of(host, (host->inputs[0].shape[axis_key(host, -1)] + STAGE - 1) / STAGE);
    l.step = scans[kind].step;
#pragma omp parallel for
    for (int64_t line = 0; line < l.count; line++) {
        expectation state = {.value = scans[kind].start};
        for (int64_t place = 0; place < l.length; place++) {
            if (place % STAGE == 0)
                l.known[line * l.kept + place / STAGE] = state;
            l.step(&state, element_on(&l, line, place));
        }
    }
    return agrees_with(host, scan_at, &l);
}

typedef struct candidate {
    double value;
    int64_t place;
} candidate;

static int compare(const candidate *a, const candidate *b, int sign) {
    int order = isnan(a->value) || isnan(b->value) ? !isnan(b->value) - !isnan(a->value)
                                                   : (a->value > b->value) - (a->value < b->value);
    return order ? sign * order : (a->place > b->place) - (a->place < b->place);
}

static int smallest_first(const void *a, const void *b) {
    return compare(a, b, 1);
}

static int largest_first(const void *a, const void *b) {
    return compare(a, b, -1);
}

// Gathers up to twice k candidates, and then drops the worse half.
static void find_best(const lines *l, int64_t line, bool largest, bool indices) {
    int (*order)(const void *, const void *) = largest ? largest_first : smallest_first;
    size_t k = (size_t)l->kept, count = 0;
    candidate *best = allocate(2 * k, sizeof *best);
    for (int64_t place = 0; place < l->length; place++) {
        best[count] = (candidate){element_on(l, line, place), place};
        count += place < 2 * l->kept || order(&best[count], &best[k - 1]) < 0;
        if (count == 2 * k || place + 1 == l->length) {
            qsort(best, count, sizeof *best, order);
            count = k;
        }
    }
    for (int64_t i = 0; i < l->kept; i++)
        l->known[line * l->kept + i] =
            (expectation){.value = indices ? (double)best[i].place : best[i].value};
    free(best);
}

static expectation best_at(const void *context, int64_t position) {
    const lines *l = context;
    return l->known[line_at(l, position, l->kept) * l->kept + position / l->stride % l->kept];
}

static bool top_k_is_right(const call *host) {
    lines l = lines_of(host, k_key(host));
    bool largest = largest_key(host), indices = gives_indices(host);
    int64_t count = l.kept > 0 ? l.count : 0;
#pragma omp parallel for
    for (int64_t line = 0; line < count; line++)
        find_best(&l, line, largest, indices);
    return agrees_with(host, best_at, &l);
}

const op scan_ops[] = {
    {"cumsum", {"x"}, "axis", describe_widened, run_scan, .is_right = scan_is_right},
    {"cumprod", {"x"}, "axis", describe_widened, run_scan, .is_right = scan_is_right},
    {"cummin", {"x"}, "axis", describe_same, run_scan, .is_right = scan_is_right},
    {"cummax", {"x"}, "axis", describe_same, run_scan, .is_right = scan_is_right},
    {"top_k", {"x"}, "axis k largest", describe_top_k, run_top_k, .is_right = top_k_is_right},
    {"top_k_indices",
     {"x"},
     "axis k largest",
     describe_top_k,
     run_top_k,
     .is_right = top_k_is_right},
    {0},
};
