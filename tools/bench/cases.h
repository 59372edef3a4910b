// Case files: tab-separated columns, named by a header line.
#ifndef TOOLS_CASES_H
#define TOOLS_CASES_H

#include "io/fail.h"
#include "ops/table.h"

enum { CASE_GROUP, CASE_NAME, CASE_OP, CASE_DTYPE, CASE_SHAPE, CASE_PARAMS, CASE_COLUMNS };

typedef struct case_row {
    char *cells[CASE_COLUMNS]; // NULL where empty
    place places[CASE_COLUMNS];
} case_row;

// Cuts `text` into rows, for free(), that point into it.
case_row *parse_cases(char *text, size_t size, const char *path, int *count);

// The call, without data, that a row's last four cells describe. It cuts up the params, so use a
// row once.
call case_call(const case_row *row);

#endif
