// Checking and timing, by the method of peers.py.
#ifndef TOOLS_MEASURE_H
#define TOOLS_MEASURE_H

#include "ops/table.h"

typedef struct measurement {
    double microseconds; // NaN if the op failed
    double fewest_bytes;
    bool right;
} measurement;

// Bytes read plus bytes written in a microsecond, by a copy within the device.
double copy_rate(wf_stream *stream);

// Runs a call without data on random inputs. Reports why, if it fails or its result is wrong.
measurement measure(wf_stream *stream, const call *described);

#endif
