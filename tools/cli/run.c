#include "cli/commands.h"
#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A kernel's parameter, and what the command line says of it.
typedef struct binding {
    wf_parameter parameter;
    const char *value, *output;
    wf_tensor tensor;
} binding;

typedef struct bindings {
    binding at[WF_MAX_PARAMETERS];
    int count;
} bindings;

static bool is_buffer(const binding *b) {
    return b->parameter.kind == WF_BUFFER_PARAMETER;
}

static void bind_word(bindings *all, char *word, bool is_output) {
    const char *text = split_assignment(word);
    if (!text)
        refuse("expected %s, not '%s'", is_output ? "-o NAME=OUT.npy" : "NAME=VALUE", word);
    for (binding *b = all->at; b < all->at + all->count; b++) {
        if (strcmp(b->parameter.name, word) != 0)
            continue;
        const char **slot = is_output ? &b->output : &b->value;
        if (*slot)
            refuse("'%s' is given twice", word);
        if (is_output && !is_buffer(b))
            refuse("'%s' is no buffer, so it cannot be an output", word);
        *slot = text;
        return;
    }
    refuse("the kernel has no parameter '%s'", word);
}

static void bind_all(const request *r, const wf_kernel *kernel, bindings *all) {
    all->count = wf_parameter_count(kernel);
    for (int at = 0; at < all->count; at++)
        all->at[at] = (binding){.parameter = wf_parameter_at(kernel, at)};
    for (int at = 1; at < r->word_count; at++)
        bind_word(all, r->words[at], false);
    for (int at = 0; at < r->output_count; at++)
        bind_word(all, r->outputs[at], true);
    for (const binding *b = all->at; b < all->at + all->count; b++)
        if (!b->value && !(b->output && b->parameter.access & WF_WRITE))
            refuse("the kernel needs %s=%s", b->parameter.name,
                   is_buffer(b) ? "FILE.npy" : "VALUE");
}

// The launch checks that the parameter's type can hold the number.
static wf_argument parse_number(const binding *b) {
    const char *text = b->value;
    if (is_listed(text, "true false"))
        return wf_int_argument(text[0] == 't');
    bool is_float = b->parameter.kind == WF_SCALAR_PARAMETER && wf_type_is_float(b->parameter.type);
    int base = strcasestr(text, "0x") ? 16 : 10;
    char *end;
    wf_argument argument;
    errno = 0;
    if (is_float) {
        double number = strtod(text, &end);
        errno = isinf(number) ? errno : 0; // a subnormal is fine
        argument = wf_float_argument(number);
    } else {
        argument = strchr(text, '-') ? wf_int_argument(strtoll(text, &end, base))
                                     : wf_uint_argument(strtoull(text, &end, base));
    }
    if (errno || end == text || *end)
        refuse("%s=%s: expected %s of at most 64 bits", b->parameter.name, text,
               is_float ? "a number" : "an integer");
    return argument;
}

static void load_buffer(wf_stream *stream, binding *b) {
    b->tensor = load_tensor(stream, b->value);
    if (b->tensor.type != wf_type_scalar(b->parameter.type))
        fail("%s: the array is %s, but the buffer '%s' holds %s", b->value,
             wf_type_name(b->tensor.type), b->parameter.name, wf_type_name(b->parameter.type));
}

// The work items as a shape, slowest axis first: --size, or one for each element of the first
// buffer that has a file.
static wf_tensor work_shape(const request *r, const bindings *all, wf_size *size) {
    if (r->size) {
        int64_t sizes[3] = {1, 1, 1};
        wf_tensor work = {.rank = parse_integers(r->size, 'x', sizes, 3)};
        if (work.rank < 0 || sizes[0] < 0 || sizes[1] < 0 || sizes[2] < 0)
            refuse("--size %s: expected up to three counts, as in 1000 or 640x480", r->size);
        for (int axis = 0; axis < work.rank; axis++)
            work.shape[axis] = sizes[work.rank - 1 - axis];
        *size = (wf_size){sizes[0], sizes[1], sizes[2]};
        return work;
    }
    for (const binding *b = all->at; b < all->at + all->count; b++) {
        if (!is_buffer(b) || !b->value)
            continue;
        int lanes = wf_type_lanes(b->parameter.type);
        *size = (wf_size){wf_tensor_count(&b->tensor) / lanes, 1, 1};
        return lanes == 1 ? b->tensor : (wf_tensor){.rank = 1, .shape = {size->x}};
    }
    refuse("no array gives the launch its size, so it needs --size");
}

// An output with no input file starts as zeros, one element for each work item.
static void make_buffer(wf_stream *stream, binding *b, wf_tensor work) {
    int lanes = wf_type_lanes(b->parameter.type);
    if (lanes > 1 && work.rank == WF_MAX_RANK)
        work.shape[work.rank - 1] *= lanes;
    else if (lanes > 1)
        work.shape[work.rank++] = lanes;
    work.type = wf_type_scalar(b->parameter.type);
    b->tensor = device_like(stream, &work);
    require(wf_memset(stream, b->tensor.data, 0, tensor_bytes(&work)));
}

static wf_argument argument_of(const binding *b) {
    if (!is_buffer(b))
        return parse_number(b);
    return b->parameter.rank ? wf_tensor_argument(&b->tensor)
                             : wf_memory(b->tensor.data, tensor_bytes(&b->tensor));
}

int run_command(const request *r) {
    wf_kernel *kernel = load_kernel(r->words[0]);
    bindings all;
    bind_all(r, kernel, &all);
    binding *end = all.at + all.count;

    wf_stream *stream = open_stream(r);
    for (binding *b = all.at; b < end; b++)
        if (is_buffer(b) && b->value)
            load_buffer(stream, b);
    wf_size size;
    wf_tensor work = work_shape(r, &all, &size);
    wf_argument arguments[WF_MAX_PARAMETERS];
    for (binding *b = all.at; b < end; b++) {
        if (!b->value)
            make_buffer(stream, b, work);
        arguments[b - all.at] = argument_of(b);
    }
    require(wf_launch_with(stream, kernel, size, arguments, all.count));
    require(wf_wait(stream));

    for (binding *b = all.at; b < end; b++) {
        if (b->output)
            save_tensor(stream, &b->tensor, b->output);
        wf_tensor_free(stream, &b->tensor);
    }
    wf_kernel_free(kernel);
    wf_stream_free(stream);
    return EXIT_SUCCESS;
}
