// Random inputs, distributed as those of peers.py. They are the same on every run.
#ifndef TOOLS_DRAW_H
#define TOOLS_DRAW_H

#include "ops/table.h"

// Refuses a `dist` key that is unknown, or that the call's sizes rule out.
void check_distribution(const call *c);

// Fills each input. One that has no data gets host memory, for free().
void draw_inputs(call *c);

#endif
