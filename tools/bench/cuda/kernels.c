// Five kernels such as users write, timed with and without checks beside their twins in twins.cu.
// Usage: bench_kernels TWINS.cubin
#include "bench/clock.h"
#include "bench/draw.h"
#include "io/fail.h"
#include "io/files.h"
#include "io/tensors.h"
#include "runtime/gpu/api.h"

#include <math.h>

enum { MOST_BUFFERS = 4 };

// Each kernel takes its buffers, the output first, and then two sizes.
typedef struct given {
    wf_value buffers[MOST_BUFFERS], width, height;
} given;

static wf_value both(wf_value a, wf_value a_end, wf_value b, wf_value b_end) {
    return wf_and(wf_lt(a, a_end), wf_lt(b, b_end));
}

static wf_value at(wf_value row, wf_value width, wf_value column) {
    return wf_add(wf_mul(row, width), column);
}

static void stencil(wf_kernel *k, given g) {
    wf_value out = g.buffers[0], in = g.buffers[1];
    wf_value x = wf_global_id(k), y = wf_global_id_on(k, 1), i = at(y, g.width, x);
    WF_IF(k, wf_and(both(wf_int(0), x, wf_int(0), y),
                    both(x, wf_sub(g.width, 1), y, wf_sub(g.height, 1)))) {
        wf_value neighbours[] = {wf_sub(i, 1), wf_add(i, 1), wf_sub(i, g.width),
                                 wf_add(i, g.width)};
        wf_value sum = wf_load(in, i);
        for (int n = 0; n < 4; n++)
            sum = wf_add(sum, wf_load(in, neighbours[n]));
        wf_store(out, i, wf_mul(sum, 0.2));
    }
}

static void transpose(wf_kernel *k, given g) {
    wf_value out = g.buffers[0], in = g.buffers[1], tile = wf_shared(k, "tile", WF_F32, 32 * 33);
    wf_value left = wf_mul(wf_block_id(k), 32), top = wf_mul(wf_block_id_on(k, 1), 32),
             x = wf_thread_id(k);
    for (int step = 0; step < 32; step += 8) {
        wf_value y = wf_add(wf_thread_id_on(k, 1), step);
        WF_IF(k, both(wf_add(left, x), g.width, wf_add(top, y), g.height))
            wf_store(tile, at(y, wf_int(33), x),
                     wf_load(in, at(wf_add(top, y), g.width, wf_add(left, x))));
    }
    wf_barrier(k);
    for (int step = 0; step < 32; step += 8) {
        wf_value y = wf_add(wf_thread_id_on(k, 1), step);
        WF_IF(k, both(wf_add(top, x), g.height, wf_add(left, y), g.width))
            wf_store(out, at(wf_add(left, y), g.height, wf_add(top, x)),
                     wf_load(tile, at(x, wf_int(33), y)));
    }
}

static void bias_gelu(wf_kernel *k, given g) {
    wf_value out = g.buffers[0], in = g.buffers[1], bias = g.buffers[2];
    wf_value x = wf_global_id(k), i = at(wf_global_id_on(k, 1), g.width, x);
    wf_value v = wf_add(wf_cast(wf_load(in, i), WF_F32), wf_cast(wf_load(bias, x), WF_F32));
    wf_value gelu = wf_mul(wf_mul(v, 0.5), wf_add(wf_erf(wf_mul(v, M_SQRT1_2)), 1));
    wf_store(out, i, wf_cast(gelu, WF_BF16));
}

static void n_body(wf_kernel *k, given g) {
    wf_type body = wf_vector(WF_F32, 4); // x, y, z and mass
    wf_value bodies = wf_reinterpret(g.buffers[1], body), tile = wf_shared(k, "tile", body, 256);
    wf_value own = wf_load(bodies, wf_global_id(k));
    wf_var pull = wf_var_new(k, wf_vector(WF_F32, 3), 0);
    WF_FOR(k, first, 0, g.width, 256) {
        wf_store(tile, wf_thread_id(k), wf_load(bodies, wf_add(first, wf_thread_id(k))));
        wf_barrier(k);
        wf_unroll(k, 16);
        WF_FOR(k, j, 0, 256, 1) {
            wf_value other = wf_load(tile, j),
                     toward = wf_swizzle(wf_sub(other, own), ((int[]){0, 1, 2}), 3);
            wf_value square = wf_float(0.01);
            for (int axis = 2; axis >= 0; axis--)
                square = wf_fma(wf_extract(toward, axis), wf_extract(toward, axis), square);
            wf_value inverse = wf_fast(wf_rsqrt(square));
            wf_value strength =
                wf_mul(wf_mul(wf_extract(other, 3), inverse), wf_mul(inverse, inverse));
            wf_set(pull, wf_fma(toward, strength, wf_get(pull)));
        }
        wf_barrier(k);
    }
    wf_value padded = wf_insert(wf_swizzle(wf_get(pull), ((int[]){0, 1, 2, 0}), 4), 3, 0);
    wf_store(wf_reinterpret(g.buffers[0], body), wf_global_id(k), padded);
}

// A warp for each row. A word holds eight weights, and sixteen words share a scale.
static void int4_matvec(wf_kernel *k, given g) {
    wf_value weights = wf_reinterpret(g.buffers[1], WF_U32), scales = g.buffers[2];
    wf_value in = wf_reinterpret(g.buffers[3], wf_vector(WF_F32, 8));
    wf_value row = at(wf_block_id(k), wf_int(8), wf_warp_id(k));
    wf_var sum = wf_var_new(k, WF_F32, 0);
    wf_unroll(k, 4);
    WF_FOR(k, word, wf_lane_id(k), g.width, 32) {
        wf_value position = at(row, g.width, word), packed = wf_load(weights, position);
        wf_value x = wf_load(in, word), part = wf_float(0);
        for (int i = 0; i < 8; i++) {
            wf_value weight = wf_sub(wf_cast(wf_and(wf_shr(packed, 4 * i), 15), WF_I32), 8);
            part = wf_fma(wf_cast(weight, WF_F32), wf_extract(x, i), part);
        }
        wf_set(sum, wf_fma(part, wf_load(scales, wf_shr(position, 4)), wf_get(sum)));
    }
    wf_value total = wf_warp_reduce(WF_SUM, wf_get(sum));
    WF_IF(k, wf_eq(wf_lane_id(k), 0))
        wf_store(g.buffers[0], row, total);
}

typedef struct trial {
    const char *name;
    void (*build)(wf_kernel *k, given g);
    wf_type type;
    int width, height;
    int block[2], blocks[2];
    int64_t lengths[MOST_BUFFERS];
} trial;

enum { SIDE = 8192, AREA = SIDE * SIDE, BODIES = 135168, WORDS = 2048, ROWS = 32768 };

static const trial trials[] = {
    {"stencil", stencil, WF_F32, SIDE, SIDE, {32, 8}, {SIDE / 32, SIDE / 8}, {AREA, AREA}},
    {"transpose", transpose, WF_F32, SIDE, SIDE, {32, 8}, {SIDE / 32, SIDE / 32}, {AREA, AREA}},
    {"bias_gelu",
     bias_gelu,
     WF_BF16,
     SIDE,
     2 * SIDE,
     {256, 1},
     {SIDE / 256, 2 * SIDE},
     {2 * AREA, 2 * AREA, SIDE}},
    {"n_body", n_body, WF_F32, BODIES, 0, {256, 1}, {BODIES / 256, 1}, {4 * BODIES, 4 * BODIES}},
    {"int4_matvec",
     int4_matvec,
     WF_F32,
     WORDS,
     ROWS,
     {256, 1},
     {ROWS / 8, 1},
     {ROWS, ROWS * WORDS, ROWS * WORDS / 16, 8 * WORDS}},
};

typedef struct contest {
    const trial *trial;
    call tensors;
    int buffer_count;
    wf_kernel *kernel; // or NULL for the twin
    void *twin;
} contest;

static wf_kernel *build_kernel(const contest *c, bool checked) {
    static const char *const names[MOST_BUFFERS] = {"out", "first", "second", "third"};
    wf_kernel *k = wf_kernel_new(c->trial->name);
    wf_kernel_set_block(k, c->trial->block[0], c->trial->block[1], 1);
    wf_kernel_set_checked(k, checked);
    given g = {0};
    for (int i = 0; i < c->buffer_count; i++)
        g.buffers[i] = wf_buffer(k, names[i], c->trial->type, i ? WF_READ : WF_WRITE);
    g.width = wf_scalar(k, "width", WF_INDEX);
    g.height = wf_scalar(k, "height", WF_INDEX);
    c->trial->build(k, g);
    return k;
}

static wf_status launch(wf_stream *stream, const void *context) {
    const contest *c = context;
    const trial *t = c->trial;
    wf_argument arguments[MOST_BUFFERS + 2];
    const void *pointers[MOST_BUFFERS + 2];
    int count = 0;
    for (; count < c->buffer_count; count++) {
        arguments[count] = wf_tensor_argument(&c->tensors.inputs[count]);
        pointers[count] = (const void *)&c->tensors.inputs[count].data;
    }
    arguments[count] = wf_int_argument(t->width);
    pointers[count++] = &t->width;
    arguments[count] = wf_int_argument(t->height);
    pointers[count++] = &t->height;
    if (c->kernel)
        return wf_launch_with(stream, c->kernel,
                              (wf_size){t->blocks[0] * t->block[0], t->blocks[1] * t->block[1], 1},
                              arguments, count);
    return gpu_check(&cuda,
                     cuda.launch(c->twin, (unsigned)t->blocks[0], (unsigned)t->blocks[1], 1,
                                 (unsigned)t->block[0], (unsigned)t->block[1], 1, 0,
                                 wf_stream_handle(stream), (void **)pointers, NULL),
                     "launch the twin");
}

// Returns the output of one run as floats, for free().
static float *run_once(wf_stream *stream, const contest *c) {
    const wf_tensor *out = &c->tensors.inputs[0];
    wf_tensor host = host_like(out);
    require(wf_memset(stream, out->data, 0, tensor_bytes(out)));
    require(launch(stream, c));
    require(wf_tensor_read(stream, out, host.data));
    if (out->type == WF_F32)
        return host.data;
    float *numbers = allocate((size_t)out->shape[0], sizeof *numbers);
    for (int64_t i = 0; i < out->shape[0]; i++) // bf16 is the top of an f32
        memcpy(&numbers[i], &(uint32_t){(uint32_t)((uint16_t *)host.data)[i] << 16},
               sizeof *numbers);
    free(host.data);
    return numbers;
}

static bool agrees(const float *result, const float *expected, int64_t count) {
    double error = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
        error += ((double)result[i] - expected[i]) * ((double)result[i] - expected[i]);
        size += (double)expected[i] * expected[i];
    }
    return size > 0 && sqrt(error / size) < 1e-4;
}

static void draw(wf_stream *stream, contest *c) {
    op inputs = {0};
    for (const int64_t *length = c->trial->lengths; c->buffer_count < MOST_BUFFERS && *length;
         length++) {
        inputs.inputs[c->buffer_count] = "buffer";
        c->tensors.inputs[c->buffer_count++] =
            (wf_tensor){.type = c->trial->type, .rank = 1, .shape = {*length}};
    }
    c->tensors.op = &inputs;
    draw_inputs(&c->tensors);
    c->tensors.op = NULL;
    for (int i = 0; i < c->buffer_count; i++) {
        wf_tensor host = c->tensors.inputs[i];
        c->tensors.inputs[i] = upload(stream, &host);
        free(host.data);
    }
}

static bool compete(wf_stream *stream, const trial *t, void *module) {
    contest c = {.trial = t};
    require(gpu_check(&cuda, cuda.module_function(&c.twin, module, t->name), "find the twin"));
    draw(stream, &c);
    float *expected = run_once(stream, &c);
    double times[3] = {time_calls(stream, launch, &c, USUAL_BATCH_TIME, false)};
    bool right = true;
    for (int checked = 0; checked < 2; checked++) {
        c.kernel = build_kernel(&c, checked);
        float *result = run_once(stream, &c);
        right &= agrees(result, expected, t->lengths[0]);
        times[1 + checked] = time_calls(stream, launch, &c, USUAL_BATCH_TIME, false);
        free(result);
        wf_kernel_free(c.kernel);
    }
    printf("%s\t%.1f\t%.1f\t%.1f\t%s\n", t->name, times[0], times[1], times[2],
           right ? "ok" : "wrong");
    free(expected);
    for (int i = 0; i < c.buffer_count; i++)
        wf_tensor_free(stream, &c.tensors.inputs[i]);
    return right;
}

int main(int count, char **arguments) {
    if (count != 2)
        refuse("usage: bench_kernels TWINS.cubin");
    wf_stream *stream = required(wf_stream_new(wf_device_get("cuda")));
    size_t size;
    char *cubin = read_file(arguments[1], MAX_TEXT_BYTES, &size);
    void *module;
    gpu_enter(stream->device, false);
    require(gpu_check(&cuda, cuda.module_load(&module, cubin), "load the twins"));
    free(cubin);
    puts("name\tnvcc\tunchecked\tchecked\tcheck");
    bool right = true;
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++)
        right &= compete(stream, &trials[i], module);
    wf_stream_free(stream);
    return !right;
}
