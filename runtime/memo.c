// Kernels kept by the key that they were built from. Looking one up takes no lock.
#include "runtime/device.h"

#include <stdalign.h>
#include <xxhash.h>

enum { BUCKETS = 4096 };

typedef struct memo {
    struct memo *next;
    wf_kernel_builder build;
    wf_kernel *kernel;
    size_t key_size;
    alignas(max_align_t) char key[];
} memo;

static _Atomic(memo *) buckets[BUCKETS];

static wf_kernel *find(const memo *m, wf_kernel_builder build, const void *key, size_t key_size) {
    while (m && (m->build != build || m->key_size != key_size ||
                 (key_size && memcmp(m->key, key, key_size) != 0)))
        m = m->next;
    return m ? m->kernel : NULL;
}

wf_kernel *wf_kernel_cached(wf_kernel_builder build, const void *key, size_t key_size) {
    _Atomic(memo *) *bucket =
        &buckets[XXH3_64bits_withSeed(key, key_size, (uintptr_t)build) % BUCKETS];
    memo *head = *bucket;
    wf_kernel *found = find(head, build, key, key_size);
    if (found)
        return found;
    memo *m = malloc(sizeof *m + key_size);
    if (!m) {
        out_of_host_memory();
        return NULL;
    }
    *m = (memo){.next = head, .build = build, .key_size = key_size};
    if (key_size)
        memcpy(m->key, key, key_size);
    m->kernel = build(m->key);
    // Another thread may have built the same one meanwhile; then its kernel serves both.
    while (m->kernel && !found) {
        if (atomic_compare_exchange_strong(bucket, &m->next, m))
            return m->kernel;
        found = find(m->next, build, key, key_size);
    }
    wf_kernel_free(m->kernel);
    free(m);
    return found;
}
