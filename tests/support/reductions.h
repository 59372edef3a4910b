// The built-in reductions, each with a reference in long double and inputs that would show a term
// that it lost or took twice.
#ifndef TESTS_REDUCTIONS_H
#define TESTS_REDUCTIONS_H

#include "samples.h"

// Those of one result, in row-major order.
typedef struct terms {
    const double *at;
    int64_t count;
} terms;

typedef struct reduction {
    const char *name;
    wf_status (*run)(wf_stream *, const wf_tensor *, const wf_tensor *, const int *, int);
    long double (*reference)(terms t);
    // All but GIVES_FLOAT are exact on the inputs below.
    enum { GIVES_TOTAL, GIVES_FLOAT, GIVES_ELEMENT, GIVES_POSITION, GIVES_TRUTH } gives;
    // Ranges of whole numbers. A result has about two rare terms.
    int usual[2], rare[2];
} reduction;

enum { REDUCTION_COUNT = 13 };
extern const reduction reductions[REDUCTION_COUNT];
const reduction *reduction_named(const char *name);

// Nearly every case compiles a kernel of its own, so outside the interpreter and WEFT_TEST_FULL=1
// a suite runs one case in `spacing`, and a simulated GPU a fifth of those.
void add_some_cases(TCase *tests, const TTest *test, int count, int spacing);

// Below, `mask` has a bit for each axis to reduce.

// `with_nans` makes some of the rare terms NaN.
wf_tensor input_for(const reduction *r, wf_type type, int rank, const int64_t *shape, unsigned mask,
                    bool with_nans);
// Without the reduced axes, and full of a number that is seldom right.
wf_tensor output_for(const wf_tensor *x, unsigned mask, wf_type type);
// Returns how many.
int axes_in(unsigned mask, int axes[WF_MAX_RANK]);
void assert_reduced(const reduction *r, const wf_tensor *out, const wf_tensor *x, unsigned mask);
// Runs the op and checks it. A `type` of 0 means NumPy's, but f32 for a float from integers.
wf_tensor checked_reduction(const reduction *r, const wf_tensor *x, unsigned mask, wf_type type);

#endif
