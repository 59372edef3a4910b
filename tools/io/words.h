// The small forms that command lines and case files share.
#ifndef TOOLS_WORDS_H
#define TOOLS_WORDS_H

#include <weft/base.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

// Reads decimal integers joined by `separator`, as in 4x5 or 0+-1. Returns how many, or -1 if the
// text is anything else or holds more than `limit`.
int parse_integers(const char *text, char separator, int64_t *numbers, int limit);

// If `word` starts with NAME=, ends it after the name and returns the rest. Otherwise NULL.
char *split_assignment(char *word);

// Whether `word` is one of the space-separated words of `list`.
bool is_listed(const char *word, const char *list);

#endif
