// A random kernel's settings, parameters and arguments.
#include "generator.h"

#include <string.h>

enum { MOST_STATEMENTS = 24, GAP = 64 };

static const wf_type data_types[] = {WF_I8,  WF_U8,   WF_I16, WF_U16, WF_I32,
                                     WF_I32, WF_U32,  WF_I64, WF_U64, WF_F16,
                                     WF_F32, WF_BF16, WF_F32, WF_F64, WF_BOOL};

static wf_value add_number(random_launch *l, const char *name, wf_type type, int64_t number) {
    l->arguments[l->count++] = (struct random_argument){.number = number};
    return wf_scalar(l->kernel, name, type);
}

static wf_value add_buffer(random_launch *l, const char *name, wf_type type, int64_t length,
                           wf_access access) {
    size_t size = wf_type_size(type), start = l->bytes;
    size_t offset = start + GAP + (one_in(8) ? size : 0);
    l->arguments[l->count++] = (struct random_argument){true, length * (int64_t)size, offset};
    l->bytes = (offset + (size_t)length * size + GAP + GAP) / GAP * GAP;
    ck_assert_uint_le(l->bytes, sizeof l->memory);
    bool tame = !one_in(4);
    for (size_t at = start; at < l->bytes; at += size) {
        uint64_t bits = random_bits();
        int8_t small = (int8_t)((int)(bits % 40) - 8);
        if (tame)
            wf_convert(l->memory + at, type, &small, WF_I8, 1);
        else
            memcpy(l->memory + at, &bits, size);
    }
    return wf_buffer(l->kernel, name, type, access);
}

// A second name for the latest buffer, from its element `skipped` on, or else a buffer like it.
static wf_value add_twin(random_launch *l, const char *name, wf_type type, int64_t skipped) {
    struct random_argument twin = l->arguments[l->count - 1];
    int64_t size = (int64_t)wf_type_size(type);
    if (!one_in(6))
        return add_buffer(l, name, type, twin.number / size, WF_READ_WRITE);
    twin.offset += (size_t)(skipped * size);
    twin.number -= skipped * size;
    l->arguments[l->count++] = twin;
    return wf_buffer(l->kernel, name, type, WF_READ_WRITE);
}

// Returns the number of work items.
static int64_t choose_grid(generator *g, random_launch *l) {
    static const int blocks[][3] = {{1, 1, 1},  {5, 1, 1},  {8, 1, 1}, {32, 1, 1}, {40, 1, 1},
                                    {64, 1, 1}, {70, 1, 1}, {8, 5, 1}, {3, 2, 2},  {1, 4, 1}};
    const int *block = PICK(blocks);
    int64_t size[3], rounded[3];
    g->threads = block[0] * block[1] * block[2];
    wf_kernel_set_block(g->k, block[0], block[1], block[2]);
    for (int axis = 0; axis < 3; axis++) {
        int most = axis           ? block[axis] + (block[1] > 1)
                   : g->in_blocks ? block[0] + block[0] / 2 + 1
                                  : 40 / block[1];
        size[axis] = 1 + below(most);
        int multiple = g->in_blocks ? block[axis] : 1;
        rounded[axis] = (size[axis] + multiple - 1) / multiple * multiple;
        if (axis == 0) {
            g->own = wf_global_id(g->k);
        } else if (block[1] > 1) {
            wf_value outer = wf_global_id_on(g->k, axis);
            outer = wf_mul(outer, wf_global_size(g->k));
            g->own = wf_add(g->own, wf_mul(outer, axis == 2 ? rounded[1] : 1));
        }
    }
    l->size = (wf_size){size[0], size[1], size[2]};
    l->rounded_size = (wf_size){rounded[0], rounded[1], rounded[2]};
    return rounded[0] * rounded[1] * rounded[2];
}

// A reckless kernel's buffers may end a little early.
static int64_t shortened(const generator *g, int64_t length) {
    return g->reckless && one_in(3) ? length - below(length < 6 ? (int)length : 6) : length;
}

static void add_parameters(generator *g, random_launch *l, int64_t items) {
    static const wf_type integers[] = {WF_I32, WF_U32, WF_I64, WF_U64, WF_U8, WF_I16};
    static const int64_t numbers[] = {0, 1, 2, 3, 5, 7, 13, 22, 100, -1, -7};
    add_number(l, "widener", WF_INDEX, one_in(5) ? INT64_C(1) << 40 : 0);
    g->numbers[0] = add_number(l, "m", WF_INDEX, PICK(numbers));
    wf_type type = PICK(integers);
    g->numbers[1] = add_number(l, "n", type, below(100));
    for (int i = 0; i < 2; i++) {
        int64_t length = (items > MOST_TURNS ? items : MOST_TURNS) + 3;
        g->inputs[i] = add_buffer(l, i ? "b" : "a", g->types[i], shortened(g, length), WF_READ);
    }
    wf_value cells = add_buffer(l, "cells", g->types[0], shortened(g, items), WF_READ_WRITE);
    g->cells[0] = g->cells[2] = (share){cells, g->own};
    g->cells[1] = (share){add_twin(l, "more_cells", g->types[0], 0), g->own};
    int stride = ROW_LENGTH + 1 + one_in(4);
    wf_value first = wf_mul(g->own, stride);
    wf_value rows = add_buffer(l, "rows", g->types[1], shortened(g, items * stride), WF_READ_WRITE);
    g->rows[0] = g->rows[2] = (share){rows, first};
    g->rows[1] = (share){add_twin(l, "more_rows", g->types[1], 1), first};
    g->tally = add_buffer(l, "tally", PICK(integers), 12, WF_READ_WRITE);
    g->tally_kind = below(6);
    if (g->tally_kind == 0 && g->has_vectors)
        g->tally = wf_reinterpret(g->tally, wf_vector(wf_type_of(g->tally), 2 + below(2)));
}

static void add_shared_memory(generator *g, random_launch *l) {
    wf_value rank = wf_thread_rank(g->k);
    if (one_in(3)) {
        l->arguments[l->count++] = (struct random_argument){.number = g->threads};
        g->tile = wf_dynamic_shared(g->k, "tile", g->types[2]);
    } else {
        g->tile = wf_shared(g->k, "tile", g->types[2], g->threads);
    }
    g->cells[2] = (share){g->tile, rank};
    wf_store(g->tile, rank, wf_cast(wf_thread_id_on(g->k, below(3)), g->types[2]));
    if (!one_in(6))
        return;
    g->rows[2].memory = wf_shared(g->k, "shelf", g->types[0], (int64_t)g->threads * ROW_LENGTH);
    g->rows[2].first = wf_mul(rank, ROW_LENGTH);
    WF_FOR(g->k, i, 0, ROW_LENGTH, 1)
        wf_store(g->rows[2].memory, wf_add(g->rows[2].first, i), 1);
}

static void choose_style(generator *g) {
    g->in_blocks = below(5) < 2;
    g->has_vectors = one_in(4);
    g->reckless = one_in(3);
    g->unchecked = !g->reckless && one_in(5);
    wf_kernel_set_checked(g->k, !g->unchecked);
    if (one_in(3))
        wf_kernel_set_vector_width(g->k, 1 << below(one_in(4) ? 5 : 3));
    for (int i = 0; i < 3; i++)
        g->types[i] = PICK(data_types);
    g->types[3] = g->unchecked ? WF_I32 : WF_INDEX; // which must not overflow without checks
    g->kinds = random_bits();
    g->kinds |= one_in(2) ? random_bits() : 0;
    g->statements_left = 2 + below(one_in(12) ? MOST_STATEMENTS - 1 : 6);
}

void make_random_launch(uint64_t seed, random_launch *l) {
    seed_random(seed);
    seed_random(random_bits());
    generator g = {.k = wf_kernel_new("random")};
    l->kernel = g.k;
    l->count = 0;
    l->bytes = 0;
    choose_style(&g);
    int64_t items = choose_grid(&g, l);
    add_parameters(&g, l, items);
    wf_value digests = add_buffer(l, "digests", WF_U64, items, WF_WRITE);
    if (g.in_blocks)
        add_shared_memory(&g, l);
    if (one_in(g.in_blocks ? 4 : 12)) {
        g.rows[2].memory = wf_private(g.k, "own_row", g.types[2], ROW_LENGTH);
        g.rows[2].first = wf_zero(g.k, WF_INDEX);
    }
    g.digest = wf_var_new(g.k, WF_U64, 0);
    g.values[g.scope.values++] = wf_load(g.inputs[1], g.own);
    g.variables[g.scope.variables++] = wf_var_of(wf_cast(g.values[0], random_kernel_type(&g)));
    random_statements(&g, MOST_STATEMENTS);
    for (int i = 0; i < g.scope.variables; i++)
        digest(&g, wf_get(g.variables[i]));
    wf_store(digests, g.own, wf_get(g.digest));
}
