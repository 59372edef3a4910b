#include "text_files.h"

#include <stdio.h>
#include <sys/stat.h>

char *file_text(const char *path) {
    struct stat facts;
    FILE *file = stat(path, &facts) == 0 ? fopen(path, "rb") : NULL;
    ck_assert_msg(file, "cannot open %s", path);
    char *text = host_memory((size_t)facts.st_size);
    size_t size = fread(text, 1, (size_t)facts.st_size, file);
    fclose(file);
    ck_assert_int_eq((off_t)size, facts.st_size);
    return text;
}
