// The rules that every instruction meets before it joins a kernel:
//
// - Its operands are as many as ops.def says, of the kinds and types that it says, and in scope.
// - Buffers and variables are not values: only m and v operands take them.
// - It has only the attributes that its op allows.
// - A yield matches its region: both arms of an if alike, a loop's like its first values.
// - A buffer is read or written only as it was declared.
#include "ir/fragments.h"

#include <string.h>

char ir_operand_letter(ir_op op, int position) {
    const char *letters = ir_ops[op].operands;
    int count = (int)strlen(letters);
    if (position < count)
        return op == IR_CONSTRUCT ? 't' : letters[position];
    return op == IR_CONSTRUCT ? 't' : '*';
}

// The type of the t operands, or else of the first.
static wf_type own_type(const ir_kernel *k, const ir_instruction *in) {
    for (int i = 0; i < in->count; i++)
        if (in->operands[i] && ir_operand_letter(in->op, i) == 't')
            return ir_type(k, in->operands[i]);
    return in->count && in->op != IR_SELECT ? ir_type(k, in->operands[0]) : WF_VOID;
}

static wf_type element_type(const ir_kernel *k, const ir_instruction *in) {
    wf_type type = ir_type(k, in->operands[0]);
    return in->op == IR_INSERT ? wf_type_scalar(type) : type;
}

wf_type ir_literal_type(const ir_kernel *k, const ir_instruction *in, int position,
                        ir_literal_kind kind) {
    char letter = ir_operand_letter(in->op, position);
    wf_type type = letter == 't'                    ? own_type(k, in)
                   : letter == 'e'                  ? element_type(k, in)
                   : letter == 'b' || letter == 'c' ? WF_BOOL
                                                    : WF_VOID;
    if (type)
        return type;
    return kind == IR_FLOAT_LITERAL  ? WF_F32
           : kind == IR_BOOL_LITERAL ? WF_BOOL
                                     : k->settings.index;
}

static const char *describe(const ir_kernel *k, ir_value v) {
    if (ir_has(k, v, IR_MEMORY))
        return "a buffer";
    return ir_is(k, v, IR_VAR) ? "a variable" : wf_type_name(ir_type(k, v));
}

// What operand `position` should have been, or NULL if it is right.
static const char *unmet_need(const ir_kernel *k, const ir_instruction *in, int position) {
    ir_value v = in->operands[position];
    wf_type type = ir_type(k, v), own = own_type(k, in);
    char letter = ir_operand_letter(in->op, position);
    if (letter == 'm')
        return ir_has(k, v, IR_MEMORY) ? NULL : "a buffer";
    if (letter == 'v')
        return ir_is(k, v, IR_VAR) ? NULL : "a variable";
    if (ir_has(k, v, IR_MEMORY) || ir_is(k, v, IR_VAR) || !ir_is_data(type))
        return "a value";
    switch (letter) {
    case 't': return type == own ? NULL : wf_type_name(own);
    case 'e': return type == element_type(k, in) ? NULL : wf_type_name(element_type(k, in));
    case 'i': return wf_type_is_integer(type) && wf_type_lanes(type) == 1 ? NULL : "an integer";
    case 'b': return type == WF_BOOL ? NULL : "bool";
    case 'c': return type == WF_BOOL || type == ir_with_scalar(own, WF_BOOL) ? NULL : "bool";
    default: return NULL;
    }
}

static bool verify_operands(ir_kernel *k, const ir_instruction *in) {
    const ir_op_info *info = &ir_ops[in->op];
    int fixed = (int)strcspn(info->operands, "*");
    bool open_ended = info->operands[fixed];
    IR_REQUIRE(open_ended ? in->count >= fixed : in->count == fixed,
               "%s takes %s%d operand%s, not %d", info->name, open_ended ? "at least " : "", fixed,
               fixed == 1 ? "" : "s", in->count);
    IR_REQUIRE(in->count <= IR_MAX_OPERANDS, "%s has more than %d operands", info->name,
               IR_MAX_OPERANDS);
    for (int i = 0; i < in->count; i++) {
        ir_value v = in->operands[i];
        IR_REQUIRE(ir_in_scope(k, v), "%s: operand %d, from line %d, is used outside its block",
                   info->name, i + 1, ir_at(k, v)->place.line);
        const char *need = unmet_need(k, in, i);
        IR_REQUIRE(!need, "%s: operand %d is %s, but must be %s", info->name, i + 1, describe(k, v),
                   need);
    }
    wf_type own = own_type(k, in);
    IR_REQUIRE(!own || info->accepts & ir_scalar(own)->kind, "%s takes %s, not %s", info->name,
               info->accepts_text, wf_type_name(own));
    return true;
}

static wf_type result_type(const ir_kernel *k, const ir_instruction *in) {
    wf_type own = own_type(k, in);
    switch (ir_ops[in->op].result) {
    case IR_GIVES_GIVEN: return in->type;
    case IR_GIVES_SAME: return own;
    case IR_GIVES_BOOLS: return ir_with_scalar(own, WF_BOOL);
    case IR_GIVES_LANE: return wf_type_scalar(own);
    case IR_GIVES_VECTOR: return wf_vector(own, in->count);
    case IR_GIVES_INDEX: return k->settings.index;
    case IR_GIVES_MASK: return WF_U64;
    default: return WF_VOID;
    }
}

static bool verify_result(ir_kernel *k, ir_instruction *in) {
    const ir_op_info *info = &ir_ops[in->op];
    wf_type type = result_type(k, in);
    IR_REQUIRE(in->op != IR_CONSTRUCT || type, "construct takes 1 to %d scalars", WF_MAX_LANES);
    IR_REQUIRE(info->result == IR_GIVES_NOTHING || ir_is_data(type), "%s needs a type", info->name);
    IR_REQUIRE(!in->type || in->type == type, "%s gives %s, not %s", info->name, wf_type_name(type),
               wf_type_name(in->type));
    in->type = type;
    return true;
}

static bool is_vector_width(uint64_t lanes) {
    return lanes <= WF_MAX_LANES && (lanes & (lanes - 1)) == 0;
}

static bool verify_attributes(ir_kernel *k, const ir_instruction *in) {
    const ir_op_info *info = &ir_ops[in->op];
    unsigned stray = in->flags & ~info->attributes;
    for (const ir_attribute_info *attribute = ir_attributes; stray && attribute->name; attribute++)
        IR_REQUIRE(!(stray & attribute->flag), "%s cannot be '%s'", info->name, attribute->name);
    IR_REQUIRE(!stray, "%s: unknown flags %#x", info->name, stray);
    IR_REQUIRE((in->flags & IR_SCOPES) != IR_SCOPES, "%s has two scopes", info->name);
    IR_REQUIRE(!in->text || strlen(in->text) <= IR_MAX_TEXT,
               "a name or format is over %d bytes long", IR_MAX_TEXT);
    if (info->attributes & IR_AXIS) {
        uint64_t axes = in->count ? ir_at(k, in->operands[0])->number : 3;
        IR_REQUIRE(in->number < axes, "%s: there is no axis %d among %d", info->name,
                   (int)in->number, (int)axes);
    }
    IR_REQUIRE(!(in->flags & IR_UNROLL) || in->number <= IR_MAX_INSTRUCTIONS,
               "a loop unrolls by at most %d", IR_MAX_INSTRUCTIONS);
    IR_REQUIRE(is_vector_width(in->lanes), "a loop vectorizes to 1, 2, 4, 8 or 16 lanes");
    return true;
}

static bool is_indexed(wf_type type) {
    return wf_type_scalar(type) == WF_INDEX;
}

static bool verify_parameter(ir_kernel *k, const ir_instruction *in) {
    IR_REQUIRE(k->parameter_count < WF_MAX_PARAMETERS, "a kernel has at most %d parameters",
               WF_MAX_PARAMETERS);
    for (int i = 0; i < k->parameter_count; i++)
        IR_REQUIRE(strcmp(ir_at(k, k->parameters[i])->text, in->text),
                   "there is already a parameter '%s'", in->text);
    if (in->op == IR_SCALAR)
        IR_REQUIRE(wf_type_lanes(in->type) == 1, "scalar '%s' cannot be a vector", in->text);
    if (in->op != IR_BUFFER)
        return true;
    IR_REQUIRE(in->flags & (IR_READ | IR_WRITE), "buffer '%s' is neither read nor write", in->text);
    IR_REQUIRE(!is_indexed(in->type), "buffer '%s' cannot hold index, whose size varies", in->text);
    IR_REQUIRE(in->number <= WF_MAX_RANK, "buffer '%s': the highest rank is %d", in->text,
               WF_MAX_RANK);
    IR_REQUIRE(!in->number || wf_type_lanes(in->type) == 1,
               "strided buffer '%s' cannot hold vectors", in->text);
    return true;
}

static bool verify_array(ir_kernel *k, const ir_instruction *in) {
    IR_REQUIRE(in->number >= 1 && in->number <= IR_MAX_NARROW / 128,
               "array '%s' needs a length from 1 to %d", in->text, IR_MAX_NARROW / 128);
    if (in->op == IR_PRIVATE && !k->lowered)
        k->private_bytes += in->number * wf_type_size(in->type);
    IR_REQUIRE(k->private_bytes <= IR_MAX_PRIVATE_BYTES, "private arrays take more than %d bytes",
               IR_MAX_PRIVATE_BYTES);
    return true;
}

static bool verify_access(ir_kernel *k, const ir_instruction *in) {
    const ir_op_info *info = &ir_ops[in->op];
    const ir_instruction *root = ir_at(k, ir_root(k, in->operands[0]));
    if (root->op == IR_BUFFER) {
        IR_REQUIRE(!(info->traits & IR_WRITES) || root->flags & IR_WRITE,
                   "%s: buffer '%s' is read-only", info->name, root->text);
        IR_REQUIRE(info->traits & IR_WRITES || root->flags & IR_READ,
                   "%s: buffer '%s' is write-only", info->name, root->text);
    }
    if (!(info->traits & IR_ATOMIC))
        return true;
    IR_REQUIRE(root->op != IR_PRIVATE, "%s: array '%s' is private", info->name, root->text);
    IR_REQUIRE(in->op == IR_ATOMIC_ADD || wf_type_lanes(own_type(k, in)) == 1,
               "%s takes scalars, not %s", info->name, wf_type_name(own_type(k, in)));
    return true;
}

static bool verify_reinterpret(ir_kernel *k, ir_instruction *in) {
    const ir_instruction *root = ir_at(k, in->operands[0]);
    IR_REQUIRE(root->op == IR_BUFFER || root->op == IR_SHARED || root->op == IR_DYNAMIC_SHARED,
               "reinterpret takes a buffer or shared memory as it was declared");
    IR_REQUIRE(is_indexed(in->type) == is_indexed(root->type),
               "reinterpret: index has no fixed size");
    return true;
}

static bool verify_message(ir_kernel *k, const ir_instruction *in) {
    const char *name = ir_ops[in->op].name;
    IR_REQUIRE(in->text, "%s needs a format", name);
    IR_REQUIRE(in->count <= IR_MAX_MESSAGE_VALUES, "%s takes at most %d values", name,
               IR_MAX_MESSAGE_VALUES);
    wf_type types[IR_MAX_MESSAGE_VALUES] = {0};
    for (int i = 0; i < in->count; i++)
        types[i] = ir_type(k, in->operands[i]);
    const char *problem = ir_check_format(in->text, types, in->count);
    IR_REQUIRE(!problem, "%s: %s", name, problem);
    return true;
}

static bool verify_yielded(ir_kernel *k, const ir_instruction *in, const ir_value *like,
                           int count) {
    IR_REQUIRE(in->count == count, "this region must yield %d value%s, not %d", count,
               count == 1 ? "" : "s", in->count);
    for (int i = 0; i < count; i++)
        IR_REQUIRE(ir_type(k, in->operands[i]) == ir_type(k, like[i]),
                   "yield: operand %d is %s, but must be %s", i + 1, describe(k, in->operands[i]),
                   describe(k, like[i]));
    return true;
}

static bool verify_yield(ir_kernel *k, const ir_instruction *in) {
    IR_REQUIRE(k->region, "there is no block to end");
    ir_value control = ir_control_of(k, k->region);
    bool first = control == k->region;
    if (ir_is(k, control, IR_IF))
        return first ||
               verify_yielded(k, in, ir_at(k, k->region)->operands, ir_at(k, k->region)->count);
    if (!ir_is(k, control, IR_WHILE) || !first)
        return verify_yielded(k, in, ir_firsts(k, control), ir_carried_count(k, control));
    IR_REQUIRE(in->count && ir_type(k, in->operands[0]) == WF_BOOL,
               "the condition of a while must be a bool");
    return true;
}

// Exits go with variables: a region that they leave has nothing to yield.
static bool verify_exit(ir_kernel *k, const ir_instruction *in) {
    const char *name = ir_ops[in->op].name;
    for (ir_value region = k->region; region;) {
        ir_value control = ir_control_of(k, region);
        IR_REQUIRE(!ir_is(k, region, IR_WHILE), "%s stands in the condition of a while", name);
        bool gives = ir_is(k, control, IR_WHILE) && ir_result_count(k, control);
        IR_REQUIRE(!ir_carried_count(k, control) && !gives,
                   "%s leaves a loop that carries or gives values; use variables there", name);
        if (in->op != IR_RETURN && !ir_is(k, control, IR_IF))
            return true;
        region = ir_at(k, control)->region;
    }
    IR_REQUIRE(in->op == IR_RETURN, "%s stands outside any loop", name);
    return true;
}

static bool has_plain_bits(wf_type type) {
    return !is_indexed(type) && wf_type_scalar(type) != WF_BOOL;
}

static bool verify_conversion(ir_kernel *k, const ir_instruction *in) {
    wf_type from = own_type(k, in), to = in->type;
    bool sound = in->op == IR_CAST        ? wf_type_lanes(from) == wf_type_lanes(to)
                 : in->op == IR_BROADCAST ? from == wf_type_scalar(to)
                                          : has_plain_bits(from) && has_plain_bits(to) &&
                                                wf_type_size(from) == wf_type_size(to);
    IR_REQUIRE(sound, "%s cannot make %s from %s", ir_ops[in->op].name, wf_type_name(to),
               wf_type_name(from));
    return true;
}

static bool verify_particular(ir_kernel *k, ir_instruction *in) {
    const char *name = ir_ops[in->op].name;
    wf_type own = own_type(k, in);
    const ir_instruction *last = ir_at(k, in->count ? in->operands[in->count - 1] : 0);
    switch (in->op) {
    case IR_SHARED:
    case IR_PRIVATE: return verify_array(k, in);
    case IR_REINTERPRET: return verify_reinterpret(k, in);
    case IR_YIELD: return verify_yield(k, in);
    case IR_CAST:
    case IR_BITCAST:
    case IR_BROADCAST: return verify_conversion(k, in);
    case IR_EXTENT:
    case IR_STRIDE:
    case IR_ORIGIN:
        IR_REQUIRE(last->op == IR_BUFFER && last->number, "%s takes a strided buffer", name);
        return true;
    case IR_EXTRACT:
    case IR_INSERT: {
        const ir_instruction *lane = ir_at(k, in->operands[1]);
        IR_REQUIRE(k->lowered || lane->op != IR_CONSTANT ||
                       lane->number < (uint64_t)wf_type_lanes(own),
                   "%s: %s has no lane %lld", name, wf_type_name(own),
                   (long long)ir_to_int(lane->type, lane->number));
        return true;
    }
    case IR_FOR: {
        const ir_instruction *step = ir_at(k, in->operands[2]);
        IR_REQUIRE(wf_type_lanes(own) == 1, "for counts in scalars, not %s", wf_type_name(own));
        IR_REQUIRE(k->lowered || step->op != IR_CONSTANT || ir_trip_count(own, 0, 1, step->number),
                   "the step of a for must be positive");
        return true;
    }
    case IR_MATCH:
        IR_REQUIRE(wf_type_lanes(own) == 1, "match takes a scalar, not %s", wf_type_name(own));
        return true;
    case IR_DIVISOR_MAGIC:
    case IR_DIVISOR_SHIFT:
        IR_REQUIRE(ir_is_known_at_launch(k, in->operands[0]), "%s takes a value given at launch",
                   name);
        return true;
    default: return !(ir_ops[in->op].traits & IR_MATRIX) || ir_verify_matrix_op(k, in);
    }
}

bool ir_verify(ir_kernel *k, ir_instruction *in) {
    unsigned traits = ir_ops[in->op].traits;
    if (traits & IR_IS_PARAMETER || in->op == IR_SHARED || in->op == IR_PRIVATE) {
        const char *name = ir_ops[in->op].name;
        IR_REQUIRE(in->text, "%s needs a name that is an identifier", name);
        IR_REQUIRE(ir_is_identifier(in->text), "%s '%.40s': its name must be an identifier", name,
                   in->text);
    }
    bool needs_threads = traits & IR_CONVERGENT || (traits & IR_PER_THREAD && traits & IR_PURE);
    IR_REQUIRE(!needs_threads || !k->settings.serial, "%s: a serial kernel has no threads",
               ir_ops[in->op].name);
    return verify_operands(k, in) && verify_result(k, in) && verify_particular(k, in) &&
           verify_attributes(k, in) && (!(traits & IR_IS_PARAMETER) || verify_parameter(k, in)) &&
           (!(traits & (IR_READS | IR_WRITES)) || verify_access(k, in)) &&
           (!(traits & IR_MESSAGE) || verify_message(k, in)) &&
           (!(traits & IR_EXITS) || verify_exit(k, in));
}

bool ir_verify_settings(ir_kernel *k) {
    const ir_settings *settings = &k->settings;
    const int *block = settings->block;
    IR_REQUIRE(strlen(k->name) <= IR_MAX_TEXT, "a kernel's name is over %d bytes long",
               IR_MAX_TEXT);
    IR_REQUIRE(block[0] > 0 && block[1] > 0 && block[2] > 0 && block[2] <= 64 &&
                   (double)block[0] * block[1] * block[2] <= (double)WF_MAX_THREADS,
               "a block has 1 to %d threads, and at most 64 on axis 2, not %d x %d x %d",
               WF_MAX_THREADS, block[0], block[1], block[2]);
    IR_REQUIRE(is_vector_width((uint64_t)settings->vector_width) && settings->items &&
                   is_vector_width((uint64_t)settings->items),
               "a kernel's vector width is 1, 2, 4, 8 or 16");
    IR_REQUIRE(settings->blocks_per_core >= 0 && settings->blocks_per_core <= 32,
               "a core holds at most 32 blocks");
    return true;
}
