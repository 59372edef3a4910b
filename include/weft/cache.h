// Compiling once: the kernel cache, preparing ahead of use, and folders of kernels to ship.
//
// A launch that needs a new variant looks in this process, then in the cache on disk, then in the
// kernel folders, and only then compiles.
#ifndef WEFT_CACHE_H
#define WEFT_CACHE_H

#include <weft/runtime.h>

typedef struct wf_cache_options {
    // If NULL: $WEFT_CACHE_DIR, else $XDG_CACHE_HOME/weft, else ~/.cache/weft. "" means no disk.
    const char *folder;
    size_t disk_bytes; // 256 MiB if 0; the entries used longest ago go first
    bool no_memory;    // equal kernels share nothing, and a freed one is unloaded at once
    uint64_t reserved[4];
} wf_cache_options;

// Applies to the kernels loaded from now on. NULL restores the defaults.
WF_API wf_status wf_cache_configure(const wf_cache_options *options);

// Where the first launch of each variant of each kernel found its code, in this process so far.
typedef struct wf_cache_counters {
    uint64_t memory_hits, disk_hits, folder_hits, compiles;
    uint64_t reserved[4];
} wf_cache_counters;

// The counts at this moment.
WF_API wf_cache_counters wf_cache_count(void);

// Compiles and loads a kernel's usual variant now, so that its first launch does not have to.
WF_API wf_status wf_prepare(wf_device *device, wf_kernel *kernel);
// A rehearsal that does the same for whatever is launched on it, ops included.
WF_API wf_stream *wf_stream_preparing(wf_device *device);

// Calls `launches` on the stream. If one of its kernels is not ready, it is also called on a
// rehearsal, in the midst of that, and all its kernels are compiled at once on as many threads. So
// it must do nothing but queue work, and its kernels must outlive the call.
typedef wf_status (*wf_launches)(wf_stream *stream, const void *context);
WF_API wf_status wf_launch_together(wf_stream *stream, wf_launches launches, const void *context);

// Compiles a kernel's usual variant into a kernel folder, which it makes if need be. `device` may
// be a target alone, and one folder can serve several. Host code is built for any processor of this
// kind.
WF_API wf_status wf_export(wf_device *device, wf_kernel *kernel, const char *folder);
// A rehearsal that does the same for whatever is launched on it, ops included.
WF_API wf_stream *wf_stream_exporting(wf_device *device, const char *folder);
// Lets launches take kernels from that folder, as they do from those in $WEFT_KERNEL_PATH. An entry
// serves later releases too, for a kernel with the same IR; that of a prebuilt op may change.
WF_API wf_status wf_use_kernel_folder(const char *folder);

#endif
