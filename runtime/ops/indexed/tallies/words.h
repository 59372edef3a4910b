// What tallies hold of an update: one word, which shared memory can combine in any order. A float
// that is added stays an f32, for fixed point. Any other becomes a u32 for a single atomic, in such
// a way that 0 changes nothing. All these take vectors too.
#ifndef OPS_TALLY_WORDS_H
#define OPS_TALLY_WORDS_H

#include "runtime/ops/indexed/indexed.h"

bool word_suits(const update_key *update);
bool word_is_float(const update_key *update);

static inline wf_type word_type(const update_key *update, int lanes) {
    return wf_vector(word_is_float(update) ? WF_F32 : WF_U32, lanes);
}

// The word of no updates, and whether any lane of some is not that.
wf_value word_nothing(wf_kernel *k, const update_key *update, int lanes);
wf_value word_counts(const update_key *update, wf_value words);

wf_value word_of(const update_key *update, wf_value value);
wf_value word_merged(const update_key *update, wf_value a, wf_value b);
// The same in shared memory, for a single u32.
void word_merge_into(const update_key *update, wf_value array, wf_value place, wf_value word);
// An element of x, after the updates that the word holds.
wf_value word_applied(const update_key *update, wf_value old, wf_value word);

#endif
