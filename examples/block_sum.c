// Sums an array: each thread adds its share, each block joins its threads' sums, and one thread of
// the block adds that to the total.
// Usage: block_sum [DEVICE]
#include <inttypes.h>
#include <stdio.h>
#include <weft/weft.h>

enum { COUNT = 100003, THREADS = 16 * 256 };

static wf_kernel *build_block_sum(void) {
    wf_kernel *k = wf_kernel_new("block_sum");
    wf_value x = wf_buffer(k, "x", WF_I64, WF_READ);
    wf_value total = wf_buffer(k, "total", WF_I64, WF_READ_WRITE);

    wf_var sum = wf_var_new(k, WF_I64, 0);
    WF_FOR(k, i, wf_global_id(k), wf_len(x), wf_global_size(k))
        wf_set(sum, wf_add(wf_get(sum), wf_load(x, i)));
    wf_value block_total = wf_block_reduce(WF_SUM, wf_get(sum));
    WF_IF(k, wf_eq(wf_thread_id(k), 0))
        wf_atomic_add(total, 0, block_total);
    return k;
}

int main(int count, char **arguments) {
    static int64_t numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i + 1;
    int64_t sum = 0, expected = (int64_t)COUNT * (COUNT + 1) / 2;

    wf_stream *stream = wf_stream_new(wf_device_get(count > 1 ? arguments[1] : NULL));
    wf_kernel *block_sum = build_block_sum();
    wf_tensor x, total;
    if (!stream || wf_tensor_new(stream, WF_I64, WF_SHAPE(COUNT), &x) ||
        wf_tensor_new(stream, WF_I64, WF_SHAPE(1), &total) ||
        wf_tensor_write(stream, &x, numbers) || wf_tensor_write(stream, &total, &sum) ||
        wf_launch(stream, block_sum, THREADS, &x, &total) || wf_tensor_read(stream, &total, &sum)) {
        fprintf(stderr, "%s\n", wf_last_error());
        return 1;
    }
    printf("block_sum: 1 + ... + %d is %" PRId64 ", which is %s\n", COUNT, sum,
           sum == expected ? "right" : "wrong");

    wf_tensor_free(stream, &x);
    wf_tensor_free(stream, &total);
    wf_kernel_free(block_sum);
    wf_stream_free(stream);
    return sum != expected;
}
