#include "runtime/ops/staging.h"

static bool is_output(const ops_operands *operands, int position) {
    return (operands->more_outputs | 1) >> position & 1;
}

// Copying an output is enough for all inputs that overlap it to be read first.
static bool needs_copy(const ops_operands *operands, int position) {
    const wf_tensor *own = operands->at[position];
    if ((!operands->any_strides || operands->contiguous >> position & 1) &&
        !wf_tensor_is_contiguous(own))
        return true;
    for (int other = 0; is_output(operands, position) && other < OPS_MAX_OPERANDS; other++)
        if (other != position && operands->at[other] &&
            wf_tensors_overlap(own, operands->at[other]))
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

    bool written = is_output(operands, position);
    wf_status status = !written || operands->updates ? wf_op_copy(stream, &copy, original) : WF_OK;
    if (status == WF_OK)
        status = run_from(position + 1, stream, &staged, body, context);
    if (status == WF_OK && written)
        status = wf_op_copy(stream, original, &copy);
    wf_scratch_end(stream, &scratch);
    return status;
}

typedef struct staged_call {
    const ops_operands *operands;
    ops_body body;
    const void *context;
} staged_call;

static wf_status run_call(wf_stream *stream, const void *context) {
    const staged_call *call = context;
    return run_from(0, stream, call->operands, call->body, call->context);
}

wf_status ops_run_staged(wf_stream *stream, ops_operands operands, ops_body body,
                         const void *context) {
    return wf_launch_together(stream, run_call, &(staged_call){&operands, body, context});
}
