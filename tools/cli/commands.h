// The commands of `weft`. Each returns the exit status, unless it stops through io/fail.h.
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

#include <weft/weft.h>

// The command line. An option that was not given is NULL.
typedef struct request {
    char **words; // after the command's name
    int word_count;
    char *after, *batch, *device, *emit, *op, *size, *svg, *swizzle, *target;
    char *outputs[WF_MAX_PARAMETERS];
    int output_count;
} request;

int bench_command(const request *r);
int compile_command(const request *r);
int devices_command(const request *r);
int dump_command(const request *r);
int layout_command(const request *r);
int op_command(const request *r);
int run_command(const request *r);

// A stream on the device that the request names.
wf_stream *open_stream(const request *r);
wf_kernel *load_kernel(const char *path);
// NULL past the last.
const char *layout_operation_name(int position);

#endif
