// Kernel folders: code compiled ahead of time, which ships with an application.
#include "runtime/cache/cache.h"
#include "runtime/device.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct folder {
    struct folder *next;
    char *path;
} folder;

static _Atomic(folder *) folders;

wf_status wf_use_kernel_folder(const char *path) {
    char *whole = path ? realpath(path, NULL) : NULL; // the program may change its directory
    struct stat facts;
    if (whole && !stat(whole, &facts) && !S_ISDIR(facts.st_mode))
        errno = ENOTDIR;
    folder *added =
        whole && !stat(whole, &facts) && S_ISDIR(facts.st_mode) ? malloc(sizeof *added) : NULL;
    if (!added) {
        free(whole);
        return wf_error(WF_INVALID, "kernel folder %s: %s", path ? path : "NULL",
                        strerror(path ? errno : EINVAL));
    }
    *added = (folder){folders, whole};
    while (!atomic_compare_exchange_weak(&folders, &added->next, added))
        continue;
    return WF_OK;
}

fingerprint portable_key(fingerprint kernel, wf_variant variant, const target *t) {
    uint64_t numbers[] = {variant.misaligned, variant.wide, variant.aliased, variant.in_range,
                          (uint64_t)t->warp_size};
    return mix(mix_text(kernel, t->name), numbers, sizeof numbers);
}

// Shipped code keeps all its guards, so that it serves any launch and rests on no release's proofs.
static wf_variant guarded(wf_variant variant) {
    variant.in_range = false;
    return variant;
}

static wf_status fetch_from(const char *folder_path, fingerprint key, compiled_code *out) {
    char path[PATH_MAX];
    int file = entry_path(path, folder_path, key) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    entry_result result = read_entry(file, key, out);
    if (file >= 0)
        close(file);
    if (result == ENTRY_DAMAGED || result == ENTRY_TOO_NEW)
        return wf_error(WF_INVALID, "%s is %s", path,
                        result == ENTRY_DAMAGED ? "damaged" : "from a newer Weft");
    return WF_OK;
}

static wf_status fetch(fingerprint key, compiled_code *out) {
    wf_status status = WF_OK;
    for (const folder *f = folders; f && !status && !out->code.data; f = f->next)
        status = fetch_from(f->path, key, out);
    for (const char *rest = secure_getenv("WEFT_KERNEL_PATH");
         rest && *rest && !status && !out->code.data;) {
        char path[PATH_MAX];
        size_t length = strcspn(rest, ":");
        snprintf(path, sizeof path, "%.*s", (int)length, rest);
        status = length ? fetch_from(path, key, out) : WF_OK;
        rest += length + (rest[length] == ':');
    }
    return status;
}

wf_status folders_fetch(fingerprint kernel, wf_variant variant, const target *t,
                        compiled_code *out) {
    variant = guarded(variant);
    wf_status status = fetch(portable_key(kernel, variant, t), out);
    // PTX for an older architecture runs on a newer one.
    for (const target *older = find_target(t->name) - 1;
         t->family == NVPTX_FAMILY && older->family == t->family && !status && !out->code.data;
         older--)
        status = fetch(portable_key(kernel, variant, older), out);
    return status;
}

static wf_status export_instance(const wf_instance *instance, void *context) {
    const wf_stream *stream = context;
    const compiled_kernel *study = instance->kernel->compiled;
    target portable = stream->device->target;
    portable.portable = true;
    wf_variant variant = guarded(instance->variant);
    fingerprint key = portable_key(study->fingerprint, variant, &portable);
    char path[PATH_MAX];
    compiled_code code;
    wf_status status = compile_kernel(instance->kernel->ir, variant, &portable, &code);
    if (!status && !(entry_path(path, stream->folder, key) && write_entry(path, 0644, key, &code)))
        status = wf_error(WF_INVALID, "cannot write to %s: %s", stream->folder, strerror(errno));
    free_code(&code);
    return status;
}

wf_stream *wf_stream_exporting(wf_device *device, const char *path) {
    if (!device)
        return NULL;
    char *whole = path && make_folder(path, 0777) ? realpath(path, NULL) : NULL;
    if (!whole) {
        wf_error(WF_INVALID, "kernel folder %s: %s", path ? path : "NULL",
                 strerror(path ? errno : EINVAL));
        return NULL;
    }
    wf_stream *stream = wf_stream_rehearsal(device, export_instance, NULL);
    if (!stream) {
        free(whole);
        return NULL;
    }
    stream->observer_context = stream;
    stream->folder = whole;
    return stream;
}

wf_status wf_export(wf_device *device, wf_kernel *kernel, const char *path) {
    if (!device)
        return wf_error(WF_INVALID, "the device is NULL");
    wf_stream *stream = study_kernel(kernel) ? wf_stream_exporting(device, path) : NULL;
    if (!stream)
        return wf_last_status();
    wf_status status =
        export_instance(&(wf_instance){kernel, usual_instance(kernel).variant}, stream);
    wf_stream_free(stream);
    return status;
}
