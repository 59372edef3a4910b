// Weft: a small tensor IR and JIT compiler. This header includes all the others.
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/cache.h>
#include <weft/dump.h>
#include <weft/embed.h>
#include <weft/kernel.h>
#include <weft/layout.h>
#include <weft/matrix.h>
#include <weft/ops.h>
#include <weft/runtime.h>
#include <weft/view.h>
#include <weft/warpgroup.h>

#endif
