#include "ops/table.h"

#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"

#include <string.h>

static const op *const families[] = {indexed_ops, gather_ops,    scatter_ops, reduce_ops,
                                     scan_ops,    normalize_ops, layout_ops,  pack_ops,
                                     matrix_ops,  kernel_ops};

const op *find_op(const char *name) {
    for (int family = 0; family < COUNT_OF(families); family++)
        for (const op *o = families[family]; o->name; o++)
            if (strcmp(o->name, name) == 0)
                return o;
    return NULL;
}

const op *named_op(const char *name) {
    const op *o = find_op(name);
    if (!o)
        refuse("unknown op '%s'; 'weft --help' lists the ops", name);
    return o;
}

int input_count(const op *o) {
    int count = 0;
    while (count < MAX_INPUTS && o->inputs[count])
        count++;
    return count;
}

void list_ops(FILE *file) {
    for (int family = 0; family < COUNT_OF(families); family++)
        for (const op *o = families[family]; o->name; o++) {
            fprintf(file, "  %s", o->name);
            for (int input = 0; input < input_count(o); input++)
                fprintf(file, " %s.npy", o->inputs[input]);
            fprintf(file, *o->keys ? "  (keys: %s)\n" : "%s\n", o->keys);
        }
}

void describe_output(call *c) {
    if (c->op->describe_output)
        c->op->describe_output(c);
    else
        c->output = c->inputs[0];
}

void describe_case(call *c, const wf_tensor *sample) {
    for (int input = 0; input < input_count(c->op); input++)
        c->inputs[input] = *sample;
    if (c->op->describe_inputs)
        c->op->describe_inputs(c);
    // Sizes that overflow stop here, before anything counts elements.
    for (int input = 0; input < input_count(c->op); input++)
        tensor_bytes(&c->inputs[input]);
    describe_output(c);
    tensor_bytes(&c->output);
}

// Aligned and far apart. A rehearsal never looks behind them.
static char *pretend_address(int position) {
    return (char *)((uintptr_t)(position + 1) << 56); // NOLINT(performance-no-int-to-ptr)
}

void rehearse_call(call c, wf_stream *stream) {
    for (int input = 0; input < input_count(c.op); input++)
        c.inputs[input].data = pretend_address(input) + misalignment_bytes(&c, input);
    c.output.data = pretend_address(c.op->describe_output ? MAX_INPUTS : 0) +
                    misalignment_bytes(&c, MAX_INPUTS);
    require(c.op->run(required(stream), &c));
    wf_stream_free(stream);
}

void free_device_call(wf_stream *stream, call *c) {
    for (int input = 0; input < input_count(c->op); input++)
        wf_tensor_free(stream, &c->inputs[input]);
    if (c->op->describe_output)
        wf_tensor_free(stream, &c->output);
}
