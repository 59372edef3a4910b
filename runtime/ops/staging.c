#include "runtime/ops/staging.h"

#include "runtime/ops/axes.h"

wf_type ops_bits_type(size_t bytes) {
    return bytes == 1 ? WF_U8 : bytes == 2 ? WF_U16 : wf_vector(WF_U32, (int)bytes / 4);
}

typedef struct copy_key {
    wf_type type;
    int rank;
} copy_key;

static wf_kernel *build_copy(const void *bytes) {
    const copy_key *key = bytes;
    wf_kernel *k = ops_kernel("copy", OPS_THREADS);
    ops_place origin;
    wf_value from = wf_buffer(k, "from", key->type, WF_READ);
    origin.from = wf_scalar(k, "from_origin", WF_INDEX);
    wf_value to = wf_buffer(k, "to", key->type, WF_WRITE);
    origin.to = wf_scalar(k, "to_origin", WF_INDEX);
    ops_walk walk = ops_declare_walk(k, "axis", key->rank);

    ops_place place = ops_locate(&walk, origin, wf_global_id(k));
    wf_store(to, place.to, wf_load(from, place.from));
    return k;
}

wf_status ops_copy(wf_stream *stream, const wf_tensor *to, const wf_tensor *from) {
    int64_t count = wf_tensor_count(to);
    if (count == 0)
        return WF_OK;
    ops_axes axes = {0};
    for (int axis = 0; axis < to->rank; axis++)
        ops_axes_insert(&axes, (ops_axis){to->shape[axis], wf_tensor_stride(from, axis),
                                          wf_tensor_stride(to, axis)});
    ops_axes_merge(&axes);

    ops_arguments arguments = {0};
    ops_pass_span(&arguments, from);
    ops_pass_span(&arguments, to);
    ops_pass_axes(&arguments, &axes);
    copy_key key = {ops_bits_type(wf_type_size(to->type)), axes.rank};
    return wf_launch_with(stream, wf_kernel_cached(build_copy, &key, sizeof key),
                          (wf_size){count, 1, 1}, arguments.at, arguments.count);
}

// Copying the output is enough for all inputs that overlap it to be read first.
static bool needs_copy(const ops_operands *operands, int position) {
    if (!operands->any_strides && !wf_tensor_is_contiguous(operands->at[position]))
        return true;
    for (int input = 1; position == 0 && input < OPS_MAX_OPERANDS; input++)
        if (operands->at[input] && wf_tensors_overlap(operands->at[0], operands->at[input]))
            return true;
    return false;
}

static wf_status run_from(int position, wf_stream *stream, const ops_operands *operands,
                          ops_body body, const void *context) {
    if (position >= OPS_MAX_OPERANDS || !operands->at[position])
        return body(stream, operands->at, context);
    if (!needs_copy(operands, position))
        return run_from(position + 1, stream, operands, body, context);

    const wf_tensor *original = operands->at[position];
    wf_scratch scratch;
    OPS_TRY(
        wf_scratch_begin(stream, ops_bytes(original->type, wf_tensor_count(original)), &scratch));
    wf_tensor copy = *original;
    copy.data = scratch.memory;
    copy.strided = false;
    ops_operands staged = *operands;
    staged.at[position] = &copy;

    bool is_output = position == 0;
    wf_status status = !is_output || operands->updates ? ops_copy(stream, &copy, original) : WF_OK;
    if (status == WF_OK)
        status = run_from(position + 1, stream, &staged, body, context);
    if (status == WF_OK && is_output)
        status = ops_copy(stream, original, &copy);
    wf_scratch_end(stream, &scratch);
    return status;
}

wf_status ops_run_staged(wf_stream *stream, ops_operands operands, ops_body body,
                         const void *context) {
    return run_from(0, stream, &operands, body, context);
}
