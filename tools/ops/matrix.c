// matmul and attention. A benchmark checks a sample of each result, since a whole reference would
// take the host minutes.
#include "io/fail.h"
#include "io/tensors.h"
#include "ops/reference.h"
#include "ops/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 4096, ATTENDED_SAMPLES = 256, MOST_SIZE = 256 };

static bool flag_key(const call *c, const char *name) {
    return integer_key(c, name, 0, 0, 1);
}

// The first, the last, and others spread by a large prime.
static int64_t sample_at(int sample, int64_t count) {
    return sample == 0 ? count - 1
                       : (int64_t)((uint64_t)(sample - 1) * 0x9E3779B97F4A7C15 % (uint64_t)count);
}

// The relative error of rounding to a type.
static double rounding_of(wf_type type) {
    return type == WF_BF16  ? 0x1p-8
           : type == WF_F16 ? 0x1p-11
           : type == WF_F32 ? 0x1p-24
           : type == WF_F64 ? 0x1p-53
                            : 0;
}

static bool is_near(const wf_tensor *result, int64_t position, double expected, double slack) {
    double found = element(result, position);
    if (fabs(found - expected) <= rounding_of(result->type) * fabs(expected) + slack + 0x1p-25)
        return true;
    report("element %lld is %g, but should be %g", (long long)position, found, expected);
    return false;
}

// Elements that the op skips keep the benchmark's NaN.
static bool is_all_written(const wf_tensor *result) {
    bool written = true;
    int64_t count = wf_tensor_count(result);
#pragma omp parallel for reduction(&& : written)
    for (int64_t position = 0; position < count; position++)
        written = written && !isnan(element(result, position));
    return written;
}

// matmul

static wf_tensor factor_of(const call *c, int side) {
    wf_tensor factor = c->inputs[side];
    int order[WF_MAX_RANK];
    for (int axis = 0; axis < factor.rank; axis++)
        order[axis] = axis < factor.rank - 2 || factor.rank < 2 ? axis : 2 * factor.rank - 3 - axis;
    if (flag_key(c, side ? "transpose_b" : "transpose_a"))
        require(wf_tensor_permute(&factor, &factor, order, factor.rank));
    return factor;
}

static void describe_product(call *c) {
    wf_tensor a = factor_of(c, 0), b = factor_of(c, 1);
    const char *type = text_key(c, "dtype", NULL);
    wf_tensor *out = &c->output;
    *out = (wf_tensor){.type = type ? dtype_named(type) : a.type == WF_I8 ? WF_I32 : a.type};
    for (int back = a.rank > b.rank ? a.rank : b.rank; back > 2; back--) {
        int64_t left = back <= a.rank ? a.shape[a.rank - back] : 1;
        out->shape[out->rank++] = left == 1 && back <= b.rank ? b.shape[b.rank - back] : left;
    }
    if (a.rank > 1)
        out->shape[out->rank++] = a.shape[a.rank - 2];
    if (b.rank > 1)
        out->shape[out->rank++] = b.shape[b.rank - 1];
}

static wf_status run_matmul(wf_stream *stream, const call *c) {
    wf_tensor a = factor_of(c, 0), b = factor_of(c, 1);
    return wf_op_matmul(stream, &c->output, &a, &b, &(wf_matmul){.tf32 = flag_key(c, "tf32")});
}

// A case's shape is m x n x k, after any axes of matrices.
static void describe_factors(call *c) {
    int rank = c->inputs[0].rank - 1;
    if (rank < 2)
        refuse("the shape of a matmul is MxNxK, after any axes of matrices");
    const int64_t *shape = c->inputs[0].shape + rank - 2,
                  extents[2][2] = {{shape[0], shape[2]}, {shape[2], shape[1]}};
    for (int side = 0; side < 2; side++) {
        bool swap = flag_key(c, side ? "transpose_b" : "transpose_a");
        c->inputs[side].rank = rank;
        c->inputs[side].shape[rank - 2] = extents[side][swap];
        c->inputs[side].shape[rank - 1] = extents[side][!swap];
    }
}

static double product_operations(const call *c) {
    wf_tensor a = factor_of(c, 0);
    return 2 * (double)wf_tensor_count(&c->output) * (double)a.shape[a.rank - 1];
}

static bool product_is_right(const call *host) {
    const wf_tensor factors[] = {factor_of(host, 0), factor_of(host, 1)}, *out = &host->output;
    int last = out->rank - 1;
    int64_t rows = out->shape[last - 1], columns = out->shape[last], depth = factors[0].shape[last],
            count = wf_tensor_count(out);
    double rounding = flag_key(host, "tf32")
                          ? 0x1p-10
                          : 4 * rounding_of(factors[0].type == WF_F64 ? WF_F64 : WF_F32);
    bool right = is_all_written(out);
#pragma omp parallel for reduction(&& : right)
    for (int sample = 0; sample < (count ? SAMPLES : 0); sample++) {
        int64_t position = sample_at(sample, count), matrix = position / columns / rows;
        int64_t a = matrix * rows * depth +
                    position / columns % rows * wf_tensor_stride(&factors[0], last - 1);
        int64_t b =
            matrix * depth * columns + position % columns * wf_tensor_stride(&factors[1], last);
        double sum = 0, size = 0;
        for (int64_t i = 0; i < depth; i++) {
            double term =
                (element(&host->inputs[0], a + i * wf_tensor_stride(&factors[0], last)) *
                 element(&host->inputs[1], b + i * wf_tensor_stride(&factors[1], last - 1)));
            sum += term;
            size += fabs(term);
        }
        right = right &&
                is_near(out, position, sum, factors[0].type == WF_I8 ? 0 : 4 * rounding * size);
    }
    return right;
}

// attention

enum { Q, K, V, OPTION };

static wf_attention options_of(const call *c) {
    bool causal = flag_key(c, "causal");
    wf_attention how = {!causal                   ? WF_NOT_CAUSAL
                        : flag_key(c, "top_left") ? WF_CAUSAL_TOP_LEFT
                                                  : WF_CAUSAL,
                        integer_key(c, "window", 0, 0, INT64_MAX), real_key(c, "scale", 0),
                        .soft_cap = real_key(c, "soft_cap", 0)};
    if (input_count(c->op) > OPTION)
        *(strcmp(c->op->inputs[OPTION], "mask") == 0 ? &how.mask : &how.bias) = &c->inputs[OPTION];
    return how;
}

static void describe_attended(call *c) {
    c->output = c->inputs[Q];
    c->output.shape[3] = c->inputs[V].shape[3];
}

static wf_status run_attention(wf_stream *stream, const call *c) {
    wf_attention how = options_of(c);
    return wf_op_attention(stream, &c->output, &c->inputs[Q], &c->inputs[K], &c->inputs[V], &how);
}

// A case's shape is batch x heads x keys x size. All heads share a mask or a bias.
static void describe_heads(call *c) {
    wf_tensor *inputs = c->inputs;
    if (inputs[Q].rank != 4)
        refuse("the shape of an attention is BATCHxHEADSxKEYSxSIZE");
    inputs[Q].shape[2] = integer_key(c, "queries", inputs[K].shape[2], 0, INT64_MAX);
    inputs[K].shape[1] = inputs[V].shape[1] =
        integer_key(c, "kv_heads", inputs[Q].shape[1], 1, INT64_MAX);
    inputs[V].shape[3] = integer_key(c, "value_size", inputs[Q].shape[3], 0, INT64_MAX);
    inputs[OPTION] = (wf_tensor){.type = options_of(c).mask ? WF_BOOL : inputs[Q].type,
                                 .rank = 2,
                                 .shape = {inputs[Q].shape[2], inputs[K].shape[2]}};
}

// From the first key that a query sees to just after the last.
static void find_seen(const call *c, int64_t query, int64_t seen[2]) {
    wf_attention how = options_of(c);
    int64_t keys = c->inputs[K].shape[2],
            own = query + (how.causal == WF_CAUSAL_TOP_LEFT ? 0 : keys - c->inputs[Q].shape[2]);
    seen[0] = how.window && how.window <= own ? own - how.window + 1 : 0;
    seen[1] = how.causal                              ? own + 1
              : how.window && how.window < keys - own ? own + how.window
                                                      : keys;
    seen[1] = seen[1] < seen[0] ? seen[0] : seen[1] > keys ? keys : seen[1];
}

static double attention_operations(const call *c) {
    const int64_t *q = c->inputs[Q].shape;
    double pairs = 0;
    for (int64_t query = 0, seen[2]; query < q[2]; query++) {
        find_seen(c, query, seen);
        pairs += fmax((double)(seen[1] - seen[0]), 0);
    }
    return 2 * pairs * (double)(q[0] * q[1] * (q[3] + c->inputs[V].shape[3]));
}

static double score_of(const call *host, const wf_attention *how, int64_t row, int64_t key_row) {
    const wf_tensor *inputs = host->inputs;
    int64_t size = inputs[Q].shape[3], keys = inputs[K].shape[2],
            option = row % inputs[Q].shape[2] * keys + key_row % keys;
    double score = 0;
    for (int64_t i = 0; i < size; i++)
        score += (element(&inputs[Q], row * size + i) * element(&inputs[K], key_row * size + i));
    score *= how->scale != 0 ? how->scale : 1 / sqrt((double)size);
    score = how->soft_cap != 0 ? how->soft_cap * tanh(score / how->soft_cap) : score;
    score += how->bias ? element(how->bias, option) : 0;
    return !how->mask || element(how->mask, option) != 0 ? score : -INFINITY;
}

// The weights are rounded to the values' type, so each term may err by that much.
static bool row_is_right(const call *host, int64_t row) {
    wf_attention how = options_of(host);
    const int64_t *q = host->inputs[Q].shape, *v = host->inputs[V].shape;
    int64_t first_key = row / q[2] / (q[1] / v[1]) * v[2], seen[2];
    find_seen(host, row % q[2], seen);
    double highest = -1e300, total = 0, sums[MOST_SIZE] = {0}, sizes[MOST_SIZE] = {0};
    for (int64_t key = first_key + seen[0]; key < first_key + seen[1]; key++) {
        double score = score_of(host, &how, row, key), kept = exp(fmin(highest - score, 0));
        highest = fmax(highest, score);
        double weight = exp(score - highest);
        total = total * kept + weight;
        for (int64_t i = 0; i < v[3]; i++) {
            double term = weight * element(&host->inputs[V], key * v[3] + i);
            sums[i] = sums[i] * kept + term;
            sizes[i] = sizes[i] * kept * kept + term * term;
        }
    }
    double rounding = fmax(4 * rounding_of(host->output.type), 0x1p-17),
           scale = total != 0 ? 1 / total : 0;
    bool right = true;
    for (int64_t i = 0; i < v[3] && right; i++)
        right = is_near(&host->output, row * v[3] + i, sums[i] * scale,
                        rounding * sqrt(sizes[i]) * scale);
    return right;
}

static bool attention_is_right(const call *host) {
    const int64_t *q = host->inputs[Q].shape;
    int64_t rows = q[0] * q[1] * q[2];
    int samples = rows < ATTENDED_SAMPLES ? (int)rows : ATTENDED_SAMPLES;
    bool right = is_all_written(&host->output);
#pragma omp parallel for reduction(&& : right) schedule(dynamic)
    for (int sample = 0; sample < samples; sample++)
        right = right &&
                row_is_right(host, rows <= ATTENDED_SAMPLES ? sample : sample_at(sample, rows));
    return right;
}

// clang-format off
#define ATTENTION(name, ...) \
    {name, {__VA_ARGS__}, "causal top_left window scale soft_cap", describe_attended, run_attention, \
     describe_heads, .is_right = attention_is_right, .operations = attention_operations}

const op matrix_ops[] = {
    {"matmul", {"a", "b"}, "transpose_a transpose_b tf32 dtype", describe_product, run_matmul,
     describe_factors, .is_right = product_is_right, .operations = product_operations},
    ATTENTION("attention", "q", "k", "v"),
    ATTENTION("masked_attention", "q", "k", "v", "mask"),
    ATTENTION("biased_attention", "q", "k", "v", "bias"),
    {0},
};
// clang-format on
