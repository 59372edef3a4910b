// Checking and timing, by the method of peers.py.
#ifndef TOOLS_MEASURE_H
#define TOOLS_MEASURE_H

#include "ops/table.h"

typedef struct measurement {
    double microseconds; // NaN if the op failed
    double fewest_bytes, operations;
    bool right;
} measurement;

// What the cases of one run share.
typedef struct workbench {
    wf_stream *stream;
    double batch_time; // in microseconds
    void *memory;      // on the host; it starts as NULL and grows
    size_t size;
} workbench;

// Frees the memory and the stream.
void close_workbench(workbench *bench);

// Bytes read plus bytes written in a microsecond, by a copy within the device.
double copy_rate(wf_stream *stream);

// Runs a call without data on random inputs. Reports why, if it fails or its result is wrong.
measurement measure(workbench *bench, const call *described);

#endif
