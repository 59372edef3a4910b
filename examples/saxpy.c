// y = a * x + y, written one element at a time. Weft vectorizes it and checks its bounds.
// Usage: saxpy [DEVICE]
#include <stdio.h>
#include <weft/weft.h>

enum { COUNT = 100003 };

static wf_kernel *build_saxpy(void) {
    wf_kernel *k = wf_kernel_new("saxpy");
    wf_value a = wf_scalar(k, "a", WF_F32);
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ);
    wf_value y = wf_buffer(k, "y", WF_F32, WF_READ_WRITE);
    wf_value i = wf_global_id(k);
    wf_store(y, i, wf_fma(a, wf_load(x, i), wf_load(y, i)));
    return k;
}

int main(int count, char **arguments) {
    static float host_x[COUNT], host_y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        host_x[i] = (float)i;
        host_y[i] = 1;
    }

    wf_stream *stream = wf_stream_new(wf_device_get(count > 1 ? arguments[1] : NULL));
    wf_kernel *saxpy = build_saxpy();
    wf_tensor x, y;
    if (!stream || wf_tensor_new(stream, WF_F32, WF_SHAPE(COUNT), &x) ||
        wf_tensor_new(stream, WF_F32, WF_SHAPE(COUNT), &y) || //
        wf_tensor_write(stream, &x, host_x) || wf_tensor_write(stream, &y, host_y) ||
        wf_launch(stream, saxpy, COUNT, 2.0, &x, &y) || wf_tensor_read(stream, &y, host_y)) {
        fprintf(stderr, "%s\n", wf_last_error());
        return 1;
    }

    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += host_y[i] == (float)(2 * i + 1);
    printf("saxpy on %s: %d of %d elements are right\n",
           wf_device_describe(wf_stream_device(stream))->name, right, COUNT);

    wf_tensor_free(stream, &x);
    wf_tensor_free(stream, &y);
    wf_kernel_free(saxpy);
    wf_stream_free(stream);
    return right != COUNT;
}
