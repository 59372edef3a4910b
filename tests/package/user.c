// Squares some numbers with a kernel of its own and sums them with an op.
// Usage: user [FOLDER], where a folder means to export the kernels instead of running them.
#include <stdio.h>
#include <weft/weft.h>

int main(int count, char **arguments) {
    wf_kernel *k = wf_kernel_new("square");
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ_WRITE), i = wf_global_id(k);
    wf_store(x, i, wf_rint(wf_mul(wf_load(x, i), wf_hypot(wf_load(x, i), 0))));

    wf_device *cpu = wf_device_get("cpu");
    wf_stream *stream = count > 1 ? wf_stream_exporting(cpu, arguments[1]) : wf_stream_new(cpu);
    float numbers[] = {1, 2, 3, 4}, result = 0;
    wf_tensor squares, total;
    if (!stream || wf_tensor_new(stream, WF_F32, WF_SHAPE(4), &squares) ||
        wf_tensor_new(stream, WF_F32, 0, NULL, &total) ||
        wf_tensor_write(stream, &squares, numbers) || wf_launch(stream, k, 4, &squares) ||
        wf_op_sum(stream, &total, &squares, WF_AXES(0)) ||
        wf_tensor_read(stream, &total, &result)) {
        puts(wf_last_error());
        return 1;
    }
    printf("%g\n", result);
    return 0;
}
