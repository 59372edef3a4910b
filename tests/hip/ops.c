// The prebuilt ops' code objects for one AMD target. The mock checks each launch against the
// metadata of its kernel. No kernel runs, so the tensors' memory is never touched.
#include "bench/cases.h"
#include "harness.h"
#include "io/tensors.h"
#include "mock/mock.h"
#include "text_files.h"

#include <stdlib.h>
#include <string.h>

static const char *const files[] = {SOURCE_DIR "/tools/bench/cases.tsv",
                                    SOURCE_DIR "/tools/bench/small.tsv",
                                    SOURCE_DIR "/tests/hip/strategies.tsv"};

static const char *spiller;

// The kernels of matmul and attention park scalars in the lanes of a vector register. That never
// reaches memory.
static bool is_excused(const char *symbol, const char *key) {
    return (strstr(symbol, "matmul") || strstr(symbol, "weft_attention")) && strstr(key, "sgpr");
}

// In MessagePack, a zero is one byte that follows its key, like the end of a string.
static int refuse_spills(const void *code_object, size_t size, const char *symbol,
                         const unsigned grid[3], const unsigned block[3], unsigned lds,
                         const void *kernarg, size_t kernarg_size) {
    (void)grid, (void)block, (void)lds, (void)kernarg, (void)kernarg_size;
    static const char *const zeros[] = {".vgpr_spill_count", ".sgpr_spill_count",
                                        ".private_segment_fixed_size"};
    for (size_t i = 0; i < sizeof zeros / sizeof *zeros; i++)
        if (!memmem(code_object, size, zeros[i], strlen(zeros[i]) + 1) &&
            !is_excused(symbol, zeros[i]))
            spiller = symbol;
    return 0;
}

static void *place_tensor(wf_tensor *tensor, size_t misalignment) {
    char *memory = wf_allocate(stream, misalignment + tensor_bytes(tensor));
    ck_assert_msg(memory, "%s", wf_last_error());
    tensor->data = memory + misalignment;
    return memory;
}

static void run_case(const case_row *row) {
    call c = case_call(row);
    void *allocations[MAX_INPUTS + 1] = {0};
    for (int input = 0; input < input_count(c.op); input++)
        allocations[input] = place_tensor(&c.inputs[input], misalignment_bytes(&c, input));
    if (c.op->describe_output)
        allocations[MAX_INPUTS] = place_tensor(&c.output, misalignment_bytes(&c, MAX_INPUTS));
    else
        c.output = c.inputs[0];
    ck_assert_msg(c.op->run(stream, &c) == WF_OK, "%s: %s", row->cells[CASE_NAME], wf_last_error());
    ck_assert_msg(!spiller, "%s: %s spills", row->cells[CASE_NAME], spiller);
    for (int position = 0; position <= MAX_INPUTS; position++)
        wf_free(stream, allocations[position]);
}

START_TEST(kernels_match_their_launches_and_do_not_spill) {
    mock.runner = refuse_spills;
    spiller = NULL;
    char *text = file_text(files[_i]);
    int count, launches = mock.launches;
    case_row *rows = parse_cases(text, strlen(text), files[_i], &count);
    for (const case_row *row = rows; row < rows + count; row++)
        if (find_op(row->cells[CASE_OP]))
            run_case(row);
    free(rows);
    ck_assert_int_gt(mock.launches, launches);
    ck_assert_int_eq(mock.complaints, 0);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, kernels_match_their_launches_and_do_not_spill, 0,
                        sizeof files / sizeof *files);
}
