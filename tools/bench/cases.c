#include "bench/cases.h"

#include "bench/draw.h"
#include "io/words.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_CELLS = 64, MAX_CASES = 100000 };

static const char *const column_names[CASE_COLUMNS] = {"group", "name",  "op",
                                                       "dtype", "shape", "params"};

// Cuts off the next line, however it ends.
static char *next_line(char **rest) {
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
    *end = '\0';
    return line;
}

// Drops spaces, and the quotes that a spreadsheet puts round a cell. NULL if nothing is left.
static char *trim(char *cell) {
    cell += strspn(cell, " ");
    char *end = cell + strlen(cell);
    while (end > cell && end[-1] == ' ')
        end--;
    if (end - cell >= 2 && cell[0] == '"' && end[-1] == '"')
        cell++, end--;
    *end = '\0';
    return *cell ? cell : NULL;
}

// Returns how many there are up to the last filled one; 0 for a comment.
static int split_cells(char *line, char *cells[MAX_CELLS]) {
    int width = 0;
    for (int cell = 0; cell < MAX_CELLS; cell++) {
        cells[cell] = line ? trim(strsep(&line, "\t")) : NULL;
        width = cells[cell] ? cell + 1 : width;
    }
    return cells[0] && cells[0][0] == '#' ? 0 : width;
}

static void find_columns(char *const cells[MAX_CELLS], int positions[CASE_COLUMNS]) {
    for (int column = 0; column < CASE_COLUMNS; column++) {
        int cell = 0;
        while (!cells[cell] || strcasecmp(cells[cell], column_names[column]) != 0)
            if (++cell == MAX_CELLS)
                fail("the header has no column '%s'; it needs group, name, op, dtype, shape and "
                     "params, with tabs between them",
                     column_names[column]);
        positions[column] = cell;
    }
}

static case_row make_row(char *const cells[MAX_CELLS], const int positions[CASE_COLUMNS],
                         const char *line, place start) {
    case_row row;
    for (int column = 0; column < CASE_COLUMNS; column++) {
        char *cell = row.cells[column] = cells[positions[column]];
        if (!cell && column != CASE_PARAMS)
            fail("the row has no %s; put one tab between cells", column_names[column]);
        row.places[column] = start;
        row.places[column].column += cell ? (int)(cell - line) : 0;
    }
    return row;
}

case_row *parse_cases(char *text, size_t size, const char *path, int *count) {
    if (strlen(text) != size)
        fail("%s: the file has NUL bytes; save it as UTF-8 text", path);
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
        text += 3;
    case_row *rows = allocate(MAX_CASES, sizeof *rows);
    int positions[CASE_COLUMNS], header_width = 0;
    *count = -1; // until the header
    for (place start = {path, 1, 1}; text; start.line++) {
        char *line = next_line(&text), *cells[MAX_CELLS];
        int width = split_cells(line, cells);
        if (!width)
            continue;
        blame(start);
        if (*count == MAX_CASES)
            fail("more than %d cases", MAX_CASES);
        if (*count < 0) {
            find_columns(cells, positions);
            header_width = width;
        } else if (width > header_width) {
            fail("the row has %d cells, but the header has %d", width, header_width);
        } else {
            rows[*count] = make_row(cells, positions, line, start);
        }
        ++*count;
    }
    blame((place){0});
    if (*count < 1)
        fail("%s: the file has no cases", path);
    return rows;
}

static wf_tensor parse_sample(const case_row *row) {
    const char *dtype = row->cells[CASE_DTYPE], *shape = row->cells[CASE_SHAPE];
    blame(row->places[CASE_DTYPE]);
    wf_tensor sample = {.type = dtype_named(dtype)};
    blame(row->places[CASE_SHAPE]);
    sample.rank = parse_integers(shape, 'x', sample.shape, WF_MAX_RANK);
    bool sound = sample.rank > 0;
    for (int axis = 0; axis < sample.rank; axis++)
        sound &= sample.shape[axis] > 0;
    if (!sound)
        refuse("bad shape '%s'; expected up to %d positive extents, as in 4096x768", shape,
               WF_MAX_RANK);
    return sample;
}

// Cuts at the next comma or space outside brackets, since a layout has its own.
static char *next_param(char **rest) {
    char *param = *rest, *end = param;
    for (int depth = 0; *end && (depth > 0 || !strchr(", ", *end)); end++)
        depth += (*end == '(') - (*end == ')');
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return param;
}

call case_call(const case_row *row) {
    blame(row->places[CASE_OP]);
    call c = {.op = named_op(row->cells[CASE_OP])};
    wf_tensor sample = parse_sample(row);
    blame(row->places[CASE_PARAMS]);
    for (char *rest = row->cells[CASE_PARAMS]; rest;) {
        char *name = next_param(&rest), *value = split_assignment(name);
        if (value)
            add_key(&c, name, value);
        else if (*name && strcmp(name, "-") != 0)
            refuse("expected KEY=VALUE, not '%s'", name);
    }
    describe_case(&c, &sample);
    check_distribution(&c);
    misalignment_bytes(&c, 0); // refuses a malformed key
    blame((place){0});
    return c;
}
