#include "ir/lex.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static int peek(const lexer *l, int ahead) {
    return l->end - l->cursor > ahead ? (unsigned char)l->cursor[ahead] : EOF;
}

static int take(lexer *l) {
    int byte = peek(l, 0);
    l->cursor += byte != EOF;
    if (byte == '\n' || (byte == '\r' && peek(l, 0) != '\n')) {
        l->next_place.line++;
        l->next_place.column = 1;
    } else if ((byte & 0xC0) != 0x80) { // columns count characters, not the bytes of UTF-8
        l->next_place.column++;
    }
    return byte;
}

static bool ends_line(int byte) {
    return byte == '\n' || byte == '\r' || byte == EOF;
}

static bool is_word_byte(int byte) {
    return byte > 0 && (isalnum_l(byte, ir_c_locale()) || strchr("_.+-", byte));
}

static void reject(lexer *l, const char *problem) {
    l->k->place = l->place;
    ir_fail(l->k, "%s", problem);
}

static void skip_blanks(lexer *l) {
    for (;;) {
        if (peek(l, 0) == ' ' || peek(l, 0) == '\t')
            take(l);
        else if (peek(l, 0) == 0xC2 && peek(l, 1) == 0xA0) // a no-break space, as web pages have
            take(l), take(l);
        else
            break;
    }
    if (peek(l, 0) == '/' && peek(l, 1) == '/')
        while (!ends_line(peek(l, 0)))
            take(l);
}

static int take_escape(lexer *l) {
    int byte = take(l);
    if (byte == '"' || byte == '\\')
        return byte;
    if (byte == 'n' || byte == 't')
        return byte == 'n' ? '\n' : '\t';
    if (byte != 'x' || !isxdigit(peek(l, 0)) || !isxdigit(peek(l, 1)))
        return 0;
    char digits[] = {l->cursor[0], l->cursor[1], '\0'};
    take(l), take(l);
    return (int)strtol(digits, NULL, 16);
}

static void push(lexer *l, size_t *length, int byte) {
    if (*length + 1 < sizeof l->text)
        l->text[(*length)++] = (char)byte;
    else
        reject(l, "this name, number or text is too long");
}

static void read_string(lexer *l, size_t *length) {
    while (!l->k->error && peek(l, 0) != '"') {
        if (ends_line(peek(l, 0)))
            reject(l, "this text has no closing quote");
        int byte = take(l);
        byte = byte == '\\' ? take_escape(l) : byte;
        if (!byte)
            reject(l, "text cannot hold a NUL, and its escapes are \\n, \\t, \\\", \\\\ and \\xNN");
        push(l, length, byte);
    }
    take(l);
}

static token_kind read_token(lexer *l, size_t *length) {
    int byte = take(l);
    if (ends_line(byte))
        return byte == EOF ? TOKEN_END : TOKEN_NEWLINE;
    if (byte == '"') {
        read_string(l, length);
        return TOKEN_STRING;
    }
    if (byte != '%')
        push(l, length, byte);
    if (byte != '%' && !is_word_byte(byte)) {
        if (byte < ' ' || byte > '~')
            reject(l, "this character cannot stand outside quotes and comments");
        return TOKEN_SYMBOL;
    }
    while (is_word_byte(peek(l, 0)) && !l->k->error)
        push(l, length, take(l));
    return byte == '%' ? TOKEN_LABEL : TOKEN_WORD;
}

void lex_next(lexer *l) {
    size_t length = 0;
    if (!l->k->error) {
        l->place = l->next_place; // a line ends at its last token, not after its comment
        skip_blanks(l);
        if (!ends_line(peek(l, 0)))
            l->place = l->next_place;
        l->kind = read_token(l, &length);
    }
    l->text[length] = '\0';
    if (l->k->error)
        l->kind = TOKEN_END;
}

void lex_start(lexer *l, ir_kernel *k, const char *text, size_t size, const char *path) {
    ir_place start = {ir_keep_text(k, path, strlen(path)), 1, 1};
    *l = (lexer){.k = k, .cursor = text, .end = text + size, .next_place = start, .place = start};
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
        l->cursor += 3;
    if (size > IR_MAX_NARROW) // which keeps lines and columns within an int
        reject(l, "the text is over 1 GiB long");
    else if (size >= 2 &&
             (!memcmp(text, "\xFF\xFE", 2) || !memcmp(text, "\xFE\xFF", 2) || !text[0] || !text[1]))
        reject(l, "this looks like UTF-16; save it as UTF-8");
    lex_next(l);
}

bool lex_is(const lexer *l, const char *text) {
    return (l->kind == TOKEN_WORD || l->kind == TOKEN_SYMBOL) && strcmp(l->text, text) == 0;
}

bool lex_accept(lexer *l, const char *text) {
    bool found = lex_is(l, text);
    if (found)
        lex_next(l);
    return found;
}

void lex_expect(lexer *l, const char *text) {
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    if (!lex_accept(l, text))
        lex_unexpected(l, quoted);
}

void lex_unexpected(lexer *l, const char *wanted) {
    l->k->place = l->place;
    if (l->kind == TOKEN_END || l->kind == TOKEN_NEWLINE)
        ir_fail(l->k, "expected %s before the end of the %s", wanted,
                l->kind == TOKEN_END ? "text" : "line");
    else if (l->kind == TOKEN_STRING)
        ir_fail(l->k, "expected %s, not text in quotes", wanted);
    else
        ir_fail(l->k, "expected %s, not '%s%.40s'", wanted, l->kind == TOKEN_LABEL ? "%" : "",
                l->text);
    l->kind = TOKEN_END;
}

static bool is_in_range(lexer *l, bool fits) {
    if (!fits)
        reject(l, "no type can hold this number");
    return fits;
}

bool lex_literal(lexer *l, ir_literal *literal) {
    const char *text = l->text;
    if (l->kind != TOKEN_WORD)
        return false;
    if (lex_is(l, "true") || lex_is(l, "false")) {
        *literal = (ir_literal){IR_BOOL_LITERAL, *text == 't'};
        return true;
    }
    // The C library reads more spellings than the text form has, such as -nan and INFINITY.
    const char *digits = text + (*text == '-' || *text == '+');
    if (!isdigit(*digits) && *digits != '.' && strcmp(digits, "inf") != 0 && !lex_is(l, "nan"))
        return false;
    char *end;
    int base = strpbrk(text, "xX") ? 16 : 10;
    errno = 0;
    *literal = *text == '-' ? (ir_literal){IR_INT_LITERAL, (uint64_t)strtoll(text, &end, base)}
                            : (ir_literal){IR_UINT_LITERAL, strtoull(text, &end, base)};
    if (!*end && (literal->bits || *text != '-')) // -0 is a float, since it keeps its sign
        return is_in_range(l, !errno);
    errno = 0;
    double number = strtod_l(text, &end, ir_c_locale());
    *literal = (ir_literal){IR_FLOAT_LITERAL, ir_from_double(WF_F64, number)};
    return !*end && is_in_range(l, !(errno && isinf(number)));
}
