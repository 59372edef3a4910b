// Compiling the kernels of several launches at once. The first launch that lacks its program
// rehearses them all, so a call whose kernels are ready pays nothing.
#include "runtime/device.h"

enum { MOST_KERNELS = 16 }; // the rest are compiled as they come

typedef struct sequence {
    wf_launches launches;
    const void *context;
    bool rehearsed;
} sequence;

typedef struct job {
    wf_instance instance;
    wf_device *device;
    pthread_t thread;
} job;

typedef struct crew {
    wf_device *device;
    const wf_kernel *own; // which the calling thread compiles
    int count;
    job jobs[MOST_KERNELS];
} crew;

static _Thread_local sequence *current;

wf_status wf_launch_together(wf_stream *stream, wf_launches launches, const void *context) {
    if (!launches)
        return wf_error(WF_INVALID, "launches is NULL");
    if (current)
        return launches(stream, context);
    sequence own = {launches, context, false};
    current = &own;
    wf_status status = launches(stream, context);
    current = NULL;
    return status;
}

// The launch itself will meet any failure again, and report it.
static void *compile(void *given) {
    const job *j = given;
    find_program(j->instance.kernel, j->device, j->instance.variant);
    return NULL;
}

static wf_status start_job(const wf_instance *instance, void *context) {
    crew *c = context;
    bool wanted = c->count < MOST_KERNELS && instance->kernel != c->own &&
                  !ready_program(instance->kernel, c->device, instance->variant);
    for (int i = 0; i < c->count; i++)
        wanted &= c->jobs[i].instance.kernel != instance->kernel;
    if (!wanted)
        return WF_OK;
    job *next = &c->jobs[c->count];
    *next = (job){.instance = *instance, .device = c->device};
    c->count += pthread_create(&next->thread, NULL, compile, next) == 0;
    return WF_OK;
}

const program *find_programs_together(wf_kernel *kernel, wf_device *device, wf_variant variant) {
    crew c = {.device = device, .own = kernel};
    if (current && !current->rehearsed && !ready_program(kernel, device, variant)) {
        current->rehearsed = true;
        wf_stream *rehearsal = wf_stream_rehearsal(device, start_job, &c);
        if (rehearsal)
            current->launches(rehearsal, current->context);
        wf_stream_free(rehearsal);
    }
    const program *p = find_program(kernel, device, variant);
    for (int i = 0; i < c.count; i++)
        pthread_join(c.jobs[i].thread, NULL);
    return p;
}
