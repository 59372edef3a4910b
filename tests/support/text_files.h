// Reading the project's own files.
#ifndef TESTS_TEXT_FILES_H
#define TESTS_TEXT_FILES_H

#include "harness.h"

// The whole file and a NUL. The harness frees it when the test ends.
char *file_text(const char *path);

#endif
