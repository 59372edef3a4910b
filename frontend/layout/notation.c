// Layouts and tuples as text.
#include "frontend/layout/tree.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct reader {
    const char *start, *at;
    bool keeps; // whether `_` may stand for an integer
} reader;

static wf_layout expected(const reader *r, const char *what) {
    return LAYOUT_ERROR("'%.200s': column %td: expected %s", r->start, r->at - r->start + 1, what);
}

static char peek(reader *r) {
    r->at += strspn(r->at, " \t\r\n");
    return *r->at;
}

static bool take(reader *r, char wanted) {
    bool found = peek(r) == wanted;
    r->at += found;
    return found;
}

// CuTe prints its constants as _4, so that is 4.
static wf_layout read_integer(reader *r) {
    if (take(r, '_') && r->keeps && !isdigit((unsigned char)*r->at))
        return layout_leaf(1, WF_KEEP);
    char *end;
    errno = 0;
    int64_t value = strtoll(r->at, &end, 10);
    if (errno || end == r->at)
        return expected(r, errno == ERANGE ? "an integer that fits 64 bits" : "an integer or '('");
    r->at = end;
    return layout_leaf(1, value);
}

static wf_layout read_list(reader *r, int depth, wf_layout (*read_item)(reader *, int),
                           char separator, char closer) {
    if (depth == WF_MAX_DEPTH)
        return LAYOUT_ERROR("a layout or tuple nests at most %d deep", WF_MAX_DEPTH);
    wf_layout list = {0};
    do
        layout_append(&list, read_item(r, depth + 1));
    while (!list.status && take(r, separator));
    if (list.status || take(r, closer))
        return list;
    return expected(r, closer == ')' ? "',' or ')'" : "';' or '>'");
}

static wf_layout read_tuple(reader *r, int depth) {
    return take(r, '(') ? layout_bracket(read_list(r, depth, read_tuple, ',', ')'))
                        : read_integer(r);
}

static wf_layout read_strides(reader *r, int depth, wf_layout layout) {
    reader before = *r;
    wf_layout strides = read_tuple(r, depth);
    REQUIRE_LAYOUT(strides);
    // Balanced brackets that agree this far also end together.
    for (int at = 0; at < layout.count; at++) {
        wf_layout_leaf *leaf = &layout.leaves[at], given = strides.leaves[at];
        if (leaf->opens != given.opens || leaf->closes != given.closes)
            return expected(&before, "strides that nest as the shape does");
        leaf->stride = given.stride;
    }
    return layout;
}

static wf_layout read_layout(reader *r, int depth) {
    if (take(r, '<'))
        return layout_bracket_tiler(read_list(r, depth, read_layout, ';', '>'));
    int64_t base = 0;
    wf_layout shape = read_tuple(r, depth);
    if (!depth && !shape.status && layout_is_leaf(&shape) && take(r, '+')) {
        base = shape.leaves[0].stride;
        shape = read_tuple(r, depth);
    }
    wf_layout layout = wf_layout_column_major(layout_strides(shape));
    if (!layout.status && take(r, ':'))
        layout = read_strides(r, depth, layout);
    layout.base = base;
    return wf_layout_check(layout);
}

static wf_layout read_whole(const char *text, wf_layout (*read)(reader *, int)) {
    if (!text)
        return LAYOUT_ERROR("the text is NULL");
    reader r = {text, text, read == read_tuple};
    wf_layout result = read(&r, 0);
    return !result.status && peek(&r) ? expected(&r, "the end") : result;
}

wf_layout wf_layout_parse(const char *text) {
    return read_whole(text, read_layout);
}

wf_tuple wf_tuple_parse(const char *text) {
    return layout_strides(read_whole(text, read_tuple));
}

// A leaf has two integers, and its brackets twice over, at most.
_Static_assert(WF_MAX_LEAVES * (2 * 21 + 4 * WF_MAX_DEPTH) + 32 < sizeof(wf_layout_text),
               "any layout's text fits");

static char *write_tuple(char *end, wf_tuple tuple, bool keeps) {
    for (int at = 0; at < tuple.count; at++) {
        if (at)
            *end++ = ',';
        for (int bracket = 0; bracket < tuple.opens[at]; bracket++)
            *end++ = '(';
        if (keeps && tuple.values[at] == WF_KEEP)
            *end++ = '_';
        else
            end += sprintf(end, "%jd", tuple.values[at]);
        for (int bracket = 0; bracket < tuple.closes[at]; bracket++)
            *end++ = ')';
    }
    return end;
}

static char *write_layout(char *end, wf_layout layout) {
    if (layout.base)
        end += sprintf(end, "%jd+", layout.base);
    if (!layout.leaves[0].tiler_depth) {
        end = write_tuple(end, wf_layout_shape(layout), false);
        *end++ = ':';
        return write_tuple(end, layout_strides(layout), false);
    }
    for (int mode = 0; mode < wf_layout_rank(layout); mode++) {
        *end++ = mode ? ';' : '<';
        end = write_layout(end, wf_layout_mode(layout, mode));
    }
    *end++ = '>';
    return end;
}

wf_layout_text wf_layout_print(wf_layout layout) {
    if (wf_layout_check(layout).status)
        return (wf_layout_text){"invalid"};
    wf_layout_text result;
    *write_layout(result.text, layout) = '\0';
    return result;
}

wf_layout_text wf_tuple_print(wf_tuple tuple) {
    if (layout_from_tuple(tuple).status)
        return (wf_layout_text){"invalid"};
    wf_layout_text result;
    *write_tuple(result.text, tuple, true) = '\0';
    return result;
}
