// What NVIDIA's files share.
#ifndef CODEGEN_NVPTX_H
#define CODEGEN_NVPTX_H

#include "codegen/lower.h"
#include "ir/fragments.h"

#include <stdio.h>

// nvptx_matrices.c

value lower_nvptx_matrix(lowering *l, ir_value v);
// False if the store cannot be an asynchronous copy.
bool lower_async_store(lowering *l, ir_value v, value address);
// As the i32 that PTX takes.
value shared_address(const lowering *l, value pointer);
// PTX with no result, which keeps its place among accesses.
void order_ptx(lowering *l, const char *text, const char *constraints, value *arguments, int count);
// The results of inline PTX that has several.
LLVMTypeRef registers_of(const lowering *l, LLVMTypeRef type, int count);
value register_at(const lowering *l, value registers, int position);

// nvptx_warpgroups.c

void lower_warpgroup_op(lowering *l, ir_value v);

#endif
