// A file is the magic, a version, the header's length, the header and the data. The header is a
// Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "io/npy.h"

#include "io/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "'<' is taken as the host's order");

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, LENGTH_AT = MAGIC_SIZE + 2, MAX_WORD = 32, ALIGNMENT = 64 };

// NumPy has no bf16 of its own, and saves an extension's as two raw bytes.
static const char *const codes[] = {
    [WF_BOOL] = "b1", [WF_I8] = "i1",  [WF_I16] = "i2", [WF_I32] = "i4", [WF_I64] = "i8",
    [WF_U8] = "u1",   [WF_U16] = "u2", [WF_U32] = "u4", [WF_U64] = "u8", [WF_F16] = "f2",
    [WF_BF16] = "V2", [WF_F32] = "f4", [WF_F64] = "f8",
};

static const char *const refused_kinds[128] = {
    ['O'] = "object", ['c'] = "complex",  ['U'] = "string",    ['S'] = "string",
    ['V'] = "raw",    ['M'] = "datetime", ['m'] = "timedelta", ['f'] = "such float",
};

typedef struct reader {
    const char *start, *at, *end;
    wf_tensor *array;
    bool swapped, fortran_order;
} reader;

static wf_status expected(const reader *r, const char *what) {
    return wf_error(WF_INVALID, "malformed header: expected %s at byte %td", what,
                    r->at - r->start);
}

static void skip_spaces(reader *r) {
    while (r->at < r->end && isspace((unsigned char)*r->at))
        r->at++;
}

static bool take(reader *r, const char *text) {
    skip_spaces(r);
    size_t length = strlen(text);
    if ((size_t)(r->end - r->at) < length || memcmp(r->at, text, length) != 0)
        return false;
    r->at += length;
    return true;
}

static bool take_string(reader *r, char word[MAX_WORD]) {
    if (!take(r, "'") && !take(r, "\""))
        return false;
    char quote = r->at[-1];
    for (int length = 0; length < MAX_WORD && r->at < r->end; length++, r->at++) {
        if (*r->at == quote) {
            word[length] = '\0';
            r->at++;
            return true;
        }
        if (*r->at < ' ' || *r->at > '~')
            break;
        word[length] = *r->at;
    }
    return false;
}

static bool take_extent(reader *r, int64_t *extent) {
    skip_spaces(r);
    const char *first = r->at;
    for (*extent = 0; r->at < r->end && isdigit((unsigned char)*r->at); r->at++)
        if (__builtin_mul_overflow(*extent, 10, extent) ||
            __builtin_add_overflow(*extent, *r->at - '0', extent))
            return false;
    if (r->at == first)
        return false;
    take(r, "L"); // from Python 2
    return true;
}

static wf_status read_type(reader *r) {
    char text[MAX_WORD] = "";
    if (take(r, "["))
        return wf_error(WF_UNSUPPORTED, "structured arrays are not supported");
    if (!take_string(r, text) || !text[0])
        return expected(r, "a type");
    r->swapped = text[0] == '>';
    const char *code = strchr("<>|=", text[0]) ? text + 1 : text;
    for (wf_type type = 0; type < COUNT_OF(codes); type++)
        if (codes[type] && strcmp(code, codes[type]) == 0) {
            r->array->type = type;
            return WF_OK;
        }
    const char *kind = refused_kinds[(unsigned char)code[0]];
    return wf_error(WF_UNSUPPORTED, "%s arrays ('%s') are not supported", kind ? kind : "such",
                    text);
}

static wf_status read_order(reader *r) {
    r->fortran_order = take(r, "True");
    return r->fortran_order || take(r, "False") ? WF_OK : expected(r, "True or False");
}

static wf_status read_shape(reader *r) {
    if (!take(r, "("))
        return expected(r, "a shape");
    for (r->array->rank = 0; !take(r, ")"); take(r, ",")) {
        if (r->array->rank == WF_MAX_RANK)
            return wf_error(WF_UNSUPPORTED, "the rank is over the limit of %d", WF_MAX_RANK);
        if (!take_extent(r, &r->array->shape[r->array->rank++]))
            return expected(r, "an extent below 2^63");
    }
    return WF_OK;
}

static const struct {
    const char *name;
    wf_status (*read)(reader *r);
} fields[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};

static wf_status read_fields(reader *r) {
    bool seen[COUNT_OF(fields)] = {0};
    if (!take(r, "{"))
        return expected(r, "'{'");
    for (; !take(r, "}"); take(r, ",")) {
        char name[MAX_WORD];
        if (!take_string(r, name) || !take(r, ":"))
            return expected(r, "a key");
        int field = 0;
        while (strcmp(name, fields[field].name) != 0)
            if (++field == COUNT_OF(fields))
                return wf_error(WF_INVALID, "malformed header: unknown key '%s'", name);
        seen[field] = true;
        wf_status status = fields[field].read(r);
        if (status != WF_OK)
            return status;
    }
    for (int field = 0; field < COUNT_OF(fields); field++)
        if (!seen[field])
            return wf_error(WF_INVALID, "malformed header: no '%s'", fields[field].name);
    return WF_OK;
}

// Leaves r->end at the data.
static wf_status read_header(reader *r, size_t size) {
    if (size >= 2 && memcmp(r->start, "PK", 2) == 0)
        return wf_error(WF_INVALID, "this is a .npz archive, which you can unzip, or a file of "
                                    "torch.save; write each array with np.save");
    if (memcmp(r->start, MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return wf_error(WF_INVALID, "not a .npy file; write the array with np.save");
    int version = size > MAGIC_SIZE ? (unsigned char)r->start[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3)
        return wf_error(WF_UNSUPPORTED, ".npy version %d is not supported", version);
    size_t start = LENGTH_AT + (version == 1 ? 2 : 4), length = 0;
    if (size >= start)
        memcpy(&length, r->start + LENGTH_AT, start - LENGTH_AT);
    if (size < start + length)
        return wf_error(WF_INVALID, "the file is too short: it ends in its header, after %zu bytes",
                        size);
    r->at = r->start + start;
    r->end = r->at + length;
    return read_fields(r);
}

// The place in a Fortran-order file of the element at a row-major position.
static size_t column_major(const wf_tensor *array, size_t position) {
    size_t offset = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        size_t extent = (size_t)array->shape[axis];
        offset = offset * extent + position % extent;
        position /= extent;
    }
    return offset;
}

static void copy_data(const reader *r, size_t size) {
    char *to = r->array->data;
    if (!r->fortran_order && !r->swapped) {
        memcpy(to, r->end, size);
        return;
    }
    size_t width = wf_type_size(r->array->type);
    for (size_t at = 0; at < size / width; at++) {
        const char *from = r->end + width * (r->fortran_order ? column_major(r->array, at) : at);
        for (size_t byte = 0; byte < width; byte++)
            *to++ = from[r->swapped ? width - 1 - byte : byte];
    }
}

wf_status npy_parse(const void *file, size_t size, wf_tensor *array) {
    *array = (wf_tensor){0};
    reader r = {.start = file, .end = file, .array = array};
    wf_status status = read_header(&r, size);
    if (status != WF_OK)
        return status;
    size_t needed = wf_type_size(array->type), present = size - (size_t)(r.end - r.start);
    for (int axis = 0; axis < array->rank; axis++)
        if (__builtin_mul_overflow(needed, array->shape[axis], &needed))
            return wf_error(WF_INVALID, "the size of its shape overflows");
    if (present < needed)
        return wf_error(WF_INVALID, "the file is too short: it has %zu of its %zu bytes of data",
                        present, needed);
    // To ignore the rest, as NumPy does, would drop later arrays or read shifted data.
    if (present > needed)
        return wf_error(WF_INVALID,
                        "the file is too long: it has %zu bytes of data, not %zu; it holds several "
                        "arrays, or its line ends were converted",
                        present, needed);
    array->data = malloc(needed + 1);
    if (!array->data)
        return wf_error(WF_OUT_OF_MEMORY, "out of host memory for %zu bytes", needed);
    copy_data(&r, needed);
    return WF_OK;
}

size_t npy_header(const wf_tensor *array, char header[NPY_MAX_HEADER]) {
    if (array->type >= COUNT_OF(codes) || !codes[array->type])
        return 0;
    enum { START = LENGTH_AT + 2 };
    char *end = header + START;
    end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   wf_type_size(array->type) == 1 ? '|' : '<', codes[array->type]);
    for (int axis = 0; axis < array->rank; axis++)
        end += sprintf(end, "%" PRId64 ",", array->shape[axis]);
    end += sprintf(end, ")}");
    while ((end + 1 - header) % ALIGNMENT)
        *end++ = ' ';
    *end++ = '\n';
    uint16_t length = (uint16_t)(end - header - START);
    memcpy(header, MAGIC "\1", LENGTH_AT); // version 1.0: the string's NUL is the 0
    memcpy(header + LENGTH_AT, &length, sizeof length);
    return START + (size_t)length;
}
