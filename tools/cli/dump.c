// The commands that need only a target, not a device: dump and compile.
#include "bench/cases.h"
#include "cli/commands.h"
#include "io/files.h"
#include "io/words.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_INSTANCES = 64 };

typedef struct module {
    wf_instance instances[MAX_INSTANCES];
    int count;
} module;

wf_kernel *load_kernel(const char *path) {
    size_t size;
    char *text = read_file(path, MAX_TEXT_BYTES, &size);
    wf_kernel *kernel = required(wf_kernel_parse(text, size, path));
    free(text);
    return kernel;
}

static wf_emit parse_emit(const char *name) {
    static const char *const names[] = {[WF_EMIT_IR] = "ir",
                                        [WF_EMIT_LLVM] = "llvm",
                                        [WF_EMIT_ASSEMBLY] = "asm",
                                        [WF_EMIT_BINARY] = "binary"};
    for (int emit = 0; emit < COUNT_OF(names); emit++)
        if (strcmp(name, names[emit]) == 0)
            return (wf_emit)emit;
    refuse("--emit %s: expected ir, llvm, asm or binary", name);
}

static wf_status collect(const wf_instance *instance, void *context) {
    module *m = context;
    for (int at = 0; at < m->count; at++)
        if (m->instances[at].kernel == instance->kernel &&
            wf_variants_equal(m->instances[at].variant, instance->variant))
            return WF_OK;
    if (m->count == MAX_INSTANCES)
        return wf_error(WF_UNSUPPORTED, "the op has more than %d kernels", MAX_INSTANCES);
    m->instances[m->count++] = *instance;
    return WF_OK;
}

static call parse_op(char *text) {
    case_row row = {0};
    for (int column = CASE_OP; column < CASE_COLUMNS; column++)
        row.cells[column] = strtok_r(NULL, column == CASE_PARAMS ? "\r\n" : " \t\r\n", &text);
    if (!row.cells[CASE_SHAPE])
        refuse("--op takes an op, a dtype, a shape and any keys, as in 'sum f32 64x64 axes=1'");
    return case_call(&row);
}

int compile_command(const request *r) {
    if (!r->target || !r->output_count || (!r->op && !r->word_count))
        refuse("weft compile takes files or --op, and also --target and -o");
    call described = r->op ? parse_op(r->op) : (call){0};
    char *rest = r->target;
    for (char *name; (name = strsep(&rest, ","));) {
        wf_device *target = required(wf_device_get(name));
        for (int file = 0; file < r->word_count; file++) {
            wf_kernel *kernel = load_kernel(r->words[file]);
            require(wf_export(target, kernel, r->outputs[0]));
            wf_kernel_free(kernel);
        }
        if (r->op)
            rehearse_call(described, wf_stream_exporting(target, r->outputs[0]));
    }
    return EXIT_SUCCESS;
}

int dump_command(const request *r) {
    if (r->word_count == (r->op != NULL))
        refuse("weft dump takes either a file or --op");
    wf_dump_options options = {.emit = parse_emit(r->emit ? r->emit : "ir"),
                               .after = r->after,
                               .target = r->target ? r->target : "cpu"};
    if (r->after && options.emit != WF_EMIT_IR)
        refuse("--after shows Weft's IR, so it does not go with --emit %s", r->emit);

    wf_kernel *kernel = r->op ? NULL : load_kernel(r->words[0]);
    module m = {.instances = {{.kernel = kernel}}, .count = kernel != NULL};
    if (r->op)
        rehearse_call(parse_op(r->op),
                      wf_stream_rehearsal(wf_device_get(options.target), collect, &m));
    size_t size;
    char *dump = required(wf_dump(m.instances, m.count, &options, &size));
    write_file(r->outputs[0], &(file_part){dump, size}, 1);
    free(dump);
    wf_kernel_free(kernel);
    return EXIT_SUCCESS;
}
