#ifndef CODEGEN_LLD_H
#define CODEGEN_LLD_H

#include "codegen/bytes.h"

#ifdef __cplusplus
extern "C" {
#endif

// Replaces an ELF object with the shared object made of it.
wf_status link_shared_object(bytes *code, bool self_contained);

#ifdef __cplusplus
}
#endif

#endif
