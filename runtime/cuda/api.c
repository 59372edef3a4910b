// Loading the CUDA driver, and calling it in a context while leaving the caller's as it was.
#include "runtime/cuda/api.h"

#include <dlfcn.h>

cuda_calls cuda;

static char absence[256]; // why there is no driver, if there is none

static const char *error_text(int result) {
    const char *text = NULL;
    cuda.error_text(result, &text);
    return text ? text : "an unknown error";
}

wf_status cuda_check(int result, const char *doing) {
    if (!result)
        return WF_OK;
    return wf_error(result == CUDA_OUT_OF_MEMORY ? WF_OUT_OF_MEMORY : WF_DEVICE_ERROR,
                    "CUDA failed to %s: %s", doing, error_text(result));
}

static bool find_call(void *library, const char *symbol, void *field) {
    void *address = dlsym(library, symbol);
    memcpy(field, (void *)&address, sizeof address);
    return address;
}

static void start_once(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define F(field, symbol, ...) &&find_call(library, #symbol, (void *)&cuda.field)
    bool complete = library CUDA_CALLS(F);
#undef F
    int result = complete ? cuda.init(0) : 0;
    if (!complete || result)
        snprintf(absence, sizeof absence, "%s", complete ? error_text(result) : dlerror());
}

wf_status cuda_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return *absence ? wf_error(WF_UNSUPPORTED, "there is no CUDA device: %s", absence) : WF_OK;
}

cuda_visit cuda_enter(void *context, bool aside) {
    void *current = NULL;
    cuda.context_current(&current);
    cuda_visit visit = {.pushed = current != context && !cuda.context_push(context),
                        .capture_mode = CUDA_RELAXED_CAPTURE};
    visit.relaxed = aside && !cuda.capture_mode(&visit.capture_mode);
    return visit;
}

int cuda_leave(cuda_visit visit, int result) {
    if (visit.relaxed)
        cuda.capture_mode(&visit.capture_mode);
    if (visit.pushed)
        cuda.context_pop(&(void *){NULL});
    return result;
}
