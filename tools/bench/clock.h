// Timing by the method of peers.py. All times are in microseconds.
#ifndef TOOLS_CLOCK_H
#define TOOLS_CLOCK_H

#include <weft/runtime.h>

enum { USUAL_BATCH_TIME = 20000, REST_TIME = 80000 };

typedef wf_status timed_call(wf_stream *stream, const void *context);

double microseconds_now(void);
// Sorts the times.
double median(double *times, int count);
// The time for each of `count` calls, queued back to back before one wait.
double time_batch(wf_stream *stream, timed_call *run, const void *context, int count);
// The median of five batches of about `batch_time`. A call of over 100 ms is steady enough for one.
// Tensor cores bring a GPU to its power limit within a few batches, and the median would fall on
// either side of that by chance. So such work `rests` before each batch.
double time_calls(wf_stream *stream, timed_call *run, const void *context, double batch_time,
                  bool rests);

#endif
