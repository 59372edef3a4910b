// wf_op_gather, and the kernel that reads element by element through any strides.
#include "runtime/ops/axes.h"
#include "runtime/ops/indexed/reads.h"
#include "runtime/ops/staging.h"

enum {
    BATCH = 4,
    BLOCKS_PER_CORE = 5,
    CACHE_SHARE = 3, // a slab of x may fill one part in so many
};

typedef struct elements_key {
    index_key index;
    wf_type unit;
    uint16_t rank, strided_out;
} elements_key;

// The walk goes through the output in order. `from` is in x, and `to` in the indices.
static wf_kernel *build_elements(const void *bytes) {
    const elements_key *key = bytes;
    wf_kernel *k = ops_kernel("read_by_elements", OPS_THREADS);
    wf_kernel_set_blocks_per_core(k, BLOCKS_PER_CORE);
    index_reader reader = {.k = k, .key = &key->index};
    ops_place origin;
    reader.indices = wf_buffer(k, "indices", key->index.type, WF_READ);
    reader.count = wf_len(reader.indices);
    origin.to = wf_scalar(k, "indices_origin", WF_INDEX);
    wf_value x = wf_buffer(k, "x", key->unit, WF_READ);
    origin.from = wf_scalar(k, "x_origin", WF_INDEX);
    wf_value out = wf_buffer(k, "out", key->unit, WF_WRITE);
    wf_value out_origin = wf_scalar(k, "out_origin", WF_INDEX),
             units = wf_scalar(k, "units", WF_INDEX);
    reader.extent = wf_scalar(k, "extent", WF_INDEX);
    wf_value stride = wf_scalar(k, "stride", WF_INDEX), zero = wf_zero(k, WF_INDEX);
    ops_walk walk = ops_declare_walk(k, "axis", key->rank);

    wf_value first = wf_add(wf_mul(wf_block_id(k), OPS_THREADS * BATCH), wf_thread_id(k));
    read_batch batch = read_take(first, OPS_THREADS, BATCH, zero, units);
    wf_value line[BATCH], position[BATCH], row[BATCH];
    for (int i = 0; i < BATCH; i++) {
        ops_place place = ops_locate(&walk, origin, batch.unit[i]);
        line[i] = place.from;
        position[i] = place.to;
        batch.unit[i] = key->strided_out ? wf_sub(place.to, origin.to) : batch.unit[i];
    }
    indexed_read(&reader, position, row, BATCH);
    for (int i = 0; i < BATCH; i++)
        batch.bits[i] =
            ops_load_if(wf_lt(row[i], reader.extent), x, ops_flatten(row[i], stride, line[i]));
    read_store(&batch, out, out_origin);
    return k;
}

// An empty tensor's strides may be anything, as may that of an axis with one element.
static int64_t step_along(const wf_tensor *x, int axis) {
    return x->shape[axis] > 1 && wf_tensor_count(x) > 0 ? wf_tensor_stride(x, axis) : 0;
}

wf_status read_by_elements(wf_stream *stream, const char *op, const wf_tensor *out,
                           const wf_tensor *x, int axis, const wf_tensor *indices) {
    ops_axes axes = {0};
    for (int each = out->rank - 1; each >= 0; each--)
        if (out->shape[each] > 1)
            axes.at[axes.rank++] =
                (ops_axis){out->shape[each], each == axis ? 0 : step_along(x, each),
                           step_along(indices, each)};
    ops_axes_merge(&axes);

    ops_arguments arguments = {0};
    ops_pass_span(&arguments, indices);
    ops_pass_span(&arguments, x);
    ops_pass_span(&arguments, out);
    ops_pass(&arguments, WF_ARGUMENTS(wf_tensor_count(out), x->shape[axis], step_along(x, axis)));
    ops_pass_axes(&arguments, &axes);
    elements_key key = {{.op = op, .type = indices->type},
                        ops_bits_type(wf_type_size(x->type)),
                        (uint16_t)axes.rank,
                        !wf_tensor_is_contiguous(out)};
    int64_t blocks = ops_divide_up(wf_tensor_count(out), (int64_t)OPS_THREADS * BATCH);
    return wf_launch_with(stream, wf_kernel_cached(build_elements, &key, sizeof key),
                          (wf_size){blocks * OPS_THREADS, 1, 1}, arguments.at, arguments.count);
}

// Each sector of a slab must be wanted a few times.
int64_t read_slab_width(const read_problem *r) {
    const indexed_problem *p = &r->p;
    int64_t size = (int64_t)wf_type_size(r->unit);
    int64_t width = ops_power_below((int64_t)p->device->cache_bytes / CACHE_SHARE /
                                    ops_max(p->extent * size, 1));
    bool pays = width * size >= OPS_SECTOR_BYTES && 2 * width < p->inner &&
                p->count * OPS_SECTOR_BYTES >= 2 * p->extent * size;
    return pays ? width : 0;
}

// [outer, slabs, rows, width], from a column on.
static wf_tensor as_slabs(const read_problem *r, const wf_tensor *tensor, int64_t rows,
                          int64_t first, int64_t width) {
    int64_t inner = r->p.inner;
    return (wf_tensor){(char *)tensor->data + ops_bytes(tensor->type, first),
                       tensor->type,
                       4,
                       {r->p.outer, (inner - first) / width, rows, width},
                       {rows * inner, width, inner, 1},
                       .strided = true};
}

static wf_status read_from(const read_problem *r, int64_t first, int64_t width) {
    const indexed_problem *p = &r->p;
    wf_tensor out = as_slabs(r, p->rows, p->count, first, width);
    wf_tensor x = as_slabs(r, p->x, p->extent, first, width);
    wf_tensor indices = as_slabs(r, p->indices, p->count, first, width);
    return read_by_elements(p->stream, p->index.op, &out, &x, 2, &indices);
}

wf_status read_by_slabs(const read_problem *r, int64_t width) {
    int64_t rest = r->p.inner % width;
    OPS_TRY(read_from(r, 0, width));
    return rest ? read_from(r, r->p.inner - rest, rest) : WF_OK;
}

static wf_status gather_staged(wf_stream *stream, const wf_tensor *const *operands,
                               const void *context) {
    const wf_tensor *out = operands[0], *x = operands[1], *indices = operands[2];
    int axis = *(const int *)context;
    read_problem r = {.p = indexed_describe(stream, "gather", x, axis, indices, out),
                      .unit = ops_bits_type(wf_type_size(x->type)),
                      .per_element = true};
    r.width = r.p.inner;
    bool contiguous = wf_tensor_is_contiguous(x) && wf_tensor_is_contiguous(indices);
    if (contiguous && !r.p.device->is_gpu)
        return read_by_rows(&r);
    if (contiguous && read_suits_lines(&r))
        return read_by_lines(&r);
    int64_t slab_width = contiguous ? read_slab_width(&r) : 0;
    if (slab_width > 0)
        return read_by_slabs(&r, slab_width);
    return read_by_elements(stream, "gather", out, x, axis, indices);
}

wf_status wf_op_gather(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                       const wf_tensor *indices) {
    OPS_TRY(read_check(stream, out, x, indices));
    wf_tensor reached;
    OPS_TRY(indexed_check_elements(x, &axis, indices, &reached));
    OPS_TRY(ops_check_shape(out, indices, "out"));
    if (wf_tensor_count(out) == 0)
        return WF_OK;
    ops_operands operands = {.at = {out, &reached, indices}, .any_strides = true, .contiguous = 1};
    return ops_run_staged(stream, operands, gather_staged, &axis);
}
