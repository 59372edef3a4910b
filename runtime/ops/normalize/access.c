#include "runtime/ops/normalize/access.h"

wf_value norm_load(wf_value buffer, wf_value index, int lanes, bool aligned) {
    if (aligned)
        return wf_load(ops_vectors(buffer, lanes), ops_vector_index(index, lanes));
    wf_value elements[WF_MAX_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++)
        elements[lane] = wf_load(buffer, wf_add(index, lane));
    return ops_join(elements, lanes);
}

void norm_store(wf_value buffer, wf_value index, wf_value value, bool aligned) {
    int lanes = wf_type_lanes(wf_type_of(value));
    if (aligned || lanes == 1)
        wf_store(ops_vectors(buffer, lanes), ops_vector_index(index, lanes), value);
    else
        for (int lane = 0; lane < lanes; lane++)
            wf_store(buffer, wf_add(index, lane), wf_extract(value, lane));
}

static int tile_capacity(const norm_key *key) {
    return key->threads * key->held * key->lanes;
}

wf_value norm_tile_room(wf_kernel *k, const norm_key *key) {
    wf_type wider = wf_type_size(key->input) > wf_type_size(key->output) ? key->input : key->output;
    int64_t vectors = (int64_t)ops_bytes(wider, tile_capacity(key)) / OPS_WIDE_BYTES + 1;
    return wf_shared(k, "tile", ops_bits_type(OPS_WIDE_BYTES), vectors);
}

norm_tile norm_place_tile(wf_value room, wf_value memory, wf_value first, wf_value count) {
    wf_type type = wf_type_of(memory);
    int lanes = OPS_WIDE_BYTES / (int)wf_type_size(type);
    wf_value start = wf_and(first, lanes - 1);
    return (norm_tile){memory, wf_reinterpret(room, type), wf_sub(first, start),
                       start,  wf_add(start, count),       lanes};
}

void norm_move_tile(const norm_key *key, const norm_tile *tile, bool inward) {
    wf_kernel *k = wf_kernel_of(tile->memory);
    wf_value from = inward ? tile->memory : tile->copy, to = inward ? tile->copy : tile->memory;
    wf_value zero = wf_zero(k, WF_INDEX), thread = wf_thread_id(k);
    wf_value from_base = inward ? tile->base : zero, to_base = inward ? zero : tile->base;
    // Whole vectors lie from `low` to `high`, and a thread takes each element outside them.
    wf_value low = wf_min(wf_and(wf_add(tile->start, tile->lanes - 1), -tile->lanes), tile->end);
    wf_value high = wf_max(wf_and(tile->end, -tile->lanes), low);

    wf_value edge = wf_add(tile->start, thread);
    edge = wf_select(wf_lt(edge, low), edge, wf_add(edge, wf_sub(high, low)));
    wf_value is_edge = wf_lt(edge, tile->end);
    wf_value element = wf_load(from, wf_add(from_base, wf_select(is_edge, edge, tile->start)));
    WF_IF(k, wf_lt(low, high)) {
        int round = key->threads * tile->lanes;
        int rounds = (int)ops_divide_up(tile_capacity(key), round);
        wf_value places[NORM_MAX_HELD], vectors[NORM_MAX_HELD];
        for (int i = 0; i < rounds; i++) {
            places[i] = wf_add(wf_add(low, wf_mul(thread, tile->lanes)), i * round);
            wf_value place = wf_select(wf_lt(places[i], high), places[i], low);
            vectors[i] = norm_load(from, wf_add(from_base, place), tile->lanes, true);
        }
        for (int i = 0; i < rounds; i++)
            WF_IF(k, wf_lt(places[i], high))
                norm_store(to, wf_add(to_base, places[i]), vectors[i], true);
    }
    WF_IF(k, is_edge)
        wf_store(to, wf_add(to_base, edge), element);
}
