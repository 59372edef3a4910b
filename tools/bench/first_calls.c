// bench_first_calls CASES.tsv prints the milliseconds that each case's op takes to get its kernels
// ready, with no cache. Each has a new process, in which another op has started the driver.
#include "bench/cases.h"
#include "bench/clock.h"
#include "io/files.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void time_first_call(const case_row *row) {
    call c = case_call(row), other = {.op = named_op("fill")};
    describe_case(&other, &(wf_tensor){.type = WF_U8, .rank = 1, .shape = {1}});
    require(wf_cache_configure(&(wf_cache_options){.folder = ""}));
    wf_device *device = required(wf_device_get(NULL));
    rehearse_call(other, wf_stream_preparing(device));
    double start = microseconds_now();
    rehearse_call(c, wf_stream_preparing(device));
    printf("%s\t%.0f\n", row->cells[CASE_NAME], (microseconds_now() - start) / 1e3);
}

int main(int count, char **words) {
    if (count != 2)
        refuse("usage: bench_first_calls CASES.tsv");
    setenv("CUDA_CACHE_DISABLE", "1", true);
    size_t size;
    char *text = read_file(words[1], MAX_TEXT_BYTES, &size);
    case_row *rows = parse_cases(text, size, words[1], &count);
    int status = 0;
    for (const case_row *row = rows; row < rows + count && !status; row++) {
        pid_t child = fork();
        if (child == 0) {
            time_first_call(row);
            break;
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
            fail("cannot start a process");
    }
    free(rows);
    free(text);
    return status != 0;
}
