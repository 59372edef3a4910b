// The interpreter's state, which interpret.c steers and execute.c changes.
#ifndef IR_MACHINE_H
#define IR_MACHINE_H

#include "ir/launch.h"
#include "ir/races.h"

typedef struct team {
    int count;
    uint16_t members[WF_MAX_THREADS];
} team;

#define EACH_THREAD(t, threads)                                                                  \
    for (int t##_at = 0, t; t##_at < (threads)->count && (t = (threads)->members[t##_at], true); \
         t##_at++)

// Where a value's lanes are for each thread. Memory's one lane is its address.
typedef struct home {
    uint64_t *lanes;
    size_t stride; // 0 if all threads share them
} home;

typedef struct machine {
    const ir_kernel *k;
    const ir_launch *launch;
    ir_kernel *arena;
    FILE *printed, *failure;
    bool failed;
    home *homes;
    unsigned char *shared;
    race_watch watch;
    int threads;
    int64_t block[3];
    ir_op exits[WF_MAX_THREADS]; // the exit that each thread is taking, if any
    uint64_t spare[IR_MAX_OPERANDS][WF_MAX_LANES];
} machine;

static inline uint64_t *lanes_of(const machine *m, ir_value v, int thread) {
    return m->homes[v].lanes + (size_t)thread * m->homes[v].stride;
}

static inline uint64_t *operand_lanes(const machine *m, ir_value v, int position, int thread) {
    return lanes_of(m, ir_operand(m->k, v, position), thread);
}

static inline size_t lane_bytes(const machine *m, ir_value v) {
    return (size_t)wf_type_lanes(ir_type(m->k, v)) * sizeof(uint64_t);
}

static inline int64_t thread_id(const machine *m, int thread, uint64_t axis) {
    const int *block = m->k->settings.block;
    return thread / ((axis > 0 ? block[0] : 1) * (axis > 1 ? block[1] : 1)) % block[axis];
}

static inline int64_t global_id(const machine *m, int thread, uint64_t axis) {
    return m->block[axis] * m->k->settings.block[axis] + thread_id(m, thread, axis);
}

// Has the threads do one instruction that holds no region.
void ir_execute(machine *m, ir_value v, const team *threads);

#endif
