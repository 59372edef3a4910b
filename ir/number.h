// Scalar types and their values. A value is its bits, zero-extended to 64.
#ifndef IR_NUMBER_H
#define IR_NUMBER_H

#include <locale.h>
#include <weft/base.h>

typedef enum ir_kind {
    IR_BOOLEAN = 1 << 0,
    IR_SIGNED = 1 << 1,
    IR_UNSIGNED = 1 << 2,
    IR_FLOAT = 1 << 3,
    IR_STORAGE_FLOAT = 1 << 4,
} ir_kind;

typedef struct ir_scalar_info {
    const char *names[WF_MAX_LANES]; // by lanes
    ir_kind kind;
    int bits;
    int fraction_bits;
} ir_scalar_info;

extern const ir_scalar_info ir_scalars[];

// Whether values can have this type.
static inline bool ir_is_data(wf_type type) {
    return (type & 0xFF) > WF_VOID && (type & 0xFF) < WF_STRUCT && type >> 8 < WF_MAX_LANES;
}
// Of a type's lanes. An index that is not yet specialized counts as 64 bits.
static inline const ir_scalar_info *ir_scalar(wf_type type) {
    return &ir_scalars[ir_is_data(type) || type == WF_STRUCT ? type & 0xFF : WF_VOID];
}
// `scalar`, with the lanes of `like`.
wf_type ir_with_scalar(wf_type like, wf_type scalar);
// The unsigned scalar of the same width as the type's lanes.
wf_type ir_unsigned_of(wf_type type);

static inline uint64_t ir_truncate(wf_type type, uint64_t bits) {
    return bits & ~UINT64_C(0) >> (64 - ir_scalar(type)->bits) % 64;
}
// Extends the sign, if the type has one.
int64_t ir_to_int(wf_type type, uint64_t bits);
double ir_to_double(wf_type type, uint64_t bits);
// To a float type, rounding to nearest even. Every NaN becomes the one positive quiet NaN.
uint64_t ir_from_double(wf_type type, double number);
uint64_t ir_convert(wf_type to, wf_type from, uint64_t bits);
uint64_t ir_lowest(wf_type type);
uint64_t ir_highest(wf_type type);

// A number as a user wrote it, before it has a type.
typedef enum ir_literal_kind {
    IR_INT_LITERAL,
    IR_UINT_LITERAL,
    IR_FLOAT_LITERAL,
    IR_BOOL_LITERAL,
} ir_literal_kind;

typedef struct ir_literal {
    ir_literal_kind kind;
    uint64_t bits;
} ir_literal;

enum { IR_NUMBER_TEXT = 48 };

// False if the type cannot hold it. Floats round, though not to infinity; nothing else changes.
bool ir_fit_literal(wf_type type, ir_literal literal, uint64_t *bits);
const char *ir_literal_text(ir_literal literal, char text[IR_NUMBER_TEXT]);
// The shortest text that reads back as the same value.
const char *ir_number_text(wf_type type, uint64_t bits, char text[IR_NUMBER_TEXT]);
// In which numbers are read and written, whatever the program's own locale.
locale_t ir_c_locale(void);

#endif
