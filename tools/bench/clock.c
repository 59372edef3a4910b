#include "bench/clock.h"

#include "io/fail.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

double microseconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int compare_times(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double median(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return times[count / 2];
}

double time_batch(wf_stream *stream, timed_call *run, const void *context, int count) {
    double start = microseconds_now();
    for (int turn = 0; turn < count; turn++)
        require(run(stream, context));
    require(wf_wait(stream));
    return (microseconds_now() - start) / count;
}

double time_calls(wf_stream *stream, timed_call *run, const void *context, double batch_time,
                  bool rests) {
    enum { BATCHES = 5 };
    time_batch(stream, run, context, 1);
    double once = time_batch(stream, run, context, 1), times[BATCHES];
    int count = (int)fmax(1, fmin(100, batch_time / once)), batches = once < 100e3 ? BATCHES : 1;
    for (int batch = 0; batch < batches; batch++) {
        if (rests)
            usleep(REST_TIME);
        times[batch] = time_batch(stream, run, context, count);
    }
    return median(times, batches);
}
