// What the runtime keeps with a kernel: facts for its launches, and its programs. Finding one of
// those takes no lock.
#include "runtime/device.h"

typedef struct held_program {
    struct held_program *next;
    program *program;
} held_program;

static void release(compiled_kernel *compiled) {
    for (held_program *held = compiled->programs, *next; held; held = next) {
        next = held->next;
        release_program(held->program);
        free(held);
    }
    free(compiled);
}

static parameter_facts study_parameter(const ir_kernel *k, ir_value parameter) {
    const ir_instruction *in = ir_at(k, parameter);
    parameter_facts facts = {.name = in->text,
                             .type = in->op == IR_DYNAMIC_SHARED ? WF_U32 : in->type,
                             .is_buffer = in->op == IR_BUFFER,
                             .is_written = in->flags & IR_WRITE,
                             .takes_size = in->op == IR_SCALAR && in->type == WF_INDEX,
                             .rank = (uint8_t)in->number};
    facts.size = facts.smallest_element = (uint8_t)wf_type_size(in->type);
    facts.scalar_size = facts.alignment = (uint8_t)wf_type_size(wf_type_scalar(in->type));
    for (ir_value v = parameter; v < k->count && facts.is_buffer; v++) {
        ir_value memory = ir_is(k, v, IR_REINTERPRET) ? v : ir_operand(k, v, 0);
        if (ir_root(k, memory) != parameter)
            continue;
        wf_type element = ir_type(k, memory);
        // An atomic on a vector may be done lane by lane.
        bool atomic = ir_has(k, v, IR_ATOMIC);
        uint8_t size = (uint8_t)wf_type_size(atomic ? wf_type_scalar(element) : element);
        facts.smallest_element = size < facts.smallest_element ? size : facts.smallest_element;
        if (atomic && size > facts.alignment)
            facts.alignment = size;
    }
    return facts;
}

static compiled_kernel *new_study(ir_kernel *k) {
    compiled_kernel *c = calloc(1, sizeof *c);
    if (!c || !ir_fingerprint(k, &c->fingerprint)) {
        free(c);
        out_of_host_memory();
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
    c->proof = plan_proof(k, k, NULL);
    for (int position = 0; position < k->parameter_count; position++)
        c->parameters[position] = study_parameter(k, k->parameters[position]);
    while (c->first_dynamic < k->parameter_count &&
           !ir_is(k, k->parameters[c->first_dynamic], IR_DYNAMIC_SHARED))
        c->first_dynamic++;
    return c;
}

compiled_kernel *study_kernel(wf_kernel *kernel) {
    if (kernel && kernel->compiled && !kernel->ir->error)
        return kernel->compiled;
    if (finish_kernel(kernel) || !kernel)
        return NULL;
    pthread_mutex_lock(&kernel->mutex);
    if (!kernel->compiled) {
        kernel->release = release;
        kernel->compiled = new_study(kernel->ir);
    }
    pthread_mutex_unlock(&kernel->mutex);
    return kernel->compiled;
}

const program *ready_program(const wf_kernel *kernel, const wf_device *device, wf_variant variant) {
    for (const held_program *held = kernel->compiled->programs; held; held = held->next) {
        const program *p = held->program;
        if (p->device == device && wf_variants_equal(p->variant, variant))
            return p;
    }
    return NULL;
}

static const program *add_program(wf_kernel *kernel, wf_device *device, wf_variant variant) {
    held_program *held = malloc(sizeof *held);
    if (!held)
        out_of_host_memory();
    program *p = held ? acquire_program(kernel, device, variant) : NULL;
    if (!p) {
        free(held);
        return NULL;
    }
    *held = (held_program){kernel->compiled->programs, p};
    kernel->compiled->programs = held;
    return p;
}

const program *find_program(wf_kernel *kernel, wf_device *device, wf_variant variant) {
    pthread_mutex_lock(&kernel->mutex);
    const program *p = ready_program(kernel, device, variant);
    p = p ? p : add_program(kernel, device, variant);
    pthread_mutex_unlock(&kernel->mutex);
    return p;
}

static wf_status prepare_instance(const wf_instance *instance, void *context) {
    wf_device *device = context;
    if (!device->driver)
        return wf_error(WF_UNSUPPORTED, "%s is a target, and there is no device to run it",
                        device->name);
    return find_programs_together(instance->kernel, device, instance->variant) ? WF_OK
                                                                               : wf_last_status();
}

wf_status wf_prepare(wf_device *device, wf_kernel *kernel) {
    if (!device)
        return wf_error(WF_INVALID, "the device is NULL");
    if (!study_kernel(kernel))
        return wf_last_status();
    wf_instance usual = usual_instance(kernel);
    return prepare_instance(&usual, device);
}

wf_stream *wf_stream_preparing(wf_device *device) {
    return wf_stream_rehearsal(device, prepare_instance, device);
}
