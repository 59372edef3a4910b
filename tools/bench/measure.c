#include "bench/measure.h"

#include "bench/draw.h"
#include "io/fail.h"
#include "io/tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef wf_status (*runner)(wf_stream *stream, const call *c);

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

// Microseconds for each of `count` calls, queued back to back before one wait.
static double time_batch(wf_stream *stream, runner run, const call *c, int count) {
    double start = now();
    for (int turn = 0; turn < count; turn++)
        require(run(stream, c));
    require(wf_wait(stream));
    return (now() - start) / count;
}

static int compare_times(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// The median of five batches of about 20 ms. A call of over 100 ms is steady enough for one.
static double time_calls(wf_stream *stream, runner run, const call *c) {
    enum { BATCHES = 5 };
    time_batch(stream, run, c, 1);
    double once = time_batch(stream, run, c, 1), times[BATCHES];
    int count = (int)fmax(1, fmin(100, 20e3 / once)), batches = once < 100e3 ? BATCHES : 1;
    for (int batch = 0; batch < batches; batch++)
        times[batch] = time_batch(stream, run, c, count);
    qsort(times, (size_t)batches, sizeof *times, compare_times);
    return times[batches / 2];
}

static wf_status run_copy(wf_stream *stream, const call *c) {
    return wf_copy(stream, c->output.data, c->inputs[0].data, tensor_bytes(&c->output));
}

double copy_rate(wf_stream *stream) {
    bool is_gpu = wf_device_describe(wf_stream_device(stream))->is_gpu;
    wf_tensor block = {.type = WF_U8, .rank = 1, .shape = {is_gpu ? 1 << 30 : 1 << 28}};
    call copy = {.inputs = {device_like(stream, &block)}, .output = device_like(stream, &block)};
    require(wf_memset(stream, copy.inputs[0].data, 1, tensor_bytes(&block)));
    double microseconds = time_calls(stream, run_copy, &copy);
    wf_tensor_free(stream, &copy.inputs[0]);
    wf_tensor_free(stream, &copy.output);
    return 2 * (double)tensor_bytes(&block) / microseconds;
}

// All ones are a NaN in every float type, so an element that the op skips cannot pass. Writing
// them on all cores also maps the pages that the result will be copied into.
static wf_tensor poisoned_like(const wf_tensor *tensor) {
    enum { CHUNK = 1 << 21 };
    wf_tensor host = host_like(tensor);
    size_t size = tensor_bytes(tensor);
#pragma omp parallel for
    for (size_t at = 0; at < size; at += CHUNK)
        memset((char *)host.data + at, 0xFF, size - at < CHUNK ? size - at : CHUNK);
    return host;
}

static double fewest_bytes(const call *host) {
    if (host->op->fewest_bytes)
        return host->op->fewest_bytes(host);
    size_t total = tensor_bytes(&host->output);
    for (int input = 0; input < input_count(host->op); input++)
        total += tensor_bytes(&host->inputs[input]);
    return (double)total;
}

measurement measure(wf_stream *stream, const call *described) {
    const op *o = described->op;
    call host = *described, device = *described;
    draw_inputs(&host);
    host.output = poisoned_like(&host.output);
    for (int input = 0; input < input_count(o); input++)
        device.inputs[input] = upload(stream, &host.inputs[input]);
    device.output = o->describe_output ? upload(stream, &host.output) : device.inputs[0];

    measurement result = {.microseconds = NAN, .fewest_bytes = fewest_bytes(&host)};
    if (o->run(stream, &device) == WF_OK &&
        wf_tensor_read(stream, &device.output, host.output.data) == WF_OK) {
        result.right = o->is_right(&host);
        result.microseconds = time_calls(stream, o->run, &device);
    } else {
        report("%s", wf_last_error());
    }

    free(host.output.data);
    for (int input = 0; input < input_count(o); input++)
        free(host.inputs[input].data);
    free_device_call(stream, &device);
    return result;
}
