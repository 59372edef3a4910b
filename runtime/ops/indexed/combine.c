// How updates combine: from a caller's wf_update to the arithmetic in a kernel.
#include "runtime/ops/indexed/indexed.h"

static wf_value later(wf_value earlier, wf_value update) {
    (void)earlier;
    return update;
}

static wf_value step_or(wf_value state, wf_value element, wf_value position) {
    (void)position;
    return wf_or(state, element);
}

static const wf_reducer *reducer_of(wf_update_kind kind) {
    static const wf_reducer bitwise_or = {"or", wf_zero, step_or, wf_or, NULL, WF_NEVER_ROUNDS};
    static const char *const names[] = {[WF_UPDATE_ADD] = "sum",
                                        [WF_UPDATE_MULTIPLY] = "prod",
                                        [WF_UPDATE_MINIMUM] = "min",
                                        [WF_UPDATE_MAXIMUM] = "max"};
    return kind == WF_UPDATE_OR ? &bitwise_or : wf_reducer_named(names[kind]);
}

wf_status indexed_check_update(const wf_stream *stream, const wf_tensor *x,
                               const wf_tensor *indices, const wf_tensor *values,
                               const wf_update *how) {
    OPS_TRY(ops_check_output(stream, x, "x"));
    OPS_TRY(wf_tensor_check(stream, indices, "indices"));
    OPS_TRY(wf_tensor_check(stream, values, "values"));
    if (!how)
        return wf_error(WF_INVALID, "how is NULL");
    if (how->combine)
        return WF_OK;
    if ((unsigned)how->kind > WF_UPDATE_OR)
        return wf_error(WF_INVALID, "how has kind %d, which is no wf_update_kind", (int)how->kind);
    if (how->kind == WF_UPDATE_OR && wf_type_is_float(x->type))
        return wf_error(WF_INVALID, "x has type %s, but WF_UPDATE_OR needs bools or integers",
                        wf_type_name(x->type));
    return WF_OK;
}

update_key indexed_update_key(const wf_update *how, wf_type type, wf_type values_type) {
    update_key key = {how->combine ? how->combine : later, NULL, WF_UPDATE_REPLACE, type,
                      .values_type = values_type};
    if (!how->combine && how->kind != WF_UPDATE_REPLACE) {
        key.kind = how->kind;
        key.reducer = reducer_of(how->kind);
        key.combine = key.reducer->merge;
    }
    return key;
}

bool indexed_replaces(const update_key *key) {
    return key->combine == later;
}

// The bits of a built-in result that x keeps depend on no higher ones.
wf_type indexed_accumulator(const update_key *key) {
    if (key->reducer && wf_type_is_integer(key->type) && wf_type_size(key->type) <= sizeof(int32_t))
        return wf_type_is_signed(key->type) ? WF_I32 : WF_U32;
    return indexed_replaces(key) ? key->type : ops_accumulator(key->type);
}

wf_value indexed_widen(const update_key *key, wf_value value) {
    if (!wf_type_is_float(key->type))
        value = wf_cast(value, key->type);
    return wf_cast(value, indexed_accumulator(key));
}

// A user's function may branch, so it sees one lane at a time.
wf_value indexed_combine(const update_key *key, wf_value earlier, wf_value update) {
    int count = (int)ops_max(wf_type_lanes(wf_type_of(earlier)), 1);
    if (key->reducer)
        return key->combine(earlier, update);
    wf_value lanes[WF_MAX_LANES];
    for (int i = 0; i < count; i++)
        lanes[i] = wf_cast(key->combine(ops_part(earlier, i, count), ops_part(update, i, count)),
                           indexed_accumulator(key));
    return ops_join(lanes, count);
}

wf_value indexed_updated(const update_key *key, wf_value old, wf_value total) {
    return wf_cast(indexed_combine(key, wf_cast(old, indexed_accumulator(key)), total), key->type);
}
