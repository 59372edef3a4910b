// What softmax and the norms have in common: find a row's center, add up some terms of the
// deviations from it, and turn each deviation into a result with the help of those sums.
#ifndef NORMALIZE_FORMULA_H
#define NORMALIZE_FORMULA_H

#include "runtime/ops/common.h"

enum { NORM_MAX_SUMS = 2 };

// Of some of a row's elements. All are floats, with a lane for each row that a thread works on.
typedef struct norm_summary {
    wf_value center, count, sums[NORM_MAX_SUMS];
} norm_summary;

typedef struct norm_factors {
    wf_value scale, offset;
} norm_factors;

typedef enum norm_center { NORM_ZERO, NORM_MAX, NORM_MEAN } norm_center;

typedef struct norm_formula {
    const char *name;
    norm_center center;
    int sum_count;
    // What a deviation adds to one of the sums.
    wf_value (*term)(wf_value deviation, int sum);
    // Corrects the sums for deviations that have all grown by `shift`.
    void (*shift)(norm_summary *summary, wf_value shift);
    norm_factors (*factors)(const norm_summary *row, wf_value epsilon);
    wf_value (*result)(wf_value deviation, norm_factors factors);
    const struct norm_formula *when_narrow; // a cheaper one for outputs of 8 or 16 bits, or NULL
} norm_formula;

typedef struct norm_request {
    const norm_formula *formula;
    int first_axis, axis_count;     // of a row
    const wf_tensor *weight, *bias; // shaped as a row, or NULL
    double epsilon;
} norm_request;

// For tensors that have passed their checks.
wf_status norm_run(wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                   const norm_request *request);

#endif
