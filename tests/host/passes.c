// Runs each file of tests/passes, which holds a kernel and what the named passes make of it:
//
//     // passes: vectorize bounds       after each of these, remarks and text are compared
//     // options: sm_90 wide aliased    optional; also misaligned, and a target other than cpu
//     kernel ...
//     // After vectorize
//     ...
//
// `remarks` among the options leaves the text out. With WEFT_REWRITE set, files are brought up to
// date instead; read the difference before committing it.
#include "codegen/target.h"
#include "frontend/builder.h"
#include "harness.h"
#include "passes/pass.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static glob_t files;

// Whether the line that starts with `key` holds the word.
static bool names(const char *text, const char *key, const char *word) {
    const char *at = strstr(text, key);
    for (size_t length; at && *at != '\n'; at += length + strspn(at + length, " ")) {
        length = strcspn(at, " \n");
        if (length == strlen(word) && strncmp(at, word, length) == 0)
            return true;
    }
    return false;
}

static pass_options options_of(const char *text) {
    const target *chosen = targets;
    for (const target *t = targets; t->name; t++)
        chosen = names(text, "// options:", t->name) ? t : chosen;
    return (pass_options){
        .warp_size = chosen->warp_size,
        .features = chosen->features,
        .variant = {.wide = names(text, "// options:", "wide"),
                    .aliased = names(text, "// options:", "aliased"),
                    .misaligned = names(text, "// options:", "misaligned") ? UINT64_MAX : 0}};
}

static void write_results(FILE *out, const char *source) {
    pass_options options = options_of(source);
    const ir_kernel *parsed = parsed_kernel(source)->ir;
    ir_kernel *k = NULL;
    for (const pass_info *info = pipeline; info->name; info++) {
        options.remarks = names(source, "// passes:", info->name) ? out : NULL;
        if (options.remarks)
            fprintf(out, "// After %s\n", info->name);
        ir_kernel *before = k;
        k = run_pass(info, before ? before : parsed, &options);
        ir_kernel_free(before);
        if (!k) {
            fprintf(out, "// error: %s\n", wf_last_error());
            return;
        }
        if (options.remarks && !names(source, "// options:", "remarks"))
            ir_print(out, k);
    }
    ir_kernel_free(k);
}

static char *read_text(const char *path) {
    enum { LONGEST = 1 << 16 };
    char *text = host_memory(LONGEST);
    FILE *in = fopen(path, "r");
    ck_assert_msg(in && fread(text, 1, LONGEST, in) < LONGEST && fclose(in) == 0, "%s", path);
    return text;
}

START_TEST(a_file_holds_what_its_passes_give) {
    const char *path = files.gl_pathv[_i], *text = read_text(path);
    char *source = read_text(path), *results = strstr(source, "// After "), *made = NULL;
    if (results)
        *results = '\0';
    size_t size;
    FILE *out = getenv("WEFT_REWRITE") ? fopen(path, "w") : open_memstream(&made, &size);
    ck_assert_ptr_nonnull(out);
    fputs(source, out);
    fflush(out);
    write_results(out, source);
    ck_assert_int_eq(fclose(out), 0);
    bool same = !made || strcmp(made, text) == 0;
    if (!same)
        fputs(made, stdout);
    free(made);
    ck_assert_msg(same && strstr(read_text(path), "// After "), "%s is not as above", path);
}

START_TEST(every_pass_has_a_file) {
    for (const pass_info *info = pipeline; info->name; info++) {
        bool found = false;
        for (size_t i = 0; i < files.gl_pathc && !found; i++)
            found = names(read_text(files.gl_pathv[i]), "// passes:", info->name);
        ck_assert_msg(found, "no file tests %s", info->name);
    }
}

void add_tests(TCase *tests) {
    glob(SOURCE_DIR "/tests/passes/*.weft", 0, NULL, &files);
    tcase_add_loop_test(tests, a_file_holds_what_its_passes_give, 0, (int)files.gl_pathc);
    tcase_add_test(tests, every_pass_has_a_file);
}
