// Vectors and structs.
#include "frontend/builder.h"

#include <string.h>

enum { MOST_LEAVES = 256 };

typedef struct fields {
    int count;
    int size; // of the whole tree
    wf_value values[];
} fields;

static const fields *fields_of(wf_value whole) {
    const fields *found;
    memcpy((void *)&found, &whole.bits, sizeof whole.bits);
    return found;
}

int wf_field_count(wf_value value) {
    return is_struct(value) ? fields_of(value)->count : 0;
}

wf_value wf_struct(const wf_value *values, int count) {
    wf_kernel *k = kernel_among(values, count);
    if (!is_given(k, values, "the array of fields") || !k || !can_build(k))
        return value_in(k, 0);
    int size = 1;
    for (int i = 0; i < count; i++) {
        size += is_struct(values[i]) ? fields_of(values[i])->size : 1;
        if (values[i].kernel != k)
            wf_kernel_reject(k, "struct: field %d is not a value of this kernel%s", i,
                             is_number(values[i]) ? "; give it a type with wf_constant" : "");
    }
    if (count > MOST_FIELDS || size > MOST_LEAVES)
        wf_kernel_reject(k, "a struct has at most %d fields, and %d at all depths", MOST_FIELDS,
                         MOST_LEAVES);
    size_t bytes = (size_t)count * sizeof *values;
    fields *made = can_build(k) ? ir_allocate(k->ir, sizeof *made + bytes) : NULL;
    if (!made)
        return value_in(k, 0);
    *made = (fields){count, size};
    memcpy(made->values, values, bytes);
    return (wf_value){.kernel = k, .bits = (uintptr_t)made, .id = STRUCT_ID};
}

wf_value build_on_fields(ir_instruction in, const wf_value *operands, int count, int leader) {
    wf_kernel *k = kernel_among(operands, count);
    int field_count = wf_field_count(operands[leader]);
    if (!field_count)
        return build(k, in, operands, count);
    wf_value results[MOST_FIELDS], parts[4];
    for (int field = 0; field < field_count; field++) {
        for (int i = 0; i < count; i++) {
            bool splits = wf_field_count(operands[i]) == field_count;
            if (!splits && is_struct(operands[i]))
                wf_kernel_reject(k, "%s: a struct of %d fields meets one of %d", ir_ops[in.op].name,
                                 field_count, wf_field_count(operands[i]));
            parts[i] = splits ? fields_of(operands[i])->values[field] : operands[i];
        }
        results[field] = build_on_fields(in, parts, count, leader);
    }
    return wf_struct(results, field_count);
}

static int field_at(wf_value whole, wf_value position) {
    if (is_number(position) && position.bits < (uint64_t)wf_field_count(whole))
        return (int)position.bits;
    wf_kernel_reject(whole.kernel, "a field of this struct is a bare number from 0 to %d",
                     wf_field_count(whole) - 1);
    return 0;
}

wf_value(wf_extract)(wf_value whole, wf_value position) {
    return is_struct(whole) ? fields_of(whole)->values[field_at(whole, position)]
                            : BUILD(IR_EXTRACT, whole, position);
}

wf_value(wf_insert)(wf_value whole, wf_value position, wf_value part) {
    if (!is_struct(whole))
        return BUILD(IR_INSERT, whole, position, part);
    wf_value values[MOST_FIELDS];
    int count = wf_field_count(whole), field = field_at(whole, position);
    memcpy(values, fields_of(whole)->values, (size_t)count * sizeof *values);
    values[field] = wf_constant(whole.kernel, wf_type_of(values[field]), part);
    return wf_struct(values, count);
}

wf_value(wf_broadcast)(wf_value scalar, int lanes) {
    wf_type type = wf_vector(wf_type_of(scalar), lanes);
    if (!type)
        wf_kernel_reject(scalar.kernel, "broadcast: there is no vector of %d times %s", lanes,
                         wf_type_name(wf_type_of(scalar)));
    return build(scalar.kernel, (ir_instruction){.op = IR_BROADCAST, .type = type}, &scalar, 1);
}

wf_value wf_construct(const wf_value *scalars, int lanes) {
    return build(kernel_among(scalars, lanes), (ir_instruction){.op = IR_CONSTRUCT}, scalars,
                 lanes);
}

wf_value(wf_swizzle)(wf_value vector, const int *lanes, int count) {
    if (!is_given(vector.kernel, lanes, "the array of lanes"))
        return vector;
    wf_value scalars[WF_MAX_LANES];
    for (int i = 0; i < count && i < WF_MAX_LANES; i++)
        scalars[i] = BUILD(IR_EXTRACT, vector, wf_int(lanes[i]));
    return build(vector.kernel, (ir_instruction){.op = IR_CONSTRUCT}, scalars, count);
}

wf_combine given_combine(wf_value value, wf_combine combine) {
    return is_given(value.kernel, combine, "the combining function") ? combine : WF_SUM;
}

static wf_value reduce_range(wf_combine combine, wf_value vector, int first, int count) {
    if (count == 1)
        return BUILD(IR_EXTRACT, vector, wf_int(first));
    wf_value lower = reduce_range(combine, vector, first, count - count / 2);
    return combine(lower, reduce_range(combine, vector, first + count - count / 2, count / 2));
}

wf_value(wf_reduce_lanes)(wf_combine combine, wf_value vector) {
    return reduce_range(given_combine(vector, combine), vector, 0,
                        wf_type_lanes(wf_type_of(vector)));
}

static wf_value require_bools(const char *name, wf_value bools) {
    if (wf_type_scalar(wf_type_of(bools)) != WF_BOOL)
        wf_kernel_reject(bools.kernel, "%s takes bools, not %s", name,
                         wf_type_name(wf_type_of(bools)));
    return bools;
}

wf_value(wf_any)(wf_value bools) {
    return wf_reduce_lanes(wf_or, require_bools("any", bools));
}

wf_value(wf_all)(wf_value bools) {
    return wf_reduce_lanes(wf_and, require_bools("all", bools));
}

wf_value(wf_dot)(wf_value a, wf_value b) {
    wf_value products = wf_mul(a, b);
    wf_type type = wf_type_of(products);
    if (!wf_type_is_float(type))
        return wf_reduce_lanes(WF_SUM, products);
    a = widened(wf_constant(products.kernel, type, a));
    b = widened(wf_constant(products.kernel, type, b));
    wf_value sum = wf_mul(wf_extract(a, 0), wf_extract(b, 0));
    for (int lane = 1; lane < wf_type_lanes(type); lane++)
        sum = wf_fma(wf_extract(a, lane), wf_extract(b, lane), sum);
    return wf_cast(sum, type);
}
