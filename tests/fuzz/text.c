// Any text gives one error with its place, or a kernel that prints, reads back and compiles.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

enum { COMPILE_ONE_IN = 16, MOST_TO_COMPILE = 20000 };

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "%s; the last error is: %s\n", what, wf_last_error());
        abort();
    }
}

// Returns the kernel as printed, which must print as itself.
static char *check_round_trip(wf_kernel *k) {
    size_t size;
    char *printed = wf_kernel_dump(k, NULL, &size);
    require(printed, "a kernel does not print");
    wf_kernel *again = wf_kernel_parse(printed, size, "printed");
    require(again, "printed text does not parse");
    char *reprinted = wf_kernel_dump(again, NULL, NULL);
    require(reprinted && strcmp(printed, reprinted) == 0, "printed text changes");
    free(reprinted);
    wf_kernel_free(again);
    return printed;
}

// The passes may refuse a kernel, but never because they wrote a malformed one.
static void compile(wf_kernel *k, size_t choice) {
    const char *targets[] = {"cpu", "sm_90", "gfx942", "sm_70", "gfx1100"};
    wf_dump_options options = {.after = "threads", .target = targets[choice % 5]};
    wf_instance instance = {k, {.wide = choice / 5 % 2, .aliased = choice / 10 % 4 == 0}};
    size_t size;
    char *lowered = wf_dump(&instance, 1, &options, &size);
    require(lowered || !strstr(wf_last_error(), ": operand "), "a pass wrote a malformed kernel");
    if (lowered && size < MOST_TO_COMPILE && choice / 40 % COMPILE_ONE_IN == 0) {
        options = (wf_dump_options){.emit = WF_EMIT_ASSEMBLY, .target = options.target};
        char *code = wf_dump(&instance, 1, &options, NULL);
        require(code || wf_last_status() != WF_DEVICE_ERROR, "LLVM refuses a kernel");
        free(code);
    }
    free(lowered);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wf_kernel *k = wf_kernel_parse((const char *)data, size, "fuzz");
    if (!k) {
        require(strncmp(wf_last_error(), "fuzz:", 5) == 0, "an error has no place");
        return 0;
    }
    char *printed = check_round_trip(k);
    size_t choice = size; // of the input alone, so that a finding repeats
    for (const char *c = printed; *c; c++)
        choice = choice * 31 + (unsigned char)*c;
    compile(k, choice);
    free(printed);
    wf_kernel_free(k);
    return 0;
}
