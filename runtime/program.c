// The programs that a kernel has been compiled to. Finding one takes no lock.
#include "runtime/device.h"

pass_options options_for(const target *t, wf_variant variant) {
    return (pass_options){.variant = variant, .warp_size = t->warp_size, .features = t->features};
}

wf_status compile_program(program *p, const ir_kernel *source) {
    pass_options options = options_for(&p->device->target, p->variant);
    ir_kernel *lowered = run_pipeline(source, &options);
    if (!lowered)
        return wf_last_status();
    wf_status status = generate_code(&lowered, 1, &p->device->target, WF_EMIT_BINARY, &p->compiled);
    ir_kernel_free(lowered);
    return status;
}

static void release(compiled_kernel *compiled) {
    for (program *p = compiled->programs, *next; p; p = next) {
        next = p->next;
        p->device->driver->unload(p);
        if (p->compiled.messages.size)
            flush_mail(p->device);
        free_code(&p->compiled);
        free(p);
    }
    free(compiled);
}

static void study_parameter(compiled_kernel *c, const ir_kernel *k, int position) {
    ir_value parameter = k->parameters[position];
    size_t *smallest = &c->smallest_element[position], *alignment = &c->alignment[position];
    *smallest = wf_type_size(ir_type(k, parameter));
    *alignment = wf_type_size(wf_type_scalar(ir_type(k, parameter)));
    for (ir_value v = parameter; v < k->count && ir_has(k, parameter, IR_MEMORY); v++) {
        ir_value memory = ir_is(k, v, IR_REINTERPRET) ? v : ir_operand(k, v, 0);
        if (ir_root(k, memory) != parameter)
            continue;
        wf_type element = ir_type(k, memory);
        // An atomic on a vector may be done lane by lane.
        size_t size = wf_type_size(ir_has(k, v, IR_ATOMIC) ? wf_type_scalar(element) : element);
        *smallest = size < *smallest ? size : *smallest;
        if (ir_has(k, v, IR_ATOMIC) && size > *alignment)
            *alignment = size;
    }
}

static compiled_kernel *new_study(const ir_kernel *k) {
    compiled_kernel *c = calloc(1, sizeof *c);
    if (!c) {
        wf_error(WF_OUT_OF_MEMORY, "out of host memory");
        return NULL;
    }
    c->whole_blocks =
        ir_find(k, 1, k->count, IR_KNOWS_BLOCKS) && k->settings.items == 1 && !k->settings.serial;
    for (ir_value v = 1; v < k->count; v++) {
        const ir_instruction *in = ir_at(k, v);
        if (in->op == IR_CONSTANT && wf_type_scalar(in->type) == WF_INDEX)
            c->always_wide |= needs_wide_index((int64_t)in->number);
        // An index is counted at its usual width, and a serial kernel's arrays stand for threads
        // too.
        if (in->op == IR_SHARED && !k->settings.serial)
            c->shared_bytes += ir_shared_size(
                wf_type_scalar(in->type) == WF_INDEX ? ir_with_scalar(in->type, WF_I32) : in->type,
                in->number);
    }
    for (int position = 0; position < k->parameter_count; position++)
        study_parameter(c, k, position);
    return c;
}

compiled_kernel *study_kernel(wf_kernel *kernel) {
    if (finish_kernel(kernel))
        return NULL;
    if (!kernel->compiled) {
        pthread_mutex_lock(&kernel->mutex);
        if (!kernel->compiled) {
            kernel->release = release;
            kernel->compiled = new_study(kernel->ir);
        }
        pthread_mutex_unlock(&kernel->mutex);
    }
    return kernel->compiled;
}

static const program *look_up(const compiled_kernel *c, const wf_device *device,
                              wf_variant variant) {
    const program *p = c->programs;
    while (p && (p->device != device || p->variant.misaligned != variant.misaligned ||
                 p->variant.wide != variant.wide || p->variant.aliased != variant.aliased))
        p = p->next;
    return p;
}

static const program *add_program(wf_kernel *kernel, wf_device *device, wf_variant variant) {
    compiled_kernel *c = kernel->compiled;
    program *p = malloc(sizeof *p);
    if (!p) {
        wf_error(WF_OUT_OF_MEMORY, "out of host memory");
        return NULL;
    }
    *p = (program){
        .next = c->programs, .device = device, .variant = variant, .name = kernel->ir->name};
    if (device->driver->load(p, kernel->ir)) {
        free_code(&p->compiled);
        free(p);
        return NULL;
    }
    c->programs = p;
    return p;
}

const program *find_program(wf_kernel *kernel, wf_device *device, wf_variant variant) {
    const program *p = look_up(kernel->compiled, device, variant);
    if (p)
        return p;
    pthread_mutex_lock(&kernel->mutex);
    p = look_up(kernel->compiled, device, variant);
    p = p ? p : add_program(kernel, device, variant);
    pthread_mutex_unlock(&kernel->mutex);
    return p;
}
