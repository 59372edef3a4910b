// The strategy that suits any job: each step makes one aligned vector of a row of the output. Where
// rows start or end inside a vector, the steps at their ends store lane by lane. A GPU's
// threads take turns at the steps; a CPU's each walk a patch: a stretch of a row, or a few short
// rows.
#include "runtime/ops/layout/engine.h"

#include <stdio.h>

enum { BYTES_IN_FLIGHT = 32, MOST_BATCH = 4, MOST_GATHERED = 8 };
enum { PATCH_ELEMENTS = 8192 };

// How a step gets its lanes of an input. For the output it says only if a walk is SIDE_BY_SIDE.
typedef enum reading { AS_VECTOR, SIDE_BY_SIDE, STRIDED, REPEATED } reading;

typedef struct rows_key {
    ops_builder function;
    wf_type types[MAP_OPERANDS];
    reading readings[MAP_OPERANDS];
    int operands, rank, lanes, batch;
    unsigned padded; // a bit for each axis
    wf_pad_mode mode;
    int ragged, walks;
} rows_key;

typedef struct row_axis {
    wf_value extent, strides[MAP_OPERANDS];
    wf_value source, before, period;
} row_axis;

typedef struct walker {
    const rows_key *key;
    wf_kernel *k;
    wf_value buffers[MAP_OPERANDS], origins[MAP_OPERANDS];
    wf_value numbers[WF_MAX_NUMBERS], filler, steps, row_steps;
    row_axis axes[WF_MAX_RANK];
} walker;

typedef struct step {
    wf_value rows[MAP_OPERANDS]; // where each operand's row starts
    wf_value column;             // of the output's vector, which may hang over either end
    wf_value first;              // of the lanes that are computed, which do not
    wf_value elements[WF_MAX_LANES][WF_MAX_INPUTS];
    wf_value inside[WF_MAX_LANES]; // the lane is no padding
} step;

static void declare_parameters(walker *w) {
    const rows_key *key = w->key;
    wf_kernel *k = w->k;
    char name[32];
    for (int i = 0; i < key->operands; i++) {
        snprintf(name, sizeof name, i ? "input%d" : "out", i - 1);
        w->buffers[i] = wf_buffer(k, name, key->types[i], i ? WF_READ : WF_WRITE);
        w->origins[i] = ops_declare_number(k, "operand", i, "origin");
    }
    for (int axis = 0; axis < key->rank; axis++) {
        row_axis *a = &w->axes[axis];
        a->extent = ops_declare_number(k, "axis", axis, "extent");
        for (int i = 0; i < key->operands; i++) {
            snprintf(name, sizeof name, "stride%d", i);
            a->strides[i] = ops_declare_number(k, "axis", axis, name);
        }
        if (key->padded >> axis & 1) {
            a->source = ops_declare_number(k, "axis", axis, "source");
            a->before = ops_declare_number(k, "axis", axis, "before");
            a->period = ops_declare_number(k, "axis", axis, "period");
        }
    }
    w->steps = wf_scalar(k, "steps", WF_INDEX);
    w->row_steps = wf_scalar(k, "row_steps", WF_INDEX);
    w->filler = wf_scalar(k, "filler", WF_U64);
    if (key->function)
        ops_declare_numbers(k, key->types[0], w->numbers);
}

// The input's coordinate for one of the output's. With constant padding it may have none.
static wf_value unpad(const walker *w, int axis, wf_value coordinate, wf_value *inside) {
    const row_axis *a = &w->axes[axis];
    if (!(w->key->padded >> axis & 1))
        return coordinate;
    coordinate = wf_sub(coordinate, a->before);
    switch (w->key->mode) {
    case WF_PAD_EDGE: return wf_clamp(coordinate, 0, wf_sub(a->source, 1));
    case WF_PAD_WRAP: return wf_mod(coordinate, a->period);
    case WF_PAD_REFLECT:
        coordinate = wf_rem(wf_abs(coordinate), a->period);
        return wf_min(coordinate, wf_sub(a->period, coordinate));
    default:
        *inside = wf_and(*inside, wf_and(wf_ge(coordinate, 0), wf_lt(coordinate, a->source)));
        return coordinate;
    }
}

static void move_along(const walker *w, step *s, int axis, wf_value coordinate) {
    wf_value source = unpad(w, axis, coordinate, &s->inside[0]);
    for (int i = 0; i < w->key->operands; i++)
        s->rows[i] = ops_flatten(i ? source : coordinate, w->axes[axis].strides[i], s->rows[i]);
}

// The number counts through the axes from the first on.
static void enter_axes(const walker *w, step *s, int first, wf_value number) {
    const rows_key *key = w->key;
    s->inside[0] = wf_constant(w->k, WF_BOOL, true);
    for (int i = 0; i < key->operands; i++)
        s->rows[i] = w->origins[i];
    for (int axis = first; axis < key->rank; axis++) {
        wf_value coordinate = number;
        if (axis + 1 < key->rank)
            number = wf_divmod(number, w->axes[axis].extent, &coordinate);
        move_along(w, s, axis, coordinate);
    }
}

static void enter_column(const walker *w, step *s, wf_value turn) {
    const rows_key *key = w->key;
    for (int lane = 1; lane < key->lanes; lane++)
        s->inside[lane] = s->inside[0];
    s->first = s->column = wf_mul(turn, key->lanes);
    if (key->ragged) {
        s->column = wf_sub(s->column, wf_and(s->rows[0], key->lanes - 1));
        s->first = wf_clamp(s->column, 0, wf_sub(w->axes[0].extent, key->lanes));
    }
}

static void locate(const walker *w, step *s, wf_value number) {
    wf_value turn = number;
    enter_axes(w, s, 1, w->key->rank > 1 ? wf_divmod(number, w->row_steps, &turn) : number);
    enter_column(w, s, turn);
}

static void read_lanes(const walker *w, step *s, int operand, wf_value *lanes) {
    reading how = w->key->readings[operand];
    wf_value stride = how == STRIDED ? w->axes[0].strides[operand] : wf_int(how != REPEATED);
    for (int lane = 0; lane < w->key->lanes; lane++) {
        wf_value column = unpad(w, 0, wf_add(s->first, lane), &s->inside[lane]);
        bool again = lane && how == REPEATED && !(w->key->padded & 1);
        lanes[lane] = again ? lanes[0]
                            : ops_load_if(s->inside[lane], w->buffers[operand],
                                          ops_flatten(column, stride, s->rows[operand]));
    }
}

static void read_input(const walker *w, step *s, int operand) {
    int lanes = w->key->lanes;
    wf_value elements[WF_MAX_LANES] = {0};
    if (w->key->readings[operand] != AS_VECTOR) {
        read_lanes(w, s, operand, elements);
    } else {
        wf_value vectors = ops_vectors(w->buffers[operand], lanes);
        wf_var vector = wf_var_of(wf_zero(w->k, wf_type_of(vectors)));
        WF_IF(w->k, wf_eq(s->first, s->column)) {
            wf_set(vector,
                   ops_load_if(s->inside[0], vectors,
                               ops_vector_index(wf_add(s->rows[operand], s->first), lanes)));
        } else {
            read_lanes(w, s, operand, elements);
            wf_set(vector, ops_join(elements, lanes));
        }
        for (int lane = 0; lane < lanes; lane++)
            elements[lane] = ops_part(wf_get(vector), lane, lanes);
    }
    for (int lane = 0; lane < lanes; lane++)
        s->elements[lane][operand - 1] = elements[lane];
}

static wf_value compute(const walker *w, const step *s, int lane) {
    const rows_key *key = w->key;
    wf_type type = key->types[0];
    if (key->function)
        return wf_cast(key->function(s->elements[lane], w->numbers), type);
    if (key->operands > 1 && (!key->padded || key->mode != WF_PAD_CONSTANT))
        return wf_cast(s->elements[lane][0], type);
    wf_value filler = wf_cast(w->filler, ops_bits_type(wf_type_size(type)));
    filler = type == WF_BOOL ? wf_cast(filler, type) : wf_bitcast(filler, type);
    return key->operands > 1
               ? wf_select(s->inside[lane], wf_cast(s->elements[lane][0], type), filler)
               : filler;
}

static void write_step(const walker *w, const step *s) {
    int lanes = w->key->lanes;
    wf_value results[WF_MAX_LANES] = {0}, out = w->buffers[0];
    for (int lane = 0; lane < lanes; lane++)
        results[lane] = compute(w, s, lane);
    bool dense = lanes > 1 || w->key->readings[0] == SIDE_BY_SIDE;
    wf_value first = ops_flatten(s->first, dense ? wf_int(1) : w->axes[0].strides[0], s->rows[0]);
    WF_IF(w->k, wf_eq(s->first, s->column)) {
        wf_store(ops_vectors(out, lanes), ops_vector_index(first, lanes), ops_join(results, lanes));
    } else {
        wf_value shift = wf_sub(s->column, s->first);
        for (int lane = 0; lane < lanes; lane++)
            WF_IF(w->k, wf_and(wf_ge(lane, shift), wf_lt(lane, wf_add(shift, lanes))))
                wf_store(out, wf_add(first, lane), results[lane]);
    }
}

static void take_turns(const walker *w) {
    const rows_key *key = w->key;
    wf_kernel *k = w->k;
    step steps[MOST_BATCH] = {0};
    wf_value first = ops_flatten(wf_block_id(k), wf_int(OPS_THREADS * key->batch), wf_thread_id(k));
    WF_IF(k, wf_lt(first, w->steps)) {
        // A step past the end reads what the thread's first does, which no other thread writes.
        for (int i = 0; i < key->batch; i++) {
            wf_value number = wf_add(first, i * OPS_THREADS);
            locate(w, &steps[i], i ? wf_select(wf_lt(number, w->steps), number, first) : first);
            for (int operand = 1; operand < key->operands; operand++)
                read_input(w, &steps[i], operand);
        }
        for (int i = 0; i < key->batch; i++)
            WF_IF(k, wf_lt(wf_add(first, i * OPS_THREADS), w->steps))
                write_step(w, &steps[i]);
    }
}

typedef struct stretch {
    wf_value start, end;
} stretch;

// Takes this thread's stretch of an axis off its number.
static stretch take_stretch(const walker *w, int axis, wf_value extent, wf_value *number) {
    wf_value size = ops_declare_number(w->k, "patch", axis, "size"), own;
    *number = wf_divmod(*number, ops_declare_number(w->k, "patch", axis, "count"), &own);
    wf_value start = wf_mul(own, size);
    return (stretch){start, wf_add(start, wf_min(size, wf_sub(extent, start)))};
}

static void walk_row(const walker *w, step s, stretch turns) {
    wf_unroll(w->k, 1); // or short rows would never reach LLVM's widest loop
    WF_FOR(w->k, turn, turns.start, turns.end, 1) {
        enter_column(w, &s, turn);
        for (int operand = 1; operand < w->key->operands; operand++)
            read_input(w, &s, operand);
        write_step(w, &s);
    }
}

static void walk_patch(const walker *w) {
    bool has_rows = w->key->rank > 1;
    wf_value number = wf_block_id(w->k);
    stretch turns = take_stretch(w, 0, w->row_steps, &number);
    stretch rows = take_stretch(w, 1, has_rows ? w->axes[1].extent : wf_int(1), &number);
    step s = {0};
    enter_axes(w, &s, 2, number);
    WF_FOR(w->k, row, rows.start, rows.end, 1) {
        if (has_rows)
            move_along(w, &s, 1, row);
        walk_row(w, s, turns);
    }
}

static wf_kernel *build_rows(const void *bytes) {
    const rows_key *key = bytes;
    int threads = key->walks ? 1 : OPS_THREADS;
    walker w = {.key = key, .k = ops_kernel(key->function ? "map" : "move_rows", threads)};
    declare_parameters(&w);
    (key->walks ? walk_patch : take_turns)(&w);
    return w.k;
}

// The most lanes that each row of an operand starts on a multiple of, or with `against_output` is
// off one by as much as the output's row.
static int aligned_lanes(const map_job *job, const map_span *spans, int operand,
                         bool against_output, int lanes) {
    int64_t steps = spans[operand].origin - against_output * spans[0].origin;
    for (const map_axis *axis = job->axes + 1; axis < job->axes + job->rank; axis++) {
        steps |= axis->strides[operand] - against_output * axis->strides[0];
        steps |= axis->padded ? axis->strides[0] : 0;
    }
    return ops_power_dividing(steps, lanes);
}

static reading choose_reading(const map_job *job, const map_span *spans, int operand, int lanes) {
    int64_t stride = job->axes[0].strides[operand];
    if (stride != 1)
        return stride ? STRIDED : REPEATED;
    return lanes > 1 && !job->axes[0].padded &&
                   aligned_lanes(job, spans, operand, true, lanes) == lanes
               ? AS_VECTOR
               : SIDE_BY_SIDE;
}

static bool works_in_place(const map_job *job) {
    bool shared = false;
    for (int i = 1; i < job->operands; i++)
        shared |= job->data[i] == job->data[0];
    return shared;
}

static void choose_lanes(rows_key *key, const wf_device_info *device, const map_job *job,
                         const map_span *spans) {
    int64_t length = job->axes[0].extent, widest = 1;
    for (int i = 0; i < job->operands; i++)
        widest = ops_max(widest, (int64_t)wf_type_size(job->types[i]));
    bool has_lanes = job->axes[0].strides[0] == 1 && wf_type_lanes(job->types[0]) == 1;
    int lanes = has_lanes
                    ? (int)ops_min(WF_MAX_LANES, (device->is_gpu ? 1 : 4) * OPS_WIDE_BYTES / widest)
                    : 1;
    for (int i = 1; i < job->operands; i++)
        if (choose_reading(job, spans, i, lanes) != AS_VECTOR && job->axes[0].strides[i])
            lanes = (int)ops_min(lanes, MOST_GATHERED);
    if (key->walks) {
        // LLVM makes better vectors of a plain loop, though not of one that works in place.
        lanes = works_in_place(job) ? lanes : 1;
        key->readings[0] = choose_reading(job, spans, 0, 1);
    }
    // Ragged ends pay only in rows of several vectors.
    int even = ops_power_dividing(length, aligned_lanes(job, spans, 0, false, lanes));
    key->lanes = (int)ops_max(even, ops_min(lanes, ops_power_below(length / 4)));
    key->ragged = key->lanes > even;
    for (int i = 1; i < job->operands; i++)
        key->readings[i] = choose_reading(job, spans, i, key->lanes);
    int64_t bytes = key->lanes * widest * ops_max(job->operands - 1, 1);
    bool is_large = map_count(job) / key->lanes >= 4 * ops_resident_threads(device);
    key->batch = device->is_gpu && is_large
                     ? (int)ops_min(ops_divide_up(BYTES_IN_FLIGHT, bytes), MOST_BATCH)
                     : 1;
}

// Returns how many there are.
static int64_t pass_patches(ops_arguments *arguments, const map_job *job, int64_t row_steps,
                            int lanes) {
    int64_t length = job->axes[0].extent, height = job->rank > 1 ? job->axes[1].extent : 1;
    int64_t steps = PATCH_ELEMENTS / lanes, across = ops_divide_up(row_steps, steps);
    int64_t rows = ops_divide_up(PATCH_ELEMENTS, length), down = ops_divide_up(height, rows);
    ops_pass(arguments, WF_ARGUMENTS(steps, across, rows, down));
    return map_count(job) / length / height * across * down;
}

wf_status map_by_rows(wf_stream *stream, const map_job *job) {
    rows_key key = {.function = job->function.build,
                    .operands = job->operands,
                    .rank = job->rank,
                    .mode = job->mode,
                    .walks = !ops_device(stream)->is_gpu};
    map_span spans[MAP_OPERANDS] = {0};
    ops_arguments arguments;
    arguments.count = 0;
    for (int i = 0; i < job->operands; i++) {
        key.types[i] = job->types[i];
        spans[i] = map_span_of(job, i);
        ops_pass(&arguments, WF_ARGUMENTS(spans[i].memory, spans[i].origin));
    }
    choose_lanes(&key, ops_device(stream), job, spans);
    for (int axis = 0; axis < job->rank; axis++) {
        const map_axis *a = &job->axes[axis];
        ops_pass(&arguments, WF_ARGUMENTS(a->extent));
        for (int i = 0; i < job->operands; i++)
            ops_pass(&arguments, WF_ARGUMENTS(a->strides[i]));
        key.padded |= (unsigned)a->padded << axis;
        if (a->padded)
            ops_pass(&arguments,
                     WF_ARGUMENTS(a->source, a->before,
                                  job->mode == WF_PAD_REFLECT ? ops_max(2 * a->source - 2, 1)
                                                              : a->source));
    }
    int64_t length = job->axes[0].extent;
    int64_t row_steps = ops_divide_up(length + (key.ragged ? key.lanes - 1 : 0), key.lanes);
    int64_t steps = map_count(job) / length * row_steps;
    ops_pass(&arguments, WF_ARGUMENTS(steps, row_steps, job->filler));
    if (key.function)
        ops_pass_numbers(&arguments, &job->function);
    wf_size size = {ops_divide_up(steps, OPS_THREADS * key.batch) * OPS_THREADS, 1, 1};
    if (key.walks)
        size.x = pass_patches(&arguments, job, row_steps, key.lanes);
    return wf_launch_with(stream, wf_kernel_cached(build_rows, &key, sizeof key), size,
                          arguments.at, arguments.count);
}
