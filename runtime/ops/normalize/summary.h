// Summaries of elements, and how they merge within a thread and within a team.
#ifndef NORMALIZE_SUMMARY_H
#define NORMALIZE_SUMMARY_H

#include "runtime/ops/normalize/plan.h"

enum { NORM_MAX_ITEMS = NORM_MAX_HELD + 3 * WF_MAX_LANES, NORM_FIELDS = 2 + NORM_MAX_SUMS };

// A step, or one element at the edge of a ragged row.
typedef struct norm_item {
    wf_value valid;
    wf_value position; // in the row, of its first element; one that exists even if it is not valid
    wf_value value;
} norm_item;

typedef struct norm_items {
    int count;
    norm_item at[NORM_MAX_ITEMS];
} norm_items;

// Of the calling thread's items.
norm_summary norm_summarize(const norm_key *key, const norm_items *items);
// Of its whole team's, and of what each member has in `others` unless that is NULL. The items'
// terms are taken from the row's own center, so their results can use them again.
norm_summary norm_summarize_row(const norm_key *key, const norm_items *items, wf_value length,
                                const norm_summary *others);
wf_value norm_deviation(const norm_key *key, const norm_item *item, wf_value center);

norm_summary norm_empty(wf_kernel *k, const norm_key *key);
norm_summary norm_merge(const norm_key *key, norm_summary a, norm_summary b);
// Every member gets the same bits.
norm_summary norm_merge_team(const norm_key *key, norm_summary own, wf_value length);

// As a struct of NORM_FIELDS, for variables and memory.
wf_value norm_pack(norm_summary summary);
norm_summary norm_unpack(wf_value packed);

#endif
