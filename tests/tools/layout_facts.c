// Known answers of the layout algebra, through the weft command.
#include "harness.h"
#include "io/words.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

typedef struct fact {
    const char *words, *answer;
} fact;

// Returns the exit status, and the first line of either stream. No word is special to the shell.
static int ask(const char *words, char answer[1024]) {
    char command[1024];
    snprintf(command, sizeof command, "set -f; words='%s'; '%s/weft' layout -- $words 2>&1", words,
             BUILD_DIR);
    FILE *shell = popen(command, "r"); // NOLINT(bugprone-command-processor)
    ck_assert_ptr_nonnull(shell);
    answer[fread(answer, 1, 1023, shell)] = '\0';
    answer[strcspn(answer, "\n")] = '\0';
    int status = pclose(shell);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static const fact facts[] = {
    // From the documentation and tests of NVIDIA's CuTe, or computed by its pycute.
    {"show (2,(2,2))", "(2,(2,2)):(1,(2,4))"},
    {"show ((2,3),(2,1,2),(5,2,1))", "((2,3),(2,1,2),(5,2,1)):((1,2),(6,12,12),(24,120,240))"},
    {"coordinate (3,(2,3)) 16", "(1,(1,2))"},
    {"offset (3,(2,3)):(3,(12,1)) 16", "17"},
    {"offset (3,(2,3)):(3,(12,1)) (1,5)", "17"},
    {"offset (3,(2,3)):(3,(12,1)) (1,(1,2))", "17"},
    {"get (4,(3,6)):(1,(4,12)) 1", "(3,6):(4,12)"},
    {"coalesce (2,(1,6)):(1,(6,2))", "12:1"},
    {"coalesce (2,(1,6)):(1,(6,2)) (1,1)", "(2,6):(1,2)"},
    {"compose (6,2):(8,2) (4,3):(3,1)", "((2,2),3):((24,2),8)"},
    {"compose (12,(4,8)):(59,(13,1)) <3:4;8:2>", "(3,(2,4)):(236,(26,1))"},
    {"complement 4:1 24", "6:4"},
    {"complement (4,6):(1,4) 24", "1:0"},
    {"logical_divide (4,2,3):(2,1,8) 4:2", "((2,2),(2,3)):((4,1),(2,8))"},
    {"zipped_divide (9,(4,8)):(59,(13,1)) <3:3;(2,4):(1,8)>",
     "((3,(2,4)),(3,(2,2))):((177,(13,2)),(59,(26,1)))"},
    {"logical_product (2,2):(4,1) 6:1", "((2,2),(2,3)):((4,1),(2,8))"},
    {"slice ((3,2),(2,5,2)):((4,1),(2,13,100)) ((_,1),(0,_,1))", "101+(3,5):(4,13)"},
    {"tile (8,24):(1,8) (4,8) (1,2)", "132+(4,8):(1,8)"},
    {"partition_interleaved ((16,4),4):((1,16),64) (8,1):(1,1) 3", "3+(8,4):(8,64)"},

    // From the wrapper tests of AMD's Composable Kernel, or worked out from its source.
    {"size (((2,2),3),(4,3))", "144"},
    {"depth (((2,2),3),(4,3))", "3"},
    {"rank (((2,2),3),(4,3))", "2"},
    {"size (((2,2),3),(4,3)) 0.0", "4"},
    {"depth (((2,2),3),(4,3)) 0.0", "1"},
    {"depth 3", "0"},
    {"rank 3", "1"},
    {"offset ((2,3),4,3):((2,4),12,48) (5,3,2)", "142"},
    {"offset (((2,2),3),(4,3)):(((2,4),8),(96,24)) ((3,1),5)", "134"},
    {"tile (16,4,4):(1,16,64) (2,4,2) (3,0,1)", "134+(2,4,2):(1,16,64)"},
    {"partition_blocked ((16,4),4):((1,16),64) (8,1):(1,1) 3", "24+(8,4):(1,64)"},
    {"pad (5,3):(1,5) (4,4)", "(8,4):(1,5)"},
    {"unmerge (4,6):(1,4) 1 (2,3)", "(4,2,3):(1,12,4)"},

    // Weft's own.
    {"show (_4,_2):(_1,_8)", "(4,2):(1,8)"},
    {"show <<2;3:4>;(5)>", "<<2:1;3:4>;(5):(1)>"},
    {"shape (2,(3,4)):(0,(1,9)) 1", "(3,4)"},
    {"cosize 7+(4,2):(-2,10)", "18"},
    {"flatten 3+((2,3),4)", "3+(2,3,4):(1,2,6)"},
    {"compose (2,3):(10,1) 5+6:-1", "12+(2,3):(-10,-1)"},
    {"complement 4:2", "2:1"},
    {"zipped_divide ((4,6),8,3) ((2,3),4)", "(((2,3),4),((2,2),2,3)):(((1,4),24),((2,12),96,192))"},
    {"zipped_product (2,2) (3,1)", "((2,2),(3,1)):((1,2),(2,0))"},
    {"right_inverse (4,8):(8,1)", "(8,4):(4,1)"},
    {"left_inverse (2,3):(1,5)", "(5,3):(1,2)"},
    {"narrow (8,6) 1 2:5", "16+(8,3):(1,8)"},
    {"narrow 8:3 0 2:5", "6+3:3"},
    {"pad ((2,3),5) 5", "((2,5),5):((1,2),6)"},
    {"pad ((2,3),5) 7", "(7,5):(1,6)"},
    {"tile (8,24) (4,8) (1,_)", "4+(4,8,3):(1,8,64)"},
    {"offset (4294967296,2):(1,4611686018427387904) (4294967295,1)", "4611686022722355199"},
};

static const fact refusals[] = {
    {"show (2,)", "column 4: expected an integer or '('"},
    {"show (2,3):(1,(2))", "strides that nest as the shape does"},
    {"show (2,3):(1,2,6)", "strides that nest as the shape does"},
    {"show 4:1x", "column 4: expected the end"},
    {"show <2,3>", "expected ';' or '>'"},
    {"show (2,0)", "extents are at least 1, not 0"},
    {"show 9223372036854775808", "fits 64 bits"},
    {"show (4294967296,4294967296)", "size overflows"},
    {"show 2:-9223372036854775808", "offsets overflow"},
    {"show 9223372036854775806+2:1", "offsets overflow"},
    {"show (((((((((((((((((2)))))))))))))))))", "at most 16 deep"},
    {"show (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", "1 to 32 leaves"},
    {"offset (3,4) (3,0)", "index 3 is outside 3:1"},
    {"offset (3,4) (1,1,1)", "(1,1,1) does not fit (3,4):(1,3)"},
    {"offset (3,4) (1,-1)", "whole coordinate"},
    {"get (3,4) 2", "has no mode 2"},
    {"compose (4,6):(1,10) 6:1", "steps straddle"},
    {"compose (4,6):(1,10) (3,3):(1,1)", "steps straddle"}, // each leaf would compose alone
    {"compose 4:1 2:-1", "reaches index -1"},
    {"compose 8 <2;2>", "does not fit the modes"},
    {"complement (2,2):(1,3) 12", "stride 3 is no positive multiple of 2"},
    {"complement 4 0", "at least 1"},
    {"complement 2:4611686018427387904 1", "overflows"},
    {"logical_divide 10 4", "pad that first"},
    {"logical_product 4294967296 4294967296", "overflows"},
    {"left_inverse (2,2):(1,1)", "no left inverse"},
    {"right_inverse 1+4", "has a base"},
    {"pad ((2,3)):((1,10)) 7", "is no layout"},
    {"pad 5 0", "at least 1"},
    {"pad 9223372036854775806:0 4", "overflows"},
    {"unmerge (4,6) 1 (2,2)", "do not multiply to 6"},
    {"narrow (4,6) 1 2:7", "outside mode 1"},
    {"tile (8,8) (4,4) (2,0)", "index 2 is outside"},
    {"partition_blocked 8 4:2 0", "does not number its threads"},
    {"partition_blocked 8 4 4", "has no thread 4"},
    {"partition_interleaved 10 4 0", "4 threads do not divide mode 0"},
};

START_TEST(facts_hold) {
    char answer[1024];
    ck_assert_msg(ask(facts[_i].words, answer) == 0, "%s: %s", facts[_i].words, answer);
    ck_assert_str_eq(answer, facts[_i].answer);
}

START_TEST(what_is_no_layout_is_refused) {
    char answer[1024];
    ck_assert_msg(ask(refusals[_i].words, answer) == 1, "%s: %s", refusals[_i].words, answer);
    assert_contains(answer, refusals[_i].answer);
}

START_TEST(offsets_run_in_the_order_that_cute_documents) {
    static const int64_t offsets[] = {0, 4, 2, 6, 1, 5, 3, 7};
    int64_t offset;
    assert_ok(wf_layout_offset(wf_layout_parse("(2,(2,2)):(4,(2,1))"), _i, &offset));
    ck_assert_int_eq(offset, offsets[_i]);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, facts_hold, 0, COUNT_OF(facts));
    tcase_add_loop_test(tests, what_is_no_layout_is_refused, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, offsets_run_in_the_order_that_cute_documents, 0, 8);
}
