// The two devices that run on the host: compiled code on all cores, and the interpreter. Both do
// their work before a call returns.
#include "runtime/device.h"

#include <omp.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 1 << 21, TASKS_PER_CORE = 16 };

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
    return stream->mail ? WF_OK : wf_error(WF_OUT_OF_MEMORY, "out of host memory");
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

static wf_status load_compiled(program *p, const ir_kernel *source) {
    wf_status status = compile_program(p, source);
    return status ? status : load_host_code(&p->compiled, &p->module, &p->entry);
}

static void unload_compiled(program *p) {
    unload_host_code(p->module);
}

// Workers take blocks in order, so a block may wait for an earlier one, as on a GPU.
static wf_status launch_compiled(wf_stream *stream, const program *p, const ir_launch *launch) {
    uint64_t slots[MAX_SLOTS];
    for (uint32_t i = 0; i < p->compiled.rules.slot_count; i++)
        slots[i] = ir_slot_value(launch, p->compiled.rules.slots[i]);
    int64_t wide = launch->blocks[0], high = launch->blocks[1],
            blocks = wide * high * launch->blocks[2];
    int workers = blocks < omp_get_max_threads() ? (int)blocks : omp_get_max_threads();
    int64_t task = (blocks - 1) / ((int64_t)workers * TASKS_PER_CORE) + 1;
    size_t shared_bytes = (launch->shared_bytes / ALLOCATION_ALIGNMENT + 1) * ALLOCATION_ALIGNMENT;
    wf_scratch shared;
    wf_status status = wf_scratch_begin(stream, (size_t)workers * shared_bytes, &shared);
    if (status)
        return status;
#pragma omp parallel for num_threads(workers) schedule(monotonic : dynamic, task) if (workers > 1)
    for (int64_t block = 0; block < blocks; block++)
        p->entry(slots, block % wide, block / wide % high, block / wide / high,
                 (char *)shared.memory + (size_t)omp_get_thread_num() * shared_bytes);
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
    return ran ? WF_OK : wf_error(WF_OUT_OF_MEMORY, "out of host memory");
}

#define HOST_MEMORY                                                             \
    .open_stream = open_stream, .close_stream = close_stream, .wait = wait_for, \
    .allocate = allocate, .free = free_memory, .copy = copy, .set = set

const driver cpu_driver = {HOST_MEMORY, .load = load_compiled, .unload = unload_compiled,
                           .launch = launch_compiled};
const driver interpreter_driver = {HOST_MEMORY, .load = load_interpreted,
                                   .unload = unload_interpreted, .launch = launch_interpreted};
