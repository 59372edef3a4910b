// A scale is laid out as an f32. Its exponent is that of the largest term, and its fraction counts
// how often the digits have wrapped. If that term is not finite, the others come to 0, and the
// digits say which infinities there were.
#include "runtime/ops/indexed/tallies/fixed_point.h"

enum {
    EXPONENT = 0x7F800000,
    LEAST_EXPONENT = 1 << 23, // which subnormals share
    WRAPS = LEAST_EXPONENT - 1,
    NO_WRAPS = 1 << 22,
    ABOVE = 1,
    BELOW = INT32_MIN,
};

// The digits of a term that is 2 to the power of its scale's exponent.
static const double ONE = 0x1p27;

static wf_value in_block(wf_value array) {
    return wf_with(array, WF_BLOCK_SCOPE);
}

// A NaN counts as both.
static void note_infinities(const fixed_sums *sums, const fixed_terms *terms) {
    wf_kernel *k = wf_kernel_of(sums->digits);
    wf_value infinity = wf_highest(k, WF_F32), finite = wf_constant(k, WF_BOOL, 1);
    for (int i = 0; i < terms->count; i++)
        finite = wf_and(finite, wf_lt(wf_abs(terms->value[i]), infinity));
    WF_IF(k, wf_not(finite))
        for (int i = 0; i < terms->count; i++) {
            wf_value above = wf_cast(wf_not(wf_lt(terms->value[i], infinity)), WF_I32);
            wf_value below = wf_cast(wf_not(wf_gt(terms->value[i], wf_neg(infinity))), WF_I32);
            wf_atomic_or(in_block(sums->digits), terms->slot[i], wf_or(above, wf_shl(below, 31)));
        }
}

static void measure(const fixed_sums *sums, const fixed_terms *terms) {
    wf_value scales = in_block(sums->scales), old[FIXED_MOST_BATCH];
    for (int i = 0; i < terms->count; i++)
        old[i] = wf_atomic_load(scales, terms->slot[i]);
    for (int i = 0; i < terms->count; i++) {
        wf_value exponent = wf_and(wf_bitcast(terms->value[i], WF_I32), EXPONENT);
        wf_value scale = wf_max(wf_or(exponent, NO_WRAPS), LEAST_EXPONENT | NO_WRAPS);
        WF_IF(wf_kernel_of(scale), wf_and(fixed_is_term(terms->value[i]), wf_gt(scale, old[i])))
            wf_atomic_max(scales, terms->slot[i], scale);
    }
    note_infinities(sums, terms);
}

// Flipping an exponent's bits gives 2 over its power. One factor could overflow.
static wf_value digits_of(wf_value value, wf_value scale) {
    wf_value factor = wf_bitcast(wf_and(wf_not(scale), EXPONENT), WF_F32);
    return wf_cast(wf_rint(wf_mul(wf_mul(value, factor), ONE / 2)), WF_I32);
}

static void add(const fixed_sums *sums, const fixed_terms *terms) {
    wf_kernel *k = wf_kernel_of(sums->digits);
    wf_value scales = in_block(sums->scales), wrapped = wf_zero(k, WF_I32);
    wf_value slot[FIXED_MOST_BATCH], digits[FIXED_MOST_BATCH], wraps[FIXED_MOST_BATCH];
    for (int i = 0; i < terms->count; i++) {
        slot[i] = terms->slot[i];
        digits[i] = digits_of(terms->value[i], wf_atomic_load(scales, slot[i]));
        if (i % FIXED_GROUP == 0)
            continue;
        wf_value same = wf_eq(slot[i - 1], slot[i]);
        digits[i] = wf_select(same, wf_add(digits[i - 1], digits[i]), digits[i]);
        slot[i - 1] = wf_select(same, fixed_spare_slot(sums), slot[i - 1]);
    }
    for (int i = 0; i < terms->count; i++) {
        wf_value before = wf_atomic_add(in_block(sums->digits), slot[i], digits[i]);
        wf_value after = wf_add(before, digits[i]);
        wraps[i] = wf_and(wf_xor(after, before), wf_xor(after, digits[i])); // in its sign
        wrapped = wf_or(wrapped, wraps[i]);
    }
    WF_IF(k, wf_lt(wrapped, 0))
        for (int i = 0; i < terms->count; i++)
            WF_IF(k, wf_lt(wraps[i], 0))
                wf_atomic_add(scales, slot[i], wf_or(wf_shr(digits[i], 31), 1));
}

void fixed_take(const fixed_sums *sums, const fixed_terms *terms, wf_value round) {
    WF_IF(wf_kernel_of(round), wf_eq(round, 0))
        measure(sums, terms);
    else
        add(sums, terms);
}

wf_value fixed_total(const fixed_sums *sums, wf_value slot) {
    wf_value scale = wf_load(sums->scales, slot), digits = wf_load(sums->digits, slot);
    wf_value exponent = wf_and(scale, EXPONENT), wraps = wf_sub(wf_and(scale, WRAPS), NO_WRAPS);
    wf_value both = wf_and(wf_eq(exponent, EXPONENT), wf_eq(digits, ABOVE | BELOW));
    wf_value whole =
        wf_fma(wf_cast(wraps, WF_F32), 0x1p32, wf_cast(wf_select(both, 0, digits), WF_F32));
    // With no terms, this is a negative number times 0.
    return wf_mul(wf_mul(whole, 1 / ONE), wf_bitcast(exponent, WF_F32));
}
