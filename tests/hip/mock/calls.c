// The lock, the errors and the handles behind every call.
#include "internal.h"

#include <pthread.h>

mock_state mock;
object *objects;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *current_call;
static _Thread_local hipError_t last_error; // it stays until it is read, as in ROCm 7

int begin_call(const char *name) {
    pthread_mutex_lock(&mutex);
    current_call = name;
    return 0;
}

void end_call(const int *held) {
    (void)held;
    pthread_mutex_unlock(&mutex);
}

bool is_to_fail(void) {
    if (++mock.calls != mock.failing_call)
        return false;
    mock.failed = current_call;
    return true;
}

hipError_t fail(hipError_t error) {
    return last_error = error;
}

hipError_t complain(const char *broken_rule) {
    fprintf(stderr, "mock HIP: %s needs %s\n", current_call, broken_rule);
    mock.complaints++;
    return fail(hipErrorInvalidValue);
}

hipError_t hipGetLastError(void) {
    hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

const char *hipGetErrorString(hipError_t error) {
    return error == hipErrorUnknown    ? "an injected failure"
           : error == hipErrorNoDevice ? "no ROCm-capable device is detected"
                                       : "the mock refused";
}

object *new_object(kind kind) {
    object *made = malloc(sizeof *made);
    if (!made)
        abort();
    *made = (object){.next = objects, .handle = made, .kind = kind, .device = current_device};
    mock.live_objects++;
    return objects = made;
}

object *find(kind kind, const void *handle) {
    object *o = objects;
    while (o && (o->kind != kind || o->handle != handle))
        o = o->next;
    return o;
}

object *memory_at(const void *address) {
    object *o = objects;
    while (o && (o->kind > PINNED || (uintptr_t)address - (uintptr_t)o->handle >= o->bytes))
        o = o->next;
    return o;
}

void destroy(object *gone) {
    for (object **link = &objects; *link;) {
        if ((*link)->stream == gone)
            (*link)->stream = NULL;
        if (*link == gone)
            *link = gone->next;
        else
            link = &(*link)->next;
    }
    for (work *w = gone->work, *next; w; w = next) {
        next = w->next;
        if (w->kind == RELEASE && find(MEMORY, w->to))
            destroy(find(MEMORY, w->to));
        free(w);
    }
    mock.live_objects--;
    free(gone->data);
    free(gone);
}
