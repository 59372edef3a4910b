// Finds how far each of three signals swings, with the reducer in peak_to_peak.h. Weft chooses the
// strategy and builds the kernel, as it does for its own reductions.
// Usage: reducer [DEVICE]
#include "peak_to_peak.h"

#include <stdio.h>

enum { SAMPLES = 100003, CHANNELS = 3 };

int main(int count, char **arguments) {
    static float signals[SAMPLES][CHANNELS];
    for (int i = 0; i < SAMPLES; i++)
        for (int channel = 0; channel < CHANNELS; channel++)
            signals[i][channel] = (float)((i % 101 - 30) * (channel + 1));
    float swings[CHANNELS];

    wf_stream *stream = wf_stream_new(wf_device_get(count > 1 ? arguments[1] : NULL));
    wf_tensor x, out;
    if (!stream || wf_tensor_new(stream, WF_F32, WF_SHAPE(SAMPLES, CHANNELS), &x) ||
        wf_tensor_new(stream, WF_F32, WF_SHAPE(CHANNELS), &out) ||
        wf_tensor_write(stream, &x, signals) ||
        wf_op_reduce(stream, &out, &x, WF_AXES(0), &(wf_reduction){.reducer = &peak_to_peak}) ||
        wf_tensor_read(stream, &out, swings)) {
        fprintf(stderr, "%s\n", wf_last_error());
        return 1;
    }
    bool right = swings[0] == 100 && swings[1] == 200 && swings[2] == 300;
    printf("reducer: the signals swing by %g, %g and %g, which is %s\n", swings[0], swings[1],
           swings[2], right ? "right" : "wrong");

    wf_tensor_free(stream, &x);
    wf_tensor_free(stream, &out);
    wf_stream_free(stream);
    return !right;
}
