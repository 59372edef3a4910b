// Showing kernels as IR after any pass, or as what LLVM makes of them.
#include "runtime/device.h"

const char *wf_pass_name(int position) {
    const pass_info *info = pipeline;
    while (info->name && position-- > 0)
        info++;
    return position < -1 ? NULL : info->name;
}

static wf_status check_pass_name(const char *name) {
    for (const pass_info *info = pipeline; info->name; info++)
        if (strcmp(name, info->name) == 0 || strcmp(name, "all") == 0)
            return WF_OK;
    wf_error(WF_INVALID, "there is no pass '%s'; the passes are", name);
    for (const pass_info *info = pipeline; info->name; info++)
        wf_error(WF_INVALID, "%s %s", wf_last_error(), info->name);
    return WF_INVALID;
}

static wf_status print_after(FILE *out, const ir_kernel *source, const char *after,
                             pass_options options) {
    bool all = strcmp(after, "all") == 0, done = false;
    ir_kernel *k = NULL;
    for (const pass_info *info = pipeline; info->name && !done; info++) {
        done = strcmp(after, info->name) == 0;
        options.remarks = all || done ? out : NULL;
        if (options.remarks)
            fprintf(out, "%s// After %s\n", all && k ? "\n" : "", info->name);
        ir_kernel *before = k;
        k = run_pass(info, before ? before : source, &options);
        ir_kernel_free(before);
        if (!k)
            return wf_last_status();
        if (options.remarks)
            done |= !ir_print(out, k);
    }
    ir_kernel_free(k);
    return WF_OK;
}

static wf_status dump_ir(const wf_instance *instances, int count, const char *after,
                         const target *t, bytes *text) {
    FILE *out = open_memstream(&text->data, &text->size);
    wf_status status = after ? check_pass_name(after) : WF_OK;
    bool written = out;
    for (int i = 0; i < count && written && !status; i++) {
        fputs(i ? "\n" : "", out);
        if (after)
            status = print_after(out, instances[i].kernel->ir, after,
                                 options_for(t, instances[i].variant));
        else
            written = ir_print(out, instances[i].kernel->ir);
    }
    written &= out && !fclose(out);
    return written ? status : out_of_host_memory();
}

static wf_status dump_code(const wf_instance *instances, int count, wf_emit emit, const target *t,
                           bytes *code) {
    ir_kernel **kernels = (ir_kernel **)calloc((size_t)count + 1, sizeof(ir_kernel *));
    if (!kernels)
        return out_of_host_memory();
    wf_status status = WF_OK;
    for (int i = 0; i < count && !status; i++) {
        pass_options options = options_for(t, instances[i].variant);
        kernels[i] = run_pipeline(instances[i].kernel->ir, &options);
        status = kernels[i] ? WF_OK : wf_last_status();
    }
    compiled_code compiled = {0};
    if (!status)
        status = generate_code(kernels, count, t, emit, &compiled);
    *code = compiled.code;
    free(compiled.messages.data);
    for (int i = 0; i < count; i++)
        ir_kernel_free(kernels[i]);
    free((void *)kernels);
    return status;
}

static wf_status dump(const wf_instance *instances, int count, const wf_dump_options *options,
                      bytes *out) {
    const target *t = find_target(options->target ? options->target : "cpu");
    if (!t)
        return WF_INVALID;
    if (count < 0 || (unsigned)options->emit > WF_EMIT_BINARY)
        return wf_error(WF_INVALID, "wf_dump: the count or the form to emit is out of range");
    if (options->after && options->emit != WF_EMIT_IR)
        return wf_error(WF_INVALID, "only IR can be shown after a pass");
    for (int i = 0; i < count; i++)
        if (finish_kernel(instances[i].kernel))
            return wf_last_status();
    return options->emit == WF_EMIT_IR ? dump_ir(instances, count, options->after, t, out)
                                       : dump_code(instances, count, options->emit, t, out);
}

char *wf_dump(const wf_instance *instances, int count, const wf_dump_options *options,
              size_t *size) {
    bytes out = {0};
    if (dump(instances, count, options ? options : &(wf_dump_options){0}, &out)) {
        free(out.data);
        out = (bytes){0};
    }
    if (size)
        *size = out.size;
    return out.data;
}

char *wf_kernel_dump(wf_kernel *kernel, const wf_dump_options *options, size_t *size) {
    wf_instance usual = usual_instance(study_kernel(kernel) ? kernel : NULL);
    usual.variant.in_range = false;
    return usual.kernel ? wf_dump(&usual, 1, options, size) : NULL;
}
