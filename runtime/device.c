// Finding devices by name. Each is described on first use, so loading Weft starts no driver.
#include "runtime/device.h"

#include <omp.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static wf_device *devices;

wf_device_info describe_target(const target *t) {
    return (wf_device_info){
        .product = "a target without a device",
        .target = t->name,
        .is_gpu = t->family != HOST_FAMILY,
        .cores = t->cores,
        .threads_per_core = t->threads_per_core,
        .warp_size = t->warp_size,
        .shared_bytes = (size_t)t->shared_kib << 10,
        .cache_bytes = (size_t)t->cache_mib << 20,
    };
}

// Plans as for `model`, and runs on the host.
static wf_status describe_host(wf_device *device, const driver *own, const char *model) {
    const target *t = find_target(model);
    if (!t)
        return WF_INVALID;
    device->info = describe_target(t);
    device->driver = own;
    device->target = *targets;
    device->target.warp_size = t->warp_size;
    device->info.target = targets->name;
    device->info.product = own == &cpu_driver ? "the host's cores" : "the interpreter";
    device->info.memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (!device->info.is_gpu)
        device->info.cores = omp_get_max_threads();
    return WF_OK;
}

// What follows "kind:" in a name, `otherwise` if the name is just the kind, or else NULL.
static const char *detail_of(const char *name, const char *kind, const char *otherwise) {
    size_t length = strlen(kind);
    if (strncmp(name, kind, length) != 0)
        return NULL;
    return !name[length] ? otherwise : name[length] == ':' ? name + length + 1 : NULL;
}

static bool is_ordinal(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits < 4 && !text[digits] && (digits == 1 || *text != '0');
}

static wf_status describe(wf_device *device, const char *name) {
    const char *cpu = detail_of(name, "cpu", "cpu"),
               *interpreter = detail_of(name, "interp", "sm_90");
    const char *cuda = detail_of(name, "cuda", NULL);
    if (cpu || interpreter)
        return describe_host(device, cpu ? &cpu_driver : &interpreter_driver,
                             cpu ? cpu : interpreter);
    if (cuda && is_ordinal(cuda))
        return cuda_describe(device, (int)strtol(cuda, NULL, 10));
    const target *t = find_target(name);
    if (!t)
        return wf_error(WF_INVALID, "there is no device '%s'; try cpu, interp, cuda or cuda:1",
                        name);
    device->target = *t;
    device->info = describe_target(t);
    return WF_OK;
}

static wf_device *find_or_add(const char *name) {
    for (wf_device *known = devices; known; known = known->next)
        if (strcmp(known->name, name) == 0)
            return known;
    wf_device *device = calloc(1, sizeof *device);
    if (device ? describe(device, name) : wf_error(WF_OUT_OF_MEMORY, "out of host memory")) {
        free(device);
        return NULL;
    }
    snprintf(device->name, sizeof device->name, "%s", name);
    device->info.name = device->name;
    device->next = devices;
    return devices = device;
}

wf_device *wf_device_get(const char *name) {
    if (!name)
        return wf_device_at(0);
    pthread_mutex_lock(&mutex);
    wf_device *device = find_or_add(strcmp(name, "cuda") == 0 ? "cuda:0" : name);
    pthread_mutex_unlock(&mutex);
    return device;
}

wf_device *wf_device_at(int position) {
    for (int ordinal = 0; position >= 0; ordinal++, position--) {
        char name[32];
        snprintf(name, sizeof name, "cuda:%d", ordinal);
        wf_device *gpu = wf_device_get(name);
        if (!gpu)
            return position > 1 ? NULL : wf_device_get(position ? "interp" : "cpu");
        if (position == 0)
            return gpu;
    }
    return NULL;
}

const wf_device_info *wf_device_describe(const wf_device *device) {
    return device ? &device->info : NULL;
}
