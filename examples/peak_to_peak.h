// A reducer of one's own: the highest element less the lowest, from one pass over the data.
// reducer.c uses it, and `weft bench` times it as the op peak_to_peak.
#ifndef PEAK_TO_PEAK_H
#define PEAK_TO_PEAK_H

#include <math.h>
#include <weft/weft.h>

enum { LOWEST, HIGHEST };

static wf_value peaks_start(wf_kernel *k, wf_type type) {
    return wf_struct(WF_VALUES(wf_constant(k, type, INFINITY), wf_constant(k, type, -INFINITY)));
}

static wf_value peaks_merge(wf_value a, wf_value b) {
    return wf_struct(WF_VALUES(wf_min(wf_extract(a, LOWEST), wf_extract(b, LOWEST)),
                               wf_max(wf_extract(a, HIGHEST), wf_extract(b, HIGHEST))));
}

static wf_value peaks_step(wf_value peaks, wf_value element, wf_value position) {
    (void)position;
    return peaks_merge(peaks, wf_struct(WF_VALUES(element, element)));
}

static wf_value peaks_finish(wf_value peaks, wf_value count) {
    (void)count;
    return wf_sub(wf_extract(peaks, HIGHEST), wf_extract(peaks, LOWEST));
}

static const wf_reducer peak_to_peak = {.name = "peak_to_peak",
                                        .start = peaks_start,
                                        .step = peaks_step,
                                        .merge = peaks_merge,
                                        .finish = peaks_finish,
                                        .flags = WF_IN_FLOATS | WF_NEEDS_ELEMENTS};

#endif
