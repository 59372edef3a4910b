#ifndef IR_FINGERPRINT_H
#define IR_FINGERPRINT_H

#include "ir/ir.h"

#include <xxhash.h>

typedef XXH128_hash_t fingerprint;

// False if memory is out.
bool ir_fingerprint(const ir_kernel *k, fingerprint *out);
fingerprint mix(fingerprint so_far, const void *data, size_t size);
fingerprint mix_text(fingerprint so_far, const char *text);

#endif
