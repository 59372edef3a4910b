#include "io/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

int parse_integers(const char *text, char separator, int64_t *numbers, int limit) {
    for (int count = 0; count < limit;) {
        char *end;
        errno = 0;
        numbers[count++] = strtoll(text, &end, 10);
        if (errno || end == text || (*end && *end != separator))
            return -1;
        if (!*end)
            return count;
        text = end + 1;
    }
    return -1;
}

char *split_assignment(char *word) {
    char *end = word;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    if (end == word || *end != '=')
        return NULL;
    *end = '\0';
    return end + 1;
}

bool is_listed(const char *word, const char *list) {
    while (*list) {
        size_t length = strcspn(list, " ");
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}
