// The text form. Parsing what this writes, and printing again, gives the same text.
#include "ir/ir.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

// A value is written %name, %name.2 if the name is taken, or as a number if it has none.
typedef struct label {
    const char *name;
    uint32_t number;
    uint32_t users; // of this name, kept by its first
} label;

typedef struct printer {
    FILE *out;
    const ir_kernel *k;
    label *labels;
    void *names; // a search tree of labels
    uint32_t unnamed;
} printer;

static const char letters[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

bool ir_is_identifier(const char *text) {
    return *text && !(*text >= '0' && *text <= '9') && !text[strspn(text, letters)];
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const label *)a)->name, ((const label *)b)->name);
}

static void keep(void *node) {
    (void)node;
}

static void print_quoted(FILE *out, const char *text) {
    fputc('"', out);
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\' || byte == '\n')
            fprintf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else if (byte < ' ' || byte == 0x7F)
            fprintf(out, "\\x%02x", byte);
        else
            fputc(byte, out);
    }
    fputc('"', out);
}

static void print_label(printer *p, ir_value v) {
    const label *own = &p->labels[v];
    if (!own->name)
        fprintf(p->out, "%%%u", own->number);
    else
        fprintf(p->out, own->number > 1 ? "%%%s.%u" : "%%%s", own->name, own->number);
}

static void print_definition(printer *p, ir_value v, bool typed) {
    label *own = &p->labels[v];
    own->name = ir_at(p->k, v)->text;
    label **first = own->name ? tsearch(own, &p->names, compare_names) : NULL;
    own->number = first ? ++(*first)->users : p->unnamed++;
    print_label(p, v);
    if (typed)
        fprintf(p->out, ": %s", wf_type_name(ir_type(p->k, v)));
}

// Whether the parser would give a constant operand its type without being told.
static bool is_implied(const ir_kernel *k, const ir_instruction *user, int position) {
    ir_value others[WF_MAX_LANES];
    ir_instruction bare = *user;
    bare.operands = others;
    bare.count = user->count < WF_MAX_LANES ? user->count : WF_MAX_LANES;
    for (int i = 0; i < bare.count; i++)
        others[i] = ir_is(k, user->operands[i], IR_CONSTANT) ? 0 : user->operands[i];
    wf_type type = ir_type(k, user->operands[position]);
    ir_literal_kind kind = wf_type_is_float(type)     ? IR_FLOAT_LITERAL
                           : wf_type_is_integer(type) ? IR_INT_LITERAL
                                                      : IR_BOOL_LITERAL;
    return ir_literal_type(k, &bare, position, kind) == type;
}

static void print_operand(printer *p, const char *before, const ir_instruction *user,
                          int position) {
    fputs(before, p->out);
    const ir_instruction *in = ir_at(p->k, user->operands[position]);
    if (in->op != IR_CONSTANT) {
        print_label(p, user->operands[position]);
        return;
    }
    char text[IR_NUMBER_TEXT];
    fputs(ir_number_text(in->type, in->number, text), p->out);
    if (!is_implied(p->k, user, position))
        fprintf(p->out, ":%s", wf_type_name(in->type));
}

static void print_attributes(printer *p, const ir_instruction *in) {
    unsigned shown = in->flags | (in->number ? ir_ops[in->op].attributes & IR_NUMBERED : 0);
    const char *before = " [";
    for (const ir_attribute_info *attribute = ir_attributes; attribute->name; attribute++) {
        if (!(shown & attribute->flag))
            continue;
        fprintf(p->out, "%s%s", before, attribute->name);
        before = ", ";
        uint64_t number = attribute->flag == IR_VECTORIZE               ? in->lanes
                          : attribute->flag & (IR_NUMBERED | IR_UNROLL) ? in->number
                                                                        : 0;
        if (number)
            fprintf(p->out, "=%" PRIu64, number);
    }
    if (shown)
        fputc(']', p->out);
}

static void print_statement(printer *p, ir_value v, int depth);

static void print_region(printer *p, const char *before, ir_value region, int depth) {
    fprintf(p->out, "%s {\n", before);
    IR_EACH(v, p->k, region)
        print_statement(p, v, depth + 1);
    if (ir_at(p->k, ir_region_end(p->k, region))->count)
        print_statement(p, ir_region_end(p->k, region), depth + 1);
    fprintf(p->out, "%*s}", 2 * depth, "");
}

static void print_control(printer *p, ir_value v, int depth) {
    const ir_kernel *k = p->k;
    const ir_instruction *in = ir_at(k, v);
    if (in->op == IR_IF)
        print_operand(p, " ", in, 0);
    if (in->op == IR_FOR) {
        fputc(' ', p->out);
        print_definition(p, ir_loop_index(v), false);
        print_operand(p, " = ", in, 0);
        print_operand(p, " to ", in, 1);
        if (!ir_is_constant(k, in->operands[2], 1))
            print_operand(p, " step ", in, 2);
    }
    int carried = ir_carried_count(k, v);
    for (int i = 0; i < carried; i++) {
        fputs(i ? ", " : " with ", p->out);
        print_definition(p, ir_carried(k, v, i), false);
        print_operand(p, " = ", in, in->count - carried + i);
    }
    print_attributes(p, in);
    print_region(p, "", v, depth);
    ir_value second = ir_second(k, v);
    if (in->op == IR_WHILE)
        print_region(p, " do", second, depth);
    else if (in->op == IR_IF &&
             (ir_result_count(k, v) || ir_statement_from(k, second + 1) < ir_region_end(k, second)))
        print_region(p, " else", second, depth);
}

static void print_statement(printer *p, ir_value v, int depth) {
    const ir_instruction *in = ir_at(p->k, v);
    bool is_control = ir_has(p->k, v, IR_CONTROL), is_message = ir_has(p->k, v, IR_MESSAGE);
    int results = is_control ? ir_result_count(p->k, v) : in->type != WF_VOID;
    fprintf(p->out, "%*s", 2 * depth, "");
    for (int i = 0; i < results; i++) {
        print_definition(p, is_control ? ir_result(p->k, v, i) : v, true);
        fputs(i + 1 < results ? ", " : " = ", p->out);
    }
    fputs(ir_ops[in->op].name, p->out);
    if (is_message) {
        fputc(' ', p->out);
        print_quoted(p->out, in->text);
    }
    if (is_control) {
        print_control(p, v, depth);
    } else {
        for (int i = 0; i < in->count; i++)
            print_operand(p, i || is_message ? ", " : " ", in, i);
        print_attributes(p, in);
    }
    fputc('\n', p->out);
}

static void print_settings(FILE *out, const ir_settings *settings) {
    const int *block = settings->block;
    fprintf(out, " [block=%d", block[0]);
    if (block[1] * block[2] > 1)
        fprintf(out, block[2] > 1 ? "x%dx%d" : "x%d", block[1], block[2]);
    if (settings->index != WF_INDEX)
        fprintf(out, ", index=%s", wf_type_name(settings->index));
    if (settings->vector_width)
        fprintf(out, ", vector_width=%d", settings->vector_width);
    if (settings->items > 1)
        fprintf(out, ", items=%d", settings->items);
    if (settings->blocks_per_core)
        fprintf(out, ", blocks_per_core=%d", settings->blocks_per_core);
    fprintf(out, "%s%s%s%s]", settings->unchecked ? ", unchecked" : "",
            settings->line_info ? ", line_info" : "", settings->early_start ? ", early_start" : "",
            settings->serial ? ", serial" : "");
}

bool ir_print(FILE *out, const ir_kernel *k) {
    printer p = {.out = out, .k = k, .labels = calloc(k->count, sizeof(label))};
    if (!p.labels)
        return false;
    fputs("kernel ", out);
    if (ir_is_identifier(k->name))
        fputs(k->name, out);
    else
        print_quoted(out, k->name);
    print_settings(out, &k->settings);
    fputs(" {\n", out);
    for (int i = 0; i < k->parameter_count; i++)
        print_statement(&p, k->parameters[i], 1);
    for (ir_value v = 1; v < k->count; v++)
        if (ir_is(k, v, IR_SHARED))
            print_statement(&p, v, 1);
    IR_EACH(v, k, 0)
        print_statement(&p, v, 1);
    fputs("}\n", out);
    tdestroy(p.names, keep);
    free(p.labels);
    return !ferror(out);
}
