// Finding devices by name. Each is described on first use, so loading Weft starts no driver.
#include "runtime/gpu/api.h"

#include <omp.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static wf_device *devices;
static gpu_api *const vendors[] = {&cuda, &hip, NULL};

wf_device_info describe_target(const target *t) {
    return (wf_device_info){
        .product = "a target without a device",
        .target = t->name,
        .is_gpu = t->family != HOST_FAMILY,
        .has_warpgroups = t->features & HAS_WARPGROUPS,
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
    device->info.has_warpgroups = false;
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
    if (cpu || interpreter)
        return describe_host(device, cpu ? &cpu_driver : &interpreter_driver,
                             cpu ? cpu : interpreter);
    for (gpu_api *const *api = vendors; *api; api++) {
        const char *ordinal = detail_of(name, (*api)->kind, NULL);
        if (ordinal && is_ordinal(ordinal))
            return gpu_describe(*api, device, (int)strtol(ordinal, NULL, 10), NULL);
    }
    const target *t = find_target(name);
    if (!t)
        return wf_error(WF_INVALID, "there is no device '%s'; try cpu, interp, cuda, hip or cuda:1",
                        name);
    device->target = *t;
    device->info = describe_target(t);
    return WF_OK;
}

// With a context, describes the GPU of that ordinal rather than going by the name.
static wf_device *find_or_add(const char *name, int ordinal, void *context) {
    pthread_mutex_lock(&mutex);
    wf_device *device = devices;
    while (device && strcmp(device->name, name) != 0)
        device = device->next;
    wf_device *added = device ? NULL : calloc(1, sizeof *added);
    if (!device && !(!added    ? out_of_host_memory()
                     : context ? gpu_describe(&cuda, added, ordinal, context)
                               : describe(added, name))) {
        snprintf(added->name, sizeof added->name, "%s", name);
        added->info.name = added->name;
        added->next = devices;
        device = devices = added;
    } else {
        free(added);
    }
    pthread_mutex_unlock(&mutex);
    return device;
}

static wf_device *find_gpu(const gpu_api *api, int ordinal) {
    char name[sizeof devices->name];
    snprintf(name, sizeof name, "%s:%d", api->kind, ordinal);
    return find_or_add(name, 0, NULL);
}

wf_device *wf_device_get(const char *name) {
    if (!name)
        return wf_device_at(0);
    for (gpu_api *const *api = vendors; *api; api++)
        if (strcmp(name, (*api)->kind) == 0)
            return find_gpu(*api, 0);
    return find_or_add(name, 0, NULL);
}

wf_device *wf_device_from_context(void *context) {
    int ordinal;
    unsigned long long id;
    if (cuda_identify(context, &ordinal, &id))
        return NULL;
    char name[sizeof devices->name];
    snprintf(name, sizeof name, id ? "cuda:%d@%llu" : "cuda:%d", ordinal, id);
    return find_or_add(name, ordinal, id ? context : NULL);
}

// A card that Weft cannot use, such as a processor's own graphics, hides none of the others.
wf_device *wf_device_at(int position) {
    if (position < 0)
        return NULL;
    for (gpu_api *const *api = vendors; *api; api++) {
        wf_device *gpu;
        for (int ordinal = 0; (gpu = find_gpu(*api, ordinal)) || ordinal < (*api)->devices;
             ordinal++)
            if (gpu && position-- == 0)
                return gpu;
    }
    return position > 1 ? NULL : wf_device_get(position ? "interp" : "cpu");
}

const wf_device_info *wf_device_describe(const wf_device *device) {
    return device ? &device->info : NULL;
}

size_t wf_device_free_bytes(wf_device *device) {
    if (!device || !device->driver)
        return 0;
    return device->driver->gpu ? device->driver->gpu->free_bytes(device)
                               : (size_t)sysconf(_SC_AVPHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}
