// Counts bytes. Each block counts in shared memory, where atomics are cheap, and then adds its bins
// to the result.
// Usage: histogram [DEVICE]
#include <stdio.h>
#include <weft/weft.h>

enum { COUNT = 100003, BINS = 256, BLOCKS = 16 };

static wf_kernel *build_histogram(void) {
    wf_kernel *k = wf_kernel_new("histogram");
    wf_kernel_set_block(k, BINS, 1, 1); // a thread for each bin
    wf_value bytes = wf_buffer(k, "bytes", WF_U8, WF_READ);
    wf_value counts = wf_buffer(k, "counts", WF_U32, WF_READ_WRITE);
    wf_value bins = wf_shared(k, "bins", WF_U32, BINS);
    wf_value own = wf_thread_id(k);

    wf_store(bins, own, 0);
    wf_barrier(k);
    WF_FOR(k, i, wf_global_id(k), wf_len(bytes), wf_global_size(k))
        wf_atomic_add(bins, wf_load(bytes, i), 1);
    wf_barrier(k);
    wf_atomic_add(counts, own, wf_load(bins, own));
    return k;
}

int main(int count, char **arguments) {
    static uint8_t data[COUNT];
    uint32_t found[BINS] = {0}, expected[BINS] = {0};
    for (uint32_t i = 0; i < COUNT; i++) {
        data[i] = (uint8_t)(i * i / 7);
        expected[data[i]]++;
    }

    wf_stream *stream = wf_stream_new(wf_device_get(count > 1 ? arguments[1] : NULL));
    wf_kernel *histogram = build_histogram();
    wf_tensor bytes, counts;
    if (!stream || wf_tensor_new(stream, WF_U8, WF_SHAPE(COUNT), &bytes) ||
        wf_tensor_new(stream, WF_U32, WF_SHAPE(BINS), &counts) ||
        wf_tensor_write(stream, &bytes, data) || wf_tensor_write(stream, &counts, found) ||
        wf_launch(stream, histogram, (int64_t)BLOCKS * BINS, &bytes, &counts) ||
        wf_tensor_read(stream, &counts, found)) {
        fprintf(stderr, "%s\n", wf_last_error());
        return 1;
    }

    int right = 0;
    for (int bin = 0; bin < BINS; bin++)
        right += found[bin] == expected[bin];
    printf("histogram: %d of %d bins are right\n", right, BINS);

    wf_tensor_free(stream, &bytes);
    wf_tensor_free(stream, &counts);
    wf_kernel_free(histogram);
    wf_stream_free(stream);
    return right != BINS;
}
