// The process's loaded programs, and the search for one that it lacks.
#include "build_id.h"
#include "runtime/cache/cache.h"
#include "runtime/device.h"

// Programs whose kernels were freed stay loaded, in case an equal kernel comes.
enum { MOST_IDLE = 64 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static program *programs; // the idle ones among them stand in order of release, newest first
static wf_cache_counters counters;

static void count(uint64_t *counter) {
    pthread_mutex_lock(&mutex);
    ++*counter;
    pthread_mutex_unlock(&mutex);
}

wf_cache_counters wf_cache_count(void) {
    pthread_mutex_lock(&mutex);
    wf_cache_counters now = counters;
    pthread_mutex_unlock(&mutex);
    return now;
}

pass_options options_for(const target *t, wf_variant variant) {
    return (pass_options){.variant = variant, .warp_size = t->warp_size, .features = t->features};
}

wf_status compile_kernel(const ir_kernel *source, wf_variant variant, const target *t,
                         compiled_code *out) {
    *out = (compiled_code){0};
    pass_options options = options_for(t, variant);
    ir_kernel *lowered = run_pipeline(source, &options);
    wf_status status =
        lowered ? generate_code(&lowered, 1, t, WF_EMIT_BINARY, out) : wf_last_status();
    ir_kernel_free(lowered);
    if (!status)
        count(&counters.compiles);
    return status;
}

static fingerprint key_for(fingerprint kernel, const wf_device *device, wf_variant variant) {
    const target *t = &device->target;
    fingerprint key = mix(portable_key(kernel, variant, t), &t->ptx_version, sizeof t->ptx_version);
    return mix_text(mix_text(mix_text(key, BUILD_ID), compiler_identity()), device->identity);
}

static wf_status fetch_or_compile(program *p, const wf_kernel *kernel) {
    const wf_device *device = p->device;
    if (cache_fetch(p->key, &p->compiled)) {
        count(&counters.disk_hits);
        return WF_OK;
    }
    wf_status status =
        folders_fetch(kernel->compiled->fingerprint, p->variant, &device->target, &p->compiled);
    bool shipped = p->compiled.code.data;
    if (shipped)
        count(&counters.folder_hits);
    else if (!status)
        status = compile_kernel(kernel->ir, p->variant, &device->target, &p->compiled);
    if (!status && device->driver->gpu)
        status = device->driver->gpu->assemble(p);
    if (!status && (device->driver->gpu || !shipped))
        cache_store(p->key, &p->compiled);
    return status;
}

static void free_program(program *p) {
    free_code(&p->compiled);
    free(p);
}

static program *share(const wf_device *device, fingerprint key) {
    pthread_mutex_lock(&mutex);
    program *p = programs;
    while (p && (p->device != device || !XXH128_isEqual(p->key, key)))
        p = p->next;
    if (p) {
        p->users++;
        counters.memory_hits++;
    }
    pthread_mutex_unlock(&mutex);
    return p;
}

static void enlist(program *p) {
    pthread_mutex_lock(&mutex);
    p->next = programs;
    programs = p;
    pthread_mutex_unlock(&mutex);
}

program *acquire_program(const wf_kernel *kernel, wf_device *device, wf_variant variant) {
    fingerprint key = key_for(kernel->compiled->fingerprint, device, variant);
    // The interpreter keeps the kernel's own places, which equal kernels do not share.
    bool interpreted = device->driver == &interpreter_driver;
    program *p = !interpreted && cache_keeps_memory() ? share(device, key) : NULL;
    if (p)
        return p;
    size_t name_size = strlen(kernel->ir->name) + 1;
    p = malloc(sizeof *p + name_size);
    if (!p) {
        out_of_host_memory();
        return NULL;
    }
    *p = (program){.device = device, .variant = variant, .key = key, .users = 1};
    memcpy(p->name, kernel->ir->name, name_size);
    if ((!interpreted && fetch_or_compile(p, kernel)) || device->driver->load(p, kernel->ir)) {
        free_program(p);
        return NULL;
    }
    enlist(p);
    return p;
}

// Takes out the idle program that has waited longest, if there are too many.
static program *take_surplus(int most_idle) {
    pthread_mutex_lock(&mutex);
    program **oldest = NULL;
    for (program **link = &programs; *link; link = &(*link)->next)
        if (!(*link)->users && (--most_idle < 0 || (*link)->device->borrowed))
            oldest = link;
    program *p = oldest ? *oldest : NULL;
    if (p)
        *oldest = p->next;
    pthread_mutex_unlock(&mutex);
    return p;
}

static void leave(program *p) {
    pthread_mutex_lock(&mutex);
    program **link = &programs;
    while (*link != p)
        link = &(*link)->next;
    *link = p->next;
    p->next = programs;
    programs = p;
    p->users--;
    pthread_mutex_unlock(&mutex);
}

void release_program(program *released) {
    bool borrowed = released->device->borrowed;
    leave(released);
    if (any_capture() && !borrowed) // on CUDA, a wait for the device would spoil it
        return;
    for (program *p; (p = take_surplus(cache_keeps_memory() ? MOST_IDLE : 0));) {
        if (p->device->driver->finish)
            p->device->driver->finish(p->device);
        if (p->module)
            p->device->driver->unload(p);
        p->module = NULL;
        if (p->compiled.messages.size && any_mail(p->device)) {
            // Unread mail may name it. With no key it serves no kernel, and goes at a later
            // release.
            p->key = (fingerprint){0};
            enlist(p);
            return;
        }
        free_program(p);
    }
}
