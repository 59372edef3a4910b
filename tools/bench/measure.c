#include "bench/measure.h"

#include "bench/clock.h"
#include "bench/draw.h"
#include "io/fail.h"
#include "io/tensors.h"

#include <math.h>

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
    double microseconds = time_calls(stream, run_copy, &copy, USUAL_BATCH_TIME, false);
    wf_tensor_free(stream, &copy.inputs[0]);
    wf_tensor_free(stream, &copy.output);
    return 2 * (double)tensor_bytes(&block) / microseconds;
}

static double fewest_bytes(const call *host) {
    if (host->op->fewest_bytes)
        return host->op->fewest_bytes(host);
    size_t total = tensor_bytes(&host->output);
    for (int input = 0; input < input_count(host->op); input++)
        total += tensor_bytes(&host->inputs[input]);
    return (double)total;
}

void close_workbench(workbench *bench) {
    wf_pinned_free(wf_stream_device(bench->stream), bench->memory);
    wf_stream_free(bench->stream);
}

static size_t room_for(const wf_tensor *tensor) {
    return (tensor_bytes(tensor) + 255) / 256 * 256;
}

// Pinning or mapping fresh pages would take longer than all the rest of a case.
static void place_on_host(workbench *bench, call *c) {
    size_t size = room_for(&c->output);
    for (int input = 0; input < input_count(c->op); input++)
        size += room_for(&c->inputs[input]);
    if (size > bench->size) {
        wf_pinned_free(wf_stream_device(bench->stream), bench->memory);
        bench->size = size + size / 4;
        bench->memory = required(wf_pinned_allocate(wf_stream_device(bench->stream), bench->size));
    }
    char *next = bench->memory;
    for (int input = 0; input < input_count(c->op); next += room_for(&c->inputs[input++]))
        c->inputs[input].data = next;
    c->output.data = next;
}

// Returns the allocation, for wf_free.
static void *place_on_device(wf_stream *stream, wf_tensor *tensor, size_t misalignment) {
    char *memory = required(wf_allocate(stream, misalignment + tensor_bytes(tensor)));
    tensor->data = memory + misalignment;
    return memory;
}

static call uploaded(wf_stream *stream, const call *host, void *allocations[MAX_INPUTS + 1]) {
    call c = *host;
    for (int input = 0; input < input_count(c.op); input++) {
        allocations[input] =
            place_on_device(stream, &c.inputs[input], misalignment_bytes(&c, input));
        require(wf_tensor_write(stream, &c.inputs[input], host->inputs[input].data));
    }
    if (!c.op->describe_output) {
        c.output = c.inputs[0];
        return c;
    }
    allocations[MAX_INPUTS] =
        place_on_device(stream, &c.output, misalignment_bytes(&c, MAX_INPUTS));
    // All ones are a NaN in every float type, so an element that the op skips cannot pass.
    require(wf_memset(stream, c.output.data, 0xFF, tensor_bytes(&c.output)));
    return c;
}

measurement measure(workbench *bench, const call *described) {
    wf_stream *stream = bench->stream;
    call host = *described;
    place_on_host(bench, &host);
    draw_inputs(&host);
    void *allocations[MAX_INPUTS + 1] = {0};
    call device = uploaded(stream, &host, allocations);

    measurement result = {.microseconds = NAN,
                          .fewest_bytes = fewest_bytes(&host),
                          .operations = host.op->operations ? host.op->operations(&host) : 0};
    if (host.op->run(stream, &device) == WF_OK &&
        wf_tensor_read(stream, &device.output, host.output.data) == WF_OK) {
        result.right = host.op->is_right(&host);
        result.microseconds = time_calls(stream, run_op, &device, bench->batch_time,
                                         result.operations > 0 && wf_stream_handle(stream));
    } else {
        report("%s", wf_last_error());
        wf_wait(stream); // the uploads may still be reading the host's memory
    }
    for (int position = 0; position <= MAX_INPUTS; position++)
        wf_free(stream, allocations[position]);
    return result;
}
