#include "bench/measure.h"

#include "bench/clock.h"
#include "bench/draw.h"
#include "io/fail.h"
#include "io/tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static wf_status run_op(wf_stream *stream, const void *context) {
    const call *c = context;
    return c->op->run(stream, c);
}

static wf_status run_copy(wf_stream *stream, const void *context) {
    const call *c = context;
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
        result.microseconds = time_calls(stream, run_op, &device);
    } else {
        report("%s", wf_last_error());
    }

    free(host.output.data);
    for (int input = 0; input < input_count(o); input++)
        free(host.inputs[input].data);
    free_device_call(stream, &device);
    return result;
}
