#include "ir/races.h"

void watch_start_block(race_watch *w) {
    watch_barrier(w);
    w->block_started = w->now;
}

void watch_barrier(race_watch *w) {
    w->block_met = ++w->now;
}

void watch_warp_barrier(race_watch *w, int warp) {
    w->warp_met[warp] = ++w->now;
}

// Whether a barrier lies between an earlier touch and this thread's, or both are the thread's own.
static bool is_ordered(const race_watch *w, touch earlier, touch own) {
    return earlier.time < w->block_met || earlier.thread == own.thread ||
           (earlier.warp == own.warp && earlier.time < w->warp_met[own.warp]);
}

static const char *watch_byte(const race_watch *w, touch *past, touch own, unsigned traits) {
    int kind = (traits & IR_WRITES ? TOUCH_WRITES : 0) | (traits & IR_ATOMIC ? TOUCH_ATOMIC : 0);
    const char *problem = NULL;
    if (traits & IR_READS && past[TOUCH_WRITES].time < w->block_started &&
        past[TOUCH_WRITES | TOUCH_ATOMIC].time < w->block_started)
        problem = "reads shared memory that nothing has set";
    for (int other = 0; other < TOUCH_KINDS; other++) {
        bool conflicts = (kind | other) & TOUCH_WRITES && !(kind & other & TOUCH_ATOMIC);
        if (conflicts && !is_ordered(w, past[other], own))
            problem = other & TOUCH_WRITES ? "races with another thread's write"
                                           : "races with another thread's read";
    }
    if (!is_ordered(w, past[kind], own)) {
        own.thread = -1;
        own.warp = (int16_t)(past[kind].warp == own.warp ? own.warp : -1);
    }
    past[kind] = own;
    return problem;
}

const char *watch_access(race_watch *w, size_t offset, size_t size, int thread, unsigned traits) {
    touch own = {w->now, (int16_t)thread, (int16_t)(thread / w->warp_size)};
    const char *problem = NULL;
    for (size_t byte = offset; byte < offset + size; byte++) {
        const char *found = watch_byte(w, w->bytes[byte], own, traits);
        problem = found ? found : problem;
    }
    return problem;
}
