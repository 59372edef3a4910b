#include "indexing.h"

#include <math.h>

static int64_t draw_index(spread how, int64_t position, sizes s) {
    switch (how) {
    case SKEWED: return random_below(1 + random_below(1 + random_below(s.extent)) / 16);
    case SORTED: return position * s.extent / s.count;
    case SORTED_BY_PARTS: return position % 16384 * s.extent / 16384; // descents between tiles only
    case EQUAL: return -1;
    default: return random_below(2 * s.extent) - s.extent;
    }
}

double *draw_indices(spread how, sizes s) {
    double *indices = host_memory((size_t)s.count * sizeof *indices);
    for (int64_t i = 0; i < s.count; i++)
        indices[i] = (double)draw_index(how, i, s);
    return indices;
}

// The element of x that goes with an element of the rows, or -1 for a bad index.
static int64_t partner(const wf_tensor *x, const double *indices, int64_t count, int64_t element) {
    int64_t extent = x->shape[1], inner = x->shape[2];
    int64_t index = (int64_t)indices[element / inner % count];
    if (index < -extent || index >= extent)
        return -1;
    return (element / inner / count * extent + (index + extent) % extent) * inner + element % inner;
}

void assert_wait(const char *failure) {
    if (failure)
        assert_fails(wf_wait(stream), WF_KERNEL_FAILED, failure);
}

void check_select(const wf_tensor *out, const wf_tensor *x, const wf_tensor *indices,
                  const char *failure) {
    const double *table = numbers_of(x), *named = numbers_of(indices);
    int64_t count = wf_tensor_count(out);
    double *expected = host_memory((size_t)count * sizeof *expected);
    for (int64_t i = 0; i < count; i++) {
        int64_t source = partner(x, named, indices->shape[0], i);
        expected[i] = source < 0 ? 0 : table[source];
    }
    assert_ok(wf_op_select(stream, out, x, 1, indices));
    assert_wait(failure);
    assert_numbers(out, expected, 0);
}

wf_value unless_one(wf_value earlier, wf_value later) {
    wf_var result = wf_var_of(later);
    WF_IF(wf_kernel_of(later), wf_eq(later, 1))
        wf_set(result, earlier);
    return wf_get(result);
}

static double combined(const wf_update *how, double earlier, double later) {
    if (how->combine)
        return later == 1 ? earlier : later;
    switch (how->kind) {
    case WF_UPDATE_REPLACE: return later;
    case WF_UPDATE_ADD: return earlier + later;
    case WF_UPDATE_MULTIPLY: return earlier * later;
    case WF_UPDATE_MINIMUM: return isnan(earlier) || earlier < later ? earlier : later;
    case WF_UPDATE_MAXIMUM: return isnan(earlier) || earlier > later ? earlier : later;
    default: return (double)((int64_t)earlier | (int64_t)later);
    }
}

double *updated(const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
                const wf_update *how) {
    const double *updates = numbers_of(values), *named = numbers_of(indices);
    double *expected = numbers_of(x);
    for (int64_t i = 0, count = wf_tensor_count(values); i < count; i++) {
        int64_t target = partner(x, named, indices->shape[0], i);
        if (target >= 0)
            expected[target] = combined(how, expected[target], updates[i]);
    }
    return expected;
}

void run_update(strategy *by, const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
                const wf_update *how) {
    bool everywhere = by == indexed_update_by_runs || by == indexed_update_by_election;
    if (by && (device->is_gpu || everywhere)) {
        const char *op = how->kind == WF_UPDATE_ADD ? "select_add" : "select_assign";
        indexed_problem problem =
            indexed_describe_update(stream, op, how, 1, (const wf_tensor *[]){x, indices, values});
        assert_ok(by(&problem));
    } else if (how->kind == WF_UPDATE_ADD && !how->any_order && !how->grouping) {
        assert_ok(wf_op_select_add(stream, x, -2, indices, values));
    } else {
        assert_ok(wf_op_select_assign(stream, x, 1, indices, values, how));
    }
}

void check_add(strategy *by, const wf_tensor *x, const wf_tensor *indices, const wf_tensor *values,
               double tolerance, const char *failure) {
    wf_update how = {.kind = WF_UPDATE_ADD};
    const double *expected = updated(x, indices, values, &how);
    run_update(by, x, indices, values, &how);
    assert_wait(failure);
    assert_numbers(x, expected, tolerance);
}

operands whole_operands(sizes s, wf_type type, wf_type index_type, const double *indices) {
    operands o = {.x = whole_tensor(type, WF_SHAPE(s.outer, s.extent, s.inner))};
    o.indices = tensor_of(index_type, WF_SHAPE(s.count), indices);
    o.rows = whole_tensor(type, WF_SHAPE(s.outer, s.count, s.inner));
    return o;
}

void check_update(strategy *by, const operands *o, const wf_update *how, const char *failure) {
    const double *expected = updated(&o->x, &o->indices, &o->rows, how);
    run_update(by, &o->x, &o->indices, &o->rows, how);
    assert_wait(failure);
    assert_numbers(&o->x, expected, 0);
}

bool too_much(sizes s) {
    return too_big(WF_SHAPE(s.outer, s.extent + 4 * s.count, s.inner));
}

kernel_names kernels_of(sizes s, wf_type type, const wf_update *how) {
    wf_tensor x = unbacked_tensor(0, type, WF_SHAPE(s.outer, s.extent, s.inner));
    wf_tensor indices = unbacked_tensor(1, WF_I64, WF_SHAPE(s.count));
    wf_tensor rows = unbacked_tensor(2, type, WF_SHAPE(s.outer, s.count, s.inner));
    kernel_names names;
    wf_stream *rehearsal = rehearse(&names);
    assert_ok(how ? wf_op_select_assign(rehearsal, &x, 1, &indices, &rows, how)
                  : wf_op_select(rehearsal, &rows, &x, 1, &indices));
    wf_stream_free(rehearsal);
    return names;
}
