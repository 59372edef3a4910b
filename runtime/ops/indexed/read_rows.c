// Select and gather on a CPU: a thread copies a stretch of the rows at one outer coordinate.
#include "runtime/ops/indexed/reads.h"

enum {
    THREADS = 8,
    STRETCH_BYTES = 2048,
    NARROW = 4, // units; a loop over so few would cost more than they do
};

typedef struct rows_key {
    index_key index;
    wf_type unit;
    uint16_t width; // if it is narrow
    uint16_t per_element;
} rows_key;

static wf_value row_at(const read_kernel *r, wf_value position) {
    wf_value row = wf_load(r->reader.indices, position);
    indexed_resolve(&r->reader, &row, 1);
    return row;
}

// With the test outside its loop, LLVM knows a plain copy.
static void copy_row(const read_kernel *r, wf_value first, wf_value outer, wf_value row) {
    wf_value source = wf_mul(ops_flatten(outer, r->reader.extent, row), r->width);
    WF_IF(r->k, wf_ne(row, r->reader.extent)) {
        WF_FOR(r->k, column, 0, r->width, 1)
            wf_store(r->out, wf_add(first, column), wf_load(r->x, wf_add(source, column)));
    } else {
        WF_FOR(r->k, column, 0, r->width, 1)
            wf_store(r->out, wf_add(first, column), wf_zero(r->k, wf_type_of(r->out)));
    }
}

static void gather_row(const read_kernel *r, wf_value first, wf_value outer) {
    WF_FOR(r->k, column, 0, r->width, 1) {
        wf_value place = wf_add(first, column);
        wf_store(r->out, place, read_unit(r, outer, row_at(r, place), column));
    }
}

static wf_kernel *build_rows(const void *bytes) {
    const rows_key *key = bytes;
    read_kernel r = read_declare("read_by_rows", THREADS, &key->index, key->unit);
    wf_value stretch = wf_scalar(r.k, "stretch", WF_INDEX), turn;
    wf_value outer = wf_divmod(wf_global_id(r.k), wf_scalar(r.k, "stretches", WF_INDEX), &turn);
    if (key->width)
        r.width = wf_constant(r.k, WF_INDEX, key->width);
    wf_value start = wf_mul(turn, stretch);
    wf_value end = wf_add(start, wf_min(stretch, wf_sub(r.reader.count, start)));
    WF_FOR(r.k, position, start, end, 1) {
        wf_value first = wf_mul(ops_flatten(outer, r.reader.count, position), r.width);
        if (key->per_element)
            gather_row(&r, first, outer);
        else
            copy_row(&r, first, outer, row_at(&r, position));
    }
    return r.k;
}

wf_status read_by_rows(const read_problem *r) {
    const indexed_problem *p = &r->p;
    rows_key key = {p->index, r->unit, r->width <= NARROW ? (uint16_t)r->width : 0, r->per_element};
    int64_t stretch = ops_divide_up(STRETCH_BYTES, (int64_t)ops_bytes(r->unit, r->width));
    int64_t stretches = ops_divide_up(p->count, stretch);
    return wf_launch(p->stream, wf_kernel_cached(build_rows, &key, sizeof key),
                     p->outer * stretches, READ_ARGUMENTS(r), stretch, stretches);
}
