// From the arguments of matmul to products of tensors of rank 4.
#include "runtime/ops/matrix/product.h"
#include "runtime/ops/staging.h"

#include <inttypes.h>

// An axis of the output, with its stride in each operand.
typedef struct shared_axis {
    int64_t extent, strides[PRODUCT_OPERANDS];
} shared_axis;

typedef struct request {
    const wf_matmul *how;
    int count; // of the operands
    wf_tensor operands[PRODUCT_OPERANDS];
    shared_axis depth, columns;
    int rank;
    shared_axis axes[WF_MAX_RANK]; // the rows, and then the axes of matrices from the innermost
} request;

// An axis counted from the last, as broadcasting sees it.
static int64_t extent_at(const wf_tensor *tensor, int back) {
    return back < tensor->rank ? tensor->shape[tensor->rank - 1 - back] : 1;
}

static int64_t stride_at(const wf_tensor *tensor, int back) {
    return extent_at(tensor, back) > 1 ? wf_tensor_stride(tensor, tensor->rank - 1 - back) : 0;
}

// Where a factor is a vector, the output lacks its axis.
typedef struct product_shape {
    wf_tensor out;
    int rows, columns, first_outer; // axes of `out`, counted from its last
} product_shape;

enum { ABSENT = WF_MAX_RANK };

static wf_status find_shape(product_shape *shape, const wf_tensor *a, const wf_tensor *b) {
    if (!a->rank || !b->rank)
        return wf_error(WF_INVALID, "%s has rank 0, but needs at least 1", a->rank ? "b" : "a");
    if (extent_at(a, 0) != extent_at(b, b->rank > 1))
        return wf_error(WF_INVALID, "a has %" PRId64 " columns, but b has %" PRId64 " rows",
                        extent_at(a, 0), extent_at(b, b->rank > 1));
    int outers = (int)ops_max(ops_max(a->rank, b->rank) - 2, 0);
    *shape = (product_shape){.rows = a->rank > 1 ? b->rank > 1 : ABSENT,
                             .columns = b->rank > 1 ? 0 : ABSENT,
                             .first_outer = (a->rank > 1) + (b->rank > 1)};
    wf_tensor *out = &shape->out;
    for (int back = outers + 1; back >= 2; back--) {
        int64_t left = extent_at(a, back), right = extent_at(b, back);
        if (left != right && left != 1 && right != 1)
            return wf_error(WF_INVALID,
                            "on axis %d, a has extent %" PRId64 " and b %" PRId64
                            ", which do not broadcast",
                            -1 - back, left, right);
        out->shape[out->rank++] = left == 1 ? right : left;
    }
    if (a->rank > 1)
        out->shape[out->rank++] = extent_at(a, 1);
    if (b->rank > 1)
        out->shape[out->rank++] = extent_at(b, 0);
    return WF_OK;
}

static shared_axis axis_at(const request *r, int in_out, int in_a, int in_b) {
    shared_axis axis = {.extent = extent_at(&r->operands[PRODUCT_OUT], in_out)};
    for (int i = 0; i < r->count; i++)
        axis.strides[i] = stride_at(&r->operands[i], i == PRODUCT_A   ? in_a
                                                     : i == PRODUCT_B ? in_b
                                                                      : in_out);
    return axis;
}

// Joins an axis to the last if the two act as one. So matrices that share their b become more rows.
static void add_outer_axis(request *r, shared_axis axis) {
    shared_axis *last = &r->axes[r->rank - 1];
    bool replaces = last->extent == 1 && (r->rank > 1 || !axis.strides[PRODUCT_B]), joins = true;
    for (int i = 0; i < r->count; i++)
        joins &= axis.strides[i] == last->strides[i] * last->extent;
    if (axis.extent == 1)
        return;
    if (joins && !replaces)
        last->extent *= axis.extent;
    else
        r->axes[replaces ? r->rank - 1 : r->rank++] = axis;
}

static void find_axes(request *r, const product_shape *shape) {
    const wf_tensor *a = &r->operands[PRODUCT_A], *b = &r->operands[PRODUCT_B];
    r->depth = axis_at(r, ABSENT, 0, b->rank > 1);
    r->depth.extent = extent_at(a, 0);
    r->columns = axis_at(r, shape->columns, ABSENT, shape->columns);
    r->axes[r->rank++] = axis_at(r, shape->rows, 1, ABSENT);
    for (int back = shape->first_outer, in_factors = 2; back < shape->out.rank;
         back++, in_factors++)
        add_outer_axis(r, axis_at(r, back, in_factors, in_factors));
    while (r->rank < MATRIX_RANK - 1)
        r->axes[r->rank++] = (shared_axis){.extent = 1};
}

// The product of the transposes serves where it has few rows, or else contiguous ones.
static bool is_better_swapped(const request *r) {
    const shared_axis *rows = r->axes;
    if (ops_min(rows->extent, r->columns.extent) <= PRODUCT_FEW_ROWS)
        return r->columns.extent < rows->extent;
    return rows->strides[PRODUCT_OUT] == 1;
}

// Multiplies the matrices at one place on the axes that the kernels have no room for.
static wf_status run_matrices(wf_stream *stream, const request *r, int64_t place) {
    wf_tensor operands[PRODUCT_OPERANDS];
    bool swaps = is_better_swapped(r);
    for (int i = 0; i < r->count; i++) {
        bool is_factor = i == PRODUCT_A || i == PRODUCT_B;
        const shared_axis *axes[] = {&r->axes[2], &r->axes[1],
                                     i == PRODUCT_B ? &r->columns : r->axes,
                                     is_factor ? &r->depth : &r->columns};
        wf_tensor made = {r->operands[i].data, r->operands[i].type, MATRIX_RANK, .strided = true};
        for (int axis = 0; axis < MATRIX_RANK; axis++) {
            made.shape[axis] = axes[axis]->extent;
            made.strides[axis] = axes[axis]->strides[i];
        }
        int64_t rest = place;
        for (const shared_axis *axis = r->axes + MATRIX_RANK - 1;
             axis < r->axes + r->rank && made.data; rest /= axis++->extent)
            made.data = (char *)made.data +
                        rest % axis->extent * axis->strides[i] * (int64_t)wf_type_size(made.type);
        operands[swaps && is_factor ? PRODUCT_A + PRODUCT_B - i : i] =
            swaps && !is_factor ? matrix_transposed(&made) : made;
    }
    return product_run(stream, operands, r->how);
}

static wf_status run_staged(wf_stream *stream, const wf_tensor *const *operands, const void *how) {
    request r = {.how = how, .count = PRODUCT_INPUTS + ((const wf_matmul *)how)->input_count};
    for (int i = 0; i < r.count; i++)
        r.operands[i] = *operands[i];
    product_shape shape = {0};
    OPS_TRY(find_shape(&shape, operands[PRODUCT_A], operands[PRODUCT_B]));
    find_axes(&r, &shape);
    int64_t places = 1;
    for (int axis = MATRIX_RANK - 1; axis < r.rank; axis++)
        places *= r.axes[axis].extent;
    for (int64_t place = 0; place < places; place++)
        OPS_TRY(run_matrices(stream, &r, place));
    return WF_OK;
}

static wf_status check_factors(wf_stream *stream, const wf_tensor *out, const wf_tensor *a,
                               const wf_tensor *b) {
    OPS_TRY(wf_tensor_check(stream, a, "a"));
    OPS_TRY(wf_tensor_check(stream, b, "b"));
    OPS_TRY(ops_check_output(stream, out, "out"));
    if (!matrix_is_half(a->type) && a->type != WF_F32 && a->type != WF_F64 && a->type != WF_I8)
        return wf_error(WF_INVALID, "a has type %s, but needs f16, bf16, f32, f64 or i8",
                        wf_type_name(a->type));
    if (b->type != a->type)
        return wf_error(WF_INVALID, "b has type %s, but a has %s", wf_type_name(b->type),
                        wf_type_name(a->type));
    product_shape shape = {0};
    OPS_TRY(find_shape(&shape, a, b));
    return ops_check_shape(out, &shape.out, "out");
}

wf_status wf_op_matmul(wf_stream *stream, const wf_tensor *out, const wf_tensor *a,
                       const wf_tensor *b, const wf_matmul *how) {
    static const wf_matmul plain;
    how = how ? how : &plain;
    OPS_TRY(check_factors(stream, out, a, b));
    if (how->input_count < 0 || how->input_count > WF_MAX_EPILOGUE_INPUTS)
        return wf_error(WF_INVALID, "input_count is %d, but must be from 0 to %d", how->input_count,
                        WF_MAX_EPILOGUE_INPUTS);
    if (how->input_count && (!how->epilogue.build || !how->inputs))
        return wf_error(WF_INVALID, "input_count is %d, so how needs an epilogue and inputs",
                        how->input_count);
    ops_operands operands = {{out, a, b}, .any_strides = true};
    for (int i = 0; i < how->input_count; i++) {
        OPS_TRY(wf_tensor_check(stream, &how->inputs[i], "an input of the epilogue"));
        OPS_TRY(ops_check_broadcast(out, &how->inputs[i], "an input of the epilogue"));
        operands.at[PRODUCT_INPUTS + i] = &how->inputs[i];
    }
    return wf_tensor_count(out) ? ops_run_staged(stream, operands, run_staged, how) : WF_OK;
}
