#include "bench/draw.h"

#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// SplitMix64 at any position of its sequence, so that threads need no state.
static uint64_t random_bits(uint64_t seed, int64_t position) {
    uint64_t bits = ((seed << 48) + (uint64_t)position + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

// In [0, 1).
static double random_fraction(uint64_t seed, int64_t position) {
    return (double)(random_bits(seed, position) >> 11) * 0x1p-53;
}

static int64_t random_below(uint64_t seed, int64_t position, int64_t limit) {
    return (int64_t)(random_bits(seed, position) % (uint64_t)limit);
}

enum { POOL_SEED = MAX_INPUTS, SHUFFLE_SEED, POOL_SIZE = 1 << 16 };

// Standard normal floats, or integers below 255. The floats come in pairs of both signs, or a long
// sum would drift with the pool's mean.
static char *make_pool(wf_type type) {
    double *numbers = allocate(POOL_SIZE, sizeof *numbers);
    for (int at = 0; at < POOL_SIZE; at++) {
        if (!wf_type_is_float(type))
            numbers[at] = at % (type == WF_BOOL ? 2 : type == WF_I8 ? 128 : 255);
        else if (at % 2)
            numbers[at] = -numbers[at - 1];
        else
            numbers[at] = sqrt(-2 * log1p(-random_fraction(POOL_SEED, at))) *
                          cos(2 * M_PI * random_fraction(POOL_SEED, at + 1));
    }
    char *pool = allocate(POOL_SIZE, wf_type_size(type));
    wf_convert(pool, type, numbers, WF_F64, POOL_SIZE);
    free(numbers);
    return pool;
}

enum { PICKS = 4 }; // from 64 random bits

static inline void pick(char *to, const char *pool, uint64_t bits, size_t count, size_t width) {
    for (size_t at = 0; at < count; at++, bits /= POOL_SIZE)
        memcpy(to + at * width, pool + bits % POOL_SIZE * width, width);
}

// Picking from a pool is many times faster than making and converting each number.
static void draw_values(const wf_tensor *tensor, uint64_t seed) {
    char *pool = make_pool(tensor->type), *data = tensor->data;
    size_t width = wf_type_size(tensor->type);
    size_t count = (size_t)wf_tensor_count(tensor), whole = count - count % PICKS;
#pragma omp parallel for
    for (size_t at = 0; at < whole; at += PICKS)
        WITH_CONSTANT_WIDTH(width, pick, data + at * width, pool, random_bits(seed, (int64_t)at),
                            PICKS);
    pick(data + whole * width, pool, random_bits(seed, (int64_t)whole), count - whole, width);
    free(pool);
}

typedef struct drawing {
    int64_t *indices, count, limit;
    uint64_t seed;
} drawing;

static int64_t *shuffled(int64_t limit) {
    int64_t *order = allocate((size_t)limit, sizeof *order);
    for (int64_t at = 0; at < limit; at++) {
        int64_t other = random_below(SHUFFLE_SEED, at, at + 1);
        order[at] = other == at ? at : order[other];
        order[other] = at;
    }
    return order;
}

static void draw_uniform(drawing d) {
#pragma omp parallel for
    for (int64_t at = 0; at < d.count; at++)
        d.indices[at] = random_below(d.seed, at, d.limit);
}

// The rank is floor(limit^u) - 1 for a uniform u, and ranks are dealt to indices at random.
static void draw_zipf(drawing d) {
    int64_t *order = shuffled(d.limit);
#pragma omp parallel for
    for (int64_t at = 0; at < d.count; at++)
        d.indices[at] = order[(int64_t)pow((double)d.limit, random_fraction(d.seed, at)) - 1];
    free(order);
}

// A counting sort of the uniform draw.
static void draw_sorted(drawing d) {
    int64_t *uses = allocate((size_t)d.limit, sizeof *uses);
    memset(uses, 0, (size_t)d.limit * sizeof *uses);
    for (int64_t at = 0; at < d.count; at++)
        uses[random_below(d.seed, at, d.limit)]++;
    for (int64_t index = 0; index < d.limit; index++)
        while (uses[index]--)
            *d.indices++ = index;
    free(uses);
}

static void draw_unique(drawing d) {
    int64_t *order = shuffled(d.limit);
    memcpy(d.indices, order, (size_t)d.count * sizeof *order);
    free(order);
}

static void draw_equal(drawing d) {
    for (int64_t at = 0; at < d.count; at++)
        d.indices[at] = d.limit / 2;
}

typedef void (*distribution)(drawing d);

static distribution distribution_of(const call *c) {
    static const struct {
        const char *name;
        distribution draw;
    } known[] = {{"uniform", draw_uniform},
                 {"zipf", draw_zipf},
                 {"sorted", draw_sorted},
                 {"unique", draw_unique},
                 {"equal", draw_equal}};
    const char *name = text_key(c, "dist", "uniform");
    for (int at = 0; at < COUNT_OF(known); at++)
        if (strcmp(name, known[at].name) == 0)
            return known[at].draw;
    refuse("dist=%s: expected uniform, zipf, sorted, unique or equal", name);
}

void check_distribution(const call *c) {
    if (distribution_of(c) != draw_unique)
        return;
    for (int input = 0; input < input_count(c->op); input++) {
        int64_t count = wf_tensor_count(&c->inputs[input]), limit = c->index_limits[input];
        if (limit && count > limit)
            refuse("there are no %" PRId64 " unique indices below %" PRId64, count, limit);
    }
}

void draw_inputs(call *c) {
    for (int input = 0; input < input_count(c->op); input++) {
        wf_tensor *tensor = &c->inputs[input];
        if (!tensor->data)
            *tensor = host_like(tensor);
        int64_t limit = c->index_limits[input];
        uint64_t seed = (uint64_t)input;
        if (limit)
            distribution_of(c)((drawing){tensor->data, wf_tensor_count(tensor), limit, seed});
        else
            draw_values(tensor, seed);
    }
}
