#include "cli/commands.h"
#include "io/fail.h"
#include "io/tensors.h"
#include "io/words.h"
#include "ops/table.h"

#include <stdlib.h>
#include <string.h>

// A path such as rate=0.1/x.npy is no key.
static bool names_array(const char *word) {
    const char *dot = strrchr(word, '.');
    return dot && strcmp(dot, ".npy") == 0;
}

static void sort_words(const request *r, call *c, const char *paths[MAX_INPUTS]) {
    int count = 0, wanted = input_count(c->op);
    for (int at = 1; at < r->word_count; at++) {
        char *word = r->words[at], *value = names_array(word) ? NULL : split_assignment(word);
        if (value)
            add_key(c, word, value);
        else if (count < wanted)
            paths[count++] = word;
        else
            refuse("%s: '%s' is one input too many", c->op->name, word);
    }
    if (count < wanted)
        refuse("%s: the input '%s' is missing", c->op->name, c->op->inputs[count]);
}

int op_command(const request *r) {
    call c = {.op = named_op(r->words[0])};
    const char *paths[MAX_INPUTS] = {0};
    sort_words(r, &c, paths);
    if (!r->output_count)
        refuse("weft op needs -o OUT.npy");

    wf_stream *stream = open_stream(r);
    for (int input = 0; input < input_count(c.op); input++)
        c.inputs[input] = load_tensor(stream, paths[input]);
    describe_output(&c);
    if (c.op->describe_output)
        c.output = device_like(stream, &c.output);
    require(c.op->run(stream, &c));
    save_tensor(stream, &c.output, r->outputs[0]);
    free_device_call(stream, &c);
    wf_stream_free(stream);
    return EXIT_SUCCESS;
}
