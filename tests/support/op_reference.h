// What each lane-wise op must give, written without the library's evaluator or its conversions.
// A value is its bits, zero-extended to 64.
#ifndef TESTS_OP_REFERENCE_H
#define TESTS_OP_REFERENCE_H

#include <weft/weft.h>

int lane_bits(wf_type type);
// A long double holds every value of every type.
long double exact_value(wf_type type, uint64_t bits);
// Rounds to a float type, or truncates and saturates to an integer type.
uint64_t nearest_bits(wf_type type, long double number);
uint64_t cast_bits(wf_type to, wf_type from, uint64_t bits);
// Any NaN is like any other.
bool alike_bits(wf_type type, uint64_t a, uint64_t b);
// The error in units in the last place; infinite for a wrong NaN, infinity or zero.
double ulps_from(wf_type type, uint64_t bits, long double exact);

enum { MOST_EDGES = 64 };
// Returns their number.
int edge_values(wf_type type, uint64_t edges[MOST_EDGES]);
// Spread over all magnitudes.
uint64_t random_operand(wf_type type);

struct float_operands;
struct integer_operands;

typedef struct op_reference {
    const char *name;
    wf_value (*build1)(wf_value);
    wf_value (*build2)(wf_value, wf_value);
    wf_value (*build3)(wf_value, wf_value, wf_value);
    long double (*on_floats)(const struct float_operands *x);
    uint64_t (*on_integers)(const struct integer_operands *x);
    double ulps; // allowed in f32 and f64; 0 if the result is exact
} op_reference;

// The first op at or after `op` that takes the type, or NULL. A null `op` starts the list.
const op_reference *op_for(wf_type type, const op_reference *op);
#define EACH_OP(op, type) \
    for (const op_reference *(op) = op_for(type, NULL); op; (op) = op_for(type, (op) + 1))
// NULL if no op of that name takes the type.
const op_reference *op_named(const char *name, wf_type type);
wf_value build_reference_op(const op_reference *op, const wf_value x[3]);
long double exact_result(const op_reference *op, wf_type type, const uint64_t x[3]);
uint64_t expected_bits(const op_reference *op, wf_type to, wf_type type, const uint64_t x[3]);

#endif
