// Each thread's latest error.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <weft/base.h>

static _Thread_local char message[4096];
static _Thread_local wf_status last_status;

const char *wf_last_error(void) {
    return message;
}

wf_status wf_last_status(void) {
    return last_status;
}

wf_status wf_error(wf_status status, const char *format, ...) {
    char text[sizeof message]; // apart, because an argument may be the last message
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
    return last_status = status;
}
