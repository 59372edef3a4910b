// Devices and their memory.
#include "internal.h"

#include <dlfcn.h>

static const size_t memory_bytes = (size_t)16 << 30;

// Weft does not know the last.
static const card cards[] = {
    {"gfx90a", 64, 65536, 104, 0x3f},  {"gfx942", 64, 65536, 304, 0x4c},
    {"gfx950", 64, 163840, 256, 0x4f}, {"gfx1100", 32, 65536, 48, 0x41},
    {"gfx1201", 32, 65536, 32, 0x4e},  {"gfx1036", 32, 65536, 1, 0x45},
};

_Thread_local int current_device;

const card *card_of(int device) {
    const char *list = getenv("WEFT_MOCK_HIP_ARCH");
    list = list ? list : "gfx942";
    for (; device > 0 && strchr(list, ','); device--)
        list = strchr(list, ',') + 1;
    for (size_t i = 0; i < sizeof cards / sizeof *cards && !device; i++)
        if (strncmp(list, cards[i].name, strlen(cards[i].name)) == 0)
            return &cards[i];
    return NULL;
}

hipError_t hipInit(unsigned flags) {
    ENTER();
    REQUIRE(!flags);
    const char *path = getenv("WEFT_MOCK_HIP_RUNNER");
    if (path && !mock.runner) {
        void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
        *(void **)&mock.runner = library ? dlsym(library, "weft_mock_run") : NULL;
        if (!mock.runner)
            return complain(dlerror());
    }
    return card_of(0) ? hipSuccess : fail(hipErrorNoDevice);
}

hipError_t hipGetDeviceCount(int *count) {
    ENTER();
    for (*count = 0; card_of(*count);)
        ++*count;
    return hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) {
    ENTER();
    REQUIRE(card_of(ordinal));
    *device = ordinal;
    return hipSuccess;
}

hipError_t hipGetDevice(int *deviceId) {
    ENTER();
    *deviceId = current_device;
    return hipSuccess;
}

hipError_t hipSetDevice(int deviceId) {
    ENTER();
    REQUIRE(card_of(deviceId));
    current_device = deviceId;
    return hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device) {
    ENTER();
    REQUIRE(card_of(device));
    snprintf(name, (size_t)len, "Mock %s", card_of(device)->name);
    return hipSuccess;
}

hipError_t fill_properties(void *properties, size_t bytes, size_t architecture_at, int device) {
    ENTER();
    REQUIRE(card_of(device));
    memset(properties, '?', bytes);
    snprintf((char *)properties + architecture_at, 256, "%s%s", card_of(device)->name,
             card_of(device)->wave_size == 64 ? ":sramecc+:xnack-" : "");
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
    ENTER();
    const card *c = card_of(deviceId);
    const char *cores = getenv("WEFT_MOCK_HIP_CORES");
    REQUIRE(c);
    switch (attr) {
    case hipDeviceAttributeMultiprocessorCount:
        *pi = cores ? (int)strtol(cores, NULL, 10) : c->cores;
        break;
    case hipDeviceAttributeL2CacheSize: *pi = mock_release > 5 ? 3 << 20 : 0; break;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: *pi = 2048; break;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: *pi = c->lds_bytes; break;
    case hipDeviceAttributeWarpSize: *pi = c->wave_size; break;
    case hipDeviceAttributeMemoryPoolsSupported: *pi = mock_release > 5; break;
    default: return complain("an attribute that the mock knows");
    }
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    ENTER();
    REQUIRE(card_of(device));
    *bytes = memory_bytes;
    return hipSuccess;
}

static size_t bytes_left(void) {
    size_t left = memory_bytes;
    for (const object *o = objects; o; o = o->next)
        left -= o->kind == MEMORY && o->device == current_device ? o->bytes : 0;
    return left;
}

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
    ENTER();
    *free = bytes_left();
    *total = memory_bytes;
    return hipSuccess;
}

// New memory holds no zeros to rely on.
static hipError_t allocate(kind kind, void **memory, size_t bytes) {
    REQUIRE(bytes);
    if (bytes > bytes_left() || posix_memalign(memory, 256, bytes))
        return fail(hipErrorOutOfMemory);
    object *made = new_object(kind);
    made->handle = made->data = memset(*memory, 0xCD, bytes < 1 << 16 ? bytes : 1 << 16);
    made->bytes = bytes;
    return hipSuccess;
}

static hipError_t free_now(kind kind, void *memory) {
    object *found = find(kind, memory);
    REQUIRE(found && captures_allow_it());
    wait_for_device(found->device);
    destroy(found);
    return hipSuccess;
}

hipError_t hipMalloc(void **ptr, size_t size) {
    ENTER();
    REQUIRE(captures_allow_it());
    return allocate(MEMORY, ptr, size);
}

hipError_t hipFree(void *ptr) {
    ENTER_RELEASE();
    return free_now(MEMORY, ptr);
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags) {
    ENTER();
    REQUIRE(captures_allow_it());
    REQUIRE((flags & ~(unsigned)hipHostMallocCoherent) ==
            (hipHostMallocPortable | hipHostMallocMapped));
    hipError_t error = allocate(PINNED, ptr, size);
    if (!error)
        find(PINNED, *ptr)->coherent = flags & hipHostMallocCoherent;
    return error;
}

hipError_t hipHostFree(void *ptr) {
    ENTER_RELEASE();
    return free_now(PINNED, ptr);
}

hipError_t hipMemPoolCreate(hipMemPool_t *mem_pool, const hipMemPoolProps *pool_props) {
    ENTER();
    hipMemPoolProps plain;
    memset(&plain, 0, sizeof plain);
    plain.allocType = hipMemAllocationTypePinned;
    plain.location = (hipMemLocation){hipMemLocationTypeDevice, pool_props->location.id};
    REQUIRE(mock_release > 5 && card_of(plain.location.id));
    REQUIRE(memcmp((const char *)pool_props, (char *)&plain, sizeof plain) == 0);
    object *pool = new_object(POOL);
    pool->device = plain.location.id;
    *mem_pool = pool->handle;
    return hipSuccess;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t mem_pool, hipMemPoolAttr attr, void *value) {
    ENTER();
    REQUIRE(find(POOL, mem_pool) && attr == hipMemPoolAttrReleaseThreshold);
    REQUIRE(*(uint64_t *)value <= memory_bytes);
    return hipSuccess;
}

hipError_t hipMallocFromPoolAsync(void **dev_ptr, size_t size, hipMemPool_t mem_pool,
                                  hipStream_t stream) {
    ENTER();
    const object *pool = find(POOL, mem_pool), *on = find_stream(stream);
    REQUIRE(pool && on && pool->device == on->device && on->device == current_device);
    if (size <= bytes_left())
        return allocate(MEMORY, dev_ptr, size);
    *dev_ptr = NULL; // with no error, as in ROCm 5.7
    return hipSuccess;
}

hipError_t hipFreeAsync(void *dev_ptr, hipStream_t stream) {
    ENTER_RELEASE();
    REQUIRE(mock_release > 5 && find(MEMORY, dev_ptr));
    return submit(stream, &(work){.kind = RELEASE, .to = dev_ptr});
}
