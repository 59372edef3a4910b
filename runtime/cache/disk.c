// The cache on disk. Processes share it with no locks, because entries are checked when they are
// read and moved into place when they are whole.
#include "runtime/cache/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/cache.h>

enum { DEFAULT_BYTES = 256 << 20, TRIMS_PER_FILL = 16 };

typedef struct settings {
    bool folder_given, no_memory;
    size_t bytes;
    char folder[PATH_MAX];
} settings;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static settings configured;

wf_status wf_cache_configure(const wf_cache_options *options) {
    wf_cache_options given = options ? *options : (wf_cache_options){0};
    settings s = {given.folder, given.no_memory, given.disk_bytes, ""};
    if (given.folder && snprintf(s.folder, sizeof s.folder, "%s", given.folder) >= PATH_MAX)
        return wf_error(WF_INVALID, "the cache folder's path is too long");
    pthread_mutex_lock(&mutex);
    configured = s;
    pthread_mutex_unlock(&mutex);
    return WF_OK;
}

static settings current_settings(void) {
    pthread_mutex_lock(&mutex);
    settings s = configured;
    pthread_mutex_unlock(&mutex);
    s.bytes = s.bytes ? s.bytes : DEFAULT_BYTES;
    if (s.folder_given)
        return s;
    const char *own = secure_getenv("WEFT_CACHE_DIR"), *xdg = secure_getenv("XDG_CACHE_HOME"),
               *home = secure_getenv("HOME");
    if (own)
        snprintf(s.folder, sizeof s.folder, "%s", own);
    else if (xdg && *xdg == '/') // the XDG rules ignore a relative path
        snprintf(s.folder, sizeof s.folder, "%s/weft", xdg);
    else if (home && *home)
        snprintf(s.folder, sizeof s.folder, "%s/.cache/weft", home);
    return s;
}

bool cache_keeps_memory(void) {
    return !current_settings().no_memory;
}

// An entry is code that this process will run, so nobody else may have been able to write it.
static bool is_private(const struct stat *facts) {
    return S_ISREG(facts->st_mode) && facts->st_uid == geteuid() &&
           !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

bool cache_fetch(fingerprint key, compiled_code *out) {
    settings s = current_settings();
    char path[PATH_MAX];
    int file = *s.folder && entry_path(path, s.folder, key)
                   ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                   : -1;
    if (file < 0)
        return false;
    struct stat facts;
    bool found =
        !fstat(file, &facts) && is_private(&facts) && read_entry(file, key, out) == ENTRY_READ;
    if (found)
        futimens(file, NULL); // trimming goes by this
    close(file);
    return found;
}

typedef struct cached_file {
    const char *name;
    double used;
    size_t bytes;
} cached_file;

// Takes in the partial files of killed processes too.
static int is_entry(const struct dirent *file) {
    return strspn(file->d_name, "0123456789abcdef") == 2 * sizeof(fingerprint) &&
           !fnmatch("*" ENTRY_SUFFIX "*", file->d_name, 0);
}

static int newest_first(const void *a, const void *b) {
    double first = ((const cached_file *)a)->used, second = ((const cached_file *)b)->used;
    return (first < second) - (first > second);
}

static void trim_files(int folder, struct dirent **names, size_t count, size_t limit) {
    cached_file *files = calloc(count + 1, sizeof *files);
    size_t kept = 0, total = 0;
    for (size_t i = 0; i < count && files; i++) {
        struct stat facts;
        // A kernel folder's entries are not 0600, so they are safe even if it is made the cache.
        if (!fstatat(folder, names[i]->d_name, &facts, AT_SYMLINK_NOFOLLOW) &&
            !(facts.st_mode & S_IROTH))
            files[kept++] =
                (cached_file){names[i]->d_name,
                              (double)facts.st_mtim.tv_sec + 1e-9 * (double)facts.st_mtim.tv_nsec,
                              (size_t)facts.st_size};
    }
    if (files)
        qsort(files, kept, sizeof *files, newest_first);
    for (size_t i = 0; i < kept; i++)
        if ((total += files[i].bytes) > limit)
            unlinkat(folder, files[i].name, 0);
    free(files);
}

static void trim(const char *path, size_t limit) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent **names;
    int count = folder < 0 ? -1 : scandirat(folder, ".", &names, is_entry, NULL);
    if (count >= 0) {
        trim_files(folder, names, (size_t)count, limit);
        while (count)
            free(names[--count]);
        free((void *)names);
    }
    if (folder >= 0)
        close(folder);
}

void cache_store(fingerprint key, const compiled_code *code) {
    settings s = current_settings();
    char path[PATH_MAX];
    if (!*s.folder || !entry_path(path, s.folder, key) || !make_folder(s.folder, 0700) ||
        !write_entry(path, 0600, key, code))
        return;
    // Listing the folder is slow, so the key draws lots for it: about once for each sixteenth of
    // the limit that is written, whichever processes write it.
    if (key.low64 % (s.bytes / TRIMS_PER_FILL + 1) < sizeof code->rules + code->code.size)
        trim(s.folder, s.bytes - s.bytes / 4);
}
