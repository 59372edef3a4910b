// What the suites of matmul and attention share: operands placed in memory in the ways that the
// planners tell apart, and a choice of cases for each device.
#ifndef TESTS_MATRICES_H
#define TESTS_MATRICES_H

#include "mirrored.h"

// Nearly every case compiles a kernel of its own, which a CPU does slowly. WEFT_TEST_FULL=1 gives
// compiled CPU devices all cases.
typedef enum case_reach {
    EVERYWHERE,
    INTERPRETED, // and on GPUs
    LARGE,       // on GPUs alone
} case_reach;

bool reaches_device(case_reach reach);

typedef enum placement {
    ROW_MAJOR,
    TRANSPOSED,  // the last two axes are stored the other way round
    INTERLEAVED, // the two before the last are, as in [batch, sequence, heads, size]
    PADDED,      // rows start on multiples of 16 bytes, with gaps between them
    SHIFTED,     // one element off that, with an odd pitch
    BACKWARDS,   // strides are negative and leave gaps, and are junk where the extent is 1
    SLIDING,     // every stride is 1, so elements overlap
    REPEATED,    // every stride but the last is 0
} placement;

// "2x3", or "" for rank 0.
wf_tensor shape_named(const char *text);
// Each element is a number from `draw`. The gaps have all bits set, which is a NaN, and so have the
// elements if `draw` is NULL.
mirrored placed_tensor(wf_type type, wf_tensor shape, placement how, double (*draw)(void));
// What the host's copy holds, broadcast to that shape and in row-major order.
double *mirrored_numbers(const mirrored *m, const wf_tensor *shape);
// Each element is within its slack of the expected number, or is that number cast to its type if
// `slacks` is NULL. The gaps are as they were.
void assert_placed(const mirrored *out, const double *expected, const double *slacks);

#endif
