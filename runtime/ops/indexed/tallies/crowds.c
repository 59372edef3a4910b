// A deal adds up where each bucket starts in its line. Each `quota` of a line's entries, in that
// order, then stands for a part of the bucket that it ends in, and has a block. That takes the part
// after its own bucket, if the other is crowded.
#include "runtime/ops/indexed/tallies/tallies.h"

enum { MOST_PARTS = 128 }; // of a bucket, as one block merges them

// The last threads look, since the first have piles to measure. Those entries that go nowhere
// follow the last bucket, so that exactly one thread finds the block's part.
static void find_bucket(const tally *t, const tally_crowds *c) {
    wf_kernel *k = t->l.k;
    wf_value part, line = wf_divmod(wf_block_id(k), c->line_parts, &part);
    wf_value buckets = t->l.buckets, row = wf_add(buckets, 1);
    wf_unroll(k, 1);
    WF_FOR(k, bucket, wf_sub(t->l.key->threads - 1, wf_thread_id(k)), row, t->l.key->threads) {
        wf_value bounds[2];
        for (int i = 0; i < 2; i++) {
            wf_value at =
                ops_flatten(tally_dealt_line(t, line), row, wf_min(wf_add(bucket, i), buckets));
            bounds[i] = wf_cast(wf_atomic_load(c->totals, at), WF_INDEX);
        }
        wf_value first = wf_div(bounds[0], c->quota), end = wf_div(bounds[1], c->quota);
        wf_value crowded = wf_gt(wf_sub(bounds[1], bounds[0]), c->crowd);
        wf_value parts = wf_select(crowded, wf_min(wf_sub(end, first), MOST_PARTS), 0);
        WF_IF(k, wf_and(wf_le(first, part), wf_or(wf_lt(part, end), wf_eq(bucket, buckets))))
            wf_store(c->found, 0, wf_construct(WF_VALUES(bucket, first, parts)));
    }
}

tally_crowds tally_look_for_crowds(const tally *t) {
    wf_kernel *k = t->l.k;
    tally_crowds c = {.totals = wf_buffer(k, "totals", WF_U32, WF_READ_WRITE)};
    c.crowd = wf_scalar(k, "crowd", WF_INDEX);
    c.quota = wf_scalar(k, "quota", WF_INDEX);
    c.line_parts = wf_scalar(k, "line_parts", WF_INDEX);
    c.found = wf_shared(k, "found", wf_vector(WF_INDEX, 3), 1);
    c.helps = wf_lt(wf_block_id(k), wf_mul(t->l.outer, c.line_parts));
    WF_IF(k, c.helps)
        find_bucket(t, &c);
    return c;
}

tally_job tally_crowd_job(const tally_crowds *c) {
    wf_value block = wf_block_id(wf_kernel_of(c->found)), found = wf_load(c->found, 0), place;
    wf_value line = wf_divmod(block, c->line_parts, &place);
    wf_value part = wf_sub(place, wf_extract(found, 1));
    return (tally_job){line, wf_extract(found, 0), part, wf_extract(found, 2), wf_sub(block, part)};
}

// One warp of each block that has read them takes the ticket after those of the parts.
void tally_forget_crowds(const tally *t, const tally_crowds *c) {
    wf_kernel *k = t->l.k;
    wf_value readers = wf_mul(t->l.outer, c->line_parts);
    WF_IF(k, wf_and(c->helps, wf_eq(wf_warp_id(k), 0))) {
        wf_var earlier = wf_var_new(k, WF_U32, 0);
        WF_IF(k, wf_eq(wf_lane_id(k), 0))
            wf_set(earlier, wf_atomic_add(t->tickets, readers, 1));
        WF_IF(k, wf_warp_any(wf_eq(wf_cast(wf_add(wf_get(earlier), 1), WF_INDEX), readers))) {
            wf_atomic_store(t->tickets, readers, 0);
            wf_unroll(k, 1);
            WF_FOR(k, at, wf_lane_id(k), wf_len(c->totals), t->l.key->index.warp)
                wf_atomic_store(c->totals, at, 0);
        }
    }
}
