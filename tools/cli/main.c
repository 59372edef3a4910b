// Reads the command line and hands it to a command.
#include "cli/commands.h"
#include "io/fail.h"
#include "io/words.h"
#include "ops/table.h"

#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct command {
    const char *name;
    int (*run)(const request *r);
    const char *options;
    int least_words, most_words, most_outputs;
    const char *usage, *purpose;
} command;

static const command commands[] = {
    {"devices", devices_command, "", 0, 0, 0, "", "Lists the devices, best first."},
    {"dump", dump_command, "op after emit target output", 0, 1, 1,
     " FILE.weft | --op 'sum f32 4096x4096 axes=1'\n"
     "          [--after PASS|all] [--emit ir|llvm|asm|binary] [--target TARGET] [-o FILE]",
     "Shows a kernel, or an op's kernels, after a pass or as machine code."},
    {"compile", compile_command, "op target output", 0, INT_MAX, 1,
     " FILE.weft... [--op 'sum f32 4096x4096 axes=1'] --target TARGET[,TARGET...] -o FOLDER",
     "Compiles kernels, and an op's kernels, into a kernel folder."},
    {"run", run_command, "size device output", 1, INT_MAX, WF_MAX_PARAMETERS,
     " FILE.weft NAME=VALUE... NAME=FILE.npy... [--size N] [--device DEVICE] [-o NAME=OUT.npy]",
     "Launches a kernel."},
    {"op", op_command, "device output", 1, INT_MAX, 1,
     " NAME IN.npy... [KEY=VALUE...] -o OUT.npy [--device DEVICE]", "Runs a prebuilt op."},
    {"layout", layout_command, "svg swizzle", 2, 4, 0,
     " OPERATION LAYOUT [ARGUMENT...] [--swizzle BITS,BASE,SHIFT] [--svg FILE]",
     "Evaluates the layout algebra, and prints or draws a layout as a grid."},
    {"bench", bench_command, "batch device output", 1, INT_MAX, 1,
     " CASES.tsv [GROUP|CASE...] [--batch MILLISECONDS] [--device DEVICE] [-o OUT.tsv]",
     "Checks and times the cases, in microseconds."},
};

// An option that is given once returns the offset of its field in the request, plus FIELD.
enum { WORD = 1, FIELD = 256 };
#define FIELD_OPTION(name) {#name, required_argument, NULL, FIELD + offsetof(request, name)}

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    FIELD_OPTION(after),
    FIELD_OPTION(batch),
    FIELD_OPTION(device),
    FIELD_OPTION(emit),
    FIELD_OPTION(op),
    FIELD_OPTION(size),
    FIELD_OPTION(svg),
    FIELD_OPTION(swizzle),
    FIELD_OPTION(target),
    {0},
};

static void list_names(const char *title, const char *(*name_at)(int position)) {
    printf("%s:", title);
    for (int position = 0; name_at(position); position++)
        printf(" %s", name_at(position));
    putchar('\n');
}

static int print_help(void) {
    puts("Weft: a small tensor IR and JIT compiler.\n");
    for (const command *c = commands; c < commands + COUNT_OF(commands); c++)
        printf("weft %s%s\n    %s\n", c->name, c->usage, c->purpose);
    puts("weft --help | --version\n\nOps:");
    list_ops(stdout);
    list_names("Layout operations", layout_operation_name);
    list_names("Passes", wf_pass_name);
    list_names("Targets", wf_target_name);
    puts("Devices: cpu, interp, or another from 'weft devices'; the first GPU by default");
    return EXIT_SUCCESS;
}

static char **field_of(request *r, int code) {
    return (char **)((char *)r + code - FIELD);
}

// Returns 'h' or 'V' if one of those was asked for. The words gather at the start of `arguments`,
// behind getopt, which the leading '-' keeps from moving them itself.
static int parse_request(int count, char **arguments, request *r) {
    r->words = arguments + 1;
    for (int code; (code = getopt_long(count, arguments, "-o:hV", options, NULL)) != -1;) {
        if (code == WORD)
            r->words[r->word_count++] = optarg;
        else if (code >= FIELD)
            *field_of(r, code) = optarg;
        else if (code == 'o' && r->output_count < WF_MAX_PARAMETERS)
            r->outputs[r->output_count++] = optarg;
        else if (code == 'h' || code == 'V')
            return code;
        else
            refuse("%stry 'weft --help'", code == 'o' ? "too many outputs; " : "");
    }
    while (optind < count)
        r->words[r->word_count++] = arguments[optind++];
    return 0;
}

static int run_checked(const command *c, request *r) {
    for (const struct option *option = options; option->name; option++) {
        bool given = option->val >= FIELD ? *field_of(r, option->val) != NULL
                                          : option->val == 'o' && r->output_count;
        if (given && !is_listed(option->name, c->options))
            refuse("weft %s has no option --%s", c->name, option->name);
    }
    if (r->word_count < c->least_words || r->word_count > c->most_words ||
        r->output_count > c->most_outputs)
        refuse("usage: weft %s%s", c->name, c->usage);
    return c->run(r);
}

static int dispatch(int count, char **arguments) {
    request r = {0};
    int asked = parse_request(count, arguments, &r);
    if (asked == 'h')
        return print_help();
    if (asked == 'V')
        return puts("weft " WF_VERSION) < 0;
    if (!r.word_count--)
        refuse("no command; try 'weft --help'");
    const char *name = *r.words++;
    for (const command *c = commands; c < commands + COUNT_OF(commands); c++)
        if (strcmp(c->name, name) == 0)
            return run_checked(c, &r);
    refuse("unknown command '%s'; try 'weft --help'", name);
}

int main(int count, char **arguments) {
    signal(SIGXFSZ, SIG_IGN); // so that a write past the size limit fails, and is cleaned up
    int status = dispatch(count, arguments);
    if (fflush(stdout) || ferror(stdout))
        fail("standard output: cannot write");
    return status;
}
