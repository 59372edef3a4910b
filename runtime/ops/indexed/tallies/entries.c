// Reading a line's entries. A line has either one column at one outer coordinate, or all columns at
// some.
#include "runtime/ops/indexed/tallies/tallies.h"

tally_line tally_declare(const char *name, const tally_key *key) {
    wf_kernel *k = ops_kernel(name, key->threads);
    wf_kernel_set_blocks_per_core(k, WF_MAX_THREADS / key->threads);
    tally_line l = {.k = k, .key = key, .reader = indexed_declare(k, &key->index)};
    l.values = wf_buffer(k, "values", key->update.values_type, WF_READ);
    l.outer = wf_scalar(k, "outer", WF_INDEX);
    l.inner = wf_scalar(k, "inner", WF_INDEX);
    l.group = wf_scalar(k, "group", WF_INDEX);
    l.stride = wf_scalar(k, "stride", WF_INDEX);
    l.buckets = wf_scalar(k, "buckets", WF_INDEX);
    l.bucket_size = wf_scalar(k, "bucket_size", WF_INDEX);
    return l;
}

void tally_choose_line(tally_line *l, wf_value number) {
    wf_value column, first = wf_mul(wf_divmod(number, l->stride, &column), l->group);
    wf_value rows = wf_min(l->group, wf_sub(l->outer, first));
    wf_value size = l->key->whole_rows ? wf_mul(rows, l->inner) : rows;
    l->entries = wf_mul(size, l->reader.count);
    l->elements = wf_mul(size, l->reader.extent);
    l->in_values = ops_flatten(wf_mul(first, l->reader.count), l->inner, column);
    l->in_x = ops_flatten(wf_mul(first, l->reader.extent), l->inner, column);
}

// A deal takes whole tiles.
static wf_value within(const tally_line *l, wf_value entry) {
    return l->key->dealt ? entry : wf_min(entry, wf_sub(l->entries, l->key->lanes));
}

wf_value tally_place(const tally_line *l, wf_value origin, wf_value steps) {
    bool contiguous = l->key->whole_rows || l->key->dealt || l->key->lanes > 1;
    return wf_add(origin, contiguous ? steps : wf_mul(steps, l->stride));
}

static wf_value load_vector(const tally_line *l, wf_value buffer, wf_value place) {
    return wf_load(ops_vectors(buffer, l->key->lanes), ops_vector_index(place, l->key->lanes));
}

void tally_read_elements(const tally_line *l, wf_value first, int step, wf_value *elements) {
    const tally_key *key = l->key;
    wf_value zero = wf_zero(l->k, WF_INDEX), extent = l->reader.extent;
    wf_value outer[FIXED_MOST_BATCH] = {0}, column[FIXED_MOST_BATCH] = {0};
    for (int i = 0; i < key->batch / key->lanes; i++) {
        wf_value entry = within(l, wf_add(first, i * step)), position = entry;
        outer[i] = column[i] = zero;
        if (key->whole_rows)
            position = wf_divmod(position, l->inner, &column[i]);
        if (key->grouped)
            outer[i] = wf_divmod(position, l->reader.count, &position);
        wf_value indices =
            load_vector(l, l->reader.indices,
                        key->own_indices ? tally_place(l, l->in_values, entry) : position);
        for (int lane = 0; lane < key->lanes; lane++)
            elements[i * key->lanes + lane] = ops_part(indices, lane, key->lanes);
    }
    indexed_resolve(&l->reader, elements, key->batch);
    for (int at = 0; at < key->batch; at++) {
        int i = at / key->lanes;
        wf_value row = ops_flatten(outer[i], extent, elements[at]);
        wf_value entry = wf_add(first, i * step);
        wf_value live = wf_and(wf_lt(elements[at], extent), wf_eq(entry, within(l, entry)));
        elements[at] = wf_select(
            live, key->whole_rows ? ops_flatten(row, l->inner, column[i]) : row, l->elements);
    }
}

wf_value tally_read_values(const tally_line *l, wf_value entry) {
    return load_vector(l, l->key->dealt ? wf_with(l->values, WF_STREAMING) : l->values,
                       tally_place(l, l->in_values, within(l, entry)));
}
