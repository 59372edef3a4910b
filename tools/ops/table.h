// The ops that `weft op`, `weft bench` and `weft dump --op` know. To add one, give it a row in its
// family's file; a new family also needs a line below and one in table.c.
#ifndef TOOLS_TABLE_H
#define TOOLS_TABLE_H

#include <stdio.h>
#include <weft/weft.h>

enum { MAX_INPUTS = 8, MAX_KEYS = 16 };

typedef struct op op;

// One use of an op. Its tensors may be on a device, on the host, or only types and shapes.
typedef struct call {
    const op *op;
    struct {
        const char *name, *value;
    } keys[MAX_KEYS];
    int key_count;
    wf_tensor inputs[MAX_INPUTS], output;
    // For the benchmark: where not 0, the input holds indices below this.
    int64_t index_limits[MAX_INPUTS];
} call;

struct op {
    const char *name;
    const char *inputs[MAX_INPUTS];
    const char *keys; // separated by spaces
    // Sets the output's type and shape. NULL if the op updates its first input.
    void (*describe_output)(call *c);
    wf_status (*run)(wf_stream *stream, const call *c);

    // Every input starts with the type and shape of the benchmark's case. This corrects that,
    // unless it is NULL.
    void (*describe_inputs)(call *c);
    // These two get host tensors. NULL counts each input and the output once.
    double (*fewest_bytes)(const call *host);
    bool (*is_right)(const call *host);

    // For an op that copies out a view of its input: turns x into that view.
    wf_status (*make_view)(const call *c, wf_tensor *x);
    // For an op that arithmetic may bound: its multiplications and additions.
    double (*operations)(const call *c);
};

// Each family ends with a zeroed row.
extern const op gather_ops[], indexed_ops[], kernel_ops[], layout_ops[], matrix_ops[],
    normalize_ops[], pack_ops[], reduce_ops[], scan_ops[], scatter_ops[];

// NULL if there is none.
const op *find_op(const char *name);
// The same, but it refuses an unknown name.
const op *named_op(const char *name);
void list_ops(FILE *file);
int input_count(const op *o);

// Sets the output from the inputs and keys; in place, it is the first input itself.
void describe_output(call *c);
// The type of a sum: as in NumPy, integers and bools widen to 64 bits.
wf_type wide_type(wf_type type);
// Makes the types and shapes that a benchmark case describes. Its keys must be set.
void describe_case(call *c, const wf_tensor *sample);
// Runs a call without data on a rehearsal, and frees that.
void rehearse_call(call c, wf_stream *stream);
// Frees the inputs and the output of a call whose tensors are on a device.
void free_device_call(wf_stream *stream, call *c);

// Keys. The call keeps the strings. A name that the op lacks or a malformed value is refused.

void add_key(call *c, const char *name, const char *value);
const char *text_key(const call *c, const char *name, const char *otherwise);
int64_t integer_key(const call *c, const char *name, int64_t otherwise, int64_t low, int64_t high);
double real_key(const call *c, const char *name, double otherwise);
// A benchmark's number of indices, which it must give.
int64_t count_key(const call *c);
// Axes of the first input, joined by +. Negative ones count from the last, and come back wrapped.
// Returns how many, or -1 if the key is absent.
int axes_key(const call *c, const char *name, int axes[WF_MAX_RANK]);
// One such axis.
int axis_key(const call *c, int otherwise);
// Refuses a type that files and references lack.
wf_type dtype_named(const char *name);
// Extents joined by x. Returns how many.
int shape_key(const call *c, int64_t shape[WF_MAX_RANK]);
// The key `value` or else 0, as a number and as an element of the output.
long double value_key(const call *c);
uint64_t value_bits(const call *c);
// How far past an aligned address a benchmark starts an input, or with MAX_INPUTS the output.
size_t misalignment_bytes(const call *c, int position);

#endif
