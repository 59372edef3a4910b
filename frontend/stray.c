// A call such as wf_set(unset, 1) has no kernel to fail. So that it cannot pass silently, its
// mistake goes to the kernel that the thread was building.
#include "frontend/builder.h"

#include <string.h>

static _Thread_local struct {
    const wf_kernel *latest; // only ever compared: another thread may have freed it
    char file[256];
    int line;
    char mistake[IR_MAX_TEXT];
    const wf_kernel *blamed;
} stray;

void stray_start(const wf_kernel *k) {
    stray.latest = k;
    stray.file[0] = '\0';
    if (stray.blamed == k) // an earlier kernel at the same address
        stray.blamed = NULL;
}

void stray_at(const char *file, int line) {
    if (strcmp(stray.file, file) != 0)
        snprintf(stray.file, sizeof stray.file, "%s", file);
    stray.line = line;
}

void stray_reject(const char *mistake) {
    if (stray.blamed == stray.latest)
        return;
    stray.blamed = stray.latest;
    int used = 0;
    if (*stray.file)
        used = snprintf(stray.mistake, sizeof stray.mistake, "%s:%d: ", stray.file, stray.line);
    snprintf(stray.mistake + used, sizeof stray.mistake - (size_t)used, "%s", mistake);
}

void stray_claim(wf_kernel *k) {
    stray.latest = k;
    if (stray.blamed != k)
        return;
    k->ir->place = (ir_place){0}; // the message has its own
    ir_fail(k->ir, "%s", stray.mistake);
}
