// Reads the text form, as docs/ir.md gives it. Types and scopes are left to ir_emit to check.
#include "ir/lex.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

// Text without a version line is version 1 for ever. A change that would give old text another
// meaning, or refuse it, needs a new number.
enum { TEXT_VERSION = 1 };

typedef struct binding {
    const char *label;
    ir_value value;
    wf_type type; // as written, if it was
    ir_place place;
    struct binding *next; // in the same statement
} binding;

// Only one statement's operands are pending at a time, since regions follow them.
typedef struct parser {
    lexer lexer;
    ir_kernel *k;
    void *bindings; // a search tree
    int count;
    ir_value operands[IR_MAX_OPERANDS]; // 0 where a literal waits for its type
    ir_literal literals[IR_MAX_OPERANDS];
} parser;

static int compare_labels(const void *a, const void *b) {
    return strcmp(((const binding *)a)->label, ((const binding *)b)->label);
}

static void keep(void *node) {
    (void)node;
}

static wf_type parse_type(parser *p) {
    wf_type type = p->lexer.kind == TOKEN_WORD ? wf_type_parse(p->lexer.text) : WF_VOID;
    if (!type)
        lex_unexpected(&p->lexer, "a type");
    lex_next(&p->lexer);
    return wf_type_scalar(type) == WF_INDEX ? ir_with_scalar(type, p->k->settings.index) : type;
}

static int parse_count(parser *p) {
    ir_literal literal = {0};
    if (!lex_literal(&p->lexer, &literal) || literal.kind != IR_UINT_LITERAL ||
        literal.bits > IR_MAX_NARROW)
        lex_unexpected(&p->lexer, "a count");
    lex_next(&p->lexer);
    return p->k->error ? 0 : (int)literal.bits;
}

// Appends "%label" or "%label: type" to a list, and returns the list's new end.
static binding **parse_binding(parser *p, binding **end) {
    lexer *l = &p->lexer;
    if (l->kind != TOKEN_LABEL || !*l->text)
        lex_unexpected(l, "a %name");
    else if (strcspn(l->text, ".") > IR_MAX_TEXT)
        lex_unexpected(l, "a shorter name");
    binding *b = *end = ir_allocate(p->k, sizeof *b);
    if (!b)
        return end;
    *b = (binding){.label = ir_keep_text(p->k, l->text, strlen(l->text)), .place = l->place};
    lex_next(l);
    if (lex_accept(l, ":"))
        b->type = parse_type(p);
    return &b->next;
}

// What stands before any ".2" is the value's name, if it is an identifier.
static const char *name_of(parser *p, const binding *b) {
    const char *name = ir_keep_text(p->k, b->label, strcspn(b->label, "."));
    return ir_is_identifier(name) ? name : NULL;
}

static void bind(parser *p, binding *b, ir_value v) {
    ir_kernel *k = p->k;
    binding **known = tsearch(b, &p->bindings, compare_labels);
    if (k->error || !known) {
        ir_out_of_memory(k);
        return;
    }
    k->place = b->place;
    if (*known != b && ir_in_scope(k, (*known)->value))
        ir_fail(k, "%%%s is already defined, on line %d", b->label, (*known)->place.line);
    if (b->type && b->type != ir_type(k, v))
        ir_fail(k, "%%%s is %s, not %s", b->label, wf_type_name(ir_type(k, v)),
                wf_type_name(b->type));
    b->value = v;
    *known = b;
    if (!ir_is(k, v, IR_CONSTANT))
        k->instructions[v].text = name_of(p, b);
}

// Binds a list to `count` values that stand in a row.
static void bind_all(parser *p, binding *list, ir_value first, int count, ir_op op) {
    int given = 0;
    for (const binding *b = list; b; b = b->next)
        given++;
    if (given && given != count) {
        p->k->place = list->place;
        ir_fail(p->k, "this %s gives %d value%s, not %d", ir_ops[op].name, count,
                count == 1 ? "" : "s", given);
    }
    for (binding *b = list; b && !p->k->error; b = b->next)
        bind(p, b, first++);
}

static void parse_operand(parser *p, wf_type type) {
    lexer *l = &p->lexer;
    p->k->place = l->place;
    if (p->count == IR_MAX_OPERANDS) {
        ir_fail(p->k, "more than %d operands", IR_MAX_OPERANDS);
        lex_next(l);
        return;
    }
    int position = p->count++;
    p->operands[position] = 0;
    if (l->kind == TOKEN_LABEL) {
        binding **known = tfind(&(binding){.label = l->text}, &p->bindings, compare_labels);
        p->operands[position] =
            known ? (*known)->value : ir_fail(p->k, "%%%s is not defined", l->text);
        lex_next(l);
        return;
    }
    if (!lex_literal(l, &p->literals[position]))
        lex_unexpected(l, "a %name or a number");
    lex_next(l);
    type = lex_accept(l, ":") ? parse_type(p) : type;
    if (type)
        p->operands[position] = ir_typed_literal(p->k, type, p->literals[position]);
}

// Reads "[item, item]" if it is there. No item may be given twice.
static void parse_brackets(parser *p, void (*parse_item)(parser *, ir_instruction *),
                           ir_instruction *in) {
    lexer *l = &p->lexer;
    if (!lex_accept(l, "["))
        return;
    char seen[IR_MAX_TEXT] = " "; // every word that can stand there fits
    do {
        char word[32];
        snprintf(word, sizeof word, " %.29s ", l->text);
        p->k->place = l->place;
        if (strstr(seen, word))
            ir_fail(p->k, "'%s' is given twice", l->text);
        strncat(seen, word + 1, sizeof seen - strlen(seen) - 1);
        parse_item(p, in);
    } while (lex_accept(l, ","));
    lex_expect(l, "]");
}

static void parse_attribute(parser *p, ir_instruction *in) {
    lexer *l = &p->lexer;
    const ir_attribute_info *attribute = ir_attributes;
    while (attribute->name && !lex_is(l, attribute->name))
        attribute++;
    if (!(attribute->flag & ir_ops[in->op].attributes))
        lex_unexpected(l, "one of this op's attributes");
    lex_next(l);
    in->flags |= attribute->flag & ~(unsigned)IR_NUMBERED;
    if (attribute->flag & IR_NUMBERED ||
        (attribute->flag & (IR_UNROLL | IR_VECTORIZE) && lex_is(l, "="))) {
        lex_expect(l, "=");
        if (attribute->flag == IR_VECTORIZE)
            in->lanes = (uint32_t)parse_count(p);
        else
            in->number = (uint64_t)parse_count(p);
    }
}

// Reads the attributes that end an instruction, types its literals and emits it.
static ir_value finish_instruction(parser *p, ir_instruction in) {
    parse_brackets(p, parse_attribute, &in);
    p->k->place = in.place;
    in.operands = p->operands;
    in.count = p->count;
    for (int i = 0; i < in.count && !p->k->error; i++)
        if (!p->operands[i])
            p->operands[i] = ir_typed_literal(
                p->k, ir_literal_type(p->k, &in, i, p->literals[i].kind), p->literals[i]);
    return in.op == IR_CONSTANT ? p->operands[0] : ir_emit(p->k, in);
}

static bool at_end_of_statement(const lexer *l) {
    return l->kind == TOKEN_NEWLINE || l->kind == TOKEN_END || lex_is(l, "}");
}

static void skip_newlines(lexer *l) {
    while (l->kind == TOKEN_NEWLINE)
        lex_next(l);
}

static ir_op parse_statement(parser *p);

static void parse_region(parser *p) {
    lexer *l = &p->lexer;
    skip_newlines(l);
    lex_expect(l, "{");
    bool yielded = false, is_body = !p->k->region;
    for (skip_newlines(l); !yielded && !at_end_of_statement(l); skip_newlines(l))
        yielded = parse_statement(p) == IR_YIELD;
    p->k->place = l->place;
    if (!yielded && !is_body && lex_is(l, "}"))
        ir_yield(p->k, NULL, 0);
    lex_expect(l, "}");
}

// Looks past line ends for the word, and stays put if it is not there.
static bool accept_on_any_line(lexer *l, const char *word) {
    if (l->kind != TOKEN_NEWLINE)
        return lex_accept(l, word);
    lexer ahead = *l;
    skip_newlines(&ahead);
    if (lex_is(&ahead, word))
        *l = ahead;
    return lex_accept(l, word);
}

static binding *parse_loop_head(parser *p, ir_op op) {
    lexer *l = &p->lexer;
    binding *parameters = NULL, **end = &parameters;
    if (op == IR_FOR) {
        end = parse_binding(p, end);
        lex_expect(l, "=");
        parse_operand(p, parameters ? parameters->type : WF_VOID);
        lex_expect(l, "to");
        parse_operand(p, WF_VOID);
        if (lex_accept(l, "step")) {
            parse_operand(p, WF_VOID);
        } else {
            p->operands[p->count] = 0;
            p->literals[p->count++] = (ir_literal){IR_INT_LITERAL, 1};
        }
    }
    for (bool more = lex_accept(l, "with"); more; more = lex_accept(l, ",")) {
        binding **own = end;
        end = parse_binding(p, end);
        lex_expect(l, "=");
        parse_operand(p, *own ? (*own)->type : WF_VOID);
    }
    return parameters;
}

static ir_value parse_control(parser *p, ir_instruction in) {
    binding *parameters = NULL;
    if (in.op == IR_IF)
        parse_operand(p, WF_VOID);
    else
        parameters = parse_loop_head(p, in.op);
    ir_value control = finish_instruction(p, in);
    bind_all(p, parameters, control + 1, ir_carried_count(p->k, control) + (in.op == IR_FOR),
             in.op);
    parse_region(p);
    if (in.op == IR_FOR)
        return control;
    if (accept_on_any_line(&p->lexer, in.op == IR_IF ? "else" : "do"))
        parse_region(p);
    else if (in.op == IR_WHILE)
        lex_unexpected(&p->lexer, "'do'");
    else if (ir_result_count(p->k, control))
        lex_unexpected(&p->lexer, "an 'else' that also yields");
    else
        ir_yield(p->k, NULL, 0);
    return control;
}

static ir_value parse_plain(parser *p, ir_instruction in, const binding *result) {
    lexer *l = &p->lexer;
    bool more = !at_end_of_statement(l) && !lex_is(l, "[");
    in.type = result ? result->type : WF_VOID;
    in.text = result ? name_of(p, result) : NULL;
    if (ir_ops[in.op].traits & IR_MESSAGE) {
        if (l->kind != TOKEN_STRING)
            lex_unexpected(l, "a format in quotes");
        in.text = ir_keep_text(p->k, l->text, strlen(l->text));
        lex_next(l);
        more = lex_accept(l, ",");
    }
    if (in.op == IR_CONSTANT && l->kind != TOKEN_WORD)
        lex_unexpected(l, "a number");
    for (; more; more = in.op != IR_CONSTANT && lex_accept(l, ","))
        parse_operand(p, in.op == IR_CONSTANT ? in.type : WF_VOID);
    if (!at_end_of_statement(l) && !lex_is(l, "["))
        lex_unexpected(l, in.op == IR_CONSTANT ? "the end of the line"
                                               : "a comma or the end of the line");
    return finish_instruction(p, in);
}

static ir_op parse_op(lexer *l) {
    for (ir_op op = 0; op < IR_OP_COUNT; op++)
        if (*l->text == *ir_ops[op].name && lex_accept(l, ir_ops[op].name))
            return op;
    lex_unexpected(l, "an op");
    return IR_NONE;
}

static ir_op parse_statement(parser *p) {
    lexer *l = &p->lexer;
    binding *results = NULL;
    if (l->kind == TOKEN_LABEL) {
        for (binding **end = parse_binding(p, &results); lex_accept(l, ",");)
            end = parse_binding(p, end);
        lex_expect(l, "=");
    }
    ir_instruction in = {.place = l->place};
    in.op = parse_op(l);
    p->count = 0;
    if (ir_ops[in.op].traits & IR_CONTROL) {
        ir_value control = parse_control(p, in);
        bind_all(p, results, ir_result(p->k, control, 0), ir_result_count(p->k, control), in.op);
    } else {
        ir_value v = parse_plain(p, in, results);
        bind_all(p, results, v, ir_type(p->k, v) != WF_VOID, in.op);
    }
    if (!at_end_of_statement(l))
        lex_unexpected(l, "the end of the line");
    return in.op;
}

static void parse_block(parser *p) {
    int *block = p->k->settings.block;
    const char *rest = p->lexer.text;
    for (int axis = 0; axis < 3 && (!axis || *rest == 'x'); axis++) {
        size_t digits = strspn(rest + (axis > 0), "0123456789");
        if (!digits || digits > 9)
            break;
        block[axis] = (int)strtol(rest + (axis > 0), NULL, 10);
        rest += (axis > 0) + digits;
    }
    if (*rest || p->lexer.kind != TOKEN_WORD)
        lex_unexpected(&p->lexer, "a block such as 256 or 16x16");
    lex_next(&p->lexer);
}

static bool accept_key(lexer *l, const char *key) {
    bool found = lex_accept(l, key);
    if (found)
        lex_expect(l, "=");
    return found;
}

static void parse_setting(parser *p, ir_instruction *unused) {
    (void)unused;
    lexer *l = &p->lexer;
    ir_settings *settings = &p->k->settings;
    if (accept_key(l, "block")) {
        parse_block(p);
    } else if (accept_key(l, "index")) {
        if (!lex_is(l, "i32") && !lex_is(l, "i64"))
            lex_unexpected(l, "i32 or i64");
        settings->index = parse_type(p);
    } else if (accept_key(l, "vector_width")) {
        settings->vector_width = parse_count(p);
    } else if (accept_key(l, "items")) {
        settings->items = parse_count(p);
    } else if (accept_key(l, "blocks_per_core")) {
        settings->blocks_per_core = parse_count(p);
    } else if (lex_accept(l, "unchecked")) {
        settings->unchecked = true;
    } else if (lex_accept(l, "line_info")) {
        settings->line_info = true;
    } else if (lex_accept(l, "early_start")) {
        settings->early_start = true;
    } else if (lex_accept(l, "serial")) {
        settings->serial = true;
    } else {
        lex_unexpected(l, "one of a kernel's settings");
    }
}

static void parse_version(parser *p) {
    lexer *l = &p->lexer;
    skip_newlines(l);
    if (!lex_accept(l, "version"))
        return;
    // Nothing past the number is read first: a later version may have tokens that this one lacks.
    ir_literal version = {0};
    p->k->place = l->place;
    if (!lex_literal(l, &version) || version.kind != IR_UINT_LITERAL || !version.bits)
        lex_unexpected(l, "a version such as 1");
    else if (version.bits > TEXT_VERSION)
        ir_fail(p->k, "this text is version %s, but Weft " WF_VERSION " reads up to version %d",
                l->text, TEXT_VERSION);
    lex_next(l);
    if (l->kind != TOKEN_NEWLINE)
        lex_unexpected(l, "the end of the line");
    skip_newlines(l);
}

static void parse_kernel(parser *p) {
    lexer *l = &p->lexer;
    ir_place start = l->place;
    lex_expect(l, "kernel");
    if (l->kind != TOKEN_WORD && l->kind != TOKEN_STRING)
        lex_unexpected(l, "the kernel's name");
    p->k->name = ir_keep_text(p->k, l->text, strlen(l->text));
    lex_next(l);
    parse_brackets(p, parse_setting, NULL);
    p->k->place = start;
    ir_verify_settings(p->k);
    parse_region(p);
    skip_newlines(l);
    if (l->kind != TOKEN_END)
        lex_unexpected(l, "nothing after the kernel");
}

ir_kernel *ir_parse(const char *text, size_t size, const char *path) {
    ir_kernel *k = ir_kernel_new("");
    parser *p = k ? calloc(1, sizeof *p) : NULL;
    if (p) {
        p->k = k;
        k->verbatim = true;
        lex_start(&p->lexer, k, text, size, path);
        parse_version(p);
        parse_kernel(p);
        ir_finish(k);
        tdestroy(p->bindings, keep);
    } else if (k) {
        ir_out_of_memory(k);
    }
    free(p);
    return k;
}
