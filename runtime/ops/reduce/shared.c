// The strategies that copy x to shared memory by wide loads, and take single elements from there.
#include "runtime/ops/reduce/engine.h"

// Elements in the tile that belong to one output.
typedef struct elements {
    wf_value tile, first, count;
    wf_value position; // of the first
} elements;

static wf_value place_of(const engine *e, const elements *all, wf_value number) {
    if (e->key->strategy == STAGED)
        return ops_flatten(number, e->reduced.stride[0].from, all->first);
    if (!e->key->has_pieces)
        return ops_flatten(number, e->strips.pitch.value, all->first);
    wf_value gap = wf_sub(e->strips.pitch.value, e->strips.piece.value);
    return ops_flatten(ops_divide(number, e->strips.piece, NULL), gap, wf_add(all->first, number));
}

// The state of this member's turns at them.
static wf_value fold_elements(const engine *e, const elements *all) {
    wf_var state = wf_var_of(e->empty), next = wf_var_of(e->member);
    wf_value team = e->team, last = wf_select(e->live, all->count, 0);
    for (int size = 4; size > 0; size /= 4) {
        wf_unroll(e->k, 1);
        WF_FOR(e->k, at, wf_get(next), wf_sub(last, wf_mul(team, size - 1)), wf_mul(team, size)) {
            for (int i = 0; i < size; i++) {
                wf_value number = wf_add(at, wf_mul(team, i));
                wf_value element = wf_load(all->tile, place_of(e, all, number));
                wf_set(state,
                       take_element(e, wf_get(state), element, wf_add(all->position, number)));
            }
            wf_set(next, wf_add(at, wf_mul(team, size)));
        }
    }
    return wf_get(state);
}

static ops_stage_job declare_tile(const engine *e) {
    int threads = e->key->threads;
    int64_t length = (int64_t)threads * REDUCE_STAGED_BATCH * e->key->lanes;
    return (ops_stage_job){.tile = wf_shared(e->k, "tile", e->key->input, length),
                           .buffer = e->x,
                           .threads = threads,
                           .batch = REDUCE_STAGED_BATCH};
}

wf_value stage_slabs(const engine *e, wf_value *tile) {
    ops_stage_job job = declare_tile(e);
    wf_value most = wf_mul(wf_div(e->tile, e->slab_outputs), e->slab);
    job.start = wf_mul(wf_block_id(e->k), most);
    job.count = wf_min(most, wf_sub(wf_len(e->x), job.start));
    wf_value origin = ops_stage(job);
    wf_barrier(e->k);
    *tile = job.tile;
    return origin;
}

wf_value fold_slab(const engine *e, wf_value tile, wf_value first) {
    return wf_struct(WF_VALUES(fold_elements(e, &(elements){tile, first, e->count, wf_int(0)})));
}

wf_value fold_strips(const engine *e, wf_value first, wf_value own, wf_value outputs) {
    wf_kernel *k = e->k;
    ops_stage_job job = declare_tile(e);
    wf_value piece = e->strips.piece.value, start = wf_mul(wf_block_id_on(k, 1), e->part_steps);
    wf_var state = wf_var_of(e->empty);
    wf_unroll(k, 1);
    WF_FOR(k, step, start, wf_min(wf_add(start, e->part_steps), e->steps), 1) {
        wf_value turn = step, outer = wf_int(0);
        if (e->reduced.rank > 1)
            outer = wf_divmod(step, e->reduced.extent[0], &turn);
        wf_value row = wf_mul(turn, e->strips.rows);
        wf_value rows = wf_min(e->strips.rows, wf_sub(e->strips.height, row));
        ops_strips strips = {e->strips.pitch, e->strips.skip, wf_sub(rows, 1)};
        job.strips = &strips;
        job.start = ops_locate(&e->reduced, (ops_place){first, first}, step).from;
        job.count = ops_flatten(strips.last, strips.pitch.value, wf_mul(outputs, piece));
        wf_value head = wf_sub(job.start, ops_stage(job));
        wf_barrier(k);
        elements all = {job.tile, ops_flatten(own, piece, head), wf_mul(rows, piece),
                        wf_mul(ops_flatten(outer, e->strips.height, row), piece)};
        wf_set(state, e->reducer->merge(wf_get(state), fold_elements(e, &all)));
        wf_barrier(k);
    }
    return wf_struct(WF_VALUES(wf_get(state)));
}
