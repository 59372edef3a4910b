// Random kernels give the same memory, and the same verdict at the wait, on the interpreter as
// built, on the interpreter after each pass, and on the device. WEFT_RANDOM_SEED and
// WEFT_RANDOM_COUNT choose the kernels.
#include "../random/random.h"
#include "codegen/target.h"
#include "frontend/builder.h"
#include "passes/pass.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct outcome {
    bool failed;
    unsigned char memory[RANDOM_MEMORY_BYTES];
} outcome;

static uint64_t seed;
static random_launch launch;
static outcome expected, found;

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static char *text_of(const ir_kernel *k) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    ck_assert(out && ir_print(out, k) && fclose(out) == 0);
    return text;
}

static void require(bool holds, const char *stage, const char *problem) {
    if (holds)
        return;
    printf("// seed %" PRIu64 ", %s: %s\n", seed, stage, problem);
    ir_print(stdout, launch.kernel->ir);
    ck_abort_msg("seed %" PRIu64 ", %s: %s", seed, stage, problem);
}

static wf_status start(wf_stream *on, wf_kernel *kernel, const char *memory) {
    wf_argument arguments[RANDOM_ARGUMENTS];
    for (int i = 0; i < launch.count; i++) {
        const struct random_argument *given = &launch.arguments[i];
        arguments[i] = given->is_buffer ? wf_memory(memory + given->offset, (size_t)given->number)
                                        : wf_int_argument(given->number);
    }
    // A pass may remove what made a launch round its size up.
    wf_size size = kernel == launch.kernel ? launch.size : launch.rounded_size;
    return wf_launch_with(on, kernel, size, arguments, launch.count);
}

static void run(wf_stream *on, wf_kernel *kernel, const char *stage, outcome *result) {
    char *memory = wf_allocate(on, launch.bytes);
    require(memory && !wf_copy(on, memory, launch.memory, launch.bytes) &&
                !start(on, kernel, memory) && !wf_copy(on, result->memory, memory, launch.bytes),
            stage, wf_last_error());
    result->failed = wf_wait(on) != WF_OK;
    const char *why = wf_last_error();
    bool is_defined =
        strstr(why, "gave up") || (strstr(why, "is outside") && !strstr(why, "unchecked"));
    require(!result->failed || is_defined, stage, why);
    wf_free(on, memory);
}

static void compare(wf_stream *on, wf_kernel *kernel, const char *stage) {
    run(on, kernel, stage, &found);
    require(found.failed == expected.failed, stage,
            found.failed ? wf_last_error() : "the wait should have failed");
    size_t at = 0;
    while (at < launch.bytes && found.memory[at] == expected.memory[at])
        at++;
    int nearest = 0;
    for (int i = 0; i < launch.count; i++)
        nearest = launch.arguments[i].is_buffer && launch.arguments[i].offset <= at ? i : nearest;
    char problem[100];
    snprintf(problem, sizeof problem, "'%s' differs at byte %zu",
             wf_parameter_at(kernel, nearest).name, at - launch.arguments[nearest].offset);
    require(at == launch.bytes, stage, problem);
}

static void compare_text(wf_stream *on, const char *text, const char *stage) {
    wf_kernel *parsed = wf_kernel_parse(text, strlen(text), stage);
    require(parsed, stage, wf_last_error());
    char *again = text_of(parsed->ir);
    require(strcmp(text, again) == 0, stage, "the text does not round-trip");
    compare(on, parsed, stage);
    free(again);
    wf_kernel_free(parsed);
}

static wf_status note_variant(const wf_instance *instance, void *variant) {
    *(wf_variant *)variant = instance->variant;
    return WF_OK;
}

static wf_variant variant_of_launch(void) {
    wf_variant variant = {0};
    wf_stream *rehearsal = wf_stream_rehearsal(wf_stream_device(stream), note_variant, &variant);
    require(!start(rehearsal, launch.kernel, wf_allocate(rehearsal, launch.bytes)), "as built",
            wf_last_error());
    wf_stream_free(rehearsal);
    return variant;
}

// The interpreter's own suite checks the passes as they are for a GPU.
static void compare_each_pass(wf_stream *reference) {
    pass_options options = {.variant = variant_of_launch(),
                            .warp_size = device->warp_size,
                            .features =
                                find_target(on_interpreter() ? "sm_90" : device->target)->features};
    ir_kernel *k = NULL;
    char *text = NULL;
    for (const pass_info *info = pipeline; info->name; info++) {
        ir_kernel *before = k;
        char *text_before = text;
        k = run_pass(info, before ? before : launch.kernel->ir, &options);
        require(k, info->name, wf_last_error());
        text = text_of(k);
        if (!text_before || strcmp(text, text_before) != 0)
            compare_text(reference, text, info->name);
        free(text_before);
        ir_kernel_free(before);
    }
    free(text);
    ir_kernel_free(k);
}

START_TEST(random_kernels_agree_everywhere) {
    wf_stream *reference =
        wf_stream_new(wf_device_get(device->warp_size == 64 ? "interp:gfx942" : "interp"));
    uint64_t first = setting("WEFT_RANDOM_SEED", 1);
    uint64_t count = setting("WEFT_RANDOM_COUNT", on_interpreter() ? 200 : 50);
    for (seed = first; seed < first + count; seed++) {
        make_random_launch(seed, &launch);
        run(reference, launch.kernel, "as built", &expected);
        compare_each_pass(reference);
        compare(stream, launch.kernel, device->name);
        wf_kernel_free(launch.kernel);
    }
    wf_stream_free(reference);
    printf("%" PRIu64 " kernels from seed %" PRIu64 " agree\n", count, first);
}

START_TEST(random_kernels_compile_for_gpus) {
    uint64_t first = setting("WEFT_RANDOM_SEED", 1), count = setting("WEFT_RANDOM_COUNT", 200) / 10;
    for (seed = first; seed < first + count; seed++) {
        make_random_launch(seed, &launch);
        wf_dump_options options = {.emit = WF_EMIT_BINARY, .target = seed % 2 ? "sm_90" : "gfx942"};
        char *code = wf_dump(&(wf_instance){launch.kernel, variant_of_launch()}, 1, &options, NULL);
        require(code, options.target, wf_last_error());
        free(code);
        wf_kernel_free(launch.kernel);
    }
}

// Agreement would mean little if the passes declined all that they were given.
START_TEST(random_kernels_reach_what_the_passes_do) {
    static const char *const wanted[] = {"an index is i64",
                                         "loses its marks",
                                         "work items are vectorized",
                                         "the loop is vectorized",
                                         "may overlap another",
                                         "what another writes",
                                         "proved to be in range",
                                         "is guarded",
                                         "kernel is unchecked",
                                         "unrolled by",
                                         "unrolled all",
                                         "became a multiply",
                                         "a ballot for each bit",
                                         "over threads: 5"};
    char *remarks = NULL;
    size_t size;
    pass_options options = {.warp_size = 32, .remarks = open_memstream(&remarks, &size)};
    for (seed = 1; seed <= 200; seed++) {
        make_random_launch(seed, &launch);
        options.variant = variant_of_launch();
        ir_kernel_free(run_pipeline(launch.kernel->ir, &options));
        wf_kernel_free(launch.kernel);
    }
    ck_assert_int_eq(fclose(options.remarks), 0);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        ck_assert_msg(strstr(remarks, wanted[i]), "no pass said '%s'", wanted[i]);
    free(remarks);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, random_kernels_agree_everywhere);
    if (!on_interpreter())
        return;
    tcase_add_test(tests, random_kernels_compile_for_gpus);
    tcase_add_test(tests, random_kernels_reach_what_the_passes_do);
}
