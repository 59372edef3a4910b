// A sum is an integer of 55 bits. Its low word is in the digits, and the rest is the fraction of a
// scale that is laid out as an f32, under the exponent of the largest term. If that term is not
// finite, all terms come to 0, and the digits say which infinities there were.
#include "runtime/ops/indexed/tallies/fixed_point.h"

enum {
    EXPONENT = 0x7F800000,
    FRACTION_BITS = 23,
    EXPONENT_BIAS = 127,
    LEAST_EXPONENT = 1 << FRACTION_BITS, // which subnormals share
    HIGH_ZERO = LEAST_EXPONENT / 2,      // the fraction of a sum of 0
    SUM_BITS = 53, // of its size, which leaves room for the carries that are on their way
};

static wf_value power_of_two(wf_value exponent) {
    return wf_bitcast(wf_shl(wf_add(exponent, EXPONENT_BIAS), FRACTION_BITS), WF_F32);
}

wf_value fixed_slot(const fixed_sums *sums, wf_value cell) {
    return ops_flatten(wf_and(cell, -FIXED_BANKS), wf_int(sums->lanes - 1), cell);
}

wf_value fixed_spare_slot(const fixed_sums *sums) {
    wf_value first = wf_sub(wf_len(sums->digits), FIXED_SPARE_CELLS * sums->lanes);
    return wf_add(first, wf_lane_id(wf_kernel_of(first)));
}

void fixed_expect(fixed_sums *sums, wf_value terms) {
    wf_value count_bits = wf_sub(32, wf_leading_zeros(wf_cast(terms, WF_I32)));
    sums->bits = wf_sub(SUM_BITS, wf_cast(count_bits, WF_I32));
}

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
            wf_atomic_or(in_block(sums->digits), terms->slot[i],
                         wf_cast(wf_or(above, wf_shl(below, 1)), WF_U32));
        }
}

// Atomics on one address wait for each other. So within a group, a term for the same sum as the
// next is handed on to that, and its own atomics go to a spare slot.
static void hand_on(const fixed_sums *sums, const fixed_terms *terms, wf_combine combine,
                    wf_value *amounts, wf_value *slots) {
    for (int i = 0; i < terms->count; i++) {
        slots[i] = terms->slot[i];
        if (i % terms->group == 0)
            continue;
        wf_value same = wf_eq(terms->slot[i - 1], slots[i]);
        amounts[i] = wf_select(same, combine(amounts[i - 1], amounts[i]), amounts[i]);
        slots[i - 1] = wf_select(same, fixed_spare_slot(sums), slots[i - 1]);
    }
}

static void measure(const fixed_sums *sums, const fixed_terms *terms) {
    wf_value slot[FIXED_MOST_BATCH], scale[FIXED_MOST_BATCH] = {0};
    for (int i = 0; i < terms->count; i++) {
        wf_value bits = wf_bitcast(terms->value[i], WF_I32);
        wf_value exponent = wf_max(wf_and(bits, EXPONENT), LEAST_EXPONENT);
        scale[i] = wf_select(wf_eq(bits, INT32_MIN), 0, wf_or(exponent, HIGH_ZERO));
    }
    hand_on(sums, terms, WF_MAX, scale, slot);
    for (int i = 0; i < terms->count; i++)
        wf_atomic_max(in_block(sums->scales), slot[i], scale[i]);
    note_infinities(sums, terms);
}

// Flipping an exponent's bits gives 2 over its power, which leaves the value under 4. One factor
// could overflow.
static wf_value in_units(const fixed_sums *sums, wf_value value, wf_value scale) {
    wf_value factor = wf_bitcast(wf_and(wf_not(scale), EXPONENT), WF_F32);
    return wf_cast(wf_rint(wf_mul(wf_mul(value, factor), power_of_two(wf_sub(sums->bits, 2)))),
                   WF_I64);
}

static void add(const fixed_sums *sums, const fixed_terms *terms) {
    wf_value scales = in_block(sums->scales);
    wf_value slot[FIXED_MOST_BATCH], units[FIXED_MOST_BATCH] = {0}, before[FIXED_MOST_BATCH];
    for (int i = 0; i < terms->count; i++)
        units[i] = in_units(sums, terms->value[i], wf_atomic_load(scales, terms->slot[i]));
    hand_on(sums, terms, WF_SUM, units, slot);
    for (int i = 0; i < terms->count; i++)
        before[i] = wf_atomic_add(in_block(sums->digits), slot[i], wf_cast(units[i], WF_U32));
    for (int i = 0; i < terms->count; i++)
        wf_atomic_add(scales, slot[i], wf_cast(ops_high_word(before[i], units[i]), WF_I32));
}

void fixed_take(const fixed_sums *sums, const fixed_terms *terms, wf_value round) {
    WF_IF(wf_kernel_of(round), wf_eq(round, 0))
        measure(sums, terms);
    else
        add(sums, terms);
}

wf_value fixed_total(const fixed_sums *sums, wf_value place) {
    wf_value scale = wf_load(sums->scales, place), digits = wf_load(sums->digits, place);
    wf_value exponent = wf_and(scale, EXPONENT),
             high = wf_sub(wf_and(scale, LEAST_EXPONENT - 1), HIGH_ZERO);
    wf_value units = wf_or(wf_shl(wf_cast(high, WF_I64), 32), wf_cast(digits, WF_I64));
    wf_value sign = wf_cast(wf_sub(wf_and(digits, 1), wf_shr(digits, 1)), WF_I32);
    units = wf_select(wf_eq(exponent, EXPONENT), wf_cast(sign, WF_I64), units);
    // With no terms, this is a negative number times 0.
    return wf_mul(wf_mul(wf_cast(units, WF_F32), power_of_two(wf_sub(1, sums->bits))),
                  wf_bitcast(exponent, WF_F32));
}
