// A kernel's life, settings and parameters.
#include "frontend/builder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static wf_kernel *adopt(ir_kernel *ir) {
    wf_kernel *k = ir ? calloc(1, sizeof *k) : NULL;
    stray_start(k);
    if (!k) {
        ir_kernel_free(ir);
        wf_error(WF_OUT_OF_MEMORY, "out of host memory");
        return NULL;
    }
    k->ir = ir;
    pthread_mutex_init(&k->mutex, NULL);
    return k;
}

wf_kernel *wf_kernel_new(const char *name) {
    return adopt(ir_kernel_new(name ? name : ""));
}

wf_kernel *wf_kernel_parse(const char *text, size_t size, const char *path) {
    ir_kernel *ir = ir_parse(text ? text : "", text ? size : 0, path ? path : "text");
    if (!ir || !ir_status(ir))
        return adopt(ir);
    ir_kernel_free(ir);
    return NULL;
}

void wf_kernel_free(wf_kernel *k) {
    if (!k)
        return;
    if (k->compiled)
        k->release(k->compiled);
    ir_kernel_free(k->ir);
    pthread_mutex_destroy(&k->mutex);
    free(k);
}

bool can_build(wf_kernel *k) {
    if (k && k->finished)
        ir_fail(k->ir, "the kernel was changed after its first launch, dump or wf_kernel_error");
    else if (k)
        stray_claim(k);
    return k && !k->ir->error;
}

wf_status finish_kernel(wf_kernel *k) {
    if (!k)
        return wf_error(WF_INVALID, "the kernel is NULL");
    if (!k->finished) {
        pthread_mutex_lock(&k->mutex);
        if (!k->finished) {
            if (can_build(k) && k->marks.flags) {
                k->ir->place = k->marks.place;
                ir_fail(k->ir, "no loop follows wf_unroll or wf_vectorize");
            }
            ir_verify_settings(k->ir);
            ir_finish(k->ir);
        }
        k->finished = true;
        pthread_mutex_unlock(&k->mutex);
    }
    return ir_status(k->ir);
}

const char *wf_kernel_error(wf_kernel *k) {
    return !finish_kernel(k) ? NULL : k ? k->ir->error : wf_last_error();
}

const char *wf_kernel_name(const wf_kernel *k) {
    return k ? k->ir->name : "";
}

void(wf_kernel_reject)(wf_kernel *k, const char *format, ...) {
    char text[IR_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!k)
        stray_reject(text);
    else if (k->finished || can_build(k))
        ir_fail(k->ir, "%s", text);
}

wf_kernel *wf_kernel_at(wf_kernel *k, const char *file, int line) {
    if (!k && file)
        stray_at(file, line);
    if (!k || !file)
        return k;
    const char *kept = k->ir->place.file;
    if (!kept || strcmp(kept, file) != 0)
        kept = ir_keep_text(k->ir, file, strlen(file));
    k->ir->place = (ir_place){kept, line, 0};
    return k;
}

void(wf_kernel_set_block)(wf_kernel *k, int x, int y, int z) {
    if (!can_build(k))
        return;
    if (k->knows_block_size)
        wf_kernel_reject(k,
                         "the block's size must be set before wf_tile_fetch, which depends on it");
    memcpy(k->ir->settings.block, (int[]){x, y, z}, sizeof k->ir->settings.block);
    ir_verify_settings(k->ir);
}

void(wf_kernel_set_checked)(wf_kernel *k, bool checked) {
    if (can_build(k))
        k->ir->settings.unchecked = !checked;
}

void(wf_kernel_set_vector_width)(wf_kernel *k, int lanes) {
    if (!can_build(k))
        return;
    k->ir->settings.vector_width = lanes;
    ir_verify_settings(k->ir);
}

void(wf_kernel_set_blocks_per_core)(wf_kernel *k, int blocks) {
    if (!can_build(k))
        return;
    k->ir->settings.blocks_per_core = blocks;
    ir_verify_settings(k->ir);
}

void(wf_kernel_set_line_info)(wf_kernel *k, bool wanted) {
    if (can_build(k))
        k->ir->settings.line_info = wanted;
}

void(wf_kernel_set_early_start)(wf_kernel *k, bool wanted) {
    if (can_build(k))
        k->ir->settings.early_start = wanted;
}

wf_value(wf_scalar)(wf_kernel *k, const char *name, wf_type type) {
    return build(k, (ir_instruction){.op = IR_SCALAR, .type = type, .text = name}, NULL, 0);
}

wf_value(wf_strided_buffer)(wf_kernel *k, const char *name, wf_type element, int rank,
                            wf_access access) {
    ir_instruction buffer = {
        .op = IR_BUFFER,
        .type = element,
        .text = name,
        .number = (uint64_t)rank,
        .flags = (access & WF_READ ? IR_READ : 0U) | (access & WF_WRITE ? IR_WRITE : 0U),
    };
    return build(k, buffer, NULL, 0);
}

wf_value(wf_buffer)(wf_kernel *k, const char *name, wf_type element, wf_access access) {
    return wf_strided_buffer(k, name, element, 0, access);
}

wf_value(wf_dynamic_shared)(wf_kernel *k, const char *name, wf_type element) {
    return build(k, (ir_instruction){.op = IR_DYNAMIC_SHARED, .type = element, .text = name}, NULL,
                 0);
}

int wf_parameter_count(const wf_kernel *k) {
    return k ? k->ir->parameter_count : 0;
}

wf_parameter wf_parameter_at(const wf_kernel *k, int position) {
    if (position < 0 || position >= wf_parameter_count(k))
        return (wf_parameter){0};
    const ir_instruction *in = ir_at(k->ir, k->ir->parameters[position]);
    return (wf_parameter){
        .name = in->text,
        .kind = in->op == IR_SCALAR   ? WF_SCALAR_PARAMETER
                : in->op == IR_BUFFER ? WF_BUFFER_PARAMETER
                                      : WF_SHARED_PARAMETER,
        .type = in->type,
        .access = (in->flags & IR_READ ? WF_READ : 0) | (in->flags & IR_WRITE ? WF_WRITE : 0),
        .rank = (int)in->number,
    };
}
