#include "bench/cases.h"
#include "bench/clock.h"
#include "bench/measure.h"
#include "cli/commands.h"
#include "io/files.h"
#include "io/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct job {
    const case_row *row;
    call call;
} job;

static bool matches(const case_row *row, const char *filter) {
    return strcmp(row->cells[CASE_GROUP], filter) == 0 ||
           strcmp(row->cells[CASE_NAME], filter) == 0;
}

static bool is_wanted(const request *r, const case_row *row) {
    for (int word = 1; word < r->word_count; word++)
        if (matches(row, r->words[word]))
            return true;
    return r->word_count == 1;
}

static void check_filters(const request *r, const case_row *rows, int count) {
    for (int word = 1; word < r->word_count; word++)
        for (int row = 0; !matches(&rows[row], r->words[word]);)
            if (++row == count)
                fail("%s: no group or case is named '%s'", r->words[0], r->words[word]);
}

// Reads every wanted row first, so that a slip in the last does not waste the run.
static int plan_jobs(const request *r, const case_row *rows, int count, job *jobs) {
    int planned = 0;
    for (const case_row *row = rows; row < rows + count; row++) {
        if (!is_wanted(r, row))
            continue;
        blame(row->places[CASE_OP]);
        if (find_op(row->cells[CASE_OP]))
            jobs[planned++] = (job){row, case_call(row)};
        else
            report("skipping %s: there is no op '%s'", row->cells[CASE_NAME], row->cells[CASE_OP]);
    }
    blame((place){0});
    if (!planned)
        fail("%s: none of these cases can run", r->words[0]);
    return planned;
}

// Only sm_90's rate of arithmetic is known: that of a large bf16 matrix product on an H100.
static double floor_of(measurement m, const wf_device_info *device, double rate) {
    return fmax(m.fewest_bytes / rate, device->has_warpgroups ? m.operations / 790e6 : 0);
}

static void print_row(FILE *file, const char *name, measurement m, double least) {
    fprintf(file, isnan(m.microseconds) ? "%s\t-" : "%s\t%.2f", name, m.microseconds);
    fprintf(file, "\t%.2f\t%s\n", least, m.right ? "ok" : "wrong");
    fflush(file);
}

static double batch_time(const request *r) {
    int64_t milliseconds = USUAL_BATCH_TIME / 1000;
    if (r->batch && (parse_integers(r->batch, '+', &milliseconds, 1) < 0 || milliseconds < 1))
        refuse("--batch %s: expected a positive whole number of milliseconds", r->batch);
    return 1e3 * (double)milliseconds;
}

// Rows show as they come: on standard output, or as progress if the table goes to a file.
static bool run_jobs(const request *r, const job *jobs, int count, FILE *table) {
    workbench bench = {.batch_time = batch_time(r)};
    wf_stream *stream = bench.stream = open_stream(r);
    const wf_device_info *device = wf_device_describe(wf_stream_device(stream));
    double rate = copy_rate(stream);
    report("%s, copy %.4g GB/s; times in microseconds", device->product, rate / 1e3);
    fputs("name\tweft\tfloor\tcheck\n", table);
    bool all_right = true;
    for (const job *j = jobs; j < jobs + count; j++) {
        blame(j->row->places[CASE_NAME]);
        measurement m = measure(&bench, &j->call);
        print_row(table, j->row->cells[CASE_NAME], m, floor_of(m, device, rate));
        if (table != stdout)
            print_row(stderr, j->row->cells[CASE_NAME], m, floor_of(m, device, rate));
        all_right &= m.right;
    }
    blame((place){0});
    close_workbench(&bench);
    return all_right;
}

int bench_command(const request *r) {
    size_t size;
    char *text = read_file(r->words[0], MAX_TEXT_BYTES, &size), *results = NULL;
    int count;
    case_row *rows = parse_cases(text, size, r->words[0], &count);
    check_filters(r, rows, count);
    job *jobs = allocate((size_t)count, sizeof *jobs);
    count = plan_jobs(r, rows, count, jobs);

    FILE *table = r->output_count ? open_memstream(&results, &size) : stdout;
    if (!table)
        fail("out of host memory");
    bool all_right = run_jobs(r, jobs, count, table);
    if (r->output_count) {
        fclose(table);
        write_file(r->outputs[0], &(file_part){results, size}, 1);
    }
    free(results);
    free(jobs);
    free(rows);
    free(text);
    return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
