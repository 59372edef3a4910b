#include "ops/reference.h"

#include "io/fail.h"

#include <inttypes.h>
#include <math.h>

// A float may be off by the last rounding, and by what its accumulator lost. Errors of rounding add
// up like a random walk, so that loss is measured against the root of the terms' squares: a bound
// from their absolute sum would hide thousands of missing terms. It admits a plain loop over a
// million terms.
static const struct {
    double rounding, smallest, accumulation;
} tolerances[] = {
    [WF_F16] = {0x1p-11, 0x1p-24, 0x1p-13},
    [WF_BF16] = {0x1p-8, 0x1p-133, 0x1p-13},
    [WF_F32] = {0x1p-24, 0x1p-149, 0x1p-13},
    [WF_F64] = {0x1p-53, 0x1p-1074, 0x1p-42},
};

static bool is_close(double got, expectation wanted, wf_type type) {
    return (isnan(got) && isnan(wanted.value)) ||
           fabs(got - wanted.value) < tolerances[type].rounding * fabs(wanted.value) +
                                          tolerances[type].smallest +
                                          tolerances[type].accumulation * sqrt(wanted.squares);
}

static bool wraps_to(double got, double wanted, uint64_t mask) {
    return fabs(got - wanted) < 0x1p63 && ((uint64_t)(int64_t)(got - wanted) & mask) == 0;
}

bool is_as_expected(const wf_tensor *output, int64_t position, expectation wanted) {
    double got = element(output, position);
    if (got == wanted.value)
        return true;
    if (wf_type_is_float(output->type))
        return is_close(got, wanted, output->type);
    return wraps_to(got, wanted.value, UINT64_MAX >> (64 - 8 * wf_type_size(output->type)));
}

void report_difference(const wf_tensor *output, int64_t position, expectation wanted) {
    report("element %" PRId64 " is %.9g, but should be %.9g", position, element(output, position),
           wanted.value);
}

bool agrees(const wf_tensor *output, reference expect, const void *context) {
    int64_t count = wf_tensor_count(output), first_wrong = count;
    // Short turns share out the costly elements, which lie together.
#pragma omp parallel for schedule(static, 16) reduction(min : first_wrong)
    for (int64_t position = 0; position < count; position++)
        if (!is_as_expected(output, position, expect(context, position)) && position < first_wrong)
            first_wrong = position;
    if (first_wrong < count)
        report_difference(output, first_wrong, expect(context, first_wrong));
    return first_wrong == count;
}

void apply_update(wf_update_kind kind, expectation *result, double update) {
    double old = result->value;
    switch (kind) {
    case WF_UPDATE_REPLACE: *result = (expectation){.value = update}; break;
    case WF_UPDATE_ADD: add_term(result, update); break;
    case WF_UPDATE_MULTIPLY: *result = (expectation){old * update, pow(old * update, 2), 0}; break;
    case WF_UPDATE_MINIMUM: *result = (expectation){.value = fmin(old, update)}; break;
    case WF_UPDATE_MAXIMUM: *result = (expectation){.value = fmax(old, update)}; break;
    case WF_UPDATE_OR: result->value = (double)((int64_t)old | (int64_t)update); break;
    }
}
