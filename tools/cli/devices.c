#include "cli/commands.h"
#include "io/fail.h"

#include <stdio.h>
#include <stdlib.h>

wf_stream *open_stream(const request *r) {
    return required(wf_stream_new(wf_device_get(r->device)));
}

int devices_command(const request *r) {
    (void)r;
    for (int position = 0; wf_device_at(position); position++) {
        const wf_device_info *info = wf_device_describe(wf_device_at(position));
        printf("%-8s %s (%s, %d cores, %.1f GiB)\n", info->name, info->product, info->target,
               info->cores, (double)info->memory_bytes / 0x1p30);
    }
    return EXIT_SUCCESS;
}
