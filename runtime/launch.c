// A launch: checks the arguments, finds the variant that they need, and hands it to the driver.
#include "runtime/device.h"

// The first three are ir_literal_kind + 1, which leaves 0 for an argument that was never set.
enum { UNSET, INT_ARGUMENT, UINT_ARGUMENT, FLOAT_ARGUMENT, TENSOR_ARGUMENT, MEMORY_ARGUMENT };

wf_argument wf_int_argument(int64_t number) {
    return (wf_argument){.kind = INT_ARGUMENT, .bits = (uint64_t)number};
}

wf_argument wf_uint_argument(uint64_t number) {
    return (wf_argument){.kind = UINT_ARGUMENT, .bits = number};
}

wf_argument wf_float_argument(double number) {
    return (wf_argument){.kind = FLOAT_ARGUMENT, .bits = ir_from_double(WF_F64, number)};
}

wf_argument wf_tensor_argument(const wf_tensor *tensor) {
    return (wf_argument){.kind = TENSOR_ARGUMENT, .pointer = tensor};
}

wf_argument wf_memory(const void *memory, size_t bytes) {
    return (wf_argument){.kind = MEMORY_ARGUMENT, .pointer = memory, .bits = bytes};
}

typedef struct span {
    uint64_t start, end;
    bool written;
} span;

typedef struct binder {
    wf_stream *stream;
    const ir_kernel *k;
    const compiled_kernel *study;
    wf_variant variant;
    int buffer_count;
    span buffers[WF_MAX_PARAMETERS];
    ir_launch launch;
} binder;

static const ir_instruction *parameter_at(const binder *b, int position) {
    return ir_at(b->k, b->k->parameters[position]);
}

static wf_status bind_number(binder *b, int position, wf_argument given) {
    const parameter_facts *facts = &b->study->parameters[position];
    ir_literal literal = {(ir_literal_kind)(given.kind - 1), given.bits};
    uint64_t *bits = &b->launch.arguments[position].number;
    char text[IR_NUMBER_TEXT];
    if (given.kind < INT_ARGUMENT || given.kind > FLOAT_ARGUMENT)
        return wf_error(WF_INVALID, "%s must be a number", facts->name);
    if (!ir_fit_literal(facts->type, literal, bits))
        return wf_error(WF_INVALID, "%s is %s, which cannot be %s", facts->name,
                        parameter_at(b, position)->op == IR_SCALAR ? wf_type_name(facts->type)
                                                                   : "a length",
                        ir_literal_text(literal, text));
    b->variant.wide |= facts->takes_size && needs_wide_index((int64_t)*bits);
    return WF_OK;
}

static void bind_strides(binder *b, ir_argument *argument, const wf_tensor *tensor) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        argument->shape[axis] = tensor->shape[axis];
        // The stride of an axis with one element may be junk, and must not widen the index.
        argument->strides[axis] = tensor->shape[axis] > 1 ? wf_tensor_stride(tensor, axis) : 0;
        b->variant.wide |= needs_wide_index(argument->shape[axis]);
    }
    // With zero or overlapping strides the count passes the span, and a linear view walks them all.
    b->variant.wide |= needs_wide_index(wf_tensor_count(tensor));
}

// Turns a tensor into the memory that it spans.
static wf_status bind_tensor(binder *b, int position, wf_argument *given) {
    const parameter_facts *facts = &b->study->parameters[position];
    const wf_tensor *tensor = given->pointer;
    tensor_span reach;
    wf_status status = check_tensor(b->stream, tensor, facts->name, &reach);
    if (status)
        return status;
    if (tensor->type != wf_type_scalar(facts->type))
        return wf_error(WF_INVALID, "%s must hold %s, not %s", facts->name,
                        wf_type_name(wf_type_scalar(facts->type)), wf_type_name(tensor->type));
    if (facts->rank && facts->rank != tensor->rank)
        return wf_error(WF_INVALID, "%s must have rank %d, not %d", facts->name, facts->rank,
                        tensor->rank);
    if (facts->rank)
        bind_strides(b, &b->launch.arguments[position], tensor);
    else if (tensor->strided && !wf_tensor_is_contiguous(tensor))
        return wf_error(WF_INVALID, "%s must be contiguous", facts->name);
    b->launch.arguments[position].origin = -reach.lowest;
    *given = wf_memory(reach.lowest ? (const char *)tensor->data + reach.lowest * facts->scalar_size
                                    : tensor->data,
                       (size_t)(reach.highest - reach.lowest + 1) * facts->scalar_size);
    return WF_OK;
}

static wf_status bind_buffer(binder *b, int position, wf_argument given) {
    const parameter_facts *facts = &b->study->parameters[position];
    if (given.kind != TENSOR_ARGUMENT && (given.kind != MEMORY_ARGUMENT || facts->rank))
        return wf_error(WF_INVALID, "%s must be a tensor", facts->name);
    if (given.kind == TENSOR_ARGUMENT && bind_tensor(b, position, &given))
        return WF_INVALID;
    ir_argument *argument = &b->launch.arguments[position];
    argument->address = (uintptr_t)given.pointer;
    argument->number = given.bits / facts->size;
    span *own = &b->buffers[b->buffer_count++];
    *own = (span){argument->address, argument->address + given.bits, facts->is_written};
    if (given.bits && (!own->start || own->end < own->start))
        return wf_error(WF_INVALID, "%s is NULL, or its size overflows", facts->name);
    if (argument->address & (facts->alignment - 1U))
        return wf_error(WF_INVALID, "%s must be aligned to %d bytes", facts->name,
                        facts->alignment);
    b->variant.misaligned |= (uint64_t)(argument->address % 16 != 0) << position % 64;
    b->variant.wide |= given.bits > (uint64_t)IR_MAX_NARROW * facts->smallest_element;
    for (const span *other = b->buffers; other < own; other++)
        b->variant.aliased |=
            (own->written || other->written) && own->start < other->end && other->start < own->end;
    return WF_OK;
}

static wf_status bind_size(binder *b, wf_size size) {
    const int64_t given[] = {size.x, size.y, size.z};
    for (int axis = 0; axis < 3; axis++) {
        int64_t multiple = b->study->whole_blocks ? b->k->settings.block[axis] : 1;
        if (given[axis] < 0 || given[axis] > INT64_MAX / 4)
            return wf_error(WF_INVALID, "the size on axis %d is %lld", axis,
                            (long long)given[axis]);
        b->launch.size[axis] =
            multiple > 1 ? (given[axis] + multiple - 1) / multiple * multiple : given[axis];
        b->variant.wide |= needs_wide_index(given[axis]);
    }
    return WF_OK;
}

static wf_status bind(binder *b, wf_size size, const wf_argument *arguments, int count) {
    if (count != b->k->parameter_count)
        return wf_error(WF_INVALID, "it takes %d argument%s, not %d", b->k->parameter_count,
                        b->k->parameter_count == 1 ? "" : "s", count);
    wf_status status = bind_size(b, size);
    for (int position = 0; position < count && !status; position++) {
        const wf_argument *given = &arguments[position];
        const parameter_facts *facts = &b->study->parameters[position];
        // Most arguments are modest sizes, which need no other check.
        if (facts->takes_size && given->kind == INT_ARGUMENT && given->bits <= IR_MAX_NARROW)
            b->launch.arguments[position].number = given->bits;
        else
            status = facts->is_buffer ? bind_buffer(b, position, *given)
                                      : bind_number(b, position, *given);
    }
    if (!status && b->variant.wide && b->k->settings.index == WF_I32)
        return wf_error(WF_UNSUPPORTED,
                        "it has a 32-bit index, which this launch is too large for");
    return status;
}

// Fills in what only the compiled program can tell: its blocks, and where dynamic arrays start.
static wf_status lay_out(binder *b, const calling_rules *rules) {
    ir_launch *launch = &b->launch;
    for (int axis = 0; axis < 3; axis++) {
        int64_t each = (int64_t)rules->block[axis] * (axis ? 1 : rules->items),
                most = axis ? UINT16_MAX : INT32_MAX;
        launch->blocks[axis] =
            each > 1 ? (launch->size[axis] + each - 1) / each : launch->size[axis];
        if (launch->blocks[axis] > most)
            return wf_error(WF_UNSUPPORTED,
                            "the size needs %lld blocks on axis %d, and the limit is %lld",
                            (long long)launch->blocks[axis], axis, (long long)most);
    }
    launch->shared_bytes = rules->shared_bytes;
    for (int position = b->study->first_dynamic; position < b->k->parameter_count; position++) {
        const ir_instruction *in = parameter_at(b, position);
        if (in->op != IR_DYNAMIC_SHARED)
            continue;
        bool narrow = wf_type_scalar(in->type) == WF_INDEX && !b->variant.wide;
        launch->arguments[position].address = launch->shared_bytes;
        launch->shared_bytes += ir_shared_size(narrow ? ir_with_scalar(in->type, WF_I32) : in->type,
                                               launch->arguments[position].number);
    }
    // On the host, the program's static arrays include those that stand for threads.
    size_t asked = b->study->shared_bytes + launch->shared_bytes - rules->shared_bytes;
    if (asked > b->stream->device->info.shared_bytes)
        return wf_error(WF_UNSUPPORTED, "it needs %zu bytes of shared memory, but %s has %zu",
                        asked, b->stream->device->name, b->stream->device->info.shared_bytes);
    return WF_OK;
}

static wf_status name_kernel(const binder *b) {
    return wf_error(wf_last_status(), "kernel '%s': %s", b->k->name, wf_last_error());
}

wf_status wf_launch_with(wf_stream *stream, wf_kernel *kernel, wf_size size,
                         const wf_argument *arguments, int count) {
    if (!stream)
        return wf_error(WF_INVALID, "the stream is NULL");
    binder b; // too large to clear on every launch
    b.stream = stream;
    b.buffer_count = 0;
    memset(b.launch.size, 0, sizeof b.launch.size);
    b.study = study_kernel(kernel);
    if (!b.study)
        return wf_last_status();
    b.k = kernel->ir;
    b.variant = (wf_variant){.wide = b.study->always_wide};
    if (bind(&b, size, arguments, count))
        return name_kernel(&b);
    if (!size.x || !size.y || !size.z)
        return WF_OK;
    b.variant.in_range =
        proof_holds(&b.study->proof, &b.launch, b.variant.wide, stream->device->target.warp_size);
    if (stream->observe)
        return stream->observe(&(wf_instance){kernel, b.variant}, stream->observer_context);
    const program *p = ready_program(kernel, stream->device, b.variant);
    p = p ? p : find_programs_together(kernel, stream->device, b.variant);
    if (!p)
        return wf_last_status();
    if (lay_out(&b, &p->compiled.rules))
        return name_kernel(&b);
    b.launch.mailbox[IR_MAILBOX_CLAIMS] = (uintptr_t)stream->own->claims;
    b.launch.mailbox[IR_MAILBOX_MAIL] = (uintptr_t)stream->mail;
    b.launch.mailbox[IR_MAILBOX_SENDER] = (uintptr_t)p;
    pthread_mutex_lock(&stream->mutex);
    wf_status status = stream->driver->launch(stream, p, &b.launch);
    pthread_mutex_unlock(&stream->mutex);
    return status;
}
