#include "runtime/ops/indexed/runs.h"

typedef struct chunk {
    const runs *r;
    wf_value number, start, end;
    wf_value continued;         // the row of the last update before it
    wf_value cut;               // it is the first, and one run crosses both ends of the stretch
    wf_value first, last, next; // rows: of its first and last update, and of the one after it
    wf_value heads;             // in shared memory: each thread's total of the continued run,
    wf_value firsts;            // and its first row
    wf_var total;               // of the run so far
    wf_var fresh;               // there is none: the next update starts a run
} chunk;

void runs_declare(runs *r, int lanes) {
    wf_kernel *k = r->k;
    r->x = wf_buffer(k, "x", wf_vector(r->update->type, lanes), WF_READ_WRITE);
    // Loads of read-only carries would be put off until after the stores, one wait each.
    r->values = r->of_carries
                    ? wf_buffer(k, "values", wf_vector(indexed_accumulator(r->update), lanes),
                                WF_READ_WRITE)
                    : wf_buffer(k, "values", wf_vector(r->update->values_type, lanes), WF_READ);
    r->width = wf_scalar(k, "width", WF_INDEX);
    r->outers = wf_scalar(k, "outers", WF_INDEX);
    r->columns = wf_scalar(k, "columns", WF_INDEX);
    r->chunks = wf_scalar(k, "chunks", WF_INDEX);
}

wf_value runs_element(const runs *r, wf_value height, wf_value row) {
    return ops_flatten(ops_flatten(r->outer, height, row), r->width, r->column);
}

wf_value runs_row_at(const runs *r, wf_value update) {
    wf_value inside = wf_clamp(update, 0, wf_sub(r->count, 1));
    return wf_select(wf_eq(inside, update), wf_cast(r->rows_of(r, inside, 1), WF_INDEX), r->extent);
}

static wf_value is_row(const runs *r, wf_value row) {
    return wf_ne(row, r->extent);
}

static wf_value value_of(const runs *r, wf_value row, wf_value source) {
    wf_type type = wf_type_of(r->values);
    if (r->inlined)
        return wf_bitcast(wf_cast(source, ops_bits_type(wf_type_size(type))), type);
    return ops_load_if(is_row(r, row), r->values,
                       runs_element(r, r->height, wf_cast(source, WF_INDEX)));
}

// A running minimum or maximum soon stops changing, and then needs no write.
static void update_row(const runs *r, wf_value row, wf_value old, wf_value total) {
    wf_value updated = indexed_updated(r->update, old, total),
             changes = wf_constant(r->k, WF_BOOL, 1);
    if (r->update->kind >= WF_UPDATE_MINIMUM && r->update->type != WF_BOOL) {
        wf_type bits =
            wf_vector(ops_bits_type(wf_type_size(r->update->type)), wf_type_lanes(wf_type_of(old)));
        changes = wf_any(wf_ne(wf_bitcast(updated, bits), wf_bitcast(old, bits)));
    }
    WF_IF(r->k, changes)
        wf_store(r->x, runs_element(r, r->extent, row), updated);
}

static void take_batch(const chunk *c, wf_value first) {
    const runs *r = c->r;
    wf_value rows = wf_cast(r->rows_of(r, first, r->batch), WF_INDEX),
             left = wf_sub(r->count, first);
    wf_value sources = r->sources_of(r, first, r->batch), row[RUNS_MOST_BATCH + 1];
    for (int i = 0; i < r->batch; i++)
        row[i] = wf_select(wf_lt(i, left), wf_extract(rows, i), r->extent);
    row[r->batch] = runs_row_at(r, wf_add(first, r->batch));

    wf_value ends[RUNS_MOST_BATCH], applies[RUNS_MOST_BATCH];
    wf_value value[RUNS_MOST_BATCH], old[RUNS_MOST_BATCH];
    for (int i = 0; i < r->batch; i++) {
        ends[i] = wf_ne(row[i], row[i + 1]);
        if (i == 0)
            ends[i] = wf_or(ends[i], wf_and(c->cut, wf_eq(first, c->start)));
        applies[i] = wf_and(wf_and(is_row(r, row[i]), ends[i]), wf_ne(row[i], c->continued));
        value[i] = value_of(r, row[i], wf_extract(sources, i));
        old[i] = ops_load_if(applies[i], r->x, runs_element(r, r->extent, row[i]));
    }

    for (int i = 0; i < r->batch; i++) {
        wf_value own = r->of_carries ? value[i] : indexed_widen(r->update, value[i]);
        wf_value total =
            wf_select(wf_get(c->fresh), own, indexed_combine(r->update, wf_get(c->total), own));
        WF_IF(r->k, applies[i])
            update_row(r, row[i], old[i], total);
        WF_IF(r->k, wf_and(ends[i], wf_eq(row[i], c->continued)))
            wf_store(c->heads, wf_thread_id(r->k), total);
        wf_set(c->total, total);
        wf_set(c->fresh, ends[i]);
    }
}

// Joins a total with what the following chunks hold of its row. Where there are no carries, a hot
// row has no other block to share that with, so several are read at once.
static wf_value gather_heads(const chunk *c, wf_value row, wf_value own) {
    const runs *r = c->r;
    wf_value end = wf_mul(r->chunks, r->columns), thread = wf_thread_id(r->k);
    wf_var total = wf_var_of(own), next = wf_var_of(thread), more = wf_var_new(r->k, WF_BOOL, true);
    int batch = r->carry ? 1 : r->batch;
    WF_WHILE(r->k, wf_get(more))
        for (int i = 0; i < batch; i++) {
            wf_set(next, wf_add(wf_get(next), r->columns));
            wf_value at = wf_min(wf_get(next), wf_sub(end, 1));
            wf_set(more, wf_and(wf_and(wf_get(more), wf_lt(wf_get(next), end)),
                                wf_eq(wf_load(c->firsts, at), row)));
            wf_value head = ops_load_if(wf_get(more), c->heads, at);
            wf_set(total, wf_select(wf_get(more), indexed_combine(r->update, wf_get(total), head),
                                    wf_get(total)));
        }
    return wf_get(total);
}

// `beyond` is the row of the first update after the stretch.
static void finish_runs(const chunk *c, wf_value beyond) {
    const runs *r = c->r;
    wf_kernel *k = r->k;
    wf_value live = wf_lt(c->start, c->end), thread = wf_thread_id(k);
    wf_value first = c->first, last = c->last;
    wf_value open = wf_and(wf_and(live, is_row(r, last)), wf_eq(c->next, last));
    wf_value passes = wf_and(wf_eq(last, c->continued), wf_not(c->cut));
    wf_value leads = wf_and(open, wf_not(passes)), applies = wf_and(leads, wf_ne(last, beyond));
    wf_value old = ops_load_if(applies, r->x, runs_element(r, r->extent, last));
    wf_store(c->firsts, thread, first);
    WF_IF(k, wf_and(open, passes))
        wf_store(c->heads, thread, wf_get(c->total));
    wf_barrier(k);

    WF_IF(k, leads) {
        wf_value total = gather_heads(c, last, wf_get(c->total));
        WF_IF(k, applies)
            update_row(r, last, old, total);
        if (r->carry)
            WF_IF(k, wf_not(applies))
                r->carry(r, RUN_TAIL, total);
    }
    if (!r->carry)
        return;
    WF_IF(k, wf_and(wf_and(live, wf_eq(c->number, 0)),
                    wf_and(is_row(r, first), wf_eq(first, c->continued))))
        r->carry(r, RUN_HEAD,
                 gather_heads(c, wf_select(c->cut, -1, first), wf_load(c->heads, thread)));
}

void runs_apply(runs *r, wf_value slab) {
    wf_kernel *k = r->k;
    wf_type totals = wf_vector(indexed_accumulator(r->update), wf_type_lanes(wf_type_of(r->x)));
    chunk c = {.r = r, .heads = wf_shared(k, "heads", totals, r->threads)};
    c.firsts = wf_shared(k, "firsts", WF_INDEX, r->threads);
    wf_value column;
    c.number = wf_divmod(wf_thread_id(k), r->columns, &column);
    r->outer = wf_divmod(ops_flatten(slab, r->columns, column), r->width, &r->column);
    wf_value live = wf_and(wf_lt(c.number, r->chunks), wf_lt(r->outer, r->outers));
    c.start = ops_flatten(c.number, r->chunk_size, r->start);
    c.end = wf_select(live, wf_min(wf_add(c.start, r->chunk_size), r->count), c.start);
    c.continued = runs_row_at(r, wf_sub(c.start, 1));
    c.first = runs_row_at(r, c.start);
    c.last = runs_row_at(r, wf_sub(c.end, 1));
    c.next = runs_row_at(r, c.end);
    wf_value beyond =
        r->carry ? runs_row_at(r, ops_flatten(r->chunks, r->chunk_size, r->start)) : r->extent;
    c.cut = wf_and(wf_eq(c.number, 0), wf_and(is_row(r, beyond), wf_eq(beyond, c.continued)));
    c.total = wf_var_of(wf_zero(k, totals));
    c.fresh = wf_var_new(k, WF_BOOL, 1);
    wf_unroll(k, 1);
    WF_FOR(k, first, c.start, c.end, r->batch)
        take_batch(&c, first);
    finish_runs(&c, beyond);
}
