// A stand-in for libamdhip64. Device memory is host memory, and work is done at the call. A call
// that HIP would refuse, or that would be unsafe on a card, fails and is counted as a complaint.
//
//   WEFT_MOCK_HIP_ARCH     the devices' architectures, apart by commas; gfx942 if unset
//   WEFT_MOCK_HIP_CORES    their compute units
//   WEFT_MOCK_HIP_RUNNER   a library with weft_mock_run, without which kernels do nothing
#ifndef TESTS_HIP_MOCK_H
#define TESTS_HIP_MOCK_H

#include <hip/hip_runtime_api.h>
#include <stdbool.h>

// The grid counts blocks, and the arguments are packed by the code object's metadata. Returns 0 on
// success.
typedef int mock_runner(const void *code_object, size_t size, const char *symbol,
                        const unsigned grid[3], const unsigned block[3], unsigned dynamic_lds,
                        const void *kernarg, size_t kernarg_size);

typedef struct mock_state {
    mock_runner *runner;
    long calls;
    long failing_call;  // the call of this number fails...
    const char *failed; // ...and leaves its name here
    int complaints, live_objects, launches;
} mock_state;

extern mock_state mock;
extern const int mock_release; // of ROCm

#endif
