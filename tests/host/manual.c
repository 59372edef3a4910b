// docs/ir.md keeps up with the tables that it describes.
#include "ir/ir.h"
#include "text_files.h"

#include <stdlib.h>
#include <string.h>

#define PAGE SOURCE_DIR "/docs/ir.md"

// A row names its subjects in its first cell.
static bool has_row(const char *section, const char *name) {
    char quoted[64];
    snprintf(quoted, sizeof quoted, "`%s`", name);
    const char *end = strstr(section + 1, "\n## ");
    for (const char *row = section; (row = strstr(row + 1, "\n| ")) && (!end || row < end);)
        if (memmem(row, 2 + strcspn(row + 2, "|"), quoted, strlen(quoted)))
            return true;
    return false;
}

static const char *section(const char *heading) {
    const char *page = file_text(PAGE);
    assert_contains(page, heading);
    return strstr(page, heading);
}

START_TEST(every_op_has_a_row) {
    const char *ops = section("\n## Ops\n");
    for (ir_op op = 0; op < IR_OP_COUNT; op++)
        ck_assert_msg(!*ir_ops[op].name || has_row(ops, ir_ops[op].name), "%s has no row for %s",
                      PAGE, ir_ops[op].name);
    ck_assert(!has_row(ops, "unroll"));
}

START_TEST(every_attribute_has_a_row) {
    const char *attributes = section("\n## Attributes\n");
    for (const ir_attribute_info *attribute = ir_attributes; attribute->name; attribute++)
        ck_assert_msg(has_row(attributes, attribute->name), "%s has no row for %s", PAGE,
                      attribute->name);
}

START_TEST(the_examples_compile) {
    char *page = file_text(PAGE);
    int count = 0;
    for (char *start; (start = strstr(page, "```weft\n")); count++) {
        start += strlen("```weft\n");
        page = strstr(start, "```");
        *page++ = '\0';
        wf_dump_options options = {.after = "threads"};
        char *lowered = wf_kernel_dump(parsed_kernel(start), &options, NULL);
        ck_assert_msg(lowered, "%s", wf_last_error());
        free(lowered);
    }
    ck_assert_int_gt(count, 0);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_op_has_a_row);
    tcase_add_test(tests, every_attribute_has_a_row);
    tcase_add_test(tests, the_examples_compile);
}
