// The strategies of select and gather. They move bits, in units of up to 16 bytes.
#ifndef OPS_READS_H
#define OPS_READS_H

#include "runtime/ops/indexed/indexed.h"

typedef struct read_problem {
    indexed_problem p; // its `rows` are the output
    wf_type unit;
    int64_t width;    // units in a row
    bool per_element; // each element of the output has its own index, and is a unit
} read_problem;

// Checks that each tensor is sound, and the type of `out`.
wf_status read_check(const wf_stream *stream, const wf_tensor *out, const wf_tensor *x,
                     const wf_tensor *indices);
// Takes the widest unit that the rows and the addresses allow.
read_problem read_describe_select(indexed_problem p);

typedef struct read_kernel {
    wf_kernel *k;
    index_reader reader;
    wf_value x, out, width;
} read_kernel;

// Starts a kernel with the parameters that READ_ARGUMENTS fills.
read_kernel read_declare(const char *name, int threads, const index_key *index, wf_type unit);
#define READ_ARGUMENTS(r) \
    INDEX_ARGUMENTS(&(r)->p), ops_memory((r)->p.x), ops_memory((r)->p.rows), (r)->width

// A unit of x, or 0 if the row is bad.
wf_value read_unit(const read_kernel *r, wf_value outer, wf_value row, wf_value column);

// The units that a thread has in flight. One that is out of the range stands for the nearest that
// is in, so that only its store needs a test.
typedef struct read_batch {
    int size;
    wf_value unit[INDEXED_MAX_BATCH], live[INDEXED_MAX_BATCH], bits[INDEXED_MAX_BATCH];
} read_batch;

// The units first, first + stride, ... of the range from `start` to `end`. Only the first of them
// may be before it.
read_batch read_take(wf_value first, int stride, int size, wf_value start, wf_value end);
// Stores each unit's bits, with units counted from `origin`.
void read_store(const read_batch *batch, wf_value out, wf_value origin);

// Rows of x: each is `first_row` plus an entry without its lowest `shift` bits. Those from `limit`
// on are bad.
typedef struct read_list {
    wf_value entries, first_entry;
    int shift;
    wf_value first_row, limit;
} read_list;

// Neighbouring threads that work together, a power of two, and the units that each has in flight.
typedef struct read_group {
    int threads, batch;
} read_group;

// Copies the rows at the places from `start` to `end` of the list to those places past `out_row`.
void read_copy_rows(const read_kernel *r, read_group group, read_list list, wf_value start,
                    wf_value end, wf_value out_row);

// For a CPU, from a contiguous x.
wf_status read_by_rows(const read_problem *r);

// For a GPU, from a contiguous x.
bool read_suits_lines(const read_problem *r);
wf_status read_by_lines(const read_problem *r);
bool read_suits_bundles(const read_problem *r);
wf_status read_by_bundles(const read_problem *r);
bool read_suits_tiles(const read_problem *r);
wf_status read_by_tiles(const read_problem *r);
// A bucket has 2 to the power of `bucket_bits` rows. 0 if buckets do not suit.
int read_bucket_bits(const read_problem *r);
wf_status read_by_buckets(const read_problem *r, int bucket_bits);

// 0 if bands do not suit.
int64_t read_band_count(const read_problem *r);
wf_status read_by_bands(const read_problem *r, int64_t bands);

// For an index for each element: by columns, as many at a time as stay in the cache. The width is 0
// if that does not suit.
int64_t read_slab_width(const read_problem *r);
wf_status read_by_slabs(const read_problem *r, int64_t width);

// For any device, and any strides of x and of the indices, which have the shape of `out`. That is
// contiguous, or has their strides.
wf_status read_by_elements(wf_stream *stream, const char *op, const wf_tensor *out,
                           const wf_tensor *x, int axis, const wf_tensor *indices);

#endif
