#include "runtime/ops/indexed/tallies/words.h"

#define SIGN UINT32_C(0x80000000)

static bool is_extreme(const update_key *update) {
    return update->kind == WF_UPDATE_MINIMUM || update->kind == WF_UPDATE_MAXIMUM;
}

bool word_suits(const update_key *update) {
    return update->reducer && update->kind != WF_UPDATE_MULTIPLY &&
           wf_type_size(update->type) <= sizeof(uint32_t) &&
           (update->type != WF_BOOL || update->values_type == WF_BOOL); // a pile holds no bools
}

bool word_is_float(const update_key *update) {
    return wf_type_is_float(update->type) && !is_extreme(update);
}

static wf_value bits_as(wf_type scalar, wf_value value) {
    return wf_bitcast(value, wf_vector(scalar, wf_type_lanes(wf_type_of(value))));
}

wf_value word_nothing(wf_kernel *k, const update_key *update, int lanes) {
    wf_type type = word_type(update, lanes);
    return word_is_float(update) ? wf_constant(k, type, -0.0) : wf_zero(k, type);
}

wf_value word_counts(const update_key *update, wf_value words) {
    wf_value nothing = word_nothing(wf_kernel_of(words), update, 1);
    return wf_any(wf_ne(bits_as(WF_U32, words), bits_as(WF_U32, nothing)));
}

// The bits to flip, so that the extreme wanted is the greatest u32. A negative float runs
// backwards.
static wf_value flips(const update_key *update, wf_value is_negative_float) {
    uint32_t turn = update->kind == WF_UPDATE_MINIMUM ? UINT32_MAX : 0;
    bool has_sign = wf_type_is_float(update->type) || wf_type_is_signed(update->type);
    wf_value usual =
        wf_constant(wf_kernel_of(is_negative_float), WF_U32, has_sign ? turn ^ SIGN : turn);
    return wf_type_is_float(update->type)
               ? wf_select(is_negative_float, ~turn,
                           ops_spread(usual, wf_type_lanes(wf_type_of(is_negative_float))))
               : usual;
}

// A NaN beats all, and comes back as one.
wf_value word_of(const update_key *update, wf_value value) {
    value = indexed_widen(update, value);
    if (word_is_float(update))
        return value;
    bool is_float = wf_type_is_float(update->type);
    wf_value bits = is_float ? bits_as(WF_U32, value) : wf_cast(value, WF_U32);
    if (!is_extreme(update))
        return bits;
    bits = wf_xor(bits, flips(update, wf_ge(bits, SIGN)));
    return is_float ? wf_select(wf_is_nan(value), UINT32_MAX, bits) : bits;
}

wf_value word_merged(const update_key *update, wf_value a, wf_value b) {
    return is_extreme(update) ? wf_max(a, b) : update->combine(a, b);
}

void word_merge_into(const update_key *update, wf_value array, wf_value place, wf_value word) {
    bool adds = update->kind == WF_UPDATE_ADD;
    (is_extreme(update) ? wf_atomic_max
     : adds             ? wf_atomic_add
                        : wf_atomic_or)(wf_with(array, WF_BLOCK_SCOPE), place, word);
}

wf_value word_applied(const update_key *update, wf_value old, wf_value word) {
    if (is_extreme(update)) {
        bool least = update->kind == WF_UPDATE_MINIMUM;
        word = wf_xor(word, flips(update, least ? wf_ge(word, SIGN) : wf_lt(word, SIGN)));
    }
    wf_type narrow = wf_type_is_float(update->type)    ? WF_F32
                     : wf_type_is_signed(update->type) ? WF_I32
                                                       : WF_U32;
    return indexed_updated(update, old,
                           wf_cast(bits_as(narrow, word), indexed_accumulator(update)));
}
