// The file of one compiled kernel: a head, the calling rules, the messages and the code.
#include "runtime/cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

// Covers this layout, the fingerprint, and the slots and the mail of ir/launch.h.
enum { FORMAT_VERSION = 1 };

__attribute__((nonstring)) static const char magic[12] = "weft kernel\n";

typedef struct head {
    char magic[sizeof magic];
    uint32_t version;
    uint64_t messages_size, code_size;
    fingerprint checksum; // of the key and all that follows
} head;

_Static_assert(sizeof(head) == 48 && sizeof(calling_rules) == 3120,
               "a new layout needs a new version, and shipped entries still need a reader");

static fingerprint checksum_of(fingerprint key, const compiled_code *c) {
    fingerprint sum = mix(key, &c->rules, sizeof c->rules);
    return mix(mix(sum, c->messages.data, c->messages.size), c->code.data, c->code.size);
}

bool entry_path(char path[PATH_MAX], const char *folder, fingerprint key) {
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, folder, key.high64,
                    key.low64) < PATH_MAX;
}

entry_result read_entry(int file, fingerprint key, compiled_code *out) {
    head h;
    struct stat facts;
    if (file < 0)
        return ENTRY_ABSENT;
    if (fstat(file, &facts) || read(file, &h, sizeof h) != sizeof h ||
        memcmp(h.magic, magic, sizeof magic) != 0)
        return ENTRY_DAMAGED;
    if (h.version > FORMAT_VERSION)
        return ENTRY_TOO_NEW;
    size_t rest = (size_t)facts.st_size - sizeof h;
    if (h.messages_size > rest || h.code_size > rest ||
        sizeof out->rules + h.messages_size + h.code_size != rest)
        return ENTRY_DAMAGED;
    compiled_code c = {.messages = {calloc(h.messages_size + 1, 1), h.messages_size},
                       .code = {calloc(h.code_size + 1, 1), h.code_size}};
    struct iovec parts[] = {
        {&c.rules, sizeof c.rules}, {c.messages.data, c.messages.size}, {c.code.data, c.code.size}};
    if (c.messages.data && c.code.data && readv(file, parts, 3) == (ssize_t)rest &&
        XXH128_isEqual(h.checksum, checksum_of(key, &c))) {
        *out = c;
        return ENTRY_READ;
    }
    free_code(&c);
    return ENTRY_DAMAGED;
}

bool write_entry(const char *path, unsigned mode, fingerprint key, const compiled_code *c) {
    char partial[PATH_MAX + 8];
    snprintf(partial, sizeof partial, "%s.XXXXXX", path);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return false;
    head h = {.version = FORMAT_VERSION,
              .messages_size = c->messages.size,
              .code_size = c->code.size,
              .checksum = checksum_of(key, c)};
    memcpy(h.magic, magic, sizeof magic);
    struct iovec parts[] = {{&h, sizeof h},
                            {(void *)&c->rules, sizeof c->rules},
                            {c->messages.data, c->messages.size},
                            {c->code.data, c->code.size}};
    errno = ENOSPC; // what a short write means
    bool whole = writev(file, parts, 4) ==
                     (ssize_t)(sizeof h + sizeof c->rules + h.messages_size + h.code_size) &&
                 !fchmod(file, mode);
    if (!close(file) && whole && !rename(partial, path))
        return true;
    unlink(partial);
    return false;
}

bool make_folder(const char *path, unsigned mode) {
    if (!mkdir(path, mode) || errno == EEXIST)
        return true;
    const char *slash = strrchr(path, '/');
    char *parent = errno == ENOENT && slash ? strndup(path, (size_t)(slash - path)) : NULL;
    bool made = parent && make_folder(parent, mode) && (!mkdir(path, mode) || errno == EEXIST);
    free(parent);
    return made;
}
