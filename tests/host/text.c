// Text round-trips exactly, however it was saved and whatever the locale.
#include "ir/ir.h"
#include "text_files.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EVERYTHING SOURCE_DIR "/tests/text/everything.weft"

static char *printed(wf_kernel *k) {
    size_t size;
    char *text = wf_kernel_dump(k, NULL, &size);
    ck_assert_msg(text, "%s", wf_last_error());
    char *kept = memcpy(host_memory(size), text, size);
    free(text);
    return kept;
}

static void assert_prints_as(const char *text, const char *expected) {
    ck_assert_str_eq(printed(parsed_kernel(text)), expected);
}

// These files are also the record of version 1: every later release must read them.
START_TEST(the_samples_print_as_they_are) {
    glob_t files;
    ck_assert_int_eq(glob(SOURCE_DIR "/tests/text/*.weft", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_prints_as(file_text(files.gl_pathv[i]), file_text(files.gl_pathv[i]));
    globfree(&files);
}

START_TEST(a_dump_after_any_pass_reads_back_and_compiles) {
    wf_kernel *k = parsed_kernel("kernel k [block=4x4] {\n"
                                 "  %x: i32 = buffer [read, write]\n"
                                 "  atomic_add %x, 0, 1\n"
                                 "}");
    for (int i = 0; wf_pass_name(i); i++) {
        char *text = wf_kernel_dump(k, &(wf_dump_options){.after = wf_pass_name(i)}, NULL);
        ck_assert_msg(text, "%s", wf_last_error());
        wf_kernel *again = parsed_kernel(text);
        assert_contains(text, printed(again));
        char *code = wf_kernel_dump(again, &(wf_dump_options){.emit = WF_EMIT_LLVM}, NULL);
        assert_contains(code, "atomicrmw");
        free(code);
        free(text);
    }
}

START_TEST(the_samples_have_every_attribute) {
    const char *source = file_text(EVERYTHING);
    const char *lowered = file_text(SOURCE_DIR "/tests/text/lowered.weft");
    const char *matrices = file_text(SOURCE_DIR "/tests/text/matrices.weft");
    for (const ir_attribute_info *attribute = ir_attributes; attribute->name; attribute++)
        if (!strstr(source, attribute->name) && !strstr(matrices, attribute->name))
            assert_contains(lowered, attribute->name);
}

START_TEST(short_forms_mean_what_the_manual_says) {
    assert_prints_as("// A comment\n"
                     "version 1\n"
                     "kernel a.b\n"
                     "{\n"
                     "  %ten: u8 = constant 010\n"
                     "  for %i: u8 = 0x1 to %ten step +1 { %x: f32 = buffer [write] }\n"
                     "  if true { store %x, 0, -0 }\n"
                     "  else { store %x, 1, 0x1p-1 }\n"
                     "  %i = global_id [axis=0]\n"
                     "  add 1e0, .5\n"
                     "}",
                     "kernel \"a.b\" [block=256] {\n"
                     "  %x: f32 = buffer [write]\n"
                     "  for %i = 1:u8 to 10:u8 {\n"
                     "  }\n"
                     "  if true {\n"
                     "    store %x, 0, -0.0\n"
                     "  } else {\n"
                     "    store %x, 1, 0.5\n"
                     "  }\n"
                     "  %i.2: index = global_id\n"
                     "  %0: f32 = add 1.0, 0.5\n"
                     "}\n");
}

static char *replaced(const char *start, const char *text, const char *old, const char *with) {
    char *whole = host_memory(strlen(start) + strlen(text) * (strlen(with) + 1));
    char *end = stpcpy(whole, start);
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        end = stpcpy(mempcpy(end, text, (size_t)(found - text)), with);
    memcpy(end, text, strlen(text) + 1);
    return whole;
}

START_TEST(editors_do_not_change_the_meaning) {
    static const char *const edits[][3] = {
        {"", "\n", "\r\n"},
        {"", "\n", "\r"},
        {"", "  ", "\t"},
        {"\xEF\xBB\xBF", "\n", "\r\n"},
        {"", "\n}\n", "\n}"},
        {"\n", "\n", " \t\n\n"},
        {"", "\n", " // é \"\n"},
        {"", "  ", "\xC2\xA0"},
        {"version 1\r\n", " = ", "="},
    };
    const char *text = file_text(EVERYTHING);
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++)
        assert_prints_as(replaced(edits[i][0], text, edits[i][1], edits[i][2]), text);
}

START_TEST(any_bytes_can_be_a_name_or_a_format) {
    char bytes[256] = {0};
    for (int i = 1; i < 256; i++)
        bytes[i - 1] = (char)(i == '%' ? ' ' : i);
    const char *const names[] = {bytes, "", "kernel", "version", "1", "a b", "//", "\\x41", "{"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        wf_kernel *k = new_kernel(names[i]);
        wf_print(k, names[i]);
        const char *text = printed(k);
        ck_assert_str_eq(wf_kernel_name(parsed_kernel(text)), names[i]);
        assert_prints_as(text, text);
    }
}

// Prints variables that start from these bits, and compares the bits that are read back.
static void check_constants(wf_type type, const uint64_t *bits, int count) {
    ir_kernel *k = ir_kernel_new("constants");
    for (int i = 0; i < count; i++) {
        bool is_nan = isnan(ir_to_double(type, bits[i])); // text has only one
        uint64_t number = is_nan ? ir_from_double(type, NAN) : bits[i];
        IR_OP(k, IR_VAR, ir_constant(k, type, number));
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    ck_assert(ir_print(out, k));
    fclose(out);
    ir_kernel *again = ir_parse(text, size, "constants");
    assert_ok(ir_status(again));
    ck_assert_uint_eq(again->count, k->count);
    for (ir_value v = 1; v < k->count; v++)
        if (ir_at(again, v)->number != ir_at(k, v)->number || ir_type(again, v) != type)
            ck_abort_msg("%s %#llx changes", wf_type_name(type),
                         (unsigned long long)ir_at(k, v)->number);
    free(text);
    ir_kernel_free(again);
    ir_kernel_free(k);
}

// Every pattern of the top bits, over zeros, a one, ones and noise. For a float those bits hold
// the sign and the exponent, which takes in each zero, subnormal, extreme and infinity.
START_TEST(constants_keep_their_bits) {
    wf_type type = (wf_type)_i;
    const ir_scalar_info *scalar = ir_scalar(type);
    int low_bits = scalar->bits <= 8       ? 0
                   : scalar->fraction_bits ? scalar->fraction_bits
                                           : scalar->bits - 4;
    int count = 4 << (scalar->bits - low_bits);
    uint64_t *bits = host_memory((size_t)count * sizeof *bits);
    for (int i = 0; i < count; i++) {
        uint64_t low[] = {0, 1, UINT64_MAX, random_bits()};
        bits[i] = (uint64_t)(i / 4) << low_bits | (low[i % 4] & ((UINT64_C(1) << low_bits) - 1));
    }
    check_constants(type, bits, count);
    for (int lanes = 2; lanes <= WF_MAX_LANES; lanes++)
        check_constants(wf_vector(type, lanes), (uint64_t[]){ir_lowest(type), ir_highest(type)}, 2);
}

START_TEST(a_nan_with_a_payload_stays_a_bitcast) {
    wf_kernel *k = new_kernel("payload");
    wf_var_of(wf_bitcast(wf_constant(k, WF_U32, 0xFFC00001), WF_F32));
    assert_contains(printed(k), "f32 = bitcast 4290772993:u32");
}

void add_tests(TCase *tests) {
    // tests/text/in-locale runs the suite again with a decimal comma.
    if (getenv("WEFT_TEST_LOCALE") &&
        (!setlocale(LC_ALL, getenv("WEFT_TEST_LOCALE")) || *localeconv()->decimal_point != ','))
        exit(EXIT_FAILURE);
    tcase_add_test(tests, the_samples_print_as_they_are);
    tcase_add_test(tests, a_dump_after_any_pass_reads_back_and_compiles);
    tcase_add_test(tests, the_samples_have_every_attribute);
    tcase_add_test(tests, short_forms_mean_what_the_manual_says);
    tcase_add_test(tests, editors_do_not_change_the_meaning);
    tcase_add_test(tests, any_bytes_can_be_a_name_or_a_format);
    tcase_add_loop_test(tests, constants_keep_their_bits, WF_BOOL, WF_F64 + 1);
    tcase_add_test(tests, a_nan_with_a_payload_stays_a_bitcast);
}
