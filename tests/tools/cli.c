// The weft command as a shell user meets it. Each script runs in a fresh folder that holds
// saxpy.weft, and has `weft` on its path.
#include "harness.h"
#include "io/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

typedef struct script {
    const char *text;
    int status;
    const char *says; // on standard output if the status is 0, else on standard error
} script;

static void check_script(script s) {
    enum { ROOM = 1 << 20 };
    setenv("build", BUILD_DIR, 1);
    setenv("source", SOURCE_DIR, 1);
    setenv("script", s.text, 1);
    setenv("streams", s.status ? "2>&1 >/dev/null" : "", 1);
    // NOLINTNEXTLINE(bugprone-command-processor): the shell is the point
    FILE *shell = popen("folder=$(mktemp -d) && cd \"$folder\" && trap 'rm -r \"$folder\"' EXIT && "
                        "cp \"$source/examples/saxpy.weft\" . && PATH=$build:$PATH && "
                        "eval \"($script) $streams\"",
                        "r");
    ck_assert_ptr_nonnull(shell);
    char *output = host_memory(ROOM);
    size_t size = fread(output, 1, ROOM, shell);
    int status = pclose(shell);
    ck_assert_msg(size < ROOM && WIFEXITED(status) && WEXITSTATUS(status) == s.status,
                  "%s: exit %d: %.1000s", s.text, WEXITSTATUS(status), output);
    assert_contains(output, s.says);
}

#define HEADER "group\\tname\\top\\tdtype\\tshape\\tparams"
#define BENCH(rows) "printf '" HEADER "\\n" rows "' >c.tsv; weft bench c.tsv --device cpu"

// clang-format off
static const script scripts[] = {
    {"weft --version", 0, "weft " WF_VERSION},
    {"weft dump --help", 0, "select_add x.npy indices.npy values.npy"},
    {"weft devices", 0, "cpu"},

    // Layouts
    {"weft layout show '(2,(2,2)):(4,(2,1))'", 0, "(2,(2,2)):(4,(2,1))\n0 2 1 3\n4 6 5 7\n"},
    {"weft layout show 3:-5", 0, "3:-5\n  0  -5 -10\n"},
    {"weft layout show '(2,2):(2,1)' --swizzle 1,0,1", 0, "0 1\n3 2\n"},
    {"weft layout offset 64 9 --swizzle 3,0,3", 0, "8\n"},
    {"weft layout compose 8:3 2:4 --svg a.svg && cat a.svg", 0, ">12</text>"},
    {"weft layout --help", 0, "zipped_divide"},
    {"weft layout fold 4", 2, "unknown layout operation 'fold'"},
    {"weft layout compose 4", 2, "usage: weft layout compose LAYOUT LAYOUT"},
    {"weft layout size 4 --svg a.svg", 2, "no layout to draw"},
    {"weft layout flatten 4 --swizzle 1,0,1", 2, "--swizzle applies to"},
    {"weft layout complement 4 x", 2, "expected an integer, not 'x'"},
    {"weft layout get '(2,2)' 4294967296", 2, "expected a mode"},
    {"weft layout show '(2,3'", 1, "column 5: expected ',' or ')'"},
    {"weft layout show 4 --swizzle 3,0,1", 1, "must lie apart"},
    {"weft layout show '(256,257)'", 1, "at most 65536 cells"},
    {"weft layout show 4 --svg none/a.svg", 1, "none/a.svg: cannot write"},

    // Wrong usage
    {"weft", 2, "no command"},
    {"weft dance", 2, "unknown command 'dance'"},
    {"weft devices --loud", 2, "--loud"},
    {"weft devices --emit ir", 2, "has no option --emit"},
    {"weft bench", 2, "usage: weft bench CASES.tsv"},
    {"weft dump", 2, "either a file or --op"},
    {"weft dump saxpy.weft --emit wasm", 2, "expected ir, llvm, asm or binary"},
    {"weft dump --op 'sum f32'", 2, "a shape"},
    {"weft dump --op 'sum f32 4x'", 2, "bad shape '4x'"},
    {"weft op summ x.npy -o y.npy", 2, "unknown op 'summ'"},
    {"weft op sum x.npy", 2, "needs -o"},
    {"weft op sum x.npy axis=0 -o y.npy", 2, "no key 'axis'; its keys are: axes keepdims"},
    {"weft op select x.npy -o y.npy", 2, "the input 'indices' is missing"},
    {"weft run saxpy.weft b=1", 2, "no parameter 'b'"},
    {"weft run saxpy.weft a=1 a=2", 2, "'a' is given twice"},
    {"weft run saxpy.weft a=1", 2, "needs x=FILE.npy"},

    // Errors
    {"weft dump none.weft", 1, "none.weft: cannot read: No such file"},
    {"weft dump .", 1, ".: cannot read: Is a directory"},
    {"truncate -s 65M big.weft; weft dump big.weft", 1, "over the limit of 64 MiB"},
    {"printf '\\n\\n  ?' >bad.weft; weft dump bad.weft", 1, "bad.weft:3:3: "},
    {"weft dump saxpy.weft --after polish", 1, "polish"},
    {"weft dump saxpy.weft --emit asm --target sm_1", 1, "sm_1"},
    {"weft dump --op 'sum f32 4294967296x4294967296'", 1, "overflows"},
    {"weft op sum rate=1.npy -o y.npy --device cpu", 1, "rate=1.npy: cannot read"},
    {"weft op sum x.npy -o y.npy --device abacus", 1, "abacus"},
    {"weft devices >/dev/full", 1, "cannot write"},

    // Dumps
    {"weft dump saxpy.weft -o a.weft && weft dump a.weft | cmp - a.weft && cat a.weft", 0, "fma"},
    {"cat saxpy.weft | weft dump /dev/stdin", 0, "fma"},
    {"weft --emit llvm dump saxpy.weft", 0, "define "},
    {"weft dump saxpy.weft --emit llvm --target sm_90", 0, "ptx_kernel"},
    {"weft dump saxpy.weft --emit asm --target sm_90", 0, ".target sm_90"},
    {"weft dump saxpy.weft --emit asm --target gfx942", 0, "s_endpgm"},
    {"weft dump saxpy.weft --emit binary --target gfx942 -o k.hsaco && od -An -tx1 -j16 -N4 k.hsaco",
     0, "03 00 e0 00"}, // ELF's type and machine: a shared object for AMDGPU
    {"weft dump --op 'sum f32 4096x4096 axes=1' --emit asm --target sm_90", 0, ".entry"},
    {"weft dump --op 'select_add bf16 1000x64 axis=0,n=9000' --emit asm --target gfx942", 0,
     "s_endpgm"},
    {"weft dump --op 'add u8 1000 -'", 0, "add"},

    // Kernel folders. If these names change, those that users have shipped no longer serve.
    {"weft compile \"$source/tests/tools/shipped.weft\" --target sm_80,gfx942,cpu -o k && LC_ALL=C ls k",
     0, "859eda68d654f72c32cfe6454867d9f3.kernel\n"
        "cae2e9dd6bf1726d2668760e5904baf9.kernel\n"
        "fedc09074bb6900f03de3bfb9bbc3923.kernel\n"},

    // Outputs
    {"weft dump saxpy.weft -o none/out", 1, "none/out: cannot write: No such file"},
    {"weft dump saxpy.weft -o /dev/stdout", 0, "fma"},
    {"echo old >log; weft dump saxpy.weft -o /dev/stdout >>log; head -1 log", 0, "old"},
    {"mkdir d; ln -s new d/link; weft dump saxpy.weft -o d/link; test -L d/link && cat d/new", 0,
     "fma"},
    {"echo old >out; chmod 640 out; weft dump saxpy.weft -o out; stat -c %a out", 0, "640"},
    {"echo old >out; echo '?' >bad; weft dump bad -o out 2>&-; cat out", 0, "old"},
    {"echo old >out; (ulimit -f 1; weft dump saxpy.weft --after all --target sm_90 -o out 2>&-); "
     "echo $? $(cat out; ls -A)", 0, "1 old out saxpy.weft\n"},

    // Case files
    {BENCH("g\\ta\\tsum\\tf32\\t9\\nh\\tb\\tsum\\tf32\\t9\\ni\\tc\\tadd\\tu8\\t9\\ni\\td\\tfft\\tu8\\t9")
     " a i -o out 2>log && cut -f 1,4 out && head -1 log", 0,
     "name\tcheck\na\tok\nc\tok\nc.tsv:5:5: skipping d: there is no op 'fft'"},
    {"printf '\\357\\273\\277" HEADER "\\r\\n\\r\\n# note\\r\\ng\\t a \\tsum\\tf32\\t2x3\\t"
     "\"axes=0,keepdims=1\"\\r\\n\\t\\t\\r\\n' >c.tsv; weft bench c.tsv --device cpu | cut -f 1,4",
     0, "name\tcheck\na\tok\n"},
    {BENCH(""), 1, "c.tsv: the file has no cases"},
    {BENCH("g\\ta\\tsum\\tf32\\t9") " other", 1, "no group or case is named 'other'"},
    {BENCH("g\\ta\\tsum\\tf32\\t9\\t-\\taxes=0"), 1, "c.tsv:2:1: the row has 7 cells"},
    {BENCH("g a sum f32 9"), 1, "c.tsv:2:1: the row has no name"},
    {BENCH("g\\ta\\tsum\\tfloat\\t9"), 1, "c.tsv:2:9: unknown dtype 'float'"},
    {BENCH("g\\ta\\tsum\\tf32\\t9\\taxes=one"), 1, "c.tsv:2:15: axes=one: expected"},
    {BENCH("g\\ta\\tselect\\tf32\\t9\\tn=10,dist=unique"), 1, "no 10 unique indices below 9"},
    {"echo group,name >c.tsv; weft bench c.tsv", 1, "c.tsv:1:1: the header has no column 'group'"},
};
// clang-format on

START_TEST(scripts_exit_and_speak_as_documented) {
    check_script(scripts[_i]);
}

START_TEST(the_example_shows_after_each_pass) {
    ck_assert_ptr_nonnull(wf_pass_name(0));
    for (int pass = 0; wf_pass_name(pass); pass++) {
        setenv("pass", wf_pass_name(pass), 1);
        check_script((script){"weft dump saxpy.weft --after $pass -o a && weft dump a", 0, "fma"});
        check_script((script){"weft dump saxpy.weft --after all", 0, wf_pass_name(pass)});
    }
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, scripts_exit_and_speak_as_documented, 0, COUNT_OF(scripts));
    tcase_add_test(tests, the_example_shows_after_each_pass);
}
