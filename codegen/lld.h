#ifndef CODEGEN_LLD_H
#define CODEGEN_LLD_H

#include "codegen/bytes.h"

#ifdef __cplusplus
extern "C" {
#endif

// Links one ELF object into a shared object.
wf_status link_shared_object(const char *object_path, bytes *out);

#ifdef __cplusplus
}
#endif

#endif
