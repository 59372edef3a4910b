#include "cli/grid.h"
#include "io/fail.h"
#include "io/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CELLS = 1 << 16 };

grid grid_of(wf_layout layout, wf_layout_swizzle swizzle) {
    int64_t size = wf_layout_size(layout);
    if (size > MAX_CELLS)
        fail("a grid has at most %d cells, and this layout has %jd", MAX_CELLS, size);
    int rows = wf_layout_rank(layout) > 1 ? (int)wf_layout_size(wf_layout_mode(layout, 0)) : 1;
    grid g = {rows, (int)size / rows, 1, allocate((size_t)size, sizeof *g.offsets)};
    for (int index = 0; index < size; index++) {
        require(wf_layout_offset(layout, index, &g.offsets[index]));
        require(wf_layout_swizzle_apply(swizzle, &g.offsets[index]));
        int width = snprintf(NULL, 0, "%jd", g.offsets[index]);
        g.width = width > g.width ? width : g.width;
    }
    return g;
}

void print_grid(const grid *g) {
    for (int row = 0; row < g->rows; row++)
        for (int column = 0; column < g->columns; column++)
            printf("%*jd%c", g->width, g->offsets[row + column * g->rows],
                   column + 1 < g->columns ? ' ' : '\n');
}

// In pixels, but for the last.
enum { GLYPH = 9, CELL_HEIGHT = 30, MARGIN = 12, COLOURS = 8 };

static void draw_number(FILE *svg, int x, int y, const char *colour, int64_t number) {
    fprintf(svg, "<text x=\"%d\" y=\"%d\" fill=\"%s\">%jd</text>\n", x, y + 20, colour, number);
}

static void draw_cells(FILE *svg, const grid *g, int left, int top, int width) {
    static const char *const colours[COLOURS] = {"#ffd0d0", "#ffe2bd", "#f8f5b8", "#cdf0c3",
                                                 "#c2efec", "#c8dcff", "#dcd0ff", "#f6cff0"};
    for (int index = 0; index < g->rows * g->columns; index++) {
        int row = index % g->rows, column = index / g->rows;
        int x = left + column * width, y = top + row * CELL_HEIGHT;
        if (!row)
            draw_number(svg, x + width / 2, top - CELL_HEIGHT, "#777", column);
        if (!column)
            draw_number(svg, left / 2, y, "#777", row);
        fprintf(svg,
                "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\" stroke=\"#555\"/>",
                x, y, width, CELL_HEIGHT, colours[(uint64_t)g->offsets[index] % COLOURS]);
        draw_number(svg, x + width / 2, y, "black", g->offsets[index]);
    }
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

static int room_for(int characters) {
    return characters * GLYPH + 2 * MARGIN;
}

void draw_grid(const grid *g, const char *title, const char *path) {
    int cell = room_for(larger(g->width, snprintf(NULL, 0, "%d", g->columns - 1)));
    int left = room_for(snprintf(NULL, 0, "%d", g->rows - 1)), top = 2 * CELL_HEIGHT;
    int width = larger(left + g->columns * cell + MARGIN, room_for((int)strlen(title)));
    int height = top + g->rows * CELL_HEIGHT + MARGIN;
    char *text;
    size_t size;
    FILE *svg = open_memstream(&text, &size);
    if (!svg)
        fail("out of memory");
    fprintf(svg,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "font-family=\"monospace\" font-size=\"14\" text-anchor=\"middle\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
            "<text x=\"%d\" y=\"22\" text-anchor=\"start\"><![CDATA[%s]]></text>\n",
            width, height, MARGIN, title);
    draw_cells(svg, g, left, top, cell);
    fputs("</svg>\n", svg);
    if (fclose(svg))
        fail("out of memory");
    write_file(path, &(file_part){text, size}, 1);
    free(text);
}
