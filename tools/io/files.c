#include "io/files.h"

#include "io/fail.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static _Noreturn void fail_to(const char *verb, const char *path) {
    fail("%s: cannot %s: %s", path, verb, strerror(errno));
}

char *read_file(const char *path, size_t limit, size_t *size) {
    FILE *file = fopen(path, "rb");
    struct stat status;
    if (!file || fstat(fileno(file), &status))
        fail_to("read", path);
    char *data = NULL;
    *size = 0;
    // A pipe has no size to go by, so the room doubles until a read falls short.
    for (size_t known = (size_t)status.st_size; known <= limit; known = *size) {
        size_t room = known + *size + BUFSIZ;
        char *grown = realloc(data, room);
        if (!grown)
            fail_to("read", path);
        data = grown;
        *size += fread(data + *size, 1, room - *size, file);
        if (ferror(file))
            fail_to("read", path);
        if (*size < room && *size <= limit) {
            data[*size] = '\0';
            fclose(file);
            return data;
        }
    }
    fail("%s: the file is over the limit of %zu MiB", path, limit >> 20);
}

static bool write_parts(FILE *file, const file_part *parts, int count) {
    for (int part = 0; part < count; part++)
        if (fwrite(parts[part].data, 1, parts[part].size, file) != parts[part].size)
            return false;
    return fflush(file) == 0;
}

// Swaps the last name of `path` for `name`, which may itself be a path.
static bool step_to(char path[PATH_MAX], const char *name) {
    const char *slash = strrchr(path, '/');
    size_t kept = slash && name[0] != '/' ? (size_t)(slash + 1 - path) : 0;
    errno = ENAMETOOLONG;
    return (size_t)snprintf(path + kept, PATH_MAX - kept, "%s", name) < PATH_MAX - kept;
}

// Unlike realpath, this also follows a link to a file that does not exist yet.
static bool follow_links(const char *path, char target[PATH_MAX]) {
    char link[PATH_MAX];
    bool fits = step_to(target, path);
    for (ssize_t size; fits && (size = readlink(target, link, sizeof link - 1)) > 0;) {
        link[size] = '\0';
        fits = step_to(target, link);
    }
    return fits;
}

static bool replace(const char *path, mode_t mode, const file_part *parts, int count) {
    char target[PATH_MAX] = "", draft[PATH_MAX];
    if (!follow_links(path, target) || !step_to(memcpy(draft, target, PATH_MAX), ".weft-XXXXXX"))
        return false;
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return false;
    fchmod(descriptor, mode); // some file systems have no modes, which is no reason to fail
    FILE *file = fdopen(descriptor, "wb");
    bool written = file && write_parts(file, parts, count);
    if (file && fclose(file) == 0 && written && rename(draft, target) == 0)
        return true;
    int reason = errno;
    unlink(draft);
    errno = reason;
    return false;
}

static mode_t new_file_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool is_standard_output(const struct stat *file) {
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->st_dev &&
           output.st_ino == file->st_ino;
}

static bool try_write(const char *path, const file_part *parts, int count) {
    struct stat old;
    if (path && stat(path, &old))
        return errno == ENOENT && replace(path, new_file_mode(), parts, count);
    if (!path || is_standard_output(&old))
        return write_parts(stdout, parts, count);
    if (S_ISREG(old.st_mode))
        return access(path, W_OK) == 0 && replace(path, old.st_mode & 0777, parts, count);
    FILE *file = fopen(path, "wb");
    bool written = file && write_parts(file, parts, count);
    return file && fclose(file) == 0 && written;
}

void write_file(const char *path, const file_part *parts, int count) {
    if (!try_write(path, parts, count))
        fail_to("write", path ? path : "standard output");
}
