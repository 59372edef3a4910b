// The two devices that run on the host: compiled code on all cores, and the interpreter. Both do
// their work before a call returns.
#include "runtime/device.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 1 << 21, TASKS_PER_CORE = 16 };

#define ALONE_SECONDS 30e-6

// A forked child has none of the parent's workers, so they are sent home first.
static void before_fork(void) {
    omp_pause_resource_all(omp_pause_soft);
}

static void prepare_for_forks(void) {
    pthread_atfork(before_fork, NULL, NULL);
}

static wf_status open_stream(wf_stream *stream) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    stream->mail = calloc(IR_MAIL_WORDS, sizeof *stream->mail);
    return stream->mail ? WF_OK : out_of_host_memory();
}

static void close_stream(wf_stream *stream) {
    free(stream->mail);
}

static wf_status wait_for(wf_stream *stream) {
    (void)stream;
    return WF_OK;
}

static wf_status allocate(wf_stream *stream, size_t bytes, void **memory) {
    bool huge = bytes > 4 * (size_t)HUGE_PAGE;
    if (bytes > stream->device->info.memory_bytes ||
        posix_memalign(memory, huge ? HUGE_PAGE : ALLOCATION_ALIGNMENT, bytes))
        return wf_error(WF_OUT_OF_MEMORY, "%s has no room for %zu bytes", stream->device->name,
                        bytes);
    if (huge)
        madvise(*memory, bytes, MADV_HUGEPAGE);
    return WF_OK;
}

static void free_memory(wf_stream *stream, void *memory) {
    (void)stream;
    free(memory);
}

static wf_status copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    (void)stream;
    memmove(to, from, bytes);
    return WF_OK;
}

static wf_status set(wf_stream *stream, void *memory, int byte, size_t bytes) {
    (void)stream;
    memset(memory, byte, bytes);
    return WF_OK;
}

// Code from a kernel folder is a shared object, which needs no LLVM. The loader knows it by its
// path, so the file stays open to keep that path its own.
static wf_status load_shared_object(program *p) {
    const bytes *code = &p->compiled.code;
    char path[32];
    p->file = memfd_create(p->compiled.rules.symbol, MFD_CLOEXEC);
    if (p->file < 0 || write(p->file, code->data, code->size) != (ssize_t)code->size) {
        wf_error(WF_DEVICE_ERROR, "cannot load kernel '%s': %s", p->name, strerror(errno));
        close(p->file);
        return WF_DEVICE_ERROR;
    }
    // It was linked without the libraries that it calls.
    dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
    dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_GLOBAL);
    snprintf(path, sizeof path, "/proc/self/fd/%d", p->file);
    p->module = dlopen(path, RTLD_NOW);
    p->function = p->module ? dlsym(p->module, p->compiled.rules.symbol) : NULL;
    if (p->function)
        return WF_OK;
    close(p->file);
    return wf_error(WF_DEVICE_ERROR, "cannot load kernel '%s': %s", p->name, dlerror());
}

static bool is_shared_object(const program *p) {
    const void *code = p->compiled.code.data;
    const Elf64_Ehdr *header = code;
    return header->e_type == ET_DYN;
}

static wf_status load_compiled(program *p, const ir_kernel *source) {
    (void)source;
    return is_shared_object(p) ? load_shared_object(p)
                               : load_host_code(&p->compiled, &p->module, &p->entry);
}

static void unload_compiled(program *p) {
    if (is_shared_object(p)) {
        dlclose(p->module);
        close(p->file);
    } else {
        unload_host_code(p->module);
    }
}

typedef struct job {
    const program *program;
    const int64_t *blocks;
    uint64_t slots[MAX_SLOTS];
    char *shared; // for each worker in turn
    size_t shared_bytes;
} job;

static void run_block(const job *j, int64_t block, int worker) {
    int64_t wide = j->blocks[0], high = j->blocks[1];
    j->program->entry(j->slots, block % wide, block / wide % high, block / wide / high,
                      j->shared + (size_t)worker * j->shared_bytes);
}

static int64_t task_size(int64_t blocks, int workers) {
    return (blocks - 1) / ((int64_t)workers * TASKS_PER_CORE) + 1;
}

// Workers take blocks in order, so a block may wait for an earlier one, as on a GPU.
static void run_on_workers(const job *j, int64_t first, int64_t end, int workers) {
#pragma omp parallel for num_threads(workers) \
    schedule(monotonic : dynamic, task_size(end - first, workers))
    for (int64_t block = first; block < end; block++)
        run_block(j, block, omp_get_thread_num());
}

// Waking the workers can cost more than a small launch, and on a busy machine much more. So a
// program whose blocks were quick last time starts alone, and calls for help if it runs long.
static void run_blocks(const job *j, int workers) {
    int64_t blocks = j->blocks[0] * j->blocks[1] * j->blocks[2], done = 0;
    _Atomic(float) *pace = (_Atomic(float) *)&j->program->seconds_per_block;
    double start = omp_get_wtime();
    bool alone = workers == 1 || (double)blocks * *pace < ALONE_SECONDS;
    for (; done < blocks && alone; done++) {
        run_block(j, done, 0);
        alone = workers == 1 || done & (done + 1) || omp_get_wtime() - start < ALONE_SECONDS;
    }
    if (done < blocks)
        run_on_workers(j, done, blocks, workers);
    *pace = (float)((omp_get_wtime() - start) / (double)blocks);
}

static wf_status launch_compiled(wf_stream *stream, const program *p, const ir_launch *launch) {
    job j;
    j.program = p;
    j.blocks = launch->blocks;
    for (uint32_t i = 0; i < p->compiled.rules.slot_count; i++)
        j.slots[i] = ir_slot_value(launch, p->compiled.rules.slots[i]);
    j.shared_bytes = (launch->shared_bytes / ALLOCATION_ALIGNMENT + 1) * ALLOCATION_ALIGNMENT;
    int workers = omp_get_max_threads();
    wf_scratch shared;
    if (wf_scratch_begin(stream, (size_t)workers * j.shared_bytes, &shared))
        return wf_last_status();
    j.shared = shared.memory;
    run_blocks(&j, workers);
    wf_scratch_end(stream, &shared);
    return WF_OK;
}

// The interpreter is the reference for the passes, so it takes only the first of them.
static wf_status load_interpreted(program *p, const ir_kernel *source) {
    pass_options options = options_for(&p->device->target, p->variant);
    ir_kernel *k = p->module = run_pass(pipeline, source, &options);
    if (!k)
        return wf_last_status();
    p->compiled.rules = rules_for(k);
    return WF_OK;
}

static void unload_interpreted(program *p) {
    ir_kernel_free(p->module);
}

static wf_status launch_interpreted(wf_stream *stream, const program *p, const ir_launch *launch) {
    bytes failure = {0};
    FILE *out = open_memstream(&failure.data, &failure.size);
    bool ran = out && ir_interpret(p->module, launch, p->device->target.warp_size, stdout, out);
    if (out && !fclose(out) && failure.size)
        note_failure(stream, p, failure.data);
    free(failure.data);
    return ran ? WF_OK : out_of_host_memory();
}

#define HOST_MEMORY                                                             \
    .open_stream = open_stream, .close_stream = close_stream, .wait = wait_for, \
    .allocate = allocate, .free = free_memory, .copy = copy, .set = set

const driver cpu_driver = {HOST_MEMORY, .load = load_compiled, .unload = unload_compiled,
                           .launch = launch_compiled};
const driver interpreter_driver = {HOST_MEMORY, .load = load_interpreted,
                                   .unload = unload_interpreted, .launch = launch_interpreted};
