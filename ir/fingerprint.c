// A hash of what a kernel means. C compilers evaluate a call's arguments in different orders, so
// the same source may build its pure ops and its reads in different orders; the hash ignores those.
// Kernel folders are named by it, so it uses ops' names and not their numbers.
#include "ir/fingerprint.h"

#include <stdlib.h>
#include <string.h>

fingerprint mix(fingerprint so_far, const void *data, size_t size) {
    fingerprint pair[] = {so_far, XXH3_128bits(data, size)};
    return XXH3_128bits(pair, sizeof pair);
}

fingerprint mix_text(fingerprint so_far, const char *text) {
    return mix(so_far, text, text ? strlen(text) + 1 : 0);
}

static fingerprint of_settings(const ir_kernel *k) {
    const ir_settings *s = &k->settings;
    int32_t numbers[] = {s->block[0],  s->block[1],        s->block[2],       s->vector_width,
                         s->items,     s->blocks_per_core, (int32_t)s->index, s->unchecked,
                         s->line_info, s->serial};
    fingerprint print = mix(mix_text((fingerprint){0}, k->name), numbers, sizeof numbers);
    // A further setting counts only where it is on, so that other kernels keep their entries.
    return s->early_start ? mix_text(print, "early_start") : print;
}

static fingerprint of_instruction(const ir_kernel *k, ir_value v, const fingerprint *known) {
    const ir_instruction *in = ir_at(k, v);
    bool is_owned = in->op == IR_PARAMETER || in->op == IR_RESULT;
    uint64_t numbers[] = {in->type, in->flags, is_owned ? 0 : in->number, in->lanes};
    fingerprint own = mix_text(XXH3_128bits(numbers, sizeof numbers), ir_ops[in->op].name);
    for (int i = 0; i < in->count; i++)
        own = mix(own, &known[in->operands[i]], sizeof *known);
    if (ir_has(k, v, IR_MEMORY | IR_MESSAGE) && in->op != IR_REINTERPRET)
        own = mix_text(own, in->text);
    if (k->settings.line_info)
        own = mix(mix_text(own, in->place.file), (int[]){in->place.line, in->place.column},
                  2 * sizeof(int));
    return own;
}

static bool only_reads(const ir_kernel *k, ir_value v) {
    return ir_is(k, v, IR_LOAD) || ir_is(k, v, IR_GET) ||
           (ir_has(k, v, IR_CONVERGENT) && !ir_has(k, v, IR_EFFECT));
}

bool ir_fingerprint(const ir_kernel *k, fingerprint *out) {
    fingerprint *known = malloc(k->count * sizeof *known);
    if (!known)
        return false;
    // Effects form a chain. The reads between two links are summed, which forgets their order.
    fingerprint chain = of_settings(k), reads = {0};
    for (ir_value v = 1; v < k->count; v++) {
        known[v] = of_instruction(k, v, known);
        if (ir_has(k, v, IR_PURE))
            continue;
        known[v] = mix(chain, &known[v], sizeof *known);
        if (only_reads(k, v)) {
            reads = (fingerprint){reads.low64 + known[v].low64, reads.high64 + known[v].high64};
        } else {
            chain = mix(known[v], &reads, sizeof reads);
            reads = (fingerprint){0};
        }
    }
    free(known);
    *out = mix(chain, &reads, sizeof reads);
    return true;
}
