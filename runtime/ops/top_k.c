// Top-k along contiguous rows. An entry is an element's rank, which is lower for better elements,
// and its position. No two are equal, so the result does not depend on how the work is cut.
//
//   sift     a warp reads a part of a row, and gathers the entries that beat its k-th best so far.
//            When its shared memory is full it sorts them and keeps k.
//   merge    while a row has several sorted runs, each entry counts the better ones in the runs
//            beside its own, which gives its place in their union.
//   pick     instead, for a short row and a small k: a team holds the row in registers, and finds
//            the next best entry k times.
#include "runtime/ops/axes.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/staging.h"

#include <inttypes.h>

enum {
    BATCH = 16, // loads in flight for each thread
    MOST_GATHERED = 1024,
    SHORTEST_PART = 512,
    PARTS_PER_CORE = 16,
    SIFTS_PER_CORE = 32, // resident at once
    FAN_IN = 8,
    LONGEST_PICKED = 512,
    MOST_PICKS = 160, // k times the threads of a team; thrice that if entries are packed
};

typedef struct top_key {
    wf_type type, index_type;
    wf_type word; // of both halves of an entry
    int held;     // elements of a thread that picks, or 0
    int warp;     // the device's warp size, or 1 on a CPU, whose threads work alone
} top_key;

// What all kernels take. Each leaves a run of entries for every `covered` elements of a row.
typedef struct selection {
    wf_kernel *k;
    const top_key *key;
    wf_value x, values, indices, runs;
    wf_value length, wanted, pitch, covered;
    wf_value count; // of a sift's runs in a row, a merge's entries in one, or a pick's rows
} selection;

static selection declare(const char *name, const top_key *key, int threads) {
    wf_kernel *k = ops_kernel(name, threads);
    selection s = {.k = k, .key = key};
    s.x = wf_buffer(k, "x", key->type, WF_READ);
    s.values = wf_buffer(k, "values", key->type, WF_WRITE);
    s.indices = wf_buffer(k, "indices", key->index_type, WF_WRITE);
    s.runs = wf_buffer(k, "runs", wf_vector(key->word, 2), WF_WRITE);
    s.length = wf_scalar(k, "length", WF_INDEX);
    s.wanted = wf_scalar(k, "wanted", WF_INDEX);
    s.pitch = wf_scalar(k, "pitch", WF_INDEX);
    s.covered = wf_scalar(k, "covered", WF_INDEX);
    s.count = wf_scalar(k, "count", WF_INDEX);
    return s;
}

static wf_value as_number(wf_value entry) {
    return wf_or(wf_shl(wf_cast(wf_extract(entry, 0), WF_U64), 32),
                 wf_cast(wf_extract(entry, 1), WF_U64));
}

static wf_value beats(wf_value a, wf_value b) {
    if (wf_type_of(a) == WF_U32)
        return wf_lt(a, b);
    if (wf_type_size(wf_type_of(a)) == 8) // as one number, it takes half the instructions
        return wf_lt(as_number(a), as_number(b));
    wf_value less = wf_lt(a, b);
    return wf_select(wf_extract(wf_eq(a, b), 0), wf_extract(less, 1), wf_extract(less, 0));
}

// Puts an entry in its run, or in the outputs if that run covers the row. Those that the caller
// left out are empty.
static void deliver(const selection *s, wf_value row, wf_value run, wf_value place,
                    wf_value entry) {
    WF_IF(s->k, wf_lt(s->covered, s->length)) {
        wf_value in_row = ops_flatten(run, wf_min(s->covered, s->wanted), place);
        wf_store(s->runs, ops_flatten(row, s->pitch, in_row), entry);
    } else {
        wf_value position = wf_cast(wf_extract(entry, 1), WF_INDEX);
        wf_value to = ops_flatten(row, s->wanted, place);
        WF_IF(s->k, wf_gt(wf_len(s->values), 0))
            wf_store(s->values, to, wf_load(s->x, ops_flatten(row, s->length, position)));
        WF_IF(s->k, wf_gt(wf_len(s->indices), 0))
            wf_store(s->indices, to, wf_cast(position, s->key->index_type));
    }
}

// Sift

// An unsigned word in the order of the elements, with NaN on top. Narrow types use its top bits.
static wf_value ordered(wf_value element, wf_type word) {
    wf_kernel *k = wf_kernel_of(element);
    wf_type type = wf_type_of(element);
    int top = 8 * (int)wf_type_size(word) - 1;
    wf_value sign = wf_shl(wf_constant(k, word, 1), top);
    if (!wf_type_is_float(type))
        return wf_xor(wf_shl(wf_cast(element, word), top + 1 - 8 * (int)wf_type_size(type)),
                      wf_type_is_signed(type) ? sign : wf_zero(k, word));
    wf_value number = wf_cast(element, word == WF_U64 ? WF_F64 : WF_F32);
    wf_value bits = wf_bitcast(number, word);
    return wf_select(wf_is_nan(number), wf_highest(k, word),
                     wf_select(wf_ge(bits, sign), wf_neg(bits), wf_or(bits, sign)));
}

typedef struct sieve {
    selection s;
    wf_value flip, gathered;
    wf_value origin, end; // of the row in x, and of the part in the row
    wf_var count;
    wf_var bar;     // the entry to beat
    wf_var highest; // the rank that a later batch's elements must not pass
} sieve;

static wf_value rank_at(const sieve *v, wf_value position) {
    wf_value element = wf_load(v->s.x, wf_add(v->origin, wf_min(position, wf_sub(v->end, 1))));
    return wf_xor(ordered(element, v->s.key->word), v->flip);
}

static wf_value entry_at(const sieve *v, wf_value position) {
    return wf_construct(WF_VALUES(rank_at(v, position), wf_cast(position, v->s.key->word)));
}

static void sort_and_trim(const sieve *v) {
    wf_kernel *k = v->s.k;
    wf_barrier(k);
    ops_sort(v->gathered, wf_get(v->count), v->s.key->warp, beats);
    wf_set(v->count, wf_min(wf_get(v->count), v->s.wanted));
}

static wf_value lanes_where(const sieve *v, wf_value condition) {
    return v->s.key->warp > 1 ? wf_ballot(condition) : wf_cast(condition, WF_U64);
}

static void gather_if(const sieve *v, wf_value offered, wf_value position) {
    wf_kernel *k = v->s.k;
    WF_IF(k, wf_gt(wf_add(wf_get(v->count), v->s.key->warp), wf_len(v->gathered))) {
        sort_and_trim(v);
        wf_set(v->bar, wf_load(v->gathered, wf_sub(wf_get(v->count), 1)));
        wf_set(v->highest,
               wf_min(wf_get(v->highest), wf_sub_saturating(wf_extract(wf_get(v->bar), 0), 1)));
    }
    wf_value entry = entry_at(v, position);
    wf_value passes = wf_and(offered, beats(entry, wf_get(v->bar))), lanes = lanes_where(v, passes);
    wf_value from_here = wf_shr(lanes, wf_cast(wf_thread_id(k), WF_U64));
    wf_value below = wf_sub(wf_popcount(lanes), wf_popcount(from_here));
    WF_IF(k, passes)
        wf_store(v->gathered, wf_add(wf_get(v->count), wf_cast(below, WF_INDEX)), entry);
    wf_set(v->count, wf_add(wf_get(v->count), wf_cast(wf_popcount(lanes), WF_INDEX)));
}

// A bit for each of a thread's ranks that is at most `highest`.
static wf_value mark(const wf_value *ranks, wf_value inside, wf_value highest) {
    wf_value marks = wf_zero(wf_kernel_of(inside), WF_INDEX);
    for (int i = 0; i < BATCH; i++)
        marks = wf_or(marks, wf_select(wf_le(ranks[i], highest), 1 << i, 0));
    return wf_and(marks, inside);
}

// While many more than k of a batch would pass, it looks for a lower rank that k still reach, by
// bisection. That is much less work than sorting them.
static void tighten(const sieve *v, const wf_value *ranks, wf_value inside, wf_var marks) {
    wf_kernel *k = v->s.k;
    wf_value wanted = v->s.wanted, enough = wf_add(wanted, wf_shr(wanted, 2));
    wf_var passing = wf_var_new(k, WF_INDEX, 0), low = wf_var_new(k, v->s.key->word, 0);
    WF_IF(k, wf_warp_any(wf_gt(wf_mul(wf_popcount(wf_get(marks)), v->s.key->warp),
                               wf_add(enough, 2 * v->s.key->warp))))
        wf_set(passing, wf_warp_reduce(WF_SUM, wf_popcount(wf_get(marks))));
    WF_WHILE(k, wf_and(wf_gt(wf_get(passing), wf_max(enough, v->s.key->warp)),
                       wf_lt(wf_get(low), wf_get(v->highest)))) {
        wf_value middle = wf_add(wf_get(low), wf_shr(wf_sub(wf_get(v->highest), wf_get(low)), 1));
        wf_value tried = mark(ranks, inside, middle),
                 count = wf_warp_reduce(WF_SUM, wf_popcount(tried));
        WF_IF(k, wf_ge(count, wanted)) {
            wf_set(v->highest, middle);
            wf_set(marks, tried);
            wf_set(passing, count);
        } else {
            wf_set(low, wf_add(middle, 1));
        }
    }
}

// Few elements pass, so those are marked and then read again.
static void sift_batch(const sieve *v, wf_value first) {
    wf_kernel *k = v->s.k;
    int warp = v->s.key->warp;
    wf_value ranks[BATCH];
    for (int i = 0; i < BATCH; i++)
        ranks[i] = rank_at(v, wf_add(first, i * warp));
    wf_value count = wf_min(wf_div(wf_add(wf_sub(v->end, first), warp - 1), warp), BATCH);
    wf_value inside = wf_sub(wf_shl(wf_constant(k, WF_INDEX, 1), count), 1);
    wf_var pending = wf_var_of(mark(ranks, inside, wf_get(v->highest)));
    if (warp > 1)
        tighten(v, ranks, inside, pending);
    WF_WHILE(k, wf_ne(lanes_where(v, wf_ne(wf_get(pending), 0)), 0)) {
        wf_value left = wf_get(pending);
        gather_if(v, wf_ne(left, 0), wf_add(first, wf_mul(wf_trailing_zeros(left), warp)));
        wf_set(pending, wf_and(left, wf_sub(left, 1)));
    }
}

static wf_kernel *build_sift(const void *bytes) {
    const top_key *key = bytes;
    sieve v = {.s = declare("top_k_sift", key, key->warp)};
    wf_kernel *k = v.s.k;
    wf_kernel_set_blocks_per_core(k, SIFTS_PER_CORE);
    v.flip = wf_neg(wf_scalar(k, "largest", key->word));
    v.gathered = wf_dynamic_shared(k, "gathered", wf_vector(key->word, 2));
    wf_value part, row = wf_divmod(wf_block_id(k), v.s.count, &part);
    wf_value start = wf_mul(part, v.s.covered);
    v.origin = wf_mul(row, v.s.length);
    v.end = wf_min(wf_add(start, v.s.covered), v.s.length);
    v.count = wf_var_new(k, WF_INDEX, 0);
    v.highest = wf_var_of(wf_highest(k, key->word));
    v.bar = wf_var_of(wf_broadcast(wf_get(v.highest), 2));
    WF_FOR(k, first, start, v.end, key->warp * BATCH)
        sift_batch(&v, wf_add(first, wf_thread_id(k)));
    sort_and_trim(&v);
    WF_FOR(k, place, wf_thread_id(k), wf_get(v.count), key->warp)
        deliver(&v.s, row, part, place, wf_load(v.gathered, place));
    return k;
}

// Merge

// Counts the entries that beat this one in the runs at `starts`, by binary searches in step.
static wf_value count_better(wf_value runs, wf_value entry, const wf_value *starts,
                             const wf_value *lengths, wf_value longest) {
    wf_kernel *k = wf_kernel_of(runs);
    wf_var better[FAN_IN], step = wf_var_of(wf_add(longest, 1));
    for (int i = 0; i < FAN_IN; i++)
        better[i] = wf_var_new(k, WF_INDEX, 0);
    WF_WHILE(k, wf_gt(wf_get(step), 1)) {
        wf_value half = wf_shr(wf_get(step), 1);
        for (int i = 0; i < FAN_IN; i++) {
            wf_value tried = wf_add(wf_get(better[i]), half), exists = wf_le(tried, lengths[i]);
            wf_value other = ops_load_if(exists, runs, wf_add(starts[i], wf_sub(tried, 1)));
            wf_set(better[i],
                   wf_select(wf_and(exists, beats(other, entry)), tried, wf_get(better[i])));
        }
        wf_set(step, wf_sub(wf_get(step), half));
    }
    wf_value total = wf_zero(k, WF_INDEX);
    for (int i = 0; i < FAN_IN; i++)
        total = wf_add(total, wf_get(better[i]));
    return total;
}

static wf_kernel *build_merge(const void *bytes) {
    const top_key *key = bytes;
    selection s = declare("top_k_merge", key, OPS_THREADS);
    wf_kernel *k = s.k;
    wf_value earlier = wf_buffer(k, "earlier", wf_vector(key->word, 2), WF_READ);
    wf_value longest = wf_scalar(k, "longest", WF_INDEX); // of the earlier runs
    wf_value in_row, row = wf_divmod(wf_global_id(k), s.count, &in_row);
    wf_value run = wf_div(wf_div(in_row, longest), FAN_IN), origin = wf_mul(row, s.pitch);
    wf_value starts[FAN_IN], lengths[FAN_IN];
    for (int i = 0; i < FAN_IN; i++) {
        wf_value start = wf_mul(wf_add(wf_mul(run, FAN_IN), i), longest);
        starts[i] = wf_add(origin, start);
        lengths[i] = wf_min(wf_sub(s.count, start), longest);
    }
    wf_value entry = wf_load(earlier, wf_add(origin, in_row));
    wf_value place = count_better(earlier, entry, starts, lengths, longest);
    WF_IF(k, wf_lt(place, s.wanted))
        deliver(&s, row, run, place, entry);
    return k;
}

// Pick

static wf_value better_of(wf_value a, wf_value b) {
    return wf_select(beats(a, b), a, b);
}

static wf_value best_in_team(wf_value entry, wf_value team) {
    wf_kernel *k = wf_kernel_of(entry);
    wf_var best = wf_var_of(entry), distance = wf_var_new(k, WF_INDEX, 1);
    WF_WHILE(k, wf_lt(wf_get(distance), team)) {
        wf_set(best, better_of(wf_shuffle_xor(wf_get(best), wf_get(distance)), wf_get(best)));
        wf_set(distance, wf_mul(wf_get(distance), 2));
    }
    return wf_get(best);
}

// The rank of an element of up to 16 bits leaves room for its position in the same word.
static wf_value packed(const top_key *key, wf_value entry) {
    if (wf_type_size(key->type) > 2)
        return entry;
    return wf_or(wf_and(wf_extract(entry, 0), ~(LONGEST_PICKED - 1U)),
                 wf_and(wf_extract(entry, 1), LONGEST_PICKED - 1));
}

static wf_value unpacked(wf_value entry) {
    return wf_type_of(entry) == WF_U32
               ? wf_construct(WF_VALUES(entry, wf_and(entry, LONGEST_PICKED - 1)))
               : entry;
}

// Teams past the last row pick from it again.
static wf_kernel *build_pick(const void *bytes) {
    const top_key *key = bytes;
    sieve v = {.s = declare("top_k_pick", key, OPS_THREADS)};
    wf_kernel *k = v.s.k;
    v.flip = wf_neg(wf_scalar(k, "largest", key->word));
    wf_value team = wf_scalar(k, "team", WF_INDEX), member;
    wf_value row = wf_divmod(wf_global_id(k), team, &member), entries[BATCH];
    v.origin = wf_mul(wf_min(row, wf_sub(v.s.count, 1)), v.s.length);
    v.end = v.s.length;
    wf_value none = packed(key, wf_broadcast(wf_highest(k, key->word), 2));
    for (int i = 0; i < key->held; i++) {
        wf_value position = wf_add(wf_mul(team, i), member);
        entries[i] = wf_select(wf_lt(position, v.end), packed(key, entry_at(&v, position)), none);
    }
    wf_var last = wf_var_of(none);
    wf_unroll(k, 1);
    WF_FOR(k, place, 0, v.s.wanted, 1) {
        wf_value best = none;
        for (int i = 0; i < key->held; i++) {
            wf_value is_left = wf_or(wf_eq(place, 0), beats(wf_get(last), entries[i]));
            best = wf_select(wf_and(is_left, beats(entries[i], best)), entries[i], best);
        }
        wf_set(last, best_in_team(best, team));
        WF_IF(k, wf_and(wf_eq(member, 0), wf_lt(row, v.s.count)))
            deliver(&v.s, row, wf_zero(k, WF_INDEX), place, unpacked(wf_get(last)));
    }
    return k;
}

// The host's side

typedef struct problem {
    const wf_tensor *values, *indices, *x; // with the axis last
    int64_t rows, length, wanted;
    bool largest;
} problem;

// The entries of a row, when each run covers so many elements.
static int64_t entry_count(const problem *p, int64_t covered) {
    return p->length / covered * ops_min(covered, p->wanted) +
           ops_min(p->length % covered, p->wanted);
}

// Parts are as few as fill the device. If k leaves no room to sift, they are just sorted.
static int64_t part_length(const problem *p, const wf_device_info *device) {
    if (2 * p->wanted > MOST_GATHERED)
        return MOST_GATHERED;
    int64_t parts =
        ops_max((int64_t)device->cores * (device->is_gpu ? PARTS_PER_CORE : 2) / p->rows, 1);
    return ops_round_up(ops_max(ops_divide_up(p->length, parts), 4 * p->wanted), SHORTEST_PART);
}

static int64_t team_size(const problem *p) {
    return ops_power_above(ops_divide_up(p->length, BATCH));
}

static int held_for(const problem *p, const wf_device_info *device) {
    if (!device->is_gpu || p->length > LONGEST_PICKED ||
        p->wanted * team_size(p) > MOST_PICKS * (wf_type_size(p->x->type) > 2 ? 1 : 3))
        return 0;
    return (int)ops_round_up(ops_divide_up(p->length, team_size(p)), BATCH / 4);
}

static wf_status launch_all(wf_stream *stream, const problem *p, const top_key *key,
                            int64_t covered, const wf_argument sides[2]) {
    wf_argument x = ops_memory(p->x), none = wf_memory(NULL, 0);
    wf_argument values = p->values ? ops_memory(p->values) : none;
    wf_argument indices = p->indices ? ops_memory(p->indices) : none;
    int64_t pitch = entry_count(p, covered), parts = ops_divide_up(p->length, covered);
    if (key->held)
        return wf_launch(stream, wf_kernel_cached(build_pick, key, sizeof *key),
                         ops_round_up(p->rows * team_size(p), OPS_THREADS), x, values, indices,
                         none, p->length, p->wanted, 0, p->length, p->rows, (int)p->largest,
                         team_size(p));
    int64_t room = ops_max(4 * ops_power_below(p->wanted - 1), 2 * (int64_t)key->warp);
    OPS_TRY(wf_launch(stream, wf_kernel_cached(build_sift, key, sizeof *key),
                      p->rows * parts * key->warp, x, values, indices, sides[0], p->length,
                      p->wanted, pitch, ops_min(covered, p->length), parts, (int)p->largest,
                      ops_min(room, MOST_GATHERED)));
    for (int side = 1; covered < p->length; covered *= FAN_IN, side ^= 1) {
        int64_t entries = entry_count(p, covered);
        OPS_TRY(wf_launch(stream, wf_kernel_cached(build_merge, key, sizeof *key),
                          p->rows * entries, x, values, indices, sides[side], p->length, p->wanted,
                          pitch, ops_min(covered * FAN_IN, p->length), entries, sides[side ^ 1],
                          ops_min(covered, p->wanted)));
    }
    return WF_OK;
}

static wf_status select_contiguous(wf_stream *stream, const problem *p) {
    const wf_device_info *device = ops_device(stream);
    top_key key = {p->x->type, p->indices ? p->indices->type : WF_I64,
                   wf_type_size(p->x->type) > 4 || p->length > INT32_MAX ? WF_U64 : WF_U32,
                   held_for(p, device), device->is_gpu ? device->warp_size : 1};
    int64_t covered = part_length(p, device);
    int64_t words = covered < p->length ? 2 * p->rows * entry_count(p, covered) : 0;
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, 2 * ops_room(key.word, words), &scratch));
    char *memory = scratch.memory;
    wf_argument sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = ops_take(&memory, key.word, words);
    wf_status status = launch_all(stream, p, &key, covered, sides);
    wf_scratch_end(stream, &scratch);
    return status;
}

// Staging takes one output at a time.
static wf_status with_indices(wf_stream *stream, const wf_tensor *const *operands,
                              const void *context) {
    problem p = *(const problem *)context;
    p.indices = operands[0];
    p.x = operands[1];
    return select_contiguous(stream, &p);
}

static wf_status with_values(wf_stream *stream, const wf_tensor *const *operands,
                             const void *context) {
    problem p = *(const problem *)context;
    p.values = operands[0];
    p.x = operands[1];
    return p.indices
               ? ops_run_staged(stream, (ops_operands){.at = {p.indices, p.x}}, with_indices, &p)
               : select_contiguous(stream, &p);
}

static bool holds_positions(wf_type type, int64_t length) {
    int bits = 8 * (int)wf_type_size(type) - wf_type_is_signed(type);
    return wf_type_is_integer(type) && (length <= 1 || ops_bit_width(length - 1) <= bits);
}

static wf_status check_outputs(const wf_stream *stream, const wf_tensor *values,
                               const wf_tensor *indices, const wf_tensor *x, int axis, int64_t k) {
    wf_tensor wanted = *x;
    wanted.shape[axis] = k;
    if (values) {
        OPS_TRY(ops_check_output(stream, values, "values"));
        OPS_TRY(ops_check_shape(values, &wanted, "values"));
        if (values->type != x->type)
            return wf_error(WF_INVALID, "values has type %s, but x has %s",
                            wf_type_name(values->type), wf_type_name(x->type));
    }
    if (!indices)
        return values ? WF_OK : wf_error(WF_INVALID, "values and indices are both NULL");
    OPS_TRY(ops_check_output(stream, indices, "indices"));
    OPS_TRY(ops_check_shape(indices, &wanted, "indices"));
    if (!holds_positions(indices->type, x->shape[axis]))
        return wf_error(WF_INVALID, "indices needs an integer type for extent %" PRId64 ", not %s",
                        x->shape[axis], wf_type_name(indices->type));
    if (values && wf_tensors_overlap(values, indices))
        return wf_error(WF_INVALID, "values and indices overlap");
    return WF_OK;
}

static const wf_tensor *with_axis_last(wf_tensor *view, const wf_tensor *tensor, int axis) {
    if (!tensor)
        return NULL;
    int order[WF_MAX_RANK];
    for (int place = 0; place < tensor->rank; place++)
        order[place] = place + 1 == tensor->rank ? axis : place + (place >= axis);
    wf_tensor_permute(view, tensor, order, tensor->rank);
    return view;
}

wf_status wf_op_top_k(wf_stream *stream, const wf_tensor *values, const wf_tensor *indices,
                      const wf_tensor *x, int axis, int64_t k, bool largest) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(ops_check_axis(x, &axis, "axis"));
    int64_t length = x->shape[axis];
    if (k < 0 || k > length)
        return wf_error(WF_INVALID, "k is %" PRId64 ", but x has extent %" PRId64 " on axis %d", k,
                        length, axis);
    OPS_TRY(check_outputs(stream, values, indices, x, axis, k));
    if (k == 0 || wf_tensor_count(x) == 0)
        return WF_OK;

    wf_tensor views[3];
    problem p = {.values = with_axis_last(&views[0], values, axis),
                 .indices = with_axis_last(&views[1], indices, axis),
                 .x = with_axis_last(&views[2], x, axis),
                 .rows = wf_tensor_count(x) / length,
                 .length = length,
                 .wanted = k,
                 .largest = largest};
    return ops_run_staged(stream, (ops_operands){.at = {values ? p.values : p.indices, p.x}},
                          values ? with_values : with_indices, &p);
}
