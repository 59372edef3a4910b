// Changes to single bytes seldom leave a kernel well formed, and so seldom reach the passes. Most
// changes made here swap a word for another of its kind, or move a line.
#include <stdlib.h>
#include <string.h>
#include <weft/base.h>

#define PICK(array) array[below(sizeof array / sizeof *array)]

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

typedef struct span {
    size_t start, length;
} span;

static const char *const ops[] = {
#define OP(op, name, ...) name,
#include "ir/ops.def"
};
static const char *const numbers[] = {"0",   "1",   "-1",         "2",          "3",   "16",
                                      "255", "nan", "2147483647", "4294967296", "0.5", "true"};
static const char *const marks[] = {" [unroll]", " [unroll=3]",  " [vectorize]", " [vectorize=4]",
                                    " [fast]",   " [unchecked]", " [axis=1]"};

static unsigned state;
static char text[1 << 14];

static size_t below(size_t limit) {
    return (size_t)rand_r(&state) % limit;
}

// A random stretch between two of the separators.
static span any_span(const char *separators) {
    size_t start = below(strlen(text) + 1);
    while (start && !strchr(separators, text[start - 1]))
        start--;
    return (span){start, strcspn(text + start, separators)};
}

static span any_word(void) {
    return any_span(" \n,:=[]{}");
}

static char *copy_of(span part) {
    return strndup(text + part.start, part.length);
}

static void replace(span part, const char *with) {
    char *start = text + part.start, *rest = start + part.length;
    size_t length = strlen(with);
    if (strlen(text) + length < sizeof text) {
        memmove(start + length, rest, strlen(rest) + 1);
        mempcpy(start, with, length);
    }
}

// Everywhere at once, so that operands still agree.
static void replace_type(const char *old) {
    int lanes = below(2) ? wf_type_lanes(wf_type_parse(old)) : 1 + (int)below(WF_MAX_LANES);
    const char *name = wf_type_name(wf_vector(WF_BOOL + (wf_type)below(WF_F64), lanes));
    size_t length = strlen(old);
    for (char *at = text; (at = strstr(at, old)); at += *at != '\0')
        if (strchr(" \n,]", at[length]))
            replace((span){(size_t)(at - text), length}, name);
}

static void change_word(void) {
    span word = any_word(), label = any_word();
    for (int tries = 0; tries < 16 && text[label.start] != '%'; tries++)
        label = any_word();
    char *old = copy_of(word), *other = copy_of(label);
    if (wf_type_parse(old))
        replace_type(old);
    else if (strchr("%-0123456789", *old))
        replace(word, below(3) ? other : PICK(numbers));
    else
        replace(word, PICK(ops));
    free(old);
    free(other);
}

static void change_line(void) {
    static const char *const statements[] = {"break\n", "continue\n", "return\n", "barrier\n"};
    span line = any_span("\n");
    line.length += text[line.start + line.length] == '\n';
    char *old = copy_of(line);
    if (below(2))
        replace(line, "");
    if (below(4))
        replace((span){any_span("\n").start, 0}, below(4) ? old : PICK(statements));
    free(old);
}

static void add_mark(void) {
    span head = any_span("\n{");
    replace((span){head.start + head.length, 0}, PICK(marks));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    static void (*const changes[])(void) = {change_word, change_word, change_word,
                                            change_line, add_mark,    NULL};
    state = seed;
    void (*change)(void) = PICK(changes);
    if (!change || size >= sizeof text)
        return LLVMFuzzerMutate(data, size, room);
    *(char *)mempcpy(text, data, size) = '\0';
    change();
    size = strnlen(text, room);
    memcpy(data, text, size);
    return size;
}
