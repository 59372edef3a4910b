// What compiling, loading and launching cost on an NVIDIA GPU, in microseconds. latency.py has the
// peers. Usage: CUDA_CACHE_DISABLE=1 bench_latency EMPTY_FOLDER
#include "bench/clock.h"
#include "io/fail.h"
#include "runtime/gpu/api.h"

#include <weft/ops.h>

enum { KERNELS = 21, LENGTH = 1024, CALLS = 2000, BATCHES = 21 };

// The factor makes each kernel a new one.
static wf_kernel *scale(int factor) {
    wf_kernel *k = wf_kernel_new("scale");
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ);
    wf_value y = wf_buffer(k, "y", WF_F32, WF_WRITE);
    wf_store(y, wf_global_id(k), wf_mul(wf_load(x, wf_global_id(k)), factor));
    return k;
}

static wf_kernel *sum(int factor) {
    wf_kernel *k = wf_kernel_new("sum");
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ);
    wf_value y = wf_buffer(k, "y", WF_F32, WF_READ_WRITE);
    wf_var own = wf_var_new(k, WF_F32, 0);
    WF_FOR(k, i, wf_global_id(k), wf_len(x), wf_global_size(k))
        wf_set(own, wf_fma(wf_load(x, i), factor, wf_get(own)));
    wf_value total = wf_block_reduce(WF_SUM, wf_get(own));
    WF_IF(k, wf_eq(wf_thread_id(k), 0))
        wf_atomic_add(y, 0, total);
    return k;
}

static double time_to_ready(wf_device *device, wf_kernel *(*build)(int factor),
                            const char *folder) {
    require(wf_cache_configure(&(wf_cache_options){.folder = folder, .no_memory = true}));
    double times[KERNELS];
    for (int i = 0; i < KERNELS; i++) {
        double start = microseconds_now();
        wf_kernel *k = build(2 + i);
        require(wf_prepare(device, k));
        times[i] = microseconds_now() - start;
        wf_kernel_free(k);
    }
    return median(times, KERNELS);
}

typedef struct small {
    wf_kernel *kernel;
    void *function;
    wf_tensor x, y, matrix, row, indices, picked;
} small;

// The same work as `scale`, with no more arguments than it must have.
static const char bare_scale[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".entry scale(.param .u64 from, .param .u64 to, .param .u32 count) {\n"
    "  .reg .b32 i, n; .reg .b64 x, y; .reg .f32 v; .reg .pred p;\n"
    "  ld.param.u64 x, [from]; ld.param.u64 y, [to]; ld.param.u32 n, [count];\n"
    "  mov.u32 i, %tid.x; setp.lt.u32 p, i, n; mad.wide.u32 x, i, 4, x; mad.wide.u32 y, i, 4, y;\n"
    "  @p ld.global.f32 v, [x]; mul.f32 v, v, 2.0; @p st.global.f32 [y], v;\n}\n";

static wf_status launch_bare(wf_stream *stream, const void *context) {
    const small *s = context;
    const void *arguments[] = {(const void *)&s->x.data, (const void *)&s->y.data, &(int){LENGTH}};
    return cuda.launch(s->function, 1, 1, 1, LENGTH, 1, 1, 0, stream->handle, (void **)arguments,
                       NULL)
               ? WF_DEVICE_ERROR
               : WF_OK;
}

static wf_status launch_weft(wf_stream *stream, const void *context) {
    const small *s = context;
    return wf_launch(stream, s->kernel, LENGTH, &s->x, &s->y);
}

static wf_status small_sum(wf_stream *stream, const void *context) {
    const small *s = context;
    return wf_op_sum(stream, &s->row, &s->matrix, WF_AXES(1));
}

static wf_status small_select(wf_stream *stream, const void *context) {
    const small *s = context;
    return wf_op_select(stream, &s->picked, &s->matrix, 0, &s->indices);
}

static wf_tensor zeros(wf_stream *stream, wf_type type, int rank, const int64_t *shape) {
    wf_tensor tensor;
    require(wf_tensor_new(stream, type, rank, shape, &tensor));
    require(
        wf_memset(stream, tensor.data, 0, (size_t)wf_tensor_count(&tensor) * wf_type_size(type)));
    return tensor;
}

// The calls take turns, so that a drift in the machine's speed touches them alike.
static void time_launches(wf_stream *stream) {
    static const struct {
        const char *name;
        timed_call *run;
    } calls[] = {{"launch_bare", launch_bare},
                 {"launch", launch_weft},
                 {"small_sum", small_sum},
                 {"small_select", small_select}};
    enum { KINDS = sizeof calls / sizeof *calls };
    small s = {.kernel = scale(2),
               .x = zeros(stream, WF_F32, WF_SHAPE(LENGTH)),
               .y = zeros(stream, WF_F32, WF_SHAPE(LENGTH)),
               .matrix = zeros(stream, WF_F32, WF_SHAPE(64, 64)),
               .row = zeros(stream, WF_F32, WF_SHAPE(64)),
               .indices = zeros(stream, WF_I64, WF_SHAPE(32)),
               .picked = zeros(stream, WF_F32, WF_SHAPE(32, 64))};
    void *module;
    gpu_enter(stream->device, false);
    require(gpu_check(&cuda, cuda.module_load(&module, bare_scale), "load the bare kernel"));
    require(gpu_check(&cuda, cuda.module_function(&s.function, module, "scale"),
                      "find the bare kernel"));
    double times[KINDS][BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        for (int kind = 0; kind < KINDS; kind++)
            times[kind][batch] = time_batch(stream, calls[kind].run, &s, CALLS);
    for (int kind = 0; kind < KINDS; kind++)
        printf("%s\t%.2f\n", calls[kind].name, median(times[kind], BATCHES));
    wf_kernel_free(s.kernel);
}

int main(int count, char **arguments) {
    if (count != 2 || !getenv("CUDA_CACHE_DISABLE"))
        refuse("usage: CUDA_CACHE_DISABLE=1 bench_latency EMPTY_FOLDER");
    wf_device *device = wf_device_get("cuda");
    wf_stream *stream = required(wf_stream_new(device));
    printf("compile_scale\t%.0f\n", time_to_ready(device, scale, ""));
    printf("compile_sum\t%.0f\n", time_to_ready(device, sum, ""));
    time_to_ready(device, sum, arguments[1]);
    printf("load_from_disk\t%.0f\n", time_to_ready(device, sum, arguments[1]));
    time_launches(stream);
    wf_stream_free(stream);
    return 0;
}
