// Random strided views, each with a copy of its memory on the host for a reference to work on.
#ifndef TESTS_MIRRORED_H
#define TESTS_MIRRORED_H

#include "samples.h"

typedef struct mirrored {
    wf_tensor view, memory; // on the device
    char *host;             // all of `memory`
} mirrored;

// How many random cases a test takes: many more with WEFT_TEST_FULL.
int random_cases(int usual);
// Any type that a tensor can hold.
wf_type random_type(void);
// A shape of at most `most` elements, with odd and tiny extents and now and then an empty one.
wf_tensor random_shape(int rank, int64_t most);
// The same with some extents made 1 and some leading axes dropped.
wf_tensor random_broadcastable(wf_tensor shape);

typedef enum view_kind {
    VIEW_DENSE,    // axes in any order
    VIEW_WRITABLE, // also gaps, reversed axes, and junk strides where the extent is 1
    VIEW_ANY,      // also zero and overlapping strides
} view_kind;

// Holds numbers that every type can be cast to and from, and may start anywhere.
mirrored random_view(wf_type type, wf_tensor shape, view_kind kind);
// Replaces the numbers with random bits, such as NaNs with payloads.
void scramble(const mirrored *m);

// The coordinate of a row-major position.
void find_coordinate(const wf_tensor *tensor, int64_t position, int64_t *coordinate);
// The host's copy of an element. The view is broadcast to `rank` axes.
char *mirror_at(const mirrored *m, int rank, const int64_t *coordinate);
// The device's memory equals the host's, between the view's elements too. A failure describes
// both views.
void assert_mirrored(const mirrored *out, const mirrored *x);

#endif
