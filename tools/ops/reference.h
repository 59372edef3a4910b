// What the ops' references share. They compute in double on the host, and use nothing of the
// library's arithmetic.
#ifndef TOOLS_REFERENCE_H
#define TOOLS_REFERENCE_H

#include <math.h>
#include <string.h>
#include <weft/ops.h>

// What one element of a result should be, before it is rounded to the output's type.
typedef struct expectation {
    double value;
    double squares; // the sum of the squared terms that went into it; 0 if it must be exact
    double excess;  // what rounding has added to the value
} expectation;

// Kahan's sum, since over millions of terms a plain one errs more than an op on f64 may.
static inline void add_term(expectation *sum, double term) {
    double corrected = term - sum->excess, total = sum->value + corrected;
    sum->excess = isfinite(total) ? total - sum->value - corrected : 0;
    sum->value = total;
    sum->squares += term * term;
}

void apply_update(wf_update_kind kind, expectation *result, double update);

bool is_as_expected(const wf_tensor *output, int64_t position, expectation wanted);
void report_difference(const wf_tensor *output, int64_t position, expectation wanted);

typedef expectation (*reference)(const void *context, int64_t position);

// Compares every element, on all cores, and reports the first that differs.
bool agrees(const wf_tensor *output, reference expect, const void *context);

// Compares two views of one shape and type, whatever their strides, and reports if they differ.
bool same_bits(const wf_tensor *got, const wf_tensor *wanted);

static inline double from_f32_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline double from_f16_bits(uint32_t bits) {
    uint32_t sign = (bits & 0x8000) << 16, rest = (bits & 0x7FFF) << 13;
    if ((bits & 0x7C00) == 0x7C00)
        return from_f32_bits(sign | 0x7F800000 | rest);
    return from_f32_bits(sign | rest) * 0x1p112; // the difference of the exponents' biases
}

// An element of a row-major host tensor. Inline, because checks read billions.
static inline double element(const wf_tensor *tensor, int64_t position) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case WF_BOOL: return ((const uint8_t *)data)[position] != 0;
    case WF_I8: return ((const int8_t *)data)[position];
    case WF_I16: return ((const int16_t *)data)[position];
    case WF_I32: return ((const int32_t *)data)[position];
    case WF_I64: return (double)((const int64_t *)data)[position];
    case WF_U8: return ((const uint8_t *)data)[position];
    case WF_U16: return ((const uint16_t *)data)[position];
    case WF_U32: return ((const uint32_t *)data)[position];
    case WF_U64: return (double)((const uint64_t *)data)[position];
    case WF_F16: return from_f16_bits(((const uint16_t *)data)[position]);
    case WF_BF16: return from_f32_bits((uint32_t)((const uint16_t *)data)[position] << 16);
    case WF_F32: return ((const float *)data)[position];
    default: return ((const double *)data)[position];
    }
}

#endif
