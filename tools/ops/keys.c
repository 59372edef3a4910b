// The KEY=VALUE settings of a call.
#include "io/fail.h"
#include "io/words.h"
#include "ops/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// These describe a benchmark's inputs or concern its peers, so any op may have them.
static const char benchmark_keys[] = "n dist misalign queries kv_heads value_size deterministic";

void add_key(call *c, const char *name, const char *value) {
    if (!is_listed(name, c->op->keys) && !is_listed(name, benchmark_keys))
        refuse("%s has no key '%s'; its keys are: %s", c->op->name, name,
               *c->op->keys ? c->op->keys : "none");
    if (text_key(c, name, NULL))
        refuse("the key '%s' is given twice", name);
    if (c->key_count == MAX_KEYS)
        refuse("more than %d keys", MAX_KEYS);
    c->keys[c->key_count].name = name;
    c->keys[c->key_count++].value = value;
}

const char *text_key(const call *c, const char *name, const char *otherwise) {
    for (int key = 0; key < c->key_count; key++)
        if (strcmp(c->keys[key].name, name) == 0)
            return c->keys[key].value;
    return otherwise;
}

int64_t integer_key(const call *c, const char *name, int64_t otherwise, int64_t low, int64_t high) {
    const char *text = text_key(c, name, NULL);
    int64_t number = otherwise;
    if (text && (parse_integers(text, '+', &number, 1) < 0 || number < low || number > high))
        refuse("%s=%s: expected an integer from %" PRId64 " to %" PRId64, name, text, low, high);
    return number;
}

double real_key(const call *c, const char *name, double otherwise) {
    const char *text = text_key(c, name, NULL);
    char *end;
    double number = text ? strtod(text, &end) : otherwise;
    if (text && (end == text || *end))
        refuse("%s=%s: expected a number", name, text);
    return number;
}

int64_t count_key(const call *c) {
    int64_t count = integer_key(c, "n", 0, 1, INT64_MAX);
    if (!count)
        refuse("%s needs the key n, the number of indices", c->op->name);
    return count;
}

static int wrap_axis(const call *c, int64_t axis) {
    int rank = c->inputs[0].rank;
    if (axis < -rank || axis >= rank)
        fail("%s: axis %" PRId64 " is out of range for %s, which has rank %d", c->op->name, axis,
             c->op->inputs[0], rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int axes_key(const call *c, const char *name, int axes[WF_MAX_RANK]) {
    const char *text = text_key(c, name, NULL);
    if (!text)
        return -1;
    int64_t numbers[WF_MAX_RANK];
    int count = parse_integers(text, '+', numbers, WF_MAX_RANK);
    if (count < 0)
        refuse("%s=%s: expected up to %d axes joined by +, as in 0+2", name, text, WF_MAX_RANK);
    for (int at = 0; at < count; at++)
        axes[at] = wrap_axis(c, numbers[at]);
    return count;
}

int axis_key(const call *c, int otherwise) {
    return wrap_axis(c, integer_key(c, "axis", otherwise, INT32_MIN, INT32_MAX));
}

wf_type dtype_named(const char *name) {
    if (!is_listed(name, "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64"))
        refuse("unknown dtype '%s'; expected one such as f32, bf16 or u8", name);
    return wf_type_parse(name);
}

int shape_key(const call *c, int64_t shape[WF_MAX_RANK]) {
    const char *text = text_key(c, "shape", "");
    int rank = parse_integers(text, 'x', shape, WF_MAX_RANK);
    if (rank < 0)
        refuse("shape=%s: expected up to %d extents, as in 4x5", text, WF_MAX_RANK);
    return rank;
}

long double value_key(const call *c) {
    const char *text = text_key(c, "value", "0");
    char *end;
    long double value = strtold(text, &end);
    if (end == text || *end)
        refuse("value=%s: expected a number", text);
    return value;
}

uint64_t value_bits(const call *c) {
    long double value = value_key(c);
    wf_type type = c->output.type;
    if (type == WF_I64 && value > INT64_MIN && value < INT64_MAX)
        return (uint64_t)(int64_t)value;
    if (type == WF_U64 && value > 0 && value < UINT64_MAX)
        return (uint64_t)value;
    uint64_t bits = 0;
    wf_convert(&bits, type, &(double){(double)value}, WF_F64, 1);
    return bits;
}

size_t misalignment_bytes(const call *c, int position) {
    const char *text = text_key(c, "misalign", "0+0");
    int64_t elements[2];
    if (parse_integers(text, '+', elements, 2) != 2 || (uint64_t)(elements[0] | elements[1]) > 255)
        refuse("misalign=%s: expected 0 to 255 elements for inputs and output, as in 3+1", text);
    if (position == MAX_INPUTS && c->op->describe_output)
        return (size_t)elements[1] * wf_type_size(c->output.type);
    return (size_t)elements[0] * wf_type_size(c->inputs[position % MAX_INPUTS].type);
}
