// Times the passes on kernels of several shapes, each at 10,000 and 100,000 instructions, to show
// that their work grows in proportion. An argument picks one shape.
#include "frontend/builder.h"
#include "passes/pass.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SHORT = 10000, LONG = 10 * SHORT, REPEATS = 7 };

typedef struct parts {
    wf_kernel *k;
    wf_value x, i;
    wf_var sum;
} parts;

static void straight(const parts *p, int n) {
    wf_set(p->sum, wf_add(wf_mul(wf_get(p->sum), n), p->i));
}

static void ifs(const parts *p, int n) {
    WF_IF(p->k, wf_lt(wf_get(p->sum), n))
        straight(p, n);
}

static void loops(const parts *p, int n) {
    WF_FOR(p->k, j, 0, wf_len(p->x), 1)
        wf_set(p->sum, wf_add(wf_get(p->sum), wf_mul(wf_load(p->x, j), wf_cast(p->i, WF_I64))));
    straight(p, n);
}

static void marked_loops(const parts *p, int n) {
    if (n % 2)
        wf_vectorize(p->k, 2);
    else
        wf_unroll(p->k, 2);
    loops(p, n);
}

static void variables(const parts *p, int n) {
    wf_var own = wf_var_of(wf_get(p->sum));
    WF_IF(p->k, wf_lt(p->i, n))
        wf_set(own, wf_add(wf_get(own), n));
    wf_set(p->sum, wf_get(own));
}

static void accesses(const parts *p, int n) {
    wf_store(p->x, wf_add(p->i, n), wf_load(p->x, wf_add(p->i, n + 1)));
}

static void casts(const parts *p, int n) {
    wf_value small = wf_cast(wf_get(p->sum), n ? WF_I16 : WF_U8);
    wf_set(p->sum, wf_cast(small, WF_I64));
    wf_store(p->x, wf_get(p->sum), n);
}

static void barriers(const parts *p, int n) {
    wf_set(p->sum, wf_add(wf_shuffle_xor(wf_get(p->sum), 1), n));
    wf_barrier(p->k);
}

static void exits(const parts *p, int n) {
    WF_IF(p->k, wf_eq(wf_get(p->sum), n))
        wf_return(p->k);
    wf_set(p->sum, wf_load(p->x, wf_get(p->sum)));
}

static const struct shape {
    const char *name;
    void (*add)(const parts *p, int n);
    bool in_a_marked_loop;
} shapes[] = {
    {"straight", straight, false}, {"ifs", ifs, false},
    {"loops", loops, false},       {"marked_loops", marked_loops, false},
    {"long_loop", ifs, true},      {"variables", variables, false},
    {"accesses", accesses, false}, {"casts", casts, false},
    {"barriers", barriers, false}, {"exits", exits, false},
};

static wf_kernel *make(const struct shape *shape, uint32_t instructions) {
    parts p = {.k = wf_kernel_new(shape->name)};
    p.x = wf_buffer(p.k, "x", WF_I64, WF_READ_WRITE);
    p.i = wf_cast(wf_global_id(p.k), WF_I64);
    p.sum = wf_var_of(p.i);
    wf_value loop = p.i;
    if (shape->in_a_marked_loop) {
        wf_vectorize(p.k, 2);
        p.i = loop = wf_for(p.k, 0, p.i, 1);
    }
    for (int n = 0; p.k->ir->count < instructions && !p.k->ir->error; n++)
        shape->add(&p, n);
    if (shape->in_a_marked_loop)
        wf_end(loop);
    wf_store(p.x, wf_global_id(p.k), wf_get(p.sum));
    return p.k;
}

// This thread's own time, which other work on the machine disturbs least.
static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_passes(wf_kernel *k, int runs) {
    double start = milliseconds();
    for (int run = 0; run < runs; run++) {
        ir_kernel *lowered =
            finish_kernel(k) ? NULL : run_pipeline(k->ir, &(pass_options){.warp_size = 32});
        if (!lowered) {
            fprintf(stderr, "%s: %s\n", wf_kernel_name(k), wf_last_error());
            exit(EXIT_FAILURE);
        }
        ir_kernel_free(lowered);
    }
    return (milliseconds() - start) / runs;
}

// The two kernels take turns, with samples of like length, so that noise meets both alike.
static void measure(const struct shape *shape) {
    wf_kernel *short_kernel = make(shape, SHORT), *long_kernel = make(shape, LONG);
    double short_time = INFINITY, long_time = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        short_time = fmin(short_time, time_passes(short_kernel, LONG / SHORT));
        long_time = fmin(long_time, time_passes(long_kernel, 1));
    }
    printf("%s\t%.1f\t%.1f\t%.1f\n", shape->name, short_time, long_time, long_time / short_time);
    wf_kernel_free(short_kernel);
    wf_kernel_free(long_kernel);
}

int main(int count, char **arguments) {
    printf("shape\tms at %d\tms at %d\tratio\n", SHORT, LONG);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (count < 2 || strcmp(arguments[1], shapes[i].name) == 0)
            measure(&shapes[i]);
    return EXIT_SUCCESS;
}
