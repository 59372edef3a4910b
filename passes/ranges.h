// What is known of a kernel's integers: an interval for each, and what the enclosing conditions and
// loops say that it is below.
#ifndef PASSES_RANGES_H
#define PASSES_RANGES_H

#include "passes/pass.h"

// A table of `from`'s accesses whose index is always in range; NULL if memory is out.
bool *prove_accesses(pass *p);

#endif
