// Sorted indices need no deal, and no tallies. Each warp of the deal sums the runs in its stretch
// of the entries, and adds them to x. Of a run that crosses an end of the stretch it leaves a
// carry, and the next launch joins those.
#include "runtime/ops/indexed/tallies/tallies.h"

enum {
    MOST_BATCH = 4,
    HEAD = 0, // the carry of a run that began in an earlier stretch,
    TAIL = 1, // and of one that begins in this
    NO_ROW = -1,
};

tally_sorted tally_declare_sorted(const tally_line *l, wf_access access) {
    tally_sorted s;
    s.progress = wf_buffer(l->k, "progress", WF_U64, WF_READ_WRITE);
    s.verdict = wf_buffer(l->k, "verdict", WF_U32, access);
    s.rows = wf_buffer(l->k, "carry_rows", WF_I32, access);
    s.totals = wf_buffer(l->k, "carries", word_type(&l->key->update, l->key->lanes), access);
    s.stretches = wf_scalar(l->k, "stretches", WF_INDEX);
    return s;
}

static wf_value carry_at(wf_value stretch, int end) {
    return wf_add(wf_mul(stretch, 2), end);
}

typedef struct stretch {
    const tally_line *l;
    const tally_sorted *s;
    wf_value x, number;
    wf_value continued; // the row of the entry before it
    wf_var open;        // the total of a run that has not ended
} stretch;

// Entries a warp's worth apart, and the row of one more.
typedef struct batch {
    wf_var row[MOST_BATCH + 1], value[MOST_BATCH];
} batch;

// How many lanes below this one are in its run.
static wf_value reach_of(wf_value ends, int warp) {
    wf_type mask = indexed_mask_type(warp);
    wf_value lane = wf_lane_id(wf_kernel_of(ends));
    wf_value below = wf_shl(wf_cast(wf_ballot(ends), mask), wf_cast(wf_sub(warp, lane), mask));
    return wf_min(wf_cast(wf_leading_zeros(below), WF_INDEX), lane);
}

static void scan_runs(const tally_key *key, const wf_var *totals, const wf_value *reach) {
    wf_kernel *k = wf_kernel_of(reach[0]);
    wf_value farthest = reach[0];
    for (int i = 1; i < key->batch; i++)
        farthest = wf_max(farthest, reach[i]);
    wf_var distance = wf_var_new(k, WF_INDEX, 1);
    WF_WHILE(k, wf_warp_any(wf_ge(farthest, wf_get(distance)))) {
        for (int i = 0; i < key->batch; i++) {
            wf_value own = wf_get(totals[i]), lower = wf_shuffle_up(own, wf_get(distance));
            wf_set(totals[i], wf_select(wf_ge(reach[i], wf_get(distance)),
                                        word_merged(&key->update, lower, own), own));
        }
        wf_set(distance, wf_mul(wf_get(distance), 2));
    }
}

static batch empty_batch(const tally_line *l) {
    batch b;
    for (int i = 0; i <= l->key->batch; i++)
        b.row[i] = wf_var_of(l->reader.extent);
    for (int i = 0; i < l->key->batch; i++)
        b.value[i] = wf_var_new(l->k, wf_vector(l->key->update.values_type, l->key->lanes), 0);
    return b;
}

// Positions past the last form a run that never ends.
static void load_batch(const tally_line *l, const batch *b, wf_value first) {
    int warp = l->key->index.warp;
    for (int i = 0; i <= l->key->batch; i++)
        wf_set(b->row[i], wf_cast(wf_load(l->reader.indices,
                                          wf_min(wf_add(first, i * warp), wf_sub(l->entries, 1))),
                                  WF_INDEX));
    for (int i = 0; i < l->key->batch; i++)
        wf_set(b->value[i], tally_read_values(l, wf_add(first, i * warp)));
}

// Loads the next batch, if the stretch has one, beside the cells of x that this one needs.
static void sum_batch(const stretch *st, const batch *b, wf_value first, wf_value has_next) {
    const tally_line *l = st->l;
    const tally_key *key = l->key;
    wf_kernel *k = l->k;
    wf_value row[MOST_BATCH + 1], ends[MOST_BATCH], reach[MOST_BATCH] = {0};
    wf_value applies[MOST_BATCH], old[MOST_BATCH];
    wf_var totals[MOST_BATCH] = {0};
    for (int i = 0; i <= key->batch; i++)
        row[i] = wf_select(wf_lt(wf_add(first, i * key->index.warp), l->entries), wf_get(b->row[i]),
                           l->reader.extent);
    for (int i = 0; i < key->batch; i++) {
        totals[i] = wf_var_of(word_of(&key->update, wf_get(b->value[i])));
        ends[i] = wf_ne(row[i], tally_next(row[i], row[i + 1]));
        reach[i] = reach_of(ends[i], key->index.warp);
        applies[i] = wf_and(ends[i], wf_ne(row[i], st->continued));
        old[i] = tally_load_if(applies[i], key, st->x, wf_add(l->in_x, row[i]));
    }
    WF_IF(k, has_next)
        load_batch(l, b, wf_add(first, key->batch * key->index.warp));
    wf_warp_barrier(k); // or NVIDIA's assembler puts the loads off until they are needed
    scan_runs(key, totals, reach);
    for (int i = 0; i < key->batch; i++) {
        wf_value total = wf_get(totals[i]);
        total = wf_select(wf_eq(reach[i], wf_lane_id(k)),
                          word_merged(&key->update, wf_get(st->open), total), total);
        WF_IF(k, applies[i])
            tally_store(key, st->x, wf_add(l->in_x, row[i]),
                        word_applied(&key->update, old[i], total));
        WF_IF(k, wf_and(ends[i], wf_not(applies[i])))
            wf_store(st->s->totals, carry_at(st->number, HEAD), total);
        wf_set(st->open,
               wf_shuffle(wf_select(ends[i], word_nothing(k, &key->update, key->lanes), total),
                          key->index.warp - 1));
    }
}

void tally_sum_stretch(const tally_line *line, const tally_sorted *s, wf_value x, wf_value number,
                       wf_value start) {
    wf_kernel *k = line->k;
    int warp = line->key->index.warp, length = line->key->batch * warp;
    tally_key key = *line->key;
    key.dealt = false;
    key.index.op = NULL;
    key.batch = (uint16_t)ops_min(key.batch, key.lanes > 1 ? MOST_BATCH / 2 : MOST_BATCH);
    tally_line l = *line;
    l.key = &key;
    l.reader.key = &key.index;
    wf_value end = wf_add(start, length), row[4];
    indexed_read(&l.reader, (wf_value[]){wf_max(wf_sub(start, 1), 0), start, wf_sub(end, 1), end},
                 row, 4);
    batch b = empty_batch(&l);
    load_batch(&l, &b, wf_add(start, wf_lane_id(k)));
    stretch st = {&l, s, x, number, .continued = wf_select(wf_gt(start, 0), row[0], NO_ROW)};
    st.open = wf_var_of(word_nothing(k, &key.update, key.lanes));
    wf_unroll(k, 1);
    WF_FOR(k, done, 0, length, key.batch * warp)
        sum_batch(&st, &b, wf_add(wf_add(start, done), wf_lane_id(k)),
                  wf_lt(done, length - key.batch * warp));

    wf_value is_open = wf_and(wf_eq(row[2], row[3]), wf_lt(row[2], l.reader.extent));
    wf_value passes = wf_eq(row[2], st.continued);
    WF_IF(k, wf_eq(wf_lane_id(k), 0)) {
        wf_value rows[] = {[HEAD] = wf_select(wf_eq(row[1], st.continued), row[1], NO_ROW),
                           [TAIL] = wf_select(wf_and(is_open, wf_not(passes)), row[2], NO_ROW)};
        for (int side = HEAD; side <= TAIL; side++)
            wf_store(s->rows, carry_at(number, side), wf_cast(rows[side], WF_I32));
        WF_IF(k, is_open)
            wf_store(s->totals, wf_select(passes, carry_at(number, HEAD), carry_at(number, TAIL)),
                     wf_get(st.open));
    }
}

// The stretch after a run's last has no head of that row, even if it is in the next line.
static void join_carries(const tally_line *line, const tally_sorted *s, wf_value x) {
    wf_kernel *k = line->k;
    wf_value count = wf_mul(line->outer, s->stretches);
    wf_unroll(k, 1);
    WF_FOR(k, number, wf_global_id(k), count, wf_global_size(k)) {
        wf_value row = wf_load(s->rows, carry_at(number, TAIL));
        WF_IF(k, wf_ne(row, NO_ROW)) {
            wf_value place = ops_flatten(wf_div(number, s->stretches), line->reader.extent,
                                         wf_cast(row, WF_INDEX));
            wf_value old = tally_load(line->key, x, place, 1);
            wf_var total = wf_var_of(wf_load(s->totals, carry_at(number, TAIL)));
            wf_var next = wf_var_of(wf_add(number, 1));
            WF_WHILE(k,
                     wf_and(wf_lt(wf_get(next), count),
                            wf_eq(wf_load(s->rows,
                                          carry_at(wf_min(wf_get(next), wf_sub(count, 1)), HEAD)),
                                  row))) {
                wf_set(total, word_merged(&line->key->update, wf_get(total),
                                          wf_load(s->totals, carry_at(wf_get(next), HEAD))));
                wf_set(next, wf_add(wf_get(next), 1));
            }
            tally_store(line->key, x, place, word_applied(&line->key->update, old, wf_get(total)));
        }
    }
}

void tally_finish_if_sorted(const tally_line *line, wf_value x) {
    wf_kernel *k = line->k;
    tally_sorted s = tally_declare_sorted(line, WF_READ);
    wf_value sorted = wf_ne(wf_load(s.verdict, 0), 0);
    WF_IF(k, wf_eq(wf_global_id(k), 0))
        wf_store(s.progress, 0, 0);
    WF_IF(k, sorted) {
        join_carries(line, &s, x);
        wf_return(k);
    }
}
