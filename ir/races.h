// The interpreter's watch over shared memory: who touched each byte, and since which barrier.
#ifndef IR_RACES_H
#define IR_RACES_H

#include "ir/ir.h"

// The kind of a touch is made of these bits; a plain read has neither.
enum { TOUCH_WRITES = 1, TOUCH_ATOMIC = 2, TOUCH_KINDS = 4 };

typedef struct touch {
    uint64_t time;        // 0 if there was none
    int16_t thread, warp; // -1 if there were several
} touch;

typedef struct race_watch {
    touch (*bytes)[TOUCH_KINDS];
    // One clock ticks at each barrier of either kind.
    uint64_t now, block_started, block_met, warp_met[WF_MAX_THREADS / 32];
    int warp_size;
} race_watch;

void watch_start_block(race_watch *w);
void watch_barrier(race_watch *w);
void watch_warp_barrier(race_watch *w, int warp);
// Notes an access. Returns what is wrong with it, or NULL.
const char *watch_access(race_watch *w, size_t offset, size_t size, int thread, unsigned traits);

#endif
