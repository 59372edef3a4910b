// Capture and replay. A GPU's driver does it. On the host, a stand-in driver lists the calls.
#include "runtime/device.h"

typedef enum step_kind { COPY, SET, LAUNCH, FREE } step_kind;

typedef struct step {
    struct step *next;
    step_kind kind;
    void *memory;
    const void *source; // of a copy, or the program of a launch
    size_t bytes;
    int byte;
    ir_launch launch[];
} step;

struct wf_graph {
    wf_stream *stream;
    const driver *driver; // the stream's own
    void *handle;
    step *first, **end, *kept;
};

static atomic_int captures;

bool any_capture(void) {
    return captures > 0;
}

static wf_status add_step(wf_stream *stream, step like, const ir_launch *launch) {
    step *added = malloc(sizeof *added + (launch ? sizeof *launch : 0));
    if (!added)
        return out_of_host_memory();
    *added = like;
    if (launch)
        *added->launch = *launch;
    *stream->recording->end = added;
    stream->recording->end = &added->next;
    return WF_OK;
}

static wf_status allocate_now(wf_stream *stream, size_t bytes, void **memory) {
    return stream->recording->driver->allocate(stream, bytes, memory);
}

void keep_for_replays(wf_stream *stream, void *memory) {
    step *added = malloc(sizeof *added),
         **list = stream->recording ? &stream->recording->kept : &stream->kept;
    if (!added)
        return;
    *added = (step){.next = *list, .kind = FREE, .memory = memory};
    *list = added;
}

static void free_steps(wf_stream *stream, const driver *own, step *s) {
    for (step *next; s; s = next) {
        next = s->next;
        if (s->kind == FREE)
            LOCKED(stream, (own->free(stream, s->memory), WF_OK));
        free(s);
    }
}

void free_kept(wf_stream *stream) {
    step *kept = stream->kept;
    stream->kept = NULL;
    free_steps(stream, stream->driver, kept);
}

static wf_status list_copy(wf_stream *stream, void *to, const void *from, size_t bytes) {
    return add_step(stream, (step){.kind = COPY, .memory = to, .source = from, .bytes = bytes},
                    NULL);
}

static wf_status list_set(wf_stream *stream, void *memory, int byte, size_t bytes) {
    return add_step(stream, (step){.kind = SET, .memory = memory, .byte = byte, .bytes = bytes},
                    NULL);
}

static wf_status list_launch(wf_stream *stream, const program *p, const ir_launch *launch) {
    return add_step(stream, (step){.kind = LAUNCH, .source = p}, launch);
}

static const driver listing_driver = {.allocate = allocate_now,
                                      .free = keep_for_replays,
                                      .copy = list_copy,
                                      .set = list_set,
                                      .launch = list_launch};

static wf_status begin_capture(wf_stream *stream) {
    if (stream->recording || stream->observe)
        return wf_error(WF_INVALID, "the stream is %s",
                        stream->observe ? "a rehearsal" : "already being captured");
    wf_graph *graph = malloc(sizeof *graph);
    if (!graph)
        return out_of_host_memory();
    *graph = (wf_graph){.stream = stream, .driver = stream->driver, .end = &graph->first};
    if (!stream->driver->gpu) {
        stream->driver = &listing_driver;
    } else if (stream->driver->gpu->begin_capture(stream)) {
        free(graph);
        return wf_last_status();
    }
    stream->recording = graph;
    captures++;
    return WF_OK;
}

wf_status wf_capture_begin(wf_stream *stream) {
    return LOCKED(stream, begin_capture(stream));
}

static wf_status end_capture(wf_stream *stream, wf_graph **graph) {
    *graph = stream->recording;
    if (!*graph)
        return wf_error(WF_INVALID, "the stream is not being captured");
    stream->recording = NULL;
    stream->driver = (*graph)->driver;
    const gpu_driver *gpu = stream->driver->gpu;
    wf_status status = gpu ? gpu->end_capture(stream, &(*graph)->handle) : WF_OK;
    captures--;
    return status;
}

wf_graph *wf_capture_end(wf_stream *stream) {
    wf_graph *graph = NULL;
    if (!LOCKED(stream, end_capture(stream, &graph)))
        return graph;
    wf_graph_free(graph);
    return NULL;
}

static wf_status replay(const wf_graph *graph) {
    wf_stream *stream = graph->stream;
    const driver *own = stream->driver;
    if (stream->recording)
        return wf_error(WF_INVALID, "a graph cannot be launched while its stream is captured");
    wf_status status = own->gpu ? own->gpu->launch_graph(stream, graph->handle) : WF_OK;
    for (const step *s = graph->first; s && !status; s = s->next)
        status = s->kind == COPY  ? own->copy(stream, s->memory, s->source, s->bytes)
                 : s->kind == SET ? own->set(stream, s->memory, s->byte, s->bytes)
                                  : own->launch(stream, s->source, s->launch);
    return status;
}

wf_status wf_graph_launch(const wf_graph *graph) {
    return graph ? LOCKED(graph->stream, replay(graph)) : wf_error(WF_INVALID, "the graph is NULL");
}

void wf_graph_free(wf_graph *graph) {
    if (!graph)
        return;
    if (graph->handle)
        graph->driver->gpu->free_graph(graph->stream->device, graph->handle);
    free_steps(graph->stream, graph->driver, graph->first);
    free_steps(graph->stream, graph->driver, graph->kept);
    free(graph);
}
