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
    if (key->dealt)
        l.group = l.stride = wf_constant(k, WF_INDEX, 1);
    return l;
}

void tally_choose_line(tally_line *l, wf_value number) {
    wf_value column, first = wf_mul(wf_divmod(number, l->stride, &column), l->group);
    wf_value rows = wf_min(l->group, wf_sub(l->outer, first));
    wf_value size = l->key->whole_rows ? wf_mul(rows, l->inner) : rows;
    l->entries = wf_mul(size, l->reader.count);
    l->cells = wf_mul(size, l->reader.extent);
    l->in_values = ops_flatten(wf_mul(first, l->reader.count), l->inner, column);
    l->in_x = ops_flatten(wf_mul(first, l->reader.extent), l->inner, column);
}

// A deal takes whole tiles.
static wf_value within(const tally_line *l, wf_value entry) {
    return l->key->dealt ? entry : wf_min(entry, wf_sub(l->entries, l->key->bunch));
}

wf_value tally_place(const tally_line *l, wf_value origin, wf_value steps) {
    bool contiguous = l->key->whole_rows || l->key->dealt || l->key->bunch > 1;
    return wf_add(origin, contiguous ? steps : wf_mul(steps, l->stride));
}

static wf_value load_bunch(wf_value buffer, wf_value place, int bunch, int lanes) {
    return wf_load(ops_vectors(buffer, bunch * lanes), ops_vector_index(place, bunch));
}

static wf_value lane_place(const tally_key *key, wf_value buffer, wf_value place, int lane) {
    return ops_flatten(wf_div(wf_len(buffer), key->lanes), wf_int(lane), place);
}

wf_value tally_load(const tally_key *key, wf_value buffer, wf_value place, int bunch) {
    if (!key->across)
        return load_bunch(buffer, place, bunch, key->lanes);
    wf_value elements[WF_MAX_LANES];
    for (int lane = 0; lane < key->lanes; lane++) {
        wf_value own = load_bunch(buffer, lane_place(key, buffer, place, lane), bunch, 1);
        for (int i = 0; i < bunch; i++)
            elements[i * key->lanes + lane] = ops_part(own, i, bunch);
    }
    return wf_construct(elements, bunch * key->lanes);
}

wf_value tally_load_if(wf_value wanted, const tally_key *key, wf_value buffer, wf_value place) {
    wf_kernel *k = wf_kernel_of(buffer);
    wf_var cell = wf_var_new(k, wf_vector(wf_type_of(buffer), key->lanes), 0);
    WF_IF(k, wanted)
        wf_set(cell, tally_load(key, buffer, place, 1));
    return wf_get(cell);
}

void tally_store(const tally_key *key, wf_value buffer, wf_value place, wf_value cell) {
    if (!key->across)
        wf_store(ops_vectors(buffer, key->lanes), place, cell);
    for (int lane = 0; key->across && lane < key->lanes; lane++)
        wf_store(buffer, lane_place(key, buffer, place, lane), wf_extract(cell, lane));
}

void tally_read_cells(const tally_line *l, wf_value first, wf_value *cells) {
    const tally_key *key = l->key;
    wf_value zero = wf_zero(l->k, WF_INDEX), extent = l->reader.extent;
    wf_value outer[FIXED_MOST_BATCH] = {0}, column[FIXED_MOST_BATCH] = {0};
    for (int i = 0; i < key->batch; i += key->bunch) {
        wf_value entry = within(l, wf_add(first, i * key->index.warp)), position = entry;
        outer[i] = column[i] = zero;
        if (key->whole_rows)
            position = wf_divmod(position, l->inner, &column[i]);
        if (key->grouped)
            outer[i] = wf_divmod(position, l->reader.count, &position);
        position = key->own_indices ? tally_place(l, l->in_values, entry) : position;
        wf_value indices = load_bunch(l->reader.indices, position, key->bunch, 1);
        for (int member = 0; member < key->bunch; member++)
            cells[i + member] = ops_part(indices, member, key->bunch);
    }
    indexed_resolve(&l->reader, cells, key->batch);
    for (int at = 0; at < key->batch; at++) {
        int i = at - at % key->bunch;
        wf_value row = ops_flatten(outer[i], extent, cells[at]);
        wf_value entry = wf_add(first, i * key->index.warp);
        wf_value live = wf_and(wf_lt(cells[at], extent), wf_eq(entry, within(l, entry)));
        cells[at] = wf_select(live, key->whole_rows ? ops_flatten(row, l->inner, column[i]) : row,
                              l->cells);
    }
}

wf_value tally_read_values(const tally_line *l, wf_value entry) {
    return tally_load(l->key, l->key->dealt ? wf_with(l->values, WF_STREAMING) : l->values,
                      tally_place(l, l->in_values, within(l, entry)), l->key->bunch);
}
