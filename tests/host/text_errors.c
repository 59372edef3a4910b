// Malformed text gets one message, at its line and column; text past a limit is refused.
#include "text_files.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *error_of(const char *text, size_t size, const char *path) {
    wf_kernel *k = wf_kernel_parse(text, size, path);
    wf_kernel_free(k);
    return k ? "no error" : wf_last_error();
}

static int count_lines(const char *from, const char *to) {
    int lines = 0;
    for (; from < to; from++)
        lines += *from == '\n';
    return lines;
}

// The line at fault ends in "// error COLUMN: MESSAGE".
static void check_case(const char *path, const char *text) {
    const char *note = strstr(text, "// error ");
    ck_assert_msg(note, "%s: this case expects no error:\n%s", path, text);
    note += strlen("// error ");
    char expected[512];
    snprintf(expected, sizeof expected, "case:%d:%.*s", 1 + count_lines(text, note),
             (int)strcspn(note, "\n"), note);
    const char *error = error_of(text, strlen(text), "case");
    ck_assert_msg(strcmp(error, expected) == 0, "%s: got %s for\n%s", path, error, text);
    ck_assert_int_eq(wf_last_status(), WF_INVALID);
}

START_TEST(each_case_in_the_files_fails_as_it_says) {
    static const char divider[] = "// ---\n";
    glob_t files;
    ck_assert_int_eq(glob(SOURCE_DIR "/tests/errors/*.weft", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *next = strstr(file_text(files.gl_pathv[i]), divider);
        ck_assert_ptr_nonnull(next);
        while (next) {
            char *text = next + strlen(divider);
            next = strstr(text, divider);
            if (next)
                *next = '\0';
            check_case(files.gl_pathv[i], text);
        }
    }
    globfree(&files);
}

#define BYTES(text) text, sizeof text - 1

START_TEST(odd_bytes_and_early_ends_have_their_place) {
    static const struct {
        const char *text;
        size_t size;
        const char *error;
    } cases[] = {
        {BYTES(""), "t:1:1: expected 'kernel' before the end of the text"},
        {BYTES("kernel k {\n"), "t:2:1: expected '}' before the end of the text"},
        {BYTES("kernel k {\n\0}"), "t:2:1: this character cannot stand"},
        {BYTES("kernel \"k\\"), "t:1:8: text cannot hold a NUL"},
        {BYTES("\xFF\xFEk\0"), "t:1:1: this looks like UTF-16"},
        {BYTES("k\0e\0"), "t:1:1: this looks like UTF-16"},
        {BYTES("\xEF\xBB\xBFkernel ?"), "t:1:8: expected the kernel's name"},
        {BYTES("kernel k {\r\n\r\n\toops\r\n}"), "t:3:2: expected an op"},
        {BYTES("kernel k {\r\r oops\r}"), "t:3:2: expected an op"},
        {NULL, 5, "t:1:1: expected 'kernel'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_contains(error_of(cases[i].text, cases[i].size, "t"), cases[i].error);
}

START_TEST(a_text_cut_anywhere_is_refused) {
    const char *text = file_text(SOURCE_DIR "/tests/text/everything.weft");
    for (size_t size = 1; size < strlen(text) - 1; size++) {
        char *exact = memcpy((char *)host_memory(size) + 1, text, size); // no NUL follows it
        assert_contains(error_of(exact, size, "cut"), "cut:");
    }
}

// A kernel of `head`, `count` parts, as many closers, and `tail`. A '#' in a part is its number.
typedef struct repetition {
    const char *head, *part, *closer, *tail;
    int limit;
    const char *error;
} repetition;

static const char *error_of_repeating(const repetition *shape, int count) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs(shape->head, out);
    const char *hole = strchr(shape->part, '#');
    for (int i = 0; i < count; i++) {
        if (hole)
            fprintf(out, "%.*s%d", (int)(hole - shape->part), shape->part, i);
        fputs(hole ? hole + 1 : shape->part, out);
    }
    for (int i = 0; i < count; i++)
        fputs(shape->closer, out);
    fputs(shape->tail, out);
    fclose(out);
    const char *error = error_of(text, size, "t");
    free(text);
    return error;
}

static const repetition limits[] = {
    {"kernel k {\n", "if true {\n", "}\n", "}", 128, "t:130:1: blocks are nested more than 128"},
    {"kernel k {\n", "%p#: u8 = scalar\n", "", "}", 128, "t:130:13: a kernel has at most 128 par"},
    {"kernel k {\nif true {\nyield 0", ",0", "", "\n}", 1023, "more than 1024 operands"},
    {"kernel ", "k", "", " {}", 1024, "long"},
    {"kernel k {\nprint \"", "a", "", "\"\n}", 1024, "long"},
    {"kernel k {\nfor %", "i", "", ".2 = 0 to 1 {}\n}", 1024, "t:2:5: "},
};

START_TEST(a_limit_can_be_reached_but_not_passed) {
    const repetition *shape = &limits[_i];
    const char *error = error_of_repeating(shape, shape->limit);
    ck_assert_msg(!strstr(error, shape->error), "%s", error);
    assert_contains(error_of_repeating(shape, shape->limit + 1), shape->error);
    // Far past it, neither the stack nor a buffer overflows.
    assert_contains(error_of_repeating(shape, 100000), shape->error);
}

START_TEST(instructions_are_counted) {
    repetition fences = {.head = "kernel k {\n", .part = "fence\n", .closer = "", .tail = "}"};
    assert_contains(error_of_repeating(&fences, 1 << 20), "t:1048577:1: the kernel has more than");
}

START_TEST(an_oversized_text_is_not_read) {
    assert_contains(error_of("kernel", ((size_t)1 << 30) + 1, "t"),
                    "t:1:1: the text is over 1 GiB");
}

START_TEST(unrolling_is_held_to_its_budget) {
    wf_kernel *k = parsed_kernel("kernel k {\n"
                                 "  for %i = 0 to 1000000000 [unroll] {\n"
                                 "    fence\n"
                                 "  }\n"
                                 "}");
    ck_assert_ptr_null(wf_kernel_dump(k, &(wf_dump_options){.after = "unroll"}, NULL));
    assert_contains(wf_last_error(), "test.weft:2:3: unrolling would add more than 1048576");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_case_in_the_files_fails_as_it_says);
    tcase_add_test(tests, odd_bytes_and_early_ends_have_their_place);
    tcase_add_test(tests, a_text_cut_anywhere_is_refused);
    tcase_add_loop_test(tests, a_limit_can_be_reached_but_not_passed, 0,
                        sizeof limits / sizeof *limits);
    tcase_add_test(tests, instructions_are_counted);
    tcase_add_test(tests, an_oversized_text_is_not_read);
    tcase_add_test(tests, unrolling_is_held_to_its_budget);
}
