#include "codegen/target.h"

#include <string.h>
#include <weft/dump.h>

enum {
    VOLTA = HAS_THREADS | HAS_MATCH | HAS_F16_ATOMIC_ADD,
    TURING = VOLTA | HAS_FRAGMENT_LOAD,
    AMPERE = TURING | HAS_BF16_CAST | HAS_ASYNC_COPY | HAS_MMA,
    NEWEST = AMPERE | HAS_BF16_ATOMIC_ADD | HAS_F32_VECTOR_ATOMIC_ADD | HAS_EARLY_START,
    HOPPER = NEWEST | HAS_WARPGROUPS,
    RADEON = HAS_THREADS | HAS_F16_ATOMIC_ADD | HAS_BF16_ATOMIC_ADD,
    CDNA_2 = RADEON | HAS_MFMA,
    CDNA_3 = CDNA_2 | HAS_DEEP_I8_MFMA,
    RDNA_4 = RADEON | HAS_WMMA,
    RDNA_3 = RDNA_4 | HAS_WHOLE_ROWS,
};

// clang-format off
const target targets[] = {
    // name     family         PTX  features  warp  shared  cores  threads  cache  portable
    {"cpu",     HOST_FAMILY,    0,  0,        32,   256,      1,   1024,     8,  false},
    {"sm_70",   NVPTX_FAMILY,  70,  VOLTA,    32,    96,     80,   2048,     6,  false},
    {"sm_75",   NVPTX_FAMILY,  70,  TURING,   32,    64,     40,   1024,     4,  false},
    {"sm_80",   NVPTX_FAMILY,  74,  AMPERE,   32,   163,    108,   2048,    40,  false},
    {"sm_86",   NVPTX_FAMILY,  74,  AMPERE,   32,    99,     82,   1536,     6,  false},
    {"sm_89",   NVPTX_FAMILY,  78,  AMPERE,   32,    99,    128,   1536,    72,  false},
    {"sm_90",   NVPTX_FAMILY,  81,  HOPPER,   32,   227,    132,   2048,    50,  false},
    {"sm_100",  NVPTX_FAMILY,  86,  NEWEST,   32,   227,    148,   2048,   126,  false},
    {"sm_120",  NVPTX_FAMILY,  87,  NEWEST,   32,    99,    170,   1536,    96,  false},
    {"gfx90a",  AMDGPU_FAMILY,  0,  CDNA_2,   64,    64,    104,   2048,     8,  false},
    {"gfx942",  AMDGPU_FAMILY,  0,  CDNA_3,   64,    64,    304,   2048,     4,  false},
    {"gfx950",  AMDGPU_FAMILY,  0,  CDNA_3,   64,   160,    256,   2048,     4,  false},
    {"gfx1100", AMDGPU_FAMILY,  0,  RDNA_3,   32,    64,     48,   2048,     6,  false},
    {"gfx1201", AMDGPU_FAMILY,  0,  RDNA_4,   32,    64,     32,   2048,     8,  false},
    {0},
};
// clang-format on

const target *find_target(const char *name) {
    for (const target *t = targets; t->name; t++)
        if (strcmp(t->name, name) == 0)
            return t;
    wf_error(WF_INVALID, "there is no target '%s'; the targets are", name);
    for (const target *t = targets; t->name; t++)
        wf_error(WF_INVALID, "%s %s", wf_last_error(), t->name);
    return NULL;
}

const char *wf_target_name(int position) {
    return position >= 0 && (size_t)position < sizeof targets / sizeof *targets
               ? targets[position].name
               : NULL;
}
