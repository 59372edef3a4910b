// Seeded random views, against a model that keeps each view as a table of all its elements.
// WEFT_RANDOM_COUNT sets how many.
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUTSIDE = -1, PADDING = -2 }; // in a table, beside indices of memory
enum { RANK = 4, MEMORY = 512, CENTER = 256, MOST_CELLS = 400, FILL = -7 };
enum { CHECKED, MASKED, UNCHECKED, MODES };

typedef struct model {
    int rank, lanes;
    int64_t extents[RANK];
    int *cells; // row-major, with the lanes innermost
} model;

typedef struct trial {
    wf_kernel *k;
    wf_view view;
    model model;
    wf_argument arguments[WF_MAX_PARAMETERS];
    int argument_count;
} trial;

static int64_t between(int64_t low, int64_t high) {
    return low + random_below(high - low + 1);
}

// The number, either fixed or given at launch.
static wf_value given(trial *t, int64_t number) {
    if (random_below(2))
        return wf_int(number);
    char name[16];
    snprintf(name, sizeof name, "n%d", t->argument_count);
    t->arguments[t->argument_count++] = wf_int_argument(number);
    return wf_scalar(t->k, name, WF_INDEX);
}

static wf_indices all_given(trial *t, const int64_t *numbers, int count) {
    wf_indices indices = {.count = count};
    for (int i = 0; i < count; i++)
        indices.at[i] = given(t, numbers[i]);
    return indices;
}

static int64_t cell_count(const model *m) {
    int64_t count = 1;
    for (int axis = 0; axis < m->rank; axis++)
        count *= m->extents[axis];
    return count;
}

static void coordinates_of(const model *m, int64_t cell, int64_t *at) {
    for (int axis = m->rank - 1; axis >= 0; axis--) {
        lldiv_t split = lldiv(cell, m->extents[axis]);
        at[axis] = split.rem;
        cell = split.quot;
    }
}

static int look_up(const model *m, const int64_t *at, int lane, int beyond) {
    int64_t cell = 0;
    for (int axis = 0; axis < m->rank; axis++) {
        if (at[axis] < 0 || at[axis] >= m->extents[axis])
            return beyond;
        cell = cell * m->extents[axis] + at[axis];
    }
    return m->cells[cell * m->lanes + lane];
}

// A new table whose coordinate i moves old coordinate axes[i] by steps[i], from `starts`.
typedef struct change {
    model shape;
    int axes[RANK], beyond;
    int64_t starts[RANK], steps[RANK];
} change;

static change no_change(const model *m) {
    return (change){*m, {0, 1, 2, 3}, OUTSIDE, {0}, {1, 1, 1, 1}};
}

static void apply(model *m, const change *c) {
    model made = c->shape;
    made.cells = host_memory((size_t)(cell_count(&made) * made.lanes) * sizeof(int));
    for (int64_t i = 0; i < cell_count(&made) * made.lanes; i++) {
        int64_t at[RANK], old[RANK];
        coordinates_of(&made, i / made.lanes, at);
        memcpy(old, c->starts, sizeof old);
        for (int axis = 0; axis < made.rank; axis++)
            old[c->axes[axis]] += at[axis] * c->steps[axis];
        if (made.lanes > m->lanes)
            old[m->rank - 1] += i % made.lanes;
        made.cells[i] = look_up(m, old, (int)(i % m->lanes), c->beyond);
    }
    *m = made;
}

static void cut(trial *t, change *c) {
    int64_t how = random_below(3), sizes[RANK], which[RANK];
    for (int axis = 0; axis < t->model.rank; axis++) {
        sizes[axis] = between(1, how ? 3 : 8);
        int64_t other = (t->model.extents[axis] + sizes[axis] - 1) / sizes[axis];
        which[axis] = random_below(how ? sizes[axis] : other);
        c->shape.extents[axis] = how ? other : sizes[axis];
        c->starts[axis] = which[axis] * (how == 2 ? 1 : c->shape.extents[axis]);
        c->steps[axis] = how == 2 ? sizes[axis] : 1;
    }
    wf_view (*const cuts[])(wf_view, wf_indices, wf_indices) = {
        wf_view_tile, wf_view_partition_blocked, wf_view_partition_interleaved};
    wf_indices by = all_given(t, sizes, t->model.rank);
    t->view = cuts[how](t->view, by, all_given(t, which, t->model.rank));
}

static void pad(trial *t, change *c) {
    int64_t before[RANK], after[RANK];
    for (int axis = 0; axis < t->model.rank; axis++) {
        before[axis] = random_below(3);
        after[axis] = random_below(2);
        c->starts[axis] = -before[axis];
        c->shape.extents[axis] += before[axis] + after[axis];
    }
    c->beyond = PADDING;
    wf_indices first = all_given(t, before, t->model.rank);
    t->view = wf_view_pad(t->view, first, all_given(t, after, t->model.rank));
}

static void permute(trial *t, change *c) {
    for (int i = 1; i < t->model.rank; i++) {
        int64_t other = random_below(i + 1);
        c->axes[i] = c->axes[other];
        c->axes[other] = i;
    }
    for (int i = 0; i < t->model.rank; i++)
        c->shape.extents[i] = t->model.extents[c->axes[i]];
    t->view = wf_view_permute(t->view, c->axes, t->model.rank);
}

static void broadcast(trial *t, change *c) {
    int added = t->model.rank < RANK;
    c->shape.rank += added;
    for (int axis = 0; axis < c->shape.rank; axis++) {
        c->axes[axis] = axis < added ? 0 : axis - added;
        int64_t extent = axis < added ? 1 : t->model.extents[axis - added];
        c->steps[axis] = extent > 1;
        c->shape.extents[axis] = extent > 1 ? extent : between(1, 4);
    }
    t->view = wf_view_broadcast(t->view, all_given(t, c->shape.extents, c->shape.rank));
}

static void slice(trial *t, change *c) {
    int axis = (int)random_below(t->model.rank);
    c->starts[axis] = random_below(t->model.extents[axis]);
    c->shape.extents[axis] = between(1, t->model.extents[axis]);
    c->steps[axis] = between(-1, 2);
    wf_indices v =
        all_given(t, (int64_t[]){c->starts[axis], c->shape.extents[axis], c->steps[axis]}, 3);
    t->view = wf_view_slice(t->view, axis, v.at[0], v.at[1], v.at[2]);
}

static void drop_axis(trial *t, change *c) {
    if (t->model.rank == 1)
        return;
    int dropped = (int)random_below(c->shape.rank--);
    c->starts[dropped] = random_below(t->model.extents[dropped]);
    for (int axis = dropped; axis < c->shape.rank; axis++)
        c->shape.extents[axis] = t->model.extents[++c->axes[axis]];
    t->view = wf_view_select(t->view, dropped, given(t, c->starts[dropped]));
}

static void linear(trial *t, change *c) {
    t->model.extents[0] = cell_count(&t->model);
    t->model.rank = 1;
    *c = no_change(&t->model);
    t->view = wf_view_linear(t->view);
}

static void chain(trial *t, change *c) {
    wf_view whole = t->view;
    linear(t, c);
    c->shape.rank = 2;
    for (int axis = 0; axis < 2; axis++) {
        c->axes[axis] = 0;
        c->shape.extents[axis] = between(1, 6);
        c->steps[axis] = between(1, axis ? 2 : 5);
    }
    wf_indices extents = all_given(t, c->shape.extents, 2);
    t->view = wf_view_chain(whole, extents, all_given(t, c->steps, 2));
}

static void vector(trial *t, change *c) {
    if (t->model.lanes > 1)
        return;
    int last = t->model.rank - 1, lanes = (int)between(2, 4);
    c->steps[last] = c->shape.lanes = lanes;
    c->shape.extents[last] = (t->model.extents[last] + lanes - 1) / lanes;
    t->view = wf_view_vector(t->view, lanes);
}

static void change_at_random(trial *t) {
    static void (*const changes[])(trial *, change *) = {
        cut, cut, pad, permute, broadcast, slice, drop_axis, linear, chain, vector, vector, vector};
    change c = no_change(&t->model);
    changes[random_below(sizeof changes / sizeof *changes)](t, &c);
    apply(&t->model, &c);
}

// A tensor in the middle of memory, whose element i is i.
static void start_from_tensor(trial *t, const wf_tensor *memory, wf_tensor *x) {
    int *everything = host_memory(MEMORY * sizeof(int));
    for (int i = 0; i < MEMORY; i++)
        everything[i] = i;
    t->model = (model){1, 1, {MEMORY}, everything};
    change c = {{(int)between(1, 3), 1, {0}, NULL}, .starts = {CENTER + random_below(2)}};
    *x = (wf_tensor){(int *)memory->data + c.starts[0], WF_I32, c.shape.rank, .strided = true};
    for (int axis = 0; axis < x->rank; axis++) {
        bool is_dense = axis == x->rank - 1 && random_below(4);
        x->shape[axis] = c.shape.extents[axis] = between(1, is_dense ? 12 : 4);
        x->strides[axis] = c.steps[axis] = is_dense ? 1 : between(-24, 24);
    }
    apply(&t->model, &c);
    t->arguments[t->argument_count++] = wf_tensor_argument(x);
    t->view = wf_view_of(wf_strided_buffer(t->k, "x", WF_I32, x->rank, WF_READ_WRITE));
}

static void start_from_layout(trial *t, const wf_tensor *memory) {
    static const char *const layouts[] = {"((2,4),(4,2)):((4,16),(1,8))", "(8,(1,8)):(8,(5,1))",
                                          "70+((3,2),(6,2)):((-12,40),(1,6))", "(4,(2,3),2)"};
    static const wf_layout_swizzle swizzles[] = {{0, 0, 0}, {2, 0, 3}, {1, 2, 2}, {2, 1, -2}};
    wf_layout layout = wf_layout_parse(layouts[random_below(4)]);
    wf_layout_swizzle swizzle = swizzles[random_below(4)];
    model *m = &t->model;
    *m = (model){wf_layout_rank(layout), 1, {0}, host_memory(MEMORY * sizeof(int))};
    for (int axis = 0; axis < m->rank; axis++)
        m->extents[axis] = wf_layout_size(wf_layout_mode(layout, axis));
    for (int64_t i = 0; i < cell_count(m); i++) {
        int64_t at[RANK], offset;
        coordinates_of(m, i, at);
        assert_ok(wf_layout_offset_at(layout, wf_tuple_of(m->rank, at), &offset));
        assert_ok(wf_layout_swizzle_apply(swizzle, &offset));
        m->cells[i] = (int)offset;
    }
    t->arguments[t->argument_count++] = wf_tensor_argument(memory);
    t->view = wf_view_nested(wf_buffer(t->k, "x", WF_I32, WF_READ_WRITE), layout, &swizzle);
}

// Item i reads the view at its coordinates into values[i], or writes values[i] there.
static void build_accesses(trial *t, int mode) {
    wf_value coordinates = wf_buffer(t->k, "coordinates", WF_I64, WF_READ);
    wf_value values = wf_buffer(t->k, "values", wf_view_type(t->view), WF_READ_WRITE);
    wf_value writes = wf_scalar(t->k, "writes", WF_BOOL), i = wf_global_id(t->k);
    wf_indices at = {.count = t->model.rank};
    for (int axis = 0; axis < at.count; axis++)
        at.at[axis] = wf_cast(wf_load(coordinates, wf_add(wf_mul(i, RANK), axis)), WF_INDEX);
    void (*const write[])(wf_view, wf_indices, wf_value) = {wf_view_write, wf_view_write_masked,
                                                            wf_view_write_unchecked};
    WF_IF(t->k, writes)
        write[mode](t->view, at, wf_load(values, i));
    else
        wf_store(values, i,
                 mode == MASKED    ? wf_view_read_masked(t->view, at, FILL)
                 : mode == CHECKED ? wf_view_read(t->view, at)
                                   : wf_view_read_unchecked(t->view, at));
}

typedef struct probes {
    int64_t count, *coordinates;
    int *cells;
    bool stray; // some lane is outside
} probes;

// Every coordinate that is in bounds, and if asked, the others up to one step past each edge.
static probes probe(const model *m, bool with_strays) {
    model wider = *m;
    for (int axis = 0; axis < m->rank; axis++)
        wider.extents[axis] += 2;
    size_t most = (size_t)cell_count(&wider);
    probes p = {0, host_memory(most * RANK * sizeof(int64_t)),
                host_memory(most * (size_t)m->lanes * sizeof(int)), false};
    for (int64_t i = 0; i < cell_count(&wider); i++) {
        int64_t *at = p.coordinates + p.count * RANK;
        coordinates_of(&wider, i, at);
        for (int axis = 0; axis < m->rank; axis++)
            at[axis]--;
        bool stray = false;
        for (int lane = 0; lane < m->lanes; lane++)
            stray |=
                (p.cells[p.count * m->lanes + lane] = look_up(m, at, lane, OUTSIDE)) == OUTSIDE;
        p.count += with_strays || !stray;
        p.stray |= with_strays && stray;
    }
    return p;
}

static void check_accesses(trial *t, int mode, const wf_tensor *memory, bool with_strays,
                           int seed) {
    probes p = probe(&t->model, with_strays);
    int64_t lanes = p.count * t->model.lanes;
    int expected[MEMORY];
    for (int i = 0; i < MEMORY; i++)
        expected[i] = i + 1000;
    assert_ok(wf_tensor_write(stream, memory, expected));
    wf_tensor coordinates = device_tensor(WF_I64, WF_SHAPE(p.count * RANK), p.coordinates);
    // What is written depends on the place alone, so it does not matter which writer wins.
    wf_tensor values[] = {device_tensor(WF_I32, WF_SHAPE(lanes), NULL),
                          device_tensor(WF_I32, WF_SHAPE(lanes), p.cells)};
    wf_argument *last = t->arguments + t->argument_count;
    for (int writes = 0; writes < 2; writes++) {
        last[0] = wf_tensor_argument(&coordinates);
        last[1] = wf_tensor_argument(&values[writes]);
        last[2] = wf_int_argument(writes);
        assert_ok(wf_launch_with(stream, t->k, (wf_size){p.count, 1, 1}, t->arguments,
                                 t->argument_count + 3));
        wf_status status = wf_wait(stream);
        ck_assert_msg(status == (mode == CHECKED && p.stray ? WF_KERNEL_FAILED : WF_OK),
                      "seed %d: %s", seed, status ? wf_last_error() : "nothing was reported");
    }
    const int *read = read_back(&values[0]);
    for (int64_t i = 0; i < lanes; i++) {
        int cell = p.cells[i], right = cell >= 0 ? cell + 1000 : mode == MASKED ? FILL : 0;
        if (read[i] != right)
            ck_abort_msg("seed %d: read %d for %d", seed, read[i], right);
        if (cell >= 0)
            expected[cell] = cell;
    }
    ck_assert_msg(!memcmp(read_back(memory), expected, sizeof expected), "seed %d: wrong writes",
                  seed);
}

START_TEST(a_random_view_agrees_with_its_table) {
    seed_random((uint64_t)_i);
    wf_tensor memory = device_tensor(WF_I32, WF_SHAPE(MEMORY), NULL), x;
    trial t = {.k = new_kernel("random_view")};
    if (random_below(4))
        start_from_tensor(&t, &memory, &x);
    else
        start_from_layout(&t, &memory);
    for (int64_t left = between(1, 5); left && cell_count(&t.model) <= MOST_CELLS; left--)
        change_at_random(&t);
    int mode = _i % MODES;
    build_accesses(&t, mode);
    check_accesses(&t, mode, &memory, false, _i);
    if (mode != UNCHECKED)
        check_accesses(&t, mode, &memory, true, _i);
}

void add_tests(TCase *tests) {
    const char *count = getenv("WEFT_RANDOM_COUNT");
    tcase_add_loop_test(tests, a_random_view_agrees_with_its_table, 0,
                        count ? (int)strtol(count, NULL, 10) : 45);
}
