// The tokens of the text form.
#ifndef IR_LEX_H
#define IR_LEX_H

#include "ir/ir.h"

typedef enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_WORD,   // a keyword, a type or a number
    TOKEN_LABEL,  // %name, without the %
    TOKEN_STRING, // without its quotes and escapes
    TOKEN_SYMBOL,
} token_kind;

// Holds the current token. Once the kernel has failed, that is always TOKEN_END.
typedef struct lexer {
    ir_kernel *k;
    const char *cursor, *end;
    ir_place next_place;
    token_kind kind;
    ir_place place;
    char text[IR_MAX_TEXT + 16]; // with room for a label's number
} lexer;

void lex_start(lexer *l, ir_kernel *k, const char *text, size_t size, const char *path);
void lex_next(lexer *l);
// Whether the current token is this word or symbol; lex_accept also moves past it.
bool lex_is(const lexer *l, const char *text);
bool lex_accept(lexer *l, const char *text);
void lex_expect(lexer *l, const char *text);
// Fails the kernel at the current token, which is not what was `wanted`.
void lex_unexpected(lexer *l, const char *wanted);
// Reads the current token as a number or a bool.
bool lex_literal(lexer *l, ir_literal *literal);

#endif
