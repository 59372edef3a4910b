// Modules and launches, checked against what each code object says of itself.
#include "internal.h"

#include <elf.h>
#include <msgpack.h>

enum { METADATA_NOTE = 32, MACHINE_MASK = 0xff, HSA_ABI = 64, ABI_OF_VERSION_5 = 3 };
enum { MOST_ARGUMENTS = 512 };

typedef struct kernel {
    char name[256];
    size_t kernarg_bytes, static_lds, threads;
    unsigned argument_count;
    struct {
        size_t offset, size;
        bool is_buffer;
    } arguments[MOST_ARGUMENTS];
} kernel;

static bool is_text(msgpack_object value, const char *text) {
    return value.type == MSGPACK_OBJECT_STR && value.via.str.size == strlen(text) &&
           memcmp(value.via.str.ptr, text, strlen(text)) == 0;
}

// All zeros if the map lacks it.
static msgpack_object field(msgpack_object map, const char *key) {
    for (uint32_t i = 0; i < map.via.map.size; i++)
        if (is_text(map.via.map.ptr[i].key, key))
            return map.via.map.ptr[i].val;
    return (msgpack_object){.via.array = {0}};
}

static bool unpack_metadata(const char *image, msgpack_unpacked *metadata) {
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Phdr *segments = (const void *)(image + header->e_phoff);
    for (const Elf64_Phdr *s = segments; s < segments + header->e_phnum; s++) {
        const Elf64_Nhdr *note = (const void *)(image + s->p_offset);
        if (s->p_type == PT_NOTE && note->n_type == METADATA_NOTE)
            return msgpack_unpack_next(metadata, (const char *)(note + 1) + sizeof "AMDGPU\0",
                                       note->n_descsz, &(size_t){0}) == MSGPACK_UNPACK_SUCCESS;
    }
    return false;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    ENTER();
    const Elf64_Ehdr *header = image;
    REQUIRE(captures_allow_it() && memcmp(image, ELFMAG, SELFMAG) == 0);
    REQUIRE(header->e_type == ET_DYN && header->e_machine == EM_AMDGPU);
    REQUIRE(header->e_ident[EI_OSABI] == HSA_ABI);
    REQUIRE(header->e_ident[EI_ABIVERSION] <= ABI_OF_VERSION_5);
    REQUIRE((header->e_flags & MACHINE_MASK) == card_of(current_device)->machine);
    object *made = new_object(MODULE);
    made->bytes = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    const Elf64_Shdr *sections = (const void *)((const char *)image + header->e_shoff);
    for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++)
        if (s->sh_type != SHT_NOBITS && s->sh_offset + s->sh_size > made->bytes)
            made->bytes = s->sh_offset + s->sh_size;
    if (!(made->data = malloc(made->bytes)))
        abort();
    memcpy(made->data, image, made->bytes);
    *module = made->handle;
    return hipSuccess;
}

// HIP unloads code without waiting for it.
hipError_t hipModuleUnload(hipModule_t module) {
    ENTER_RELEASE();
    object *found = find(MODULE, module);
    REQUIRE(found && (mock.failed || !is_running(found)));
    for (object *o = objects, *next; o; o = next) {
        next = o->next;
        if (o->module == found)
            destroy(o);
    }
    destroy(found);
    return hipSuccess;
}

static hipError_t read_kernel(msgpack_object entry, int device, kernel *k) {
    msgpack_object_array arguments = field(entry, ".args").via.array;
    k->kernarg_bytes = field(entry, ".kernarg_segment_size").via.u64;
    k->static_lds = field(entry, ".group_segment_fixed_size").via.u64;
    k->threads = field(entry, ".max_flat_workgroup_size").via.u64;
    k->argument_count = arguments.size;
    REQUIRE(field(entry, ".wavefront_size").via.u64 == (uint64_t)card_of(device)->wave_size);
    REQUIRE(k->kernarg_bytes <= sizeof(work){0}.kernarg && arguments.size <= MOST_ARGUMENTS);
    for (uint32_t i = 0; i < arguments.size; i++) {
        msgpack_object value_kind = field(arguments.ptr[i], ".value_kind");
        k->arguments[i].offset = field(arguments.ptr[i], ".offset").via.u64;
        k->arguments[i].size = field(arguments.ptr[i], ".size").via.u64;
        k->arguments[i].is_buffer = is_text(value_kind, "global_buffer");
        // The mock fills no hidden arguments, and each of Weft's is one word at most.
        REQUIRE(k->arguments[i].is_buffer || is_text(value_kind, "by_value"));
        REQUIRE(k->arguments[i].size <= sizeof(uint64_t));
    }
    return hipSuccess;
}

static hipError_t find_kernel(msgpack_object metadata, int device, kernel *k) {
    msgpack_object_array entries = field(metadata, "amdhsa.kernels").via.array;
    for (uint32_t i = 0; i < entries.size; i++)
        if (is_text(field(entries.ptr[i], ".name"), k->name))
            return read_kernel(entries.ptr[i], device, k);
    return complain("a kernel of that name");
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
    ENTER();
    object *found = find(MODULE, module);
    msgpack_unpacked metadata = {0};
    REQUIRE(found && unpack_metadata(found->data, &metadata));
    object *made = new_object(FUNCTION);
    kernel *k = made->data = calloc(1, sizeof *k);
    if (!k)
        abort();
    made->module = found;
    snprintf(k->name, sizeof k->name, "%s", kname);
    hipError_t error = find_kernel(metadata.data, found->device, k);
    msgpack_unpacked_destroy(&metadata);
    *function = made->handle;
    return error;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
    ENTER();
    const object *function = find(FUNCTION, f), *on = find_stream(stream);
    REQUIRE(function && on && kernelParams && !extra);
    REQUIRE(function->device == current_device && on->device == current_device);
    const kernel *k = function->data;
    work launch = {.kind = LAUNCH,
                   .to = f,
                   .bytes = sharedMemBytes,
                   .grid = {gridDimX, gridDimY, gridDimZ},
                   .block = {blockDimX, blockDimY, blockDimZ}};
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(launch.grid[axis] && launch.grid[axis] <= (axis ? UINT16_MAX : INT32_MAX));
        REQUIRE((uint64_t)launch.grid[axis] * launch.block[axis] <= UINT32_MAX);
    }
    // Weft compiles each kernel for exactly one size of block.
    REQUIRE((size_t)blockDimX * blockDimY * blockDimZ == k->threads && k->threads <= 1024);
    REQUIRE(k->static_lds + sharedMemBytes <= (size_t)card_of(current_device)->lds_bytes);
    for (unsigned i = 0; i < k->argument_count; i++)
        memcpy(launch.kernarg + k->arguments[i].offset, kernelParams[i], k->arguments[i].size);
    return submit(stream, &launch);
}

// An empty buffer may be NULL, or lie just past an allocation.
static bool is_in_reach(const char *buffer, int device) {
    const object *memory = buffer ? memory_at(buffer) : NULL;
    memory = buffer && !memory ? memory_at(buffer - 1) : memory;
    return !buffer ||
           (memory && (memory->kind == PINNED ? memory->coherent : memory->device == device));
}

hipError_t run_kernel(const work *launch, object *stream) {
    const object *function = find(FUNCTION, launch->to);
    REQUIRE(function);
    const kernel *k = function->data;
    for (unsigned i = 0; i < k->argument_count; i++) {
        const char *buffer = NULL;
        if (k->arguments[i].is_buffer)
            memcpy((void *)&buffer, launch->kernarg + k->arguments[i].offset, sizeof buffer);
        REQUIRE(is_in_reach(buffer, stream->device));
    }
    object *module = function->module;
    module->stream = stream;
    module->queued = stream->queued;
    mock.launches++;
    return mock.runner &&
                   mock.runner(module->data, module->bytes, k->name, launch->grid, launch->block,
                               (unsigned)launch->bytes, launch->kernarg, k->kernarg_bytes)
               ? fail(hipErrorLaunchFailure)
               : hipSuccess;
}
