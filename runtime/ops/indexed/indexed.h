// What the indexed ops share. Their kernels see contiguous tensors of three axes: x is
// [outer, extent, inner], and the rows that are selected from it or added to it are
// [outer, count, inner], one for each of `count` indices.
#ifndef OPS_INDEXED_H
#define OPS_INDEXED_H

#include "runtime/ops/reduce/reduce.h"

// The part of a kernel's key that says how it reads indices.
typedef struct index_key {
    const char *op; // for messages; NULL if the indices are already rows
    wf_type type;
    int warp; // the device's warp size, or 1 on a CPU, whose threads work alone
} index_key;

// The part of a kernel's key that says how updates combine.
typedef struct update_key {
    wf_combine combine;
    // Gives the identity of a combine that commutes. NULL for replace and for a user's combine,
    // which have none and must see the updates in order.
    const wf_reducer *reducer;
    wf_update_kind kind; // WF_UPDATE_REPLACE for all that have no reducer
    wf_type type, values_type;
    int unused; // a key may have no padding
} update_key;

wf_status indexed_check_update(const wf_stream *stream, const wf_tensor *x,
                               const wf_tensor *indices, const wf_tensor *values,
                               const wf_update *how);
update_key indexed_update_key(const wf_update *how, wf_type type, wf_type values_type);
bool indexed_replaces(const update_key *key);
// The scalar type that updates are combined in.
wf_type indexed_accumulator(const update_key *key);
// These take scalars or vectors. An element of `values`, as an accumulator:
wf_value indexed_widen(const update_key *key, wf_value value);
wf_value indexed_combine(const update_key *key, wf_value earlier, wf_value update);
// An element of x, after the total of its updates.
wf_value indexed_updated(const update_key *key, wf_value old, wf_value total);

typedef struct indexed_problem {
    wf_stream *stream;
    const wf_device_info *device;
    const wf_tensor *x, *indices, *rows;
    int64_t outer, extent, count, inner;
    index_key index;
    update_key update;
    bool any_order;
    const wf_grouping *grouping;
} indexed_problem;

// Checks that the tensors fit together, given that each is sound, and makes `axis` positive.
wf_status indexed_check(const wf_tensor *x, int *axis, const wf_tensor *indices,
                        const wf_tensor *rows, const char *rows_argument);
// The same for an index for each element. `reached` is x, cut to the indices on the other axes.
wf_status indexed_check_elements(const wf_tensor *x, int *axis, const wf_tensor *indices,
                                 wf_tensor *reached);
wf_status indexed_check_indices(const wf_tensor *indices);
indexed_problem indexed_describe(wf_stream *stream, const char *op, const wf_tensor *x, int axis,
                                 const wf_tensor *indices, const wf_tensor *rows);
// `operands` are x, the indices and the values. `op` is NULL if the indices are checked rows.
indexed_problem indexed_describe_update(wf_stream *stream, const char *op, const wf_update *how,
                                        int axis, const wf_tensor *const *operands);

static inline wf_tensor indexed_as_vector(const wf_tensor *tensor) {
    return (wf_tensor){
        .data = tensor->data, .type = tensor->type, .rank = 1, .shape = {wf_tensor_count(tensor)}};
}

// Contiguous indices of any rank as a vector, and their rows with one axis for them.
typedef struct indexed_flat {
    wf_tensor indices, rows;
} indexed_flat;

indexed_flat indexed_flatten(const wf_tensor *x, int axis, const wf_tensor *indices,
                             const wf_tensor *rows);

// Reading indices in a kernel

enum { INDEXED_MAX_BATCH = 16 };

typedef struct index_reader {
    wf_kernel *k;
    const index_key *key;
    wf_value indices, count, extent;
    bool quiet;
} index_reader;

// For indices that the kernel reads in another place too, which reports the bad ones.
static inline index_reader indexed_quietly(index_reader reader) {
    reader.quiet = true;
    return reader;
}

// Declares the parameters that INDEX_ARGUMENTS fills.
index_reader indexed_declare(wf_kernel *k, const index_key *key);
#define INDEX_ARGUMENTS(problem) ops_memory((problem)->indices), (problem)->count, (problem)->extent

// The rows of x that the indices at some positions name, with all their loads in flight at once.
// An index out of range is reported and gives `extent`; so, silently, does a position past the end.
void indexed_read(const index_reader *reader, const wf_value *positions, wf_value *rows, int count);
// The same for the positions first, first + stride, ...
void indexed_read_strided(const index_reader *reader, wf_value first, int stride, wf_value *rows,
                          int count);
wf_value indexed_read_one(const index_reader *reader, wf_value position);
// The second half of a read: turns indices that the caller has loaded into rows, in place.
void indexed_resolve(const index_reader *reader, wf_value *rows, int count);

// Masks of the lanes below and above this one in its warp whose `value` is the same.
typedef struct indexed_peers {
    wf_value below, above;
} indexed_peers;

// The narrowest with a bit for each lane.
static inline wf_type indexed_mask_type(int warp) {
    return warp > 32 ? WF_U64 : WF_U32;
}

// Values differ only in their lowest `bits`.
indexed_peers indexed_find_peers(wf_value value, int bits, int warp);
// Takes a place for each lane from its tally in shared memory, in the order of the lanes. The
// warp's slots differ only in their lowest `bits`, and no other warp has them.
wf_value indexed_take_places(wf_value tallies, wf_value slot, int bits, int warp);

// Grouping

// The indices as rows of x in rising order, and the source of each: its position, or its value if
// those are inlined. Equal rows keep their order. Bad indices come last, as `extent`.
typedef struct indexed_groups {
    wf_argument rows, sources; // `count` words each, padded
} indexed_groups;

// Leaves room to load the last words as a vector.
static inline int64_t indexed_padded(int64_t count) {
    return ops_round_up(count, WF_MAX_LANES);
}

// Where each index has one value that fits a word, it is cheaper to sort the value along than to
// fetch it afterwards.
bool indexed_inlines_values(const indexed_problem *problem);
// The unsigned type that holds any row or position.
wf_type indexed_word(const indexed_problem *problem);
size_t indexed_grouping_bytes(const indexed_problem *problem);
// The groups lie in `memory`, which has that many bytes.
wf_status indexed_group(const indexed_problem *problem, char *memory, indexed_groups *groups);

// The problem's grouping, if it has one, must fit it.
wf_status indexed_check_grouping(const indexed_problem *problem);
indexed_groups indexed_groups_of(const wf_grouping *grouping);

// Strategies for updates

// The most elements of a row that a thread can take at once.
static inline int indexed_lanes(const indexed_problem *problem) {
    int64_t widest = ops_min(ops_widest_lanes(problem->device, problem->x->type),
                             ops_widest_lanes(problem->device, problem->rows->type));
    return ops_power_dividing(problem->inner, (int)widest);
}

static inline bool indexed_has_few_values(const indexed_problem *problem) {
    enum { FEW_PER_CORE = 1 << 15 };
    return wf_tensor_count(problem->rows) / problem->device->cores <= FEW_PER_CORE;
}

// An index for each element, which only the search, the tallies and the bins can take.
static inline bool indexed_has_own_indices(const indexed_problem *problem) {
    return problem->indices->rank > 1;
}

// Chooses a strategy and runs it.
wf_status indexed_update(const indexed_problem *problem);

bool indexed_suits_search(const indexed_problem *problem);
wf_status indexed_update_by_search(const indexed_problem *problem);
bool indexed_suits_owners(const indexed_problem *problem);
wf_status indexed_update_by_owners(const indexed_problem *problem);
bool indexed_suits_bins(const indexed_problem *problem);
wf_status indexed_update_by_bins(const indexed_problem *problem);
bool indexed_suits_election(const indexed_problem *problem);
wf_status indexed_update_by_election(const indexed_problem *problem);
bool indexed_suits_extremes(const indexed_problem *problem);
wf_status indexed_update_extremes(const indexed_problem *problem);
bool indexed_suits_sums(const indexed_problem *problem);
wf_status indexed_update_sums(const indexed_problem *problem);
wf_status indexed_update_by_runs(const indexed_problem *problem);

#endif
