// A layout's offsets as a table: mode 0 down and the other modes across, or one row for rank 1.
#ifndef TOOLS_GRID_H
#define TOOLS_GRID_H

#include <weft/layout.h>

typedef struct grid {
    int rows, columns;
    int width;        // characters in the longest offset
    int64_t *offsets; // column-major, for free()
} grid;

grid grid_of(wf_layout layout, wf_layout_swizzle swizzle);
void print_grid(const grid *g);
// As SVG.
void draw_grid(const grid *g, const char *title, const char *path);

#endif
