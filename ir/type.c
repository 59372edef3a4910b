// The table of scalar types. A wf_type is a scalar in its low byte and lanes - 1 above that.
#include "ir/number.h"

#include <string.h>

#define NAMES(s)                                                           \
    {s,      s "x2",  s "x3",  s "x4",  s "x5",  s "x6",  s "x7",  s "x8", \
     s "x9", s "x10", s "x11", s "x12", s "x13", s "x14", s "x15", s "x16"}

const ir_scalar_info ir_scalars[] = {
    [WF_VOID] = {{"void"}, 0, 0, 0},
    [WF_BOOL] = {NAMES("bool"), IR_BOOLEAN, 1, 0},
    [WF_I8] = {NAMES("i8"), IR_SIGNED, 8, 0},
    [WF_I16] = {NAMES("i16"), IR_SIGNED, 16, 0},
    [WF_I32] = {NAMES("i32"), IR_SIGNED, 32, 0},
    [WF_I64] = {NAMES("i64"), IR_SIGNED, 64, 0},
    [WF_U8] = {NAMES("u8"), IR_UNSIGNED, 8, 0},
    [WF_U16] = {NAMES("u16"), IR_UNSIGNED, 16, 0},
    [WF_U32] = {NAMES("u32"), IR_UNSIGNED, 32, 0},
    [WF_U64] = {NAMES("u64"), IR_UNSIGNED, 64, 0},
    [WF_INDEX] = {NAMES("index"), IR_SIGNED, 64, 0},
    [WF_F8E4M3] = {NAMES("f8e4m3"), IR_STORAGE_FLOAT, 8, 3},
    [WF_F8E5M2] = {NAMES("f8e5m2"), IR_STORAGE_FLOAT, 8, 2},
    [WF_F16] = {NAMES("f16"), IR_FLOAT, 16, 10},
    [WF_BF16] = {NAMES("bf16"), IR_FLOAT, 16, 7},
    [WF_F32] = {NAMES("f32"), IR_FLOAT, 32, 23},
    [WF_F64] = {NAMES("f64"), IR_FLOAT, 64, 52},
    [WF_STRUCT] = {{"struct"}, 0, 0, 0},
};

wf_type wf_vector(wf_type scalar, int lanes) {
    bool exists = ir_is_data(scalar) && scalar >> 8 == 0 && lanes >= 1 && lanes <= WF_MAX_LANES;
    return exists ? scalar | (wf_type)(lanes - 1) << 8 : WF_VOID;
}

wf_type wf_type_scalar(wf_type type) {
    return type & 0xFF;
}

int wf_type_lanes(wf_type type) {
    return ir_is_data(type) ? (int)(type >> 8) + 1 : 1;
}

wf_type ir_with_scalar(wf_type like, wf_type scalar) {
    return wf_vector(wf_type_scalar(scalar), wf_type_lanes(like));
}

wf_type ir_unsigned_of(wf_type type) {
    int bits = ir_scalar(type)->bits;
    return bits <= 8 ? WF_U8 : bits == 16 ? WF_U16 : bits == 32 ? WF_U32 : WF_U64;
}

size_t wf_type_size(wf_type type) {
    return (size_t)(ir_scalar(type)->bits + 7) / 8 * (size_t)wf_type_lanes(type);
}

bool wf_type_is_float(wf_type type) {
    return ir_scalar(type)->kind & (IR_FLOAT | IR_STORAGE_FLOAT);
}

bool wf_type_is_integer(wf_type type) {
    return ir_scalar(type)->kind & (IR_SIGNED | IR_UNSIGNED);
}

bool wf_type_is_signed(wf_type type) {
    return ir_scalar(type)->kind == IR_SIGNED;
}

const char *wf_type_name(wf_type type) {
    return ir_scalar(type)->names[wf_type_lanes(type) - 1];
}

wf_type wf_type_parse(const char *name) {
    for (int lanes = 1; name && lanes <= WF_MAX_LANES; lanes++)
        for (wf_type scalar = WF_BOOL; scalar < WF_STRUCT; scalar++)
            if (strcmp(name, ir_scalars[scalar].names[lanes - 1]) == 0)
                return wf_vector(scalar, lanes);
    return WF_VOID;
}
